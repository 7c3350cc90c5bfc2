"""Views of Kueue's kinds, which read both `v1beta2` and `v1beta1`, and the labels and annotations that Kueue reads."""

from typing import Literal

from kubefit.scheduling.objects.base import ApiObject, Condition, Count, Int32, Labels, View
from kubefit.scheduling.objects.kinds import FieldTree, KindSpec, with_spec
from kubefit.scheduling.objects.node import Taint, Toleration
from kubefit.scheduling.objects.pod_spec import PodTemplateSpec
from kubefit.scheduling.objects.quantity import Quantity, ResourceList
from kubefit.scheduling.objects.selectors import LabelSelector

GROUP = "kueue.x-k8s.io"
QUEUE_NAME = f"{GROUP}/queue-name"
PRIORITY_CLASS = f"{GROUP}/priority-class"
PREBUILT = f"{GROUP}/prebuilt-workload-name"
POD_GROUP = f"{GROUP}/pod-group-name"
POD_GROUP_SIZE = f"{GROUP}/pod-group-total-count"
ADMISSION_GATE = f"{GROUP}/admission"
TOPOLOGY_GATE = f"{GROUP}/topology"
REQUIRED_TOPOLOGY = f"{GROUP}/podset-required-topology"
PREFERRED_TOPOLOGY = f"{GROUP}/podset-preferred-topology"
UNCONSTRAINED_TOPOLOGY = f"{GROUP}/podset-unconstrained-topology"
SMALLER_SIZES = (f"{GROUP}/job-min-parallelism", f"{GROUP}/elastic-job")
"""The annotations that let a job start below its full size."""
FINER_TOPOLOGY = (
    f"{GROUP}/podset-slice-required-topology",
    f"{GROUP}/podset-slice-required-topology-constraints",
    f"{GROUP}/podset-group-name",
)
"""The annotations that place parts of a pod set, or several pod sets together."""
ANNOTATIONS = (
    PREBUILT, POD_GROUP_SIZE, REQUIRED_TOPOLOGY, PREFERRED_TOPOLOGY, UNCONSTRAINED_TOPOLOGY,
    *SMALLER_SIZES, *FINER_TOPOLOGY,
)  # fmt: skip

StopPolicy = Literal["None", "Hold", "HoldAndDrain"]
_Victims = Literal["Never", "LowerPriority", "LowerOrNewerEqualPriority", "Any"]


class _Present(View, frozen=True):
    """A mapping of which only the presence is read."""


class ResourceQuota(View, frozen=True):
    """The quota for one resource in one flavor."""

    name: str
    nominal_quota: Quantity
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None


class FlavorQuotas(View, frozen=True):
    """An entry of a resource group's `flavors`."""

    name: str
    resources: tuple[ResourceQuota, ...] = ()


class ResourceGroup(View, frozen=True):
    """Resources that a pod set takes from one flavor, and the flavors in the order in which they are tried."""

    covered_resources: tuple[str, ...] = ()
    flavors: tuple[FlavorQuotas, ...] = ()


class FlavorFungibility(View, frozen=True):
    """Whether a queue looks at the next flavor before it borrows or preempts."""

    when_can_borrow: Literal["MayStopSearch", "Borrow", "TryNextFlavor"] = "MayStopSearch"
    when_can_preempt: Literal["MayStopSearch", "Preempt", "TryNextFlavor"] = "TryNextFlavor"
    preference: Literal["BorrowingOverPreemption", "PreemptionOverBorrowing"] = "BorrowingOverPreemption"


class BorrowWithinCohort(View, frozen=True):
    """Whether a queue may preempt while it borrows."""

    policy: _Victims = "Never"


class Preemption(View, frozen=True):
    """Whom a queue may evict to admit a workload."""

    within_cluster_queue: _Victims = "Never"
    reclaim_within_cohort: _Victims = "Never"
    borrow_within_cohort: BorrowWithinCohort = BorrowWithinCohort()


class AdmissionCheckRule(View, frozen=True):
    """An admission check, with the flavors that it is for. With none, it is for all."""

    name: str = ""
    on_flavors: tuple[str, ...] = ()


class AdmissionChecksStrategy(View, frozen=True):
    """A queue's `admissionChecksStrategy`."""

    admission_checks: tuple[AdmissionCheckRule, ...] = ()


class AdmissionScope(View, frozen=True):
    """A queue's `admissionScope`."""

    admission_mode: str = ""


class ClusterQueueSpec(View, frozen=True):
    """The spec of a ClusterQueue. `cohort` and `admissionChecks` are those of `v1beta1`."""

    resource_groups: tuple[ResourceGroup, ...] = ()
    cohort_name: str = ""
    cohort: str = ""
    namespace_selector: LabelSelector | None = None
    queueing_strategy: Literal["BestEffortFIFO", "StrictFIFO"] = "BestEffortFIFO"
    stop_policy: StopPolicy = "None"
    flavor_fungibility: FlavorFungibility = FlavorFungibility()
    preemption: Preemption = Preemption()
    admission_checks: tuple[str, ...] = ()
    admission_checks_strategy: AdmissionChecksStrategy = AdmissionChecksStrategy()
    admission_scope: AdmissionScope = AdmissionScope()
    fair_sharing: _Present | None = None


class ResourceUsage(View, frozen=True):
    """How much of one resource a queue's workloads hold."""

    name: str
    total: Quantity | None = None


class FlavorUsage(View, frozen=True):
    """An entry of a queue's `flavorsReservation`."""

    name: str
    resources: tuple[ResourceUsage, ...] = ()


class ClusterQueueStatus(View, frozen=True):
    """The status of a ClusterQueue."""

    flavors_reservation: tuple[FlavorUsage, ...] = ()
    fair_sharing: _Present | None = None


class ClusterQueue(ApiObject, frozen=True):
    """A pool of quota, and the rules by which workloads get it."""

    namespaced = False

    spec: ClusterQueueSpec = ClusterQueueSpec()
    status: ClusterQueueStatus = ClusterQueueStatus()

    @property
    def parent(self) -> str:
        return self.spec.cohort_name or self.spec.cohort


class CohortSpec(View, frozen=True):
    """The spec of a Cohort. `parent` is the field's name in `v1alpha1`."""

    resource_groups: tuple[ResourceGroup, ...] = ()
    parent_name: str = ""
    parent: str = ""


class Cohort(ApiObject, frozen=True):
    """Queues and cohorts that lend quota to one another. One that is only named exists too."""

    namespaced = False

    spec: CohortSpec = CohortSpec()

    @property
    def parent(self) -> str:
        return self.spec.parent_name or self.spec.parent


class LocalQueueSpec(View, frozen=True):
    """The spec of a LocalQueue."""

    cluster_queue: str = ""
    stop_policy: StopPolicy = "None"


class LocalQueue(ApiObject, frozen=True):
    """A namespace's name for a ClusterQueue."""

    spec: LocalQueueSpec = LocalQueueSpec()


class ResourceFlavorSpec(View, frozen=True):
    """The spec of a ResourceFlavor."""

    node_labels: Labels = {}
    node_taints: tuple[Taint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    topology_name: str = ""


class ResourceFlavor(ApiObject, frozen=True):
    """A kind of node that quota is given for."""

    namespaced = False

    spec: ResourceFlavorSpec = ResourceFlavorSpec()


class TopologyLevel(View, frozen=True):
    """A level of a Topology."""

    node_label: str


class TopologySpec(View, frozen=True):
    """The spec of a Topology, with the widest level first."""

    levels: tuple[TopologyLevel, ...] = ()


class Topology(ApiObject, frozen=True):
    """The node labels by which a data centre is divided, such as blocks and racks."""

    namespaced = False

    spec: TopologySpec = TopologySpec()


class WorkloadPriorityClass(ApiObject, frozen=True):
    """A priority in the queue, which leaves the pods' own priority alone."""

    namespaced = False

    value: Int32 = 0


class TopologyRequest(View, frozen=True):
    """How close together the pods of a set are to be. The first two fields name a level."""

    required: str = ""
    preferred: str = ""
    unconstrained: bool = False


class WrittenPodSet(View, frozen=True):
    """An entry of a Workload's `podSets`."""

    name: str = "main"
    count: Count = 1
    template: PodTemplateSpec = PodTemplateSpec()
    topology_request: TopologyRequest = TopologyRequest()


class QueuedWorkloadSpec(View, frozen=True):
    """The spec of a Workload."""

    queue_name: str = ""
    pod_sets: tuple[WrittenPodSet, ...] = ()
    priority: Int32 | None = None
    active: bool = True


class PodSetAssignment(View, frozen=True):
    """The flavor of each resource of a pod set, and what all its pods hold together."""

    name: str = "main"
    flavors: Labels = {}
    resource_usage: ResourceList = {}
    count: Count | None = None


class QuotaReservation(View, frozen=True):
    """A Workload's `status.admission`."""

    cluster_queue: str = ""
    pod_set_assignments: tuple[PodSetAssignment, ...] = ()


class ReclaimablePods(View, frozen=True):
    """How many pods of a set have finished, and need no quota any more."""

    name: str = "main"
    count: Count = 0


class QueuedWorkloadStatus(View, frozen=True):
    """The status of a Workload."""

    admission: QuotaReservation | None = None
    reclaimable_pods: tuple[ReclaimablePods, ...] = ()
    conditions: tuple[Condition, ...] = ()


class QueuedWorkload(ApiObject, frozen=True):
    """Kueue's Workload: its record of one job that waits for quota or holds it."""

    spec: QueuedWorkloadSpec = QueuedWorkloadSpec()
    status: QueuedWorkloadStatus = QueuedWorkloadStatus()

    @property
    def kind(self) -> str:
        return f"Workload.{GROUP}"

    @property
    def has_finished(self) -> bool:
        return any(condition.type == "Finished" and condition.holds for condition in self.status.conditions)


_GROUPS = FieldTree(
    "coveredResources", flavors=FieldTree("name", resources=FieldTree("name nominalQuota borrowingLimit lendingLimit"))
)
_CLUSTER_QUEUE = FieldTree(
    "cohortName cohort namespaceSelector queueingStrategy stopPolicy flavorFungibility preemption",
    other="admissionChecks admissionChecksStrategy admissionScope fairSharing concurrentAdmissionPolicy",
    resourceGroups=_GROUPS,
)
_COHORT = FieldTree("parentName", other="parent fairSharing", resourceGroups=_GROUPS)
_LOCAL_QUEUE = FieldTree("clusterQueue stopPolicy", other="fairSharing")
_FLAVOR = FieldTree("nodeLabels nodeTaints tolerations topologyName")

_VERSION = f"{GROUP}/v1beta2"
KUEUE_KINDS = (
    KindSpec(ClusterQueue, _VERSION, "clusterqueues", with_spec(_CLUSTER_QUEUE), custom=True),
    KindSpec(Cohort, _VERSION, "cohorts", with_spec(_COHORT), custom=True),
    KindSpec(LocalQueue, _VERSION, "localqueues", with_spec(_LOCAL_QUEUE), custom=True),
    KindSpec(ResourceFlavor, _VERSION, "resourceflavors", with_spec(_FLAVOR), custom=True),
    KindSpec(Topology, _VERSION, "topologies", custom=True),
    KindSpec(WorkloadPriorityClass, _VERSION, "workloadpriorityclasses", custom=True),
    KindSpec(QueuedWorkload, _VERSION, "workloads", custom=True),
)
