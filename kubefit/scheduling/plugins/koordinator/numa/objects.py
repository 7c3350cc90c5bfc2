"""The view of the NodeResourceTopology kind."""

import re

from kubefit.scheduling.objects.base import ApiObject, View
from kubefit.scheduling.objects.quantity import Quantity
from kubefit.scheduling.plugins.koordinator.topology_manager import HIGHEST_ZONE, MOST_ZONES


class ZoneResource(View, frozen=True):
    """A resource of one zone."""

    name: str = ""
    allocatable: Quantity = Quantity(0)


class TopologyZone(View, frozen=True):
    """An entry of a NodeResourceTopology's `zones`."""

    name: str = ""
    type: str = ""
    resources: tuple[ZoneResource, ...] = ()

    def __post_init__(self) -> None:
        if (self.id or 0) > HIGHEST_ZONE:
            raise ValueError(f"{self.name} is beyond the highest NUMA node, node-{HIGHEST_ZONE}.")

    @property
    def id(self) -> int | None:
        """The NUMA node's number, or None for a zone that is not a NUMA node."""
        match = re.fullmatch(r"node-([0-9]{1,9})", self.name)
        return int(match[1]) if match and self.type == "Node" else None


class NodeResourceTopology(ApiObject, frozen=True):
    """A topology.node.k8s.io NodeResourceTopology."""

    namespaced = False
    per_node = True

    topology_policies: tuple[str, ...] = ()
    zones: tuple[TopologyZone, ...] = ()

    def __post_init__(self) -> None:
        if len(self.zones) > MOST_ZONES and sum(zone.id is not None for zone in self.zones) > MOST_ZONES:
            raise ValueError(f"has more NUMA nodes than the limit of {MOST_ZONES}.")
