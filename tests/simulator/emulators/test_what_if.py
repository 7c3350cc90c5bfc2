"""`whatIf`: other counts and sizes, in every question."""

import random

import pytest

from kubefit.simulator.schema.questions import QUESTIONS
from tests.builders import (
    ask,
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
from tests.operator_builders import (
    custom,
    leader_worker_set,
    prometheus,
    rollout,
    running_leader_worker_set,
    running_prometheus,
    running_rollout,
)

PEAK, RECOMMENDED = {"autoscalers": "max"}, {"recommendations": True}
MORE = [{"name": "more", "like": "n1"}]


def hpa(name="web", least=1, most=10, kind="Deployment"):
    spec = {"scaleTargetRef": {"kind": kind, "name": name}, "minReplicas": least, "maxReplicas": most}
    return manifest("HorizontalPodAutoscaler", name, spec=spec)


def keda(name="web", **bounds):
    return custom("keda.sh/v1alpha1", "ScaledObject", name, scaleTargetRef={"name": name}, **bounds)


def vpa(name="web", kind="Deployment", **target):
    spec = {"targetRef": {"kind": kind, "name": name}, "updatePolicy": {"updateMode": "Off"}}
    recommended = [{"containerName": "main", "target": target}] if target else []
    status = {"recommendation": {"containerRecommendations": recommended}}
    return manifest("VerticalPodAutoscaler", name, spec=spec, status=status)


def ray(**workers):
    template = deployment(cpu="100m")["spec"]["template"]
    group = {"groupName": "small", "replicas": 2, "template": template, **workers}
    spec = {"enableInTreeAutoscaling": True, "headGroupSpec": {"template": template}, "workerGroupSpecs": [group]}
    return custom("ray.io/v1", "RayCluster", "ray", **spec)


def web(*nodes, cpu="1"):
    return running(deployment("web", len(nodes), cpu), *nodes)


def counts(report):
    return {row["name"]: (row["placed"], row["desired"]) for row in report["workloads"]}


@pytest.mark.parametrize("where", ["cluster", "apps"])
@pytest.mark.parametrize(
    ("replicas", "scalers", "what_if", "wanted"),
    [
        pytest.param(4, [hpa(least=2)], PEAK, 10, id="an HPA at its maximum"),
        pytest.param(4, [hpa(least=2)], {"autoscalers": "min"}, 2, id="an HPA at its minimum"),
        pytest.param(0, [keda(maxReplicaCount=7)], PEAK, 7, id="KEDA scales from zero"),
        pytest.param(4, [keda()], {"autoscalers": "min"}, 0, id="KEDA scales to zero"),
        pytest.param(4, [keda(maxReplicaCount=7), hpa()], PEAK, 7, id="KEDA overrides the HPA that it made"),
        pytest.param(4, [], {"growth": 1.3}, 6, id="growth rounds up"),
        pytest.param(50, [], {"growth": 1.1}, 55, id="growth has no rounding error"),
        pytest.param(4, [], {"growth": 0.5}, 2, id="growth below one shrinks"),
        pytest.param(4, [hpa()], PEAK | {"growth": 1.3}, 13, id="growth follows the autoscalers"),
        pytest.param(4, [hpa(most=5)], {"growth": 2}, 8, id="growth goes past an autoscaler"),
    ],
)
def test_replicas(where, replicas, scalers, what_if, wanted):
    objects = [deployment("web", replicas, "10m"), *scalers]
    report = ask("apps", [node(), *objects * (where == "cluster")], objects * (where == "apps"), whatIf=what_if)
    assert counts(report) == {"web": (wanted, wanted)}
    change = {"kind": "Deployment", "namespace": "default", "name": "web", "replicasBefore": replicas}
    assert report["whatIf"] == what_if | {"changed": [change | {"replicas": wanted}]}
    assert report["utilization"]["cpu"]["after"] == 10 * wanted
    assert report["verdict"] == "yes"


def test_only_what_changes_is_the_questions():
    others = [
        daemon_set(cpu="1"),
        workload("Job", "once", cpu="1"),
        pod("bare", on="n1"),
        deployment("off", 0),
        hpa("off"),
    ]
    report = ask("apps", [node(cpu=8), *web("n1"), *others], whatIf=PEAK | {"growth": 2})
    assert counts(report) == {"web": (2, 2)}
    assert report["summary"] == (
        "All 2 pods fit. This assumes autoscalers at their maximum and 100% more replicas, which changes 1 workload."
    )


def test_an_app_that_the_cluster_has_grows_once_and_is_listed_first():
    snapshot = [node(cpu=32), *running(stateful_set("db", 1, "1"), "n1"), *web("n1", "n1")]
    report = ask("apps", snapshot, deployment("web", 3, "1"), whatIf={"growth": 2})
    assert list(counts(report).items()) == [("web", (6, 6)), ("db", (2, 2))]


def test_a_dump_of_only_pods_grows_too():
    owner = manifest("ReplicaSet", "web-5d9")
    pods = [pod(f"web-{n}", "1", on="n1", owner=owner, labels={"app": "web", "pod-template-hash": "5d9"}) for n in "ab"]
    assert counts(ask("apps", [node(), *pods], whatIf={"growth": 1.5})) == {"web": (3, 3)}
    assert counts(ask("apps", [node(), *pods, hpa()], whatIf=PEAK)) == {"web": (4, 10)}
    assert counts(ask("apps", [node(), *pods, vpa(cpu="3")], whatIf=RECOMMENDED)) == {"web": (1, 2)}


@pytest.mark.parametrize("where", ["cluster", "apps"])
@pytest.mark.parametrize(
    ("objects", "what_if", "pods"),
    [
        pytest.param([ray(minReplicas=1, maxReplicas=6)], PEAK, 7, id="an operator's maximum"),
        pytest.param([ray(minReplicas=1, maxReplicas=6)], {"autoscalers": "min"}, 2, id="an operator's minimum"),
        pytest.param([ray(maxReplicas=6)], {"growth": 2}, 5, id="a pod set without a count does not grow"),
        pytest.param([rollout(), hpa(kind="Rollout", most=5)], PEAK | {"growth": 1.2}, 6, id="an HPA on a custom kind"),
    ],
)
def test_custom_kinds(where, objects, what_if, pods):
    report = ask("apps", [node(cpu=16), *objects * (where == "cluster")], objects * (where == "apps"), whatIf=what_if)
    assert [*counts(report).values()] == [(pods, pods)]
    assert report["verdict"] == "yes"
    assert "autoscalers" not in what_if or not warned(report, "is not counted")


@pytest.mark.parametrize("kind", ["apps", "horizontal", "vertical", "prediction"])
@pytest.mark.parametrize(
    ("objects", "pods", "cpu"),
    [
        ([*running_rollout(rollout(), "n1", "n1"), vpa(kind="Rollout", cpu="2")], 4, 8000),
        (running_leader_worker_set(leader_worker_set(), ("n1", "n1"), ("n1", "n1")), 8, 8000),
        (running_prometheus(prometheus(), "n1", "n1"), 4, 4040),
    ],
    ids=["Rollout", "LeaderWorkerSet", "Prometheus"],
)
def test_running_custom_objects(kind, objects, pods, cpu):
    snapshot = [node(cpu=16), *objects]
    report = ask(kind, snapshot, whatIf=RECOMMENDED | {"growth": 2}, **OWN_FIELDS.get(kind, {}))
    assert [*counts(report).values()] == [(pods, pods)]
    assert (report["verdict"], report["utilization"]["cpu"]["after"]) == ("yes", cpu)


WIDGET = custom("example.com/v1", "Widget", "web")


@pytest.mark.parametrize(
    ("objects", "what_if", "words"),
    [
        ([ray(maxReplicas=2**31 - 1)], PEAK, "no maximum"),
        ([hpa(kind="Widget")], PEAK, "cannot be changed here"),
        ([pod(on="n1", owner=WIDGET)], {"growth": 2}, "does not grow"),
        ([custom("kubefit.io/v1", "SnapshotInfo", "sync") | {"forbidden": ["HorizontalPodAutoscaler"]}], PEAK, "sync"),
    ],
)
def test_what_cannot_be_changed_is_no_yes(objects, what_if, words):
    report = ask("apps", [node(), *objects], whatIf=what_if)
    assert report["verdict"] == "unknown"
    assert words in report["unmodelled"][0]["message"]


@pytest.mark.parametrize(
    ("objects", "what_if", "words"),
    [
        ([], PEAK, "no autoscaler"),
        ([hpa("gone")], PEAK, "neither in the snapshot"),
        ([], RECOMMENDED, "no VerticalPodAutoscaler"),
        ([vpa()], RECOMMENDED, "no recommendation yet"),
    ],
)
def test_having_nothing_to_change_is_said(objects, what_if, words):
    report = ask("apps", [node(), *web("n1"), *objects], whatIf=what_if)
    assert report["summary"].endswith("which changes nothing.")
    assert warned(report, words)


def test_pods_are_resized_where_they_are_and_move_only_for_want_of_room():
    report = ask("apps", [node("n1"), node("n2"), *web("n1", "n1"), vpa(cpu="2500m")], whatIf=RECOMMENDED)
    assert nodes_by_pod(report) == {"web-old-0": "n1", "web-old-1": "n2"}
    assert report["utilization"]["cpu"] == {"allocatable": 8000, "before": 2000, "after": 5000}
    [change] = report["whatIf"]["changed"]
    assert (change["requestsBefore"], change["requests"], report["verdict"]) == ({"cpu": 1000}, {"cpu": 2500}, "yes")


def test_room_goes_first_to_the_pods_that_cannot_move():
    agent = running(daemon_set(cpu="1", nodeSelector={"kubernetes.io/hostname": "n1"}), "n1")
    snapshot = [node("n1"), node("n2"), *web("n1", cpu="2"), *agent, vpa(cpu="3"), vpa("agent", "DaemonSet", cpu="2")]
    assert nodes_by_pod(ask("apps", snapshot, whatIf=RECOMMENDED)) == {"agent-old-0": "n1", "web-old-0": "n2"}


def test_new_and_pending_pods_get_the_recommended_size():
    snapshot = [node(), *web("n1", None, cpu="3"), vpa(cpu="500m"), vpa("api", cpu="250m")]
    report = ask("apps", snapshot, deployment("api", 2, "8"), whatIf=RECOMMENDED | {"growth": 2})
    assert counts(report) == {"api": (4, 4), "web": (4, 4)}
    assert report["utilization"]["cpu"]["after"] == 3000


def test_a_recommendation_is_kept_within_a_limit_range():
    rule = manifest("LimitRange", "floor", spec={"limits": [{"type": "Container", "min": {"cpu": "100m"}}]})
    report = ask("apps", [node(), *web("n1"), rule, vpa(cpu="15m")], whatIf=RECOMMENDED)
    assert (report["fits"], report["utilization"]["cpu"]["after"]) == (True, 100)


def test_a_quota_refuses_a_recommendation():
    quota = manifest("ResourceQuota", "team", spec={"hard": {"requests.cpu": "3"}})
    report = ask("apps", [node(), *web("n1", "n1"), quota, vpa(cpu="2")], whatIf=RECOMMENDED)
    assert counts(report) == {"web": (1, 2)}
    assert "exceeded quota" in report["workloads"][0]["message"]


OWN_FIELDS = {
    "prediction": {"nodeGroups": [{"name": "more", "like": "n1", "max": 0}]},
    "capacity": {"apps": pod("probe")},
    "drain": {"nodes": ["spare"]},
    "compare": {"schedulers": {"now": "default"}},
}


@pytest.mark.parametrize("kind", QUESTIONS)
@pytest.mark.parametrize(
    ("what_if", "scaler", "fits"),
    [
        (PEAK, hpa(most=4), True),
        (PEAK, hpa(most=5), False),
        (RECOMMENDED, vpa(cpu="2"), True),
        (RECOMMENDED, vpa(cpu="3"), False),
    ],
)
def test_every_question_has_it(kind, what_if, scaler, fits):
    snapshot = [node(), node("spare", cpu=0), *web("n1", "n1"), scaler]
    report = ask(kind, snapshot, whatIf=what_if, **OWN_FIELDS.get(kind, {}))
    assert report["verdict"] == ("yes" if fits else "no")
    assert [change["name"] for change in report["whatIf"]["changed"]] == ["web"]
    assert "web" in counts(report)


def test_a_drain_moves_pods_at_their_recommended_size():
    snapshot = [node("n1"), node("n2"), *web("n1", "n2", cpu="3"), vpa(cpu="2")]
    assert not ask("drain", snapshot, each="node")["fits"]
    assert ask("drain", snapshot, each="node", whatIf=RECOMMENDED)["verdict"] == "yes"


def test_copies_are_counted_at_the_assumed_count_beside_the_grown_cluster():
    report = ask("capacity", [node(cpu=16), *web("n1", "n1")], deployment("api", 2, "1"), whatIf={"growth": 2})
    assert report["capacity"]["copies"] == 3


@pytest.mark.parametrize("kind", ["horizontal", "prediction"])
def test_a_named_count_stands_as_it_is_given(kind):
    snapshot = [node(cpu=32), *web("n1"), hpa(most=3), deployment("api", 2, "1")]
    named = [{"name": "web", "replicas": 7}]
    report = ask(kind, snapshot, workloads=named, whatIf={"growth": 2}, nodeGroups=MORE)
    assert counts(report) == {"web": (7, 7), "api": (4, 4)}


def test_advice_is_for_the_assumed_counts():
    report = ask("apps", [node(), *web("n1"), hpa(most=7)], whatIf=PEAK)
    assert report["workloads"][0]["advice"][0]["to"] == 500


@pytest.mark.parametrize(
    ("what_if", "words"),
    [
        ({"autoscalers": "peak"}, "whatIf.autoscalers"),
        ({"growth": 0}, "whatIf.growth"),
        ({"grwoth": 2}, "growth"),
        ({"growth": 1000}, "whatIf: brings the pods to 5,000,000"),
    ],
)
def test_bad_input(what_if, words):
    with pytest.raises(ValueError, match=words):
        ask("apps", [node(), deployment("web", 5000)], whatIf=what_if)


@pytest.mark.parametrize("seed", range(12))
def test_a_plan_is_the_fewest_nodes_that_hold_what_is_assumed(seed):
    choose = random.Random(seed)
    snapshot = [node("n1"), node("n2"), *running(daemon_set(cpu="200m"), "n1", "n2")]
    snapshot += [vpa("agent", "DaemonSet", cpu=f"{choose.choice([100, 300])}m")]
    for name in ("a", "b", "c"):
        homes = choose.sample(["n1", "n2", None], choose.randint(1, 2))
        snapshot += running(choose.choice([deployment, stateful_set])(name, len(homes), "1"), *homes)
        kind = snapshot[-1]["metadata"]["ownerReferences"][0]["kind"]
        snapshot += [hpa(name, most=choose.randint(2, 5), kind=kind), vpa(name, kind, cpu=choose.choice("123"))]
    what_if = PEAK | RECOMMENDED
    plan = ask("prediction", snapshot, whatIf=what_if, nodeGroups=MORE)["prediction"]
    fitting = [
        count
        for count in range(plan["total"] + 1)
        if ask("apps", snapshot, whatIf=what_if, nodeGroups=[MORE[0] | {"count": count}])["fits"]
    ]
    assert fitting == [plan["total"]]
    assert plan["lowerBound"]["total"] <= plan["total"]


PATCH = manifest("Deployment", "web", spec={"replicas": 9})


@pytest.mark.parametrize(
    ("objects", "fields"),
    [
        pytest.param(web("n1"), {"workloads": [{"name": "web", "replicas": 9}]}, id="an entry"),
        pytest.param(web("n1"), {"apps": hpa(most=9)}, id="an autoscaler among the apps"),
        pytest.param(web("n1"), {"apps": PATCH}, id="a manifest with only a count"),
        pytest.param([*web("n1"), hpa(most=9)], {"whatIf": PEAK}, id="whatIf"),
        pytest.param([*web("n1"), hpa(most=9)], {"kind": "apps", "whatIf": PEAK}, id="whatIf on apps"),
        pytest.param([rollout()], {"workloads": [{"kind": "Rollout", "name": "web", "replicas": 9}]}, id="a Rollout"),
        pytest.param([], {"kind": "apps", "apps": deployment("web", 9, "1")}, id="apps"),
    ],
)
def test_a_scale_out_leads_to_the_nodes_that_it_takes(objects, fields):
    request = {"kind": "horizontal", "snapshot": [node(), *objects]} | fields
    planned = ask(**request | ask(**request)["followUp"])
    assert planned["prediction"]["nodes"] == {"more": 2}
    assert counts(planned) == {"web": (9, 9)}


def test_the_suggested_nodes_are_like_those_that_the_pods_may_use():
    gpus = [node(f"gpu-{zone}", zone=zone, labels={"pool": "gpu"}) for zone in "ab"]
    snapshot = [*(node(f"n{n}", zone="c") for n in range(3)), *gpus, deployment(cpu="4", nodeSelector={"pool": "gpu"})]
    report = ask("horizontal", snapshot, workloads=[{"name": "web", "replicas": 3}])
    assert report["followUp"]["nodeGroups"] == [{"name": "more", "like": "gpu-a", "zones": ["a", "b"]}]


@pytest.mark.parametrize("cpu", ["1", "64"], ids=["it fits", "no node is large enough"])
def test_no_nodes_are_suggested_where_none_would_help(cpu):
    assert "followUp" not in ask(
        "horizontal", [node(), deployment(cpu=cpu)], workloads=[{"name": "web", "replicas": 2}]
    )
