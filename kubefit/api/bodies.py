"""Reads a request's body, which may be chunked, gzipped or multipart, and enforces the size limit."""

import gzip
import os
import zlib
from io import BytesIO
from tempfile import SpooledTemporaryFile
from typing import IO, Any, BinaryIO, cast

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.core.files.uploadedfile import UploadedFile
from django.core.files.uploadhandler import FileUploadHandler
from django.http import HttpRequest
from django.http.multipartparser import MultiPartParser, MultiPartParserError
from rest_framework.parsers import BaseParser

from kubefit.api.problems import Problem
from kubefit.scheduling.errors import InputError
from kubefit.simulator import limits
from kubefit.workers import uploads
from kubefit.workers.uploads import Upload

Fields = dict[str, list[tuple[str, bytes]]]
"""A form or a query: for each field its values, each with the name that errors call it by."""

Parts = dict[str, list[Upload]]
"""A form whose values are still in files."""

BODY = "the body"

_BLOCK = 1 << 20
_GZIP_MAGIC = b"\x1f\x8b"
_FILES = "kubefit.files"


def receive(request: HttpRequest, limit: int) -> None:
    """Take in the whole body, unpacked. A large one goes to a temporary file, which `discard` deletes."""
    encoding = request.META.get("HTTP_CONTENT_ENCODING", "").strip().lower()
    if encoding not in ("", "identity", "gzip", "x-gzip"):
        raise Problem(415, "The only Content-Encoding understood is gzip.", field="Content-Encoding")
    declared = request.META.get("CONTENT_LENGTH") or ""
    length = int(declared) if declared.isdecimal() else None
    if length is not None and length > limit:
        raise _too_large(limit)

    source = request.META["wsgi.input"] if length is None and request.META.get("wsgi.input_terminated") else request
    file = _new_file(request, uploads.LARGE_BYTES)
    while block := _next_block(source):
        file.write(block)
        if file.tell() > limit:
            raise _too_large(limit)
    # Half of a YAML dump is still valid YAML, and would replace the whole.
    if length is not None and file.tell() < length:
        raise Problem(400, f"The body broke off after {file.tell()} of its {length} bytes.")
    file = _inflated(request, file, limit)
    request.META["CONTENT_LENGTH"] = str(file.seek(0, os.SEEK_END))
    file.seek(0)
    request._stream, request._read_started = file, False  # type: ignore[attr-defined]
    # Django parses a form once more to find its CSRF token.
    request.upload_handlers = [_NoFiles()]


def discard(request: HttpRequest) -> None:
    """Delete the request's temporary files."""
    for file in request.META.pop(_FILES, ()):
        file.close()


def body_of(request: HttpRequest) -> Upload:
    return Upload(BODY, request._stream if _FILES in request.META else BytesIO())


def _new_file(request: HttpRequest, in_memory: int) -> BinaryIO:
    file = cast(BinaryIO, SpooledTemporaryFile(in_memory))  # noqa: SIM115
    request.META.setdefault(_FILES, []).append(file)
    return file


def _next_block(source: IO[bytes] | HttpRequest) -> bytes:
    try:
        return source.read(_BLOCK)
    except OSError as error:
        if isinstance(error, TimeoutError) or isinstance(error.__cause__, TimeoutError):
            detail = f"The body stalled for {settings.CLIENT_SECONDS:g} seconds (KUBEFIT_CLIENT_SECONDS)."
            raise Problem(408, detail, headers={"Connection": "close"}) from error
        raise Problem(400, "The body broke off, or its chunks are malformed.") from error


def _inflated(request: HttpRequest, file: BinaryIO, limit: int) -> BinaryIO:
    """Return the file, unpacked if it is gzipped, whatever the headers say."""
    if not _is_gzipped(file):
        return file
    unpacked = _new_file(request, _BLOCK)
    try:
        with file, gzip.GzipFile(fileobj=file, mode="rb") as stream:
            while block := stream.read(_BLOCK):
                if unpacked.tell() + len(block) > limit:
                    raise _too_large(limit)
                unpacked.write(block)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Problem(400, f"The gzipped data cannot be unpacked: {error}.") from None
    if _is_gzipped(unpacked):
        raise Problem(400, "The data is gzipped twice. Send it gzipped once, or plain.")
    return unpacked


def _is_gzipped(file: BinaryIO) -> bool:
    file.seek(0)
    start = file.read(len(_GZIP_MAGIC))
    file.seek(0)
    return start == _GZIP_MAGIC


def is_form(request: HttpRequest) -> bool:
    return request.content_type == "multipart/form-data"


def form_parts(request: HttpRequest) -> Parts:
    """Return the text and file parts of a multipart body, each unpacked if it is gzipped."""
    body = body_of(request)
    body.file.seek(max(0, body.size - _BLOCK))
    is_closed = body.file.read().rstrip().endswith(b"--")
    body.file.seek(0)
    try:
        # Latin-1 gives back the very bytes that were sent, and the manifest reader finds their encoding.
        texts, files = MultiPartParser(
            request.META, cast(Any, body.file), [_TemporaryFiles(request)], "latin-1"
        ).parse()
    except (MultiPartParserError, ValueError, LookupError) as error:
        raise InputError(f"the multipart form cannot be read: {error}") from None
    if not is_closed:
        raise InputError("the multipart form broke off before its closing boundary")

    sent: list[tuple[str, str, Any]] = []
    for name in texts:
        for text in texts.getlist(name):
            sent.append((name, name, file := _new_file(request, _BLOCK)))
            file.write(text.encode("latin-1"))
    sent += [(name, f"{name} ({file.name})", file.file) for name in files for file in files.getlist(name)]
    parts: Parts = {}
    room = limits.MAX_BODY_BYTES
    for name, source, file in sent:
        if name != "csrfmiddlewaretoken":
            part = Upload(source, _inflated(request, file, room))
            room -= part.size
            parts.setdefault(name, []).append(part)
    return parts


def fields_of(parts: Parts) -> Fields:
    """Read the parts into memory."""
    if sum(part.size for named in parts.values() for part in named) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
        raise RequestDataTooBig
    return {name: [(part.source, part.read()) for part in named] for name, named in parts.items()}


def _too_large(limit: int) -> Problem:
    detail = f"The body is larger than the {limit:,} bytes allowed for it, unpacked (KUBEFIT_MAX_BODY_BYTES)."
    return Problem(413, detail)


class _NoFiles(FileUploadHandler):
    """Drops the files of a form."""

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        pass

    def file_complete(self, file_size: int) -> None:
        pass


class _TemporaryFiles(FileUploadHandler):
    """Keeps the files of a form. Django's own handler gives them names, so a crash would leave secrets on the disk."""

    chunk_size = _BLOCK

    def new_file(self, *args: Any, **kwargs: Any) -> None:
        super().new_file(*args, **kwargs)
        self._file = _new_file(cast(HttpRequest, self.request), _BLOCK // 16)

    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        self._file.write(raw_data)

    def file_complete(self, file_size: int) -> "UploadedFile[Any]":
        return UploadedFile(self._file, self.file_name)


class AnyBytes(BaseParser):
    """A parser that only makes DRF accept any Content-Type. curl often sends a wrong one, so views read the bytes."""

    media_type = "*/*"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> dict[str, Any]:
        return {}


class JSONBytes(AnyBytes):
    """A parser that gives the browsable API's form a media type to offer."""

    media_type = "application/json"
