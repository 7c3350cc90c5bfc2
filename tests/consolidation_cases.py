"""Small random clusters to consolidate, and the best plan for each by exhaustive search with `drain`."""

import itertools
from random import Random
from unittest.mock import patch

from tests.builders import HOST, ZONE, ask, daemon_set, deployment, manifest, node, running

TYPES = {"small": (2, "8Gi", 0.11), "medium": (4, "16Gi", 0.2), "large": (8, "16Gi", 0.35)}
ZONES = ["a", "b"]


def random_request(seed, most_nodes):
    rng = Random(seed)
    types = {f"n{index}": rng.choice(list(TYPES)) for index in range(rng.randint(3, most_nodes))}
    pools = {name: rng.choice("xxy") for name in types}
    snapshot = [
        node(
            name,
            *TYPES[own][:2],
            zone=ZONES[index % 2],
            labels={"node.kubernetes.io/instance-type": own, "pool": pools[name]},
            unschedulable=rng.random() < 0.05,
        )
        for index, (name, own) in enumerate(types.items())
    ]
    free = {name: 1000 * TYPES[own][0] - 100 for name, own in types.items()}
    snapshot += running(daemon_set(cpu="100m", priority=1000), *types)
    snapshot += running(deployment("anywhere", 1, "10m"), "n0")  # With it, `maxUtilization` counts every open node.
    free["n0"] -= 10
    for index in range(rng.randint(2, 6)):
        name, cpu, rules = f"w{index}", rng.choice([300, 500, 900, 1400, 2500]), _rules(rng, f"w{index}")
        homes = []
        for _ in range(rng.randint(1, 3)):
            pool = rules.get("nodeSelector", {}).get("pool")
            able = [own for own in types if free[own] >= cpu and own not in homes and pool in (None, pools[own])]
            if able:
                homes.append(rng.choice(able))
                free[homes[-1]] -= cpu
        snapshot += running(deployment(name, len(homes), f"{cpu}m", "1Gi", **rules), *homes)
    snapshot.append(manifest("PriorityClass", "high", value=5))
    request = {"kind": "consolidate", "snapshot": snapshot}
    if is_priced := rng.random() < 0.7:
        request["prices"] = {name: own[2] for name, own in TYPES.items()}
    if rng.random() < 0.4:
        cpu = rng.choice([2, 4, 6])
        group = {"name": "new", "resources": {"cpu": str(cpu), "memory": "16Gi"}, "zones": ZONES, "max": 3}
        request["nodeGroups"] = [group | {"labels": {"pool": "x"}} | ({"price": 0.04 * cpu} if is_priced else {})]
    if rng.random() < 0.25:
        request["maxUtilization"] = {"cpu": rng.choice([0.6, 0.8])}
    elif rng.random() < 0.3:
        request["survive"] = rng.choice(["node", "zone"])
    elif rng.random() < 0.2:
        request["whatIf"] = {"growth": 1.5}
    return request


def _rules(rng, name):
    selector = {"labelSelector": {"matchLabels": {"app": name}}}
    apart = {"requiredDuringSchedulingIgnoredDuringExecution": [selector | {"topologyKey": HOST}]}
    spread = selector | {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    return rng.choice(
        [
            {},
            {},
            {"nodeSelector": {"pool": rng.choice("xy")}},
            {"affinity": {"podAntiAffinity": apart}},
            {"topologySpreadConstraints": [spread]},
            {"priority": 5, "priorityClassName": "high"},
        ]
    )


@patch("kubefit.simulator.emulators.drain.advise", lambda *_: None)  # Advice takes most of a failing drain's time.
def holds(request, remove, added):
    """Check a plan without the code of `consolidate`: by a drain, and then by questions about what that leaves."""
    groups = [group | {"count": added} for group in request.get("nodeGroups", ())]
    common = {"nodeGroups": groups, "whatIf": request.get("whatIf", {})}
    if remove:
        report = ask("drain", request["snapshot"], nodes=list(remove), mode="remove", **common)
    else:
        report = ask("apps", request["snapshot"], [manifest("ConfigMap", "nothing")], **common)
    if not report["fits"]:
        return False
    if share := request.get("maxUtilization", {}).get("cpu"):
        closed = {own["metadata"]["name"] for own in request["snapshot"] if own.get("spec", {}).get("unschedulable")}
        use = [own["utilization"]["cpu"] for own in report["nodes"] if own["name"] not in closed]
        return sum(own["after"] for own in use) <= share * sum(own["allocatable"] for own in use) + 1e-6
    if each := request.get("survive"):
        return bool(report["nodes"]) and ask("drain", _after(request, report), each=each, mode="outage")["fits"]
    return True


def _after(request, report):
    """Return the snapshot of the cluster that a drain leaves."""
    remaining = {own["name"] for own in report["nodes"]}
    moved = {own["pod"].partition("/")[2]: own["node"] for own in report["placements"]}
    objects = [
        node(own["name"], request["nodeGroups"][0]["resources"]["cpu"], zone=own["zone"], labels={"pool": "x"})
        for own in report["nodes"]
        if own["group"]
    ]
    for item in request["snapshot"]:
        name = item["metadata"]["name"]
        if item["kind"] == "Pod" and name in moved:
            objects.append(item | {"spec": item["spec"] | {"nodeName": moved[name]}})
        elif item["kind"] not in ("Node", "Pod") or item["spec"].get("nodeName", name) in remaining:
            objects.append(item)
    return objects


def plans_by_cost(request):
    """Return every plan as its cost, the nodes that remain, the nodes to remove and the number to add."""
    prices, group = request.get("prices"), request.get("nodeGroups", [{"max": 0}])[0]
    nodes = {
        own["metadata"]["name"]: prices[own["metadata"]["labels"]["node.kubernetes.io/instance-type"]] if prices else 1
        for own in request["snapshot"]
        if own["kind"] == "Node"
    }
    return sorted(
        (
            round(sum(price for name, price in nodes.items() if name not in gone) + added * group.get("price", 1), 9),
            len(nodes) - size + added,
            gone,
            added,
        )
        for size in range(len(nodes) + 1)
        for gone in itertools.combinations(nodes, size)
        for added in range(group["max"] + 1)
    )


def best(request):
    """Return the lowest cost and the fewest nodes of the plans that hold, or None if none does."""
    plans = plans_by_cost(request)
    cheapest = next((plan for plan in plans if holds(request, *plan[2:])), None)
    if cheapest is None:
        return None
    fewer = (plan[1] for plan in plans if plan > cheapest and plan[1] < cheapest[1] and holds(request, *plan[2:]))
    return cheapest[0], min(fewer, default=cheapest[1])


def cost_and_bound(report):
    plan = report["consolidate"]
    if plan["costAfter"] is None:
        return len(report["nodes"]), plan["lowerBound"]["total"]
    return plan["costAfter"], plan["lowerBound"]["cost"]
