"""Checks whether one node has room for a pod, in one of its reservations or outside them."""

from collections.abc import Mapping, Sequence

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework.lazy_nodes import NOBODY, Evicted
from kubefit.scheduling.framework.scorers import MAX_SCORE
from kubefit.scheduling.objects.quantity import CPU, EPHEMERAL_STORAGE, MEMORY, PODS, Amounts
from kubefit.scheduling.plugins.koordinator.amounts import Counts
from kubefit.scheduling.plugins.koordinator.reservation.objects import Reservation
from kubefit.scheduling.plugins.koordinator.reservation.reserve_pods import ActiveReservation, active_among


class NodeRoom:
    """The free resources of one node and its reservations. An evicted pod's go to its reservation, if it has one."""

    def __init__(self, cluster: Cluster, node: int, matching: Sequence[Reservation], evicted: Evicted = NOBODY) -> None:
        """`cluster` has all its reserve pods, each charged only for what remains of it."""
        self._cluster, self._node, self._evicted = cluster, node, evicted
        self.active = active_among(cluster.pods_on[node])
        self._matching = [self.active[match.name] for match in matching if match.name in self.active]
        assigned = {pod for reserved in self.active.values() for pod in reserved.assigned}
        self._freed = Counts.total(pod.template.requests for pod in evicted - assigned)

    def fits_outside(self, requests: Amounts) -> bool:
        return self._fits(requests, self._freed)

    def suits(self, reservation: Reservation, requests: Amounts) -> bool:
        active = self.active.get(reservation.name)
        if active is None or active.allocatable.keys().isdisjoint(requests):
            return False
        freed_inside = Counts.total(pod.template.requests for pod in self._evicted.intersection(active.assigned))
        # A matching reservation counts whole, and its pods do not. That differs from the cluster's own count only by
        # what they take beyond it.
        overflow = Counts.total(reserved.allocated - reserved.allocatable for reserved in self._matching)
        if not self._fits(requests, Counts.total((self._freed, freed_inside, active.remaining, overflow))):
            return False
        left = active.allocatable - (active.allocated - freed_inside)
        return not reservation.restricted or all(requests.get(name, 0) <= count for name, count in left.items())

    def _fits(self, requests: Amounts, given_back: Mapping[str, int]) -> bool:
        if self._free(PODS) + len(self._matching) + len(self._evicted) < 1:
            return False
        asked = dict.fromkeys((CPU, MEMORY, EPHEMERAL_STORAGE), 0) | requests
        return not any(asked.values()) or all(
            count <= self._free(name) + given_back.get(name, 0) for name, count in asked.items()
        )

    def _free(self, resource: str) -> int:
        cluster = self._cluster
        return int(cluster.allocatable_of(resource)[self._node] - cluster.requested_of(resource)[self._node])


def fill(active: ActiveReservation, requests: Amounts) -> int:
    """Return how full the pod would leave the reservation, from 0 to 100. A resource that overflows counts as 0."""
    after = active.allocated + requests
    terms = [
        MAX_SCORE * after.get(name, 0) // capacity if after.get(name, 0) <= capacity else 0
        for name, capacity in active.allocatable.items()
        if capacity
    ]
    return sum(terms) // len(terms) if terms else 0
