"""Reads the objects of a text of any size in turn. They, and any error, are those that reading it whole would give."""

import zlib
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from kubefit.scheduling.errors import InputError
from kubefit.simulator import limits
from kubefit.simulator.manifests import text
from kubefit.simulator.manifests.blocks import counted, peek
from kubefit.simulator.manifests.cluster_info import gaps_of_dump, kind_of
from kubefit.simulator.manifests.lists import Reader, is_list, item_type_of, naming, read_file
from kubefit.simulator.manifests.names import Manifest

EMPTY = "is empty. Did the command that was to produce it fail?"

_NOT_A_LIST = 'has very many "items", but is not a List.'


def stream_text(
    blocks: Iterator[bytes], source: str, *, typed: Callable[[Any], Any] = lambda document: document, empty: str = ""
) -> Iterator[Manifest]:
    """Yield the objects of an unpacked text. Errors name `source`.

    `typed` gives each document the kind that it is known to have. `empty` is the error for a text without documents.
    """
    with naming(source):
        start, blocks = peek(counted(blocks, limits.check_size), text.LONGEST_DOCUMENT_BYTES)
        if len(start) < text.LONGEST_DOCUMENT_BYTES:
            documents = text.read_documents(start, source)
            if empty and not documents:
                raise InputError(empty)
            yield from read_file([*map(typed, documents)], source)
        else:
            yield from _LargeText(source, typed).manifests(blocks, empty)


class _LargeText:
    def __init__(self, source: str, typed: Callable[[Any], Any]) -> None:
        self._source, self._typed = source, typed
        self._reader = Reader(source)
        self._items_read = 0
        """Of the list that is under way."""
        self._waiting: list[bytes] = []
        """Its items from the first that needs the list's kind, while that has not come. They are kept compressed."""

    def manifests(self, blocks: Iterator[bytes], empty: str) -> Iterator[Manifest]:
        # Imported here so that those who send small files never wait for NumPy and PyYAML to load.
        from kubefit.simulator.manifests.json_stream import json_parts
        from kubefit.simulator.manifests.window import Items, Window
        from kubefit.simulator.manifests.yaml_stream import yaml_parts

        window = Window(blocks)
        kinds: list[Any] = []
        for parts in (json_parts, yaml_parts):
            for part in parts(window):
                if kinds:
                    self._reader.source = f"{self._source}: document {len(kinds) + 1}"
                if isinstance(part, Items):
                    yield from self._early_items(part.head, part.items)
                    continue
                kinds.append(kind_of(part))
                if self._items_read or self._waiting:
                    yield from self._last_items(self._typed(part))
                else:
                    self._reader.read(self._typed(part), "", 0)
                    yield from self._taken()
        if empty and not kinds:
            raise InputError(empty)
        yield from gaps_of_dump(kinds)

    def _early_items(self, head: Any, items: list[Any]) -> Iterator[Manifest]:
        is_typed = isinstance(head, list) or (
            isinstance(head.get("kind"), str) and head["kind"] and "apiVersion" in head
        )
        if self._waiting or not (is_typed or all(map(kind_of, items))):
            self._waiting.append(zlib.compress(msgspec.json.encode(items), 1))
        else:
            yield from self._items(self._typed(head) if is_typed else {}, items)

    def _last_items(self, document: Any) -> Iterator[Manifest]:
        last = document
        if isinstance(document, dict):
            if isinstance(document.get("kind"), str) and not is_list(document) and "metadata" in document:
                raise InputError(_NOT_A_LIST)
            last = document["items"]
            # A list that was cut short is refused for that, and not for the half of an object at its end.
            self._reader.read(document | {"items": [] if isinstance(last, list) else last}, "", 0)
        for packed in self._waiting:
            yield from self._items(document, msgspec.json.decode(zlib.decompress(packed)))
        yield from self._items(document, last or [])
        self._items_read, self._waiting = 0, []

    def _items(self, document: Any, items: list[Any]) -> Iterator[Manifest]:
        path, item_type = ("items", item_type_of(document)) if isinstance(document, dict) else ("", None)
        self._reader.read_items(items, path, 0, item_type, self._items_read)
        self._items_read += len(items)
        return self._taken()

    def _taken(self) -> Iterator[Manifest]:
        taken, self._reader.manifests = self._reader.manifests, []
        return iter(taken)
