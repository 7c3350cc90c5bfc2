"""Finds the groups that are no use beside another, which offers all that they do at no higher price."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from kubefit.scheduling.arrays import Floats
from kubefit.scheduling.objects.node import ZONE
from kubefit.simulator.emulators.prediction.bound.demand import Demand
from kubefit.simulator.emulators.prediction.bound.totals import Total
from kubefit.simulator.emulators.prediction.plans import PlanSpace

_MARGIN = 3
"""How many times the fewest nodes that could hold all pods a group must allow, for its `max` not to matter."""


def dominance(demand: Demand, space: PlanSpace, totals: Sequence[Total]) -> dict[int, list[int]]:
    """Return the groups that no other dominates, each with those that it stands for, itself first."""
    masks = {id(pod_class.feasible): pod_class.feasible for pod_class in demand.pod_classes}
    rows = [*map(demand.free, demand.limits), *(total.supply for total in totals), *masks.values(), ~demand.closed]
    existing, zones = demand.dry_run.existing, demand.cluster.nodes.label(ZONE).codes
    distinct = {row[existing:].tobytes(): row for row in rows}
    merits = np.array(list(distinct.values()), dtype=np.float64).T
    comparable: dict[Hashable, dict[int, Floats]] = {}
    too_large = space.stopped_at(space.least)
    for group in space.groups:
        samples = demand.dry_run.sample_positions(group)
        key = group if demand.named[group] else zones[samples.start : samples.stop].tobytes()
        thrift = {index: -own.usage[group] for index, own in enumerate(space.shared_limits) if group in own.usage}
        if space.most[group] and (space.least[group] or group not in too_large):
            own_merits = np.append(merits[samples.start : samples.stop], [*thrift.values()])
            comparable.setdefault((key, *thrift), {})[group] = own_merits
    enough = np.minimum(_MARGIN * _nodes_to_supply(demand, totals), space.room)
    members: dict[int, list[int]] = {}
    for own in comparable.values():
        members |= _among(own, space, enough)
    return dict(sorted(members.items()))


def _among(merits: dict[int, Floats], space: PlanSpace, enough: Floats) -> dict[int, list[int]]:
    # In this order, a group comes after all that dominate it.
    order = sorted(merits, key=lambda group: (space.prices[group], (-merits[group]).tolist()))
    members: dict[int, list[int]] = {}
    kept: list[int] = []
    table = np.empty((len(order), len(merits[order[0]])))
    for group in order:
        better = [kept[row] for row in np.flatnonzero((table[: len(kept)] >= merits[group]).all(axis=1))]
        if not space.least[group] and sum(space.most[other] for other in better) >= enough[group]:
            members[better[-1]].append(group)
        else:
            table[len(kept)], members[group] = merits[group], [group]
            kept.append(group)
    return members


def _nodes_to_supply(demand: Demand, totals: Sequence[Total]) -> Floats:
    """Return, by group, how many of its nodes would supply every total that they add to."""
    nodes = np.ones(len(demand.dry_run.samples))
    for total in totals:
        supply = demand.dry_run.best_by_group(total.supply)
        nodes = np.maximum(nodes, total.needed / np.where(supply > 0, supply, math.inf))
    return np.ceil(nodes)
