"""What holds on any cluster, tried on seeded ones that mix every feature."""

import json
import random
from collections import Counter

import pytest

from kubefit.scheduling.framework import Binding, Cycle
from kubefit.scheduling.objects.quantity import parse_quantity
from kubefit.scheduling.plugins.koordinator.bits import members
from kubefit.scheduling.plugins.koordinator.deviceshare.state import DeviceStates
from kubefit.scheduling.plugins.koordinator.numa import vectorized_fit
from kubefit.scheduling.plugins.koordinator.numa.cpus import parse_cpus
from kubefit.scheduling.plugins.koordinator.numa.state import NumaStates
from kubefit.scheduling.plugins.presets import profiles_for
from kubefit.simulator.manifests import read_manifests
from kubefit.simulator.snapshot import Snapshot
from tests.builders import deployment, pod, pod_spec
from tests.koordinator_builders import (
    DEVICES,
    GPU,
    LSR,
    MEMORY,
    NVIDIA,
    RDMA,
    STATUS,
    N,
    S,
    card,
    configured,
    machine,
    notes,
    place,
    reservation,
)

POLICIES = [None, "BestEffort", "Restricted", "SingleNUMANode"]


@pytest.fixture(autouse=True)
def _no_advice(monkeypatch):
    """It asks the question again dozens of times."""
    monkeypatch.setattr("kubefit.simulator.simulation.change.advise", lambda *arguments: None)


def some_machine(rng, name):
    zones, cpus = rng.choice([1, 2, 2, 2, 3]), rng.choice([8, 12])
    cards = [card(n, n % zones, pcie=n % 4, health=rng.random() > 0.1) for n in range(rng.choice([0, 2, 4, 6]))]
    cards += [card(n, n % zones, kind="rdma", pcie=n, vfs=2) for n in range(rng.randrange(3))]
    labels = {N + "cpu-bind-policy": rng.choice(["", "", "", "FullPCPUsOnly", "SpreadByPCPUs"])}
    ratio = {N + "resource-amplification-ratio": json.dumps({"cpu": rng.choice([1, 1, 1, 1.5])})}
    made = machine(name, cards, policy=rng.choice(POLICIES), zones=zones, cpus=cpus, labels=labels, annotations=ratio)
    made[1]["metadata"]["annotations"][N + "reservation"] = json.dumps({"reservedCPUs": rng.choice(["", "0", "0-1"])})
    return made


def some_pod(rng):
    """As arguments for a builder."""
    more = rng.choice([{}, {}, {GPU: 30}, {GPU: 50}, {NVIDIA: 1}, {NVIDIA: 2}, {MEMORY: "5Gi"}, {NVIDIA: 1, RDMA: 10}])
    bind = rng.choice(["preferredCPUBindPolicy", "requiredCPUBindPolicy"])
    annotations = notes(
        resource_spec={
            bind: rng.choice(["FullPCPUs", "SpreadByPCPUs"]),
            "preferredCPUExclusivePolicy": rng.choice(["", "PCPULevel", "NUMANodeLevel"]),
        },
        numa_topology_spec={"numaTopologyPolicy": rng.choice(["", "", "", *POLICIES[1:]])},
        device_allocate_hint={"rdma": {"vfSelector": {}}},
        device_joint_allocate={"deviceTypes": ["gpu", "rdma"], "requiredScope": rng.choice(["", "SamePCIe"])},
    )
    sizes = {"cpu": rng.choice([0, 1, 2, 2, 4, 10]), "memory": f"{rng.choice([1, 3, 7, 18])}Gi"}
    return sizes | {"more": more, "labels": rng.choice([LSR, LSR, {}]), "annotations": annotations}


def some_request(seed, *, reservations):
    rng = random.Random(seed)
    snapshot = [some_machine(rng, f"n{n}") for n in range(6)]
    for n in range(reservations):
        template = {"metadata": {"labels": LSR}, "spec": pod_spec(4, "8Gi", more=rng.choice([{}, {NVIDIA: 1}]))}
        policy = {"allocatePolicy": rng.choice(["Aligned", "Restricted"]), "allocateOnce": rng.random() < 0.5}
        policy["labels"] = {S + "reservation-order": str(rng.randrange(3))}
        snapshot.append(reservation(f"r{n}", owner=f"app{rng.randrange(3)}", template=template, **policy))
    apps = [deployment(f"app{n}", rng.randrange(1, 5), **some_pod(rng)) for n in range(14)]
    if reservations:
        demanding = deployment("app0", 4, 2, "1Gi", labels=LSR, annotations=notes(reservation_affinity={}))
        apps[:2] = demanding, deployment("app1", 4, 2, "1Gi", more=rng.choice([{}, {GPU: 30}]), labels=LSR)
    strategies = {"numaScoringStrategy": {"type": rng.choice(["LeastAllocated", "MostAllocated"])}}
    plugins = [*rng.sample(["NodeNUMAResource", "DeviceShare"], 2), "Reservation"]
    return {"snapshot": snapshot, "apps": apps, "scheduler": configured(*plugins, NodeNUMAResource=strategies)}


def decisions(request):
    report = place(**request, explain=True)
    return report["placements"], report["explanations"]


@pytest.mark.parametrize("seed", range(12))
def test_no_cpu_device_share_or_virtual_function_is_given_out_twice(seed):
    given = Counter()
    for placement in place(**some_request(seed, reservations=0))["placements"]:
        node, annotations = placement["node"], placement["annotations"]
        status = json.loads(annotations.get(STATUS, "{}"))
        given.update({(node, "cpu", cpu): 100 for cpu in members(parse_cpus(status.get("cpuset", "")))})
        for zone in status.get("numaNodeResources", ()):
            given[node, "zone", zone["node"]] += 100 * parse_quantity(zone["resources"].get("memory", 0)).value / 2**34
        for kind, entries in json.loads(annotations.get(DEVICES, "{}")).items():
            for entry in entries:
                for name, amount in entry["resources"].items():
                    percent = 100 / 2**34 if name == MEMORY else 1
                    given[node, kind, entry["minor"], name] += parse_quantity(amount).value * percent
                given.update({(node, "vf", vf["busID"]): 100 for vf in entry.get("extension", {}).get("vfs", ())})
    assert {"cpu", "gpu"} <= {key[1] for key in given}
    assert max(given.values()) <= 100


@pytest.mark.parametrize("seed", range(12))
def test_the_survey_agrees_with_the_rule_itself(seed, monkeypatch):
    request = some_request(seed, reservations=seed % 3)
    surveyed = decisions(request)
    monkeypatch.setattr(vectorized_fit, "_is_common", lambda terms, rules: False)
    assert decisions(request) == surveyed


@pytest.mark.parametrize("seed", range(12))
def test_replicas_that_share_a_cycle_fare_as_pods_with_their_own_do(seed, monkeypatch):
    request = some_request(seed, reservations=6)
    shared = decisions(request)
    monkeypatch.setattr(Cycle, "resume", lambda cycle, pod: False)
    assert decisions(request) == shared


@pytest.mark.parametrize("seed", range(6))
def test_unreserve_and_eviction_restore_the_state_exactly(seed):
    rng, profile, bound = random.Random(seed), profiles_for("koordinator").default, []
    manifests = [some_machine(rng, f"n{n}") for n in range(4)], reservation(on="n0"), reservation("r2", on="n1")
    pods = [pod(f"p{n}", **some_pod(rng)) for n in range(20)]
    for each in pods:
        each["metadata"]["labels"] = each["metadata"]["labels"] | {"app": "web"}
    cluster, _, pending, *_ = Snapshot.read(read_manifests([*manifests, pods], "snapshot")).state

    def state():
        codes = [cluster.ledger(kind).codes(cluster).tolist() for kind in (DeviceStates, NumaStates)]
        return codes, cluster.requested.tolist()

    for waiting in pending:
        before, cycle = state(), Cycle(cluster, profile, waiting, rng)
        if not cycle.feasible_count:
            continue
        binding = Binding(waiting, cycle.best_node())
        refused = any(plugin.reserve(cycle, binding) for plugin in cycle.at("reserve"))
        placed = binding.bound_pod(cluster.nodes.names[binding.node])
        for plugin in cycle.at("reserve"):
            plugin.unreserve(cycle, binding)
        assert (binding, state()) == (Binding(waiting, binding.node), before)
        if not refused:
            cluster.add_pod(placed, binding.node)
            bound.append((placed, before))
    assert any(placed.annotations.keys() & {DEVICES, STATUS} for placed, _ in bound)
    for placed, before in reversed(bound):
        cluster.remove_pod(placed)
        assert state() == before
