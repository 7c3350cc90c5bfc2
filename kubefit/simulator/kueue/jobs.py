"""A job, which is what Kueue admits whole, with why it waits or what it holds."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from kubefit.scheduling.framework import Cause
from kubefit.scheduling.objects.base import Labels, ObjectRef
from kubefit.scheduling.objects.pod import PodTemplate
from kubefit.scheduling.objects.quantity import Amounts
from kubefit.simulator.kinds import kueue
from kubefit.simulator.kinds.kueue import ResourceFlavor, TopologyRequest
from kubefit.simulator.kueue.quota import FlavorResource

ANYWHERE = TopologyRequest()
"""The request of a pod set that says nothing about topology."""
_NOW = "~"
"""Sorts after every timestamp."""


class Reason(NamedTuple):
    """Why one flavor does not serve a pod set."""

    message: str
    cause: Cause
    quota: FlavorResource | None = None
    """The quota that is short, with how much of it the job wants and lacks."""
    wanted: int = 0
    lacking: int = 0
    is_temporary: bool = False
    """Whether the job could have that quota once others end."""
    flavors: tuple[ResourceFlavor, ...] = ()
    """The flavors that have the quota, if it is their nodes that are short."""
    pod_set: "PodSet | None" = None
    """The pod set for which they are short."""

    @property
    def awaits(self) -> FlavorResource | None:
        return self.quota if self.is_temporary else None


class Wait(NamedTuple):
    """Why a job is not admitted."""

    message: str
    """What Kueue writes in the Workload's condition QuotaReserved."""
    causes: tuple[Cause, ...]
    reasons: tuple[Reason, ...] = ()

    @classmethod
    def because(cls, message: str, brief: str, detail: str) -> "Wait":
        return cls(message, (Cause(brief, detail),))

    @classmethod
    def for_flavors(cls, by_pod_set: dict[str, list[Reason]]) -> "Wait":
        message = "; ".join(
            f"couldn't assign flavors to pod set {name}: {', '.join(sorted(reason.message for reason in reasons))}"
            for name, reasons in by_pod_set.items()
        )
        reasons = [reason for own in by_pod_set.values() for reason in own]
        causes = sorted((reason.cause for reason in reasons), key=lambda cause: cause.goes_without_saying)
        return cls(message, tuple(dict.fromkeys(causes)), tuple(reasons))


class JobKey(NamedTuple):
    """The identity of a job."""

    owner: ObjectRef
    part: str = ""
    """Tells apart the jobs of one owner, such as the groups of a LeaderWorkerSet."""


class PodSet(NamedTuple):
    """A number of a job's pods that are alike."""

    name: str
    size: int
    template: PodTemplate
    topology: TopologyRequest = ANYWHERE


class Job(NamedTuple):
    """Everything that Kueue goes by in admitting one job."""

    key: JobKey
    local_queue: str
    pod_sets: tuple[PodSet, ...]
    priority: int = 0
    created: str = _NOW
    """When its Workload was created."""
    obstacle: Wait | None = None
    """What keeps it out of every queue."""

    @property
    def is_from_a_cluster(self) -> bool:
        return self.created != _NOW

    @property
    def namespace(self) -> str:
        return self.key.owner.namespace

    def with_template(self, pod_set: str, template: PodTemplate) -> "Job":
        pod_sets = (each._replace(template=template) if each.name == pod_set else each for each in self.pod_sets)
        return self._replace(pod_sets=tuple(pod_sets))


class Assignment(NamedTuple):
    """What one pod set of an admitted job was given."""

    size: int
    flavors: Mapping[str, str]
    """The flavor of each resource."""
    usage: Amounts
    """The quota that all its pods hold together."""
    domains: tuple[Labels, ...] = ()
    """Under topology-aware scheduling, a node selector for each pod."""

    def cut_to(self, size: int) -> "Assignment":
        """Return what is left of it once no more than `size` of its pods need quota."""
        if size >= self.size:
            return self
        return Assignment(size, self.flavors, {name: total // self.size * size for name, total in self.usage.items()})


class Admission(NamedTuple):
    """The quota that a job holds."""

    cluster_queue: str
    pod_sets: Mapping[str, Assignment]
    priority: int = 0
    borrowing: int = 0
    """The height of the farthest cohort that lent it quota, or 0."""

    @property
    def usage(self) -> Counter[FlavorResource]:
        total: Counter[FlavorResource] = Counter()
        for assignment in self.pod_sets.values():
            for resource, flavor in assignment.flavors.items():
                total[FlavorResource(flavor, resource)] += assignment.usage.get(resource, 0)
        return total

    def name_of(self, pod_set: str) -> str | None:
        """Return the name that a pod set has here. Kueue names those of a pod group by a hash."""
        return pod_set if pod_set in self.pod_sets else next(iter(self.pod_sets)) if len(self.pod_sets) == 1 else None

    def flavors_of(self, pod_set: str) -> list[str]:
        name = self.name_of(pod_set)
        return [] if name is None else list(dict.fromkeys(self.pod_sets[name].flavors.values()))

    def cut_to(self, pod_set: str, size: int) -> "Admission":
        name = self.name_of(pod_set)
        pod_sets = {each: held.cut_to(size) if each == name else held for each, held in self.pod_sets.items()}
        return self._replace(pod_sets=pod_sets)


def topology_request(annotations: Mapping[str, str]) -> TopologyRequest:
    """Return what a pod template's annotations ask of topology-aware scheduling."""
    return TopologyRequest(
        annotations.get(kueue.REQUIRED_TOPOLOGY, ""),
        annotations.get(kueue.PREFERRED_TOPOLOGY, ""),
        annotations.get(kueue.UNCONSTRAINED_TOPOLOGY, "").lower() in ("true", "t", "1"),
    )
