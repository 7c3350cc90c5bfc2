"""Tries every cheaper plan, where there are few."""

from collections.abc import Iterable, Iterator
from itertools import islice

from simulator.emulators.prediction.effort import Effort
from simulator.emulators.prediction.plans import Counts, PlanSpace
from simulator.emulators.prediction.search.counts import Search
from simulator.emulators.prediction.search.protocols import E

_SWEEP_EFFORT = 50_000
_MOST_SWEPT = 4000
_LONG_SHOT_EFFORT = 30_000
_FEWEST_LONG_SHOTS = 50


def sweep(search: Search[E], effort: Effort, ceiling: Counts) -> None:
    """Where there are few cheaper plans that the bound admits, try them all. The first to hold is then the best."""
    space, stop = search.space, effort.spent + _SWEEP_EFFORT
    limit = space.rank(search.best.counts) if search.best else space.rank(ceiling)
    plans = list(islice(_costing(space, ceiling, search.bound.cheapest.value, limit[0], ()), _MOST_SWEPT + 1))
    a_run = effort.spent / len(search.distances)
    if len(plans) > _MOST_SWEPT or a_run * 4 > _SWEEP_EFFORT:
        return
    untried = (plan for plan in plans if plan not in search.distances and space.rank(plan) < limit)
    hopeful = sorted(filter(search.bound.admits, filter(space.allows, untried)), key=space.rank)
    if search.best and len(hopeful) * a_run > _SWEEP_EFFORT:
        hopeful.reverse()  # Not all can be tried, and the most expensive are the likeliest to hold.
    for plan in hopeful:
        if effort.spent >= stop:
            return
        if (search.best is None or space.rank(plan) < space.rank(search.best.counts)) and search.holds(plan):
            search.trim(plan)


def try_long_shots(search: Search[E], effort: Effort, plans: Iterable[Counts]) -> None:
    """Where runs are quick, try those of these plans that beat the best, in their order, until one holds."""
    space, stop = search.space, effort.spent + _LONG_SHOT_EFFORT
    if search.best and effort.spent / len(search.distances) * _FEWEST_LONG_SHOTS <= _LONG_SHOT_EFFORT:
        for plan in plans:
            if effort.spent >= stop or space.cost(plan) >= space.cost(search.best.counts) or search.holds(plan):
                return


def _costing(space: PlanSpace, ceiling: Counts, least: float, most: float, chosen: Counts) -> Iterator[Counts]:
    """Yield the plans that begin with `chosen` and cost from `least` to `most`, and a few just outside."""
    group = len(chosen)
    if group == len(ceiling):
        yield chosen
        return
    price, low, high = space.prices[group], space.least[group], ceiling[group]
    if price:
        high = min(high, int((most - space.cost((*chosen, 0, *space.least[group + 1 :]))) / price + 1e-9))
        low = max(low, min(high, int((least - space.cost((*chosen, 0, *ceiling[group + 1 :]))) / price)))
    for count in range(low, high + 1):
        yield from _costing(space, ceiling, least, most, (*chosen, count))
