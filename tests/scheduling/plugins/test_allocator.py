"""What holds for cards, boards and disks alike."""

import json
import random
from collections import Counter

import pytest

from kubefit.scheduling.framework import Plugin, Rejection
from kubefit.scheduling.framework.configuration import read_profiles
from kubefit.scheduling.framework.scheduler import Scheduler
from kubefit.scheduling.plugins.registry import DEFAULT_PROFILE, all_plugins
from kubefit.simulator.inventory import describe_node
from kubefit.simulator.snapshot import Snapshot
from tests.builders import ask, deploy, deployment, node, pod
from tests.device_builders import (
    ALI,
    BOARD,
    GIB,
    INDEX,
    POD_STORAGE,
    gpu,
    gpu_room,
    orin_room,
    slots,
    storage_node,
    volumes,
)

DEVICES = ("cards", "boards", "volumeGroups", "disks")
PLUGINS = [{"name": name} for name in ("Open-Local", "Open-Gpu-Share", "OrinBoard")]


def machine(name="n1", cards=1, boards=({1},), groups=None, disks=(("ssd", 10),)):
    annotations = storage_node(name, groups or {"a": 10}, disks)["metadata"]["annotations"]
    return node(name, 64, more=gpu_room(cards, 16) | orin_room(*boards), annotations=annotations)


def wants_everything(name, **fields):
    return pod(name, limits=slots(1), annotations=gpu(16) | volumes(10, ssd=[10]), **fields)


class Spoiler(Plugin):
    """Refuses the pod called first, after every device plugin has reserved for it."""

    name = "Spoiler"

    def reserve(self, cycle, binding):
        self.binding, self.reserved = binding, set(binding.holdings)
        return Rejection.curable("no") if binding.pod.name == "first" else None


def test_unreserve_gives_everything_back():
    state = Snapshot.read([machine(), wants_everything("first"), wants_everything("second")]).state
    config = {"profiles": [{"plugins": {"multiPoint": {"enabled": [*PLUGINS, {"name": "Spoiler"}]}}}]}
    profiles = read_profiles(config, DEFAULT_PROFILE, (all_plugins() | {"Spoiler": Spoiler}).get)
    scheduler, spoiler = Scheduler(state.cluster.fork(), profiles), profiles.default.plugins["Spoiler"]
    first, second = state.pending

    assert scheduler.schedule(first).failure.message == 'running Reserve plugin "Spoiler": no'
    assert spoiler.reserved == {plugin["name"] for plugin in PLUGINS}
    assert (spoiler.binding.holdings, spoiler.binding.annotations, spoiler.binding.labels) == ({}, {}, {})
    assert scheduler.schedule(second).annotations == {INDEX: "0", BOARD: "0"}


def test_a_stored_node_shows_each_device_with_its_holders():
    old = wants_everything("old", on="n1")
    old["metadata"]["annotations"] |= {INDEX: "0", BOARD: "0"}
    snapshot = Snapshot.read([machine(groups={"a": (10, 10)}, disks=[("ssd", 10, True)]), node("plain"), old])
    described = describe_node(snapshot, "n1")
    for kind in DEVICES:
        assert [(each["free"], each["holders"]) for each in described[kind]] == [(0, ["default/old"])]
        assert kind not in describe_node(snapshot, "plain")


def test_trials_do_not_see_one_anothers_devices():
    assert deploy(machine(), wants_everything("p"), trials=3)["trials"] == {"run": 3, "fit": 3}


def random_workload(rng, name, priority):
    annotations, limits = {}, None
    if rng.random() < 0.6:
        size = {"gib": rng.randint(1, 16)} if rng.random() < 0.5 else {"milli": rng.choice([125, 250, 500, 1000])}
        annotations |= gpu(**size, count=rng.choice([1, 1, 2, 3]))
    if rng.random() < 0.5:
        annotations |= volumes(*rng.choices(range(1, 30), k=rng.randint(0, 2)), ssd=[10] * rng.randint(0, 1))
    if rng.random() < 0.5:
        limits = slots(*rng.sample(range(1, 5), rng.randint(1, 2)))
    return deployment(name, rng.randint(1, 4), "100m", annotations=annotations, limits=limits, priority=priority)


@pytest.mark.parametrize("seed", range(25))
def test_nothing_is_given_out_twice(seed):
    """Through preemption, rollouts and a drain. The books are kept again here, from manifests and placements."""
    rng = random.Random(seed)
    nodes = [
        machine(
            f"n{index}",
            rng.randint(1, 4),
            [set(rng.sample(range(1, 5), rng.randint(2, 4))) for _ in range(3)],
            {"a": rng.randint(20, 80), "b": 40},
            [("ssd", rng.choice([5, 10, 20])) for _ in range(3)],
        )
        for index in range(4)
    ]
    old = [random_workload(rng, f"old{index}", 0) for index in range(8)]
    new = [random_workload(rng, f"new{index}", rng.choice([0, 5])) for index in range(6)]
    kind, fields = ("drain", {"nodes": ["n0"]}) if seed % 2 else ("apps", {})
    report = ask(kind, nodes + old, [*new, old[0]], seed=seed, **fields)

    templates = {f"Deployment/default/{each['metadata']['name']}": each["spec"]["template"] for each in old + new}
    latest = {each["pod"]: each for each in report["placements"]}
    assert report["preempted"] or len(latest) > 10
    for entry in report["nodes"]:
        here = [latest[key] for key in {key for name in DEVICES for each in entry[name] for key in each["holders"]}]
        assert all(each["node"] == entry["name"] for each in here)
        holding = Counter(each["workload"] for each in here)
        for workload in report["workloads"] if kind == "apps" else ():
            ref = f"Deployment/default/{workload['name']}"
            if workload["name"].startswith("new") and f"{ALI}gpu-count" in templates[ref]["metadata"]["annotations"]:
                assert holding[ref] == workload["replicasOnNodes"].get(entry["name"], 0)
        check_books(entry, [(templates[each["workload"]], each["annotations"]) for each in here])


def check_books(entry, pods):
    memory, taken_slots, lvm, disks = Counter(), Counter(), 0, 0
    for template, written in pods:
        asked = template["metadata"]["annotations"]
        size = int(asked.get(f"{ALI}gpu-mem", "0Gi")[:-2]) or int(asked.get(f"{ALI}gpu-milli", 0)) * 16 // 1000
        cards = written[INDEX].split("-") if size else []
        assert len(cards) == int(asked.get(f"{ALI}gpu-count", 0))
        for card in cards:
            memory[int(card)] += size * GIB
        limits = template["spec"]["containers"][0]["resources"].get("limits", {})
        taken_slots.update((int(written[BOARD]), int(name[-1])) for name in limits if "orin" in name)
        for volume in json.loads(asked.get(POD_STORAGE, '{"volumes": []}'))["volumes"]:
            lvm += int(volume["size"]) * (volume["kind"] == "LVM")
            disks += volume["kind"] == "SSD"
    assert [card["used"] for card in entry["cards"]] == [memory[card["index"]] for card in entry["cards"]]
    assert all(each["used"] <= each["total"] for each in entry["cards"] + entry["volumeGroups"])
    assert taken_slots <= Counter(
        (board["index"], slot["index"]) for board in entry["boards"] for slot in board["slots"]
    )
    assert sum(group["used"] for group in entry["volumeGroups"]) == lvm
    assert sum(bool(disk["used"]) for disk in entry["disks"]) == disks
    assert all(len(disk["holders"]) <= 1 and disk["used"] in (0, 10 * GIB, 20 * GIB) for disk in entry["disks"])
