"""Controllers and the scheduler, run against one another until nothing more happens."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from random import Random
from typing import TYPE_CHECKING, NamedTuple, Self

from scheduling import kernels
from scheduling.framework.diagnosis import Failure
from scheduling.framework.profile import Profiles
from scheduling.framework.scheduler import Outcome, Scheduler
from scheduling.objects.pod import Pod
from simulator.controllers.api_server import ApiServer
from simulator.controllers.arrival import Order, in_arrival_order
from simulator.controllers.controller import Aim, Controller
from simulator.controllers.history import Preemption
from simulator.controllers.unmodelled import doubts_about, left_out
from simulator.controllers.workloads import controller_for
from simulator.notes import Note, counted

if TYPE_CHECKING:
    from simulator.snapshot import Snapshot

Progress = Callable[[int, int], None]
"""Told how much is done, and of how much. It may raise, to stop the work."""

_PODS_BETWEEN_REPORTS = 32
_MOST_EXPLAINED_NODES = 1_000_000
"""Pods times nodes."""
_workload_of = attrgetter("workload")


@dataclass(frozen=True)
class Settings:
    profiles: Profiles
    seed: int = 0
    order: Order = "given"
    fixed_ties: bool = False
    explain: bool | frozenset[str] = False
    """All pods, or these pods and workloads as ``namespace/name``."""

    def unexplained(self) -> "Settings":
        return replace(self, explain=False)


class Attempt(NamedTuple):
    """A pod's last try, and how much had happened in the cluster by then."""

    pod: Pod
    failure: Failure
    arrivals: int
    departures: int


class ControlPlane:
    def __init__(self, snapshot: "Snapshot", settings: Settings, progress: Progress | None = None) -> None:
        self.server = ApiServer(snapshot)
        self.settings = settings
        self.scheduler = Scheduler(
            self.server.cluster, settings.profiles, settings.seed, fixed_ties=settings.fixed_ties
        )
        self.progress = progress
        self.may_preempt = True
        self.settled = False
        self._attempts: dict[str, dict[str, Attempt]] = {}
        self._successors: list[Pod] = []
        self._random = Random(f"arrival {settings.seed}")
        self._audited: Pod | None = None
        self.tried = self._expected = 0

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.server = self.server.fork()
        twin.scheduler = self.scheduler.fork(twin.server.cluster)
        twin._attempts = {workload: attempts.copy() for workload, attempts in self._attempts.items()}
        twin._successors, twin._random = self._successors.copy(), copy.copy(self._random)
        return twin

    def settle(self) -> None:
        """Workloads create the pods they lack, and pending pods are scheduled. Nothing is deleted."""
        server, snapshot = self.server, self.server.snapshot
        dumped = {ref.split("/")[1] for ref in server.members.shared}
        server.quotas.trust_status(dumped.__contains__)
        controllers = [controller_for(server, workload, Aim.FILL) for workload in snapshot.may_lack_pods]
        before = {each.ref: len(server.pods_of(each.ref)) for each in controllers}
        self.run(controllers, snapshot.state.pending)
        # Where the dump has no pods, a quota's status speaks of the very pods that were just made.
        server.quotas.trust_status(lambda namespace: namespace not in dumped)
        if created := sum(max(0, len(server.pods_of(ref)) - count) for ref, count in before.items()):
            message = f"Workloads in the snapshot lacked {counted(created, 'pod')}, which were created first."
            server.history.warn("snapshot", message)
        for workload, failure in server.refused.items():
            server.history.warn(workload, f"Some of its pods could not be created: {failure.message}")
        server.refused.clear()
        self.settled = True

    def run(self, controllers: Sequence[Controller], waiting: Iterable[Pod] = ()) -> None:
        """Schedule `waiting` and the controllers' pods, and try again those that later events may have helped."""
        by_ref = {controller.ref: controller for controller in controllers}
        queue = list(waiting)
        ahead = len(queue) + sum(each.lacking() for each in controllers)
        self._expected = self.tried + ahead
        kernels.expect(ahead, len(self.server.cluster.nodes))
        while True:
            before = self._events()
            queue += [pod for controller in controllers for pod in controller.reconcile()]
            self._work_through(queue, by_ref)
            queue = [pod for workload in list(self._attempts) for pod in self._worth_retrying(workload)]
            queue, self._successors = self._successors + queue, []
            if not queue and self._events() == before:
                return

    def record(self, outcome: Outcome) -> None:
        """Take note of what the scheduler did with a pod that the API server has."""
        pod, server = outcome.pod, self.server
        for victim in outcome.victims:
            server.forget(victim)
            server.history.preemptions.append(Preemption(victim, pod, self._succeed(victim), not self.settled))
        for stand_in in outcome.released:
            server.forget(stand_in)
            server.used_up = server.used_up | {stand_in.workload: stand_in}
        if outcome.explanation:
            server.history.explained.setdefault(pod.key, outcome)
        if outcome.failure:
            waiting = server.pods_of(pod.workload)[pod.name]
            attempt = Attempt(waiting, outcome.failure, len(server.history.placements), server.departures)
            self._attempts.setdefault(pod.workload, {})[pod.name] = attempt
        else:
            server.members.edit(pod.workload)[pod.name] = pod
            server.history.placements.append(outcome)

    def waiting(self, workload: str | None = None) -> list[Attempt]:
        """The pods that are still without a node, of one workload or of all."""
        workloads = list(self._attempts) if workload is None else [workload]
        for each in workloads:
            self._drop_stale_attempts(each)
        return [attempt for each in workloads for attempt in self._attempts.get(each, {}).values()]

    def give_up_on_waiting(self) -> None:
        """The pods that have no node now are not tried again."""
        self._attempts = {}

    def failure_of(self, workload: str) -> Failure | None:
        """Why the workload lacks pods. A pod with no node is the first thing to know, and a refused one the next."""
        attempts = self.waiting(workload) if workload in self._attempts else ()
        return attempts[0].failure if attempts else self.server.refused.get(workload)

    def schedule(self, workload: str, pods: Iterable[Pod]) -> None:
        """One attempt for each of these pods of a workload, which the API server has."""
        members, placements = self.server.members.edit(workload), self.server.history.placements
        schedule, preempt, explaining = self.scheduler.schedule, self.may_preempt, self.settings.explain
        for pod in pods:
            if members.get(pod.name) is not pod:
                continue  # It was deleted while it waited.
            last = self._audited
            if last is None or pod.template is not last.template or pod.annotations is not last.annotations:
                self.audit(pod)
            outcome = schedule(pod, preempt=preempt, explained=self._should_explain(pod) if explaining else False)
            if outcome.failure or outcome.victims or outcome.released or explaining:
                self.record(outcome)
            else:  # Every pod passes through here, so the plain case of `record` is written out.
                members[pod.name] = outcome.pod
                placements.append(outcome)
            self.tried += 1
            if self.progress and not self.tried % _PODS_BETWEEN_REPORTS:
                self.progress(self.tried, max(self.tried, self._expected))

    def audit(self, pod: Pod) -> None:
        """List whatever the pod asks for that will be left out."""
        self._audited = pod
        unmodelled = self.server.history.unmodelled
        for message in left_out(pod, self.settings.profiles, self.server.cluster.objects):
            unmodelled[Note(pod.workload, message)] = self.settled
        for message in doubts_about(pod, self.settings.profiles):
            self.server.history.warn(pod.workload, message)

    def _events(self) -> int:
        return len(self.server.history.placements) + self.server.departures

    def _work_through(self, queue: list[Pod], controllers: dict[str, Controller]) -> None:
        queue = in_arrival_order(queue, self.settings.order, self.server.cluster, self._random)
        queue.sort(key=self.scheduler.sort_key)
        if not self.settled:  # A node has its DaemonSet pods before it is ready for others, whatever their priority.
            queue.sort(key=lambda pod: not pod.only_node)
        left = Counter(map(_workload_of, queue))
        for workload, run in groupby(queue, _workload_of):
            pods = list(run)
            self.schedule(workload, pods)
            left[workload] -= len(pods)
            if not left[workload] and workload in controllers and controllers[workload].works_in_steps:
                self._follow_up(controllers[workload])

    def _follow_up(self, controller: Controller) -> None:
        """A rollout or an ordered StatefulSet goes as far as it can before the next workload's turn."""
        while True:
            before = self._events()
            created = controller.reconcile()
            self._retry_oldest(controller.ref)
            if created:
                self.schedule(controller.ref, created)
            if self._events() == before and (pods := self._worth_retrying(controller.ref)):
                self.schedule(controller.ref, pods)
            if self._events() == before:
                return

    def _retry_oldest(self, workload: str) -> None:
        """Up to the first that fails again. Trying all of a large surge for each pod that leaves would be quadratic."""
        attempts = self._attempts.get(workload, {})
        while attempts:
            name, attempt = next(iter(attempts.items()))
            if self.server.pods_of(workload).get(name) is not attempt.pod:
                del attempts[name]
            elif self._may_have_been_helped(attempt):
                self.schedule(workload, (attempt.pod,))
            else:
                return

    def _worth_retrying(self, workload: str) -> list[Pod]:
        if workload not in self._attempts:
            return []
        return [attempt.pod for attempt in self.waiting(workload) if self._may_have_been_helped(attempt)]

    def _may_have_been_helped(self, attempt: Attempt) -> bool:
        arrived = attempt.arrivals != len(self.server.history.placements)
        return attempt.departures != self.server.departures or (arrived and attempt.failure.waits_for_pods)

    def _drop_stale_attempts(self, workload: str) -> None:
        pods = self.server.pods_of(workload)
        current = {name: each for name, each in self._attempts.get(workload, {}).items() if pods.get(name) is each.pod}
        if current:
            self._attempts[workload] = current
        else:
            self._attempts.pop(workload, None)

    def _succeed(self, pod: Pod) -> bool:
        successor = self.server.successor(pod)
        if successor is not None:
            self.server.create(successor, admitted_before=True)
            self._successors.append(successor)
        return successor is not None

    def _should_explain(self, pod: Pod) -> bool:
        wanted, history = self.settings.explain, self.server.history
        if isinstance(wanted, frozenset) and wanted.isdisjoint((pod.key, pod.workload, pod.workload.partition("/")[2])):
            return False
        if pod.key in history.explained:
            return False
        if len(history.explained) * len(self.server.cluster.nodes) >= _MOST_EXPLAINED_NODES:
            history.warn(
                "explain", f"Only the first {counted(len(history.explained), 'pod')} are explained. Name fewer."
            )
            return False
        return True
