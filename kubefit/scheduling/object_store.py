"""Stores a cluster's objects other than nodes and pods."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Self, TypeVar

from kubefit.scheduling.copy_on_write import CopyOnWrite
from kubefit.scheduling.objects.base import ApiObject, Namespace

A = TypeVar("A", bound=ApiObject)
T = TypeVar("T")


class ObjectStore:
    """API objects, indexed by kind, namespace and name."""

    def __init__(self, objects: Iterable[ApiObject] = ()) -> None:
        self._by_kind: CopyOnWrite[type[ApiObject], dict[tuple[str, str], Any]] = CopyOnWrite(dict)
        self._derived: dict[type[ApiObject], dict[Hashable, Any]] = {}
        """By kind, what `derived` has built. Forks share a kind's dict until they change that kind."""
        for item in objects:
            self.put(item)

    def fork(self) -> Self:
        twin = type(self)()
        twin._by_kind, twin._derived = self._by_kind.fork(), self._derived.copy()
        return twin

    def put(self, item: ApiObject) -> None:
        self._by_kind.edit(type(item))[item.metadata.namespace, item.metadata.name] = item
        self._derived[type(item)] = {}

    def delete(self, item: ApiObject) -> None:
        del self._by_kind.edit(type(item))[item.metadata.namespace, item.metadata.name]
        self._derived[type(item)] = {}

    def get(self, kind: type[A], name: str, namespace: str = "") -> A | None:
        stored: dict[tuple[str, str], A] | None = self._by_kind.get(kind)
        return stored.get((namespace, name)) if stored else None

    def all(self, kind: type[A]) -> list[A]:
        """Return the objects of exactly this kind, in the order in which they were added."""
        return list(self._by_kind.read(kind).values())

    def has(self, kind: type[ApiObject]) -> bool:
        return bool(self._by_kind.get(kind))

    def derived(self, kind: type[A], build: Callable[[list[A]], T]) -> T:
        """Return `build(self.all(kind))`, computed once for all forks that have the same objects of the kind."""
        built = self._derived.setdefault(kind, {})
        if build not in built:
            built[build] = build(self.all(kind))
        result: T = built[build]
        return result

    def by_namespace(self, kind: type[A]) -> Mapping[str, Sequence[A]]:
        return self.derived(kind, _by_namespace)

    def namespace_labels(self, name: str) -> dict[str, str]:
        namespace = self.get(Namespace, name)
        return (namespace.metadata.labels if namespace else {}) | {"kubernetes.io/metadata.name": name}


def _by_namespace(items: list[A]) -> dict[str, list[A]]:
    grouped: dict[str, list[A]] = {}
    for item in items:
        grouped.setdefault(item.namespace, []).append(item)
    return grouped
