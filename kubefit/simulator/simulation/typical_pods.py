"""The mix of GPU pods that the FGD policy keeps room for."""

from collections.abc import Iterable

from msgspec.structs import replace

from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.workloads import Workload
from kubefit.scheduling.plugins.gpu_policies.fragmentation import PodType, TypicalPods
from kubefit.scheduling.plugins.open_gpu_share.cards import GpuLayout
from kubefit.simulator.admission import Admission
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.replica_template import sample_pod
from kubefit.simulator.snapshot import Snapshot


def typical_pods(snapshot: Snapshot, wanted: Iterable[Workload | Pod], objects: ObjectStore) -> TypicalPods:
    """Return the mix of the cluster's and the question's pods, without DaemonSets and pods on nodes without GPUs."""
    admission, cluster = Admission(objects, snapshot.kubernetes), snapshot.state.cluster
    cards = dict(zip(cluster.nodes.names, cluster.nodes.derived(GpuLayout).cards.tolist(), strict=True))

    def sampled(source: Workload | Pod) -> tuple[PodType, int]:
        pod = source if isinstance(source, Pod) else sample_pod(source, objects)
        count = 1 if isinstance(source, Pod) else 0 if traits_of(source.kind).one_per_node else source.replicas
        return PodType.of(replace(pod, template=admission.admit(pod.template))), count

    by_workload = {
        ref: [(PodType.of(pod), 1) for pod in pods.values() if not pod.node or cards.get(pod.node)]
        for ref, pods in snapshot.state.members.shared.items()
        if not traits_of(ref.kind).one_per_node
    }
    for source in (*snapshot.may_lack_pods, *wanted):
        by_workload[source.ref] = [sampled(source)]
    return TypicalPods.among(weighted for types in by_workload.values() for weighted in types)
