"""Defines a consolidation's plans, and what each costs."""

from collections.abc import Iterator
from typing import NamedTuple

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.text import listed
from kubefit.simulator import limits
from kubefit.simulator.instance_types.prices import total_of
from kubefit.simulator.node_groups.pools.pool import usage_of
from kubefit.simulator.schema.questions import ConsolidateRequest
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.node_choice import chosen_nodes

Counts = tuple[int, ...]
"""A number of nodes for each group, in the request's order."""


class Plan(NamedTuple):
    """The positions of the nodes to remove, and the nodes to add."""

    remove: frozenset[int]
    add: Counts

    def without(self, *nodes: int) -> "Plan":
        return Plan(self.remove.union(nodes), self.add)

    def adding(self, group: int, more: int) -> "Plan":
        return Plan(self.remove, (*self.add[:group], self.add[group] + more, *self.add[group + 1 :]))


class Choices:
    """The nodes that a request asks about, and the groups that may replace them."""

    def __init__(self, context: SimulationContext[ConsolidateRequest]) -> None:
        request, nodes = context.request, context.snapshot.nodes
        if not nodes:
            raise InputError("has no nodes, so none can be removed.", object="request", field="snapshot")
        self.asked = [node.name for node in chosen_nodes(nodes, request.nodes, request.selector)]
        self.sources = list(context.groups.values())
        groups, room = [source.group for source in self.sources], limits.MAX_NODES - len(nodes)
        self.names = [group.name for group in groups]
        self.least = tuple(group.count or 0 for group in groups)
        self.most = tuple(room if group.max is None else min(group.max, room) for group in groups)
        self.unchanged = Plan(frozenset(), self.least)
        self.pool_limits = [
            ({self.names.index(own.group.name): usage_of([own.node(0)])[name] for own in pool.sources}, left)
            for pool in context.node_groups.pools
            for name, left in pool.left.items()
        ]
        """What a node of each group takes of a pool's limit, and what is left. New nodes come before old ones go."""

    def allows(self, add: Counts) -> bool:
        return all(sum(add[group] * own for group, own in takes.items()) <= left for takes, left in self.pool_limits)

    def is_unlimited(self, group: int) -> bool:
        return self.sources[group].group.max is None and all(group not in takes for takes, _ in self.pool_limits)

    def by_name(self, counts: Counts) -> dict[str, int]:
        return {name: count for name, count in zip(self.names, counts, strict=True) if count}


class Tariff:
    """What each node and each group's node costs an hour. Unless all that are in question have a price, each is 1."""

    def __init__(self, context: SimulationContext[ConsolidateRequest], choices: Choices, removable: list[int]) -> None:
        self._own = own = context.snapshot.state.cluster.nodes.nodes
        prices = [context.prices.of_node(node) for node in own]
        groups = [source.group for source in choices.sources]
        self._unpriced = [own[node].name for node in removable if prices[node] is None]
        self._unpriced += [f"the group {group.name}" for group in groups if group.price is None]
        self._has_any = any(prices) or any(group.price is not None for group in groups)
        self.priced = any(prices) and not self._unpriced
        self.of_nodes = [(price.amount if price else 0.0) if self.priced else 1.0 for price in prices]
        self.of_groups = [(group.price or 0.0) if self.priced else 1.0 for group in groups]
        self.before = total_of((price, 1) for price in self.of_nodes)

    def cost(self, plan: Plan) -> float:
        saved = ((self.of_nodes[node], -1) for node in plan.remove)
        added = ((price, count) for price, count in zip(self.of_groups, plan.add, strict=True) if count)
        return total_of([(self.before, 1), *saved, *added])

    def warnings(self) -> Iterator[Notice]:
        if self._has_any and self._unpriced:
            message = f"No price is known for {listed(self._unpriced)}, so nodes are counted instead."
            yield Notice("prices", f"{message} Give `prices` by instance type or pool.")
