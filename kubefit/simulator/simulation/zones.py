"""Gives a zone to added nodes that have none, for the questions in which a zone fails."""

from msgspec.structs import replace

from kubefit.scheduling.notices import Notice
from kubefit.scheduling.text import counted, listed
from kubefit.simulator.node_groups import NodeSource
from kubefit.simulator.schema.request import Request
from kubefit.simulator.simulation.context import SimulationContext


def deal_over_zones(context: SimulationContext[Request]) -> list[Notice]:
    """Deal each group without a zone over the cluster's zones, since a node in no zone would outlive every failure."""
    existing = context.snapshot.nodes.values()
    of_groups = {name: zones_of(source) for name, source in context.groups.items()}
    zones = sorted({node.zone for node in existing if node.zone} or set().union(*of_groups.values()))
    notices = []
    for name in (name for name, own in of_groups.items() if zones and not own):
        old = context.groups[name]
        context.groups[name] = NodeSource(replace(old.group, zones=tuple(zones)), context.node_groups.peers)
        context.groups[name].price = old.price
        message = f"The group {name} has no zones, so its nodes are dealt over {listed(zones)} in turn."
        notices.append(Notice("nodeGroups", message))
    if zones and (outside := [node.name for node in existing if not node.zone]):
        message = f"No zone's loss takes the {counted(len(outside), 'node')} without a zone label: {listed(outside)}."
        notices.append(Notice("snapshot", message))
    return notices


def zones_of(source: NodeSource) -> set[str]:
    return {*source.group.zones, *filter(None, [source.node(0).zone])}
