"""What the gangs of all systems share, in every question."""

import math
from random import Random

import pytest

from tests import builders, dra_builders
from tests.builders import deployment, manifest, node, nodes_by_pod, placed, pod, running, stateful_set
from tests.gang_builders import SYSTEMS, gang, job, queue

TWO_NODES = [node("n1"), node("n2")]
SPARE = {"name": "spare", "resources": {"cpu": "4", "memory": "16Gi"}}
every_system = pytest.mark.parametrize("system", SYSTEMS)


def counts(report):
    return {each["name"]: each["placed"] for each in report["workloads"]}


@every_system
@pytest.mark.parametrize(
    ("minimum", "pods", "gets"),
    [
        pytest.param(4, 4, 4, id="all fit"),
        pytest.param(5, 5, 0, id="one too many"),
        pytest.param(3, 6, 4, id="past the minimum they go one by one"),
        pytest.param(3, 2, 0, id="too few pods exist"),
    ],
)
def test_a_gang_gets_its_minimum_or_nothing(ask, system, minimum, pods, gets):
    objects, joins = gang(system, minimum)
    report = ask("apps", TWO_NODES, [*objects, job("train", pods, 2, **joins)])
    assert (placed(report), report["fits"], report["complete"]) == (gets, gets == pods, True)


@every_system
def test_a_gang_of_two_workloads_says_how_far_it_got_and_gives_its_room_back(ask, system):
    objects, joins = gang(system, 5)
    apps = [*objects, job("lead", 1, 2, **joins), job("ranks", 4, 2, **joins), deployment("web", 2, 4)]
    report = ask("apps", TWO_NODES, apps)
    assert counts(report) == {"lead": 0, "ranks": 0, "web": 2}
    for workload in report["workloads"][:2]:
        figures = {"minimum": 5, "running": 0, "fitted": 4, "next": "default/ranks-3"}
        assert workload["gang"] == {"name": "default/train", "system": system, **figures}
    assert "default/ranks is in a gang of 5 with room for 4 and is short of cpu." in report["summary"]
    assert "gang" not in report["workloads"][2]


@every_system
@pytest.mark.parametrize(("minimum", "gets"), [(4, 4), (5, 2)])
def test_scaling_counts_the_members_that_run(ask, system, minimum, gets):
    objects, joins = gang(system, minimum)
    snapshot = [*TWO_NODES, *objects, *running(deployment("train", 2, 2, **joins), "n1", "n2")]
    report = ask("horizontal", snapshot, workloads=[{"kind": "Deployment", "name": "train", "replicas": 6}])
    assert placed(report) == gets


@every_system
@pytest.mark.parametrize(("minimum", "moved"), [(3, 1), (4, 0)])
def test_drained_members_come_back_only_if_they_restore_the_minimum(ask, system, minimum, moved):
    objects, joins = gang(system, minimum)
    members = running(deployment("train", 4, 2, **joins), "n1", "n1", "n2", "n2")
    report = ask("drain", [*TWO_NODES, node("n3", 2), *objects, *members], nodes=["n1"])
    [scenario] = report["drain"]["scenarios"]
    assert (scenario["moved"], scenario["unplaced"], report["complete"]) == (moved, 2 - moved, True)


def test_a_running_gang_can_be_resized(ask):
    objects, joins = gang("Coscheduling", 2)
    snapshot = [*TWO_NODES, *objects, *running(deployment("train", 2, 2, **joins), "n1", "n1")]
    change = {"kind": "Deployment", "name": "train", "containers": [{"resources": {"requests": {"cpu": "3"}}}]}
    [workload] = ask("vertical", snapshot, workloads=[change])["workloads"]
    assert workload["vertical"] == {"inPlace": 1, "moved": 1, "unplaced": 0}


@pytest.mark.parametrize("system", ["Coscheduling", "Volcano"])
@pytest.mark.parametrize(("minimum", "pods", "copies"), [(3, 3, 2), (9, 9, 0), (4, 3, 0)])
def test_capacity_counts_whole_gangs(ask, system, minimum, pods, copies):
    objects, joins = gang(system, minimum)
    report = ask("capacity", TWO_NODES, [*objects, job("train", pods, 1, **joins)])
    assert (report["capacity"]["copies"], len(report["placements"])) == (copies, copies * pods)


def test_a_prediction_buys_the_nodes_for_the_whole_gang(ask):
    objects, joins = gang("Coscheduling", 9)
    report = ask("prediction", TWO_NODES, [*objects, job("train", 9, 2, **joins)], nodeGroups=[SPARE])
    assert (report["prediction"]["nodes"], placed(report)) == ({"spare": 3}, 9)


def test_a_prediction_buys_nothing_for_a_gang_that_lacks_pods(ask):
    objects, joins = gang("Coscheduling", 9)
    report = ask("prediction", TWO_NODES, [*objects, job("train", 8, 2, **joins)], nodeGroups=[SPARE])
    assert report["summary"].startswith("No number of nodes helps")
    assert "has 8 of the 9 pods it needs" in report["summary"]


@every_system
@pytest.mark.parametrize(("last", "bought"), [(4, 1), (64, 0)])
def test_a_prediction_buys_for_a_waiting_gang_only_if_it_can_start(ask, system, last, bought):
    objects, joins = gang(system, 3)
    waiting = [pod(f"p{index}", cpu, **joins) for index, cpu in enumerate((4, 4, last))]
    report = ask("prediction", [*TWO_NODES, *objects, *waiting], nodeGroups=[SPARE])
    assert (report["prediction"]["total"], report["prediction"]["lowerBound"]["total"]) == (bought, bought)


def test_a_member_that_gave_its_node_back_is_explained_as_unplaced(ask):
    objects, joins = gang("Coscheduling", 5)
    report = ask("apps", TWO_NODES, [*objects, job("train", 5, 2, **joins)], explain=True)
    first = report["explanations"][0]
    assert (first["node"], first["feasible"], first["message"]) == (
        None,
        ["n1", "n2"],
        report["workloads"][0]["message"],
    )


@every_system
def test_a_new_member_starts_the_pods_that_waited_for_it(ask, system):
    objects, joins = gang(system, 2)
    report = ask("apps", [*TWO_NODES, *objects, pod("first", 1, **joins)], [pod("second", 1, **joins)])
    assert set(nodes_by_pod(report)) == {"first", "second"}


def test_an_ordered_stateful_set_never_has_enough_pods(ask):
    objects, joins = gang("Coscheduling", 3)
    report = ask("apps", TWO_NODES, [*objects, stateful_set("db", 3, 1, **joins)])
    assert "is in a gang that has 1 of the 3 pods it needs" in report["summary"]


@pytest.mark.parametrize(
    ("system", "cpu", "complete"),
    [("Coscheduling", 4, False), ("Kubernetes", 4, False), ("Volcano", 4, True), ("Coscheduling", 5, True)],
)
def test_preemption_is_unmodelled_only_where_it_might_help(ask, system, cpu, complete):
    objects, joins = gang(system, 2)
    snapshot = [*TWO_NODES, pod("a", 4, on="n1"), pod("b", 4, on="n2"), manifest("PriorityClass", "high", value=9)]
    report = ask("apps", snapshot, [*objects, job("train", 2, cpu, priorityClassName="high", **joins)])
    assert (placed(report), report["preempted"], report["complete"]) == (0, [], complete)


def test_a_gang_that_fails_gives_back_the_volumes_that_it_bound(ask):
    objects, joins = gang("Coscheduling", 2)
    local = {"storageClassName": "local", "accessModes": ["ReadWriteOnce"]}
    storage = [
        manifest(
            "StorageClass",
            "local",
            provisioner="kubernetes.io/no-provisioner",
            volumeBindingMode="WaitForFirstConsumer",
        ),
        manifest(
            "PersistentVolume", "disk", spec=local | {"capacity": {"storage": "1Gi"}}, status={"phase": "Available"}
        ),
    ]
    claim = {"spec": local | {"resources": {"requests": {"storage": "1Gi"}}}}
    volumes = [{"name": "data", "ephemeral": {"volumeClaimTemplate": claim}}]
    apps = [*objects, job("train", 2, 1, volumes=volumes, **joins), job("after", 1, 1, volumes=volumes)]
    report = ask("apps", [*TWO_NODES, *storage], apps)
    assert (counts(report), report["workloads"][0]["gang"]["fitted"]) == ({"train": 0, "after": 1}, 1)


def test_a_gang_that_fails_gives_back_the_devices_that_it_claimed(ask):
    objects, joins = gang("Coscheduling", 3)
    snapshot = [*dra_builders.gpu_node(gpus=2), dra_builders.device_class(), dra_builders.template()]
    claims = dra_builders.from_template()
    report = ask("apps", snapshot, [*objects, job("train", 3, 1, **claims, **joins), job("after", 2, 1, **claims)])
    assert (counts(report), report["workloads"][0]["gang"]["fitted"]) == ({"train": 0, "after": 2}, 2)


@pytest.mark.parametrize("seed", range(12))
def test_a_gang_is_placed_whole_or_leaves_no_trace(seed):
    """The same request without the gangs that failed puts every other pod on the same node."""
    random = Random(seed)
    system = SYSTEMS[seed % len(SYSTEMS)]
    nodes = [node(f"n{index}", random.randint(2, 8), more={"nvidia.com/gpu": "2"}) for index in range(4)]
    units, minimums = {}, {}
    for name in "abcdef":
        sizes = [random.randint(1, 4) for _ in range(random.randint(1, 2))]
        minimums[name] = random.choice((0, sum(sizes), random.randint(1, sum(sizes) + 1)))
        objects, joins = gang(system, minimums[name], name) if minimums[name] else ([], {})
        units[name] = objects + [
            job(f"{name}{index}", size, random.randint(1, 3), more={"nvidia.com/gpu": random.randint(0, 1)}, **joins)
            for index, size in enumerate(sizes)
        ]

    def answer(names):
        apps = [item for name in names for item in units[name]]
        return builders.deploy(nodes, [*apps, pod("last")], tieBreak="fixed", seed=seed)

    report = answer(units)
    got = {name: sum(count for own, count in counts(report).items() if own[0] == name) for name in units}
    assert all(count == 0 or count >= minimums[name] for name, count in got.items())
    without = answer(name for name in units if got[name] or not minimums[name])
    assert report["utilization"] == without["utilization"]
    assert nodes_by_pod(report) == nodes_by_pod(without)


@pytest.mark.parametrize("seed", range(8))
def test_the_bound_counts_no_waiting_pod_that_its_gang_holds_back(seed):
    random = Random(seed)
    system, snapshot = SYSTEMS[seed % len(SYSTEMS)], [node()]
    for name in "abc":
        sizes = random.choices((1, 2, 4, 64), (4, 4, 4, 1), k=random.randint(1, 4))
        objects, joins = gang(system, random.randint(1, len(sizes) + 1), name)
        snapshot += [*objects[:1], *(pod(f"{name}{index}", cpu, **joins) for index, cpu in enumerate(sizes))]
    snapshot.append(queue(capability={"cpu": random.choice((6, 999))}))
    report = builders.ask("prediction", snapshot, nodeGroups=[SPARE])
    # The bound may count only the pods that start, and the first node has room for 4 of their cpus.
    needed = math.ceil(report["utilization"]["cpu"]["after"] / 4000) - 1
    assert report["prediction"]["lowerBound"]["total"] <= max(0, needed) <= report["prediction"]["total"]
