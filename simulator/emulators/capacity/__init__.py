"""How many more copies of this pod, or of this whole set of apps, fit?"""

from collections import Counter
from typing import NamedTuple

from scheduling import kernels
from scheduling.errors import InputError
from scheduling.framework import Cause
from scheduling.framework.diagnosis import Failure
from scheduling.objects.base import ObjectRef
from scheduling.objects.pod import Pod
from scheduling.objects.quantity import PODS
from scheduling.objects.volumes import PersistentVolumeClaim
from scheduling.objects.workloads import Workload
from scheduling.text import counted
from simulator import limits
from simulator.control_plane import Attempt, ControlPlane, Progress
from simulator.controllers.controller import PlaceholderController
from simulator.emulators.capacity.copies import Claims, Original
from simulator.kinds import traits_of
from simulator.schema.questions import CapacityRequest, CapacitySection
from simulator.simulation.advice import advise
from simulator.simulation.change import delete_new_pods
from simulator.simulation.context import SimulationContext
from simulator.simulation.question import Question, finishing
from simulator.simulation.result import Result, WorkloadResult

_PODS_IN_A_BATCH = 256
_MOST_PODS_A_NODE = 10_000
"""Ends the count where nothing else would. No kubelet runs a tenth as many."""


class _Stop(NamedTuple):
    """What kept the next copy out."""

    original: Original
    failure: Failure
    pod: Pod | None

    @property
    def brief(self) -> str:
        """What ran out on the nodes that came nearest. Those that never could take it say nothing about that."""
        return self.failure.causes[0].brief if self.failure.causes else "does not fit"


class Capacity(Question[CapacityRequest]):
    def __init__(self, context: SimulationContext[CapacityRequest]) -> None:
        super().__init__(context)
        apps = context.apps
        apps.require_something()
        apps.check()
        idle = [each for each in apps.wanted if isinstance(each, Workload) and not traits_of(each.kind).one_per_node]
        if len(idle) == len(apps.wanted) and not any(each.replicas for each in idle) and not apps.unmodelled:
            raise InputError("make no pods, so there is nothing to count copies of.", field="apps")

    def run(self, seed: int, progress: Progress | None) -> Result:
        apps, limit = self.context.apps, self.context.request.limit
        plane = self.context.settled(seed, progress and (lambda done, total: progress(0, 1)))
        server, before = plane.server, plane.cluster.fork()
        plane.may_preempt = False
        plane.apply([each for each in apps.objects if not isinstance(each, PersistentVolumeClaim)])
        plane.run(
            [PlaceholderController(server, each) for each in apps.wanted if isinstance(each, Pod) and each.placeholder]
        )
        start = plane.fork()
        count = self._count(plane, limit, progress)
        copies, stop = count.copies, count.stop
        fits = copies >= (limit or 1)
        workloads = count.workloads(copies if fits else limit or 1)
        section = CapacitySection(copies, None, None, None)
        if stop:
            section = CapacitySection(copies, stop.failure.message, stop.brief, str(stop.original.ref))
        return Result(plane, before, workloads, fits, _headline(count, limit, fits), section, start=start)

    def solve(self, progress: Progress | None) -> Result:
        result = super().solve(progress)
        # The other workloads of a copy only wait for this one.
        culprit = [each for each in result.workloads if str(each.ref) == result.section.workload]
        advise(self, result, culprit, finishing(progress))
        return result

    def apply(self, plane: ControlPlane, only: ObjectRef | None = None) -> list[WorkloadResult]:
        """The copies that `fits` needs. A copy is whole, so no workload is tried without the others."""
        wanted = self.context.request.limit or 1
        return self._count(plane, wanted, plane.progress).workloads(wanted)

    def undo(self, plane: ControlPlane, start: ControlPlane, workload: ObjectRef) -> None:
        for each in self._copied():
            delete_new_pods(plane, start, each.ref)

    def badness(self, result: Result) -> tuple[int, ...]:
        return (-result.section.copies,)

    def _copied(self) -> list[Workload | Pod]:
        return [each for each in self.context.apps.wanted if not (isinstance(each, Pod) and each.placeholder)]

    def _count(self, plane: ControlPlane, limit: int | None, progress: Progress | None) -> "_Count":
        apps, server = self.context.apps, plane.server
        claims = Claims(server, apps)
        originals = [
            Original(server, claims, each, admitted=isinstance(each, Pod) and each.template in apps.catalog.admitted)
            for each in self._copied()
        ]
        count = _Count(plane, originals, limit, progress)
        count.run()
        return count


class _Count:
    def __init__(self, plane: ControlPlane, originals: list[Original], limit: int | None, progress: Progress | None):
        self._plane, self._server, self._originals = plane, plane.server, originals
        self.size = sum(each.size for each in originals)
        """The pods of one copy."""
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
            each.ref: WorkloadResult(each.ref, each.size * wanted, Counter(), sample=each.replica.pod("", each.ref))
            for each in self._originals
        }
        for outcome in self._server.history.placements[self._first_placement :]:
            workloads[outcome.pod.workload].on_nodes[outcome.pod.node] += 1
        if stop := self.stop:
            culprit = workloads[stop.original.ref]
            cause = Cause(f"is held back by {culprit.name}", f"A copy also needs {culprit.name}, which does not fit.")
            for workload_result in filter(lambda each: each.missing, workloads.values()):
                workload_result.failure = (
                    stop.failure if workload_result is culprit else Failure.before_filters(cause.detail, cause)
                )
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
        """From the free room alone. For showing progress."""
        cluster, asked = self._server.cluster, Counter({PODS: self.size})
        for each in self._originals:
            asked.update({name: amount * each.size for name, amount in each.replica.template.requests.items()})
        free = {name: sum((cluster.allocatable_of(name) - cluster.requested_of(name)).tolist()) for name in +asked}
        return max(0, min([self._most, *(free[name] // asked[name] for name in free)]))


def _headline(count: _Count, limit: int | None, fits: bool) -> str:
    copies, stop = count.copies, count.stop
    each = f" of {counted(count.size, 'pod')} each" if count.size > 1 else ""
    some = f"1 more copy{each.removesuffix(' each')} fits" if copies == 1 else f"{copies:,} more copies{each} fit"
    if not count.size:
        return "There are no pods to count copies of."
    if stop is None:
        return f"At least {some}." if copies == limit else f"At least {some}, which is as far as the count goes."
    if fits:
        return f"{some}. Then {stop.original.ref.key} {stop.brief}."
    return f"{some}, of the {limit:,} wanted." if copies else "No copy fits."
