"""Learns from a cluster's nodes what the kubelet, the cloud and CSI drivers give to every node that joins."""

import re
from functools import cached_property

from kubefit.scheduling.objects.base import Labels
from kubefit.scheduling.objects.node import (
    ARCH,
    BETA_INSTANCE_TYPE,
    BETA_REGION,
    BETA_ZONE,
    HOSTNAME,
    INSTANCE_TYPE,
    OS,
    REGION,
    ZONE,
    Node,
)
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.volumes import AttachLimit, CSINode, CSIStorageCapacity, NodeDriver
from kubefit.simulator.catalog import Catalog
from kubefit.simulator.node_groups.node_pods import static_pods_of_all
from kubefit.simulator.node_groups.storage import Capacities
from kubefit.simulator.node_groups.taints import is_transient

OLD_LABELS = {
    "beta.kubernetes.io/os": OS,
    "beta.kubernetes.io/arch": ARCH,
    BETA_INSTANCE_TYPE: INSTANCE_TYPE,
    BETA_ZONE: ZONE,
    BETA_REGION: REGION,
}
"""The deprecated labels, each with the label whose value it repeats."""

CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
_OF_A_PLACE = re.compile(r"(zone|zone-?id|region|availability-domain)$", re.IGNORECASE)
_OF_A_NODE = re.compile(r"(node|host|instance)[-_]?(name|id)?$", re.IGNORECASE)


def is_worker(node: Node) -> bool:
    return node.labels.keys().isdisjoint(CONTROL_PLANE)


class Label:
    """A node label, with what its values across the cluster show it to stand for."""

    def __init__(self, key: str, nodes: list[Node], *, is_of_a_driver: bool) -> None:
        having = [(node, node.labels[key]) for node in nodes if key in node.labels]
        self._values = {value for _, value in having}
        self._by_zone: dict[str | None, set[str]] = {}
        for node, value in having:
            self._by_zone.setdefault(node.zone, set()).add(value)
        self.is_topology = is_of_a_driver or bool(_OF_A_PLACE.search(key))
        """Whether it says where its node is."""
        self.is_of_a_zone = self.is_topology and "zone" in key.lower() and any(self._by_zone)
        is_node_id = is_of_a_driver and bool(_OF_A_NODE.search(key)) and len(self._values) == len(having)
        is_name = all(value in (node.name, node.labels.get(HOSTNAME)) for node, value in having)
        self.names_its_node = bool(having) and (is_name or is_node_id)
        # In a cluster of one zone, a label such as tier=a may equal the zone by chance.
        is_evident = bool(having) and (self.is_topology or len(self._values) > 1)
        self.repeats_zone = is_evident and all(value == node.zone for node, value in having)

    def value_for(self, name: str, zone: str | None) -> str | None:
        """Return the value that follows from a node's name and zone, or None if none does."""
        if self.names_its_node:
            return name
        if self.repeats_zone:
            return zone
        values = self._by_zone.get(zone, set() if self.is_of_a_zone else self._values)
        return min(values) if self.is_topology and len(values) == 1 else None


class Peers:
    """The nodes that show what a new one will get: the cluster's workers that have finished starting."""

    def __init__(self, cluster: Catalog) -> None:
        self.cluster = cluster
        self.real = real = [node for node in cluster.all(Node) if not node.is_virtual]
        real = [node for node in real if not node.group] or real
        workers = [node for node in real if is_worker(node)]
        self.are_workers = bool(workers)
        """False where there are only control-plane nodes to learn from."""
        nodes = workers or real
        nodes = [node for node in nodes if node.labels.get(OS) != "windows"] or nodes
        self.nodes = [node for node in nodes if not any(map(is_transient, node.spec.taints))] or nodes
        self._csi_nodes = {csi_node.name: csi_node for csi_node in cluster.all(CSINode)}
        drivers = (driver for csi_node in self._csi_nodes.values() for driver in csi_node.spec.drivers)
        self._topology_keys = {key for driver in drivers for key in driver.topology_keys}
        self._labels: dict[str, Label] = {}

    @cached_property
    def shared_keys(self) -> list[str]:
        """Return the keys of the labels that every peer has."""
        first = self.nodes[0].labels if self.nodes else {}
        return [key for key in first if all(key in node.labels for node in self.nodes)]

    @cached_property
    def drivers(self) -> list[NodeDriver]:
        """Return the CSI drivers that every peer runs, each with the lowest of their attach limits."""
        csi_nodes = [self._csi_nodes.get(node.name, CSINode()) for node in self.nodes]
        shared = []
        for driver in csi_nodes[0].spec.drivers if csi_nodes else ():
            entries = [entry for csi_node in csi_nodes if (entry := csi_node.driver(driver.name))]
            if len(entries) == len(csi_nodes):
                limits = (entry.allocatable.count for entry in entries if entry.allocatable.count is not None)
                shared.append(NodeDriver(driver.name, driver.topology_keys, AttachLimit(min(limits, default=None))))
        return shared

    @cached_property
    def static_pods(self) -> list[Pod]:
        """Return the static pods that every worker runs."""
        return static_pods_of_all(self.nodes if self.are_workers else [], self.cluster)

    @cached_property
    def capacities(self) -> Capacities:
        return Capacities(self.cluster)

    @cached_property
    def least_capacities(self) -> dict[str, CSIStorageCapacity]:
        return self.capacities.least_of(self.nodes)

    def label(self, key: str) -> Label:
        if key not in self._labels:
            self._labels[key] = Label(key, self.real, is_of_a_driver=key in self._topology_keys)
        return self._labels[key]

    def labels_for(self, name: str, zone: str | None) -> Labels:
        """Return the labels that the cluster would give to any node of this name and zone."""
        values = {key: self.label(key).value_for(name, zone) for key in self.shared_keys}
        values |= self._platform
        return {key: value for key, value in values.items() if value is not None}

    def labels_like(self, model: Node, name: str, zone: str | None) -> Labels:
        """Return the labels of a copy of `model` with this name and zone."""
        labels = {}
        for key, value in model.labels.items():
            label = self.label(key)
            if (value and value in (model.name, model.labels.get(HOSTNAME))) or label.names_its_node:
                labels[key] = name
            elif zone is None or zone == model.zone:
                labels[key] = value
            elif value == model.zone and (label.is_topology or label.repeats_zone):
                labels[key] = zone
            elif (there := label.value_for(name, zone)) is not None:
                labels[key] = there
            elif not label.is_of_a_zone:
                labels[key] = value
        return labels

    @cached_property
    def _platform(self) -> Labels:
        """Return the operating system and the architecture, where all peers have the same."""
        values = {key: {node.labels.get(key) for node in self.nodes} for key in (OS, ARCH)}
        return {key: value for key, found in values.items() if len(found) == 1 and (value := next(iter(found)))}
