"""What holds of every prediction, on seeded random instances."""

import random
from itertools import product

import pytest

from benchmarks.exhaustive import as_apps, compare, instance
from kubefit.simulator.emulators import prepare, simulate
from kubefit.simulator.emulators.prediction import plans
from kubefit.simulator.emulators.prediction.bound import Bound, pools
from kubefit.simulator.emulators.prediction.bound.demand import Demand
from kubefit.simulator.emulators.prediction.effort import Effort
from kubefit.simulator.emulators.prediction.evaluate import PlanEvaluator
from tests.builders import daemon_set, pod


def harder(seed):
    """Two groups, with some of the apps pending instead, pods that may be preempted and lost, and a condition."""
    rng, request = random.Random(f"harder {seed}"), instance(seed, groups=2)
    apps, snapshot = request["apps"], request["snapshot"]
    hosts = [each["metadata"]["name"] for each in snapshot if each["kind"] == "Node"]
    snapshot += [
        pod(f"bare-{each}", rng.choice([1, 2]), on=each, priority=rng.choice([-1, 0, 7])) for each in hosts[1:]
    ]
    while apps and apps[0]["metadata"]["name"] != "old" and rng.random() < 0.5:
        snapshot.append(apps.pop(0))
    if rng.random() < 0.3:
        snapshot += [daemon_set("logs", "600m"), pod("urgent", rng.choice([1, "3600m"]), priority=20)]
    for each in request["nodeGroups"]:
        each |= {"max": 4, "count": rng.choice([0, 0, 0, 1])}
    return request | rng.choice([{}, {}, {"survive": "node"}, {"survive": "zone"}, {"maxUtilization": {"cpu": 0.6}}])


def wrongly_ruled_out(request):
    """Counts that hold although the bound says that they cannot."""
    question = prepare(request).question
    context, options = question.context, question.options
    demand = Demand(context, options, question.conditions, lambda: None)
    bound, evaluator = (
        Bound(demand, options, lambda: None),
        PlanEvaluator(context, options, demand, question.seeds, Effort(None)),
    )
    mixes = product(*(range(options.least[group], options.most[group] + 1) for group in options.groups))
    ruled_out = (
        mix
        for mix in mixes
        if options.cost(mix) < bound.cheapest.value or sum(mix) < bound.fewest or not bound.admits(mix)
    )
    return [mix for mix in ruled_out if evaluator.evaluate(mix).holds]


@pytest.mark.parametrize("seed", range(45))
def test_the_plan_fits_as_apps_and_not_with_any_node_fewer(seed):
    request = instance(seed, groups=1 + seed % 3)
    for each in request["nodeGroups"]:
        each["max"] = 30
    report = simulate(request)
    if report["prediction"] is None:
        assert not simulate(as_apps(request, {each["name"]: 30 for each in request["nodeGroups"]}))["fits"]
        return
    counts = report["prediction"]["nodes"]
    checked = simulate(as_apps(request, counts))
    assert checked["fits"]
    assert checked["placements"] == report["placements"]
    for name in filter(counts.get, counts):
        assert not simulate(as_apps(request, counts | {name: counts[name] - 1}))["fits"]


@pytest.mark.parametrize("seed", range(10))
def test_the_plan_is_what_exhaustive_search_finds(seed):
    assert compare(seed).startswith(("the plan is the best", "no plan exists"))


@pytest.mark.parametrize("seed", range(40))
def test_no_plan_that_holds_is_under_the_bound(seed):
    assert wrongly_ruled_out(harder(seed)) == []


@pytest.mark.parametrize("flows", [1, 12])
@pytest.mark.parametrize("seed", range(8))
def test_the_bound_stands_when_sizes_and_nodes_are_merged(monkeypatch, seed, flows):
    monkeypatch.setattr(pools, "_MOST_FLOWS", flows)
    monkeypatch.setattr(pools, "_MOST_POOLS", 1)
    assert wrongly_ruled_out(harder(seed)) == []


@pytest.fixture
def as_a_catalogue(monkeypatch):
    """Two or three groups go the way of a catalogue, where every mix can still be tried to check them."""
    monkeypatch.setattr(plans, "FEW_GROUPS", 1)


@pytest.mark.parametrize("seed", range(10, 18))
def test_the_plan_from_a_catalogue_is_what_exhaustive_search_finds(as_a_catalogue, seed):
    assert compare(seed).startswith(("the plan is the best", "no plan exists"))


@pytest.mark.parametrize("seed", range(12))
def test_no_plan_that_holds_is_under_the_bound_of_a_catalogue(as_a_catalogue, seed):
    request = harder(seed)
    first = request["nodeGroups"][0]
    request["nodeGroups"] = [*request["nodeGroups"], first | {"name": "dominated", "price": first["price"] + 0.01}]
    for group in request["nodeGroups"]:
        group["max"] = 3
    assert wrongly_ruled_out(request) == []


@pytest.mark.parametrize("seed", [9, 12])
def test_the_group_that_makes_a_catalogue_does_not_raise_the_cost(seed):
    request = instance(seed, groups=plans.FEW_GROUPS + 1)
    fewer = simulate(request | {"nodeGroups": request["nodeGroups"][:-1]})
    assert simulate(request)["prediction"]["cost"] <= fewer["prediction"]["cost"]
