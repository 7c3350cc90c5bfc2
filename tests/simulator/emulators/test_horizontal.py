import pytest

from kubefit.scheduling.errors import InputError
from kubefit.simulator.emulators import prepare
from tests.builders import (
    ask,
    container,
    daemon_set,
    deployment,
    manifest,
    node,
    nodes_by_pod,
    pod,
    running,
    stateful_set,
    warned,
    workload,
)

WEB = deployment("web", 2, cpu=1)
CLUSTER = [node("n1"), node("n2"), running(WEB, "n1", "n1")]


def scale(snapshot, **replicas):
    return ask("horizontal", snapshot, workloads=[{"name": name, "replicas": n} for name, n in replicas.items()])


def counts(report):
    return [(each["name"], each["current"], each["placed"], each["desired"]) for each in report["workloads"]]


def autoscaler(name="web", most=10, kind="Deployment"):
    spec = {"scaleTargetRef": {"kind": kind, "name": name}, "maxReplicas": most}
    return manifest("HorizontalPodAutoscaler", "auto", spec=spec)


@pytest.mark.parametrize(
    "fields",
    [
        pytest.param({"workloads": [{"kind": "Deployment", "name": "web", "replicas": 10}]}, id="workloads"),
        pytest.param({"workloads": [{"kind": "deployment", "name": "web", "replicas": 10}]}, id="any letter case"),
        pytest.param({"apps": deployment("web", 10, cpu=1)}, id="a manifest"),
        pytest.param({"apps": manifest("Deployment", "web", spec={"replicas": 10})}, id="a patch"),
        pytest.param({"apps": autoscaler()}, id="an HPA"),
        pytest.param({"apps": [WEB, autoscaler()]}, id="an HPA over its manifest"),
        pytest.param({"apps": autoscaler(most=3), "workloads": [{"name": "web", "replicas": 10}]}, id="over an HPA"),
    ],
)
def test_the_report_gives_totals_and_places_only_the_new_pods(fields):
    report = ask("horizontal", CLUSTER, **fields)
    assert (report["fits"], counts(report)) == (False, [("web", 2, 8, 10)])
    assert len(report["placements"]) == 6
    assert report["workloads"][0]["replicasOnNodes"] == {"n1": 4, "n2": 4}
    assert report["summary"].startswith("8 of 10 pods fit. default/web is short of cpu.")


@pytest.mark.parametrize("kind", ["StatefulSet", "ReplicaSet"])
def test_other_kinds_scale_too(kind):
    snapshot = [node(), running(workload(kind, "db", 1, cpu=1), "n1")]
    report = ask("horizontal", snapshot, workloads=[{"kind": kind, "name": "db", "replicas": 3}])
    assert (report["fits"], counts(report)) == (True, [("db", 1, 3, 3)])


def test_a_changed_template_applies_to_new_pods_only():
    report = ask("horizontal", CLUSTER, deployment("web", 3, cpu=3))
    assert nodes_by_pod(report) == {"web-0": "n2"}
    assert report["utilization"]["cpu"]["after"] == 5000


@pytest.mark.parametrize("quota", [[], manifest("ResourceQuota", "cap", spec={"hard": {"cpu": "4"}})])
def test_a_scale_down_frees_its_room_first(quota):
    snapshot = [node(), quota, running(WEB, "n1", "n1"), running(deployment("old", 2, cpu=1), "n1", "n1")]
    report = scale(snapshot, web=4, old=0)
    assert (report["fits"], counts(report)) == (True, [("web", 2, 4, 4), ("old", 2, 0, 0)])


def test_a_quota_is_blamed_however_empty_the_nodes():
    quota = manifest("ResourceQuota", "cap", spec={"hard": {"requests.cpu": "10"}})
    snapshot = [node(cpu=64), quota, pod("big", cpu=8, on="n1"), running(deployment("web", 2, cpu="500m"), "n1", "n1")]
    report = scale(snapshot, web=10)
    assert counts(report) == [("web", 2, 4, 10)]
    assert "is over the ResourceQuota cap" in report["summary"]


def test_new_pods_get_the_sidecar_that_running_ones_have():
    owner, first = running(deployment("web", 1, cpu=1), "n1")
    first["spec"] = first["spec"] | {"containers": [*first["spec"]["containers"], container("proxy", cpu=1)]}
    assert counts(scale([node(), owner, first], web=4)) == [("web", 1, 2, 4)]


def test_a_pod_that_is_already_stuck_is_listed_apart():
    report = scale([CLUSTER, pod("stuck", nodeSelector={"no": "where"})], web=3)
    assert (report["fits"], [each["pod"] for each in report["pending"]]) == (True, ["default/stuck"])


def test_its_own_pending_pods_count_and_take_freed_room():
    snapshot = [node(cpu=2), running(WEB, "n1", None), running(deployment("old", 1, cpu=1), "n1")]
    assert counts(scale(snapshot, web=2)) == [("web", 1, 1, 2)]
    assert counts(scale(snapshot, web=2, old=0))[0] == ("web", 1, 2, 2)


def test_a_dump_of_pods_alone_is_enough():
    labels = {"app": "web", "pod-template-hash": "5d9c"}
    first = pod("web-5d9c-x", cpu=1, on="n1", labels=labels, owner=workload("ReplicaSet", "web-5d9c"))
    assert counts(scale([node(), first], web=5)) == [("web", 1, 4, 5)]


def test_a_manifest_finds_its_pods_by_selector():
    report = ask("horizontal", [node(), pod(cpu=1, on="n1", labels={"app": "web"})], deployment("web", 4, cpu=1))
    assert (report["fits"], counts(report)) == (True, [("web", 1, 4, 4)])


def test_a_chart_that_is_not_installed_can_be_tried_at_its_maximum():
    report = ask("horizontal", node(), [WEB, autoscaler(most=4)])
    assert counts(report) == [("web", 0, 4, 4)]
    assert warned(report, "web", "not in the cluster")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "nothing to scale"),
        ({"workloads": [{"name": "wep", "replicas": 1}]}, 'no Deployment default/wep. Did you mean "web"'),
        ({"workloads": [{"name": "web", "namespace": "x", "replicas": 1}]}, "There is a Deployment default/web"),
        ({"workloads": [{"name": "web"}]}, r'workloads\[0\]: needs the field "replicas"'),
        ({"workloads": [{"name": "web", "replicas": -1}]}, "at least 0"),
        ({"workloads": [{"name": "web", "replicas": 2 * 10**9}]}, "over the limit"),
        ({"workloads": [{"name": "web", "replicas": 1}] * 2}, "a second time"),
        ({"workloads": [{"kind": "DaemonSet", "name": "agent", "replicas": 1}]}, "not one of Deployment"),
        ({"apps": deployment("other", 3)}, "Deployment default/other: is not in the cluster"),
        ({"apps": autoscaler("other")}, "HorizontalPodAutoscaler default/auto: spec.scaleTargetRef"),
        ({"apps": autoscaler(most=None)}, "spec.maxReplicas: is missing"),
        ({"workloads": [{"kind": "StatefulSet", "name": "db", "replicas": 2}]}, "which claims a new one needs"),
    ],
)
def test_bad_requests_are_refused_before_any_work(fields, words):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data-db-0"}}]
    orphan = pod("db-0", on="n1", owner=stateful_set("db"), volumes=volumes)
    with pytest.raises(InputError, match=words):
        prepare({"kind": "horizontal", "snapshot": [CLUSTER, daemon_set(), orphan], **fields})


@pytest.mark.parametrize(("cpu", "warns"), [(2, True), (1, False)])
def test_a_larger_template_is_pointed_out_since_applying_it_would_roll_the_old_pods(cpu, warns):
    report = ask("horizontal", CLUSTER, deployment("web", 3, cpu=cpu))
    assert warned(report, "Deployment/default/web", "asks for more cpu", "rollout") is warns


def test_of_two_autoscalers_the_higher_counts():
    report = ask("horizontal", CLUSTER, [autoscaler(most=9), autoscaler(most=3) | {"metadata": {"name": "other"}}])
    assert counts(report) == [("web", 2, 8, 9)]
