"""Reads from a snapshot which jobs Kueue has admitted already, the quota that they hold, and which wait."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from kubefit.scheduling.copy_on_write import CopyOnWrite
from kubefit.scheduling.objects.base import Labels, ObjectRef
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.pod_sets import as_reported
from kubefit.scheduling.objects.quantity import amount, amounts
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.catalog.pods import scheduling_spec
from kubefit.simulator.control_plane.kueue.members import Member, job_of, member_of, queued_pod_set, whole_size
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.kinds.kueue import (
    ADMISSION_GATE,
    POD_GROUP,
    TOPOLOGY_GATE,
    ClusterQueue,
    QueuedWorkload,
    QuotaReservation,
)
from kubefit.simulator.kueue import reasons
from kubefit.simulator.kueue.flavors import FlavorAssigner
from kubefit.simulator.kueue.jobs import ANYWHERE, Admission, Assignment, Job, JobKey, PodSet, topology_request
from kubefit.simulator.kueue.queues import Queues
from kubefit.simulator.kueue.quota import FlavorResource
from kubefit.simulator.replica_template import sample_pod
from kubefit.simulator.snapshot import Snapshot

_dumps: "WeakKeyDictionary[Snapshot, Dump]" = WeakKeyDictionary()


def dump_of(server: ApiServer, *, is_untouched: bool) -> "Dump":
    """Return Kueue's state in a run. That of a snapshot which nothing has changed yet is read once, for all runs."""
    if not is_untouched:
        return _Reader(server).read()
    if server.snapshot not in _dumps:
        _dumps[server.snapshot] = _Reader(server).read()
    return _dumps[server.snapshot]


class Dump(NamedTuple):
    """Kueue's state as a run finds it. Fork its parts before changing them."""

    queues: Queues
    jobs: dict[JobKey, Job]
    """The admitted jobs, as their pods show them."""
    members: CopyOnWrite[ObjectRef, dict[str, Member]]
    """By workload and name, each pod's place in its job."""
    pods: CopyOnWrite[JobKey, dict[tuple[ObjectRef, str], str]]
    """By job, the pod set of each of its pods."""
    records: dict[JobKey, QueuedWorkload]
    unmanaged: set[Pod]
    """The pending pods that were created without a queue, and so get no default one."""


class _Reader:
    """A reader of Kueue's state.

    Use is taken from the Workloads. For a ClusterQueue that has none in the snapshot it is taken from the queue's
    status, and failing that from the pods that run.
    """

    def __init__(self, server: ApiServer) -> None:
        self._server, objects = server, server.cluster.objects
        self._dump = Dump(Queues(objects), {}, CopyOnWrite(dict), CopyOnWrite(dict), {}, set())
        self.queues, self.records = self._dump.queues, self._dump.records
        self._key_by_name: dict[ObjectRef, JobKey] = {}
        """The jobs that have pods here, by what a Workload could call them."""
        self._owners = set(map(as_reported, server.snapshot.owners.workloads))
        reservations = (each.status.admission for each in objects.all(QueuedWorkload))
        self._recorded = {reservation.cluster_queue for reservation in reservations if reservation}

    def read(self) -> Dump:
        objects, started = self._server.cluster.objects, self._started_pods()
        for workload in objects.all(QueuedWorkload):
            if not workload.has_finished:
                self._read(workload)
        for key, pods in started.items():
            self._adopt(key, pods)
        for queue in objects.all(ClusterQueue):
            if queue.name not in self._recorded and queue.status.flavors_reservation:
                self.queues.hold(JobKey(queue.ref), self._rest_of_status(queue))
        return self._dump

    def _started_pods(self) -> dict[JobKey, list[tuple[Member, Pod]]]:
        server = self._server
        started: dict[JobKey, list[tuple[Member, Pod]]] = {}
        unmanaged: tuple[ObjectRef, PodTemplate] | None = None
        for pod in (pod for pods in server.members.shared.values() for pod in pods.values()):
            if pod.node and (pod.workload, pod.template) == unmanaged:
                continue
            is_gated = any(gate.name in (ADMISSION_GATE, TOPOLOGY_GATE) for gate in pod.template.spec.scheduling_gates)
            has_started = pod.node or (pod.template in server.snapshot.catalog.admitted and not is_gated)
            if member := member_of(pod, server, is_new=False):
                group = ObjectRef("", pod.namespace, pod.template.labels.get(POD_GROUP, ""))
                self._key_by_name |= {pod.ref: member.key, group: member.key}
                if has_started:
                    started.setdefault(member.key, []).append((member, pod))
            elif pod.node:
                unmanaged = pod.workload, pod.template
            elif has_started:
                self._dump.unmanaged.add(pod)
        # Kueue lifts `suspend` as it admits, so such a Job holds quota even if the snapshot has none of its pods.
        for job in server.snapshot.may_lack_pods:
            is_resumed = job.metadata.is_live and not server.snapshot.owners.workloads[job.ref].spec.suspend
            if is_resumed and traits_of(job.kind).runs_to_completion:
                pod = sample_pod(job, server.cluster.objects)
                pod = Pod("", server.admission.admit(pod.template), pod.annotations, pod.workload)
                if (member := member_of(pod, server, is_new=False)) and member.is_whole:
                    started.setdefault(member.key, []).append((member, pod))
        return started

    def _read(self, workload: QueuedWorkload) -> None:
        key, has_pods = self._key_of(workload)
        self.records[key] = workload
        if reservation := workload.status.admission:
            self.queues.hold(key, _admission(workload, reservation))
        elif not has_pods:
            obstacle = None if workload.spec.active else reasons.deactivated(workload.name)
            pod_sets, created = tuple(self._pod_sets(workload)), workload.metadata.creation_timestamp
            job = Job(key, workload.spec.queue_name, pod_sets, workload.spec.priority or 0, obstacle=obstacle)
            self.queues.submit(job._replace(created=created) if created else job)

    def _key_of(self, workload: QueuedWorkload) -> tuple[JobKey, bool]:
        """Return the job that a Workload is for, and whether the snapshot has its pods or what makes them."""
        namespace = workload.namespace
        owners = [ObjectRef(owner.kind, namespace, owner.name) for owner in workload.metadata.owner_references]
        for name in (ObjectRef("", namespace, workload.name), *owners):
            if name in self._key_by_name:
                return self._key_by_name[name], True
        if owners and JobKey(owners[0]) not in self.records:
            return JobKey(owners[0]), owners[0] in self._owners
        return JobKey(workload.ref), False

    def _pod_sets(self, workload: QueuedWorkload) -> Iterator[PodSet]:
        finished = {pods.name: pods.count for pods in workload.status.reclaimable_pods}
        for written in workload.spec.pod_sets:
            metadata, request = written.template.metadata, written.topology_request
            template = PodTemplate(workload.namespace, metadata.labels, scheduling_spec(written.template.spec))
            yield PodSet(
                written.name,
                max(0, written.count - finished.get(written.name, 0)),
                self._server.admission.admit(template),
                topology_request(metadata.annotations) if request == ANYWHERE else request,
            )

    def _adopt(self, key: JobKey, pods: list[tuple[Member, Pod]]) -> None:
        """Take in the pods of a job that has started. Those that only terminate hold what their Workload says."""
        server, admission = self._server, self.queues.admitted.get(key)
        if admission is None and all(pod.terminating for _, pod in pods):
            return
        for member, pod in pods:
            if pod.name:
                self._dump.members.edit(pod.workload)[pod.name] = member
                self._dump.pods.edit(key)[pod.workload, pod.name] = member.pod_set
        sizes = Counter(member.pod_set for member, pod in pods if pod.name and not pod.terminating)
        pod_sets: dict[str, PodSet] = {}
        places: dict[str, Labels] = {}
        for member, pod in pods:
            if (name := member.pod_set) not in pod_sets:
                known = server.snapshot.owners.workloads.get(pod.workload) if member.is_whole else None
                held = admission.pod_sets.get(name) if admission else None
                size = max(sizes[name], whole_size(known.ref, known.replicas) if known else 1, held.size if held else 0)
                pod_sets[name] = queued_pod_set(member, pod, size)
                node = server.snapshot.nodes.get(pod.node)
                places[name] = (node.labels if node else {}) | pod.template.spec.node_selector
        job = self._dump.jobs[key] = job_of(pods[0][0], list(pod_sets.values()), self.records.get(key), server)
        if admission is None:
            self.queues.hold(key, self._presumed(job, places))

    def _presumed(self, job: Job, places: dict[str, Labels]) -> Admission:
        """Return what a running job holds that has no Workload here, going by the labels of its pods' nodes."""
        queue = self.queues.cluster_queue_of(job)
        if queue is None:
            return Admission("", {}, job.priority)
        assigner = FlavorAssigner(queue, self._server.cluster.objects, self.queues.tree)
        assignments = {}
        for pod_set in job.pod_sets:
            usage = assigner.usage_of(pod_set)
            flavors: dict[str, str] = {}
            for group in queue.spec.resource_groups:
                known = list(assigner.flavors_of(group))
                matching = [each for each in known if each.spec.node_labels.items() <= places[pod_set.name].items()]
                for flavor in (matching or known)[:1]:
                    flavors |= {resource: flavor.name for resource in group.covered_resources if resource in usage}
            assignments[pod_set.name] = Assignment(pod_set.size, flavors, {} if queue.name in self._recorded else usage)
        return Admission(queue.name, assignments, job.priority)

    def _rest_of_status(self, queue: ClusterQueue) -> Admission:
        """Return the use in the queue's status beyond what its running jobs are presumed to hold."""
        assignments = {}
        for flavor in queue.status.flavors_reservation:
            usage = {
                each.name: amount(each.name, each.total.milli if each.total else 0)
                - self.queues.tree.used(queue.name, FlavorResource(flavor.name, each.name))
                for each in flavor.resources
            }
            assignments[flavor.name] = Assignment(0, dict.fromkeys(usage, flavor.name), usage)
        return Admission(queue.name, assignments, priority=-(2**31))  # Its priority is unknown, so any may preempt it.


def _admission(workload: QueuedWorkload, reservation: QuotaReservation) -> Admission:
    written = {pod_set.name: pod_set.count for pod_set in workload.spec.pod_sets}
    finished = {pods.name: pods.count for pods in workload.status.reclaimable_pods}
    assignments = {}
    for given in reservation.pod_set_assignments:
        whole = written.get(given.name, given.count or 1)
        count = whole if given.count is None else given.count
        left = max(0, whole - finished.get(given.name, 0))
        assignments[given.name] = Assignment(count, given.flavors, amounts(given.resource_usage)).cut_to(left)
    return Admission(reservation.cluster_queue, assignments, workload.spec.priority or 0)
