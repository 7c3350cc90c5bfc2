"""Every question agrees on which pods are a workload's."""

import pytest

from tests.builders import ask, deployment, manifest, node, pod, workload

LIVE = {"uid": "1", "resourceVersion": "1", "creationTimestamp": "2025-01-01T00:00:00Z"}
WEB = {"app": "web"}
REVISION = WEB | {"pod-template-hash": "5d4f"}


def live_pod(name, labels, replica_set=None):
    owner = replica_set and manifest("ReplicaSet", replica_set)
    return pod(name, 1, on="n1", labels=labels, owner=owner, metadata=LIVE)


OWN = live_pod("own", REVISION, "web-5d4f")
CASES = [
    pytest.param("Deployment", [OWN], 1, id="a dump of pods alone"),
    pytest.param("Deployment", [deployment(replicas=1, cpu=1), OWN], 1, id="a dump without ReplicaSets"),
    pytest.param(
        "Deployment", [OWN, live_pod("cache", {"app": "cache"}, "web-cache")], 1, id="web-cache is no revision of web"
    ),
    pytest.param("Deployment", [OWN, live_pod("bare", WEB)], 1, id="a Deployment adopts no bare pod"),
    pytest.param(
        "Deployment", [OWN, live_pod("other", WEB | {"pod-template-hash": "77c"}, "web-77c")], 2, id="two revisions"
    ),
    pytest.param(
        "ReplicaSet",
        [workload("ReplicaSet", "web", 2, 1), live_pod("own", WEB, "web"), live_pod("bare", WEB)],
        2,
        id="a ReplicaSet adopts bare pods",
    ),
    pytest.param(
        "ReplicaSet",
        [workload("ReplicaSet", "web", 1, 1), live_pod("own", WEB, "web"), live_pod("taken", WEB, "other")],
        1,
        id="but none that has an owner",
    ),
]


@pytest.mark.parametrize(("kind", "objects", "owned"), CASES)
def test_which_pods_are_a_workloads(kind, objects, owned):
    cluster, target = [node(cpu=8), *objects], {"kind": kind, "name": "web"}
    others = sum(item["kind"] == "Pod" for item in objects) - owned

    applied = ask("apps", cluster, workload(kind, "web", 4, 1))
    assert applied["utilization"]["cpu"]["after"] == (4 + others) * 1000

    scaled = ask("horizontal", cluster, workloads=[target | {"replicas": 4}])
    assert scaled["workloads"][0]["current"] == owned

    resized = ask("vertical", cluster, workloads=[target | {"containers": [{"resources": {"requests": {"cpu": 2}}}]}])
    assert len(resized["vertical"]["pods"]) == owned
