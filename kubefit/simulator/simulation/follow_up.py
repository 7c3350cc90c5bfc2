"""Works out the `prediction` that says how many nodes it would take to place the pods that have none."""

from collections.abc import Iterable, Iterator
from random import Random
from typing import Any

import numpy as np

from kubefit.scheduling.arrays import Mask
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework import Cycle
from kubefit.scheduling.framework.profile import Profiles
from kubefit.scheduling.objects.node import INSTANCE_TYPE, Node
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.pod_sets import PodSetRef
from kubefit.scheduling.objects.workloads import Workload
from kubefit.scheduling.plugins.dynamic_resources.objects import ResourceSlice
from kubefit.scheduling.plugins.node_affinity import NodeAffinity
from kubefit.scheduling.plugins.taint_toleration import TaintToleration
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.control_plane.staying import goes_with_its_node
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.kinds.node_pools import NodePool
from kubefit.simulator.node_groups.peers import is_worker
from kubefit.simulator.node_groups.taints import is_transient
from kubefit.simulator.schema.report import FollowUp
from kubefit.simulator.schema.request import Request
from kubefit.simulator.simulation.result import Result

_MOST_PODS = 200
_MOST_GROUPS = 8
_LASTING_RULES = (NodeAffinity.name, TaintToleration.name)


def follow_up(request: Request, result: Result, scaled: Iterable[Workload] = ()) -> FollowUp | None:
    """Return the fields to lay over a request that does not fit, or None if new nodes would not help.

    `scaled` are the workloads whose counts the question has set.
    """
    if not (pods := waiting_for_nodes(result)):
        return None
    has_pools = any(result.plane.cluster.objects.all(NodePool))
    groups = None if request.node_groups or has_pools else _groups_for(result.plane, pods[:_MOST_PODS])
    workloads = [*{str(entry): entry for entry in _entries(scaled)}.values()]
    return None if groups == [] else FollowUp("prediction", workloads or None, groups)


def waiting_for_nodes(result: Result) -> list[Pod]:
    """Return a pod of each workload that falls short, and that new nodes could help."""
    plane = result.plane
    short = {workload.ref for workload in result.workloads if workload.missing}
    short |= {preemption.victim.workload for preemption in result.stranded}
    waiting = (attempt for ref in sorted(short) for attempt in plane.waiting(ref) if attempt.failure.nodes_could_help)
    pods = {attempt.pod.workload: attempt.pod for attempt in waiting if not goes_with_its_node(attempt.pod)}
    return [] if plane.history.refusals else [*pods.values()]


def _entries(workloads: Iterable[Workload]) -> Iterator[dict[str, Any]]:
    for workload in workloads:
        if isinstance(ref := workload.ref, PodSetRef):
            (kind, namespace, name), scale = ref.owner.ref, ref.pod_set.scale
            kind = f"{kind}.{ref.owner.api_group}" if traits_of(kind).api_version else kind
            entry = {"kind": kind, "namespace": namespace, "name": name, "replicas": scale}
            is_one_of_several = any(own.name != ref.pod_set.name for own in ref.owner.pod_sets)
            yield from [entry | {"podSet": ref.pod_set.name} if is_one_of_several else entry] * (scale is not None)
        elif traits_of(ref.kind).scalable and workload.spec.replicas is not None:
            yield {"kind": ref.kind, "namespace": ref.namespace, "name": ref.name, "replicas": workload.replicas}


def _groups_for(plane: ControlPlane, pods: list[Pod]) -> list[dict[str, Any]]:
    """Return node groups that copy the cluster's nodes: for each pod, the commonest shape of those that it may use."""
    nodes = plane.cluster.nodes.nodes
    healthy = np.array([is_worker(node) and not any(map(is_transient, node.spec.taints)) for node in nodes], dtype=bool)
    shapes: dict[object, int] = {}
    shape_of = np.array([shapes.setdefault(_shape(node), len(shapes)) for node in nodes], dtype=np.int64)
    models: dict[int, set[str]] = {}
    for pod in pods:
        usable = could_take(plane.cluster, plane.settings.profiles, pod)
        usable = usable & healthy if (usable & healthy).any() else usable
        if not usable.any():
            continue
        model = next((model for model in models if usable[model]), None)
        if model is None and len(models) < _MOST_GROUPS:
            model = int(np.flatnonzero(usable & (shape_of == np.bincount(shape_of[usable]).argmax()))[0])
        if model is not None:
            models.setdefault(model, set()).update(filter(None, (nodes[n].zone for n in np.flatnonzero(usable))))
    return [
        {"name": f"more-{number}" if len(models) > 1 else "more", "like": nodes[model].name}
        | ({"zones": sorted(zones)} if len(zones) > 1 else {})
        for number, (model, zones) in enumerate(models.items(), 1)
    ]


def _shape(node: Node) -> object:
    """Return a key for a type of node. The memory of one type differs a little from node to node."""
    return node.labels.get(INSTANCE_TYPE) or frozenset(node.allocatable.items()), frozenset(node.spec.taints)


def could_take(cluster: Cluster, profiles: Profiles, pod: Pod) -> Mask:
    """Return the nodes whose labels, taints and size would suit a pod if they were empty."""
    usable = cluster.nodes.everywhere()
    for plugin, rule in Cycle(cluster, profiles.of(pod), pod, Random(0)).filters:
        if plugin.name in _LASTING_RULES:
            usable &= ~rule.rejected
    for resource, amount in pod.template.requests.items():
        # A resource that no node lists comes from a device plugin's own records, or from nowhere.
        if (allocatable := cluster.allocatable_of(resource)).any():
            usable &= allocatable >= amount
    if pod.template.spec.resource_claims:
        with_devices = usable & cluster.nodes.named(own.spec.node_name for own in cluster.objects.all(ResourceSlice))
        return with_devices if with_devices.any() else usable
    return usable
