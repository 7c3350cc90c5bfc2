"""Several groups, the conditions that a plan can be held to, and the job around it."""

import random

import pytest

from benchmarks.prediction import REQUESTS
from kubefit.simulator.emulators import prepare, simulate
from kubefit.simulator.simulation.program import Program
from tests.builders import ZONE, ask, daemon_set, deployment, node, pod, running, warned
from tests.simulator.emulators.prediction.asking import answer, apart, group, predict, refusal, spread

GPU = "nvidia.com/gpu"
SMALL, LARGE = group("small", 4, price=1), group("large", 16, price=3)
SPOT = group("spot", 4, price=0.25, taints=[{"key": "spot", "effect": "NoSchedule"}])


@pytest.mark.parametrize(
    ("apps", "groups", "nodes", "cost"),
    [
        pytest.param(deployment("web", 20, 1), [SMALL, LARGE], [1, 1], 4, id="the remainder goes on a small node"),
        pytest.param(deployment("web", 36, 1), [SMALL, LARGE | {"max": 1}], [5, 1], 8, id="max"),
        pytest.param(deployment("web", 16, 1), [SMALL | {"count": 2}, LARGE], [4, 0], 4, id="count"),
        pytest.param(deployment("web", 20, 1), [group("a"), group("b", 16)], None, None, id="no prices"),
        pytest.param(deployment("web", 12, 1), [SMALL, group("own", price=0, max=2)], [1, 2], 1, id="free nodes"),
        pytest.param(deployment("web", 8, 1), [SMALL, group("own", count=1, max=1)], [1, 1], 1, id="a fixed group"),
        pytest.param(
            [deployment("web", 4, 1), deployment("batch", 8, 1, tolerations=[{"operator": "Exists"}])],
            [SMALL, SPOT],
            [1, 2],
            1.5,
            id="a taint",
        ),
        pytest.param(
            [deployment("train", 3, 1, more={GPU: 1}), deployment("web", 9, 1)],
            [SMALL, group("gpu", more={GPU: 2}, price=5)],
            [1, 2],
            11,
            id="GPUs",
        ),
        pytest.param(
            [deployment("web", 8, 1), daemon_set(cpu=5)],
            [SMALL | {"price": 0.1}, LARGE],
            [0, 1],
            3,
            id="a group too small for a DaemonSet of the apps",
        ),
    ],
)
def test_the_cheapest_mix(apps, groups, nodes, cost):
    plan = predict([], apps, *groups)["prediction"]
    assert plan["cost"] == plan["lowerBound"]["cost"] == cost
    assert list(plan["nodes"].values()) == nodes if nodes else plan["total"] == plan["lowerBound"]["total"] == 2


def test_the_bound_on_nodes_is_apart_from_the_bound_on_cost():
    plan = predict([], deployment("web", 16, 1), SMALL, LARGE | {"price": 5})["prediction"]
    assert (plan["total"], plan["lowerBound"]) == (4, {"total": 1, "cost": 4})


def test_a_cheap_group_is_left_out_where_its_zone_does_harm():
    """One pod of each pair would have to go to the cheap zone, whose nodes it does not fit."""
    apps = [deployment("web", 4, 3, **spread("web", ZONE)), deployment("tiny", 8, 1)]
    report = predict([], apps, group("a", zones=["a"], price=5), group("b", 2, zones=["b"], price=1))
    assert report["prediction"]["nodes"] == {"a": 5, "b": 0}


def test_ignored_resources_do_not_raise_the_bound():
    fit = {"name": "NodeResourcesFit", "args": {"ignoredResources": ["example.com/x"]}}
    configuration = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    apps = deployment("web", 8, 1, more={"example.com/x": 1})
    assert answer(predict([], apps, scheduler=configuration | {"profiles": [{"pluginConfig": [fit]}]})) == (2, 2)
    unchecked = {"plugins": {"filter": {"disabled": [{"name": "NodeResourcesFit"}]}}}
    assert answer(predict([], apps, scheduler=configuration | {"profiles": [unchecked]})) == (1, 1)


@pytest.mark.parametrize(
    ("snapshot", "replicas", "share", "needed"),
    [
        pytest.param([], 8, 0.5, 4, id="exactly at the limit"),
        pytest.param([], 9, 0.5, 5, id="just over"),
        pytest.param([], 14, 0.7, 5, id="a share that floats round"),
        pytest.param([node(), pod("old", 4, on="n1")], 0, 0.5, 1, id="running pods count"),
        pytest.param([daemon_set(cpu=1)], 4, 0.5, 4, id="DaemonSets count"),
    ],
)
def test_max_utilization(snapshot, replicas, share, needed):
    assert answer(predict(snapshot, deployment("web", replicas, 1), maxUtilization={"cpu": share})) == (needed, needed)


def test_daemon_sets_alone_may_be_over_max_utilization():
    summary = refusal(predict(daemon_set(cpu=2), pod("p", 1), maxUtilization={"cpu": 0.5}))
    assert summary.startswith("No number of nodes helps")
    assert "over the maxUtilization of 0.5" in summary


@pytest.mark.parametrize(
    ("snapshot", "replicas", "survive", "needed"),
    [
        pytest.param([], 8, "node", 3, id="one spare node"),
        pytest.param([node(cpu=16, zone="a")], 12, "node", 3, id="the largest node may be the one to go"),
        pytest.param([node(zone="a"), *running(deployment("old", 2, 2), "n1", "n1")], 0, "node", 1, id="running pods"),
        pytest.param([], 16, "zone", 6, id="two zones hold everything"),
        pytest.param([], 12, "zone", 5, id="the fullest zone may be the one to go"),
    ],
)
def test_survive(snapshot, replicas, survive, needed):
    report = predict(snapshot, deployment("web", replicas, 1), group(zones=list("abc")), survive=survive)
    assert answer(report) == (needed, needed)
    assert sum(report["workloads"][0]["replicasOnNodes"].values()) == replicas


@pytest.mark.parametrize("each", ["node", "zone"])
def test_a_drain_agrees_that_the_plan_survives(each):
    apps, nodes = [deployment("web", 7, "1500m"), deployment("api", 5, 1)], group(zones=list("abc"))
    total, _ = answer(predict(apps, None, nodes, survive=each))
    drained = [ask("drain", apps, each=each, nodeGroups=[nodes | {"count": count}]) for count in (total - 1, total)]
    assert [report["fits"] for report in drained] == [False, True]


def test_a_pod_that_is_tied_to_a_zone_cannot_survive_it():
    summary = refusal(predict([], pod("db", 1, nodeSelector={ZONE: "a"}), group(zones=["a", "b"]), survive="zone"))
    assert "after the loss of the zone a, default/db needs a node with" in summary


@pytest.mark.parametrize("order", ["given", "largest-first", "shuffled"])
def test_a_plan_holds_in_every_trial(order):
    apps, fields = [deployment("small", 12, 1), deployment("large", 4, 3)], {"order": order, "trials": 8}
    report = predict([], apps, **fields)
    total, _ = answer(report)
    fewer, enough = (ask("apps", [], apps, nodeGroups=[group(count=n)], **fields) for n in (total - 1, total))
    assert report["trials"] == enough["trials"] == {"run": 8, "fit": 8}
    assert report["placements"] == enough["placements"]
    assert not fewer["fits"]


def test_one_lucky_trial_is_not_enough():
    apps = [deployment("small", 12, 1), deployment("large", 4, 3)]
    alone = [answer(predict([], apps, order="shuffled", seed=seed))[0] for seed in range(8)]
    assert min(alone) < max(alone) <= answer(predict([], apps, order="shuffled", trials=8))[0]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"nodeGroups": []}, "nodeGroups: is missing"),
        ({"nodeGroups": [SMALL, group("other")]}, "node group other: price: is missing"),
        ({"maxUtilization": {"cpus": 0.5}}, 'maxUtilization: no node or node group has "cpus". Did you mean "cpu"'),
        ({"survive": "zone"}, "survive: no node has a zone"),
    ],
)
def test_bad_input_is_refused_before_any_scheduling(fields, message):
    with pytest.raises(ValueError, match=message):
        prepare({"kind": "prediction", "apps": pod(), "nodeGroups": [group()], **fields})


def test_progress_only_moves_forward_and_can_stop_the_search():
    request, seen = REQUESTS["predict"](0.01), []
    prepare(request).answer(lambda done, total: seen.append(done / total))
    assert seen == sorted(seen)
    assert seen[0] < seen[len(seen) // 2] < seen[-1] == 1

    def stop(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        prepare(request).answer(stop)


@pytest.mark.parametrize("name", REQUESTS)
def test_the_benchmarks_have_a_plan_and_always_the_same(name):
    first, second = (simulate(REQUESTS[name](0.005)) | {"timings": None} for _ in range(2))
    assert first["fits"]
    assert first == second


def test_groups_that_are_all_in_the_lost_zone_cannot_help():
    summary = refusal(predict([], pod("db", 1), group(zones=["a"]), survive="zone"))
    assert summary.startswith("No number of nodes helps: after the loss of the zone a, default/db")
    assert "On new nodes of g: They would all be in that zone." in summary


def test_a_long_solve_can_be_stopped():
    def stop():
        raise KeyboardInterrupt

    rng, program = random.Random(0), Program(stop)
    picks = [program.variable(0, 1, whole=True) for _ in range(40)]
    for _ in range(4):
        weights = {pick: rng.randint(1, 99) for pick in picks}
        program.require(weights, sum(weights.values()) // 2, sum(weights.values()) // 2)
    with pytest.raises(KeyboardInterrupt):
        program.minimise(dict.fromkeys(picks, 1))


@pytest.mark.parametrize(
    ("zones", "rule", "is_warned"),
    [(["a"], spread("db", ZONE), True), (["a"], apart("db", ZONE), True), (["a", "b"], spread("db", ZONE), False)],
)
def test_a_plan_that_only_keeps_other_pods_out_of_a_zone_says_so(zones, rule, is_warned):
    snapshot = [node("a1", 4, zone="a"), node("b1", 4, zone="b")]
    bare = [pod(f"small-{index}", 1) for index in range(6)]
    report = predict(snapshot, [*bare, deployment("db", 2, 4, **rule)], group(zones=zones))
    total, bound = answer(report)
    assert total > bound
    assert warned(report, "No group can add a node in b", "default/db") is is_warned


def test_the_daemon_pods_of_added_nodes_are_not_said_to_be_missing_from_the_snapshot():
    agent = daemon_set()
    assert not warned(predict([node(), *running(agent, "n1")], deployment("web", 12, 1)), "lacked")
    assert warned(predict([node(), node("n2"), *running(agent, "n1")], deployment("web", 12, 1)), "lacked 1 pod,")
