"""The shortcuts are honest: what a cycle says of each replica is what a fresh cycle would say from the same state."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from kubefit.scheduling import kernels
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework.scheduler import Scheduler
from kubefit.scheduling.objects.quantity import parse_quantity
from kubefit.scheduling.objects.volumes import Resources
from kubefit.simulator.emulators import prepare
from tests.builders import HOST, ZONE, deploy, deployment, node, pod
from tests.conformance.generation.families import FAMILIES, generate

REPLICAS = 10
SIZES = [{}, {"cpu": "0"}, {"cpu": "300m"}, {"cpu": "1", "memory": "1Gi"}, {"cpu": "64"}, {"nvidia.com/gpu": "1"}]


def resized(template, requests):
    """Pods that differ only in size share a cycle too."""
    resources = Resources({name: parse_quantity(text) for name, text in requests.items()})
    return template.with_spec(containers=tuple(replace(each, resources=resources) for each in template.spec.containers))


def rebuilt(cluster):
    """The same state, with no index or ledger carried over."""
    twin = Cluster(cluster.nodes.nodes)
    twin.objects = cluster.objects.fork()
    for each, position in cluster.bound_pods():
        twin.add_pod(each, position)
    return twin


def started(case):
    """A settled control plane, and the case's pods as its API server has them."""
    pods = [step["pod"] for step in case["steps"]]
    request = {"kind": "apps", "snapshot": case["snapshot"], "apps": pods, "scheduler": case.get("scheduler")}
    context = prepare(request).question.context
    plane = context.settled(seed=0)
    plane.apply(context.apps.objects)
    return plane, [new for controller in context.apps.controllers(plane.server) for new in controller.reconcile()]


def in_runs(pods, sizes):
    for first in pods:
        for index in range(REPLICAS):
            template = first.template if index < REPLICAS // 2 else resized(first.template, sizes.choice(SIZES))
            yield replace(first, name=f"{first.name}-{index}", template=template)


def interleaved(pods, turns):
    replicas = [replace(first, name=f"{first.name}-{index}") for first in pods[:6] for index in range(REPLICAS)]
    return turns.sample(replicas, len(replicas))


def outcomes(case, arrival):
    """Each replica's outcome from a shared cycle, beside the one from a fresh cycle."""
    plane, pods = started(case)
    for replica in arrival(pods, random.Random(case["name"])):
        # Victims must not tie on their start time, or there would be more than one right answer.
        replica = replace(replica, start_time=f"2030 {plane.cluster.version:06}")
        fresh = Scheduler(rebuilt(plane.cluster), plane.settings.profiles).schedule(replica, explained=True)
        yield plane.scheduler.schedule(replica, explained=True), fresh


@pytest.mark.parametrize("arrival", [in_runs, interleaved])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_replica_lands_where_a_fresh_cycle_ranks_first(family, arrival):
    seen = Counter()
    for number in range(4):
        for shared, fresh in outcomes(generate(family, "batches", number), arrival):
            assert shared.explanation == fresh.explanation
            assert shared.failure == fresh.failure
            assert shared.victims == fresh.victims
            totals = {name: sum(scores.values()) for name, scores in fresh.explanation.scores.items()}
            if totals:
                assert totals[shared.pod.node] == max(totals.values())
            seen.update(scored=bool(totals), refused=bool(shared.failure), preempted=bool(shared.victims))
    assert seen["scored"] > 0 < seen["refused"]
    assert seen["preempted"] or family != "preemption"


@pytest.mark.parametrize("family", ["spread", "affinity", "preemption"])
def test_counts_that_follow_each_change_are_those_of_a_fresh_count(family, monkeypatch):
    def decisions():
        cases = (generate(family, "followed", number) for number in range(3))
        return [(own.pod.node, own.explanation) for case in cases for own, _ in outcomes(case, interleaved)]

    counted_afresh = decisions()
    monkeypatch.setattr("kubefit.scheduling.plugins.selected_pods._MOST_GROUPS", -1)
    assert decisions() == counted_afresh


def tenant_pod(name, chance, **fields):
    """A pod that may keep away from the pods of all other tenants."""
    labels = {"tier": chance.choice("ab"), "tenant": chance.choice(["x", "y", "z", None])}
    term = {
        "topologyKey": chance.choice([HOST, ZONE]),
        "labelSelector": chance.choice([{}, {"matchLabels": {"tier": "a"}}]),
        "mismatchLabelKeys": ["tenant"],
    } | chance.choice([{}, {"namespaceSelector": {}}])
    away = {"requiredDuringSchedulingIgnoredDuringExecution": [term] * chance.randrange(3)}
    fields |= {"labels": {key: value for key, value in labels.items() if value}, "namespace": chance.choice("pq")}
    return pod(name, cpu="1", affinity={"podAntiAffinity": away}, **fields)


@pytest.mark.parametrize("most_groups", [-1, 32])
def test_terms_that_spare_their_own_group_decide_the_same_together_as_one_by_one(most_groups, monkeypatch):
    def decisions():
        for chance in map(random.Random, range(6)):
            nodes = [node(f"n{n}", 3, zone=f"z{n // 2}") for n in range(8)]
            running = [tenant_pod(f"old-{n}", chance, on=f"n{n}", priority=-1) for n in range(5)]
            steps = [{"pod": tenant_pod(f"new-{n}", chance)} for n in range(6)]
            for own, _ in outcomes({"name": "tenants", "snapshot": nodes + running, "steps": steps}, interleaved):
                yield own.pod.node, own.failure and own.failure.message, [victim.name for victim in own.victims]

    monkeypatch.setattr("kubefit.scheduling.plugins.selected_pods._MOST_GROUPS", most_groups)
    together = [*decisions()]
    assert all(map(any, zip(*together, strict=True)))
    monkeypatch.setattr("kubefit.scheduling.plugins.inter_pod_affinity.terms._spared_label", lambda *_: "")
    assert [*decisions()] == together


def test_a_host_port_that_another_workload_took_in_between_is_seen():
    apps = [deployment(name, 20, cpu="100m") for name in "ab"]
    for app in apps:
        app["spec"]["template"]["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
    report = deploy([node(f"n{n}") for n in range(30)], apps, order="shuffled")
    assert sorted(Counter(each["node"] for each in report["placements"]).values()) == [1] * 30


def placed_one_by_one(plane, replicas):
    """Bind each replica from a cycle of its own, with the draws that the plane's scheduler would make."""
    scheduler = plane.scheduler.fork(plane.cluster.fork())
    for replica in replicas:
        scheduler = scheduler.fork(scheduler.cluster)
        yield scheduler.schedule(replica, preempt=False).pod.node


def assert_bulk_agrees(plane, pods, count):
    placed = 0
    for first in pods:
        replicas = [replace(first, name=f"{first.name}-{index}") for index in range(count)]
        expected = list(placed_one_by_one(plane, replicas))
        bound = plane.scheduler.schedule_replicas(replicas)
        assert [each.node for each in bound] == expected[: len(bound)]
        assert not bound or len(bound) == count or not expected[len(bound)]
        placed += len(bound)
    assert (plane.cluster.requested == rebuilt(plane.cluster).requested).all()
    return placed


@pytest.mark.parametrize("family", ["resources", "selection", "spread", "affinity", "mixed", "profiles"])
def test_replicas_in_bulk_land_where_they_would_one_by_one(family):
    assert sum(assert_bulk_agrees(*started(generate(family, "bulk", number)), REPLICAS) for number in range(4))


@pytest.mark.parametrize("zones", [3, 100])
def test_bulk_agrees_over_many_blocks_of_nodes_as_they_fill(zones):
    kernels.warm()
    nodes = [node(f"n{n}", 2 + n % 3, "8Gi", zone=None if n % 11 == 0 else f"z{n % zones}") for n in range(200)]
    own = {"matchLabels": {"app": "apart"}}
    terms = [{"topologyKey": "kubernetes.io/hostname", "labelSelector": own}]
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    apps = [deployment("apart", 1, cpu="300m", affinity=apart), deployment("spread", 1, cpu="900m")]
    plane, pods = started({"snapshot": nodes, "steps": [{"pod": app} for app in apps]})
    assert 600 < assert_bulk_agrees(plane, pods, 650) < 850


def test_compiled_and_interpreted_kernels_agree(monkeypatch):
    """On enough nodes for several blocks, and with a last block that is not full."""
    nodes = [node(f"n{n}", 2 + n % 7, f"{8 + n % 5}Gi", zone=None if n % 11 == 0 else f"z{n % 3}") for n in range(600)]
    terms = [{"weight": 7, "podAffinityTerm": {"topologyKey": "topology.kubernetes.io/zone", "labelSelector": {}}}]
    near = {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}
    apps = [deployment(replicas=5, cpu=3, memory="1Gi", affinity=near), pod(cpu="700m")]

    kernels.warm()
    compiled = deploy(nodes, apps, explain=True)
    for each in kernels._Kernel.registered:
        monkeypatch.setattr(each, "run", each.source)
    assert deploy(nodes, apps, explain=True) | {"timings": None} == compiled | {"timings": None}
