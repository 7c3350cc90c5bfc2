"""Hands out the domains that topology-aware scheduling chose, and finds new ones for pods that replace others."""

from collections.abc import Iterable
from typing import Self

from scheduling.cluster import Cluster
from scheduling.objects.base import Labels
from scheduling.objects.pod import PodTemplate
from simulator.kueue.jobs import JobKey, PodSet
from simulator.kueue.topology import Promise, choose_domains, room_for


class Domains:
    """The room that admitted pods are promised, until the scheduler gets them."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._promised: dict[tuple[JobKey, str], tuple[Promise, int]] = {}
        """By pod set, its domains and how many have been handed out."""

    def fork(self, cluster: Cluster) -> Self:
        twin = type(self)(cluster)
        twin._promised = self._promised.copy()
        return twin

    def find(self, pod_set: PodSet, levels: tuple[str, ...], more: Iterable[Promise] = ()) -> tuple[Labels, ...] | int:
        kept = [Promise(promise.template, promise.domains[given:]) for promise, given in self._promised.values()]
        room = room_for(pod_set.template, self._cluster, (*kept, *more))
        return choose_domains(self._cluster.nodes, levels, room, pod_set.size, pod_set.topology)

    def promise(self, key: JobKey, pod_set: str, template: PodTemplate, domains: tuple[Labels, ...]) -> None:
        if domains:
            self._promised[key, pod_set] = Promise(template, domains), 0

    def take(self, key: JobKey, pod_set: str) -> Labels | None:
        """Return the node selector for the set's next pod, or None if it is promised no more."""
        if (key, pod_set) not in self._promised:
            return None
        promise, given = self._promised.pop((key, pod_set))
        if given + 1 < len(promise.domains):
            self._promised[key, pod_set] = promise, given + 1
        return promise.domains[given]

    def forget(self, key: JobKey) -> None:
        self._promised = {name: kept for name, kept in self._promised.items() if name[0] != key}
