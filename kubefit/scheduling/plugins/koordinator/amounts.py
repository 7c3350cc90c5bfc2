"""Adds up resource amounts, and formats them as quantities."""

from collections.abc import Hashable, Iterable, Mapping
from functools import lru_cache
from typing import TypeVar

from kubefit.scheduling.objects.pod_spec import PodSpec
from kubefit.scheduling.objects.quantity import Quantity, quantity_of

K = TypeVar("K", bound=Hashable)


class Counts(dict[K, int]):
    """A hashable dict of amounts. It is never changed once made, so it can be part of a node's state."""

    __slots__ = ()

    @staticmethod
    def total(parts: Iterable[Mapping[K, int]]) -> "Counts[K]":
        total: Counts[K] = Counts()
        for part in parts:
            for key, count in part.items():
                total[key] = total.get(key, 0) + count
        return total

    def __add__(self, other: Mapping[K, int]) -> "Counts[K]":
        return Counts.total((self, other)) if other else self

    def __sub__(self, other: Mapping[K, int]) -> "Counts[K]":
        """Subtract `other` from this dict's own keys, stopping at zero."""
        return Counts({key: max(0, count - other.get(key, 0)) for key, count in self.items()}) if other else self

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


@lru_cache(maxsize=4096)
def spelled(resource: str, count: int) -> str:
    return str(quantity_of(resource, count))


def as_quantities(amounts: Mapping[str, int]) -> dict[str, str]:
    return {name: spelled(name, count) for name, count in sorted(amounts.items())}


def asks_in_binary(spec: PodSpec, resource: str) -> bool:
    """Return whether the pod's total is written with Ki, Mi and so on. A sum follows its first non-zero term."""
    nothing = Quantity(0)
    terms = [container.resources.requests.get(resource, nothing) for container in spec.containers]
    peak = max(
        (container.resources.requests.get(resource, nothing) for container in spec.init_containers),
        key=lambda term: term.milli,
        default=nothing,
    )
    if peak.milli > sum(term.milli for term in terms):
        terms = [peak]
    terms = [spec.resources.requests.get(resource, nothing), *terms, spec.overhead.get(resource, nothing)]
    return next((term.binary for term in terms if term.milli), False)
