"""Reports to rows and back."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import Any, Literal, overload
from uuid import UUID

import msgspec

from simulator.store import packing
from simulator.store.models import Job, JobReport

ListName = Literal["placements", "nodes", "explanations"]
LISTS: tuple[ListName, ...] = ("placements", "nodes")
"""The lists that are never in a report's body."""

_MOST_VERDICTS = 50_000
"""An explanation has a verdict of about 140 bytes for each node. One response holds at most this many."""


class Rows(Sequence[dict[str, Any]]):
    """One of a report's long lists. It stays compressed, and only the rows that are asked for get decoded."""

    def __init__(self, data: packing.Bytes, format: int) -> None:
        self._lines = partial(packing.lines, data, format)

    def __len__(self) -> int:
        return self._count

    @cached_property
    def _count(self) -> int:
        return sum(1 for _ in self._lines())

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(msgspec.json.decode, self._lines())

    @overload
    def __getitem__(self, index: int) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, index: slice) -> list[dict[str, Any]]: ...
    def __getitem__(self, index: int | slice) -> Any:
        wanted = range(len(self))[index]
        if isinstance(wanted, int):
            return self[wanted : wanted + 1][0]
        return [msgspec.json.decode(line) for line in islice(self._lines(), wanted.start, wanted.stop, wanted.step)]


def explanations_a_response(explanations: Iterable[dict[str, Any]]) -> int:
    """How many of these explanations one response may hold, which depends on the size of the cluster."""
    nodes = max((len(why["feasible"]) + len(why["reasons"]) for why in explanations), default=0)
    return max(1, _MOST_VERDICTS // max(1, nodes))


def to_row(job_id: UUID, report: dict[str, Any]) -> JobReport:
    lists = {name: report.get(name, ()) for name in LISTS}
    kept = {key: value for key, value in report.items() if key not in LISTS}
    explanations = report.get("explanations", ())
    if len(explanations) > (most := explanations_a_response(explanations)):
        lists["explanations"] = explanations
        kept |= {"explanations": explanations[:most], "moreExplanations": len(explanations) - most}
    packed = {name: packing.PackedList.of(items).data for name, items in lists.items()}
    return JobReport(job_id=job_id, format=packing.FORMAT, body=packing.pack(kept), **packed)


def body(job: Job) -> dict[str, Any] | None:
    """The report without its long lists, or None if the job has no answer."""
    if not job.answered:
        return None
    report: dict[str, Any] = packing.unpack(*JobReport.objects.values_list("body", "format").get(pk=job.pk))
    return report


def rows(job: Job, name: ListName) -> Sequence[dict[str, Any]]:
    """Raises JobReport.DoesNotExist if the job has no answer."""
    data, format = JobReport.objects.values_list(name, "format").get(pk=job.pk)
    return (body(job) or {}).get(name, []) if data is None else Rows(data, format)


def whole(job: Job) -> dict[str, Any] | None:
    """The report as `simulate` gave it, or None if the job has no answer."""
    if (report := body(job)) is None:
        return None
    apart = (*LISTS, "explanations") if report.pop("moreExplanations", 0) else LISTS
    return report | {name: list(rows(job, name)) for name in apart}
