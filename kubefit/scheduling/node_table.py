"""Stores what never changes about a cluster's nodes, as arrays that forks share."""

import copy
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar, TypeVarTuple

import numpy as np
from msgspec.structs import replace

from kubefit.scheduling.arrays import Floats, Ints, Mask, Scores
from kubefit.scheduling.lazy import lazy
from kubefit.scheduling.objects.node import CORDON, Node, Taint, Toleration
from kubefit.scheduling.objects.pod import PodTemplate
from kubefit.scheduling.objects.quantity import CPU, EPHEMERAL_STORAGE, MEMORY, PODS, amount
from kubefit.scheduling.objects.selectors import NodeSelector, NodeSelectorTerm, Requirement, Selector
from kubefit.scheduling.taint_index import TaintIndex

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

# The rows of `allocatable` and `requested` that every cluster has. Other resources follow. The non-zero rows hold
# the requests as the fit score counts them, and have nothing allocatable.
CPU_ROW, MEMORY_ROW, STORAGE_ROW, PODS_ROW, NON_ZERO_CPU_ROW, NON_ZERO_MEMORY_ROW, UNOFFERED_ROW = range(7)
MISSING = 0
"""The code of a node that lacks the label."""
_MOST_SELECTIONS_KEPT = 1024


class LabelColumn:
    """One label's values on all nodes, as integer codes. The nodes that share a code are a topology domain."""

    def __init__(self, values: Mapping[int, str], node_count: int) -> None:
        """Take the `values` of the nodes that have the label, by position."""
        self.code_of: dict[str | None, int] = {None: MISSING}
        self.codes: Ints = np.full(node_count, MISSING, dtype=np.int64)
        self.codes[list(values)] = [self.code_of.setdefault(value, len(self.code_of)) for value in values.values()]
        self.has_key: Mask = self.codes != MISSING
        self.size = len(self.code_of)
        self.tells_nodes_apart = self.size - 1 == len(values)
        """Whether each node is a domain of its own, as under the hostname."""

    @lazy
    def code_list(self) -> list[int]:
        codes: list[int] = self.codes.tolist()
        return codes

    @lazy
    def narrow_codes(self) -> Scores:
        return self.codes.astype(np.int32)

    def matching(self, requirement: Requirement) -> Mask:
        if requirement.operator in ("In", "NotIn"):
            accepted = np.full(self.size, requirement.operator == "NotIn")
            listed = [self.code_of[value] for value in requirement.values if value in self.code_of]
            accepted[listed] = requirement.operator == "In"
        elif requirement.operator in ("Exists", "DoesNotExist"):
            return self.has_key.copy() if requirement.operator == "Exists" else ~self.has_key
        else:
            accepted = np.array([requirement.accepts(value) for value in self.code_of])
        return accepted.take(self.codes)

    def domain_totals(self, by_node: Mapping[int, int], among: Mask | None = None) -> Ints:
        """Sum amounts by node into an array indexed by domain code."""
        totals = np.zeros(self.size, dtype=np.int64)
        if by_node:
            nodes, amounts = as_arrays(by_node)
            np.add.at(totals, self.codes[nodes], amounts if among is None else amounts * among[nodes])
        return totals


def as_arrays(by_node: Mapping[int, int]) -> tuple[Ints, Ints]:
    return np.fromiter(by_node, np.int64, len(by_node)), np.fromiter(by_node.values(), np.int64, len(by_node))


class NodeTable:
    """The names, labels, taints and allocatable of all nodes. Adding nodes never changes a node's position."""

    def __init__(self, nodes: Sequence[Node], earlier: "NodeTable | None" = None) -> None:
        kept = earlier.nodes if earlier else ()
        self.nodes: tuple[Node, ...] = (*kept, *nodes)
        self.names = [node.name for node in self.nodes]
        self.position = {name: index for index, name in enumerate(self.names)}
        self.rows: dict[str, int] = (
            dict(earlier.rows) if earlier else {CPU: 0, MEMORY: 1, EPHEMERAL_STORAGE: 2, PODS: 3}
        )
        extra_rows = UNOFFERED_ROW + 1 - (PODS_ROW + 1)
        for node in nodes:
            for resource in node.allocatable:
                self.rows.setdefault(resource, len(self.rows) + extra_rows)
        self.allocatable: Ints = np.zeros((len(self.rows) + extra_rows, len(self.nodes)), dtype=np.int64)
        if earlier:
            self.allocatable[: len(earlier.allocatable), : len(kept)] = earlier.allocatable
        for index, node in enumerate(nodes, len(kept)):
            for resource, quantity in node.allocatable.items():
                self.allocatable[self.rows[resource], index] = amount(resource, quantity.milli)
        self._columns: dict[str | None, LabelColumn] = {}
        self._derived: dict[Hashable, Any] = {}
        self._selected: dict[Hashable, Mask] = {}
        self._untainted: NodeTable | None = None
        self._added_taints: list[tuple[int, Taint]] = []
        self.down: tuple[int, ...] = earlier.down if earlier else ()
        """The nodes on which no pod can start, whatever it tolerates."""

    def tainted(self, positions: Sequence[int], taints: Sequence[Taint], *, down: bool) -> "NodeTable":
        """Return a table in which these nodes have these taints too. The cordon's taint also cordons them."""
        _ = self._label_holders, self.capacity  # Both are worked out once, for all such tables to share.
        cordoned, nodes = self.cordoned, list(self.nodes)
        added = self._added_taints.copy()
        for position in positions:
            spec = nodes[position].spec
            new = [taint for taint in dict.fromkeys(taints) if taint not in spec.taints]
            added += [(position, taint) for taint in new]
            spec = replace(spec, taints=(*spec.taints, *new), unschedulable=spec.unschedulable or CORDON in taints)
            nodes[position] = replace(nodes[position], spec=spec)
        indexes = [*(self._untainted or self)._taint_indexes, *filter(None, [TaintIndex(added)])]
        if CORDON in taints:
            cordoned = self.nowhere() if cordoned is None else cordoned.copy()
            cordoned[list(positions)] = True
        twin = copy.copy(self)
        twin.nodes, twin._taint_indexes, twin.cordoned = tuple(nodes), indexes, cordoned
        twin._untainted, twin._added_taints = self._untainted or self, added
        twin.down = (*self.down, *positions) if down else self.down
        return twin

    def __len__(self) -> int:
        return len(self.nodes)

    def __getitem__(self, index: int) -> Node:
        return self.nodes[index]

    def row(self, resource: str) -> int:
        """Return the resource's row. Resources that no node has share one row, whose allocatable is zero."""
        return self.rows.get(resource, UNOFFERED_ROW)

    def derived(self, build: "Callable[[NodeTable, *Arguments], T]", *arguments: *Arguments) -> T:
        """Return `build(self, *arguments)`, computed on first use. Plugins cache data about the nodes this way.

        It does not see the taints and cordons that a drain adds.
        """
        key = build, arguments
        if key not in self._derived:
            self._derived[key] = build(self._untainted or self, *arguments)
        result: T = self._derived[key]
        return result

    def label(self, key: str) -> LabelColumn:
        known = key if key in self._label_holders else None  # All unknown keys share a column, so questions leave none.
        if known not in self._columns:
            values = {position: self.nodes[position].labels[key] for position in self._label_holders.get(key, ())}
            self._columns[known] = LabelColumn(values, len(self.nodes))
        return self._columns[known]

    def everywhere(self) -> Mask:
        return np.ones(len(self.nodes), dtype=np.bool_)

    def nowhere(self) -> Mask:
        return np.zeros(len(self.nodes), dtype=np.bool_)

    def named(self, names: Iterable[str]) -> Mask:
        mask = self.nowhere()
        mask[[self.position[name] for name in names if name in self.position]] = True
        return mask

    def with_labels(self, selector: Selector) -> Mask:
        mask = self.everywhere()
        for requirement in selector.requirements:
            mask &= self.label(requirement.key).matching(requirement)
        return mask

    def matching_term(self, term: NodeSelectorTerm) -> Mask:
        if not term.match_expressions and not term.match_fields:
            return self.nowhere()
        mask = self.with_labels(Selector(term.match_expressions))
        for field in term.match_fields:
            listed = self.named(field.values if field.key == "metadata.name" else ())
            mask &= ~listed if field.operator == "NotIn" else listed
        return mask

    def matching(self, selector: NodeSelector) -> Mask:
        mask = self.nowhere()
        for term in selector.node_selector_terms:
            mask |= self.matching_term(term)
        return mask

    def selected_by(self, template: PodTemplate) -> Mask:
        """Return the nodes that pass the pod's nodeSelector and its required node affinity."""
        labels, required = template.spec.node_selector, template.spec.affinity.node_affinity.required
        key = tuple(labels.items()), required
        if (mask := self._selected.get(key)) is None:  # Most workloads share one of a few selectors.
            mask = self.with_labels(Selector.of(labels))
            if required is not None:
                mask &= self.matching(required)
            if len(self._selected) >= _MOST_SELECTIONS_KEPT:
                self._selected.clear()
            self._selected[key] = mask
        return mask.copy()

    def untolerated_taints(self, tolerations: tuple[Toleration, ...], *, hard: bool) -> dict[Taint, Ints]:
        """Return the nodes that have each untolerated taint. Hard taints are NoSchedule and NoExecute."""
        found: dict[Taint, Ints] = {}
        for index in self._taint_indexes:
            for taint, nodes in index.untolerated(tolerations, hard=hard).items():
                found[taint] = np.union1d(found[taint], nodes) if taint in found else nodes
        return found

    def untolerated_counts(self, tolerations: tuple[Toleration, ...], *, hard: bool) -> Ints | None:
        """Return how many untolerated taints each node has, or None if no node has one."""
        total = None
        for index in self._taint_indexes:
            if len(nodes := index.untolerated_nodes(tolerations, hard=hard)):
                counts = np.bincount(nodes, minlength=len(self.nodes))
                total = counts if total is None else total + counts
        return total

    def taints_barring(self, tolerations: tuple[Toleration, ...], nodes: Ints) -> dict[Taint, int]:
        """Return the untolerated hard taints of these nodes, each with the number of them that have it."""
        among = self.nowhere()
        among[nodes] = True
        counts: Counter[Taint] = Counter()
        for index in self._taint_indexes:
            counts.update(index.barring(tolerations, among))
        return counts

    def barred_by_taints(self, tolerations: tuple[Toleration, ...]) -> Mask:
        counts = self.untolerated_counts(tolerations, hard=True)
        return self.nowhere() if counts is None else counts > 0

    @cached_property
    def capacity(self) -> Floats:
        """`allocatable` as floats, for the scores that divide by it."""
        return self.allocatable.astype(np.float64)

    @cached_property
    def cordoned(self) -> Mask | None:
        """The nodes with `spec.unschedulable`, or None if there are none."""
        mask = np.array([node.spec.unschedulable for node in self.nodes], dtype=np.bool_)
        return mask if mask.any() else None

    @cached_property
    def _label_holders(self) -> dict[str, list[int]]:
        """The nodes that have each label key."""
        holders = defaultdict(list)
        for position, node in enumerate(self.nodes):
            for key in node.labels:
                holders[key].append(position)
        return dict(holders)

    @cached_property
    def _taint_indexes(self) -> list[TaintIndex]:
        """An index of the nodes' own taints, and one of those that `tainted` added. Neither is empty."""
        own = TaintIndex((position, taint) for position, node in enumerate(self.nodes) for taint in node.spec.taints)
        return [own] if own else []
