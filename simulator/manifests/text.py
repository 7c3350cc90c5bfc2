"""From text to documents. The format is told from the text itself, never from a file name or a content type."""

import gc
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from scheduling.errors import InputError, LimitExceeded
from simulator import limits
from simulator.manifests.encoding import to_utf8
from simulator.manifests.yaml_scalars import whole_as_int

CUT_SHORT = (
    'has "items" but no "kind: List", which kubectl prints after them, so the dump was cut short. Make it again.'
)

_MAY_BE_JSON = re.compile(rb"\s*[\[{]")
_MEANT_AS_JSON = re.compile(rb'[\s\[]*\{\s*"')
_YAML_SEPARATOR = b"\n---"
_SQUARE_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


def read_documents(data: bytes | str, source: str) -> list[Any]:
    """The documents of JSON, concatenated JSON or YAML text, without the empty ones. Errors name `source`."""
    try:
        text = to_utf8(data)
        with _collector_paused():
            documents = _read_json(text) if _MAY_BE_JSON.match(text) else _read_block_yaml(text)
    except InputError as error:
        raise type(error)(error.problem, object=source, field=error.field) from None
    return [document for document in documents if document is not None]


def _read_block_yaml(text: bytes) -> list[Any]:
    """Without brackets, nothing shows where the text should end. A list that Go's clients write ends in `metadata`."""
    documents = _read_yaml(text)
    if any(isinstance(document, dict) and document.keys() == {"items"} for document in documents):
        raise InputError(CUT_SHORT)
    return documents


def _read_yaml(text: bytes) -> list[Any]:
    # Imported here so that those who send JSON or objects never wait for PyYAML to load.
    from simulator.manifests.yaml_documents import read_yaml

    return read_yaml(text)


def _read_json(text: bytes) -> list[Any]:
    try:
        documents = msgspec.json.Decoder(float_hook=_json_float).decode_lines(text)
    except RecursionError:
        raise limits.too_deep() from None
    except msgspec.DecodeError as error:
        return _read_flow_yaml(text, error)
    if _nested_deeper(text, limits.MAX_DEPTH):
        raise limits.too_deep()
    return documents


def _json_float(text: str) -> int | float:
    if not math.isfinite(number := float(text)):
        raise msgspec.ValidationError("out of range")
    return whole_as_int(number)


def _read_flow_yaml(text: bytes, json_error: msgspec.DecodeError) -> list[Any]:
    """YAML may begin with a bracket too. If this is neither, complain in the terms of what it was meant to be."""
    meant_as_json = _MEANT_AS_JSON.match(text) and _YAML_SEPARATOR not in text
    if meant_as_json and "truncated" in str(json_error):
        raise InputError("the JSON ends before its last bracket closes. Was the file cut short?")
    if meant_as_json and isinstance(json_error, msgspec.ValidationError):
        raise InputError("the JSON holds a number that is out of range.")
    try:
        return _read_yaml(text)
    except InputError as error:
        found = re.fullmatch(r"JSON is malformed: (.*) \(byte (\d+)\)", str(json_error))
        if isinstance(error, LimitExceeded) or not meant_as_json or not found:
            raise
    offset = int(found[2])
    line, column = text.count(b"\n", 0, offset) + 1, offset - text.rfind(b"\n", 0, offset)
    raise InputError(f"is not valid JSON: {found[1]}.", field=f"line {line}, column {column}")


def _nested_deeper(json: bytes, depth: int) -> bool:
    """Measures valid JSON on its bytes, which takes a small part of the time of a walk over its values."""
    if b"\\" in json:
        json = json.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = json.translate(_SQUARE_BRACKETS, _NOT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(structure.split(b'"')[::2])
    for _ in range(depth):
        if not brackets:
            break
        brackets = brackets.replace(b"[]", b"")
    return bool(brackets)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Parsing makes millions of containers and no cycles. Looking for cycles meanwhile takes most of its time."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
