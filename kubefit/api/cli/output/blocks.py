"""The parts of a printed report, before they become text or Markdown."""

from collections.abc import Sequence
from typing import NamedTuple

from kubefit.simulator.schema.report import Verdict


class Headline(NamedTuple):
    """The first block of a printed report, which gives its verdict."""

    verdict: Verdict
    words: str
    """The verdict as an answer to the report's question."""
    summary: str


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
    hint: str = ""
    """A sentence about all the rows."""


class Note(NamedTuple):
    """Lines of text about one subject, such as a workload."""

    subject: str
    lines: Sequence[str]


class Notes(NamedTuple):
    """A list of notes with a title. `omitted` counts the notes left out."""

    title: str
    notes: Sequence[Note]
    omitted: int = 0


class Command(NamedTuple):
    """A command to copy, with its purpose. It is printed on one line, however long."""

    purpose: str
    text: str


class Footer(NamedTuple):
    """The last line of a printed report."""

    text: str


Block = Headline | Table | Notes | Command | Footer


def omission(count: int) -> str:
    return f"and {count:,} more (--verbose shows all)"
