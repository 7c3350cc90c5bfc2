"""The parts of a printed report, before they become text or Markdown."""

from collections.abc import Sequence
from typing import NamedTuple


class Verdict(NamedTuple):
    """The first block of a printed report, which says whether the request fits."""

    fits: bool
    summary: str

    @property
    def words(self) -> str:
        return "Fits" if self.fits else "Does not fit"


class Row(NamedTuple):
    """One row of a table. A `failed` row is highlighted."""

    cells: Sequence[str]
    failed: bool = False


class Table(NamedTuple):
    """A table with a title. A heading that starts with ">" marks a numeric column. `omitted` counts rows left out."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Row]
    omitted: int = 0


class Note(NamedTuple):
    """Lines of text about one subject, such as a workload."""

    subject: str
    lines: Sequence[str]


class Notes(NamedTuple):
    """A list of notes with a title. `omitted` counts the notes left out."""

    title: str
    notes: Sequence[Note]
    omitted: int = 0


Block = Verdict | Table | Notes


def omission(count: int) -> str:
    return f"and {count:,} more (--verbose shows all)"
