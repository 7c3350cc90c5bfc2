"""What a prediction advises where there is no plan. Each piece of advice is followed, and must give a plan."""

import pytest

from tests.builders import ZONE, deployment
from tests.simulator.emulators.prediction.asking import answer, group, predict, refusal

FEW = [group("small", 2), group("large", 8)]
CATALOGUE = [group(f"g{index}", 8 - index % 7, f"{16 + index}Gi") for index in range(30)]


def advice(report, name="web"):
    return next(workload.get("advice") for workload in report["workloads"] if workload["name"].endswith(name))


@pytest.mark.parametrize("groups", [FEW, CATALOGUE], ids=["few groups", "a catalogue"])
def test_a_pod_that_is_too_large_is_told_the_most_that_any_group_has(groups):
    report = predict([], [deployment("api", 3, 1), deployment("web", 4, 12)], *groups)
    (entry,) = advice(report)
    assert (entry["resource"], entry["from"], entry["to"]) == ("cpu", 12_000, 8_000)
    assert advice(report, "api") is None
    assert predict([], [deployment("api", 3, 1), deployment("web", 4, 8)], *groups)["fits"]


@pytest.mark.parametrize("groups", [FEW, CATALOGUE], ids=["few groups", "a catalogue"])
def test_a_rule_that_no_group_meets_is_named(groups):
    report = predict([], deployment("web", 4, 1, nodeSelector={"disk": "ssd"}), *groups)
    assert [(entry["rule"], entry["detail"]) for entry in advice(report)] == [("nodeSelector", "disk=ssd")]


def test_the_only_group_of_a_catalogue_that_a_pod_selects_is_tried():
    tainted = group("fast", 2, labels={"disk": "ssd"}, taints=[{"key": "fast", "effect": "NoSchedule"}])
    report = predict([], deployment("web", 4, 1, nodeSelector={"disk": "ssd"}), *CATALOGUE, tainted)
    assert {entry["rule"] for entry in advice(report)} == {"nodeSelector", "taint"}


def test_spare_nodes_reach_the_zone_that_a_pod_needs():
    report = predict([], deployment("web", 3, 6, nodeSelector={ZONE: "c"}), group(zones=["a", "b", "c"]))
    assert [entry["to"] for entry in advice(report)] == [4_000]


def test_a_max_that_binds_gets_both_ways_out():
    report = predict([], deployment("web", 10, 2), group(max=2))
    assert refusal(report).startswith("No plan exists within the max of 2 for g")
    assert "With a max of 5 for g, there is a plan of 5 nodes." in report["summary"]
    assert [entry["to"] for entry in advice(report)] == [800]
    assert answer(predict([], deployment("web", 10, 2), group(max=5))) == (5, 5)
    assert answer(predict([], deployment("web", 10, "800m"), group(max=2))) == (2, 2)


def test_a_higher_max_is_not_advised_where_it_would_not_help():
    report = predict([], [deployment("api", 10, 2), deployment("web", 1, 9)], group(max=2))
    assert "With a max" not in refusal(report)


def test_the_summary_names_only_the_roomiest_groups_of_a_catalogue():
    summary = refusal(predict([], deployment("web", 1, 12), *CATALOGUE))
    assert "On new nodes of g0, g7 and g14, among the roomiest of 30 groups" in summary
