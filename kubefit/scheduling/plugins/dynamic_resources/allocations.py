"""The ledger of the devices that are in use, and the allocator's answers for all nodes."""

import copy
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from kubefit.scheduling.arrays import Ints
from kubefit.scheduling.cluster import Cluster, Ledger
from kubefit.scheduling.framework import Cause
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.selectors import NodeSelector, NodeSelectorTerm, Requirement
from kubefit.scheduling.plugins.dynamic_resources.allocator import Answer, Pick, Search, Unmet
from kubefit.scheduling.plugins.dynamic_resources.holdings import Allocated, DeviceId, Grant, Stock
from kubefit.scheduling.plugins.dynamic_resources.inventory import Inventory
from kubefit.scheduling.plugins.dynamic_resources.node_devices import Share, Use
from kubefit.scheduling.plugins.dynamic_resources.pools import Pool, PoolId
from kubefit.scheduling.plugins.dynamic_resources.requests import Wanted, attributes_read

STEPS_ON_A_NODE = 50_000
"""How many devices the search may look at on one node. It stands in for upstream's limit of ten seconds."""
_STEPS_ON_ALL_NODES = 1_000_000
_STEPS_AFTER_THAT = 1_000
_MOST_QUESTIONS = 1024
_FEW_NODES = 32


@dataclass
class _Known:
    """What the allocator has said of some claims, by the state of a node."""

    attributes: frozenset[str] | None
    answers: dict[tuple[int, int, int], Answer] = field(default_factory=dict)
    steps_left: int = _STEPS_ON_ALL_NODES
    columns: dict[Callable[[Answer], int], tuple[Ints, Ints]] = field(default_factory=dict)
    """By function, the nodes' states when it was last asked for, and its values then."""
    causes: dict[Hashable, Cause] = field(default_factory=dict)
    """Why the claims fit no node, by the states of those nodes."""


class Allocations(Ledger):
    """A ledger of the allocated claims. A claim loses its allocation with its last pod, as the controller sees to."""

    watches = (*Inventory.watches, Stock)

    def __init__(self, cluster: Cluster) -> None:
        self.inventory, self.stock = cluster.ledger(Inventory), Stock.of(cluster.objects)
        self.claims: dict[str, tuple[Allocated, int]] = {}
        """By namespace and name, each allocated claim with the number of bound pods that use it."""
        self.takers: dict[DeviceId, tuple[tuple[str, Share | None], ...]] = {}
        """For each device in use, the claims or pods that have it, with their shares."""
        self._states: Ints = np.zeros((2, len(cluster.nodes)), dtype=np.int64)
        """For each node, a code for the use of its own pools, and one for that of its network-attached ones."""
        self._codes: dict[Hashable, int] = {}
        self._stale: set[PoolId] = set()
        self._known: dict[tuple[Wanted, ...], _Known] = {}
        for claim, standing in self.stock.standing.items():
            self.claims[claim] = standing.allocated, 0
            self._take(standing.allocated, claim)
        for pod, node in cluster.bound_pods():
            self.add_pod(pod, node)

    def fork(self) -> Self:
        self._refresh()
        twin = copy.copy(self)
        twin.claims, twin.takers = self.claims.copy(), self.takers.copy()
        twin._states, twin._stale = self._states.copy(), set()
        return twin

    def add_pod(self, pod: Pod, node: int) -> None:
        for _, claim, allocated in self.stock.held_by(pod):
            if claim not in self.claims:
                self._take(allocated, claim or pod.key)
            if claim:
                allocated, users = self.claims.get(claim, (allocated, 0))
                self.claims[claim] = allocated, users + 1

    def remove_pod(self, pod: Pod, node: int) -> None:
        for _, claim, allocated in self.stock.held_by(pod):
            allocated, users = self.claims.pop(claim, (allocated, 1))
            if users > 1 or claim in self.stock.standing:
                self.claims[claim] = allocated, users - 1
            else:
                self._give_back(allocated, claim or pod.key)

    def uses(self, pools: Sequence[Pool]) -> list[Use]:
        """Return the use of each device of these pools."""
        found = (self.takers.get((*pool.id, name)) for pool in pools for name in pool.names)
        return [_use(takers) if takers else () for takers in found]

    def states(self) -> Ints:
        self._refresh()
        return self._states

    def ask(self, claims: tuple[Wanted, ...]) -> "Answers":
        if claims not in self._known:
            if len(self._known) >= _MOST_QUESTIONS:
                self._known.clear()
            self._known[claims] = _Known(attributes_read(claims))
        return Answers(self, claims, self._known[claims])

    def _take(self, allocated: Allocated, taker: str) -> None:
        for grant in allocated.grants:
            if not grant.admin_access:
                self.takers[grant.device] = (*self.takers.get(grant.device, ()), (taker, grant.share))
                self._stale.add(grant.device[:2])

    def _give_back(self, allocated: Allocated, taker: str) -> None:
        for grant in allocated.grants:
            if not grant.admin_access:
                takers = self.takers.pop(grant.device)
                index = takers.index((taker, grant.share))
                if left := takers[:index] + takers[index + 1 :]:
                    self.takers[grant.device] = left
                self._stale.add(grant.device[:2])

    def _refresh(self) -> None:
        while self._stale:
            for pools, nodes, is_networked in self.inventory.reaches.get(self._stale.pop(), ()):
                uses = tuple(self.uses(pools))
                code = self._codes.setdefault(uses, len(self._codes) + 1) if any(uses) else 0
                self._states[int(is_networked), nodes] = code


def _use(takers: Sequence[tuple[str, Share | None]]) -> Use:
    """Add up the shares, so that devices of which the same is left have the same state."""
    total: Counter[str] = Counter()
    for _, share in takers:
        if share is None:
            return (None,)
        total.update(dict(share))
    return (tuple(sorted(total.items())),)


class Answers:
    """The allocator's answers for some claims. Nodes whose devices are alike, and are used alike, share one."""

    def __init__(self, ledger: Allocations, claims: tuple[Wanted, ...], known: _Known) -> None:
        self.claims, self._ledger, self._known = claims, ledger, known
        self._likeness = ledger.inventory.likeness(known.attributes)

    def at(self, node: int) -> Answer:
        """Return the answer on this node. The text of a Fault may name the devices of another."""
        state = self._state(node)
        if (answer := self._known.answers.get(state)) is None:
            search = self.search(node)
            allowed = search.steps_left
            answer = self._known.answers[state] = search.run()
            self._known.steps_left -= allowed - search.steps_left
            self._ledger.inventory.has_given_up |= answer is Unmet.GAVE_UP
        return answer

    def search(self, node: int) -> Search:
        ledger, inventory = self._ledger, self._ledger.inventory
        steps = max(min(self._known.steps_left, STEPS_ON_A_NODE), _STEPS_AFTER_THAT)
        uses = ledger.uses(inventory.pools_on[node])
        return Search(self.claims, inventory.devices_on(node), uses, inventory.rules, steps)

    def distinct(self, nodes: Ints) -> tuple[list[int], Ints]:
        """Return one of these nodes for each state, and for every node the position of the one that is like it."""
        own, networked = self._ledger.states()[:, nodes]
        width = int(max(own.max(initial=0), networked.max(initial=0))) + 1
        keys = (self._likeness[nodes] * width + own) * width + networked
        _, first, positions = np.unique(keys, return_index=True, return_inverse=True)
        return nodes[first].tolist(), positions

    def column(self, value: Callable[[Answer], int], nodes: Ints) -> Ints:
        samples, positions = self.distinct(nodes)
        return np.array([value(self.at(node)) for node in samples], dtype=np.int64)[positions]

    def kept_column(self, value: Callable[[Answer], int]) -> Ints:
        """Return `column` for all nodes, working out only those that have changed since the last call."""
        states = self._ledger.states()
        before, column = self._known.columns.get(value) or (np.full_like(states, -1), np.zeros_like(states[0]))
        changed = np.flatnonzero((before[0] != states[0]) | (before[1] != states[1]))
        if len(changed) > _FEW_NODES:
            column[changed] = self.column(value, changed)
        else:
            column[changed] = [value(self.at(node)) for node in changed.tolist()]
        self._known.columns[value] = states.copy(), column
        return column

    def cause(self, nodes: Ints, find: Callable[[Sequence[Wanted], list[Search]], Cause]) -> Cause:
        """Return what `find` makes of one search for each state among these nodes."""
        samples, _ = self.distinct(nodes)
        key = tuple(map(self._state, samples))
        if key not in self._known.causes:
            self._known.causes[key] = find(self.claims, [self.search(node) for node in samples])
        return self._known.causes[key]

    def _state(self, node: int) -> tuple[int, int, int]:
        states = self._ledger.states()
        return self._likeness.item(node), states.item(0, node), states.item(1, node)

    def allocated(self, picks: Sequence[Pick], position: int, node: Node) -> Iterator[Allocated]:
        """Yield the allocation of each claim, given the answer on the node at this position."""
        devices, rules = self._ledger.inventory.devices_on(position).devices, self._ledger.inventory.rules
        for number in range(len(self.claims)):
            grants, selectors, is_local = [], dict[NodeSelector, None](), False
            for pick in picks:
                if pick.claim == number:
                    device = devices[pick.position]
                    identity = (*device.pool.id, device.name)
                    grants.append(Grant(pick.choice.name, identity, pick.choice.admin_access, pick.share))
                    is_local |= bool(device.access.node_name)
                    is_local |= rules.binding_conditions and device.fields.binds_to_node
                    if device.access.node_selector:
                        selectors[device.access.node_selector] = None
            yield Allocated(tuple(grants), (_named(node),) if is_local else tuple(selectors))


def _named(node: Node) -> NodeSelector:
    return NodeSelector((NodeSelectorTerm(match_fields=(Requirement("metadata.name", "In", (node.name,)),)),))
