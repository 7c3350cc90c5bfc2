import csv
from collections import Counter
from pathlib import Path

import pytest

from kubefit.scheduling.plugins.gpu_policies.fragmentation import PodType, TypicalPods
from kubefit.simulator.trace.experiment import Experiment, allocation_at
from kubefit.simulator.trace.reading import read_nodes, read_pods
from tests.builders import deploy, pod
from tests.device_builders import ALI, gpu_node

ROOT = Path(__file__).parents[3]
OPENB = ROOT / "../shared/data/openb"
needs_openb = pytest.mark.skipif(not OPENB.is_dir(), reason="the openb trace is not here")


def read(nodes, pods):
    return read_nodes(nodes.read_bytes(), "nodes"), read_pods(pods.read_bytes(), "pods")


NODES, ROWS = read(ROOT / "examples/trace/nodes.csv", ROOT / "examples/trace/pods.csv")
CAPACITY = 140_000


def test_a_trace_is_topped_up_with_copies_after_its_own_rows():
    arrivals = Experiment(NODES, ROWS, 1.3).arrivals(1)
    assert Counter(arrivals[: len(ROWS)]) == Counter(ROWS)
    assert arrivals[: len(ROWS)] != ROWS
    assert -1000 < sum(row.demand for row in arrivals) - 1.3 * CAPACITY <= 3000


def test_a_trace_above_the_load_is_thinned_out():
    arrivals = Experiment(NODES, ROWS, 0.2).arrivals(1)
    assert Counter(arrivals) < Counter(ROWS)
    assert -4000 < sum(row.demand for row in arrivals) - 0.2 * CAPACITY <= 0


@pytest.mark.parametrize(("load", "allocation"), [(10, 9.5), (11, 9.5), (12, 12), (20, 12), (1, 0)])
def test_the_allocation_at_a_load(load, allocation):
    assert allocation_at(load, [10, 10, 13], [9, 10, 12]) == allocation


def test_pods_of_600_strand_400_of_every_card():
    rows = read_pods(b"cpu_milli,memory_mib,num_gpu,gpu_milli\n1,1,1,600", "pods")
    summary = Experiment(NODES, rows, 1.3).report(["BestFit"], [1, 2])["policies"]["BestFit"]
    curve = summary.pop("curve")
    assert summary == {
        "allocation": 60,
        "deviation": 0,
        "runs": [60, 60],
        "offered": 303,
        "placed": 140,
        "idle": 56,
        "stranded": 56,
    }
    assert (len(curve), round(curve[30]), curve[61]) == (131, 30, 60)


@pytest.mark.parametrize("policy", ["BestFit", "GpuClustering"])
def test_a_run_ends_as_an_ordinary_request_under_the_preset_does(policy):
    experiment = Experiment(NODES, ROWS, 1.1)
    snapshot = []
    for each in NODES:
        room = {name: str(quantity) for name, quantity in each.allocatable.items()}
        snapshot.append(gpu_node(each.name, model=each.labels[f"{ALI}gpu-card-model"]) | {"status": {"capacity": room}})
    apps = []
    for index, row in enumerate(experiment.arrivals(3)):
        cpu, memory = row.pod.template.requests.values()
        apps.append(pod(f"p{index}", f"{cpu}m", str(memory), annotations=dict(row.pod.annotations), priority=0))
    run = experiment.run(policy, 3)
    report = deploy(snapshot, apps, scheduler=policy, tieBreak="fixed", seed=3)
    assert (len(report["placements"]), report["gpu"]["idle"]) == (run.placed, run.idle)


@needs_openb
def test_fgd_on_the_default_trace_is_as_published():
    nodes, rows = read(OPENB / "openb_node_list_gpu_node.csv", OPENB / "openb_pod_list_default.csv")
    mix = TypicalPods.among((PodType.of(row.pod), 1) for row in rows).mix
    assert (len(mix), sum(mix.values())) == (35, 7766)
    lines = csv.DictReader((OPENB / "published.csv").read_text().splitlines())
    published = next(line for line in lines if (line["trace"], line["policy"]) == ("default", "FGD"))
    curve = Experiment(nodes, rows, 1.3).run("FGD", 42).curve
    assert [curve[100], curve[130]] == pytest.approx([float(published[f"mean_{at}"]) for at in (100, 130)], abs=0.5)
