import pytest

from kubefit.simulator.schema.diff import diff
from tests.builders import ask, daemon_set, deployment, node, pod, running

GROUP = {"name": "more", "like": "n1"}
WEB = running(deployment("web", 1, cpu=1), "n1")
TWO_MORE = {"nodeGroups": [GROUP | {"count": 2}]}


@pytest.mark.parametrize(
    ("kind", "snapshot", "fields", "before", "had"),
    [
        pytest.param("apps", WEB, {}, 1000, None, id="the same nodes"),
        pytest.param("apps", WEB, TWO_MORE, 1000, 4000, id="added nodes"),
        pytest.param("apps", [daemon_set(cpu=1)], TWO_MORE, 1000, 4000, id="without their daemon pods"),
        pytest.param("apps", [deployment("old", 3, cpu=1)], TWO_MORE, 3000, 4000, id="as it would settle alone"),
        pytest.param("prediction", WEB, {"nodeGroups": [GROUP]}, 1000, 4000, id="predicted nodes"),
        pytest.param("drain", [node("n2"), *WEB], {"nodes": ["n1"], "apps": None}, 1000, 8000, id="drained nodes"),
    ],
)
def test_before_is_a_share_of_what_the_cluster_had(kind, snapshot, fields, before, had):
    cpu = ask(kind, [node("n1"), *snapshot], **{"apps": pod(cpu=4)} | fields)["utilization"]["cpu"]
    assert (cpu["before"], cpu.get("allocatableBefore")) == (before, had)


def test_a_resource_whose_last_node_is_lost_is_still_reported():
    report = ask("drain", [node("n1", more={"nvidia.com/gpu": "2"}), node("n2")], nodes=["n1"])
    assert report["utilization"]["nvidia.com/gpu"] == {
        "allocatable": 0,
        "before": 0,
        "after": 0,
        "allocatableBefore": 2,
    }


def test_a_diff_does_not_take_added_nodes_for_a_change_in_what_the_cluster_had():
    plain, grown = (ask("apps", [node("n1")], apps=pod(cpu=1), **fields) for fields in ({}, TWO_MORE))
    fields = [difference.field for difference in diff(plain, grown).differences]
    assert [field for field in fields if field.startswith("cpu.")] == ["cpu.allocatable"]
