import pytest

from kubefit.simulator.scrubbing import scrub
from tests.builders import ask, container, node, pod, warned

SIZE = {"cpu": "1", "memory": "1Gi"}
MIRROR = {"kubernetes.io/config.mirror": "1"}


def with_init(cpu, **fields):
    return {"cpu": 1, "initContainers": [container("setup", cpu, **fields)]}


def status(**fields):
    return {"containerStatuses": [{"name": "main", "state": {"running": {"startedAt": "2025"}}, **fields}]}


CASES = {
    "more cpu": ({"cpu": 1}, {"cpu": 2}, None),
    "a new limit": ({"cpu": 1}, {"cpu": 1, "limits": {"cpu": 2}}, None),
    "a lower memory limit": ({"limits": SIZE}, {"limits": SIZE | {"memory": "512Mi"}}, None),
    "a sidecar": (with_init(1, restartPolicy="Always"), with_init(2, restartPolicy="Always"), None),
    "no change to a static pod": ({"cpu": 1, "annotations": MIRROR}, {"cpu": 1}, None),
    "a kubelet that can": ({"cpu": 1, "status": status(resources={"requests": {"cpu": 1}})}, {"cpu": 2}, None),
    "a kubelet that cannot": ({"cpu": 1, "status": status()}, {"cpu": 2}, "no support"),
    "out of BestEffort": ({}, {"cpu": 1}, "from BestEffort to Burstable"),
    "out of Guaranteed": ({"limits": SIZE}, {"cpu": "500m", "limits": SIZE}, "from Guaranteed to Burstable"),
    "into Guaranteed": ({"cpu": 1}, {"limits": SIZE}, "from Burstable to Guaranteed"),
    "storage": ({"cpu": 1}, {"cpu": 1, "more": {"ephemeral-storage": "1Gi"}}, "only cpu and memory"),
    "a request goes": (SIZE, {"cpu": 1}, "memory request of main cannot be removed"),
    "a limit goes": ({"cpu": 1, "limits": {"cpu": 2}}, {"cpu": 1}, "cpu limit of main cannot be removed"),
    "an init container": (with_init(1), with_init(2), "no sidecar"),
    "another container": ({"cpu": 1}, with_init(1), "may not be added"),
    "a static pod": ({"cpu": 1, "annotations": MIRROR}, {"cpu": 2}, "static pods"),
    "Windows": ({"cpu": 1, "os": {"name": "windows"}}, {"cpu": 2}, "Windows"),
    "pod-level resources": ({"resources": {"requests": SIZE}}, {"resources": {"requests": {"cpu": 2}}}, "pod-level"),
}


@pytest.mark.parametrize(("old", "new", "reason"), CASES.values(), ids=CASES)
def test_a_resize_that_the_api_server_refuses_replaces_the_pod(old, new, reason):
    report = ask("vertical", [node(more={"ephemeral-storage": "9Gi"}), scrub(pod(on="n1", **old))], pod(**new))
    [row] = report["vertical"]["pods"]
    assert (row["outcome"], row["to"]) == ("moved" if reason else "inPlace", "n1")
    assert reason in row["reason"] if reason else "reason" not in row
    assert warned(report, "must be replaced") is bool(reason)


def test_a_replacement_cannot_go_to_a_cordoned_node():
    report = ask("vertical", [node(unschedulable=True), pod(on="n1")], pod(cpu=1))
    assert (report["fits"], report["vertical"]["unplaced"]) == (False, 1)


def test_a_pod_that_is_replaced_to_shrink_leaves_room_for_one_to_grow():
    snapshot = [node(), pod("a", 1, on="n1"), pod("b", limits=SIZE | {"cpu": 3}, on="n1")]
    report = ask("vertical", snapshot, [pod("a", 3), pod("b", 1)])
    assert [row["outcome"] for row in report["vertical"]["pods"]] == ["inPlace", "moved"]
