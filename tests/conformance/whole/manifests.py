"""The manifests of random cases: those of tests/builders.py, completed so that a real API server accepts them."""

import copy
from typing import Any

from tests import builders
from tests.builders import manifest
from tests.conformance.cases import Json
from tests.conformance.generation.vocabulary import DISK_DRIVER, REQUIRED

POD = "spec.template.spec"
CONTAINER = f"{POD}.containers.0"


def edited(obj: Json, changes: Json) -> Json:
    """Return a copy in which each dotted path is set to its value, or removed if that is None."""
    obj = copy.deepcopy(obj)
    for path, value in changes.items():
        *steps, field = path.split(".")
        parent = obj
        for step in steps:
            parent = parent[int(step)] if isinstance(parent, list) else parent.setdefault(step, {})
        if value is None:
            parent.pop(field, None)
        else:
            parent[field] = value
    return obj


def node(name: str, cpu: int = 4, zone: str = "a", more: Json | None = None) -> Json:
    resources = {"ephemeral-storage": "100Gi", **(more or {})}
    built = builders.node(name, cpu, zone=zone, labels={"kubernetes.io/os": "linux"}, more=resources)
    return edited(built, {"spec": None, "status.conditions": [{"type": "Ready", "status": "True"}]})


def nodes(count: int, cpu: int = 4, zones: str = "a", more: Json | None = None) -> list[Json]:
    """Return nodes of one size, which take the zones in turn. Each letter of `zones` is one."""
    return [node(f"n{index}", cpu, zones[index % len(zones)], more) for index in range(count)]


def workload(kind: str, name: str, replicas: int | None, millicores: int, pod: Json | None = None, **spec: Any) -> Json:
    """Return a workload with `pod` added to its pods' spec. With 0 millicores, they state no resources."""
    spec |= {"serviceName": name} if kind == "StatefulSet" else {}
    built = builders.workload(kind, name, replicas, f"{millicores}m", "256Mi", spec=spec, **(pod or {}))
    resources = {} if millicores else {f"{CONTAINER}.resources": None}
    return edited(built, {f"{CONTAINER}.image": f"example.com/{name}:1", **resources})


def revised(obj: Json, millicores: int | None = None) -> Json:
    """Return a workload with its next image and, if given, another cpu request."""
    request = {f"{CONTAINER}.resources.requests.cpu": f"{millicores}m"} if millicores else {}
    return edited(obj, {f"{CONTAINER}.image": f"example.com/{obj['metadata']['name']}:2", **request})


def rolling(surge: int | str, unavailable: int | str) -> Json:
    return {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


def selector(app: str) -> Json:
    return {"matchLabels": {"app": app}}


def anti_affinity(app: str, key: str, **fields: Any) -> Json:
    term = {"labelSelector": selector(app), "topologyKey": key, **fields}
    return {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}


def spread(app: str, key: str, **fields: Any) -> Json:
    constraint = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", **fields}
    return {"topologySpreadConstraints": [constraint | {"labelSelector": selector(app)}]}


def autoscaler(target: Json, least: int, most: int) -> Json:
    name = target["metadata"]["name"]
    reference = {"apiVersion": target["apiVersion"], "kind": target["kind"], "name": name}
    spec = {"scaleTargetRef": reference, "minReplicas": least, "maxReplicas": most}
    return manifest("HorizontalPodAutoscaler", name, spec=spec)


def storage_class() -> Json:
    return manifest("StorageClass", "disk", provisioner=DISK_DRIVER, volumeBindingMode="WaitForFirstConsumer")


def with_claims(stateful_set: Json) -> Json:
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "disk",
        "resources": {"requests": {"storage": "10Gi"}},
    }
    return edited(stateful_set, {"spec.volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": spec}]})
