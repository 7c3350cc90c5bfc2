"""The control plane: controllers and the scheduler, run against one another until nothing more happens.

It owns the state of a run. Questions read `cluster` and `history`, and change them only through its methods.
"""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from random import Random
from typing import Self

from msgspec.structs import replace as changed

from kubefit.scheduling import kernels
from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.framework.scheduler import Scheduler
from kubefit.scheduling.objects.base import ApiObject, ObjectRef
from kubefit.scheduling.objects.node import Taint
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.volumes import PersistentVolumeClaim
from kubefit.scheduling.text import agreeing, counted
from kubefit.simulator.admission.validation import Submission
from kubefit.simulator.api_server.applying import apply_apps
from kubefit.simulator.control_plane.arrival import daemons_first, in_arrival_order
from kubefit.simulator.control_plane.attempts import Attempt
from kubefit.simulator.control_plane.kueue import Kueue
from kubefit.simulator.control_plane.placer import Placer, Progress
from kubefit.simulator.control_plane.resizing import resize_on_node, without_placement_rules
from kubefit.simulator.control_plane.settings import Settings, names_of
from kubefit.simulator.controllers import controller_for
from kubefit.simulator.controllers.controller import Controller, ReconcileMode
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.node_groups import NodeObject, add_objects
from kubefit.simulator.node_groups.assumed import ASSUMED
from kubefit.simulator.snapshot import Snapshot

__all__ = ["Attempt", "ControlPlane", "Progress", "Settings", "names_of"]

_workload_of = attrgetter("workload")


class ControlPlane(Placer):
    """One run's API server, controllers and scheduler, on its own copy of a snapshot."""

    def __init__(
        self,
        snapshot: Snapshot,
        settings: Settings,
        progress: Progress | None = None,
        scheduler: Callable[..., Scheduler] = Scheduler,
        *,
        assumes_room: bool = False,
    ) -> None:
        """With `assumes_room`, the nodes are yet to be chosen, so Kueue takes every topology to have room."""
        super().__init__(snapshot, settings, progress, scheduler, assumes_room)
        self._assumes_room = assumes_room
        self._random = Random(f"arrival {settings.seed}")
        self._group_random = Random(f"copies {settings.seed}")

    def fork(self) -> Self:
        twin = super().fork()
        twin._random, twin._group_random = copy.copy(self._random), copy.copy(self._group_random)
        vars(twin).pop("_kubelet", None)
        return twin

    def apply(self, objects: Iterable[ApiObject], submissions: Sequence[Submission] = ()) -> None:
        """Store objects other than pods, as `kubectl apply` does. Their controllers act when they are `run`."""
        applied = list(objects)
        if submissions:
            apply_apps(self.server, applied, submissions)
        else:
            self.server.apply(applied)
        if self.kueue:
            self.kueue.notice(applied)
        else:
            self.kueue = Kueue.of(self.server, assumes_room=self._assumes_room, settled=self.settled)

    def register(self, objects: Sequence[NodeObject]) -> None:
        """Store objects that no user applies: new nodes, what describes them, and records for plugins."""
        add_objects(self.cluster, objects)
        for pod in objects:
            if isinstance(pod, Pod):
                self.server.members.edit(pod.workload)[pod.name] = pod

    def register_absent(self, objects: Sequence[NodeObject]) -> None:
        """Store nodes that will `join` later, without their pods. Storing each as it joins would be far slower."""
        known = len(self.cluster.nodes)
        self.register([item for item in objects if not isinstance(item, Pod)])
        self.remove_nodes(range(known, len(self.cluster.nodes)))

    def join(self, nodes: Iterable[int], pods: Sequence[Pod]) -> None:
        """Let absent nodes join, with the pods that come with them."""
        for node in nodes:
            self.cluster.restore_node(node)
        self.register(pods)
        self.server.departures += 1  # A new node may help a pending pod, as a departure does.

    def remove_nodes(self, nodes: Iterable[int]) -> list[Pod]:
        """Delete nodes with their pods, and return those pods."""
        removed = [pod for node in nodes for pod in self.cluster.remove_node(node)]
        for pod in removed:
            # Without its node it counts as no departure. No room was freed, so pods that wait for room need no new try.
            self.server.forget(changed(pod, node=""))
        return removed

    def close_nodes(self, nodes: Sequence[int], taints: Sequence[Taint], evicted: list[Pod], *, down: bool) -> None:
        """Taint nodes, and delete these pods from them. With `down`, no pod can start there."""
        self.cluster.taint_nodes(nodes, taints, down=down)
        self.evict(evicted)

    def evict(self, pods: Iterable[Pod]) -> None:
        """Delete pods from nodes that are closed."""
        for pod in pods:
            self.cluster.remove_pod(pod)
            self.server.forget(changed(pod, node=""))  # As in `remove_nodes`, this is no departure.

    def resize_refusal(self, current: Pod, new: Pod) -> Failure | None:
        """Return why admission, a ResourceQuota or the pod's queue does not allow its new size."""
        refusal = self.server.resize_refusal(current, new)
        return refusal or (self.kueue.growth_refusal(current, new) if self.kueue else None)

    def resize_in_place(self, current: Pod, new: Pod, *, has_new_rules: bool) -> bool:
        """Give a pod its new size on its node, if there is room. With `has_new_rules`, the node must meet those too."""
        outcome = resize_on_node(
            self.server, self.scheduler if has_new_rules else self._kubelet, current, new, has_new_rules
        )
        if outcome:
            self._audit(outcome.pod)
            self._record(outcome)
            if self.kueue:
                self.kueue.resized(current, new)
        return outcome is not None

    def resize_by_moving(self, current: Pod, new: Pod) -> Failure | None:
        """Replace a pod with one of the new size, wherever that fits. If it fits nowhere, the old one stays."""
        server, cluster = self.server, self.cluster
        node = cluster.nodes.position.get(current.node)
        claims = [cluster.objects.get(PersistentVolumeClaim, name, new.namespace) for name in new.claim_names]
        if node is not None:
            cluster.remove_pod(current)
        server.swap(current, new)
        server.prepare_volumes(new)
        held_quota = self.kueue and self.kueue.move(new)
        self.schedule(new.workload, [new])
        if self.pods_of(new.workload)[new.name].node:
            if self.kueue and held_quota:
                self.kueue.resized(current, new)
            return None
        server.swap(new, current)
        if self.kueue:
            self.kueue.stay(current)
        for claim in filter(None, claims):
            cluster.put(claim)
        if node is not None:
            cluster.add_pod(current, node)
        return attempt.failure if (attempt := self.attempts.last(new)) else None

    def expect_copies(self, sizes: Mapping[ObjectRef, int]) -> None:
        """From now on, take each so many pods of a workload as those of a new object, which is queued by itself."""
        if self.kueue:
            self.kueue.roster.expect_copies(sizes)

    def place(self, pods: list[Pod]) -> list[Attempt]:
        """Schedule these pods, which the API server has, and no others. Return the attempts of those left unplaced."""
        if len(workloads := {pod.workload for pod in pods}) == 1:
            self.schedule(workloads.pop(), pods)
        else:
            arrived = in_arrival_order(pods, self.settings.order, self.cluster, self._group_random)
            waiting = self.scheduler.in_queue_order(arrived)
            self._announce(waiting)
            while waiting:  # A pod may have an affinity for one that comes after it.
                for pod in waiting:
                    self.schedule(pod.workload, [pod])
                left = [now for pod in waiting if not (now := self.pods_of(pod.workload)[pod.name]).node]
                waiting = left if len(left) < len(waiting) else []
        attempts = map(self.attempts.last, pods) if self.attempts else ()
        return [last for last in attempts if last and self.attempts.is_current(last)]

    def place_all_or_none(self, pods: list[Pod], set_size: int | None = None) -> list[Attempt]:
        """Schedule a set of pods, and delete them all, with what they took, unless every one gets a node.

        Nothing is preempted for them. With `set_size`, they are interchangeable sets of that many, and the whole
        sets stay. Return the attempts of the pods that found no node.
        """
        placements, first, set_size = self.history.placements, len(self.history.placements), set_size or len(pods)
        may_preempt, self.may_preempt = self.may_preempt, False
        failed = self.place(pods)
        self.may_preempt = may_preempt
        kept = len(placements) - (len(placements) - first) % max(set_size, 1)
        if kept - first < len(pods):
            for outcome in reversed(placements[kept:]):
                self.server.unbind(outcome)
            del placements[kept:]
            for attempt in failed:
                self.server.delete(attempt.pod)
            self._announce(())
        return failed

    def keep_last_placements(self, stands: Callable[[Pod], bool]) -> None:
        """Shorten the history to each pod's last placement, if its node is still there and it `stands`.

        Call it after the last step, since retries go by the length of the history.
        """
        cluster, last = self.cluster, {outcome.pod.key: outcome for outcome in self.history.placements}
        self.history.placements[:] = [
            own for own in last.values() if cluster.present[cluster.nodes.position[own.pod.node]] and stands(own.pod)
        ]

    def settle(self) -> None:
        """Create the pods that workloads lack, and schedule pending pods. Nothing is deleted."""
        server, snapshot = self.server, self.server.snapshot
        dumped = {ref.namespace for ref in server.members.shared}
        server.quotas.trust_status(dumped.__contains__)
        controllers = [controller_for(server, workload, ReconcileMode.FILL) for workload in snapshot.may_lack_pods]
        given = (workload.ref for workload in snapshot.may_lack_pods if ASSUMED not in workload.metadata.annotations)
        before = {ref: len(server.pods_of(ref)) for ref in given}
        self.run(controllers, snapshot.state.pending)
        if self.kueue:
            self.kueue.settle()
        # Where the dump has no pods, a quota's status speaks of the very pods that were just made.
        server.quotas.trust_status(lambda namespace: namespace not in dumped)
        created = sum(max(0, self._count_due(ref) - count) for ref, count in before.items()) - len(server.suspended)
        if created > 0:
            were = agreeing(created, "was", "were")
            message = f"Workloads in the snapshot lacked {counted(created, 'pod')}, which {were} created first."
            server.history.warn("snapshot", message)
        for workload, failure in server.refused.items():
            server.history.warn(workload, f"Some of its pods could not be created: {failure.message}")
        server.refused.clear()
        self.settled, self._audited = True, {}

    def run(self, controllers: Sequence[Controller], waiting: Iterable[Pod] = ()) -> None:
        """Schedule `waiting` and the controllers' pods, and try again those that later events may have helped."""
        by_ref = {controller.ref: controller for controller in controllers}
        queue = list(waiting)
        ahead = len(queue) + sum(controller.lacking() for controller in controllers)
        self._expected, self._audited = self.tried + ahead, {}
        kernels.expect(ahead, len(self.server.cluster.nodes))
        if self.kueue:
            self.kueue.roster.expect({controller.ref: controller.desired for controller in controllers})
        while True:
            before = self._events()
            queue += [pod for controller in controllers for pod in controller.reconcile()]
            self._work_through(queue, by_ref)
            queue, self._successors = self._successors + self.attempts.worth_retrying(), []
            if not queue and self._events() == before:
                return

    @cached_property
    def _kubelet(self) -> Scheduler:
        return Scheduler(self.cluster, without_placement_rules(self.settings.profiles), self.settings.seed)

    def _count_due(self, workload: ObjectRef) -> int:
        """Count a workload's pods, without those that a DaemonSet has only because nodes were added."""
        pods = self.pods_of(workload).values()
        if not traits_of(workload.kind).one_per_node:
            return len(pods)
        return sum(not (node := pod.node or pod.only_node) or node in self.snapshot.nodes for pod in pods)

    def _events(self) -> int:
        return len(self.server.history.placements) + self.server.departures

    def _work_through(self, queue: list[Pod], controllers: dict[ObjectRef, Controller]) -> None:
        queue = self.scheduler.in_queue_order(in_arrival_order(queue, self.settings.order, self.cluster, self._random))
        if not self.settled:  # A node has its DaemonSet pods before it is ready for others, whatever their priority.
            queue = daemons_first(queue)
        schedule = self.schedule if self._announce(queue) else self.schedule_singly
        runs = [(workload, list(run)) for workload, run in groupby(queue, _workload_of)]
        last_run = dict(runs)
        for workload, pods in runs:
            schedule(workload, pods)
            if pods is last_run[workload] and workload in controllers and controllers[workload].works_in_steps:
                self._follow_up(controllers[workload])
        self._announce(())

    def _follow_up(self, controller: Controller) -> None:
        """Advance a rollout or an ordered StatefulSet as far as it goes, before the next workload's turn."""
        while True:
            before = self._events()
            created = controller.reconcile()
            # Retrying a whole surge at each deletion would be quadratic.
            for pod in self.attempts.oldest_worth_retrying(controller.ref):
                self.schedule(controller.ref, (pod,))
            if created:
                self.schedule(controller.ref, created)
            if self._events() == before and (pods := self.attempts.worth_retrying(controller.ref)):
                self.schedule(controller.ref, pods)
            if self._events() == before:
                return
