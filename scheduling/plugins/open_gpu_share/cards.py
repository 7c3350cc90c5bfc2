"""Every node's cards, and what is free on each.

A card of size S has 1000 * S units, so that a byte and a thousandth of the card are both whole numbers of units. Pods
that ask in either way can then share it with no rounding.
"""

import copy
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from scheduling.arrays import Ints
from scheduling.cluster import Cluster, Ledger
from scheduling.errors import InputError
from scheduling.kernels import kernel
from scheduling.node_table import NodeTable
from scheduling.objects.node import Node
from scheduling.objects.pod import Pod
from scheduling.plugins.open_gpu_share.demand import (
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


class Fitting(NamedTuple):
    """The GPUs of one node."""

    resource: str = ""
    """What it offers them as. Empty if it has none."""
    cards: int = 0
    size: int = 1
    """Of one card's memory. 1 where the node does not say."""
    model: str | None = None

    @classmethod
    def of(cls, node: Node) -> "Fitting":
        if _RESOURCES.isdisjoint(node.status.capacity) and _RESOURCES.isdisjoint(node.status.allocatable):
            return _NO_GPUS
        offered = {name: each.value for name, each in (node.status.allocatable | node.status.capacity).items()}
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
        """Of each empty card. Unshared cards cannot be told apart, so they are one pool."""
        whole = WHOLE_CARD * self.size
        return [whole] * self.cards if self.is_shared else [whole * self.cards]

    def speaks(self, demand: GpuDemand) -> bool:
        return self.is_shared if demand.resource == MILLI else demand.resource == self.resource

    def slice_units(self, demand: GpuDemand) -> int:
        return max(demand.milli * self.size, min(demand.memory, _LARGEST + 1) * WHOLE_CARD)

    def need(self, demand: GpuDemand) -> int:
        """The units that one slice takes here, or NEVER."""
        wanted = not demand.models or self.model in demand.models.split("|")
        return self.slice_units(demand) if wanted and demand.slices > 0 and self.speaks(demand) else NEVER


_NO_GPUS = Fitting()


class Layout:
    """The fittings of all nodes. Get it by `nodes.derived(Layout)`."""

    def __init__(self, nodes: NodeTable) -> None:
        self.of_node = [Fitting.of(node) for node in nodes.nodes]
        code_of: dict[Fitting, int] = {}
        self.codes: Ints = np.array([code_of.setdefault(each, len(code_of)) for each in self.of_node], dtype=np.int64)
        self.fittings = list(code_of)
        self.resources = {each.resource for each in self.fittings if each.cards}
        self.cards = self.column(each.cards for each in self.fittings)
        self.sizes = self.column(each.size for each in self.fittings)
        self._needs: dict[GpuDemand, Ints] = {}

    def column(self, by_fitting: Iterable[int]) -> Ints:
        return np.fromiter(by_fitting, dtype=np.int64).take(self.codes)

    def needs(self, demand: GpuDemand) -> Ints:
        """`Fitting.need` by node. For reading only."""
        found = self._needs.get(demand)
        if found is None:
            if len(self._needs) >= _MOST_REMEMBERED:
                self._needs.clear()
            found = self._needs[demand] = self.column([each.need(demand) for each in self.fittings])
        return found


def held(pod: Pod, fitting: Fitting) -> list[tuple[int, int]]:
    """The cards that a bound pod takes units of, and how many. Cards that the node lacks are passed over."""
    demand = gpu_demand(pod) if fitting.cards else None
    if demand is None or not fitting.speaks(demand):
        return []
    units = fitting.slice_units(demand)
    if demand.resource in UNSHARED:
        return [(0, units * demand.slices)]
    return [(card, units) for card in cards_named(pod, demand) if card < fitting.cards]


def free_beside(pods: Iterable[Pod], fitting: Fitting) -> list[int]:
    free = fitting.units
    for pod in pods:
        for card, units in held(pod, fitting):
            free[card] -= units
    return free


class Cards(Ledger):
    """Free units, by column. An overbooked card has none."""

    def __init__(self, cluster: Cluster) -> None:
        self.layout = layout = cluster.nodes.derived(Layout)
        self.balances = [free_beside(pods, each) for pods, each in zip(cluster.pods_on, layout.of_node, strict=True)]
        """By node and card, and negative where overbooked. A node's list is replaced, never changed."""
        self.free: Ints = np.zeros((len(self.balances), max(map(len, self.balances), default=1)), dtype=np.int64)
        for node, balance in enumerate(self.balances):
            self.free[node, : len(balance)] = [max(0, each) for each in balance]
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
    """By node, how many of the demand's slices fit."""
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
    """One slice takes the tightest card, and several take cards in order. Empty if they do not fit."""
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
