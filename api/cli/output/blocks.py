"""The parts of a printed report, before they become text or Markdown."""

from collections.abc import Sequence
from typing import NamedTuple


class Verdict(NamedTuple):
    fits: bool
    summary: str

    @property
    def words(self) -> str:
        return "Fits" if self.fits else "Does not fit"


class Row(NamedTuple):
    cells: Sequence[str]
    failed: bool = False


class Table(NamedTuple):
    """A heading that begins with ">" marks a column of numbers. `omitted` counts the rows left out."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Row]
    omitted: int = 0


class Note(NamedTuple):
    subject: str
    lines: Sequence[str]


class Notes(NamedTuple):
    title: str
    notes: Sequence[Note]
    omitted: int = 0


Block = Verdict | Table | Notes


def omission(count: int) -> str:
    return f"and {count:,} more (--verbose shows all)"
