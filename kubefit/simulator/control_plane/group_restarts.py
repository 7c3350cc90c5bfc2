"""Finds the pods that a LeaderWorkerSet deletes because another pod of their group is deleted."""

from collections.abc import Iterable
from typing import NamedTuple

from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.pod_sets import PodSetRef
from kubefit.scheduling.objects.selectors import Selector
from kubefit.simulator.api_server import ApiServer

_KIND = "LeaderWorkerSet"
_NAME, _GROUP, _WORKER = (f"leaderworkerset.sigs.k8s.io/{key}" for key in ("name", "group-index", "worker-index"))
_RESTARTS = "Deleting a pod restarts its whole group, so the group's pods on other nodes are scheduled again too."


class Group(NamedTuple):
    """One leader with its workers."""

    owner: ObjectRef
    number: str


def group_of(pod: Pod) -> Group | None:
    """Return a pod's group. Its labels show it even where the snapshot lacks the LeaderWorkerSet."""
    labels, workload = pod.template.labels, pod.workload
    if _GROUP in labels and _NAME in labels:
        return Group(ObjectRef(_KIND, pod.namespace, labels[_NAME]), labels[_GROUP])
    if isinstance(workload, PodSetRef) and workload.owner.ref.kind == _KIND:
        return Group(workload.owner.ref, str(workload.pod_set.group))
    return None


def is_worker(pod: Pod) -> bool:
    if isinstance(pod.workload, PodSetRef):
        return pod.workload.pod_set.name == "worker" and pod.workload.owner.ref.kind == _KIND
    return pod.template.labels.get(_WORKER, "0") != "0"


def restarted_with(server: ApiServer, evicted: Iterable[Pod]) -> list[Pod]:
    """Return the other bound pods of the groups that evicting these pods restarts."""
    gone: dict[Group, list[Pod]] = {}
    for pod in evicted:
        if (group := group_of(pod)) and not pod.terminating:
            gone.setdefault(group, []).append(pod)
    restarted = []
    for group, pods in gone.items():
        keys = {pod.key for pod in pods}
        others = [pod for pod in _bound_pods(server, group, pods[0]) if pod.key not in keys and not pod.terminating]
        if any(_restarts_its_group(pod, others) for pod in pods):
            restarted += others
    return restarted


def delete_restarted(server: ApiServer, evicted: Iterable[Pod]) -> list[Pod]:
    """Delete and return the pods that are `restarted_with` these."""
    restarted = restarted_with(server, evicted)
    for pod in restarted:
        server.delete(pod)
    for group in filter(None, map(group_of, restarted)):
        server.history.warn(group.owner, _RESTARTS)
    return restarted


def _bound_pods(server: ApiServer, group: Group, member: Pod) -> list[Pod]:
    cluster, namespace = server.cluster, group.owner.namespace
    if _GROUP in member.template.labels:
        selector = Selector.of({_NAME: group.owner.name, _GROUP: group.number})
        nodes = sorted(cluster.count_pods(selector, namespace, lambda _: True))
        candidates: Iterable[Pod] = (pod for node in nodes for pod in cluster.pods_on[node])
    else:  # Pods that were written by hand may lack the labels.
        candidates = server.pods_in(namespace)
    return [pod for pod in candidates if pod.node in cluster.nodes.position and group_of(pod) == group]


def _restarts_its_group(pod: Pod, others: list[Pod]) -> bool:
    # The leader pod owns its workers' StatefulSet, so they go with it under any policy.
    if not is_worker(pod) or not isinstance(pod.workload, PodSetRef):
        return True
    owner = pod.workload.owner
    written = owner.manifest["spec"].get("leaderWorkerTemplate", {})
    if (policy := written.get("restartPolicy")) == "RecreateGroupAfterStart":
        return not any(other.starting for other in others)
    return policy not in ("None", "Default")
