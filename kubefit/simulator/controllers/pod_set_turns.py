"""The order in which an operator replaces the pod sets of one object."""

from collections.abc import Iterable

from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.workloads import Workload, scaled
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.api_server.updates import Update
from kubefit.simulator.operators.expansion import ref_of


class Turns:
    """The progress of one object's update, which tells each of its controllers when to act."""

    def __init__(self, server: ApiServer, updates: Iterable[Update]) -> None:
        self._server, updates = server, list(updates)
        self._wanted = [update.workload for update in updates if update.workload.replicas]
        rolled = [update.workload for update in updates if update.restarts]
        self._old = {pod for workload in rolled for pod in server.pods_of(workload.ref).values()}
        groups: dict[int, list[Workload]] = {}
        for workload in rolled:
            owner, pod_set = ref_of(workload).owner, ref_of(workload).pod_set
            if owner.updates_together and pod_set.update == "Rolling" and pod_set.group is not None:
                groups.setdefault(pod_set.group, []).append(workload)
        self._waiting = [groups[index] for index in sorted(groups)]
        """The groups that are replaced whole and have not begun. The last goes first."""
        self._held = {workload.ref for group in self._waiting for workload in group}
        self.by_group = frozenset(self._held)
        self._under_way: list[list[Workload]] = []
        most = rolled[0].spec.strategy.rolling_update.max_unavailable if groups else None
        self._at_once = max(1, scaled(most or 1, len(groups), round_up=False))
        names = {ref_of(workload).pod_set.name for workload in self._wanted}
        self._dropped = {
            update.workload.ref
            for update in updates
            if (pod_set := ref_of(update.workload).pod_set).is_dropped and pod_set.name not in names
        }
        self._placements = -1

    def holds(self, pod_set: ObjectRef) -> bool:
        """Return True if a pod set has to wait. One that its object has dropped stays until the others are up."""
        if pod_set in self._dropped:
            return not self.all_are_up()
        if pod_set in self._held and self._placements != len(self._server.history.placements):
            self._placements = len(self._server.history.placements)
            self._under_way = [group for group in self._under_way if not all(map(self._is_up, group))]
            while self._waiting and len(self._under_way) < self._at_once:
                self._under_way.append(self._waiting.pop())
                self._held.difference_update(workload.ref for workload in self._under_way[-1])
        return pod_set in self._held

    def all_are_up(self) -> bool:
        return all(map(self._is_up, self._wanted))

    def _is_up(self, workload: Workload) -> bool:
        pods = self._server.pods_of(workload.ref).values()
        return sum(bool(pod.node) and pod not in self._old for pod in pods) >= workload.replicas
