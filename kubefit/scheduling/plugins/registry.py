"""Lists every plugin that a configuration can name."""

from functools import cache
from importlib.metadata import entry_points

from kubefit.scheduling.framework import Plugin
from kubefit.scheduling.framework.configuration import Entry
from kubefit.scheduling.plugins.coscheduling import Coscheduling, GangScheduling
from kubefit.scheduling.plugins.default_preemption import DefaultPreemption
from kubefit.scheduling.plugins.dynamic_resources import DynamicResources
from kubefit.scheduling.plugins.gpu_policies import POLICIES
from kubefit.scheduling.plugins.image_locality import ImageLocality
from kubefit.scheduling.plugins.inter_pod_affinity import InterPodAffinity
from kubefit.scheduling.plugins.koordinator.deviceshare.plugin import DeviceShare
from kubefit.scheduling.plugins.koordinator.numa.plugin import NodeNUMAResource
from kubefit.scheduling.plugins.koordinator.pre_bind import DefaultPreBind
from kubefit.scheduling.plugins.koordinator.reservation.plugin import ReservationPlugin
from kubefit.scheduling.plugins.node_affinity import NodeAffinity
from kubefit.scheduling.plugins.node_declared_features import NodeDeclaredFeatures
from kubefit.scheduling.plugins.node_name import NodeName
from kubefit.scheduling.plugins.node_ports import NodePorts
from kubefit.scheduling.plugins.node_resources.balanced_allocation import NodeResourcesBalancedAllocation
from kubefit.scheduling.plugins.node_resources.fit import NodeResourcesFit
from kubefit.scheduling.plugins.node_unschedulable import NodeUnschedulable
from kubefit.scheduling.plugins.open_gpu_share import OpenGpuShare
from kubefit.scheduling.plugins.open_local import OpenLocal
from kubefit.scheduling.plugins.orin_board import OrinBoard
from kubefit.scheduling.plugins.pod_topology_spread import PodTopologySpread
from kubefit.scheduling.plugins.queueing import DefaultBinder, PrioritySort, SchedulingGates
from kubefit.scheduling.plugins.simon import Simon
from kubefit.scheduling.plugins.taint_toleration import TaintToleration
from kubefit.scheduling.plugins.volumes.binding import VolumeBinding
from kubefit.scheduling.plugins.volumes.limits import NodeVolumeLimits
from kubefit.scheduling.plugins.volumes.restrictions import VolumeRestrictions
from kubefit.scheduling.plugins.volumes.zone import VolumeZone
from kubefit.scheduling.versions import DEFAULT_VERSION, Behavior, KubernetesVersion

ENTRY_POINT_GROUP = "kubefit.plugins"

# Kubernetes' default plugins, in their order, with the weights of the plugins that score.
_DEFAULT_WEIGHTS: dict[type[Plugin], int] = {
    SchedulingGates: 0,
    PrioritySort: 0,
    NodeUnschedulable: 0,
    NodeName: 0,
    TaintToleration: 3,
    NodeAffinity: 2,
    NodePorts: 0,
    NodeResourcesFit: 1,
    VolumeRestrictions: 0,
    NodeVolumeLimits: 0,
    VolumeBinding: 0,
    VolumeZone: 0,
    PodTopologySpread: 2,
    InterPodAffinity: 2,
    DynamicResources: 2,
    DefaultPreemption: 0,
    NodeResourcesBalancedAllocation: 1,
    ImageLocality: 1,
    DefaultBinder: 0,
    NodeDeclaredFeatures: 0,
}
_BEHIND_GATES: dict[type[Plugin], str] = {
    DynamicResources: "DynamicResourceAllocation",
    NodeDeclaredFeatures: "NodeDeclaredFeatures",
}

_VENDORS: tuple[type[Plugin], ...] = (
    # Other projects' plugins, which a profile has to turn on.
    OpenLocal,
    OpenGpuShare,
    Simon,
    OrinBoard,
    NodeNUMAResource,
    DeviceShare,
    ReservationPlugin,
    DefaultPreBind,
    Coscheduling,
    GangScheduling,
    *POLICIES,
)


def default_profile(kubernetes: KubernetesVersion) -> tuple[Entry, ...]:
    """Return the plugins that this version's scheduler runs unless it is configured otherwise."""
    plugins = [
        plugin for plugin in _DEFAULT_WEIGHTS if plugin not in _BEHIND_GATES or kubernetes.has(_BEHIND_GATES[plugin])
    ]
    if kubernetes.has(Behavior.NODE_NAME_FILTERS_FIRST):
        plugins.remove(NodeName)
        plugins.insert(plugins.index(NodeUnschedulable), NodeName)
    return tuple(Entry(plugin.name, _DEFAULT_WEIGHTS[plugin]) for plugin in plugins)


DEFAULT_PROFILE = default_profile(DEFAULT_VERSION)


@cache
def installed_plugins() -> tuple[type[Plugin], ...]:
    """Return the plugins that other packages register."""
    return tuple(entry.load() for entry in entry_points(group=ENTRY_POINT_GROUP))


@cache
def all_plugins() -> dict[str, type[Plugin]]:
    return {plugin.name: plugin for plugin in (*installed_plugins(), *_DEFAULT_WEIGHTS, *_VENDORS)}
