"""Manages stored clusters. A cluster's snapshot is replaced whole, and its simulated nodes are kept when it is."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from typing import Any

import msgspec
from django.db import IntegrityError
from django.utils import timezone

from kubefit.scheduling.errors import InputError, LimitExceeded, did_you_mean
from kubefit.simulator import inventory, limits
from kubefit.simulator.manifests import Manifest, read_manifests
from kubefit.simulator.operators.registry import Kinds
from kubefit.simulator.schema.report import remarks
from kubefit.simulator.scrubbing import scrub
from kubefit.simulator.snapshot import Snapshot
from kubefit.simulator.store import database, models, packing
from kubefit.simulator.store.models import Cluster
from kubefit.workers import cache, check_runs, preloading

GROUP_ANNOTATION = "kubefit.io/node-group"

_NAME = re.compile(r"[a-z0-9]([-a-z0-9._]{0,251}[a-z0-9])?")
_MOST_WARNINGS = 100


class UnknownCluster(InputError):
    """Raised when no stored cluster has the given name."""

    def __init__(self, name: str) -> None:
        hint = did_you_mean(name[:253], Cluster.objects.values_list("name", flat=True)[:1000])
        super().__init__(f'there is no cluster named "{name[:253]}".{hint}', field="cluster")


class ChangedMeanwhile(Exception):
    """Raised when a cluster's simulated nodes are no longer those that the caller saw."""


def find(name: str) -> Cluster | None:
    return Cluster.objects.filter(pk=name).first() if is_name(name) else None


def get(name: str) -> Cluster:
    cluster = find(name)
    if cluster is None:
        raise UnknownCluster(name)
    return cluster


def get_or_create(name: str, manifests: list[Manifest] | None = None) -> Cluster:
    """Return the cluster of this name. If there is none, create it from `manifests`, or empty."""
    check_name(name)
    while (cluster := find(name)) is None:
        _try_replace(name, None, packed_snapshot(manifests))
    return cluster


def snapshot_of(cluster: Cluster) -> Snapshot:
    """Return the cluster's snapshot, including its simulated nodes."""
    return cache.get(cluster.snapshot_id, cluster.added_id)


def replace_snapshot(name: str, snapshot: list[Manifest] | packing.PackedList) -> Cluster:
    """Check and store the manifests as the cluster's snapshot. Bad input changes nothing."""
    check_name(name)
    packed = packed_snapshot(snapshot)
    while (cluster := _try_replace(name, find(name), packed)) is None:
        pass
    check_runs.ask_due(cluster=name)
    return cluster


def added_manifests(cluster: Cluster) -> list[Manifest]:
    """Return the manifests of the simulated nodes, with the objects and pods that come with them."""
    return [*cluster.added.manifests()] if cluster.added else []


def add_nodes(name: str, groups: list[Any], *, seen: str | None = None) -> Cluster:
    """Add all of these node groups to the cluster, or none if one is invalid.

    `seen` is the digest of the simulated nodes that the caller expects there to be, or "" for none.
    """

    def extended(cluster: Cluster) -> list[Manifest]:
        if seen not in (None, cluster.added_id or ""):
            raise ChangedMeanwhile
        added, snapshot = added_manifests(cluster), snapshot_of(cluster)
        nodes, names = len(snapshot.nodes), set()
        for group in groups:
            if not isinstance(group, dict):
                raise InputError(
                    "a node group is an object with a name, and `resources`, `like`, `template` or `instanceType`"
                )
            manifests = inventory.node_group_manifests(snapshot, scrubbed_group(group, "template"))
            if (own := str(group.get("name") or group["instanceType"]).lower()) in names:
                raise InputError(f'two node groups are named "{own}"', field="name")
            names.add(own)
            nodes += sum(manifest["kind"] == "Node" for manifest in manifests)
            if nodes > limits.MAX_NODES:
                problem = f"the cluster would pass the limit of {limits.MAX_NODES:,} nodes (KUBEFIT_MAX_NODES)"
                raise LimitExceeded(problem, field="count")
            added += manifests
        return added

    return change_added(name, extended)


def delete_nodes(name: str, group: str | None = None) -> Cluster:
    """Delete the simulated nodes, or only those of one group."""

    def remaining(cluster: Cluster) -> list[Manifest]:
        if group is None:
            return []
        added = added_manifests(cluster)
        groups = _groups_by_node(added)
        if group not in groups.values():
            hint = did_you_mean(group, groups.values())
            raise InputError(f'no simulated node is in a group named "{group}".{hint}', field="group")
        return [manifest for manifest in added if groups.get(node_of(manifest)) not in (group, None)]

    return change_added(name, remaining)


def change_added(name: str, change: Callable[[Cluster], list[Manifest]]) -> Cluster:
    """Replace the simulated nodes with `change(cluster)`. Retry if another writer changed the cluster first."""
    while True:
        old = get(name)
        added = change(old)
        new = Cluster(name=name, snapshot_id=old.snapshot_id, snapshot_at=old.snapshot_at)
        if _try_write(old, new, old.snapshot_id, added):
            check_runs.ask_due(cluster=name)
            return new


def delete(name: str) -> None:
    cluster = get(name)
    _mark_left(cluster.digests)
    cluster.delete()
    cache.forget(cluster.snapshot_id)
    check_runs.ask_due(cluster=name)


def scrubbed(value: Any, source: str, kinds: Kinds | None = None) -> list[Manifest]:
    """Read manifests in any form that a request allows, and scrub them for storage."""
    return [scrub(manifest, kinds) for manifest in read_manifests(value, source)]


def packed_snapshot(value: Any, kinds: Kinds | None = None) -> packing.PackedList:
    """Scrub and pack a snapshot in any form that a request allows. One that is packed has been scrubbed already."""
    return (
        value if isinstance(value, packing.PackedList) else packing.pack_manifests(scrubbed(value, "snapshot", kinds))
    )


def scrubbed_group(group: Any, source: str) -> Any:
    if isinstance(group, dict) and group.get("template") is not None:
        return group | {"template": scrubbed(group["template"], source)}
    return group


def taken_at(snapshot: Snapshot) -> datetime | None:
    """Return the time at which a live sync read this snapshot, or None if none did."""
    for ref, manifest in reversed(snapshot.catalog.other_manifests.items()):
        if ref.kind == "SnapshotInfo" and manifest.get("takenAt") is not None:
            try:
                moment = datetime.fromisoformat(manifest["takenAt"])
                return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
            except (TypeError, ValueError, OverflowError):
                raise InputError("must be an RFC 3339 time", object="SnapshotInfo", field="takenAt") from None
    return None


def is_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def check_name(name: str, field: str = "cluster") -> None:
    if not is_name(name):
        raise InputError(
            f'"{name[:253]}" is not a valid name. Use up to 253 lower-case letters, digits, "-", "." and "_", '
            "beginning and ending with a letter or digit.",
            field=field,
        )


def _try_replace(name: str, old: Cluster | None, packed: packing.PackedList) -> Cluster | None:
    replaced = old.snapshot_id if old and old.snapshot_id != packed.digest else None
    if replaced:
        cache.forget(replaced)  # First, so that the two are never in memory together.
    snapshot = preloading.get(packed, replaces=replaced)
    new = Cluster(name=name, snapshot_id=packed.digest, snapshot_at=taken_at(snapshot) or timezone.now())
    return new if _try_write(old, new, packed, added_manifests(old) if old else []) else None


def _try_write(old: Cluster | None, new: Cluster, snapshot: str | packing.PackedList, added: list[Manifest]) -> bool:
    """Check the new cluster, and store it unless the row has changed since `old` was read.

    Reading a large cluster takes seconds, which is too long to hold a lock on SQLite.
    """
    packed_added = packing.pack_manifests(added)
    new.added_id = packed_added.digest if added else None
    overview = _overview(cache.get(snapshot), cache.get(snapshot, packed_added if added else None), added)
    new.format, new.packed_overview, new.updated_at = packing.FORMAT, packing.pack(overview), timezone.now()
    if isinstance(snapshot, packing.PackedList):
        models.Snapshot.keep(snapshot)
    if added:
        models.Snapshot.keep(packed_added)
    if old is None:
        try:
            with database.atomic():
                new.save(force_insert=True)
        except IntegrityError:
            return False
        return True
    _mark_left({*old.digests} - {*new.digests})  # SQLite rewrites a whole row, which can be 60 MB.
    fields = ("snapshot_id", "added_id", "snapshot_at", "updated_at", "format", "packed_overview")
    unchanged = Cluster.objects.filter(pk=old.pk, updated_at=old.updated_at)
    return bool(unchanged.update(**{field: getattr(new, field) for field in fields}))


def _mark_left(digests: Collection[str]) -> None:
    """Delay the deletion of snapshots that a cluster had, since a job that is being submitted may refer to them."""
    models.Snapshot.objects.filter(pk__in=digests).update(used_at=timezone.now())


def _overview(real: Snapshot, snapshot: Snapshot, added: list[Manifest]) -> dict[str, Any]:
    groups = _groups_by_node(added)
    hidden = [
        {"object": f"Node/{name}", "message": "A simulated node of the same name stands in its place."}
        for name in real.nodes
        if name in groups
    ]
    return {
        "objects": snapshot.counts,
        "nodeGroups": Counter(groups.values()),
        "warnings": [*hidden, *msgspec.to_builtins(remarks(snapshot.notices))][:_MOST_WARNINGS],
    }


def _groups_by_node(added: list[Manifest]) -> dict[str, str]:
    nodes = (manifest["metadata"] for manifest in added if manifest["kind"] == "Node")
    return {node["name"]: node["annotations"][GROUP_ANNOTATION] for node in nodes}


def node_of(manifest: Manifest) -> str:
    """Return the name of the node that a node group's object belongs to. Most objects are named after their node."""
    spec, metadata = manifest.get("spec"), manifest.get("metadata", {})
    if manifest["kind"] == "CSIStorageCapacity":
        return str(metadata["ownerReferences"][0]["name"])
    return str((isinstance(spec, dict) and spec.get("nodeName")) or metadata.get("name"))
