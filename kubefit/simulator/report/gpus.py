"""The report's figures on GPUs: how many are idle, and how many of those no pod of the question could use."""

from collections import Counter
from collections.abc import Iterable

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.gpu_policies.device_share import device_share_demand, device_share_gpus
from kubefit.scheduling.plugins.gpu_policies.fragmentation import Gpus, PodType, free_cpu, thinned
from kubefit.scheduling.plugins.open_gpu_share.cards import GpuLayout
from kubefit.simulator.schema.report import GpuFigures


def gpu_figures(cluster: Cluster, pods: Iterable[Pod]) -> GpuFigures | None:
    """Return the GPU figures in cards, or None for a cluster without GPUs.

    Only pods that use GPUs count. The others would make all idle GPU look stranded, even on an empty cluster.
    """
    sources = [Gpus.of(cluster)] if cluster.nodes.derived(GpuLayout).resources else []
    if listed := device_share_gpus(cluster):
        sources.insert(0, listed)  # A node with a Device advertises the same cards as nvidia.com/gpu.
    if not any(source.cards.any() for source in sources):
        return None
    types = map(_type_beside_devices if listed else PodType.of, pods)
    mix, cpu, uncounted = (
        thinned(Counter(pod_type for pod_type in types if pod_type.gpu)),
        free_cpu(cluster),
        cluster.present,
    )
    total, idle, stranded = 0, 0.0, 0.0
    for gpus in sources:
        total += int(gpus.cards[uncounted].sum())
        idle += float(gpus.idle()[uncounted].sum())
        stranded += float(gpus.stranded(mix, cpu)[uncounted].sum())
        uncounted = uncounted & (gpus.cards == 0)
    return GpuFigures(total, round(idle, 3), round(stranded, 3))


def _type_beside_devices(pod: Pod) -> PodType:
    plain = PodType.of(pod)
    return plain if plain.gpu else plain._replace(gpu=device_share_demand(pod))
