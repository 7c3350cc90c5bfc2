"""Finds what a snapshot lacks that an answer may need, and says what to fetch."""

from collections.abc import Iterator

from kubefit.scheduling.notices import Notice, how_to_fetch
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.volumes import CSINode, PersistentVolume, PersistentVolumeClaim
from kubefit.scheduling.text import agreeing, counted, listed
from kubefit.simulator.catalog import Catalog
from kubefit.simulator.kinds import SnapshotInfo


def completeness_warnings(catalog: Catalog) -> list[Notice]:
    return [
        Notice("snapshot", message)
        for message in (*_unsynced_kinds(catalog), *_missing_nodes_or_pods(catalog), *_missing_storage(catalog))
    ]


def _unsynced_kinds(catalog: Catalog) -> Iterator[str]:
    for info in catalog.all(SnapshotInfo):
        for kind in info.forbidden:
            yield f"The sync was forbidden to list {kind} objects, so they are left out. Let its role list them."
        for kind in info.failed:
            yield f"The API server failed to list {kind} objects for the sync, so they are left out."


def _missing_nodes_or_pods(catalog: Catalog) -> Iterator[str]:
    nodes = {node.name: node for node in catalog.all(Node)}
    synced = any("Pod" in info.fetched for info in catalog.all(SnapshotInfo))
    has_pods = any(kind == "Pod" for kind, _, _ in catalog.entries)
    if not has_pods and not synced and any(node.metadata.is_live for node in nodes.values()):
        yield f"The snapshot has real nodes but no pods, so the nodes count as empty. {how_to_fetch('pods -A')}"
    homeless = [pod for pod in catalog.all(Pod) if pod.node and pod.node not in nodes]
    if homeless:
        lacking = dict.fromkeys(pod.node for pod in homeless)
        yield (
            f"The snapshot lacks the {agreeing(len(lacking), 'node', 'nodes')} of {counted(len(homeless), 'pod')} "
            f"({listed(pod.key for pod in homeless)}): {listed(lacking)}. {how_to_fetch('nodes')}"
        )


def _missing_storage(catalog: Catalog) -> Iterator[str]:
    claims = {
        f"{pod.namespace}/{name}": None
        for pod in catalog.all(Pod)
        if pod.template.spec.volumes
        for name in pod.claim_names
        if ("PersistentVolumeClaim", pod.namespace, name) not in catalog.entries
    }
    if claims:
        yield (
            f"Pods use PersistentVolumeClaims that the snapshot lacks ({listed(claims)}), so their volumes' zones and "
            f"attach limits are unknown. {how_to_fetch('pvc,pv,storageclasses,csinodes -A')}"
        )
    volumes = [
        name
        for claim in catalog.all(PersistentVolumeClaim)
        if (name := claim.spec.volume_name) and ("PersistentVolume", "", name) not in catalog.entries
    ]
    if volumes:
        yield f"Claims are bound to PersistentVolumes that the snapshot lacks ({listed(volumes)}). {how_to_fetch('pv')}"
    attachable = any(volume.metadata.is_live and volume.attachment for volume in catalog.all(PersistentVolume))
    if attachable and next(catalog.all(CSINode), None) is None:
        yield f"The snapshot has CSI volumes but no CSINodes, so attach limits are unknown. {how_to_fetch('csinodes')}"
