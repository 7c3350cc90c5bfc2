"""Predictions for 20,000 pods at scale 1, with one node group and with groups that differ in each way that matters."""

import random
from collections.abc import Callable
from typing import Any

from benchmarks import workloads
from benchmarks.workloads import ZONE, ZONES

Object = dict[str, Any]

GPU = "nvidia.com/gpu"


def predict(scale: float) -> Object:
    """Three priced types that differ only in shape."""
    return workloads.request("predict", scale)


def largest_first(scale: float) -> Object:
    return predict(scale) | {"order": "largest-first"}


def one_group(scale: float) -> Object:
    request = predict(scale)
    return request | {"nodeGroups": [group for group in request["nodeGroups"] if group["name"] == "general"]}


def by_taint(scale: float) -> Object:
    """Spot nodes cost a third as much, and two Deployments in five tolerate them."""
    request = predict(scale)
    spot = {"key": "spot", "effect": "NoSchedule"}
    for index, spec in enumerate(_pod_specs(request["apps"])):
        if index % 5 < 2:
            spec["tolerations"] = [spot | {"operator": "Exists"}]
    for spec in _pod_specs(request["snapshot"]):
        spec["tolerations"] = [{"operator": "Exists"}]
    compute, general, _ = request["nodeGroups"]
    cheap = general | {"name": "spot", "price": 0.26, "taints": [spot]}
    return request | {"nodeGroups": [compute, general, cheap]}


def by_zone(scale: float) -> Object:
    """A group and a price for each zone. A third of the Deployments must span all three, and a sixth stay in one."""
    request = predict(scale)
    for index, (app, spec) in enumerate(zip(request["apps"], _pod_specs(request["apps"]), strict=True)):
        if index % 3 == 0:
            rule = {"maxSkew": 1, "minDomains": 3, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
            spec["topologySpreadConstraints"] = [rule | {"labelSelector": app["spec"]["selector"]}]
        elif index % 6 == 1:
            spec["nodeSelector"] = {ZONE: ZONES[index // 6 % 3]}
    general = request["nodeGroups"][1]
    prices = dict(zip(ZONES, (0.77, 0.85, 0.92), strict=True))
    groups = [general | {"name": zone, "zones": [zone], "price": price} for zone, price in prices.items()]
    return request | {"nodeGroups": groups}


def by_gpu(scale: float) -> Object:
    """One Deployment in twenty asks for 1, 2 or 4 cards, and tainted nodes have 1, 4 or 8."""
    request, rng = predict(scale), random.Random(0)
    for spec in _pod_specs(request["apps"])[::20]:
        spec["containers"][0]["resources"]["limits"] = {GPU: rng.choice([1, 1, 2, 4])}
        spec["tolerations"] = [{"key": GPU, "operator": "Exists"}]
    for spec in _pod_specs(request["snapshot"]):
        spec["tolerations"] = [{"operator": "Exists"}]
    groups = [
        {
            "name": f"gpu{cards}",
            "resources": {"cpu": str(cores), "memory": f"{cores * 4}Gi", GPU: cards},
            "taints": [{"key": GPU, "effect": "NoSchedule"}],
            "zones": ZONES,
            "price": price,
        }
        for cards, cores, price in ((1, 4, 1.01), (4, 48, 5.67), (8, 96, 10.5))
    ]
    return request | {"nodeGroups": [*request["nodeGroups"][:2], *groups]}


def _pod_specs(manifests: list[Object]) -> list[Object]:
    return [each["spec"]["template"]["spec"] for each in manifests]


REQUESTS: dict[str, Callable[[float], Object]] = {
    "predict-one-group": one_group,
    "predict": predict,
    "predict-largest-first": largest_first,
    "predict-by-taint": by_taint,
    "predict-by-zone": by_zone,
    "predict-by-gpu": by_gpu,
}
