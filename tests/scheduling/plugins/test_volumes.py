"""Claims as a whole cluster treats them. The conformance suites cover the scheduler's part, one pod at a time."""

import pytest

from tests.builders import (
    HOST,
    ZONE,
    deploy,
    deployment,
    manifest,
    node,
    nodes_by_pod,
    placed,
    pod,
    stateful_set,
    warned,
)

DRIVER = "disk.example.com"
ZONES = [node("a", zone="a"), node("b", zone="b"), node("c", zone="c")]
DEFAULT = {"storageclass.kubernetes.io/is-default-class": "true"}


def storage_class(mode="WaitForFirstConsumer", provisioner=DRIVER, **fields):
    return manifest("StorageClass", "disk", provisioner=provisioner, volumeBindingMode=mode, **fields)


def claim_spec(size="10Gi", storage="disk"):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return spec if storage is None else spec | {"storageClassName": storage}


def database(replicas, **claim):
    templates = [{"metadata": {"name": "data"}, "spec": claim_spec(**claim)}]
    return stateful_set(replicas=replicas, spec={"volumeClaimTemplates": templates})


def volume(name, key, *values, size="10Gi"):
    terms = [{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]} for value in values]
    spec = {"storageClassName": "disk", "capacity": {"storage": size}, "accessModes": ["ReadWriteOnce"]}
    return manifest("PersistentVolume", name, spec=spec | {"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}})


def bound_claim(name, volume_name):
    annotations = {"pv.kubernetes.io/bind-completed": "yes"}
    return manifest(
        "PersistentVolumeClaim", name, annotations=annotations, spec=claim_spec() | {"volumeName": volume_name}
    )


def using(name):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]


def attach_limit(name, count):
    return manifest("CSINode", name, spec={"drivers": [{"name": DRIVER, "allocatable": {"count": count}}]})


@pytest.mark.parametrize("zones", [["b"], ["a", "b"]])
def test_a_bound_volume_keeps_its_pod_in_its_zones(zones):
    snapshot = [*ZONES, volume("pv", ZONE, *zones), bound_claim("data", "pv")]
    assert deploy(snapshot, pod(volumes=using("data")), explain=True)["explanations"][0]["feasible"] == zones


def test_applying_a_claim_again_keeps_its_volume():
    snapshot = [*ZONES, storage_class(), volume("pv", ZONE, "c"), bound_claim("data", "pv")]
    apps = [manifest("PersistentVolumeClaim", "data", spec=claim_spec()), pod(volumes=using("data"))]
    assert nodes_by_pod(deploy(snapshot, apps)) == {"p": "c"}


def test_the_first_pod_of_a_shared_claim_decides_the_zone_for_the_rest():
    apps = [manifest("PersistentVolumeClaim", "data", spec=claim_spec()), deployment(replicas=3, volumes=using("data"))]
    assert len(deploy([*ZONES, storage_class()], apps)["workloads"][0]["replicasOnNodes"]) == 1


@pytest.mark.parametrize(("added", "fitting"), [(0, 25), (1, 30)])
def test_the_attach_limit_holds_on_added_nodes_too(added, fitting):
    snapshot = [node(), attach_limit("n1", 25), storage_class()]
    groups = [{"name": "more", "like": "n1", "count": added}]
    assert placed(deploy(snapshot, database(30), nodeGroups=groups)) == fitting
    assert placed(deploy(snapshot, database(60), nodeGroups=groups)) == 25 * (1 + added)


def test_each_local_volume_is_given_out_once():
    volumes = [volume("one", HOST, "a"), volume("two", HOST, "c"), volume("small", HOST, "b", size="1Gi")]
    report = deploy([*ZONES, storage_class(provisioner="kubernetes.io/no-provisioner"), *volumes], database(3))
    assert sorted(nodes_by_pod(report).values()) == ["a", "c"]
    assert "data-db-2" in report["summary"]


@pytest.mark.parametrize(
    ("classes", "storage", "fits"),
    [
        pytest.param([storage_class(annotations=DEFAULT)], None, True, id="the default class fills in"),
        pytest.param([storage_class(annotations=DEFAULT)], "", False, id="an empty class is a choice"),
        pytest.param([storage_class()], None, False, id="no default"),
        pytest.param([storage_class("Immediate")], "disk", True, id="an immediate class provisions first"),
        pytest.param([], "disk", False, id="the class is missing"),
    ],
)
def test_a_claim_templates_class(classes, storage, fits):
    report = deploy([node(), *classes], database(2, storage=storage))
    assert report["fits"] is fits
    assert warned(report, "kubectl get storageclasses") is not fits


def test_an_immediate_class_in_several_zones_is_a_guess_and_says_so():
    assert warned(deploy([*ZONES, storage_class("Immediate")], database(1)), "binds immediately")


def test_each_pod_gets_its_own_ephemeral_volume():
    scratch = [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec()}}}]
    assert (
        placed(deploy([node(), attach_limit("n1", 2), storage_class()], deployment(replicas=3, volumes=scratch))) == 2
    )


def test_each_claim_takes_the_smallest_volume_left_on_its_node():
    sizes = {"a": ["50Gi", "10Gi", "20Gi", "10Gi", "5Gi"], "b": ["20Gi"], "c": ["10Gi", "30Gi"]}
    volumes = [volume(f"{on}{n}", HOST, on, size=size) for on in sizes for n, size in enumerate(sizes[on])]
    templates = [{"metadata": {"name": f"d{size}"}, "spec": claim_spec(f"{size}Gi")} for size in (20, 10)]
    snapshot = [*ZONES, storage_class(provisioner="kubernetes.io/no-provisioner"), *volumes]
    report = deploy(snapshot, stateful_set(replicas=5, spec={"volumeClaimTemplates": templates}))
    assert report["workloads"][0]["replicasOnNodes"] == {"a": 2, "c": 1}


def test_applying_a_bound_volume_again_does_not_free_it():
    written = volume("only", HOST, "a")
    stored = written | {"spec": written["spec"] | {"claimRef": {"namespace": "default", "name": "other"}}}
    snapshot = [*ZONES, storage_class(provisioner="kubernetes.io/no-provisioner"), stored]
    assert not deploy(snapshot, [written, database(1)])["fits"]


def test_a_pending_pod_takes_its_room_once_the_apps_bring_its_claim():
    waiting = pod("waiting", cpu=1, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
    claim = manifest("PersistentVolumeClaim", "data", spec=claim_spec())
    report = deploy([node(), storage_class(), waiting], [claim, pod(cpu=1)])
    assert (report["pending"], report["utilization"]["cpu"]["after"]) == ([], 2000)


@pytest.mark.parametrize(("mode", "doubted"), [("ReadWriteOnce", True), ("ReadWriteMany", False)])
def test_replicas_on_several_nodes_cannot_all_mount_one_disk(mode, doubted):
    claim = manifest("PersistentVolumeClaim", "data", spec=claim_spec() | {"accessModes": [mode]})
    web = deployment(replicas=2, cpu=3, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
    report = deploy([node("a"), node("b"), storage_class()], [claim, web, database(2)])
    assert report["fits"] is not doubted
    assert ("Multi-Attach" in report["summary"]) is doubted
    assert not warned(report, "db", "ReadWriteOnce")


@pytest.mark.parametrize(("size", "complete"), [("50Gi", True), ("60Gi", False)])
def test_volumes_that_together_overdraw_the_driver_s_capacity(size, complete):
    driver = manifest("CSIDriver", DRIVER, spec={"storageCapacity": True})
    where = {"matchLabels": {HOST: "a"}}
    capacity = manifest("CSIStorageCapacity", "a", storageClassName="disk", nodeTopology=where, capacity="100Gi")
    report = deploy([*ZONES, storage_class(), driver, capacity], database(2, size=size))
    assert (placed(report), report["complete"]) == (2, complete)
    assert complete or "need 120Gi" in report["unmodelled"][0]["message"]
