"""Keeps pods off cordoned nodes."""

from kubefit.scheduling.arrays import Ints
from kubefit.scheduling.framework import Cause, Cycle, Filter, FixedFilter, Plugin, Rejection
from kubefit.scheduling.framework.plugin import Sizing
from kubefit.scheduling.objects.node import CORDON
from kubefit.scheduling.plugins import reasons
from kubefit.scheduling.text import counted

_REJECTION = Rejection.final(reasons.UNSCHEDULABLE)


class NodeUnschedulable(Plugin):
    """Kubernetes' plugin for `spec.unschedulable`."""

    name = "NodeUnschedulable"
    only_places = True
    sizing = Sizing.NOWHERE
    reads_bound_pods = False

    def filter(self, cycle: Cycle) -> Filter | None:
        cordoned = cycle.cluster.nodes.cordoned
        # DaemonSet pods tolerate this taint, which is why they still land on a cordoned node.
        if cordoned is None or cycle.template.tolerates(CORDON):
            return None
        return FixedFilter((cordoned, _REJECTION), cause=_cause)


def _cause(nodes: Ints) -> Cause:
    return Cause("cannot use cordoned nodes", f"A cordon closes {counted(len(nodes), 'node')}.")
