"""The policies that FGD was measured against. All but Random take the tightest card."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from kubefit.scheduling.arrays import Floats, Ints, Mask, Scores
from kubefit.scheduling.cluster import Cluster, Ledger
from kubefit.scheduling.framework import Cycle, Scorer
from kubefit.scheduling.framework.scorers import MAX_SCORE, by_range
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.gpu_policies.fragmentation import PodType, free_cpu
from kubefit.scheduling.plugins.open_gpu_share import CardPolicy
from kubefit.scheduling.plugins.open_gpu_share.cards import NEVER, Cards, GpuLayout
from kubefit.scheduling.plugins.open_gpu_share.demand import WHOLE_CARD, GpuDemand, gpu_demand

# The published formulas divide by the trace's largest node, whatever the size of the one being scored.
_CPU_SCALE = 128_000
_GPU_SCALE = 8_000


class _Formula(CardPolicy, ABC):
    """A policy whose score is a few array operations over all nodes."""

    ignores_cpu_pods = False

    @abstractmethod
    def scores(self, cycle: Cycle, pod: PodType, feasible: Mask) -> Ints: ...

    def score(self, cycle: Cycle) -> Scorer | int:
        pod = PodType.of(cycle.pod)
        if self.ignores_cpu_pods and pod.gpu is None:
            return 0
        return _Recomputed(lambda feasible: self.scores(cycle, pod, feasible))


class _Recomputed(Scorer):
    def __init__(self, scores: Callable[[Mask], Ints]) -> None:
        self._scores = scores

    def score(self, feasible: Mask, out: Scores) -> None:
        # Nodes beyond the formulas' scales would fall outside the range that the framework allows.
        out[:] = np.minimum(np.maximum(self._scores(feasible), 0), MAX_SCORE)

    def add_pod(self, pod: Pod, node: int) -> None:
        pass


class BestFit(_Formula):
    """The policy that prefers the node with the least cpu and GPU left."""

    name = "BestFit"

    def scores(self, cycle: Cycle, pod: PodType, feasible: Mask) -> Ints:
        idle, asked = _thousandths(cycle.cluster, pod.gpu)
        left = (free_cpu(cycle.cluster) - pod.cpu) / _CPU_SCALE * 0.5 + (idle - asked) / _GPU_SCALE * 0.5
        return by_range(np.floor((1 - left) * 100).astype(np.int64), feasible)


class DotProd(_Formula):
    """The policy that prefers the smallest dot product of what is free and what is asked for."""

    name = "DotProd"

    def scores(self, cycle: Cycle, pod: PodType, feasible: Mask) -> Ints:
        idle, asked = _thousandths(cycle.cluster, pod.gpu)
        cpu = free_cpu(cycle.cluster) / _CPU_SCALE * (pod.cpu / _CPU_SCALE)
        product = cpu + idle / _GPU_SCALE * (asked / _GPU_SCALE)
        return np.maximum(100 * (1 - product / 2), 0).astype(np.int64)


class GpuPacking(_Formula):
    """The policy that prefers a card that is in use, then a node that is, then the smallest node that is not."""

    name = "GpuPacking"
    ignores_cpu_pods = True

    def scores(self, cycle: Cycle, pod: PodType, feasible: Mask) -> Ints:
        assert pod.gpu is not None
        cards = cycle.cluster.ledger(Cards)
        layout, whole = cards.layout, cards.layout.sizes * WHOLE_CARD
        scores = np.full(len(whole), max(50 - pod.gpu.slices, 33))
        if pod.gpu.slices == 1 and pod.gpu.milli < WHOLE_CARD:
            needs, tightest = layout.needs(pod.gpu), whole
            for free in cards.free.T:
                tightest = np.minimum(tightest, np.where(free >= needs, free, NEVER))
            scores = np.where(tightest < whole, 100 - tightest // (layout.sizes * 100), scores)
        return np.where(cards.total_free == layout.cards * whole, np.maximum(33 - layout.cards, layout.cards), scores)


class GpuClustering(_Formula):
    """The policy that prefers nodes whose GPU pods are all of this pod's class: sharing, or so many whole cards."""

    name = "GpuClustering"
    ignores_cpu_pods = True

    def scores(self, cycle: Cycle, pod: PodType, feasible: Mask) -> Ints:
        assert pod.gpu is not None
        classes = cycle.cluster.ledger(_Classes)
        alike, others = classes.beside(pod.gpu)
        base = np.where(alike > 0, 75, 25) - 25 * (others > 0)
        idle, _ = _thousandths(cycle.cluster, None)
        scores: Ints = base + np.floor(25 * (_GPU_SCALE - idle) / _GPU_SCALE).astype(np.int64)
        return scores


class Random(_Formula):
    """The policy that picks a random feasible node, and a random card with room."""

    name = "Random"

    def scores(self, cycle: Cycle, pod: PodType, feasible: Mask) -> Ints:
        scores, nodes = np.zeros(len(feasible), dtype=np.int64), np.flatnonzero(feasible)
        scores[nodes[cycle.random.randrange(len(nodes))]] = MAX_SCORE
        return scores

    def choose_card(self, cycle: Cycle, node: int, free: Sequence[int], need: int) -> int:
        return cycle.random.choice([card for card, left in enumerate(free) if left >= need])


class _Classes(Ledger):
    """A ledger of how many GPU pods of each class every node has."""

    def __init__(self, cluster: Cluster) -> None:
        self._all: Ints = np.zeros(len(cluster.nodes), dtype=np.int64)
        self._by_class: dict[int, Ints] = {}
        for pod, node in cluster.bound_pods():
            self.add_pod(pod, node)

    def add_pod(self, pod: Pod, node: int) -> None:
        self._count(pod, node, 1)

    def remove_pod(self, pod: Pod, node: int) -> None:
        self._count(pod, node, -1)

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin._all, twin._by_class = self._all.copy(), {cards: pods.copy() for cards, pods in self._by_class.items()}
        return twin

    def beside(self, demand: GpuDemand) -> tuple[Ints, Ints]:
        """Return each node's number of pods of the demand's class, and of other classes."""
        alike = self._of_class(demand)
        return alike, self._all - alike

    def _count(self, pod: Pod, node: int, change: int) -> None:
        if demand := gpu_demand(pod):
            self._all[node] += change
            self._of_class(demand)[node] += change

    def _of_class(self, demand: GpuDemand) -> Ints:
        whole_cards = demand.slices if demand.milli == WHOLE_CARD else 0
        if whole_cards not in self._by_class:
            self._by_class[whole_cards] = np.zeros_like(self._all)
        return self._by_class[whole_cards]


def _thousandths(cluster: Cluster, demand: GpuDemand | None) -> tuple[Floats, Floats | int]:
    """Return each node's idle thousandths of a card, and those that the demand takes, which vary with card memory."""
    layout = cluster.nodes.derived(GpuLayout)
    idle = cluster.ledger(Cards).total_free / layout.sizes
    if demand is None or not demand.memory:
        return idle, demand.milli * demand.slices if demand else 0
    needs = layout.needs(demand)
    return idle, np.where(needs == NEVER, 0, needs / layout.sizes * demand.slices)
