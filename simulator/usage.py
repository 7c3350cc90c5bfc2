"""How much of each resource every node has and uses, devices included."""

from typing import NamedTuple

from scheduling.cluster import Cluster
from scheduling.objects.quantity import CPU, MEMORY, PODS
from scheduling.plugins.devices import Usage
from scheduling.plugins.registry import device_plugins


class ResourceUse(NamedTuple):
    """By node position. A removed node has nothing."""

    allocatable: list[int]
    requested: list[int]


def usage_of(cluster: Cluster) -> dict[str, ResourceUse]:
    usage = {name: Usage(cluster.allocatable_of(name), cluster.requested_of(name)) for name in cluster.nodes.rows}
    for plugin in device_plugins():
        usage |= plugin.usage(cluster)
    return {
        name: ResourceUse((each.capacity * cluster.present).tolist(), (each.used * cluster.present).tolist())
        for name, each in usage.items()
        if name in (CPU, MEMORY, PODS) or each.capacity.any()
    }
