"""Reads the node groups that a prediction may choose from."""

from collections.abc import Collection, Iterator, Sequence
from copy import copy

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.node import Node
from kubefit.simulator import limits
from kubefit.simulator.emulators.prediction.plans import Counts, PlanSpace, SharedLimit
from kubefit.simulator.node_groups import NodeSource
from kubefit.simulator.node_groups.pools.pool import Pool, usage_of
from kubefit.simulator.schema.request import Request
from kubefit.simulator.simulation.context import SimulationContext


class NodeGroupOptions(PlanSpace):
    """The node groups that a prediction may add."""

    def __init__(self, context: SimulationContext[Request]) -> None:
        self.sources = list(context.groups.values())
        groups = [source.group for source in self.sources]
        self.priced = any(group.price is not None for group in groups)
        for group in groups:
            # A group whose count is fixed is no choice, so its price decides nothing.
            if self.priced and group.price is None and group.max != (group.count or 0):
                problem = "is missing, and other groups have one. Give a price for every group, or for none."
                problem = f"{group.instance_type} has no list price here. Give one." if group.instance_type else problem
                raise InputError(problem, object=f"node group {group.name}", field="price")
        self.names = [group.name for group in groups]
        self._taken = context.snapshot.nodes
        position = {name: group for group, name in enumerate(self.names)}
        self.pools = {pool: [position[own.group.name] for own in pool.sources] for pool in context.node_groups.pools}
        """The groups of each pool."""
        self.pool_limits = dict(self._limits_of_pools())
        """The shared limits, by their pool and the resource."""
        room = limits.MAX_NODES - len(context.snapshot.nodes)
        super().__init__(
            prices=[(group.price or 0.0) if self.priced else 1.0 for group in groups],
            least=tuple(group.count or 0 for group in groups),
            most=tuple(room if group.max is None else min(group.max, room) for group in groups),
            room=room,
            shared_limits=list(self.pool_limits.values()),
        )

    def _limits_of_pools(self) -> Iterator[tuple[tuple[Pool, str], SharedLimit]]:
        for pool, groups in self.pools.items():
            usage = {group: usage_of([node_of(self.sources[group], 0)]) for group in groups if pool.limits}
            for name, left in pool.left.items():
                if amounts := {group: own[name] for group, own in usage.items() if own[name]}:
                    yield (pool, name), SharedLimit(amounts, left)

    def at_prices(self, prices: Sequence[float]) -> "NodeGroupOptions":
        other = copy(self)
        PlanSpace.__init__(other, prices, self.least, self.most, self.room, self.shared_limits)
        return other

    def without_pool_limits(self) -> "NodeGroupOptions":
        other = copy(self)
        other.pool_limits, other.shared_limits = {}, ()
        return other

    def without_max(self, groups: Collection[int]) -> "NodeGroupOptions":
        other, most = copy(self), tuple(self.room if group in groups else self.most[group] for group in self.groups)
        PlanSpace.__init__(other, self.prices, self.least, most, self.room, self.shared_limits)
        return other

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
