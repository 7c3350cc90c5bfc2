"""A pod as the engine sees it: a name, and a template that its replicas share."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace as changed

from kubefit.scheduling.lazy import lazy
from kubefit.scheduling.objects.base import NO_WORKLOAD, Labels, ObjectRef, OwnerReference, controller_among
from kubefit.scheduling.objects.node import Taint
from kubefit.scheduling.objects.pod_spec import DEFAULT_SCHEDULER, PodSpec
from kubefit.scheduling.objects.quantity import CPU, MEMORY, Amounts, is_extended
from kubefit.scheduling.objects.requests import NON_ZERO_DEFAULTS, Resize, pod_requests
from kubefit.scheduling.objects.selectors import NodeSelector, NodeSelectorTerm, Requirement

ANY_ADDRESS = "0.0.0.0"
MIRROR_ANNOTATION = "kubernetes.io/config.mirror"
DAEMON_ANNOTATION = "cluster-autoscaler.kubernetes.io/daemonset-pod"
VPA_ANNOTATION = "vpaUpdates"
"""The annotation on a pod whose requests a VerticalPodAutoscaler has set."""
GENERATED_CLAIMS = "kubefit.io/generated-claims"
"""Holds a pending pod's `status.resourceClaimStatuses`, as ``ENTRY=CLAIM`` pairs. It then gets a cycle of its own."""
POD_NAME_LABEL = "statefulset.kubernetes.io/pod-name"
POD_INDEX_LABEL = "apps.kubernetes.io/pod-index"
JOB_INDEX_LABEL = "batch.kubernetes.io/job-completion-index"
ORDINAL_LABELS = frozenset({POD_NAME_LABEL, POD_INDEX_LABEL, JOB_INDEX_LABEL})
DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"

Identity = tuple[str, frozenset[tuple[str, str]]]


class HostPort(NamedTuple):
    """A port that a pod occupies on its node."""

    port: int
    protocol: str
    address: str

    def clashes(self, other: "HostPort") -> bool:
        return self[:2] == other[:2] and (self.address == other.address or ANY_ADDRESS in (self.address, other.address))


@dataclass(eq=False)
class PodTemplate:
    """All that replicas have in common. It is immutable and compared by identity, so it serves as a cache key."""

    namespace: str
    labels: Labels
    spec: PodSpec
    owners: tuple[OwnerReference, ...] = ()
    resizing: Mapping[str, Resize] = field(default_factory=dict)
    """The resources that containers hold during an in-place resize, by container name."""

    @lazy
    def requests(self) -> Amounts:
        return pod_requests(self.spec, self.resizing)

    @lazy
    def non_zero_requests(self) -> tuple[int, int]:
        """The cpu and memory that the pod adds to its node's totals for the fit score."""
        if not self.spec.resources.requests:
            return self.scoring_requests[CPU], self.scoring_requests[MEMORY]
        defaults = {name: default for name, default in NON_ZERO_DEFAULTS.items() if name not in self.requests}
        requests = pod_requests(self.spec, self.resizing, defaults=defaults)
        return requests.get(CPU, 0), requests.get(MEMORY, 0)

    @lazy
    def scoring_requests(self) -> Amounts:
        """The incoming pod's requests as the fit score counts them. Upstream leaves pod-level requests out here."""
        spec = self.spec
        stated = [
            CPU in container.resources.requests and MEMORY in container.resources.requests
            for container in spec.all_containers
        ]
        if stated and all(stated) and not spec.resources.requests and not self.resizing:
            return self.requests
        return {CPU: 0, MEMORY: 0} | pod_requests(self.spec, self.resizing, defaults=NON_ZERO_DEFAULTS, pod_level=False)

    @lazy
    def priority(self) -> int:
        return self.spec.priority or 0

    @lazy
    def identity(self) -> Identity:
        """The namespace and labels, which are all that a selector can see of the pod."""
        return self.namespace, frozenset(self.labels.items())

    @lazy
    def shared_identity(self) -> Identity:
        """The identity without the labels that number a workload's pods."""
        if ORDINAL_LABELS.isdisjoint(self.labels):
            return self.identity
        return self.namespace, frozenset(label for label in self.labels.items() if label[0] not in ORDINAL_LABELS)

    @lazy
    def host_ports(self) -> tuple[HostPort, ...]:
        spec, held = self.spec, []
        for container in spec.containers + tuple([init for init in spec.init_containers if init.is_sidecar]):
            for port in container.ports:
                if number := port.host_port or (port.container_port if spec.host_network else 0):
                    held.append(HostPort(number, port.protocol or "TCP", port.host_ip or ANY_ADDRESS))
        return tuple(held)

    @lazy
    def has_pod_affinity(self) -> bool:
        towards, away = self.spec.affinity.pod_affinity, self.spec.affinity.pod_anti_affinity
        return bool(towards.required or towards.preferred or away.required or away.preferred)

    @lazy
    def names_a_vendor(self) -> bool:
        """Whether it has a label, resource or scheduler that is not Kubernetes' own."""
        for container in self.spec.all_containers:
            if "/" in "".join((*container.resources.requests, *container.resources.limits)):
                return True
        return self.spec.scheduler_name not in ("", DEFAULT_SCHEDULER) or any(map(is_extended, self.labels))

    @property
    def controller(self) -> OwnerReference | None:
        return controller_among(self.owners)

    def differs_only_in_size(self, other: "PodTemplate") -> bool:
        is_alike = self.labels == other.labels and self.namespace == other.namespace and self.owners == other.owners
        return is_alike and self.spec.differs_only_in_size(other.spec)

    def tolerates(self, taint: Taint) -> bool:
        return any(toleration.tolerates(taint) for toleration in self.spec.tolerations)

    def with_spec(self, **fields: Any) -> "PodTemplate":
        return replace(self, spec=changed(self.spec, **fields))

    def with_labels(self, labels: Mapping[str, str]) -> "PodTemplate":
        return replace(self, labels={**self.labels, **labels})

    def with_required_nodes(self, required: NodeSelector | None) -> "PodTemplate":
        affinity = self.spec.affinity
        return self.with_spec(
            affinity=changed(affinity, node_affinity=changed(affinity.node_affinity, required=required))
        )

    def pinned_to(self, node: str) -> "PodTemplate":
        """Return a template whose only required node affinity term names `node`, as the DaemonSet controller does."""
        term = NodeSelectorTerm(match_fields=(Requirement("metadata.name", "In", (node,)),))
        return self.with_required_nodes(NodeSelector((term,)))


class Pod(msgspec.Struct, frozen=True, eq=False, gc=False):
    """A pending or bound pod, with the fields in which it differs from the other replicas of its template."""

    name: str
    template: PodTemplate
    annotations: Mapping[str, str] = {}
    workload: ObjectRef = NO_WORKLOAD
    """The workload that it is reported under, such as its Deployment, or the pod itself if it has no controller."""
    node: str = ""
    """The node that it is bound to, or empty while it is pending."""
    only_node: str = ""
    """The node that a DaemonSet made it for. It is not in the template, so the DaemonSet's pods can share one."""
    nominated_node: str = ""
    uid: str = ""
    start_time: str | None = None
    terminating: bool = False
    unready: bool = False
    """Whether the snapshot shows it on a node and not ready. A pod that is placed in a run is ready at once."""
    starting: bool = False
    """Whether the snapshot shows it on a node and still in the phase Pending."""
    fixed_size: bool = False
    """Whether the snapshot shows it under a kubelet that cannot resize it."""
    placeholder: bool = False
    """Whether it only holds room for another object, such as a reservation. Preemption never evicts it."""
    holdings: Mapping[str, Hashable] | None = None
    """What each plugin allocated to this pod without writing it in an annotation, by plugin name."""
    reserved_for: "Callable[[Pod], bool] | None" = None
    """On a placeholder, a test for the pods on its node whose requests come out of the room that it holds."""

    @property
    def namespace(self) -> str:
        return self.template.namespace

    @property
    def key(self) -> str:
        return f"{self.template.namespace}/{self.name}"

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef("Pod", self.template.namespace, self.name)

    @property
    def title(self) -> str:
        """The name that errors give: that of its workload while it is pending, and otherwise its own."""
        return (self.ref if self.node or self.workload is NO_WORKLOAD else self.workload).title

    @property
    def claim_names(self) -> list[str]:
        """The names of its PersistentVolumeClaims, including those of its generic ephemeral volumes."""
        return [
            volume.persistent_volume_claim.claim_name
            if volume.persistent_volume_claim
            else f"{self.name}-{volume.name}"
            for volume in self.template.spec.volumes
            if volume.persistent_volume_claim or volume.ephemeral
        ]
