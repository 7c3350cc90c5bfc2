"""open-simulator's score, which prefers the node that a pod takes the largest bite of: the smallest that holds it."""

import numpy as np

from scheduling.arrays import Ints
from scheduling.framework import Cycle, FixedScorer, Plugin, Scorer
from scheduling.framework.scorers import by_range
from scheduling.node_table import NodeTable

_MOST_ASKED = 2**49  # so that a raw score, normalised, fits 64 bits


class Simon(Plugin):
    """Upstream's also binds the pods that no other plugin has, which the framework does here."""

    name = "Simon"

    def score(self, cycle: Cycle) -> Scorer | int:
        return simon_scorer(cycle)


def simon_scorer(cycle: Cycle) -> Scorer | int:
    raw = cycle.state(_raw_scores)
    return 0 if raw is None else FixedScorer(raw, by_range)


def _raw_scores(cycle: Cycle) -> Ints | None:
    """The greatest of request / (allocatable - request), in percent. None where all nodes are equal."""
    nodes = cycle.cluster.nodes
    sizes, size_of_node = nodes.derived(_sizes)
    if sizes.shape[1] == 1:
        return None
    raw = np.zeros(sizes.shape[1], dtype=np.int64)
    for resource, asked in cycle.template.requests.items():
        if asked:
            left = sizes[nodes.row(resource)] - asked
            left[left == 0] = asked
            np.maximum(raw, 100 * min(asked, _MOST_ASKED) // left, out=raw)
    return raw.take(size_of_node)


def _sizes(nodes: NodeTable) -> tuple[Ints, Ints]:
    """The distinct columns of `allocatable`, and which of them each node has."""
    sizes, size_of_node = np.unique(nodes.allocatable, axis=1, return_inverse=True)
    return sizes, size_of_node.ravel()
