"""Scores nodes as open-simulator does, preferring the smallest node that holds the pod."""

import numpy as np

from kubefit.scheduling.arrays import Ints, Mask, Scores
from kubefit.scheduling.framework import Cycle, Plugin, Scorer
from kubefit.scheduling.kernels import kernel
from kubefit.scheduling.node_table import NodeTable
from kubefit.scheduling.objects.pod import Pod

_MOST_ASKED = 2**49  # so that a raw score, normalised, fits 64 bits


class Simon(Plugin):
    """open-simulator's score plugin. Upstream's also binds pods, which the framework does here."""

    name = "Simon"

    def score(self, cycle: Cycle) -> Scorer:
        return SimonScorer(cycle)


class SimonScorer(Scorer):
    """The scorer of Simon, which Open-Gpu-Share uses too."""

    def __init__(self, cycle: Cycle) -> None:
        self._arguments = *cycle.cluster.nodes.derived(_sizes), cycle.state(_terms)
        self._scored_for: Mask | None = None

    def score(self, feasible: Mask, out: Scores) -> None:
        if feasible is not self._scored_for:
            _score(*self._arguments, feasible, out)
            self._scored_for = feasible

    def add_pod(self, pod: Pod, node: int) -> None:
        """Do nothing, since the pods on a node do not affect its score."""


def _terms(cycle: Cycle) -> Ints:
    requests, row = cycle.template.requests, cycle.cluster.nodes.row
    return np.array([list(map(row, requests)), list(requests.values())], dtype=np.int64)


def _sizes(nodes: NodeTable) -> tuple[Ints, Ints]:
    """Return the distinct node sizes in `allocatable`, a row each, and which of them each node has."""
    sizes, size_of_node = np.unique(nodes.allocatable.T, axis=0, return_inverse=True)
    return np.ascontiguousarray(sizes), size_of_node.astype(np.int64).ravel()


@kernel("void(int64[:, ::1], int64[::1], int64[:, ::1], boolean[::1], int32[::1])")
def _score(sizes: Ints, size_of_node: Ints, terms: Ints, feasible: Mask, out: Scores) -> None:
    """Score the greatest request / (allocatable - request), scaled to 0-100. `terms` is the rows, over the requests."""
    wanted = np.zeros(len(sizes), dtype=np.bool_)
    for node in range(len(out)):
        wanted[size_of_node[node]] |= feasible[node]
    scores = np.zeros(len(sizes), dtype=np.int64)
    lowest, highest = 100 * _MOST_ASKED, 0
    for size in range(len(sizes)):
        if wanted[size]:
            for term in range(terms.shape[1]):
                asked = terms[1, term]
                left = sizes[size, terms[0, term]] - asked
                if asked:
                    scores[size] = max(scores[size], 100 * min(asked, _MOST_ASKED) // left if left else 100)
            lowest, highest = min(lowest, scores[size]), max(highest, scores[size])
    for size in range(len(sizes)):
        scores[size] = (scores[size] - lowest) * 100 // (highest - lowest) if wanted[size] and highest > lowest else 0
    for node in range(len(out)):
        out[node] = scores[size_of_node[node]]
