"""Decodes plain data into typed views, with errors that name the field and suggest a fix."""

import json
import re
import typing
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, Literal, TypeVar

import msgspec

from kubefit.scheduling.errors import InputError, did_you_mean
from kubefit.scheduling.objects.quantity import Quantity, parse_quantity

T = TypeVar("T")

_LOCATION = re.compile(r"(.*?)(?: - at (`key` in )?`\$(.*)`)?", re.DOTALL)
_STEP = re.compile(r"\.([^.\[]+)|\[(\d+|\.\.\.)\]")
_NOUNS = {
    "str": "a string",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a mapping",
}


def decode(data: Any, view: type[T], *, object: str | None = None, field: str = "") -> T:
    """Read `data` as `view`. `object` and `field` give its location for error messages."""
    try:
        return msgspec.convert(data, view, dec_hook=_read_known_quantity)
    except UnicodeEncodeError:  # Text is checked as it is read, but the library may be handed objects.
        problem = "holds half of a surrogate pair, which is not text."
        raise InputError(problem, object=object, field=field or None) from None
    except msgspec.ValidationError:
        # Kubernetes reads null as absent, and Helm charts write it freely. Most input has none, so look only now.
        data = without_nulls(data)
    try:
        return msgspec.convert(data, view, dec_hook=_read_quantity)
    except msgspec.ValidationError as error:
        path, problem = _explain(str(error), data, view)
        raise InputError(problem, object=object, field=(field + path).lstrip(".") or None) from None


def decode_annotation(text: str, view: type[T], *, object: str, key: str) -> T:
    """Read an annotation whose value is JSON."""
    field = f"metadata.annotations[{key}]"
    try:
        data = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"is not JSON ({error})", object=object, field=field) from None
    return decode(data, view, object=object, field=field)


def _read_quantity(view: type, value: Any) -> Any:
    if view is not Quantity:
        raise NotImplementedError(view)
    if type(value) not in (str, int, float):
        raise ValueError(f'must be a quantity such as "500m" or "1Gi", not {_shown(value)}.')
    return parse_quantity(value)


_read_known_quantity: Callable[..., Any] = lru_cache(maxsize=16384, typed=True)(_read_quantity)
"""It runs no Python for a value that it has seen. Its error about a list or a mapping is not fit to show."""


def without_nulls(data: Any) -> Any:
    """Return the data without its null fields and items, which Kubernetes reads as absent."""
    if isinstance(data, dict):
        return {
            key: _as_strings(value) if key in ("labels", "matchLabels", "nodeSelector") else without_nulls(value)
            for key, value in data.items()
            if value is not None
        }
    if isinstance(data, list):
        return [without_nulls(item) for item in data if item is not None]
    return data


def _as_strings(labels: Any) -> Any:
    """Return the labels with null values made empty, as that of ``node-role.kubernetes.io/worker:`` is."""
    if not isinstance(labels, dict):
        return labels
    return {key: "" if value is None else without_nulls(value) for key, value in labels.items()}


def _explain(message: str, data: Any, view: Any) -> tuple[str, str]:
    """Split msgspec's message into a path and a problem. Its path hides mapping keys, so they are found in `data`."""
    match = _LOCATION.fullmatch(message)
    assert match is not None
    problem, about_key, location = match.groups(default="")
    path = ""
    for name, index in _STEP.findall(location):
        view = type_inside(view, name)
        if name:
            data, path = data[name], f"{path}.{name}"
        elif index != "...":
            data, path = data[int(index)], f"{path}[{index}]"
        else:
            key = next(key for key, value in data.items() if not _is_valid(value, view))
            data, path = data[key], f"{path}.{key}"
    return path, "has a key that is not a string." if about_key else _reworded(problem, data, view)


def _alternatives(view: Any) -> list[Any]:
    origin = typing.get_origin(view)
    if origin is typing.Annotated:
        return _alternatives(typing.get_args(view)[0])
    if origin in (typing.Union, type(int | None)):
        return [option for member in typing.get_args(view) for option in _alternatives(member)]
    return [view]


@cache
def _fields(view: Any) -> dict[str, Any]:
    structs = (
        option for option in _alternatives(view) if isinstance(option, type) and issubclass(option, msgspec.Struct)
    )
    return {field.encode_name: field.type for struct in structs for field in msgspec.structs.fields(struct)}


def type_inside(view: Any, name: str) -> Any:
    """Return the type of a field or, with no name, of a container's items."""
    if name:
        return _fields(view).get(name, Any)
    for option in _alternatives(view):
        if (origin := typing.get_origin(option)) in (list, tuple, dict):
            return typing.get_args(option)[1 if origin is dict else 0]
    return Any


def _is_valid(value: Any, view: Any) -> bool:
    try:
        msgspec.convert(value, view, dec_hook=_read_quantity)
    except msgspec.ValidationError:
        return False
    return True


def _reworded(problem: str, value: Any, view: Any) -> str:
    if match := re.fullmatch(r"Expected `(.*)`, got `.*`", problem):
        wanted = [_NOUNS.get(name, name) for name in match[1].split(" | ") if name != "null"]
        if wanted == ["a string"] and isinstance(value, bool):
            word = "yes" if value else "no"
            return f"must be a string, but YAML reads an unquoted {word} or {_shown(value)} as a boolean. Quote it."
        if wanted == ["a string"] and isinstance(value, int | float):
            return f'must be a string, not the number {value}. Write "{value}".'
        return f"must be {' or '.join(wanted)}, not {_shown(value)}."
    if match := re.fullmatch(r"Expected `(?:int|float)` (\S+) (\S+)", problem):
        bound = {">=": "at least", ">": "more than", "<=": "at most", "<": "less than"}[match[1]]
        return f"must be {bound} {match[2]}, not {_shown(value)}."
    if match := re.fullmatch(r"Expected `str` matching regex '(.*)'", problem):
        return f"{_shown(value)} does not match the pattern {match[1]}."
    if problem.startswith("Invalid enum value"):
        literals = (option for option in _alternatives(view) if typing.get_origin(option) is Literal)
        choices = [str(choice) for literal in literals for choice in typing.get_args(literal) if choice]
        return f"{_shown(value)} is not one of {', '.join(choices)}.{did_you_mean(str(value), choices)}"
    if match := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        return f"has no field {_shown(match[1])}.{did_you_mean(match[1], _fields(view))}"
    if match := re.fullmatch(r"Object missing required field `(.*)`", problem):
        return f'needs the field "{match[1]}".'
    return problem


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return json.dumps(value[:60] if isinstance(value, str) else value, default=repr)[:80]
