"""The nodes that NodePools, eksctl's node groups and labelled pools stand for, and what is said of the rest."""

import json

import pytest

from kubefit.scheduling.errors import InputError
from kubefit.simulator.emulators import prepare
from kubefit.simulator.scrubbing import scrub
from tests.builders import ZONE, ask, deployment, node, warned
from tests.pool_builders import CAPACITY, NODE_POOL, TYPE, eksctl, member, node_class, node_pool, rule

MI, GI = 2**20, 2**30
ARCH, AWS = "kubernetes.io/arch", "karpenter.k8s.aws/instance-"
M5 = rule(f"{AWS}family", "In", "m5")
GPU_TAINT = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}


@pytest.fixture(params=["as given", "stored"])
def kept(request):
    return (lambda manifests: [*filter(None, map(scrub, manifests))]) if request.param == "stored" else list


def offered(*snapshot, apps=None):
    """The first Node of each group that a prediction would choose from."""
    request = {"kind": "prediction", "snapshot": list(snapshot), "apps": apps or [deployment()]}
    return {name: source.node(0) for name, source in prepare(request).question.context.groups.items()}


def room(*snapshot):
    [group] = ask("prediction", list(snapshot), [deployment()])["costs"]["groups"]
    return group["allocatable"]


def predict(snapshot, *apps, **fields):
    return ask("prediction", snapshot, list(apps) or [deployment(replicas=1, cpu=1)], **fields)


def added(report):
    return {name: count for name, count in report["prediction"]["nodes"].items() if count}


@pytest.mark.parametrize(
    ("rules", "types"),
    [
        ([rule(f"{AWS}cpu", "Lt", "8")], "large xlarge"),
        ([rule(f"{AWS}cpu", "Lte", "8"), rule(f"{AWS}cpu", "Gt", "2")], "xlarge 2xlarge"),
        ([rule(f"{AWS}memory", "Gte", "262144"), rule(f"{AWS}size", "NotIn", "metal")], "16xlarge 24xlarge"),
        ([rule(TYPE, "In", "m5.large", "c5.large"), rule(f"{AWS}gpu-count", "DoesNotExist")], "large"),
        ([rule("beta.kubernetes.io/instance-type", "In", "m5.large")], "large"),
    ],
)
def test_requirements_choose_the_types(kept, rules, types):
    nodes = offered(*kept([node_pool("p", (), M5, *rules), node_class()]))
    assert {own.labels[TYPE] for own in nodes.values()} == {f"m5.{size}" for size in types.split()}


def test_a_type_needs_an_image_that_it_can_run(kept):
    images = node_class(status={"amis": [{"id": "ami-1", "requirements": [rule(ARCH, "In", "arm64")]}]})
    [only] = offered(*kept([node_pool(types=("m5.large", "m6g.large")), images])).values()
    assert only.labels[TYPE] == "m6g.large"


def test_min_values_rule_out_a_node_that_too_few_types_could_replace():
    rules = rule(TYPE, "In", "m5.large", "m5.xlarge", "m5.2xlarge", minValues=2)
    assert set(offered(node_pool("p", (), rules), node_class())) == {"p-m5.large", "p-m5.xlarge"}


def test_a_node_has_its_pools_labels_and_taints_but_no_startup_taint(kept):
    taints = {"taints": [GPU_TAINT], "startupTaints": [{"key": "cilium", "effect": "NoExecute"}]}
    [own] = offered(*kept([node_pool(labels={"team": "a"}, template=taints), node_class()])).values()
    assert own.labels.items() >= {NODE_POOL: "general", "team": "a", CAPACITY: "on-demand"}.items()
    assert "eks.amazonaws.com/nodegroup" not in own.labels
    assert [taint.key for taint in own.spec.taints] == ["gpu"]


@pytest.mark.parametrize(
    ("spec", "resource", "change"),
    [
        ({"kubelet": {"maxPods": 110}}, "pods", 110 - 58),
        ({"kubelet": {"maxPods": 110}}, "memory", 0),
        ({"kubelet": {"maxPods": 110}, "amiSelectorTerms": [{"alias": "bottlerocket@v1"}]}, "memory", -52 * 11 * MI),
        ({"kubelet": {"podsPerCore": 5, "maxPods": 30}}, "pods", 20 - 58),
        ({"kubelet": {"kubeReserved": {"cpu": "200m"}}}, "cpu", 80 - 200),
        ({"kubelet": {"kubeReserved": {"cpu": "200m"}}}, "memory", 0),
        ({"kubelet": {"systemReserved": {"memory": "1Gi"}}}, "memory", -GI),
        ({"kubelet": {"evictionHard": {"memory.available": "500Mi"}}}, "memory", -400 * MI),
        ({"kubelet": {"evictionSoft": {"memory.available": "2Gi"}}}, "memory", 0),
    ],
)
def test_kubelet_settings(kept, spec, resource, change):
    usual = room(node_pool(), node_class())
    assert room(*kept([node_pool(), node_class(**spec)]))[resource] - usual[resource] == change


def test_the_disk_is_the_root_volume_or_the_local_ones(kept):
    pool, volume = node_pool(types=["m5d.xlarge"]), {"deviceName": "/dev/xvda", "ebs": {"volumeSize": "60Gi"}}
    classes = [node_class(), node_class(blockDeviceMappings=[volume]), node_class(instanceStorePolicy="RAID0")]
    assert [room(*kept([pool, own]))["ephemeral-storage"] // GI for own in classes] == [16, 52, 124]


def test_auto_mode_and_azure_have_node_classes_of_their_own(kept):
    def pool(kind, *types):
        return node_pool("p", types, template={"nodeClassRef": {"kind": kind, "name": "default"}})

    auto, azure = ("NodeClass", "eks.amazonaws.com/v1"), ("AKSNodeClass", "karpenter.azure.com/v1beta1")
    assert room(node_pool(types=["m5.4xlarge"]), node_class())["pods"] == 234
    assert room(*kept([pool("NodeClass", "m5.4xlarge"), node_class(*auto)]))["pods"] == 110
    assert room(*kept([pool("AKSNodeClass", "Standard_D4s_v5"), node_class(*azure, maxPods=40)]))["pods"] == 40


def test_zones_are_the_subnets_that_the_requirements_allow(kept):
    subnets = node_class(status={"subnets": [{"id": "s", "zone": f"us-east-1{own}"} for own in "abd"]})
    snapshot = kept([node_pool("p", ["m5.xlarge"], rule(ZONE, "NotIn", "us-east-1a")), subnets])
    report = predict(snapshot, deployment(replicas=4, cpu=3))
    assert {own["zone"] for own in report["nodes"]} == {"us-east-1b", "us-east-1d"}


def test_pods_that_disagree_on_an_open_label_get_nodes_of_their_own():
    pool = node_pool("p", ["m5.xlarge"], rule("team", "Exists"), rule(CAPACITY, "In", "spot", "on-demand"))
    selectors = {"a": {"team": "a"}, "b": {"team": "b", CAPACITY: "on-demand"}}
    apps = [deployment(name, 1, "100m", nodeSelector=selector) for name, selector in selectors.items()]
    report = predict([pool, node_class()], *apps)
    assert added(report) == {"p-m5.xlarge-a": 1, "p-m5.xlarge-on-demand-b": 1}
    assert warned(report, "Spot nodes", "p-m5.xlarge-a")
    assert not predict([pool, node_class()], deployment(nodeSelector={"unnamed": "x"}))["fits"]


def test_eksctls_node_groups(kept):
    batch = {"name": "batch", "instanceTypes": ["c5.large", "c5a.large"], "spot": True, "taints": [GPU_TAINT]}
    own = {"name": "own", "instanceType": "m5.xlarge", "labels": {"team": "a"}, "taints": {"gpu": "yes:NoSchedule"}}
    nodes = offered(*kept([eksctl(batch, {"name": "plain", "maxPodsPerNode": 20}, nodeGroups=[own])]))
    assert list(nodes) == ["batch-c5.large", "batch-c5a.large", "plain", "own"]
    assert nodes["batch-c5.large"].labels["eks.amazonaws.com/capacityType"] == "SPOT"
    assert (nodes["plain"].labels[TYPE], nodes["plain"].allocatable["pods"].value) == ("m5.large", 20)
    assert nodes["own"].labels["team"] == "a"
    assert nodes["own"].spec.taints == nodes["batch-c5.large"].spec.taints != ()


@pytest.mark.parametrize(
    "key", ["eks.amazonaws.com/nodegroup", "cloud.google.com/gke-nodepool", "kubernetes.azure.com/agentpool", NODE_POOL]
)
def test_a_labelled_pool_grows_by_copies_of_its_nodes(kept, key):
    snapshot = [member("a", "web", key), member("b", "gpu", key, cpu=64, taints=[GPU_TAINT]), node("alone", cpu=1)]
    assert added(predict(kept(snapshot), deployment(replicas=3, cpu=3))) == {"web": 2}


def test_node_groups_replace_the_pools_and_a_template_may_hold_one():
    cluster = [node_pool(), node_class(kubelet={"maxPods": 20})]
    assert added(predict(cluster, nodeGroups=[{"instanceType": "aws:c5.large"}])) == {"c5.large": 1}
    report = predict(cluster, nodeGroups=[{"name": "new", "template": [node_pool("x", ["c5.large", "c5.xlarge"])]}])
    assert added(report) == {"new-c5.large": 1}
    assert report["costs"]["groups"][0]["allocatable"]["pods"] == 20


NOT_FOLLOWED = {
    "EC2NodeClass default is missing": [node_pool()],
    "max-pods in userData": [node_pool(), node_class(userData="TOKEN=hunter2 bootstrap.sh --max-pods=20")],
    "networkInterfaces": [node_pool(), node_class(networkInterfaces=[{"interfaceType": "efa-only"}])],
    "placementGroupSelector": [node_pool(), node_class(placementGroupSelector={"name": "hunter2"})],
    f"{AWS}colour": [node_pool("p", ["m5.large"], rule(f"{AWS}colour", "In", "red")), node_class()],
    "capacity reservations": [node_pool("p", ["m5.large"], rule(CAPACITY, "In", "reserved")), node_class()],
    "NodeOverlay": [node_pool(), node_class(), node_class("NodeOverlay", "karpenter.sh/v1alpha1")],
    "Windows": [member(), node_pool(), node_class(amiFamily="Windows2022")],
    "launchTemplate": [eksctl({"name": "a", "instanceType": "m5.large", "launchTemplate": {"id": "lt-1"}})],
    "preBootstrapCommands": [eksctl({"name": "a", "preBootstrapCommands": ["hunter2", "echo maxPods hunter2"]})],
    "bottlerocket": [eksctl({"name": "a", "bottlerocket": {"settings": {"kubernetes": {"max-pods": 9}}}})],
    "m99.large": [eksctl({"name": "a"}, {"name": "b", "instanceType": "m99.large"})],
    "fargateProfiles": [eksctl({"name": "a"}, fargateProfiles=[{"name": "hunter2"}])],
}


@pytest.mark.parametrize("words", NOT_FOLLOWED)
def test_what_is_not_followed_makes_the_verdict_unknown(kept, words):
    report = predict(kept(NOT_FOLLOWED[words]), deployment(replicas=2, cpu=1))
    assert report["verdict"] == "unknown"
    assert [own for own in report["unmodelled"] if words in own["message"]]


def test_boot_scripts_are_not_stored():
    assert "hunter2" not in json.dumps([scrub(own) for snapshot in NOT_FOLLOWED.values() for own in snapshot])


def test_pools_do_not_bear_on_apps_that_fit():
    assert ask("apps", [member(), *NOT_FOLLOWED["NodeOverlay"]], [deployment()])["verdict"] == "yes"


@pytest.mark.parametrize(
    ("snapshot", "words"),
    [
        ([node()], "no NodePool and no labelled node pool"),
        ([node_pool(replicas=3), node_class()], "fixed number of replicas"),
        ([node_pool() | {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}], "not ready"),
        ([node_pool("p", ["m5.large"], rule(ARCH, "In", "arm64")), node_class()], "No instance type meets"),
        ([node_pool("p", (), rule(f"{AWS}cpu", "Gt", "many"))], r"NodePool p: .*requirements\[0\].*whole number"),
        ([node_pool(limits={"cpu": "lots"})], r"NodePool general: spec\.limits"),
        ([eksctl({"instanceType": "m5.large"})], r"managedNodeGroups\[0\]\.name"),
        ([eksctl({"name": "g", "instanceSelector": {"memory": "lots"}})], "instanceSelector: memory must be a size"),
    ],
)
def test_a_prediction_without_a_usable_pool_says_why(snapshot, words):
    with pytest.raises(InputError, match=words):
        predict(snapshot)
