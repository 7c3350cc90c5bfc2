import pytest

from kubefit.simulator.inventory import describe_node, list_nodes, node_group_manifests
from kubefit.simulator.snapshot import Snapshot
from tests.builders import HOST, ZONE, daemon_set, deploy, deployment, manifest, node, placed, pod, running, warned

SMALL = {"name": "pool", "resources": {"cpu": 4, "memory": "16Gi"}}


def made(group, *snapshot):
    return node_group_manifests(Snapshot.read(list(snapshot)), group)


def test_nodes_from_resources():
    group = SMALL | {"count": 3, "zones": ["a", "b"], "reserved": {"cpu": "500m"}, "nodesPerSwitch": 2}
    nodes = made(group | {"labels": {"kubernetes.io/arch": "arm64"}})
    assert [each["metadata"]["labels"][ZONE] for each in nodes] == ["a", "b", "a"]
    assert nodes[2]["metadata"]["labels"] == {
        HOST: "pool-2",
        ZONE: "a",
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "arm64",
        "accessSwitch": "pool-switch-1",
    }
    assert nodes[0]["status"]["allocatable"] == {"cpu": "3500m", "memory": "16Gi", "pods": "110"}


def test_a_copy_of_a_node_is_new_in_all_that_names_it_or_will_pass():
    lasting, passing = ({"key": key, "effect": "NoSchedule"} for key in ("gpu", "node.kubernetes.io/disk-pressure"))
    labels = {HOST: "ip-1", "csi.example.com/node": "ip-1.internal", "csi.example.com/zone": "a", "size": "large"}
    model = node("ip-1.internal", zone="a", labels=labels, unschedulable=True, taints=[lasting, passing])
    drivers = manifest("CSINode", "ip-1.internal", spec={"drivers": [{"name": "csi.example.com"}]})
    copy, its_drivers = made({"name": "more", "like": "ip-1.internal", "zones": ["b"]}, model, drivers)
    assert copy["spec"] == {"taints": [lasting]}
    assert (
        copy["metadata"]["labels"].items()
        >= {
            HOST: "more-0",
            ZONE: "b",
            "csi.example.com/node": "more-0",
            "csi.example.com/zone": "b",
            "size": "large",
        }.items()
    )
    assert (its_drivers["metadata"]["name"], its_drivers["spec"]) == ("more-0", drivers["spec"])


def test_a_copy_of_a_full_node_is_empty():
    report = deploy([node(), pod("old", 4, on="n1")], pod(cpu=4), nodeGroups=[{"name": "more", "like": "n1"}])
    assert report["placements"][0]["node"] == "more-0"
    assert [(each["name"], each["group"]) for each in report["nodes"]] == [("n1", None), ("more-0", "more")]


def test_a_template_may_be_text():
    template = "kind: Node\nmetadata: {name: model}\nstatus: {capacity: {cpu: 2, pods: 10}}"
    assert (
        placed(deploy([], deployment(replicas=9, cpu=1), nodeGroups=[{"name": "t", "template": template, "count": 2}]))
        == 4
    )


def test_added_nodes_get_the_daemon_sets_that_would_run_there():
    everywhere = daemon_set("logs", "500m", tolerations=[{"operator": "Exists"}])
    elsewhere = daemon_set("gpu", 1, tolerations=[{"operator": "Exists"}], nodeSelector={"gpu": "yes"})
    group = SMALL | {"count": 2, "taints": [{"key": "batch", "effect": "NoSchedule"}]}
    report = deploy([everywhere, elsewhere, daemon_set("fussy", 1)], pod(), nodeGroups=[group])
    assert report["utilization"]["cpu"]["before"] == 1000


def test_daemon_sets_reach_a_new_node_before_pending_pods_do():
    report = deploy([pod("waiting", 4), daemon_set(cpu="500m")], pod(), nodeGroups=[SMALL])
    assert [each["pod"] for each in report["pending"]] == ["default/waiting"]


def test_numbering_goes_on_after_the_nodes_that_exist():
    first = made(SMALL | {"count": 2})
    snapshot = Snapshot.read([*first, *made(SMALL, *first), pod(cpu=1, on="pool-2")])
    assert [(each["name"], each["group"], each["pods"]) for each in list_nodes(snapshot)] == [
        ("pool-0", "pool", 0),
        ("pool-1", "pool", 0),
        ("pool-2", "pool", 1),
    ]
    assert describe_node(snapshot, "pool-2")["utilization"]["cpu"] == {"allocatable": 4000, "requested": 1000}
    assert describe_node(snapshot, "pool-3") is None


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ([{"name": "pool"}], "node group pool: needs exactly one of resources, like and template."),
        ([SMALL | {"like": "n1"}], "needs exactly one"),
        ([{"name": "pool", "like": "n11"}], 'like: the cluster has no node "n11". Did you mean "n1"?'),
        ([SMALL | {"name": "Big Pool"}], "name: Kubernetes would refuse"),
        ([SMALL | {"cuont": 2}], 'Did you mean "count"?'),
        ([SMALL | {"count": 3, "max": 2}], "count: 3 is more than its max, 2."),
        ([SMALL | {"reserved": {"cpu": 5}}], "reserved.cpu: 5 is more than the node's 4."),
        ([SMALL | {"count": 10**6}], "over the limit"),
        ([{"name": "pool", "template": pod()}], "template: must hold one Node, not 0."),
        ([SMALL, SMALL], "two groups have the same name."),
    ],
)
def test_a_bad_group(groups, expected):
    with pytest.raises(ValueError, match=r"(?i)node ?group") as caught:
        deploy(node(), pod(), nodeGroups=groups)
    assert expected in str(caught.value)


def test_added_nodes_cannot_run_a_daemon_set_that_the_dump_lacks():
    agent, its_pod = running(daemon_set(cpu=1), "n1")
    assert warned(deploy([node(), its_pod], pod(), nodeGroups=[SMALL]), "default/agent", "kubectl get daemonsets")
    assert not warned(deploy([node(), its_pod], pod()), "daemonsets")
    assert not warned(deploy([node(), agent, its_pod], pod(), nodeGroups=[SMALL]), "daemonsets")


def test_a_group_without_the_cluster_s_attach_limit_is_mentioned():
    snapshot = [node(), manifest("CSINode", "n1", spec={"drivers": [{"name": "disk", "allocatable": {"count": 25}}]})]
    assert warned(deploy(snapshot, pod(), nodeGroups=[SMALL]), "pool", "attach limits")
    assert not warned(deploy(snapshot, pod(), nodeGroups=[{"name": "pool", "like": "n1"}]), "attach limits")


def test_a_description_shares_nothing_with_its_snapshot():
    snapshot = Snapshot.read([node(), pod(cpu=1, on="n1")])
    first = describe_node(snapshot, "n1")
    first["labels"].clear()
    first["pods"][0]["requests"].clear()
    second = describe_node(snapshot, "n1")
    assert (second["labels"], second["pods"][0]["requests"]) == ({HOST: "n1"}, {"cpu": 1000})
