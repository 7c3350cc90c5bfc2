"""Reads tar, gzipped tar and zip archives in memory, within limits. Nothing is written, and no link is followed."""

import gzip
import io
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any, NamedTuple, cast

from scheduling.errors import InputError, LimitExceeded
from simulator import limits
from simulator.manifests import lists, text
from simulator.manifests.encoding import GZIP_MAGIC, gunzip
from simulator.manifests.folders import may_hold_manifests, read_folder
from simulator.manifests.names import Manifest

_ZIP_MAGIC = b"PK\x03\x04"
_TAR_MAGICS = (b"ustar\0", b"ustar ")
_TAR_MAGIC_AT = 257
_MOST_HEADER_BYTES = 2**20
_MOST_PATH_LENGTH = 4096
# zipfile raises RuntimeError for a password or an unknown compression, and tarfile for endless extended headers.
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError)


class _Entry(NamedTuple):
    """One entry of an archive. `read` is None for a folder, a link or a device."""

    path: str
    size: int
    read: Callable[[], bytes] | None


def read_documents(data: bytes | str, source: str) -> list[Any]:
    """Return the documents of a text, or an archive's objects as one document. Errors name `source`."""
    if isinstance(data, bytes) and _is_archive(data):
        return [_read_archive(data, source)]
    return text.read_documents(data, source)


def read_manifests(value: Any, source: str) -> list[Manifest]:
    """Return the objects in an archive, text, one object, or lists of the last two. Errors name `source`."""
    if isinstance(value, bytes) and _is_archive(value):
        return _read_archive(value, source)
    return lists.read_manifests(value, source)


def _is_archive(data: bytes) -> bool:
    if data.startswith(GZIP_MAGIC):
        try:
            data = zlib.decompressobj(wbits=31).decompress(data[:_MOST_HEADER_BYTES], tarfile.BLOCKSIZE)
        except zlib.error:
            return False
    elif data.startswith(_ZIP_MAGIC):
        return True
    return data.startswith(_TAR_MAGICS, _TAR_MAGIC_AT) and b"\0" in data[:_TAR_MAGIC_AT]


def _read_archive(data: bytes, source: str) -> list[Manifest]:
    try:
        files = _unpack(data)
        manifests = read_folder(sorted(files, key=lambda path: path.split("/")), files.__getitem__)
    except InputError as error:
        raise type(error)(str(error), object=source) from None
    if not manifests:
        raise InputError("holds no manifests in .yaml, .yml or .json files.", object=source)
    return manifests


def _unpack(data: bytes) -> dict[str, bytes]:
    """Return the files that may hold manifests, by path."""
    _check(len(data), limits.MAX_BODY_BYTES, "is larger than the limit of {:,} bytes.")
    files: dict[str, bytes] = {}
    total = kept = 0
    too_large = "has manifests that unpack to more than the limit of {:,} bytes."
    try:
        for count, entry in enumerate(_zip_entries(data) if data.startswith(_ZIP_MAGIC) else _tar_entries(data), 1):
            total += entry.size
            _check(count, limits.MAX_ARCHIVE_FILES, "has more than the limit of {:,} files.")
            _check(total, limits.MAX_ARCHIVE_BYTES, "unpacks to more than the limit of {:,} bytes.")
            _check(len(entry.path), _MOST_PATH_LENGTH, "has a path of more than {:,} characters.")
            parts = [part for part in posixpath.normpath(entry.path).split("/") if part not in ("", "..")]
            if entry.read and parts and may_hold_manifests(parts[-1]) and not any(part[0] == "." for part in parts):
                _check(kept + entry.size, limits.MAX_BODY_BYTES, too_large)
                content = entry.read()
                while content.startswith(GZIP_MAGIC):
                    kept += len(content)
                    _check(kept, limits.MAX_BODY_BYTES, too_large)
                    content = gunzip(content)
                kept += len(content)
                _check(kept, limits.MAX_BODY_BYTES, too_large)
                files["/".join(parts).encode(errors="replace").decode()] = content
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"is an archive that is damaged or was cut short ({error}).") from None
    return files


def _check(amount: int, limit: int, problem: str) -> None:
    if amount > limit:
        raise LimitExceeded(problem.format(limit))


def _zip_entries(data: bytes) -> Iterator[_Entry]:
    def read(member: zipfile.ZipInfo) -> bytes:
        # Only for these two does zipfile stop unpacking at the size that it is asked for.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError("is a zip file that is not compressed with deflate. Unpack it first.")
        with archive.open(member) as file:
            return file.read(member.file_size + 1)

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member in archive.infolist():
            is_link = member.external_attr >> 28 == 0o12
            read_member = None if member.is_dir() or is_link else partial(read, member)
            yield _Entry(member.filename.replace("\\", "/"), member.file_size, read_member)


class _TarStream:
    """The bytes of a tar file. tarfile would read a header of any size, and takes a missing end for a proper one."""

    def __init__(self, data: bytes) -> None:
        self._file = gzip.GzipFile(fileobj=io.BytesIO(data)) if data.startswith(GZIP_MAGIC) else io.BytesIO(data)
        self.seek, self.tell = self._file.seek, self._file.tell
        self.allowance = _MOST_HEADER_BYTES
        self.last_block = b""

    def read(self, size: int) -> bytes:
        self.allowance -= size
        if size < 0 or self.allowance < 0 or self.tell() > limits.MAX_ARCHIVE_BYTES + limits.MAX_BODY_BYTES:
            raise tarfile.ReadError("a header is too large")
        self.last_block = self._file.read(size)
        return self.last_block


def _tar_entries(data: bytes) -> Iterator[_Entry]:
    def read(member: tarfile.TarInfo) -> bytes:
        stream.allowance += member.size
        return cast(IO[bytes], archive.extractfile(member)).read()

    stream = _TarStream(data)
    with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r:") as archive:
        for member in archive:
            if member.size < 0:
                raise tarfile.ReadError("a size is negative")
            yield _Entry(member.name, member.size, partial(read, member) if member.isfile() else None)
            member.pax_headers = {}  # tarfile keeps every member.
            stream.allowance = _MOST_HEADER_BYTES
    if stream.last_block != bytes(tarfile.BLOCKSIZE):
        raise tarfile.ReadError("its end is missing")
    stream.read(stream.allowance)  # gzip checks its sum only at the end.
