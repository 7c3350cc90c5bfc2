"""Small manifests for tests. Each builder writes only what it is given."""

from kubefit.scheduling.objects.quantity import is_extended
from kubefit.simulator.emulators import simulate

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"

_API_VERSIONS = {
    "apps/v1": ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"),
    "batch/v1": ("Job", "CronJob"),
    "policy/v1": ("PodDisruptionBudget",),
    "scheduling.k8s.io/v1": ("PriorityClass",),
    "node.k8s.io/v1": ("RuntimeClass",),
    "storage.k8s.io/v1": ("StorageClass", "CSINode", "CSIDriver", "CSIStorageCapacity", "VolumeAttachment"),
    "autoscaling/v2": ("HorizontalPodAutoscaler",),
    "autoscaling.k8s.io/v1": ("VerticalPodAutoscaler",),
}


def manifest(kind, name, *, namespace=None, labels=None, annotations=None, metadata=None, **fields):
    version = next((version for version, kinds in _API_VERSIONS.items() if kind in kinds), "v1")
    given = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations, **(metadata or {})}
    return {"apiVersion": version, "kind": kind, "metadata": _present(given), **fields}


def node(name="n1", cpu=4, memory="16Gi", pods=110, *, zone=None, labels=None, annotations=None, more=None, **spec):
    """`more` is further resources."""
    room = {"cpu": str(cpu), "memory": memory, "pods": str(pods), **(more or {})}
    labels = _present({HOST: name, ZONE: zone, **(labels or {})})
    status = {"capacity": room, "allocatable": room}
    return manifest("Node", name, labels=labels, annotations=annotations, spec=spec, status=status)


def container(name="main", cpu=None, memory=None, *, more=None, limits=None, **fields):
    requests = _present({"cpu": cpu, "memory": memory, **(more or {})})
    # The API server wants a limit on an extended resource or on huge pages.
    exact = {key: amount for key, amount in (more or {}).items() if is_extended(key) or key.startswith("hugepages-")}
    limits = exact | (limits or {}) or limits
    resources = _present({"requests": requests or None, "limits": limits})
    return {"name": name, "image": "app:1", "resources": resources, **fields}


def pod_spec(cpu=None, memory=None, *, more=None, limits=None, **spec):
    return {"containers": [container("main", cpu, memory, more=more, limits=limits)], **spec}


def pod(name="p", cpu=None, memory=None, *, on=None, owner=None, status=None, **fields):
    """`on` binds it to a node, and `owner` is its controller's manifest. Other fields are metadata or spec."""
    meta = _take(fields, "namespace", "labels", "annotations", "metadata")
    if owner:
        reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"]}
        meta["metadata"] = {"ownerReferences": [reference | {"controller": True}], **meta.get("metadata", {})}
    spec = pod_spec(cpu, memory, **fields, **_present({"nodeName": on}))
    return manifest("Pod", name, spec=spec, **meta, **_present({"status": status}))


def workload(kind, name, replicas=None, cpu=None, memory=None, *, namespace=None, spec=None, **fields):
    """Its pods have the label app=NAME. `spec` adds to the workload's own spec, and other fields go to its pods."""
    metadata = _take(fields, "labels", "annotations")
    metadata["labels"] = {"app": name, **metadata.get("labels", {})}
    template = {"metadata": metadata, "spec": pod_spec(cpu, memory, **fields)}
    own = _present({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template})
    return manifest(kind, name, namespace=namespace, spec=own | (spec or {}))


def deployment(name="web", replicas=None, cpu=None, memory=None, **fields):
    return workload("Deployment", name, replicas, cpu, memory, **fields)


def stateful_set(name="db", replicas=None, cpu=None, memory=None, **fields):
    return workload("StatefulSet", name, replicas, cpu, memory, **fields)


def daemon_set(name="agent", cpu=None, memory=None, **fields):
    return workload("DaemonSet", name, None, cpu, memory, **fields)


def running(owner, *nodes):
    """A workload with one pod on each of these nodes, as a dump has them. None leaves a pod pending."""
    name, template = owner["metadata"]["name"], owner["spec"]["template"]
    stem = name if owner["kind"] == "StatefulSet" else f"{name}-old"
    metadata = {"namespace": owner["metadata"].get("namespace"), **template["metadata"]}
    pods = [pod(f"{stem}-{index}", on=each, owner=owner, **metadata) for index, each in enumerate(nodes)]
    return [owner, *(each | {"spec": each["spec"] | template["spec"]} for each in pods)]


def ask(kind, snapshot, apps=None, **fields):
    return simulate({"kind": kind, "snapshot": snapshot, "apps": apps, **fields})


def deploy(snapshot, apps, **fields):
    return ask("apps", snapshot, apps, **fields)


def placed(report):
    return sum(each["placed"] for each in report["workloads"])


def nodes_by_pod(report):
    return {each["pod"].partition("/")[2]: each["node"] for each in report["placements"]}


def warned(report, *words):
    return any(all(word in f"{each['object']} {each['message']}" for word in words) for each in report["warnings"])


def _present(fields):
    return {key: value for key, value in fields.items() if value is not None}


def _take(fields, *keys):
    return {key: fields.pop(key) for key in keys if key in fields}
