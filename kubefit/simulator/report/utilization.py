"""Compares what pods request, of the cluster and of each node, before and after a question's change."""

from itertools import compress

from kubefit.scheduling.cluster import Cluster
from kubefit.simulator.devices import ResourceUse, describe_nodes, usage_of
from kubefit.simulator.schema.report import ReportNode, Utilization
from kubefit.simulator.schema.request import Request
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.result import Result

_NODE_FIELDS = dict(zip(ReportNode.__struct_encode_fields__, ReportNode.__struct_fields__, strict=True))


def utilization_of(
    context: SimulationContext[Request], result: Result
) -> tuple[dict[str, Utilization], list[ReportNode]]:
    """Return the cluster's utilization by resource, and the nodes that remain, each with its own."""
    after = result.plane.cluster
    # Where the snapshot has no nodes, the node groups are the cluster.
    own_nodes = len(context.snapshot.nodes) or len(after.nodes)
    earlier = usage_of(_before(context, result, own_nodes))

    def on_own_nodes(amounts: list[int]) -> list[int]:
        # Added nodes come after the snapshot's.
        return (amounts[:own_nodes] + [0] * len(after.nodes))[: len(after.nodes)]

    later, nothing = usage_of(after), [0] * len(after.nodes)
    # A resource whose last node is lost stays in the report, as that loss is part of the answer.
    later |= {name: ResourceUse(nothing, nothing) for name in earlier if name not in later}
    columns = {}
    for name, now in later.items():
        was = earlier.get(name, ResourceUse([], []))
        columns[name] = now.allocatable, on_own_nodes(was.requested), now.requested, on_own_nodes(was.allocatable)
    placements = result.plane.history.placements
    described = describe_nodes(after, lambda: (after.nodes.position[one.pod.node] for one in placements))
    positions = list(range(len(after.nodes)))
    by_node: list[dict[str, Utilization]] = [{} for _ in positions]
    for name, (allocatable, before, used, had) in columns.items():
        for at in {*compress(positions, allocatable), *compress(positions, used)}:  # Few nodes may have the resource.
            by_node[at][name] = Utilization.of(allocatable[at], before[at], used[at], had[at])

    def report_node(position: int) -> ReportNode:
        node = after.nodes[position]
        devices = {_NODE_FIELDS[key]: value for key, value in described.get(position, {}).items()}
        return ReportNode(node.name, node.zone, node.group, by_node[position], node.state, **devices)

    totals = {name: Utilization.of(*map(sum, column)) for name, column in columns.items()}
    return totals, [*map(report_node, after.node_positions())]


def _before(context: SimulationContext[Request], result: Result, own_nodes: int) -> Cluster:
    """Return a settled cluster whose own nodes hold what they would if no node were added."""
    before, settings = result.before, result.plane.settings
    added = (position for position in before.node_positions() if position >= own_nodes)
    if any(not pod.only_node for position in added for pod in before.pods_on[position]):
        return context.settled(settings.seed, counts={}, profiles=settings.profiles).cluster
    return before
