"""The order in which a prediction looks for its plan."""

import math
from collections.abc import Iterator

from simulator.emulators.prediction.demand import Demand
from simulator.emulators.prediction.effort import Effort
from simulator.emulators.prediction.mix import Mixer
from simulator.emulators.prediction.offer import Counts, Offer
from simulator.emulators.prediction.search import Search
from simulator.emulators.prediction.sweep import sweep

_COARSE = 100
"""While the mix may still change, a plan is only found to within one part in this many."""


def find_plan(search: Search, demand: Demand, effort: Effort) -> None:
    """Leaves it in `search.best` or, if there is none, the reason in `search.nearest`."""
    offer, floor = search.offer, search.bound.cheapest
    pods = len(demand.census.server.history.placements)
    effort.typical = pods * (8 if len(offer.choices) <= 1 else 40)
    if demand.census.refused or math.isinf(floor.value):
        search.show_obstacle(offer.clipped(demand.census.samples))
    else:
        start, mixed = floor.counts or offer.least, len(offer.choices) > 1
        search.grain = 1 + sum(start) // _COARSE if mixed else 1
        plans = (search.grow(tuple(map(min, start, within)), within) for within in _selections(offer))
        if plan := next(filter(None, plans), None):
            search.trim(plan)
            if mixed:
                Mixer(search, effort).improve()
        search.grain = 1
        search.confirm()
        tried = tuple(map(max, offer.least, *search.distances))
        sweep(search, effort, _ceiling(offer, search.best.counts) if search.best else tried)
    search.confirm()


def _selections(offer: Offer) -> Iterator[Counts]:
    """All groups, and then each alone: the nodes of one may be what keeps those of another from helping."""
    yield offer.most
    for chosen in offer.choices if len(offer.choices) > 1 else ():
        yield tuple(offer.most[group] if group == chosen else offer.least[group] for group in offer.groups)


def _ceiling(offer: Offer, best: Counts) -> Counts:
    """By group, the most nodes that a better plan is looked for with."""
    cost = offer.cost(best)
    affordable = (int(cost / price + 1e-9) if price else 2 * sum(best) for price in offer.prices)
    return tuple(map(min, affordable, offer.most))
