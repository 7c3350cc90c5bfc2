"""Estimates how far a failed plan is from holding, and which nodes to add."""

import math
from collections import Counter
from fractions import Fraction

from simulator.emulators.prediction.bound.demand import Demand
from simulator.emulators.prediction.bound.measure import Limit
from simulator.emulators.prediction.evaluate import PlanEvaluation, Unmet
from simulator.emulators.prediction.evaluate.spares import Opening
from simulator.emulators.prediction.options import Counts, NodeGroupOptions
from simulator.schema.questions import PredictionRequest


class Growth:
    """An estimator of the nodes that a failed plan lacks."""

    def __init__(self, options: NodeGroupOptions, demand: Demand, request: PredictionRequest) -> None:
        self._options, self._demand, self._shares = options, demand, request.max_utilization
        highest_price = max(options.prices) or 1.0
        self._weights = [max(price / highest_price, 1e-6) for price in options.prices]

    def distance(self, evaluation: PlanEvaluation) -> float:
        """Estimate the missing room, in nodes of the most expensive group. It is zero only if the plan holds."""
        options, weights = self._options, self._weights
        worth = 0.0
        for unmet in evaluation.unmet:
            parts = (weights[group] * max(self._parts(unmet, group).values(), default=1.0) for group in options.groups)
            worth += unmet.count * min(1.0, *parts)
        for resource, excess in evaluation.overused.items():
            worth += min((weights[g] * nodes for g, nodes in self._to_dilute(resource, excess).items()), default=1.0)
        return worth

    def step(self, evaluation: PlanEvaluation, haste: float, within: Counts) -> Counts:
        """Return the nodes to add: `haste` times those that would just hold what is missing, or none if none help."""
        options = self._options
        open_groups = [group for group in options.groups if evaluation.counts[group] < within[group]]
        needed = [Counter[Limit | str]() for _ in options.groups]
        at_least = [0] * len(options.groups)
        for unmet in evaluation.unmet:
            if choice := self._best_taker(evaluation, unmet, open_groups):
                group, opening = choice
                parts = self._parts(unmet, group)
                needed[group].update({limit: unmet.count * part / opening.share for limit, part in parts.items()})
                at_least[group] = max(at_least[group], opening.after)
        for resource, excess in evaluation.overused.items():
            if nodes := {g: n for g, n in self._to_dilute(resource, excess).items() if g in open_groups}:
                group = min(nodes, key=lambda g: self._weights[g] * nodes[g])
                at_least[group] = max(at_least[group], math.ceil(nodes[group]))
        return tuple(
            max(math.ceil(haste * max(sums.values(), default=0) - 1e-9), least, int(haste) if least else 0)
            for sums, least in zip(needed, at_least, strict=True)
        )

    def _best_taker(self, evaluation: PlanEvaluation, unmet: Unmet, groups: list[int]) -> tuple[int, Opening] | None:
        if (pod := unmet.placeable) is None:
            return None
        # A few pods need a whole node all the same, and then the cheapest that takes them is the best.
        nodes = {group: max(1.0, unmet.count * max(self._parts(unmet, group).values(), default=0)) for group in groups}
        if len(evaluation.unmet) > 1:
            nodes = {group: max(self._parts(unmet, group).values(), default=1.0) for group in groups}
        for group in sorted(groups, key=lambda group: self._weights[group] * nodes[group]):
            if opening := evaluation.spares.opening(pod, group):
                return group, opening
        return None

    def _parts(self, unmet: Unmet, group: int) -> dict[Limit, float]:
        """Return, by limit, the fraction of an empty node of the group that one such pod takes."""
        demand = self._demand
        samples = demand.dry_run.sample_positions(group)
        size = demand.measure.size(unmet.pod) if unmet.pod else {}
        rooms = {limit: float(demand.free(limit)[samples.start : samples.stop].max()) for limit in size}
        return {limit: amount / max(rooms[limit], amount) for limit, amount in size.items()}

    def _to_dilute(self, resource: str, excess: Fraction) -> dict[int, float]:
        """Return, for each group that can, how many of its nodes bring the resource's use down to its limit."""
        use, share = self._demand.usage[resource], self._shares[resource]
        gains = {
            group: max(
                share * use.allocatable[n] - use.requested[n] for n in self._demand.dry_run.sample_positions(group)
            )
            for group in self._options.groups
        }
        return {group: float(excess) / gain for group, gain in gains.items() if gain > 0}
