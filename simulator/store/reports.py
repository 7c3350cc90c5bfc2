"""Reports to rows and back."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, overload
from uuid import UUID

import msgspec

from simulator.store import packing
from simulator.store.models import Job, JobReport

ListName = Literal["placements", "nodes"]
LISTS: tuple[ListName, ...] = ("placements", "nodes")


class Rows(Sequence[dict[str, Any]]):
    """One of a report's long lists. Only the rows that are asked for get decoded."""

    def __init__(self, lines: list[bytes]) -> None:
        self._lines = lines

    def __len__(self) -> int:
        return len(self._lines)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(msgspec.json.decode, self._lines)

    @overload
    def __getitem__(self, index: int) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, index: slice) -> list[dict[str, Any]]: ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return list(Rows(self._lines[index]))
        return msgspec.json.decode(self._lines[index])


def to_row(job_id: UUID, report: dict[str, Any]) -> JobReport:
    return JobReport(
        job_id=job_id,
        format=packing.FORMAT,
        body=packing.pack({key: value for key, value in report.items() if key not in LISTS}),
        **{name: packing.PackedList.of(report.get(name, ())).data for name in LISTS},
    )


def body(job: Job) -> dict[str, Any] | None:
    """The report without its long lists, or None if the job has no answer."""
    if not job.answered:
        return None
    report: dict[str, Any] = packing.unpack(*JobReport.objects.values_list("body", "format").get(pk=job.pk))
    return report


def rows(job: Job, name: ListName) -> Rows:
    """Raises JobReport.DoesNotExist if the job has no answer."""
    return Rows(list(packing.lines(*JobReport.objects.values_list(name, "format").get(pk=job.pk))))


def whole(job: Job) -> dict[str, Any] | None:
    """The report as `simulate` gave it, or None if the job has no answer."""
    report = body(job)
    return None if report is None else report | {name: list(rows(job, name)) for name in LISTS}
