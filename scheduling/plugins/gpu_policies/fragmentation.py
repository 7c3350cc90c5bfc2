"""How much idle GPU a workload cannot use: the measure of "Beware of Fragmentation" (USENIX ATC 2023)."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from scheduling.arrays import Floats, Ints
from scheduling.cluster import Cluster
from scheduling.objects.base import ApiObject
from scheduling.objects.pod import Pod
from scheduling.objects.quantity import CPU
from scheduling.plugins.open_gpu_share.cards import Cards, slices_that_fit
from scheduling.plugins.open_gpu_share.demand import WHOLE_CARD, GpuDemand, gpu_demand

_COVERED_PERCENT = 95
_MOST_TYPES = 512
_SAMPLED_TYPES = 64


class PodType(NamedTuple):
    cpu: int
    gpu: GpuDemand | None

    @classmethod
    def of(cls, pod: Pod) -> "PodType":
        return cls(pod.template.requests.get(CPU, 0), gpu_demand(pod))

    @property
    def size(self) -> tuple[int, int, int, int, str, str]:
        gpu = self.gpu or GpuDemand("", 0)
        return self.cpu, gpu.milli, gpu.memory, gpu.slices, gpu.models, gpu.resource


Mix = Mapping[PodType, float]
"""Types of pod, and how often each comes."""


class TypicalPods(ApiObject, frozen=True):
    """The workload that FGD keeps room for, unless its args name one. A cluster has at most one of these."""

    namespaced = False

    mix: dict[PodType, float] = {}

    @classmethod
    def among(cls, types: Iterable[tuple[PodType, int]]) -> "TypicalPods":
        """The commonest types that cover 95% of these pods. Of equally common ones, the largest come first."""
        counts: Counter[PodType] = Counter()
        for each, count in types:
            counts[each] += count
        kept: dict[PodType, float] = {}
        covered, total = 0, counts.total()
        for each in sorted(counts, key=lambda each: (counts[each], each.size), reverse=True):
            if 100 * covered >= _COVERED_PERCENT * total:
                break
            kept[each] = counts[each]
            covered += counts[each]
        return cls(mix=dict(thinned(kept)))


def thinned(mix: Mix) -> Mix:
    """Where nearly every pod is a type of its own, an even sample by size stands for them, to bound the work."""
    if len(mix) <= _MOST_TYPES:
        return mix
    types = sorted(mix, key=lambda each: (each.gpu.slices if each.gpu else 0, each.size[1:], each.cpu))
    ends = np.cumsum([mix[each] for each in types])
    picks = np.searchsorted(ends, (np.arange(_SAMPLED_TYPES) + 0.5) * ends[-1] / _SAMPLED_TYPES)
    return Counter(types[pick] for pick in picks.tolist())


def free_cpu(cluster: Cluster) -> Ints:
    return cluster.allocatable_of(CPU) - cluster.requested_of(CPU)


class Gpus(NamedTuple):
    """A cluster's cards by node, whichever plugin hands them out."""

    cards: Ints
    sizes: Ints
    """The units in a thousandth of a card."""
    free: Ints
    """Units, by node and card."""
    needs: Callable[[GpuDemand], Ints]
    """The units that one slice takes."""

    @classmethod
    def of(cls, cluster: Cluster) -> "Gpus":
        cards = cluster.ledger(Cards)
        return cls(cards.layout.cards, cards.layout.sizes, cards.free, cards.layout.needs)

    def idle(self) -> Floats:
        """In cards."""
        cards: Floats = self.free.sum(axis=1) / (self.sizes * WHOLE_CARD)
        return cards

    def stranded(self, mix: Mix, cpu: Ints) -> Floats:
        """The idle cards that a pod drawn from the mix could not use, where this much cpu is free."""
        idle, total = self.free.sum(axis=1), sum(mix.values())
        usable = {demand: self._usable(demand) for demand in {each.gpu for each in mix} if demand}
        lost = np.zeros(len(cpu))
        for each, weight in mix.items():
            lost += weight / total * (idle - usable[each.gpu] * (cpu >= each.cpu) if each.gpu else idle)
        return lost / (self.sizes * WHOLE_CARD)

    def _usable(self, demand: GpuDemand) -> Ints:
        """The free units on the cards that hold a slice, provided that the node holds all the slices."""
        needs = self.needs(demand)
        units: Ints = (self.free * (self.free >= needs[:, None])).sum(axis=1)
        return units if demand.slices == 1 else units * (slices_that_fit(self.free, needs, demand) >= demand.slices)
