"""Passes the bytes of a file along in blocks, so that no step holds all of them."""

import io
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import IO, Any

from kubefit.simulator import limits

BLOCK_BYTES = 2**18
"""Small enough that a block and the values that are made from it stay in the processor's cache."""

ReadFile = Callable[[str], Iterator[bytes]]
"""Yields the unpacked bytes of the file at a path."""


def blocks_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(BLOCK_BYTES), b"")


def counted(blocks: Iterable[bytes], tell: Callable[[int], None]) -> Iterator[bytes]:
    """Yield the blocks, and before each one `tell` how many bytes there have been with it."""
    size = 0
    for block in blocks:
        size += len(block)
        tell(size)
        yield block


def peek(blocks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """Return at least the first `size` bytes, or all if there are fewer, and the blocks again, with those first."""
    taken = []
    while size > 0 and (block := next(blocks, None)) is not None:
        taken.append(block)
        size -= len(block)
    start = b"".join(taken)
    return start, chain([start], blocks)


def joined(blocks: Iterable[bytes]) -> bytes:
    """Return all the bytes, unless they are more than may be held."""
    whole = io.BytesIO()
    whole.writelines(counted(blocks, limits.check_held))
    return whole.getvalue()


def file_of(blocks: Iterable[bytes]) -> IO[bytes]:
    """Return a file that reads these blocks. It cannot seek."""
    return io.BufferedReader(_BlockFile(blocks))


class _BlockFile(io.RawIOBase):
    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks, self._left = filter(None, blocks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        left = self._left or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(left))
        buffer[:size], self._left = left[:size], left[size:]
        return size
