"""How much of each resource every node has and uses, devices included."""

from typing import Any, NamedTuple

import numpy as np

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


def devices_by_node(cluster: Cluster) -> dict[int, dict[str, Any]]:
    """Each device with its holders, for the nodes that have any."""
    devices: dict[int, dict[str, Any]] = {}
    for plugin in device_plugins():
        if plugin.described_in_reports and (capacities := [each.capacity for each in plugin.usage(cluster).values()]):
            for node in np.flatnonzero(np.any(capacities, axis=0) & cluster.present).tolist():
                devices.setdefault(node, {}).update(plugin.describe(cluster, node))
    return devices
