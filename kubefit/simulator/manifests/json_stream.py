"""Parses a large JSON text a few objects at a time.

The text is cut where an object seems to begin. The part before the cut is valid JSON only if that guess was right, so a
wrong one costs time and changes nothing. What is not plain JSON is left to the reader of whole texts.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from kubefit.simulator import limits
from kubefit.simulator.manifests import blocks, text
from kubefit.simulator.manifests.window import Items, Window

_NEXT_DOCUMENT = re.compile(rb"\}(?=\s*\{)")
_NEXT_ITEM = re.compile(rb'\}(?=\s*,\s*\{\s*(?:"(?:apiVersion|kind)"\s*:\s*"[^"]*"\s*,\s*)*"metadata")')
_ARRAY = re.compile(rb"\s*\[")
_ITEMS = re.compile(rb'"items"\s*:\s*\[')
_COMMA = re.compile(rb"[ \t\r\n]*,")
_DOCUMENT = re.compile(rb"[ \t\r\n]*[\[{]")
_YAML_DOCUMENT = re.compile(rb"\s*---\s")
_TRAILING = re.compile(r"JSON is malformed: trailing characters \(byte (\d+)\)")
_SKIP = msgspec.json.Decoder(msgspec.Raw)
_NOT_JSON = (msgspec.DecodeError, RecursionError, UnicodeDecodeError)
_STAND_IN = b'{"": 0}'
"""Takes the place of the JSON that has been read, so that an error in the rest is worded as one in JSON."""


def json_parts(window: Window) -> Iterator[Any]:
    """Yield documents and `Items`, and stop where YAML begins."""
    before = b""
    while True:
        window.fill(2 * blocks.BLOCK_BYTES)
        if not _DOCUMENT.match(window.data):
            break
        guess = _NEXT_DOCUMENT.search(window.data, blocks.BLOCK_BYTES, 2 * blocks.BLOCK_BYTES)
        if guess and (documents := _decoded(window.data[: guess.end()])):
            window.drop(guess.end())
            yield from text.without_wrappers(documents)
            before = _STAND_IN
            continue
        window.fill(text.LONGEST_DOCUMENT_BYTES + blocks.BLOCK_BYTES)
        end = 0
        while end < blocks.BLOCK_BYTES and _DOCUMENT.match(window.data, end) and (later := _end_of(window.data, end)):
            end = later
        if end:
            yield from window.parse(end)
        elif found := _list_head(window.data):
            yield from _long_list(window, *found, before)
        else:
            break
        before = _STAND_IN
    if before and not _YAML_DOCUMENT.match(window.data):
        yield from window.parse_rest(before)[1:]


def _list_head(data: bytearray) -> tuple[bytes, Any] | None:
    """Return a list's text as far as its first item, and what that holds."""
    is_array = _ARRAY.match(data)
    if opening := is_array or _ITEMS.search(data):
        head = bytes(data[: opening.end()])
        if len(documents := _decoded(head + (b"]" if is_array else b"]}"))) == 1:
            return head, documents[0]
    return None


def _long_list(window: Window, head: bytes, fields: Any, before: bytes) -> Iterator[Any]:
    window.drop(len(head))
    while items := _take_items(window, 0 if isinstance(fields, list) else 1):
        yield Items(fields, items)
    window.fill(text.LONGEST_DOCUMENT_BYTES)
    end = _end_of(head + window.data, 0)
    if end:
        yield from window.parse(end - len(head), head)
    elif isinstance(fields, list):
        array, *others = window.parse_rest(before + head + _STAND_IN + b",")[bool(before) :]
        yield from (array[1:], *others)
    else:
        yield from window.parse_rest(before + head)[bool(before) :]


def _take_items(window: Window, levels_above: int) -> list[Any]:
    """Take about a block of items, each with the comma after it. So the last item of a list is never taken."""
    window.fill(2 * blocks.BLOCK_BYTES)
    data = window.data

    def take(end: int) -> list[Any]:
        comma = _COMMA.match(data, end)
        arrays = _decoded(b"".join((b"[", memoryview(data)[:end], b"]")), levels_above)
        if len(arrays) != 1 or not arrays[0] or not comma:
            return []
        window.drop(comma.end())
        return list(arrays[0])

    if (guess := _NEXT_ITEM.search(data, blocks.BLOCK_BYTES, 2 * blocks.BLOCK_BYTES)) and (items := take(guess.end())):
        return items
    window.fill(text.LONGEST_DOCUMENT_BYTES)
    start = end = 0
    while start < blocks.BLOCK_BYTES and (later := _end_of(data, start)) and (comma := _COMMA.match(data, later)):
        end, start = later, comma.end()
    return take(end)


def _decoded(data: bytes | bytearray, levels_above: int = 0) -> list[Any]:
    """Return the documents of plain JSON that is within the limits, and none for any other text."""
    with suppress(*_NOT_JSON), text.collector_paused():
        documents = text.JSON.decode_lines(data)
        if not text.is_deeper(documents, limits.MAX_DEPTH - levels_above):
            return documents
    return []


def _end_of(data: bytes | bytearray, start: int) -> int | None:
    """Return where the white space after the value at `start` ends, or None if no whole value is there."""
    with memoryview(data)[start:] as rest:
        try:
            _SKIP.decode(rest)
        except _NOT_JSON as error:
            trailing = _TRAILING.fullmatch(str(error))
            return start + int(trailing[1]) - 1 if trailing else None
    return len(data)
