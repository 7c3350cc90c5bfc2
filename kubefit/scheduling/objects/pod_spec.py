"""Views of a pod's spec and status."""

from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from kubefit.scheduling.objects.base import ApiObject, Condition, Int32, Labels, Metadata, View
from kubefit.scheduling.objects.node import Toleration
from kubefit.scheduling.objects.quantity import ResourceList
from kubefit.scheduling.objects.selectors import LabelSelector, NodeSelector, PreferredTerm
from kubefit.scheduling.objects.volumes import Resources, Volume

DEFAULT_SCHEDULER = "default-scheduler"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

Port = Annotated[int, msgspec.Meta(ge=0, le=65535)]
Positive = Annotated[int, msgspec.Meta(ge=1, le=2**31 - 1)]
PreemptionPolicy = Literal["PreemptLowerPriority", "Never"]


class ContainerPort(View, frozen=True):
    """An entry of a container's `ports`."""

    container_port: Port = 0
    host_port: Port = 0
    host_ip: str = msgspec.field(default="", name="hostIP")
    protocol: Literal["", "TCP", "UDP", "SCTP"] = ""


class RestartRule(View, frozen=True):
    """An entry of a container's `restartPolicyRules`."""

    action: str = ""


class ResizePolicy(View, frozen=True):
    """An entry of a container's `resizePolicy`."""

    resource_name: str = ""
    restart_policy: str = ""


class Container(View, frozen=True):
    """A container or an init container."""

    name: str = ""
    image: str = ""
    resources: Resources = Resources()
    ports: tuple[ContainerPort, ...] = ()
    restart_policy: str = ""
    restart_policy_rules: tuple[RestartRule, ...] = ()
    resize_policy: tuple[ResizePolicy, ...] = ()

    @property
    def is_sidecar(self) -> bool:
        """Whether this init container keeps running beside the main containers."""
        return self.restart_policy == "Always"


class NodeAffinityRules(View, frozen=True):
    """A pod's `nodeAffinity`."""

    required: NodeSelector | None = msgspec.field(default=None, name=_REQUIRED)
    preferred: tuple[PreferredTerm, ...] = msgspec.field(default=(), name=_PREFERRED)


class PodAffinityTerm(View, frozen=True):
    """A term of pod affinity or anti-affinity."""

    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class WeightedPodAffinityTerm(View, frozen=True):
    """A preferred term of pod affinity or anti-affinity."""

    weight: Annotated[int, msgspec.Meta(ge=1, le=100)]
    pod_affinity_term: PodAffinityTerm


class PodAffinityRules(View, frozen=True):
    """A pod's `podAffinity` or `podAntiAffinity`."""

    required: tuple[PodAffinityTerm, ...] = msgspec.field(default=(), name=_REQUIRED)
    preferred: tuple[WeightedPodAffinityTerm, ...] = msgspec.field(default=(), name=_PREFERRED)


class Affinity(View, frozen=True):
    """A pod's `affinity`."""

    node_affinity: NodeAffinityRules = NodeAffinityRules()
    pod_affinity: PodAffinityRules = PodAffinityRules()
    pod_anti_affinity: PodAffinityRules = PodAffinityRules()


class SpreadConstraint(View, frozen=True):
    """An entry of a pod's `topologySpreadConstraints`."""

    max_skew: Positive
    topology_key: str
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"] = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    min_domains: Positive = 1
    node_affinity_policy: Literal["Honor", "Ignore"] = "Honor"
    node_taints_policy: Literal["Honor", "Ignore"] = "Ignore"
    match_label_keys: tuple[str, ...] = ()

    @property
    def is_hard(self) -> bool:
        return self.when_unsatisfiable == "DoNotSchedule"


class Named(View, frozen=True):
    """A list entry of which only the name is read, such as a scheduling gate."""

    name: str = ""


class SchedulingGroup(View, frozen=True):
    """A pod's `schedulingGroup`, by which it joins a PodGroup from Kubernetes 1.36."""

    pod_group_name: str = ""


class WorkloadReference(View, frozen=True):
    """A pod's `workloadRef`, by which it joins a group of a Workload in Kubernetes 1.35."""

    name: str = ""
    pod_group: str = ""
    pod_group_replica_key: str = ""


class PodResourceClaim(View, frozen=True):
    """An entry of a pod's `resourceClaims`, or of its `resourceClaimStatuses`."""

    name: str = ""
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""


class PodSpec(View, frozen=True):
    """The spec of a Pod."""

    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources = Resources()
    overhead: ResourceList = {}
    node_name: str = ""
    node_selector: Labels = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    volumes: tuple[Volume, ...] = ()
    node_volumes: tuple[str, ...] = ()
    """The names of the emptyDir and hostPath volumes that were taken out of `volumes`. This is not an API field."""
    memory_volumes: tuple[str, ...] = ()
    """Those of `node_volumes` that are in memory."""
    host_network: bool = False
    host_users: bool = True
    priority: Int32 | None = None
    priority_class_name: str = ""
    preemption_policy: PreemptionPolicy | None = None
    runtime_class_name: str = ""
    scheduler_name: str = ""
    scheduling_gates: tuple[Named, ...] = ()
    scheduling_group: SchedulingGroup | None = None
    workload_ref: WorkloadReference | None = None
    resource_claims: tuple[PodResourceClaim, ...] = ()
    active_deadline_seconds: int | None = None
    os: Named = Named()

    def differs_only_in_size(self, other: "PodSpec") -> bool:
        ours, theirs = self.containers, other.containers
        return len(ours) == len(theirs) and replace(self, containers=tuple(map(_resized, ours, theirs))) == other

    def compared_labels(self) -> set[str]:
        """Return the labels in which its affinity terms and spread constraints compare other pods with its own."""
        rules = self.affinity.pod_affinity, self.affinity.pod_anti_affinity
        terms = [term for own in rules for term in (*own.required, *(term.pod_affinity_term for term in own.preferred))]
        keys = {key for term in terms for key in (*term.match_label_keys, *term.mismatch_label_keys)}
        return keys.union(*(rule.match_label_keys for rule in self.topology_spread_constraints))

    @property
    def all_containers(self) -> tuple[Container, ...]:
        return self.init_containers + self.containers


def _resized(container: Container, like: Container) -> Container:
    return replace(container, resources=like.resources)


class Running(View, frozen=True):
    """The details of a running container, of which only the presence is read."""


class ContainerState(View, frozen=True):
    """A container's `state`."""

    running: Running | None = None


class ContainerStatus(View, frozen=True):
    """The status of one container."""

    name: str = ""
    resources: Resources | None = None
    allocated_resources: ResourceList = {}
    state: ContainerState = ContainerState()


class PodStatus(View, frozen=True):
    """The status of a Pod."""

    phase: str = ""
    start_time: str | None = None
    nominated_node_name: str = ""
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    resource_claim_statuses: tuple[PodResourceClaim, ...] = ()
    resources: Resources | None = None
    allocated_resources: ResourceList = {}

    @property
    def lacks_resize_support(self) -> bool:
        """A kubelet that can resize pods reports the resources of each running container."""
        for status in self.container_statuses:
            if status.state.running is not None:
                return status.resources is None
        return False

    @property
    def is_unready(self) -> bool:
        """A pod that was written by hand has no conditions, and counts as ready."""
        for condition in self.conditions:
            if condition.type == "Ready":
                return not condition.holds
        return self.phase == "Pending"


class PodManifest(ApiObject, frozen=True):
    """A whole Pod object. The engine works on the lighter `Pod` that is made from it."""

    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def kind(self) -> str:
        return "Pod"


class PodTemplateSpec(View, frozen=True):
    """A workload's `template`."""

    metadata: Metadata = Metadata()
    spec: PodSpec = PodSpec()
