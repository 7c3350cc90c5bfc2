"""`pending`: why pods have no node, and what would help."""

import pytest

from tests import gang_builders, kueue_builders
from tests.builders import ask, daemon_set, deployment, manifest, node, pod, running, stateful_set, warned
from tests.dra_builders import device_class, from_template, gpu_node, template
from tests.pool_builders import node_class, node_pool

FULL = [node(), pod("filler", "4", on="n1")]


def pending(*objects, **fields):
    return ask("pending", [*objects], **fields)


def causes(report):
    return {
        group["cause"]: [name.removeprefix("default/") for own in group["workloads"] for name in own["pods"]]
        for group in report["whyPending"]["causes"]
    }


def only_workload(report):
    [group] = report["whyPending"]["causes"]
    [own] = group["workloads"]
    return own


def test_pods_are_grouped_by_cause_and_are_the_reports_workloads():
    web = running(deployment("web", 3, "2"), "n1", None, None)
    report = pending(node(cpu=3), pod("picky", nodeSelector={"disk": "ssd"}), *web, pod("big", "3"), pod("small", "1"))
    assert [*causes(report).items()] == [
        ("is short of cpu", ["web-old-1", "web-old-2", "big"]),
        ("needs a node with disk=ssd", ["picky"]),
    ]
    rows = {row["name"]: (row["placed"], row["desired"]) for row in report["workloads"]}
    assert rows == {"picky": (0, 1), "web": (0, 2), "big": (0, 1), "small": (1, 1)}
    assert report["whyPending"]["placeable"] == [{"pod": "default/small", "node": "n1"}]
    assert (report["verdict"], report["pending"]) == ("no", [])
    assert report["summary"] == (
        "4 pending pods cannot get a node. 1 more would get one now. Each of 3 pods is short of cpu. "
        "default/picky needs a node with disk=ssd. Adding 3 nodes like n1 would place 3 of them."
    )


def test_the_pods_of_one_workload_may_have_different_causes():
    db = running(stateful_set("db", 2, "1"), None, None)
    db[1]["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "gone"}}]
    assert [*causes(pending(*FULL, *db)).values()] == [["db-0"], ["db-1"]]


def test_a_cluster_without_pending_pods_fits():
    report = pending(*FULL, deployment("idle", 1))
    assert (report["verdict"], report["summary"], report["workloads"]) == ("yes", "No pod is waiting for a node.", [])


def test_a_pod_that_is_pending_on_a_node_is_not_the_schedulers():
    report = pending(node(), pod("pulling", on="n1", status={"phase": "Pending"}))
    assert report["whyPending"]["onNodes"] == [{"pod": "default/pulling", "node": "n1"}]
    assert report["summary"].endswith("default/pulling is Pending on a node, which is not the scheduler's doing.")
    assert report["fits"]


def test_a_pod_that_would_preempt_gets_a_node_and_its_victim_is_not_asked_about():
    report = pending(node(), *running(deployment("low", 1, "4"), "n1"), pod("high", "4", priority=9))
    assert report["whyPending"]["placeable"][0]["note"] == "It preempts default/low-old-0."
    assert (report["fits"], [row["pod"] for row in report["pending"]]) == (True, ["default/low-old-0"])


def test_a_pod_of_an_unknown_scheduler_is_no_yes_unless_another_is_asked_about():
    objects = node(), pod("typo", schedulerName="defualt"), pod("plain")
    report = pending(*objects)
    assert report["verdict"] == "unknown"
    assert "waits for the scheduler defualt" in report["whyPending"]["placeable"][0]["note"]
    assert pending(*objects, pods=["plain"])["verdict"] == "yes"


def gang(system):
    objects, joins = gang_builders.gang(system, 3)
    return [*objects, *running(deployment("train", 3, "2", **joins), None, None, None)]


@pytest.mark.parametrize(
    ("objects", "cause", "advice", "nodes"),
    [
        pytest.param([pod(schedulingGates=[{"name": "ok"}])], "scheduling gate ok", "Without its sched", 0, id="gate"),
        pytest.param(gang("Coscheduling"), "gang of 3", "cpu request of 1333m", 1, id="Coscheduling"),
        pytest.param(gang("Volcano"), "gang of 3", "cpu request of 1333m", 1, id="Volcano"),
        pytest.param(
            [kueue_builders.flavor(), *kueue_builders.queue(1), kueue_builders.job("train", 2)],
            "ClusterQueue team",
            "nominalQuota of 2 cpu",
            0,
            id="a suspended job in Kueue",
        ),
        pytest.param(
            [pod(volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "gone"}}])],
            "claim gone",
            None,
            0,
            id="a missing volume claim",
        ),
        pytest.param(
            [*gpu_node("gpu", 1), device_class(), template(), deployment(replicas=2, **from_template())],
            "device",
            None,
            1,
            id="a claim for devices",
        ),
        pytest.param([daemon_set(cpu="5")], "short of cpu", "cpu request of 4", 0, id="a DaemonSet"),
    ],
)
def test_what_holds_a_pod_and_what_would_help(objects, cause, advice, nodes):
    report = pending(node(), *objects)
    [found] = causes(report)
    assert cause in found
    assert advice is None or advice in only_workload(report)["advice"][0]
    assert (report["whyPending"]["nodes"] or {"total": 0})["total"] == nodes


def test_advice_holds_when_it_is_followed():
    def asked(cpu):
        return pending(node(), pod("filler", "1", on="n1"), *running(deployment("web", 2, cpu), None, None))

    [advice] = asked("4")["workloads"][0]["advice"]
    assert asked(f"{advice['to']}m")["fits"]
    assert not asked(f"{advice['to'] + 1}m")["fits"]


def test_every_cause_has_advice_among_many_workloads():
    report = pending(
        *FULL,
        *(pod(f"p{n}", nodeSelector={"disk": "ssd"}) for n in range(25)),
        pod("gated", schedulingGates=[{"name": "ok"}]),
    )
    assert all(group["workloads"][0]["advice"] for group in report["whyPending"]["causes"])
    assert warned(report, "20 of 26 workloads")


@pytest.mark.parametrize("groups", [[], [{"name": "big", "resources": {"cpu": "6", "memory": "8Gi"}, "count": 0}]])
def test_the_nodes_are_those_of_the_follow_up(groups):
    objects = [*FULL, *running(deployment("web", 3, "3"), None, None, None), pod("huge", "64")]
    request = {"kind": "pending", "snapshot": objects, "pods": ["default/*"], "nodeGroups": groups}
    report = ask(**request)
    needed = report["whyPending"]["nodes"]
    assert (needed["total"], needed["pods"]) == (2 if groups else 3, 3)
    assert ask(**request | report["followUp"])["prediction"]["total"] == needed["total"]
    assert [own["onNewNodes"] for own in report["whyPending"]["causes"][0]["workloads"]] == [3, 0]


NAMED = [*FULL, *running(deployment("web", 2, "1"), None, None), pod("other", "1", namespace="shop")]


@pytest.mark.parametrize(
    ("names", "asked", "others"),
    [
        (["default/web-old-1"], ["web-old-1"], ["default/web-old-0", "shop/other"]),
        (["web"], ["web-old-0", "web-old-1"], ["shop/other"]),
        (["shop/*"], ["shop/other"], ["default/web-old-0", "default/web-old-1"]),
    ],
)
def test_naming_pods(names, asked, others):
    report = pending(*NAMED, pods=names)
    assert causes(report) == {"is short of cpu": asked}
    assert [row["pod"] for row in report["pending"]] == others


def test_a_named_pod_that_runs_is_said_to():
    report = pending(*NAMED, pods=["filler"])
    assert (report["fits"], report["whyPending"]["notPending"]) == (True, ["default/filler"])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("other", 'Did you mean "shop/other"'),
        ("web-7", 'no pod or workload "default/web-7"'),
        ("nowhere/*", 'no namespace "nowhere"'),
        ("Pod/shop/other", "is not NAMESPACE/NAME"),
    ],
)
def test_an_unknown_name_is_an_error(name, words):
    with pytest.raises(ValueError, match=words):
        pending(*NAMED, pods=[name])


def test_apps_are_explained_too():
    quota = manifest("ResourceQuota", "none", namespace="shop", spec={"hard": {"pods": "0"}})
    report = pending(*FULL, quota, apps=[deployment("new", 2, "1"), deployment("barred", 1, namespace="shop")])
    assert causes(report) == {"is short of cpu": ["new-0", "new-1"]}
    assert "shop/barred" in report["summary"]


@pytest.mark.parametrize(("cpu", "is_too_large"), [("4", False), ("5", True)])
def test_a_pod_that_is_larger_than_any_node_is_told_so(cpu, is_too_large):
    detail = only_workload(pending(*FULL, pod("web", cpu)))["detail"]
    assert detail.endswith("Even an empty node has too little cpu, so it needs another type of node.") is is_too_large


def test_it_says_why_the_nodes_to_add_are_unknown():
    groups = [{"name": "a", "like": "n1", "price": 1}, {"name": "b", "like": "n1"}]
    report = pending(*FULL, pod("web", "1"), nodeGroups=[group | {"count": 0} for group in groups])
    assert report["whyPending"]["nodes"] is None
    assert warned(report, "The nodes that would help could not be worked out.")


def test_it_does_not_send_to_a_prediction_for_the_nodes_that_it_names():
    report = pending(*FULL, node_pool("general", ["m5.large"]), node_class(), pod("web", "1"))
    assert report["whyPending"]["nodes"]["total"] == 1
    assert warned(report, "It may add nodes")
    assert not warned(report, "Ask `prediction`")
