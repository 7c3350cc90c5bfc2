"""Writes JSON and gzip in pieces, since a snapshot's text can be gigabytes."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import msgspec

_ITEMS_A_PIECE = 500


def json_pieces(others: Mapping[str, Any], key: str, items: Iterable[Any]) -> Iterator[bytes]:
    """Yield the JSON of an object whose last field is a long list, without ever holding all of its text."""
    yield msgspec.json.encode({name: value for name, value in others.items() if name != key} | {key: []})[:-2]
    for index, batch in enumerate(batches(items, _ITEMS_A_PIECE)):
        yield (b"," if index else b"") + msgspec.json.encode(batch)[1:-1]
    yield b"]}\n"


def batches(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


def gzipped(pieces: Iterable[bytes], level: int) -> Iterator[bytes]:
    compressor = zlib.compressobj(level, wbits=16 + zlib.MAX_WBITS)
    yield from map(compressor.compress, pieces)
    yield compressor.flush()
