"""Sets the order in which a prediction looks for its plan."""

import math
from collections.abc import Iterator

from simulator.emulators.prediction.bound.demand import Demand
from simulator.emulators.prediction.effort import Effort
from simulator.emulators.prediction.options import Counts, NodeGroupOptions
from simulator.emulators.prediction.search.counts import Search
from simulator.emulators.prediction.search.mix import Mixer
from simulator.emulators.prediction.search.sweep import sweep

_COARSE = 100
"""While the mix may still change, a plan is only found to within one part in this many."""


def find_plan(search: Search, demand: Demand, effort: Effort) -> None:
    """Search for a plan, and leave it in `search.best` or, if there is none, the reason in `search.nearest`."""
    options, floor = search.options, search.bound.cheapest
    pods = len(demand.dry_run.plane.history.placements)
    effort.typical = pods * (8 if len(options.choices) <= 1 else 40)
    if demand.dry_run.refused or math.isinf(floor.value):
        search.show_obstacle(options.clipped(demand.dry_run.samples))
    else:
        start, mixed = floor.counts or options.least, len(options.choices) > 1
        search.grain = 1 + sum(start) // _COARSE if mixed else 1
        plans = (search.grow(tuple(map(min, start, within)), within) for within in _selections(options))
        if plan := next(filter(None, plans), None):
            search.trim(plan)
            if mixed:
                Mixer(search, effort).improve()
        search.grain = 1
        search.confirm()
        tried = tuple(map(max, options.least, *search.distances))
        sweep(search, effort, _ceiling(options, search.best.counts) if search.best else tried)
    search.confirm()


def _selections(options: NodeGroupOptions) -> Iterator[Counts]:
    """Yield maximum counts for all groups, then for each alone: one group's nodes may keep another's from helping."""
    yield options.most
    for chosen in options.choices if len(options.choices) > 1 else ():
        yield tuple(options.most[group] if group == chosen else options.least[group] for group in options.groups)


def _ceiling(options: NodeGroupOptions, best: Counts) -> Counts:
    """Return, by group, the most nodes to try when looking for a cheaper plan."""
    cost = options.cost(best)
    affordable = (int(cost / price + 1e-9) if price else 2 * sum(best) for price in options.prices)
    return tuple(map(min, affordable, options.most))
