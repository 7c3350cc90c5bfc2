"""Placing copy after copy until one does not fit."""

from collections import Counter
from random import Random
from typing import NamedTuple

from scheduling import kernels
from scheduling.errors import InputError
from scheduling.framework import Cause
from scheduling.framework.diagnosis import Failure
from scheduling.objects.pod import Pod
from scheduling.objects.quantity import PODS
from scheduling.objects.volumes import PersistentVolumeClaim
from scheduling.objects.workloads import DaemonSet, Workload
from simulator import limits
from simulator.controllers.arrival import in_arrival_order
from simulator.controllers.control_plane import ControlPlane, Progress
from simulator.controllers.controller import StandIn
from simulator.emulators.advice import advise
from simulator.emulators.capacity.copies import Claims, Original
from simulator.emulators.change import delete_new_pods
from simulator.emulators.question import Question, finishing
from simulator.emulators.result import Result, Tally
from simulator.emulators.study import Study
from simulator.notes import counted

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


class Capacity(Question):
    def __init__(self, study: Study) -> None:
        super().__init__(study)
        apps = study.apps
        apps.require_something()
        apps.check()
        idle = [each for each in apps.wanted if isinstance(each, Workload) and not isinstance(each, DaemonSet)]
        if len(idle) == len(apps.wanted) and not any(each.replicas for each in idle) and not apps.unmodelled:
            raise InputError("make no pods, so there is nothing to count copies of.", field="apps")

    def run(self, seed: int, progress: Progress | None) -> Result:
        apps, limit = self.study.apps, self.study.request.limit
        plane = self.study.settled(seed, progress and (lambda done, total: progress(0, 1)))
        server, before = plane.server, plane.server.cluster.fork()
        plane.may_preempt = False
        server.apply([each for each in apps.objects if not isinstance(each, PersistentVolumeClaim)])
        plane.run([StandIn(server, each) for each in apps.wanted if isinstance(each, Pod) and each.stand_in])
        start = plane.fork()
        count = self._count(plane, limit, progress)
        copies, stop = count.copies, count.stop
        fits = copies >= (limit or 1)
        tallies = count.tallies(copies if fits else limit or 1)
        section = {
            "copies": copies,
            "message": stop.failure.message if stop else None,
            "limitedBy": stop.brief if stop else None,
            "workload": stop.original.ref if stop else None,
        }
        return Result(plane, before, tallies, fits, _headline(count, limit, fits), {"capacity": section}, start=start)

    def solve(self, progress: Progress | None) -> Result:
        result = super().solve(progress)
        # The other workloads of a copy only wait for this one.
        culprit = [each for each in result.tallies if each.ref == result.sections["capacity"]["workload"]]
        advise(self, result, culprit, finishing(progress))
        return result

    def make(self, plane: ControlPlane, only: str | None = None) -> list[Tally]:
        """The copies that `fits` needs. A copy is whole, so no workload is tried without the others."""
        wanted = self.study.request.limit or 1
        return self._count(plane, wanted, plane.progress).tallies(wanted)

    def take_back(self, plane: ControlPlane, start: ControlPlane, workload: str) -> None:
        for each in self._copied():
            delete_new_pods(plane, start, f"Pod/{each.key}" if isinstance(each, Pod) else each.ref)

    def badness(self, result: Result) -> tuple[int, ...]:
        return (-result.sections["capacity"]["copies"],)

    def _copied(self) -> list[Workload | Pod]:
        return [each for each in self.study.apps.wanted if not (isinstance(each, Pod) and each.stand_in)]

    def _count(self, plane: ControlPlane, limit: int | None, progress: Progress | None) -> "_Count":
        apps, server = self.study.apps, plane.server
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
        self._random = Random(f"copies {plane.settings.seed}")
        self.size = sum(each.size for each in originals)
        """The pods of one copy."""
        cluster = plane.server.cluster
        room = limits.MAX_PODS - len(plane.server.history.placements)
        if limit is None:
            room = min(room, _MOST_PODS_A_NODE * cluster.node_count)
        self._most = min(limit or limits.MAX_PODS, max(1, room // self.size)) if self.size else 0
        self._first_placement = len(plane.server.history.placements)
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
            self._place(range(self.copies, min(self.copies + batch, self._most)))

    def tallies(self, wanted: int) -> list[Tally]:
        tallies = {
            each.ref: Tally(each.ref, each.size * wanted, Counter(), sample=each.blueprint.pod("", each.ref))
            for each in self._originals
        }
        for outcome in self._server.history.placements[self._first_placement :]:
            tallies[outcome.pod.workload].on_nodes[outcome.pod.node] += 1
        if stop := self.stop:
            culprit = tallies[stop.original.ref]
            cause = Cause(f"is held back by {culprit.name}", f"A copy also needs {culprit.name}, which does not fit.")
            for tally in filter(lambda each: each.missing, tallies.values()):
                tally.failure = stop.failure if tally is culprit else Failure.before_filters(cause.detail, cause)
            culprit.first_unplaced = stop.pod if culprit.missing else None
        return list(tallies.values())

    def _place(self, copies: range) -> None:
        server, placements = self._server, self._server.history.placements
        first = len(placements)
        created = {each: each.create(copies) for each in self._originals}
        pods = [pod for own in created.values() for pod in own]
        self._schedule(pods)
        if len(placements) - first == len(copies) * self.size:
            self.copies += len(copies)
            return
        self.stop = next(filter(None, (self._stop_at(each, own, len(copies)) for each, own in created.items())))
        whole = (len(placements) - first) // self.size
        self.copies += whole
        # Part of a copy is no copy. Only where none fits is it left in place, to show how far it got.
        kept = first + whole * self.size if self.copies else len(placements)
        staying = {outcome.pod for outcome in placements[first:kept]}
        del placements[kept:]
        for pod in pods:
            if (stored := server.pods_of(pod.workload)[pod.name]) not in staying:
                server.delete(stored)

    def _schedule(self, pods: list[Pod]) -> None:
        plane, server = self._plane, self._server
        if len(self._originals) == 1:
            plane.schedule(self._originals[0].ref, pods)
            return
        waiting = in_arrival_order(pods, plane.settings.order, server.cluster, self._random)
        waiting.sort(key=plane.scheduler.sort_key)
        while waiting:  # A pod may have an affinity for one that comes after it.
            for pod in waiting:
                plane.schedule(pod.workload, [pod])
            left = [pod for pod in waiting if server.pods_of(pod.workload)[pod.name] is pod]
            waiting = left if len(left) < len(waiting) else []

    def _stop_at(self, original: Original, pods: list[Pod], copies: int) -> _Stop | None:
        own = set(pods)
        for attempt in self._plane.waiting(original.ref):
            if attempt.pod in own:
                return _Stop(original, attempt.failure, attempt.pod)
        refused = len(pods) < copies * original.size
        return _Stop(original, self._server.refused[original.ref], None) if refused else None

    def _upper_bound(self) -> int:
        """From the free room alone. For showing progress."""
        cluster, asked = self._server.cluster, Counter({PODS: self.size})
        for each in self._originals:
            asked.update({name: amount * each.size for name, amount in each.blueprint.template.requests.items()})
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
        return f"{some}. Then {stop.original.ref.partition('/')[2]} {stop.brief}."
    return f"{some}, of the {limit:,} wanted." if copies else "No copy fits."
