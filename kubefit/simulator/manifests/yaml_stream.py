"""Parses a large YAML text a document at a time, and a long list a few items at a time.

An alias, or the header of a Helm release, ties one part of a text to another. From the first such part, or the first
error, the text is left to the reader of whole texts.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from kubefit.scheduling.errors import InputError
from kubefit.simulator import limits
from kubefit.simulator.manifests import blocks, text
from kubefit.simulator.manifests.block_yaml import BlockParser, Irregular, may_have_anchor
from kubefit.simulator.manifests.helm_output import has_release_header
from kubefit.simulator.manifests.window import Items, Window

_NEXT_DOCUMENT = re.compile(rb"\n(?=---\s)")
_BEFORE_FIELDS = re.compile(r"\n*(?:---\n)?(?:(?:#[ -~]*)?\n)*")
_FIELD = re.compile(r"[a-z][A-Za-z]*")
_ITEMS = re.compile(rb"^items:\r?\n(?=( *)- )", re.MULTILINE)
_ARRAY = re.compile(rb"(?:---\r?\n)?(?=- )")
_AFTER_ITEMS = re.compile(rb"\n(?:[^ \r\n#-]|---)")


def yaml_parts(window: Window) -> Iterator[Any]:
    """Yield documents and `Items`, to the end of the text."""
    parser = BlockParser()
    while True:
        head = b""
        if _end_of_document(window) is None and (found := _list_head(window)):
            head, fields, indent = found
            window.drop(len(head))
            while items := _take_items(window, parser, indent, 1 if fields == [] else 2):
                yield Items(fields, items)
        while (end := _end_of_document(window)) is None:
            window.grow(head)
        documents = _take_document(window, parser, end, head)
        yield from window.parse_rest(head) if documents is None else documents
        if window.has_end and not window.data:
            return


def _end_of_document(window: Window) -> int | None:
    for size in (blocks.BLOCK_BYTES, text.LONGEST_DOCUMENT_BYTES):
        window.fill(size)
        if found := _NEXT_DOCUMENT.search(window.data):
            return found.end()
    return len(window.data) if window.has_end else None


def _take_document(window: Window, parser: BlockParser, end: int, head: bytes) -> list[Any] | None:
    """Take the document that ends at `end`, unless it cannot be parsed without the rest of the text."""
    data = head + window.data[:end]
    with suppress(Irregular):
        document = _plain_document(parser, data)
        window.drop(end)
        return [document]
    with suppress(InputError):
        return window.parse(end, head) if _stands_alone(data) else None
    return None


def _plain_document(parser: BlockParser, data: bytes) -> dict[str, Any]:
    """Parse an object that has none of the lines which Helm prints around it, and no field twice."""
    lines = _lines(data)
    start = _BEFORE_FIELDS.match(lines)
    with text.collector_paused():
        entries = parser.entries(lines[start.end() if start else 0 :], 0)
    document = dict(entries)
    if len(document) < len(entries) or "kind" not in document or not all(map(_FIELD.fullmatch, document)):
        raise Irregular
    if text.is_deeper([document], limits.MAX_DEPTH):
        raise Irregular
    return document


def _list_head(window: Window) -> tuple[bytes, Any, int] | None:
    """Return a list's text as far as its first item, what that holds, and the indentation of its items."""
    if array := _ARRAY.match(window.data):
        return array[0], [], 0
    if (found := _ITEMS.search(window.data)) and _stands_alone(head := bytes(window.data[: found.end()])):
        with suppress(InputError):
            # The field after the items shows that they are at the top level, and that the list is not cut short.
            match text.parse(head + b"end: true\n"):
                case [{"items": None, "end": True} as fields]:
                    return head, fields, len(found[1])
    return None


def _take_items(window: Window, parser: BlockParser, indent: int, levels_above: int) -> list[Any]:
    """Take about a block of items. The last item of a list is never taken."""
    dash, data = b"\n" + b" " * indent + b"- ", window.data
    for size in (blocks.BLOCK_BYTES, text.LONGEST_DOCUMENT_BYTES):
        window.fill(size)
        after = _AFTER_ITEMS.search(data, 0, size)
        if end := data.rfind(dash, 0, after.start() if after else size) + 1:
            with suppress(Irregular), text.collector_paused():
                items = parser.long_list(_lines(data[len(dash) - 1 : end]), indent)
                if not text.is_deeper(items, limits.MAX_DEPTH - levels_above):
                    window.drop(end)
                    return items
    return []


def _lines(data: bytes | bytearray) -> str:
    """Return whole lines in the form that `BlockParser` takes."""
    if not data.endswith(b"\n"):
        raise Irregular
    try:
        lines = data.decode()
    except UnicodeDecodeError:
        raise Irregular from None
    if "\r" in lines:
        lines = lines.replace("\r\n", "\n")
    return lines[:-1]


def _stands_alone(data: bytes) -> bool:
    return not may_have_anchor(data.decode(errors="replace")) and not has_release_header(data)
