"""Reads the node groups that a prediction may choose from."""

from scheduling.errors import InputError
from scheduling.objects.node import Node
from simulator import limits
from simulator.emulators.prediction.plans import Counts, PlanSpace
from simulator.node_groups import NodeSource
from simulator.schema.request import Request
from simulator.simulation.context import SimulationContext


class NodeGroupOptions(PlanSpace):
    """The node groups that a prediction may add."""

    def __init__(self, context: SimulationContext[Request]) -> None:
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
        self._taken = context.snapshot.nodes
        room = limits.MAX_NODES - len(context.snapshot.nodes)
        super().__init__(
            prices=[(group.price or 0.0) if self.priced else 1.0 for group in groups],
            least=tuple(group.count or 0 for group in groups),
            most=tuple(room if group.max is None else min(group.max, room) for group in groups),
            room=room,
        )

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
