"""The gangs that operators make of their pods, where a custom object shows that its operator does."""

from functools import lru_cache
from typing import NamedTuple

from kubefit.scheduling.objects.base import Count, ObjectRef, View
from kubefit.scheduling.objects.decoding import decode
from kubefit.scheduling.objects.gangs import VolcanoGroupSpec
from kubefit.scheduling.objects.pod_sets import CustomWorkload, PodSet, PodSetRef
from kubefit.scheduling.objects.quantity import ResourceList
from kubefit.scheduling.plugins import coscheduling
from kubefit.scheduling.plugins.koordinator import names as koordinator
from kubefit.simulator.admission import gang_keys as keys

_GANG_SCHEDULERS = (keys.VOLCANO, coscheduling.SCHEDULER, koordinator.SCHEDULER)


class _Task(View, frozen=True):
    min_available: Count | None = None


class _SchedulingPolicy(View, frozen=True):
    min_available: Count | None = None
    min_resources: ResourceList = {}
    queue: str = ""


class _RunPolicy(View, frozen=True):
    scheduling_policy: _SchedulingPolicy | None = None


class _Spec(View, frozen=True):
    """The fields about gangs in Volcano's Job, Kubeflow's jobs and a LeaderWorkerSet. Their descriptions read them."""

    min_available: Count | None = None
    queue: str = ""
    tasks: tuple[_Task, ...] = ()
    run_policy: _RunPolicy = _RunPolicy()
    startup_policy: str = ""


class OperatorGroup(NamedTuple):
    """The PodGroup that an operator makes. Volcano's spec has the fields of the others too."""

    name: str
    spec: VolcanoGroupSpec
    is_optional: bool = True
    """Whether it takes a setting of the operator, which no manifest shows."""


def operator_group(workload: ObjectRef) -> OperatorGroup | None:
    """Return the group that a pod set's operator puts its pods in, unless their template names one itself."""
    return _group_of(workload.owner, workload.pod_set) if isinstance(workload, PodSetRef) else None


def check_gang_fields(owner: CustomWorkload) -> None:
    """Raise InputError if a field that defines the object's gang has the wrong type."""
    for pod_set in owner.pod_sets[:1]:
        _group_of(owner, pod_set)


@lru_cache(maxsize=16)
def _group_of(owner: CustomWorkload, pod_set: PodSet) -> OperatorGroup | None:
    name, scheduler, written = owner.ref.name, pod_set.template.spec.scheduler_name, pod_set.template.metadata
    if owner.api_group == "batch.volcano.sh":
        return OperatorGroup(name, _of_volcano_job(owner), is_optional=False) if scheduler == keys.VOLCANO else None
    if any(key in written.labels or key in written.annotations for key in keys.GANG_NAMES):
        return None
    if owner.api_group == "kubeflow.org":
        policy = _spec_of(owner).run_policy.scheduling_policy
        if policy is None and not (scheduler in _GANG_SCHEDULERS and owner.ref.kind.endswith("Job")):
            return None
        policy, everyone = policy or _SchedulingPolicy(), sum(own.count for own in owner.pod_sets)
        minimum = everyone if policy.min_available is None else policy.min_available
        return OperatorGroup(name, VolcanoGroupSpec(minimum, policy.min_resources, queue=policy.queue))
    if owner.ref.kind == "LeaderWorkerSet" and scheduler == keys.VOLCANO:
        size = sum({own.name: own.count for own in owner.pod_sets[:: max(1, len(owner.pod_sets) - 1)]}.values())
        minimum = 1 if _spec_of(owner).startup_policy == "LeaderReady" else size
        queue = owner.metadata.annotations.get(keys.VOLCANO_QUEUE, "")
        return OperatorGroup(f"{name}-{pod_set.group}", VolcanoGroupSpec(minimum, queue=queue))
    return None


def _of_volcano_job(owner: CustomWorkload) -> VolcanoGroupSpec:
    spec = _spec_of(owner)
    tasks = {
        pod_set.name.lower(): pod_set.count if task.min_available is None else task.min_available
        for task, pod_set in zip(spec.tasks, owner.pod_sets, strict=False)
    }
    # To Volcano's webhook, a minAvailable of 0 is one that is left out.
    return VolcanoGroupSpec(spec.min_available or sum(tasks.values()), min_task_member=tasks, queue=spec.queue)


def _spec_of(owner: CustomWorkload) -> _Spec:
    return decode(owner.manifest.get("spec") or {}, _Spec, object=owner.ref.title, field="spec")
