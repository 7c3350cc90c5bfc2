"""Estimates how far a failed plan is from holding, and which nodes to add."""

import math
from collections import Counter, defaultdict
from fractions import Fraction

import numpy as np

from kubefit.scheduling.arrays import Floats, Mask
from kubefit.simulator.emulators.prediction.bound.demand import Demand
from kubefit.simulator.emulators.prediction.evaluate.evaluation import PlanEvaluation, Unmet
from kubefit.simulator.emulators.prediction.evaluate.spares import Opening
from kubefit.simulator.emulators.prediction.evaluate.takers import parts_of_a_node
from kubefit.simulator.emulators.prediction.options import NodeGroupOptions
from kubefit.simulator.emulators.prediction.plans import Counts
from kubefit.simulator.simulation.measure import Limit


class Growth:
    """An estimator of the nodes that a failed plan lacks."""

    def __init__(self, options: NodeGroupOptions, demand: Demand) -> None:
        self._options, self._demand = options, demand
        self._weights = (np.array(options.prices) / (max(options.prices) or 1.0)).clip(1e-6)

    def distance(self, evaluation: PlanEvaluation) -> float:
        """Estimate the missing room, in nodes of the most expensive group. It is zero only if the plan holds."""
        worth = sum(unmet.count * (self._weights * self._largest_part(unmet)).min() for unmet in evaluation.unmet)
        for resource, excess in evaluation.overused.items():
            cheapest = (self._weights * self._to_dilute(resource, excess)).min()
            worth += cheapest if math.isfinite(cheapest) else 1.0
        return float(worth)

    def step(self, evaluation: PlanEvaluation, haste: float, within: Counts) -> Counts:
        """Return the nodes to add: `haste` times those that would just hold what is missing, or none if none help."""
        is_open = np.less(evaluation.counts, within)
        is_open[[*self._options.stopped_at(evaluation.counts)]] = False
        needed: defaultdict[int, Counter[Limit]] = defaultdict(Counter)
        at_least: Counter[int] = Counter()
        for unmet in evaluation.unmet:
            if choice := self._best_taker(evaluation, unmet, is_open):
                group, opening = choice
                parts = self._parts(unmet).items()
                needed[group].update({limit: unmet.count * part[group] / opening.share for limit, part in parts})
                at_least[group] = max(at_least[group], opening.after)
        for resource, excess in evaluation.overused.items():
            nodes = np.where(is_open, self._to_dilute(resource, excess), math.inf)
            group = int((self._weights * nodes).argmin())
            if math.isfinite(nodes[group]):
                at_least[group] = max(at_least[group], math.ceil(nodes[group]))
        added = {
            group: max(math.ceil(haste * max(needed[group].values(), default=0) - 1e-9), least, int(haste))
            for group, least in at_least.items()
        }
        return tuple(added.get(group, 0) for group in self._options.groups)

    def _best_taker(self, evaluation: PlanEvaluation, unmet: Unmet, is_open: Mask) -> tuple[int, Opening] | None:
        if (pod := unmet.placeable) is None:
            return None
        nodes = self._largest_part(unmet)
        if len(evaluation.unmet) == 1:
            # A few pods need a whole node all the same, and then the cheapest that takes them is the best.
            nodes = (unmet.count * nodes).clip(1)
        by_cost = (self._weights * nodes).argsort(kind="stable")
        for group in evaluation.spares.groups_for(pod, by_cost[is_open[by_cost]].tolist()):
            if opening := evaluation.spares.opening(pod, group):
                return group, opening
        return None

    def _parts(self, unmet: Unmet) -> dict[Limit, Floats]:
        parts = parts_of_a_node(unmet.pod, self._demand) if unmet.pod else {}
        return {limit: part.clip(max=1) for limit, part in parts.items()}

    def _largest_part(self, unmet: Unmet) -> Floats:
        """Return, by group, the part of an empty node that one such pod takes."""
        largest: Floats = np.max(list(self._parts(unmet).values()) or [np.ones(len(self._weights))], axis=0)
        return largest

    def _to_dilute(self, resource: str, excess: Fraction) -> Floats:
        """Return, by group, how many of its nodes bring the resource's use down to its limit. It may be infinite."""
        demand = self._demand
        use, share = demand.usage[resource], demand.conditions.max_utilization[resource]
        gains = demand.dry_run.best_by_group(share * np.array(use.allocatable) - np.array(use.requested))
        return np.where(gains > 0, float(excess) / gains.clip(1e-9), math.inf)
