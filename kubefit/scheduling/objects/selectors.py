"""Label selectors and node selectors."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Literal

from kubefit.scheduling.objects.base import Int32, Labels, View

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


class Requirement(View, frozen=True):
    """One expression of a label selector or a node selector."""

    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.operator in ("In", "NotIn") and not self.values:
            raise ValueError(f"the operator {self.operator} needs values.")
        if self.operator in ("Exists", "DoesNotExist") and self.values:
            raise ValueError(f"the operator {self.operator} takes no values.")
        if self.operator in ("Gt", "Lt") and len(self.values) != 1:
            raise ValueError(f"the operator {self.operator} takes exactly one value.")

    def accepts(self, value: str | None) -> bool:
        """Return whether a label's value meets the requirement. `value` is None where the label is missing."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        if value is None or not _INTEGER.fullmatch(value) or not _INTEGER.fullmatch(self.values[0]):
            return False
        return int(value) > int(self.values[0]) if self.operator == "Gt" else int(value) < int(self.values[0])

    def __str__(self) -> str:
        """Return the requirement as `kubectl -l` spells it."""
        if self.operator in ("Exists", "DoesNotExist"):
            return self.key if self.operator == "Exists" else f"!{self.key}"
        if len(self.values) == 1:
            sign = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}[self.operator]
            return f"{self.key}{sign}{self.values[0]}"
        return f"{self.key} {self.operator.lower()} ({', '.join(self.values)})"


class Selector(View, frozen=True):
    """A list of label requirements that must all hold. An empty one matches everything."""

    requirements: tuple[Requirement, ...] = ()

    @staticmethod
    def of(labels: Mapping[str, str]) -> "Selector":
        return _selector_of(*labels.items())

    def matches(self, labels: Mapping[str, str]) -> bool:
        for requirement in self.requirements:  # noqa: SIM110 (twice as quick as `all` with a generator)
            if not requirement.accepts(labels.get(requirement.key)):
                return False
        return True

    def narrowed(self, more: Iterable[Requirement]) -> "Selector":
        return Selector((*self.requirements, *more)) if more else self

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements)) or "any labels"


@lru_cache(maxsize=16384)
def _selector_of(*labels: tuple[str, str]) -> Selector:
    return Selector(tuple([Requirement(key, "In", (value,)) for key, value in labels]))


class LabelSelector(View, frozen=True):
    """A selector as manifests write it."""

    match_labels: Labels = {}
    match_expressions: tuple[Requirement, ...] = ()

    def compiled(self) -> Selector:
        return Selector.of(self.match_labels).narrowed(self.match_expressions)


class NodeSelectorTerm(View, frozen=True):
    """A node selector term, whose requirements must all hold. An empty one matches no node."""

    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        return (
            bool(self.match_expressions or self.match_fields)
            and Selector(self.match_expressions).matches(labels)
            and Selector(self.match_fields).matches({"metadata.name": name})
        )

    def __str__(self) -> str:
        return ",".join(map(str, self.match_expressions + self.match_fields)) or "an empty term"


class NodeSelector(View, frozen=True):
    """A node selector, which matches a node if any of its terms does."""

    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()

    @classmethod
    def of(cls, labels: Mapping[str, str]) -> "NodeSelector":
        return cls((NodeSelectorTerm(Selector.of(labels).requirements),))

    def __str__(self) -> str:
        return " or ".join(map(str, self.node_selector_terms)) or "no term"


class PreferredTerm(View, frozen=True):
    """A weighted term of preferred node affinity."""

    weight: Int32
    preference: NodeSelectorTerm = NodeSelectorTerm()
