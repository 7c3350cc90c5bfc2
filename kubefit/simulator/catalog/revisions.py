"""Lets the ReplicaSets of a Deployment share the parts of their views that are equal, which is nearly all of them."""

from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.workloads import ReplicaSet


class Revisions:
    """The last ReplicaSet that had an owner. A dump lists those of one Deployment side by side."""

    def __init__(self) -> None:
        self._last: ApiObject | None = None

    def sharing(self, item: ApiObject) -> ApiObject:
        """Return an equal view."""
        if type(item) is not ReplicaSet or not item.metadata.owner_references:
            return item
        shared: ApiObject = _sharing(item, self._last)
        self._last = shared
        return shared


def _sharing(new: Any, old: Any) -> Any:
    if type(new) is not type(old):
        return new
    if isinstance(new, Struct):
        return type(new)(*_parts(astuple(new), astuple(old)))
    return tuple(_parts(new, old)) if type(new) is tuple and len(new) == len(old) else new


def _parts(new: tuple[Any, ...], old: tuple[Any, ...]) -> list[Any]:
    return [theirs if own == theirs else _sharing(own, theirs) for own, theirs in zip(new, old, strict=True)]
