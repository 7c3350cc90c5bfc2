"""Derives from a request field's type how it is written as text in a query, a form or a flag."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple

import msgspec
from msgspec import inspect

from kubefit.scheduling.text import listed
from kubefit.simulator.schema.report import Part
from kubefit.simulator.schema.request import Manifests


class Style(Enum):
    """A way of writing a value as text."""

    MANIFESTS = auto()
    WORD = auto()
    """The text itself."""
    SWITCH = auto()
    NUMBER = auto()
    NAMES = auto()
    """A list of words, separated by commas."""
    OBJECTS = auto()
    """A list of objects, in JSON or YAML."""
    TEXT_PAIRS = auto()
    """`a=1,b=2`, where the values stay text."""
    PAIRS = auto()
    """`a=1,b=2`, where each value is read as JSON or YAML."""
    DOCUMENT = auto()
    """JSON or YAML."""


class TextField(NamedTuple):
    """One field of a request or of a node group."""

    name: str
    style: Style
    title: str
    help: str
    choices: tuple[str, ...]


@cache
def text_fields(view: type) -> dict[str, TextField]:
    """Return the fields of a Struct, by the names that users write."""
    struct = inspect.type_info(view)
    assert isinstance(struct, inspect.StructType)
    return {field.encode_name: _text_field(field.encode_name, field.type) for field in struct.fields}


def _text_field(name: str, shape: inspect.Type) -> TextField:
    about = (shape.extra_json_schema if isinstance(shape, inspect.Metadata) else None) or {}
    shapes = _alternatives(shape)
    style = Style.MANIFESTS if shape == inspect.type_info(Manifests) else _style(shapes)
    choices = tuple(str(value) for one in shapes if isinstance(one, inspect.LiteralType) for value in one.values)
    title = about.get("title") or re.sub("(?=[A-Z])", " ", name).capitalize()
    return TextField(name, style, title, about.get("description", ""), choices)


def _alternatives(shape: inspect.Type) -> list[inspect.Type]:
    if isinstance(shape, inspect.Metadata):
        return _alternatives(shape.type)
    if isinstance(shape, inspect.UnionType):
        return [found for member in shape.types for found in _alternatives(member)]
    return [] if isinstance(shape, inspect.NoneType) else [shape]


def _style(shapes: list[inspect.Type]) -> Style:
    match shapes:
        case [inspect.StrType() | inspect.LiteralType() | inspect.CustomType()]:
            return Style.WORD
        case [inspect.IntType(), inspect.StrType()]:
            return Style.WORD
        case [inspect.BoolType()]:
            return Style.SWITCH
        case [inspect.IntType() | inspect.FloatType()]:
            return Style.NUMBER
        case [*_, inspect.CollectionType(item_type=item)]:
            return Style.NAMES if isinstance(item, inspect.StrType | inspect.LiteralType) else Style.OBJECTS
        case [inspect.DictType(value_type=value)]:
            return Style.TEXT_PAIRS if isinstance(value, inspect.StrType | inspect.CustomType) else Style.PAIRS
    return Style.DOCUMENT


def gates_as_text(gates: dict[str, bool]) -> str:
    return ", ".join(f"{gate}={str(on).lower()}" for gate, on in gates.items())


def section_in_words(section: Part, most: int | None) -> Iterator[tuple[str, str]]:
    """Return the title and the value of each field of a report's section, for a question that draws none of its own."""

    def words(value: Any) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{key}: {words(item)}" for key, item in value.items())
        return listed(map(words, value), most) if isinstance(value, list) else "none" if value is None else str(value)

    titles = text_fields(type(section))
    return ((titles[name].title, words(value) or "none") for name, value in msgspec.to_builtins(section).items())
