"""A cached property for objects that threads share, and that are slow to compute."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class cached_property(Generic[T]):
    """A `functools.cached_property` with a lock for each object.

    Python 3.11 has one lock for all objects, so a large snapshot would hold up the small ones. Later versions have
    none, so two threads would each build the same large state.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self._name = compute.__name__
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        values = vars(instance)
        with values.setdefault(f"{self._name} lock", threading.RLock()):
            if self._name not in values:
                values[self._name] = self._compute(instance)
        value: T = values[self._name]
        return value
