"""Measures how much idle GPU a workload cannot use, as "Beware of Fragmentation" (USENIX ATC 2023) defines it."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from kubefit.scheduling.arrays import Floats, Ints
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import CPU
from kubefit.scheduling.plugins.open_gpu_share.cards import Cards, slices_that_fit
from kubefit.scheduling.plugins.open_gpu_share.demand import WHOLE_CARD, GpuDemand, gpu_demand

_COVERED_PERCENT = 95
_MOST_TYPES = 512
_SAMPLED_TYPES = 64


class PodType(NamedTuple):
    """A pod's cpu request and GPU demand, which are all that the fragmentation measure reads."""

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
        """Return the commonest types that cover 95% of these pods. Of equally common ones, the largest come first."""
        counts: Counter[PodType] = Counter()
        for pod_type, count in types:
            counts[pod_type] += count
        kept: dict[PodType, float] = {}
        covered, total = 0, counts.total()
        for pod_type in sorted(counts, key=lambda pod_type: (counts[pod_type], pod_type.size), reverse=True):
            if 100 * covered >= _COVERED_PERCENT * total:
                break
            kept[pod_type] = counts[pod_type]
            covered += counts[pod_type]
        return cls(mix=dict(thinned(kept)))


def thinned(mix: Mix) -> Mix:
    """Return the mix or, if it has too many types, an even sample of them by size, which bounds the work."""
    if len(mix) <= _MOST_TYPES:
        return mix
    types = sorted(mix, key=lambda pod: (pod.gpu.slices if pod.gpu else 0, pod.size[1:], pod.cpu))
    ends = np.cumsum([mix[pod] for pod in types])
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
    """The free units by node and card."""
    needs: Callable[[GpuDemand], Ints]
    """A function that returns the units that one slice of a demand takes on each node."""

    @classmethod
    def of(cls, cluster: Cluster) -> "Gpus":
        cards = cluster.ledger(Cards)
        return cls(cards.layout.cards, cards.layout.sizes, cards.free, cards.layout.needs)

    def idle(self) -> Floats:
        """Return each node's idle GPU, in cards."""
        cards: Floats = self.free.sum(axis=1) / (self.sizes * WHOLE_CARD)
        return cards

    def stranded(self, mix: Mix, cpu: Ints) -> Floats:
        """Return the idle cards that a pod drawn from the mix could not use, given each node's free cpu."""
        idle, total = self.free.sum(axis=1), sum(mix.values())
        usable = {demand: self._usable(demand) for demand in {pod.gpu for pod in mix} if demand}
        lost = np.zeros(len(cpu))
        for pod, weight in mix.items():
            lost += weight / total * (idle - usable[pod.gpu] * (cpu >= pod.cpu) if pod.gpu else idle)
        return lost / (self.sizes * WHOLE_CARD)

    def _usable(self, demand: GpuDemand) -> Ints:
        """Return the free units on the cards that hold a slice, provided that the node holds all the slices."""
        needs = self.needs(demand)
        units: Ints = (self.free * (self.free >= needs[:, None])).sum(axis=1)
        return units if demand.slices == 1 else units * (slices_that_fit(self.free, needs, demand) >= demand.slices)
