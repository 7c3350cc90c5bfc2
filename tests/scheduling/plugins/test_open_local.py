import json

import pytest

from kubefit.scheduling.errors import InputError
from tests.builders import HOST, ask, deploy, deployment, manifest, node, placed, pod, running, stateful_set, warned
from tests.conformance.cases import SUITES, read_cases
from tests.device_builders import (
    GIB,
    LVM,
    NODE_STORAGE,
    POD_STORAGE,
    claim_spec,
    claim_templates,
    devices,
    local_class,
    storage_node,
    volumes,
)


def used(report, kind="volumeGroups", node_name="n1"):
    return [each // GIB for each in devices(report, kind, "used", node_name)]


def database(replicas, *specs, **fields):
    return stateful_set("db", replicas, spec=claim_templates(*specs), **fields)


def test_a_batch_is_charged_as_it_goes():
    report = deploy(storage_node(groups={"big": (100, 30), "small": 50}), deployment("web", 5, annotations=volumes(30)))
    assert (placed(report), used(report)) == (3, [90, 30])
    assert devices(report, "volumeGroups", "holders") == [["default/web-1", "default/web-2"], ["default/web-0"]]
    assert report["workloads"][0]["reasons"] == {
        "Insufficient LVM storage, requested 30Gi, used 30Gi, capacity 50Gi": 1
    }
    assert report["utilization"]["open-local/lvm-storage"]["after"] == 120 * GIB


@pytest.mark.parametrize("case", read_cases(SUITES["openlocal"])[::6], ids=lambda case: case["name"])
def test_one_batch_leaves_the_ledgers_that_upstream_wrote_pod_by_pod(case):
    steps = [step for step in case["steps"] if step["expect"]["node"]]
    apps = [
        step["pod"] | {"spec": step["pod"]["spec"] | {"nodeSelector": {HOST: step["expect"]["node"]}}} for step in steps
    ]
    report = deploy(case["snapshot"], apps, scheduler="open-simulator")
    ours = {entry["name"]: entry for entry in report["nodes"]}
    last = {each["metadata"]["name"]: each for step in steps for each in step.get("updates", [])}
    assert report["fits"]
    assert last
    for name, update in last.items():
        theirs = json.loads(update["metadata"]["annotations"][NODE_STORAGE])
        groups, disks = ours[name].get("volumeGroups", []), ours[name].get("disks", [])
        assert [each["used"] for each in groups] == [int(each["requested"]) for each in theirs["vgs"] or []]
        assert [each["free"] == 0 for each in disks] == [e["isAllocated"] == "true" for e in theirs["devices"] or []]


@pytest.mark.parametrize(
    ("disks", "asked", "outcome"),
    [
        pytest.param([("ssd", 100), ("ssd", 60)], volumes(ssd=[50]), [0, 60], id="the smallest that holds it"),
        pytest.param([("hdd", 100), ("hdd", 100)], volumes(hdd=[0]), [100, 0], id="size 0 takes the first disk"),
        pytest.param(
            [("ssd", 10), ("ssd", 100)],
            volumes(ssd=[50, 60]),
            "requested 2, available 2, capacity 2",
            id="each needs one",
        ),
        pytest.param(
            [("ssd", 9), ("hdd", 9, True)], volumes(hdd=[1]), "requested 1, available 0, capacity 2", id="HDD counts"
        ),
    ],
)
def test_disks(disks, asked, outcome):
    report = deploy(storage_node(disks=disks), pod(annotations=asked))
    if isinstance(outcome, str):
        assert report["workloads"][0]["reasons"] == {f"Insufficient Device storage, {outcome}": 1}
    else:
        assert used(report, "disks") == outcome


def test_a_class_with_a_misspelt_medium_falls_back_on_the_kind():
    snapshot = [storage_node(disks=[("hdd", 9), ("ssd", 9)]), local_class("open-local-device-ssd", mediaType="sdd")]
    assert used(deploy(snapshot, pod(annotations=volumes(ssd=[1]))), "disks") == [0, 9]


def test_a_node_without_storage_says_so():
    assert deploy(node(), pod(annotations=volumes(1)))["workloads"][0]["reasons"] == {"node(s) had no local storage": 1}


@pytest.mark.parametrize(
    ("classes", "spec", "outcome"),
    [
        pytest.param([], claim_spec(30), [0, 60], id="no class object"),
        pytest.param([], claim_spec(30, bound="limits"), [0, 60], id="the limit, where there is no request"),
        pytest.param([local_class(vgName="a")], claim_spec(30), [60, 0], id="the class names the group"),
        pytest.param([local_class("fast")], claim_spec(30, "fast"), [0, 60], id="known by its provisioner"),
    ],
)
def test_a_stateful_sets_claim_templates_are_its_demand(classes, spec, outcome):
    report = deploy([storage_node(groups={"a": 100, "b": 70}), *classes], database(2, spec))
    assert (report["fits"], used(report)) == (True, outcome)
    assert warned(report, "StatefulSet/default/db", "Open-Local is turned on")


def test_its_other_claim_templates_stay_claims():
    report = deploy(storage_node(groups={"a": 100}), database(1, claim_spec(1), claim_spec(1, "gp3")))
    assert "unbound immediate PersistentVolumeClaims" in report["workloads"][0]["message"]


def test_claim_templates_count_against_quota_once():
    quota = manifest("ResourceQuota", "q", spec={"hard": {"requests.storage": "25Gi"}})
    snapshot = [storage_node(groups={"a": 100}), quota]
    assert placed(deploy(snapshot, database(3, claim_spec(10)))) == 2
    assert deploy([*snapshot, database(2, claim_spec(10))], database(2, claim_spec(10)))["fits"]


def test_a_scheduler_without_it_lists_the_claim_templates():
    report = deploy(node(), database(1, claim_spec(1)), scheduler="default")
    assert [each["object"] for each in report["unmodelled"]] == ["StatefulSet/default/db"]


def test_a_running_pod_is_in_the_nodes_figures_already():
    snapshot = [storage_node(groups={"a": (100, 60)}), pod("old", on="n1", annotations=volumes(50))]
    report = deploy(snapshot, pod(annotations=volumes(40)))
    assert (used(report), devices(report, "volumeGroups", "holders")) == ([100], [["default/old", "default/p"]])


@pytest.mark.parametrize(("asked", "fits"), [(90, True), (91, False)])
def test_preemption_frees_what_the_victim_held_and_no_more(asked, fits):
    snapshot = [storage_node(groups={"a": (100, 60)}, disks=[("ssd", 10, True)])]
    snapshot += [pod("old", on="n1", annotations=volumes(50, ssd=[5])), pod("bystander", on="n1")]
    report = deploy(snapshot, pod(annotations=volumes(asked, ssd=[10]), priority=5))
    assert [each["pod"] for each in report["preempted"]] == ["default/old"] * fits
    assert placed(report) == fits


def test_preemption_frees_what_this_run_charged():
    snapshot = [storage_node(groups={"a": 100}), pod("waiting", annotations=volumes(80))]
    report = deploy(snapshot, pod(annotations=volumes(70), priority=5))
    assert ([each["pod"] for each in report["preempted"]], used(report)) == (["default/waiting"], [70])


def test_a_stateful_set_that_exists_is_not_counted_twice():
    db = database(1, claim_spec(80))
    report = deploy([storage_node(groups={"a": (100, 80)}), *running(db, "n1")], db)
    assert (report["fits"], used(report)) == (True, [80])


@pytest.mark.parametrize(("room", "fits"), [(80, True), (79, False)])
def test_a_drained_pod_needs_its_volumes_elsewhere(room, fits):
    snapshot = [storage_node(groups={"a": (100, 80)}), storage_node("n2", {"a": room})]
    assert ask("drain", snapshot + running(database(1, claim_spec(80)), "n1"), nodes=["n1"])["fits"] is fits


def test_a_pod_resized_in_place_keeps_its_disk():
    web = deployment("web", 1, 1, annotations=volumes(ssd=[5]))
    snapshot = [storage_node(disks=[("ssd", 10), ("ssd", 20, True)]), *running(web, "n1")]
    report = ask("vertical", snapshot, deployment("web", 1, 2, annotations=volumes(ssd=[5])))
    assert (report["vertical"]["inPlace"], used(report, "disks")) == (1, [0, 20])


def test_a_copy_of_a_full_node_starts_empty():
    full = storage_node(groups={"a": (100, 100)}, disks=[("hdd", 9, True)])
    apps = database(3, claim_spec(60), claim_spec(9, "yoda-device-hdd"))
    assert ask("prediction", full, apps, nodeGroups=[{"name": "new", "like": "n1"}])["prediction"]["total"] == 3


@pytest.mark.parametrize(
    ("text", "words"),
    [("{", "is not JSON"), ('{"vgs": [{"name": "a", "capacity": "big"}], "volumes": [{"size": "big"}]}', '"big"')],
)
def test_a_malformed_annotation_names_its_object(text, words):
    with pytest.raises(InputError, match=rf"^Node n1: metadata.annotations\[{NODE_STORAGE}\].*{words}"):
        deploy(node(annotations={NODE_STORAGE: text}), pod())
    with pytest.raises(InputError, match=rf"^Deployment default/web: metadata.annotations\[{POD_STORAGE}\].*{words}"):
        deploy(node(), deployment(annotations={POD_STORAGE: text}))


def test_a_volume_of_an_unknown_kind_is_skipped_with_a_warning():
    skipped = {POD_STORAGE: '{"volumes": [{"size": "1", "kind": "NVMe"}]}'}
    report = deploy(node(), [pod(annotations=skipped), deployment("web", 1, annotations=skipped)])
    assert report["fits"]
    assert warned(report, "Pod/default/p", '"NVMe"')
    assert warned(report, "Deployment/default/web", '"NVMe"')


def node_local_storage(name="n1", available=100):
    info = {
        "volumeGroups": [
            {"name": "pool", "total": 120 * GIB, "allocatable": 100 * GIB, "available": available * GIB},
            {"name": "system", "allocatable": 900 * GIB},
        ],
        "deviceInfo": [{"name": f"/dev/vd{letter}", "mediaType": "ssd", "total": 50 * GIB} for letter in "abc"],
        "mountPoints": [{"name": "/mnt/one", "device": "/dev/vda", "total": 40 * GIB}],
    }
    usable = {"volumeGroups": ["pool"], "devices": ["/dev/vdb", "/dev/vdc"], "mountPoints": ["/mnt/one"]}
    status = {"nodeStorageInfo": info, "filteredStorageInfo": usable}
    return manifest("NodeLocalStorage", name, status=status) | {"apiVersion": "csi.aliyun.com/v1alpha1"}


def provisioned(claim, gib, **attributes):
    term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": ["n1"]}]}
    spec = {
        "capacity": {"storage": f"{gib}Gi"},
        "storageClassName": LVM,
        "claimRef": {"namespace": "default", "name": claim},
        "csi": {"driver": "local.csi.aliyun.com", "volumeHandle": claim, "volumeAttributes": attributes},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    }
    bound = {"pv.kubernetes.io/bind-completed": "yes"}
    return [
        manifest("PersistentVolume", f"pv-{claim}", spec=spec),
        manifest(
            "PersistentVolumeClaim", claim, annotations=bound, spec=claim_spec(gib) | {"volumeName": f"pv-{claim}"}
        ),
    ]


REAL = [node(), node_local_storage(), local_class()]


def test_node_local_storage_is_used_by_its_persistent_volumes():
    snapshot = REAL + provisioned("a", 30, volumeType="LVM", vgName="pool") + provisioned("b", 10)
    snapshot += provisioned("c", 5, volumeType="Device", Device="/dev/vdc")
    report = deploy(snapshot, pod(annotations=volumes(60, ssd=[30])))
    assert (used(report), used(report, "disks")) == ([100], [0, 50, 40])
    assert devices(report, "disks", "holders") == [[], ["PersistentVolumeClaim/default/c"], ["default/p"]]
    assert not deploy(snapshot, pod(annotations=volumes(61)))["fits"]


def test_a_claim_that_exists_is_used_and_not_asked_for_again():
    report = deploy(REAL + provisioned("data0-db-0", 45, vgName="pool"), database(3, claim_spec(45)))
    assert (placed(report), used(report)) == (2, [90])


def test_an_unbound_claim_is_charged_once_and_outlives_its_pod():
    claim = manifest("PersistentVolumeClaim", "shared", spec=claim_spec(70))
    mounts = [{"name": "data", "persistentVolumeClaim": {"claimName": "shared"}}]
    report = deploy(REAL, [claim, deployment("web", 2, volumes=mounts)])
    assert (report["fits"], used(report)) == (True, [70])
    assert not deploy(REAL, [claim, pod(volumes=mounts)], scheduler="default")["complete"]
    report = deploy([*REAL, claim, pod("user", volumes=mounts)], pod(annotations=volumes(50), priority=5))
    assert (report["fits"], report["preempted"]) == (False, [])


def test_a_node_group_gets_a_node_local_storage_without_the_volumes():
    snapshot, groups = REAL + provisioned("a", 100, vgName="pool"), [{"name": "new", "like": "n1"}]
    assert ask("prediction", snapshot, database(3, claim_spec(50)), nodeGroups=groups)["prediction"]["total"] == 2


def test_a_dump_without_volumes_is_noticed():
    assert warned(deploy([node(), node_local_storage(available=10)], pod()), "NodeLocalStorage/n1", "kubectl get pv")
