"""Reads a request's body, which may be chunked, gzipped or multipart, and enforces the size limit."""

import gzip
import zlib
from io import BytesIO
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from django.conf import settings
from django.core.files.uploadhandler import MemoryFileUploadHandler
from django.http import HttpRequest
from django.http.multipartparser import MultiPartParser, MultiPartParserError
from rest_framework.parsers import BaseParser

from api.problems import Problem
from scheduling.errors import InputError
from simulator import limits

Fields = dict[str, list[tuple[str, bytes]]]
"""A form or a query: for each field its values, each with the name that errors call it by."""

_BLOCK = 1 << 20
_GZIP_MAGIC = b"\x1f\x8b"


def receive(request: HttpRequest, limit: int) -> bytes:
    encoding = request.META.get("HTTP_CONTENT_ENCODING", "").strip().lower()
    if encoding not in ("", "identity", "gzip", "x-gzip"):
        raise Problem(415, "The only Content-Encoding understood is gzip.", field="Content-Encoding")
    declared = request.META.get("CONTENT_LENGTH") or ""
    length = int(declared) if declared.isdecimal() else None
    if length is not None and length > limit:
        raise _too_large(limit)

    source = request.META["wsgi.input"] if length is None and request.META.get("wsgi.input_terminated") else request
    # On disk until it is known to be within the limit.
    with SpooledTemporaryFile(16 * _BLOCK) as spool:
        while block := _next_block(source):
            spool.write(block)
            if spool.tell() > limit:
                raise _too_large(limit)
        # Half of a YAML dump is still valid YAML, and would replace the whole.
        if length is not None and spool.tell() < length:
            raise Problem(400, f"The body broke off after {spool.tell()} of its {length} bytes.")
        spool.seek(0)
        return inflated(spool.read(), limit)


def _next_block(source: IO[bytes] | HttpRequest) -> bytes:
    try:
        return source.read(_BLOCK)
    except OSError as error:
        if isinstance(error, TimeoutError) or isinstance(error.__cause__, TimeoutError):
            detail = f"The body stalled for {settings.CLIENT_SECONDS:g} seconds (KUBEFIT_CLIENT_SECONDS)."
            raise Problem(408, detail, headers={"Connection": "close"}) from error
        raise Problem(400, "The body broke off, or its chunks are malformed.") from error


def inflated(data: bytes, limit: int) -> bytes:
    """Return the data, unpacked if it is gzipped, whatever the headers say."""
    if not data.startswith(_GZIP_MAGIC):
        return data
    try:
        # Measured first, so that a bomb costs no memory.
        with gzip.GzipFile(fileobj=BytesIO(data)) as stream:
            size = 0
            while block := stream.read(_BLOCK):
                size += len(block)
                if size > limit:
                    raise _too_large(limit)
            stream.seek(0)
            data = stream.read(size)
    except (OSError, EOFError, zlib.error) as error:
        raise Problem(400, f"The gzipped data cannot be unpacked: {error}.") from None
    if data.startswith(_GZIP_MAGIC):
        raise Problem(400, "The data is gzipped twice. Send it gzipped once, or plain.")
    return data


def is_form(request: HttpRequest) -> bool:
    return request.content_type == "multipart/form-data"


def form_fields(request: HttpRequest) -> Fields:
    """Return the text and file parts of a multipart body, each unpacked if it is gzipped."""
    body = request.body
    try:
        # Latin-1 gives back the very bytes that were sent, and the manifest reader finds their encoding.
        texts, files = MultiPartParser(request.META, BytesIO(body), [MemoryFileUploadHandler()], "latin-1").parse()
    except (MultiPartParserError, ValueError, LookupError) as error:
        raise InputError(f"the multipart form cannot be read: {error}") from None
    if not body.rstrip().endswith(b"--"):
        raise InputError("the multipart form broke off before its closing boundary")

    parts = [(name, name, text.encode("latin-1")) for name in texts for text in texts.getlist(name)]
    parts += [(name, f"{name} ({file.name})", file.read()) for name in files for file in files.getlist(name)]
    fields: Fields = {}
    room = limits.MAX_BODY_BYTES
    for name, source, data in parts:
        if name != "csrfmiddlewaretoken":
            data = inflated(data, room)
            room -= len(data)
            fields.setdefault(name, []).append((source, data))
    return fields


def _too_large(limit: int) -> Problem:
    return Problem(413, f"The body is larger than the {limit} bytes allowed for it, unpacked (KUBEFIT_MAX_BODY_BYTES).")


class AnyBytes(BaseParser):
    """A parser that only makes DRF accept any Content-Type. curl often sends a wrong one, so views read the bytes."""

    media_type = "*/*"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> dict[str, Any]:
        return {}


class JSONBytes(AnyBytes):
    """A parser that gives the browsable API's form a media type to offer."""

    media_type = "application/json"
