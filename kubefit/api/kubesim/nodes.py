"""Lists and changes kubesim's simulated nodes, which are the stored cluster's added nodes."""

from typing import Any

from kubefit.api.kubesim.bodies import GROUP, NodeConfig
from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.quantity import CPU, MEMORY
from kubefit.simulator import inventory
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.store.models import Cluster
from kubefit.workers import clusters

Json = dict[str, Any]

_UNUSED = {"allocatable": 0, "requested": 0}
_OF_A_RUNNING_JOB = ("podNumber", "runingPod", "notRuningPod", "bindFailed", "bindSuccess", "notNodeInfoNumber")


def set_count(cluster: Cluster, config: NodeConfig) -> Cluster:
    """Add nodes of this shape, or delete the newest, until `nodeNumber` are simulated. The others stay as they are."""
    wanted = config.node_number
    if wanted is None:
        raise InputError("is missing.", object="the body", field="nodeNumber")

    def changed(current: Cluster) -> list[Manifest]:
        added, groups = clusters.added_manifests(current), current.overview["nodeGroups"]
        lacking = wanted - sum(groups.values())
        if lacking > 0:
            group = config.as_group() | {"count": lacking}
            return added + inventory.node_group_manifests(clusters.snapshot_of(current), group)
        own = [
            clusters.node_of(manifest)
            for manifest in added
            if manifest["kind"] == "Node" and _group_of(manifest) == GROUP
        ]
        if -lacking > len(own):
            problem = f"{wanted:,} is fewer than the {wanted - lacking - len(own):,} nodes that other node groups have."
            raise InputError(problem, object="the body", field="nodeNumber")
        surplus = set(own[len(own) + lacking :])
        return [manifest for manifest in added if clusters.node_of(manifest) not in surplus]

    return clusters.change_added(cluster.name, changed)


def node_info_list(cluster: Cluster) -> Json:
    snapshot = clusters.snapshot_of(cluster)
    pods = {node["name"]: node["pods"] for node in inventory.list_nodes(snapshot)}
    return {
        "nodeNumber": len(pods),
        "nodeInfoNumber": len(pods),
        "nodeInfoPodNumber": sum(pods.values()),
        "nodeInfoPods": pods,
        "nodeList": {
            "metadata": {},
            "items": [snapshot.catalog.node_manifests[ObjectRef("Node", "", name)] for name in pods],
        },
        # Jobs work on copies of the cluster, so their pods never show here.
        **dict.fromkeys(_OF_A_RUNNING_JOB, 0),
        "nodePods": {},
        "status": "",
    }


def node_infos(cluster: Cluster) -> list[Json]:
    return [_node_info(node) for node in inventory.list_nodes(clusters.snapshot_of(cluster)) if node["group"]]


def _node_info(node: Json) -> Json:
    cpu, memory = (node["utilization"].get(name, _UNUSED) for name in (CPU, MEMORY))
    return {
        "name": node["name"],
        "cpu": cpu["allocatable"],
        "usedCPU": cpu["requested"],
        "memory": memory["allocatable"],
        "usedMemory": memory["requested"],
        "cpuPercent": _percent(cpu),
        "memoryPercent": _percent(memory),
        "podNumber": node["pods"],
    }


def _percent(use: dict[str, int]) -> str:
    return f"{use['requested'] / use['allocatable'] if use['allocatable'] else 0:.1%}"


def _group_of(manifest: Manifest) -> str | None:
    group: str | None = (manifest["metadata"].get("annotations") or {}).get(clusters.GROUP_ANNOTATION)
    return group
