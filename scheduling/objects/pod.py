"""A pod as the engine sees it: a name, and a template that its replicas share."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace as changed

from scheduling.lazy import lazy
from scheduling.objects.base import NO_WORKLOAD, Labels, ObjectRef, OwnerReference, controller_among
from scheduling.objects.node import Taint
from scheduling.objects.pod_spec import DEFAULT_SCHEDULER, PodSpec
from scheduling.objects.quantity import CPU, MEMORY, Amounts, is_extended
from scheduling.objects.requests import NON_ZERO_DEFAULTS, Resize, pod_requests
from scheduling.objects.selectors import NodeSelector, NodeSelectorTerm, Requirement

ANY_ADDRESS = "0.0.0.0"
MIRROR_ANNOTATION = "kubernetes.io/config.mirror"
POD_NAME_LABEL = "statefulset.kubernetes.io/pod-name"
POD_INDEX_LABEL = "apps.kubernetes.io/pod-index"
ORDINAL_LABELS = frozenset({POD_NAME_LABEL, POD_INDEX_LABEL, "batch.kubernetes.io/job-completion-index"})

Identity = tuple[str, frozenset[tuple[str, str]]]


class HostPort(NamedTuple):
    port: int
    protocol: str
    address: str

    def clashes(self, other: "HostPort") -> bool:
        return self[:2] == other[:2] and (self.address == other.address or ANY_ADDRESS in (self.address, other.address))


@dataclass(eq=False)
class PodTemplate:
    """All that replicas have in common. Never changed, and compared by identity, so it keys shared work."""

    namespace: str
    labels: Labels
    spec: PodSpec
    owners: tuple[OwnerReference, ...] = ()
    resizing: Mapping[str, Resize] = field(default_factory=dict)
    """By name, what containers hold while a resize is under way."""

    @lazy
    def requests(self) -> Amounts:
        return pod_requests(self.spec, self.resizing)

    @lazy
    def non_zero_requests(self) -> tuple[int, int]:
        """The cpu and memory that the pod adds to its node's totals for the fit score."""
        if not self.spec.resources.requests:
            return self.scoring_requests[CPU], self.scoring_requests[MEMORY]
        defaults = {name: each for name, each in NON_ZERO_DEFAULTS.items() if name not in self.requests}
        requests = pod_requests(self.spec, self.resizing, defaults=defaults)
        return requests.get(CPU, 0), requests.get(MEMORY, 0)

    @lazy
    def scoring_requests(self) -> Amounts:
        """What the fit score takes the incoming pod to ask for. Upstream leaves pod-level requests out here."""
        spec = self.spec
        stated = [CPU in each.resources.requests and MEMORY in each.resources.requests for each in spec.all_containers]
        if stated and all(stated) and not spec.resources.requests and not self.resizing:
            return self.requests
        return {CPU: 0, MEMORY: 0} | pod_requests(self.spec, self.resizing, defaults=NON_ZERO_DEFAULTS, pod_level=False)

    @lazy
    def priority(self) -> int:
        return self.spec.priority or 0

    @lazy
    def identity(self) -> Identity:
        """All that a selector can see of the pod."""
        return self.namespace, frozenset(self.labels.items())

    @lazy
    def shared_identity(self) -> Identity:
        """The same, less the labels that number a workload's pods."""
        if ORDINAL_LABELS.isdisjoint(self.labels):
            return self.identity
        return self.namespace, frozenset(label for label in self.labels.items() if label[0] not in ORDINAL_LABELS)

    @lazy
    def host_ports(self) -> tuple[HostPort, ...]:
        spec, held = self.spec, []
        for container in spec.containers + tuple([each for each in spec.init_containers if each.is_sidecar]):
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
        ours, theirs = self.spec.containers, other.spec.containers
        if (self.labels, self.namespace, self.owners, len(ours)) != (
            other.labels,
            other.namespace,
            other.owners,
            len(theirs),
        ):
            return False
        resized = tuple([changed(one, resources=two.resources) for one, two in zip(ours, theirs, strict=True)])
        return changed(self.spec, containers=resized) == other.spec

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
        """As the DaemonSet controller does it: one term that names the node replaces all required ones."""
        term = NodeSelectorTerm(match_fields=(Requirement("metadata.name", "In", (node,)),))
        return self.with_required_nodes(NodeSelector((term,)))


class Pod(msgspec.Struct, frozen=True, eq=False, gc=False):
    name: str
    template: PodTemplate
    annotations: Mapping[str, str] = {}
    workload: ObjectRef = NO_WORKLOAD
    """What it is counted under: its Deployment, say, or the pod itself if it has no controller."""
    node: str = ""
    """Where it is bound, if it is."""
    only_node: str = ""
    """Where a DaemonSet wants it. Kept out of the template so that the DaemonSet's pods can share one."""
    nominated_node: str = ""
    uid: str = ""
    start_time: str | None = None
    terminating: bool = False
    placeholder: bool = False
    """Holds room for something that is not a pod, such as a reservation. Never a victim."""
    holdings: Mapping[str, Hashable] | None = None
    """By plugin, what it gave this pod without writing it in an annotation."""
    reserved_for: "Callable[[Pod], bool] | None" = None
    """Of a placeholder: tells which pods on its node take their room out of what it holds."""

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
        """How errors name it."""
        return (self.ref if self.node or self.workload is NO_WORKLOAD else self.workload).title

    @property
    def claim_names(self) -> list[str]:
        """Its claims, with those made for its generic ephemeral volumes."""
        return [
            volume.persistent_volume_claim.claim_name
            if volume.persistent_volume_claim
            else f"{self.name}-{volume.name}"
            for volume in self.template.spec.volumes
            if volume.persistent_volume_claim or volume.ephemeral
        ]
