"""Chooses the groups that are worth trying, from what each would add to the cheapest fractional mix."""

import math
from collections.abc import Mapping

from kubefit.simulator.emulators.prediction.plans import FEW_GROUPS, PlanSpace

Shortlist = dict[int, float]
"""Groups, the most promising first, each with the relative odds of being tried."""

_USUAL_PREMIUM = 0.04
_PODS_IN_DOUBT = 5
"""With few pods, a node of just the right size is worth a premium of about this many pods' part of the cost."""
_REACH = 3
LONGEST = 48


def shortlist_of(space: PlanSpace, premiums: Mapping[int, float], pods: int) -> Shortlist:
    """Return the groups whose premium is a small part of their price, and at least a few."""
    usual = _USUAL_PREMIUM + _PODS_IN_DOUBT / max(pods, 1)
    ratios = {
        group: round(premium / (space.prices[group] or 1) / usual, 6)
        for group, premium in premiums.items()
        if space.least[group] < space.most[group]
    }
    ranked = sorted(ratios, key=lambda group: (ratios[group], -space.prices[group]))[:LONGEST]
    return {
        group: math.exp(-min(ratios[group], _REACH))
        for place, group in enumerate(ranked)
        if place < FEW_GROUPS or ratios[group] < _REACH
    }
