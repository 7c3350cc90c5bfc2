"""Benchmarks of the questions that start from a running cluster: drain, scaling out and scaling up."""

import random
from collections.abc import Callable

from benchmarks.workloads import Object, busy


def _running(scale: float) -> list[Object]:
    """1,000 nodes with 30,000 pods."""
    snapshot: list[Object] = busy(random.Random(0), scale / 5)["snapshot"]
    return snapshot


def drain_each_node(scale: float) -> Object:
    return {"kind": "drain", "snapshot": _running(scale), "each": "node"}


def drain_each_zone(scale: float) -> Object:
    return {"kind": "drain", "snapshot": _running(scale), "each": "zone"}


def resize(scale: float) -> Object:
    """Every pod of the cluster is given 1 CPU."""
    snapshot = _running(scale)
    containers = [{"name": "main", "resources": {"requests": {"cpu": "1"}}}]
    names = [each["metadata"]["name"] for each in snapshot if each["kind"] == "Deployment"]
    return {
        "kind": "vertical",
        "snapshot": snapshot,
        "workloads": [{"name": n, "containers": containers} for n in names],
    }


REQUESTS: dict[str, Callable[[float], Object]] = {
    "drain-nodes": drain_each_node,
    "drain-zones": drain_each_zone,
    "resize": resize,
}
