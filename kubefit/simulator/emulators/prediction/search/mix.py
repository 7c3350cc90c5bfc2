"""Looks for cheaper proportions between the node groups, by runs alone.

The bound's own mix is seldom the best, because the room that the scheduler wastes depends on the mix. So part of one
group is taken out, and its cost is spent on the others: first on those that the failed runs lack, then on each in
turn. The parts get smaller as the search goes on.
"""

import math
from typing import Generic

from kubefit.simulator.emulators.prediction.effort import Effort
from kubefit.simulator.emulators.prediction.plans import Counts, changed
from kubefit.simulator.emulators.prediction.search.counts import HASTE, Search
from kubefit.simulator.emulators.prediction.search.protocols import E

_MOST_EFFORT = 800_000
_MOST_RUNS = 150
_FINENESS = 8
_HEADWAY = 0.8
"""A repair goes on only while each step leaves at most this part of what was missing."""
_SAVING = 0.1
"""The part of one group's cost that is saved, and not spent, when its nodes are replaced."""


class Mixer(Generic[E]):
    """A local search that makes the best plan cheaper by replacing nodes of one group with those of others."""

    def __init__(self, search: Search[E], effort: Effort, within: Counts) -> None:
        self._search, self._space, self._effort = search, search.space, effort
        self._within = within
        self._most_effort = effort.spent + _MOST_EFFORT
        self._most_runs = len(search.distances) + _MOST_RUNS

    @property
    def _best(self) -> Counts:
        assert self._search.best is not None
        return self._search.best.counts

    def improve(self) -> None:
        space, part = self._space, 0.5
        while self._worth_going_on():
            before = self._best
            for group in sorted(space.used_in(before), key=lambda group: -space.prices[group] * before[group]):
                while self._worth_going_on() and self._replace(group, part):
                    pass
            if self._best == before:
                if max(before) * part <= 1:
                    return
                part /= 2

    def _worth_going_on(self) -> bool:
        within_budget = self._effort.spent < self._most_effort and len(self._search.distances) < self._most_runs
        return within_budget and self._search.lowest_cost > self._search.bound.cheapest.value

    def _replace(self, group: int, part: float) -> bool:
        """Take out this part of the group's nodes, and return whether that led to a cheaper plan."""
        search, space, best = self._search, self._space, self._best
        taken = math.ceil((best[group] - space.least[group]) * part)
        if not taken or not space.prices[group]:
            return False
        fewer, money = changed(best, group, -taken), taken * space.prices[group] * (1 - _SAVING)
        within = changed(self._within, group, fewer[group] - self._within[group])
        start, ceiling = search.bound.completed(fewer, within), space.cost(fewer) + money
        if start is None or space.cost(start) > ceiling:
            return False
        plan = self._repair(start, within, ceiling) or self._swap(fewer, within, money)
        if plan:
            search.narrow(fewer, plan, max(search.grain, (sum(plan) - sum(fewer)) // _FINENESS))
        return plan is not None

    def _repair(self, counts: Counts, within: Counts, ceiling: float) -> Counts | None:
        """Add what the failed runs ask for, for as long as that helps and the cost stays under the ceiling."""
        search, space = self._search, self._space
        haste, distance = 1.0, math.inf
        while counts not in search.distances:
            evaluation = search.run(counts)
            if evaluation.holds or search.distances[counts] > distance * _HEADWAY:
                break
            step, distance = search.evaluator.step(evaluation, haste, within), search.distances[counts]
            affordable = min(1.0, (ceiling - space.cost(counts)) / (space.cost(step) or 1))
            if affordable < 1 / (2 * haste):
                break
            counts = search.moved(counts, tuple(int(count * affordable) for count in step), within)
            haste *= HASTE
        return counts if search.holds(counts) else None

    def _swap(self, counts: Counts, within: Counts, money: float) -> Counts | None:
        """Spend all the money on one group."""
        search, space = self._search, self._space
        for group in space.groups:
            if counts[group] < within[group] and space.prices[group] and self._worth_going_on():
                plan = space.clipped(changed(counts, group, int(money / space.prices[group])))
                if search.holds(plan):
                    return plan
        return None
