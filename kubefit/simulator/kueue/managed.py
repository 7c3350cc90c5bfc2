"""Decides which objects Kueue manages, as its default configuration does."""

from collections.abc import Mapping

from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.node import Toleration
from kubefit.scheduling.objects.pod import PodTemplate
from kubefit.scheduling.objects.pod_sets import PodSetRef
from kubefit.scheduling.objects.workloads import Workload
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.kinds.kueue import QUEUE_NAME, ClusterQueue, ClusterQueueSpec, LocalQueue, ResourceFlavor
from kubefit.simulator.operators.expansion import resumed

DEFAULT_QUEUE = "default"
BY_GROUP = ("leaderworkerset.x-k8s.io", "LeaderWorkerSet")
"""The kind of which each group is a job."""
_CUSTOM_KINDS = {
    BY_GROUP,
    ("jobset.x-k8s.io", "JobSet"),
    ("trainer.kubeflow.org", "TrainJob"),
    ("workload.codeflare.dev", "AppWrapper"),
    *(("kubeflow.org", f"{name}Job") for name in ("JAX", "MPI", "Paddle", "PyTorch", "TF", "XGBoost")),
    *(("ray.io", f"Ray{name}") for name in ("Cluster", "Job", "Service")),
}
_LEFT_ALONE = ("kube-system", "kueue-system")


def has_queues(objects: ObjectStore) -> bool:
    """Return whether there is a ClusterQueue. Clusters that release 97b39c3 stored have only the names of theirs."""
    return objects.has(ClusterQueue) and any(queue.spec != ClusterQueueSpec() for queue in objects.all(ClusterQueue))


def local_queue_of(labels: Mapping[str, str], namespace: str, objects: ObjectStore, *, is_new: bool) -> str | None:
    """Return the LocalQueue of an object with these labels. One that names none gets `default` as it is created."""
    if namespace in _LEFT_ALONE:
        return None
    if name := labels.get(QUEUE_NAME):
        return name
    return DEFAULT_QUEUE if is_new and objects.get(LocalQueue, DEFAULT_QUEUE, namespace) else None


def is_admitted_whole(workload: ObjectRef) -> bool:
    """Return whether Kueue admits this workload's pods together, going by the labels of the object itself."""
    if isinstance(workload, PodSetRef):
        owner = workload.owner
        # Any other kind that comes suspended with a queue's name has an integration of its own.
        is_integrated = owner.suspended and QUEUE_NAME in owner.metadata.labels
        return is_integrated or (owner.api_group, owner.ref.kind) in _CUSTOM_KINDS
    traits = traits_of(workload.kind)
    return traits.runs_to_completion or traits.has_ordinals


def tolerations_on_offer(template: PodTemplate, workload: ObjectRef, objects: ObjectStore) -> tuple[Toleration, ...]:
    """Return the tolerations that flavors may add to a workload's pods, if it names a queue."""
    if not objects.has(ResourceFlavor):
        return ()
    stored = objects.get(traits_of(workload.kind).view, workload.name, workload.namespace)
    if QUEUE_NAME not in {*template.labels, *(stored.metadata.labels if stored else ())}:
        return ()
    return tuple(toleration for flavor in objects.all(ResourceFlavor) for toleration in flavor.spec.tolerations)


def as_queued(workload: Workload, objects: ObjectStore) -> Workload:
    """Return a suspended workload with the pods that it wants, if Kueue is what will resume it."""
    metadata = workload.metadata
    if not workload.spec.suspend or workload.spec.paused or not is_admitted_whole(workload.ref):
        return workload
    if isinstance(workload.ref, PodSetRef) and workload.ref.owner.finished:
        return workload
    is_queued = local_queue_of(metadata.labels, workload.namespace, objects, is_new=not metadata.is_live)
    return resumed(workload) if is_queued else workload
