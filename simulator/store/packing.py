"""Stores JSON data as compressed bytes, since Postgres' jsonb refuses NUL and reorders keys.

Every row that holds such bytes also holds the `format` they were written in. A release that changes the
encoding raises FORMAT, and goes on reading all the earlier ones.
"""

import hashlib
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import msgspec

FORMAT = 1

# msgspec holds the GIL, so long lists go through it in pieces, and heartbeats and other requests get their turn.
_OBJECTS_A_PIECE = 1000
_BYTES_A_PIECE = 1 << 18

Bytes = bytes | memoryview


class UnknownFormat(Exception):
    """Raised when stored data was written in the format of a later release."""


def pack(value: Any) -> bytes:
    return zlib.compress(msgspec.json.encode(value), 1)


def unpack(data: Bytes, format: int) -> Any:
    _check(format)
    return msgspec.json.decode(zlib.decompress(data))


@dataclass(frozen=True)
class PackedList:
    """A list as compressed JSON Lines. The digest is of the uncompressed text, so compression does not affect it."""

    digest: str
    data: bytes
    size: int

    @classmethod
    def of(cls, items: Sequence[Any]) -> Self:
        encoder, digest, compressor = msgspec.json.Encoder(), hashlib.sha256(), zlib.compressobj(1)
        pieces, size = [], 0
        for start in range(0, len(items), _OBJECTS_A_PIECE):
            text = encoder.encode_lines(items[start : start + _OBJECTS_A_PIECE])
            digest.update(text)
            pieces.append(compressor.compress(text))
            size += len(text)
        return cls(digest.hexdigest(), b"".join([*pieces, compressor.flush()]), size)


def lines(data: Bytes, format: int) -> Iterator[bytes]:
    """Yield the items of a PackedList, each as JSON text."""
    _check(format)
    decompressor, unfinished = zlib.decompressobj(), b""
    for start in range(0, len(data), _BYTES_A_PIECE):
        text = unfinished + decompressor.decompress(data[start : start + _BYTES_A_PIECE])
        *finished, unfinished = text.split(b"\n")
        yield from finished
    if not decompressor.eof:
        raise zlib.error("the stored list is cut short")


def unpack_list(data: Bytes, format: int) -> list[Any]:
    return [msgspec.json.decode(line) for line in lines(data, format)]


def storable(text: str) -> str:
    """Escape NUL, which Postgres refuses, and lone surrogates, which every database driver refuses."""
    return text.replace("\0", "\\0").encode(errors="backslashreplace").decode()


def _check(format: int) -> None:
    if format > FORMAT:
        raise UnknownFormat(f"This data is in format {format}, from a later release of kubefit. Upgrade to read it.")
