"""What the recorded suite leaves out: batches, upstream's bugs, bad input, old names and the summary."""

import pytest

from kubefit.scheduling.errors import InputError
from tests.builders import deployment, node, pod, warned
from tests.koordinator_builders import (
    CORE,
    DEVICES,
    GPU,
    MEMORY,
    NVIDIA,
    RATIO,
    RDMA,
    S,
    card,
    configured,
    described,
    device,
    gpus_held,
    inside,
    machine,
    minors,
    notes,
    place,
    reasons,
    reservation,
    written,
)

TWO_GPUS = machine("n1", [card(0), card(1)])
VF = notes(device_allocate_hint={"rdma": {"vfSelector": {}}})


def joint(scope=""):
    return notes(device_joint_allocate={"deviceTypes": ["gpu", "rdma"], "requiredScope": scope})


def test_shares_on_different_cards_do_not_add_up():
    report = place(machine("n1", [card(n) for n in range(3)]), deployment("web", 5, more={GPU: 60}))
    assert (minors(report), reasons(report)) == ([[0], [1], [2]], ["Insufficient gpu devices"])
    assert report["summary"] == "3 of 5 pods fit. default/web is short of GPUs."
    assert "one GPU with 60 gpu-core" in report["workloads"][0]["cause"]


def test_every_spelling_draws_on_the_same_cards():
    apps = [pod("a", more={NVIDIA: 1}), pod("b", more={MEMORY: "8Gi"}), pod("c", more={GPU: 100})]
    report = place(TWO_GPUS, apps)
    assert minors(report) == [[0], [1]]
    assert report["utilization"][RATIO] == {"allocatable": 200, "before": 0, "after": 150}


def test_most_allocated_fills_a_card_first():
    strategy = {"type": "MostAllocated", "resources": [{"name": RATIO, "weight": 1}]}
    scheduler = configured("DeviceShare", DeviceShare={"scoringStrategy": strategy, "allocator": "default"})
    assert minors(place(TWO_GPUS, deployment("web", 3, more={GPU: 50}), scheduler=scheduler)) == [[0], [0], [1]]


@pytest.mark.parametrize(
    ("asked", "spelled"),
    [
        ({RATIO: 33}, "5669356830"),
        ({RATIO: 50}, "8Gi"),
        ({MEMORY: "4096Mi"}, "4Gi"),
        ({MEMORY: "8000000000"}, "8G"),
        ({MEMORY: str(2**35)}, "16Gi"),
    ],
)
def test_how_gpu_memory_is_written(asked, spelled):
    assert written(place(TWO_GPUS, pod(more=asked)), DEVICES)[0]["gpu"][0]["resources"][MEMORY] == spelled


def test_virtual_functions_run_out_before_the_share_does():
    report = place(machine("n1", [card(0, kind="rdma", vfs=2)]), deployment("web", 3, more={RDMA: 1}, annotations=VF))
    entry = '{"rdma":[{"minor":0,"resources":{"koordinator.sh/rdma":"1"},"extension":{"vfs":[%s]}}]}'
    assert [each["annotations"][DEVICES] for each in report["placements"]] == [
        entry % '{"busID":"0000:00:00.0"}',
        entry % '{"minor":1,"busID":"0000:00:00.1"}',
    ]


def test_a_victims_virtual_function_is_freed():
    held = {"rdma": [{"minor": 0, "resources": {RDMA: 1}, "extension": {"vfs": [{"busID": "0000:00:00.0"}]}}]}
    snapshot = (
        machine("n1", [card(0, kind="rdma", vfs=1)]),
        pod("old", on="n1", annotations=notes(device_allocated=held)),
    )
    report = place(snapshot, pod(more={RDMA: 1}, annotations=VF, priority=5))
    assert ([each["pod"] for each in report["preempted"]], minors(report, "rdma")) == (["default/old"], [[0]])


def test_joint_allocation_gives_no_more_gpus_than_asked_for():
    cards = [card(n, kind=kind, pcie=n) for n in range(4) for kind in ("gpu", "rdma")]
    report = place(machine("n1", cards), pod(more={NVIDIA: 2, RDMA: 1}, annotations=joint("SamePCIe")))
    assert (minors(report), minors(report, "rdma")) == ([[0, 1]], [[0, 1]])


def test_joint_allocation_gives_no_fewer_nics_than_asked_for():
    cards = [card(0, pcie=0), card(0, kind="rdma", pcie=0), card(1, kind="rdma", pcie=1)]
    assert minors(place(machine("n1", cards), pod(more={NVIDIA: 1, RDMA: 200}, annotations=joint())), "rdma") == [
        [0, 1]
    ]


def test_an_unhealthy_nic_does_not_make_its_switch_good():
    gpus = [card(0, pcie=0), card(1, pcie=1), card(2, pcie=2)]
    nics = [card(0, kind="rdma", pcie=0, health=False), card(1, kind="rdma", pcie=1), card(2, kind="rdma", pcie=2)]
    assert minors(place(machine("n1", gpus + nics), pod(more={NVIDIA: 2, RDMA: 1}, annotations=joint()))) == [[1, 2]]


def test_the_lowest_healthy_minor_gives_the_cards_size():
    sizes = {0: "8Gi", 1: "32Gi", 2: "16Gi"}
    cards = [card(n, resources={CORE: 100, RATIO: 100, MEMORY: sizes[n]}, health=n > 0) for n in (2, 0, 1)]
    assert (
        written(place(machine("n1", cards), pod(more={MEMORY: "8Gi"})), DEVICES)[0]["gpu"][0]["resources"][RATIO]
        == "25"
    )


def test_a_node_without_a_device_takes_the_pod_and_writes_nothing():
    host = node(more={GPU: 100})
    report = place(host, pod(more={GPU: 50}))
    assert (report["fits"], report["placements"][0]["annotations"]) == (True, {})
    assert warned(report, "no Device", "n1")
    annotated = pod("old", on="n1", annotations=gpus_held(0, percent=10))
    assert reasons(place([host, annotated], pod(more={GPU: 50}))) == ["Insufficient gpu devices"]


@pytest.mark.parametrize("annotations", [None, {DEVICES: "{broken"}])
def test_a_running_pod_without_an_allocation_is_a_warning(annotations):
    report = place([TWO_GPUS, pod("old", on="n1", more={NVIDIA: 1}, annotations=annotations)], pod(more={NVIDIA: 1}))
    assert minors(report) == [[0]]
    assert warned(report, "default/old", "hand their cards out again")


def test_a_cluster_in_order_has_no_warnings():
    snapshot = TWO_GPUS, pod("old", on="n1", more={NVIDIA: 1}, annotations=gpus_held(0))
    assert place(snapshot, pod(more={NVIDIA: 1}))["warnings"] == []


def test_pcie_level_is_ignored_with_a_warning():
    hint = notes(device_allocate_hint={"gpu": {"exclusivePolicy": "PCIeLevel"}})
    report = place(TWO_GPUS, deployment("web", 2, more={NVIDIA: 1}, annotations=hint))
    assert report["fits"]
    assert warned(report, "default/web", "PCIeLevel")


def test_old_names_are_renamed_in_pods_nodes_devices_and_allocations():
    old = {"kubernetes.io/gpu-core": 100, "kubernetes.io/gpu-memory-ratio": 100, "kubernetes.io/gpu-memory": "16Gi"}
    held = notes(device_allocated={"gpu": [{"minor": 0, "resources": old}]})
    cards = device("n1", [card(n, resources=old) for n in range(3)])
    snapshot = node(more={"kubernetes.io/gpu": 300}), cards, pod("old", on="n1", annotations=held)
    apps = pod("a", more={GPU: 100}), deployment("web", 1, limits={"kubernetes.io/gpu": 100})
    report = place(snapshot, apps, scheduler=None)
    assert minors(report) == [[1], [2]]
    assert report["utilization"][GPU]["after"] == 200


def test_an_old_name_beside_its_new_one_is_left_alone():
    report = place(TWO_GPUS, pod(more={GPU: 50, "kubernetes.io/gpu": 100}))
    assert reasons(report) == ["Insufficient kubernetes.io/gpu"]


@pytest.mark.parametrize(
    ("more", "annotations", "start"),
    [
        ({GPU: 50, NVIDIA: 1}, None, "invalid resource device requests: [koordinator.sh/gpu nvidia.com/gpu]"),
        ({GPU: 150, RDMA: 150}, None, "invalid resource unit koordinator.sh/gpu: 150"),
        ({GPU: 50}, {S + "device-allocate-hint": "[]"}, "invalid DeviceAllocateHint annotation, err: "),
        ({GPU: 50}, {S + "device-joint-allocate": "{"}, "invalid DeviceJointAllocate annotation, err: "),
        *(
            (
                {GPU: 50},
                notes(device_allocate_hint={"gpu": {key: {"matchExpressions": [term]}}}),
                f"invalid {noun} of DeviceHint, deviceType: gpu, err: ",
            )
            for key, noun, term in [
                ("selector", "Selector", {"key": "a", "operator": "In"}),
                ("vfSelector", "VFSelector", {"key": "a", "operator": "Gt", "values": ["1"]}),
            ]
        ),
    ],
)
def test_an_invalid_request_is_refused_before_the_filters(more, annotations, start):
    [reason] = reasons(place(TWO_GPUS, pod(more=more, annotations=annotations)))
    assert reason.startswith(start)


def test_a_pod_without_devices_has_no_annotation_read():
    assert place(TWO_GPUS, pod(cpu=1, more={GPU: 0}, annotations={S + "device-allocate-hint": "{"}))["fits"]


@pytest.mark.parametrize(
    ("cards", "annotations", "message"),
    [
        ([card(0) | {"minor": None}], None, r'Device n1: spec.devices\[0\]: needs the field "minor"'),
        ([card(0, resources={CORE: 100})], None, r"Device n1: spec.devices\[0\]: .*gpu-memory"),
        ([card(0)], notes(device_allocate_hint={"gpu": None}), "Pod default/p: .*device-allocate-hint.*not null"),
    ],
)
def test_what_crashes_upstream_is_bad_input(cards, annotations, message):
    with pytest.raises(InputError, match=message):
        place(machine("n1", cards), pod(more={GPU: 50}, annotations=annotations))


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        ({"type": "Even"}, "scoring strategy Even is not supported"),
        ({"resources": []}, "scoring strategy  is not supported"),
        (
            {"type": "MostAllocated", "resources": [{"name": "x"}]},
            r"resource weight of x not in valid range \(0, 100\]",
        ),
    ],
)
def test_invalid_arguments(strategy, message):
    with pytest.raises(InputError, match=message):
        place(TWO_GPUS, pod(), scheduler=configured("DeviceShare", DeviceShare={"scoringStrategy": strategy}))


def test_the_summary_has_upstreams_shape():
    def share(percent):
        return {CORE: str(percent), MEMORY: f"{16 * percent // 100}Gi" if percent else "0", RATIO: str(percent)}

    held = reservation(on="n1", annotations=gpus_held(0, percent=50))
    owner = pod("web", on="n1", annotations=gpus_held(0, percent=25) | inside("r1"))
    snapshot = [machine("n1", [card(0), card(1), card(2, health=False)]), held, owner]
    assert described(snapshot)["deviceSummary"] == {
        "deviceTotal": share(200),
        "deviceFree": share(125),
        "deviceUsed": share(75),
        "deviceTotalDetail": {"gpu": {"0": share(100), "1": share(100), "2": {}}},
        "deviceFreeDetail": {"gpu": {"0": share(25), "1": share(100), "2": {}}},
        "deviceUsedDetail": {"gpu": {"0": share(75)}},
        "allocateSet": {"gpu": {"default/uid-r1": {"0": share(50)}, "default/web": {"0": share(25)}}},
    }
    assert described(snapshot)["utilization"][RATIO]["requested"] == 50
    assert "deviceSummary" not in described(node())
