"""Volcano's gangs, under the actions and plugins that it ships with."""

from collections import Counter
from collections.abc import Sequence
from heapq import nsmallest
from itertools import count, islice

from kubefit.scheduling.framework import Cause
from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.objects.gangs import GroupStatus, VolcanoGroup, VolcanoGroupSpec
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import PODS, ResourceList, amounts
from kubefit.scheduling.text import counted, listed, shown
from kubefit.simulator.admission import gang_keys as keys
from kubefit.simulator.gangs.gang import Enqueued, Gang, in_all_nodes, stated, total_of, whole_number, without_spec
from kubefit.simulator.gangs.membership import Running, charge_of, volcano_group_name
from kubefit.simulator.gangs.operators import operator_group
from kubefit.simulator.gangs.volcano_queue import Queue
from kubefit.simulator.kinds import traits_of

_OVERCOMMIT = 1.2
"""The multiple of the cluster's room up to which Volcano enqueues gangs."""
_QUOTA_PREFIXES = ("count/", "requests.", "limits.")


class VolcanoGang(Gang):
    """The pods of one PodGroup, be it a user's or one that Volcano makes for their owner."""

    system = "Volcano"
    preempts = False

    def read(self) -> None:
        cluster, member = self.server.cluster, self.member
        self.queue = cluster.ledger(Running).queue_of(member)
        self.limits = Queue(self.server, self.queue)
        made = operator_group(member.workload)
        group = cluster.objects.get(VolcanoGroup, volcano_group_name(member) or "", member.namespace)
        if group is None and self.ref.source == "volcano":
            self.lacks(VolcanoGroup, self.ref.name, f"pod group {self.ref.key} is not found")
        self.unknown += () if made else without_spec(group)
        spec = made.spec if made else group.spec if group else self._default_group()
        status = group.status if group else GroupStatus()
        self.minimum, self._succeeded = spec.min_member, status.succeeded
        self._is_enqueued = status.phase not in ("", "Pending")
        self.min_resources.update(amounts(_of_nodes(spec.min_resources)))
        # A controller that makes the group and states no `minResources` takes those of its first pods.
        self._states_resources = bool(self.min_resources) or self.ref.source == "volcano"
        # Below their sum, the tasks' minimums are not checked. A count of finished pods does not say whose they were.
        are_checked = sum(spec.min_task_member.values()) <= self.minimum and not self._succeeded
        self._task_minimums = Counter(spec.min_task_member if are_checked else {})
        self.unmodelled += stated(networkTopology=spec.network_topology, subGroupPolicy=spec.sub_group_policy)

    def _default_group(self) -> VolcanoGroupSpec:
        kind, namespace, name = self.member.workload
        owner = self.server.cluster.objects.get(traits_of(kind).view, name, namespace)
        written = owner.metadata.annotations.get(keys.VOLCANO_MINIMUM) if owner else None
        return VolcanoGroupSpec(min_member=whole_number(written) or 1)

    def counts_already(self) -> int:
        return len(self.running) + self._succeeded

    def has_started(self) -> bool:
        return super().has_started() and not self._lacking_by_task()

    def start_count(self, waiting: Sequence[Pod]) -> list[Pod]:
        """Order the members by priority, and then by their index in their tasks."""
        super().start_count(waiting)
        self.memory.dequeue(self.ref)
        self._tasks_lacking = self._lacking_by_task()
        indexes = {task: count() for task in map(_task_of, waiting)}
        ordered = sorted(waiting, key=lambda pod: (-pod.template.priority, next(indexes[_task_of(pod)])))
        self._needed = ordered[: self.lacking]
        # Pods without requests count as they are, since a later step finds them a node.
        for pod in (pod for pod in ordered if not any(pod.template.requests.values())):
            self.count(pod)
        return [pod for pod in ordered if any(pod.template.requests.values())]

    def count(self, pod: Pod) -> None:
        super().count(pod)
        self._tasks_lacking -= {_task_of(pod): 1}

    @property
    def lacking(self) -> int:
        return max(super().lacking, self._tasks_lacking.total())

    def obstacle(self, waiting: Sequence[Pod]) -> Failure | None:
        if failure := self.missing or self.limits.closed():
            return failure
        for task in self._lacking_by_task() - Counter(map(_task_of, waiting)):
            needs = f"{counted(self._task_minimums[task], 'pod')} of the task {shown(task)}"
            detail = f"Its gang {self.name} needs {needs}, and none is tried while it has fewer."
            message = "Not enough valid pods of each task for gang-scheduling"
            return Failure.before_filters(message, Cause(f"is in a gang that lacks the {needs}", detail))
        placeable = [pod for pod in waiting if any(pod.template.requests.values())]
        return super().obstacle(placeable) or self.limits.overflow(_least(placeable, self.lacking)) or self._unqueued()

    def shortage(self) -> Failure | None:
        """Check that the minimums of all enqueued gangs fit the overcommitted cluster."""
        cluster, wanted = self.server.cluster, Counter() if self._is_enqueued else self._minimum_resources()
        ahead = sum(self._promised().values(), Counter[str]())
        short = [
            name
            for name in +wanted
            if wanted[name] + ahead[name] + in_all_nodes(cluster, cluster.requested_of(name))
            > in_all_nodes(cluster, cluster.allocatable_of(name)) * _OVERCOMMIT
        ]
        if not short:
            return None
        beside = " and those of the gangs ahead of it" if ahead else ""
        limit = f"{_OVERCOMMIT} times the cluster's {listed(short)}"
        detail = f"Volcano does not enqueue {self.name}. With what runs, its minimum{beside} would be over {limit}."
        cause = Cause(f"is not enqueued by Volcano, for want of {listed(short)}", detail)
        return Failure("resource in cluster is overused", (cause,), waits_for_pods=bool(ahead))

    def turned_away(self, pod: Pod) -> Failure | None:
        return self.limits.closed() or self.limits.overflow(charge_of(pod))

    def remember(self, *, started: bool, tried: bool) -> None:
        if self.queue and tried and not started and (minimum := self._minimum_resources()):
            self.memory.enqueue(self.ref, Enqueued(self.queue, minimum, self._needed[0]))

    def too_few(self, have: int) -> str:
        return f"Not enough valid tasks for gang-scheduling, valid: {have}, min: {self.minimum}"

    def rejected(self, waiting: Sequence[Pod], pod: Pod, message: str) -> str:
        running = len(self.running)
        counts = (len(waiting), "Pending"), (running, "Running"), (self.minimum, "minAvailable")
        states = ", ".join(sorted(f"{number} {state}" for number, state in counts if number))
        return (
            f"{self.lacking}/{len(waiting) + running} tasks in gang unschedulable: pod group is not ready, {states}. "
            f"Origin reason is {pod.name}: {message}"
        )

    def _lacking_by_task(self) -> Counter[str]:
        return self._task_minimums - Counter(map(_task_of, self.running)) if self._task_minimums else Counter()

    def _minimum_resources(self) -> Counter[str]:
        """Return what the enqueue step sets aside for the gang. One with running members is past that step."""
        if self.running or not self._needed:
            return Counter()
        return self.min_resources if self._states_resources else total_of(self._needed)

    def _promised(self) -> dict[str, Counter[str]]:
        """Return, by queue, the minimums of the other gangs that are enqueued and still wait."""
        memory, pods_of = self.memory, self.server.pods_of
        gone = [ref for ref, (_, _, pod) in memory.enqueued.items() if pods_of(pod.workload).get(pod.name) is not pod]
        for ref in gone:
            memory.dequeue(ref)
        return memory.promised

    def _unqueued(self) -> Failure | None:
        """Check the minimum against the queue, where other gangs count only for their own minimums."""
        if self._is_enqueued or not (wanted := self._minimum_resources()):
            return None
        held = self.limits.used + self._promised().get(self.queue or "", Counter())
        return self.limits.overflow(wanted, held) and self.limits.overflow(wanted, held - self._elastic())

    def _elastic(self) -> Counter[str]:
        """Return what the queue's gangs hold above their minimums."""
        ledger, elastic = self.server.cluster.ledger(Running), Counter[str]()
        for ref, pods in ledger.members.shared.items():
            pod = next(iter(pods), None)
            if pod and pod.template.spec.scheduler_name == keys.VOLCANO and ledger.queue_of(pod) == self.queue:
                other = VolcanoGang(self.server, self.memory, ref, pod)
                least = other.min_resources if other._states_resources else total_of(islice(pods, other.minimum))
                elastic += total_of(pods) - least
        return elastic


def _of_nodes(resources: ResourceList) -> ResourceList:
    """Leave out the names that only a ResourceQuota knows. Volcano's controllers write them too."""
    return {name: amount for name, amount in resources.items() if not name.startswith(_QUOTA_PREFIXES)}


def _task_of(pod: Pod) -> str:
    return pod.annotations.get(keys.VOLCANO_TASK) or pod.template.labels.get(keys.VOLCANO_TASK, "")


def _least(pods: Sequence[Pod], number: int) -> dict[str, int]:
    """Return, for each resource, the least that any `number` of these pods request."""
    requests = [pod.template.requests for pod in pods]
    names = {name for own in requests for name in own}
    return {name: sum(nsmallest(number, (own.get(name, 0) for own in requests))) for name in names} | {PODS: number}
