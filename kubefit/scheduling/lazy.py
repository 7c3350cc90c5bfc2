"""A cached property for objects that are made by the hundred thousand."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class lazy(Generic[T]):
    """A `functools.cached_property` without the lock that makes its first use slow before Python 3.12."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self._name = compute.__name__
        self.__doc__ = compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        value = self._compute(instance)
        setattr(instance, self._name, value)  # Asking for `__dict__` would make Python build one.
        return value
