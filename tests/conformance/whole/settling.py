"""Plays the stand-ins until a real cluster has settled.

It has settled when the stand-ins have nothing to write, the queues of the controllers and the scheduler stay empty,
and every status has caught up with its spec. No fixed wait would do, since a busy machine can outlast any.
"""

import random
import re
import time

from tests.builders import manifest
from tests.conformance.cases import Json
from tests.conformance.whole.cluster import MANAGER, SCHEDULER, WholeCluster, condition, unless_overtaken
from tests.conformance.whole.stand_ins import is_bound, kubelet_writes, node_lifecycle_writes, provisioner_writes

SETTLE_TIMEOUT = 60.0
POLL_SECONDS = 0.08
IDLE_SECONDS = 0.2  # how long the queues must stay empty, since a write takes a moment to reach them
POD_OWNERS = ("ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet")


def settle(cluster: WholeCluster, late: bool = False) -> None:
    """Return once nothing more happens.

    With `late`, the kubelets wait until no pod changes, and then make a random half of the writes that are due.
    """
    deadline = time.monotonic() + SETTLE_TIMEOUT
    pod_uids = _wait_until_idle(cluster, late, deadline)
    # A controller whose pod a quota refused backs off, and its queue looks empty meanwhile.
    while cluster.objects("ResourceQuota") and _requeue_short_owners(cluster):
        earlier, pod_uids = pod_uids, _wait_until_idle(cluster, late, deadline)
        if pod_uids == earlier:
            return


def _wait_until_idle(cluster: WholeCluster, late: bool, deadline: float) -> set[str]:
    """Return the uids of the pods that exist once the cluster is idle."""
    versions = work_done = None
    while time.monotonic() < deadline:
        pods = cluster.objects("Pod")
        earlier_versions, versions = versions, [pod["metadata"]["resourceVersion"] for pod in pods]
        at_rest = _play_stand_ins(cluster, pods, late, unchanged=versions == earlier_versions)
        earlier_work, work_done = work_done, _work_done(cluster) if at_rest else None
        if work_done and work_done == earlier_work and _has_caught_up(cluster, pods):
            return {pod["metadata"]["uid"] for pod in pods}
        time.sleep(IDLE_SECONDS if work_done else POLL_SECONDS)
    cluster.check_alive()
    raise TimeoutError("the cluster did not settle")


def _play_stand_ins(cluster: WholeCluster, pods: list[Json], late: bool, unchanged: bool) -> bool:
    """Make the stand-ins' next writes. Return whether none was due and the pods are unchanged."""
    due = list(kubelet_writes(cluster, pods))
    if late:
        due = random.sample(due, (len(due) + 1) // 2) if unchanged else []
    if unchanged and not due:
        due = [*provisioner_writes(cluster), *node_lifecycle_writes(cluster)]
    for write in due:
        with unless_overtaken():
            write()
    return unchanged and not due


def _work_done(cluster: WholeCluster) -> tuple[float, float] | None:
    """Return how many syncs and scheduling attempts there have been, or None while any is queued or running."""
    manager = cluster.metrics(MANAGER)
    syncs = _total(manager, "workqueue_work_duration_seconds_count")
    if syncs != _total(manager, "workqueue_adds_total"):
        return None
    scheduler = cluster.metrics(SCHEDULER)
    if _total(scheduler, r'scheduler_goroutines|scheduler_pending_pods\{queue="(?:active|backoff)'):
        return None
    return syncs, _total(scheduler, "scheduler_schedule_attempts_total")


def _total(metrics: str, series_pattern: str) -> float:
    lines = re.findall(rf"\n(?:{series_pattern}).*", metrics)
    # Autoscalers sync on a timer, so their queue never rests. _is_within_bounds() covers them.
    return sum(float(line.split()[-1]) for line in lines if "horizontalpodautoscaler" not in line)


def _has_caught_up(cluster: WholeCluster, pods: list[Json]) -> bool:
    """Return whether every object shows that its controller has acted on its present spec."""
    return (
        all(map(_is_decided, pods))
        and all(_is_observed(obj) for kind in ("Deployment", "PodDisruptionBudget") for obj in cluster.objects(kind))
        and all(_is_within_bounds(cluster, autoscaler) for autoscaler in cluster.objects("HorizontalPodAutoscaler"))
        and all("used" in quota["status"] for quota in cluster.objects("ResourceQuota"))
    )


def _is_decided(pod: Json) -> bool:
    return is_bound(pod) or (bool(condition(pod, "PodScheduled")) and "nominatedNodeName" not in pod["status"])


def _is_observed(obj: Json) -> bool:
    # A Deployment whose ReplicaSet is refused reports the refusal and no generation.
    if condition(obj, "Progressing").get("reason") == "ReplicaSetCreateError":
        return True
    return obj["status"].get("observedGeneration") == obj["metadata"]["generation"]


def _is_within_bounds(cluster: WholeCluster, autoscaler: Json) -> bool:
    spec, namespace = autoscaler["spec"], autoscaler["metadata"]["namespace"]
    target = manifest(spec["scaleTargetRef"]["kind"], spec["scaleTargetRef"]["name"], namespace=namespace)
    replicas = cluster.store.get(target)["spec"]["replicas"]
    return replicas == 0 or spec["minReplicas"] <= replicas <= spec["maxReplicas"]  # at 0, autoscaling is off


def _requeue_short_owners(cluster: WholeCluster) -> bool:
    """Make each controller that may lack pods sync at once. Return whether there was any."""
    short = [
        owner
        for kind in POD_OWNERS
        for owner in cluster.objects(kind)
        if kind == "DaemonSet" or owner["status"]["replicas"] < owner["spec"]["replicas"]
    ]
    for owner in short:
        for value in ("yes", None):  # the second patch leaves the object as it was
            patch = {"metadata": {"annotations": {"example.com/touched": value}}}
            cluster.request("PATCH", cluster.store.path(owner), patch)
    return bool(short)
