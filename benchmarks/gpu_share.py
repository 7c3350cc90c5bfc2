"""10,000 GPU-sharing pods on 1,000 nodes of eight cards: 20 Deployments, or bare pods that can share no work."""

import random

from benchmarks.workloads import HOST, Object, pod, pod_spec, workload

_DEPLOYMENTS = 20
_CARDS = [("T4", 16, 64), ("V100", 32, 96), ("A100", 40, 128)]  # model, GiB a card, cores


def request(scale: float = 1.0, *, bare: bool = False) -> Object:
    rng, pods = random.Random(1), round(10_000 * scale)
    snapshot = [_node(f"node-{index:04}", *rng.choice(_CARDS)) for index in range(round(1_000 * scale))]
    apps = []
    for index in range(pods if bare else _DEPLOYMENTS):
        spec = pod_spec(rng.randrange(500, 8_001, 250), rng.randrange(1_024, 16_385, 512))
        share = {
            "alibabacloud.com/gpu-mem": f"{rng.randrange(1_024, 14_337, 256)}Mi",
            "alibabacloud.com/gpu-count": rng.choice("1111111124"),
        }
        if bare:
            app = template = pod(f"job-{index}", spec)
        else:
            app = workload("Deployment", f"model-{index}", spec, replicas=pods // _DEPLOYMENTS)
            template = app["spec"]["template"]
        template["metadata"]["annotations"] = share
        apps.append(app)
    return {"kind": "apps", "snapshot": snapshot, "apps": apps, "scheduler": "open-simulator"}


def _node(name: str, model: str, gib: int, cores: int) -> Object:
    gpus = {"alibabacloud.com/gpu-count": "8", "alibabacloud.com/gpu-mem": f"{8 * gib}Gi"}
    room = {"cpu": str(cores), "memory": "512Gi", "pods": "110", **gpus}
    labels = {HOST: name, "alibabacloud.com/gpu-card-model": model}
    status = {"capacity": room, "allocatable": room}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status}
