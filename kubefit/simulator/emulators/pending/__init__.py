"""Answers why pods are pending, and what would help."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.simulator.control_plane import ControlPlane, Progress
from kubefit.simulator.emulators.pending.causes import by_cause, placeable
from kubefit.simulator.emulators.pending.choice import Choice
from kubefit.simulator.emulators.pending.new_nodes import nodes_for
from kubefit.simulator.emulators.pending.retry import advise_on
from kubefit.simulator.emulators.pending.wording import headline, troubles
from kubefit.simulator.schema.questions import PendingRequest, PendingSection, PodOnNode
from kubefit.simulator.simulation.change import deploy
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.follow_up import follow_up
from kubefit.simulator.simulation.question import Question, finishing
from kubefit.simulator.simulation.result import Result, WorkloadResult


@dataclass
class _Trial(Result):
    """A result, with the pods that are asked about as the run has left them."""

    pods: list[Pod] = field(default_factory=list)


class Pending(Question[PendingRequest]):
    """The question that schedules the cluster's pending pods, and explains those that stay without a node."""

    def __init__(self, context: SimulationContext[PendingRequest]) -> None:
        super().__init__(context)
        self._choice = Choice(context.request, context.snapshot)

    def run(self, seed: int, progress: Progress | None) -> Result:
        applied = deploy(self.context.apps, self.context.settled(seed, progress))
        plane, refs = applied.plane, {workload.ref for workload in applied.workloads}
        pods = self._pods(plane, refs)
        _count_notices_about(pods, plane)
        workloads = applied.workloads + _workloads(plane, (pod for pod in pods if pod.workload not in refs))
        others = frozenset(attempt.pod.key for attempt in plane.waiting()) - {pod.key for pod in pods}
        return _Trial(plane, applied.before, workloads, stuck_before=others, pods=pods)

    def solve(self, progress: Progress | None) -> Result:
        result = super().solve(progress)
        assert isinstance(result, _Trial)
        plane, pods = result.plane, result.pods
        waiting = [pod for pod in pods if not pod.node]
        advise_on(result, waiting, finishing(progress))
        result.follow_up = follow_up(self.context.request, result)
        if result.follow_up and self.context.request.pods:
            result.follow_up.pods = []
        needed, helped = nodes_for(self.context, result, waiting, finishing(progress))
        bound = self._choice.among(pod for pod, _ in self.context.snapshot.state.cluster.bound_pods() if pod.starting)
        result.section = section = PendingSection(
            causes=by_cause(result, waiting, helped),
            nodes=needed,
            placeable=placeable(plane, [pod for pod in pods if pod.node]),
            on_nodes=[PodOnNode(pod.key, pod.node) for pod in bound if not pod.terminating],
            not_pending=self._choice.not_pending,
        )
        result.headline, result.troubles = headline(section, result), troubles(section, result)
        return result

    def _pods(self, plane: ControlPlane, applied: set[ObjectRef]) -> list[Pod]:
        """Return the pods that are asked about, as the run has left them."""
        pending = (plane.pods_of(pod.workload).get(pod.name) for pod in self.context.snapshot.state.pending)
        # A controller may be about to make pods, or a queue may keep it from doing so. Those have no node either.
        victims = {preemption.victim.key for preemption in plane.history.preemptions}
        waiting = [attempt.pod for attempt in plane.waiting() if attempt.pod.key not in victims]
        pods = [
            pod for pod in dict.fromkeys([*pending, *waiting]) if pod and not pod.terminating and not pod.placeholder
        ]
        self._choice.require_found(plane)
        return [*dict.fromkeys([*self._choice.among(pods), *(pod for pod in waiting if pod.workload in applied)])]


def _workloads(plane: ControlPlane, pods: Iterable[Pod]) -> list[WorkloadResult]:
    """Return a result for each workload that counts only these of its pods."""
    workloads: dict[ObjectRef, WorkloadResult] = {}
    for pod in pods:
        workload = workloads.setdefault(pod.workload, WorkloadResult(pod.workload, 0, Counter(), sample=pod))
        workload.desired += 1
        if pod.node:
            workload.on_nodes[pod.node] += 1
        elif attempt := plane.attempts.last(pod):
            workload.blame(attempt)
    return [*workloads.values()]


def _count_notices_about(pods: list[Pod], plane: ControlPlane) -> None:
    """Let what was left out while the cluster settled make the answer incomplete, unless it is another workload's."""
    own, workloads = {pod.workload for pod in pods}, plane.server.members.shared
    for notice in [*plane.history.unmodelled] if pods else ():
        if notice.about in own or notice.about not in workloads:
            plane.history.leave_out(notice.about, notice.message)
