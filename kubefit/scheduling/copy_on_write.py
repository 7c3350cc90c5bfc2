"""A copy-on-write container, which makes forks cheap."""

import copy
from collections.abc import Callable, Hashable
from typing import Generic, Self, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class CopyOnWrite(Generic[K, V]):
    """A mapping to lists or dicts. A fork shares it with its parent, and each side copies only the values it edits."""

    def __init__(self, empty: Callable[[], V]) -> None:
        self._empty = empty
        self._values: dict[K, V] = {}
        self._edited: dict[K, V] = {}
        """The values that were copied since the last fork."""
        self._is_forked = False
        """Whether a fork may have `_values` too. If so it is left alone, and `_edited` overrides it."""

    def __contains__(self, key: K) -> bool:
        return key in self._values or key in self._edited

    def __bool__(self) -> bool:
        return bool(self._values or self._edited)

    @property
    def shared(self) -> dict[K, V]:
        """All values by key, until the next edit. Callers must not change them. A fork pays for a copy to get this."""
        if self._is_forked and self._edited:
            self._values, self._is_forked = self._values | self._edited, False
        return self._values

    def get(self, key: K) -> V | None:
        value = self._edited.get(key) if self._is_forked and self._edited else None
        return self._values.get(key) if value is None else value

    def read(self, key: K) -> V:
        value = self.get(key) if self._is_forked else self._values.get(key)
        return self._empty() if value is None else value

    def edit(self, key: K) -> V:
        value = self._edited.get(key)
        if value is None:
            old = self._values.get(key)
            value = self._edited[key] = self._empty() if old is None else copy.copy(old)
            if not self._is_forked:
                self._values[key] = value
        return value

    def fork(self) -> Self:
        twin = type(self)(self._empty)
        twin._values = self.shared
        self._edited = {}
        self._is_forked = twin._is_forked = True
        return twin
