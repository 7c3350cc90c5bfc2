"""Places a gang's members one at a time, and gives their room back unless they reach its minimum."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace as changed

from kubefit.scheduling.framework import Cause
from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.framework.preemption import Evictable
from kubefit.scheduling.framework.profile import Profiles
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.coscheduling import Coscheduling
from kubefit.scheduling.text import counted, listed, shown
from kubefit.simulator.admission.gang_keys import VOLCANO
from kubefit.simulator.control_plane.attempts import Attempt
from kubefit.simulator.gangs import read_gang
from kubefit.simulator.gangs.gang import Gang, GangFailure, Memory
from kubefit.simulator.gangs.membership import GangRef, Running, gang_of
from kubefit.simulator.gangs.operators import operator_group
from kubefit.simulator.schema.report import GangReport

if TYPE_CHECKING:
    from kubefit.simulator.control_plane.placer import Placer

_template_of = attrgetter("template")


class Gangs:
    """The gangs of one run. Its methods take the control plane, so that the two make no reference cycle."""

    def __init__(self, profiles: Profiles) -> None:
        self.are_heeded = True
        self.memory = Memory()
        self._reads_labels = any(Coscheduling.name in profile.plugins for profile in profiles.by_name.values())
        self._waiting: dict[GangRef, dict[Pod, None]] = {}
        """By gang, the members that have reached the scheduler. Some may have a node by now, or be gone."""

    def fork(self) -> "Gangs":
        twin = Gangs.__new__(Gangs)
        waiting = {ref: pods.copy() for ref, pods in self._waiting.items()}
        vars(twin).update(vars(self), memory=self.memory.fork(), _waiting=waiting)
        return twin

    def read(self, plane: "Placer", pod: Pod) -> Gang | None:
        return read_gang(plane.server, plane.settings.profiles, self.memory, pod)

    def enrol(self, pods: Sequence[Pod]) -> bool:
        """Let the gangs know of these pending pods, before any is tried. Return False if none names a gang."""
        found = False
        for _, replicas in groupby(pods, _template_of) if self.are_heeded else ():
            first = next(replicas)
            if self._reads_labels or _needs_no_plugin(first):
                for pod in (first, *replicas):
                    if ref := gang_of(pod):
                        self._waiting.setdefault(ref, {})[pod], found = None, True
        return found

    def schedule(self, plane: "Placer", pods: Sequence[Pod]) -> None:
        """Try once to schedule these enrolled pods of one workload. A gang is tried whole when its first pod is."""
        for ref, run in groupby(pods, gang_of):
            own = list(run)
            if ref and (gang := self.read(plane, own[0])):
                self._schedule_members(plane, gang, own)
            else:
                plane.schedule_singly(own[0].workload, own)

    def waiting(self, plane: "Placer", ref: GangRef) -> list[Pod]:
        """Return a gang's members that have no node."""
        pods = [pod for pod in self._waiting.get(ref, ()) if _is_pending(plane, pod)]
        self._waiting[ref] = dict.fromkeys(pods)
        return pods

    def _schedule_members(self, plane: "Placer", first: Gang, pods: list[Pod]) -> None:
        queue = deque((first, pod) for pod in pods)
        started: set[Gang] = set()
        while queue:
            gang, pod = queue.popleft()
            if not _is_pending(plane, pod) or plane.attempts.still_stands(pod):
                continue
            if gang in started or gang.has_started():
                started.add(gang)
                _place_one(plane, gang, pod, may_preempt=gang.preempts)
                continue
            before = len(plane.history.placements)
            if (held_back := self._try_whole(plane, gang)) is not None:
                queue.extendleft(reversed([(gang, pod), *held_back]))
                if len(plane.history.placements) == before:  # Its minimum takes no node, so this would never end.
                    started.add(gang)

    def _try_whole(self, plane: "Placer", gang: Gang) -> list[tuple[Gang, Pod]] | None:
        """Try a gang with its partners. If they start, return the members that were held back with them earlier."""
        parts, absent = [_Part(gang, self.waiting(plane, gang.ref))], []
        for ref in gang.partners:
            waiting = self.waiting(plane, ref)
            member = next(iter(waiting or plane.cluster.ledger(Running).members.read(ref)), None)
            if member and (partner := self.read(plane, member)):
                parts.append(_Part(partner, waiting))
            else:
                absent.append(ref)
        held_back = [(part.gang, pod) for part in parts for pod in part.waiting if plane.attempts.forget(pod)]
        if not _Trial(plane, parts).run(absent):
            return None
        return held_back


class _Part(NamedTuple):
    """One gang of those that start together, with its members that have no node."""

    gang: Gang
    waiting: list[Pod]


class _Trial:
    """One attempt to bring gangs to their minimums together."""

    def __init__(self, plane: "Placer", parts: list[_Part]) -> None:
        self._plane, self._parts = plane, parts
        self._pods = [pod for part in parts for pod in part.waiting]
        self._first, self._departures = len(plane.history.placements), plane.server.departures
        self._placed: list[Pod] = []

    def run(self, absent: Sequence[GangRef]) -> bool:
        """Return True if the gangs start. Otherwise no member keeps a node, and each has a failure."""
        orders = [gang.start_count(waiting) for gang, waiting in self._parts]
        if absent:
            return self._fail(self._parts[0], _without_partners(self._parts[0].gang, absent))
        for part in self._parts:
            if obstacle := part.gang.obstacle(part.waiting):
                return self._fail(part, obstacle)
        shortages = [gang.shortage() if gang.lacking else None for gang, _ in self._parts]
        # Victims cannot be brought back, so only a pod that completes its gang by itself may have any.
        is_last = sum(gang.lacking for gang, _ in self._parts) == 1 and not any(shortages)
        # After a shortage the members are still tried, to tell how many would have fitted.
        for part, order, shortage in zip(self._parts, orders, shortages, strict=True):
            failed = self._place(part.gang, order, is_last and part.gang.preempts)
            if failed and part.gang.preempts and not (is_last or shortage):
                failed = self._with_preemption(failed)
            if failed or shortage:
                return self._fail(part, shortage, failed)
        for gang, _ in self._parts:
            gang.remember(started=True, tried=True)
        return True

    def _place(self, gang: Gang, pods: list[Pod], may_preempt: bool) -> Attempt | None:
        """Place members until the gang has its minimum. Return the attempt of the first that found no node."""
        failed: list[Attempt] = []
        while pods:
            failed, before = [], len(self._placed)
            for pod in pods:
                if not gang.lacking:
                    return None
                if attempt := _place_one(self._plane, gang, pod, may_preempt=may_preempt):
                    failed.append(attempt)
                else:
                    self._placed.append(pod)
                    gang.count(pod)
            # A member may have an affinity for one that comes after it.
            is_helped = len(self._placed) > before and any(attempt.failure.waits_for_pods for attempt in failed)
            pods = [attempt.pod for attempt in failed] if is_helped else []
        return failed[0] if gang.lacking else None

    def _fail(self, part: _Part, refusal: Failure | None, failed: Attempt | None = None) -> bool:
        plane, (gang, waiting), fitted = self._plane, part, len(self._placed)
        self._give_room_back()
        for other, _ in self._parts:
            other.remember(started=False, tried=refusal is None)
        failure = refusal
        if failed:
            own = sum(gang_of(pod) == gang.ref for pod in self._placed)
            message = refusal.message if refusal else gang.rejected(waiting, failed.pod, failed.failure.message)
            failure = replace(failed.failure, message=message, causes=_causes(gang, own, failed))
        assert failure is not None
        if gang.minimum > 1 or len(self._parts) > 1:
            was_tried = failed is not None or fitted > 0
            report = GangReport(
                name=gang.ref.key,
                system=gang.system,
                minimum=gang.minimum,
                running=len(gang.running),
                fitted=sum(gang_of(pod) == gang.ref for pod in self._placed) if was_tried else None,
                next=failed.pod.key if failed else None,
            )
            failure = GangFailure(**vars(failure), gang=report)
        self._record(failure, failed)
        victims = {preemption.victim.key for preemption in plane.history.preemptions}
        if gang.running and gang.minimum > 1 and any(pod.key in victims for pod in waiting):
            self._leave_out("Preemption leaves its gang below the minimum. The members that are left keep their room.")
        return False

    def _record(self, failure: Failure, failed: Attempt | None) -> None:
        """Give every waiting member the gang's failure. The one that found no node goes first, as reports show it."""
        plane = self._plane
        for pod in self._pods:
            plane.attempts.forget(pod)
        for pod in (failed.pod, *self._pods) if failed else self._pods:
            plane.attempts.record(pod, failure)
        for pod in self._placed:
            if outcome := plane.history.explained.get(pod.key):
                plane.history.explained[pod.key] = changed(outcome, pod=pod, failure=failure)

    def _give_room_back(self) -> None:
        server, placements = self._plane.server, self._plane.history.placements
        for outcome, pod in reversed(list(zip(placements[self._first :], self._placed, strict=True))):
            server.take_back(outcome)
            server.members.edit(pod.workload)[pod.name] = pod
        del placements[self._first :]
        server.departures = self._departures  # No room has come free, so no pod is worth another try.

    def _with_preemption(self, failed: Attempt) -> Attempt:
        """Try a member on a fork, where it may preempt. Return its attempt with the reason why that does not help."""
        plane = self._plane
        if not plane.may_preempt or not failed.failure.nodes_could_help:
            return failed
        plane.cluster.ledger(Evictable).lowest_priorities(plane.cluster)  # once, for all forks to share
        outcome = plane.scheduler.fork(plane.cluster.fork()).schedule(failed.pod)
        if outcome.victims:
            self._leave_out("It might fit by preempting pods of lower priority, which is not tried for a gang.")
        return failed._replace(failure=outcome.failure or failed.failure)

    def _leave_out(self, message: str) -> None:
        for workload in dict.fromkeys(pod.workload for pod in self._pods):
            self._plane.history.leave_out(workload, message, asked_about=self._plane.settled)


def _needs_no_plugin(pod: Pod) -> bool:
    """Return True if the pod may be in a gang although no profile has the Coscheduling plugin."""
    spec = pod.template.spec
    is_named = spec.scheduler_name == VOLCANO or spec.scheduling_group or spec.workload_ref
    return bool(is_named or operator_group(pod.workload))


def _is_pending(plane: "Placer", pod: Pod) -> bool:
    return plane.pods_of(pod.workload).get(pod.name) is pod


def _place_one(plane: "Placer", gang: Gang, pod: Pod, *, may_preempt: bool) -> Attempt | None:
    """Schedule one member, if it still waits. Return its attempt if it gets no node."""
    if not _is_pending(plane, pod):
        return None
    if failure := gang.turned_away(pod):
        plane.attempts.record(pod, failure)
    else:
        allowed, plane.may_preempt = plane.may_preempt, plane.may_preempt and may_preempt
        plane.schedule_singly(pod.workload, [pod])
        plane.may_preempt = allowed
    return plane.attempts.last(pod) if _is_pending(plane, pod) else None


def _causes(gang: Gang, fitted: int, failed: Attempt) -> tuple[Cause, ...]:
    """Return the causes of a gang that fell short: how far it got, and then what stopped its next member."""
    causes = failed.failure.causes
    if gang.minimum <= 1:
        return causes
    running, needs = len(gang.running), counted(gang.minimum, "pod")
    room = f"{running:,} running and room for {fitted:,} more" if running else f"room for {fitted:,}"
    why = listed(dict.fromkeys(cause.brief for cause in causes if not cause.goes_without_saying)) or "does not fit"
    detail = (
        f"Its gang {gang.name} needs {needs} at once and has {room}, so {gang.system} places none. "
        f"{'With those placed, the next' if fitted else 'The next'}, {failed.pod.name}, {why}."
    )
    is_enough = running + fitted >= gang.minimum
    brief = "is in a gang that lacks one of its tasks" if is_enough else f"is in a gang of {gang.minimum:,} with {room}"
    return Cause(brief, detail), *causes


def _without_partners(gang: Gang, absent: Iterable[GangRef]) -> Failure:
    names = listed(shown(ref.key.removesuffix("/")) for ref in absent)
    detail = f"Its gang {gang.name} only starts together with {names}, and there is no pod of that."
    return Failure.before_filters(f"can't find gang, gangName: {names}", Cause(f"waits for the gang {names}", detail))
