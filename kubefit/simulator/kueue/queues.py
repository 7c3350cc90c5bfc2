"""The jobs that wait in each ClusterQueue, the order in which Kueue takes them, and the quota of those it admitted."""

import copy
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from kubefit.scheduling.object_store import ObjectStore
from kubefit.simulator.kinds.kueue import ClusterQueue, Cohort, LocalQueue, ResourceFlavor, Topology
from kubefit.simulator.kueue import reasons
from kubefit.simulator.kueue.flavors import FindDomains, FlavorAssigner
from kubefit.simulator.kueue.jobs import Admission, Job, JobKey, Reason, Wait
from kubefit.simulator.kueue.quota import QuotaTree


class _Place(NamedTuple):
    """A job's place in line, as a sort key."""

    urgency: int
    created: str
    serial: int
    key: JobKey


@dataclass
class _Line:
    """The jobs that wait in one active ClusterQueue."""

    queue: ClusterQueue
    places: list[_Place] = field(default_factory=list)
    tried: int = 0
    """How many of the first did not fit, and are passed over until something changes."""

    @property
    def head(self) -> _Place | None:
        is_blocked = self.tried and self.queue.spec.queueing_strategy == "StrictFIFO"
        return None if is_blocked or self.tried == len(self.places) else self.places[self.tried]

    def add(self, place: _Place) -> None:
        index = bisect_left(self.places, place)
        self.places.insert(index, place)
        self.tried = min(self.tried, index)

    def remove(self, place: _Place) -> None:
        index = bisect_left(self.places, place)
        del self.places[index]
        self.tried -= index < self.tried


class Queues:
    """Kueue's scheduler. It decides lazily, so that a job's domains are chosen just before its pods are placed."""

    def __init__(self, objects: ObjectStore) -> None:
        self.admitted: dict[JobKey, Admission] = {}
        self.waiting: dict[JobKey, Job] = {}
        self.passed_over: dict[JobKey, list[Reason]] = {}
        """For an admitted job, why it did not get the flavors that come before its own."""
        self._waits: dict[JobKey, Wait] = {}
        self._places: dict[JobKey, tuple[str, _Place]] = {}
        self._serial = 0
        self.configure(objects)

    def fork(self, objects: ObjectStore) -> Self:
        twin = copy.copy(self)
        twin._objects, twin.tree = objects, self.tree.fork()
        twin.admitted, twin.waiting, twin.passed_over = self.admitted.copy(), self.waiting.copy(), {**self.passed_over}
        twin._waits, twin._places = self._waits.copy(), self._places.copy()
        twin._lines = {name: _Line(line.queue, line.places.copy(), line.tried) for name, line in self._lines.items()}
        return twin

    def configure(self, objects: ObjectStore) -> None:
        """Read the queues afresh. Admitted jobs keep their quota, even beyond new limits."""
        self._objects = objects
        self.tree = QuotaTree((*objects.all(ClusterQueue), *objects.all(Cohort)))
        self._lines: dict[str, _Line] = {}
        for admission in self.admitted.values():
            self.tree.charge(admission.cluster_queue, admission.usage)
        self._waits, self._places = {}, {}
        for job in self.waiting.values():
            self._line_up(job)

    def submit(self, job: Job) -> None:
        """Put a job in line. One that is known already gives up its quota or its place."""
        self.withdraw(job.key)
        self.waiting[job.key] = job
        self._line_up(job)

    def hold(self, key: JobKey, admission: Admission) -> None:
        """Record that a job holds this quota, whether or not there is so much."""
        self.withdraw(key)
        self.admitted[key] = admission
        self.tree.charge(admission.cluster_queue, admission.usage)

    def withdraw(self, key: JobKey) -> bool:
        """Take a job's place or its quota. Return whether that may let another job in."""
        self.waiting.pop(key, None)
        self._waits.pop(key, None)
        self.passed_over.pop(key, None)
        if key in self._places:
            queue, place = self._places.pop(key)
            self._lines[queue].remove(place)
            return self._lines[queue].queue.spec.queueing_strategy == "StrictFIFO"
        if admission := self.admitted.pop(key, None):
            self.tree.charge(admission.cluster_queue, admission.usage, -1)
            if any(self._may_fit_now(other, wait) for other, wait in self._waits.items() if other in self._places):
                self.try_again()
                return True
        return False

    def try_again(self) -> None:
        """Give the jobs that did not fit another turn."""
        for line in self._lines.values():
            line.tried = 0

    def decide(self, key: JobKey | None, find_domains: FindDomains | None) -> Iterator[Job]:
        """Admit and yield jobs in Kueue's order, until this one has had its turn. With None, until all have."""
        while (key is None or self._is_yet_to_be_tried(key)) and (heads := self._heads()):
            yield from self._cycle(heads, find_domains)

    def wait_of(self, key: JobKey) -> Wait:
        """Return why a job that has had its turn is not admitted."""
        if key in self._places:
            queue, place = self._places[key]
            line = self._lines[queue]
            if line.queue.spec.queueing_strategy == "StrictFIFO" and (first := line.places[0]) != place:
                return reasons.behind(self.waiting[first.key], queue)
        return self._waits[key]

    def cluster_queue_of(self, job: Job) -> ClusterQueue | None:
        local = self._objects.get(LocalQueue, job.local_queue, job.namespace)
        return self._objects.get(ClusterQueue, local.spec.cluster_queue) if local else None

    def _may_fit_now(self, key: JobKey, wait: Wait) -> bool:
        if len(self.waiting[key].pod_sets) > 1:  # One pod set may move to another flavor, and leave more for the next.
            return True
        queue, _ = self._places[key]
        return any(
            reason.flavors or (reason.awaits and reason.wanted <= self.tree.available(queue, reason.awaits))
            for reason in wait.reasons
        )

    def _is_yet_to_be_tried(self, key: JobKey) -> bool:
        if key not in self._places:
            return False
        queue, place = self._places[key]
        head = self._lines[queue].head
        return head is not None and head <= place

    def _heads(self) -> dict[_Place, _Line]:
        return {head: line for line in self._lines.values() if (head := line.head)}

    def _cycle(self, heads: Mapping[_Place, _Line], find_domains: FindDomains | None) -> Iterator[Job]:
        """Try the head of each queue: those that need not borrow first, and then by priority and age."""
        nominated = {place: self._assign(place, line, find_domains) for place, line in heads.items()}
        borrowing = {place: found.borrowing for place, (found, _) in nominated.items() if isinstance(found, Admission)}
        is_stale = False
        for place in sorted(heads, key=lambda place: (borrowing.get(place, 0), place)):
            line = heads[place]
            found, passed_over = self._assign(place, line, find_domains) if is_stale else nominated[place]
            if isinstance(found, Wait):
                self._waits[place.key] = found
                line.tried += 1
            else:
                job, is_stale = self.waiting[place.key], True
                self.hold(place.key, found)
                if passed_over:
                    self.passed_over[place.key] = passed_over
                yield job

    def _assign(
        self, place: _Place, line: _Line, find_domains: FindDomains | None
    ) -> tuple[Admission | Wait, list[Reason]]:
        assigner = FlavorAssigner(line.queue, self._objects, self.tree, find_domains)
        return assigner.assign(self.waiting[place.key]), assigner.passed_over

    def _line_up(self, job: Job) -> None:
        queue = job.obstacle or self._route(job)
        if isinstance(queue, Wait):
            self._waits[job.key] = queue
            return
        self._serial += 1
        place = _Place(-job.priority, job.created, self._serial, job.key)
        self._lines.setdefault(queue.name, _Line(queue)).add(place)
        self._places[job.key] = queue.name, place

    def _route(self, job: Job) -> ClusterQueue | Wait:
        """Return the ClusterQueue in which the job stands in line, or why it gets into none."""
        local = self._objects.get(LocalQueue, job.local_queue, job.namespace)
        if local is None:
            return reasons.no_local_queue(job)
        if local.spec.stop_policy != "None":
            return reasons.inactive("LocalQueue", local.name, f"its stopPolicy is {local.spec.stop_policy}")
        if (queue := self.cluster_queue_of(job)) is None:
            return reasons.no_cluster_queue(job, local.spec.cluster_queue)
        if queue.name not in self._lines and (why := self._why_inactive(queue)):
            return reasons.inactive("ClusterQueue", queue.name, why)
        selector = None if queue.spec.namespace_selector is None else queue.spec.namespace_selector.compiled()
        if selector is None or not selector.matches(self._objects.namespace_labels(job.namespace)):
            return reasons.wrong_namespace(job, queue.name, selector)
        return queue

    def _why_inactive(self, queue: ClusterQueue) -> str | None:
        if queue.spec.stop_policy != "None":
            return f"its stopPolicy is {queue.spec.stop_policy}"
        if not self.tree.path(queue.name):
            return "its cohorts form a cycle"
        for name in (flavor.name for group in queue.spec.resource_groups for flavor in group.flavors):
            flavor = self._objects.get(ResourceFlavor, name)
            if flavor is None:
                return f"its ResourceFlavor {name} does not exist"
            topology = self._objects.get(Topology, flavor.spec.topology_name)
            if flavor.spec.topology_name and not (topology and topology.spec.levels):
                return f"the Topology {flavor.spec.topology_name} of its flavor {name} is missing or has no levels"
        return None
