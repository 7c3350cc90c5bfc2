"""Stores a cluster's objects other than nodes and pods."""

from collections.abc import Iterable
from typing import Any, Self, TypeVar

from scheduling.copy_on_write import CopyOnWrite
from scheduling.objects.base import ApiObject, Namespace

A = TypeVar("A", bound=ApiObject)


class ObjectStore:
    """API objects, indexed by kind, namespace and name."""

    def __init__(self, objects: Iterable[ApiObject] = ()) -> None:
        self._by_kind: CopyOnWrite[type[ApiObject], dict[tuple[str, str], Any]] = CopyOnWrite(dict)
        for item in objects:
            self.put(item)

    def fork(self) -> Self:
        twin = type(self)()
        twin._by_kind = self._by_kind.fork()
        return twin

    def put(self, item: ApiObject) -> None:
        self._by_kind.edit(type(item))[item.metadata.namespace, item.metadata.name] = item

    def delete(self, item: ApiObject) -> None:
        del self._by_kind.edit(type(item))[item.metadata.namespace, item.metadata.name]

    def get(self, kind: type[A], name: str, namespace: str = "") -> A | None:
        found: A | None = self._by_kind.read(kind).get((namespace, name))
        return found

    def all(self, kind: type[A]) -> list[A]:
        """Return the objects of exactly this kind, in the order in which they were added."""
        return list(self._by_kind.read(kind).values())

    def has(self, kind: type[ApiObject]) -> bool:
        return bool(self._by_kind.shared.get(kind))

    def namespace_labels(self, name: str) -> dict[str, str]:
        namespace = self.get(Namespace, name)
        return (namespace.metadata.labels if namespace else {}) | {"kubernetes.io/metadata.name": name}
