"""Nodes that a question adds to its cluster."""

import re
from collections.abc import Mapping, Sequence
from itertools import count

import msgspec

from scheduling.cluster import Cluster
from scheduling.errors import InputError, LimitExceeded, did_you_mean
from scheduling.objects.base import ApiObject, Labels
from scheduling.objects.node import HOSTNAME, NODE_GROUP, ZONE, Node
from scheduling.objects.quantity import PODS, Quantity
from simulator import devices, limits
from simulator.catalog import Catalog
from simulator.manifests import Manifest, read_manifests
from simulator.schema.request import NodeGroup

ACCESS_SWITCH = "accessSwitch"

_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,54}[a-z0-9])?")
_DEFAULT_LABELS = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"}
_PASSING_TAINTS = (
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/out-of-service",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.cloudprovider.kubernetes.io/shutdown",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
)


def check_node_count(total: int) -> None:
    if total > limits.MAX_NODES:
        raise LimitExceeded(f"{total:,} nodes are over the limit of {limits.MAX_NODES:,}.", field="nodeGroups")


class NodeSource:
    """A factory for one group's nodes. The nth node is always the same, however many are asked for."""

    def __init__(self, group: NodeGroup, cluster: Catalog) -> None:
        self.group = group
        self._check_fields()
        self.warnings = []
        if group.template is not None:
            source = Catalog.read(read_manifests(group.template, f"node group {group.name}: template"))
            self.warnings = source.warnings
        else:
            source = cluster if group.like is not None else Catalog()
        self._model = self._model_in(source)
        self._companions = [
            manifest
            for (kind, _, name), manifest in source.node_manifests.items()
            if kind != "Node" and (group.like is None or name == group.like)
        ]
        self._status = self._status_of(self._model)
        taken = cluster.node_manifests
        self._free_numbers = (number for number in count() if ("Node", "", f"{group.name}-{number}") not in taken)
        self._numbers: list[int] = []
        self._made: list[list[ApiObject]] = []
        self.objects(0)  # so that a bad label or annotation is an error now

    @property
    def has_csi_node(self) -> bool:
        return any(companion["kind"] == "CSINode" for companion in self._companions)

    def manifests(self, index: int) -> list[Manifest]:
        """Return the group's node at this index, and the objects that describe it."""
        while len(self._numbers) <= index:
            self._numbers.append(next(self._free_numbers))
        number, model = self._numbers[index], self._model
        name = f"{self.group.name}-{number}"
        taints = [taint for taint in model.spec.taints if self.group.like is None or taint.key not in _PASSING_TAINTS]
        node = {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {
                "name": name,
                "labels": self._labels(name, number),
                "annotations": devices.emptied(model.metadata.annotations) | {NODE_GROUP: self.group.name},
            },
            "spec": {"taints": msgspec.to_builtins(list(dict.fromkeys((*taints, *self.group.taints))))},
            "status": self._status,
        }
        return [node, *(_renamed(companion, name) for companion in self._companions)]

    def objects(self, index: int) -> list[ApiObject]:
        while len(self._made) <= index:
            self._made.append(list(Catalog.read(self.manifests(len(self._made))).all(ApiObject)))
        return self._made[index]

    def _error(self, problem: str, field: str | None = None) -> InputError:
        return InputError(problem, object=f"node group {self.group.name[:60]}", field=field)

    def _check_fields(self) -> None:
        group = self.group
        if not _NAME.fullmatch(group.name):
            problem = (
                'Kubernetes would refuse its nodes\' names. Use at most 56 lower-case letters, digits, "-" and ".".'
            )
            raise self._error(problem, "name")
        if sum(source is not None for source in (group.resources, group.like, group.template)) != 1:
            raise self._error("needs exactly one of resources, like and template.")
        if group.resources == {}:
            raise self._error("is empty. Give at least cpu and memory.", "resources")
        if group.max is not None and (group.count or 0) > group.max:
            raise self._error(f"{group.count} is more than its max, {group.max}.", "count")

    def _model_in(self, source: Catalog) -> Node:
        group = self.group
        nodes = {node.name: node for node in source.all(Node)}
        if group.like is not None:
            if group.like not in nodes:
                raise self._error(
                    f'the cluster has no node "{group.like[:80]}".{did_you_mean(group.like, nodes)}', "like"
                )
            return nodes[group.like]
        if group.template is not None and len(nodes) != 1:
            raise self._error(f"must hold one Node, not {len(nodes)}.", "template")
        return next(iter(nodes.values()), Node())

    def _status_of(self, model: Node) -> Manifest:
        """Return a new node's status. A copy of a node has no images yet, but a template may list some."""
        given = self.group.resources
        capacity = {PODS: Quantity(110_000)} | (given or model.status.capacity or model.allocatable)
        allocatable = {PODS: capacity[PODS]} | (given or model.allocatable)
        for name, reserved in self.group.reserved.items():
            offered = allocatable.get(name, Quantity(0))
            if reserved.milli > offered.milli:
                raise self._error(f"{reserved} is more than the node's {offered}.", f"reserved.{name}")
            allocatable[name] = Quantity(offered.milli - reserved.milli, binary=offered.binary)
        return {
            "capacity": {name: str(quantity) for name, quantity in capacity.items()},
            "allocatable": {name: str(quantity) for name, quantity in allocatable.items()},
            "images": msgspec.to_builtins(list(model.status.images)) if self.group.like is None else [],
        }

    def _labels(self, name: str, number: int) -> Labels:
        group, model = self.group, self._model
        zone = group.zones[number % len(group.zones)] if group.zones else group.labels.get(ZONE, model.zone)
        renamed = {model.zone: zone, model.name: name, model.labels.get(HOSTNAME): name}
        copied = {key: (renamed.get(value) or value) if value else value for key, value in model.labels.items()}
        labels = _DEFAULT_LABELS | copied | group.labels | {HOSTNAME: name} | ({ZONE: zone} if zone else {})
        if (switch := group.switch_of(number)) is not None:
            labels[ACCESS_SWITCH] = f"{group.name}-switch-{switch}"
        return labels


def objects_of(counts: Mapping[NodeSource, int]) -> list[ApiObject]:
    """Return the first nodes of each group, with the objects that describe them."""
    return [item for source, total in counts.items() for index in range(total) for item in source.objects(index)]


def add_objects(cluster: Cluster, objects: Sequence[ApiObject]) -> None:
    if nodes := [item for item in objects if isinstance(item, Node)]:
        cluster.add_nodes(nodes)
    for item in objects:
        if not isinstance(item, Node):
            cluster.put(item)


def _renamed(companion: Manifest, name: str) -> Manifest:
    written = companion["metadata"]
    annotations = {key: value for key, value in (written.get("annotations") or {}).items() if value is not None}
    metadata = {"name": name, "labels": written.get("labels") or {}, "annotations": devices.emptied(annotations)}
    return companion | {"metadata": metadata}
