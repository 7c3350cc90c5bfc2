"""Sets the order in which a prediction looks for its plan. It sees the rest of the prediction through `protocols`."""

import math
from collections.abc import Callable, Iterator
from itertools import islice

from simulator.emulators.prediction.effort import Effort
from simulator.emulators.prediction.plans import FEW_GROUPS, Counts, PlanSpace
from simulator.emulators.prediction.search.annealing import Annealing
from simulator.emulators.prediction.search.counts import Search
from simulator.emulators.prediction.search.mix import Mixer
from simulator.emulators.prediction.search.protocols import E, Estimator
from simulator.emulators.prediction.search.shortlist import LONGEST, Shortlist, shortlist_of
from simulator.emulators.prediction.search.sweep import sweep, try_long_shots

__all__ = ["Search", "find_plan"]

_COARSE = 100
"""While the mix may still change, a plan is only found to within one part in this many."""
_FEW_PODS = 300
"""With fewer pods than this and few groups, runs are so quick that estimates would not pay."""
_MOST_CANDIDATES = 12
_TRUSTED = 0.98
"""If trimming leaves less of a candidate's cost than this, the estimates have missed something."""


def find_plan(search: Search[E], estimator: Callable[[], Estimator], pods: int, effort: Effort) -> None:
    """Search for a plan, and leave it in `search.best` or, if there is none, the reason in `search.nearest`.

    `estimator` is only called if estimates are needed. `pods` is how many there are to place.
    """
    space, floor = search.space, search.bound.cheapest
    assert not math.isinf(floor.value)
    start, is_mixed = floor.counts or space.least, len(space.choices) > 1
    shortlist = shortlist_of(space, search.bound.premiums, pods) if is_mixed else {}
    favourites = list(shortlist)[:FEW_GROUPS] if space.is_catalogue else list(space.groups)
    is_settled = False
    if shortlist and pods and space.cost(start) and (space.is_catalogue or pods >= _FEW_PODS):
        # The bound's own plan often holds for a few pods, and then there is nothing to estimate.
        is_settled = pods < _FEW_PODS and search.holds(start) and space.cost(start) <= floor.value
        if not is_settled:
            start, is_settled = _follow_estimates(search, estimator(), shortlist, start, pods, effort)
    if not is_settled:
        _follow_runs(search, start, favourites, effort)
    search.confirm()
    choices = [space.choices, sorted(shortlist), sorted(favourites)] if space.is_catalogue else [space.choices]
    sweep(search, effort, (groups for groups in choices if len(groups) <= LONGEST))
    search.confirm()


def _follow_estimates(
    search: Search[E], estimator: Estimator, shortlist: Shortlist, start: Counts, pods: int, effort: Effort
) -> tuple[Counts, bool]:
    """Schedule the plans that are estimated to hold. Return the last one, and whether the estimates were borne out."""
    space = search.space
    annealing = Annealing(space, estimator, shortlist, effort.tick)
    plan = space.counts_of(annealing.run(space.mix_of(start), search.bound.cheapest.value, pods))
    for plan in map(space.counts_of, islice(annealing.candidates(), _MOST_CANDIDATES)):
        if search.holds(plan):
            trimmed = search.trim(plan)
            try_long_shots(search, effort, map(space.counts_of, annealing.long_shots()))
            return trimmed, space.cost(trimmed) >= _TRUSTED * space.cost(plan)
    return plan, False


def _follow_runs(search: Search[E], start: Counts, favourites: list[int], effort: Effort) -> None:
    """Grow a plan until it holds, and then improve it, with nothing but runs to go by."""
    space, is_mixed = search.space, len(search.space.choices) > 1
    search.grain = 1 + sum(start) // _COARSE if is_mixed else 1
    plans = (search.grow(tuple(map(min, start, within)), within, favourites) for within in _limits(space, favourites))
    if plan := next(filter(None, plans), None):
        plan = search.trim(plan)
        if is_mixed:
            Mixer(search, effort, space.limited_to([*favourites, *space.used_in(plan)])).improve()
    search.grain = 1


def _limits(space: PlanSpace, favourites: list[int]) -> Iterator[Counts]:
    """Yield maximum counts for all groups, then for each alone: one group's nodes may keep another's from helping."""
    yield space.most
    for group in favourites if len(space.choices) > 1 else ():
        if group in space.choices:
            yield space.limited_to([group])
