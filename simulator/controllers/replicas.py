"""Workloads whose pods are interchangeable: Deployments, ReplicaSets, ReplicationControllers and Jobs."""

from collections import Counter, deque

from scheduling.framework.preemption import NOT_STARTED
from scheduling.objects.pod import Pod
from scheduling.objects.workloads import Workload, scaled
from simulator.api_server import ApiServer
from simulator.controllers.controller import ReconcileMode, WorkloadController
from simulator.kinds import traits_of


class ReplicaController(WorkloadController):
    """The controller that scales and rolls out a workload whose pods are interchangeable."""

    def __init__(self, server: ApiServer, workload: Workload, mode: ReconcileMode) -> None:
        super().__init__(server, workload, mode)
        self._current = len(self.counted())
        self._waiting: deque[str] = deque()
        self._surge, self._unavailable = _rollout_room(workload, len(self.outdated))
        if mode is ReconcileMode.ROLL and workload.spec.paused:
            server.history.warn(self.ref, "It is paused. The answer is for when it is resumed.")
        if self.outdated:
            pods = server.pods_of(self.ref)
            # Last to go first: a dict gives up its last key at once, but its first ever more slowly.
            going = _first_to_go([pods[name] for name in self.outdated])
            self.outdated = dict.fromkeys(pod.name for pod in reversed(going))

    def reconcile(self) -> list[Pod]:
        if self.mode is ReconcileMode.SCALE and self._current > self.desired:
            for pod in _first_to_go(self.counted())[: self._current - self.desired]:
                self.delete(pod.name)
            self._current = self.desired
        created = self._grow()
        if self.outdated:
            self._retire()
            created += self._grow()
        return created

    def _grow(self) -> list[Pod]:
        room = self.desired + self._surge - len(self.outdated) if self.outdated else self.desired
        lacking = min(self.desired, room) - self._current
        if lacking <= 0:
            return []
        created = self.server.create_replicas(self.workload, self.replica, lacking)
        self._current += len(created)
        if self.outdated:
            self._waiting += [pod.name for pod in created]
        self.note_peak()
        return created

    def _retire(self) -> None:
        """Delete as many old pods as maxUnavailable allows, counting new ones only once they have a node."""
        allowance = len(self.outdated) + self._current - (self.desired - self._unavailable)
        # They mostly get their nodes in order, so all are looked at only when the rollout would otherwise stop.
        while self._waiting and not self.is_waiting(self._waiting[0]):
            self._waiting.popleft()
        if len(self._waiting) >= allowance:
            self._waiting = deque(filter(self.is_waiting, self._waiting))
        for _ in range(min(allowance - len(self._waiting), len(self.outdated))):
            self.delete(self.outdated.popitem()[0])


def _rollout_room(workload: Workload, existing: int) -> tuple[int, int]:
    """Return maxSurge and maxUnavailable. Kinds with no strategy have their pods replaced one at a time."""
    if not traits_of(workload.kind).owns_replica_sets:
        return 0, 1
    strategy, replicas = workload.spec.strategy, workload.replicas
    if strategy.type == "Recreate":
        return -replicas, replicas + existing
    written = strategy.rolling_update
    surge = scaled("25%" if written.max_surge is None else written.max_surge, replicas, round_up=True)
    unavailable = scaled(
        "25%" if written.max_unavailable is None else written.max_unavailable, replicas, round_up=False
    )
    return (surge, unavailable) if surge or unavailable else (0, 1)


def _first_to_go(pods: list[Pod]) -> list[Pod]:
    """Sort pods in a ReplicaSet's order of deletion: unbound first, then on crowded nodes, then newest."""
    newest_first = sorted(pods, key=lambda pod: pod.start_time or NOT_STARTED)[::-1]
    crowd = Counter(pod.node for pod in pods)
    return sorted(newest_first, key=lambda pod: (bool(pod.node), -crowd[pod.node]))
