"""Soft spread constraints: the fewer selected pods in a node's domains, the better."""

import math

import numpy as np

from scheduling.arrays import Floats, Ints, Mask, Scores
from scheduling.framework import Scorer
from scheduling.kernels import BLOCK, kernel
from scheduling.node_table import as_arrays
from scheduling.objects.node import HOSTNAME
from scheduling.objects.pod import Pod, PodTemplate
from scheduling.plugins.pod_topology_spread.constraints import Constraint

_NOT_AT_ALL, _ON_ITS_NODE, _IN_ITS_DOMAIN = range(3)
_LARGEST = 2**31 - 1


class SpreadScorer(Scorer):
    """Keeps, for each constraint and node, the number of selected pods in the node's domain.

    A node that lacks the key has a count so far below zero that the constraint adds nothing to its score.
    """

    def __init__(self, constraints: list[Constraint], *, needs_all_keys: bool) -> None:
        self._constraints = constraints
        shape = len(constraints), len(constraints[0].counted)
        self._counts: Scores = np.empty(shape, dtype=np.int32)
        self._codes: Scores = np.empty(shape, dtype=np.int32)
        self._counted: Mask = np.empty(shape, dtype=np.bool_)
        for index, each in enumerate(constraints):
            self._counts[index], self._codes[index] = _counts_by_node(each), each.column.narrow_codes
            self._counted[index] = each.counted
            if each.column.domains == each.column.size:
                self._counts[index, ~each.column.has_key] = -_LARGEST
        self._keyed = np.logical_and.reduce([each.column.has_key for each in constraints]) if needs_all_keys else None
        self._terms: Floats = np.array([(0.0, each.rule.max_skew - 1) for each in constraints])
        """For each constraint, what a pod weighs, and what is added whatever the count."""
        self._feasible: Mask | None = None
        self._scored: Mask
        self._last: tuple[PodTemplate | None, Ints] = None, np.empty(0, dtype=np.int64)

    def score(self, feasible: Mask, out: Scores) -> None:
        if feasible is not self._feasible:
            self._weigh(feasible)
        _score(self._counts, self._terms, self._scored, out)

    def add_pod(self, pod: Pod, node: int) -> None:
        template, ways = self._last
        if pod.template is not template:
            ways = np.array([_how_counted(each, pod) for each in self._constraints], dtype=np.int64)
            self._last = pod.template, ways
        _count(self._counts, self._codes, self._counted, ways, node)

    def _weigh(self, feasible: Mask) -> None:
        """A pod weighs more where there are more domains to spread over."""
        self._feasible = feasible
        self._scored = scored = feasible if self._keyed is None else feasible & self._keyed
        for index, each in enumerate(self._constraints):
            by_host = each.rule.topology_key == HOSTNAME
            size = np.count_nonzero(scored) if by_host else _domains(each.column.codes, each.column.domains, scored)
            self._terms[index, 0] = math.log(size + 2)


def _how_counted(constraint: Constraint, pod: Pod) -> int:
    """The hostname's domain is the node itself, whatever the label says."""
    if not constraint.counts(pod):
        return _NOT_AT_ALL
    return _ON_ITS_NODE if constraint.rule.topology_key == HOSTNAME else _IN_ITS_DOMAIN


def _counts_by_node(constraint: Constraint) -> Ints | int:
    if not constraint.by_node:
        return 0
    if constraint.rule.topology_key != HOSTNAME:
        return constraint.by_domain().take(constraint.column.codes)
    counts = np.zeros(len(constraint.counted), dtype=np.int64)
    np.put(counts, *as_arrays(constraint.by_node))
    return counts


@kernel("void(int32[:, ::1], int32[:, ::1], boolean[:, ::1], int64[::1], int64)")
def _count(counts: Scores, codes: Scores, counted: Mask, ways: Ints, placed: int) -> None:
    for constraint in range(len(ways)):
        row, domains = counts[constraint], codes[constraint]
        if ways[constraint] == _ON_ITS_NODE:
            row[placed] += 1
        elif ways[constraint] == _IN_ITS_DOMAIN and counted[constraint, placed]:
            domain = domains[placed]
            for node in range(len(row)):
                row[node] += domains[node] == domain


@kernel("int64(int64[::1], int64, boolean[::1])")
def _domains(codes: Ints, most: int, scored: Mask) -> int:
    """How many of the `most` domains have a scored node. Nodes that lack the label make one of their own."""
    seen, found = np.zeros(most + 1, dtype=np.bool_), 0
    for node in range(len(codes)):
        if scored[node] and not seen[codes[node]]:
            seen[codes[node]] = True
            found += 1
            if found == most:
                break
    return found


@kernel("void(int32[:, ::1], float64[:, ::1], boolean[::1], int32[::1])")
def _score(counts: Scores, terms: Floats, scored: Mask, out: Scores) -> None:
    lowest, highest = np.int32(_LARGEST), np.int32(0)
    raw = np.empty(BLOCK)
    for start in range(0, len(out), BLOCK):
        rounded, included = out[start : start + BLOCK], scored[start : start + BLOCK]
        for node in range(len(rounded)):
            raw[node] = 0.0
        for constraint in range(len(terms)):
            row, weight, offset = counts[constraint, start : start + BLOCK], terms[constraint, 0], terms[constraint, 1]
            for node in range(len(rounded)):
                raw[node] += max(row[node] * weight + offset, 0.0)
        for node in range(len(rounded)):
            rounded[node] = np.int32(min(raw[node] + 0.5, _LARGEST))
        for node in range(len(rounded)):
            highest = max(highest, np.int32(rounded[node] * included[node]))
            lowest = min(lowest, np.int32(rounded[node] | (_LARGEST * (not included[node]))))
    # This is 100 * (highest + lowest - raw) // highest, or 100. The half keeps the product clear of a whole number.
    top, scale = (100.0 * highest + 100.0 * lowest + 0.5, 1.0 / highest) if highest > 0 else (100.0, 1.0)
    for node in range(len(out)):
        out[node] = np.int32(max(top - 100.0 * out[node], 0.0) * scale) * scored[node]
