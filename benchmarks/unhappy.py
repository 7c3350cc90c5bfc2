"""The paths on which tools stall: pods that do not fit, and pods that have to preempt."""

import random

from benchmarks.workloads import Object, deployments, nodes, pod, pod_spec


def _filled(rng: random.Random, count: float, pods_a_node: int) -> list[Object]:
    """Nodes whose cpu is all taken, by pods of several low priorities and ages."""
    machines = nodes(rng, count)
    running = []
    for machine in machines:
        millicores = int(machine["status"]["allocatable"]["cpu"]) * 1000 // pods_a_node
        for _ in range(pods_a_node):
            spec = pod_spec(millicores, 256) | {"nodeName": machine["metadata"]["name"], "priority": rng.randrange(4)}
            started = f"2026-01-{rng.randint(1, 28):02}T{rng.randrange(24):02}:{rng.randrange(60):02}:00Z"
            running.append(pod(f"old-{len(running):06}", spec) | {"status": {"phase": "Running", "startTime": started}})
    return machines + running


def full(scale: float) -> Object:
    """100,000 pods, none of which fits."""
    rng = random.Random(0)
    return {"kind": "apps", "snapshot": _filled(rng, 5000 * scale, 4), "apps": deployments(rng, 100_000 * scale)}


def preempt(scale: float) -> Object:
    """1,000 pods of all sizes that each preempt, on 1,000 nodes with 30 pods each. No two can share a cycle."""
    rng = random.Random(0)
    specs = (pod_spec(rng.randint(2200, 4000), 512) | {"priority": 1000} for _ in range(round(1000 * scale)))
    apps = [pod(f"urgent-{index:04}", spec) for index, spec in enumerate(specs)]
    return {"kind": "apps", "snapshot": _filled(rng, 1000 * scale, 30), "apps": apps}
