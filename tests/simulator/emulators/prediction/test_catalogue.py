"""Predictions over real instance types."""

import runpy
from pathlib import Path

import pytest

from benchmarks.catalogue import node_groups, request
from benchmarks.exhaustive import as_apps
from kubefit.scheduling import kernels
from kubefit.simulator.emulators import prepare, simulate
from kubefit.simulator.emulators.prediction.bound import Bound
from kubefit.simulator.emulators.prediction.bound.demand import Demand
from kubefit.simulator.emulators.prediction.evaluate.estimate import Estimator
from kubefit.simulator.simulation.program import Program, Solution

PEER = Path(__file__).parents[5] / "shared/bench/cloud_workloads.py"


def test_a_thousand_pods_cost_less_than_with_karpenter_and_the_plan_fits_as_apps():
    asked = request(1000, "mixed", node_groups("to 32 cores"), "largest-first")
    report = simulate(asked)
    plan = report["prediction"]
    assert 33.3 < plan["lowerBound"]["cost"] <= plan["cost"] <= 36.6
    assert sum(map(bool, plan["nodes"].values())) <= 6
    checked = simulate(as_apps(asked, plan["nodes"]))
    assert (checked["fits"], checked["placements"]) == (True, report["placements"])


def test_a_solver_that_stops_without_a_solution_still_leads_to_a_cheap_plan(monkeypatch):
    monkeypatch.setattr(Program, "minimise", lambda *_, **__: Solution(0.0, None))
    plan = simulate(request(50, "mixed", node_groups("usual")))["prediction"]
    assert 0.8 < plan["lowerBound"]["cost"] <= plan["cost"] < 1.11


@pytest.mark.parametrize("survive", [None, "zone"])
def test_an_estimate_is_the_same_compiled_and_interpreted(monkeypatch, survive):
    """Which of the two runs depends on the machine's speed, and a plan must not."""
    asked = request(60, "mixed", node_groups("to 32 cores")[:3])
    question = prepare(asked | ({"survive": survive} if survive else {})).question
    demand = Demand(question.context, question.options, question.conditions, lambda: None)
    estimator = Estimator(demand, Bound(demand, question.options, lambda: None).totals, "given")

    def estimates():
        return [estimator.overload(((0, count), (2, 3)), draw) for count in (1, 3, 9) for draw in range(2)]

    packing = [own for own in kernels._Kernel.registered if own.source.__module__.endswith(".packing")]
    for kernel in packing:
        kernel.compile()
    compiled = estimates()
    for kernel in packing:
        monkeypatch.setattr(kernel, "run", kernel.source)
    assert estimates() == compiled
    assert len(set(compiled)) > 1


@pytest.mark.skipif(not PEER.exists(), reason="needs ../shared/bench")
def test_the_benchmark_asks_what_karpenter_was_asked():
    theirs = runpy.run_path(str(PEER))["request"]("mixed", 1000, 32)
    assert request(1000, "mixed", node_groups("to 32 cores")) == theirs | {"order": "given"}
