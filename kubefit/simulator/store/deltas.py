"""Writes each object of a large snapshot as its differences from the last object of the same kind.

Replicas stand side by side in a dump and differ in a few names. So little is left to decode, and the decoded objects
share the rest in memory. Nothing here knows a kind or a field.

An item is a whole object, or `[kind, delta]`. A delta is `{key: new value}`, or `[{key: new value}, {key: delta}]`.
The delta of a long list of objects, such as containers, is a list with a delta for each.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.json import encode as as_json

from kubefit.simulator.manifests import Manifest

Delta = dict[str, Any] | list[dict[str, Any]]
Item = Manifest | list[Any]

_WHOLE_OBJECTS = 500
"""A snapshot this small gains nothing, and so keeps the digest that it had in format 1."""

_LONG_LIST_BYTES = 256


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
    for (key, value), before in zip(new.items(), old.values(), strict=False):
        if value is before:
            continue
        kind = type(value)
        delta: Delta | list[Delta] | None = None
        # To Python, true equals 1, and the order of keys means nothing.
        if value == before and (kind is str or as_json(value) == as_json(before)):
            continue
        if kind is dict is type(before):
            delta = _delta(before, value)
        elif kind is list is type(before):
            delta = _list_delta(before, value)
        if delta is None:
            replaced[key] = value
        else:
            changed[key] = delta
    return [replaced, changed] if changed else replaced


def _list_delta(old: list[Any], new: list[Any]) -> list[Delta] | None:
    """Return None if the list is short, and so quicker to decode whole, or if its items do not pair up."""
    if len(old) != len(new) or len(as_json(new)) < _LONG_LIST_BYTES:
        return None
    deltas = []
    for before, value in zip(old, new, strict=False):
        if not (type(value) is dict is type(before)) or (delta := _delta(before, value)) is None:
            return None
        deltas.append(delta)
    return deltas


def _applied(old: Any, delta: Any) -> Any:
    if type(old) is list:
        return [*map(_applied, old, delta)]
    if type(delta) is dict:
        return old | delta if delta else old
    new = old | delta[0]
    for key, inner in delta[1].items():
        new[key] = old[key] | inner if type(inner) is dict else _applied(old[key], inner)
    return new
