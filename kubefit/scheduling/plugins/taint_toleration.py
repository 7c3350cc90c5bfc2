"""Keeps pods off nodes whose taints they do not tolerate, and steers them from those that only prefer it."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from kubefit.scheduling.arrays import Ints, Mask
from kubefit.scheduling.framework import Cause, Cycle, Filter, FixedFilter, FixedScorer, Plugin, Rejection, Scorer
from kubefit.scheduling.framework.filters import Groups
from kubefit.scheduling.framework.plugin import Sizing
from kubefit.scheduling.framework.scorers import MAX_SCORE, by_highest_reversed
from kubefit.scheduling.node_table import NodeTable
from kubefit.scheduling.objects.node import UNREACHABLE, Toleration
from kubefit.scheduling.plugins import reasons
from kubefit.scheduling.text import counted, listed
from kubefit.scheduling.versions import Behavior

_REJECTION = Rejection.final(reasons.TAINTS)
_MOST_NAMED = 5
_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


class TaintToleration(Plugin):
    """Kubernetes' plugin for taints and tolerations."""

    name = "TaintToleration"
    only_places = True
    sizing = Sizing.NOWHERE
    reads_bound_pods = False

    def filter(self, cycle: Cycle) -> Filter | None:
        nodes, tolerations = cycle.cluster.nodes, cycle.template.spec.tolerations
        counts = nodes.untolerated_counts(tolerations, hard=True)
        if counts is None and not nodes.down:
            return None
        barred = nodes.nowhere() if counts is None else counts > 0
        if nodes.down:  # The scheduler could bind a pod that tolerates it there, but it would never start.
            barred[list(nodes.down)] = True
        if self.kubernetes.has(Behavior.NAMED_TAINTS):
            return _NamingFilter(barred, nodes, tolerations)
        return FixedFilter((barred, _REJECTION), cause=partial(_cause, nodes, tolerations))

    def score(self, cycle: Cycle) -> Scorer | int:
        counts = cycle.cluster.nodes.untolerated_counts(cycle.template.spec.tolerations, hard=False)
        return MAX_SCORE if counts is None else FixedScorer(counts, by_highest_reversed)


class _NamingFilter(FixedFilter):
    """The filter of versions whose reason names each node's first untolerated taint."""

    def __init__(self, barred: Mask, nodes: NodeTable, tolerations: tuple[Toleration, ...]) -> None:
        super().__init__((barred, _REJECTION))
        self._nodes, self._tolerations = nodes, tolerations

    def rejections(self, nodes: Ints) -> Groups:
        groups: dict[tuple[str, str], list[int]] = {}
        barring = self._nodes.taints_barring(self._tolerations, nodes)
        for node in nodes.tolist():
            first = next((taint for taint in self._nodes[node].spec.taints if taint in barring), UNREACHABLE)
            groups.setdefault((first.key, first.value), []).append(node)
        return [
            (Rejection.final(reasons.NAMED_TAINT.format(*taint)), np.array(members))
            for taint, members in groups.items()
        ]

    def causes(self, groups: Sequence[tuple[Rejection, Ints]]) -> list[Cause]:
        return [_cause(self._nodes, self._tolerations, np.concatenate([nodes for _, nodes in groups]))]


def _cause(nodes: NodeTable, tolerations: tuple[Toleration, ...], rejected: Ints) -> Cause:
    counts = nodes.taints_barring(tolerations, rejected)
    down = int(np.isin(nodes.down, rejected).sum()) if nodes.down else 0
    if down and not any(taint.key == UNREACHABLE.key for taint in counts):
        counts[UNREACHABLE] = down
    found = sorted(counts, key=counts.__getitem__, reverse=True)
    noun = "the taint" if len(found) == 1 else "the taints"
    named = [f"{taint} ({counted(counts[taint], 'node')})" for taint in found[:_MOST_NAMED]]
    where = listed([*named, *found[_MOST_NAMED:]], most=_MOST_NAMED)
    expected = all(taint.key in (*_CONTROL_PLANE, UNREACHABLE.key) for taint in found)
    return Cause(f"does not tolerate {noun} {listed(found)}", f"It does not tolerate {noun} {where}.", expected)
