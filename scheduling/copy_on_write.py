"""A copy-on-write container, which makes forks cheap."""

import copy
from collections.abc import Callable, Hashable
from typing import Generic, Self, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class CopyOnWrite(Generic[K, V]):
    """A mapping to lists or dicts. A fork shares each value with its parent until either side edits it."""

    def __init__(self, empty: Callable[[], V]) -> None:
        self._empty = empty
        self.shared: dict[K, V] = {}
        """All values by key. Callers must not change them."""
        self._owned: dict[K, V] = {}

    def read(self, key: K) -> V:
        return self.shared[key] if key in self.shared else self._empty()

    def edit(self, key: K) -> V:
        value = self._owned.get(key)
        if value is None:
            value = self._owned[key] = self.shared[key] = copy.copy(self.read(key))
        return value

    def fork(self) -> Self:
        self._owned = {}
        twin = type(self)(self._empty)
        twin.shared = self.shared.copy()
        return twin
