"""The shortcuts are honest: what a cycle says of each replica is what a fresh cycle would say from the same state."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from scheduling import kernels
from scheduling.cluster import Cluster
from scheduling.framework.scheduler import Scheduler
from scheduling.objects.quantity import parse_quantity
from scheduling.objects.volumes import Resources
from simulator.emulators import prepare
from tests.builders import deploy, deployment, node, pod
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


def batches(case):
    """Each replica's outcome from a shared cycle, beside the one from a fresh cycle."""
    pods = [step["pod"] for step in case["steps"]]
    request = {"kind": "apps", "snapshot": case["snapshot"], "apps": pods, "scheduler": case.get("scheduler")}
    context = prepare(request).question.context
    plane, sizes = context.settled(seed=0), random.Random(case["name"])
    plane.apply(context.apps.objects)
    for first in [new for controller in context.apps.controllers(plane.server) for new in controller.reconcile()]:
        for index in range(REPLICAS):
            # Victims must not tie on their start time, or there would be more than one right answer.
            replica = replace(first, name=f"{first.name}-{index}", start_time=f"2030 {plane.server.cluster.version:06}")
            if index >= REPLICAS // 2:
                replica = replace(replica, template=resized(first.template, sizes.choice(SIZES)))
            fresh = Scheduler(rebuilt(plane.server.cluster), context.profiles).schedule(replica, explained=True)
            yield plane.scheduler.schedule(replica, explained=True), fresh


@pytest.mark.parametrize("family", FAMILIES)
def test_each_replica_lands_where_a_fresh_cycle_ranks_first(family):
    seen = Counter()
    for number in range(4):
        for shared, fresh in batches(generate(family, "batches", number)):
            assert shared.explanation == fresh.explanation
            assert shared.failure == fresh.failure
            assert shared.victims == fresh.victims
            totals = {name: sum(scores.values()) for name, scores in fresh.explanation.scores.items()}
            if totals:
                assert totals[shared.pod.node] == max(totals.values())
            seen.update(scored=bool(totals), refused=bool(shared.failure), preempted=bool(shared.victims))
    assert seen["scored"] > 0 < seen["refused"]
    assert seen["preempted"] or family != "preemption"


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
