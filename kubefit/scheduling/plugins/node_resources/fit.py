"""Checks whether a pod's requests fit a node, and scores how full they would leave it."""

from functools import cached_property

import numpy as np

from kubefit.scheduling.arrays import Floats, Ints, Scores
from kubefit.scheduling.framework import Cycle, Filter, Plugin, Scorer
from kubefit.scheduling.framework.plugin import Sizing
from kubefit.scheduling.framework.scorers import LocalScorer
from kubefit.scheduling.kernels import BLOCK, kernel
from kubefit.scheduling.node_table import CPU_ROW, MEMORY_ROW, NON_ZERO_CPU_ROW, NON_ZERO_MEMORY_ROW
from kubefit.scheduling.objects.base import Strict
from kubefit.scheduling.objects.quantity import PODS, is_extended
from kubefit.scheduling.plugins.dynamic_resources import extended
from kubefit.scheduling.plugins.node_resources.room import RoomFilter
from kubefit.scheduling.plugins.node_resources.strategy import ScoringStrategy, scored_resources

LEAST, MOST, SHAPED = range(3)
_STRATEGIES = {"LeastAllocated": LEAST, "MostAllocated": MOST, "RequestedToCapacityRatio": SHAPED}
_NON_ZERO_ROWS = {CPU_ROW: NON_ZERO_CPU_ROW, MEMORY_ROW: NON_ZERO_MEMORY_ROW}


class NodeResourcesFitArgs(Strict, frozen=True):
    """The args of NodeResourcesFit."""

    ignored_resources: tuple[str, ...] = ()
    ignored_resource_groups: tuple[str, ...] = ()
    scoring_strategy: ScoringStrategy = ScoringStrategy()


class NodeResourcesFit(Plugin):
    """Kubernetes' plugin for resource requests."""

    name = "NodeResourcesFit"
    sizing = Sizing.FILTER_AND_SCORE
    reads_bound_pods = False
    Args = NodeResourcesFitArgs
    args: NodeResourcesFitArgs

    def __init__(self, args: NodeResourcesFitArgs) -> None:
        super().__init__(args)
        self._ignores_some = bool(args.ignored_resources or args.ignored_resource_groups)
        shape = args.scoring_strategy.requested_to_capacity_ratio
        self._shape = np.array([shape.score_at(used) for used in range(101)] if shape.shape else [], dtype=np.int32)

    @cached_property
    def _has_dra(self) -> bool:
        return self.kubernetes.has("DRAExtendedResource")

    def ignores(self, resource: str) -> bool:
        return is_extended(resource) and (
            resource in self.args.ignored_resources or resource.partition("/")[0] in self.args.ignored_resource_groups
        )

    def filter(self, cycle: Cycle) -> Filter:
        asked = {PODS: 1}
        for name, amount in cycle.template.requests.items():
            if amount and name != PODS and not (self._ignores_some and self.ignores(name)):
                asked[name] = amount
        cluster = cycle.cluster
        if self._has_dra and (provided := extended.asked_by(cycle.template, cluster.objects, cluster.kubernetes)):
            asked = {
                name: amount for name, amount in asked.items() if name in cluster.nodes.rows or name not in provided
            }
            return RoomFilter(cluster, asked, extended.allocatable_beside_dra(cluster, provided.keys() & asked.keys()))
        return RoomFilter(cluster, asked)

    def score(self, cycle: Cycle) -> Scorer:
        requests, strategy, nodes = cycle.template.scoring_requests, self.args.scoring_strategy, cycle.cluster.nodes
        terms: list[int] = []
        for resource in scored_resources(strategy.resources, requests):
            row = nodes.row(resource.name)
            terms += row, _NON_ZERO_ROWS.get(row, row), requests.get(resource.name, 0), resource.weight or 1
        table = np.array(terms, dtype=np.int64)
        how = _STRATEGIES[strategy.type], self._shape, np.empty((2, BLOCK))
        return LocalScorer(_score, nodes.capacity, cycle.cluster.requested, table, *how)


@kernel(
    "void(float64[:, ::1], int64[:, ::1], int64[::1], int64, int32[::1], float64[:, ::1], int64, int64, int32[::1])",
    allocates=False,
)
def _score(
    capacity: Floats,
    requested: Ints,
    terms: Ints,
    strategy: int,
    shape: Scores,
    scratch: Floats,
    first: int,
    last: int,
    out: Scores,
) -> None:
    """Score nodes. `terms` has four numbers per resource: its rows in the two tables, the request and the weight.

    Upstream divides integers. Truncating a float division gives the same below 2**53 / 100, or 81 TiB on one node, and
    can use vector instructions.
    """
    sums, weights = scratch[0], scratch[1]
    of_size, of_used = (100.0, -100.0) if strategy == LEAST else (0.0, 100.0)
    rounding = 0.5 if strategy == SHAPED else 0.0
    for start in range(first, last, BLOCK):
        stop = min(start + BLOCK, last)
        scores = out[start:stop]
        for node in range(len(scores)):
            sums[node] = weights[node] = 0.0
        for term in range(0, len(terms), 4):
            sizes, held = capacity[terms[term], start:stop], requested[terms[term + 1], start:stop]
            asked, weight = float(terms[term + 2]), float(terms[term + 3])
            if strategy == SHAPED:
                for node in range(len(scores)):
                    score = shape[int(min(held[node] + asked, sizes[node]) * 100 / max(sizes[node], 1.0))]
                    sums[node] += score * weight * (sizes[node] > 0)
                    weights[node] += weight * (score > 0 and sizes[node] > 0)
                continue
            for node in range(len(scores)):
                size = sizes[node]
                used = min(held[node] + asked, size)
                sums[node] += np.floor((of_size * size + of_used * used) / max(size, 1.0)) * weight
                weights[node] += weight * min(size, 1.0)
        for node in range(len(scores)):
            scores[node] = np.int32(sums[node] / max(weights[node], 1.0) + rounding)
