"""Takes pending pods through their queues, their gangs and the scheduler, and records what becomes of each."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import Self

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework.diagnosis import Explanation, Failure
from kubefit.scheduling.framework.scheduler import Outcome, Scheduler
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.versions import KubernetesVersion
from kubefit.simulator.admission.exclusive_topology import in_terms_of_domains
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.api_server.history import History, Preemption
from kubefit.simulator.control_plane.attempts import Attempt, Attempts
from kubefit.simulator.control_plane.gangs import Gangs
from kubefit.simulator.control_plane.kueue import Kueue
from kubefit.simulator.control_plane.settings import Settings, should_explain
from kubefit.simulator.control_plane.successors import replacement_of
from kubefit.simulator.control_plane.topology_labels import label_placed_pods, selects_by_topology_labels
from kubefit.simulator.control_plane.unmodelled import notices_about
from kubefit.simulator.snapshot import Snapshot

Progress = Callable[[int, int], None]
"""A callback that gets the work done and the total. It may raise, to stop the work."""

_PODS_BETWEEN_REPORTS = 32
_PODS_IN_BULK = 4096
_name_of = attrgetter("name")
_likeness = attrgetter("template", "annotations", "only_node", "nominated_node", "terminating", "reserved_for")


class Placer:
    """The part of a control plane that finds nodes for pods. It knows nothing of the controllers that make them."""

    def __init__(
        self,
        snapshot: Snapshot,
        settings: Settings,
        progress: Progress | None,
        scheduler: Callable[..., Scheduler],
        assumes_room: bool,
    ) -> None:
        self.server = ApiServer(snapshot)
        self.snapshot, self.settings = snapshot, settings
        self.scheduler = scheduler(self.cluster, settings.profiles, settings.seed, fixed_ties=settings.fixed_ties)
        self.progress = progress
        self.may_preempt = True
        self.settled = False
        self.attempts = Attempts(self.server)
        self.gangs = Gangs(settings.profiles)
        self.kueue = Kueue.of(self.server, assumes_room=assumes_room)
        self._successors: list[Pod] = []
        self._audited: dict[PodTemplate, Pod] = {}
        """By template, the last pod whose notices have been recorded."""
        self._copies_topology_labels = snapshot.kubernetes.has("PodTopologyLabelsAdmission")
        self._labelled: Outcome | None = None
        self.tried = self._expected = 0

    @property
    def cluster(self) -> Cluster:
        return self.server.cluster

    @property
    def kubernetes(self) -> KubernetesVersion:
        return self.snapshot.kubernetes

    @property
    def history(self) -> History:
        return self.server.history

    def pods_of(self, workload: ObjectRef) -> Mapping[str, Pod]:
        """Return a workload's pods by name, bound or not."""
        return self.server.pods_of(workload)

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.server = self.server.fork()
        twin.scheduler = self.scheduler.fork(twin.server.cluster)
        twin.attempts, twin.gangs = self.attempts.fork(twin.server), self.gangs.fork()
        twin.kueue = self.kueue and self.kueue.fork(twin.server)
        twin._successors, twin._audited = self._successors.copy(), {}
        return twin

    def schedule(self, workload: ObjectRef, pods: Sequence[Pod]) -> None:
        """Try once to schedule each of these pods of a workload, which the API server has."""
        if self.kueue is None:
            self._schedule_admitted(workload, pods)
            return
        for run, failure in self.kueue.let_through(workload, pods, may_preempt=self.may_preempt):
            if failure:
                self._hold(run, failure)
            else:
                self._schedule_admitted(workload, run)

    def schedule_singly(self, workload: ObjectRef, pods: Sequence[Pod]) -> None:
        """Try once to schedule each of these pods, with no regard for their queues and gangs."""
        members = self.server.members.edit(workload)
        for replicas in (pods,) if len(pods) == 1 else [list(run) for _, run in groupby(pods, _likeness)]:
            sees_labels = self._copies_topology_labels and selects_by_topology_labels(replicas[0].template)
            if len(replicas) > 1 and not self.settings.explain and not sees_labels:
                replicas = self._schedule_in_bulk(members, [pod for pod in replicas if members.get(pod.name) is pod])
            for pod in replicas:
                if members.get(pod.name) is pod:  # Otherwise it was deleted while it waited.
                    if sees_labels:
                        self._labelled = label_placed_pods(self.server, self._labelled)
                    self._schedule_one(members, pod)

    def leaves_to_the_scheduler(self, pods: Sequence[Pod]) -> bool:
        """Return whether each of these new pods would only be given to the scheduler, as it is. Ask a fork."""
        if self._successors or self.gangs.enrol(pods) or (self.kueue and self.kueue.manages_any(pods)):
            return False
        return not (self._copies_topology_labels and any(selects_by_topology_labels(pod.template) for pod in pods))

    def waiting(self, workload: ObjectRef | None = None) -> list[Attempt]:
        """Return the last attempts of the pods that still have no node, of one workload or of all."""
        return self.attempts.waiting(workload)

    def give_up_on_waiting(self) -> None:
        """Stop retrying the pods that have no node now."""
        self.attempts = Attempts(self.server)

    def failure_of(self, workload: ObjectRef) -> Failure | None:
        """Return why the workload lacks pods. A scheduling failure takes precedence over a refused creation."""
        attempts = self.waiting(workload)
        return attempts[0].failure if attempts else self.server.refused.get(workload)

    def _announce(self, pods: Sequence[Pod]) -> bool:
        """Let the queues and the gangs know of these pending pods, before any is tried, and of any that are gone.

        Return False if no queue or gang can have a say in placing them.
        """
        return self.gangs.enrol(self.kueue.submit(pods) if self.kueue else pods) or self.kueue is not None

    def _hold(self, pods: list[Pod], failure: Failure) -> None:
        """Record that these pods do not reach the scheduler."""
        for pod in pods:
            why = Explanation([], {}, {}) if self.settings.explain and self._should_explain(pod) else None
            self._record(Outcome(pod, failure=failure, explanation=why))
        self._count_tried(len(pods))

    def _schedule_admitted(self, workload: ObjectRef, pods: Sequence[Pod]) -> None:
        if self.gangs.enrol(pods):
            self.gangs.schedule(self, pods)
        else:
            self.schedule_singly(workload, pods)

    def _schedule_in_bulk(self, members: dict[str, Pod], replicas: list[Pod]) -> list[Pod]:
        """Bind as many of these replicas as need no attempt of their own, and return the others."""
        for start in range(0, len(replicas), _PODS_IN_BULK):
            batch = replicas[start : start + _PODS_IN_BULK]
            self._audit(batch[0])
            bound = self.scheduler.schedule_replicas(batch)
            members.update(zip(map(_name_of, bound), bound, strict=True))
            self.history.placements += map(Outcome, bound)
            self._count_tried(len(bound))
            if len(bound) < len(batch):
                return replicas[start + len(bound) :]
        return []

    def _schedule_one(self, members: dict[str, Pod], pod: Pod) -> None:
        self._audit(pod)
        explaining = self.settings.explain
        explained = self._should_explain(pod) if explaining else False
        server = self.server
        if pod.template.spec.resource_claims and (
            refusal := server.generated_claims.create(pod, server.cluster.objects, server.quotas)
        ):
            outcome = Outcome(pod, refusal, explanation=Explanation([], {}, {}) if explained else None)
        else:
            outcome = self.scheduler.schedule(pod, preempt=self.may_preempt, explained=explained)
        if outcome.failure or outcome.victims or outcome.released or explaining:
            self._record(outcome)
        else:  # Most pods pass through here, so the plain case of `_record` is written out.
            members[pod.name] = outcome.pod
            self.server.history.placements.append(outcome)
        self._count_tried(1)

    def _record(self, outcome: Outcome) -> None:
        """Record a scheduling outcome for a pod that the API server has."""
        pod, server = outcome.pod, self.server
        for victim in outcome.victims:
            server.forget(victim)
            server.history.preemptions.append(Preemption(victim, pod, self._succeed(victim), not self.settled))
        for placeholder in outcome.released:
            server.forget(placeholder)
            server.used_up = server.used_up | {placeholder.workload: placeholder}
        if outcome.explanation:
            server.history.explained.setdefault(pod.key, outcome)
        if outcome.failure:
            causes = in_terms_of_domains(outcome.failure.causes, pod, server.cluster)
            self.attempts.record(pod, replace(outcome.failure, causes=causes))
            for cause in outcome.failure.causes:
                if cause.is_in_doubt:
                    server.history.leave_out(pod.workload, cause.detail, asked_about=self.settled)
        else:
            server.members.edit(pod.workload)[pod.name] = pod
            server.history.placements.append(outcome)

    def _succeed(self, pod: Pod) -> bool:
        successor = replacement_of(self.server, pod)
        if successor is not None:
            self.server.create(successor, admitted_before=True)
            self._successors.append(successor)
        return successor is not None

    def _count_tried(self, pods: int) -> None:
        self.tried += pods
        if self.progress and self.tried % _PODS_BETWEEN_REPORTS < pods:
            self.progress(self.tried, max(self.tried, self._expected))

    def _audit(self, pod: Pod) -> None:
        """Record the warnings about a pod, and whatever it asks for that is unmodelled."""
        last = self._audited.get(pod.template)
        if last is not None and last.annotations is pod.annotations and last.workload == pod.workload:
            return
        self._audited[pod.template] = pod
        for notice in notices_about(pod, self.settings.profiles, self.server):
            if notice.unmodelled:
                self.history.leave_out(notice.about, notice.message, asked_about=self.settled)
            else:
                self.history.warn(notice.about, notice.message)

    def _should_explain(self, pod: Pod) -> bool:
        return should_explain(pod, self.settings.explain, self.server)
