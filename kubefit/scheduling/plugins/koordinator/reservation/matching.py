"""Finds the reservations that a pod may use."""

import copy
from functools import lru_cache
from typing import Self

from kubefit.scheduling.cluster import Cluster, Ledger
from kubefit.scheduling.framework import Cycle
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.koordinator import annotations, names
from kubefit.scheduling.plugins.koordinator.annotations import Unreadable
from kubefit.scheduling.plugins.koordinator.reservation.objects import Reservation, ReservationAffinity
from kubefit.scheduling.plugins.koordinator.reservation.reserve_pods import is_available, reservation_of


class Available(Ledger):
    """A ledger of the reserve pods of available reservations, each with its node."""

    def __init__(self, cluster: Cluster) -> None:
        self.nodes = {pod: node for pod, node in cluster.bound_pods() if pod.placeholder and is_available(pod)}

    def add_pod(self, pod: Pod, node: int) -> None:
        if pod.placeholder and is_available(pod):
            self.nodes = self.nodes | {pod: node}

    def remove_pod(self, pod: Pod, node: int) -> None:
        if pod in self.nodes:
            self.nodes = {other: place for other, place in self.nodes.items() if other is not pod}

    def fork(self) -> Self:
        return copy.copy(self)


def available_in(cluster: Cluster) -> dict[Pod, int]:
    return cluster.ledger(Available).nodes if cluster.objects.has(Reservation) else {}


def affinity_of(pod: Pod) -> ReservationAffinity | Unreadable | None:
    text = None if pod.placeholder else pod.annotations.get(names.RESERVATION_AFFINITY)
    return _affinity(text) if text else None


@lru_cache(maxsize=1024)
def _affinity(text: str) -> ReservationAffinity | Unreadable:
    return annotations.read(text, ReservationAffinity, ReservationAffinity())


def matching_reserve_pods(cluster: Cluster, pod: Pod) -> dict[Pod, int]:
    """Return the reserve pods that `pod` may use, with their nodes. A reservation never uses another."""
    affinity = affinity_of(pod)
    if pod.placeholder or isinstance(affinity, Unreadable):
        return {}
    return {
        reserve_pod: node
        for reserve_pod, node in available_in(cluster).items()
        if _is_open_to(reservation := reservation_of(cluster, reserve_pod), pod)
        if affinity is None or affinity.matches(reservation, cluster.nodes[node].labels)
    }


def _is_open_to(reservation: Reservation, pod: Pod) -> bool:
    spec = reservation.spec
    closed = spec.unschedulable or reservation.metadata.deletion_timestamp
    return not closed and any(owner.matches(pod) for owner in spec.owners)


def tells_replicas_apart(cluster: Cluster, pod: Pod) -> bool:
    """Return whether some reservation is for one pod of this namespace, by name or uid."""
    owners = (owner.object for held in available_in(cluster) for owner in reservation_of(cluster, held).spec.owners)
    return any(owner and (owner.name or owner.uid) and owner.namespace in ("", pod.namespace) for owner in owners)


class Matches:
    """The cycle state with the reservations that the pod may use. It is empty without the Reservation plugin."""

    def __init__(self, cycle: Cycle) -> None:
        self._cluster = cycle.real
        enabled = names.RESERVATION in cycle.profile.plugins
        self.demanded = enabled and affinity_of(cycle.pod) is not None
        """Whether the pod must have a reservation."""
        found = matching_reserve_pods(cycle.real, cycle.pod) if enabled and cycle.cluster is not cycle.real else {}
        self._pods: dict[int, list[Pod]] = {}
        for pod in sorted(found, key=lambda match: match.name):
            self._pods.setdefault(found[pod], []).append(pod)
        self.nodes = list(self._pods)
        """The nodes that had a match when the cycle began."""

    def on(self, node: int) -> list[Reservation]:
        """Return the node's matching reservations in name order, without those that replicas have used up."""
        if node not in self._pods:
            return []
        return [reservation_of(self._cluster, pod) for pod in self._pods[node] if pod in self._cluster.pods_on[node]]
