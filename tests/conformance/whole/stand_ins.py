"""Stand-ins for the kubelets, a CSI provisioner and the node lifecycle controller.

Each returns the writes that are due and does not make them, so that the caller decides how late they come.
"""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial

from tests.conformance.cases import Json
from tests.conformance.compare import meaning
from tests.conformance.generation.vocabulary import ZONE, expression
from tests.conformance.recording.volumes import SELECTED_NODE
from tests.conformance.whole.cluster import WholeCluster, condition

Write = Callable[[], object]

UNREADY = "example.com/unready"  # a pod with this annotation runs and fails its readiness probe
PROVISIONER = "volume.kubernetes.io/storage-provisioner"
CORDON_TAINT = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}


def kubelet_writes(cluster: WholeCluster, pods: list[Json]) -> Iterator[Write]:
    """Yield the writes that finish deletions, start bound pods and answer resizes."""
    for pod in pods:
        metadata = pod["metadata"]
        if not is_bound(pod):
            continue
        if "deletionTimestamp" in metadata:
            if metadata.get("deletionGracePeriodSeconds"):  # at 0, only a finalizer still holds the pod
                options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
                yield partial(cluster.request, "DELETE", cluster.store.path(pod), options)
        elif condition(pod, "Ready").get("status") != str(_passes_probe(pod)):
            yield partial(_run, cluster, pod)
        elif not is_resized(pod) and not condition(pod, "PodResizePending"):
            yield partial(_resize, cluster, pod)


def provisioner_writes(cluster: WholeCluster) -> Iterator[Write]:
    """Yield the writes that make a volume for each claim that waits for one. The real binder does the rest."""
    for claim in cluster.objects("PersistentVolumeClaim"):
        if PROVISIONER in claim["metadata"].get("annotations", {}) and "volumeName" not in claim["spec"]:
            yield partial(_provision, cluster, claim)


def node_lifecycle_writes(cluster: WholeCluster) -> Iterator[Write]:
    """Yield the writes that taint the cordoned nodes, and take that taint off the others."""
    for node in cluster.objects("Node"):
        taints, cordoned = node["spec"].get("taints", []), node["spec"].get("unschedulable", False)
        if cordoned != (CORDON_TAINT in taints):
            wanted = [*taints, CORDON_TAINT] if cordoned else [taint for taint in taints if taint != CORDON_TAINT]
            yield partial(_patch, cluster, node, {"spec": {"taints": wanted}})


def is_bound(pod: Json) -> bool:
    return "nodeName" in pod["spec"]


def is_resized(pod: Json) -> bool:
    """Return whether every container runs with the resources that the pod's spec gives it."""
    running = {status["name"]: status.get("resources", {}) for status in pod["status"].get("containerStatuses", [])}
    return all(running.get(container["name"]) == container["resources"] for container in pod["spec"]["containers"])


def _passes_probe(pod: Json) -> bool:
    return UNREADY not in pod["metadata"].get("annotations", {})


def _patch(cluster: WholeCluster, obj: Json, patch: Json, subresource: str = "") -> None:
    """Patch an object, or fail with 409 if it has changed since it was read."""
    version = {"metadata": {"resourceVersion": obj["metadata"]["resourceVersion"]}}
    cluster.request("PATCH", cluster.store.path(obj) + subresource, version | patch)


def _run(cluster: WholeCluster, pod: Json) -> None:
    now, ready = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"), _passes_probe(pod)
    holds = {"PodScheduled": True, "Initialized": True, "ContainersReady": ready, "Ready": ready}
    status = {
        "phase": "Running",
        "startTime": pod["status"].get("startTime", now),
        "conditions": [{"type": name, "status": str(held), "lastTransitionTime": now} for name, held in holds.items()],
        "containerStatuses": [
            {
                "name": container["name"],
                "image": container["image"],
                "imageID": "",
                "ready": ready,
                "started": True,
                "restartCount": 0,
                "state": {"running": {"startedAt": now}},
                "resources": container["resources"],
                "allocatedResources": container["resources"].get("requests", {}),
            }
            for container in pod["spec"]["containers"]
        ],
    }
    _patch(cluster, pod, {"status": status}, "/status")


def _resize(cluster: WholeCluster, pod: Json) -> None:
    node = pod["spec"]["nodeName"]
    allocatable = cluster.request("GET", f"/api/v1/nodes/{node}")["status"]["allocatable"]
    wanted = [container["resources"].get("requests", {}) for container in pod["spec"]["containers"]]
    taken = [
        status.get("allocatedResources", {})
        for other in cluster.objects("Pod")
        if other["spec"].get("nodeName") == node and other["metadata"]["uid"] != pod["metadata"]["uid"]
        for status in other["status"].get("containerStatuses", [])
    ]
    if _has_room(allocatable, wanted + taken):
        _run(cluster, pod)
        return
    reason = "Deferred" if _has_room(allocatable, wanted) else "Infeasible"
    pending = {"type": "PodResizePending", "status": "True", "reason": reason}
    _patch(cluster, pod, {"status": {"conditions": [*pod["status"]["conditions"], pending]}}, "/status")


def _has_room(allocatable: Json, container_requests: list[Json]) -> bool:
    return all(
        sum(meaning(requests.get(resource, "0")) for requests in container_requests) <= meaning(allocatable[resource])
        for resource in ("cpu", "memory")
    )


def _provision(cluster: WholeCluster, claim: Json) -> None:
    metadata, wanted = claim["metadata"], claim["spec"]
    name = f"pvc-{metadata['uid']}"
    spec = {
        "capacity": wanted["resources"]["requests"],
        "accessModes": wanted["accessModes"],
        "storageClassName": wanted["storageClassName"],
        "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
        "csi": {"driver": metadata["annotations"][PROVISIONER], "volumeHandle": name},
    }
    if node := metadata["annotations"].get(SELECTED_NODE):
        zone = cluster.request("GET", f"/api/v1/nodes/{node}")["metadata"]["labels"][ZONE]
        terms = [{"matchExpressions": [expression(ZONE, "In", [zone])]}]
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
    cluster.request("POST", "/api/v1/persistentvolumes", {"metadata": {"name": name}, "spec": spec})
