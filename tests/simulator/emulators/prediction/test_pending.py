"""Pods that the question is not about: those that are pending, and those that get preempted."""

import pytest

from tests.builders import HOST, ZONE, daemon_set, deployment, node, pod, running, stateful_set
from tests.simulator.emulators.prediction.asking import answer, apart, group, predict, refusal, spread


def pending(report):
    return [each["pod"] for each in report["pending"]]


@pytest.mark.parametrize(
    ("snapshot", "needed"),
    [
        pytest.param([pod(f"p{index}", 3) for index in range(3)], 3, id="bare pods"),
        pytest.param([node(), *running(deployment("web", 9, 1), "n1", None)], 2, id="pods that a workload lacks"),
        pytest.param([stateful_set("db", 5, 2)], 3, id="ordinals that wait for one another"),
        pytest.param([deployment("web", 4, **apart("web", HOST))], 4, id="anti-affinity"),
        pytest.param([deployment("web", 9, 1, **spread("web", ZONE))], 3, id="spread"),
        pytest.param([node()], 0, id="none"),
    ],
)
def test_pending_pods_need_no_apps(snapshot, needed):
    report = predict(snapshot, None, group(zones=list("abc")))
    assert answer(report) == (needed, needed)
    assert pending(report) == []


@pytest.mark.parametrize(
    "stuck",
    [
        pytest.param(pod("stuck", 5), id="too large"),
        pytest.param(pod("stuck", 1, nodeSelector={"disk": "ssd"}), id="a selector"),
        pytest.param(pod("stuck", 1, schedulingGates=[{"name": "wait"}]), id="a gate"),
        pytest.param(
            pod("stuck", 1, volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "x"}}]), id="a claim"
        ),
    ],
)
def test_a_pod_that_no_group_could_take_is_listed(stuck):
    report = predict([stuck, pod("waiting", 4)], deployment("web", 4, 1))
    assert answer(report) == (2, 2)
    assert pending(report) == ["default/stuck"]
    assert "No node group could take 1 pending pod: default/stuck." in report["summary"]


def test_replicas_past_the_last_zone_do_not_block():
    report = predict(deployment("web", 4, **apart("web", ZONE)), None, group(zones=["a", "b"]))
    assert answer(report)[0] == 2
    assert len(pending(report)) == 2


def test_a_pending_pod_gets_the_only_group_that_takes_it():
    report = predict(pod("big", 6), pod("small", 1), group("cheap", price=1), group("large", 8, price=9))
    assert report["prediction"]["nodes"] == {"cheap": 0, "large": 1}


def test_max_does_not_excuse_a_pending_pod():
    assert "max of 1 for g" in refusal(predict([pod("a", 3), pod("b", 3)], None, group(max=1)))


def test_pending_pods_may_not_crowd_out_a_daemon_set():
    report = predict([daemon_set(cpu=1), deployment("urgent", 4, 1, priority=9)], None)
    assert answer(report) == (2, 2)
    assert pending(report) == []


@pytest.mark.parametrize(
    ("victims", "needed"),
    [
        pytest.param(running(deployment("batch", 2, 2), "n1", "n1"), 1, id="victims need a node again"),
        pytest.param(running(deployment("spare", 2, 2, priority=-1), "n1", "n1"), 0, id="placeholders give way"),
        pytest.param([pod("bare", 4, on="n1")], 1, id="a bare pod would be lost"),
    ],
)
def test_apps_that_preempt(victims, needed):
    assert answer(predict([node(), *victims], deployment("web", 4, 1, priority=9))) == (needed, needed)


def test_a_victim_may_move_to_a_group_that_the_app_cannot_use():
    snapshot = [node(labels={"disk": "ssd"}), *running(deployment("batch", 1, 4), "n1")]
    report = predict(snapshot, pod("db", 4, priority=9, nodeSelector={"disk": "ssd"}))
    assert answer(report) == (1, 1)
    assert [each["to"] for each in report["preempted"]] == ["g-0"]


def test_the_victim_of_a_pending_pod_is_pending_in_turn():
    snapshot = [node(), *running(deployment("batch", 1, 4), "n1"), pod("urgent", 4, priority=9)]
    assert answer(predict(snapshot, None)) == (1, 1)


def test_a_new_node_has_its_daemon_sets_before_pending_pods_can_fill_it():
    urgent = [pod(f"urgent-{index}", 1, priority=9) for index in range(4)]
    report = predict([daemon_set(cpu=1), *urgent], None, scheduler="binpack")
    assert answer(report) == (2, 2)
    assert report["pending"] == report["preempted"] == []
