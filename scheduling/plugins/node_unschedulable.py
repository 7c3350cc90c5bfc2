"""Keeps pods off cordoned nodes."""

import numpy as np

from scheduling.arrays import Ints
from scheduling.framework import Cause, Cycle, Filter, FixedFilter, Plugin, Rejection
from scheduling.framework.plugin import Sizing
from scheduling.node_table import NodeTable
from scheduling.objects.node import Taint
from scheduling.plugins import reasons
from scheduling.text import counted

CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


class NodeUnschedulable(Plugin):
    """Kubernetes' plugin for `spec.unschedulable`."""

    name = "NodeUnschedulable"
    only_places = True
    sizing = Sizing.NOWHERE

    def filter(self, cycle: Cycle) -> Filter | None:
        cordoned = cycle.cluster.nodes.derived(_cordoned)
        # DaemonSet pods tolerate this taint, which is why they still land on a cordoned node.
        return None if cordoned is None or cycle.template.tolerates(CORDON) else cordoned


def _cordoned(nodes: NodeTable) -> Filter | None:
    mask = np.array([node.spec.unschedulable for node in nodes.nodes], dtype=np.bool_)
    return FixedFilter((mask, Rejection.final(reasons.UNSCHEDULABLE)), cause=_cause) if mask.any() else None


def _cause(nodes: Ints) -> Cause:
    return Cause("cannot use cordoned nodes", f"A cordon closes {counted(len(nodes), 'node')}.")
