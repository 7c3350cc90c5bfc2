"""Counts the nodes that a pod can rely on, wherever other pods are placed before it.

A placement usually costs other pods only the node that it takes. So a pod that passes the filters on 100 nodes still
finds one after any 99 placements, and that is known without scoring a node.
"""

from random import Random

import numpy as np

from kubefit.scheduling.arrays import Mask
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework import Cycle, FixedFilter
from kubefit.scheduling.framework.profile import Profile
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.dynamic_resources import DynamicResources
from kubefit.scheduling.plugins.inter_pod_affinity import InterPodAffinity
from kubefit.scheduling.plugins.node_affinity import NodeAffinity
from kubefit.scheduling.plugins.node_declared_features import NodeDeclaredFeatures
from kubefit.scheduling.plugins.node_name import NodeName
from kubefit.scheduling.plugins.node_ports import NodePorts
from kubefit.scheduling.plugins.node_resources.fit import NodeResourcesFit
from kubefit.scheduling.plugins.node_unschedulable import NodeUnschedulable
from kubefit.scheduling.plugins.pod_topology_spread import PodTopologySpread
from kubefit.scheduling.plugins.pod_topology_spread.constraints import Constraint, constraints_of
from kubefit.scheduling.plugins.queueing import DefaultBinder, SchedulingGates
from kubefit.scheduling.plugins.taint_toleration import TaintToleration
from kubefit.scheduling.plugins.volumes.binding import VolumeBinding
from kubefit.scheduling.plugins.volumes.claims import PodClaims
from kubefit.scheduling.plugins.volumes.limits import NodeVolumeLimits
from kubefit.scheduling.plugins.volumes.restrictions import VolumeRestrictions
from kubefit.scheduling.plugins.volumes.zone import VolumeZone

_UNDERSTOOD = {
    DefaultBinder,
    DynamicResources,
    InterPodAffinity,
    NodeAffinity,
    NodeDeclaredFeatures,
    NodeName,
    NodePorts,
    NodeResourcesFit,
    NodeUnschedulable,
    NodeVolumeLimits,
    PodTopologySpread,
    SchedulingGates,
    TaintToleration,
    VolumeBinding,
    VolumeRestrictions,
    VolumeZone,
}
"""The plugins whose local filters are not changed by a pod of any template on another node."""
_POINTS_THAT_REFUSE = ("preEnqueue", "preFilter", "filter", "reserve", "preBind", "bind")
_NEVER_DRAWN = Random(0)


def is_predictable(profile: Profile) -> bool:
    """Return whether `spare_nodes` holds under this profile. Any other plugin might refuse a pod for any reason."""
    refusing = {type(plugin) for point in _POINTS_THAT_REFUSE for plugin in profile.at[point]}
    # Without InterPodAffinity, a pod's own terms go unseen, and they may bind the pods of another profile.
    sees_terms = any(type(plugin) is InterPodAffinity for plugin in profile.at["filter"])
    return sees_terms and refusing <= _UNDERSTOOD and not profile.transformers


def spare_nodes(cluster: Cluster, profile: Profile, pod: Pod) -> int:
    """Return a number such that the pod finds a node as long as fewer nodes than that get a pod or are lost.

    The pods that they get must have spare nodes too. It is 0 for a pod whose rules reach beyond single nodes, such as
    required pod affinity, an unbound claim or a device. Hard topology spread is the exception.
    """
    if pod.only_node or pod.template.spec.resource_claims:
        return 0
    if any(plugin.pre_enqueue(pod) for plugin in profile.at["preEnqueue"]):
        return 0
    cycle = Cycle(cluster, profile, pod, _NEVER_DRAWN)
    if cycle.refusal or not cycle.reusable or _takes_more_than_room(cycle):
        return 0
    passing, constraints = cluster.present, []
    for plugin, node_filter in cycle.filters:
        if isinstance(plugin, PodTopologySpread):
            constraints = constraints_of(cycle, plugin.args.defaults, "DoNotSchedule", needs_all_keys=True)
        elif node_filter.is_local or isinstance(node_filter, FixedFilter):
            passing = passing > node_filter.rejected
        else:
            return 0
    return _spare_under(constraints, passing)


def _takes_more_than_room(cycle: Cycle) -> bool:
    """Return whether the pod gets a volume or a device when it is bound, which pods on other nodes may want too."""
    devices = cycle.profile.plugins.get(DynamicResources.name)
    if devices and devices.binds(cycle):
        return True
    return bool(cycle.pod.claim_names) and not all(claim.is_bound for claim in cycle.state(PodClaims).found)


def _spare_under(constraints: list[Constraint], passing: Mask) -> int:
    """Count the nodes that spread leaves. It allows a node without selected pods, and always the emptiest domain."""
    wider = []
    for constraint in constraints:
        passing = passing & constraint.counted
        if constraint.column.tells_nodes_apart:
            passing[list(constraint.by_node)] = False
        else:
            wider.append(constraint)
    if not wider:
        return int(np.count_nonzero(passing))
    column = wider[0].column
    domains = np.flatnonzero(np.bincount(column.codes[wider[0].counted], minlength=column.size))
    if len(wider) > 1 or len(domains) < max(1, wider[0].rule.min_domains):
        return 0
    # Any domain may become the emptiest.
    return int(np.bincount(column.codes[passing], minlength=column.size)[domains].min())
