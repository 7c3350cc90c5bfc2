"""Adds up the scores, and chooses among the nodes that tie for the top.

The nodes are cut into blocks. Each block keeps the best total of each class of its nodes, and how many nodes have that
total. A placement changes one block, so the next choice reads that block and this table, and not every node.
"""

import numpy as np

from scheduling.arrays import Ints, Mask, Scores
from scheduling.kernels import bound, kernel

_SMALLEST_BLOCK = 64
_BEST, _TIES = range(2)


class Ranking:
    """The nodes' total scores. A total is a weighted sum of `scores`, plus the weighted score of the node's class."""

    def __init__(
        self, scores: Scores, weights: Scores, classes: Scores, class_scores: Scores, class_weight: int
    ) -> None:
        """The caller changes the arrays in place. A class with a negative score must have no feasible node."""
        nodes = len(classes)
        size = max(_SMALLEST_BLOCK, len(class_scores))  # So that the table is no larger than a row of `scores`.
        self._totals: Scores = np.empty(nodes, dtype=np.int32)
        self._by_class = classes, class_scores, class_weight
        blocks = np.empty((2, len(class_scores), -(-nodes // size)), dtype=np.int32)
        self.update = bound(_update, scores, weights, classes, self._totals, blocks, size)
        """Called with the feasible nodes and a range of nodes, it takes in the changes to those nodes."""
        self.choose = bound(_choose, self._totals, blocks, size, *self._by_class)
        """Called with a fraction, it returns the top node that is this far along the ties."""

    def ties_with(self, node: int) -> Ints:
        classes, class_scores, class_weight = self._by_class
        totals = (self._totals + class_weight * class_scores[classes]) * (self._totals > 0)
        return np.flatnonzero(totals == totals[node])


@kernel(
    "void(int32[:, ::1], int32[::1], int32[::1], int32[::1], int32[:, :, ::1], int64, boolean[::1], int64, int64)",
    allocates=False,
)
def _update(
    scores: Scores,
    weights: Scores,
    classes: Scores,
    totals: Scores,
    blocks: Scores,
    size: int,
    feasible: Mask,
    start: int,
    stop: int,
) -> None:
    """Set each total to 1 plus the node's weighted scores, or to 0 if it is infeasible, and rank its block again."""
    sums, allowed = totals[start:stop], feasible[start:stop]
    for node in range(len(sums)):
        sums[node] = 1
    for plugin in range(len(weights)):
        weight, row = weights[plugin], scores[plugin, start:stop]
        for node in range(len(sums)):
            sums[node] += weight * row[node]
    for node in range(len(sums)):
        sums[node] = max(sums[node], np.int32(1)) * allowed[node]
    for block in range(start // size, (stop + size - 1) // size):
        part, kinds = totals[block * size : (block + 1) * size], classes[block * size : (block + 1) * size]
        best, ties = blocks[_BEST, :, block], blocks[_TIES, :, block]
        if len(best) == 1:  # This form can use vector instructions.
            top, found = np.int32(1), np.int32(0)
            for node in range(len(part)):
                top = max(top, part[node])
            for node in range(len(part)):
                found = np.int32(found + (part[node] == top))
            best[0], ties[0] = top * (found > 0), found
            continue
        for kind in range(len(best)):
            best[kind] = ties[kind] = 0
        for node in range(len(part)):
            at = np.uint32(kinds[node])  # Unsigned, to spare the check for a negative index.
            best[at] = max(best[at], part[node])
        for node in range(len(part)):
            at = np.uint32(kinds[node])
            ties[at] += part[node] == best[at]


@kernel("int64(int32[::1], int32[:, :, ::1], int64, int32[::1], int32[::1], int64, float64)", allocates=False)
def _choose(
    totals: Scores, blocks: Scores, size: int, classes: Scores, class_scores: Scores, weight: int, draw: float
) -> int:
    top, tied, first, last = 0, 0, 0, 0
    for kind in range(len(class_scores)):
        if class_scores[kind] < 0:
            continue
        best, ties = blocks[_BEST, kind], blocks[_TIES, kind]
        highest, found = np.int32(0), np.int32(0)
        for block in range(len(best)):
            highest = max(highest, best[block])
        total = highest + weight * class_scores[kind]
        if highest and total >= top:
            for block in range(len(best)):
                found = np.int32(found + ties[block] * (best[block] == highest))
            if total > top:
                top, tied, first = total, 0, kind
            tied, last = tied + int(found), kind
    skip = int(draw * tied)
    for block in range(blocks.shape[2]):
        here = 0
        for kind in range(first, last + 1):
            own, added = blocks[_BEST, kind, block], class_scores[kind]
            here += blocks[_TIES, kind, block] * ((own > 0) & (added >= 0) & (own + weight * added == top))
        if skip < here:
            for node in range(block * size, len(totals)):
                own = totals[np.uint32(node)]
                skip -= (own > 0) & (own + weight * class_scores[np.uint32(classes[np.uint32(node)])] == top)
                if skip < 0:
                    return node
        skip -= here
    return -1
