"""Expresses all of a node's limits in one form: resources, devices, host ports and volume attachments."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kubefit.scheduling.arrays import Floats
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework.devices import DeviceInventory
from kubefit.scheduling.framework.profile import Profiles
from kubefit.scheduling.objects.node import HOSTNAME
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import PODS
from kubefit.scheduling.objects.volumes import CSINode
from kubefit.scheduling.plugins.dynamic_resources import DynamicResources, totals
from kubefit.scheduling.plugins.dynamic_resources.requests import Choice
from kubefit.scheduling.plugins.inter_pod_affinity import InterPodAffinity
from kubefit.scheduling.plugins.inter_pod_affinity.terms import Rule, terms_of
from kubefit.scheduling.plugins.node_ports import NodePorts
from kubefit.scheduling.plugins.node_resources.fit import NodeResourcesFit
from kubefit.scheduling.plugins.volumes.limits import NodeVolumeLimits, attachments_of
from kubefit.simulator.devices import plugins_with


class Limit(NamedTuple):
    """Something of which a node has a limited amount, such as CPU or a host port."""

    plugin: str
    """The name of the filter plugin that enforces the limit."""
    what: Hashable

    @property
    def is_exclusive(self) -> bool:
        """Return whether the limit only keeps certain pods off the same node."""
        return self.plugin in (NodePorts.name, InterPodAffinity.name)


Size = dict[Limit, int]


class Measure:
    """A calculator of pods' sizes and nodes' free room, by `Limit`."""

    def __init__(self, cluster: Cluster, profiles: Profiles, incoming: Sequence[Pod]) -> None:
        self._cluster, self._profiles, self._incoming = cluster, profiles, incoming
        self._attach_limits: dict[Hashable, Floats] = {}
        self._users: Counter[tuple[str, str]] = Counter()
        for csi_node in cluster.objects.all(CSINode):
            for driver in csi_node.spec.drivers if csi_node.name in cluster.nodes.position else ():
                if driver.allocatable.count is not None:
                    limits = self._attach_limits.setdefault(driver.name, np.full(len(cluster.nodes), np.inf))
                    limits[cluster.nodes.position[csi_node.name]] = driver.allocatable.count
        if self._attach_limits:
            for pod in (*incoming, *(pod for pod, _ in cluster.bound_pods())):
                if pod.template.spec.volumes:
                    self._users.update(attachments_of(pod, cluster.objects))

    def size(self, pod: Pod, *, resources_only: bool = False) -> Size:
        """Return the least that the pod takes. A limit that its profile does not enforce is left out."""
        filters = {plugin.name: plugin for plugin in self._profiles.of(pod).at["filter"]}
        size: Size = {}
        if isinstance(fit := filters.get(NodeResourcesFit.name), NodeResourcesFit):
            asked = {**pod.template.requests, PODS: 1}
            size |= {Limit(fit.name, name): amount for name, amount in asked.items() if not fit.ignores(name)}
        for plugin in plugins_with(DeviceInventory):
            if plugin.name in filters:
                size |= {Limit(plugin.name, name): amount for name, amount in plugin.amounts(pod).items()}
        if pod.template.spec.resource_claims and DynamicResources.name in filters:
            devices = totals.least_devices(pod, self._cluster, lambda claim: self._claim_users[claim] <= 1)
            size |= {Limit(DynamicResources.name, request): count for request, count in devices.items()}
        if not resources_only:
            size |= {limit: amount for limit, amount in self._other_needs(pod).items() if limit.plugin in filters}
        return {limit: amount for limit, amount in size.items() if amount}

    def free(self, limit: Limit, cluster: Cluster) -> Floats:
        """Return the free amount on each node. It is negative on a node that is overcommitted."""
        count = len(cluster.nodes)
        if limit.plugin == NodeResourcesFit.name:
            name = str(limit.what)
            free = (cluster.allocatable_of(name) - cluster.requested_of(name)).astype(np.float64)
            return totals.with_provided_devices(name, free, cluster)
        if isinstance(limit.what, Choice):
            return totals.most_devices(limit.what, cluster)
        if limit.plugin == NodePorts.name:
            return np.ones(count)
        if limit.plugin == InterPodAffinity.name:
            return np.where(cluster.nodes.label(HOSTNAME).has_key, 1.0, np.inf)
        if limit.plugin == NodeVolumeLimits.name:
            attached = [self._attached(pods, limit.what) for pods in cluster.pods_on]
            return self._attach_limits[limit.what] - np.array(attached, dtype=np.float64)
        plugin = next(plugin for plugin in plugins_with(DeviceInventory) if plugin.name == limit.plugin)
        usage = plugin.usage(cluster).get(str(limit.what))
        # A total that the plugin does not keep here limits nothing: its filter alone says where such pods may go.
        return np.full(count, np.inf) if usage is None else (usage.capacity - usage.used).astype(np.float64)

    @cached_property
    def _claim_users(self) -> Counter[str]:
        """By a ResourceClaim's namespace and name, how many pods name it."""
        pods = (*self._incoming, *(pod for pod, _ in self._cluster.bound_pods()))
        return Counter(
            f"{pod.namespace}/{entry.resource_claim_name}"
            for pod in pods
            for entry in pod.template.spec.resource_claims
        )

    def _other_needs(self, pod: Pod) -> Size:
        template, objects = pod.template, self._cluster.objects
        needs = {Limit(NodePorts.name, port): 1 for port in template.host_ports}
        for term in terms_of(template):
            repels_itself = term.rule is Rule.ANTI_AFFINITY and term.matches(template, objects, incoming=False)
            if repels_itself and term.key == HOSTNAME:
                needs[Limit(InterPodAffinity.name, term)] = 1
        if self._attach_limits and template.spec.volumes:
            # Pods that share a volume may share its slot too, so only a pod's very own volumes are sure to need one.
            own = sorted(attachment[0] for attachment in attachments_of(pod, objects) if self._users[attachment] <= 1)
            drivers = Counter(driver for driver in own if driver in self._attach_limits)
            needs |= {Limit(NodeVolumeLimits.name, driver): count for driver, count in drivers.items()}
        return needs

    def _attached(self, pods: Iterable[Pod], driver: Hashable) -> int:
        objects = self._cluster.objects
        held = {attachment for pod in pods if pod.template.spec.volumes for attachment in attachments_of(pod, objects)}
        return sum(name == driver for name, _ in held)
