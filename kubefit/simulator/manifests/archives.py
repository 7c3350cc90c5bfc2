"""Reads the files of tar, gzipped tar and zip archives, within limits. Nothing is written, and no link is followed."""

import io
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, NamedTuple, cast

from kubefit.scheduling.errors import InputError, LimitExceeded
from kubefit.simulator import limits
from kubefit.simulator.manifests.blocks import BLOCK_BYTES, file_of, joined, peek
from kubefit.simulator.manifests.encoding import unpacked_blocks
from kubefit.simulator.manifests.folders import may_hold_manifests, read_folder
from kubefit.simulator.manifests.names import Manifest

NO_MANIFESTS = "holds no manifests in .yaml, .yml or .json files."
SIGNATURE_BYTES = tarfile.BLOCKSIZE

_ZIP_MAGIC = b"PK\x03\x04"
_TAR_MAGICS = (b"ustar\0", b"ustar ")
_TAR_MAGIC_AT = 257
_MOST_HEADER_BYTES = 2**20
_MOST_UNCOMPRESSED_BYTES = 2**26
_MOST_PATH_LENGTH = 4096
# zipfile raises RuntimeError for a password or an unknown compression, and tarfile for endless extended headers.
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError)


class _Entry(NamedTuple):
    """One entry of an archive. `open` is None for a folder, a link or a device."""

    path: str
    size: int
    open: Callable[[], IO[bytes]] | None


def is_archive(start: bytes) -> bool:
    """Return True if an unpacked file that begins with these `SIGNATURE_BYTES` is a tar or zip archive."""
    return start.startswith(_ZIP_MAGIC) or (
        start.startswith(_TAR_MAGICS, _TAR_MAGIC_AT) and b"\0" in start[:_TAR_MAGIC_AT]
    )


def stream_archive(blocks: Iterator[bytes], source: str) -> Iterator[Manifest]:
    """Yield the objects of an archive, which is read as a folder is. Errors name `source`."""
    manifest = None
    try:
        files = _Files(blocks)
        for manifest in read_folder(sorted(files.by_path, key=lambda path: path.split("/")), files.read):
            yield manifest
    except InputError as error:
        raise type(error)(str(error), object=source) from None
    if manifest is None:
        raise InputError(NO_MANIFESTS, object=source)


class _Files:
    """The files of an archive that may hold manifests. All but the first few are held compressed.

    They cannot be read as they come, since the names of later ones decide how earlier ones are read.
    """

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self.by_path: dict[str, list[tuple[bytes, bool]]] = {}
        self._unpacked = self._held = 0
        start, blocks = peek(blocks, len(_ZIP_MAGIC))
        try:
            self._keep_all(_zip_entries(joined(blocks)) if start.startswith(_ZIP_MAGIC) else _tar_entries(blocks))
        except InputError:
            raise
        except _DAMAGE as error:
            raise InputError(f"is an archive that is damaged or was cut short ({error}).") from None

    def read(self, path: str) -> Iterator[bytes]:
        return (zlib.decompress(block) if is_compressed else block for block, is_compressed in self.by_path[path])

    def _keep_all(self, entries: Iterator[_Entry]) -> None:
        total = 0
        for count, entry in enumerate(entries, 1):
            total += entry.size
            _check(count, "MAX_ARCHIVE_FILES", "has more than the limit of {:,} files")
            _check(total, "MAX_ARCHIVE_BYTES", "unpacks to more than the limit of {:,} bytes")
            if len(entry.path) > _MOST_PATH_LENGTH:
                raise LimitExceeded(f"has a path of more than {_MOST_PATH_LENGTH:,} characters.")
            parts = [part for part in posixpath.normpath(entry.path).split("/") if part not in ("", "..")]
            if entry.open and parts and may_hold_manifests(parts[-1]) and not any(part[0] == "." for part in parts):
                with entry.open() as file:
                    kept = [*map(self._kept, unpacked_blocks(file))]
                self.by_path["/".join(parts).encode(errors="replace").decode()] = kept

    def _kept(self, block: bytes) -> tuple[bytes, bool]:
        self._unpacked += len(block)
        _check(self._unpacked, "MAX_BODY_BYTES", "has manifests that unpack to more than the limit of {:,} bytes")
        if is_compressed := self._unpacked > _MOST_UNCOMPRESSED_BYTES:
            block = zlib.compress(block, 1)
        self._held += len(block)
        _check(self._held, "MAX_HELD_BYTES", "has manifests that compress to more than the limit of {:,} bytes")
        return block, is_compressed


def _check(amount: int, setting: str, problem: str) -> None:
    if amount > (limit := getattr(limits, setting)):
        raise LimitExceeded(f"{problem.format(limit)} (KUBEFIT_{setting}).")


def _zip_entries(data: bytes) -> Iterator[_Entry]:
    def open_member(member: zipfile.ZipInfo) -> IO[bytes]:
        # Only for these two does zipfile stop unpacking at the size that it is asked for.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError("is a zip file that is not compressed with deflate. Unpack it first.")
        return archive.open(member)

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member in archive.infolist():
            is_file = not member.is_dir() and member.external_attr >> 28 != 0o12
            path = member.filename.replace("\\", "/")
            yield _Entry(path, member.file_size, partial(open_member, member) if is_file else None)


class _TarStream:
    """The bytes of a tar file. tarfile would read a header of any size, and takes a missing end for a proper one."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._file, self._position = file_of(blocks), 0
        self.allowance = _MOST_HEADER_BYTES
        self.last_block = b""

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        """Skip forward, which is all that tarfile needs to go through the members in turn."""
        if position < self._position:
            raise tarfile.ReadError("its entries overlap")
        while skipped := self._file.read(min(position - self._position, BLOCK_BYTES)):
            self._position += len(skipped)

    def read(self, size: int) -> bytes:
        self.allowance -= size
        if size < 0 or self.allowance < 0 or self.tell() > limits.MAX_ARCHIVE_BYTES + limits.MAX_BODY_BYTES:
            raise tarfile.ReadError("a header is too large")
        self.last_block = self._file.read(size)
        self._position += len(self.last_block)
        return self.last_block


def _tar_entries(blocks: Iterator[bytes]) -> Iterator[_Entry]:
    def open_member(member: tarfile.TarInfo) -> IO[bytes]:
        stream.allowance += member.size
        return cast(IO[bytes], archive.extractfile(member))

    stream = _TarStream(blocks)
    with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r:") as archive:
        for member in archive:
            if member.size < 0:
                raise tarfile.ReadError("a size is negative")
            yield _Entry(member.name, member.size, partial(open_member, member) if member.isfile() else None)
            member.pax_headers = {}  # tarfile keeps every member.
            stream.allowance = _MOST_HEADER_BYTES
    if stream.last_block != bytes(tarfile.BLOCKSIZE):
        raise tarfile.ReadError("its end is missing")
    stream.read(stream.allowance)  # gzip checks its sum only at the end.
