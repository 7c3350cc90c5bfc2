"""Claims in every question. The conformance suites check single decisions."""

import pytest

from kubefit.simulator.scrubbing import scrub
from tests.builders import ask, deploy, deployment, manifest, node, nodes_by_pod, placed, pod, running, warned
from tests.dra_builders import (
    DRIVER,
    GPUS,
    allocated,
    claim,
    device,
    device_class,
    devices_given,
    from_template,
    gpu_node,
    mig_node,
    resource,
    resource_slice,
    sharing,
    template,
)

BASE = [device_class(), template()]
EXTENDED = {"featureGates": {"DRAExtendedResource": True}}


def trainer(replicas, cpu=None, **fields):
    return deployment("trainer", replicas, cpu, **from_template(), **fields)


def training_on(*places, **fields):
    """A running Deployment, whose pods hold these NODE/DEVICE pairs."""
    pairs = [place.split("/") for place in places]
    owner, *pods = running(trainer(len(places), **fields), *(on for on, _ in pairs))
    names = [each["metadata"]["name"] for each in pods]
    return [owner, *pods, *(allocated(f"{name}-gpu", *at, owner=name) for name, at in zip(names, pairs, strict=True))]


def quota(**hard):
    return manifest("ResourceQuota", "team", spec={"hard": hard})


def test_placements_name_their_devices_and_the_cause_says_what_is_short():
    report = deploy([*BASE, *gpu_node()], [trainer(3)])
    assert report["placements"][0]["devices"] == {
        "gpu": [{"request": "gpu", "driver": DRIVER, "pool": "n1", "device": "gpu-0"}]
    }
    assert devices_given(report) == [["n1/gpu-0"], ["n1/gpu-1"]]
    assert (report["verdict"], report["unmodelled"]) == ("no", [])
    assert "is short of gpu devices" in report["summary"]
    assert report["workloads"][0]["cause"] == (
        "Its request gpu asks for 1 device of the class gpu; the most free on any node it may use is 0."
    )
    assert report["utilization"][GPUS]["after"] == 2


def test_a_pod_without_claims_has_no_devices_field():
    assert "devices" not in deploy([*BASE, *gpu_node()], [pod()])["placements"][0]


def test_a_node_lists_its_devices_with_their_holders():
    report = deploy([*BASE, *gpu_node(gpus=3), *training_on("n1/gpu-1")], [pod(**from_template())])
    holders = {each["name"]: [one["name"] for one in each.get("holders", [])] for each in report["nodes"][0]["devices"]}
    assert holders == {"gpu-0": ["default/p"], "gpu-1": ["default/trainer-old-0"], "gpu-2": []}


def test_replicas_share_a_named_claim_and_so_its_node():
    report = deploy([*BASE, *gpu_node("n1"), *gpu_node("n2")], [claim(), deployment("web", 4, **sharing())])
    assert placed(report) == 4
    assert len({tuple(devices) for devices in devices_given(report)}) == len(set(nodes_by_pod(report).values())) == 1


def test_at_most_256_pods_share_a_claim():
    report = deploy([*BASE, *gpu_node(pods=300)], [claim(), deployment("web", 257, **sharing())])
    assert placed(report) == 256


def test_running_pods_whose_claims_the_snapshot_lacks_still_hold_devices():
    report = deploy([*BASE, *gpu_node(), *running(trainer(2), "n1", "n1")], [pod(**from_template())])
    assert not report["fits"]
    assert warned(report, "lacks the allocations of 2 pods")


def test_a_pending_pod_is_placed_once_the_apps_bring_its_template():
    report = deploy([device_class(), *gpu_node(), pod("waiting", **from_template())], [template(), pod()])
    assert nodes_by_pod(report) == {"waiting": "n1", "p": "n1"}


@pytest.mark.parametrize(("gpus", "fits"), [(1, False), (2, True)])
def test_a_drained_pod_needs_a_device_elsewhere(gpus, fits):
    snapshot = [*BASE, *gpu_node("n1"), *gpu_node("n2", gpus), *training_on("n1/gpu-0", "n2/gpu-0")]
    report = ask("drain", snapshot, nodes=["n1"])
    assert (report["fits"], devices_given(report)) == (fits, [["n2/gpu-1"]] if fits else [])


def test_a_shared_claim_moves_with_its_last_pod():
    web = running(deployment("web", 2, **sharing()), "n1", "n1")
    held = allocated("shared", "n1", "gpu-0", users=["web-old-0", "web-old-1"])
    report = ask("drain", [*BASE, *gpu_node("n1"), *gpu_node("n2"), *web, held], nodes=["n1"])
    assert devices_given(report) == [["n2/gpu-0"], ["n2/gpu-0"]]


def test_a_drained_pod_releases_a_network_attached_device():
    held = allocated("trainer-old-0-gpu", "rack", "gpu-0", owner="trainer-old-0")
    rack = resource_slice("rack", [device("gpu-0")], allNodes=True)
    report = ask("drain", [*BASE, node("n1"), node("n2"), rack, *running(trainer(1), "n1"), held], nodes=["n1"])
    assert devices_given(report) == [["rack/gpu-0"]]


@pytest.mark.parametrize(("strategy", "fits"), [({"type": "Recreate"}, True), ({}, False)])
def test_a_rollout_needs_a_device_for_its_surge(strategy, fits):
    new = trainer(2, "1", spec={"strategy": strategy})
    assert deploy([*BASE, *gpu_node(), *training_on("n1/gpu-0", "n1/gpu-1")], [new])["fits"] is fits


def test_scaling_and_capacity_count_devices():
    snapshot = [*BASE, *gpu_node(gpus=4), *training_on("n1/gpu-2")]
    assert placed(ask("horizontal", snapshot, [trainer(9)])) == 4
    assert ask("capacity", snapshot, [pod(**from_template())])["capacity"]["copies"] == 3


def test_a_pod_that_is_resized_in_place_keeps_its_device():
    snapshot = [*BASE, *gpu_node(gpus=1), *training_on("n1/gpu-0", cpu="1")]
    report = ask("vertical", snapshot, [trainer(1, "2")])
    assert report["fits"]
    assert report["utilization"][GPUS]["after"] == 1


@pytest.mark.parametrize("source", [{"like": "n1"}, {"template": gpu_node("model")}])
def test_new_nodes_get_slices_of_their_own(source):
    snapshot = [*BASE, *gpu_node(), *training_on("n1/gpu-0", "n1/gpu-1")]
    apps = [deployment("new", 5, **from_template())]
    report = deploy(snapshot, apps, nodeGroups=[{"name": "gpu", "count": 2, **source}])
    assert sorted(devices_given(report)) == [[f"gpu-{number}/gpu-{index}"] for number in (0, 1) for index in (0, 1)]


def test_a_copy_of_a_node_has_its_counters():
    report = deploy(
        [device_class(), template(where="device.attributes['gpu.example.com'].halves > 0"), *mig_node()],
        [trainer(3)],
        nodeGroups=[{"name": "mig", "like": "n1", "count": 1}],
        featureGates={"DRAPartitionableDevices": True},
    )
    assert sorted(devices_given(report)) == [["mig-0/whole"], ["n1/whole"]]


@pytest.mark.parametrize(
    ("apps", "fields"),
    [
        pytest.param([template("three", count=3), deployment("big", 12, **from_template("three"))], {}, id="claims"),
        pytest.param([deployment("big", 12, more={"example.com/gpu": "3"})], EXTENDED, id="extended resources"),
    ],
)
def test_the_lower_bound_counts_devices(apps, fields):
    snapshot = [device_class(extendedResourceName="example.com/gpu"), *gpu_node(gpus=8)]
    plan = ask("prediction", snapshot, apps, nodeGroups=[{"name": "gpu", "like": "n1"}], **fields)["prediction"]
    assert (plan["total"], plan["lowerBound"]["total"]) == (5, 5)


def test_a_shared_claim_counts_once_in_a_prediction():
    apps = [claim(count=2), deployment("web", 20, **sharing())]
    groups = [{"name": "gpu", "template": gpu_node("model")}]
    plan = ask("prediction", [*BASE, node()], apps, nodeGroups=groups)["prediction"]
    assert (plan["total"], plan["lowerBound"]["total"]) == (1, 1)


def test_a_prediction_says_when_new_nodes_have_no_slices():
    report = ask("prediction", [*BASE, node()], [trainer(1)], nodeGroups=[{"name": "gpu", "resources": {"cpu": "8"}}])
    assert not report["fits"]
    assert "The nodes of gpu have no ResourceSlices" in str(report)


@pytest.mark.parametrize("hard", [{GPUS: "3"}, {"count/resourceclaims.resource.k8s.io": "3"}])
def test_a_pod_waits_for_a_claim_that_a_quota_refuses(hard):
    snapshot = [*BASE, *gpu_node(gpus=8), quota(**hard), *training_on("n1/gpu-0")]
    (workload,) = deploy(snapshot, [deployment("new", 4, **from_template())])["workloads"]
    assert workload["placed"] == 2
    assert "is forbidden: exceeded quota: team" in workload["message"]


def test_a_deleted_pod_gives_its_claims_quota_back():
    snapshot = [*BASE, *gpu_node(gpus=8), quota(**{GPUS: "2"}), *training_on("n1/gpu-0", "n1/gpu-1")]
    rolling = {"strategy": {"rollingUpdate": {"maxUnavailable": 1, "maxSurge": 1}}}
    assert deploy(snapshot, [trainer(2, "1", spec=rolling)])["fits"]
    assert not deploy(snapshot, [trainer(3, "1", spec=rolling)])["fits"]


def test_more_nodes_do_not_lift_a_quota():
    snapshot = [*BASE, *gpu_node(), quota(**{GPUS: "3"})]
    report = ask("prediction", snapshot, [trainer(4)], nodeGroups=[{"name": "gpu", "like": "n1"}])
    assert not report["fits"]
    assert "ResourceQuota team" in report["summary"]


def test_a_claim_for_all_devices_is_charged_32():
    report = deploy([*BASE, *gpu_node(), quota(**{GPUS: "31"})], [claim(count="All"), pod(**sharing())])
    assert f"requested: {GPUS}=32" in report["refused"][0]["message"]
    assert placed(report) == 0


@pytest.mark.parametrize(("labels", "fits"), [({}, False), ({"resource.kubernetes.io/admin-access": "true"}, True)])
def test_admin_access_needs_the_namespaces_label(labels, fits):
    snapshot = [*BASE, *gpu_node(gpus=1), *training_on("n1/gpu-0"), manifest("Namespace", "default", labels=labels)]
    report = deploy(snapshot, [template("admin", adminAccess=True), pod(**from_template("admin"))])
    assert (report["fits"], not report["refused"]) == (fits, fits)


@pytest.mark.parametrize(("count", "is_refused"), [(1, False), (2, True)])
def test_a_template_cannot_be_changed(count, is_refused):
    assert bool(deploy([*BASE, *gpu_node()], [template(count=count), pod()])["refused"]) is is_refused


def test_v1beta1_is_read():
    card = device("gpu-0", model="a100")
    basic = resource_slice("n1", [{"name": card.pop("name"), "basic": card}]) | {
        "apiVersion": "resource.k8s.io/v1beta1"
    }
    where = [{"cel": {"expression": "device.attributes['gpu.example.com'].model == 'a100'"}}]
    request = {"name": "gpu", "deviceClassName": "gpu", "selectors": where}
    old = resource("ResourceClaimTemplate", "gpu", {"spec": {"devices": {"requests": [request]}}}, "v1beta1")
    groups = [{"name": "new", "like": "n1", "count": 1}]
    report = deploy([device_class(), node(), basic, old], [trainer(2)], nodeGroups=groups)
    assert sorted(devices_given(report)) == [["n1/gpu-0"], ["new-0/gpu-0"]]


def test_scrubbing_keeps_what_is_read_and_drops_a_drivers_config():
    status = {"resourceClaimStatuses": [{"name": "gpu", "resourceClaimName": "made"}]}
    configured = device_class(config=[{"opaque": {"driver": DRIVER, "parameters": {"token": "hunter2"}}}])
    waiting = [pod("waiting", status=status, **from_template()), allocated("made", "n1", "gpu-2", owner="waiting")]
    snapshot = [configured, template(), *gpu_node(gpus=3), *training_on("n1/gpu-0"), *waiting]
    stored = [scrub(each) for each in snapshot]
    assert "hunter2" not in str(stored)
    assert devices_given(deploy(stored, [pod(**from_template())])) == [["n1/gpu-2"], ["n1/gpu-1"]]


@pytest.mark.parametrize(
    ("snapshot", "fields", "words"),
    [
        pytest.param([*BASE, *mig_node()], {}, "DRAPartitionableDevices is off", id="a gate that is off"),
        pytest.param([*BASE, node()], {"kubernetesVersion": "1.33"}, "DynamicResourceAllocation is off", id="1.33"),
        pytest.param(
            [manifest("ResourceClaimTemplate", "gpu") | {"apiVersion": "resource.k8s.io/v1"}, node()],
            {},
            "does not say what its claim gpu asks for",
            id="a template that was stored without its spec",
        ),
    ],
)
def test_what_is_left_out_makes_the_verdict_unknown(snapshot, fields, words):
    report = deploy(snapshot, [trainer(1)], **fields)
    assert report["verdict"] == "unknown"
    assert words in report["unmodelled"][0]["message"]


def test_pods_that_differ_only_in_an_extended_resource_do_not_share_a_cycle():
    snapshot = [device_class(extendedResourceName="example.com/gpu"), *gpu_node(gpus=3)]
    apps = [pod(f"p{index}", more={"example.com/gpu": str(count)}) for index, count in enumerate((0, 1, 2, 0))]
    assert devices_given(deploy(snapshot, apps, **EXTENDED)) == [[], ["n1/gpu-0"], ["n1/gpu-1", "n1/gpu-2"], []]
