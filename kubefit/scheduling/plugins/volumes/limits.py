"""Keeps a node within the number of volumes that each CSI driver can attach to it."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np

from kubefit.scheduling.arrays import Ints, Mask
from kubefit.scheduling.cluster import Cluster, Ledger
from kubefit.scheduling.framework import Cause, Cycle, Filter, NodeFilter, Rejection
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.volumes import (
    CSIDriver,
    CSINode,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    VolumeAttachment,
)
from kubefit.scheduling.plugins import reasons
from kubefit.scheduling.plugins.volumes.claims import VolumePlugin

_NO_LIMIT = 2**62

Attachment = tuple[str, str]
"""A driver, and a volume's handle there."""


class NodeVolumeLimits(VolumePlugin):
    """Kubernetes' plugin for CSI attach limits."""

    name = "NodeVolumeLimits"
    only_places = True

    def filter(self, cycle: Cycle) -> Filter | None:
        cluster = cycle.cluster
        wanted = attachments_of(cycle.pod, cluster.objects)
        needed = _needed_drivers(wanted, cluster.objects) if self.kubernetes.has("VolumeLimitScaling") else []
        if not wanted or not (needed or cluster.objects.has(CSINode)):
            return None
        ledger = cluster.ledger(_Attachments)
        limits = {driver: ledger.limits[driver] for driver, _ in sorted(wanted) if driver in ledger.limits}

        def check(node: int, pods: Sequence[Pod]) -> Rejection | None:
            for driver in needed:
                if ledger.lacking[driver][node]:
                    return _not_installed(driver)
            held = ledger.on(node, pods, cluster.objects)
            for driver, limit in limits.items():
                count = sum(name == driver for name, _ in held | wanted)
                if count > limit[node] and any(name == driver for name, _ in wanted - held):
                    return _over_limit(driver, int(limit[node]))
            return None

        suspects = cluster.nodes.nowhere()
        for driver in needed:
            suspects |= ledger.lacking[driver]
        for limit in limits.values():
            suspects |= ledger.over(limit - len(wanted), cluster)
        return NodeFilter(cluster, check, np.flatnonzero(suspects).tolist()) if limits or needed else None


def attachments_of(pod: Pod, objects: ObjectStore) -> set[Attachment]:
    found = {volume.migrated for volume in pod.template.spec.volumes}
    for name in pod.claim_names:
        if claim := objects.get(PersistentVolumeClaim, name, pod.namespace):
            if volume := objects.get(PersistentVolume, claim.spec.volume_name):
                found.add(volume.attachment)
            elif storage_class := objects.get(StorageClass, claim.class_name):
                found.add((storage_class.driver, str(claim.ref)))
    return {attachment for attachment in found if attachment}


def _needed_drivers(wanted: set[Attachment], objects: ObjectStore) -> list[str]:
    """Return the drivers that keep a pod off the nodes on which they are not installed."""
    drivers = (objects.get(CSIDriver, name) for name in sorted({name for name, _ in wanted}))
    return [driver.name for driver in drivers if driver and driver.spec.prevent_pod_scheduling_if_missing]


class _Attachments(Ledger):
    """A ledger of each node's attach limits, and of a bound on its attachments, of all drivers together."""

    watches = (CSIDriver, CSINode, VolumeAttachment)

    def __init__(self, cluster: Cluster) -> None:
        nodes, objects = cluster.nodes, cluster.objects
        self.limits: dict[str, Ints] = {}
        self.lacking: dict[str, Mask] = {driver.name: nodes.everywhere() for driver in objects.all(CSIDriver)}
        """By driver, the nodes whose CSINode does not list it."""
        for csi_node in objects.all(CSINode):
            for driver in csi_node.spec.drivers:
                if driver.name in self.lacking and csi_node.name in nodes.position:
                    self.lacking[driver.name][nodes.position[csi_node.name]] = False
                if driver.allocatable.count is not None and csi_node.name in nodes.position:
                    if driver.name not in self.limits:
                        self.limits[driver.name] = np.full(len(nodes), _NO_LIMIT, dtype=np.int64)
                    self.limits[driver.name][nodes.position[csi_node.name]] = driver.allocatable.count
        self._lingering: dict[int | None, set[Attachment]] = {}
        for attachment in objects.all(VolumeAttachment):
            volume = objects.get(PersistentVolume, attachment.spec.source.persistent_volume_name)
            if volume and volume.spec.csi:
                held = self._lingering.setdefault(nodes.position.get(attachment.spec.node_name), set())
                held.add((attachment.spec.attacher, volume.spec.csi.volume_handle))
        counts = [len(self.on(node, pods, objects)) for node, pods in enumerate(cluster.pods_on)]
        self._at_most: Ints = np.array(counts, dtype=np.int64)
        self._changed = nodes.nowhere()
        """The nodes whose bound may be too high, since pods have come or gone."""

    def on(self, node: int, pods: Sequence[Pod], objects: ObjectStore) -> set[Attachment]:
        of_pods = (attachments_of(pod, objects) for pod in pods if pod.template.spec.volumes)
        return self._lingering.get(node, set()).union(*of_pods)

    def over(self, limit: Ints, cluster: Cluster) -> Mask:
        """Return the nodes with more attachments than `limit`. Only those that may have are counted again."""
        for node in np.flatnonzero(self._changed & (self._at_most > limit)).tolist():
            self._at_most[node] = len(self.on(node, cluster.pods_on[node], cluster.objects))
            self._changed[node] = False
        return self._at_most > limit

    def add_pod(self, pod: Pod, node: int) -> None:
        if volumes := pod.template.spec.volumes:
            self._at_most[node] += len(volumes)
            self._changed[node] = True

    def remove_pod(self, pod: Pod, node: int) -> None:
        if pod.template.spec.volumes:
            self._changed[node] = True

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin._at_most, twin._changed = self._at_most.copy(), self._changed.copy()
        return twin


def _not_installed(driver: str) -> Rejection:
    detail = f"The driver {driver} must be in the node's CSINode. An added node gets one from `like` or `template`."
    return Rejection.curable(reasons.DRIVER_MISSING.format(driver), Cause(f"finds the driver {driver} missing", detail))


def _over_limit(driver: str, limit: int) -> Rejection:
    detail = f"The driver {driver} attaches at most {limit} volumes to a node, and that is reached."
    return Rejection.curable(reasons.VOLUME_COUNT, Cause(f"is over the attach limit of {driver}", detail))
