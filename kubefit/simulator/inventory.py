"""Describes a stored cluster's nodes as they are, without simulating anything."""

from collections.abc import Mapping
from typing import Any

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.objects.decoding import decode
from kubefit.simulator import devices
from kubefit.simulator.devices import ResourceUse, usage_of
from kubefit.simulator.instance_types.prices import PriceList
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.node_groups import check_node_count
from kubefit.simulator.node_groups.expansion import NodeGroups
from kubefit.simulator.schema.request import NodeGroup
from kubefit.simulator.snapshot import Snapshot


def node_group_manifests(snapshot: Snapshot, group: Mapping[str, Any]) -> list[Manifest]:
    """Return a group's nodes and the objects that describe them, to be stored beside a snapshot."""
    name = group.get("name") if isinstance(group, Mapping) else None
    given = decode(group, NodeGroup, object=f"node group {name or ''}".strip())
    version = snapshot.stated_version.number if snapshot.stated_version else None
    (source,) = NodeGroups(snapshot.catalog, PriceList({}), version=version).add([given], may_choose=False)
    count = 1 if source.group.count is None else source.group.count
    check_node_count(len(snapshot.nodes) + count)
    return [manifest for index in range(count) for manifest in source.manifests(index)]


def list_nodes(snapshot: Snapshot) -> list[dict[str, Any]]:
    cluster = snapshot.state.cluster.fork()
    usage = usage_of(cluster)
    return [_summary(cluster, usage, node) for node in cluster.node_positions()]


def describe_node(snapshot: Snapshot, name: str) -> dict[str, Any] | None:
    cluster = snapshot.state.cluster.fork()
    node = cluster.nodes.position.get(name)
    if node is None:
        return None
    pods = [
        {
            "pod": pod.key,
            "workload": str(pod.workload),
            "priority": pod.template.priority,
            "requests": dict(pod.template.requests),
        }
        for pod in cluster.pods_on[node]
    ]
    spec = cluster.nodes[node].spec
    details = {"unschedulable": spec.unschedulable, "taints": list(map(str, spec.taints)), "pods": pods}
    return _summary(cluster, usage_of(cluster), node) | details | devices.describe_node(cluster, node)


def _summary(cluster: Cluster, usage: Mapping[str, ResourceUse], position: int) -> dict[str, Any]:
    node = cluster.nodes[position]
    return {
        "name": node.name,
        "zone": node.zone,
        "group": node.group,
        "state": node.state,
        "labels": dict(node.labels),
        "pods": len(cluster.pods_on[position]),
        "utilization": {
            resource: {"allocatable": use.allocatable[position], "requested": use.requested[position]}
            for resource, use in usage.items()
            if use.allocatable[position] or use.requested[position]
        },
    }
