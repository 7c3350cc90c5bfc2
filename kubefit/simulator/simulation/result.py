"""The result of one run of a question."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from msgspec import UNSET

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.pod_sets import object_of
from kubefit.scheduling.objects.quantity import Amounts
from kubefit.simulator.admission.claims import attached_to_one_node
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.api_server.history import Preemption
from kubefit.simulator.control_plane import Attempt, ControlPlane
from kubefit.simulator.control_plane.node_loss import stranded_among
from kubefit.simulator.controllers.controller import Controller
from kubefit.simulator.gangs.gang import GangFailure
from kubefit.simulator.schema.questions import ResizedPod
from kubefit.simulator.schema.report import Advice, FollowUp, GangReport, ResizeCounts, Rollout, ScaleUp, Trials


@dataclass
class WorkloadResult:
    """The result for one workload: how many of its pods were placed, and why the rest were not."""

    ref: ObjectRef
    desired: int
    on_nodes: Counter[str]
    failure: Failure | None = None
    """The reason why some of its pods have no node."""
    sample: Pod | None = None
    """One of its pods: the one that `failure` is about, if that was created."""
    first_unplaced: Pod | None = None
    rollout: Rollout | None = None
    current: int | None = None
    """How many of its pods had a node before it was scaled."""
    requests_before: Amounts | None = None
    resized: list[ResizedPod] | None = None
    advice: list[Advice] | None = None
    no_advice: str | None = None

    @classmethod
    def of(cls, controller: Controller, plane: ControlPlane) -> "WorkloadResult":
        pods = controller.counted()
        result = cls(controller.ref, controller.desired, Counter([pod.node for pod in pods if pod.node]))
        result.sample = pods[-1] if pods else controller.sample()
        if result.missing:
            result.failure = plane.failure_of(controller.ref) or controller.obstacle()
            if waiting := plane.waiting(controller.ref):
                result.blame(waiting[0])
        if len(result.on_nodes) > 1:
            _warn_of_shared_claims(pods[0], pods[-1], plane.server)
        if controller.peak is not None:
            result.rollout = Rollout(controller.peak, stuck=bool(result.missing))
        return result

    def blame(self, attempt: Attempt) -> None:
        """Record this attempt as the failure to report, unless one is recorded already."""
        if self.first_unplaced is None:
            self.sample = self.first_unplaced = attempt.pod
            self.failure = attempt.failure

    @property
    def placed(self) -> int:
        return sum(self.on_nodes.values())

    @property
    def missing(self) -> int:
        lacking = self.desired - sum(self.on_nodes.values())
        return lacking if lacking > 0 else 0

    @property
    def gang(self) -> GangReport | None:
        """Return its gang, if that is below its minimum."""
        return self.failure.gang if isinstance(self.failure, GangFailure) else None

    @property
    def name(self) -> str:
        """Return the namespace and name, such as ``shop/web``."""
        return self.ref.key


def together(results: Iterable[WorkloadResult]) -> list[list[WorkloadResult]]:
    """Return the results of each object."""
    objects: dict[object, list[WorkloadResult]] = {}
    for result in results:
        objects.setdefault(object_of(result.ref), []).append(result)
    return [*objects.values()]


def most_telling(results: list[WorkloadResult]) -> WorkloadResult:
    """Return the pod set that speaks for its object: the first that falls short, or else the largest."""
    short = [result for result in results if result.missing]
    blamed = next((result for result in short if result.first_unplaced), short[0] if short else None)
    return blamed or max(results, key=lambda result: result.desired)


def _warn_of_shared_claims(one: Pod, other: Pod, server: ApiServer) -> None:
    shared = [name for name in one.claim_names if name in other.claim_names]
    for name in attached_to_one_node(shared, one.namespace, server.cluster.objects):
        message = f"Its pods are on several nodes, but their claim {name} is ReadWriteOnce. Some may never start."
        server.history.warn(one.workload, message)


@dataclass
class Result:
    """The result of one run of a question, from which the report is written."""

    plane: ControlPlane
    """The control plane as the run left it."""
    before: Cluster
    """A fork of the cluster from when it had settled."""
    workloads: list[WorkloadResult]
    decided_fit: bool | None = None
    """Set by a question for which `fits` means something other than every pod having a node."""
    headline: str | None = None
    """Set by a question whose summary begins with something other than the count of pods."""
    section: Any = UNSET
    """The report's section for this kind of question, of the type that its QuestionSpec names."""
    trials: Trials | None = None
    includes_pending: bool = False
    """Whether the cluster's own pending pods are part of the question."""
    stuck_before: frozenset[str] = frozenset()
    """Pods that belong under `pending` although their workload is in `workloads`."""
    lost: frozenset[str] = frozenset()
    """Pods that had a node, and that `mayLose` allows to be without one. They do not belong under `pending`."""
    start: ControlPlane | None = None
    """A fork from just before the change, for a question that can try it again."""
    headline_admits_gaps: bool = False
    """Whether the headline itself says that something was left out, so that it can come first."""
    follow_up: FollowUp | None = None
    scale_up: ScaleUp | None = None
    troubles: list[str] | None = None
    """Set by a question whose summary goes on with something other than the workloads that fall short."""

    @property
    def stranded(self) -> list[Preemption]:
        """Return the preemptions that left a running pod without a node."""
        return stranded_among(self.plane.history.preemptions, self.plane.server)

    @property
    def shortfall(self) -> int:
        """Return how many pods are left without a node."""
        return sum(workload.missing for workload in self.workloads) + len(self.stranded)

    @property
    def fits(self) -> bool:
        if self.plane.history.refusals:
            return False
        return not self.shortfall if self.decided_fit is None else self.decided_fit


def resize_counts(pods: Iterable[ResizedPod]) -> ResizeCounts:
    counts = Counter(pod.outcome for pod in pods)
    return ResizeCounts(counts["inPlace"], counts["moved"], counts["unplaced"])


def with_others(own: list[WorkloadResult], others: Iterable[Controller], plane: ControlPlane) -> list[WorkloadResult]:
    """Return a question's results, and then those of other controllers. Of two for one workload, the worse stays."""
    results = {result.ref: result for result in own}
    for other in (WorkloadResult.of(controller, plane) for controller in others):
        if other.ref not in results or other.missing > results[other.ref].missing:
            results[other.ref] = other
    return [*results.values()]
