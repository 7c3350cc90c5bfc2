"""Demand and room, merged until a solver is quick with them. Every merge only makes packing easier."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from scheduling.arrays import Floats, Ints
from scheduling.objects.node import ZONE
from simulator.emulators.prediction.demand import Demand, PodClass
from simulator.emulators.prediction.measure import Size

_MOST_POOLS = 48
_MOST_FLOWS = 4000


@dataclass
class Pool:
    """Existing nodes of one zone that are taken together, or the added nodes that one sample stands for."""

    nodes: Ints
    zone: int
    """A code of the zone label."""
    sample: int | None = None


@dataclass
class Batch:
    """Kinds that are taken together, at a size that none of them is under."""

    size: Size
    count: int
    most_in_a_zone: int
    outlives_node: bool
    copies: Floats
    """By pool, the most that it takes: in all, or on each added node."""


def pools_of(demand: Demand) -> list[Pool]:
    """Existing nodes are told apart by their room and by who may use them, as far as the count of pools allows."""
    existing, nodes = demand.dry_run.existing, demand.cluster.nodes
    zones = nodes.label(ZONE).codes
    labels = zones[:existing]
    masks = {id(kind.reach): kind.reach for kind in sorted(demand.kinds, key=lambda kind: -kind.count)}
    rooms = (demand.free(limit) for limit in demand.limits if not limit.is_exclusive)
    for column in (*list(masks.values())[: _MOST_POOLS * 4], *rooms) if existing else ():
        values = np.unique(column[:existing], return_inverse=True)[1]
        finer = np.unique(labels * (existing + 1) + values, return_inverse=True)[1]
        if finer.max() < _MOST_POOLS:
            labels = finer
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    pools = [Pool(each, int(zones[each[0]])) for each in members]
    return pools + [Pool(np.array([node]), int(zones[node]), node) for node in range(existing, len(nodes))]


def batches_of(demand: Demand, pools: Sequence[Pool], models: int) -> list[Batch]:
    """Exact while there are few kinds. Past that, sizes are rounded down further and further."""
    pool_of = np.zeros(len(demand.cluster.nodes), dtype=np.int64)
    for index, pool in enumerate(pools):
        pool_of[pool.nodes] = index
    reached = {
        key: np.bincount(pool_of[mask], minlength=len(pools)) > 0
        for key, mask in {id(kind.reach): kind.reach for kind in demand.kinds}.items()
    }
    sets: dict[Hashable, tuple[Size, list[PodClass]]] = {}
    for bits, exclusive in _precisions():
        sets = {}
        for kind in demand.kinds:
            size = _rounded(kind.size, bits, exclusive)
            key = tuple(size.items()), reached[id(kind.reach)].tobytes(), kind.most_in_a_zone < kind.count
            sets.setdefault((key, kind.outlives_node), (size, []))[1].append(kind)
        if len(sets) * len(pools) * models <= _MOST_FLOWS:
            break
    return [_batch(size, kinds, demand, pool_of, len(pools)) for size, kinds in sets.values()]


def _precisions() -> Iterator[tuple[int, bool]]:
    yield from ((64, True), (64, False))
    yield from ((bits, False) for bits in (6, 4, 3, 2, 1, 0))


def _rounded(size: Size, bits: int, exclusive: bool) -> Size:
    kept = ((limit, each) for limit, each in size.items() if exclusive or not limit.is_exclusive)
    shifts = ((limit, each, max(0, each.bit_length() - bits)) for limit, each in kept)
    return {limit: each >> shift << shift for limit, each, shift in shifts if bits}


def _batch(size: Size, kinds: list[PodClass], demand: Demand, pool_of: Ints, pools: int) -> Batch:
    count = sum(kind.count for kind in kinds)
    # Kinds keep their own sizes here, so that rounding never lets a pod onto a node that is too small for it.
    by_node = np.zeros(len(pool_of))
    for kind in kinds:
        by_node += _copies(kind.size, kind.count, demand) * kind.reach
    by_node = np.minimum(by_node, _copies(size, count, demand))
    copies = np.minimum(np.bincount(pool_of, by_node, minlength=pools), count).astype(np.float64)
    return Batch(size, count, sum(kind.most_in_a_zone for kind in kinds), kinds[0].outlives_node, copies)


def _copies(size: Size, count: int, demand: Demand) -> Floats | float:
    """By node, how many such pods it has room for."""
    copies: Floats | float = float(count)
    for limit, each in size.items():
        copies = np.minimum(copies, np.floor(demand.free(limit) / each))
    return copies
