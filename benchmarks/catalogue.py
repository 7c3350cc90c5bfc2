"""Predictions over hundreds of EC2 types, beside the figures that Karpenter's scheduler gave for the same requests.

    python -m benchmarks.catalogue              # the table in docs/how-it-works/performance.md
    python -m benchmarks.catalogue --growing    # how the cost moves as types are added

Karpenter's figures hold only while these requests and the AWS table stay as they are.
"""

import argparse
import math
import random
import re
import time
from collections.abc import Iterator, Sequence
from itertools import accumulate, product
from typing import NamedTuple

from benchmarks.workloads import HOST, ZONE, Object, pod_spec, workload
from kubefit.scheduling import kernels
from kubefit.simulator.emulators import simulate
from kubefit.simulator.instance_types.catalogue import InstanceType, catalogue_of
from kubefit.simulator.instance_types.providers import AWS

_REGION = "us-east-1"
_ZONES = [_REGION + letter for letter in "abc"]
_CATEGORY = "karpenter.k8s.aws/instance-category"
_USUAL = re.compile(r"[cmr](5|5a|5d|6i|6id|6in|6a|7i|7a|8i|8a)\.\d*x?large")
_ORDERS = ("largest-first", "given")

# Values, and how often each is drawn.
_REPLICAS = (1, 2, 3, 5, 10, 20, 50, 100), (15, 20, 20, 15, 15, 8, 5, 2)
_MILLICORES = (100, 250, 500, 1000, 2000, 4000, 8000), (20, 25, 25, 17, 9, 3, 1)
_GIB_TO_A_CORE = (1, 2, 4, 8, 16), (15, 35, 30, 15, 5)


class Row(NamedTuple):
    pods: int
    shape: str
    types: str
    karpenter: str = ""


_ROWS = (
    Row(1000, "mixed", "to 32 cores", "37.22 in 0.6 s"),
    Row(5000, "mixed", "to 32 cores", "264.90 in 23 s"),
    Row(20_000, "plain", "to 32 cores", "821.08 in 133 s"),
    Row(1000, "mixed", "usual", "55.94 in 0.2 s"),
    Row(5000, "mixed", "usual", "390.02 in 2.2 s"),
    Row(1000, "mixed", "all"),
    Row(5000, "mixed", "all"),
    Row(20_000, "plain", "all"),
)


def node_groups(types: str) -> list[Object]:
    """Return groups for `all` priced types, for the `usual` c, m and r families, or for those `to 32 cores`."""
    chosen = [own for own in catalogue_of(AWS).types.values() if _REGION in own.prices]
    if types != "all":
        chosen = [own for own in chosen if _USUAL.fullmatch(own.name) and (types == "usual" or own.cpu <= 32)]
    return [_node_group(own) for own in chosen]


def _node_group(machine: InstanceType) -> Object:
    """Return the type with the allocatable amounts that Karpenter assumes, so that both pack the same nodes."""
    reserved_cpu = {1: 60, 2: 70}.get(machine.cpu, 70 + machine.cpu * 5 // 2)
    reserved_mib = math.ceil(0.075 * machine.memory_mib) + 355 + 11 * machine.max_pods
    return {
        "name": machine.name.replace(".", "-"),
        "resources": {
            "cpu": f"{1000 * machine.cpu - reserved_cpu}m",
            "memory": f"{max(machine.memory_mib - reserved_mib, 1)}Mi",
            "pods": machine.max_pods,
        },
        "labels": {"node.kubernetes.io/instance-type": machine.name, _CATEGORY: machine.name[0]},
        "zones": _ZONES,
        "price": machine.prices[_REGION],
    }


def request(pods: int, shape: str, groups: Sequence[Object], order: str = "given") -> Object:
    """Return a prediction for an empty cluster with three DaemonSets. Only a `mixed` one has placement rules."""
    agents = {"cni": pod_spec(50, 64), "proxy": pod_spec(100, 64), "logs": pod_spec(100, 256)}
    return {
        "kind": "prediction",
        "snapshot": [workload("DaemonSet", name, spec) for name, spec in agents.items()],
        "apps": list(_deployments(pods, with_rules=shape == "mixed")),
        "nodeGroups": list(groups),
        "order": order,
    }


def _deployments(pods: int, *, with_rules: bool) -> Iterator[Object]:
    rng = random.Random(pods)
    for index in range(pods):
        replicas, millicores, gib = (rng.choices(*odds)[0] for odds in (_REPLICAS, _MILLICORES, _GIB_TO_A_CORE))
        name, replicas = f"app-{index:04}", min(replicas, pods)
        rules = _rules(name, replicas, rng.random())
        spec = pod_spec(millicores, millicores * gib * 1024 // 1000) | (rules if with_rules else {})
        yield workload("Deployment", name, spec, replicas=replicas)
        if not (pods := pods - replicas):
            return


def _rules(app: str, replicas: int, percentile: float) -> Object:
    term = {"labelSelector": {"matchLabels": {"app": app}}}
    if percentile >= 0.9:
        return {"nodeSelector": {_CATEGORY: "c"} if percentile < 0.95 else {ZONE: _ZONES[0]}}
    if percentile < 0.25:
        even = term | {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
        return {"topologySpreadConstraints": [even]}
    apart = {"requiredDuringSchedulingIgnoredDuringExecution": [term | {"topologyKey": HOST}]}
    return {"affinity": {"podAntiAffinity": apart}} if percentile < 0.4 and replicas <= 10 else {}


def growing_costs(pods: int, order: str, sizes: Sequence[int], seed: int = 0) -> list[float]:
    """Return the costs with ever more of the usual types, added in a random order. With no plan, it is infinite."""
    groups = node_groups("usual")
    drawn = random.Random(f"{pods} {seed}").sample(range(len(groups)), len(groups))
    choices = ([groups[index] for index in sorted(drawn[:size])] for size in sizes)
    plans = (simulate(request(pods, "mixed", chosen, order))["prediction"] for chosen in choices)
    return [plan["cost"] if plan else math.inf for plan in plans]


def largest_rise(costs: Sequence[float]) -> float:
    """Return by what part a cost is above the lowest one before it, at the worst."""
    pairs = zip(costs, accumulate(costs, min), strict=True)
    return max((cost / lowest - 1 for cost, lowest in pairs if cost > lowest), default=0.0)


def _print_table(most_pods: int) -> None:
    # A worker has the kernels loaded. This first prediction imports the modules that hold them.
    simulate(request(20, "mixed", node_groups("usual")))
    kernels.warm()
    print("| Pods | Types | Karpenter | Lower bound | Largest first | In the given order |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for row in (row for row in _ROWS if row.pods <= most_pods):
        groups, cells, bound = node_groups(row.types), [], 0.0
        for order in _ORDERS:
            asked, started = request(row.pods, row.shape, groups, order), time.process_time()
            plan = simulate(asked)["prediction"]
            seconds, bound = time.process_time() - started, plan["lowerBound"]["cost"]
            cells.append(f"{plan['cost']:,.2f} (+{plan['cost'] / bound - 1:.1%}) in {seconds:.1f} s")
        cells = [f"{row.pods:,} `{row.shape}`", f"{len(groups):,}", row.karpenter, f"{bound:,.2f}", *cells]
        print("|", " | ".join(cells), "|", flush=True)


def _print_growing(most_pods: int) -> None:
    sizes = 10, 40, 100, 200, 300
    print("| Pods | Order |", *(f"{size} types |" for size in sizes), "Largest rise |")
    print("| --- | --- |", *["---: |"] * (len(sizes) + 1))
    for pods, order in product((pods for pods in (50, 200, 500, 1000, 2000) if pods <= most_pods), _ORDERS):
        costs = growing_costs(pods, order, sizes)
        cells = (f"{cost:.2f} |" for cost in costs)
        print(f"| {pods:,} | `{order}` |", *cells, f"{largest_rise(costs):.1%} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--growing", action="store_true", help="add types to the same question, a few at a time")
    parser.add_argument("--most-pods", type=int, default=20_000, help="leave out larger questions")
    options = parser.parse_args()
    (_print_growing if options.growing else _print_table)(options.most_pods)
