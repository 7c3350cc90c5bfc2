"""Renders a report as GitHub-flavoured Markdown, for a comment on a pull request."""

import re
from collections.abc import Iterable, Iterator

from kubefit.api.cli.output.blocks import Block, Command, Footer, Headline, Notes, Table, omission
from kubefit.scheduling.text import printable

_SIGNS = {"yes": "✅", "no": "❌", "unknown": "⚠️"}
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#$]|^[-+]")
# A backslash does not stop these from becoming a link, or from notifying someone. A zero-width space does.
_AUTOLINK = re.compile(r"@|:(?=//)|www(?=\.)")


def markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join("\n".join(_lines(block)) for block in blocks) + "\n"


def _lines(block: Block) -> Iterator[str]:
    if isinstance(block, Headline):
        yield f"### {_SIGNS[block.verdict]} {block.words}\n\n{_escaped(block.summary)}"
        return
    if isinstance(block, Command | Footer):
        yield _escaped(block.text)
        return
    yield f"#### {_escaped(block.title)}\n"
    if isinstance(block, Table) and block.hint:
        yield f"{_escaped(block.hint)}\n"
    yield from _table(block) if isinstance(block, Table) else _notes(block)
    if block.omitted:
        yield f"\n…{omission(block.omitted)}"


def _table(table: Table) -> Iterator[str]:
    yield _row(_escaped(heading.removeprefix(">")) for heading in table.headings)
    yield _row("---:" if heading.startswith(">") else "---" for heading in table.headings)
    for row in table.rows:
        yield _row(f"**{cell}**" if cell and row.failed else cell for cell in map(_escaped, row.cells))


def _notes(notes: Notes) -> Iterator[str]:
    for note in notes.notes:
        if len(note.lines) == 1:
            yield f"- **{_escaped(note.subject)}**: {_escaped(note.lines[0])}"
        else:
            yield f"- **{_escaped(note.subject)}**"
            yield from (f"  - {_escaped(line)}" for line in note.lines)


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _escaped(text: str) -> str:
    return _AUTOLINK.sub(r"\g<0>&#8203;", _MARKUP.sub(r"\\\g<0>", printable(text).strip()))
