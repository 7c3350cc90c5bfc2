"""Answers whether a pool's nodes can be replaced in batches."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from kubefit.scheduling import kernels
from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.workloads import Workload, scaled
from kubefit.scheduling.text import counted, shown
from kubefit.simulator.control_plane import ControlPlane, Progress
from kubefit.simulator.control_plane.may_lose import MayLose
from kubefit.simulator.control_plane.node_loss import Loss
from kubefit.simulator.control_plane.staying import goes_with_its_node
from kubefit.simulator.controllers import controller_for
from kubefit.simulator.controllers.controller import ReconcileMode
from kubefit.simulator.emulators.upgrade import wording
from kubefit.simulator.emulators.upgrade.least_surge import LeastSurge, SurgeSearch, blocking_at_any_surge
from kubefit.simulator.emulators.upgrade.pool import Pool
from kubefit.simulator.emulators.upgrade.steps import Run, Start
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.report.summary import troubles_of
from kubefit.simulator.schema.questions import UpgradeRequest, UpgradeSection
from kubefit.simulator.simulation.advice import advise
from kubefit.simulator.simulation.budgets import Budgets
from kubefit.simulator.simulation.cautions import warn_of_other_templates
from kubefit.simulator.simulation.change import deploy
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.displaced import displaced_workloads, stuck_pods
from kubefit.simulator.simulation.question import Question, finishing, part_of
from kubefit.simulator.simulation.replay import Replay
from kubefit.simulator.simulation.result import Result, WorkloadResult


@dataclass
class _Trial(Result):
    """A result, with what it takes to try the upgrade again."""

    origin: Start = field(kw_only=True)
    run: Run = field(kw_only=True)
    short_already: bool = False


class Upgrade(Question[UpgradeRequest]):
    """The question that replaces nodes a batch at a time, each with a new one in its zone."""

    def __init__(self, context: SimulationContext[UpgradeRequest]) -> None:
        super().__init__(context)
        request, self._pool = context.request, Pool(context)
        self._may_lose = MayLose(request.may_lose, context.snapshot, (app.ref for app in context.apps.wanted))
        self._surge, self._unavailable = _counts(request, len(self._pool.nodes))

    def run(self, seed: int, progress: Progress | None) -> Result:
        applied = deploy(self.context.apps, self.context.settled(seed, part_of(progress, 0, 2), counts={}))
        plane, short_already = applied.plane, bool(applied.shortfall)
        before = plane.cluster.fork()
        start = self._start(plane, applied.workloads)
        run = Run(start, self._surge, self._unavailable, explained=True)
        progress = part_of(progress, 1, 2)
        for done, _ in enumerate(run.take_steps(), 1):
            if progress:
                progress(done, run.total_steps)
        for notice in (*self._may_lose.warnings, *self._pool.warnings(), *wording.warnings(run)):
            run.plane.history.warn(notice.about, notice.message)
        changed = {workload.ref for workload in applied.workloads}
        warn_of_other_templates(
            run.plane.server, (pod for pod in run.displaced.values() if pod.workload not in changed)
        )
        section = UpgradeSection(
            steps=run.steps,
            least_surge=None,
            stalls_at=len(run.steps) if run.stalls else None,
            total_steps=run.total_steps,
            total_nodes=len(start.replacements),
            replaced=sum(len(step.drain) for step in run.steps if not step.stalls),
            max_surge=self._surge,
            max_unavailable=self._unavailable,
        )
        return _Trial(
            run.plane,
            before,
            _workloads(start, run, applied.workloads),
            decided_fit=not (run.stalls or short_already),
            section=section,
            stuck_before=stuck_pods(plane, applied.workloads),
            lost=frozenset(run.lost),
            start=run.before_drain,
            origin=start,
            run=run,
            short_already=short_already,
        )

    def solve(self, progress: Progress | None) -> Result:
        """Add the least surge and advice to the worst trial."""
        result = super().solve(progress)
        assert isinstance(result, _Trial)
        run, section = result.run, result.section
        least = self._least_surge(result, finishing(progress))
        section.least_surge = least.surge
        sentences = [wording.outcome(section, run), *wording.cautions(run)]
        if result.short_already:
            subject = "workloads" if self.context.request.what_if else "apps"
            sentences.insert(0, f"The {subject} do not fit even before the upgrade.")
        elif run.stalls and all(_is_evicted(run.last.get(key)) for key in run.steps[-1].unplaced_pods):
            replay = Replay(run.before_drain, run.steps[-1].drain, "cordon" if run.steps[-1].blocked_by else "remove")
            advise(replay, result, result.workloads, finishing(progress))
        result.headline = " ".join(sentences)
        result.troubles = [*troubles_of(result.workloads), *wording.about_surge(section, least)]
        run.plane.keep_last_placements(lambda pod: pod.key not in run.last or bool(run.node_of(pod)))
        return result

    def badness(self, result: Result) -> tuple[int, ...]:
        return not result.fits, -result.section.replaced, result.shortfall

    def _start(self, plane: ControlPlane, of_apps: list[WorkloadResult]) -> Start:
        replacements, changed = self._pool.replacements(), {workload.ref for workload in of_apps}
        plane.register_absent([item for own in replacements for item in own.objects])
        workloads = (*self.context.snapshot.may_lack_pods, *self.context.apps.wanted)
        daemon_sets = {
            own.ref: own for own in workloads if isinstance(own, Workload) and traits_of(own.kind).one_per_node
        }
        start = Start(plane, replacements, [*daemon_sets.values()], Budgets(plane.server, changed), self._may_lose)
        kernels.expect(len(start.pods), len(plane.cluster.nodes))
        plane.server.quotas.add_up()  # once, for all forks to share
        return start

    def _least_surge(self, result: _Trial, progress: Progress | None) -> LeastSurge:
        start, run, history = result.origin, result.run, result.plane.history
        blocks = blocking_at_any_surge(start) if run.stalls else []
        for block in blocks:
            if block.budget not in run.steps[-1].blocked_by:
                history.warn(block.budget, f"It would block a later step. {block.message}")
        if blocks or result.short_already:
            return LeastSurge(None)
        known = {} if self._unavailable else {self._surge: not run.stalls}
        least = SurgeSearch(start, known, progress).least()
        if least.untried:
            untried = counted(least.untried, "surge" if least.surge is None else "smaller surge")
            history.warn("maxSurge", f"The pool is too large to try every surge, so the search left out {untried}.")
        return least


def _counts(request: UpgradeRequest, nodes: int) -> tuple[int, int]:
    """Return the surge and the unavailable nodes of a batch."""
    surge = _in_nodes(request.max_surge, nodes, "maxSurge")
    unavailable = _in_nodes(request.max_unavailable, nodes, "maxUnavailable")
    if not surge + unavailable:
        problem = "must be at least 1 where maxUnavailable is 0, or no node could be replaced."
        raise InputError(problem, object="request", field="maxSurge")
    surge = min(surge, nodes)
    return surge, min(unavailable, nodes - surge)


def _in_nodes(given: int | str, nodes: int, name: str) -> int:
    """Return a count, or that percentage of the nodes. It rounds up, as the providers do."""
    text = str(given)
    if not re.fullmatch("[0-9]{1,10}%?", text):
        problem = f'must be a whole number or a percentage such as "10%", not "{shown(text)}".'
        raise InputError(problem, object="request", field=name)
    return scaled(int(text) if text.isdigit() else text, nodes, round_up=True)


def _is_evicted(pod: Pod | None) -> bool:
    return pod is not None and not goes_with_its_node(pod)


def _workloads(start: Start, run: Run, of_apps: list[WorkloadResult]) -> list[WorkloadResult]:
    """Return the apps, and the other workloads with the pods that moved. After a stall, those of that step alone."""
    plane, daemon_sets = run.plane, {own.ref: own for own in start.daemon_sets}
    applied = {own.ref for own in of_apps}
    stuck = {attempt.pod.key for attempt in start.plane.waiting()}
    pods = (run.last if run.stalls else run.displaced).values()
    homes = {pod: run.node_of(pod) for pod in pods if pod.workload not in applied and pod.key not in stuck}
    changed = {pod: run.node_of(pod) for pod in _changed(start.plane, plane, applied - daemon_sets.keys())}
    lost = [pod for pod in homes | changed if pod.key in run.lost]
    loss = Loss(plane, [], homes, [], changed, run.uncreated, excused=lost)
    return [
        WorkloadResult.of(controller_for(plane.server, daemon_sets[own.ref], ReconcileMode.FILL), plane)
        if own.ref in applied and own.ref in daemon_sets and not own.missing
        else own
        for own in displaced_workloads(loss, start.plane.cluster, of_apps)
    ]


def _changed(before: ControlPlane, after: ControlPlane, workloads: set[ObjectRef]) -> Iterator[Pod]:
    """Yield the running pods of these workloads that the upgrade evicted or preempted."""
    for workload in sorted(workloads):
        now = after.pods_of(workload)
        for pod in before.pods_of(workload).values():
            if pod.node and not pod.terminating and now.get(pod.name) is not pod:
                yield pod
