"""Finding or making a volume for a claim, as the scheduler and the volume controller both do."""

import copy
from typing import Self

from msgspec.structs import replace

from scheduling.arrays import Mask
from scheduling.cluster import Cluster, Ledger
from scheduling.copy_on_write import CopyOnWrite
from scheduling.node_table import NodeTable
from scheduling.objects.base import ApiObject, Metadata
from scheduling.objects.node import HOSTNAME, ZONE
from scheduling.objects.selectors import NodeSelector
from scheduling.objects.volumes import (
    BIND_COMPLETED,
    ClaimReference,
    CSINode,
    CSISource,
    PersistentVolume,
    PersistentVolumeClaim,
    Phase,
    StorageClass,
    VolumeAffinity,
    VolumeSpec,
)


class OpenVolumes(Ledger):
    """The volumes that an unbound claim might get: unclaimed ones by class, and reserved ones by their claim."""

    def __init__(self, cluster: Cluster) -> None:
        self._filed: CopyOnWrite[str | tuple[str, str], dict[str, PersistentVolume]] = CopyOnWrite(dict)
        for volume in cluster.objects.all(PersistentVolume):
            self.put(volume)

    def put(self, item: ApiObject) -> None:
        if isinstance(item, PersistentVolume):
            self._filed.edit(item.class_name).pop(item.name, None)
            owner = item.spec.claim_ref
            self._filed.edit((owner.namespace, owner.name) if owner else item.class_name)[item.name] = item

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin._filed = self._filed.fork()
        return twin

    def candidates(self, claim: PersistentVolumeClaim) -> list[PersistentVolume]:
        """Best first. A volume that is reserved for the claim leaves it no other choice."""
        reserved = self._filed.read((claim.namespace, claim.name)).values()
        own = [each for each in reserved if _could_hold(each, claim) and _is_reserved_for(each, claim)]
        unclaimed = self._filed.read(claim.class_name).values()
        return own[:1] or sorted((each for each in unclaimed if _suits(each, claim)), key=lambda each: each.size)


def _could_hold(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    return (
        volume.class_name == claim.class_name
        and volume.size >= claim.size
        and volume.spec.volume_mode == claim.spec.volume_mode
        and not volume.metadata.deletion_timestamp
    )


def _is_reserved_for(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    return volume.spec.claim_ref is not None and volume.spec.claim_ref.uid in ("", claim.metadata.uid)


def _suits(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    selector = claim.spec.selector
    return (
        _could_hold(volume, claim)
        and volume.status.phase in ("Available", "")  # One written by hand has no phase yet, and will be Available.
        and set(claim.spec.access_modes) <= set(volume.spec.access_modes)
        and (selector is None or selector.compiled().matches(volume.metadata.labels))
    )


def reach(volume: PersistentVolume, nodes: NodeTable) -> Mask:
    required = volume.spec.node_affinity.required
    return nodes.everywhere() if required is None else nodes.matching(required)


def bind(claim: PersistentVolumeClaim, volume: PersistentVolume) -> list[ApiObject]:
    """Both objects as the volume controller leaves them."""
    owner = ClaimReference(claim.namespace, claim.name, claim.metadata.uid)
    metadata = replace(claim.metadata, annotations=claim.metadata.annotations | {BIND_COMPLETED: "yes"})
    return [
        replace(volume, spec=replace(volume.spec, claim_ref=owner), status=Phase("Bound")),
        replace(claim, metadata=metadata, spec=replace(claim.spec, volume_name=volume.name), status=Phase("Bound")),
    ]


def provision(
    claim: PersistentVolumeClaim, storage_class: StorageClass, where: NodeSelector | None
) -> PersistentVolume:
    name = f"pvc/{claim.namespace}/{claim.name}"  # No real volume can have this name.
    spec = VolumeSpec(
        storage_class_name=storage_class.name,
        capacity=claim.spec.resources.requests,
        access_modes=claim.spec.access_modes,
        volume_mode=claim.spec.volume_mode,
        node_affinity=VolumeAffinity(where),
        csi=CSISource(storage_class.driver, name),
    )
    return PersistentVolume(Metadata(name), spec)


def topology_at(cluster: Cluster, node: int, storage_class: StorageClass) -> NodeSelector | None:
    """Where a volume made for this node can be reached from.

    The driver's topology keys say so. Without them, a provisioner with "local" in its name is taken to stay on the
    node, and any other in the node's zone.
    """
    labels = cluster.nodes[node].labels
    csi_node = cluster.objects.get(CSINode, cluster.nodes.names[node])
    driver = csi_node.driver(storage_class.driver) if csi_node else None
    keys = driver.topology_keys if driver else (HOSTNAME if "local" in storage_class.provisioner else ZONE,)
    values = {key: labels[key] for key in keys if key in labels}
    return NodeSelector.of(values) if values else None
