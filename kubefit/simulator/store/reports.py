"""Writes reports to database rows, and reads them back."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, overload
from uuid import UUID

import msgspec

from kubefit.simulator.schema.diff import Diff, diff
from kubefit.simulator.schema.questions import QUESTIONS
from kubefit.simulator.schema.report import Explanation, NodeSummary, Placement, Report, with_verdicts
from kubefit.simulator.store import packing
from kubefit.simulator.store.models import Job, JobReport

T = TypeVar("T")

_LONG_LISTS = ("placements", "nodes")
_MOST_VERDICTS = 50_000
"""An explanation has a verdict of about 140 bytes for each node. One response holds at most this many."""


class Rows(Sequence[T]):
    """One of a report's long lists. Only the blocks that hold the rows asked for are unpacked."""

    def __init__(self, data: packing.Bytes, format: int, row: type[T]) -> None:
        self._blocks = list(packing.blocks(data, format))
        self._decode = msgspec.json.Decoder(row).decode

    def __len__(self) -> int:
        return sum(block.length for block in self._blocks)

    def __iter__(self) -> Iterator[T]:
        return (self._decode(line) for block in self._blocks for line in block.text().splitlines())

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> Any:
        wanted = range(len(self))[index]
        if isinstance(wanted, int):
            return self[wanted : wanted + 1][0]
        lines, first = [], 0
        for block in self._blocks:
            if wanted.start < first + block.length and first < wanted.stop:
                lines += block.text().splitlines()[max(0, wanted.start - first) : wanted.stop - first]
            first += block.length
        return [*map(self._decode, lines[:: wanted.step])]

    def where(self, field: str, value: str) -> list[T]:
        """Return the rows in which a field of one word has this value. The others are not decoded."""
        sought = msgspec.json.encode({field: value})[1:-1]
        texts = (text for block in self._blocks if sought in (text := block.text()))
        rows = (self._decode(line) for text in texts for line in text.splitlines() if sought in line)
        return [row for row in rows if getattr(row, field) == value]


def to_row(job_id: UUID, report: dict[str, Any]) -> JobReport:
    """Return the row for a report's plain data."""
    lists = {name: report.get(name, ()) for name in _LONG_LISTS}
    kept = {key: value for key, value in report.items() if key not in lists}
    everything = report.get("explanations", ())
    nodes = max((len(why["feasible"]) + len(why["reasons"]) for why in everything), default=0)
    if len(everything) > (most := max(1, _MOST_VERDICTS // max(1, nodes))):
        lists["explanations"] = everything
        kept |= {"explanations": everything[:most], "moreExplanations": len(everything) - most}
    packed = {name: packing.PackedList.of(items).data for name, items in lists.items()}
    return JobReport(job_id=job_id, format=packing.FORMAT, body=packing.pack(kept), **packed)


def body(job: Job) -> dict[str, Any] | None:
    """Return the stored report without its long lists, or None if the job has no answer."""
    if not job.answered:
        return None
    return with_verdicts(packing.unpack(*_column(job, "body")))


def read(job: Job) -> Report:
    """Return the stored report, typed. This and the functions below raise JobReport.DoesNotExist if there is none."""
    if (stored := body(job)) is None:
        raise JobReport.DoesNotExist
    return QUESTIONS[job.kind].read_report(stored)


def placements(job: Job) -> Rows[Placement]:
    return Rows(*_column(job, "placements"), Placement)


def nodes(job: Job, row: type[T]) -> Rows[T]:
    """Return the nodes as ReportNode or, without their devices, which can be millions of objects, as NodeSummary."""
    return Rows(*_column(job, "nodes"), row)


def diff_of(before: Job, after: Job) -> Diff:
    def compared(job: Job) -> dict[str, Any]:
        return (body(job) or {}) | {
            "nodes": [{"name": one.name, "state": one.state} for one in nodes(job, NodeSummary)]
        }

    return diff(compared(before), compared(after))


def explanations(job: Job) -> Sequence[Explanation]:
    data, format = _column(job, "explanations")
    return read(job).explanations if data is None else Rows(data, format, Explanation)


def _column(job: Job, name: str) -> tuple[Any, int]:
    data, format = JobReport.objects.values_list(name, "format").get(pk=job.pk)
    return data, format
