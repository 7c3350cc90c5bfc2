"""Soft spread constraints: the fewer selected pods in a node's domains, the better."""

import math

import numpy as np

from scheduling.arrays import Floats, Ints, Mask, Scores
from scheduling.framework import Scorer
from scheduling.kernels import kernel
from scheduling.objects.node import HOSTNAME
from scheduling.objects.pod import Pod
from scheduling.plugins.pod_topology_spread.constraints import Constraint

_NO_KEY = -1.0


class SpreadScorer(Scorer):
    def __init__(self, constraints: list[Constraint], *, needs_all_keys: bool) -> None:
        self._counts: Floats = np.stack([_counts_by_node(each) for each in constraints])
        self._rows = [
            (each, each.rule.topology_key == HOSTNAME, row) for each, row in zip(constraints, self._counts, strict=True)
        ]
        self._keyed = np.logical_and.reduce([each.column.has_key for each in constraints]) if needs_all_keys else None
        self._offsets = np.array([each.rule.max_skew - 1 for each in constraints], dtype=np.float64)
        self._weights = np.zeros(len(constraints))
        self._raw = np.empty(self._counts.shape[1])
        self._feasible: Mask | None = None
        self._scored: Mask

    def score(self, feasible: Mask, out: Scores) -> None:
        if feasible is not self._feasible:
            self._weigh(feasible)
        _score(self._counts, self._weights, self._offsets, self._scored, self._raw, out)

    def add_pod(self, pod: Pod, node: int) -> None:
        for constraint, by_host, counts in self._rows:
            if constraint.counts(pod) and counts[node] != _NO_KEY:
                if by_host:
                    counts[node] += 1
                elif constraint.counted[node]:
                    _count_in_domain(counts, constraint.column.codes, node)

    def _weigh(self, feasible: Mask) -> None:
        """A pod weighs more where there are more domains to spread over."""
        self._feasible = feasible
        self._scored = feasible if self._keyed is None else feasible & self._keyed
        for index, (constraint, by_host, _) in enumerate(self._rows):
            column = constraint.column
            size = (
                np.count_nonzero(self._scored) if by_host else _count_domains(column.codes, column.size, self._scored)
            )
            self._weights[index] = math.log(size + 2)


def _counts_by_node(constraint: Constraint) -> Floats:
    """For each node, the selected pods in its domain. The hostname's domain is the node, whatever the label says."""
    column = constraint.column
    counts = np.where(column.has_key, 0.0, _NO_KEY)
    if constraint.by_node and constraint.rule.topology_key == HOSTNAME:
        nodes = list(constraint.by_node)
        counts[nodes] += column.has_key[nodes] * list(constraint.by_node.values())
    elif constraint.by_node:
        counts += column.has_key * constraint.by_domain().take(column.codes)
    return counts


@kernel("void(float64[::1], int64[::1], int64)")
def _count_in_domain(counts: Floats, codes: Ints, placed: int) -> None:
    domain = codes[placed]
    for node in range(len(counts)):
        counts[node] += 1.0 if codes[node] == domain else 0.0


@kernel("int64(int64[::1], int64, boolean[::1])")
def _count_domains(codes: Ints, size: int, scored: Mask) -> int:
    """Nodes that lack the label make a domain of their own."""
    seen = np.zeros(size, dtype=np.bool_)
    for node in range(len(codes)):
        if scored[node]:
            seen[codes[node]] = True
    return int(seen.sum())


@kernel("void(float64[:, ::1], float64[::1], float64[::1], boolean[::1], float64[::1], int32[::1])")
def _score(counts: Floats, weights: Floats, offsets: Floats, scored: Mask, raw: Floats, out: Scores) -> None:
    raw[:] = 0.0
    for constraint in range(len(weights)):
        row, weight, offset = counts[constraint], weights[constraint], offsets[constraint]
        for node in range(len(out)):
            raw[node] += row[node] * weight + offset if row[node] != _NO_KEY else 0.0
    lowest, highest = np.int32(2**31 - 1), np.int32(0)
    for node in range(len(out)):
        rounded = np.int32(min(raw[node] + 0.5, 2.0**31 - 1))
        out[node] = rounded
        lowest = min(lowest, rounded if scored[node] else np.int32(2**31 - 1))
        highest = max(highest, rounded if scored[node] else np.int32(0))
    if highest == 0:
        for node in range(len(out)):
            out[node] = 100 if scored[node] else 0
        return
    # This is 100 * (highest + lowest - raw) // highest. The half keeps the product clear of a whole number.
    top, scale = 100.0 * highest + 100.0 * lowest + 0.5, 1.0 / highest
    for node in range(len(out)):
        score = (top - 100.0 * out[node]) * scale
        out[node] = np.int32(score if scored[node] else 0.0)
