"""What CSIStorageCapacity says each node can be given, and the score for how much of its storage a pod would use."""

from collections.abc import Mapping

import numpy as np

from kubefit.scheduling.arrays import Ints, Mask
from kubefit.scheduling.cluster import Cluster, Ledger
from kubefit.scheduling.objects.volumes import CSIDriver, CSIStorageCapacity, PersistentVolumeClaim, StorageClass

_NONE = -1


class Capacities(Ledger):
    """A ledger of the largest volume that each StorageClass's driver can provision for each node."""

    watches = (CSIStorageCapacity,)

    def __init__(self, cluster: Cluster) -> None:
        self._largest: dict[str, Ints] = {}
        self._free: dict[str, Ints] = {}
        """The `capacity` of the object that offers the largest volume. Upstream takes any that is large enough."""
        for capacity in cluster.objects.all(CSIStorageCapacity):
            size, name = capacity.maximum_volume_size or capacity.capacity, capacity.storage_class_name
            if size and capacity.node_topology:
                if name not in self._largest:
                    self._largest[name], self._free[name] = np.full((2, len(cluster.nodes)), _NONE)
                covered = cluster.nodes.with_labels(capacity.node_topology.compiled())
                better = covered & (self._largest[name] < size.value)
                self._largest[name][better] = size.value
                self._free[name][better] = (capacity.capacity or size).value

    def covers(self, cluster: Cluster, claim: PersistentVolumeClaim) -> Mask:
        if not _is_tracked(cluster, claim):
            return cluster.nodes.everywhere()
        largest = self._largest.get(claim.class_name)
        return cluster.nodes.nowhere() if largest is None else largest >= claim.size

    def free(self, cluster: Cluster, claim: PersistentVolumeClaim) -> Ints | None:
        """Return the free capacity of the claim's class by node, or None if its driver reports none."""
        return self._free.get(claim.class_name) if _is_tracked(cluster, claim) else None


def _is_tracked(cluster: Cluster, claim: PersistentVolumeClaim) -> bool:
    storage_class = cluster.objects.get(StorageClass, claim.class_name)
    driver = cluster.objects.get(CSIDriver, storage_class.provisioner) if storage_class else None
    return bool(driver and driver.spec.storage_capacity and "storage" in claim.spec.resources.requests)


def mean_score(usage: Mapping[str, Ints], shape: Ints, node_count: int) -> Ints:
    """Return each node's mean score over the classes that it would use.

    `usage` has two rows over the nodes for each class: the bytes asked for, and the bytes that they come out of.
    `shape` has the score for each whole percentage.
    """
    total, classes = np.zeros((2, node_count), dtype=np.int64)
    for asked, size in usage.values():
        # In Python's integers, since a hundred times a class's capacity may not fit 64 bits.
        percent = np.minimum(asked.astype(object) * 100 // np.maximum(size, 1), 100).astype(np.int64)
        total += shape[percent] * (asked > 0)
        classes += asked > 0
    rounded: Ints = (2 * total + classes) // np.maximum(2 * classes, 1)
    return rounded
