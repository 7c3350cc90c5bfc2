import json

import pytest

from kubefit.scheduling.errors import InputError
from kubefit.simulator.emulators import prepare
from tests.builders import (
    HOST,
    ask,
    daemon_set,
    deployment,
    manifest,
    node,
    nodes_by_pod,
    pod,
    running,
    stateful_set,
    warned,
)

TWO = [node("n1"), node("n2")]


def drain(snapshot, *nodes, **fields):
    return ask("drain", snapshot, nodes=list(nodes), **fields)


def worst(report):
    return report["drain"]["scenarios"][0]


def figures(report):
    return [(each["name"], each["fits"], each["moved"], each["unplaced"]) for each in report["drain"]["scenarios"]]


def budget(name="web", status=None, selector=None, **spec):
    selector = {"matchLabels": {"app": "web"}} if selector is None else selector
    return manifest("PodDisruptionBudget", name, spec={"selector": selector, **spec}, status=status)


def test_pods_move_to_the_nodes_that_are_left():
    report = drain([TWO, running(deployment("web", 3, cpu=1), "n1", "n1", "n2")], "n1")
    assert (report["fits"], figures(report)) == (True, [("n1", True, 2, 0)])
    assert nodes_by_pod(report) == {"web-old-0": "n2", "web-old-1": "n2"}
    assert report["summary"] == "Without n1, 2 pods move and none is left without a node."
    assert [each["name"] for each in report["nodes"]] == ["n2"]
    assert report["utilization"]["cpu"] == {
        "allocatable": 4000,
        "before": 3000,
        "after": 3000,
        "allocatableBefore": 8000,
    }


def test_pods_without_room_are_counted_and_explained():
    report = drain([TWO, running(deployment("web", 5, cpu=1), "n1", "n1", "n1", "n2", "n2")], "n1")
    assert (report["fits"], figures(report)) == (False, [("n1", False, 2, 1)])
    [web] = report["workloads"]
    assert (web["desired"], web["placed"], web["firstUnplaced"]) == (3, 2, "default/web-old-2")
    assert web["message"].startswith("0/2 nodes are available: 1 Insufficient cpu, 1 node(s) were unschedulable.")
    assert worst(report)["unplacedPods"] == ["default/web-old-2"]
    assert report["pending"] == []


@pytest.mark.parametrize("owned", [True, False])
def test_the_only_windows_node_cannot_be_drained(owned):
    windows = {"kubernetes.io/os": "windows"}
    iis = running(deployment("iis", 1, nodeSelector=windows), "win") if owned else pod(on="win", nodeSelector=windows)
    report = drain([node("win", labels=windows), node("big", cpu=64), iis], "win")
    assert figures(report) == [("win", False, 0, 1)]


def test_anti_affinity_holds_for_moved_pods():
    term = {"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "web"}}}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    web = running(deployment("web", 2, affinity=apart), "n1", "n2")
    assert not drain([TWO, web], "n1")["fits"]
    assert nodes_by_pod(drain([TWO, node("n3"), web], "n1")) == {"web-old-0": "n3"}


def test_daemon_and_static_pods_go_with_their_node():
    static = pod("etcd-n1", cpu=3, on="n1", owner=node("n1"))
    mirror = pod("proxy-n1", on="n1", annotations={"kubernetes.io/config.mirror": "abc"})
    orphaned = pod("logs-x", on="n1", owner=daemon_set("logs"))
    report = drain([TWO, static, mirror, orphaned, running(daemon_set(cpu=1), "n1", "n2")], "n1")
    assert figures(report) == [("n1", True, 0, 0)]
    assert (worst(report)["noController"], report["workloads"], report["pending"]) == ([], [], [])


def test_a_pod_with_no_controller_is_named_and_still_needs_room():
    report = drain([TWO, pod("debug", cpu=1, on="n1")], "n1")
    assert (report["fits"], worst(report)["noController"]) == (True, ["default/debug"])
    assert warned(report, "Pod/default/debug", "no controller")
    assert "Nothing would re-create default/debug." in report["summary"]


def test_terminating_pods_and_placeholders_do_not_count():
    leaving = pod("leaving", cpu=2, on="n1", metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"})
    spare = running(deployment("spare", 1, cpu=2, priority=-10), "n1")
    report = drain([node("n1"), node("n2", cpu=1), leaving, spare], "n1")
    assert figures(report) == [("n1", True, 0, 0)]


def test_local_volumes_are_named_and_hold_their_pod_back():
    term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": ["n1"]}]}
    storage = [
        manifest("PersistentVolume", "disk", spec={"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}),
        manifest(
            "PersistentVolumeClaim",
            "data",
            annotations={"pv.kubernetes.io/bind-completed": "yes"},
            spec={"volumeName": "disk"},
        ),
    ]
    db = stateful_set("db", 1, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
    volumes = [{"name": "tmp", "emptyDir": {}}, {"name": "config", "configMap": {"name": "c"}}]
    report = drain([TWO, storage, running(db, "n1"), running(deployment("web", 1, volumes=volumes), "n1")], "n1")
    assert worst(report)["localVolumes"] == [
        {"pod": "default/db-0", "volumes": ["data"]},
        {"pod": "default/web-old-0", "volumes": ["tmp"]},
    ]
    assert worst(report)["unplacedPods"] == ["default/db-0"]
    assert warned(report, "default/db-0", "local volumes")


def test_open_local_volumes_hold_a_stateful_pod_back():
    storage = {"simon/node-local-storage": json.dumps({"vgs": [{"name": "pool", "capacity": str(2**37)}]})}
    asked = {"simon/pod-local-storage": json.dumps({"volumes": [{"kind": "LVM", "size": str(2**30)}]})}
    nodes = [node(name, annotations=storage) for name in ("n1", "n2")]
    report = drain([nodes, running(stateful_set("db", 1, annotations=asked), "n1")], "n1")
    assert worst(report)["localVolumes"] == [{"pod": "default/db-0", "volumes": ["Open-Local volumes"]}]
    assert figures(report) == [("n1", False, 0, 1)]


def test_a_moved_pod_may_preempt_and_its_victim_counts():
    urgent = running(deployment("urgent", 1, cpu=3, priority=100), "n1")
    report = drain([TWO, urgent, running(deployment("batch", 1, cpu=3), "n2")], "n1")
    assert figures(report) == [("n1", False, 1, 1)]
    assert report["preempted"] == [
        {"pod": "default/batch-old-0", "from": "n2", "by": "default/urgent-old-0", "to": None}
    ]


def test_a_pod_that_was_already_stuck_is_listed_apart():
    stuck = pod("web-stuck", cpu=64, owner=deployment("web"), labels={"app": "web"})
    report = drain([TWO, running(deployment("web", 2, cpu=1), "n1"), stuck], "n1")
    assert (report["fits"], [each["pod"] for each in report["pending"]]) == (True, ["default/web-stuck"])


def test_a_full_quota_does_not_stop_a_pod_from_being_made_again():
    quota = manifest("ResourceQuota", "cap", spec={"hard": {"pods": "2"}})
    assert drain([TWO, quota, running(deployment("web", 2), "n1", "n1")], "n1")["fits"]


@pytest.mark.parametrize(
    ("budgets", "lasting"),
    [
        pytest.param([budget(minAvailable=4)], [True], id="all must stay"),
        pytest.param([budget(maxUnavailable=0)], [True], id="none may go"),
        pytest.param([budget(minAvailable="80%")], [True], id="a percentage to stay rounds up"),
        pytest.param([budget(maxUnavailable="30%")], [], id="a percentage to go rounds up too"),
        pytest.param([budget(minAvailable=3)], [False], id="one at a time only delays"),
        pytest.param([budget(minAvailable=2)], [], id="enough for all at once"),
        pytest.param([budget(minAvailable=1, status={"disruptionsAllowed": 0})], [True], id="a status wins"),
        pytest.param([budget(minAvailable=4, selector={})], [True], id="an empty selector selects all"),
        pytest.param([budget(minAvailable=4, selector={"matchLabels": {"app": "x"}})], [], id="other pods"),
        pytest.param([budget(minAvailable=0), budget("too", minAvailable=0)], [True, True], id="two budgets"),
    ],
)
def test_budgets_are_named_but_do_not_decide(budgets, lasting):
    report = drain([TWO, budgets, running(deployment("web", 4), "n1", "n1", "n2", "n2")], "n1")
    assert report["fits"]
    assert [each["lasting"] for each in worst(report)["budgets"]] == lasting
    assert ("PodDisruptionBudget/default/web" in worst(report)["blockedBy"]) == bool(lasting)


def test_a_budget_lasts_when_the_replacement_has_no_place():
    web = running(deployment("web", 3, cpu=2), "n1", "n1", "n2")
    report = drain([node("n1"), node("n2", cpu=2), web, budget(maxUnavailable=1)], "n1")
    assert [each["lasting"] for each in worst(report)["budgets"]] == [True]


def test_each_node_is_tried_from_the_same_start_and_the_worst_comes_first():
    snapshot = [TWO, node("n3", cpu=8), running(deployment("a", 2, cpu=1), "n1", "n1")]
    report = ask("drain", [snapshot, running(deployment("big", 1, cpu=5), "n3")], each="node", explain=True)
    assert figures(report) == [("n3", False, 0, 1), ("n1", True, 2, 0), ("n2", True, 0, 0)]
    assert report["summary"].startswith("1 of 3 nodes cannot be lost. Without n3, 1 pod has no place.")
    assert [each["pod"] for each in report["explanations"]] == ["default/big-old-0"]


def test_each_zone_and_a_selector():
    nodes = [node("a1", zone="a", labels={"pool": "old"}), node("a2", zone="a", labels={"pool": "old"})]
    snapshot = [nodes, node("b1", zone="b"), running(deployment("web", 3, cpu=2), "a1", "a2", "b1")]
    assert figures(ask("drain", snapshot, each="zone")) == [("a", False, 1, 1), ("b", True, 1, 0)]
    assert figures(ask("drain", snapshot, selector={"pool": "old"})) == [("pool=old", False, 1, 1)]
    assert figures(ask("drain", snapshot, selector={"pool": "old"}, each="node")) == [
        ("a1", True, 1, 0),
        ("a2", True, 1, 0),
    ]


def test_new_nodes_can_take_over_from_old_ones():
    snapshot = [node("old"), running(deployment("web", 4, cpu=1), *["old"] * 4)]
    report = drain(snapshot, "old", nodeGroups=[{"name": "new", "like": "old"}])
    assert report["workloads"][0]["replicasOnNodes"] == {"new-0": 4}


@pytest.mark.parametrize(("replicas", "unplaced"), [(3, 0), (4, 1), (7, 4)])
def test_apps_are_applied_first(replicas, unplaced):
    report = drain(TWO, "n1", apps=[daemon_set(cpu=1), deployment("web", replicas, cpu=1)])
    assert (report["fits"], worst(report)["unplaced"]) == (not unplaced, unplaced)
    assert [(each["desired"], each["placed"]) for each in report["workloads"]] == [(1, 1), (replicas, 3)]


def test_trials_and_progress():
    request = {"kind": "drain", "snapshot": [TWO, running(deployment("web", 2), "n1", "n2")], "each": "node"}
    shares = []
    report = prepare(request | {"trials": 3}).answer(lambda done, total: shares.append(done / total))
    assert report["trials"] == {"run": 3, "fit": 3}
    assert len(shares) >= 9
    assert shares == sorted(shares)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "needs nodes, a selector, or each"),
        ({"nodes": ["n11"]}, 'no node "n11". Did you mean "n1"'),
        ({"selector": {"pool": "x"}}, "no node has the labels pool=x"),
        ({"each": "zone"}, "no node has the label topology.kubernetes.io/zone"),
        ({"nodes": ["n1"], "selector": {HOST: "n1"}}, "not both"),
    ],
)
def test_bad_requests_are_refused_before_any_work(fields, words):
    with pytest.raises(InputError, match=words):
        prepare({"kind": "drain", "snapshot": TWO, **fields})


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("drain", {"each": "node"}),
        ("prediction", {"survive": "node", "nodeGroups": [{"name": "more", "like": "n1"}]}),
    ],
)
def test_what_any_loss_leaves_unmodelled_makes_the_answer_incomplete(kind, fields):
    trainer = deployment("trainer", 1, cpu=1, resourceClaims=[{"name": "gpu"}])
    report = ask(kind, [TWO, running(trainer, "n1"), running(deployment("web", 2, cpu=1), "n2", "n2")], **fields)
    assert (report["fits"], report["complete"]) == (True, False)
    assert [each["object"] for each in report["unmodelled"]] == ["Deployment/default/trainer"]


@pytest.mark.parametrize(("cpu", "warns"), [(3, True), (1, False), ("500m", False)])
def test_a_pod_that_is_smaller_than_its_template_is_pointed_out(cpu, warns):
    _, resized = running(stateful_set("db", 1, cpu=1), "n1")
    report = drain([TWO, stateful_set("db", 1, cpu=cpu), resized], "n1")
    assert warned(report, "StatefulSet/default/db", "asks for more cpu") is warns


@pytest.mark.parametrize(("spare", "on_nodes"), [([], {}), ([node("n3", cpu=3)], {"n3": 1})])
def test_an_app_that_a_moving_pod_preempts_is_shown_where_it_ends_up(spare, on_nodes):
    urgent = running(deployment("urgent", 1, cpu=4, priority=9), "n1")
    report = drain([TWO, spare, urgent], "n1", apps=deployment("app", 1, cpu=2))
    assert [each["from"] for each in report["preempted"]] == ["n2"]
    assert (report["fits"], report["workloads"][0]["replicasOnNodes"]) == (bool(spare), on_nodes)


def test_a_placeholder_among_the_apps_is_not_said_to_fall_short():
    placeholder = deployment("spare", 1, cpu=3, priority=-1)
    report = drain([TWO, running(deployment("web", 1, cpu=3), "n2")], "n1", apps=placeholder)
    assert (report["fits"], report["summary"]) == (True, "Without n1, no pod has to move.")
