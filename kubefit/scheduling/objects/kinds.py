"""Describes a kind of object: where the API serves it, how it may be named, and which fields it has."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

from kubefit.scheduling.objects.base import ApiObject

_PART = r"[a-z0-9][-a-z0-9]*+(?<!-)"


class NameRule(NamedTuple):
    """The names that the API server accepts for a kind."""

    pattern: re.Pattern[str]
    longest: int
    wording: str


_ENDS = "beginning and ending with a letter or digit"
LABEL = NameRule(re.compile(_PART), 63, f'lower-case letters, digits and "-", {_ENDS}')
SUBDOMAIN = NameRule(re.compile(rf"{_PART}(?:\.{_PART})*+"), 253, f'lower-case letters, digits, "-" and ".", {_ENDS}')
PATH_SEGMENT = NameRule(re.compile(r"(?!\.\.?\Z)[^/%\x00]+"), 253, 'characters other than "/" and "%"')


class FieldTree:
    """The fields of a mapping, or of each mapping in a list.

    `decisive` fields, and those given a shape of their own, bear on scheduling. `other` fields are valid and do not.
    Where there are no others, any unknown field is worth a warning. `wrapper` is the field that users leave out,
    putting its contents here.
    """

    __slots__ = ("children", "closed", "decisive", "known", "wrapper")

    def __init__(self, decisive: str = "", *, other: str = "", wrapper: str = "", **children: FieldTree) -> None:
        self.children = children
        self.decisive = (*decisive.split(), *children)
        self.known = frozenset((*self.decisive, *other.split()))
        self.closed = not other
        self.wrapper = wrapper


def with_spec(spec: FieldTree) -> FieldTree:
    """Return the fields of an object of which only the spec is checked."""
    return FieldTree(other="apiVersion kind metadata status", spec=spec)


@dataclass(frozen=True)
class KindSpec:
    """One kind of object that kubefit reads."""

    view: type[ApiObject]
    api_version: str
    plural: str = ""
    """Its resource in the API. A kind without one is not fetched by a sync, and its names are not checked."""
    fields: FieldTree | None = None
    """Its fields, for warning of misspelt ones."""
    name_rule: NameRule = SUBDOMAIN
    custom: bool = False
    """Whether it is defined by a CRD, so that a cluster may lack it or serve another version."""

    @property
    def name(self) -> str:
        """The kind as reports give it. It includes the API group where several groups have such a kind."""
        return self.view().kind

    @property
    def kind(self) -> str:
        """The kind as manifests give it."""
        return self.name.partition(".")[0]

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def is_served_in(self, group: str) -> bool:
        """Return False for a custom kind that only borrows this one's name, as Volcano's Job does."""
        return group == self.group or "." not in group
