"""10,000 pods with cpusets and GPUs on 1,000 two-socket, eight-GPU nodes, under Koordinator."""

import json
import random
from collections.abc import Sequence

from benchmarks.workloads import HOST, Object, workload

CPUS, GIB, GPUS, GPU_GIB = 128, 1024, 8, 80
_CPU_TOPOLOGY = json.dumps(
    {"detail": [{"id": n, "core": n % 32, "socket": n // 32 % 2, "node": n // 32 % 2} for n in range(CPUS)]}
)
_CARD = {"koordinator.sh/gpu-core": 100, "koordinator.sh/gpu-memory-ratio": 100}


def machine(name: str, policy: str) -> list[Object]:
    """A Node with its Device and its NodeResourceTopology."""
    room = {"cpu": CPUS, "memory": f"{GIB}Gi", "pods": 110, "koordinator.sh/gpu": 100 * GPUS}
    cards = [
        {
            "type": "gpu",
            "id": f"GPU-{name}-{minor}",
            "minor": minor,
            "health": True,
            "resources": _CARD | {"koordinator.sh/gpu-memory": f"{GPU_GIB}Gi"},
            "topology": {"socketID": minor // 4, "nodeID": minor // 4, "pcieID": str(minor // 2)},
        }
        for minor in range(GPUS)
    ]
    half = [{"name": "cpu", "allocatable": CPUS // 2}, {"name": "memory", "allocatable": f"{GIB // 2}Gi"}]
    return [
        {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": {HOST: name, "node.koordinator.sh/numa-topology-policy": policy}},
            "status": {"capacity": room, "allocatable": room},
        },
        {
            "apiVersion": "scheduling.koordinator.sh/v1alpha1",
            "kind": "Device",
            "metadata": {"name": name},
            "spec": {"devices": cards},
        },
        {
            "apiVersion": "topology.node.k8s.io/v1alpha1",
            "kind": "NodeResourceTopology",
            "metadata": {"name": name, "annotations": {"node.koordinator.sh/cpu-topology": _CPU_TOPOLOGY}},
            "zones": [{"name": f"node-{zone}", "type": "Node", "resources": half} for zone in (0, 1)],
        },
    ]


def deployments(rng: random.Random, pods: int, sizes: Sequence[int]) -> list[Object]:
    """Whole GPUs come first, since shares go to the emptiest card and would leave none whole."""
    apps: list[Object] = []
    while pods:
        replicas = min(pods, rng.choice(sizes))
        requests = {
            "cpu": rng.choice([2, 4, 4, 6, 8, 12, 16]),
            "memory": f"{rng.randrange(4, 97)}Gi",
            "koordinator.sh/gpu": rng.choice([10, 10, 20, 20, 25, 25, 25, 30, 30, 50, 50, 50, 100, 100, 200]),
        }
        spec = {"containers": [{"name": "main", "image": "app:1", "resources": {"limits": requests}}]}
        apps.append(workload("Deployment", f"app-{len(apps):05}", spec, replicas=replicas))
        apps[-1]["spec"]["template"]["metadata"]["labels"]["koordinator.sh/qosClass"] = "LSR"
        pods -= replicas
    return sorted(apps, key=lambda app: _limits(app)["koordinator.sh/gpu"] < 100)


def _limits(app: Object) -> Object:
    return app["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]


def request(scale: float = 1.0, *, sizes: Sequence[int] = (2, 3, 5, 10, 30), policy: str = "SingleNUMANode") -> Object:
    """About a thousand small Deployments of varied sizes, which leave nearly every node in a state of its own."""
    snapshot = [each for index in range(round(1000 * scale)) for each in machine(f"gpu-{index:04}", policy)]
    apps = deployments(random.Random(7), round(10_000 * scale), sizes)
    return {"kind": "apps", "scheduler": "koordinator", "snapshot": snapshot, "apps": apps}


def few_deployments(scale: float = 1.0) -> Object:
    """The same number of pods in ten Deployments."""
    return request(scale, sizes=[max(1, round(1000 * scale))])
