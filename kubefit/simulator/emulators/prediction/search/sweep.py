"""Tries every cheaper plan, where there are few."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile

from kubefit.simulator.emulators.prediction.effort import Effort
from kubefit.simulator.emulators.prediction.plans import Counts, PlanSpace
from kubefit.simulator.emulators.prediction.search.counts import Search
from kubefit.simulator.emulators.prediction.search.protocols import E

_SWEEP_EFFORT = 50_000
_FEWEST_RUNS = 4
_MOST_SWEPT = 4000
_ROUNDING = 1e-9
_LONG_SHOT_EFFORT = 30_000
_FEWEST_LONG_SHOTS = 50


def sweep(search: Search[E], effort: Effort, choices: Iterable[Sequence[int]]) -> None:
    """Where there are few cheaper plans that the bound admits, try them all. The first to hold is then the best.

    The plans are made of the first of these sets of groups that gives few enough.
    """
    space, stop = search.space, effort.spent + _SWEEP_EFFORT
    affordable = int(_SWEEP_EFFORT * len(search.distances) / effort.spent)
    for groups in choices if affordable >= _FEWEST_RUNS else ():
        if (plans := _hopeful(search, groups)) is None:
            continue
        hopeful = list(islice(plans, affordable + 1) if space.is_catalogue else plans)
        if len(hopeful) > affordable and space.is_catalogue:
            continue
        if len(hopeful) > affordable and search.best:
            hopeful.reverse()  # Not all can be tried, and the most expensive are the likeliest to hold.
        for plan in hopeful:
            if effort.spent >= stop:
                break
            if (search.best is None or space.rank(plan) < space.rank(search.best.counts)) and search.holds(plan):
                search.trim(plan)
        return


def _hopeful(search: Search[E], groups: Sequence[int]) -> Iterator[Counts] | None:
    """Return the untried plans of these groups that might beat the best, cheapest first, or None if there are many."""
    space = search.space
    ceiling = _ceiling(space, search.best.counts) if search.best else tuple(map(max, space.least, *search.distances))
    limit, fixed = space.rank(search.best.counts if search.best else ceiling), space.cost(space.least)
    offers = [(space.prices[group], max(0, ceiling[group] - space.least[group])) for group in groups]
    extras = list(islice(_costing(offers, search.bound.cheapest.value - fixed, limit[0] - fixed), _MOST_SWEPT + 1))
    if len(extras) > _MOST_SWEPT:
        return None
    plans = (_with_extra(space.least, groups, extra) for extra in extras)
    untried = sorted((plan for plan in plans if plan not in search.distances), key=space.rank)
    return filter(search.bound.admits, filter(space.allows, takewhile(lambda plan: space.rank(plan) < limit, untried)))


def _ceiling(space: PlanSpace, best: Counts) -> Counts:
    """Return, by group, the most nodes to try when looking for a cheaper plan."""
    cost = space.cost(best)
    affordable = (int(cost / price + _ROUNDING) if price else 2 * sum(best) for price in space.prices)
    return tuple(map(min, affordable, space.most))


def _costing(offers: Sequence[tuple[float, int]], least: float, most: float) -> Iterator[Counts]:
    """Yield the counts that cost from `least` to `most`, and a few just outside. An offer is a price and a limit."""
    rest = [sum(price * limit for price, limit in offers[index + 1 :]) for index in range(len(offers))]
    begun: list[tuple[Counts, float]] = [((), 0.0)]
    while begun:
        chosen, spent = begun.pop()
        if (index := len(chosen)) == len(offers):
            yield chosen
            continue
        (price, high), low = offers[index], 0
        if price:
            high = min(high, int((most - spent) / price + _ROUNDING))
            low = max(0, min(high, int((least - spent - rest[index]) / price)))
        begun += [((*chosen, count), spent + count * price) for count in range(high, low - 1, -1)]


def _with_extra(least: Counts, groups: Sequence[int], extra: Counts) -> Counts:
    counts = list(least)
    for group, count in zip(groups, extra, strict=True):
        counts[group] += count
    return tuple(counts)


def try_long_shots(search: Search[E], effort: Effort, plans: Iterable[Counts]) -> None:
    """Where runs are quick, try those of these plans that beat the best, in their order, until one holds."""
    space, stop = search.space, effort.spent + _LONG_SHOT_EFFORT
    if search.best and effort.spent / len(search.distances) * _FEWEST_LONG_SHOTS <= _LONG_SHOT_EFFORT:
        for plan in plans:
            if effort.spent >= stop or space.cost(plan) >= search.lowest_cost or search.holds(plan):
                return
