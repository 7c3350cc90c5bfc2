import pytest

from kubefit.simulator.scrubbing import scrub
from tests.builders import ask, daemon_set, deploy, deployment, manifest, node, placed, pod, running, warned, workload

HELM, ARGO = "helm.sh/hook", "argocd.argoproj.io/hook"
WAVE = "argocd.argoproj.io/sync-wave"
WEB = deployment("web", 1, cpu=2)


def hook(subject, events, key=HELM, **more):
    return subject | {"metadata": subject["metadata"] | {"annotations": {key: events, **more}}}


def job(name="migrate", cpu=3):
    return workload("Job", name, None, cpu, restartPolicy="Never")


def puller(**more):
    return hook(daemon_set("puller", 3), "pre-install", **more)


GENERATED = job() | {"metadata": {"generateName": "migrate-"}}
CASES = {
    "a test pod": ([hook(pod(cpu=9), "test")], True, 1),
    "a test pod of Helm 2": ([hook(pod(cpu=9), "test-success")], True, 1),
    "delete and rollback hooks": ([hook(job(cpu=9), "pre-delete, post-rollback")], True, 1),
    "a test of an unknown kind": (
        [hook(manifest("Check", "c", apiVersion="a.io/v1", spec={"replicas": 1}), "test")],
        True,
        1,
    ),
    "pre-install ends first": ([hook(job(), "pre-install")], True, 2),
    "a pod too, in any letter case": ([hook(pod(cpu=3), "pre-delete, Pre-Upgrade")], True, 2),
    "it must itself fit": ([hook(job(cpu=5), "pre-install")], False, 1),
    "Helm runs one at a time": ([hook(job("a"), "pre-install"), hook(job("b"), "pre-install")], True, 3),
    "a post hook runs beside the release": ([hook(job(), "post-install")], False, 1),
    "post hooks run one at a time": ([hook(job(name, 2), "post-upgrade") for name in "ab"], True, 3),
    "both before and after": ([hook(job(), "pre-install,post-install")], False, 1),
    "a hook that is no Job stays": ([puller()], False, 1),
    "unless it is deleted on success": ([puller(**{"helm.sh/hook-delete-policy": "hook-succeeded"})], True, 2),
    "PreSync": ([hook(job(), "PreSync", ARGO)], True, 2),
    "PostSync": ([hook(job(), "PostSync", ARGO)], False, 1),
    "Sync": ([hook(job(), "Sync", ARGO)], False, 1),
    "Sync in an earlier wave": ([hook(job(), "Sync", ARGO, **{WAVE: "-1"})], True, 2),
    "Skip and SyncFail": ([hook(job("a", 9), "Skip", ARGO), hook(job("b", 9), "SyncFail", ARGO)], True, 1),
    "one wave runs together": ([hook(GENERATED, "PreSync", ARGO), hook(GENERATED, "PreSync", ARGO)], False, 2),
    "waves run in turn": ([hook(job(f"j{wave}"), "PreSync", ARGO, **{WAVE: wave}) for wave in "12"], True, 3),
}


@pytest.mark.parametrize(("hooks", "fits", "count"), CASES.values(), ids=CASES)
def test_hooks_run_in_their_turn_even_once_scrubbed(hooks, fits, count):
    report = deploy([node()], [WEB, *hooks])
    assert (report["fits"], placed(report), report["complete"]) == (fits, count, True)
    scrubbed = deploy([node()], [*map(scrub, [WEB, *hooks])])
    assert scrubbed | {"timings": None} == report | {"timings": None}


def test_what_is_left_out_is_named():
    report = deploy([node()], hook(pod("smoke"), "test"), namespace="shop")
    assert warned(report, "Pod/shop/smoke", "left out", '"test" hook')


def test_a_pre_upgrade_hook_runs_beside_the_old_pods():
    report = deploy([node(), *running(WEB, "n1")], [deployment("web", 1, cpu=1), hook(job(), "pre-upgrade")])
    assert [(entry["name"], entry["placed"]) for entry in report["workloads"]] == [("migrate", 0), ("web", 1)]
    assert report["workloads"][0]["advice"][0]["to"] == 2000


@pytest.mark.parametrize(
    ("live", "new"),
    [
        pytest.param(running(job(cpu=4), "n1"), job(), id="a running Job"),
        pytest.param(
            [job(cpu=4) | {"status": {"succeeded": 1, "conditions": [{"type": "Complete", "status": "True"}]}}],
            job(),
            id="a finished Job",
        ),
        pytest.param([pod(cpu=4, on="n1")], pod(cpu=3), id="a Pod"),
        pytest.param(running(deployment("db", 1, cpu=4), "n1"), deployment("db", 1, cpu=2), id="a Deployment"),
    ],
)
def test_a_hook_is_made_again_and_not_updated(live, new):
    report = deploy([node(), *live], [WEB, hook(new, "pre-upgrade")])
    assert (report["fits"], placed(report), report["refused"]) == (True, 2, [])


@pytest.mark.parametrize(
    ("extra", "added"),
    [
        pytest.param(hook(job(), "pre-install"), {"small": 1}, id="a pre hook shares a node"),
        pytest.param(hook(job(), "post-install"), {"small": 2}, id="a post hook needs its own"),
        pytest.param(hook(job(cpu=7), "pre-install"), {"large": 1}, id="a hook decides the size"),
    ],
)
def test_a_prediction_makes_room_for_hooks(extra, added):
    groups = [
        {"name": name, "resources": {"cpu": cpu, "memory": "8Gi"}, "price": price}
        for name, cpu, price in (("small", 4, 1), ("large", 8, 3))
    ]
    report = ask("prediction", [], [WEB, extra], nodeGroups=groups)
    groups = [entry["group"] for entry in report["nodes"]]
    assert (report["fits"], {name: groups.count(name) for name in groups}) == (True, added)


def test_a_hook_that_has_ended_is_neither_copied_nor_drained():
    apps = [WEB, hook(job(), "pre-install")]
    assert ask("capacity", [node()], apps)["capacity"]["copies"] == 2
    assert ask("drain", [node("n1"), node("n2", cpu=2)], apps, each="node")["fits"]


def test_a_hook_that_makes_no_pods_is_made_again_too():
    live, new = (manifest("PriorityClass", "high", value=value) for value in (1, 2))
    assert not deploy([node(), live], [WEB, new])["fits"]
    assert deploy([node(), live], [WEB, hook(new, "pre-upgrade")])["fits"]


@pytest.mark.parametrize("offender", ["web", "migrate"])
def test_pod_security_holds_for_hooks_and_for_the_release_after_them(offender):
    home = manifest("Namespace", "default", labels={"pod-security.kubernetes.io/enforce": "baseline"})
    migrate = workload("Job", "migrate", restartPolicy="Never", hostNetwork=offender == "migrate")
    report = deploy([node(), home], [deployment("web", hostNetwork=offender == "web"), hook(migrate, "pre-install")])
    assert [entry["name"] for entry in report["workloads"] if not entry["placed"]] == [offender]
