"""How much idle GPU a workload cannot use: the measure of "Beware of Fragmentation" (USENIX ATC 2023)."""

from collections import Counter
from collections.abc import Iterable, Mapping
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
    types = sorted(mix, key=lambda each: (each.size[1:], each.cpu))
    ends = np.cumsum([mix[each] for each in types])
    picks = np.searchsorted(ends, (np.arange(_MOST_TYPES) + 0.5) * ends[-1] / _MOST_TYPES)
    return Counter(types[pick] for pick in picks.tolist())


def free_cpu(cluster: Cluster) -> Ints:
    return cluster.allocatable_of(CPU) - cluster.requested_of(CPU)


def usable(free: Ints, needs: Ints, demand: GpuDemand) -> Ints:
    """By node, the free units on the cards that hold a slice, provided that the node holds all the slices."""
    units: Ints = (free * (free >= needs[:, None])).sum(axis=1)
    return units if demand.slices == 1 else units * (slices_that_fit(free, needs, demand) >= demand.slices)


def idle_cards(cluster: Cluster) -> Floats:
    """By node."""
    cards = cluster.ledger(Cards)
    return cards.total_free / (cards.layout.sizes * WHOLE_CARD)


def stranded_cards(cluster: Cluster, mix: Mix) -> Floats:
    """By node, the idle GPU that a pod drawn from the mix could not use."""
    cards, cpu, total = cluster.ledger(Cards), free_cpu(cluster), sum(mix.values())
    reach: dict[GpuDemand, Ints] = {}
    lost = np.zeros(len(cpu))
    for each, weight in mix.items():
        if each.gpu and each.gpu not in reach:
            reach[each.gpu] = usable(cards.free, cards.layout.needs(each.gpu), each.gpu)
        lost += weight / total * (cards.total_free - (reach[each.gpu] * (cpu >= each.cpu) if each.gpu else 0))
    return lost / (cards.layout.sizes * WHOLE_CARD)
