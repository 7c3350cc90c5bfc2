"""Tells an archive from a text, and reads either one whole or an object at a time."""

import io
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any, cast

from kubefit.scheduling.errors import InputError
from kubefit.simulator.manifests import lists, text
from kubefit.simulator.manifests.archives import SIGNATURE_BYTES, is_archive, stream_archive
from kubefit.simulator.manifests.blocks import peek
from kubefit.simulator.manifests.encoding import GZIP_MAGIC, unpacked_blocks
from kubefit.simulator.manifests.names import Manifest
from kubefit.simulator.manifests.streaming import EMPTY, stream_text

_MOST_GZIP_HEADER_BYTES = 2**20


@dataclass(frozen=True)
class ManifestStream:
    """Objects that are read and checked as they are asked for. It can be gone through once."""

    manifests: Iterable[Manifest]

    def __iter__(self) -> Iterator[Manifest]:
        return iter(self.manifests)


def read_documents(data: bytes | str, source: str) -> list[Any]:
    """Return the documents of a text, or an archive's objects as one document. Errors name `source`."""
    if isinstance(data, bytes) and _holds_archive(data):
        return [[*stream_file(io.BytesIO(data), source)]]
    return text.read_documents(data, source)


def read_manifests(value: Any, source: str) -> list[Manifest]:
    """Return the objects in a file, an archive, text, one object, or lists of the last two. Errors name `source`."""
    manifests = stream_manifests(value, source)
    return manifests if isinstance(manifests, list) else [*manifests]


def stream_manifests(value: Any, source: str) -> list[Manifest] | ManifestStream:
    """Return the same objects, but those of a file, an archive or a long text only as they are asked for."""
    if isinstance(value, ManifestStream):
        return value
    if isinstance(value, io.TextIOBase):
        raise InputError('is a file that was opened as text. Open it with the mode "rb".', object=source)
    if isinstance(value, io.IOBase):
        return ManifestStream(stream_file(cast(IO[bytes], value), source))
    if isinstance(value, str) and len(value) >= text.LONGEST_DOCUMENT_BYTES:
        with suppress(UnicodeEncodeError):
            value = value.encode()
    if isinstance(value, bytes) and (len(value) >= text.LONGEST_DOCUMENT_BYTES or _holds_archive(value)):
        return ManifestStream(stream_file(io.BytesIO(value), source))
    return lists.read_manifests(value, source)


def stream_file(file: IO[bytes], source: str, progress: Callable[[int], None] | None = None) -> Iterator[Manifest]:
    """Yield the objects of a text or an archive of any size. The file need not be seekable. Errors name `source`.

    `progress` is told how many of the file's bytes have been read. An error may come after the last object, as for a
    dump that was cut short. Objects may share their parts, so change none.
    """
    with lists.naming(source):
        start, blocks = peek(unpacked_blocks(file, progress), SIGNATURE_BYTES)
    yield from stream_archive(blocks, source) if is_archive(start) else stream_text(blocks, source, empty=EMPTY)


def _holds_archive(data: bytes) -> bool:
    if data.startswith(GZIP_MAGIC):
        try:
            data = zlib.decompressobj(wbits=31).decompress(data[:_MOST_GZIP_HEADER_BYTES], SIGNATURE_BYTES)
        except zlib.error:
            return False
    return is_archive(data)
