"""Parses text into documents. The format is detected from the text, never from a file name or a content type."""

import gc
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from kubefit.scheduling.errors import InputError, LimitExceeded
from kubefit.simulator import limits
from kubefit.simulator.manifests.cluster_info import gaps_of_dump, kind_of
from kubefit.simulator.manifests.encoding import to_utf8
from kubefit.simulator.manifests.helm_output import read_helm_output, unpack_release
from kubefit.simulator.manifests.yaml_scalars import whole_as_int

CUT_SHORT = (
    'has "items" but no "kind: List", which kubectl prints after them, so the dump was cut short. Make it again.'
)

LONGEST_DOCUMENT_BYTES = 2**22
"""The longest text that is parsed at once. No object that an API server has stored is as long."""

_MAY_BE_JSON = re.compile(rb"\s*[\[{]")
_MEANT_AS_JSON = re.compile(rb'[\s\[]*\{\s*"')
_YAML_SEPARATOR = b"\n---"


def read_documents(data: bytes | str, source: str) -> list[Any]:
    """Return the non-empty documents of JSON, concatenated JSON or YAML text. Errors name `source`."""
    try:
        documents = parse(data)
        return documents + gaps_of_dump([*map(kind_of, documents)])
    except InputError as error:
        raise type(error)(error.problem, object=source, field=error.field) from None


def parse(data: bytes | str) -> list[Any]:
    """Return the non-empty documents of a text, or of a part of one that ends where a document does."""
    text = to_utf8(data)
    with collector_paused():
        return without_wrappers(_read_json(text) if _MAY_BE_JSON.match(text) else _read_block_yaml(text))


def without_wrappers(documents: list[Any]) -> list[Any]:
    """Return the documents that are not empty, with a Helm release's manifests in its place."""
    return [part for whole in documents for part in unpack_release(whole, _read_yaml) if part is not None]


def _read_block_yaml(text: bytes) -> list[Any]:
    """Parse block YAML, and refuse a list that has only `items`.

    No closing bracket shows that such text is complete, but Go's clients end a list with `metadata`.
    """
    documents = read_helm_output(text, _read_yaml)
    if any(isinstance(document, dict) and document.keys() == {"items"} for document in documents):
        raise InputError(CUT_SHORT)
    return documents


def _read_yaml(text: bytes) -> list[Any]:
    # Imported here so that those who send JSON or objects never wait for PyYAML to load.
    from kubefit.simulator.manifests.yaml_documents import read_yaml

    return read_yaml(text)


def _read_json(text: bytes) -> list[Any]:
    try:
        documents = JSON.decode_lines(text)
    except RecursionError:
        raise limits.too_deep() from None
    except msgspec.DecodeError as error:
        return _read_flow_yaml(text, error)
    if is_deeper(documents, limits.MAX_DEPTH):
        raise limits.too_deep()
    return documents


def _json_float(text: str) -> int | float:
    if not math.isfinite(number := float(text)):
        raise msgspec.ValidationError("out of range")
    return whole_as_int(number)


JSON = msgspec.json.Decoder(float_hook=_json_float)


def _read_flow_yaml(text: bytes, json_error: msgspec.DecodeError) -> list[Any]:
    """Parse invalid JSON as YAML, which may also begin with a bracket. Errors refer to the format that was meant."""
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


def is_deeper(values: list[Any], depth: int) -> bool:
    """Return True if any of these values has more than `depth` levels of lists and mappings."""
    for _ in range(depth):
        # The collector lists the items of all the containers of one level at once, far faster than a loop would.
        if not (values := gc.get_referents(*values)):
            return False
    return any(isinstance(value, dict | list) for value in values)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause garbage collection, which would take most of the time: parsing makes millions of objects and no cycles."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
