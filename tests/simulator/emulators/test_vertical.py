import random

import pytest

from kubefit.scheduling.errors import InputError
from kubefit.simulator.emulators import prepare
from tests.builders import (
    HOST,
    ask,
    container,
    daemon_set,
    deployment,
    manifest,
    node,
    pod,
    running,
    stateful_set,
    warned,
)

WEB = deployment("web", 2, cpu=1, memory="1Gi")
CLUSTER = [node("n1"), node("n2"), running(WEB, "n1", "n1")]


def change(name="web", kind="Deployment", container=None, limits=None, **requests):
    resources = {"requests": requests, "limits": limits}
    return {"kind": kind, "name": name, "containers": [{"name": container, "resources": resources}]}


def resize(snapshot, *changes, **fields):
    return ask("vertical", snapshot, workloads=list(changes), **fields)


def counts(report):
    return tuple(report["vertical"][each] for each in ("inPlace", "moved", "unplaced"))


def cpu_by_node(report):
    return {each["name"]: each["utilization"]["cpu"]["after"] for each in report["nodes"]}


def autoscaler(target, **policy):
    spec = {"targetRef": {"kind": "Deployment", "name": "web"}}
    spec["resourcePolicy"] = {"containerPolicies": [{"containerName": "*", **policy}]}
    status = {"recommendation": {"containerRecommendations": [{"containerName": "main", "target": target}]}}
    return manifest("VerticalPodAutoscaler", "auto", spec=spec, status=status if target else None)


def quota(**hard):
    return manifest("ResourceQuota", "cap", spec={"hard": {k.replace("_", "."): v for k, v in hard.items()}})


@pytest.mark.parametrize(
    "fields",
    [
        pytest.param({"workloads": [change(container="main", cpu=3)]}, id="workloads"),
        pytest.param({"workloads": [change(cpu=3)]}, id="the only container"),
        pytest.param({"apps": deployment("web", 2, cpu=3, memory="1Gi")}, id="a manifest"),
        pytest.param({"apps": autoscaler({"cpu": "3"})}, id="a VPA"),
    ],
)
def test_a_pod_stays_if_it_can_and_moves_if_it_must(fields):
    report = ask("vertical", CLUSTER, **fields)
    assert (report["fits"], counts(report)) == (True, (1, 1, 0))
    assert [(each["outcome"], each["from"], each["to"]) for each in report["vertical"]["pods"]] == [
        ("inPlace", "n1", "n1"),
        ("moved", "n1", "n2"),
    ]
    [web] = report["workloads"]
    assert (web["requestsBefore"]["cpu"], web["requests"]) == (1000, {"cpu": 3000, "memory": 2**30})
    assert report["summary"] == "All 2 pods can be resized: 1 in place and 1 by moving."


def test_a_pod_that_cannot_grow_keeps_its_old_room():
    snapshot = [node(), running(WEB, "n1", "n1"), running(deployment("db", 1, cpu=1), "n1")]
    report = resize(snapshot, change("db", cpu=5), change(cpu=2))
    assert (report["fits"], counts(report), cpu_by_node(report)) == (False, (1, 0, 2), {"n1": 4000})
    assert report["workloads"][0]["message"].startswith("0/1 nodes are available: 1 Insufficient cpu.")
    assert report["pending"] == []


def test_the_room_that_a_moved_pod_leaves_lets_another_stay():
    report = resize([node("n1"), node("n2"), running(deployment("web", 2, cpu=2), "n1", "n1")], change(cpu=3))
    assert counts(report) == (1, 1, 0)


def test_a_pod_that_was_turned_down_is_tried_again_after_a_move():
    pinned = deployment("web", 1, cpu=2, nodeSelector={HOST: "n1"})
    snapshot = [node("n1"), node("n2"), running(pinned, "n1"), running(deployment("db", 1, cpu=2), "n1")]
    assert counts(resize(snapshot, change(cpu=3), change("db", cpu=3))) == (1, 1, 0)


def test_pods_that_shrink_free_their_room_first():
    snapshot = [node("n1"), node("n2"), running(deployment("web", 1, cpu=1), "n1")]
    snapshot += running(deployment("db", 1, cpu=3), "n1")
    assert counts(resize(snapshot, change(cpu=3), change("db", cpu=1))) == (2, 0, 0)


def test_a_pod_may_shrink_on_an_overcommitted_node_and_over_its_quota():
    snapshot = [node(cpu=1), quota(cpu=1), running(deployment("web", 2, cpu=2), "n1", "n1")]
    assert counts(resize(snapshot, change(cpu="1500m"))) == (2, 0, 0)


def test_a_pod_grows_in_place_on_a_node_that_would_not_take_it_now():
    cordoned = node(unschedulable=True, taints=[{"key": "old", "effect": "NoSchedule"}])
    assert counts(resize([cordoned, running(WEB, "n1", "n1")], change(cpu=2))) == (2, 0, 0)


@pytest.mark.parametrize("where", ["pods", "template"])
def test_a_moved_pod_keeps_its_constraints(where):
    strict, loose = (deployment("web", 1, cpu=1, **rules) for rules in ({"nodeSelector": {"disk": "ssd"}}, {}))
    web = [loose, running(strict, "n1")[1]] if where == "pods" else [strict, running(loose, "n1")[1]]
    snapshot = [node("n1", labels={"disk": "ssd"}), node("big", cpu=64), web]
    assert counts(ask("vertical", snapshot, deployment("web", cpu=8))) == (0, 0, 1)


def test_a_new_selector_moves_a_pod_that_would_fit_in_place():
    snapshot = [node("n1"), node("n2"), running(deployment("web", 1, cpu=1), "n1")]
    assert counts(ask("vertical", snapshot, deployment("web", cpu=2, nodeSelector={HOST: "n2"}))) == (0, 1, 0)


def test_a_stateful_pod_is_held_by_its_volume():
    term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": ["n1"]}]}
    bound = {"pv.kubernetes.io/bind-completed": "yes"}
    owner, first = running(stateful_set("db", 1, cpu=1), "n1")
    first["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "data-db-0"}}]
    snapshot = [node("n1"), node("big", cpu=64), owner, first]
    snapshot += [
        manifest("PersistentVolume", "disk", spec={"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}),
        manifest("PersistentVolumeClaim", "data-db-0", annotations=bound, spec={"volumeName": "disk"}),
    ]
    assert counts(resize(snapshot, change("db", "StatefulSet", cpu=4))) == (1, 0, 0)
    assert counts(resize(snapshot, change("db", "StatefulSet", cpu=5))) == (0, 0, 1)


def test_a_daemon_pod_cannot_move():
    snapshot = [node("n1", cpu=2), node("n2", cpu=64), running(daemon_set(cpu=1), "n1", "n2")]
    assert counts(resize(snapshot, change("agent", "DaemonSet", cpu=3))) == (1, 0, 1)


def shared_gpu(memory, cpu=1, **annotations):
    return deployment("web", 1, cpu=cpu, annotations={"alibabacloud.com/gpu-mem": memory, **annotations})


@pytest.mark.parametrize(
    ("wanted", "expected", "used"),
    [
        pytest.param(shared_gpu("4Gi", cpu=2), (1, 0, 0), [10, 4], id="more cpu leaves it on its card"),
        pytest.param(shared_gpu("16Gi"), (1, 0, 0), [10, 16], id="a larger share may use what it held"),
        pytest.param(shared_gpu("17Gi"), (0, 0, 1), [10, 4], id="one that cannot grow keeps its card"),
    ],
)
def test_a_pod_with_a_share_of_a_gpu(wanted, expected, used):
    index = "alibabacloud.com/gpu-index"
    cards = {"alibabacloud.com/gpu-count": "2", "alibabacloud.com/gpu-mem": "32Gi"}
    other = pod("other", on="n1", annotations={"alibabacloud.com/gpu-mem": "10Gi", index: "0"})
    held = running(shared_gpu("4Gi", **{index: "1"}), "n1")[1]
    report = ask("vertical", [node(more=cards), other, shared_gpu("4Gi"), held], wanted)
    assert (counts(report), [each["used"] // 2**30 for each in report["nodes"][0]["cards"]]) == (expected, used)


def test_a_workload_that_is_not_in_the_cluster_gets_what_room_is_left():
    report = ask("vertical", CLUSTER, [stateful_set("db", 5, cpu=1), deployment("web", 2, cpu=2, memory="1Gi")])
    assert (report["fits"], counts(report)) == (False, (2, 0, 0))
    assert [(each["placed"], each["desired"]) for each in report["workloads"]] == [(4, 5), (2, 2)]
    assert warned(report, "db", "not in the cluster")


def test_a_bare_pod_is_resized_from_its_manifest():
    assert counts(ask("vertical", [node(), pod("p", cpu=1, on="n1")], pod("p", cpu=4))) == (1, 0, 0)


@pytest.mark.parametrize(("cpu", "preempted"), [(4, ["default/batch-old-0"]), (5, [])])
def test_nobody_is_evicted_in_vain(cpu, preempted):
    web = running(deployment("web", 1, cpu=1, priority=10), "n1")
    report = resize([node("n1"), node("n2", cpu=2), web, running(deployment("batch", 1, cpu=2), "n1")], change(cpu=cpu))
    assert [each["pod"] for each in report["preempted"]] == preempted
    assert report["fits"] == bool(preempted)


def test_a_pod_that_is_preempted_on_the_way_is_placed_at_its_new_size():
    web, batch = deployment("web", 1, cpu=1, priority=10), deployment("batch", 1, cpu=3)
    snapshot = [
        node("n1", cpu=6),
        node("n2"),
        running(web, "n1"),
        running(batch, "n1"),
        pod(cpu=2, on="n1", priority=99),
    ]
    report = resize(snapshot, change(cpu=4, memory="1Gi"), change("batch", cpu=4))
    assert (report["fits"], cpu_by_node(report)) == (True, {"n1": 6000, "n2": 4000})


def test_its_own_pending_pod_is_placed_once_it_is_smaller():
    report = resize([node(), running(deployment("web", 2, cpu=3), "n1", None)], change(cpu=2))
    assert (report["fits"], counts(report), report["pending"]) == (True, (1, 1, 0), [])


def test_a_pod_that_is_already_stuck_is_listed_apart():
    report = resize([CLUSTER, pod("stuck", cpu=64)], change(cpu=2))
    assert (report["fits"], [each["pod"] for each in report["pending"]]) == (True, ["default/stuck"])


def test_a_quota_is_charged_only_the_growth():
    report = resize([CLUSTER, quota(requests_cpu=3)], change(cpu=2))
    assert counts(report) == (1, 0, 1)
    assert "is over the ResourceQuota cap" in report["summary"]


def test_a_limit_range_refuses_the_size():
    bounds = manifest("LimitRange", "bounds", spec={"limits": [{"type": "Container", "max": {"cpu": "1500m"}}]})
    report = resize([CLUSTER, bounds], change(cpu=2))
    assert counts(report) == (0, 0, 2)
    assert "is refused by the LimitRange bounds" in report["summary"]


@pytest.mark.parametrize("fields", [{"workloads": [change(cpu=2)]}, {"apps": deployment("web", cpu=2)}])
def test_an_injected_sidecar_still_counts(fields):
    owner, first = running(deployment("web", 1, cpu=1), "n1")
    first["spec"] = first["spec"] | {"containers": [*first["spec"]["containers"], container("proxy", cpu=1)]}
    assert cpu_by_node(ask("vertical", [node(), owner, first], **fields)) == {"n1": 3000}
    assert cpu_by_node(resize([node(), owner, first], change(container="proxy", cpu="500m"))) == {"n1": 1500}


def test_a_limit_below_the_new_request_is_raised_and_counts_against_the_quota():
    snapshot = [node(), running(deployment("web", 1, cpu=1, limits={"cpu": 1}), "n1")]
    assert warned(resize(snapshot, change(cpu=2)), "limit of main is raised from 1 to its new request, 2")
    assert not resize([snapshot, quota(limits_cpu="1500m")], change(cpu=2))["fits"]


def test_a_request_that_was_never_stated_follows_the_new_limit():
    snapshot = [node(), running(deployment("web", 1, limits={"cpu": 1}), "n1")]
    assert cpu_by_node(resize(snapshot, change(limits={"cpu": 3}))) == {"n1": 3000}


@pytest.mark.parametrize(
    ("policy", "hard", "cpu"),
    [
        pytest.param({}, 6, 3000, id="the limit keeps its ratio"),
        pytest.param({}, 5, 1000, id="and counts against a quota"),
        pytest.param({"controlledValues": "RequestsOnly"}, 5, 2000, id="or else caps the request"),
        pytest.param({"mode": "Off"}, 5, 1000, id="a container may opt out"),
    ],
)
def test_a_vpa_treats_limits_as_its_admission_controller_does(policy, hard, cpu):
    snapshot = [node(), quota(limits_cpu=hard), running(deployment("web", 1, cpu=1, limits={"cpu": 2}), "n1")]
    assert cpu_by_node(ask("vertical", snapshot, autoscaler({"cpu": 3}, **policy))) == {"n1": cpu}


def test_a_vpa_without_a_status_takes_the_clusters():
    assert counts(ask("vertical", [CLUSTER, autoscaler({"cpu": 3})], autoscaler(None))) == (1, 1, 0)


@pytest.mark.parametrize("seed", range(15))
def test_no_node_ends_up_overfull_and_no_room_is_lost(seed):
    rng = random.Random(seed)
    names = [f"n{index}" for index in range(4)]
    sizes = {f"w{index}": (rng.randint(1, 2), rng.randint(1, 5)) for index in range(3)}
    snapshot = [node(name, cpu=8) for name in names]
    snapshot += [running(deployment(name, 3, cpu=old), *rng.sample(names, 3)) for name, (old, _) in sizes.items()]
    report = resize(snapshot, *(change(name, cpu=new) for name, (_, new) in sizes.items()), seed=seed)
    expected = dict.fromkeys(names, 0)
    for each in report["vertical"]["pods"]:
        old, new = sizes[each["workload"].rpartition("/")[2]]
        expected[each["to"] or each["from"]] += 1000 * (new if each["to"] else old)
    assert cpu_by_node(report) == expected
    assert max(expected.values()) <= 8000


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "nothing to resize"),
        ({"workloads": [change("wep", cpu=1)]}, 'no Deployment default/wep. Did you mean "web"'),
        ({"workloads": [change(container="mian", cpu=1)]}, 'has no container "mian", only main'),
        (
            {"workloads": [change("pair", cpu=1)]},
            "needs a name, since Deployment default/pair has the containers a and b",
        ),
        ({"workloads": [change(cpu=2, limits={"cpu": 1})]}, "requests.cpu: 2 is more than its limit, 1"),
        ({"workloads": [change()]}, "needs requests or limits"),
        ({"workloads": [{"name": "web"}]}, 'needs the field "containers"'),
        ({"workloads": [change(cpu=1) | {"replicas": 3}]}, "belongs to horizontal"),
        ({"apps": deployment("other", cpu=1)}, "Deployment default/other: is not in the cluster"),
        ({"apps": pod("other", cpu=1)}, "Pod default/other: is not in the cluster"),
        ({"apps": autoscaler(None)}, "has no target yet"),
    ],
)
def test_bad_requests_are_refused_before_any_work(fields, words):
    pair = deployment("pair", containers=[container("a"), container("b")])
    with pytest.raises(InputError, match=words):
        prepare({"kind": "vertical", "snapshot": [CLUSTER, pair], **fields})


def test_one_pod_of_a_workload_is_resized_by_its_name():
    report = resize(CLUSTER, change("web-old-1", "Pod", cpu=3))
    assert [(row["pod"], row["outcome"]) for row in report["vertical"]["pods"]] == [("default/web-old-1", "inPlace")]
    assert report["utilization"]["cpu"]["after"] == 4000
    with pytest.raises(InputError, match="no running or pending Pod default/gone"):
        resize(CLUSTER, change("gone", "Pod", cpu=3))
    with pytest.raises(InputError, match="belongs to Deployment/default/web, which is resized too"):
        resize(CLUSTER, change("web-old-1", "Pod", cpu=3), change(cpu=2))


@pytest.mark.parametrize(
    ("cpu", "summary"), [(4, "The pod fits."), (5, "0 of 1 pod fit. default/etl is short of cpu.")]
)
def test_a_cron_job_between_runs_needs_room_for_its_next(cpu, summary):
    template = {"spec": {"containers": [container(cpu=1)]}}
    nightly = manifest(
        "CronJob", "etl", spec={"schedule": "0 0 * * *", "jobTemplate": {"spec": {"template": template}}}
    )
    report = resize([CLUSTER, nightly], change("etl", "CronJob", cpu=cpu))
    assert (report["fits"], report["summary"]) == (cpu == 4, summary)


@pytest.mark.parametrize("cluster", [CLUSTER, [CLUSTER[:2], CLUSTER[2][1:]]], ids=["whole", "pods alone"])
@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"runtimeClassName": "kata"}, "runtimeClassName"),
        ({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}, "the volume data"),
        ({"schedulerName": "default-scheduler", "volumes": [{"name": "tmp", "emptyDir": {}}]}, None),
    ],
)
def test_what_else_a_manifest_changes_is_listed_as_unmodelled(cluster, fields, named):
    report = ask("vertical", cluster, deployment("web", 2, cpu=2, **fields))
    assert report["complete"] is (named is None)
    assert [f"also sets {named}," in each["message"] for each in report["unmodelled"]] == [True] * bool(named)


def test_a_recommendation_for_none_of_the_containers_is_refused():
    cluster = [node(), running(deployment("web", 1, containers=[container("app", cpu=1)]), "n1")]
    with pytest.raises(InputError, match="names no container of Deployment default/web, which has app"):
        ask("vertical", cluster, autoscaler({"cpu": "50"}))


def test_pods_that_differ_among_themselves_are_no_change_by_a_manifest():
    pods = [pod("a", cpu=1, on="n1", owner=WEB, hostNetwork=True), pod("b", cpu=1, on="n1", owner=WEB)]
    assert resize([node(), pods], change(cpu=2))["unmodelled"] == []
