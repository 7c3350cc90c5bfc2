"""Adds up the scores, and chooses among the nodes that tie for the top.

The nodes are cut into blocks. Each block keeps the best total of each class of its nodes, and how many nodes have that
total. A placement changes one block, so the next choice reads that block and this table, and not every node.
"""

import numpy as np

from kubefit.scheduling.arrays import Ints, Mask, Scores
from kubefit.scheduling.kernels import bound, kernel

_SMALLEST_BLOCK = 128
_FEW_CLASSES = 6
_BEST, _TIES = range(2)
_TOTAL, _RANKED_AS = range(2)

NO_NODE, ALL_NODES = -1, -2
"""What may have changed since the last choice, where that is not one node."""


class Ranking:
    """The nodes' total scores. A total is a weighted sum of `scores`, plus the weighted score of the node's class."""

    def __init__(
        self, scores: Scores, weights: Scores, classes: Scores, class_scores: Scores, class_weight: int
    ) -> None:
        """The caller changes the arrays in place. A class with a negative score must have no feasible node."""
        nodes = len(classes)
        size = max(_SMALLEST_BLOCK, len(class_scores))  # So that the table is no larger than a row of `scores`.
        self._nodes: Scores = np.empty((2, nodes), dtype=np.int32)
        self._by_class = classes, class_scores, class_weight
        # The last row is scratch space.
        blocks = np.empty((2, len(class_scores) + 1, -(-nodes // size)), dtype=np.int32)
        self.choose = bound(_update_and_choose, scores, weights, self._nodes, blocks, size, *self._by_class)
        """Given the feasible nodes, what has changed and a fraction, it returns the node that far along the ties."""

    def ties_with(self, node: int) -> Ints:
        (classes, class_scores, class_weight), own = self._by_class, self._nodes[_TOTAL]
        totals = (own + class_weight * class_scores[classes]) * (own > 0)
        return np.flatnonzero(totals == totals[node])


_TABLES = "int32[:, ::1], int32[:, :, ::1], int64"


@kernel("void(int32[:, ::1], int32[::1], boolean[::1], int64, int64, int32[::1])", allocates=False)
def _add_up(scores: Scores, weights: Scores, feasible: Mask, start: int, stop: int, totals: Scores) -> None:
    """Set each total to 1 plus the node's weighted scores, or to 0 if it is infeasible."""
    sums, allowed = totals[start:stop], feasible[start:stop]
    for node in range(len(sums)):
        sums[node] = 1
    for plugin in range(len(weights)):
        weight, row = weights[plugin], scores[plugin, start:stop]
        for node in range(len(sums)):
            sums[node] += weight * row[node]
    for node in range(len(sums)):
        sums[node] = max(sums[node], np.int32(1)) * allowed[node]


@kernel(f"void({_TABLES}, int64, int32)", allocates=False)
def _rank_class(nodes: Scores, blocks: Scores, size: int, block: int, kind: int) -> None:
    """Rank one class's nodes in one block. Unlike `_rank_all`, this can use vector instructions."""
    start = block * size
    totals, kinds = nodes[_TOTAL, start : start + size], nodes[_RANKED_AS, start : start + size]
    top, found = np.int32(1), np.int32(0)
    for node in range(len(totals)):
        top = max(top, np.int32(totals[node] * (kinds[node] == kind)))
    for node in range(len(totals)):
        found = np.int32(found + ((totals[node] == top) & (kinds[node] == kind)))
    blocks[_BEST, kind, block], blocks[_TIES, kind, block] = top * (found > 0), found


@kernel(f"void({_TABLES}, int32[::1])", allocates=False)
def _rank_all(nodes: Scores, blocks: Scores, size: int, class_scores: Scores) -> None:
    in_use = 0
    for kind in range(len(class_scores)):
        in_use += class_scores[kind] >= 0
        for block in range(blocks.shape[2]):
            blocks[_BEST, kind, block] = blocks[_TIES, kind, block] = 0
    if in_use <= _FEW_CLASSES:
        for kind in range(len(class_scores)):
            for block in range(blocks.shape[2] if class_scores[kind] >= 0 else 0):
                _rank_class(nodes, blocks, size, block, kind)
        return
    for block in range(blocks.shape[2]):
        start = block * size
        totals, kinds = nodes[_TOTAL, start : start + size], nodes[_RANKED_AS, start : start + size]
        best, ties = blocks[_BEST, :, block], blocks[_TIES, :, block]
        for node in range(len(totals)):
            at = np.uint32(kinds[node])  # Unsigned, to spare the check for a negative index.
            best[at] = max(best[at], totals[node])
        for node in range(len(totals)):
            at = np.uint32(kinds[node])
            ties[at] += totals[node] == best[at]


@kernel(f"int64({_TABLES}, int32[::1], int64, float64)", allocates=False)
def _choose(nodes: Scores, blocks: Scores, size: int, class_scores: Scores, weight: int, draw: float) -> int:
    top, on_top = 0, blocks[_TIES, len(class_scores)]
    for kind in range(len(class_scores)):
        if class_scores[kind] < 0:
            continue
        best, ties, highest = blocks[_BEST, kind], blocks[_TIES, kind], np.int32(0)
        for block in range(len(best)):
            highest = max(highest, best[block])
        total = highest + weight * class_scores[kind]
        if highest and total >= top:
            kept, top = np.int32(total == top), total
            for block in range(len(best)):
                on_top[block] = on_top[block] * kept + ties[block] * (best[block] == highest)
    if not top:
        return NO_NODE
    tied = np.int32(0)
    for block in range(len(on_top)):
        tied = np.int32(tied + on_top[block])
    skip, block = int(draw * tied), 0
    while skip >= on_top[block]:
        skip -= on_top[block]
        block += 1
    totals, kinds = nodes[_TOTAL, block * size :], nodes[_RANKED_AS, block * size :]
    for node in range(len(totals)):
        skip -= (totals[node] > 0) & (totals[node] + weight * class_scores[np.uint32(kinds[node])] == top)
        if skip < 0:
            return block * size + node
    return NO_NODE


@kernel(
    f"int64(int32[:, ::1], int32[::1], {_TABLES}, int32[::1], int32[::1], int64, boolean[::1], int64, float64)",
    allocates=False,
)
def _update_and_choose(
    scores: Scores,
    weights: Scores,
    nodes: Scores,
    blocks: Scores,
    size: int,
    classes: Scores,
    class_scores: Scores,
    class_weight: int,
    feasible: Mask,
    changed: int,
    draw: float,
) -> int:
    ranked_as = nodes[_RANKED_AS]
    if changed == ALL_NODES:
        _add_up(scores, weights, feasible, 0, len(classes), nodes[_TOTAL])
        for node in range(len(classes)):
            ranked_as[node] = classes[node]
        _rank_all(nodes, blocks, size, class_scores)
    elif changed != NO_NODE:
        _add_up(scores, weights, feasible, changed, changed + 1, nodes[_TOTAL])
        before, ranked_as[changed] = ranked_as[changed], classes[changed]
        _rank_class(nodes, blocks, size, changed // size, before)
        if classes[changed] != before:
            _rank_class(nodes, blocks, size, changed // size, classes[changed])
    return _choose(nodes, blocks, size, class_scores, class_weight, draw)
