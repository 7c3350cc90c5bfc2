"""Nodes that a question adds to its cluster."""

import re
from collections.abc import Mapping, Sequence
from itertools import count

import msgspec
from msgspec.structs import replace

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.errors import InputError, LimitExceeded, did_you_mean
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.base import ApiObject, Labels, ObjectRef
from kubefit.scheduling.objects.node import ARCH, BETA_ZONE, HOSTNAME, INSTANCE_TYPE, NODE_GROUP, OS, ZONE, Node
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import PODS, Amounts, Quantity, ResourceList, quantity_of
from kubefit.scheduling.objects.volumes import NodeDriver
from kubefit.scheduling.text import shown
from kubefit.simulator import devices, limits
from kubefit.simulator.catalog import Catalog
from kubefit.simulator.instance_types.prices import Price
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.manifests import Manifest, read_manifests
from kubefit.simulator.node_groups.instances import Instance
from kubefit.simulator.node_groups.node_pods import copies_on, pods_that_come_with, stem_of
from kubefit.simulator.node_groups.peers import OLD_LABELS, Peers
from kubefit.simulator.node_groups.resource_slices import slices_for, slices_in, slices_like
from kubefit.simulator.node_groups.storage import Capacities, capacity_for
from kubefit.simulator.node_groups.taints import is_transient
from kubefit.simulator.schema.request import NodeGroup

ACCESS_SWITCH = "accessSwitch"
LONGEST_NAME = 56

_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?")
_DEFAULT_LABELS = {OS: "linux", ARCH: "amd64"}

NodeObject = ApiObject | Pod
"""A new node, an object that describes it, or a pod that comes with it."""


def check_node_count(total: int) -> None:
    if total > limits.MAX_NODES:
        raise LimitExceeded(f"{total:,} nodes are over {limits.named('MAX_NODES')}.", field="nodeGroups")


def group_error(group: NodeGroup, problem: str, field: str | None = None) -> InputError:
    name = group.name or ", ".join(group.instance_types)
    return InputError(problem, object=f"node group {shown(name[:60])}".strip(), field=field)


def check_fields(group: NodeGroup) -> None:
    """Refuse a group whose fields do not go together."""
    if (group.name or group.instance_type is None) and not (
        len(group.name) <= LONGEST_NAME and _NAME.fullmatch(group.name)
    ):
        allowed = f'Use at most {LONGEST_NAME} lower-case letters, digits, "-" and ".".'
        problem = f"Kubernetes would refuse its nodes' names. {allowed}" if group.name else "is missing."
        raise group_error(group, problem, "name")
    if sum(source is not None for source in (group.resources, group.like, group.template, group.instance_type)) != 1:
        raise group_error(group, "needs exactly one of resources, like and template. An instanceType replaces them.")
    if group.resources == {}:
        raise group_error(group, "is empty. Give at least cpu and memory.", "resources")
    if group.max is not None and (group.count or 0) > group.max:
        raise group_error(group, f"{group.count} is more than its max, {group.max}.", "count")
    for field, value in (
        ("region", group.region),
        ("diskSize", group.disk_size),
        ("architectures", group.architectures),
    ):
        if value and group.instance_type is None:
            raise group_error(group, "is only for a group with an instanceType.", field)
    if group.disk_size and group.disk_size.value < 10 * 10**9:
        raise group_error(
            group, f'{group.disk_size} is too small for a boot disk. Write a size such as "100Gi".', "diskSize"
        )


class NodeSource:
    """A factory for one group's nodes. The nth node is always the same, however many are asked for."""

    def __init__(self, group: NodeGroup, peers: Peers, instance: Instance | None = None) -> None:
        self.group, self.instance = group, instance
        self.price: Price | None = None
        self.warnings: list[Notice] = []
        self.assumed: list[str] = []
        """What its nodes get only because the cluster's nodes have it, in words."""
        cluster, seen = peers.cluster, instance.seen if instance else None
        like = seen.name if seen else group.like
        self.is_a_copy = like is not None
        if group.template is not None:
            source = Catalog.read(read_manifests(group.template, f"node group {group.name}: template"))
            self.warnings += source.warnings
        else:
            source = cluster if like is not None else Catalog()
        self._model = seen or self._model_in(source)
        self._companions = [
            manifest
            for (kind, _, name), manifest in source.node_manifests.items()
            if kind != "Node" and (like is None or name == like)
        ]
        self.slices = slices_in(source) if like is None else slices_like(like, source)
        self._status = self._status_of(self._model)
        self._peers, self._capacities = peers, peers.capacities
        self._pods = pods_that_come_with(self._model.name, source) if self._model.name else []
        self._storage = (self._capacities if source is cluster else Capacities(source)).when_empty(self._model)
        # A node that is still starting may not have its drivers and static pods yet.
        if like is None or any(map(is_transient, self._model.spec.taints)):
            self._complete_from_peers()
        if not self.has_csi_node and instance:
            self._add_csi_node([])
        taken = cluster.node_manifests
        self._free_numbers = (number for number in count() if ("Node", "", f"{group.name}-{number}") not in taken)
        self._numbers: list[int] = []
        self._made: list[list[NodeObject]] = []
        self.objects(0)  # so that a bad label or annotation is an error now

    def node(self, index: int) -> Node:
        return next(item for item in self.objects(index) if isinstance(item, Node))

    @property
    def has_csi_node(self) -> bool:
        return any(companion["kind"] == "CSINode" for companion in self._companions)

    @property
    def storage_classes(self) -> set[str]:
        """Return the StorageClasses for which the group's first node has a reported capacity."""
        labels = self.manifests(0)[0]["metadata"]["labels"]
        capacities = (*self._capacities.covering(labels), *self._capacities.lacking(self._storage, labels))
        return {capacity.storage_class_name for capacity in capacities}

    def lacks_a_label_of_real_nodes(self, key: str) -> bool:
        """Return whether the cluster's nodes all get this label as they join, and its value here is unknown."""
        is_given = key in self._peers.shared_keys and (
            self._peers.label(key).is_topology or OLD_LABELS.get(key, key) == INSTANCE_TYPE
        )
        return is_given and key not in self.manifests(0)[0]["metadata"]["labels"]

    def manifests(self, index: int) -> list[Manifest]:
        """Return the group's node at this index, the objects that describe it, and the pods that come with it."""
        while len(self._numbers) <= index:
            self._numbers.append(next(self._free_numbers))
        number = self._numbers[index]
        return self._manifests_of(f"{self.group.name}-{number}", number)

    def standalone(self) -> NodeGroup:
        """Return a group that makes the same nodes without the pool or the pattern that this one came from."""
        group = replace(
            self.group, architectures=(), price=None if self.price and self.price.date else self.group.price
        )
        if self.instance is None:
            return group
        if not self.instance.launch:
            # The provider's labels name the group that the request wrote, and not the one made for this type.
            pool = {key: self.instance.labels[key] for key in self.instance.machine.provider.pool_labels}
            return replace(group, labels={key: own for key, own in pool.items() if own != group.name} | group.labels)
        # A group has no field for kubelet settings, so its Node shows the room that they leave.
        node, *others = self.manifests(0)
        node["metadata"].pop("annotations")
        kept = {field: getattr(group, field) for field in ("zones", "price", "nodes_per_switch", "switch_strategy")}
        return NodeGroup(group.name, template=[node, *others], **kept)

    def objects(self, index: int) -> list[NodeObject]:
        while len(self._made) <= index:
            self._made.append(_views_of(self.manifests(len(self._made))))
        return self._made[index]

    def objects_named(self, name: str, number: int, zone: str | None) -> list[NodeObject]:
        """Return the objects of one node with this name. It is in this zone, if one is given."""
        return _views_of(self._manifests_of(name, number, zone))

    def _manifests_of(self, name: str, number: int, zone: str | None = None) -> list[Manifest]:
        model = self._model
        taints = [taint for taint in model.spec.taints if not is_transient(taint)]
        taints, annotations = (self.instance.taints, {}) if self.instance else (taints, model.metadata.annotations)
        labels = self._labels(name, number, zone)
        node = {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {
                "name": name,
                "labels": labels,
                "annotations": devices.emptied(annotations) | {NODE_GROUP: self.group.name},
            },
            "spec": {"taints": msgspec.to_builtins(list(dict.fromkeys((*taints, *self.group.taints))))},
            "status": self._status,
        }
        return [
            node,
            *(_renamed(companion, name) for companion in self._companions),
            *(capacity_for(name, labels, model) for model in self._capacities.lacking(self._storage, labels)),
            *slices_for(name, self.slices),
            *copies_on(node, self._pods),
        ]

    def _complete_from_peers(self) -> None:
        """Add what all of the cluster's nodes have, where the group's own source says nothing."""
        peers = self._peers
        if not self._pods:
            self._pods = peers.static_pods
            self.assumed += [f"the static pod {stem_of(pod)}" for pod in self._pods]
        if peers.drivers and not self.has_csi_node:
            own = self.instance.driver.name if self.instance else None
            drivers = [driver for driver in peers.drivers if driver.name != own]
            self._add_csi_node(drivers)
            if any(driver.allocatable.count is not None for driver in drivers):
                self.assumed.append("the lowest attach limits")
        least = {name: model for name, model in peers.least_capacities.items() if name not in self._storage}
        self._storage |= least
        lacking = self._capacities.lacking(least, self._labels(f"{self.group.name}-new", 0)) if least else []
        self.assumed += [f"the least capacity of {model.storage_class_name}" for model in lacking]

    def _add_csi_node(self, drivers: list[NodeDriver]) -> None:
        """Give the nodes a CSINode with these drivers, and with the disk driver of their instance type."""
        drivers = [self.instance.driver, *drivers] if self.instance else drivers
        spec = {"drivers": msgspec.json.decode(msgspec.json.encode(drivers))}
        self._companions.append({"apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": {}, "spec": spec})

    def _model_in(self, source: Catalog) -> Node:
        group = self.group
        nodes = {node.name: node for node in source.all(Node)}
        if group.like is not None:
            if group.like not in nodes:
                raise group_error(
                    group, f'the cluster has no node "{group.like[:80]}".{did_you_mean(group.like, nodes)}', "like"
                )
            return nodes[group.like]
        if group.template is not None and len(nodes) != 1:
            raise group_error(group, f"must hold one Node, not {len(nodes)}.", "template")
        return next(iter(nodes.values()), Node())

    def _status_of(self, model: Node) -> Manifest:
        """Return a new node's status. A copy of a node has no images yet, but a template may list some."""
        given = self.group.resources
        capacity, allocatable = given or model.status.capacity or model.allocatable, given or model.allocatable
        if self.instance:
            capacity, allocatable = map(_as_quantities, self.instance.shape)
        max_pods = {PODS: quantity_of(PODS, self.group.max_pods)} if self.group.max_pods else {}
        capacity = {PODS: Quantity(110_000)} | capacity | max_pods
        allocatable = {PODS: capacity[PODS]} | allocatable | max_pods
        for name, reserved in self.group.reserved.items():
            offered = allocatable.get(name, Quantity(0))
            if reserved.milli > offered.milli:
                raise group_error(self.group, f"{reserved} is more than the node's {offered}.", f"reserved.{name}")
            allocatable[name] = Quantity(offered.milli - reserved.milli, binary=offered.binary)
        return {
            "capacity": {name: str(quantity) for name, quantity in capacity.items()},
            "allocatable": {name: str(quantity) for name, quantity in allocatable.items()},
            "images": msgspec.to_builtins(list(model.status.images)) if self.group.template is not None else [],
        }

    def _labels(self, name: str, number: int, zone: str | None = None) -> Labels:
        group, model = self.group, self._model
        stated = group.labels.get(ZONE) or group.labels.get(BETA_ZONE) or model.zone
        zone = zone or (group.zones[number % len(group.zones)] if group.zones else stated)
        own = self.instance.labels_in(zone) if self.instance else self._peers.labels_like(model, name, zone)
        own |= {new: own[old] for old, new in OLD_LABELS.items() if old in own and new in (OS, ARCH) and new not in own}
        labels = _DEFAULT_LABELS | self._peers.labels_for(name, zone) | own | group.labels
        labels |= {HOSTNAME: name} | ({ZONE: zone} if zone else {})
        for old, new in OLD_LABELS.items():
            if new in labels and old not in group.labels and (old in own or old in self._peers.shared_keys):
                labels[old] = labels[new]
        if (switch := group.switch_of(number)) is not None:
            labels[ACCESS_SWITCH] = f"{group.name}-switch-{switch}"
        return labels


def objects_of(counts: Mapping[NodeSource, int]) -> list[NodeObject]:
    """Return the first nodes of each group, with the objects that describe them."""
    return [item for source, total in counts.items() for index in range(total) for item in source.objects(index)]


def add_objects(cluster: Cluster, objects: Sequence[NodeObject]) -> None:
    if nodes := [item for item in objects if isinstance(item, Node)]:
        cluster.add_nodes(nodes)
    for item in objects:
        if isinstance(item, Pod):
            cluster.add_pod(item, cluster.nodes.position[item.node])
        elif not isinstance(item, Node):
            cluster.put(item)


def _views_of(manifests: list[Manifest]) -> list[NodeObject]:
    catalog = Catalog.read(manifests)
    return [*catalog.all(ApiObject), *(replace(pod, workload=_workload_of(pod)) for pod in catalog.all(Pod))]


def _as_quantities(resources: Amounts) -> ResourceList:
    return {name: quantity_of(name, amount) for name, amount in resources.items()}


def _workload_of(pod: Pod) -> ObjectRef:
    owner = pod.template.controller
    return ObjectRef(owner.kind, pod.namespace, owner.name) if owner and traits_of(owner.kind).one_per_node else pod.ref


def _renamed(companion: Manifest, name: str) -> Manifest:
    written = companion["metadata"]
    annotations = {key: value for key, value in (written.get("annotations") or {}).items() if value is not None}
    metadata = {"name": name, "labels": written.get("labels") or {}, "annotations": devices.emptied(annotations)}
    return companion | {"metadata": metadata}
