"""The node of an instance type, the types of a pattern, and what they cost."""

import csv
from pathlib import Path

import pytest

from kubefit.scheduling.errors import InputError
from kubefit.simulator.emulators import prepare
from kubefit.simulator.inventory import node_group_manifests
from kubefit.simulator.snapshot import Snapshot
from tests.builders import ZONE, ask, daemon_set, deployment, manifest, node, placed, stateful_set, warned

OBSERVED = Path(__file__).parents[3] / "shared/data/machines/observed.csv"
TYPE, ARCH, REGION = "node.kubernetes.io/instance-type", "kubernetes.io/arch", "topology.kubernetes.io/region"


def started(instance_type, snapshot=(), **fields):
    """The first Node of a group, and its CSINode."""
    made = node_group_manifests(Snapshot.read(snapshot), {"instanceType": instance_type, **fields})
    return made[0], next(own for own in made if own["kind"] == "CSINode")


def room(instance_type, snapshot=(), version=None, **fields):
    group = {"name": "new", "instanceType": instance_type, **fields}
    report = ask("apps", list(snapshot), [deployment()], nodeGroups=[group], kubernetesVersion=version)
    return report["costs"]["groups"][0]["allocatable"]


def groups_of(*instance_types, snapshot=(), apps=(), prices=None, **fields):
    request = {"kind": "prediction", "snapshot": list(snapshot), "apps": list(apps) or [deployment()], "prices": prices}
    groups = [{"instanceType": instance_type, **fields} for instance_type in instance_types]
    return prepare(request | {"nodeGroups": groups}).question.context.groups


def plan(instance_type, apps, snapshot=(), group=None, **fields):
    return ask(
        "prediction", list(snapshot), apps, nodeGroups=[{"instanceType": instance_type, **(group or {})}], **fields
    )


def ec2(name, instance_type="m5.large", zone="us-east-1a", labels=None, **size):
    return node(name, zone=zone, labels={TYPE: instance_type, REGION: zone[:-1], **(labels or {})}, **size)


@pytest.mark.parametrize(
    ("instance_type", "fields", "cpu", "memory_mib", "pods", "storage"),
    [
        ("aws:t3.medium", {}, 1930, 3240, 17, 18_181_869_946),
        ("aws:m7i.4xlarge", {}, 15_890, 59_989, 110, 18_181_869_946),
        ("aws:t3.medium", {"maxPods": 110, "diskSize": "10Gi"}, 1930, 3240, 110, 8_518_193_546),
        ("gcp:n2-standard-8", {}, 7910, 28_345, 110, 47_060_071_478),
        ("gcp:n2-standard-8", {"maxPods": 200}, 7510, 28_345, 200, 47_060_071_478),
        ("gcp:e2-medium", {}, 940, 2791, 110, 47_060_071_478),
        ("azure:Standard_D8s_v5", {}, 7820, 26_934, 250, 119_703_055_367),
        ("azure:standard_d8s_v5", {"maxPods": 30}, 7820, 31_334, 30, 119_703_055_367),
    ],
)
def test_allocatable(instance_type, fields, cpu, memory_mib, pods, storage):
    expected = {"cpu": cpu, "memory": memory_mib * 2**20, "pods": pods, "ephemeral-storage": storage}
    assert room(instance_type, **fields) == expected


@pytest.mark.skipif(not OBSERVED.exists(), reason="needs ../shared/data/machines")
def test_allocatable_is_never_above_a_real_node_and_within_3_percent():
    prefixes = {"eks": "aws", "gke": "gcp", "aks": "azure"}
    with OBSERVED.open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) >= 50
    for row in rows:
        instance_type = f"{prefixes[row['provider']]}:{row['instance_type']}"
        pods = {"maxPods": int(row["pods"])} if row["pods"] else {}
        own = room(instance_type, version=row["kubelet"] or None, price=1, **pods)
        # Huge pages and turning off SMT are choices of a node's owner.
        real_memory = int(row["allocatable_memory_ki"]) * 1024 + int(row["hugepages_mib"]) * 2**20
        assert 0.97 <= own["memory"] / real_memory <= 1, row
        if "smt off" not in row["note"]:
            assert 0.97 <= own["cpu"] / int(row["allocatable_cpu_m"]) <= 1, row
        if row["allocatable_ephemeral_bytes"]:
            assert own["ephemeral-storage"] <= int(row["allocatable_ephemeral_bytes"]), row


@pytest.mark.parametrize(
    ("instance_type", "labels", "taints", "limit"),
    [
        ("aws:m5.large", {ZONE: "us-east-1a", "topology.ebs.csi.aws.com/zone": "us-east-1a", ARCH: "amd64"}, [], 26),
        ("aws:m7g.large", {ARCH: "arm64", "eks.amazonaws.com/nodegroup": "m7g.large"}, [], 26),
        ("gcp:t2a-standard-4", {"topology.gke.io/zone": "us-central1-a", ARCH: "arm64"}, [ARCH], 127),
        ("gcp:g2-standard-8", {"cloud.google.com/gke-accelerator": "nvidia-l4"}, [], 127),
        ("azure:Standard_D2s_v5", {ZONE: "eastus-1", REGION: "eastus", "agentpool": "standard-d2s-v5"}, [], 4),
    ],
)
def test_labels_taints_and_attach_limit(instance_type, labels, taints, limit):
    made, csi_node = started(instance_type)
    assert made["metadata"]["labels"].items() >= (labels | {TYPE: instance_type.partition(":")[2]}).items()
    assert [taint["key"] for taint in made["spec"]["taints"]] == taints
    assert [driver["allocatable"]["count"] for driver in csi_node["spec"]["drivers"]] == [limit]


@pytest.mark.parametrize(
    ("snapshot", "fields", "region", "zones"),
    [
        ([], {"region": "ap-northeast-1"}, "ap-northeast-1", "acd"),
        ([], {"zones": ["eu-west-1c"]}, "eu-west-1", "c"),
        ([ec2("a", zone="eu-west-1b"), ec2("b", zone="eu-west-1c")], {}, "eu-west-1", "bc"),
        ([ec2("a", zone="eu-west-1b")], {"region": "us-west-2"}, "us-west-2", "abc"),
    ],
)
def test_region_and_zones(snapshot, fields, region, zones):
    source = groups_of("aws:c7i.large", snapshot=snapshot, **fields)["c7i.large"]
    assert source.group.zones == tuple(region + letter for letter in zones)
    assert source.node(0).labels[REGION] == region


def test_a_gpu_pod_tolerates_the_taint_of_a_gke_gpu_pool_and_others_do_not():
    apps = [deployment("train", 1, 1, more={"nvidia.com/gpu": 1}), deployment("web", 1, 1)]
    report = plan(["gcp:g2-standard-8", "gcp:e2-standard-2"], apps)
    assert report["prediction"]["nodes"] == {"g2-standard-8": 1, "e2-standard-2": 1}


def test_a_node_of_the_type_beats_the_formula_but_keeps_its_pool_to_itself():
    taints = [{"key": "team", "effect": "NoSchedule"}]
    labels = {"team": "a", "nvidia.com/gpu.product": "T4"}
    real = ec2("real", "g4dn.xlarge", labels=labels, cpu="3500m", memory="13Gi", pods=99, more={"nvidia.com/gpu": "4"})
    csi_node = manifest("CSINode", "real", spec={"drivers": [{"name": "ebs.csi.aws.com", "allocatable": {"count": 7}}]})
    made, own_csi_node = started("aws:g4dn.xlarge", [real | {"spec": {"taints": taints}}, csi_node])
    expected = {"cpu": "3500m", "memory": "13Gi", "pods": "99", "nvidia.com/gpu": "4"}
    assert made["status"]["allocatable"].items() >= expected.items()
    assert own_csi_node["spec"]["drivers"][0]["allocatable"]["count"] == 7
    assert made["spec"]["taints"] == []
    assert "team" not in made["metadata"]["labels"]
    assert made["metadata"]["labels"]["nvidia.com/gpu.product"] == "T4"
    assert started("aws:g4dn.2xlarge", [real, csi_node])[1]["spec"]["drivers"][0]["allocatable"]["count"] > 7


def test_a_node_whose_device_plugin_has_not_started_does_not_hide_the_gpu():
    assert room("aws:g4dn.xlarge", [ec2("real", "g4dn.xlarge")])["nvidia.com/gpu"] == 1


def test_a_new_aks_node_gets_the_clusters_pod_limit_and_the_labels_that_its_daemon_sets_select():
    labels = {"kubernetes.azure.com/cluster": "mc-prod", "kubernetes.azure.com/agentpool": "system"}
    labels |= {"kubernetes.azure.com/mode": "system", "kubernetes.azure.com/accelerator": "nvidia"}
    made, _ = started("azure:Standard_D4s_v5", [node(pods=30, labels=labels)], name="more")
    assert made["status"]["allocatable"]["pods"] == "30"
    own = {key.partition("/")[2]: value for key, value in made["metadata"]["labels"].items() if key in labels}
    assert own == {"cluster": "mc-prod", "agentpool": "more", "mode": "user"}


def test_without_a_cluster_the_usual_daemon_sets_take_their_room():
    groups = [{"instanceType": "aws:t3.medium"}]
    report = ask("apps", None, [deployment(replicas=20)], nodeGroups=groups)
    assert placed(report) == 17 - 3
    assert warned(report, "aws-node, kube-proxy and ebs-csi-node", "180m cpu and 120Mi")
    assert not warned(report, "lacked")
    own = ask("apps", [daemon_set()], [deployment(replicas=20)], nodeGroups=groups)
    assert placed(own) == 17 - 1
    assert not warned(own, "aws-node")


def test_without_a_cluster_claims_get_the_default_class_and_its_attach_limit():
    claim = {"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"]}}
    claim["spec"]["resources"] = {"requests": {"storage": "1Gi"}}
    report = plan("azure:Standard_D2s_v5", [stateful_set(replicas=9, spec={"volumeClaimTemplates": [claim]})])
    assert report["prediction"]["total"] == 3
    assert warned(report, "default StorageClass", "disk.csi.azure.com")


@pytest.mark.parametrize(
    ("pattern", "options", "has", "lacks"),
    [
        ("aws:*", {}, ["m7i.large", "g5.xlarge"], ["t3.large", "m5.metal", "m7g.large", "hpc6a.48xlarge"]),
        ("aws:t*", {}, ["t3.large"], ["t4g.large", "t3.nano"]),
        ("aws:m7g*", {}, ["m7g.large"], ["m7g.metal"]),
        ("aws:m5*.metal", {}, ["m5.metal"], []),
        (["aws:m7i.*", "aws:t3.large"], {}, ["m7i.large", "t3.large"], ["t3.xlarge"]),
        ("aws:m7*", {"architectures": ["amd64", "arm64"]}, ["m7i.large", "m7g.large"], []),
        ("aws:m7*", {"labels": {ARCH: "arm64"}}, ["m7g.large"], ["m7i.large"]),
        ("aws:m7*", {"snapshot": [node(labels={ARCH: "arm64"})]}, ["m7g.large"], ["m7i.large"]),
        ("aws:m7*", {"apps": [deployment(nodeSelector={ARCH: "arm64"})]}, ["m7g.large"], []),
        ("aws:*.large", {"apps": [deployment(nodeSelector={TYPE: "t3.large"})]}, ["t3.large"], ["t3a.large"]),
        ("aws:h*", {"prices": {"hpc6a.48xlarge": 2.88}}, ["hpc6a.48xlarge"], ["hpc7a.48xlarge"]),
        ("aws:m7i.*", {"name": "web"}, ["web-m7i.large"], []),
        ("gcp:e2-*", {}, ["e2-standard-2"], ["e2-medium"]),
        ("azure:*2s_v*", {}, ["standard-d2s-v5"], ["standard-b2s-v2"]),
    ],
)
def test_what_a_pattern_stands_for(pattern, options, has, lacks):
    names = groups_of(pattern, **options).keys()
    assert names >= set(has)
    assert names.isdisjoint(lacks)


def test_a_type_with_a_group_of_its_own_is_not_taken_from_a_pattern():
    groups = [{"instanceType": "aws:m7i.*large"}, {"instanceType": "aws:m7i.large", "max": 0}]
    report = ask("prediction", None, [deployment(replicas=1, cpu=1)], nodeGroups=groups)
    assert {name: count for name, count in report["prediction"]["nodes"].items() if count} == {"m7i.xlarge": 1}


def test_pods_may_select_by_karpenters_labels():
    apps = [deployment(replicas=1, cpu=1, nodeSelector={"karpenter.k8s.aws/instance-category": "r"})]
    assert [group["name"] for group in plan("aws:?7i.large", apps)["costs"]["groups"]] == ["r7i.large"]


def test_a_cost_says_its_currency_period_region_and_date():
    report = plan("aws:m7i.large", [deployment(replicas=3, cpu=1)], [ec2("old", cpu=0)])
    costs = report["costs"]
    assert [costs[key] for key in ("currency", "period", "region", "date")] == [
        "USD",
        "hour",
        "us-east-1",
        "2026-07-20",
    ]
    assert costs["added"] == {"nodes": 3, "hourly": 0.3024, "monthly": 220.75}
    assert costs["existing"] == {"nodes": 1, "hourly": 0.096, "monthly": 70.08}
    words = "0.3024 USD an hour (220.75 a month) at the on-demand list prices of us-east-1 on 2026-07-20"
    assert words in report["summary"]


@pytest.mark.parametrize(
    ("group", "prices", "price"),
    [
        ({"region": "westeurope"}, {}, 0.115),
        ({}, {"Standard_D2s_v5": 0.05}, 0.05),
        ({}, {"azure:standard_d2s_v5": 0}, 0),
        ({"price": 0.07}, {"Standard_D2s_v5": 0.05}, 0.07),
        ({"name": "pool", "price": 0.07}, {"Standard_D2s_v5": 0.05, "pool": 0.06}, 0.06),
    ],
)
def test_which_price_counts(group, prices, price):
    report = plan("azure:Standard_D2s_v5", [deployment(cpu=1)], group=group, prices=prices)
    assert report["prediction"]["cost"] == price
    assert report["costs"]["hasOwnPrices"] is bool(prices)


def test_another_currency_is_never_mixed_with_list_prices():
    report = plan("aws:m7i.*", [deployment(cpu=1)], prices={"m7i.xlarge": 0.2}, currency="EUR")
    assert report["prediction"]["nodes"] == {"m7i.xlarge": 1}
    assert "0.2 EUR an hour (146.00 a month) at your own prices" in report["summary"]


def test_a_copy_of_a_node_is_priced_by_its_label():
    snapshot, apps = [ec2("old", cpu=2)], [deployment(replicas=3, cpu=2)]
    groups = [{"name": "more", "like": "old"}]
    assert ask("prediction", snapshot, apps, nodeGroups=groups)["prediction"]["cost"] == 0.192
    groups.append({"name": "other", "resources": {"cpu": 2}})
    assert ask("prediction", snapshot, apps, nodeGroups=groups)["prediction"]["cost"] is None


def test_warnings_about_prices():
    spot = {"karpenter.sh/capacity-type": "spot", "karpenter.sh/nodepool": "cheap"}
    snapshot = [ec2("a", zone="eu-west-1a", labels=spot), node("bare")]
    report = plan("aws:m7i.large", [deployment()], snapshot, prices={"m7i.larg": 1})
    assert warned(report, "Spot nodes", "list price", ": a.")
    assert warned(report, "no list prices for eu-west-1", "us-east-1")
    assert warned(report, "leaves out 1 node", "bare")
    assert warned(report, "m7i.larg", 'Did you mean "m7i.large"')
    report = plan("aws:m7i.large", [deployment()], snapshot, prices={"cheap": 0.03})
    assert report["costs"]["existing"]["hourly"] == 0.03
    assert not warned(report, "Spot")


def test_what_arm_would_save():
    report = plan("aws:m7?.large", [deployment(replicas=2, cpu=1)])
    assert report["costs"]["arm"] == {"saving": 0.0384, "nodes": {"aws:m7g.large": 2}}
    assert "would save about 0.0384 USD an hour (28.03 a month), or 19%" in report["summary"]
    assert "arm" not in plan("aws:m7?.large", [deployment(cpu=1, nodeSelector={ARCH: "amd64"})])["costs"]


@pytest.mark.parametrize(
    ("kind", "group", "words"),
    [
        ("apps", {"instanceType": "m7i.large"}, 'Did you mean "aws:m7i.large"'),
        ("apps", {"instanceType": "gcp:m7i.large"}, 'Did you mean "aws:m7i.large"'),
        ("apps", {"instanceType": "aws:m7i.2xlarg"}, 'is not a known instance type. Did you mean "aws:m7i.2xlarge"'),
        ("apps", {"instanceType": "aws:m7*"}, "must be one type here"),
        ("apps", {"instanceType": "aws:t3.nano"}, "too small for a node"),
        ("apps", {"instanceType": "aws:m5.large", "like": "n1"}, "exactly one of"),
        ("apps", {"instanceType": "aws:m5.large", "region": "eastus"}, 'region: "eastus" is not a region of aws'),
        ("apps", {"instanceType": "aws:m5.large", "diskSize": 100}, "diskSize: 100 is too small"),
        ("apps", {"name": "a", "resources": {"cpu": 1}, "region": "eastus"}, "region: is only for"),
        ("apps", {"resources": {"cpu": 1}}, "name"),
        ("prediction", {"instanceType": "aws:zz*"}, "matches no instance type"),
        ("prediction", {"instanceType": []}, "is an empty list"),
        ("prediction", {"instanceType": "aws:m7*", "count": 2}, "count: would apply to every type"),
        ("prediction", {"instanceType": ["aws:m5.large", "aws:hpc6a.48xlarge"]}, "has no list price"),
    ],
)
def test_bad_groups(kind, group, words):
    with pytest.raises(ValueError, match="node group") as raised:
        ask(kind, [node()], [deployment()], nodeGroups=[group])
    assert words in str(raised.value)


def test_a_currency_is_a_code_of_three_letters():
    with pytest.raises(InputError, match='currency: "euro" does not match the pattern'):
        ask("apps", [node()], deployment(), currency="euro")
