"""Cuts plain data down to the fields that a view reads."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypedDict

from msgspec import ValidationError, convert, inspect

Projection = Callable[[Any], Any]
"""Returns the part of a value that is read. A value of the wrong type is returned whole, for the reader to refuse."""

Overrides = tuple[tuple[type, str, Projection], ...]
"""Projections that replace a view's own, each for one field of one struct and its subclasses, at any depth."""

_outlines: dict[tuple[type, Overrides], Any] = {}


@cache
def projection_of(view: type, overrides: Overrides = ()) -> Projection:
    """Return the projection onto a view's fields."""
    shape = inspect.type_info(view)
    project = _compile(shape, overrides)
    return sped_up(project, _outline(shape, overrides)) if project else whole


def sped_up(project: Projection, outline: Any) -> Projection:
    """Return the same projection, several times as fast. `outline` is a type that gives its result in msgspec.

    msgspec refuses a value of the wrong type, which is then left to `project`.
    """

    def convert_or_project(value: Any) -> Any:
        try:
            return convert(value, outline, dec_hook=_project_field)
        except (ValidationError, UnicodeEncodeError):
            return project(value)

    return convert_or_project


def mapping_outline(fields: dict[str, Any]) -> Any:
    """Return the outline of `only`, from those of its fields. That of `whole` is `Any`."""
    return TypedDict("Outline", fields, total=False) | None  # type: ignore[operator]


def outline_through(project: Projection) -> Any:
    """Return the outline of any projection. msgspec calls it, so this part is no faster."""
    return _Projected("Projected", (), {"project": project})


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


def _outline(shape: inspect.Type, overrides: Overrides) -> Any:
    """Return the type to which msgspec converts a value as `_compile` would project it."""
    match shape:
        case inspect.StructType(cls=struct, fields=fields):
            if (struct, overrides) not in _outlines:
                own = {
                    name: outline_through(project) for owner, name, project in overrides if issubclass(struct, owner)
                }
                types = {f.encode_name: own.get(f.encode_name) or _outline(f.type, overrides) for f in fields}
                _outlines[struct, overrides] = mapping_outline(types)
            return _outlines[struct, overrides]
        case inspect.UnionType(types=alternatives):
            outlines = (_outline(alternative, overrides) for alternative in alternatives)
            return next((outline for outline in outlines if outline is not Any), Any)
        case inspect.CollectionType(item_type=item) if (inner := _outline(item, overrides)) is not Any:
            return list[inner] | None  # type: ignore[valid-type]
        case inspect.DictType(value_type=item) if (inner := _outline(item, overrides)) is not Any:
            return dict[Any, inner] | None  # type: ignore[valid-type]
    return Any


class _Projected(type):
    """The type of a field that has a projection of its own. Whatever that returns counts as an instance."""

    def __instancecheck__(cls, value: Any) -> bool:
        return True


def _project_field(field: Any, value: Any) -> Any:
    return field.project(value)
