"""Keeps pods off nodes whose taints they do not tolerate, and steers them from those that only prefer it."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from scheduling.arrays import Ints, Mask
from scheduling.framework import Cause, Cycle, Filter, FixedFilter, FixedScorer, Plugin, Rejection, Scorer
from scheduling.framework.filters import Groups
from scheduling.framework.plugin import Sizing
from scheduling.framework.scorers import MAX_SCORE, by_highest_reversed
from scheduling.node_table import NodeTable
from scheduling.objects.node import UNREACHABLE, Taint
from scheduling.plugins import reasons
from scheduling.text import counted, listed
from scheduling.versions import Behavior

_REJECTION = Rejection.final(reasons.TAINTS)
_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")


class TaintToleration(Plugin):
    """Kubernetes' plugin for taints and tolerations."""

    name = "TaintToleration"
    only_places = True
    sizing = Sizing.NOWHERE

    def filter(self, cycle: Cycle) -> Filter | None:
        nodes, tolerations = cycle.cluster.nodes, cycle.template.spec.tolerations
        taints = nodes.untolerated_taints(tolerations, hard=True)
        if nodes.down and not any(taint.key == UNREACHABLE.key for taint in taints):
            # The scheduler could bind such a pod there, but it would never start.
            taints[UNREACHABLE] = np.array(nodes.down)
        if not taints:
            return None
        barred = nodes.nowhere()
        for tainted in taints.values():
            barred[tainted] = True
        if self.kubernetes.has(Behavior.NAMED_TAINTS):
            return _NamingFilter(barred, taints, nodes)
        return FixedFilter((barred, _REJECTION), cause=partial(_cause, taints))

    def score(self, cycle: Cycle) -> Scorer | int:
        nodes = cycle.cluster.nodes
        taints = nodes.untolerated_taints(cycle.template.spec.tolerations, hard=False)
        if not taints:
            return MAX_SCORE
        return FixedScorer(
            np.bincount(np.concatenate(list(taints.values())), minlength=len(nodes)), by_highest_reversed
        )


class _NamingFilter(FixedFilter):
    """The filter of versions whose reason names each node's first untolerated taint."""

    def __init__(self, barred: Mask, taints: Mapping[Taint, Ints], nodes: NodeTable) -> None:
        super().__init__((barred, _REJECTION))
        self._taints, self._nodes = taints, nodes

    def rejections(self, nodes: Ints) -> Groups:
        groups: dict[tuple[str, str], list[int]] = {}
        for node in nodes.tolist():
            first = next((taint for taint in self._nodes[node].spec.taints if taint in self._taints), UNREACHABLE)
            groups.setdefault((first.key, first.value), []).append(node)
        return [
            (Rejection.final(reasons.NAMED_TAINT.format(*taint)), np.array(members))
            for taint, members in groups.items()
        ]

    def causes(self, groups: Sequence[tuple[Rejection, Ints]]) -> list[Cause]:
        return [_cause(self._taints, np.concatenate([nodes for _, nodes in groups]))]


def _cause(taints: Mapping[Taint, Ints], rejected: Ints) -> Cause:
    counts = {taint: int(np.isin(nodes, rejected, kind="table").sum()) for taint, nodes in taints.items()}
    found = sorted((taint for taint in counts if counts[taint]), key=lambda taint: -counts[taint])
    noun = "the taint" if len(found) == 1 else "the taints"
    where = listed((f"{taint} ({counted(counts[taint], 'node')})" for taint in found), most=5)
    expected = all(taint.key in (*_CONTROL_PLANE, UNREACHABLE.key) for taint in found)
    return Cause(f"does not tolerate {noun} {listed(found)}", f"It does not tolerate {noun} {where}.", expected)
