"""Seeded benchmark requests, the same for kubefit and for its peers.

    python -m benchmarks.workloads spread --scale 0.1 > request.json

At scale 1 the cluster has 5,000 nodes, Kubernetes' documented limit. Nodes and pods scale together.
"""

import argparse
import json
import random
import sys
from collections.abc import Callable
from typing import Any

Object = dict[str, Any]

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
ZONES = ["zone-a", "zone-b", "zone-c"]
SHAPES = [(16, 64), (32, 64), (32, 256), (64, 256)]  # cores, GiB


def node(rng: random.Random, index: int) -> Object:
    name, (cores, gib) = f"node-{index:05}", rng.choice(SHAPES)
    pool = "batch" if index % 10 == 0 else "general"
    room = {"cpu": str(cores), "memory": f"{gib}Gi", "ephemeral-storage": "500Gi", "pods": "110"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOST: name, ZONE: ZONES[index % 3], "pool": pool}},
        "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
    }


def nodes(rng: random.Random, count: float) -> list[Object]:
    return [node(rng, index) for index in range(round(count))]


def pod_spec(millicores: int, mib: int) -> Object:
    requests = {"cpu": f"{millicores}m", "memory": f"{mib}Mi"}
    return {"containers": [{"name": "main", "image": "app:1", "resources": {"requests": requests}}]}


def pod(name: str, spec: Object) -> Object:
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "default"}, "spec": spec}


def workload(kind: str, name: str, spec: Object, **fields: int) -> Object:
    template = {"metadata": {"labels": {"app": name}}, "spec": spec}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": "default"},
        "spec": {**fields, "selector": {"matchLabels": {"app": name}}, "template": template},
    }


def deployments(rng: random.Random, pods: float) -> list[Object]:
    apps: list[Object] = []
    left = round(pods)
    while left:
        replicas = min(left, rng.choice([2, 3, 5, 10, 20, 50, 100, 200]))
        spec = pod_spec(rng.choice([100, 250, 500, 1000, 2000]), rng.choice([256, 512, 1024, 2048, 4096]))
        apps.append(workload("Deployment", f"app-{len(apps):05}", spec, replicas=replicas))
        left -= replicas
    return apps


def spread(rng: random.Random, scale: float) -> Object:
    """150,000 pods of ordinary Deployments, which the scheduler spreads by default."""
    return {"kind": "apps", "snapshot": nodes(rng, 5000 * scale), "apps": deployments(rng, 150_000 * scale)}


def affinity(rng: random.Random, scale: float) -> Object:
    """50,000 pods, each with a hard zone spread, host anti-affinity or a preferred neighbour."""
    snapshot, apps = nodes(rng, 5000 * scale), deployments(rng, 50_000 * scale)
    for index, app in enumerate(apps):
        spec, own = app["spec"]["template"]["spec"], app["spec"]["selector"]
        if index % 3 == 0:
            rule = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": own}
            spec["topologySpreadConstraints"] = [rule]
        elif index % 3 == 1:
            terms = [{"topologyKey": HOST, "labelSelector": own}]
            spec["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
        else:
            term = {"topologyKey": HOST, "labelSelector": apps[index - 1]["spec"]["selector"]}
            terms = [{"weight": 50, "podAffinityTerm": term}]
            spec["affinity"] = {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}
            spec["nodeSelector"] = {"pool": "general"}
    return {"kind": "apps", "snapshot": snapshot, "apps": apps}


def distinct(rng: random.Random, scale: float) -> Object:
    """20,000 bare pods of sizes that hardly ever repeat."""
    count = round(20_000 * scale)
    apps = [pod(f"pod-{i:06}", pod_spec(rng.randint(50, 4000), rng.randint(64, 8192))) for i in range(count)]
    return {"kind": "apps", "snapshot": nodes(rng, 5000 * scale), "apps": apps}


def fill(rng: random.Random, scale: float) -> Object:
    """How many copies of one pod fit: about 90,000."""
    return {"kind": "capacity", "snapshot": nodes(rng, 5000 * scale), "apps": [pod("probe", pod_spec(2000, 4096))]}


def busy(rng: random.Random, scale: float) -> Object:
    """A small question on a cluster that already runs 150,000 pods."""
    machines, running = nodes(rng, 5000 * scale), deployments(rng, 150_000 * scale)
    snapshot = machines + running
    for app in running:
        name, template = app["metadata"]["name"], app["spec"]["template"]
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{name}-5d9c", "uid": name, "controller": True}
        for replica in range(app["spec"]["replicas"]):
            host = machines[len(snapshot) % len(machines)]["metadata"]["name"]
            bound = pod(f"{name}-5d9c-{replica}", {**template["spec"], "nodeName": host})
            bound["metadata"] |= {"labels": template["metadata"]["labels"], "ownerReferences": [owner]}
            snapshot.append({**bound, "status": {"phase": "Running"}})
    return {
        "kind": "apps",
        "snapshot": snapshot,
        "apps": [workload("Deployment", "new", pod_spec(500, 1024), replicas=20)],
    }


def predict(rng: random.Random, scale: float) -> Object:
    """The cheapest nodes, of three priced types, for 20,000 pods and two DaemonSets."""
    daemons = [workload("DaemonSet", name, pod_spec(200, 256)) for name in ("logs", "metrics")]
    types = [("compute", 32, 64, 1.36), ("general", 16, 64, 0.77), ("memory", 32, 256, 2.02)]
    groups = [
        {"name": name, "resources": {"cpu": str(cores), "memory": f"{gib}Gi"}, "zones": ZONES, "price": price}
        for name, cores, gib, price in types
    ]
    return {"kind": "prediction", "snapshot": daemons, "apps": deployments(rng, 20_000 * scale), "nodeGroups": groups}


WORKLOADS: dict[str, Callable[[random.Random, float], Object]] = {
    make.__name__: make for make in (spread, affinity, distinct, fill, busy, predict)
}


def request(name: str, scale: float = 1.0, seed: int = 0) -> Object:
    return WORKLOADS[name](random.Random(seed), scale)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=WORKLOADS)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    json.dump(request(args.name, args.scale, args.seed), sys.stdout)
