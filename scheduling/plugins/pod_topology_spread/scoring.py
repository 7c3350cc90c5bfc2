"""Scores nodes by soft spread constraints: the fewer selected pods in a node's domains, the better.

A node's score depends only on its cell, which is its domain under every constraint, and on how many selected pods it
holds itself. Nodes alike in both are a class. There are few classes, so they are scored, and nodes only looked up.
"""

import math

import numpy as np

from scheduling.arrays import Floats, Ints, Mask, Scores
from scheduling.framework import Scorer
from scheduling.kernels import kernel
from scheduling.node_table import MISSING, NodeTable, as_arrays
from scheduling.objects.node import HOSTNAME
from scheduling.objects.pod import Pod, PodTemplate
from scheduling.plugins.pod_topology_spread.constraints import Constraint

_SPARE_CLASSES = 192
_WEIGHT, _OFFSET, _BY_HOST = range(3)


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
        self.has_all_keys: Mask = np.logical_and.reduce(self.codes != MISSING)


class SpreadScorer(Scorer):
    """The scorer of PodTopologySpread. A node's class is its selected pods times the number of cells, plus its cell."""

    def __init__(self, nodes: NodeTable, constraints: list[Constraint], *, needs_all_keys: bool) -> None:
        self._constraints = constraints
        self._cells = cells = nodes.derived(Cells, tuple([constraint.rule.topology_key for constraint in constraints]))
        self._scored = cells.has_all_keys if needs_all_keys else np.ones(cells.count, dtype=np.bool_)
        self._counted: Mask = np.array([constraint.counted for constraint in constraints])
        self._counts: Ints = np.zeros_like(cells.codes)
        self._classes = cells.of_node.copy()
        for index, constraint in enumerate(constraints):
            if constraint.by_node and index == cells.host:
                holders, held = as_arrays(constraint.by_node)
                self._classes[holders] += held * cells.count
            elif constraint.by_node:
                self._counts[index] = constraint.by_domain()[cells.codes[index]]
        terms = [(0, constraint.rule.max_skew - 1, index == cells.host) for index, constraint in enumerate(constraints)]
        self._terms: Floats = np.array(terms, dtype=np.float64)
        self._template = constraints[0].template
        self._own_kind = self._counting(self._template)
        self._feasible: Mask | None = None
        """The feasible nodes when the classes were last counted."""
        self._make_room()

    def score(self, feasible: Mask, out: Scores) -> None:
        if feasible is not self._feasible:
            self._feasible = feasible
            _count_classes(self._classes, feasible, self._cells.codes, self._scored, self._population, self._terms)
        _score(self._population, self._counts, self._cells.codes, self._scored, self._terms, self._classes, out)

    def add_pod(self, pod: Pod, node: int) -> None:
        counting = self._own_kind if pod.template is self._template else self._counting(pod.template)
        _count(
            self._classes, self._population, self._counts, self._cells.codes, self._counted, self._terms, counting, node
        )
        self._placements_left -= 1
        if not self._placements_left:
            self._make_room()

    def _counting(self, template: PodTemplate) -> Mask:
        """Return which constraints count such a pod."""
        return np.array([constraint.counts(template) for constraint in self._constraints])

    def _make_room(self) -> None:
        """Allocate enough classes for the next few placements, even if all go to the fullest node."""
        cells = self._cells.count
        self._placements_left = max(1, _SPARE_CLASSES // cells)
        levels = int(self._classes.max()) // cells + self._placements_left + 1
        self._population: Scores = np.zeros(levels * cells, dtype=np.int32)
        self._feasible = None


@kernel("void(int32[::1], boolean[::1], int64[:, ::1], boolean[::1], int32[::1], float64[:, ::1])")
def _count_classes(
    classes: Scores, feasible: Mask, codes: Ints, scored: Mask, population: Scores, terms: Floats
) -> None:
    """Count each class's feasible nodes. A pod weighs more where there are more domains to spread over."""
    for node_class in range(len(population)):
        population[node_class] = 0
    for node in range(len(classes)):
        population[np.uint32(classes[node])] += feasible[node]
    for constraint in range(len(terms)):
        # Nodes that lack the label, where they are scored at all, make a domain of their own.
        seen, size = np.zeros(len(classes) + 1, dtype=np.bool_), 0
        for node_class in range(len(population)):
            if population[node_class] and scored[node_class % len(scored)]:
                domain = codes[constraint, node_class % len(scored)]
                size += population[node_class] if terms[constraint, _BY_HOST] else int(not seen[domain])
                seen[domain] = True
        terms[constraint, _WEIGHT] = math.log(size + 2)


@kernel("void(int32[::1], int64[:, ::1], int64[:, ::1], boolean[::1], float64[:, ::1], int32[::1], int32[::1])")
def _score(
    population: Scores, counts: Ints, codes: Ints, scored: Mask, terms: Floats, classes: Scores, out: Scores
) -> None:
    raw = np.full(len(population), -1, dtype=np.int64)
    lowest, highest = 2**62, 0
    for node_class in range(len(population)):
        if population[node_class]:
            on_node, cell = divmod(node_class, len(scored))
            total = 0.0
            for constraint in range(len(terms)):
                count = on_node if terms[constraint, _BY_HOST] else counts[constraint, cell]
                if codes[constraint, cell] != MISSING:
                    total += count * terms[constraint, _WEIGHT] + terms[constraint, _OFFSET]
            if scored[cell]:
                raw[node_class] = int(total + 0.5)
                lowest, highest = min(lowest, raw[node_class]), max(highest, raw[node_class])
    table = np.zeros(len(population), dtype=np.int32)
    for node_class in range(len(population)):
        if raw[node_class] >= 0:
            table[node_class] = 100 * (highest + lowest - raw[node_class]) // highest if highest else 100
    for node in range(len(classes)):
        out[node] = table[np.uint32(classes[node])]  # Unsigned, to spare the check for a negative index.


@kernel(
    "void(int32[::1], int32[::1], int64[:, ::1], int64[:, ::1], boolean[:, ::1], float64[:, ::1], boolean[::1], int64)"
)
def _count(
    classes: Scores,
    population: Scores,
    counts: Ints,
    codes: Ints,
    counted: Mask,
    terms: Floats,
    counting: Mask,
    node: int,
) -> None:
    """Count a pod that was placed on the node. The node was feasible, so `population` has it or is to be recounted."""
    cells = codes.shape[1]
    for constraint in range(len(terms)):
        if counting[constraint] and terms[constraint, _BY_HOST]:
            population[classes[node]] -= 1
            classes[node] += cells
            population[classes[node]] += 1
        elif counting[constraint] and counted[constraint, node]:
            domain = codes[constraint, classes[node] % cells]
            for cell in range(cells):
                counts[constraint, cell] += codes[constraint, cell] == domain
