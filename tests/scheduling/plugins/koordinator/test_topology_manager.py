"""Merging hints, against the whole product written out, and with both plugins giving them."""

import itertools
import random

import pytest

from kubefit.scheduling.plugins.koordinator.bits import subsets
from kubefit.scheduling.plugins.koordinator.topology_manager import ANY, POLICIES, Exclusivity, Hint, choose_mask
from tests.builders import deployment, pod
from tests.koordinator_builders import (
    GPU,
    LSR,
    NVIDIA,
    RDMA,
    card,
    configured,
    cpus_held,
    cpusets,
    gpus_held,
    machine,
    minors,
    notes,
    place,
    reasons,
    zones_used,
)

MISALIGNED = "node(s) NUMA Topology affinity error"
FOUR_GPUS = [card(0, 0), card(1, 0), card(2, 1), card(3, 1)]


def by_the_whole_product(policy, zones, providers, exclusivity):
    lists = []
    for hints in providers:
        lists += [hints[name] or [Hint(ANY, False)] for name in sorted(hints)] or [[Hint(ANY, True)]]
    if policy == "SingleNUMANode":
        lists = [[hint for hint in each if hint.preferred and hint.mask.bit_count() <= 1] for each in lists]
    best = Hint(zones, False)
    for combination in itertools.product(*lists):
        masks, mask = {hint.mask for hint in combination} - {ANY}, zones
        for each in masks:
            mask &= each
        if not mask:
            continue
        preferred = all(hint.preferred for hint in combination) and len(masks) <= 1 and exclusivity.allows(mask)
        score = max((hint.score for hint in combination if hint.mask == mask), default=0)
        narrower = (mask.bit_count(), mask) < (best.mask.bit_count(), best.mask)
        higher = mask.bit_count() == best.mask.bit_count() and score > best.score
        if preferred > best.preferred or (preferred == best.preferred and (narrower or higher)):
            best = Hint(mask, preferred, score)
    if policy != "BestEffort" and not best.preferred:
        return None
    return ANY if policy == "SingleNUMANode" and best.mask == zones else best.mask


@pytest.mark.parametrize("policy", POLICIES)
def test_the_shortcuts_give_what_the_whole_product_does(policy):
    rng, outcomes = random.Random(policy), set()

    def hints(zones):
        return tuple(Hint(m, rng.random() < 0.6, rng.randrange(4)) for m in subsets(zones) if rng.random() < 0.6)

    for _ in range(600):
        zones = rng.choice([0b1, 0b11, 0b101, 0b111, 0b1101])
        providers = [{name: hints(own) for name in "ab"[: rng.randrange(3)]} for own in (zones, zones | 0b10)]
        exclusivity = Exclusivity(rng.choice([0, 0, 1, 4]), rng.choice([0, 0, 2]))
        outcomes.add(mask := choose_mask(policy, zones, providers, exclusivity))
        assert mask == by_the_whole_product(policy, zones, providers, exclusivity), (zones, providers, exclusivity)
    assert len(outcomes) > 4


def trainer(cpu=2, gpus=1, **fields):
    return pod("p", cpu, "1Gi", more={NVIDIA: gpus, **fields.pop("more", {})}, labels=LSR, **fields)


@pytest.mark.parametrize("policy", POLICIES)
def test_cpus_follow_the_free_gpus(policy):
    busy = pod("busy", on="n1", annotations=gpus_held(0, 1))
    report = place([machine("n1", FOUR_GPUS, policy=policy), busy], trainer())
    assert (minors(report), cpusets(report), zones_used(report)) == ([[2]], ["8-9"], [[1]])


@pytest.mark.parametrize("policy", POLICIES)
def test_gpus_follow_the_free_cpus(policy):
    busy = pod("busy", 8, on="n1", annotations=cpus_held("0-7", 0, 8))
    report = place([machine("n1", FOUR_GPUS, policy=policy), busy], trainer(gpus=2))
    assert (minors(report), cpusets(report)) == ([[2, 3]], ["8-9"])


def test_without_a_policy_nothing_is_aligned():
    report = place([machine("n1", FOUR_GPUS), pod("busy", on="n1", annotations=gpus_held(0, 1))], trainer())
    assert (minors(report), cpusets(report), zones_used(report)) == ([[2]], ["0-1"], [[]])


@pytest.mark.parametrize(
    ("policy", "reason"),
    [("SingleNUMANode", MISALIGNED), ("Restricted", MISALIGNED), ("BestEffort", "Insufficient gpu devices")],
)
def test_free_cpus_and_free_gpus_on_different_zones(policy, reason):
    busy = pod("busy", 8, on="n1", annotations=cpus_held("8-15", 1, 8) | gpus_held(0, 1))
    report = place([machine("n1", FOUR_GPUS, policy=policy), busy], trainer())
    assert reasons(report) == [reason]


def test_three_gpus_span_both_zones_only_under_restricted():
    report = place(machine("n1", FOUR_GPUS, policy="Restricted"), trainer(4, 3))
    assert (minors(report), cpusets(report), zones_used(report)) == ([[0, 1, 2]], ["0-1,8-9"], [[0, 1]])
    assert reasons(place(machine("n1", FOUR_GPUS, policy="SingleNUMANode"), trainer(4, 3))) == [MISALIGNED]
    # The narrowest intersection is one zone, which has two cards.
    assert reasons(place(machine("n1", FOUR_GPUS, policy="BestEffort"), trainer(4, 3))) == ["Insufficient gpu devices"]


def test_a_zone_is_large_enough_whatever_is_in_use():
    """Two cards are free, but one zone could hold two, so the mask of both zones is not preferred."""
    busy = pod("busy", on="n1", annotations=gpus_held(0, 2))
    assert reasons(place([machine("n1", FOUR_GPUS, policy="Restricted"), busy], trainer(gpus=2))) == [MISALIGNED]


def test_devices_without_topology_give_no_preference_and_then_fail():
    report = place(machine("n1", [card(0, topology=None)], policy="SingleNUMANode"), trainer())
    assert reasons(report) == ["Insufficient gpu devices"]


def test_a_single_zone_confines_nothing():
    report = place(machine("n1", [card(0, topology=None)], policy="SingleNUMANode", zones=1), trainer())
    assert (minors(report), zones_used(report)) == ([[0]], [[]])


def test_the_pods_own_policy_runs_the_manager():
    busy = pod("busy", on="n1", annotations=gpus_held(0, 1))
    own = notes(numa_topology_spec={"numaTopologyPolicy": "SingleNUMANode"})
    assert cpusets(place([machine("n1", FOUR_GPUS), busy], trainer(annotations=own))) == ["8-9"]


def test_every_device_type_must_be_in_the_zone():
    cards = [*FOUR_GPUS, card(0, 1, kind="rdma")]
    report = place(machine("n1", cards, policy="SingleNUMANode"), trainer(more={RDMA: 1}))
    assert (minors(report), minors(report, "rdma"), zones_used(report)) == ([[2]], [[0]], [[1]])


def test_the_device_score_sees_only_the_mask():
    idle = machine("n1", FOUR_GPUS, policy="SingleNUMANode"), machine("n2", FOUR_GPUS)
    report = place(idle, trainer(), explain=True)
    scores = {name: each["DeviceShare"] for name, each in report["explanations"][0]["scores"].items()}
    assert scores == {"n1": 100 * 50 // 75, "n2": 100}


def test_without_deviceshare_the_gpus_give_no_hints():
    snapshot = machine("n1", FOUR_GPUS, policy="SingleNUMANode"), pod("busy", on="n1", annotations=gpus_held(0, 1))
    assert cpusets(place(snapshot, trainer(), scheduler=configured("NodeNUMAResource"))) == ["0-1"]


def test_the_first_provider_in_the_profile_gives_the_reason():
    snapshot, greedy = machine("n1", FOUR_GPUS, policy="BestEffort"), trainer(10, 3)
    assert reasons(place(snapshot, greedy)) == ["Insufficient NUMA cpu"]
    scheduler = configured("DeviceShare", "NodeNUMAResource")
    assert reasons(place(snapshot, greedy, scheduler=scheduler)) == ["Insufficient gpu devices"]


def test_replicas_take_turns_between_zones():
    app = deployment("train", 9, 2, "1Gi", more={GPU: 50}, labels=LSR)
    report = place(machine("n1", FOUR_GPUS, policy="SingleNUMANode"), app)
    assert minors(report) == [[0], [2], [1], [3]] * 2
    assert cpusets(report) == ["0-1", "8-9", "2-3", "10-11", "4-5", "12-13", "6-7", "14-15"]


def test_preemption_frees_gpus_for_the_hints():
    victims = [pod(f"v{n}", on="n1", more={NVIDIA: 1}, annotations=gpus_held(n), priority=n) for n in (1, 2)]
    report = place([machine("n1", FOUR_GPUS, policy="SingleNUMANode"), victims], trainer(gpus=2, priority=9))
    assert ([each["pod"] for each in report["preempted"]], minors(report)) == (["default/v1"], [[0, 1]])
