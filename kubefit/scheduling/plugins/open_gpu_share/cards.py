"""Tracks every node's GPU cards, and what is free on each.

A card of size S has 1000 * S units, so that a byte and a thousandth of the card are both whole numbers of units. Pods
that ask in either way can then share it with no rounding.
"""

import copy
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from kubefit.scheduling.arrays import Ints
from kubefit.scheduling.cluster import Cluster, Ledger
from kubefit.scheduling.errors import InputError
from kubefit.scheduling.kernels import kernel
from kubefit.scheduling.node_table import NodeTable
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.open_gpu_share.demand import (
    ALIYUN_COUNT,
    ALIYUN_MEMORY,
    COUNT,
    MEMORY,
    MILLI,
    MODEL,
    UNSHARED,
    WHOLE_CARD,
    GpuDemand,
    cards_named,
    gpu_demand,
)

NEVER = 2**62
"""The need on a node that cannot serve a demand, whatever is free."""
MOST_CARDS = 256

_LARGEST = 2**42
_MOST_REMEMBERED = 1024
_RESOURCES = frozenset({COUNT, ALIYUN_COUNT, *UNSHARED})


class NodeGpus(NamedTuple):
    """The GPUs of one node."""

    resource: str = ""
    """The resource that the node advertises them as, or empty if it has none."""
    cards: int = 0
    size: int = 1
    """One card's memory, or 1 where the node does not say."""
    model: str | None = None

    @classmethod
    def of(cls, node: Node) -> "NodeGpus":
        if _RESOURCES.isdisjoint(node.status.capacity) and _RESOURCES.isdisjoint(node.status.allocatable):
            return _NO_GPUS
        offered = {name: quantity.value for name, quantity in (node.status.allocatable | node.status.capacity).items()}
        model = node.labels.get(MODEL)
        for count, memory in ((COUNT, MEMORY), (ALIYUN_COUNT, ALIYUN_MEMORY)):
            if cards := offered.get(count):
                size = offered.get(memory, 0) // cards
                if cards > MOST_CARDS or size > _LARGEST:
                    problem = f"is more than {MOST_CARDS} cards." if cards > MOST_CARDS else "is over 4Ti a card."
                    field = f"status.capacity.{count if cards > MOST_CARDS else memory}"
                    raise InputError(problem, object=node.title, field=field)
                return cls(memory if size else MILLI, cards, size or 1, model)
        for resource in UNSHARED:
            if resource in node.allocatable and (cards := node.allocatable[resource].value):
                return cls(resource, min(cards, _LARGEST), 1, model)
        return _NO_GPUS

    @property
    def is_shared(self) -> bool:
        return bool(self.cards) and self.resource not in UNSHARED

    @property
    def units(self) -> list[int]:
        """The units of each empty card. Unshared cards cannot be told apart, so they are one pool."""
        whole = WHOLE_CARD * self.size
        return [whole] * self.cards if self.is_shared else [whole * self.cards]

    def serves(self, demand: GpuDemand) -> bool:
        return self.is_shared if demand.resource == MILLI else demand.resource == self.resource

    def slice_units(self, demand: GpuDemand) -> int:
        return max(demand.milli * self.size, min(demand.memory, _LARGEST + 1) * WHOLE_CARD)

    def need(self, demand: GpuDemand) -> int:
        """Return the units that one slice takes here, or NEVER."""
        wanted = not demand.models or self.model in demand.models.split("|")
        return self.slice_units(demand) if wanted and demand.slices > 0 and self.serves(demand) else NEVER


_NO_GPUS = NodeGpus()


class GpuLayout:
    """The GPUs of all nodes. Get it with `nodes.derived(GpuLayout)`."""

    def __init__(self, nodes: NodeTable) -> None:
        self.of_node = [NodeGpus.of(node) for node in nodes.nodes]
        code_of: dict[NodeGpus, int] = {}
        self.codes: Ints = np.array([code_of.setdefault(gpus, len(code_of)) for gpus in self.of_node], dtype=np.int64)
        self.kinds = list(code_of)
        self.resources = {gpus.resource for gpus in self.kinds if gpus.cards}
        self.cards = self.column(gpus.cards for gpus in self.kinds)
        self.sizes = self.column(gpus.size for gpus in self.kinds)
        self._needs: dict[GpuDemand, Ints] = {}

    def column(self, by_kind: Iterable[int]) -> Ints:
        return np.fromiter(by_kind, dtype=np.int64).take(self.codes)

    def needs(self, demand: GpuDemand) -> Ints:
        """Return `NodeGpus.need` for each node. Callers must not change the array."""
        found = self._needs.get(demand)
        if found is None:
            if len(self._needs) >= _MOST_REMEMBERED:
                self._needs.clear()
            found = self._needs[demand] = self.column([gpus.need(demand) for gpus in self.kinds])
        return found


def held(pod: Pod, node_gpus: NodeGpus) -> list[tuple[int, int]]:
    """Return the cards that a bound pod uses, with the units of each. Cards that the node lacks are skipped."""
    demand = gpu_demand(pod) if node_gpus.cards else None
    if demand is None or not node_gpus.serves(demand):
        return []
    units = node_gpus.slice_units(demand)
    if demand.resource in UNSHARED:
        return [(0, units * demand.slices)]
    return [(card, units) for card in cards_named(pod, demand) if card < node_gpus.cards]


def free_beside(pods: Iterable[Pod], node_gpus: NodeGpus) -> list[int]:
    free = node_gpus.units
    for pod in pods:
        for card, units in held(pod, node_gpus):
            free[card] -= units
    return free


class Cards(Ledger):
    """A ledger of the free units on every card. An overbooked card has none."""

    def __init__(self, cluster: Cluster) -> None:
        self.layout = layout = cluster.nodes.derived(GpuLayout)
        self.balances = [free_beside(pods, gpus) for pods, gpus in zip(cluster.pods_on, layout.of_node, strict=True)]
        """The free units by node and card, negative where overbooked. A node's list is replaced, never changed."""
        self.free: Ints = np.zeros((len(self.balances), max(map(len, self.balances), default=1)), dtype=np.int64)
        for node, balance in enumerate(self.balances):
            self.free[node, : len(balance)] = [max(0, units) for units in balance]
        self.most_free: Ints = self.free.max(axis=1)
        self.total_free: Ints = self.free.sum(axis=1)

    def add_pod(self, pod: Pod, node: int) -> None:
        self._credit(pod, node, -1)

    def remove_pod(self, pod: Pod, node: int) -> None:
        self._credit(pod, node, 1)

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.balances, twin.free = self.balances.copy(), self.free.copy()
        twin.most_free, twin.total_free = self.most_free.copy(), self.total_free.copy()
        return twin

    def _credit(self, pod: Pod, node: int, sign: int) -> None:
        if taken := held(pod, self.layout.of_node[node]):
            balance = self.balances[node] = self.balances[node].copy()
            for card, units in taken:
                balance[card] += sign * units
                self.free[node, card] = max(0, balance[card])
            free = balance if min(balance) >= 0 else self.free[node].tolist()
            self.most_free[node], self.total_free[node] = max(free), sum(free)


def slices_that_fit(free: Ints, needs: Ints, demand: GpuDemand) -> Ints:
    """Return how many of the demand's slices fit on each node."""
    counts = np.empty_like(needs)
    _count_slices(free, needs, demand.slices, demand.slices if demand.stacks else 1, counts)
    return counts


@kernel("void(int64[:, ::1], int64[::1], int64, int64, int64[::1])")
def _count_slices(free: Ints, needs: Ints, slices: int, most_a_card: int, counts: Ints) -> None:
    for node in range(len(needs)):
        need, count = needs[node], 0
        for card in range(free.shape[1]):
            here = 0
            while here < most_a_card and count < slices and (here + 1) * need <= free[node, card]:
                here += 1
                count += 1
            if count >= slices:
                break
        counts[node] = count


def choose_cards(free: Sequence[int], need: int, demand: GpuDemand, preset: Sequence[int] = ()) -> tuple[int, ...]:
    """Return a card per slice, or () if they do not fit. One slice takes the tightest card, and several go in order."""
    if preset:
        fits = all(card < len(free) and free[card] >= need * times for card, times in Counter(preset).items())
        return tuple(preset) if fits else ()
    if demand.slices == 1:
        roomy = [left for left in free if left >= need]
        return (free.index(min(roomy)),) if roomy else ()
    chosen: list[int] = []
    for card, left in enumerate(free):
        chosen += [card] * min(left // need, demand.slices - len(chosen) if demand.stacks else 1)
    return tuple(chosen[: demand.slices]) if len(chosen) >= demand.slices else ()
