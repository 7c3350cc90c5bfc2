"""Tries every cheaper plan, where there are few."""

from collections.abc import Iterator
from itertools import islice

from simulator.emulators.prediction.effort import Effort
from simulator.emulators.prediction.options import Counts, NodeGroupOptions
from simulator.emulators.prediction.search.counts import Search

_SWEEP_EFFORT = 50_000
_MOST_SWEPT = 4000


def sweep(search: Search, effort: Effort, ceiling: Counts) -> None:
    """Where there are few cheaper plans that the bound admits, try them all. The first to hold is then the best."""
    options, stop = search.options, effort.spent + _SWEEP_EFFORT
    limit = options.rank(search.best.counts) if search.best else options.rank(ceiling)
    plans = list(islice(_costing(options, ceiling, search.bound.cheapest.value, limit[0], ()), _MOST_SWEPT + 1))
    a_run = effort.spent / len(search.distances)
    if len(plans) > _MOST_SWEPT or a_run * 4 > _SWEEP_EFFORT:
        return
    untried = (plan for plan in plans if plan not in search.distances and options.rank(plan) < limit)
    hopeful = sorted(filter(search.bound.admits, filter(options.allows, untried)), key=options.rank)
    if search.best and len(hopeful) * a_run > _SWEEP_EFFORT:
        hopeful.reverse()  # Not all can be tried, and the most expensive are the likeliest to hold.
    for plan in hopeful:
        if effort.spent >= stop:
            return
        if (search.best is None or options.rank(plan) < options.rank(search.best.counts)) and search.holds(plan):
            search.trim(plan)


def _costing(options: NodeGroupOptions, ceiling: Counts, least: float, most: float, chosen: Counts) -> Iterator[Counts]:
    """Yield the plans that begin with `chosen` and cost from `least` to `most`, and a few just outside."""
    group = len(chosen)
    if group == len(ceiling):
        yield chosen
        return
    price, low, high = options.prices[group], options.least[group], ceiling[group]
    if price:
        high = min(high, int((most - options.cost((*chosen, 0, *options.least[group + 1 :]))) / price + 1e-9))
        low = max(low, min(high, int((least - options.cost((*chosen, 0, *ceiling[group + 1 :]))) / price)))
    for count in range(low, high + 1):
        yield from _costing(options, ceiling, least, most, (*chosen, count))
