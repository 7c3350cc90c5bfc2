"""Prints blocks as text, in colour on a terminal. Users' text is wrapped in `Text`, so rich never parses it."""

import sys
from collections.abc import Iterable, Iterator

from rich import table as rich_table
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from kubefit.api.cli.output.blocks import Block, Command, Footer, Headline, Notes, Table, omission
from kubefit.scheduling.text import printable

_UNWRAPPED = 1_000_000
_STYLES = {"yes": "bold green", "no": "bold red", "unknown": "bold yellow"}


def print_blocks(blocks: Iterable[Block]) -> None:
    # In a log or a pipe nothing is wrapped, so that a message can be searched for.
    console = Console(width=None if sys.stdout.isatty() else _UNWRAPPED)
    with console.capture() as capture:
        for index, block in enumerate(blocks):
            if index:
                console.print()
            for part in _parts(block):
                console.print(part, soft_wrap=isinstance(block, Command))
    text = "".join(f"{line.rstrip()}\n" for line in capture.get().splitlines())
    sys.stdout.buffer.write(text.encode(sys.stdout.encoding, "backslashreplace"))


def _parts(block: Block) -> Iterator[RenderableType]:
    if isinstance(block, Headline):
        yield Text.assemble((f"{block.words}.", _STYLES[block.verdict]), " ", printable(block.summary))
        return
    if isinstance(block, Command):
        yield Text.assemble((block.purpose, "bold"), "\n  ", printable(block.text))
        return
    if isinstance(block, Footer):
        yield Text(printable(block.text), "dim")
        return
    yield Text.assemble((printable(block.title), "bold"))
    if isinstance(block, Table) and block.hint:
        yield Padding.indent(Text(block.hint), 2)
    for depth, part in [(1, _table(block))] if isinstance(block, Table) else _notes(block):
        yield Padding.indent(part, 2 * depth)
    if block.omitted:
        yield Text.assemble("  ", (omission(block.omitted), "dim"))


def _table(table: Table) -> rich_table.Table:
    drawn = rich_table.Table(box=None, pad_edge=False, header_style="dim")
    for heading in table.headings:
        label = Text(printable(heading.removeprefix(">")))
        drawn.add_column(label, justify="right" if heading.startswith(">") else "left", overflow="fold")
    for row in table.rows:
        drawn.add_row(*(Text(printable(cell)) for cell in row.cells), style="red" if row.failed else None)
    return drawn


def _notes(notes: Notes) -> Iterator[tuple[int, RenderableType]]:
    for note in notes.notes:
        subject = printable(note.subject), "cyan"
        if len(note.lines) == 1:
            yield 1, Text.assemble(subject, ": ", printable(note.lines[0]))
        else:
            yield 1, Text.assemble(subject)
            yield from ((2, Text(printable(line))) for line in note.lines)
