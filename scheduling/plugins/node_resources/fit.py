"""Whether a pod's requests fit a node, and how full they would leave it."""

import numpy as np

from scheduling.arrays import Ints, Scores
from scheduling.cluster import Cluster
from scheduling.framework import Cycle, Filter, Plugin, Scorer
from scheduling.framework.configuration import Strict
from scheduling.framework.scorers import LocalScorer
from scheduling.kernels import kernel
from scheduling.node_table import NON_ZERO_CPU_ROW, NON_ZERO_MEMORY_ROW
from scheduling.objects.quantity import CPU, MEMORY, PODS, is_extended
from scheduling.plugins.node_resources.room import RoomFilter
from scheduling.plugins.node_resources.strategy import ScoringStrategy, scored_resources

LEAST, MOST, SHAPED = range(3)
_STRATEGIES = {"LeastAllocated": LEAST, "MostAllocated": MOST, "RequestedToCapacityRatio": SHAPED}
_NON_ZERO_ROWS = {CPU: NON_ZERO_CPU_ROW, MEMORY: NON_ZERO_MEMORY_ROW}


class NodeResourcesFitArgs(Strict, frozen=True):
    ignored_resources: tuple[str, ...] = ()
    ignored_resource_groups: tuple[str, ...] = ()
    scoring_strategy: ScoringStrategy = ScoringStrategy()


class NodeResourcesFit(Plugin):
    name = "NodeResourcesFit"
    Args = NodeResourcesFitArgs
    args: NodeResourcesFitArgs

    def __init__(self, args: NodeResourcesFitArgs) -> None:
        super().__init__(args)
        shape = args.scoring_strategy.requested_to_capacity_ratio
        self._shape = np.array([shape.score_at(used) for used in range(101)] if shape.shape else [], dtype=np.int64)

    def ignores(self, resource: str) -> bool:
        return is_extended(resource) and (
            resource in self.args.ignored_resources or resource.partition("/")[0] in self.args.ignored_resource_groups
        )

    def filter(self, cycle: Cycle) -> Filter:
        asked = {name: each for name, each in cycle.template.requests.items() if each and not self.ignores(name)}
        return RoomFilter(cycle.cluster, {PODS: 1} | asked)

    def score(self, cycle: Cycle) -> Scorer:
        requests, strategy, nodes = cycle.template.scoring_requests, self.args.scoring_strategy, cycle.cluster.nodes
        terms = [
            (_NON_ZERO_ROWS.get(each.name) or nodes.row(each.name), requests.get(each.name, 0), each.weight or 1)
            for each in scored_resources(strategy.resources, requests)
        ]
        table = np.array(terms, dtype=np.int64).reshape(-1, 3)
        return _FitScorer(cycle.cluster, table, _STRATEGIES[strategy.type], self._shape)


class _FitScorer(LocalScorer):
    def __init__(self, cluster: Cluster, terms: Ints, strategy: int, shape: Ints) -> None:
        super().__init__(len(cluster.nodes))
        self._arguments = cluster.nodes.allocatable, cluster.requested, terms, strategy, shape

    def score_range(self, start: int, stop: int, out: Scores) -> None:
        _score(*self._arguments, start, stop, out)


@kernel("void(int64[:, ::1], int64[:, ::1], int64[:, ::1], int64, int64[::1], int64, int64, int32[::1])")
def _score(
    allocatable: Ints, requested: Ints, terms: Ints, strategy: int, shape: Ints, start: int, stop: int, out: Scores
) -> None:
    """`terms` has a row, a request and a weight for each resource."""
    for node in range(start, stop):
        total = weights = 0
        for term in range(len(terms)):
            row, weight = terms[term, 0], terms[term, 2]
            capacity = allocatable[row, node]
            if capacity == 0:
                continue
            used = min(requested[row, node] + terms[term, 1], capacity)
            score = max(0, (capacity - used if strategy == LEAST else used) * 100) // capacity
            if strategy == SHAPED:
                score = shape[min(score, 100)]
                if score == 0:
                    continue
            total += score * weight
            weights += weight
        if weights == 0:
            out[node] = 0
        else:
            out[node] = (2 * total + weights) // (2 * weights) if strategy == SHAPED else total // weights
