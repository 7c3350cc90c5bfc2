"""The request and the report, and that nothing is left out in silence."""

import copy
import json
import subprocess
import sys

import pytest

from kubefit.simulator.emulators import prepare, simulate
from kubefit.simulator.snapshot import Snapshot
from tests.builders import deploy, deployment, manifest, node, nodes_by_pod, placed, pod, running, warned

LIVE = {"resourceVersion": "7"}
CLAIMS = [{"name": "gpu"}]  # as the last release stored them
ROLLOUT = {
    "apiVersion": "argoproj.io/v1alpha1",
    "kind": "Rollout",
    "metadata": {"name": "web"},
    "spec": {"replicas": 3},
}


def test_a_whole_report():
    report = deploy([node(zone="a"), pod("old", 1, "1Gi", on="n1")], deployment(replicas=2, cpu=1), namespace="shop")
    assert report.pop("timings").keys() == {"load", "schedule"}
    utilization = {
        "cpu": {"allocatable": 4000, "before": 1000, "after": 3000},
        "memory": {"allocatable": 16 * 2**30, "before": 2**30, "after": 2**30},
        "pods": {"allocatable": 110, "before": 1, "after": 3},
    }
    web = {"kind": "Deployment", "namespace": "shop", "name": "web", "desired": 2, "placed": 2}
    web |= {"requests": {"cpu": 1000}, "nodeSelector": {}, "firstUnplaced": None}
    assert report == {
        "fits": True,
        "complete": True,
        "verdict": "yes",
        "summary": "All 2 pods fit.",
        "kubernetesVersion": "1.34",
        "workloads": [web | {"replicasOnNodes": {"n1": 2}, "message": None, "reasons": {}, "cause": None}],
        "placements": [
            {"pod": f"shop/web-{n}", "workload": "Deployment/shop/web", "node": "n1", "annotations": {}} for n in (0, 1)
        ],
        "preempted": [],
        "pending": [],
        "utilization": utilization,
        "nodes": [{"name": "n1", "zone": "a", "group": None, "utilization": utilization}],
        "explanations": [],
        "refused": [],
        "unmodelled": [],
        "warnings": [],
    }


def test_the_library_loads_neither_django_nor_numba_for_a_small_question():
    request = json.dumps({"kind": "apps", "snapshot": [node("n1"), node("n2")], "apps": deployment(replicas=3, cpu=1)})
    script = (
        "import json, sys; from kubefit import simulate\n"
        f"assert simulate(json.loads({request!r}))['fits']\n"
        "print(*sorted({'django', 'celery', 'numba', 'kubernetes', 'highspy'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_neither_the_request_nor_a_shared_snapshot_is_changed():
    manifests = [node(), *running(deployment("old", 2, 1), "n1", "n1")]
    request = {
        "kind": "apps",
        "apps": [deployment("old", 1, 1), pod(cpu=3, priority=9)],
        "nodeGroups": [{"name": "g", "like": "n1"}],
    }
    untouched, base = copy.deepcopy((manifests, request)), Snapshot.read(manifests)
    first, second = (prepare(request, base).answer() | {"timings": None} for _ in range(2))
    assert first == second == simulate(request | {"snapshot": manifests}) | {"timings": None}
    assert (manifests, request) == untouched


def test_a_requests_snapshot_is_laid_over_the_stored_one():
    request = {
        "kind": "apps",
        "snapshot": [node("n1", 8), pod("old", on="n1", status={"phase": "Failed"})],
        "apps": pod(cpu=8),
    }
    assert prepare(request, Snapshot.read([node("n1", 1), pod("old", 1, on="n1")])).answer()["fits"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"nodegroups": []}, 'request: has no field "nodegroups". Did you mean "nodeGroups"?'),
        ({"kind": "app"}, 'Did you mean "apps"?'),
        ({"kind": None}, 'needs the field "kind"'),
        ({"cluster": "prod"}, "only the service has"),
        ({"survive": "zone"}, "survive: belongs to prediction and consolidate, not to apps."),
        ({"trials": 0}, "trials: must be at least 1"),
        ({"trials": 10**6}, "trials: is over the limit"),
        ({"namespace": "My Shop"}, 'Kubernetes would refuse "My Shop"'),
        ({"apps": None}, "nothing to place"),
        (
            {"apps": deployment(replicas=2_000_000)},
            "Deployment default/web: spec.replicas: brings the pods to 2,000,000",
        ),
    ],
)
def test_a_bad_request(fields, expected):
    with pytest.raises(ValueError, match=r": ") as caught:
        simulate({"kind": "apps", "snapshot": node(), "apps": pod()} | fields)
    assert expected in str(caught.value)


@pytest.mark.parametrize(
    ("apps", "scheduler", "named"),
    [
        (pod(resourceClaims=CLAIMS), None, "Pod/default/p"),
        (ROLLOUT, None, "Rollout/default/web"),
        (ROLLOUT | {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job"}, None, "Job/default/web"),
        (ROLLOUT | {"apiVersion": "sparkoperator.k8s.io/v1beta2", "kind": "Spark"}, None, "Spark/default/web"),
        (deployment(schedulerName="yunikorn"), None, "Deployment/default/web"),
        (
            pod(),
            {"profiles": [{"plugins": {"filter": {"enabled": [{"name": "NetworkOverhead"}]}}}]},
            "Plugin/NetworkOverhead",
        ),
        (pod(), {"extenders": [{"urlPrefix": "gpu-extender"}]}, "Extender/gpu-extender"),
    ],
)
def test_what_is_left_out_is_listed_and_said(apps, scheduler, named):
    report = deploy(node(), apps, scheduler=scheduler)
    assert [each["object"] for each in report["unmodelled"]] == [named]
    assert not report["complete"]
    assert named in report["summary"]


@pytest.mark.parametrize(
    ("snapshot", "listed", "complete"),
    [
        pytest.param([pod("old", on="n1", resourceClaims=CLAIMS)], 0, True, id="a running pod holds what it holds"),
        pytest.param([pod("old", resourceClaims=CLAIMS)], 1, True, id="a pending pod takes its room anyway"),
        pytest.param([ROLLOUT, pod("old", on="n1", owner=ROLLOUT)], 0, True, id="a custom kind's pods are there"),
        pytest.param([ROLLOUT], 1, False, id="a custom kind's pods are not"),
    ],
)
def test_whether_the_snapshots_oddities_bear_on_the_answer(snapshot, listed, complete):
    report = deploy([node(), *snapshot], pod())
    assert (len(report["unmodelled"]), report["complete"]) == (listed, complete)


@pytest.mark.parametrize(
    ("snapshot", "to_fetch"),
    [
        ([node() | {"metadata": {"name": "n1", **LIVE}}], "kubectl get pods"),
        ([node(), pod("old", on="elsewhere")], "kubectl get nodes"),
        ([node(), pod("old", on="n1", volumes=[{"persistentVolumeClaim": {"claimName": "data"}}])], "kubectl get pvc"),
        ([node(), manifest("PersistentVolumeClaim", "data", spec={"volumeName": "pv"})], "kubectl get pv "),
        (
            [node(), {**manifest("SnapshotInfo", "sync", forbidden=["LimitRange"]), "apiVersion": "kubefit.io/v1"}],
            "LimitRange",
        ),
    ],
)
def test_a_dump_with_gaps_says_what_to_fetch(snapshot, to_fetch):
    assert warned(deploy(snapshot, pod()), to_fetch)


def test_a_misspelt_field_is_warned_of():
    assert warned(deploy(node(), pod(nodeselector={"a": "b"})), "Pod/default/p", "nodeSelector")


def test_a_misspelt_kind_is_warned_of():
    report = deploy(node(), [pod(), deployment() | {"kind": "Deploymnet"}])
    assert warned(report, 'Did you mean "Deployment"?')
    assert not report["complete"]


def test_of_two_apps_with_one_name_the_last_counts_and_a_warning_says_so():
    report = deploy(node(), [deployment(replicas=2), deployment(replicas=3)])
    assert placed(report) == 3
    assert warned(report, "Deployment/default/web", "more than once")


def test_pods_with_generated_names_are_all_counted():
    nameless = pod() | {"metadata": {"generateName": "worker-"}}
    assert placed(deploy(node(), [nameless, nameless])) == 2


def test_order_decides_who_comes_first():
    apps = [pod("small", 1), pod("large", 3), pod("medium", 2)]
    assert list(nodes_by_pod(deploy(node(cpu=8), apps))) == ["small", "large", "medium"]
    assert list(nodes_by_pod(deploy(node(cpu=8), apps, order="largest-first"))) == ["large", "medium", "small"]
    assert len({tuple(nodes_by_pod(deploy(node(cpu=8), apps, order="shuffled", seed=n))) for n in range(8)}) > 1


def test_trials_show_the_worst_run_and_count_the_good_ones():
    snapshot, apps = [node("n1"), node("n2")], [pod("a", 2), pod("b", 2), pod("c", 4)]
    fitting = sum(deploy(snapshot, apps, order="shuffled", seed=seed)["fits"] for seed in range(5, 17))
    report = deploy(snapshot, apps, order="shuffled", seed=5, trials=12)
    assert 0 < fitting < 12
    assert (report["trials"], report["fits"], placed(report)) == ({"run": 12, "fit": fitting}, False, 2)
    assert f"{fitting} of 12 runs" in report["summary"]


def test_progress_is_reported_and_can_stop_the_work():
    class Stop(Exception):
        pass

    seen = []

    def progress(done, total):
        seen.append((done, total))
        if done > 50:
            raise Stop

    with pytest.raises(Stop):
        prepare({"kind": "apps", "snapshot": node(), "apps": deployment(replicas=100)}).answer(progress)
    assert seen[-1][0] < seen[-1][1] == 100
