"""Tracks what each node's volume groups and disks hold.

A node's annotation gives totals that include its running pods, and does not say which pod has what. That is worked out
once, when the snapshot is read, so that evicting such a pod can give its volumes back.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.errors import InputError
from kubefit.scheduling.framework.node_states import NodeStates
from kubefit.scheduling.node_table import NodeTable
from kubefit.scheduling.objects.base import ApiObject, Metadata
from kubefit.scheduling.objects.decoding import decode_annotation
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.volumes import PersistentVolume, StorageClass
from kubefit.scheduling.plugins.open_local.demand import LVM, LocalVolume, own_entries, resolved
from kubefit.scheduling.plugins.open_local.objects import NODE_STORAGE, PROVISIONERS, NodeLocalStorage, NodeStorage
from kubefit.scheduling.plugins.open_local.placement import Shares, Storage, Store, VolumeShare

NAME = "Open-Local"

Holder = tuple[str, Shares]


class Stock(ApiObject, frozen=True):
    """An internal object that records who holds one node's storage, apart from the pods placed since the snapshot."""

    namespaced = False

    running: dict[str, Shares] = {}
    """Each running pod's part of what the node's annotation counts."""
    volumes: tuple[Holder, ...] = ()
    """PersistentVolumes, which outlive their pods."""


_NO_STOCK = Stock()


class Storages(NodeStates[Storage | None]):
    """The ledger of every node's local storage."""

    watches = (NodeLocalStorage,)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._positions = cluster.nodes.position
        self.declared = declared_storage(cluster)

    def put(self, item: ApiObject) -> None:
        if isinstance(item, Stock):
            self._stale.add(self._positions[item.name])

    def state_of(self, cluster: Cluster, node: int, pods: Sequence[Pod]) -> Storage | None:
        if node not in self.declared:
            return None
        counted = (share for shares in stock_of(cluster, node).running.values() for share in shares)
        held = (share for _, shares in holders(cluster, node, pods) for share in shares)
        return self.declared[node].charged(counted, -1).charged(held)


def stock_of(cluster: Cluster, node: int) -> Stock:
    return cluster.objects.get(Stock, cluster.nodes.names[node]) or _NO_STOCK


def holders(cluster: Cluster, node: int, pods: Sequence[Pod]) -> Iterator[Holder]:
    stock = stock_of(cluster, node)
    yield from stock.volumes
    for pod in pods:
        shares = pod.holdings.get(NAME) if pod.holdings else None
        if isinstance(shares, tuple):
            yield pod.key, shares
        elif stock.running and pod.key in stock.running:
            yield pod.key, stock.running[pod.key]


def has_storage(cluster: Cluster) -> bool:
    return bool(cluster.nodes.derived(_annotated_nodes)) or cluster.objects.has(NodeLocalStorage)


def declared_storage(cluster: Cluster) -> dict[int, Storage]:
    """Return the storage of the nodes that have any. An annotation wins over a NodeLocalStorage."""
    position = cluster.nodes.position
    custom = {
        position[item.name]: _usable(item) for item in cluster.objects.all(NodeLocalStorage) if item.name in position
    }
    return custom | cluster.nodes.derived(_annotated_nodes)


def annotated_storage(node: Node) -> Storage:
    try:
        return _parsed(node.metadata.annotations[NODE_STORAGE])
    except InputError as error:
        raise InputError(error.problem, object=node.title, field=error.field) from None


def take_stock(cluster: Cluster) -> Iterator[Stock]:
    annotated = cluster.nodes.derived(_annotated_nodes)
    volumes = _local_volumes(cluster) if cluster.objects.has(NodeLocalStorage) else {}
    for node, storage in declared_storage(cluster).items():
        metadata = Metadata(cluster.nodes.names[node])
        if node in annotated:
            yield Stock(metadata, running=dict(_running(cluster, node, storage)))
        else:
            yield Stock(metadata, volumes=tuple(_provisioned(cluster, volumes.get(node, []), storage)))


def _annotated_nodes(nodes: NodeTable) -> dict[int, Storage]:
    return {
        position: annotated_storage(node)
        for position, node in enumerate(nodes.nodes)
        if NODE_STORAGE in node.metadata.annotations
    }


@lru_cache(maxsize=4096)
def _parsed(text: str) -> Storage:
    written = decode_annotation(text, NodeStorage, object="", key=NODE_STORAGE)
    stores = [Store(group.name, LVM, group.capacity.value) for group in written.vgs]
    stores += [
        Store(disk.name or disk.device, disk.media_type.lower(), disk.capacity.value) for disk in written.devices
    ]
    used = [group.requested.value for group in written.vgs]
    used += [int(disk.is_allocated in ("true", True)) for disk in written.devices]
    return Storage(tuple(stores), tuple(used))


def _usable(custom: NodeLocalStorage) -> Storage:
    info, usable = custom.status.node_storage_info, custom.status.filtered_storage_info
    medium = {device.name: device.media_type.lower() for device in info.device_info}
    stores = (
        *(Store(g.name, LVM, g.allocatable.value) for g in info.volume_groups if g.name in usable.volume_groups),
        *(Store(d.name, medium[d.name], d.total.value) for d in info.device_info if d.name in usable.devices),
        *(
            Store(point.name, medium.get(point.device, ""), point.total.value)
            for point in info.mount_points
            if point.name in usable.mount_points
        ),
    )
    return Storage(stores, (0,) * len(stores))


def _running(cluster: Cluster, node: int, storage: Storage) -> Iterator[Holder]:
    """Attribute used space to running pods. Each volume, largest first, takes the smallest unexplained use it fits."""
    unexplained = [
        used if store.medium == LVM else store.capacity * used
        for store, used in zip(storage.stores, storage.used, strict=True)
    ]
    found: dict[str, list[VolumeShare]] = {}
    volumes = [
        (pod.key, volume)
        for pod in cluster.pods_on[node]
        for volume in resolved(own_entries(pod, cluster.objects), cluster.objects)
    ]
    for key, (size, medium, group) in sorted(volumes, key=lambda pair: (not pair[1].group, -pair[1].size)):
        stores = [
            index
            for index in storage.of_medium(medium)
            if unexplained[index] >= max(size, 1) and group in ("", storage.stores[index].name)
        ]
        if stores:
            store = min(stores, key=unexplained.__getitem__)
            unexplained[store] = unexplained[store] - size if medium == LVM else 0
            found.setdefault(key, []).append(VolumeShare(store, size if medium == LVM else 1))
    return ((key, tuple(shares)) for key, shares in found.items())


def _local_volumes(cluster: Cluster) -> dict[int, list[PersistentVolume]]:
    by_node: dict[int, list[PersistentVolume]] = {}
    for volume in cluster.objects.all(PersistentVolume):
        spec = volume.spec
        if spec.csi and spec.csi.driver in PROVISIONERS and spec.node_affinity.required:
            for node in np.flatnonzero(cluster.nodes.matching(spec.node_affinity.required))[:1].tolist():
                by_node.setdefault(node, []).append(volume)
    return by_node


def _provisioned(cluster: Cluster, volumes: list[PersistentVolume], storage: Storage) -> Iterator[Holder]:
    """Yield each volume's group or disk, from its attributes or else the first that would have held it."""
    index_of = {store.name: index for index, store in enumerate(storage.stores)}
    described = [(volume, *_whereabouts(cluster, volume)) for volume in volumes]
    for volume, name, (size, medium, _) in sorted(described, key=lambda entry: not entry[1]):
        roomy = (
            index
            for index, (store, used) in enumerate(zip(storage.stores, storage.used, strict=True))
            if medium == store.medium or (not medium and store.medium != LVM)
            if (store.capacity - used >= size if medium == LVM else not used and store.capacity >= size)
        )
        store = index_of.get(name) if name else next(roomy, None)
        if store is not None:
            share = VolumeShare(store, size if storage.stores[store].medium == LVM else 1)
            storage, claim = storage.charged([share]), volume.spec.claim_ref
            yield f"PersistentVolumeClaim/{claim.namespace}/{claim.name}" if claim else str(volume.ref), (share,)


def _whereabouts(cluster: Cluster, volume: PersistentVolume) -> tuple[str, LocalVolume]:
    found = cluster.objects.get(StorageClass, volume.class_name)
    said = (found.parameters if found else {}) | (volume.spec.csi.volume_attributes if volume.spec.csi else {})
    volume_type = said.get("volumeType", "LVM")
    if volume_type == "LVM":
        return said.get("vgName", ""), LocalVolume(volume.size, LVM)
    name = said.get(volume_type) or said.get(volume_type[:1].lower() + volume_type[1:], "")
    return name, LocalVolume(volume.size, said.get("mediaType", ""))
