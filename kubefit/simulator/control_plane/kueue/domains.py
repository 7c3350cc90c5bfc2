"""Hands out the domains that topology-aware scheduling chose, and finds new ones for pods that replace others."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from kubefit.scheduling.arrays import Ints
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.objects.base import Labels
from kubefit.scheduling.objects.pod import PodTemplate
from kubefit.simulator.kueue.jobs import JobKey, PodSet
from kubefit.simulator.kueue.topology import Promise, add_requests, choose_domains, room_for, seat


class _Kept(NamedTuple):
    """The room that is kept for one pod set."""

    promise: Promise
    seats: list[int]
    """For each pod, the node whose room it is taken to need."""
    given: int = 0
    """How many of its domains have been handed out."""


class Domains:
    """The room that admitted pods are promised, until the scheduler gets them."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._promised: dict[tuple[JobKey, str], _Kept] = {}

    def fork(self, cluster: Cluster) -> Self:
        twin = type(self)(cluster)
        twin._promised = self._promised.copy()
        return twin

    def find(self, pod_set: PodSet, levels: tuple[str, ...], more: Iterable[Promise] = ()) -> tuple[Labels, ...] | int:
        requested = self._requested()
        for promise in more:
            seat(promise, self._cluster, requested)
        room = room_for(pod_set.template, self._cluster, requested)
        return choose_domains(self._cluster.nodes, levels, room, pod_set.size, pod_set.topology)

    def promise(self, key: JobKey, pod_set: str, template: PodTemplate, domains: tuple[Labels, ...]) -> None:
        if domains:
            promise = Promise(template, domains)
            self._promised[key, pod_set] = _Kept(promise, seat(promise, self._cluster, self._requested()))

    def take(self, key: JobKey, pod_set: str) -> Labels | None:
        """Return the node selector for the set's next pod, or None if it is promised no more."""
        if (key, pod_set) not in self._promised:
            return None
        promise, seats, given = self._promised.pop((key, pod_set))
        if given + 1 < len(promise.domains):
            self._promised[key, pod_set] = _Kept(promise, seats, given + 1)
        return promise.domains[given]

    def forget(self, key: JobKey) -> None:
        self._promised = {name: kept for name, kept in self._promised.items() if name[0] != key}

    def _requested(self) -> Ints:
        """Return a copy of what is requested on each node, with what is promised."""
        requested = self._cluster.requested.copy()
        for promise, seats, given in self._promised.values():
            add_requests(promise.template, seats[given:], self._cluster, requested)
        return requested
