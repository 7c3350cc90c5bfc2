"""The part of a large text that has been read from its file and not parsed yet."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from kubefit.scheduling.errors import InputError, LimitExceeded
from kubefit.simulator import limits
from kubefit.simulator.manifests import text
from kubefit.simulator.manifests.cluster_info import blocks_without_logs
from kubefit.simulator.manifests.encoding import utf8_blocks

_PLACE = re.compile(r"line (\d+)(?:, column (\d+))?")
_TWO_EQUALS_SIGNS = int.from_bytes(b"==")


class Items(NamedTuple):
    """The next items of a list that is too long to parse at once. The list follows later, with its last items."""

    head: Any
    """The list as far as its first item. kubectl prints `kind` after the items, so that may be missing."""
    items: list[Any]


class Window:
    """A buffer over a text, which knows the line and column of its first byte."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self.data = bytearray()
        self.has_end = False
        """Whether `data` reaches to the end of the text."""
        self._blocks = blocks_without_logs(utf8_blocks(blocks), _has_equals_signs)
        self._lines = self._columns = 0

    def fill(self, size: int) -> None:
        """Read on until `data` has this many bytes, or the text ends."""
        while len(self.data) < size and not self.has_end:
            block = next(self._blocks, None)
            self.data += block or b""
            self.has_end = block is None

    def grow(self, head: bytes) -> None:
        """Read on until `data` is twice as long, or the text ends. `head` is as for `parse`."""
        try:
            limits.check_held(len(self.data))
        except LimitExceeded as error:
            place = f"from line {self._lines + 1}"
            self._raise_early_error(head)
            raise LimitExceeded(error.problem, field=place) from None
        self.fill(min(2 * len(self.data), limits.MAX_HELD_BYTES) + 1)

    def drop(self, size: int) -> None:
        self._lines += int(np.count_nonzero(np.frombuffer(self.data, np.uint8, size) == ord("\n")))
        line_end = self.data.rfind(b"\n", 0, size)
        self._columns = self._columns + size if line_end < 0 else size - line_end - 1
        del self.data[:size]

    def parse(self, size: int, head: bytes = b"") -> list[Any]:
        """Take the documents of the first `size` bytes. `head` is the start of a list whose first items are gone."""
        try:
            documents = text.parse(b"".join((head, self.data[:size])))
        except InputError as error:
            raise type(error)(error.problem, field=self._in_whole_text(error.field, head)) from None
        self.drop(size)
        return documents

    def parse_rest(self, head: bytes = b"") -> list[Any]:
        """Take all the documents that are left. This reads any text, and words any error, but holds all of it."""
        while not self.has_end:
            self.grow(head)
        return self.parse(len(self.data), head)

    def _raise_early_error(self, head: bytes) -> None:
        """Raise the error that keeps a text from being read in parts, if it is plain without the text's end."""
        del self.data[self.data.rfind(b"\n", 0, text.LONGEST_DOCUMENT_BYTES) + 1 or text.LONGEST_DOCUMENT_BYTES :]
        last_line = self._lines + self.data.count(b"\n")
        try:
            self.parse(len(self.data), head)
        except InputError as error:
            if (place := _PLACE.fullmatch(error.field or "")) and (int(place[1]) < last_line or "JSON" in str(error)):
                raise

    def _in_whole_text(self, field: str | None, head: bytes) -> str | None:
        if not (place := _PLACE.fullmatch(field or "")):
            return field
        lines_down = int(place[1]) - 1 - head.count(b"\n")
        line = f"line {self._lines + lines_down + 1}"
        shift = 0 if lines_down else self._columns - len(head.rpartition(b"\n")[2])
        return f"{line}, column {int(place[2]) + shift}" if place[2] else line


def _has_equals_signs(block: bytes) -> bool:
    """Return False only if the block lacks the ==== of a log's mark. It is ten times as fast as a search for that."""
    return bool((np.frombuffer(block, np.uint16, len(block) // 2) == _TWO_EQUALS_SIGNS).any())
