"""Converts a file's bytes to UTF-8, whatever their encoding, and unpacks gzip."""

import codecs
import gzip
import io
import zlib

from scheduling.errors import InputError, LimitExceeded
from simulator import limits
from simulator.manifests.cluster_info import without_logs

GZIP_MAGIC = b"\x1f\x8b"
_BLOCK_BYTES = 2**20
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
        data = gunzip(data)
    if len(data) > limits.MAX_BODY_BYTES:
        raise LimitExceeded(f"is larger than the limit of {limits.MAX_BODY_BYTES:,} bytes.")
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


def gunzip(data: bytes) -> bytes:
    """Unpack the data, stopping once it is over the limit."""
    unpacked = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            while unpacked.tell() <= limits.MAX_BODY_BYTES and (block := file.read(_BLOCK_BYTES)):
                unpacked.write(block)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"is a damaged gzip file ({error}).") from None
    return unpacked.getvalue()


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
        line = data.count(b"\n", 0, error.start) + 1
        problem = f"byte 0x{data[error.start]:02x} is not {encoding.upper()} text. Save the file as UTF-8."
        raise InputError(problem, field=f"line {line}") from None
