"""Keeps pods from sharing disks that cannot be shared."""

from collections.abc import Hashable, Iterable, Sequence

from kubefit.scheduling.arrays import Ints
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework import Cause, Cycle, Filter, NodeFilter, Rejection
from kubefit.scheduling.framework.filters import Groups, PodListDryRun, PreemptionDryRun, first_rejections
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.volumes import Volume
from kubefit.scheduling.plugins import reasons
from kubefit.scheduling.plugins.holders import Holders
from kubefit.scheduling.plugins.volumes.claims import ClaimHolders, PodClaims, VolumePlugin
from kubefit.scheduling.versions import Behavior

_DISK_IN_USE = Rejection.curable(
    reasons.DISK_CONFLICT,
    Cause("finds its disk in use", "A pod on the node has the same disk, and they are not both read-only."),
)


class VolumeRestrictions(VolumePlugin):
    """Kubernetes' plugin for disk conflicts and ReadWriteOncePod claims."""

    name = "VolumeRestrictions"
    only_places = True

    def pre_filter(self, cycle: Cycle) -> Rejection | None:
        return cycle.state(PodClaims).not_found()

    def filter(self, cycle: Cycle) -> Filter | None:
        disks = _disks(cycle.template.spec.volumes)
        exclusive = [
            claim.name for claim in cycle.state(PodClaims).found if "ReadWriteOncePod" in claim.spec.access_modes
        ]
        if not disks and not exclusive:
            return None
        return _Restrictions(cycle.cluster, disks, {(cycle.template.namespace, name) for name in exclusive})


def _disks(volumes: Iterable[Volume]) -> list[tuple[Hashable, bool]]:
    """Return each inline disk's identity, and whether it is mounted so that others may read it too."""
    disks: list[tuple[Hashable, bool]] = []
    for volume in volumes:
        if disk := volume.gce_persistent_disk:
            disks.append((("gce", disk.pd_name), disk.read_only))
        if disk := volume.aws_elastic_block_store:
            disks.append((("ebs", disk.volume_id), False))
        if disk := volume.iscsi:
            disks.append((("iscsi", disk.iqn), disk.read_only))
        if disk := volume.rbd:
            disks += [(("rbd", monitor, disk.pool, disk.image), disk.read_only) for monitor in disk.monitors]
    return disks


class _DiskHolders(Holders):
    def held_by(self, pod: Pod) -> Iterable[Hashable]:
        return [disk for disk, _ in _disks(pod.template.spec.volumes)]


class _Restrictions(Filter):
    """The filter. A disk conflicts on its own node, and a ReadWriteOncePod claim in use rejects every node."""

    def __init__(self, cluster: Cluster, disks: list[tuple[Hashable, bool]], exclusive: set[tuple[str, str]]) -> None:
        self._cluster, self._disks, self._exclusive = cluster, disks, exclusive
        suspects = cluster.ledger(_DiskHolders).nodes_with(disk for disk, _ in disks) if disks else ()
        self._by_disk = NodeFilter(cluster, lambda _, pods: _disk_clash(disks, pods), suspects)
        names = ", ".join(sorted(name for _, name in exclusive))
        detail = f"Its claim {names} is ReadWriteOncePod, and another pod has it."
        is_old = cluster.kubernetes.has(Behavior.OLD_READ_WRITE_ONCE_POD_REASON)
        reason = reasons.OLD_READ_WRITE_ONCE_POD if is_old else reasons.READ_WRITE_ONCE_POD
        self._claim_in_use = Rejection.curable(reason, Cause(f"finds {names} in use", detail))
        self._combine()

    def add_pod(self, pod: Pod, node: int) -> bool:
        self._by_disk.add_pod(pod, node)
        self._combine()
        return True

    def rejections(self, nodes: Ints) -> Groups:
        return first_rejections(nodes, [(self._by_disk.rejected, _DISK_IN_USE), (self.rejected, self._claim_in_use)])

    def trial(self, node: int) -> PreemptionDryRun:
        used_elsewhere = bool(self._users - {node})

        def check(pods: Sequence[Pod]) -> Rejection | None:
            used_here = any((pod.namespace, name) in self._exclusive for pod in pods for name in pod.claim_names)
            return _disk_clash(self._disks, pods) or (self._claim_in_use if used_here or used_elsewhere else None)

        return PodListDryRun(self._cluster.pods_on[node], check)

    def _combine(self) -> None:
        self._users = self._cluster.ledger(ClaimHolders).nodes_with(self._exclusive) if self._exclusive else set()
        self.rejected = self._by_disk.rejected | bool(self._users)


def _disk_clash(wanted: list[tuple[Hashable, bool]], pods: Sequence[Pod]) -> Rejection | None:
    held = [disk for pod in pods for disk in _disks(pod.template.spec.volumes)]
    clash = any(ours == theirs and not (shared and also) for ours, shared in wanted for theirs, also in held)
    return _DISK_IN_USE if clash else None
