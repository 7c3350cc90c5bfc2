"""Merges nodes into pools and pod classes into batches, to keep the solver quick. A merge only makes packing easier."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from scheduling.arrays import Floats, Ints
from scheduling.objects.node import ZONE
from simulator.emulators.prediction.bound.demand import Demand, PodClass
from simulator.emulators.prediction.bound.measure import Size

_MOST_POOLS = 48
_MOST_FLOWS = 4000


@dataclass
class Pool:
    """A set of nodes that the bound treats as one: existing nodes of a zone, or those that a sample stands for."""

    nodes: Ints
    zone: int
    """A code of the zone label."""
    sample: int | None = None


@dataclass
class Batch:
    """A set of pod classes that the bound treats as one, at a size that none of them is under."""

    size: Size
    count: int
    most_in_a_zone: int
    outlives_node: bool
    copies: Floats
    """The most pods of the batch that each pool takes: in all or, for added nodes, on each node."""


def pools_of(demand: Demand) -> list[Pool]:
    """Split existing nodes into pools by free room and by the pods that may use them, plus one pool per sample."""
    existing, nodes = demand.dry_run.existing, demand.cluster.nodes
    zones = nodes.label(ZONE).codes
    labels = zones[:existing]
    masks = {
        id(pod_class.feasible): pod_class.feasible
        for pod_class in sorted(demand.pod_classes, key=lambda pod_class: -pod_class.count)
    }
    rooms = (demand.free(limit) for limit in demand.limits if not limit.is_exclusive)
    for column in (*list(masks.values())[: _MOST_POOLS * 4], *rooms) if existing else ():
        values = np.unique(column[:existing], return_inverse=True)[1]
        finer = np.unique(labels * (existing + 1) + values, return_inverse=True)[1]
        if finer.max() < _MOST_POOLS:
            labels = finer
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    pools = [Pool(positions, int(zones[positions[0]])) for positions in members]
    return pools + [Pool(np.array([node]), int(zones[node]), node) for node in range(existing, len(nodes))]


def batches_of(demand: Demand, pools: Sequence[Pool], models: int) -> list[Batch]:
    """Merge pod classes into batches. Sizes are exact for few classes, and rounded down further for more."""
    pool_of = np.zeros(len(demand.cluster.nodes), dtype=np.int64)
    for index, pool in enumerate(pools):
        pool_of[pool.nodes] = index
    feasible_pools = {
        key: np.bincount(pool_of[mask], minlength=len(pools)) > 0
        for key, mask in {id(pod_class.feasible): pod_class.feasible for pod_class in demand.pod_classes}.items()
    }
    sets: dict[Hashable, tuple[Size, list[PodClass]]] = {}
    for bits, exclusive in _precisions():
        sets = {}
        for pod_class in demand.pod_classes:
            size = _rounded(pod_class.size, bits, exclusive)
            key = (
                tuple(size.items()),
                feasible_pools[id(pod_class.feasible)].tobytes(),
                pod_class.most_in_a_zone < pod_class.count,
            )
            sets.setdefault((key, pod_class.outlives_node), (size, []))[1].append(pod_class)
        if len(sets) * len(pools) * models <= _MOST_FLOWS:
            break
    return [_batch(size, pod_classes, demand, pool_of, len(pools)) for size, pod_classes in sets.values()]


def _precisions() -> Iterator[tuple[int, bool]]:
    yield from ((64, True), (64, False))
    yield from ((bits, False) for bits in (6, 4, 3, 2, 1, 0))


def _rounded(size: Size, bits: int, exclusive: bool) -> Size:
    kept = ((limit, amount) for limit, amount in size.items() if exclusive or not limit.is_exclusive)
    shifts = ((limit, amount, max(0, amount.bit_length() - bits)) for limit, amount in kept)
    return {limit: amount >> shift << shift for limit, amount, shift in shifts if bits}


def _batch(size: Size, pod_classes: list[PodClass], demand: Demand, pool_of: Ints, pools: int) -> Batch:
    count = sum(pod_class.count for pod_class in pod_classes)
    # Pod classes keep their own sizes here, so that rounding never lets a pod onto a node that is too small for it.
    by_node = np.zeros(len(pool_of))
    for pod_class in pod_classes:
        by_node += _copies(pod_class.size, pod_class.count, demand) * pod_class.feasible
    by_node = np.minimum(by_node, _copies(size, count, demand))
    copies = np.minimum(np.bincount(pool_of, by_node, minlength=pools), count).astype(np.float64)
    return Batch(
        size, count, sum(pod_class.most_in_a_zone for pod_class in pod_classes), pod_classes[0].outlives_node, copies
    )


def _copies(size: Size, count: int, demand: Demand) -> Floats | float:
    """Return how many pods of this size each node has room for."""
    copies: Floats | float = float(count)
    for limit, amount in size.items():
        copies = np.minimum(copies, np.floor(demand.free(limit) / amount))
    return copies
