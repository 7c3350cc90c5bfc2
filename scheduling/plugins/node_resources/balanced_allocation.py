"""Prefers nodes whose resources would be used in equal shares."""

import math

import numpy as np

from scheduling.arrays import Floats, Ints, Scores
from scheduling.cluster import Cluster
from scheduling.framework import Cycle, Plugin, Scorer
from scheduling.framework.configuration import Strict
from scheduling.framework.scorers import LocalScorer
from scheduling.kernels import kernel
from scheduling.plugins.node_resources.strategy import WeightedResource, scored_resources


class BalancedAllocationArgs(Strict, frozen=True):
    resources: tuple[WeightedResource, ...] = ()


class NodeResourcesBalancedAllocation(Plugin):
    name = "NodeResourcesBalancedAllocation"
    Args = BalancedAllocationArgs
    args: BalancedAllocationArgs

    def score(self, cycle: Cycle) -> Scorer | None:
        requests, nodes = cycle.template.requests, cycle.cluster.nodes
        resources = scored_resources(self.args.resources, requests)
        terms = [(nodes.row(each.name), requests.get(each.name, 0)) for each in resources]
        # Pods that ask for nothing would all go to the one best balanced node, and never change it.
        if not any(asked for _, asked in terms):
            return None
        return _BalanceScorer(cycle.cluster, np.array(terms, dtype=np.int64))


class _BalanceScorer(LocalScorer):
    def __init__(self, cluster: Cluster, terms: Ints) -> None:
        super().__init__(len(cluster.nodes))
        self._arguments = cluster.nodes.allocatable, cluster.requested, terms, np.empty(len(terms))

    def score_range(self, start: int, stop: int, out: Scores) -> None:
        _score(*self._arguments, start, stop, out)


@kernel("void(int64[:, ::1], int64[:, ::1], int64[:, ::1], float64[::1], int64, int64, int32[::1])")
def _score(
    allocatable: Ints, requested: Ints, terms: Ints, fractions: Floats, start: int, stop: int, out: Scores
) -> None:
    """`terms` has a row and a request for each resource. `fractions` is scratch space."""
    for node in range(start, stop):
        count, total = 0, 0.0
        for term in range(len(terms)):
            row = terms[term, 0]
            if allocatable[row, node] != 0:
                fraction = min(1.0, (requested[row, node] + terms[term, 1]) / allocatable[row, node])
                fractions[count] = fraction
                total += fraction
                count += 1
        deviation = 0.0
        if count == 2:
            deviation = abs((fractions[0] - fractions[1]) / 2)
        elif count > 2:
            mean, squares = total / count, 0.0
            for term in range(count):
                squares += (fractions[term] - mean) * (fractions[term] - mean)
            deviation = math.sqrt(squares / count)
        out[node] = int((1 - deviation) * 100)
