"""Small random predictions, compared with trying every count.

    python -m benchmarks.exhaustive 1000

The search for the true best knows nothing of the planner: it asks one `apps` question for each mix, cheapest first.
"""

import argparse
import random
from collections import Counter
from itertools import product
from typing import Any

from kubefit.simulator.emulators import prepare, simulate
from tests.builders import HOST, ZONE, daemon_set, deployment, node, running, stateful_set

Object = dict[str, Any]

GPU = "nvidia.com/gpu"
_SHAPES = [(2, 8), (4, 8), (4, 16), (4, 32), (8, 16), (8, 32)]


def instance(seed: int, groups: int | None = None) -> Object:
    """Up to three nodes that are partly in use, up to five apps with rules of every sort, and two or three groups."""
    rng = random.Random(seed)
    snapshot = [node(f"old-{i}", 4, "16Gi", zone=rng.choice("ab")) for i in range(rng.choice([0, 0, 1, 2, 3]))]
    hosts = [each["metadata"]["name"] for each in snapshot]
    apps = [_app(rng, f"app-{index}") for index in range(rng.randint(1, 4))]
    if hosts:
        old = deployment("old", len(hosts), rng.choice([1, 2, 3]), "2Gi", priority=rng.choice([-5, 0, 0, 10]))
        snapshot += running(old, *hosts)
        if rng.random() < 0.3:
            apps.append(deployment("old", rng.randint(1, 5), rng.choice([1, 2]), "1Gi"))
    if rng.random() < 0.6:
        agent = daemon_set("agent", "300m", "512Mi", tolerations=rng.choice([[], [{"operator": "Exists"}]]))
        rng.choice([snapshot, snapshot, apps]).append(agent)
    return {
        "kind": "prediction",
        "snapshot": snapshot,
        "apps": apps,
        "nodeGroups": [_group(rng, index) for index in range(groups or rng.randint(2, 3))],
        "order": rng.choice(["given", "largest-first", "shuffled"]),
        "scheduler": rng.choice(["default", "default", "binpack"]),
        "seed": seed,
    }


def _app(rng: random.Random, name: str) -> Object:
    own = {"labelSelector": {"matchLabels": {"app": name}}}
    spread = own | {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    apart = {"requiredDuringSchedulingIgnoredDuringExecution": [own | {"topologyKey": HOST}]}
    rules = [
        {"topologySpreadConstraints": [spread | {"minDomains": rng.randint(1, 2)}]},
        {"affinity": {"podAntiAffinity": apart}},
        {"nodeSelector": {ZONE: rng.choice("ab")}},
        {"tolerations": [{"key": "spot", "operator": "Exists"}]},
        {"limits": {GPU: 1}},
        {"priority": 5},
    ]
    rule = rng.choice(rules) if rng.random() < 0.6 else {}
    cpu, memory = rng.choice(["250m", "500m", "1", "1500m", "2500m"]), rng.choice(["512Mi", "2Gi", "3Gi", "6Gi"])
    return rng.choice([deployment, deployment, stateful_set])(name, rng.randint(1, 6), cpu, memory, **rule)


def _group(rng: random.Random, index: int) -> Object:
    cores, gib = rng.choice(_SHAPES)
    cards, spot = rng.choice([0, 0, 2]), index > 0 and rng.random() < 0.3
    price = (cores * 0.03 + gib * 0.004 + cards * 0.2) * rng.uniform(0.8, 1.2) * (0.4 if spot else 1)
    return {
        "name": f"group{index}",
        "resources": {"cpu": cores, "memory": f"{gib}Gi", **({GPU: cards} if cards else {})},
        "zones": rng.choice([["a"], ["b"], ["a", "b"], ["b", "a", "c"]]),
        "taints": [{"key": "spot", "effect": "NoSchedule"}] if spot else [],
        "price": round(price, 3),
        "max": rng.randint(3, 5),
    }


def as_apps(request: Object, counts: dict[str, int]) -> Object:
    """The request that a user would send to check a plan."""
    groups = [group | {"count": counts[group["name"]]} for group in request["nodeGroups"]]
    kept = {name: value for name, value in request.items() if name not in ("maxUtilization", "survive")}
    return kept | {"kind": "apps", "nodeGroups": groups}


def true_best(request: Object) -> float | None:
    """The lowest cost at which the apps fit."""
    groups = request["nodeGroups"]
    mixes = product(*(range(group["max"] + 1) for group in groups))
    costs = {mix: round(sum(n * group["price"] for n, group in zip(mix, groups, strict=True)), 9) for mix in mixes}
    for mix in sorted(costs, key=costs.__getitem__):
        question = prepare(as_apps(request, {group["name"]: n for n, group in zip(mix, groups, strict=True)}))
        # A whole report would add advice, which takes far longer.
        if question.question.run(request["seed"], None).fits:
            return costs[mix]
    return None


def compare(seed: int) -> str:
    request = instance(seed)
    plan, best = simulate(request)["prediction"], true_best(request)
    if best is None:
        return "no plan exists, and none was given" if plan is None else "A PLAN THAT DOES NOT FIT"
    if plan is None:
        return "a plan exists, and none was found"
    if plan["lowerBound"]["cost"] > best:
        return "A BOUND ABOVE THE BEST"
    if plan["cost"] > best:
        return "the plan is not the best"
    return "the plan is the best, " + ("at the bound" if plan["lowerBound"]["cost"] == best else "above the bound")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("instances", type=int)
    for outcome, count in Counter(map(compare, range(parser.parse_args().instances))).most_common():
        print(f"{count:6}  {outcome}")
