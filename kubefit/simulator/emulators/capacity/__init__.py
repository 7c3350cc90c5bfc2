"""Answers how many more copies of a pod, or of a whole set of apps, fit."""

from collections import Counter
from typing import NamedTuple

from kubefit.scheduling import kernels
from kubefit.scheduling.errors import InputError
from kubefit.scheduling.framework import Cause
from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import PODS
from kubefit.scheduling.objects.volumes import PersistentVolumeClaim
from kubefit.scheduling.objects.workloads import Workload
from kubefit.scheduling.text import counted
from kubefit.simulator import limits
from kubefit.simulator.api_server.applying import not_stored
from kubefit.simulator.control_plane import Attempt, ControlPlane, Progress
from kubefit.simulator.controllers.controller import PlaceholderController
from kubefit.simulator.emulators.capacity.copies import Claims, Original
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.report.summary import apart_from_that
from kubefit.simulator.schema.questions import CapacityRequest, CapacitySection
from kubefit.simulator.simulation.advice import advise
from kubefit.simulator.simulation.change import delete_new_pods
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.question import Question, finishing
from kubefit.simulator.simulation.result import Result, WorkloadResult

_PODS_IN_A_BATCH = 256
_MOST_PODS_A_NODE = 10_000
"""Ends the count where nothing else would. No kubelet runs a tenth as many."""


class _Stop(NamedTuple):
    """The reason why the next copy does not fit."""

    original: Original
    failure: Failure
    pod: Pod | None

    @property
    def brief(self) -> str:
        """Return what ran out on the nodes that came nearest, ignoring nodes that could never take the pod."""
        return self.failure.causes[0].brief if self.failure.causes else "does not fit"


class Capacity(Question[CapacityRequest]):
    """The question that places copies of the apps until one does not fit."""

    def __init__(self, context: SimulationContext[CapacityRequest]) -> None:
        super().__init__(context)
        apps = context.apps
        apps.require_something()
        idle = [app for app in apps.assumed if isinstance(app, Workload) and not traits_of(app.kind).one_per_node]
        if len(idle) == len(apps.assumed) and not any(app.replicas for app in idle) and not apps.unmodelled:
            raise InputError("make no pods, so there is nothing to count copies of.", field="apps")

    def run(self, seed: int, progress: Progress | None) -> Result:
        apps, limit = self.context.apps, self.context.request.limit
        plane = self.context.settled(seed, progress and (lambda done, total: progress(0, 1)))
        server, before = plane.server, plane.cluster.fork()
        plane.apply([obj for obj in apps.objects if not isinstance(obj, PersistentVolumeClaim)], apps.submissions)
        for given in apps.submissions:
            if given.refusal:  # Its copies are new, even if the cluster has an object of its name.
                server.bar(given.ref, not_stored(given.refusal))
        changed = apps.what_if.scale(plane, apps.what_if.resize(plane), None)
        # Copies count among their original's pods, so these results are taken before any is made.
        of_cluster = [WorkloadResult.of(controller, plane) for controller in changed]
        is_short = bool(changed and Result(plane, before, of_cluster).shortfall)
        plane.may_preempt = False
        plane.run(
            [PlaceholderController(server, app) for app in apps.wanted if isinstance(app, Pod) and app.placeholder]
        )
        start = plane.fork()
        count = self._count(plane, limit, progress)
        copies, stop = count.copies, count.stop
        fits = copies >= (limit or 1)
        workloads = count.workloads(copies if fits else limit or 1)
        section = CapacitySection(copies, None, None, None)
        if stop:
            section = CapacitySection(copies, stop.failure.message, stop.brief, str(stop.original.ref))
        headline = _headline(count, limit, fits)
        if is_short:
            headline = f"The cluster's own workloads do not all fit. {apart_from_that(headline)}"
        copied = {workload.ref for workload in workloads}
        workloads += [workload for workload in of_cluster if workload.missing or workload.ref not in copied]
        return Result(plane, before, workloads, fits and not is_short, headline, section, start=start)

    def solve(self, progress: Progress | None) -> Result:
        result = super().solve(progress)
        # The other workloads of a copy only wait for this one.
        culprit = [workload for workload in result.workloads if str(workload.ref) == result.section.workload][:1]
        advise(self, result, culprit, finishing(progress))
        return result

    def apply(self, plane: ControlPlane, only: ObjectRef | None = None) -> list[WorkloadResult]:
        """Place the copies that `fits` needs. A copy is whole, so no workload is tried without the others."""
        wanted = self.context.request.limit or 1
        return self._count(plane, wanted, plane.progress).workloads(wanted)

    def undo(self, plane: ControlPlane, start: ControlPlane, workload: ObjectRef) -> None:
        for app in self._copied():
            delete_new_pods(plane, start, app.ref)

    def badness(self, result: Result) -> tuple[int, ...]:
        return (-result.section.copies,)

    def _copied(self) -> list[Workload | Pod]:
        return [app for app in self.context.apps.assumed if not (isinstance(app, Pod) and app.placeholder)]

    def _count(self, plane: ControlPlane, limit: int | None, progress: Progress | None) -> "_Count":
        apps, server = self.context.apps, plane.server
        claims = Claims(server, apps)
        specs = (app.template.spec if isinstance(app, Pod) else app.spec.template.spec for app in self._copied())
        compared, admitted = {key for spec in specs for key in spec.compared_labels()}, apps.catalog.admitted
        originals = [
            Original(server, claims, app, compared, admitted=isinstance(app, Pod) and app.template in admitted)
            for app in self._copied()
        ]
        plane.expect_copies({original.ref: original.size for original in originals})
        count = _Count(plane, originals, limit, progress)
        count.run()
        return count


class _Count:
    """A run that places copies and counts them."""

    def __init__(self, plane: ControlPlane, originals: list[Original], limit: int | None, progress: Progress | None):
        self._plane, self._server, self._originals = plane, plane.server, originals
        self.size = sum(original.size for original in originals)
        """The number of pods in one copy."""
        cluster = plane.cluster
        room = limits.MAX_PODS - len(plane.history.placements)
        if limit is None:
            room = min(room, _MOST_PODS_A_NODE * cluster.node_count)
        self._most = min(limit or limits.MAX_PODS, max(1, room // self.size)) if self.size else 0
        self._first_placement = len(plane.history.placements)
        self.copies = 0
        self.stop: _Stop | None = None
        expected = self._upper_bound()
        kernels.expect(expected * self.size, len(cluster.nodes))
        plane.progress = progress and (lambda done, total: progress(self.copies, max(expected, self.copies + 1)))

    def run(self) -> None:
        # Alike pods fail alike, so those of a single workload can go in batches, and the surplus be taken back.
        alike = len(self._originals) == 1 and self._originals[0].pods_are_alike and not self._plane.settings.explain
        batch = max(1, _PODS_IN_A_BATCH // self.size) if alike and self.size else 1
        while self.stop is None and self.copies < self._most:
            self._place(range(self.copies, min(self.copies + batch, self._most) if self.copies else 1))

    def workloads(self, wanted: int) -> list[WorkloadResult]:
        workloads = {
            original.ref: WorkloadResult(
                original.ref, original.size * wanted, Counter(), sample=original.replica.pod("", original.ref)
            )
            for original in self._originals
        }
        for outcome in self._server.history.placements[self._first_placement :]:
            workloads[outcome.pod.workload].on_nodes[outcome.pod.node] += 1
        if stop := self.stop:
            culprit = workloads[stop.original.ref]
            cause = Cause(f"is held back by {culprit.name}", f"A copy also needs {culprit.name}, which does not fit.")
            for workload in filter(lambda result: result.missing, workloads.values()):
                workload.failure = stop.failure if workload is culprit else Failure.before_filters(cause.detail, cause)
            culprit.first_unplaced = stop.pod if culprit.missing else None
        return list(workloads.values())

    def _place(self, copies: range) -> None:
        placements = self._plane.history.placements
        first = len(placements)
        created = {original: original.create(copies) for original in self._originals}
        pods = [pod for own in created.values() for pod in own]
        # Part of a copy is no copy. Only a part of the very first is left in place, to show how far it got.
        failed = self._plane.place_all_or_none(pods, self.size) if self.copies else self._plane.place(pods)
        whole = (len(placements) - first) // self.size
        self.copies += whole
        if whole < len(copies):
            stops = (self._stop_at(original, own, len(copies), failed) for original, own in created.items())
            self.stop = next(filter(None, stops))

    def _stop_at(self, original: Original, pods: list[Pod], copies: int, failed: list[Attempt]) -> _Stop | None:
        if attempt := next((attempt for attempt in failed if attempt.pod.workload == original.ref), None):
            return _Stop(original, attempt.failure, attempt.pod)
        refused = len(pods) < copies * original.size
        return _Stop(original, self._server.refused[original.ref], None) if refused else None

    def _upper_bound(self) -> int:
        """Return the most copies that the free room alone allows, for showing progress."""
        cluster, asked = self._server.cluster, Counter({PODS: self.size})
        for original in self._originals:
            asked.update({name: amount * original.size for name, amount in original.replica.template.requests.items()})
        free = {name: sum((cluster.allocatable_of(name) - cluster.requested_of(name)).tolist()) for name in +asked}
        return max(0, min([self._most, *(free[name] // asked[name] for name in free)]))


def _headline(count: _Count, limit: int | None, fits: bool) -> str:
    copies, stop = count.copies, count.stop
    of_pods = f" of {counted(count.size, 'pod')} each" if count.size > 1 else ""
    some = f"1 more copy{of_pods.removesuffix(' each')} fits" if copies == 1 else f"{copies:,} more copies{of_pods} fit"
    if not count.size:
        return "There are no pods to count copies of."
    if stop is None:
        return f"At least {some}." if copies == limit else f"At least {some}, which is as far as the count goes."
    if fits:
        return f"{some}. Then {stop.original.ref.key} {stop.brief}."
    return f"{some}, of the {limit:,} wanted." if copies else "No copy fits."
