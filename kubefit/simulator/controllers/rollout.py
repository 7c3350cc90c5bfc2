"""A Deployment's rollout: the steps by which it moves its count from the old ReplicaSets to the new one."""

from collections.abc import Callable
from functools import cache, partial

from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.pod_sets import pod_set_of
from kubefit.scheduling.objects.workloads import Workload, scaled
from kubefit.simulator.controllers.controller import WorkloadController
from kubefit.simulator.controllers.replica_set import PodSet
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.replica_template import revision_of


class Rollout:
    """The ReplicaSets of a workload that has pods of more than its present template."""

    def __init__(self, controller: WorkloadController, new: PodSet, *, is_held: bool) -> None:
        """While it `is_held`, there is no new ReplicaSet or it may not grow, so the workload is only scaled."""
        self._controller, self._new, self._is_held = controller, new, is_held
        server, workload = controller.server, controller.workload
        by_revision: dict[str | None, list[Pod]] = {}
        pods = server.pods_of(controller.ref)
        for pod in sorted((pods[name] for name in controller.outdated), key=lambda pod: pod.start_time or "~"):
            by_revision.setdefault(revision_of(pod), []).append(pod)
        if not by_revision:  # The latest ReplicaSet is scaled, although it has no pods.
            by_revision[[*controller.update.old_templates][-1]] = []
        self._old = [PodSet(controller, own, self._creator(revision)) for revision, own in by_revision.items()]
        """The oldest comes first."""
        self._surge, self._unavailable = _room(workload, controller.desired)
        self._placements = self._preemptions = -1
        live = server.snapshot.owners.workloads.get(controller.ref)
        before = live.replicas if live else len(pods)
        if len(self._old) == 1 and not new.names:
            self._old[0].wanted = before if live else self._old[0].wanted
        if traits_of(workload.kind).owns_replica_sets and controller.desired != before:
            self._scale(before)

    def step(self, *, had_unattached: bool) -> list[Pod]:
        """Go as far as is possible without waiting for a pod, and return the pods created."""
        controller, new, desired = self._controller, self._new, self._controller.desired
        if had_unattached:  # A pod that waited for its disk can start with no new placement.
            self._placements = -1
        self._look_at_pods()
        created = [pod for old in self._old for pod in old.sync()]
        for _ in range(0 if self._is_held else 2):
            old = sum(old.wanted for old in self._old)
            new.wanted = min(desired, max(new.wanted, desired + self._surge - old) if old else desired)
            created += new.sync()
            controller.record_peak()
            self._retire(old + new.wanted)
        return created + new.sync()

    def _retire(self, total: int) -> None:
        """Scale the old ReplicaSets down as far as maxUnavailable allows, their unavailable pods first."""
        new, least = self._new, self._controller.desired - self._unavailable
        allowance = total - least - (new.wanted - new.available)
        turns, pod_set = self._controller.turns, pod_set_of(self._controller.ref)
        if allowance <= 0 or (turns and pod_set and pod_set.update == "BlueGreen" and not turns.all_are_up()):
            return
        for old in self._old:
            unhealthy = min(allowance, old.wanted - old.available)
            old.wanted, allowance = old.wanted - unhealthy, allowance - unhealthy
        spare = new.available + sum(old.available for old in self._old) - least
        for old in self._old:
            healthy = max(0, min(old.wanted, spare))
            old.wanted, spare = old.wanted - healthy, spare - healthy
            if len(old.names) > old.wanted:
                old.sync()

    def _scale(self, before: int) -> None:
        """Spread a change of count over the ReplicaSets that have pods, in proportion. That precedes the rollout."""
        workload, desired = self._controller.workload, self._controller.desired
        active = [own for own in (*self._old, self._new) if own.wanted] or self._old
        if workload.spec.strategy.type == "Recreate" and not self._is_held:
            return
        if len(active) == 1:
            active[0].wanted = desired
        elif active:
            allowed, total = desired and desired + self._surge, sum(own.wanted for own in active)
            allowed_before, left = before + _room(workload, before)[0], allowed - total
            active = sorted(reversed(active) if left > 0 else active, key=lambda own: -own.wanted)
            for own in active:
                share = int(own.wanted * allowed / max(allowed_before, 1) + 0.5) - own.wanted
                share = min(share, left) if allowed > total else max(share, left)
                own.wanted, left = own.wanted + share, left - share
            active[0].wanted = max(0, active[0].wanted + left)

    def _look_at_pods(self) -> None:
        """Find out which pods have become available, or been preempted, since the last step."""
        controller, history = self._controller, self._controller.server.history
        for own in (*self._old, self._new):
            if 0 <= self._preemptions < len(history.preemptions):
                victims = (preemption.victim for preemption in history.preemptions[self._preemptions :])
                own.starting.update(
                    pod.name for pod in victims if pod.workload == controller.ref and pod.name in own.names
                )
            candidates: set[str] | list[str] = own.starting
            # Going through all of a large surge for each pod that leaves would be quadratic.
            if self._placements >= 0 and len(history.placements) - self._placements < len(own.starting):
                candidates = [outcome.pod.name for outcome in history.placements[self._placements :]]
            own.starting.difference_update([name for name in candidates if controller.is_available(name)])
        self._placements = len(history.placements)
        self._preemptions = len(history.preemptions)

    def _creator(self, revision: str | None) -> Callable[[int], list[Pod]]:
        controller = self._controller
        old_replica = cache(partial(WorkloadController.old_replica, controller))

        def create(count: int) -> list[Pod]:
            replica = old_replica(revision)
            pods = controller.server.create_replicas(controller.workload, replica, count) if replica else []
            controller.outdated.update(dict.fromkeys(pod.name for pod in pods))
            return pods

        return create


def _room(workload: Workload, replicas: int) -> tuple[int, int]:
    """Return maxSurge and maxUnavailable. A kind with no strategy is restarted one pod at a time."""
    if not traits_of(workload.kind).owns_replica_sets and not pod_set_of(workload.ref):
        return 0, 1
    strategy = workload.spec.strategy
    if strategy.type == "Recreate":
        return -replicas, 2**31
    written = strategy.rolling_update
    surge = scaled("25%" if written.max_surge is None else written.max_surge, replicas, round_up=True)
    unavailable = scaled(
        "25%" if written.max_unavailable is None else written.max_unavailable, replicas, round_up=False
    )
    return (surge, min(unavailable, replicas)) if surge or unavailable else (0, min(1, replicas))
