"""A cluster's objects other than nodes and pods."""

from collections.abc import Iterable
from typing import Any, Self, TypeVar

from scheduling.copy_on_write import CopyOnWrite
from scheduling.objects.base import ApiObject, Namespace

A = TypeVar("A", bound=ApiObject)


class ObjectStore:
    def __init__(self, objects: Iterable[ApiObject] = ()) -> None:
        self._by_kind: CopyOnWrite[type[ApiObject], dict[tuple[str, str], Any]] = CopyOnWrite(dict)
        for each in objects:
            self.put(each)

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
        """In the order given. Subclasses are kinds of their own."""
        return list(self._by_kind.read(kind).values())

    def has(self, kind: type[ApiObject]) -> bool:
        return bool(self._by_kind.shared.get(kind))

    def namespace_labels(self, name: str) -> dict[str, str]:
        namespace = self.get(Namespace, name)
        return (namespace.metadata.labels if namespace else {}) | {"kubernetes.io/metadata.name": name}
