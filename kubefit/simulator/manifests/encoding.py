"""Converts a file's bytes to UTF-8, whatever their encoding, and unpacks gzip."""

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from typing import IO, cast

from kubefit.scheduling.errors import InputError
from kubefit.simulator import limits
from kubefit.simulator.manifests.blocks import blocks_of, counted, file_of, joined, peek
from kubefit.simulator.manifests.cluster_info import without_logs

GZIP_MAGIC = b"\x1f\x8b"
_LINE_START_BYTES = 1024
# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def to_utf8(data: bytes | str) -> bytes:
    """Return the data as valid UTF-8 without byte order marks, and without the logs of a cluster's dump."""
    if isinstance(data, bytes) and data.startswith(GZIP_MAGIC):
        data = joined(unpacked_blocks(io.BytesIO(data)))
    limits.check_held(len(data))
    if isinstance(data, bytes):
        encoding = _encoding(data)
        if encoding == "utf-8" and (data := without_logs(data)).isascii():
            return data
        data = _decode(data, encoding)
    try:
        # Joining files leaves the mark of each at the start of a line.
        return without_logs(data.removeprefix("\ufeff").replace("\n\ufeff", "\n").encode())
    except UnicodeEncodeError as error:
        line = error.object.count("\n", 0, error.start) + 1
        raise InputError("holds half of a surrogate pair, which is not text.", field=f"line {line}") from None


def unpacked_blocks(file: IO[bytes], progress: Callable[[int], None] | None = None) -> Iterator[bytes]:
    """Yield the bytes of a file, unpacked if it is gzipped. `progress` is told how many of its own have been read."""
    blocks = counted(blocks_of(file), progress) if progress else blocks_of(file)
    start, blocks = peek(blocks, len(GZIP_MAGIC))
    if not start.startswith(GZIP_MAGIC):
        yield from blocks
        return
    try:
        yield from blocks_of(cast(IO[bytes], gzip.GzipFile(fileobj=file_of(blocks))))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"is a damaged gzip file, or was cut short ({error}).") from None


def utf8_blocks(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Yield a text as UTF-8 without byte order marks. Text that is UTF-8 already is not checked.

    A block ends before a line break where one is near, so that the start of each line is whole.
    """
    start, blocks = peek(blocks, len(codecs.BOM_UTF32))
    if (encoding := _encoding(start)) != "utf-8":
        blocks = _converted(blocks, encoding)
    start, blocks = peek(blocks, len(codecs.BOM_UTF8))
    held = b""
    for number, block in enumerate(blocks):
        text = held + (block if number else block.removeprefix(codecs.BOM_UTF8))
        end = text.rfind(b"\n", max(0, len(text) - _LINE_START_BYTES))
        text, held = (text, b"") if end < 0 else (text[:end], text[end:])
        yield _without_marks(text)
    yield _without_marks(held)


def _without_marks(text: bytes) -> bytes:
    return text.replace(b"\n" + codecs.BOM_UTF8, b"\n") if codecs.BOM_UTF8[:1] in text else text


def _converted(blocks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    decoder, lines = codecs.getincrementaldecoder(encoding)(), 0
    try:
        for block in blocks:
            text = decoder.decode(block)
            lines += text.count("\n")
            yield text.encode()
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        raise _not_text(error, encoding, lines) from None


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Manifests begin with an ASCII character, so a zero beside it gives away UTF-16 that has no mark.
    if len(data) >= 2 and (data[0] == 0) != (data[1] == 0):
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    return "utf-8"


def _decode(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise _not_text(error, encoding, 0) from None


def _not_text(error: UnicodeDecodeError, encoding: str, lines_before: int) -> InputError:
    line = lines_before + error.object.count(b"\n", 0, error.start) + 1
    problem = f"byte 0x{error.object[error.start]:02x} is not {encoding.upper()} text. Save the file as UTF-8."
    return InputError(problem, field=f"line {line}")
