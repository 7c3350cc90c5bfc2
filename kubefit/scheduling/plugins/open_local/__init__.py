"""Allocates a node's LVM volume groups by the byte, and its disks whole."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework import Binding, Cycle, Filter, Rejection, Scorer
from kubefit.scheduling.framework.devices import (
    ClusterLoading,
    Detection,
    InputChecks,
    Usage,
    VendorReport,
    unmet_demand,
)
from kubefit.scheduling.framework.node_states import Answers
from kubefit.scheduling.framework.scorers import by_range
from kubefit.scheduling.notices import Notice, how_to_fetch
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.base import ApiObject, Metadata
from kubefit.scheduling.objects.devices import Device, Holder, Meter
from kubefit.scheduling.objects.kinds import KindSpec
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import MAX_AMOUNT, Amounts
from kubefit.scheduling.objects.volumes import PersistentVolume, PersistentVolumeClaim
from kubefit.scheduling.plugins.allocator import Allocator, misplaced, occupancy, pod_annotations
from kubefit.scheduling.plugins.open_local import demand, ledger
from kubefit.scheduling.plugins.open_local.demand import KINDS, LVM, LocalVolume
from kubefit.scheduling.plugins.open_local.ledger import Storages
from kubefit.scheduling.plugins.open_local.objects import NODE_STORAGE, POD_STORAGE, NodeLocalStorage
from kubefit.scheduling.plugins.open_local.placement import Shares, Storage, place, raw_score
from kubefit.scheduling.text import listed

LVM_BYTES = "open-local/lvm-storage"
DISKS = "open-local/disks"

_WANTS = "Open-Local volumes"


class _Asked(NamedTuple):
    volumes: tuple[LocalVolume, ...]
    claims: tuple[str, ...]
    """The claims that the first volumes are for. The rest are the pod's own."""


class OpenLocal(Allocator[Shares], VendorReport, Detection, InputChecks, ClusterLoading):
    """The Open-Local plugin for node-local storage."""

    name = ledger.NAME
    kinds = (KindSpec(NodeLocalStorage, "csi.aliyun.com/v1alpha1", "nodelocalstorages", custom=True),)
    reads_annotations = (NODE_STORAGE, POD_STORAGE)
    reads_parameters = ("volumeType", "vgName", "mediaType", "Device", "device", "MountPoint", "mountPoint")

    def applies(self, cycle: Cycle) -> bool:
        pod = cycle.pod
        may_ask = POD_STORAGE in pod.annotations or pod.template.spec.volumes or pod.workload.kind == "StatefulSet"
        return bool(may_ask and cycle.state(_asked).volumes)

    def filter(self, cycle: Cycle) -> Filter:
        return cycle.state(_placements).as_filter()

    def score(self, cycle: Cycle) -> Scorer:
        cluster, volumes = cycle.cluster, cycle.state(_asked).volumes
        raw = cluster.ledger(Storages).ask(cluster, ("score", volumes), partial(raw_score, volumes))
        return raw.as_scorer(by_range)

    def allocate(self, cycle: Cycle, node: int) -> Shares | Rejection:
        return cycle.state(_placements).at(node)

    def write(self, cycle: Cycle, binding: Binding, allocation: Shares) -> None:
        """Move the shares of claims from the pod to the node, since their volumes outlive it. No annotation is set."""
        if claims := cycle.state(_asked).claims:
            stock, name = ledger.stock_of(cycle.cluster, binding.node), cycle.cluster.nodes.names[binding.node]
            made = ((claim, (share,)) for claim, share in zip(claims, allocation, strict=False))
            binding.objects.append(replace(stock, metadata=Metadata(name), volumes=(*stock.volumes, *made)))
            binding.holdings[self.name] = allocation[len(claims) :]

    @classmethod
    def demand(cls, pod: Pod) -> str | None:
        entries = demand.entries_of(pod)
        return _WANTS if entries and any(entry.kind in KINDS for entry in entries) else None

    @classmethod
    def local_data(cls, pod: Pod) -> str | None:
        return cls.demand(pod)

    @classmethod
    def pod_notices(cls, pod: Pod, objects: ObjectStore, enabled: bool) -> Iterator[Notice]:
        if not enabled and not cls.demand(pod) and any(demand.unbound_claims(pod, objects)):
            yield unmet_demand(pod, _WANTS, cls.name)

    @classmethod
    def is_expected(cls, cluster: Cluster, pods: Sequence[Pod]) -> bool:
        return cluster.objects.has(NodeLocalStorage) or any(
            not claim.spec.volume_name and demand.entry_for(claim, cluster.objects)
            for claim in cluster.objects.all(PersistentVolumeClaim)
        )

    @classmethod
    def validate(cls, item: ApiObject | Pod) -> str | None:
        if isinstance(item, Node) and NODE_STORAGE in item.metadata.annotations:
            ledger.annotated_storage(item)
        written = pod_annotations(item)
        if POD_STORAGE in written:
            entries = demand.entries_in(written[POD_STORAGE], item.title)
            if unknown := [f'"{entry.kind[:40]}"' for entry in entries if entry.kind not in KINDS]:
                return f"Its local volumes of kind {listed(unknown)} are skipped. The kinds are {listed(KINDS)}."
        return misplaced(item, (POD_STORAGE,))

    @classmethod
    def absorb_claims(
        cls, claims: Sequence[PersistentVolumeClaim], objects: ObjectStore
    ) -> tuple[list[str], dict[str, str]]:
        entries = {claim.name: entry for claim in claims if (entry := demand.entry_for(claim, objects))}
        return list(entries), {POD_STORAGE: demand.annotation_of(entries.values())} if entries else {}

    @classmethod
    def take_stock(cls, cluster: Cluster) -> Iterable[ApiObject]:
        return ledger.take_stock(cluster) if ledger.has_storage(cluster) else ()

    @classmethod
    def emptied(cls, annotations: Mapping[str, str]) -> Mapping[str, str]:
        if NODE_STORAGE not in annotations:
            return annotations
        written = msgspec.json.decode(annotations[NODE_STORAGE])
        wiped = {
            "vgs": [group | {"requested": "0"} for group in written.get("vgs") or () if group],
            "devices": [disk | {"isAllocated": "false"} for disk in written.get("devices") or () if disk],
        }
        return {**annotations, NODE_STORAGE: msgspec.json.encode(wiped).decode()}

    @classmethod
    def cluster_notices(cls, cluster: Cluster, enabled: bool) -> Iterator[Notice]:
        if enabled and not cluster.objects.has(PersistentVolume):
            for custom in cluster.objects.all(NodeLocalStorage):
                groups = custom.status.node_storage_info.volume_groups
                if any(group.available and group.available.milli < group.allocatable.milli for group in groups):
                    problem = "Its volume groups are in use, but count as empty: the snapshot has no PersistentVolumes."
                    yield Notice(custom.ref, f"{problem} {how_to_fetch('pv')}")

    @classmethod
    def usage(cls, cluster: Cluster) -> dict[str, Usage]:
        if not ledger.has_storage(cluster):
            return {}
        storages = cluster.ledger(Storages)
        totals = storages.ask(cluster, "totals", _totals)
        columns = np.zeros((4, len(cluster.nodes)), dtype=np.int64)
        for node in storages.declared:
            columns[:, node] = totals.at(node)
        return {LVM_BYTES: Usage(columns[0], columns[1]), DISKS: Usage(columns[2], columns[3])}

    @classmethod
    def amounts(cls, pod: Pod) -> Amounts:
        entries = [entry for entry in demand.entries_of(pod) if entry.kind in KINDS]
        if not entries:
            return {}
        sizes = [entry.size.value for entry in entries if demand.is_lvm(entry)]
        return {
            name: amount for name, amount in ((LVM_BYTES, sum(sizes)), (DISKS, len(entries) - len(sizes))) if amount
        }

    @classmethod
    def describe(cls, cluster: Cluster, node: int) -> dict[str, Any]:
        storage = cluster.ledger(Storages).at(cluster, node) if ledger.has_storage(cluster) else None
        if storage is None:
            return {}
        holders: list[list[str]] = [[] for _ in storage.stores]
        for holder, shares in ledger.holders(cluster, node, cluster.pods_on[node]):
            for share in shares:
                holders[share.store].append(holder)
        described: dict[str, list[dict[str, Any]]] = {}
        for (name, medium, capacity), used, keys in zip(storage.stores, storage.used, holders, strict=True):
            if medium == LVM:
                described.setdefault("volumeGroups", []).append({"name": name, **occupancy(capacity, used, keys)})
            else:
                disk = {"name": name, "mediaType": medium, **occupancy(capacity, capacity if used else 0, keys)}
                described.setdefault("disks", []).append(disk)
        return described

    @classmethod
    def devices_in(cls, described: Mapping[str, Any]) -> Iterator[Device]:
        stores = [(group, "volume group") for group in described.get("volumeGroups", ())]
        stores += [
            (disk, f"whole {(disk['mediaType'] or '').upper() or 'disk'}") for disk in described.get("disks", ())
        ]
        for store, about in stores:
            space = Meter("Space", store["used"], store["total"], "storage")
            yield Device("Disks", store["name"], about, (space,), (*map(Holder, store["holders"]),))


def _asked(cycle: Cycle) -> _Asked:
    objects = cycle.cluster.objects
    claims = list(demand.unbound_claims(cycle.pod, objects))
    if claims:
        cycle.reusable = False
    entries = (*(entry for _, entry in claims), *demand.own_entries(cycle.pod, objects))
    return _Asked(demand.resolved(entries, objects), tuple(str(claim.ref) for claim, _ in claims))


def _placements(cycle: Cycle) -> Answers[Storage | None, Shares | Rejection]:
    volumes = cycle.state(_asked).volumes
    return cycle.cluster.ledger(Storages).ask(cycle.cluster, ("place", volumes), partial(place, volumes))


def _totals(storage: Storage | None) -> tuple[int, int, int, int]:
    """Return the volume groups' total and used bytes, then the total and used number of disks."""
    pairs = list(zip(storage.stores, storage.used, strict=True)) if storage else []
    groups = [(store.capacity, used) for store, used in pairs if store.medium == LVM]
    disks = [bool(used) for store, used in pairs if store.medium != LVM]
    capacity, taken = (min(sum(group[column] for group in groups), MAX_AMOUNT) for column in (0, 1))
    return capacity, taken, len(disks), sum(disks)
