"""The objects that define gangs: each system's PodGroup, Kubernetes' Workload, and Volcano's Queue."""

from kubefit.scheduling.objects.base import ApiObject, Count, View
from kubefit.scheduling.objects.kinds import KindSpec
from kubefit.scheduling.objects.quantity import ResourceList


class Stated(View, frozen=True):
    """A mapping of which only the presence is read."""


class GangObject(ApiObject, frozen=True):
    """An object that has a say in when the pods of a gang start."""


class GroupStatus(View, frozen=True):
    """The status of a PodGroup."""

    phase: str = ""
    succeeded: Count = 0


class GroupSpec(View, frozen=True):
    """The spec of Coscheduling's PodGroup."""

    min_member: Count = 0
    min_resources: ResourceList = {}


class CoschedulingGroup(GangObject, frozen=True):
    """The PodGroup of the Coscheduling plugin."""

    qualified_kind = "PodGroup.scheduling.x-k8s.io"

    spec: GroupSpec = GroupSpec()
    status: GroupStatus = GroupStatus()


class KoordinatorGroup(CoschedulingGroup, frozen=True):
    """The same PodGroup under its earlier API group, which Koordinator installs."""

    qualified_kind = "PodGroup.scheduling.sigs.k8s.io"


class VolcanoGroupSpec(GroupSpec, frozen=True):
    """The spec of Volcano's PodGroup."""

    min_task_member: dict[str, Count] = {}
    queue: str = ""
    network_topology: Stated | None = None
    sub_group_policy: tuple[Stated, ...] = ()


class VolcanoGroup(GangObject, frozen=True):
    """Volcano's PodGroup."""

    qualified_kind = "PodGroup.scheduling.volcano.sh"

    spec: VolcanoGroupSpec = VolcanoGroupSpec()
    status: GroupStatus = GroupStatus()


class Guarantee(View, frozen=True):
    """What a Volcano queue keeps from the others."""

    resource: ResourceList = {}


class QueueSpec(View, frozen=True):
    """The spec of Volcano's Queue."""

    capability: ResourceList = {}
    guarantee: Guarantee = Guarantee()
    parent: str = ""


class QueueStatus(View, frozen=True):
    """The status of Volcano's Queue."""

    state: str = ""


class VolcanoQueue(GangObject, frozen=True):
    """Volcano's Queue."""

    qualified_kind = "Queue.scheduling.volcano.sh"
    namespaced = False

    spec: QueueSpec = QueueSpec()
    status: QueueStatus = QueueStatus()


class GangPolicy(View, frozen=True):
    """Kubernetes' `gang` scheduling policy."""

    min_count: Count = 0


class SchedulingPolicy(View, frozen=True):
    """The policy of one of Kubernetes' pod groups. Without `gang`, it is `basic`."""

    gang: GangPolicy | None = None


class Constraints(View, frozen=True):
    """The `schedulingConstraints` of Kubernetes' PodGroup."""

    topology: tuple[Stated, ...] = ()


class KubernetesGroupSpec(View, frozen=True):
    """The spec of Kubernetes' PodGroup."""

    scheduling_policy: SchedulingPolicy = SchedulingPolicy()
    scheduling_constraints: Constraints = Constraints()
    parent_composite_pod_group_name: str = ""


class KubernetesGroup(GangObject, frozen=True):
    """Kubernetes' own PodGroup, from 1.36."""

    qualified_kind = "PodGroup.scheduling.k8s.io"

    spec: KubernetesGroupSpec = KubernetesGroupSpec()


class WorkloadGroup(View, frozen=True):
    """An entry of a Workload's `podGroups`."""

    name: str = ""
    policy: SchedulingPolicy = SchedulingPolicy()


class KubernetesWorkloadSpec(View, frozen=True):
    """The spec of Kubernetes' Workload."""

    pod_groups: tuple[WorkloadGroup, ...] = ()


class KubernetesWorkload(GangObject, frozen=True):
    """Kubernetes' own Workload. In 1.35 it defines the groups, and later it only holds templates for them."""

    qualified_kind = "Workload.scheduling.k8s.io"

    spec: KubernetesWorkloadSpec = KubernetesWorkloadSpec()


GANG_KINDS = (
    KindSpec(CoschedulingGroup, "scheduling.x-k8s.io/v1alpha1", "podgroups", custom=True),
    KindSpec(KoordinatorGroup, "scheduling.sigs.k8s.io/v1alpha1", "podgroups", custom=True),
    KindSpec(VolcanoGroup, "scheduling.volcano.sh/v1beta1", "podgroups", custom=True),
    KindSpec(VolcanoQueue, "scheduling.volcano.sh/v1beta1", "queues", custom=True),
    # These two are built in, but like a custom kind they are served only where they are turned on.
    KindSpec(KubernetesGroup, "scheduling.k8s.io/v1beta1", "podgroups", custom=True),
    KindSpec(KubernetesWorkload, "scheduling.k8s.io/v1beta1", "workloads", custom=True),
)
