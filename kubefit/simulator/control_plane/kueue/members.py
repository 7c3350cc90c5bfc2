"""Finds the job that Kueue admits a pod with, and describes that job."""

from collections.abc import Sequence
from typing import NamedTuple

from kubefit.scheduling.objects.base import Metadata, ObjectRef
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.pod_sets import PodSetRef, pod_set_of
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.control_plane.successors import stored_workload
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.kinds.kueue import (
    GROUP,
    POD_GROUP,
    POD_GROUP_SIZE,
    PRIORITY_CLASS,
    QUEUE_NAME,
    QueuedWorkload,
    WorkloadPriorityClass,
)
from kubefit.simulator.kueue import reasons
from kubefit.simulator.kueue.jobs import Job, JobKey, PodSet, Wait, topology_request
from kubefit.simulator.kueue.managed import BY_GROUP, as_queued, is_admitted_whole, local_queue_of

MAIN = "main"
_POD_SET = f"{GROUP}/podset"
"""The label that Kueue gives an admitted pod."""
_GROUP_KIND = "PodGroup"


class Member(NamedTuple):
    """A pod's place in a job."""

    key: JobKey
    pod_set: str
    local_queue: str
    metadata: Metadata
    """That of the object which names the queue."""
    is_whole: bool = False
    """Whether the job is all of a workload's pods, however many of them exist yet."""
    is_alone: bool = False
    """Whether the pod is a job of its own."""


def whole_job_of(workload: ObjectRef) -> tuple[JobKey, str]:
    """Return the job and the pod set of a workload, if Kueue admits its pods together."""
    if not isinstance(workload, PodSetRef):
        return JobKey(workload), MAIN
    group = str(workload.pod_set.group) if _is_by_group(workload) else ""
    return JobKey(workload.owner.ref, group), workload.pod_set.name.lower()


def whole_size(workload: ObjectRef, wanted: int) -> int:
    """Return the size of the pod set of a workload that wants so many pods. A JobSet's has all the Jobs of a name."""
    if not isinstance(workload, PodSetRef) or workload.pod_set.group is None or _is_by_group(workload):
        return wanted
    return sum(each.count for each in workload.owner.pod_sets if each.name == workload.pod_set.name)


def wanted_by(pod: Pod, server: ApiServer) -> int:
    """Return how many pods this one's workload wants, as far as its object says."""
    if isinstance(pod.workload, PodSetRef):
        return pod.workload.pod_set.count
    workload = stored_workload(server, pod)
    return as_queued(workload, server.cluster.objects).replicas if workload else 1


def member_of(pod: Pod, server: ApiServer, *, is_new: bool = True) -> Member | None:
    """Return the pod's place in a job, or None if Kueue leaves it alone. Only a new pod gets the default queue."""
    traits, labels, objects = traits_of(pod.workload.kind), pod.template.labels, server.cluster.objects
    if pod.placeholder or traits.one_per_node:
        return None
    is_custom = isinstance(pod.workload, PodSetRef)
    owner = pod.workload.owner if isinstance(pod.workload, PodSetRef) else stored_workload(server, pod)
    if owner and is_admitted_whole(pod.workload):
        known = server.snapshot.owners.workloads.get(pod.workload)
        before = known.metadata.labels if known else {}
        is_new = is_new and not (known and known.metadata.is_live and (traits.runs_to_completion or is_custom))
        if queue := local_queue_of(before | owner.metadata.labels, pod.namespace, objects, is_new=is_new):
            return Member(*whole_job_of(pod.workload), queue, owner.metadata, is_whole=True)
    if owner and traits.owns_replica_sets and not is_custom:
        # Kueue copies these two from a Deployment to its template.
        labels = labels | {
            key: value for key in (QUEUE_NAME, PRIORITY_CLASS) if (value := owner.metadata.labels.get(key))
        }
    # A pod that was admitted with an owner which the snapshot lacks is not queued again.
    queue = local_queue_of(labels, pod.namespace, objects, is_new=is_new and _POD_SET not in labels)
    if queue is None:
        return None
    metadata = Metadata(labels=labels, annotations=dict(pod.annotations))
    if group := labels.get(POD_GROUP):
        key = JobKey(ObjectRef(_GROUP_KIND, pod.namespace, group))
        return Member(key, labels.get(_POD_SET) or pod.workload.name, queue, metadata)
    return Member(JobKey(pod.workload, pod.name), MAIN, queue, metadata, is_alone=True)


def waits_suspended(member: Member, workload: ObjectRef) -> bool:
    """Return whether the job has no pods until it is admitted. Those of other jobs exist, behind a scheduling gate."""
    if isinstance(workload, PodSetRef):
        return member.is_whole and not _is_by_group(workload)
    return member.is_whole and traits_of(workload.kind).runs_to_completion


def queued_pod_set(member: Member, pod: Pod, size: int) -> PodSet:
    return PodSet(member.pod_set, size, queued_template(member, pod), topology_request(pod.annotations))


def queued_template(member: Member, pod: Pod) -> PodTemplate:
    """Return the template that Kueue goes by. It reads a job's object, which lacks the operator's init containers."""
    template, pod_set = pod.template, pod_set_of(pod.workload)
    if not (member.is_whole and pod_set and pod_set.defaults):
        return template
    stated = tuple(own for own in template.spec.init_containers if (own.name, "") not in pod_set.defaults)
    return template if stated == template.spec.init_containers else template.with_spec(init_containers=stated)


def job_of(member: Member, pod_sets: Sequence[PodSet], record: QueuedWorkload | None, server: ApiServer) -> Job:
    """Return the job of these pod sets. `record` is its Workload, if the snapshot has that."""
    sets = tuple(pod_sets)
    job = Job(member.key, member.local_queue, sets, _priority_of_pods(sets), obstacle=_lack_of_pods(member, sets))
    known = server.snapshot.owners.workloads.get(member.key.owner) if member.is_whole else None
    if created := ((record or known or member).metadata.creation_timestamp):
        job = job._replace(created=created)
    if record and not record.spec.active:
        return job._replace(obstacle=reasons.deactivated(record.name))
    name, objects = member.metadata.labels.get(PRIORITY_CLASS), server.cluster.objects
    if name and (priority_class := objects.get(WorkloadPriorityClass, name)):
        return job._replace(priority=priority_class.value)
    if record and record.spec.priority is not None:
        return job._replace(priority=record.spec.priority)
    if name and objects.has(WorkloadPriorityClass):
        return job._replace(obstacle=reasons.no_priority_class(name))
    return job


def outgrows(job: Job, admitted: Job) -> bool:
    """Return whether a job now needs more than it was admitted with, or names another queue."""
    before = {pod_set.name: pod_set for pod_set in admitted.pod_sets}
    return job.local_queue != admitted.local_queue or any(
        (old := before.get(new.name)) is None
        or new.size > old.size
        or any(asked > old.template.requests.get(name, 0) for name, asked in new.template.requests.items())
        for new in job.pod_sets
    )


def _is_by_group(workload: PodSetRef) -> bool:
    return (workload.owner.api_group, workload.owner.ref.kind) == BY_GROUP


def _priority_of_pods(pod_sets: Sequence[PodSet]) -> int:
    templates = [pod_set.template for pod_set in pod_sets]
    return next((template for template in templates if template.spec.priority_class_name), templates[0]).priority


def _lack_of_pods(member: Member, pod_sets: Sequence[PodSet]) -> Wait | None:
    total, present = member.metadata.annotations.get(POD_GROUP_SIZE, ""), sum(pod_set.size for pod_set in pod_sets)
    if member.key.owner.kind == _GROUP_KIND and total.isdecimal() and len(total) < 10 and present < int(total):
        return reasons.incomplete_group(member.key.owner.name, present, int(total))
    return None
