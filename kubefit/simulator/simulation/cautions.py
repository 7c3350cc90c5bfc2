"""Finds the pods that someone should look at before their node is drained."""

from collections.abc import Iterable, Iterator

from kubefit.scheduling.arrays import Mask
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.volumes import PersistentVolume, PersistentVolumeClaim
from kubefit.scheduling.plugins.volumes.matching import reach
from kubefit.scheduling.text import listed
from kubefit.simulator import devices
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.control_plane.successors import newer_template
from kubefit.simulator.simulation.targets import outgrown


def has_no_controller(pod: Pod) -> bool:
    return pod.workload.kind == "Pod"


def local_volumes(pod: Pod, cluster: Cluster, remaining: Mask) -> list[str]:
    """Return the volumes whose data stays behind: emptyDir, hostPath, and claims that no remaining node can use."""
    return [*pod.template.spec.node_volumes, *devices.local_data(pod), *claims_left_behind(pod, cluster, remaining)]


def warn_of_other_templates(server: ApiServer, evicted: Iterable[Pod]) -> None:
    """Warn where a pod comes back changed, and where it keeps a size that is less than its template's."""
    by_fate: dict[tuple[ObjectRef, bool], list[Pod]] = {}
    for pod in evicted:
        by_fate.setdefault((pod.workload, newer_template(server, pod) is not None), []).append(pod)
    for (ref, changes), pods in by_fate.items():
        workload = server.snapshot.owners.workloads.get(ref)
        more = outgrown(server, workload, pods) if workload else []
        difference = f"asks for more {listed(more)} than" if more else "differs from"
        fate = "are made again from it" if changes else "move at the size that they have"
        if more or changes:
            server.history.warn(ref, f"Its template {difference} its pods, which {fate}.")


def claims_left_behind(pod: Pod, cluster: Cluster, remaining: Mask) -> Iterator[str]:
    for name in pod.claim_names:
        claim = cluster.objects.get(PersistentVolumeClaim, name, pod.namespace)
        volume = cluster.objects.get(PersistentVolume, claim.spec.volume_name) if claim else None
        if volume and volume.spec.node_affinity.required and not (reach(volume, cluster.nodes) & remaining).any():
            yield name
