"""Prints a List as `kubectl get -o json` and `-o yaml` do, an object at a time."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import msgspec

from benchmarks.workloads import Object

_NEEDS_NO_QUOTES = re.compile(r"(?:[A-Za-z/]|--|\d+(?:m|[KMG]i|%)$)(?:[\w./@=:-]*\w)?")
_MEANS_SOMETHING_ELSE = {"true", "false", "yes", "no", "on", "off", "y", "n", "null"}


def json_list(objects: Iterable[Object]) -> Iterator[bytes]:
    margin, comma = b"\n" + b" " * 8, b""
    yield b'{\n    "apiVersion": "v1",\n    "items": ['
    for each in objects:
        text = msgspec.json.format(msgspec.json.encode(each, order="sorted"), indent=4)
        yield comma + margin + text.replace(b"\n", margin)
        comma = b","
    yield b'\n    ],\n    "kind": "List",\n    "metadata": {\n        "resourceVersion": ""\n    }\n}\n'


def yaml_list(objects: Iterable[Object]) -> Iterator[bytes]:
    """PyYAML would take many minutes for a large cluster."""
    yield b"apiVersion: v1\nitems:"
    yield from (_after_key([each], "\n").encode() for each in objects)
    yield b'\nkind: List\nmetadata:\n  resourceVersion: ""\n'


def _after_key(value: Any, margin: str) -> str:
    """Return what follows the colon of a key. `margin` is a line break and the key's indentation."""
    inner = margin + "  "
    if value and isinstance(value, list):
        return "".join(f"{margin}- {_block(item, inner)}" for item in value)
    if isinstance(value, str) and value.endswith("\n"):
        return f" |{inner}{inner.join(value.splitlines())}"
    return (inner if value and isinstance(value, dict) else " ") + _block(value, inner)


def _block(value: Any, margin: str) -> str:
    if value and isinstance(value, dict):
        return margin.join(f"{_string(key)}:{_after_key(value[key], margin)}" for key in sorted(value))
    return _string(value) if isinstance(value, str) else msgspec.json.encode(value).decode()


@lru_cache(4096)
def _string(text: str) -> str:
    is_plain = _NEEDS_NO_QUOTES.fullmatch(text) and text.lower() not in _MEANS_SOMETHING_ELSE
    return text if is_plain else msgspec.json.encode(text).decode()
