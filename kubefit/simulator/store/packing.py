"""Stores JSON data as compressed bytes, since Postgres' jsonb refuses NUL and reorders keys.

Every row that holds such bytes also holds the `format` they were written in. A release that changes the
encoding raises FORMAT, and goes on reading all the earlier ones. docs/guides/operations.md describes each.
"""

import hashlib
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import msgspec

from kubefit.simulator.manifests import Manifest
from kubefit.simulator.store import deltas
from kubefit.streams import batches

FORMAT = 2

# msgspec holds the GIL, so long lists go through it in blocks, and heartbeats and other requests get their turn.
_ITEMS_A_BLOCK = 500
_BYTES_A_PIECE = 1 << 18
_ZLIB_HEADER_BYTES = 2
_INDEX_ENTRY = struct.Struct(">III")  # a block's items, the offset of its end, and the CRC-32 of its text
_BLOCK_COUNT = struct.Struct(">I")
_DAMAGED = "the stored list is damaged or cut short"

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
    """A list as one zlib stream of JSON Lines, followed by an index of the blocks at which reading can begin.

    The digest and the size are of the uncompressed text.
    """

    digest: str
    data: bytes
    size: int

    @classmethod
    def of(cls, items: Iterable[Any]) -> Self:
        encoder, digest, compressor = msgspec.json.Encoder(), hashlib.sha256(), zlib.compressobj(1)
        data, index, size = bytearray(), [], 0
        for batch in batches(items, _ITEMS_A_BLOCK):
            text = encoder.encode_lines(batch)
            digest.update(text)
            data += compressor.compress(text) + compressor.flush(zlib.Z_FULL_FLUSH)
            index.append(_INDEX_ENTRY.pack(len(batch), len(data), zlib.crc32(text)))
            size += len(text)
        return cls(
            digest.hexdigest(), b"".join([data, compressor.flush(), *index, _BLOCK_COUNT.pack(len(index))]), size
        )


class Block(NamedTuple):
    """Consecutive items of a packed list, which can be unpacked without the others."""

    length: int
    text: Callable[[], bytes]
    """Returns the items as JSON Lines."""


def blocks(data: Bytes, format: int) -> Iterator[Block]:
    _check(format)
    if format == 1:
        yield from _blocks_without_index(data)
        return
    data, start = memoryview(data), _ZLIB_HEADER_BYTES
    index_bytes = _INDEX_ENTRY.size * _BLOCK_COUNT.unpack(data[-_BLOCK_COUNT.size :])[0]
    index_start = len(data) - _BLOCK_COUNT.size - index_bytes
    if index_start < start or (not index_bytes and zlib.decompress(data)):
        raise zlib.error(_DAMAGED)
    for length, end, checksum in _INDEX_ENTRY.iter_unpack(data[index_start : -_BLOCK_COUNT.size]):
        yield Block(length, partial(_inflated, data[start:end], checksum))
        start = end


def _inflated(block: Bytes, checksum: int) -> bytes:
    text = zlib.decompressobj(-zlib.MAX_WBITS).decompress(block)
    if zlib.crc32(text) != checksum:
        raise zlib.error(_DAMAGED)
    return text


def _blocks_without_index(data: Bytes) -> Iterator[Block]:
    decompressor, unfinished = zlib.decompressobj(), b""
    for start in range(0, len(data), _BYTES_A_PIECE):
        text = unfinished + decompressor.decompress(data[start : start + _BYTES_A_PIECE])
        end = text.rfind(b"\n") + 1
        yield Block(text.count(b"\n"), partial(bytes, text[:end]))
        unfinished = text[end:]
    if not decompressor.eof:
        raise zlib.error(_DAMAGED)


def unpack_list(data: Bytes, format: int) -> Iterator[Any]:
    decode = msgspec.json.Decoder().decode_lines
    return (item for block in blocks(data, format) for item in decode(block.text()))


def pack_manifests(manifests: Iterable[Manifest]) -> PackedList:
    return PackedList.of(deltas.encode(manifests))


def unpack_manifests(data: Bytes, format: int = FORMAT) -> Iterator[Manifest]:
    """Yield the manifests of a stored snapshot. They share their equal parts, so change none."""
    return deltas.decode(unpack_list(data, format))


def storable(text: str) -> str:
    """Escape NUL, which Postgres refuses, and lone surrogates, which every database driver refuses."""
    return text.replace("\0", "\\0").encode(errors="backslashreplace").decode()


def _check(format: int) -> None:
    if format > FORMAT:
        raise UnknownFormat(f"This data is in format {format}, from a later release of kubefit. Upgrade to read it.")
