"""Turns a caller's arguments into the gzipped bodies of calls."""

import gzip
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from kubefit.streams import gzipped, json_pieces

_Source = str | bytes | os.PathLike[str] | Mapping[str, Any]
Manifests = _Source | Iterable[_Source]
"""YAML or JSON text, the path of a file that holds it, an object, or several of those."""

_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_BYTES = 2**20


def request_body(fields: Mapping[str, Any]) -> bytes:
    """Return a request's body. A field may be spelt `node_groups` or `nodeGroups`, and one that is None is left out."""
    given = {_camel_case(name): value for name, value in fields.items() if value is not None}
    if isinstance(given.get("snapshot"), list | Iterator):
        snapshot = map(_with_files_read, given.pop("snapshot"))
        return _compressed(json_pieces(_fields_read(given), "snapshot", snapshot))
    return _compressed([msgspec.json.encode(_fields_read(given))])


def manifests_body(manifests: Manifests) -> bytes:
    if isinstance(manifests, os.PathLike):
        with open(manifests, "rb") as file:
            if file.peek().startswith(_GZIP_MAGIC):
                return file.read()
            return _compressed(iter(partial(file.read, _CHUNK_BYTES), b""))
    if isinstance(manifests, bytes):
        return manifests if manifests.startswith(_GZIP_MAGIC) else _compressed([manifests])
    if isinstance(manifests, str | Mapping):
        return _compressed([manifests.encode() if isinstance(manifests, str) else msgspec.json.encode(manifests)])
    return _compressed(json_pieces({"apiVersion": "v1", "kind": "List"}, "items", map(_with_files_read, manifests)))


def _compressed(pieces: Iterable[bytes]) -> bytes:
    """The result is whole, and not a stream, so that a retry can send it again."""
    return b"".join(gzipped(pieces, level=1))


def _camel_case(name: str) -> str:
    return re.sub("_([a-z])", lambda match: match[1].upper(), name)


def _fields_read(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _with_files_read(value) for name, value in fields.items()}


def _with_files_read(value: Any) -> Any:
    """Replace each path with its file's text, and bytes with theirs. A Kubernetes object is not searched for them."""
    if isinstance(value, dict):
        return value if "kind" in value else _fields_read(value)
    if isinstance(value, list | tuple | Iterator):
        return [*map(_with_files_read, value)]
    if isinstance(value, os.PathLike):
        value = Path(value).read_bytes()
    if not isinstance(value, bytes):
        return value
    if value.startswith(_GZIP_MAGIC):
        value = gzip.decompress(value)
    return value.decode(json.detect_encoding(value))
