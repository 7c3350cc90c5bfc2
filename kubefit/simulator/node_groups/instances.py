"""Makes the node of an instance type, from the provider's rules and from what the cluster's own nodes show."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from kubefit.scheduling.objects.base import Labels
from kubefit.scheduling.objects.node import BETA_ZONE, OS, REGION, ZONE, Node, Taint
from kubefit.scheduling.objects.quantity import CPU, EPHEMERAL_STORAGE, MEMORY, PODS, Amounts, amounts
from kubefit.scheduling.objects.volumes import AttachLimit, NodeDriver
from kubefit.simulator.instance_types.catalogue import InstanceType
from kubefit.simulator.instance_types.labels import karpenter_labels, service_labels, service_taints
from kubefit.simulator.instance_types.prices import region_of, type_label
from kubefit.simulator.instance_types.providers import AWS, AZURE, Provider, is_spot
from kubefit.simulator.instance_types.shapes import Kubelet, Setup, Shape, shape_of
from kubefit.simulator.node_groups.peers import Peers
from kubefit.simulator.node_groups.resource_slices import slices_like
from kubefit.simulator.node_groups.taints import is_transient
from kubefit.simulator.schema.request import NodeGroup

_GPUS = ("nvidia.com/gpu", "amd.com/gpu")
_OF_THE_KUBELET = (CPU, MEMORY, EPHEMERAL_STORAGE, PODS)
# What feature discovery finds is the same on every node of a type.
_OF_THE_HARDWARE = ("nvidia.com/", "amd.com/", "feature.node.kubernetes.io/", "k8s.amazonaws.com/accelerator")
_OF_A_POOL_OR_TYPE = re.compile(
    r"pool|nodegroup|instance|machine|sku|cpu|gpu|accelerator|ssd|spot|preempt|priority|capacity|provisioning|mode$",
    re.IGNORECASE,
)


class Launch(NamedTuple):
    """How a NodePool, or a node group of eksctl, starts a node of one type."""

    label: tuple[str, str]
    """The key and the value of the label that the pool's nodes have."""
    kubelet: Kubelet
    max_pods: int | None
    """The pod limit where the group states none, if it is not the managed service's."""
    old_aks_rule: bool = False


@dataclass(frozen=True)
class Instance:
    """What a new node has because of its instance type."""

    machine: InstanceType
    shape: Shape
    labels: Labels
    taints: list[Taint]
    seen: Node | None
    """The cluster's node of this type, from which the shape was taken."""
    launch: Launch | None = None
    """How its pool starts it, if it is of a pool."""

    @property
    def driver(self) -> NodeDriver:
        provider = self.machine.provider
        return NodeDriver(provider.csi_driver, (provider.csi_zone_label,), AttachLimit(self.machine.volume_limit))

    def labels_in(self, zone: str | None) -> Labels:
        provider = self.machine.provider
        # Where AKS has no zones, the zone label holds a fault domain's number and the driver's is empty.
        for_driver = "" if provider is AZURE and (zone or "").isdecimal() else zone
        return self.labels | ({} if for_driver is None else {provider.csi_zone_label: for_driver})


class Instances:
    """A factory for the instances that could join one cluster."""

    def __init__(self, peers: Peers, selected_keys: Collection[str], version: tuple[int, int] | None) -> None:
        """`selected_keys` are the labels by which pods select nodes."""
        self._peers, self._version = peers, version
        self._wanted_keys = {*selected_keys, *peers.shared_keys}
        self._by_type: dict[str, list[Node]] = {}
        for node in peers.real:
            if not node.group and node.labels.get(OS) != "windows":
                self._by_type.setdefault(type_label(node).lower(), []).append(node)
        self._clouds: dict[Provider, _Cloud] = {}

    def place_of(self, group: NodeGroup, provider: Provider) -> tuple[str, tuple[str, ...]]:
        """Return the region and the zones of a group's nodes: its own, or else the cluster's, or else the defaults."""
        cloud = self._cloud(provider)
        in_label = group.labels.get(ZONE) or group.labels.get(BETA_ZONE)
        own_zones = group.zones or ((in_label,) if in_label else ())
        implied = next(filter(None, map(provider.region_of, own_zones)), None)
        region = group.region or implied or cloud.region or provider.region
        is_there = region == cloud.region or (cloud.region is None and not group.region)
        return region, own_zones or (cloud.zones if is_there else ()) or provider.zones_of(region)

    def of(self, machine: InstanceType, group: NodeGroup, region: str, *, pool: str, has_other_pools: bool) -> Instance:
        spot, seen = is_spot(group.labels), self._seen(machine)
        labels = self._labels(machine, seen, region, spot=spot) | dict.fromkeys(machine.provider.pool_labels, pool)
        taints = service_taints(machine, spot=spot, has_other_pools=has_other_pools or bool(self._peers.nodes))
        return Instance(machine, self._shape(machine, group, seen, self._usual_setup(machine)), labels, taints, seen)

    def launched(self, machine: InstanceType, group: NodeGroup, region: str, launch: Launch) -> Instance:
        """Return the instance that a pool starts. Its group has the pool's labels and taints."""
        sibling = self._seen(machine, launch.label)
        seen = sibling or self._seen(machine)
        labels = self._labels(machine, seen, region, spot=is_spot(group.labels))
        labels.pop("eks.amazonaws.com/capacityType", None)  # Only a managed node group sets it.
        usual = self._usual_setup(machine)
        setup = Setup(launch.max_pods or usual.max_pods, None, launch.old_aks_rule, launch.kubelet)
        shape = self._shape(machine, group, seen, setup)
        kubelet = launch.kubelet
        has_own_reservations = kubelet.kube_reserved or kubelet.system_reserved or kubelet.eviction_hard
        if seen and (has_own_reservations or (not sibling and (launch.old_aks_rule or kubelet.reserves_by_max_pods))):
            # The node shows how much memory the type has, but may have been started with other settings.
            pods = group.max_pods or (shape.capacity[PODS] if sibling else setup.max_pods)
            memory = amounts(seen.status.capacity).get(MEMORY)
            made = shape_of(machine, setup._replace(max_pods=pods, disk_bytes=_bytes(group)), memory)
            shape = Shape(*(own | _only(new, _OF_THE_KUBELET) for own, new in zip(shape, made, strict=True)))
        elif seen and not sibling and launch.max_pods and not group.max_pods:
            shape = Shape(*(own | {PODS: launch.max_pods} for own in shape))
        return Instance(machine, shape, labels, [], seen, launch)

    def has_seen(self, machine: InstanceType) -> bool:
        return machine.name.lower() in self._by_type

    def _labels(self, machine: InstanceType, seen: Node | None, region: str, *, spot: bool) -> Labels:
        well_known = karpenter_labels(machine, spot=spot) if self._wanted_keys else {}
        return {
            **self._cloud(machine.provider).labels,
            **{key: value for key, value in (seen.labels if seen else {}).items() if key.startswith(_OF_THE_HARDWARE)},
            **{key: value for key, value in well_known.items() if key in self._wanted_keys},
            **service_labels(machine, spot=spot),
            REGION: region,
        }

    def _cloud(self, provider: Provider) -> "_Cloud":
        if provider not in self._clouds:
            self._clouds[provider] = _Cloud(self._peers, provider)
        return self._clouds[provider]

    def _seen(self, machine: InstanceType, label: tuple[str, str] | None = None) -> Node | None:
        """Return the cluster's node of this type, and with this label, that has the least room."""
        nodes = [own for own in self._by_type.get(machine.name.lower(), ()) if not label or label in own.labels.items()]
        # GPUs that were attached to a node are no part of its type or its price.
        plain = [
            node
            for node in nodes
            if MEMORY in node.allocatable
            and (machine.gpus or not any(amount for name, amount in amounts(node.allocatable).items() if name in _GPUS))
        ]
        started = [node for node in plain if not any(map(is_transient, node.spec.taints))] or plain
        return min(started, key=lambda node: node.allocatable[MEMORY].milli, default=None)

    def _usual_setup(self, machine: InstanceType) -> Setup:
        return Setup(self._cloud(machine.provider).max_pods, None, bool(self._version and self._version < (1, 29)))

    def _shape(self, machine: InstanceType, group: NodeGroup, seen: Node | None, usual: Setup) -> Shape:
        asked = usual._replace(max_pods=group.max_pods or usual.max_pods, disk_bytes=_bytes(group))
        formula = shape_of(machine, asked)
        if seen is None:
            return formula
        real = Shape(amounts(seen.status.capacity or seen.allocatable), amounts(seen.allocatable))
        replaced = [name for name, given in ((PODS, group.max_pods), (EPHEMERAL_STORAGE, group.disk_size)) if given]
        replaced += [name for name in (PODS, EPHEMERAL_STORAGE) if name not in real.allocatable]
        if self._lacks_its_devices(machine, seen):
            replaced += [name for name in formula.allocatable if "/" in name]
        capacity, allocatable = (own | _only(made, replaced) for own, made in zip(real, formula, strict=True))
        if group.max_pods and real.allocatable.get(PODS):
            # Some reservations grow with the pod limit.
            before = shape_of(machine, asked._replace(max_pods=real.allocatable[PODS])).allocatable
            for name in (CPU, MEMORY):
                allocatable[name] = max(0, allocatable.get(name, 0) + formula.allocatable[name] - before[name])
        return Shape(capacity, allocatable)

    def _lacks_its_devices(self, machine: InstanceType, node: Node) -> bool:
        """Return whether a node with accelerators offers none in any form, as before its device plugin has started."""
        offered = (name for name, quantity in node.allocatable.items() if quantity.milli)
        return (
            machine.has_accelerators
            and not any(re.search("gpu|nvidia|neuron", name) for name in offered)
            and not slices_like(node.name, self._peers.cluster)
        )


class _Cloud:
    """What a cluster's workers show of its settings at one provider."""

    def __init__(self, peers: Peers, provider: Provider) -> None:
        nodes = peers.nodes
        regions = Counter(filter(None, (region_of(node, provider) for node in nodes)))
        self.region = max(sorted(regions), key=regions.__getitem__, default=None)
        there = (node for node in nodes if region_of(node, provider) == self.region)
        self.zones = tuple(sorted({node.zone for node in there if node.zone}))
        own = [node for node in nodes if provider.pool_labels[0] in node.labels]
        limits = (node.allocatable[PODS].value for node in own if PODS in node.allocatable)
        self.max_pods = None if provider is AWS else min(limits, default=None)
        """The lowest pod limit. On AWS it depends on the type, and elsewhere on the cluster's network."""
        self.labels = {
            key: nodes[0].labels[key]
            for key in peers.shared_keys
            if _is_of_the_cluster(key, provider)
            and not (peers.label(key).is_topology or peers.label(key).names_its_node)
            and all(node.labels[key] == nodes[0].labels[key] for node in nodes)
        }
        """The provider's labels that are the same on every node. Its DaemonSets select by them."""


def _is_of_the_cluster(key: str, provider: Provider) -> bool:
    domain, _, name = key.rpartition("/")
    is_own = domain.endswith(provider.label_domains) or name.endswith("-ds-ready")
    return is_own and not _OF_A_POOL_OR_TYPE.search(name)


def follows_from_the_type(key: str, provider: Provider) -> bool:
    """Return whether a label is one that the provider, Karpenter or feature discovery sets by a node's machine."""
    domains = (*provider.label_domains, "karpenter.k8s.aws", "karpenter.azure.com")
    return key.startswith(_OF_THE_HARDWARE) or key.rpartition("/")[0].endswith(domains)


def _bytes(group: NodeGroup) -> int | None:
    return group.disk_size.value if group.disk_size else None


def _only(resources: Amounts, names: Collection[str]) -> Amounts:
    return {name: amount for name, amount in resources.items() if name in names}
