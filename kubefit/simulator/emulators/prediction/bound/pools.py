"""Merges nodes into pools and pod classes into batches, to keep the solver quick. A merge only makes packing easier."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kubefit.scheduling.arrays import Floats, Ints
from kubefit.scheduling.objects.node import ZONE
from kubefit.scheduling.objects.quantity import CPU, MEMORY
from kubefit.scheduling.plugins.node_resources.fit import NodeResourcesFit
from kubefit.simulator.emulators.prediction.bound.demand import Demand, PodClass
from kubefit.simulator.simulation.measure import Limit, Size

_MOST_POOLS = 48
_MOST_FLOWS = 4000


@dataclass
class Pool:
    """A set of nodes that the bound treats as one: existing nodes of a zone, or those that some samples stand for."""

    nodes: Ints
    zone: int
    """A code of the zone label."""
    is_added: bool = False


@dataclass
class Batch:
    """A set of pod classes that the bound treats as one, at a size that none of them is under."""

    size: Size
    count: int
    most_in_a_zone: int
    outlives_node: bool
    copies: Floats
    """The most pods of the batch that each node takes, by position."""


def pools_of(demand: Demand, samples: Sequence[int], *, merged: bool) -> list[Pool]:
    """Split existing nodes into pools by free room and by the pods that may use them, and add the samples' pools.

    Each sample is a pool of its own. If `merged`, those of a zone are one that the same pods may use and that have
    much the same memory to a core.
    """
    existing, nodes = demand.dry_run.existing, demand.cluster.nodes
    zones = nodes.label(ZONE).codes
    by_count = sorted(demand.pod_classes, key=lambda pod_class: -pod_class.count)
    masks = list({id(pod_class.feasible): pod_class.feasible for pod_class in by_count}.values())[: _MOST_POOLS * 4]
    rooms = [demand.free(limit) for limit in demand.limits if not limit.is_exclusive]
    added = np.array(samples, dtype=np.int64)
    pools = [Pool(own, int(zones[own[0]])) for own in _split(np.arange(existing), zones, [*masks, *rooms], _MOST_POOLS)]
    sets = _split(added, zones, [_proportions(demand), *masks], 2 * _MOST_POOLS) if merged else list(added[:, None])
    return pools + [Pool(own, int(zones[own[0]]), is_added=True) for own in sets]


def _proportions(demand: Demand) -> Floats:
    """Return each node's free memory to a core, as the nearest power of two."""
    cpu, memory = (demand.free(Limit(NodeResourcesFit.name, name)).clip(1) for name in (CPU, MEMORY))
    powers: Floats = np.log2(memory / cpu).round()
    return powers


def _split(nodes: Ints, zones: NDArray[Any], columns: Sequence[NDArray[Any]], most: int) -> list[Ints]:
    """Split the nodes by zone, and by each of these columns that does not make too many sets."""
    labels = zones[nodes]
    for column in columns if len(nodes) else ():
        values = np.unique(column[nodes], return_inverse=True)[1]
        finer = np.unique(labels * (len(nodes) + 1) + values, return_inverse=True)[1]
        if finer.max() < most:
            labels = finer
    return [nodes[labels == label] for label in np.unique(labels)]


def batches_of(demand: Demand, pools: Sequence[Pool], models: int) -> list[Batch]:
    """Merge pod classes into batches. Sizes are exact for few classes, and rounded down further for more."""
    pool_of = np.full(len(demand.cluster.nodes), len(pools))
    for index, pool in enumerate(pools):
        pool_of[pool.nodes] = index
    feasible_pools = {
        key: np.bincount(pool_of[mask], minlength=len(pools))[: len(pools)] > 0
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
    return [_batch(size, pod_classes, demand) for size, pod_classes in sets.values()]


def _precisions() -> Iterator[tuple[int, bool]]:
    yield from ((64, True), (64, False))
    yield from ((bits, False) for bits in (6, 4, 3, 2, 1, 0))


def _rounded(size: Size, bits: int, exclusive: bool) -> Size:
    kept = ((limit, amount) for limit, amount in size.items() if exclusive or not limit.is_exclusive)
    shifts = ((limit, amount, max(0, amount.bit_length() - bits)) for limit, amount in kept)
    return {limit: amount >> shift << shift for limit, amount, shift in shifts if bits}


def _batch(size: Size, pod_classes: list[PodClass], demand: Demand) -> Batch:
    count = sum(pod_class.count for pod_class in pod_classes)
    # Pod classes keep their own sizes here, so that rounding never lets a pod onto a node that is too small for it.
    by_node = np.zeros(len(demand.cluster.nodes))
    for pod_class in pod_classes:
        by_node += _copies(pod_class.size, pod_class.count, demand) * pod_class.feasible
    copies = np.minimum(by_node, _copies(size, count, demand))
    return Batch(
        size, count, sum(pod_class.most_in_a_zone for pod_class in pod_classes), pod_classes[0].outlives_node, copies
    )


def _copies(size: Size, count: int, demand: Demand) -> Floats | float:
    """Return how many pods of this size each node has room for."""
    copies: Floats | float = float(count)
    for limit, amount in size.items():
        copies = np.minimum(copies, np.floor(demand.free(limit) / amount))
    return copies
