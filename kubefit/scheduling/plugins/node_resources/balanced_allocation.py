"""Prefers nodes whose resources would be used in equal shares."""

import math
from collections.abc import Callable

import numpy as np

from kubefit.scheduling.arrays import Floats, Ints, Scores
from kubefit.scheduling.framework import Cycle, Plugin, Scorer
from kubefit.scheduling.framework.plugin import Sizing
from kubefit.scheduling.framework.scorers import LocalScorer
from kubefit.scheduling.kernels import bound, kernel
from kubefit.scheduling.objects.base import Strict
from kubefit.scheduling.plugins.node_resources.strategy import WeightedResource, scored_resources
from kubefit.scheduling.versions import Behavior

_SIGNATURE = "void(float64[:, ::1], int64[:, ::1], int64[::1], int64, int64, int32[::1])"


class BalancedAllocationArgs(Strict, frozen=True):
    """The args of NodeResourcesBalancedAllocation."""

    resources: tuple[WeightedResource, ...] = ()


class NodeResourcesBalancedAllocation(Plugin):
    """Kubernetes' plugin that scores how evenly a node's resources would be used."""

    name = "NodeResourcesBalancedAllocation"
    sizing = Sizing.FILTER_AND_SCORE
    reads_bound_pods = False
    Args = BalancedAllocationArgs
    args: BalancedAllocationArgs

    def score(self, cycle: Cycle) -> Scorer | None:
        requests, nodes = cycle.template.requests, cycle.cluster.nodes
        terms: list[int] = []
        for resource in scored_resources(self.args.resources, requests):
            terms += nodes.row(resource.name), requests.get(resource.name, 0)
        # Pods that ask for nothing would all go to the one best balanced node, and never change it.
        if not any(terms[1::2]) and self.kubernetes.has(Behavior.BALANCE_SKIPS_BEST_EFFORT):
            return None
        score = _score_two if len(terms) == 4 else _score_any
        table = np.array(terms, dtype=np.int64)
        if not self.kubernetes.has(Behavior.BALANCE_SCORES_CHANGE):
            return LocalScorer(score, nodes.capacity, cycle.cluster.requested, table)
        without_pod = table.copy()
        without_pod[1::2] = 0
        balance = bound(score, nodes.capacity, cycle.cluster.requested)
        return LocalScorer(_score_change, balance, table, without_pod, np.empty(len(nodes), dtype=np.int32))


def _score_change(
    balance: Callable[..., None], terms: Ints, without_pod: Ints, before: Scores, start: int, stop: int, out: Scores
) -> None:
    """Score how the pod changes each node's balance. One that leaves it as it was gets 75."""
    balance(without_pod, start, stop, before)
    balance(terms, start, stop, out)
    _subtract(before, start, stop, out)


@kernel("void(int32[::1], int64, int64, int32[::1])", allocates=False)
def _subtract(before: Scores, start: int, stop: int, out: Scores) -> None:
    scores, earlier = out[start:stop], before[start:stop]
    for node in range(len(scores)):
        scores[node] = 50 + (50 + scores[node] - earlier[node]) // 2


@kernel(_SIGNATURE, allocates=False)
def _score_two(capacity: Floats, requested: Ints, terms: Ints, start: int, stop: int, out: Scores) -> None:
    """Score two resources, each with a row and a request in `terms`. A node that lacks one of them is in balance."""
    sizes, held, asked = capacity[terms[0], start:stop], requested[terms[0], start:stop], float(terms[1])
    other_sizes, other_held, other_asked = (
        capacity[terms[2], start:stop],
        requested[terms[2], start:stop],
        float(terms[3]),
    )
    scores = out[start:stop]
    for node in range(len(scores)):
        one = min(1.0, (held[node] + asked) / max(sizes[node], 1.0))
        other = min(1.0, (other_held[node] + other_asked) / max(other_sizes[node], 1.0))
        deviation = abs((one - other) / 2) * min(sizes[node], other_sizes[node], 1.0)
        scores[node] = np.int32((1 - deviation) * 100)


@kernel(_SIGNATURE)
def _score_any(capacity: Floats, requested: Ints, terms: Ints, start: int, stop: int, out: Scores) -> None:
    shares = np.empty(len(terms) // 2)
    for node in range(start, stop):
        count, total, squares = 0, 0.0, 0.0
        for term in range(0, len(terms), 2):
            if capacity[terms[term], node] > 0:
                shares[count] = min(1.0, (requested[terms[term], node] + terms[term + 1]) / capacity[terms[term], node])
                total += shares[count]
                count += 1
        for share in shares[:count]:
            squares += (share - total / count) * (share - total / count)
        deviation = abs((shares[0] - shares[1]) / 2) if count == 2 else math.sqrt(squares / max(count, 1))
        out[node] = int((1 - deviation) * 100)
