"""A question's pods as a GPU workload: what FGD keeps room for, and what the idle GPU is worth to it."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from scheduling.cluster import Cluster
from scheduling.object_store import ObjectStore
from scheduling.objects.pod import Pod
from scheduling.objects.workloads import DaemonSet, Workload
from scheduling.plugins.gpu_policies.device_share import device_share_demand, device_share_gpus
from scheduling.plugins.gpu_policies.fragmentation import Gpus, PodType, TypicalPods, free_cpu, thinned
from scheduling.plugins.open_gpu_share.cards import Layout
from simulator.controllers.admission import Admission
from simulator.controllers.blueprint import sample_pod
from simulator.snapshot import Snapshot


def gpu_figures(cluster: Cluster, pods: Iterable[Pod]) -> dict[str, float] | None:
    """In cards. None for a cluster without GPUs.

    Only pods that use GPUs count. The others would make all idle GPU look stranded, even on an empty cluster.
    """
    sources = [Gpus.of(cluster)] if cluster.nodes.derived(Layout).resources else []
    if listed := device_share_gpus(cluster):
        sources.insert(0, listed)  # A node with a Device advertises the same cards as nvidia.com/gpu.
    if not any(each.cards.any() for each in sources):
        return None
    types = map(_type_beside_devices if listed else PodType.of, pods)
    mix, cpu, uncounted = thinned(Counter(each for each in types if each.gpu)), free_cpu(cluster), cluster.present
    total, idle, stranded = 0, 0.0, 0.0
    for gpus in sources:
        total += int(gpus.cards[uncounted].sum())
        idle += float(gpus.idle()[uncounted].sum())
        stranded += float(gpus.stranded(mix, cpu)[uncounted].sum())
        uncounted = uncounted & (gpus.cards == 0)
    return {"total": total, "idle": round(idle, 3), "stranded": round(stranded, 3)}


def _type_beside_devices(pod: Pod) -> PodType:
    plain = PodType.of(pod)
    return plain if plain.gpu else plain._replace(gpu=device_share_demand(pod))


def typical_pods(snapshot: Snapshot, wanted: Iterable[Workload | Pod], objects: ObjectStore) -> TypicalPods:
    """From the cluster's pods and the question's. DaemonSets, and pods on nodes without GPUs, compete for none."""
    admission, cluster = Admission(objects), snapshot.state.cluster
    cards = dict(zip(cluster.nodes.names, cluster.nodes.derived(Layout).cards.tolist(), strict=True))

    def sampled(each: Workload | Pod) -> tuple[PodType, int]:
        pod = each if isinstance(each, Pod) else sample_pod(each, objects)
        count = 1 if isinstance(each, Pod) else 0 if isinstance(each, DaemonSet) else each.replicas
        return PodType.of(replace(pod, template=admission.admit(pod.template))), count

    by_workload = {
        ref: [(PodType.of(pod), 1) for pod in pods.values() if not pod.node or cards.get(pod.node)]
        for ref, pods in snapshot.state.members.shared.items()
        if not ref.startswith("DaemonSet/")
    }
    for each in (*snapshot.may_lack_pods, *wanted):
        by_workload[f"Pod/{each.key}" if isinstance(each, Pod) else each.ref] = [sampled(each)]
    return TypicalPods.among(each for types in by_workload.values() for each in types)
