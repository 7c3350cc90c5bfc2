"""Finds or provisions a volume for a claim, as the scheduler and the volume controller both do."""

import copy
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from kubefit.scheduling.arrays import Ints, Mask
from kubefit.scheduling.cluster import Cluster, Ledger
from kubefit.scheduling.copy_on_write import CopyOnWrite
from kubefit.scheduling.node_table import NodeTable
from kubefit.scheduling.objects.base import ApiObject, Metadata
from kubefit.scheduling.objects.node import HOSTNAME, ZONE
from kubefit.scheduling.objects.selectors import NodeSelector
from kubefit.scheduling.objects.volumes import (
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

NO_VOLUME = -1
_PROVISIONED = "pvc/"
"""The prefix of simulated volumes' names. No real volume's name can begin with it."""

_Usable = Callable[[PersistentVolume, PersistentVolumeClaim], bool]


class VolumeChoice(NamedTuple):
    """The volume that a claim would take on each node, as a position in `volumes` or NO_VOLUME."""

    volumes: Sequence[PersistentVolume]
    by_node: Ints


class _UnclaimedVolumes:
    """The unclaimed volumes of a class, smallest first. Local volumes come in thousands, so they are held by column."""

    def __init__(self, volumes: Iterable[PersistentVolume], nodes: NodeTable, is_usable: _Usable) -> None:
        self.volumes = sorted(volumes, key=lambda volume: volume.size)
        self.position = {volume.name: index for index, volume in enumerate(self.volumes)}
        self._sizes = [volume.size for volume in self.volumes]
        self._nodes, self._is_usable = nodes, is_usable
        self._suited: dict[Hashable, Mask] = {}

    def suiting(self, claim: PersistentVolumeClaim) -> Mask:
        spec = claim.spec
        selector = spec.selector and spec.selector.compiled()
        key = spec.access_modes, spec.volume_mode, spec.volume_attributes_class_name, selector
        if key not in self._suited:
            self._suited[key] = np.array(
                [self._is_usable(volume, claim) and _suits(volume, claim) for volume in self.volumes], dtype=np.bool_
            )
        suited = self._suited[key].copy()
        suited[: bisect_left(self._sizes, claim.size)] = False
        return suited

    def smallest_by_node(self, candidates: Ints, taken: Sequence[Ints]) -> Ints:
        """Return the smallest candidate that each node can reach. Each of `taken` rules out one volume per node."""
        area_of, areas, nodes = self._areas
        none = len(self.volumes)
        best = np.full(len(self._nodes), none, dtype=np.int64)
        for _ in range(len(taken) + 1):
            smallest = np.full(none, none, dtype=np.int64)
            np.minimum.at(smallest, area_of[candidates], candidates)
            offered = smallest[areas]
            for earlier in taken:
                offered[earlier[nodes] == offered] = none
            np.minimum.at(best, nodes, offered)
            candidates = candidates[smallest[area_of[candidates]] != candidates]
        best[best == none] = NO_VOLUME
        return best

    @cached_property
    def _areas(self) -> tuple[Ints, Ints, Ints]:
        """Each volume's area, and the pairs of area and node. Volumes with the same node affinity share an area."""
        samples = {volume.spec.node_affinity: volume for volume in self.volumes}
        numbers = {affinity: number for number, affinity in enumerate(samples)}
        reached = [np.flatnonzero(reach(volume, self._nodes)) for volume in samples.values()]
        area_of = np.array([numbers[volume.spec.node_affinity] for volume in self.volumes], dtype=np.int64)
        return area_of, np.repeat(np.arange(len(reached)), list(map(len, reached))), np.concatenate(reached)


class OpenVolumes(Ledger):
    """A ledger of the volumes that an unbound claim might get: unclaimed ones by class, and reserved ones by claim."""

    def __init__(self, cluster: Cluster) -> None:
        self._nodes = cluster.nodes
        self._is_usable = partial(_is_usable, by_attributes=cluster.kubernetes.has("VolumeAttributesClass"))
        self._filed: CopyOnWrite[str | tuple[str, str], dict[str, PersistentVolume]] = CopyOnWrite(dict)
        self._stocks: dict[str, tuple[_UnclaimedVolumes, Mask]] = {}
        """The unclaimed volumes by class, each with a mask of those that are still unclaimed."""
        for volume in cluster.objects.all(PersistentVolume):
            self.put(volume)

    def put(self, item: ApiObject) -> None:
        if isinstance(item, PersistentVolume):
            was_unclaimed = self._filed.edit(item.class_name).pop(item.name, None)
            owner = item.spec.claim_ref
            self._filed.edit((owner.namespace, owner.name) if owner else item.class_name)[item.name] = item
            if owner is None:
                self._stocks.pop(item.class_name, None)
            elif was_unclaimed and item.class_name in self._stocks:
                stock, unclaimed = self._stocks[item.class_name]
                unclaimed[stock.position[item.name]] = False

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin._filed = self._filed.fork()
        twin._stocks = {name: (stock, unclaimed.copy()) for name, (stock, unclaimed) in self._stocks.items()}
        return twin

    def best(self, claim: PersistentVolumeClaim) -> PersistentVolume | None:
        """Return the best volume on any node. A volume that is reserved for the claim is its only choice."""
        if own := self._reserved_for(claim):
            return own
        stock, candidates = self._candidates(claim)
        return stock.volumes[candidates[0]] if len(candidates) else None

    def choice(self, claim: PersistentVolumeClaim, earlier: Iterable[VolumeChoice]) -> VolumeChoice | None:
        """Return the best volume on each node that none of the pod's `earlier` choices has taken there."""
        if own := self._reserved_for(claim):
            return VolumeChoice([own], np.where(reach(own, self._nodes), 0, NO_VOLUME))
        stock, candidates = self._candidates(claim)
        taken = [choice.by_node for choice in earlier if choice.volumes is stock.volumes]
        return VolumeChoice(stock.volumes, stock.smallest_by_node(candidates, taken)) if len(candidates) else None

    def _reserved_for(self, claim: PersistentVolumeClaim) -> PersistentVolume | None:
        reserved = self._filed.read((claim.namespace, claim.name)).values()
        usable = (volume for volume in reserved if _could_hold(volume, claim) and self._is_usable(volume, claim))
        return next((volume for volume in usable if _is_reserved_for(volume, claim)), None)

    def _candidates(self, claim: PersistentVolumeClaim) -> tuple[_UnclaimedVolumes, Ints]:
        if claim.class_name not in self._stocks:
            stock = _UnclaimedVolumes(self._filed.read(claim.class_name).values(), self._nodes, self._is_usable)
            self._stocks[claim.class_name] = stock, np.ones(len(stock.volumes), dtype=np.bool_)
        stock, unclaimed = self._stocks[claim.class_name]
        return stock, np.flatnonzero(unclaimed & stock.suiting(claim))


def _could_hold(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    return volume.class_name == claim.class_name and volume.size >= claim.size


def _is_usable(volume: PersistentVolume, claim: PersistentVolumeClaim, *, by_attributes: bool) -> bool:
    if by_attributes and volume.spec.volume_attributes_class_name != claim.spec.volume_attributes_class_name:
        return False
    return volume.spec.volume_mode == claim.spec.volume_mode and not volume.metadata.deletion_timestamp


def _is_reserved_for(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    return volume.spec.claim_ref is not None and volume.spec.claim_ref.uid in ("", claim.metadata.uid)


def _suits(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    """Return whether a usable volume suits the claim in everything but class and size."""
    selector = claim.spec.selector
    return (
        volume.status.phase in ("Available", "")  # One written by hand has no phase yet, and will be Available.
        and set(claim.spec.access_modes) <= set(volume.spec.access_modes)
        and (selector is None or selector.compiled().matches(volume.metadata.labels))
    )


def reach(volume: PersistentVolume, nodes: NodeTable) -> Mask:
    required = volume.spec.node_affinity.required
    return nodes.everywhere() if required is None else nodes.matching(required)


def bind(claim: PersistentVolumeClaim, volume: PersistentVolume) -> list[ApiObject]:
    """Return the volume and the claim as the volume controller leaves them once they are bound."""
    owner = ClaimReference(claim.namespace, claim.name, claim.metadata.uid)
    metadata = replace(claim.metadata, annotations=claim.metadata.annotations | {BIND_COMPLETED: "yes"})
    return [
        replace(volume, spec=replace(volume.spec, claim_ref=owner), status=Phase("Bound")),
        replace(claim, metadata=metadata, spec=replace(claim.spec, volume_name=volume.name), status=Phase("Bound")),
    ]


def provision(
    claim: PersistentVolumeClaim, storage_class: StorageClass, where: NodeSelector | None
) -> PersistentVolume:
    name = f"{_PROVISIONED}{claim.namespace}/{claim.name}"
    spec = VolumeSpec(
        storage_class_name=storage_class.name,
        capacity=claim.spec.resources.requests,
        access_modes=claim.spec.access_modes,
        volume_mode=claim.spec.volume_mode,
        node_affinity=VolumeAffinity(where),
        csi=CSISource(storage_class.driver, name),
    )
    return PersistentVolume(Metadata(name), spec)


def is_provisioned(claim: PersistentVolumeClaim) -> bool:
    """Return whether the claim's volume was provisioned by the simulation, and is not one of the snapshot's."""
    return claim.spec.volume_name.startswith(_PROVISIONED)


def topology_at(cluster: Cluster, node: int, storage_class: StorageClass) -> NodeSelector | None:
    """Return the nodes from which a volume that is provisioned for this node can be reached.

    The driver's topology keys say so. Without them, a provisioner with "local" in its name is taken to stay on the
    node, and any other in the node's zone.
    """
    labels = cluster.nodes[node].labels
    csi_node = cluster.objects.get(CSINode, cluster.nodes.names[node])
    driver = csi_node.driver(storage_class.driver) if csi_node else None
    keys = driver.topology_keys if driver else (HOSTNAME if "local" in storage_class.provisioner else ZONE,)
    values = {key: labels[key] for key in keys if key in labels}
    return NodeSelector.of(values) if values else None
