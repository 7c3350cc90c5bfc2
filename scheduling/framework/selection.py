"""Adding up the scores, and choosing among the nodes that tie for the top."""

import numpy as np

from scheduling.arrays import Mask, Scores
from scheduling.kernels import kernel

INFEASIBLE = -(2**31)
_BLOCK = 128


@kernel("int64(int32[:, ::1], int32[::1], boolean[::1], int32[::1], float64)")
def select_node(scores: Scores, weights: Scores, feasible: Mask, totals: Scores, draw: float) -> int:
    """Fills in `totals`. Of the top nodes, returns the one at the fraction `draw`."""
    count = len(totals)
    totals[:] = 0
    for plugin in range(len(weights)):
        weight, row = weights[plugin], scores[plugin]
        for node in range(count):
            totals[node] += weight * row[node]
    top = np.int32(INFEASIBLE)
    for node in range(count):
        total = totals[node]
        total = total if feasible[node] else np.int32(INFEASIBLE)
        totals[node] = total
        top = max(top, total)
    # Counting by block lets the compiler use vector instructions, which a search for the nth tie would not.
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
