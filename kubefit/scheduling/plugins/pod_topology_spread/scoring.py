"""Scores nodes by soft spread constraints: the fewer selected pods in a node's domains, the better.

A node's score depends only on its cell, which is its domain under every constraint, and on how many selected pods it
holds itself. Nodes alike in both are a class. There are few classes, so they are scored in place of the nodes.
"""

import math

import numpy as np

from kubefit.scheduling.arrays import Floats, Ints, Mask, Scores
from kubefit.scheduling.framework.scorers import ClassScorer
from kubefit.scheduling.framework.selection import ALL_NODES
from kubefit.scheduling.kernels import bound, kernel
from kubefit.scheduling.node_table import MISSING, NodeTable, as_arrays
from kubefit.scheduling.objects.node import HOSTNAME
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.plugins.pod_topology_spread.constraints import Constraint

_SPARE_LEVELS = 3
_WEIGHT, _OFFSET, _BY_HOST = range(3)
_POPULATION, _SCORE = range(2)


class Cells:
    """The nodes, grouped by their values for some keys. For the hostname, only whether it is present counts."""

    def __init__(self, nodes: NodeTable, keys: tuple[str, ...]) -> None:
        self.host = keys.index(HOSTNAME) if HOSTNAME in keys else None
        columns = map(nodes.label, keys)
        codes = np.array(
            [column.has_key if index == self.host else column.codes for index, column in enumerate(columns)]
        )
        distinct, cell_of = np.unique(codes.astype(np.int64), axis=1, return_inverse=True)
        self.codes: Ints = np.ascontiguousarray(distinct)
        """The label codes by key and cell."""
        self.of_node: Scores = cell_of.ravel().astype(np.int32)
        self.count = distinct.shape[1]
        self.most_codes = int(distinct.max(initial=0)) + 1
        self.everywhere: Mask = np.ones(self.count, dtype=np.bool_)
        self.has_all_keys: Mask = np.logical_and.reduce(self.codes != MISSING)


class SpreadScorer(ClassScorer):
    """The scorer of PodTopologySpread. A node's class is its selected pods times the number of cells, plus its cell."""

    works_in_bulk = True

    def __init__(self, nodes: NodeTable, constraints: list[Constraint], *, needs_all_keys: bool) -> None:
        self._constraints = constraints
        self._cells = cells = nodes.derived(Cells, tuple([constraint.rule.topology_key for constraint in constraints]))
        self._scored = cells.has_all_keys if needs_all_keys else cells.everywhere
        self._counted: Mask = np.array([constraint.counted for constraint in constraints])
        self._counts: Ints = np.zeros(cells.codes.shape, dtype=np.int64)
        self.classes = cells.of_node.copy()
        terms, fullest = [], 0
        for index, constraint in enumerate(constraints):
            terms.append((0.0, constraint.rule.max_skew - 1.0, index == cells.host))
            if constraint.by_node and index == cells.host:
                holders, held = as_arrays(constraint.by_node)
                self.classes[holders] += held * cells.count
                fullest = max(constraint.by_node.values())
            elif constraint.by_node:
                self._counts[index] = constraint.by_domain()[cells.codes[index]]
        self._terms: Floats = np.array(terms)
        self._template = constraints[0].template
        self._own_kind = self._counting(self._template)
        self._feasible: Mask | None = None
        """The feasible nodes when the classes were last counted."""
        self._make_room(fullest)

    def score_classes(self, feasible: Mask) -> None:
        if feasible is not self._feasible:
            self._feasible = feasible
            self._recount(self.classes, feasible, ALL_NODES)

    def add_pod(self, pod: Pod, node: int) -> None:
        if self._count(self._own_kind if pod.template is self._template else self._counting(pod.template), node):
            feasible = self._feasible
            self._make_room(int(self.classes[node]) // self._cells.count)
            if feasible is not None:
                self.score_classes(feasible)

    def rule_out(self, node: int, before: Mask, after: Mask) -> None:
        if self._feasible is before:
            self._feasible = after
            self._recount(self.classes, after, node)

    def _counting(self, template: PodTemplate) -> Mask:
        """Return which constraints count such a pod."""
        return np.array([constraint.counts(template) for constraint in self._constraints])

    def _make_room(self, fullest: int) -> None:
        """Allocate classes for a few more selected pods than the fullest node has."""
        cells = self._cells
        table = np.zeros((2, (fullest + _SPARE_LEVELS) * cells.count), dtype=np.int32)
        self.class_scores = table[_SCORE]
        shared = table, self._counts, cells.codes, self._terms, self._scored
        self._recount = bound(_recount, *shared, cells.most_codes)
        self._count = bound(_count, *shared, self.classes, self._counted)
        self._feasible = None


_SHARED = "int32[:, ::1], int64[:, ::1], int64[:, ::1], float64[:, ::1], boolean[::1]"


@kernel("int64(int64[:, ::1], int64[:, ::1], float64[:, ::1], int64, int64)", allocates=False)
def _raw_score(counts: Ints, codes: Ints, terms: Floats, on_node: int, cell: int) -> int:
    total = 0.0
    for constraint in range(len(terms)):
        count = on_node if terms[constraint, _BY_HOST] else counts[constraint, cell]
        if codes[constraint, cell] != MISSING:
            total += count * terms[constraint, _WEIGHT] + terms[constraint, _OFFSET]
    return int(total + 0.5)


@kernel(f"void({_SHARED})", allocates=False)
def _score(table: Scores, counts: Ints, codes: Ints, terms: Floats, scored: Mask) -> None:
    population, out, cells = table[_POPULATION], table[_SCORE], len(scored)
    lowest, highest = 2**62, 0
    for on_node in range(len(population) // cells):
        for cell in range(cells):
            if population[on_node * cells + cell] and scored[cell]:
                raw = _raw_score(counts, codes, terms, on_node, cell)
                lowest, highest = min(lowest, raw), max(highest, raw)
    for on_node in range(len(population) // cells):
        for cell in range(cells):
            node_class = on_node * cells + cell
            if not population[node_class]:
                out[node_class] = -1
            elif not scored[cell]:
                out[node_class] = 0
            else:
                raw = _raw_score(counts, codes, terms, on_node, cell)
                out[node_class] = 100 * (highest + lowest - raw) // highest if highest else 100


@kernel(f"void({_SHARED}, int64, int32[::1], boolean[::1], int64)")
def _recount(
    table: Scores,
    counts: Ints,
    codes: Ints,
    terms: Floats,
    scored: Mask,
    most_codes: int,
    classes: Scores,
    feasible: Mask,
    ruled_out: int,
) -> None:
    """Count each class's feasible nodes, of which one or all have changed, and weigh and score the classes."""
    population = table[_POPULATION]
    if ruled_out == ALL_NODES:
        population[:] = 0
        for node in range(len(classes)):
            population[np.uint32(classes[node])] += feasible[node]  # Unsigned, to spare the check for a negative index.
    else:
        population[classes[ruled_out]] -= 1
    # A pod weighs more where there are more domains to spread over.
    for constraint in range(len(terms)):
        # Nodes that lack the label, where they are scored at all, make a domain of their own.
        seen, size = np.zeros(most_codes, dtype=np.bool_), 0
        for node_class in range(len(population)):
            if population[node_class] and scored[node_class % len(scored)]:
                domain = codes[constraint, node_class % len(scored)]
                size += population[node_class] if terms[constraint, _BY_HOST] else int(not seen[domain])
                seen[domain] = True
        terms[constraint, _WEIGHT] = math.log(size + 2)
    _score(table, counts, codes, terms, scored)


@kernel(f"boolean({_SHARED}, int32[::1], boolean[:, ::1], boolean[::1], int64)", allocates=False)
def _count(
    table: Scores,
    counts: Ints,
    codes: Ints,
    terms: Floats,
    scored: Mask,
    classes: Scores,
    counted: Mask,
    counting: Mask,
    node: int,
) -> bool:
    """Count a pod that was placed on the node, and score the classes. Return whether there is no class for one more.

    The node was feasible, so the table counts it or is to be recounted.
    """
    population, cells = table[_POPULATION], len(scored)
    for constraint in range(len(terms)):
        if counting[constraint] and terms[constraint, _BY_HOST]:
            population[classes[node]] -= 1
            classes[node] += cells
            population[classes[node]] += 1
        elif counting[constraint] and counted[constraint, node]:
            domain = codes[constraint, classes[node] % cells]
            for cell in range(cells):
                counts[constraint, cell] += codes[constraint, cell] == domain
    _score(table, counts, codes, terms, scored)
    return bool(classes[node] + cells >= len(population))
