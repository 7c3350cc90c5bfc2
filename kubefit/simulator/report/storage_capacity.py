"""Finds overcommitted storage. The scheduler checks each claim on its own against a driver's last report."""

from collections import Counter

import numpy as np

from kubefit.scheduling.arrays import Floats
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.selectors import Selector
from kubefit.scheduling.objects.volumes import CSIDriver, CSIStorageCapacity, PersistentVolumeClaim, StorageClass
from kubefit.scheduling.plugins.volumes.matching import is_provisioned
from kubefit.scheduling.text import exact_amount
from kubefit.simulator.api_server import ApiServer


def overdrawn_storage(server: ApiServer) -> list[Notice]:
    """Return a notice for each StorageClass whose new volumes exceed its driver's capacity in some topology."""
    cluster = server.cluster
    if not cluster.objects.has(CSIStorageCapacity):
        return []
    made = _new_volumes(server)
    offered: Counter[tuple[str, Selector]] = Counter()
    for reported in cluster.objects.all(CSIStorageCapacity):
        if reported.storage_class_name in made and reported.node_topology and reported.capacity:
            offered[reported.storage_class_name, reported.node_topology.compiled()] += reported.capacity.value
    notices: dict[str, Notice] = {}
    for (name, where), capacity in offered.items():
        if name not in notices and (needed := int(made[name][cluster.nodes.with_labels(where)].sum())) > capacity:
            message = (
                f"New volumes need {exact_amount('storage', needed)} on nodes with {where}, where its driver reports "
                f"{exact_amount('storage', capacity)}. The scheduler does not add them up, and some would not be made."
            )
            notices[name] = Notice(ObjectRef("StorageClass", "", name), message)
    return list(notices.values())


def _new_volumes(server: ApiServer) -> dict[str, Floats]:
    """Return the bytes provisioned on each node, for each StorageClass whose driver reports capacity."""
    objects, nodes = server.cluster.objects, server.cluster.nodes
    first_used_on: dict[tuple[str, str], str] = {}
    for outcome in server.history.placements:
        for name in outcome.pod.claim_names if outcome.pod.template.spec.volumes else ():
            first_used_on.setdefault((name, outcome.pod.namespace), outcome.pod.node)
    made: dict[str, Floats] = {
        storage_class.name: np.zeros(len(nodes))
        for storage_class in objects.all(StorageClass)
        if (driver := objects.get(CSIDriver, storage_class.provisioner)) and driver.spec.storage_capacity
    }
    for key, node in first_used_on.items():
        if (claim := objects.get(PersistentVolumeClaim, *key)) and claim.class_name in made and is_provisioned(claim):
            made[claim.class_name][nodes.position[node]] += claim.size
    return {name: sizes for name, sizes in made.items() if sizes.any()}
