"""The examples of the OpenAPI schema. Each is whole, so that it works on a service that has no stored cluster."""

from typing import Any

Json = dict[str, Any]

CLUSTER_NAME, NODE_NAME = "demo", "node-a"
CHECK_NAME, CHECK = "lose-a-zone", {"kind": "drain", "cluster": CLUSTER_NAME, "each": "zone", "mode": "outage"}
NODE_GROUP = {"name": "spare", "count": 2, "resources": {"cpu": "8", "memory": "32Gi"}}


def _node(zone: str) -> Json:
    labels = {"kubernetes.io/hostname": f"node-{zone}", "topology.kubernetes.io/zone": zone}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": f"node-{zone}", "labels": labels},
        "status": {"allocatable": {"cpu": "4", "memory": "16Gi", "pods": "110"}},
    }


def _deployment(name: str, replicas: int) -> Json:
    container = {"name": name, "image": f"{name}:1", "resources": {"requests": {"cpu": "1", "memory": "1Gi"}}}
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def _pod(name: str) -> Json:
    spec = _deployment(name, 1)["spec"]["template"]["spec"]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


SNAPSHOT = [_node("a"), _node("b"), _deployment("web", 2)]

_OWN_FIELDS: dict[str, Json] = {
    "apps": {"apps": [_deployment("api", 3)]},
    "horizontal": {"workloads": [{"name": "web", "replicas": 6}]},
    "vertical": {"workloads": [{"name": "web", "containers": [{"resources": {"requests": {"cpu": "3"}}}]}]},
    "prediction": {"nodeGroups": [{"name": "more", "like": NODE_NAME, "price": 0.2}], "apps": [_deployment("api", 20)]},
    "capacity": {"apps": [_deployment("api", 1)]},
    "drain": {"each": "zone", "whatIf": {"growth": 1.5}},
    "upgrade": {"maxSurge": 1, "maxUnavailable": 0},
    "consolidate": {"maxUtilization": {"cpu": 0.8}},
    "pending": {"pods": ["default/report"], "snapshot": [*SNAPSHOT, _pod("report")]},
    "compare": {"schedulers": {"now": "default", "packed": "binpack"}, "apps": [_deployment("api", 3)]},
}


def request(kind: str) -> Json:
    own = _OWN_FIELDS.get(kind, {})
    return own | {"snapshot": own.get("snapshot", SNAPSHOT)}
