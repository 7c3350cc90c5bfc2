"""Provides a sample request for each question, on the example cluster."""

from typing import Any

from kubefit.api import example
from kubefit.workers import clusters

_ZONES = ["zone-a", "zone-b", "zone-c"]
_API = {"namespace": "search", "name": "api"}


def request(kind: str) -> dict[str, Any]:
    shop = example.APPS.read_text()
    asked: dict[str, dict[str, Any]] = {
        "apps": {"apps": shop},
        "horizontal": {"workloads": [_API | {"replicas": 20}]},
        "vertical": {"workloads": [_API | {"containers": [{"name": "api", "resources": {"requests": {"cpu": "4"}}}]}]},
        "prediction": {
            "apps": shop.replace("replicas: 9", "replicas: 90"),
            "nodeGroups": [
                {"name": "general", "resources": {"cpu": "8", "memory": "32Gi"}, "zones": _ZONES, "price": 0.38},
                {"name": "compute", "resources": {"cpu": "16", "memory": "32Gi"}, "zones": _ZONES, "price": 0.68},
            ],
        },
        "capacity": {"apps": shop.split("---")[1].lstrip()},
        "drain": {"each": "zone"},
        "upgrade": {"maxSurge": 1, "maxUnavailable": 1},
        # With this many replicas, the database fits under only one of the two.
        "compare": {
            "apps": shop.split("---", 1)[1].lstrip().replace("replicas: 3", "replicas: 12"),
            "schedulers": {"default": "default", "binpack": "binpack"},
        },
    }
    if kind == "consolidate":
        return {"snapshot": example.WASTEFUL.read_text()}
    stored = clusters.find(example.NAME)
    if kind == "pending":
        pods = example.PENDING.read_text()
        return (
            {"cluster": stored.name, "snapshot": pods, "overlay": True}
            if stored
            else {"snapshot": f"{example.CLUSTER.read_text()}---\n{pods}"}
        )
    return asked.get(kind, {}) | ({"cluster": stored.name} if stored else {"snapshot": example.CLUSTER.read_text()})
