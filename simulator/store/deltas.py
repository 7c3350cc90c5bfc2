"""Writes each object of a large snapshot as its differences from the last object of the same kind.

Replicas stand side by side in a dump and differ in a few names. So little is left to decode, and the decoded objects
share the rest in memory. Nothing here knows a kind or a field.

An item is a whole object, or `[kind, delta]`. A delta is `{key: new value}`, or `[{key: new value}, {key: delta}]`.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.json import encode as as_json

from simulator.manifests import Manifest

Delta = dict[str, Any] | list[dict[str, Any]]
Item = Manifest | list[Any]

_WHOLE_OBJECTS = 500
"""A snapshot this small gains nothing, and so keeps the digest that it had in format 1."""


def encode(manifests: Iterable[Manifest]) -> Iterator[Item]:
    last: dict[str, Manifest] = {}
    for index, manifest in enumerate(manifests):
        kind = manifest["kind"]
        delta = _delta(last[kind], manifest) if index >= _WHOLE_OBJECTS and kind in last else None
        last[kind] = manifest
        yield manifest if delta is None else [kind, delta]


def decode(items: Iterable[Item]) -> Iterator[Manifest]:
    last: dict[str, Manifest] = {}
    for item in items:
        manifest = item if isinstance(item, dict) else _applied(last[item[0]], item[1])
        last[manifest["kind"]] = manifest
        yield manifest


def sharing(manifests: Iterable[Manifest]) -> Iterator[Manifest]:
    """Yield equal manifests that share their equal parts, and so take a fraction of the memory."""
    return decode(encode(manifests))


def _delta(old: dict[str, Any], new: dict[str, Any]) -> Delta | None:
    """Return None if the two do not have the same keys in the same order."""
    if [*old] != [*new]:
        return None
    replaced, changed = {}, {}
    for key, value in new.items():
        before = old[key]
        if value is before:
            continue
        # To Python, true equals 1, and the order of keys means nothing.
        if value == before and (type(value) is str or as_json(value) == as_json(before)):
            continue
        if type(value) is dict is type(before) and (delta := _delta(before, value)) is not None:
            changed[key] = delta
        else:
            replaced[key] = value
    return [replaced, changed] if changed else replaced


def _applied(old: dict[str, Any], delta: Any) -> dict[str, Any]:
    if type(delta) is dict:
        return old | delta
    new: dict[str, Any] = old | delta[0]
    for key, inner in delta[1].items():
        new[key] = old[key] | inner if type(inner) is dict else _applied(old[key], inner)
    return new
