"""The search alone, against a fake evaluator whose best plan can be found by trying every one."""

import math
import random
from itertools import product
from typing import NamedTuple

import pytest

from kubefit.simulator.emulators.prediction.effort import Effort
from kubefit.simulator.emulators.prediction.plans import Floor, PlanSpace, SharedLimit
from kubefit.simulator.emulators.prediction.search import Search, find_plan
from kubefit.simulator.emulators.prediction.search.shortlist import shortlist_of

PODS = 10


class Run(NamedTuple):
    counts: tuple
    missing: float
    obscurity = ()

    @property
    def holds(self):
        return self.missing <= 0


class World:
    """An evaluator, a bound and an estimator in one. A plan holds if it has enough room, of which each node wastes 1.

    The bound knows nothing of the waste. The estimator takes it to be `believed_waste`.
    """

    budget = 10_000

    def __init__(self, sizes, prices, need, *, most=50, believed_waste=1, broken=(), limits=()):
        self.sizes, self.need, self.believed_waste, self.broken = sizes, need, believed_waste, broken
        self.space = PlanSpace(prices, (0,) * len(sizes), (most,) * len(sizes), 1000, limits)
        self.effort, self.runs = Effort(None), []
        best = min(self.space.groups, key=lambda group: prices[group] / sizes[group])
        rate = prices[best] / sizes[best]
        start = (math.ceil(need / sizes[best]) * (group == best) for group in self.space.groups)
        self.cheapest = Floor(need * rate, self.space.clipped(start))
        self.premiums = {group: prices[group] - rate * sizes[group] for group in self.space.groups}

    def room(self, plan, waste):
        return sum((self.sizes[group] - waste) * count for group, count in plan)

    def missing(self, counts):
        return self.need - self.room((own for own in enumerate(counts) if own[0] not in self.broken), 1)

    def evaluate(self, counts):
        assert self.space.allows(counts)
        self.runs.append(counts)
        self.effort.spend(PODS, sum(counts))
        return Run(counts, self.missing(counts))

    def distance(self, run):
        return max(run.missing, 0)

    def step(self, run, haste, within):
        takers = [group for group in self.space.groups if run.counts[group] < within[group]]
        taker = min(set(takers) - set(self.broken), key=self.premiums.get, default=None)
        return tuple(math.ceil(haste * run.missing / size) * (group == taker) for group, size in enumerate(self.sizes))

    def nodes_for_every_zone(self, group, start):
        return 1

    def admits(self, counts):
        return self.room(enumerate(counts), 0) >= self.need

    def completed(self, least, most):
        return least

    def shortfall(self, plan):
        return self.need / max(self.room(plan, 0), 1) - 1

    def overload(self, plan, draw):
        return self.need / max(self.room(plan, self.believed_waste), 1) - 1

    def work(self, plan):
        return 1

    def search(self, pods=PODS):
        search = Search(self.space, self, self)
        find_plan(search, lambda: self, pods, self.effort)
        return search.best and search.best.counts

    def lowest_cost(self):
        """The cost of the best plan, by dynamic programming over the room. No `most` may bind."""
        costs = [0.0]
        for need in range(1, self.need + 1):
            offers = zip(self.sizes, self.space.prices, strict=True)
            costs.append(min(price + costs[max(0, need - size + 1)] for size, price in offers))
        return costs[-1]


def world(seed, groups, **fields):
    """The same seed gives the same first groups, however many there are."""
    rng = random.Random(seed)
    need = rng.randint(40, 150)
    sizes, prices = [], []
    for _ in range(groups):
        sizes.append(rng.choice([4, 8, 16, 32]))
        prices.append(round(sizes[-1] * rng.uniform(0.04, 0.06), 3))
    return World(sizes, prices, need, **fields)


@pytest.mark.parametrize("seed", range(8))
def test_with_few_groups_the_plan_is_what_exhaustive_search_finds(seed):
    own = world(seed, 3, most=6)
    holding = [counts for counts in product(range(7), repeat=3) if own.missing(counts) <= 0]
    plan = own.search()
    assert (plan and own.space.cost(plan)) == min(map(own.space.cost, holding), default=None)


@pytest.mark.parametrize("groups", [20, 300])
@pytest.mark.parametrize("seed", range(4))
def test_a_catalogue_gives_the_best_plan_to_within_half_a_percent(seed, groups):
    own = world(seed, groups)
    assert own.space.cost(own.search()) <= own.lowest_cost() * 1.005


@pytest.mark.parametrize("believed_waste", [0, 3], ids=["hopeful", "gloomy"])
def test_wrong_estimates_still_give_a_plan_that_was_run_and_has_no_node_to_spare(believed_waste):
    own = world(1, 30, believed_waste=believed_waste)
    plan = own.search()
    assert plan in own.runs
    assert own.missing(plan) <= 0
    for group in own.space.used_in(plan):
        assert own.missing([count - (index == group) for index, count in enumerate(plan)]) > 0


def test_a_group_that_only_runs_show_to_be_useless_is_left_out():
    own = World([16] * 20, [0.1] + [1 + index / 100 for index in range(19)], 60, broken=(0,))
    assert own.space.mix_of(own.search()) == ((1, 4),)


def test_a_shared_limit_is_kept():
    own = World([16] * 20, [1, 1] + [2] * 18, 60, limits=[SharedLimit({0: 1, 1: 1}, 3)])
    assert own.space.cost(own.search()) == 5


def test_of_plans_that_cost_the_same_it_takes_one_with_few_groups():
    own = World([16] * 20, [1] * 20, 150)
    assert len(own.space.used_in(own.search())) == 1


def test_where_no_plan_holds_none_is_given():
    assert World([4] * 20, [1] * 20, 70, most=1).search() is None


def test_the_same_question_makes_the_same_runs():
    first, second = world(0, 40), world(0, 40)
    assert (first.search(), first.runs) == (second.search(), second.runs)


def test_the_shortlist_leaves_out_the_groups_that_cost_far_more_than_they_give():
    space = PlanSpace([1.0] * 100, (0,) * 100, (9,) * 100, 100)
    premiums = {group: 0.01 if group % 5 == 0 else 0.5 for group in space.groups}
    assert list(shortlist_of(space, premiums, 1000)) == list(range(0, 100, 5))


@pytest.mark.parametrize("seed", range(3))
def test_with_few_groups_wrong_estimates_never_give_a_dearer_plan_than_runs_alone(seed):
    def cost(pods):
        own = world(seed, 4, believed_waste=3)
        return own.space.cost(own.search(pods))

    assert cost(pods=1000) <= cost(pods=PODS)
