"""A LeaderWorkerSet restarts a whole group when one of its pods loses its node."""

import pytest

from kubefit.simulator.scrubbing import scrub
from tests.builders import ask, node, pod
from tests.operator_builders import LIVE, leader_worker_set, pod_sets, running_leader_worker_set


def running(*groups, policy=None, **sizes):
    owner = leader_worker_set(len(groups), len(groups[0]), **sizes)
    owner["spec"]["leaderWorkerTemplate"] |= {"restartPolicy": policy} if policy else {}
    return running_leader_worker_set(owner, *groups)


def scheduled(report):
    return sorted(own["pod"].removeprefix("default/") for own in report["placements"])


@pytest.mark.parametrize(
    ("policy", "drained", "again"),
    [
        pytest.param(None, "n2", ["llm-0", "llm-0-1"], id="by default a worker restarts its group and no other"),
        pytest.param("RecreateGroupAfterStart", "n2", ["llm-0", "llm-0-1"], id="as it does once the group has started"),
        pytest.param("None", "n2", ["llm-0-1"], id="under None it moves alone"),
        pytest.param("Default", "n2", ["llm-0-1"], id="Default is the old name of None"),
        pytest.param("None", "n1", ["llm-0", "llm-0-1"], id="a leader always takes its workers with it"),
    ],
)
@pytest.mark.parametrize("mode", ["cordon", "remove", "outage"])
def test_which_pods_are_scheduled_again(policy, drained, again, mode):
    snapshot = [node("n1"), node("n2"), node("n3"), *running(["n1", "n2"], ["n3", "n3"], policy=policy)]
    report = ask("drain", [*map(scrub, snapshot)], nodes=[drained], mode=mode)
    assert scheduled(report) == again
    assert (report["verdict"], report["drain"]["scenarios"][0]["moved"]) == ("yes", 1)
    assert ("restarts its whole group" in str(report["warnings"])) is (len(again) > 1)


def test_the_labels_show_a_group_whose_object_is_missing():
    pods = [item for item in running(["n1", "n2"]) if item["kind"] == "Pod"]
    assert scheduled(ask("drain", [node("n1"), node("n2"), *pods], nodes=["n2"])) == ["llm-0", "llm-0-1"]


def test_a_group_among_the_apps_is_counted_once():
    nodes = [node(name, cpu=1) for name in ("n1", "n2", "n3")]
    for name in ("n1", "n2", "n3"):
        assert pod_sets(ask("drain", nodes, [leader_worker_set(1, 2)], nodes=[name])) == {
            "leader": (1, 1),
            "worker": (1, 1),
        }


def cordoned_leader(policy):
    """The worker has room elsewhere. The leader has none, and may not return to its node."""
    nodes = [node("n1", cpu=3, unschedulable=True), node("n2", cpu=1, labels={"old": "yes"}), node("n3", cpu=2)]
    return [*nodes, *running(["n1", "n2"], policy=policy, leader_cpu="3"), pod("stays", "1", on="n3", metadata=LIVE)]


@pytest.mark.parametrize(("policy", "fits"), [(None, False), ("None", True)])
class TestALeaderThatCannotComeBack:
    def test_drain(self, policy, fits):
        report = ask("drain", cordoned_leader(policy), nodes=["n2"])
        assert report["drain"]["scenarios"][0]["unplacedPods"] == ([] if fits else ["default/llm-0"])
        assert report["fits"] is fits

    def test_drain_of_each_node(self, policy, fits):
        spares = [node(f"spare-{number}", cpu=2) for number in range(4)]
        scenarios = ask("drain", [*cordoned_leader(policy), *spares], each="node")["drain"]["scenarios"]
        assert {own["name"]: own["fits"] for own in scenarios}["n2"] is fits

    def test_upgrade(self, policy, fits):
        report = ask("upgrade", cordoned_leader(policy), selector={"old": "yes"})
        assert (report["fits"], report["upgrade"]["steps"][0]["moved"]) == (fits, 1)

    def test_consolidate(self, policy, fits):
        report = ask("consolidate", cordoned_leader(policy), selector={"old": "yes"})
        assert report["consolidate"]["remove"] == (["n2"] if fits else [])


def test_a_pending_pod_takes_the_room_that_a_restart_frees():
    nodes = [node("n1", cpu=3), node("n2", cpu=1), node("n3", cpu=1)]
    snapshot = [*nodes, *running(["n1", "n2"], leader_cpu="3"), pod("waits", "3", metadata=LIVE)]
    assert ask("drain", snapshot, nodes=["n2"])["drain"]["scenarios"][0]["unplacedPods"] == ["default/llm-0"]
