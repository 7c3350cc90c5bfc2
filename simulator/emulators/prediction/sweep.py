"""Trying every cheaper plan, where there are few."""

from collections.abc import Iterator
from itertools import islice

from simulator.emulators.prediction.effort import Effort
from simulator.emulators.prediction.offer import Counts, Offer
from simulator.emulators.prediction.search import Search

_SWEEP_EFFORT = 50_000
_MOST_SWEPT = 4000


def sweep(search: Search, effort: Effort, ceiling: Counts) -> None:
    """Where there are few cheaper plans that the bound admits, try them all. The first to hold is then the best."""
    offer, stop = search.offer, effort.spent + _SWEEP_EFFORT
    limit = offer.rank(search.best.counts) if search.best else offer.rank(ceiling)
    plans = list(islice(_costing(offer, ceiling, search.bound.cheapest.value, limit[0], ()), _MOST_SWEPT + 1))
    a_run = effort.spent / len(search.distances)
    if len(plans) > _MOST_SWEPT or a_run * 4 > _SWEEP_EFFORT:
        return
    untried = (plan for plan in plans if plan not in search.distances and offer.rank(plan) < limit)
    hopeful = sorted(filter(search.bound.admits, filter(offer.allows, untried)), key=offer.rank)
    if search.best and len(hopeful) * a_run > _SWEEP_EFFORT:
        hopeful.reverse()  # Not all can be tried, and the dearest are the likeliest to hold.
    for plan in hopeful:
        if effort.spent >= stop:
            return
        if (search.best is None or offer.rank(plan) < offer.rank(search.best.counts)) and search.holds(plan):
            search.trim(plan)


def _costing(offer: Offer, ceiling: Counts, least: float, most: float, chosen: Counts) -> Iterator[Counts]:
    """The plans that begin with `chosen` and cost from `least` to `most`, and a few just outside."""
    group = len(chosen)
    if group == len(ceiling):
        yield chosen
        return
    price, low, high = offer.prices[group], offer.least[group], ceiling[group]
    if price:
        high = min(high, int((most - offer.cost((*chosen, 0, *offer.least[group + 1 :]))) / price + 1e-9))
        low = max(low, min(high, int((least - offer.cost((*chosen, 0, *ceiling[group + 1 :]))) / price)))
    for count in range(low, high + 1):
        yield from _costing(offer, ceiling, least, most, (*chosen, count))
