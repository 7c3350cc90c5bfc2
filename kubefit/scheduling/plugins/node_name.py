"""Keeps a pod that names its node off all others."""

from kubefit.scheduling.framework import Cause, Cycle, Filter, FixedFilter, Plugin, Rejection
from kubefit.scheduling.framework.plugin import Sizing
from kubefit.scheduling.plugins import reasons


class NodeName(Plugin):
    """Kubernetes' plugin for `spec.nodeName`."""

    name = "NodeName"
    only_places = True
    sizing = Sizing.NOWHERE
    reads_bound_pods = False

    def filter(self, cycle: Cycle) -> Filter | None:
        wanted, nodes = cycle.template.spec.node_name, cycle.cluster.nodes
        if not wanted:
            return None
        absent = "" if wanted in nodes.position else ", which is not in the cluster"
        cause = Cause(f"may run only on the node {wanted}{absent}", f"Its nodeName is {wanted}{absent}.")
        return FixedFilter((~nodes.named([wanted]), Rejection.final(reasons.NODE_NAME, cause)))
