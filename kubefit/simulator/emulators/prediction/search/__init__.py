"""Sets the order in which a prediction looks for its plan. It sees the rest of the prediction through `protocols`."""

import math
from collections.abc import Callable, Iterator
from itertools import islice

from kubefit.simulator.emulators.prediction.effort import Effort
from kubefit.simulator.emulators.prediction.plans import FEW_GROUPS, Counts, PlanSpace
from kubefit.simulator.emulators.prediction.search.annealing import Annealing
from kubefit.simulator.emulators.prediction.search.counts import Search
from kubefit.simulator.emulators.prediction.search.mix import Mixer
from kubefit.simulator.emulators.prediction.search.protocols import E, Estimator
from kubefit.simulator.emulators.prediction.search.shortlist import LONGEST, shortlist_of
from kubefit.simulator.emulators.prediction.search.sweep import sweep, try_long_shots

__all__ = ["Search", "find_plan"]

_COARSE = 100
"""While the mix may still change, a plan is only found to within one part in this many."""
_FEW_PODS = 300
"""With fewer pods than this and few groups, runs are so quick that estimates would not pay."""
_CLOSE_ENOUGH = 0.01
"""With few groups, a plan that is this part above the bound is not worth the time of estimates."""
_MOST_CANDIDATES = 12
_TRUSTED = 0.98
"""If trimming leaves less of a candidate's cost than this, the estimates have missed something."""


def find_plan(search: Search[E], estimator: Callable[[], Estimator], pods: int, effort: Effort) -> None:
    """Search for a plan, and leave it in `search.best` or, if there is none, the reason in `search.nearest`.

    `estimator` is only called if estimates are needed. `pods` is how many there are to place.
    """
    space, floor = search.space, search.bound.cheapest
    assert not math.isinf(floor.value)
    start = floor.counts or space.least
    shortlist = shortlist_of(space, search.bound.premiums, pods) if len(space.choices) > 1 else {}
    can_estimate = bool(shortlist and pods and space.cost(start))

    def annealing() -> Annealing:
        return Annealing(space, estimator(), shortlist, pods, effort.tick)

    if space.is_catalogue:
        favourites = list(shortlist)[:FEW_GROUPS]
        # The bound's own plan often holds for a few pods, and then there is nothing to estimate.
        is_settled = can_estimate and pods < _FEW_PODS and search.holds(start) and _is_within(search, 0)
        if can_estimate and not is_settled:
            start, is_settled = _follow_estimates(search, annealing(), start, effort)
        if not is_settled:
            _follow_runs(search, start, favourites, effort)
        choices = [space.choices, sorted(shortlist), sorted(favourites)]
    else:
        # Runs alone can cover a few groups, and they find plans that the estimates misjudge.
        _follow_runs(search, start, list(space.groups), effort)
        if can_estimate and pods >= _FEW_PODS and not _is_within(search, _CLOSE_ENOUGH):
            _improve_by_estimates(search, annealing(), start)
        choices = [space.choices]
    search.confirm()
    sweep(search, effort, (groups for groups in choices if len(groups) <= LONGEST))
    search.confirm()


def _is_within(search: Search[E], part: float) -> bool:
    """Return whether the best plan costs at most this part more than the bound."""
    return search.lowest_cost <= search.bound.cheapest.value * (1 + part)


def _follow_estimates(search: Search[E], annealing: Annealing, start: Counts, effort: Effort) -> tuple[Counts, bool]:
    """Schedule the plans that are estimated to hold. Return the last one, and whether the estimates were borne out."""
    space = search.space
    plan = space.counts_of(annealing.run(space.mix_of(start), search.bound.cheapest.value))
    for plan in map(space.counts_of, islice(annealing.candidates(math.inf), _MOST_CANDIDATES)):
        if search.holds(plan):
            trimmed = search.trim(plan)
            try_long_shots(search, effort, map(space.counts_of, annealing.long_shots()))
            return trimmed, space.cost(trimmed) >= _TRUSTED * space.cost(plan)
    return plan, False


def _improve_by_estimates(search: Search[E], annealing: Annealing, start: Counts) -> None:
    """Schedule the plans that are estimated to hold and cost less than the best, until one holds."""
    space = search.space
    annealing.run(space.mix_of(start), search.bound.cheapest.value)
    for plan in islice(annealing.candidates(search.lowest_cost), _MOST_CANDIDATES):
        if search.holds(space.counts_of(plan)):
            return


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
