"""Finds a plan that holds, and takes out every node that it can do without.

More nodes can make things worse: a new zone or switch is one more domain to spread over, and the scheduler's choices
shift with every node. So estimates and bisection only choose what to try. Nothing counts until it has been simulated.
"""

import math
from collections.abc import Collection, Iterator
from typing import Generic

from kubefit.simulator.emulators.prediction.plans import Counts, PlanSpace, changed
from kubefit.simulator.emulators.prediction.search.protocols import E, Evaluator, LowerBound

_MOST_BLIND_STEPS = 2
_RUNS_TO_SHOW_OBSTACLE = 4
HASTE = 1.6
"""How much longer each step is than the estimate, for every step before it that fell short."""


class Search(Generic[E]):
    """The search for the cheapest plan, with a record of every plan that it has simulated."""

    def __init__(self, space: PlanSpace, bound: LowerBound, evaluator: Evaluator[E]) -> None:
        self.space, self.bound, self.evaluator = space, bound, evaluator
        self.best: E | None = None
        """The cheapest plan that has held."""
        self.nearest: E | None = None
        """The failed plan that best explains the failure, kept until a plan holds."""
        self.distances: dict[Counts, float] = {}
        """Every plan that has been run, with how far it was from holding."""
        self.grain = 1
        """The smallest difference in nodes that is worth a run at this stage."""

    @property
    def lowest_cost(self) -> float:
        """Return the cost of the best plan, which is infinite until one has held."""
        return self.space.cost(self.best.counts) if self.best else math.inf

    def distance(self, counts: Counts) -> float:
        """Return how far the plan is from holding. It is infinite, with no run, if the bound rules the plan out."""
        if counts not in self.distances:
            if not self.space.allows(counts) or not self.bound.admits(counts):
                return math.inf
            self.run(counts)
        return self.distances[counts]

    def holds(self, counts: Counts) -> bool:
        return not self.distance(counts)

    def grow(self, counts: Counts, within: Counts, favourites: Collection[int]) -> Counts | None:
        """Add nodes until the plan holds, and go back to the first point on the last step at which it does.

        Where the runs do not show what to add, the favourites and the groups in use are doubled.
        """
        failed, haste, blind_steps, closest = None, 1.0, 0, math.inf
        while self.distances.get(counts, 1) and not (evaluation := self.run(counts)).holds:
            step = self.evaluator.step(evaluation, haste, within)
            further = self.moved(counts, step, within)
            blind_steps = 0 if self.distances[counts] < closest else blind_steps
            closest = min(closest, self.distances[counts])
            if further == counts:
                # No new node would take what is missing, but one might take the pods that are in its way.
                blind_steps += 1
                doubled = (
                    max(count, self.evaluator.nodes_for_every_zone(group, count)) if count or group in favourites else 0
                    for group, count in enumerate(counts)
                )
                further = self.moved(counts, tuple(doubled), within)
            if further == counts or blind_steps > _MOST_BLIND_STEPS:
                return None
            failed, counts, haste = counts, further, haste * HASTE
        return counts if failed is None else self.narrow(failed, counts)

    def show_obstacle(self, counts: Counts) -> None:
        """Where no plan exists, place all that can be placed, so that the report names only pods that never fit."""
        for attempt in range(1, _RUNS_TO_SHOW_OBSTACLE + 1):
            step = self.evaluator.step(self.run(counts), HASTE**attempt, self.space.most)
            if (counts := self.moved(counts, step, self.space.most)) in self.distances:
                return

    def narrow(self, failing: Counts, holding: Counts, grain: int | None = None) -> Counts:
        """Bisect between two plans, of which the second has all the nodes of the first."""
        while sum(holding) - sum(failing) > (grain or self.grain):
            middle = _between(failing, holding)
            failing, holding = (failing, middle) if self.holds(middle) else (middle, holding)
        return holding

    def trim(self, counts: Counts) -> Counts:
        """Take nodes out of a plan that holds, the most expensive first, until no single one can go."""
        while True:
            before = counts
            for group in sorted(self.space.used_in(counts), key=lambda group: -self.space.prices[group]):
                counts = self._trim_group(counts, group)
            if counts == before:
                return counts

    def confirm(self) -> None:
        """Run the best plan without each single node, even where the bound says that there is no need."""
        while self.best is not None:
            self.trim(self.best.counts)
            best = self.best
            for fewer in self._one_fewer(best.counts):
                if fewer not in self.distances and self.run(fewer).holds:
                    break
            if self.best is best:
                return

    def _one_fewer(self, counts: Counts) -> Iterator[Counts]:
        return filter(self.space.allows, (changed(counts, group, -1) for group in self.space.used_in(counts)))

    def _trim_group(self, counts: Counts, group: int) -> Counts:
        step = self.grain
        while step := min(step, counts[group] - self.space.least[group]):
            fewer = changed(counts, group, -step)
            if not self.holds(fewer):
                return self.narrow(fewer, counts)
            counts, step = fewer, step * 3
        return counts

    def moved(self, counts: Counts, step: Counts, within: Counts) -> Counts:
        return self.space.clipped((min(a + b, most) for a, b, most in zip(counts, step, within, strict=True)), counts)

    def run(self, counts: Counts) -> E:
        evaluation = self.evaluator.evaluate(counts)
        self.distances[counts] = distance = self.evaluator.distance(evaluation)
        if evaluation.holds:
            self.nearest = None
            if self.best is None or self.space.rank(counts) < self.space.rank(self.best.counts):
                self.best = evaluation
        elif self.best is None and (
            self.nearest is None
            or (evaluation.obscurity, distance) < (self.nearest.obscurity, self.distances[self.nearest.counts])
        ):
            self.nearest = evaluation
        return evaluation


def _between(low: Counts, high: Counts) -> Counts:
    """Return the plan halfway between two plans. Odd nodes are rounded up and down in turn."""
    middle, odd = [], 0
    for a, b in zip(low, high, strict=True):
        odd += (b - a) % 2
        middle.append((a + b + (odd + 1) % 2) // 2)
    return tuple(middle)
