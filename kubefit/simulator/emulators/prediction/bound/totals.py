"""States the room that the added nodes must have in total, wherever each pod goes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from kubefit.scheduling.arrays import Floats
from kubefit.simulator.emulators.prediction.bound.demand import Demand

_MOST_LOSSES = 8


class NodeLoss(NamedTuple):
    """A set of nodes whose loss a plan must survive."""

    existing: Sequence[int] = ()
    samples: frozenset[int] = frozenset()
    """Sample nodes. All the added nodes that they stand for are lost."""
    one_of: int | None = None
    """A sample node. One of the added nodes that it stands for is lost."""


class Total(NamedTuple):
    """An amount that the added nodes must supply between them."""

    supply: Floats
    """By position, what one node like that sample supplies."""
    needed: float


def losses_of(demand: Demand, groups: Sequence[int]) -> list[NodeLoss]:
    """Return some of the losses that a plan must survive. Single added nodes are taken from these groups."""
    return list(islice(_losses(demand, groups), _MOST_LOSSES))


def _losses(demand: Demand, groups: Sequence[int]) -> Iterator[NodeLoss]:
    existing = demand.dry_run.existing
    if demand.conditions.survive == "zone":
        zones = [node.zone for node in demand.cluster.nodes.nodes]
        for zone in filter(None, dict.fromkeys(zones)):
            members = [node for node, node_zone in enumerate(zones) if node_zone == zone]
            yield NodeLoss([n for n in members if n < existing], frozenset(n for n in members if n >= existing))
    elif demand.conditions.survive == "node":
        # Any node would do for a bound. The largest make it tight.
        for row in demand.cluster.nodes.allocatable[:2] if existing else ():
            yield NodeLoss([int(row[:existing].argmax())])
        yield from (NodeLoss(one_of=demand.dry_run.sample_positions(group)[0]) for group in groups)


def room_totals(demand: Demand, loss: NodeLoss | None) -> Iterator[Total]:
    """Yield the room for each limit, at exact pod sizes and with the pods that a loss displaces."""
    totals = demand.displaced_from(loss.existing) if loss else Counter()
    for pod_class in demand.pod_classes:
        if pod_class.outlives_node or not loss:
            totals.update({limit: amount * pod_class.count for limit, amount in pod_class.size.items()})
    for limit, total in totals.items():
        if np.isfinite(free := demand.free(limit).copy()).all():
            free[[*loss.existing, *loss.samples] if loss else []] = 0
            yield Total(free, total - free[: demand.dry_run.existing].sum())


def headroom_totals(demand: Demand) -> Iterator[Total]:
    """Yield the allocatable amounts that keep each resource within `maxUtilization`."""
    for resource, share in demand.conditions.max_utilization.items():
        if use := demand.usage.get(resource):
            spare = share * np.array(use.allocatable, dtype=np.float64) - np.array(use.requested, dtype=np.float64)
            yield Total(spare, demand.requested[resource] - spare[: demand.dry_run.existing].sum())
