"""The scoring strategy that DeviceShare and NodeNUMAResource both take."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from kubefit.scheduling.arrays import Ints
from kubefit.scheduling.framework.scorers import MAX_SCORE
from kubefit.scheduling.objects.base import Strict

LEAST_ALLOCATED = "LeastAllocated"
MOST_ALLOCATED = "MostAllocated"


class Weighted(Strict, frozen=True):
    """A resource and its weight in a scoring strategy."""

    name: str
    weight: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.weight <= 100:
            raise ValueError(f"resource weight of {self.name} not in valid range (0, 100]")


class AllocationStrategy(Strict, frozen=True):
    """The `scoringStrategy` in the args of DeviceShare or NodeNUMAResource."""

    type: str = ""
    resources: tuple[Weighted, ...] = ()

    @classmethod
    def least_allocated(cls, *names: str) -> "AllocationStrategy":
        return cls(LEAST_ALLOCATED, tuple(Weighted(name, 1) for name in names))

    @property
    def packs(self) -> bool:
        return self.type == MOST_ALLOCATED

    def check(self, noun: str) -> None:
        if self.type not in (LEAST_ALLOCATED, MOST_ALLOCATED):
            raise ValueError(f"{noun} {self.type} is not supported. Its type is {LEAST_ALLOCATED} or {MOST_ALLOCATED}.")


def fullness_score(terms: Iterable[tuple[int, int, int]], *, packs: bool) -> int:
    """Return the weighted mean score of (weight, capacity, used) terms. Terms with no capacity do not count."""
    total = weights = 0
    for weight, capacity, used in terms:
        if capacity:
            used = min(used, capacity)
            total += weight * ((used if packs else capacity - used) * MAX_SCORE // capacity)
            weights += weight
    return total // weights if weights else 0


def fullness_scores(terms: Iterable[tuple[int, Ints, Ints]], shape: Any, *, packs: bool) -> Ints:
    """Compute `fullness_score` over arrays of this shape."""
    total, weights = np.zeros(shape, dtype=np.int64), np.zeros(shape, dtype=np.int64)
    for weight, capacity, used in terms:
        used = np.minimum(used, capacity)
        total += weight * ((used if packs else capacity - used) * MAX_SCORE // np.maximum(capacity, 1))
        weights += weight * (capacity > 0)
    return total // np.maximum(weights, 1)
