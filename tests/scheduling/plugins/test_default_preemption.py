"""What becomes of victims. The conformance suites cover who they are."""

import pytest

from tests.builders import deploy, deployment, node, pod, running

URGENT = pod("urgent", 4, priority=100, nodeSelector={"pool": "fast"})
FAST = node("fast", labels={"pool": "fast"})


def test_a_victim_with_a_controller_is_scheduled_again():
    report = deploy([FAST, node("spare"), *running(deployment(replicas=1, cpu=2), "fast")], URGENT)
    assert report["preempted"] == [{"pod": "default/web-old-0", "from": "fast", "by": "default/urgent", "to": "spare"}]
    assert report["fits"]


@pytest.mark.parametrize(
    ("others", "fits"),
    [
        pytest.param(running(deployment(replicas=1, cpu=2), "fast"), False, id="it has nowhere to go"),
        pytest.param([node("spare"), pod("lone", 2, on="fast")], False, id="nothing makes it again"),
        pytest.param(running(deployment(replicas=1, cpu=2, priority=-1), "fast"), True, id="it is a placeholder"),
    ],
)
def test_a_victim_that_ends_without_a_node(others, fits):
    report = deploy([FAST, *others], URGENT)
    assert [each["to"] for each in report["preempted"]] == [None]
    assert report["fits"] is fits
    assert ("without a node" in report["summary"]) is not fits


def test_a_pod_preempted_while_settling_is_not_held_against_the_apps():
    report = deploy([FAST, pod("lone", 2, on="fast"), URGENT], pod())
    assert [each["pod"] for each in report["preempted"]] == ["default/lone"]
    assert report["fits"]


def test_higher_priority_goes_first_whatever_the_order_given():
    report = deploy(node(), [pod("low", 3), pod("high", 3, priorityClassName="system-cluster-critical")])
    assert [each["pod"] for each in report["placements"]] == ["default/high"]
    assert not report["preempted"]


def test_past_enough_candidates_the_search_stops_as_upstreams_does():
    snapshot = [each for n in range(40) for each in (node(f"n{n}"), pod(f"p{n}", 4, on=f"n{n}", priority=n))]
    args = {"minCandidateNodesPercentage": 0, "minCandidateNodesAbsolute": 2}
    sampling = {"profiles": [{"pluginConfig": [{"name": "DefaultPreemption", "args": args}]}]}

    def victims(**fields):
        reports = (deploy(snapshot, pod(cpu=4, priority=100), seed=seed, **fields) for seed in range(5))
        return {report["preempted"][0]["pod"] for report in reports}

    assert victims() == {"default/p0"}
    assert len(victims(scheduler=sampling)) > 1
