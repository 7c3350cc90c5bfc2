"""Applying a workload that exists."""

import pytest

from kubefit.simulator.emulators import prepare
from tests.builders import (
    HOST,
    container,
    daemon_set,
    deploy,
    deployment,
    manifest,
    node,
    pod,
    running,
    stateful_set,
    warned,
    workload,
)


def rolling(surge, unavailable):
    return {"strategy": {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}}


def roll(cpu, old, new, *more):
    """The old workload runs all its replicas on one node of this size."""
    report = deploy([node(cpu=cpu), *running(old, *["n1"] * old["spec"].get("replicas", 1)), *more], new, restart=True)
    return report, report["workloads"][0]


def test_the_peak_of_a_default_rollout():
    report, web = roll(64, deployment(replicas=10, cpu=1), deployment(replicas=10, cpu=1))
    assert web["rollout"] == {"peak": 13, "stuck": False}
    assert (web["desired"], web["placed"], report["utilization"]["cpu"]["after"]) == (10, 10, 10_000)


@pytest.mark.parametrize(
    ("cpu", "spec", "fits"),
    [
        pytest.param(10, {}, True, id="by default old pods make way"),
        pytest.param(10, rolling(1, 0), False, id="no room to surge, and none may go"),
        pytest.param(11, rolling("25%", 0), True, id="room for one is enough"),
        pytest.param(10, rolling(0, 1), True, id="one at a time"),
        pytest.param(10, {"strategy": {"type": "Recreate"}}, True, id="all at once"),
    ],
)
def test_a_rollout_on_a_tight_node(cpu, spec, fits):
    report, web = roll(cpu, deployment(replicas=10, cpu=1), deployment(replicas=10, cpu=1, spec=spec))
    assert report["fits"] is fits
    assert web["rollout"]["stuck"] is not fits
    assert ("stuck" in report["summary"]) is not fits


def test_three_replicas_may_lose_none_by_default():
    report, web = roll(3, deployment(replicas=3, cpu=1), deployment(replicas=3, cpu=1))
    assert (report["fits"], web["placed"], web["reasons"]) == (False, 0, {"Insufficient cpu": 1})


def test_larger_pods_get_stuck_part_way():
    report, web = roll(12, deployment(replicas=8, cpu=1), deployment(replicas=8, cpu=3))
    assert (web["placed"], report["utilization"]["cpu"]["after"]) == (2, 10_000)


def test_anti_affinity_to_the_old_pods_blocks_the_surge():
    terms = [{"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "web"}}}]

    def web(**term):
        rules = {"requiredDuringSchedulingIgnoredDuringExecution": [terms[0] | term]}
        return deployment(replicas=1, affinity={"podAntiAffinity": rules}, labels={"pod-template-hash": "old"})

    assert not roll(8, web(), web())[0]["fits"]
    by_revision = web(matchLabelKeys=["pod-template-hash"])
    assert roll(8, by_revision, by_revision)[0]["fits"]


def test_a_quota_can_block_the_surge():
    quota = manifest("ResourceQuota", "team", spec={"hard": {"pods": 2}})
    report, web = roll(64, deployment(replicas=2), deployment(replicas=2), quota)
    assert not report["fits"]
    assert "exceeded quota: team" in web["message"]


@pytest.mark.parametrize(("replicas", "desired"), [(None, 5), (2, 2), (0, 0), (7, 7)])
def test_the_count_after_a_rollout(replicas, desired):
    report, web = roll(64, deployment(replicas=5, cpu=1), deployment(replicas=replicas, cpu=2))
    assert (web["desired"], web["placed"], report["utilization"]["cpu"]["after"]) == (desired, desired, desired * 2000)


def test_a_rollout_replaces_pods_that_never_had_a_node():
    snapshot = [node(), *running(deployment(replicas=2, cpu=8), None, None)]
    report = deploy(snapshot, deployment(replicas=2, cpu=1))
    assert report["fits"]
    assert report["pending"] == []


def test_pods_whose_deployment_the_dump_lacks_are_still_rolled():
    replica_set = workload("ReplicaSet", "web", 2, 1)
    replica_set["metadata"]["name"] = "web-5d9c"
    report = deploy([node(), *running(replica_set, "n1", "n1")[1:]], deployment(cpu=1))
    assert (report["workloads"][0]["desired"], report["utilization"]["cpu"]["after"]) == (2, 2000)


def test_a_new_deployment_does_not_take_over_lone_pods_with_its_labels():
    report = deploy([node(), pod("lone", 1, on="n1", labels={"app": "web"})], deployment(cpu=1))
    assert report["utilization"]["cpu"]["after"] == 2000


def test_a_stateful_set_rolls_from_its_last_pod_and_stops_at_the_first_that_does_not_fit():
    report, db = roll(4, stateful_set(replicas=3, cpu=1), stateful_set(replicas=3, cpu=2))
    assert [each["pod"] for each in report["placements"]] == ["default/db-2"]
    assert (db["placed"], db["rollout"]["stuck"], report["utilization"]["cpu"]["after"]) == (1, True, 3000)


@pytest.mark.parametrize(
    ("strategy", "millicores"), [({"rollingUpdate": {"partition": 2}}, 4000), ({"type": "OnDelete"}, 3000), ({}, 6000)]
)
def test_which_pods_of_a_stateful_set_are_replaced(strategy, millicores):
    new = stateful_set(replicas=3, cpu=2, spec={"updateStrategy": strategy})
    report, _ = roll(8, stateful_set(replicas=3, cpu=1), new)
    assert (report["fits"], report["utilization"]["cpu"]["after"]) == (True, millicores)


@pytest.mark.parametrize(("replicas", "millicores"), [(1, 2000), (4, 8000), (0, 0)])
def test_a_stateful_set_is_scaled_as_it_rolls(replicas, millicores):
    report, _ = roll(8, stateful_set(replicas=3, cpu=1), stateful_set(replicas=replicas, cpu=2))
    assert (report["fits"], report["utilization"]["cpu"]["after"]) == (True, millicores)


@pytest.mark.parametrize(
    ("update", "cpu", "fits"),
    [({}, 4, True), ({}, 5, False), ({"maxSurge": 1, "maxUnavailable": 0}, 2, True), ({"maxSurge": 1}, 3, False)],
)
def test_a_daemon_set_is_replaced_node_by_node(update, cpu, fits):
    snapshot = [node("n1"), node("n2"), *running(daemon_set(cpu=2), "n1", "n2")]
    report = deploy(snapshot, daemon_set(cpu=cpu, spec={"updateStrategy": {"rollingUpdate": update}}))
    assert report["fits"] is fits
    if fits:
        assert report["utilization"]["cpu"]["after"] == cpu * 2000


def test_a_daemon_set_leaves_the_nodes_that_it_no_longer_selects():
    snapshot = [node("n1"), node("n2"), *running(daemon_set(cpu=2), "n1", "n2")]
    report = deploy(snapshot, daemon_set(cpu=1, nodeSelector={HOST: "n2"}))
    assert (report["workloads"][0]["replicasOnNodes"], report["utilization"]["cpu"]["after"]) == ({"n2": 1}, 1000)


@pytest.mark.parametrize("kind", ["StatefulSet", "DaemonSet"])
@pytest.mark.parametrize(("cpu", "fits"), [(4, True), (5, False)])
def test_a_terminating_pod_comes_back_at_the_new_size(kind, cpu, fits):
    old, leaving = running(workload(kind, "db", cpu=1), "n1")
    leaving["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    assert deploy([node(), old, leaving], workload(kind, "db", cpu=cpu))["fits"] is fits


@pytest.mark.parametrize(
    ("kind", "spec", "words"),
    [
        ("StatefulSet", {"updateStrategy": {"type": "OnDelete"}}, "OnDelete it keeps 1 old pod"),
        ("DaemonSet", {"updateStrategy": {"type": "OnDelete"}}, "OnDelete it keeps 1 old pod"),
        ("StatefulSet", {"updateStrategy": {"rollingUpdate": {"partition": 1}}}, "partition it keeps 1 old pod"),
        ("Deployment", {"paused": True}, "is paused"),
    ],
)
def test_a_rollout_that_would_not_start_is_mentioned(kind, spec, words):
    report, _ = roll(4, workload(kind, "db", cpu=1), workload(kind, "db", cpu=2, spec=spec))
    assert report["fits"]
    assert warned(report, words)


def test_a_stateful_set_is_held_up_by_its_pending_pod():
    report = deploy([node(), *running(stateful_set(cpu=9), None)], stateful_set(cpu=1))
    assert not report["fits"]
    assert warned(report, "deleted by hand")


def test_a_sidecar_is_learnt_although_the_old_pods_go_first():
    containers = [container("main", 1), container("proxy", 2)]
    old = pod(
        "web-5d4f-x", on="n1", labels={"app": "web"}, owner=workload("ReplicaSet", "web-5d4f"), containers=containers
    )
    report = deploy([node(), old], deployment(replicas=2, cpu=1, spec={"strategy": {"type": "Recreate"}}))
    assert (report["workloads"][0]["placed"], report["utilization"]["cpu"]["after"]) == (1, 3000)


def test_a_stateful_set_adopts_the_pods_that_it_left_behind():
    report = deploy([node(), pod("db-0", cpu=3, on="n1", labels={"app": "db"})], stateful_set(cpu=3))
    assert (report["fits"], report["utilization"]["cpu"]["after"]) == (True, 3000)


def test_a_stateful_set_cannot_take_the_name_of_another_pod():
    [db] = deploy([node(), pod("db-1", on="n1")], stateful_set(replicas=3))["workloads"]
    assert (db["placed"], db["message"]) == (1, 'pods "db-1" already exists')


def test_a_large_surge_is_not_tried_again_for_each_pod_that_leaves():
    web = deployment(replicas=100, cpu=1, spec=rolling("100%", 0))
    request = {"kind": "apps", "snapshot": [node(cpu=101), *running(web, *["n1"] * 100)], "apps": web, "restart": True}
    result = prepare(request).question.run(0, None)
    assert result.workloads[0].rollout.peak == 200
    assert result.fits
    assert result.plane.tried <= 300
