"""Views of the workload kinds, and of Services, whose selectors drive default topology spreading."""

import re
from typing import Literal

from kubefit.scheduling.objects.base import ApiObject, Condition, Count, Labels, ObjectRef, View
from kubefit.scheduling.objects.pod_sets import PodSetMetadata
from kubefit.scheduling.objects.pod_spec import PodTemplateSpec
from kubefit.scheduling.objects.selectors import LabelSelector, Selector
from kubefit.scheduling.objects.volumes import ClaimTemplate

TEMPLATE_GENERATION = "deprecated.daemonset.template.generation"
_JOB_ENDINGS = ("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")
"""The conditions that end a Job. The last two are set first, while its pods are being stopped."""


class RollingUpdate(View, frozen=True):
    """The `rollingUpdate` settings of a workload."""

    max_surge: Count | str | None = None
    max_unavailable: Count | str | None = None
    partition: Count = 0

    def __post_init__(self) -> None:
        check_counts_or_percentages(maxSurge=self.max_surge, maxUnavailable=self.max_unavailable)


def check_counts_or_percentages(**fields: int | str | None) -> None:
    for name, value in fields.items():
        if isinstance(value, str) and not re.fullmatch(r"[0-9]{1,9}%", value):
            raise ValueError(f'{name} must be a whole number or a percentage such as "25%", not "{value[:40]}".')


def scaled(value: int | str, total: int, *, round_up: bool) -> int:
    """Return `value` if it is a count, or else that percentage of `total`."""
    if isinstance(value, int):
        return value
    return (int(value[:-1]) * total + (99 if round_up else 0)) // 100


class UpdateStrategy(View, frozen=True):
    """A Deployment's `strategy`, or the `updateStrategy` of a StatefulSet or DaemonSet."""

    type: Literal["RollingUpdate", "Recreate", "OnDelete"] = "RollingUpdate"
    rolling_update: RollingUpdate = RollingUpdate()


class Ordinals(View, frozen=True):
    """The `ordinals` of a StatefulSet."""

    start: Count = 0


class WorkloadSpec(View, frozen=True):
    """The fields of all workload kinds together. Each controller reads its own."""

    template: PodTemplateSpec = PodTemplateSpec()
    selector: LabelSelector | None = None
    replicas: Count | None = None
    strategy: UpdateStrategy = UpdateStrategy()
    update_strategy: UpdateStrategy = UpdateStrategy()
    paused: bool = False
    pod_management_policy: Literal["OrderedReady", "Parallel"] = "OrderedReady"
    ordinals: Ordinals = Ordinals()
    volume_claim_templates: tuple[ClaimTemplate, ...] = ()
    service_name: str = ""
    parallelism: Count = 1
    completion_mode: Literal["NonIndexed", "Indexed"] = "NonIndexed"
    completions: Count | None = None
    suspend: bool = False


class WorkloadStatus(View, frozen=True):
    """The status of a workload."""

    succeeded: Count = 0
    conditions: tuple[Condition, ...] = ()
    observed_generation: int = 0
    replicas: Count = 0
    updated_replicas: Count = 0
    current_number_scheduled: Count = 0
    updated_number_scheduled: Count = 0
    current_revision: str = ""
    update_revision: str = ""

    @property
    def updated(self) -> int:
        """Return how many pods have the workload's present template."""
        return self.updated_replicas or self.updated_number_scheduled

    @property
    def is_rolled_out(self) -> bool:
        """Whether it says that every pod was made from the present template."""
        return 0 < self.updated == (self.replicas or self.current_number_scheduled)


class Workload(ApiObject, frozen=True):
    """An object whose controller creates pods from a template."""

    spec: WorkloadSpec = WorkloadSpec()
    status: WorkloadStatus = WorkloadStatus()

    @property
    def ref(self) -> ObjectRef:
        metadata = self.metadata
        return (
            metadata.ref
            if type(metadata) is PodSetMetadata
            else ObjectRef(self.kind, metadata.namespace, metadata.name)
        )

    @property
    def stem(self) -> str:
        """How the names of its pods begin."""
        return self.metadata.ref.pod_set.stem if type(self.metadata) is PodSetMetadata else self.name

    @property
    def selector(self) -> Selector:
        """The pod selector. Jobs and ReplicationControllers may omit it, and then their template's labels are used."""
        return self.spec.selector.compiled() if self.spec.selector else Selector.of(self.spec.template.metadata.labels)

    @property
    def replicas(self) -> int:
        return 1 if self.spec.replicas is None else self.spec.replicas


class Deployment(Workload, frozen=True):
    """An apps Deployment."""


class ReplicaSet(Workload, frozen=True):
    """An apps ReplicaSet."""


class ReplicationController(Workload, frozen=True):
    """A v1 ReplicationController."""


class StatefulSet(Workload, frozen=True):
    """An apps StatefulSet."""


class DaemonSet(Workload, frozen=True):
    """An apps DaemonSet."""


class Job(Workload, frozen=True):
    """A batch Job."""

    @property
    def replicas(self) -> int:
        """How many pods it runs at once from now on."""
        spec, status = self.spec, self.status
        if spec.suspend or any(condition.type in _JOB_ENDINGS and condition.holds for condition in status.conditions):
            return 0
        if spec.completions is None:
            return 0 if status.succeeded else spec.parallelism
        return max(0, min(spec.parallelism, spec.completions - status.succeeded))


class CronJob(Job, frozen=True):
    """A batch CronJob. Its job template's spec is read in place of its own, since only one run is scheduled."""


class ServiceSpec(View, frozen=True):
    """The spec of a Service."""

    selector: Labels | None = None


class Service(ApiObject, frozen=True):
    """A v1 Service."""

    spec: ServiceSpec = ServiceSpec()
