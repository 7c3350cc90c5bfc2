"""Stores what never changes about a cluster's nodes, as arrays that forks share."""

import copy
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar, TypeVarTuple

import numpy as np
from msgspec.structs import replace

from scheduling.arrays import Floats, Ints, Mask, Scores
from scheduling.objects.node import CORDON, Node, Taint, Toleration, untolerated
from scheduling.objects.pod import PodTemplate
from scheduling.objects.quantity import CPU, EPHEMERAL_STORAGE, MEMORY, PODS, amount
from scheduling.objects.selectors import NodeSelector, NodeSelectorTerm, Requirement, Selector

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

# The rows of `allocatable` and `requested` that every cluster has. Other resources follow. The non-zero rows hold
# the requests as the fit score counts them, and have nothing allocatable.
CPU_ROW, MEMORY_ROW, STORAGE_ROW, PODS_ROW, NON_ZERO_CPU_ROW, NON_ZERO_MEMORY_ROW, UNOFFERED_ROW = range(7)
MISSING = 0
"""The code of a node that lacks the label."""


class LabelColumn:
    """One label's values on all nodes, as integer codes. The nodes that share a code are a topology domain."""

    def __init__(self, values: Iterable[str | None]) -> None:
        self.code_of: dict[str | None, int] = {None: MISSING}
        self.code_list = [self.code_of.setdefault(value, len(self.code_of)) for value in values]
        self.codes: Ints = np.array(self.code_list, dtype=np.int64)
        self.has_key: Mask = self.codes != MISSING
        self.narrow_codes: Scores = self.codes.astype(np.int32)
        self.size = len(self.code_of)
        self.tells_nodes_apart = self.size - 1 == int(np.count_nonzero(self.has_key))
        """Whether each node is a domain of its own, as under the hostname."""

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
        self._untainted: NodeTable | None = None
        self.down: tuple[int, ...] = earlier.down if earlier else ()
        """The nodes on which no pod can start, whatever it tolerates."""

    def tainted(self, positions: Sequence[int], taints: Sequence[Taint], *, down: bool) -> "NodeTable":
        """Return a table in which these nodes have these taints too. The cordon's taint also cordons them."""
        _ = self._label_keys, self.capacity  # Both are worked out once, for all such tables to share.
        by_taint, cordoned, nodes = self._tainted.copy(), self.cordoned, list(self.nodes)
        for position in positions:
            spec = nodes[position].spec
            merged = tuple(dict.fromkeys((*spec.taints, *taints)))
            spec = replace(spec, taints=merged, unschedulable=spec.unschedulable or CORDON in taints)
            nodes[position] = replace(nodes[position], spec=spec)
        for taint in taints:
            by_taint[taint] = np.array(sorted({*by_taint.get(taint, ()), *positions}), dtype=np.int64)
        if CORDON in taints:
            cordoned = self.nowhere() if cordoned is None else cordoned.copy()
            cordoned[list(positions)] = True
        twin = copy.copy(self)
        twin.nodes, twin._tainted, twin.cordoned = tuple(nodes), by_taint, cordoned
        twin._untainted = self._untainted or self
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
        known = key if key in self._label_keys else None  # All unknown keys share a column, so questions leave none.
        if known not in self._columns:
            self._columns[known] = LabelColumn(node.labels.get(key) for node in self.nodes)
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
        mask = self.with_labels(Selector.of(template.spec.node_selector))
        if (required := template.spec.affinity.node_affinity.required) is not None:
            mask &= self.matching(required)
        return mask

    def untolerated_taints(self, tolerations: tuple[Toleration, ...], *, hard: bool) -> dict[Taint, Ints]:
        """Return the nodes that have each untolerated taint. Hard taints are NoSchedule and NoExecute."""
        if not self._tainted:
            return {}
        taints = (taint for taint in self._tainted if taint.is_hard == hard)
        return {taint: self._tainted[taint] for taint in untolerated(taints, tolerations)}

    def barred_by_taints(self, tolerations: tuple[Toleration, ...]) -> Mask:
        mask = self.nowhere()
        for nodes in self.untolerated_taints(tolerations, hard=True).values():
            mask[nodes] = True
        return mask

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
    def _label_keys(self) -> set[str]:
        return {key for node in self.nodes for key in node.labels}

    @cached_property
    def _tainted(self) -> dict[Taint, Ints]:
        nodes: dict[Taint, list[int]] = {}
        for index, node in enumerate(self.nodes):
            for taint in node.spec.taints:
                nodes.setdefault(taint, []).append(index)
        return {taint: np.array(indices, dtype=np.int64) for taint, indices in nodes.items()}
