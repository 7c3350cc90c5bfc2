"""10,000 pods with claims on 1,000 nodes of eight GPUs, which cannot hold them all: 20 Deployments, or bare pods."""

import random

from benchmarks.workloads import HOST, Object, pod, pod_spec, workload

DRIVER = "gpu.nvidia.com"
_DEPLOYMENTS = 20
_MODELS = [("NVIDIA L4", 24), ("NVIDIA A100", 40), ("NVIDIA H100", 80)]  # name, GiB
_ABOUT, _MEMORY = f"device.attributes['{DRIVER}']", f"device.capacity['{DRIVER}'].memory"
_CLAIMS = {  # name: count, selector
    "any": (1, None),
    "large": (1, f"{_MEMORY}.compareTo(quantity('40Gi')) >= 0"),
    "small": (1, f"{_ABOUT}.productName.lowerAscii().matches('l4|a100')"),
    "pair": (2, None),
}


def request(scale: float = 1.0, *, bare: bool = False) -> Object:
    rng, pods = random.Random(1), round(10_000 * scale)
    snapshot = [_resource("DeviceClass", DRIVER, _where(f"device.driver == '{DRIVER}' && {_ABOUT}.type == 'gpu'"))]
    snapshot += [_template(name, *claim) for name, claim in _CLAIMS.items()]
    for index in range(round(1_000 * scale)):
        snapshot += _node(f"node-{index:04}", *rng.choice(_MODELS))
    apps = []
    for index in range(pods if bare else _DEPLOYMENTS):
        spec = pod_spec(rng.randrange(500, 8_001, 250), rng.randrange(1_024, 16_385, 512))
        (name,) = rng.choices(list(_CLAIMS), (5, 2, 2, 1))
        spec["resourceClaims"] = [{"name": "gpu", "resourceClaimTemplateName": name}]
        if bare:
            apps.append(pod(f"job-{index}", spec))
        else:
            apps.append(workload("Deployment", f"model-{index}", spec, replicas=pods // _DEPLOYMENTS))
    return {"kind": "apps", "snapshot": snapshot, "apps": apps}


def _resource(kind: str, name: str, spec: Object) -> Object:
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def _where(expression: str | None) -> Object:
    return {"selectors": [{"cel": {"expression": expression}}]} if expression else {}


def _template(name: str, count: int, selector: str | None) -> Object:
    exactly = {"deviceClassName": DRIVER, "count": count, **_where(selector)}
    constraints = [{"matchAttribute": "resource.kubernetes.io/pcieRoot"}] if count > 1 else []
    devices = {"requests": [{"name": "gpu", "exactly": exactly}], "constraints": constraints}
    return _resource("ResourceClaimTemplate", name, {"spec": {"devices": devices}})


def _node(name: str, model: str, gib: int) -> list[Object]:
    room = {"cpu": "96", "memory": "512Gi", "pods": "110"}
    status = {"capacity": room, "allocatable": room}
    devices = []
    for index in range(8):
        about = {"type": "gpu", "uuid": f"GPU-{name}-{index}", "productName": model}
        about["resource.kubernetes.io/pcieRoot"] = f"pci0000:{index // 4}0"
        attributes = {key: {"string": value} for key, value in about.items()}
        devices.append(
            {"name": f"gpu-{index}", "attributes": attributes, "capacity": {"memory": {"value": f"{gib}Gi"}}}
        )
    pool = {"name": name, "generation": 1, "resourceSliceCount": 1}
    return [
        {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {HOST: name}}, "status": status},
        _resource("ResourceSlice", name, {"driver": DRIVER, "nodeName": name, "pool": pool, "devices": devices}),
    ]
