"""What a new node gets from its cluster. Each case is also asked of the scrubbed manifests that the service stores."""

import pytest

from kubefit.simulator.inventory import node_group_manifests
from kubefit.simulator.scrubbing import scrub
from kubefit.simulator.snapshot import Snapshot
from tests.builders import ZONE, ask, daemon_set, deployment, manifest, node, pod, running, stateful_set, warned
from tests.support.node_extras import DISK_NODE, local_disks, static_pod

LIKE = {"name": "more", "like": "n1"}
SHAPE = {"name": "more", "resources": {"cpu": 4, "memory": "16Gi"}}
EITHER = pytest.mark.parametrize("group", [LIKE, SHAPE], ids=["like", "resources"])
DISK_ZONE, ZONE_ID = "disk.example.com/zone", "topology.k8s.aws/zone-id"
REGION, ARCH = "topology.kubernetes.io/region", "kubernetes.io/arch"


@pytest.fixture(params=[list, lambda manifests: list(map(scrub, manifests))], ids=["whole", "scrubbed"])
def predict(request):
    return lambda snapshot, apps, group: ask("prediction", request.param(snapshot), apps, nodeGroups=[group])


def added(report):
    """The nodes to add. The lower bound must agree."""
    assert report["fits"], report["summary"]
    assert report["prediction"]["total"] == report["prediction"]["lowerBound"]["total"]
    return report["prediction"]["total"]


def labels_of(group, *snapshot):
    return node_group_manifests(Snapshot.read(list(snapshot)), group)[0]["metadata"]["labels"]


@pytest.mark.parametrize(
    ("key", "fits"),
    [
        ("node.cilium.io/agent-not-ready", True),
        ("efs.csi.aws.com/agent-not-ready", True),
        ("karpenter.sh/unregistered", True),
        ("node.cluster.x-k8s.io/uninitialized", True),
        ("startup-taint.cluster-autoscaler.kubernetes.io/drivers", True),
        ("aws-node-termination-handler/spot-itn", True),
        ("dedicated", False),
    ],
)
@pytest.mark.parametrize("source", ["like", "template"])
def test_a_new_node_loses_its_transient_taints(predict, source, key, fits):
    model = node(taints=[{"key": key, "effect": "NoSchedule"}])
    group = LIKE if source == "like" else {"name": "more", "template": [model]}
    assert predict([model], deployment(replicas=8, cpu=1), group)["fits"] is fits


@EITHER
def test_a_new_node_runs_the_static_pods_of_its_peers(predict, group):
    snapshot = [node("n1"), node("n2"), static_pod("n1"), static_pod("n2")]
    assert added(predict(snapshot, deployment(replicas=18, cpu=1), group)) == 4


@pytest.mark.parametrize(
    "snapshot",
    [
        pytest.param([node("n1", 1), node("n2", "500m"), static_pod("n1")], id="only some nodes run it"),
        pytest.param(
            [node("n1", 1, labels={"node-role.kubernetes.io/control-plane": ""}), static_pod("n1")], id="etcd"
        ),
    ],
)
def test_another_shape_does_not_get_the_static_pods_of_one_node(predict, snapshot):
    assert added(predict(snapshot, deployment(replicas=8, cpu=1), SHAPE)) == 2


def test_a_template_may_have_static_pods(predict):
    group = {"name": "more", "template": [node(), static_pod("n1")]}
    assert added(predict([], deployment(replicas=8, cpu=1), group)) == 3


@pytest.mark.parametrize(("taints", "needed"), [([], 3), ([{"key": "batch", "effect": "NoSchedule"}], 2)])
@pytest.mark.parametrize("kind", ["DaemonSet", "ExtendedDaemonSetReplicaSet"])
def test_a_copy_runs_the_daemon_pods_whose_owner_is_not_in_the_snapshot(predict, kind, taints, needed):
    _, agent = running(daemon_set(cpu=1) | {"kind": kind}, "n1")
    web = deployment(replicas=11, cpu=1, tolerations=[{"operator": "Exists"}])
    assert added(predict([node(), agent], web, LIKE | {"taints": taints})) == needed


@pytest.mark.parametrize(
    ("kind", "annotations"),
    [("ExtendedDaemonSetReplicaSet", {}), ("NodeAgent", {"cluster-autoscaler.kubernetes.io/daemonset-pod": "true"})],
)
def test_a_custom_kinds_daemon_pod_comes_and_goes_with_a_copy(kind, annotations):
    _, agent = running(daemon_set(cpu=1) | {"kind": kind}, "n1")
    agent["metadata"]["annotations"] = annotations
    web = deployment(replicas=12, cpu=1)
    assert ask("prediction", [node(), agent], web, nodeGroups=[LIKE])["prediction"]["total"] == 3
    assert ask("prediction", [node(), agent], web, nodeGroups=[LIKE], survive="node")["prediction"]["total"] == 4


def database(size):
    claim = {
        "storageClassName": "local",
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": size}},
    }
    return stateful_set(replicas=3, cpu=3, spec={"volumeClaimTemplates": [{"metadata": {"name": "d"}, "spec": claim}]})


@EITHER
def test_a_new_node_brings_its_own_storage_capacity(predict, group):
    assert added(predict(local_disks("100Gi"), database("60Gi"), group)) == 2
    assert predict(local_disks("100Gi"), database("101Gi"), group)["summary"].count("No number of nodes helps")


def test_a_copy_of_a_node_with_a_full_disk_has_an_empty_one(predict):
    tied = {"nodeSelectorTerms": [{"matchExpressions": [{"key": DISK_NODE, "operator": "In", "values": ["n1"]}]}]}
    spec = {"storageClassName": "local", "capacity": {"storage": "90Gi"}, "nodeAffinity": {"required": tied}}
    used = manifest("PersistentVolume", "used", spec=spec | {"claimRef": {"name": "other"}})
    assert added(predict([*local_disks("10Gi"), used], database("60Gi"), LIKE)) == 3


def zonal_disk():
    tied = {"nodeSelectorTerms": [{"matchExpressions": [{"key": DISK_ZONE, "operator": "In", "values": ["a"]}]}]}
    bound = {"pv.kubernetes.io/bind-completed": "yes"}
    return [
        node(cpu=1, zone="a", labels={DISK_ZONE: "a"}),
        manifest("PersistentVolume", "disk", spec={"nodeAffinity": {"required": tied}}),
        manifest("PersistentVolumeClaim", "data", annotations=bound, spec={"volumeName": "disk"}),
    ]


@pytest.mark.parametrize(
    ("zones", "words"),
    [
        (["a"], "Add 1 node"),
        (["b"], "No number of nodes helps"),
        ([], f"Real nodes of more would have a value for {DISK_ZONE}"),
    ],
)
def test_a_volume_is_reached_through_its_driver_s_zone_label(predict, zones, words):
    user = pod(cpu=3, volumes=[{"name": "d", "persistentVolumeClaim": {"claimName": "data"}}])
    summary = predict(zonal_disk(), user, SHAPE | {"zones": zones})["summary"]
    assert words in summary
    assert ("No number" in summary) is (zones == ["b"])


def test_an_unknown_admission_plugin_keeps_a_refusal_from_being_final(predict):
    gpu = "nvidia.com/gpu"
    group = {"name": "g", "resources": {"cpu": 4, gpu: 1}, "taints": [{"key": gpu, "effect": "NoSchedule"}]}
    summary = predict([], deployment(limits={gpu: 1}), group)["summary"]
    assert "No number" not in summary
    assert "ExtendedResourceToleration" in summary


def cloud_node(name, zone, zone_id):
    repeated = {"failure-domain.beta.kubernetes.io/zone": zone, DISK_ZONE: zone, "beta.kubernetes.io/arch": "arm64"}
    return node(name, zone=zone, labels=repeated | {ZONE_ID: zone_id, REGION: "eu", ARCH: "arm64", "pool": "general"})


@EITHER
@pytest.mark.parametrize(("zone", "zone_id"), [("b", "az3"), ("c", None)])
def test_labels_follow_the_new_node_s_zone(group, zone, zone_id):
    starting = node("n3", zone="a", taints=[{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}])
    others = [cloud_node("n2", "b", "az3"), starting, node("aci", labels={"type": "virtual-kubelet"})]
    labels = labels_of(group | {"zones": [zone]}, cloud_node("n1", "a", "az1"), *others)
    assert {labels[key] for key in (ZONE, DISK_ZONE, "failure-domain.beta.kubernetes.io/zone")} == {zone}
    assert (labels.get(ZONE_ID), labels[REGION], labels[ARCH]) == (zone_id, "eu", "arm64")
    assert ("pool" in labels) is (group is LIKE)


@EITHER
def test_an_old_label_follows_the_group_s_own(group):
    labels = labels_of(group | {"labels": {ARCH: "amd64"}}, cloud_node("n1", "a", "az1"))
    assert labels["beta.kubernetes.io/arch"] == "amd64"


def test_a_new_shape_gets_the_lowest_attach_limit_of_the_cluster(predict):
    snapshot = [node("n1", 1), node("n2", 1)]
    for name, limit in (("n1", 1), ("n2", 9)):
        drivers = [{"name": "ebs.csi.aws.com", "allocatable": {"count": limit}}]
        snapshot.append(manifest("CSINode", name, spec={"drivers": drivers}))
    apps = [pod(name, 2, volumes=[{"name": "d", "awsElasticBlockStore": {"volumeID": name}}]) for name in "ab"]
    report = predict(snapshot, apps, SHAPE)
    assert added(report) == 2
    assert warned(report, "lowest attach limits")
