"""The simulator's only access to the plugins' optional protocols, which scheduling/framework/devices.py defines."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace as replace_template
from functools import cache
from typing import Any, NamedTuple, TypeVar

import msgspec

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework.devices import (
    ClusterLoading,
    Detection,
    DeviceInventory,
    InputChecks,
    PodLifecycle,
    Usage,
    VendorReport,
    unmet_demand,
)
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.devices import Device
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import CPU, MEMORY, PODS, Amounts
from kubefit.scheduling.objects.volumes import PersistentVolumeClaim
from kubefit.scheduling.plugins.registry import all_plugins

P = TypeVar("P")


class ResourceUse(NamedTuple):
    """How much of one resource every node has and uses, by the node's position. A removed node has nothing."""

    allocatable: list[int]
    requested: list[int]


def plugins_with(protocol: type[P]) -> tuple[type[P], ...]:
    """Return the plugins that inherit a protocol, whether or not any profile runs them."""
    return _plugins_with(protocol)  # type: ignore[arg-type]


@cache
def _plugins_with(protocol: type) -> tuple[Any, ...]:
    return tuple(plugin for plugin in all_plugins().values() if issubclass(plugin, protocol))


# DeviceInventory and VendorReport


def device_usage(cluster: Cluster) -> dict[str, Usage]:
    return {name: usage for plugin in plugins_with(DeviceInventory) for name, usage in plugin.usage(cluster).items()}


def usage_of(cluster: Cluster) -> dict[str, ResourceUse]:
    """Return the use of every resource that some node has, with the plugins' totals among them."""
    usage = {name: Usage(cluster.allocatable_of(name), cluster.requested_of(name)) for name in cluster.nodes.rows}
    return {
        name: ResourceUse((capacity * cluster.present).tolist(), (used * cluster.present).tolist())
        for name, (capacity, used) in (usage | device_usage(cluster)).items()
        if name in (CPU, MEMORY, PODS) or capacity.any()
    }


def amounts_of(pod: Pod) -> Amounts:
    """Return the pod's requests, and what it takes of the plugins' totals."""
    amounts = dict(pod.template.requests)
    for plugin in plugins_with(DeviceInventory):
        amounts |= plugin.amounts(pod)
    return amounts


def describe_node(cluster: Cluster, node: int) -> dict[str, Any]:
    """Return the fields that the plugins add to one node's entry."""
    described: dict[str, Any] = {}
    for plugin in plugins_with(DeviceInventory):
        _describe(plugin, cluster, node, described)
    return described


def describe_nodes(cluster: Cluster, with_new_pods: Callable[[], Iterable[int]]) -> dict[int, dict[str, Any]]:
    """Return the fields that the plugins add to a report's nodes, by position."""
    described: dict[int, dict[str, Any]] = {}
    for plugin in plugins_with(DeviceInventory):
        nodes: Iterable[int] = cluster.node_positions()
        if issubclass(plugin, VendorReport):
            nodes = (node for node in plugin.nodes_to_report(cluster, with_new_pods()) if cluster.present[node])
        for node in nodes:
            _describe(plugin, cluster, node, described.setdefault(node, {}))
    return described


def _describe(plugin: type[DeviceInventory], cluster: Cluster, node: int, described: dict[str, Any]) -> None:
    if issubclass(plugin, VendorReport):
        described |= plugin.describe(cluster, node)
    elif found := list(plugin.devices(cluster, node)):
        described.setdefault("devices", []).extend(msgspec.json.decode(msgspec.json.encode(found)))


def devices_in(described: Mapping[str, Any]) -> list[Device]:
    """Return all the devices in a node's entry, in whichever form it has them."""
    of_vendors = (device for plugin in plugins_with(VendorReport) for device in plugin.devices_in(described))
    return [*of_vendors, *msgspec.convert(described.get("devices", []), list[Device])]


# Detection and InputChecks


def plugins_wanted_by(pods: Iterable[Pod], cluster: Cluster) -> dict[str, Notice]:
    """Return the plugins that these pods or this cluster call for, each with the first thing that does."""
    wanted: dict[str, Notice] = {}
    pods = list(filter(_may_concern_a_plugin, pods))
    for pod in pods:
        for plugin in plugins_with(Detection):
            if (demand := plugin.demand(pod)) and plugin.name not in wanted:
                wanted[plugin.name] = Notice(pod.workload, f"Its pods ask for {demand}")
    for plugin in plugins_with(Detection):
        if plugin.name not in wanted and plugin.is_expected(cluster, pods):
            wanted[plugin.name] = Notice("snapshot", "The input has objects or annotations of this plugin")
    return wanted


def validate(item: ApiObject | Pod) -> list[str]:
    """Return the plugins' warnings about an object. Raises InputError if one finds it malformed."""
    return [warning for plugin in plugins_with(InputChecks) if (warning := plugin.validate(item))]


def pod_notices(pod: Pod, objects: ObjectStore, enabled: Collection[str]) -> Iterator[Notice]:
    for name, checks, detection in _pod_readers() if _may_concern_a_plugin(pod) else ():
        if checks:
            yield from checks.pod_notices(pod, objects, name in enabled)
        if detection and name not in enabled and (demand := detection.demand(pod)):
            yield unmet_demand(pod, demand, name)


@cache
def _pod_readers() -> list[tuple[str, type[InputChecks] | None, type[Detection] | None]]:
    """Return the plugins that have either protocol, each under the ones that it has."""
    return [
        (name, plugin if issubclass(plugin, InputChecks) else None, plugin if issubclass(plugin, Detection) else None)
        for name, plugin in all_plugins().items()
        if issubclass(plugin, InputChecks | Detection)
    ]


def cluster_notices(cluster: Cluster, enabled: Collection[str]) -> list[Notice]:
    plugins = plugins_with(InputChecks)
    return [notice for plugin in plugins for notice in plugin.cluster_notices(cluster, plugin.name in enabled)]


def node_group_notices(models: Cluster, enabled: Collection[str]) -> list[Notice]:
    plugins = (plugin for plugin in plugins_with(InputChecks) if plugin.name in enabled)
    return [Notice("nodeGroups", warning) for plugin in plugins for warning in plugin.node_group_warnings(models)]


def _may_concern_a_plugin(pod: Pod) -> bool:
    """Return False for an ordinary pod, so that it can skip the device plugins."""
    return bool(pod.annotations or pod.placeholder or pod.template.names_a_vendor or pod.template.spec.volumes)


# PodLifecycle


def absorb_claims(claims: Sequence[PersistentVolumeClaim], objects: ObjectStore) -> tuple[set[str], dict[str, str]]:
    """Return the names of the claims that plugins provide, and the annotations that ask for them."""
    results = [plugin.absorb_claims(claims, objects) for plugin in plugins_with(PodLifecycle) if claims]
    annotations = {key: value for _, written in results for key, value in written.items()}
    return {name for names, _ in results for name in names}, annotations


def local_data(pod: Pod) -> list[str]:
    """Return what plugins hold for the pod that cannot leave its node, in words."""
    return [data for plugin in plugins_with(PodLifecycle) if (data := plugin.local_data(pod))]


def without_allocations(pod: Pod, workloads_annotations: Mapping[str, str] | None = None) -> Pod:
    """Return the pod as it was before it was bound. Annotations that plugins filled in go back to its workload's."""
    plugins, template = plugins_with(PodLifecycle), pod.template
    written = {key for plugin in plugins for key in plugin.writes}
    if template.resizing or not written.isdisjoint(template.labels):
        labels = {key: value for key, value in template.labels.items() if key not in written}
        template = replace_template(template, labels=labels, resizing={})
    annotations = {key: value for key, value in pod.annotations.items() if key not in written}
    if annotations and workloads_annotations is not None:
        for key in (key for plugin in plugins for key in plugin.amends):
            if annotations.pop(key, None) is not None and key in workloads_annotations:
                annotations[key] = workloads_annotations[key]
    return Pod(pod.name, template, annotations, pod.workload)


# ClusterLoading


@cache
def old_resource_names() -> dict[str, str]:
    return {old: new for plugin in plugins_with(ClusterLoading) for old, new in plugin.old_names.items()}


def placeholders(cluster: Cluster) -> list[Pod]:
    return [pod for plugin in plugins_with(ClusterLoading) for pod in plugin.placeholders(cluster)]


def take_stock(cluster: Cluster) -> list[ApiObject]:
    return [record for plugin in plugins_with(ClusterLoading) for record in plugin.take_stock(cluster)]


def emptied(annotations: Mapping[str, str]) -> dict[str, str]:
    for plugin in plugins_with(ClusterLoading):
        annotations = plugin.emptied(annotations)
    return dict(annotations)


def is_read_by_a_plugin(item: ApiObject) -> bool:
    return isinstance(item, _views_of_plugins())


@cache
def _views_of_plugins() -> tuple[type[ApiObject], ...]:
    return tuple(kind.view for plugin in all_plugins().values() for kind in plugin.kinds)
