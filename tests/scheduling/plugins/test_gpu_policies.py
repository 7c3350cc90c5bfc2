import math
import random
from fractions import Fraction

import pytest

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.plugins.gpu_policies import POLICIES
from kubefit.scheduling.plugins.gpu_policies.fragmentation import PodType, TypicalPods
from kubefit.scheduling.plugins.open_gpu_share.demand import MILLI, GpuDemand
from tests.builders import daemon_set, deploy, deployment, node, nodes_by_pod, placed, pod
from tests.device_builders import INDEX, gpu, gpu_node, written

NVIDIA = "nvidia.com/gpu"


def typical(cpu, weight, **share):
    return {"requests": {"cpu": f"{cpu}m"}, "annotations": gpu(**share), "weight": weight}


def fgd(*pods):
    plugins = {"multiPoint": {"enabled": [{"name": "Open-Gpu-Share"}, {"name": "FGD"}]}}
    return {"profiles": [{"plugins": plugins, "pluginConfig": [{"name": "FGD", "args": {"typicalPods": list(pods)}}]}]}


def used_node(name, cpu, free, model=None):
    """With these thousandths free on its cards."""
    pods = [
        pod(f"{name}-{card}", on=name, annotations=gpu(milli=1000 - left, index=card))
        for card, left in enumerate(free)
        if left < 1000
    ]
    return [gpu_node(name, len(free), cpu=cpu, model=model), *pods]


def scores(snapshot, asking, scheduler, policy=None):
    report = deploy(snapshot, asking, scheduler=scheduler, explain=True)
    return {name: each[policy or scheduler] for name, each in report["explanations"][0]["scores"].items()}


T4 = used_node("t4", 10, [1000, 600, 300], "T4")
SMALL = pod(cpu=4, annotations=gpu(milli=300))
MIX = [
    typical(4000, 0.4, milli=500),
    typical(8000, 0.3, milli=1000),
    typical(4000, 0.1, milli=1000, count=2),
    typical(2000, 0.1),
    typical(2000, 0.1, milli=250, models="P100"),
]


def test_fgd_on_a_worked_example():
    assert scores(T4 + used_node("twin", 10, [1000, 600, 300], "T4"), SMALL, fgd(*MIX), "FGD")["t4"] == 50
    assert written(deploy(T4, SMALL, scheduler=fgd(*MIX)), INDEX) == ["2"]


def test_fgd_passes_over_the_tightest_card_if_that_would_strand_it():
    snapshot, mix = used_node("n1", 10, [500, 800]), fgd(typical(0, 1, milli=500))
    assert written(deploy(snapshot, SMALL, scheduler=mix), INDEX) == ["1"]
    assert written(deploy(snapshot, SMALL, scheduler="BestFit"), INDEX) == ["0"]


@pytest.mark.parametrize(
    ("policy", "asking", "expected"),
    [
        ("BestFit", SMALL, {"t4": 100, "two": 93, "eight": 0}),  # raw 87, 84 and 41
        ("DotProd", SMALL, {"t4": 99, "two": 99, "eight": 97}),
        ("GpuPacking", SMALL, {"t4": 97, "two": 31, "eight": 25}),
        ("GpuPacking", pod(annotations=gpu(milli=700)), {"t4": 49, "two": 31, "eight": 25}),
        ("GpuPacking", pod(cpu=1), {"t4": 0, "two": 0, "eight": 0}),
        ("GpuClustering", SMALL, {"t4": 94, "two": 43, "eight": 25}),
        ("GpuClustering", pod(annotations=gpu(milli=1000)), {"t4": 19, "two": 43, "eight": 25}),
    ],
)
def test_the_baselines_formulas(policy, asking, expected):
    assert scores([*T4, gpu_node("two", 2, cpu=16), gpu_node("eight", 8, cpu=32)], asking, policy) == expected


def test_clustering_gives_half_marks_to_a_node_of_mixed_classes():
    snapshot = [*used_node("mixed", 8, [0, 500]), gpu_node("empty", 8)]
    assert scores(snapshot, SMALL, "GpuClustering") == {"mixed": 73, "empty": 25}


def test_random_reaches_every_node_and_card_that_has_room():
    snapshot = used_node("a", 8, [1000, 100, 500]) + used_node("b", 8, [300])
    reports = [deploy(snapshot, SMALL, scheduler="Random", seed=seed) for seed in range(30)]
    seen = {(nodes_by_pod(report)["p"], *written(report, INDEX)) for report in reports}
    assert seen == {("a", "0"), ("a", "2"), ("b", "0")}


def fragmentation(cpu, free, model, mix):
    """The paper's measure, written out plainly and exactly."""
    lost = 0
    for need_cpu, milli, count, models, weight in mix:
        unusable = (
            not count or need_cpu > cpu or sum(left >= milli for left in free) < count or models not in ("", model)
        )
        lost += weight * (sum(free) if unusable else sum(left for left in free if left < milli))
    return Fraction(lost, sum(each[-1] for each in mix))


def after_states(free, milli, count):
    if count == 1:
        return [
            [left - milli * (at == card) for at, left in enumerate(free)]
            for card in range(len(free))
            if free[card] >= milli
        ]
    taken = [card for card, left in enumerate(free) if left >= milli][:count]
    return [[left - milli * (card in taken) for card, left in enumerate(free)]] if len(taken) == count else []


@pytest.mark.parametrize("seed", range(8))
def test_fgd_scores_as_the_measure_says_while_the_cluster_fills(seed):
    rng = random.Random(seed)
    shapes = [(0, 0), (250, 1), (470, 1), (810, 1), (1000, 1), (1000, 2)]
    mix = [(rng.randint(1, 8) * 1000, *shape, rng.choice(["", "", "A"]), rng.randint(1, 9)) for shape in shapes]
    state = {f"n{index}": [24000, [1000] * rng.choice([2, 4]), rng.choice("AB")] for index in range(5)}
    arrivals = rng.choices(mix, k=20)

    def share(milli, count, models=""):
        return {"milli": milli, "count": count, "models": models or None} if count else {}

    report = deploy(
        [gpu_node(name, len(free), cpu=24, model=model) for name, (_, free, model) in state.items()],
        [pod(f"p{n}", f"{each[0]}m", annotations=gpu(**share(*each[1:3]))) for n, each in enumerate(arrivals)],
        scheduler=fgd(*(typical(each[0], each[4], **share(*each[1:4])) for each in mix)),
        explain=True,
    )
    cards = {each["pod"]: each["annotations"].get(INDEX) for each in report["placements"]}
    assert len(cards) > 8
    for (cpu, milli, count, *_), why in zip(arrivals, report["explanations"], strict=True):
        for name, given in why["scores"].items():
            left, free, model = state[name]
            before = fragmentation(left, free, model, mix)
            falls = [
                before - fragmentation(left - cpu, after, model, mix) for after in after_states(free, milli, count)
            ]
            assert given["FGD"] == int(100 / (1 + math.exp(-max(falls) / 1000)))
        if why["node"]:
            state[why["node"]][0] -= cpu
            for card in cards[why["pod"]].split("-") if count else ():
                state[why["node"]][1][int(card)] -= milli


@pytest.mark.parametrize("where", ["apps", "snapshot"])
def test_fgd_learns_the_workload_from_the_question_and_the_cluster(where):
    halves = deployment("halves", 6, annotations=gpu(milli=500), nodeSelector={"kubernetes.io/hostname": "far"})
    snapshot = [gpu_node("far", 3), *used_node("n1", 10, [500, 800]), daemon_set(), *(node(f"c{n}") for n in range(99))]
    small = pod(annotations=gpu(milli=300), nodeSelector={"kubernetes.io/hostname": "n1"})
    inputs = (snapshot, [small, halves]) if where == "apps" else ([*snapshot, halves], [small])
    placements = deploy(*inputs, scheduler="FGD")["placements"]
    assert [each["annotations"] for each in placements if each["pod"] == "default/p"] == [{INDEX: "1"}]


def test_typical_pods_are_the_commonest_95_percent_and_the_larger_of_equals():
    small, middle, large = (PodType(1000, GpuDemand(MILLI, 1, milli)) for milli in (100, 500, 900))
    assert TypicalPods.among([(small, 3), (middle, 94), (large, 3)]).mix == {middle: 94, large: 3}


def test_thousands_of_types_are_sampled_evenly():
    mix = TypicalPods.among((PodType(cpu, GpuDemand(MILLI, 1, 100 + 800 * (cpu % 2))), 1) for cpu in range(4000)).mix
    assert len(mix) == 64
    assert sum(weight for each, weight in mix.items() if each.gpu.milli == 100) == 32


def test_a_bad_typical_pod_is_named():
    with pytest.raises(InputError, match=r"^scheduler: FGD's typicalPods\[1\].annotations.*gpu-milli"):
        deploy(T4, SMALL, scheduler=fgd(MIX[0], typical(1, 1, milli=2000)))


@pytest.mark.parametrize("policy", [policy.name for policy in POLICIES])
def test_every_policy_serves_every_spelling_and_any_size_of_node(policy):
    snapshot = [
        gpu_node("bytes", 2, 16),
        gpu_node("huge", 64, cpu=4096),
        node("whole", more={NVIDIA: "4"}),
        node("cpu"),
    ]
    apps = [deployment("mem", 5, 1, annotations=gpu(8)), deployment("milli", 3, 200, annotations=gpu(milli=500))]
    apps += [deployment("cards", 3, limits={NVIDIA: "2"}), deployment("plain", 2, "100m")]
    report = deploy(snapshot, apps, scheduler=policy, explain=True)
    assert [each["placed"] for each in report["workloads"]] == [4, 3, 2, 2]
    given = [each[policy] for why in report["explanations"] for each in why["scores"].values()]
    assert 0 <= min(given) <= max(given) <= 100


def test_fgd_keeps_unshared_cards_together_for_the_large_pods():
    snapshot = [node(f"n{index}", 64, more={NVIDIA: "4"}) for index in range(3)]
    apps = [deployment("one", 4, 1, limits={NVIDIA: "1"}), deployment("four", 2, 1, limits={NVIDIA: "4"})]
    assert placed(deploy(snapshot, apps)) == 4
    assert placed(deploy(snapshot, apps, scheduler="FGD")) == 6


def test_a_fixed_tie_break_fills_one_node_after_another():
    snapshot, apps = [gpu_node(f"n{index}") for index in range(8)], deployment("web", 12, 1)
    fixed, loose = (deploy(snapshot, apps, scheduler="GpuPacking", tieBreak=how) for how in ("fixed", "random"))
    assert len(set(nodes_by_pod(fixed).values())) == 1
    assert len(set(nodes_by_pod(loose).values())) > 3
