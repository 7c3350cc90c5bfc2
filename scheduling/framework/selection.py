"""Adds up the scores, and chooses among the nodes that tie for the top."""

import numpy as np

from scheduling.arrays import Mask, Scores
from scheduling.kernels import kernel

_BLOCK = 128


@kernel("int64(int32[:, ::1], int32[::1], boolean[::1], int32[::1], float64)")
def select_node(scores: Scores, weights: Scores, feasible: Mask, totals: Scores, draw: float) -> int:
    """Return the top node at the fraction `draw` of the ties. `totals` gets 1 plus each total, or 0 if infeasible."""
    count = len(totals)
    for node in range(count):
        totals[node] = 1
    for plugin in range(len(weights)):
        weight, row = weights[plugin], scores[plugin]
        for node in range(count):
            totals[node] += weight * row[node]
    top = np.int32(0)
    for node in range(count):
        total = np.int32(max(totals[node], np.int32(1)) * feasible[node])
        totals[node] = total
        top = max(top, total)
    # Counting by block can use vector instructions, which a search for the nth tie cannot.
    ties = np.empty((count + _BLOCK - 1) // _BLOCK, dtype=np.int32)
    for block in range(len(ties)):
        part, found = totals[block * _BLOCK : (block + 1) * _BLOCK], np.int32(0)
        for node in range(len(part)):
            found = np.int32(found + (part[node] == top))
        ties[block] = found
    skip, block = int(draw * ties.sum()), 0
    while skip >= ties[block]:
        skip -= ties[block]
        block += 1
    for node in range(block * _BLOCK, count):
        if totals[node] == top:
            if skip == 0:
                return node
            skip -= 1
    return -1
