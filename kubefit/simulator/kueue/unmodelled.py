"""Finds the parts of Kueue that are not simulated and could change what happens to one job."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from kubefit.scheduling.notices import how_to_fetch
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.base import ApiObject, Namespace, ObjectRef
from kubefit.scheduling.text import listed, shown
from kubefit.simulator.kinds.kueue import (
    FINER_TOPOLOGY,
    PREBUILT,
    PRIORITY_CLASS,
    SMALLER_SIZES,
    ClusterQueue,
    LocalQueue,
    ResourceFlavor,
    WorkloadPriorityClass,
)
from kubefit.simulator.kueue.jobs import Admission, Job, Reason, Wait
from kubefit.simulator.kueue.queues import Queues

_NEEDED: dict[type[ApiObject], str] = {LocalQueue: "localqueues", ResourceFlavor: "resourceflavors"}


def about_applied(applied: Iterable[ApiObject], queues: Queues) -> Iterator[tuple[ObjectRef, str]]:
    """Yield the queues among the apps that would evict jobs."""
    busy = {admission.cluster_queue for admission in queues.admitted.values()}
    for queue in (item for item in applied if isinstance(item, ClusterQueue | LocalQueue)):
        name = queue.name if isinstance(queue, ClusterQueue) else queue.spec.cluster_queue
        if queue.spec.stop_policy == "HoldAndDrain" and name in busy:
            yield queue.ref, "HoldAndDrain evicts the jobs that it admitted. Here they stay."


def about_admitted(job: Job, settings: Mapping[str, str], queues: Queues, objects: ObjectStore) -> Iterator[str]:
    """Yield a message for each doubt about a job that was admitted. `settings` are its labels and annotations."""
    admission = queues.admitted[job.key]
    queue = objects.get(ClusterQueue, admission.cluster_queue)
    assert queue is not None
    spec, flavors = queue.spec, {what.flavor for what in admission.usage}
    rules = spec.admission_checks_strategy.admission_checks
    checks = [*spec.admission_checks, *(r.name for r in rules if not r.on_flavors or flavors & {*r.on_flavors})]
    if checks:
        yield (
            f"The ClusterQueue {queue.name} has admission checks ({listed(map(shown, checks))}), which are taken to "
            "pass. They may add nodes, send it to another cluster, or turn it down."
        )
    if key := next((key for key in FINER_TOPOLOGY if key in settings), None):
        yield f"Kueue places its pods by the annotation {key}, and that is not applied."
    if any(pod_set.template.spec.resource_claims for pod_set in job.pod_sets):
        yield "Kueue's configuration decides which quota its resource claims take, and they are charged to none."
    if (name := settings.get(PRIORITY_CLASS)) and not objects.has(WorkloadPriorityClass):
        yield f"Its WorkloadPriorityClass {shown(name)} is unknown. {how_to_fetch('workloadpriorityclasses')}"
    fungibility = spec.flavor_fungibility
    avoids_borrowing = admission.borrowing and fungibility.preference == "PreemptionOverBorrowing"
    if fungibility.when_can_preempt != "TryNextFlavor" or avoids_borrowing:
        yield from _preemption(job, queue, queues.passed_over.get(job.key, ()), queues, objects)


def about_waiting(
    job: Job, wait: Wait, settings: Mapping[str, str], queues: Queues, objects: ObjectStore, may_preempt: bool
) -> Iterator[str]:
    """Yield a message for each way in which Kueue might admit a job that is found to wait."""
    is_dump = any(queue.metadata.is_live for queue in objects.all(ClusterQueue))
    if lacking := [plural for kind, plural in _NEEDED.items() if is_dump and not objects.has(kind)]:
        yield f"The snapshot has only some of Kueue's objects. {how_to_fetch(','.join(lacking) + ' -A')}"
    if (queue := queues.cluster_queue_of(job)) is None:
        return
    selector, labels = queue.spec.namespace_selector, objects.namespace_labels(job.namespace)
    if selector and not selector.compiled().matches(labels) and not objects.get(Namespace, job.namespace):
        yield f"The ClusterQueue {queue.name} selects namespaces by their labels. {how_to_fetch('namespaces')}"
    if not wait.reasons:
        return
    if key := next((key for key in SMALLER_SIZES if key in settings), None):
        yield f"Kueue may start it with fewer pods ({key}), and only its full size is tried."
    if PREBUILT in settings and not job.is_from_a_cluster:
        yield f"It uses the quota of the Workload {shown(settings[PREBUILT])}. Here it asks for quota of its own."
    if may_preempt:
        yield from _preemption(job, queue, wait.reasons, queues, objects)
    if any(reason.awaits for reason in wait.reasons) and _shares_fairly(queue, queues, objects):
        yield f"Fair sharing decides who gets the quota of the ClusterQueue {queue.name}, and it is not applied."


def _preemption(
    job: Job, queue: ClusterQueue, reasons: Sequence[Reason], queues: Queues, objects: ObjectStore
) -> Iterator[str]:
    """Yield a message if the jobs that this one may evict hold enough of something that it lacks."""
    policy = queue.spec.preemption
    if policy.within_cluster_queue == policy.reclaim_within_cohort == "Never" or not reasons:
        return
    candidates = [held for key, held in queues.admitted.items() if key != job.key]
    for reason in reasons:
        victims = [held for held in candidates if _may_evict(job, queue, held, reason, queues)]
        what = reason.awaits
        if sum(held.usage[what] for held in victims) >= reason.lacking if what else reason.flavors and victims:
            yield f"The ClusterQueue {queue.name} may preempt other jobs to admit it, and that is not simulated."
            return


def _may_evict(job: Job, queue: ClusterQueue, held: Admission, reason: Reason, queues: Queues) -> bool:
    policy, tree, other = queue.spec.preemption, queues.tree, held.cluster_queue
    if other == queue.name:
        rule = policy.within_cluster_queue
    else:
        contested = [reason.awaits] if reason.awaits else held.usage
        borrows = any(tree.used(other, what) > tree.quota(other, what).nominal for what in contested)
        shares_root = tree.path(other)[-1:] == tree.path(queue.name)[-1:]
        rule = policy.reclaim_within_cohort if borrows and shares_root else "Never"
    if rule == "LowerOrNewerEqualPriority" and job.is_from_a_cluster:
        return held.priority <= job.priority
    return rule == "Any" or (rule != "Never" and held.priority < job.priority)


def _shares_fairly(queue: ClusterQueue, queues: Queues, objects: ObjectStore) -> bool:
    """Fair sharing is turned on in Kueue's configuration, which only leaves traces in the queues."""
    if queue.spec.admission_scope.admission_mode == "UsageBasedAdmissionFairSharing":
        return True
    root = queues.tree.path(queue.name)[-1:]
    cohort = [other for other in objects.all(ClusterQueue) if queues.tree.path(other.name)[-1:] == root]
    return len(cohort) > 1 and any(other.spec.fair_sharing or other.status.fair_sharing for other in cohort)
