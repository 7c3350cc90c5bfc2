"""Keeps a pod off nodes whose kubelet lacks a feature that it uses."""

import numpy as np

from kubefit.scheduling.arrays import Mask
from kubefit.scheduling.framework import Cause, Cycle, Filter, FixedFilter, Plugin, Rejection
from kubefit.scheduling.framework.plugin import Sizing
from kubefit.scheduling.node_table import NodeTable
from kubefit.scheduling.objects.pod_spec import PodSpec
from kubefit.scheduling.plugins import reasons
from kubefit.scheduling.text import listed

_RESTART_ALL = "RestartAllContainersOnContainerExits"
_HOST_NETWORK = "UserNamespacesHostNetworkSupport"


class NodeDeclaredFeatures(Plugin):
    """Kubernetes' plugin for a node's `status.declaredFeatures`."""

    name = "NodeDeclaredFeatures"
    only_places = True
    sizing = Sizing.NOWHERE
    reads_bound_pods = False

    def filter(self, cycle: Cycle) -> Filter | None:
        needed = features_needed_by(cycle.template.spec)
        if not needed or not self.kubernetes.has("NodeDeclaredFeatures"):
            return None
        lacking = cycle.cluster.nodes.derived(_lacking)
        names = listed(needed)
        cause = Cause(f"needs a node that declares {names}", f"It needs {names} in the node's status.declaredFeatures.")
        rejection = Rejection.final(reasons.UNDECLARED_FEATURES, cause)
        return FixedFilter((np.logical_or.reduce([lacking[feature] for feature in needed]), rejection))


def features_needed_by(spec: PodSpec) -> list[str]:
    """Return the features that a node must declare to run this pod."""
    actions = [rule.action for container in spec.all_containers for rule in container.restart_policy_rules]
    needed = [_RESTART_ALL] if "RestartAllContainers" in actions else []
    return [*needed, _HOST_NETWORK] if spec.host_network and not spec.host_users else needed


def _lacking(nodes: NodeTable) -> dict[str, Mask]:
    return {
        feature: np.array([feature not in node.status.declared_features for node in nodes.nodes], dtype=np.bool_)
        for feature in (_RESTART_ALL, _HOST_NETWORK)
    }
