"""Reads a request's `mayLose`: the pods that may be left without a node when nodes are lost."""

from collections.abc import Iterable, Sequence
from random import Random

from kubefit.scheduling.arrays import Mask
from kubefit.scheduling.errors import InputError, did_you_mean
from kubefit.scheduling.framework import Cycle
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.pod_sets import as_reported
from kubefit.simulator import devices
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.kinds import WORKLOAD_KINDS, traits_of
from kubefit.simulator.snapshot import Snapshot

_VOLUME_PLUGINS = ("VolumeBinding", "VolumeZone")
_SHORT_NAMES = {kind.short_name: kind.kind.lower() for kind in WORKLOAD_KINDS if kind.short_name}


class MayLose:
    """The pods and workloads whose loss a request accepts."""

    def __init__(self, entries: str | Sequence[str], snapshot: Snapshot, apps: Iterable[ObjectRef]) -> None:
        entries = [entries] if isinstance(entries, str) else entries
        self._volumes = "volumes" in entries
        self._refs: set[ObjectRef] = set()
        self._snapshot, self._apps = snapshot, list(apps)
        self._written = {_parsed(entry): entry for entry in entries if entry != "volumes"}
        self.warnings: list[Notice] = []
        if self._written:
            self._look_up()

    def names(self, pod: Pod) -> bool:
        return bool(self._refs) and not self._refs.isdisjoint((pod.workload, as_reported(pod.workload), pod.ref))

    def might_cover(self, pod: Pod) -> bool:
        """Return whether the pod may be lost with some set of nodes."""
        return self.names(pod) or (self._volumes and bool(pod.claim_names or devices.local_data(pod)))

    def covers(self, pod: Pod, before: ControlPlane, lost: Mask) -> bool:
        return self.names(pod) or (self._volumes and _is_tied_by_a_volume(pod, before, lost))

    def _look_up(self) -> None:
        snapshot = self._snapshot
        refs = (*snapshot.catalog.entries, *snapshot.state.members.shared, *self._apps)
        refs += tuple(map(as_reported, refs))
        known = {(kind.lower(), namespace, name): ObjectRef(kind, namespace, name) for kind, namespace, name in refs}
        for key, entry in self._written.items():
            kind, namespace, name = key
            # A dump of only nodes and pods knows a Deployment by the names of its ReplicaSets.
            ref = known.get(key) or ObjectRef(kind.capitalize(), namespace, name)
            pods = snapshot.membership.pods_named_after(ref)
            self._refs |= {ref, *(pod.workload for pod in pods)}
            if key not in known and not pods:
                hint = did_you_mean(entry, (str(other) for other in known.values() if other.namespace == namespace))
                self.warnings.append(Notice("mayLose", f"There is no {entry[:400]}.{hint}"))


def _parsed(entry: str) -> tuple[str, str, str]:
    parts = entry.split("/")
    if len(parts) != 3 or not all(parts):
        problem = f'"{entry[:80]}" is neither "volumes" nor KIND/NAMESPACE/NAME, such as StatefulSet/shop/db.'
        raise InputError(problem, object="request", field="mayLose")
    kind = parts[0].lower()
    return _SHORT_NAMES.get(kind, kind), parts[1], parts[2]


def _is_tied_by_a_volume(pod: Pod, before: ControlPlane, lost: Mask) -> bool:
    """Return whether only the lost nodes reach the volumes that the pod's replacement would mount."""
    cluster = before.cluster
    if traits_of(pod.workload.kind).has_ordinals and devices.local_data(pod):
        return bool(lost[cluster.nodes.position[pod.node]])
    lasting = tuple(volume for volume in pod.template.spec.volumes if volume.persistent_volume_claim)
    if not lasting:
        return False
    probe = Pod(pod.name, pod.template.with_spec(volumes=lasting), workload=pod.workload)
    reached = cluster.present.copy()
    for plugin, node_filter in Cycle(cluster, before.settings.profiles.of(probe), probe, Random(0)).filters:
        if plugin.name in _VOLUME_PLUGINS:
            reached &= ~node_filter.rejected
    return bool(reached.any() and not (reached & ~lost).any())
