"""Names for new pods."""

import copy
from collections.abc import Mapping
from itertools import repeat
from typing import Self

from kubefit.scheduling.errors import LimitExceeded
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.simulator import limits


class PodNames:
    """A source of unique pod names. A workload's pods are ``web-0``, ``web-1`` and so on, skipping taken names."""

    def __init__(self, in_snapshot: Mapping[ObjectRef, object]) -> None:
        self._in_snapshot = in_snapshot
        self._single: set[tuple[str, str, str]] = set()
        self._next_number: dict[tuple[str, str], int] = {}
        self._given_out = 0

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin._single, twin._next_number = self._single.copy(), self._next_number.copy()
        return twin

    def take(self, namespace: str, name: str) -> bool:
        """Reserve a name. Return False if it is taken."""
        key = "Pod", namespace, name
        stem, _, number = name.rpartition("-")
        in_series = number.isdecimal() and int(number) < self._next_number.get((namespace, stem), 0)
        if in_series or key in self._single or key in self._in_snapshot:
            return False
        self._count(1)
        self._single.add(key)
        return True

    def next_in_series(self, namespace: str, stem: str) -> str:
        return f"{stem}-{self._next_number.get((namespace, stem), 0)}"

    def take_series(self, namespace: str, stem: str, count: int) -> list[str]:
        self._count(count)
        names: list[str] = []
        while len(names) < count:
            start = self._next_number.get((namespace, stem), 0)
            stop = self._next_number[namespace, stem] = start + count - len(names)
            series = [f"{stem}-{number}" for number in range(start, stop)]
            for taken in filter(None, (self._in_snapshot.keys(), self._single)):
                if not taken.isdisjoint(zip(repeat("Pod"), repeat(namespace), series)):
                    series = [name for name in series if ("Pod", namespace, name) not in taken]
            names += series
        return names

    def _count(self, more: int) -> None:
        self._given_out += more
        if self._given_out > limits.MAX_PODS:
            raise LimitExceeded(f"The question needs more pods than {limits.named('MAX_PODS')}.")
