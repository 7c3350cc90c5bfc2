"""Keeps track of which pods belong to which job, and puts a job in line when its pods arrive."""

import copy
from collections import ChainMap, Counter
from collections.abc import Iterable, Mapping
from itertools import groupby
from operator import attrgetter
from typing import Self

from msgspec.structs import replace

from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.control_plane.kueue.domains import Domains
from kubefit.simulator.control_plane.kueue.dump import Dump
from kubefit.simulator.control_plane.kueue.members import (
    Member,
    job_of,
    member_of,
    outgrows,
    queued_pod_set,
    wanted_by,
    whole_job_of,
    whole_size,
)
from kubefit.simulator.control_plane.successors import stored_workload
from kubefit.simulator.kueue.flavors import without_flavors
from kubefit.simulator.kueue.jobs import Job, JobKey, PodSet

_REQUEUED = "It needs more than it was admitted with, so Kueue stops all its pods until it is admitted again."
_FIXED_SIZE = "Kueue's webhook may refuse to change the size or the requests of one that it has admitted."
_likeness = attrgetter("workload", "template")


class Roster:
    """The jobs of one run, with their pods. Kueue keeps a job's quota for as long as it has any."""

    def __init__(self, server: ApiServer, dump: Dump) -> None:
        self._server, self._records, self._unmanaged = server, dump.records, dump.unmanaged
        self.queues, self.domains = dump.queues.fork(server.cluster.objects), Domains(server.cluster)
        self.jobs, self.members, self.pods = dump.jobs.copy(), dump.members.fork(), dump.pods.fork()
        self.held: dict[str, PodTemplate] = {}
        """The pods that the scheduler has not been given yet, each as it was created."""
        self.settings: dict[JobKey, tuple[ObjectRef, Mapping[str, str]]] = {}
        """For the jobs that this run queued, the workload to report on, and its labels and annotations."""
        self.has_freed_quota = False
        self._sizes: dict[ObjectRef, int] = {}
        self._copied: Counter[ObjectRef] | None = None
        self._round = 0
        server.deleted = []

    def fork(self, server: ApiServer) -> Self:
        twin = copy.copy(self)
        twin._server, twin.queues = server, self.queues.fork(server.cluster.objects)
        twin.members, twin.pods, twin.domains = self.members.fork(), self.pods.fork(), self.domains.fork(server.cluster)
        twin.jobs, twin.held, twin.settings = self.jobs.copy(), self.held.copy(), self.settings.copy()
        twin._sizes, twin._copied = self._sizes.copy(), copy.copy(self._copied)
        return twin

    def member(self, pod: Pod) -> Member | None:
        return self.members.read(pod.workload).get(pod.name)

    def expect(self, sizes: Mapping[ObjectRef, int]) -> None:
        """Learn how many pods workloads want. A job that is scaled down keeps only the quota that it still needs."""
        self._sizes |= sizes
        for workload, wanted in sizes.items():
            key, name = whole_job_of(workload)
            job, size = self.jobs.get(key), whole_size(workload, wanted)
            if job and any(each.name == name and 0 < size < each.size for each in job.pod_sets):
                pod_sets = (each._replace(size=size) if each.name == name else each for each in job.pod_sets)
                self.jobs[key] = job = job._replace(pod_sets=tuple(pod_sets))
                self._server.departures += 1  # As with a departure, the pods that wait are tried again.
                if admission := self.queues.admitted.get(key):
                    self.queues.hold(key, admission.cut_to(name, size))
                else:
                    self.queues.submit(job)

    def expect_copies(self, sizes: Mapping[ObjectRef, int]) -> None:
        """From now on, take each time that many pods of a workload as those of a new object."""
        self._sizes |= sizes
        self._copied, self._round = Counter(), self._round + 1

    def enter(self, pods: Iterable[Pod], *, settled: bool) -> None:
        """Put the jobs of any new pods in line, and free the quota of the jobs whose pods are all gone."""
        emptied = self._take_out_deleted()
        arrived: dict[JobKey, dict[str, tuple[Member, Pod]]] = {}
        for (workload, _), run in groupby(pods, _likeness):
            known = self.members.read(workload)
            for pod in (pod for pod in run if pod.name not in known and pod not in self._unmanaged):
                if (member := self._member_of(pod)) is None:
                    break
                pod = self._as_created(pod, member)
                self.members.edit(workload)[pod.name], self.held[pod.key] = member, pod.template
                self.pods.edit(member.key)[workload, pod.name] = member.pod_set
                arrived.setdefault(member.key, {})[member.pod_set] = member, pod
        for key in emptied:
            if not self.pods.read(key):
                self._end(key)
        for key, by_pod_set in arrived.items():
            self._line_up(key, list(by_pod_set.values()), settled)

    def _member_of(self, pod: Pod) -> Member | None:
        member = member_of(pod, self._server)
        if member is None or self._copied is None or not self._sizes.get(pod.workload):
            return member
        number = self._copied[pod.workload] // self._sizes[pod.workload]
        self._copied[pod.workload] += 1
        return member._replace(key=member.key._replace(part=f"{member.key.part} copy {self._round}.{number}"))

    def _as_created(self, pod: Pod, member: Member) -> Pod:
        """Return a pod that replaces another, and is a job of its own, without the flavors of the one before it."""
        server = self._server
        is_replacement = member.is_alone and (member.key in self.settings or pod.ref in server.snapshot.catalog.entries)
        if not is_replacement or (workload := stored_workload(server, pod)) is None:
            return pod
        spec = without_flavors(pod.template.spec, workload.spec.template.spec, server.cluster.objects)
        return replace(
            pod, template=pod.template.with_spec(node_selector=spec.node_selector, tolerations=spec.tolerations)
        )

    def _take_out_deleted(self) -> list[JobKey]:
        """Forget the pods that were deleted, and return the jobs that may have none left."""
        server, jobs = self._server, []
        deleted, server.deleted = server.deleted, []
        for pod in deleted or ():
            if self.member(pod):
                member = self.members.edit(pod.workload).pop(pod.name)
                del self.pods.edit(member.key)[pod.workload, pod.name]
                self.held.pop(pod.key, None)
                successor = server.pods_of(pod.workload).get(pod.name)
                if member.is_alone:
                    self._end(member.key)
                elif not (successor and member_of(successor, server)):
                    jobs.append(member.key)
        return jobs

    def _end(self, key: JobKey) -> None:
        self.has_freed_quota |= key in self.queues.admitted or key in self.queues.waiting
        self._server.departures += self.queues.withdraw(key)  # The jobs that wait are tried again, as at a departure.
        self.domains.forget(key)
        self.jobs.pop(key, None)

    def _line_up(self, key: JobKey, arrived: list[tuple[Member, Pod]], settled: bool) -> None:
        """Queue a job of which a pod has arrived in each of these sets, unless its place or its quota covers them."""
        server, known, (member, first) = self._server, self.jobs.get(key), arrived[0]
        # The record of a pod that is a job of its own goes with that pod.
        record = None if member.is_alone and settled else self._records.get(key)
        job = job_of(member, self._pod_sets(known, arrived), record, server)
        was_admitted = key in self.queues.admitted
        if known and (not outgrows(job, known) if was_admitted else job == known):
            return
        if known or not was_admitted:
            if was_admitted and member.is_whole:
                server.history.warn(first.workload, _REQUEUED)
                if first.workload.kind == "StatefulSet":
                    server.history.leave_out(first.workload, _FIXED_SIZE, asked_about=settled)
            if known:
                self._end(key)
            metadata = member.metadata
            annotations = {key: value for _, pod in arrived for key, value in pod.annotations.items()}
            self.settings[key] = first.workload, ChainMap(metadata.labels, metadata.annotations, annotations)
            self.queues.submit(job)
        self.jobs[key] = job

    def _pod_sets(self, known: Job | None, arrived: list[tuple[Member, Pod]]) -> list[PodSet]:
        pod_sets = {pod_set.name: pod_set for pod_set in known.pod_sets} if known else {}
        for member, pod in arrived:
            if member.is_whole:
                wanted = self._sizes.get(pod.workload) or wanted_by(pod, self._server)
                size = max(1, whole_size(pod.workload, wanted))
            else:
                size = list(self.pods.read(member.key).values()).count(member.pod_set)
            pod_sets[member.pod_set] = queued_pod_set(member, pod, size)
        return list(pod_sets.values())
