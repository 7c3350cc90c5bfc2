"""Looks up the values of a description in an object."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.base import Count
from kubefit.scheduling.objects.decoding import decode, type_inside
from kubefit.simulator.catalog.newer_values import NewerValues
from kubefit.simulator.operators.description import (
    Choice,
    Condition,
    Conditional,
    Conditions,
    Formula,
    Value,
    one_or_more,
)

PLACEHOLDER = re.compile(r"\$\{([^}]*)\}|\$([A-Za-z]+)")
EVERY = "*"
"""In a path, each item of a list or a map. After the start of a key, each key that starts so."""
VARIABLES = ("name", "namespace", "podSet", "item", "index", "key")
_PATH = re.compile(r"\.|(spec|status|metadata|derived)([.\[]|$)")
_STEP = re.compile(r"\.([^.\[\]]+)|\[([^\]]+)\]")


def is_path(value: Value) -> bool:
    return isinstance(value, str) and _PATH.match(value) is not None


def paths_in(value: Value) -> list[str]:
    """Return the paths from which a value or a count may come."""
    value = value.get("of", value) if isinstance(value, dict) else value
    return [
        own for own in (value if isinstance(value, list) else [value]) if is_path(own) and not own.startswith("derived")
    ]


def choice_in(value: Value) -> Choice | None:
    return decode(value, Choice) if isinstance(value, dict) and "then" in value else None


@lru_cache(maxsize=4096)
def steps_of(path: str) -> tuple[str, ...]:
    """Return the keys of a path such as ``metadata.labels[a.io/b]``. Raise ValueError if it is malformed."""
    text = "" if path == "." else path.removeprefix(".") if path.startswith(".[") else f".{path.removeprefix('.')}"
    if _STEP.sub("", text):
        raise ValueError(path)
    return tuple(dotted or bracketed for dotted, bracketed in _STEP.findall(text))


def keys_at(step: str, mapping: Mapping[Any, Any]) -> list[Any]:
    """Return the keys of a mapping that one step of a path stands for."""
    if step.endswith(EVERY):
        return [key for key in mapping if str(key).startswith(step.removesuffix(EVERY))]
    return [step] if step in mapping else []


def _all_at(value: Any, steps: tuple[str, ...]) -> Iterator[Any]:
    """Yield each value that a path with `EVERY` in it leads to."""
    if not steps:
        yield value
    elif isinstance(value, dict):
        for key in keys_at(steps[0], value):
            yield from _all_at(value[key], steps[1:])
    elif isinstance(value, list) and steps[0] == EVERY:
        for item in value:
            yield from _all_at(item, steps[1:])


@dataclass(frozen=True)
class Scope:
    """An object, and the item within it that paths which begin with a dot start from."""

    root: Mapping[str, Any]
    variables: Mapping[str, str]
    item: Any = None
    item_path: str = ""
    title: str | None = None
    """How errors name the object, if it is not the one being expanded."""
    newer: NewerValues | None = None
    """Collects the enum values of a newer Kubernetes. Without it, they are errors."""

    def having(self, **variables: str) -> "Scope":
        return replace(self, variables={**self.variables, **variables})

    def field(self, path: str) -> str:
        """Return a path from the top of the object."""
        return f"{self.item_path}{path}".rstrip(".") if path.startswith(".") else path

    def at(self, path: str) -> Any:
        if path.startswith("$"):
            return self.variables.get(path[1:])
        value = self.item if path.startswith(".") else self.root
        for step in steps_of(path):
            if isinstance(value, list) and all(isinstance(item, dict) for item in value):
                value = {str(item.get("type")): item for item in value}  # As in status.conditions[Ready].
            if value is not None and not isinstance(value, dict):
                raise InputError(
                    f'cannot be read, since what should hold "{step}" is no mapping.', field=self.field(path)
                )
            if value is None or (value := value.get(step)) is None:
                return None
        return None if value == "" else value

    def source(self, value: Value) -> Value:
        """Return the alternative that counts, or None if none is present."""
        for alternative in value if isinstance(value, list) else [value]:
            if choice := choice_in(alternative):
                alternative = self.source(choice.then) if self.allows(choice) else None
            if self._filled(alternative, Any) is not None:
                return alternative
        return None

    def get(self, value: Value, view: Any = Any) -> Any:
        """Return a value as plain data. What it takes from the object is checked against the type `view`."""
        return self._filled(self.source(value), view)

    def text(self, value: Value) -> str:
        return str(found) if (found := self.get(value, str | int)) is not None else ""

    def number(self, value: Value) -> int | None:
        """Return a whole number. Annotations and settings hold theirs as text."""
        source = self.source(value)
        found = self._filled(source, Any)
        found = int(found) if isinstance(found, str) and re.fullmatch(r"[0-9]{1,10}", found) else found
        return self._checked(found, Count, source) if is_path(source) else found

    def share(self, value: Value) -> int | str | None:
        """Return a whole number, or a percentage such as ``25%``."""
        found = self.get(value)
        return found if isinstance(found, str) and re.fullmatch(r"[0-9]{1,9}%", found) else self.number(value)

    def count(self, value: Value, scaled_to: int | None = None) -> tuple[int, int]:
        """Return a count as users set it, and the number that a formula makes of it."""
        formula = decode(value, Formula) if isinstance(value, dict) and not choice_in(value) else Formula(value)
        stated = scaled_to
        if stated is None:
            stated = max(self.number(formula.of) or 0, self.number(formula.at_least) or 0)
            stated = stated if (most := self.number(formula.at_most)) is None else min(stated, most)
        times = self.number(formula.times)
        return stated, max(0, stated * (1 if times is None else times) + (self.number(formula.plus) or 0))

    def has_count(self, count: Value) -> bool:
        """Return False if neither the object nor the description gives a count."""
        is_formula = isinstance(count, dict) and "of" in count
        return any(
            self.source(own) is not None for own in ([count["of"], count.get("atLeast")] if is_formula else [count])
        )

    def states(self, count: Value) -> bool:
        """Return False if a count could come from the object, and is the description's default."""
        of = count["of"] if isinstance(count, dict) and "of" in count else count
        return is_path(self.source(of))

    def holds(self, condition: Condition) -> bool:
        if isinstance(condition, str):
            start = self.item if condition.startswith(".") else self.root
            found = _all_at(start, steps_of(condition)) if EVERY in condition else [self.at(condition)]
            return any(value not in (None, False, [], "") for value in found)
        allowed = {path: self.at(own) if is_path(own) else own for path, own in condition.items()}
        return all(self.at(path) in (own if isinstance(own, list) else [own]) for path, own in allowed.items())

    def any_holds(self, conditions: Conditions) -> bool:
        return any(map(self.holds, one_or_more(conditions)))

    def allows(self, part: Conditional | Choice) -> bool:
        return all(map(self.holds, one_or_more(part.when))) and not self.any_holds(part.unless)

    def within(self, path: str, item: Any = None) -> "Scope":
        """Return the scope whose item is at this path, or is `item` in place of that."""
        return replace(self, item=self.at(path) if item is None else item, item_path=self.field(path))

    def each(self, path: str) -> Iterator["Scope"]:
        """Yield a scope for each item of the list or the map at a path. Without a path, yield this one."""
        if not path:
            yield self
            return
        items, field = self.at(path), self.field(path)
        if isinstance(items, dict):
            for key, item in items.items():
                yield replace(self.having(item=str(key)), item=item, item_path=f"{field}.{key}")
        elif items is not None:
            for index, item in enumerate(self._checked(items, list[Any], path)):
                yield replace(self.having(item=str(index)), item=item, item_path=f"{field}[{index}]")

    def _checked(self, found: Any, view: Any, path: str) -> Any:
        return decode(found, view, object=self.title, field=self.field(path))

    def _readable(self, found: Any, view: Any, path: str) -> Any:
        """Return plain data that can be read as `view`."""
        try:
            self._checked(found, view, path)
        except InputError:
            if self.newer is None or not isinstance(found, dict | list):
                raise
            found = self.newer.replaced(found, view, self.field(path))
            self._checked(found, view, path)
        return found

    def _filled(self, value: Value, view: Any) -> Any:
        """Return a path's value, or a literal with the paths in it looked up. It is absent if all of those are."""
        if is_path(value):
            if (found := self.at(value)) is not None and view is not Any:
                return self._readable(found, view, value)
            return found
        if isinstance(value, str):
            return PLACEHOLDER.sub(self._substitute, value)
        if choice_in(value):
            return self.get(value, view)
        if isinstance(value, dict) and value:
            fields = ((key, self._filled(own, type_inside(view, key))) for key, own in value.items())
            return {key: own for key, own in fields if own is not None} or None
        if isinstance(value, list):
            return [own for item in value if (own := self._filled(item, type_inside(view, ""))) is not None] or None
        return value

    def _substitute(self, match: re.Match[str]) -> str:
        return self.text(match[1]) if match[1] else self.variables.get(match[2], "")
