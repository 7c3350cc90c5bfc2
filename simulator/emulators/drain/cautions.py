"""Finds the pods that someone should look at before their node is drained."""

from collections.abc import Iterable, Iterator

from scheduling.arrays import Mask
from scheduling.cluster import Cluster
from scheduling.objects.base import ObjectRef
from scheduling.objects.pod import Pod
from scheduling.objects.volumes import PersistentVolume, PersistentVolumeClaim
from scheduling.plugins.volumes.matching import reach
from scheduling.text import listed
from simulator import devices
from simulator.api_server import ApiServer
from simulator.simulation.targets import outgrown


def has_no_controller(pod: Pod) -> bool:
    return pod.workload.kind == "Pod"


def local_volumes(pod: Pod, cluster: Cluster, remaining: Mask) -> list[str]:
    """Return the volumes whose data stays behind: emptyDir, hostPath, and claims that no remaining node can use."""
    return [*pod.template.spec.node_volumes, *devices.local_data(pod), *_claims_left_behind(pod, cluster, remaining)]


def warn_of_larger_templates(server: ApiServer, evicted: Iterable[Pod]) -> None:
    """Warn where a template asks for more than its pods (from a VPA or an older revision). Either size may return."""
    by_workload: dict[ObjectRef, list[Pod]] = {}
    for pod in evicted:
        by_workload.setdefault(pod.workload, []).append(pod)
    for ref, pods in by_workload.items():
        workload = server.snapshot.owners.workloads.get(ref)
        if workload and (more := outgrown(server, workload, pods)):
            message = f"Its template asks for more {listed(more)} than its pods, which move at the size that they have."
            server.history.warn(ref, message)


def _claims_left_behind(pod: Pod, cluster: Cluster, remaining: Mask) -> Iterator[str]:
    for name in pod.claim_names:
        claim = cluster.objects.get(PersistentVolumeClaim, name, pod.namespace)
        volume = cluster.objects.get(PersistentVolume, claim.spec.volume_name) if claim else None
        if volume and volume.spec.node_affinity.required and not (reach(volume, cluster.nodes) & remaining).any():
            yield name
