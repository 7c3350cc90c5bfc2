"""What holds for any request, checked from the report alone by rules written out again here."""

from collections import Counter, defaultdict

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.builders import HOST, ZONE, container, deploy, node, running, workload

TAINT = {"key": "special", "effect": "NoSchedule"}

machines = st.fixed_dictionaries(
    {
        "cpu": st.integers(1, 8),
        "gib": st.integers(1, 8),
        "pods": st.integers(1, 8),
        "zone": st.sampled_from("abc"),
        "ssd": st.booleans(),
        "closed": st.sampled_from([None, None, None, "taint", "cordon"]),
    }
)
services = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(["Deployment", "Deployment", "StatefulSet", "ReplicaSet"]),
        "replicas": st.integers(1, 9),
        "cpu": st.sampled_from([0, 300, 1000, 2500]),
        "mib": st.sampled_from([0, 300, 2048]),
        "priority": st.integers(0, 2),
        "rules": st.sets(st.sampled_from(["ssd", "tolerant", "port", "apart", "spread", "near"]), max_size=3),
    }
)
requests = st.fixed_dictionaries(
    {
        "machines": st.lists(machines, min_size=1, max_size=7),
        "existing": st.lists(services, max_size=2),
        "new": st.lists(services, min_size=1, max_size=4),
        "seed": st.integers(0, 3),
        "order": st.sampled_from(["given", "largest-first", "shuffled"]),
        "scheduler": st.sampled_from(["default", "binpack"]),
    }
)


def as_node(index, machine):
    closed = {"taint": {"taints": [TAINT]}, "cordon": {"unschedulable": True}, None: {}}[machine["closed"]]
    labels = {"disk": "ssd" if machine["ssd"] else "hdd"}
    return node(
        f"n{index}",
        machine["cpu"],
        f"{machine['gib']}Gi",
        machine["pods"],
        zone=machine["zone"],
        labels=labels,
        **closed,
    )


def as_workload(name, service):
    rules, own = service["rules"], {"matchLabels": {"app": name}}
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    ports = [{"containerPort": 80, "hostPort": 80}] if "port" in rules else []
    spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": own}
    return workload(
        service["kind"],
        name,
        service["replicas"],
        containers=[container("main", f"{service['cpu']}m", f"{service['mib']}Mi", ports=ports)],
        priority=service["priority"],
        nodeSelector={"disk": "ssd"} if "ssd" in rules else {},
        tolerations=[TAINT] if "tolerant" in rules else [],
        topologySpreadConstraints=[spread] if "spread" in rules else [],
        affinity={
            "podAntiAffinity": {required: [{"topologyKey": HOST, "labelSelector": own}] if "apart" in rules else []},
            "podAffinity": {required: [{"topologyKey": ZONE, "labelSelector": own}] if "near" in rules else []},
        },
    )


def answer(request):
    snapshot = [as_node(index, machine) for index, machine in enumerate(request["machines"])]
    snapshot += [
        each for n, service in enumerate(request["existing"]) for each in running(as_workload(f"old{n}", service))
    ]
    apps = [as_workload(f"new{n}", service) for n, service in enumerate(request["new"])]
    return deploy(snapshot, apps, seed=request["seed"], order=request["order"], scheduler=request["scheduler"])


def check_placement(service, machine, neighbours, zone_counts):
    """`neighbours` are the services of the pods already on the node, and `zone_counts` is of this service's pods."""
    rules, together = service["rules"], [*neighbours, service]
    assert sum(each["cpu"] for each in together) <= machine["cpu"] * 1000
    assert sum(each["mib"] for each in together) <= machine["gib"] * 1024
    assert len(together) <= machine["pods"]
    assert sum("port" in each["rules"] for each in together) <= 1
    assert machine["closed"] is None or (machine["closed"] == "taint" and "tolerant" in rules)
    assert machine["ssd"] or "ssd" not in rules
    assert "apart" not in rules or not any(each is service for each in neighbours)
    assert "near" not in rules or zone_counts[machine["zone"]] or not any(zone_counts.values())
    assert "spread" not in rules or zone_counts[machine["zone"]] == min(zone_counts.values())


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(requests)
def test_no_node_is_overcommitted_and_no_hard_rule_is_broken(request_):
    report = answer(request_)
    by_name = {f"n{index}": machine for index, machine in enumerate(request_["machines"])}
    named = {
        f"{age}{n}": dict(each)
        for age, key in (("old", "existing"), ("new", "new"))
        for n, each in enumerate(request_[key])
    }
    on_node, evictions = defaultdict(dict), list(report["preempted"])
    for placement in report["placements"]:
        while evictions and evictions[0]["by"] == placement["pod"] and evictions[0]["from"] == placement["node"]:
            victim = on_node[placement["node"]].pop(evictions.pop(0)["pod"])
            assert victim["priority"] < named[placement["workload"].rpartition("/")[2]]["priority"]
        service = named[placement["workload"].rpartition("/")[2]]
        zone_counts = Counter()
        for name, machine in by_name.items():
            if machine["ssd"] or "ssd" not in service["rules"]:
                zone_counts[machine["zone"]] += sum(each is service for each in on_node[name].values())
        check_placement(service, by_name[placement["node"]], list(on_node[placement["node"]].values()), zone_counts)
        on_node[placement["node"]][placement["pod"]] = service

    assert evictions == []
    for each in report["nodes"]:
        assert each["utilization"]["cpu"]["after"] == sum(service["cpu"] for service in on_node[each["name"]].values())
    for each in report["workloads"]:
        assert each["placed"] == sum(
            service is named[each["name"]] for pods in on_node.values() for service in pods.values()
        )
        assert (each["message"] is None) == (each["placed"] == each["desired"])


@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(requests)
def test_the_same_request_gives_the_same_report(request_):
    assert answer(request_) | {"timings": None} == answer(request_) | {"timings": None}
