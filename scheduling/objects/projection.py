"""Cuts plain data down to the fields that a view reads."""

from collections.abc import Callable
from functools import cache
from typing import Any

from msgspec import inspect

Projection = Callable[[Any], Any]
"""Returns the part of a value that is read. A value of the wrong type is returned whole, for the reader to refuse."""

Overrides = tuple[tuple[type, str, Projection], ...]
"""Projections that replace a view's own, each for one field of one struct and its subclasses, at any depth."""


@cache
def projection_of(view: type, overrides: Overrides = ()) -> Projection:
    """Return the projection onto a view's fields."""
    return _compile(inspect.type_info(view), overrides) or whole


def whole(value: Any) -> Any:
    return value


def only(**fields: Projection | None) -> Projection:
    """Return the projection that keeps these fields of a mapping, each whole or through its own projection."""

    def project(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {key: inner(item) if (inner := fields[key]) else item for key, item in value.items() if key in fields}

    return project


def each(project: Projection) -> Projection:
    """Return the projection of a list, item by item."""
    return lambda items: [project(item) for item in items] if isinstance(items, list | tuple) else items


def _each_value(project: Projection) -> Projection:
    return lambda items: {key: project(item) for key, item in items.items()} if isinstance(items, dict) else items


def _compile(shape: inspect.Type, overrides: Overrides) -> Projection | None:
    """None stands for `whole`, which saves a call for each plain field."""
    match shape:
        case inspect.StructType(cls=struct, fields=fields):
            replaced = {name: project for owner, name, project in overrides if issubclass(struct, owner)}
            return only(**{f.encode_name: replaced.get(f.encode_name) or _compile(f.type, overrides) for f in fields})
        case inspect.UnionType(types=alternatives):
            return next(filter(None, (_compile(alternative, overrides) for alternative in alternatives)), None)
        case inspect.CollectionType(item_type=item):
            inner = _compile(item, overrides)
            return inner and each(inner)
        case inspect.DictType(value_type=item):
            inner = _compile(item, overrides)
            return inner and _each_value(inner)
    return None
