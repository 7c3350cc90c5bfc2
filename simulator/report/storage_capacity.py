"""Storage that the scheduler promises more than once. It holds each claim alone against a driver's last report."""

from collections import Counter

import numpy as np

from scheduling.arrays import Floats
from scheduling.notices import Notice
from scheduling.objects.base import ObjectRef
from scheduling.objects.selectors import Selector
from scheduling.objects.volumes import CSIDriver, CSIStorageCapacity, PersistentVolumeClaim, StorageClass
from scheduling.plugins.volumes.matching import is_provisioned
from scheduling.text import exact_amount
from simulator.api_server import ApiServer


def overdrawn_storage(server: ApiServer) -> list[Notice]:
    """The classes whose new volumes add up to more than their driver has somewhere."""
    cluster = server.cluster
    if not cluster.objects.has(CSIStorageCapacity):
        return []
    made = _new_volumes(server)
    offered: Counter[tuple[str, Selector]] = Counter()
    for each in cluster.objects.all(CSIStorageCapacity):
        if each.storage_class_name in made and each.node_topology and each.capacity:
            offered[each.storage_class_name, each.node_topology.compiled()] += each.capacity.value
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
    """By class whose driver reports capacity, the bytes that were provisioned for each node."""
    objects, nodes = server.cluster.objects, server.cluster.nodes
    first_used_on: dict[tuple[str, str], str] = {}
    for outcome in server.history.placements:
        for name in outcome.pod.claim_names if outcome.pod.template.spec.volumes else ():
            first_used_on.setdefault((name, outcome.pod.namespace), outcome.pod.node)
    made: dict[str, Floats] = {
        each.name: np.zeros(len(nodes))
        for each in objects.all(StorageClass)
        if (driver := objects.get(CSIDriver, each.provisioner)) and driver.spec.storage_capacity
    }
    for key, node in first_used_on.items():
        if (claim := objects.get(PersistentVolumeClaim, *key)) and claim.class_name in made and is_provisioned(claim):
            made[claim.class_name][nodes.position[node]] += claim.size
    return {name: sizes for name, sizes in made.items() if sizes.any()}
