"""Reading a failed run: how far it is from holding, and which nodes to add."""

import math
from collections import Counter
from fractions import Fraction

from simulator.emulators.prediction.demand import Demand
from simulator.emulators.prediction.judge import Unmet, Verdict
from simulator.emulators.prediction.measure import Limit
from simulator.emulators.prediction.offer import Counts, Offer
from simulator.emulators.prediction.spares import Opening
from simulator.emulators.request import Request


class Growth:
    def __init__(self, offer: Offer, demand: Demand, request: Request) -> None:
        self._offer, self._demand, self._shares = offer, demand, request.max_utilization
        dearest = max(offer.prices) or 1.0
        self._weights = [max(price / dearest, 1e-6) for price in offer.prices]

    def distance(self, verdict: Verdict) -> float:
        """Roughly what the missing room is worth, in nodes of the dearest group. Zero only for a plan that holds."""
        offer, weights = self._offer, self._weights
        worth = 0.0
        for each in verdict.unmet:
            parts = (weights[group] * max(self._parts(each, group).values(), default=1.0) for group in offer.groups)
            worth += each.count * min(1.0, *parts)
        for resource, excess in verdict.overused.items():
            worth += min((weights[g] * nodes for g, nodes in self._to_dilute(resource, excess).items()), default=1.0)
        return worth

    def step(self, verdict: Verdict, haste: float, within: Counts) -> Counts:
        """The nodes to add: `haste` times as many as would just hold what is missing. All zero if none would help."""
        offer = self._offer
        open_groups = [group for group in offer.groups if verdict.counts[group] < within[group]]
        needed = [Counter[Limit | str]() for _ in offer.groups]
        at_least = [0] * len(offer.groups)
        for each in verdict.unmet:
            if choice := self._best_taker(verdict, each, open_groups):
                group, opening = choice
                parts = self._parts(each, group)
                needed[group].update({limit: each.count * part / opening.share for limit, part in parts.items()})
                at_least[group] = max(at_least[group], opening.after)
        for resource, excess in verdict.overused.items():
            if nodes := {g: n for g, n in self._to_dilute(resource, excess).items() if g in open_groups}:
                group = min(nodes, key=lambda each: self._weights[each] * nodes[each])
                at_least[group] = max(at_least[group], math.ceil(nodes[group]))
        return tuple(
            max(math.ceil(haste * max(sums.values(), default=0) - 1e-9), least, int(haste) if least else 0)
            for sums, least in zip(needed, at_least, strict=True)
        )

    def _best_taker(self, verdict: Verdict, unmet: Unmet, groups: list[int]) -> tuple[int, Opening] | None:
        if (pod := unmet.placeable) is None:
            return None
        # A few pods need a whole node all the same, and then the cheapest that takes them is the best.
        nodes = {group: max(1.0, unmet.count * max(self._parts(unmet, group).values(), default=0)) for group in groups}
        if len(verdict.unmet) > 1:
            nodes = {group: max(self._parts(unmet, group).values(), default=1.0) for group in groups}
        for group in sorted(groups, key=lambda group: self._weights[group] * nodes[group]):
            if opening := verdict.spares.opening(pod, group):
                return group, opening
        return None

    def _parts(self, unmet: Unmet, group: int) -> dict[Limit, float]:
        """The part of an empty node of the group that one such pod takes."""
        demand = self._demand
        samples = demand.census.sample_positions(group)
        size = demand.measure.size(unmet.pod) if unmet.pod else {}
        rooms = {limit: float(demand.free(limit)[samples.start : samples.stop].max()) for limit in size}
        return {limit: each / max(rooms[limit], each) for limit, each in size.items()}

    def _to_dilute(self, resource: str, excess: Fraction) -> dict[int, float]:
        """For each group that can, how many of its nodes would bring the resource's use down to its limit."""
        use, share = self._demand.usage[resource], self._shares[resource]
        gains = {
            group: max(
                share * use.allocatable[n] - use.requested[n] for n in self._demand.census.sample_positions(group)
            )
            for group in self._offer.groups
        }
        return {group: float(excess) / gain for group, gain in gains.items() if gain > 0}
