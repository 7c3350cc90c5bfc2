"""Reads the node groups that a prediction may choose from."""

from collections.abc import Iterable, Sequence
from decimal import Decimal

from scheduling.errors import InputError
from scheduling.objects.node import Node
from simulator import limits
from simulator.node_groups import NodeSource
from simulator.schema.questions import PredictionRequest
from simulator.simulation.context import SimulationContext

Counts = tuple[int, ...]
"""A plan: the nodes to add of each group, in the request's order."""


class NodeGroupOptions:
    """The node groups that a prediction may add, with their prices and their least and most counts."""

    def __init__(self, context: SimulationContext[PredictionRequest]) -> None:
        self.sources = list(context.groups.values())
        groups = [source.group for source in self.sources]
        if not groups:
            problem = "is missing. A prediction needs at least one type of node to add."
            raise InputError(problem, object="request", field="nodeGroups")
        self.priced = any(group.price is not None for group in groups)
        for group in groups:
            # A group whose count is fixed is no choice, so its price decides nothing.
            if self.priced and group.price is None and group.max != (group.count or 0):
                problem = "is missing, and other groups have one. Give a price for every group, or for none."
                problem = f"{group.instance_type} has no list price here. Give one." if group.instance_type else problem
                raise InputError(problem, object=f"node group {group.name}", field="price")
        self.names = [group.name for group in groups]
        self.prices = [(group.price or 0.0) if self.priced else 1.0 for group in groups]
        self.exact_prices = [Decimal(repr(price)) for price in self.prices]
        self._taken = context.snapshot.nodes
        self.room = limits.MAX_NODES - len(context.snapshot.nodes)
        """The most nodes that may be added in all."""
        self.least: Counts = tuple(group.count or 0 for group in groups)
        self.most: Counts = tuple(self.room if g.max is None else min(g.max, self.room) for g in groups)
        self.groups = range(len(groups))
        self.choices = [group for group in self.groups if self.least[group] < self.most[group]]

    def cost(self, counts: Sequence[int]) -> float:
        """Return the plan's cost. It is summed in decimals, so that three nodes at 0.77 cost 2.31."""
        return float(sum(price * count for price, count in zip(self.exact_prices, counts, strict=True)))

    def rank(self, counts: Counts) -> tuple[float, int]:
        """Return a sort key that puts better plans first."""
        return self.cost(counts), sum(counts)

    def allows(self, counts: Counts) -> bool:
        return sum(counts) <= self.room and all(self.least[g] <= counts[g] <= self.most[g] for g in self.groups)

    def clipped(self, counts: Iterable[int]) -> Counts:
        """Return the nearest counts that `allows` accepts."""
        spare, result = self.room - sum(self.least), []
        for count, least, most in zip(counts, self.least, self.most, strict=True):
            extra = max(0, min(count - least, most - least, spare))
            spare -= extra
            result.append(least + extra)
        return tuple(result)

    def by_name(self, counts: Counts) -> dict[str, int]:
        return dict(zip(self.names, counts, strict=True))

    def cycle_of_zones(self, group: int) -> int | None:
        """Return after how many nodes the group's zones repeat, or None if existing nodes leave gaps in its numbers."""
        stem = f"{self.names[group]}-"
        numbers = [name.removeprefix(stem) for name in self._taken if name.startswith(stem)]
        taken = {number for number in numbers if number.isdecimal()}
        return len(self.sources[group].group.zones) if taken == set(map(str, range(len(taken)))) else None

    def nodes_for_every_zone(self, group: int, start: int = 0) -> int:
        """Return how many nodes the group must add after its first `start` to have a new one in each of its zones."""
        source = self.sources[group]
        missing, index = set(source.group.zones), start
        while missing or index == start:
            missing.discard(node_of(source, index).zone or "")
            index += 1
        return index - start


def node_of(source: NodeSource, index: int) -> Node:
    return next(item for item in source.objects(index) if isinstance(item, Node))


def changed(counts: Counts, group: int, by: int) -> Counts:
    return (*counts[:group], counts[group] + by, *counts[group + 1 :])
