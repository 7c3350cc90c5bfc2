"""What differs between two answers to one question, on a cluster that has changed."""

import pytest

from kubefit import simulate
from kubefit.simulator.schema.diff import diff
from tests.builders import deployment, node, pod

NODES = [node("n1", zone="a"), node("n2", zone="b"), node("n3", zone="c")]


def differences(request, before, after):
    found = diff(*(simulate(request | {"snapshot": snapshot}) for snapshot in (before, after))).differences
    return {(one.about, one.field): (one.before, one.after) for one in found}


def busy(name):
    return [*NODES, pod("web", "3", on=name)]


@pytest.mark.parametrize(
    "asked", [{"kind": "drain", "each": "zone"}, {"kind": "consolidate"}, {"kind": "upgrade"}], ids=str
)
def test_only_the_nodes_that_left_the_cluster_are_gone(asked):
    assert ("nodes", "only in this report") not in differences(asked, busy("n1"), busy("n2"))
    assert differences(asked, busy("n1"), busy("n1")[:2] + busy("n1")[3:])["nodes", "only in this report"] == (
        ["n3"],
        [],
    )


def test_a_consolidation_names_each_removed_node_once():
    found = differences({"kind": "consolidate"}, busy("n1"), busy("n2"))
    assert [sorted(side) for side in found["consolidate", "remove"]] == [["n2", "n3"], ["n1", "n3"]]
    assert not [field for _, field in found if field.startswith("removed")]


def test_the_questions_own_figures_come_before_the_workloads():
    found = differences({"kind": "drain", "nodes": ["n1"]}, NODES, busy("n1"))
    assert next(iter(found)) == ("drain", "scenarios.n1.moved")


def test_one_more_node_does_not_shift_every_step_of_an_upgrade():
    found = differences({"kind": "upgrade"}, NODES, [node("n0", zone="a"), *NODES])
    assert {field for about, field in found if about == "upgrade"} == {"totalSteps", "totalNodes", "replaced"}


def test_the_step_at_which_an_upgrade_stalls_is_compared():
    asked = {"kind": "upgrade", "maxSurge": 0, "maxUnavailable": 1}
    found = differences(asked, [*NODES, deployment("web", 2, "3")], [*NODES, deployment("web", 3, "3")])
    assert found["upgrade", "stalled.unplaced"] == (None, 1)


def test_the_causes_of_pending_pods_are_compared():
    found = differences({"kind": "pending"}, NODES, [*NODES, pod("big", "64")])
    assert found["whyPending", "causes.is short of cpu"] == (None, 1)


def test_a_pending_pod_is_one_difference():
    found = differences({"kind": "drain", "nodes": ["n1"]}, NODES, [*NODES, pod("big", "64")])
    assert list(found) == [("Pod/default/big", "pending")]
