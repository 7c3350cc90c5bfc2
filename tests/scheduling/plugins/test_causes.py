"""The scheduler's words are kept, and plain ones stand beside them."""

import pytest

from tests.builders import HOST, ZONE, deploy, deployment, node, pod

OWN = {"matchLabels": {"app": "web"}}
PORT = [{"name": "main", "image": "app:1", "ports": [{"containerPort": 80, "hostPort": 8080}]}]


def required(rule, key, selector=OWN):
    return {rule: {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": key, "labelSelector": selector}]}}


def spread(**fields):
    return [{"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": OWN, **fields}]


@pytest.mark.parametrize(
    ("snapshot", "apps", "named"),
    [
        (node(taints=[{"key": "team", "value": "ml", "effect": "NoSchedule"}]), deployment(), "team=ml:NoSchedule"),
        (node(unschedulable=True), deployment(), "cordon"),
        (node(labels={"disk": "hdd"}), deployment(nodeSelector={"disk": "ssd", HOST: "n1"}), "node with disk=ssd"),
        (node(), deployment(replicas=2, containers=PORT), "8080/TCP"),
        (node(), deployment(memory="20Gi"), "memory"),
        (node(), deployment(more={"nvidia.com/gpu": 1}), "nvidia.com/gpu"),
        (node(pods=1), deployment(replicas=2), "pod"),
        (node(), deployment(replicas=2, affinity=required("podAntiAffinity", HOST)), "app=web"),
        (node(), deployment(affinity=required("podAffinity", HOST, {"matchLabels": {"app": "db"}})), "app=db"),
        (node(), deployment(topologySpreadConstraints=spread()), ZONE),
        (node(zone="a"), deployment(replicas=2, topologySpreadConstraints=spread(minDomains=3)), ZONE),
        (node(), deployment(schedulingGates=[{"name": "example.com/wait"}]), "example.com/wait"),
        (node(), deployment(volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]), "data"),
        (node(), deployment(nodeName="gone"), "gone"),
        ([], deployment(), "no node"),
    ],
)
def test_the_summary_and_the_cause_name_what_is_in_the_way(snapshot, apps, named):
    report = deploy(snapshot, apps)
    assert not report["fits"]
    assert named in report["summary"].partition("default/web")[2]
    assert named in report["workloads"][0]["cause"]


def test_a_shortfall_in_both_wordings():
    snapshot = [node("n1", "2100m"), node("n2", 8, taints=[{"key": "gpu", "effect": "NoSchedule"}])]
    report = deploy(snapshot, deployment(replicas=5, cpu="500m", namespace="shop"))
    assert report["summary"].startswith(
        "4 of 5 pods fit. shop/web is short of cpu and does not tolerate the taint gpu:NoSchedule."
    )
    (web,) = report["workloads"]
    assert web["cause"] == (
        "Each pod asks for 500m cpu; the most free on any node it may use is 100m. "
        "It does not tolerate the taint gpu:NoSchedule (1 node)."
    )
    assert web["reasons"] == {"Insufficient cpu": 1, "node(s) had untolerated taint(s)": 1}
    assert web["message"] == (
        "0/2 nodes are available: 1 Insufficient cpu, 1 node(s) had untolerated taint(s). no new claims to deallocate, "
        "preemption: 0/2 nodes are available: 1 No preemption victims found for incoming pod, "
        "1 Preemption is not helpful for scheduling."
    )


def test_the_control_planes_taint_is_in_the_summary_only_when_it_is_all_there_is():
    master = node("master", taints=[{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}])
    report = deploy([master, node()], deployment(cpu=8))
    assert report["summary"] == "0 of 1 pod fit. default/web is short of cpu."
    assert "control-plane" in report["workloads"][0]["cause"]
    assert "control-plane" in deploy(master, deployment())["summary"]


def test_an_explanation_gives_each_nodes_verdict_and_scores():
    snapshot = [node("small", 1), node("n1"), node("n2"), pod("old", 1, on="n2")]
    report = deploy(snapshot, [deployment(cpu=2), pod("other")], explain=["default/web"])
    (why,) = report["explanations"]
    assert (why["pod"], why["node"], why["feasible"]) == ("default/web-0", "n1", ["n1", "n2"])
    assert why["reasons"] == {"small": ["Insufficient cpu"]}
    assert [why["scores"][name]["NodeResourcesFit"] for name in ("n1", "n2")] == [74, 61]
