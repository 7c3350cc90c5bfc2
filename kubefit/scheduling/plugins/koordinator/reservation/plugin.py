"""Gives what a reservation holds to its owners, and schedules the reservations that have no node yet."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from kubefit.scheduling.arrays import Ints, Mask
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework import Binding, Cause, Cycle, Filter, FixedFilter, Plugin, Rejection, Scorer
from kubefit.scheduling.framework.devices import ClusterLoading, Detection, InputChecks, PodLifecycle, VendorReport
from kubefit.scheduling.framework.lazy_nodes import NOBODY, Evicted, LazyFilter, LazyScorer
from kubefit.scheduling.framework.scorers import by_highest
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects import devices
from kubefit.scheduling.objects.kinds import KindSpec
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.koordinator import annotations, detection, drawing, names, unsupported
from kubefit.scheduling.plugins.koordinator.amounts import as_quantities
from kubefit.scheduling.plugins.koordinator.annotations import Unreadable
from kubefit.scheduling.plugins.koordinator.reservation.matching import (
    Matches,
    affinity_of,
    available_in,
    matching_reserve_pods,
    tells_replicas_apart,
)
from kubefit.scheduling.plugins.koordinator.reservation.nomination import Nominees
from kubefit.scheduling.plugins.koordinator.reservation.objects import Reservation
from kubefit.scheduling.plugins.koordinator.reservation.reserve_pods import (
    Assignment,
    active_among,
    is_available,
    is_reserve_pod,
    overdue,
    reservation_of,
    reserve_pods,
)
from kubefit.scheduling.plugins.koordinator.reservation.room import NodeRoom, fill

_FIRST_IN_ORDER = 1000
"""The raw score of the node that has the lowest order label."""

_NO_MATCH = Rejection.final(
    "node(s) no reservations match reservation affinity",
    Cause(
        "finds no reservation that it may use",
        "Each pod demands a reservation. It must be an owner of an available one that its affinity selects.",
    ),
)
_NONE_SUITS = Rejection.curable(
    "node(s) no reservation(s) to meet the requirements",
    Cause("finds its reservations too full", "Each pod demands a reservation, and those it may use lack the room."),
)
_VICTIMS_FREE_TOO_LITTLE = Rejection.final("node(s) preemption failed due to insufficient resources")
_OTHER_NODE = Rejection.final(
    "node(s) didn't match the nodeName specified by reservation",
    Cause("is pinned to one node", "Its template names a node, so no other will do."),
)
_POLICY_CONFLICT = Rejection.final(
    "node(s) reservation allocate policy conflict",
    Cause(
        "clashes with another reservation's allocatePolicy",
        "A reservation with no allocatePolicy cannot share a node with one that has a policy.",
    ),
)


class ReservationPlugin(Plugin, VendorReport, Detection, InputChecks, PodLifecycle, ClusterLoading):
    """Koordinator's Reservation plugin."""

    name = names.RESERVATION
    kinds = (KindSpec(Reservation, names.API_VERSION, "reservations", custom=True), *detection.KINDS)
    reads_annotations = (names.RESERVATION_AFFINITY, names.RESERVATION_ALLOCATED)
    reads_annotation_keys = (names.ANY_KEY,)
    writes = (names.RESERVATION_ALLOCATED,)
    allocates_cpu_and_memory = True
    waits_for_pods = True

    def transform(self, cluster: Cluster, pod: Pod) -> Cluster | None:
        """Return a fork without the reservations that the pod may use, which every plugin then sees."""
        matching = matching_reserve_pods(cluster, pod)
        if not matching:
            return None
        view = cluster.fork()
        for reserve_pod in matching:
            view.remove_pod(reserve_pod)
        return view

    def applies(self, cycle: Cycle) -> bool:
        if tells_replicas_apart(cycle.real, cycle.pod):
            cycle.reusable = False
        return cycle.real.objects.has(Reservation) or affinity_of(cycle.pod) is not None

    def pre_filter(self, cycle: Cycle) -> Rejection | Filter | None:
        affinity = affinity_of(cycle.pod)
        if affinity is None:
            return None
        if isinstance(affinity, Unreadable):
            return affinity.rejection(names.RESERVATION_AFFINITY, "invalid ReservationAffinity annotation")
        matches = cycle.state(Matches)
        if not matches.nodes:
            return _NO_MATCH
        return LazyFilter(cycle.real, _unmatched(cycle), lambda node, _: None if matches.on(node) else _NO_MATCH)

    def filter(self, cycle: Cycle) -> Filter | None:
        if is_reserve_pod(cycle.pod):
            return _filter_for_reservation(cycle.real, reservation_of(cycle.real, cycle.pod))
        cluster, requests, matches = cycle.real, cycle.template.requests, cycle.state(Matches)

        def verdict(node: int, evicted: Evicted) -> Rejection | None:
            matching = matches.on(node)
            if matches.demanded:
                room = NodeRoom(cluster, node, matching, evicted)
                suits = any(room.suits(match, requests) for match in matching)
                return None if suits else _NONE_SUITS if matching else _NO_MATCH
            if matching or not evicted:
                return None
            # What a victim frees inside someone else's reservation is no use to this pod.
            room = NodeRoom(cluster, node, (), evicted)
            return _VICTIMS_FREE_TOO_LITTLE if room.active and not room.fits_outside(requests) else None

        rejected = cluster.nodes.nowhere()
        if matches.demanded:
            rejected = _unmatched(cycle)
            rejected[[node for node in matches.nodes if verdict(node, NOBODY)]] = True
        return LazyFilter(cluster, rejected, verdict)

    def score(self, cycle: Cycle) -> Scorer | int:
        matches, node_names = cycle.state(Matches), cycle.real.nodes.names
        if not matches.nodes:
            return 0
        nominees, requests = cycle.state(Nominees), cycle.template.requests
        in_order = sorted(
            (match.order, node_names[node], node, match.name)
            for node in matches.nodes
            for match in matches.on(node)
            if match.order
        )

        def score_of(node: int) -> int:
            nominee = nominees.on(node)
            return fill(nominee, requests) if nominee else 0

        def normalize(raw: Ints, feasible: Mask) -> Ints:
            for _, _, node, name in in_order:
                if feasible[node] and any(match.name == name for match in matches.on(node)):
                    raw = raw.copy()
                    raw[node] = _FIRST_IN_ORDER
                    break
            return by_highest(raw, feasible)

        return LazyScorer(np.zeros(len(node_names), dtype=np.int64), ~_unmatched(cycle), score_of, normalize)

    def reserve(self, cycle: Cycle, binding: Binding) -> None:
        if nominee := cycle.state(Nominees).on(binding.node):
            binding.annotations[names.RESERVATION_ALLOCATED] = annotations.written(
                Assignment(nominee.name, nominee.pod.uid)
            )
            if reservation_of(cycle.real, nominee.pod).spec.allocate_once and nominee.pod not in binding.released:
                binding.released.append(nominee.pod)
                matches = cycle.state(Matches)
                if not any(
                    match.name != nominee.name for node in reversed(matches.nodes) for match in matches.on(node)
                ):
                    cycle.reusable = False  # With no match left, PreFilter has another answer.

    # Koordinator's sample profile leaves this plugin out of `reserve`, and its pods are assigned all the same.
    pre_bind = reserve

    def unreserve(self, cycle: Cycle, binding: Binding) -> None:
        binding.annotations.pop(names.RESERVATION_ALLOCATED, None)
        binding.released[:] = [pod for pod in binding.released if not is_reserve_pod(pod)]

    @classmethod
    def demand(cls, pod: Pod) -> str | None:
        if is_reserve_pod(pod):
            return "reserved room"
        return "a Koordinator reservation" if pod.annotations.get(names.RESERVATION_AFFINITY) else None

    # The three plugins are turned on together, so one of them detects Koordinator for all.
    @classmethod
    def is_expected(cls, cluster: Cluster, pods: Sequence[Pod]) -> bool:
        return detection.cluster_shows_koordinator(cluster) or any(map(detection.pod_shows_koordinator, pods))

    @classmethod
    def pod_notices(cls, pod: Pod, objects: ObjectStore, enabled: bool) -> Iterable[Notice]:
        return (Notice(pod.workload, rule, unmodelled=True) for rule in unsupported.rules_for(pod, objects))

    @classmethod
    def placeholders(cls, cluster: Cluster) -> Iterable[Pod]:
        return reserve_pods(cluster)

    @classmethod
    def cluster_notices(cls, cluster: Cluster, enabled: bool) -> Iterator[Notice]:
        if enabled:
            for reservation in overdue(cluster):
                yield Notice(reservation.ref, "It had expired by the latest time in the snapshot, so it holds nothing.")
            for profile in cluster.objects.all(detection.ClusterColocationProfile):
                message = "It may change the class, priority and resources of new pods. That is not applied."
                yield Notice(profile.ref, message)
        elif cluster.objects.has(Reservation):
            message = f"It holds its room, and no pod can use that: the scheduler has no {cls.name} plugin."
            yield from (Notice(pod.workload, message, True) for pod, _ in cluster.bound_pods() if is_available(pod))

    @classmethod
    def nodes_to_report(cls, cluster: Cluster, with_new_pods: Iterable[int]) -> Iterable[int]:
        return set(available_in(cluster).values())

    @classmethod
    def describe(cls, cluster: Cluster, node: int) -> dict[str, Any]:
        reservations = [
            {
                "name": name,
                "allocatePolicy": (spec := reservation_of(cluster, active.pod).spec).allocate_policy,
                "allocateOnce": spec.allocate_once,
                "allocatable": as_quantities(active.allocatable),
                "allocated": as_quantities(active.allocated),
                "pods": sorted(pod.key for pod in active.assigned),
            }
            for name, active in sorted(active_among(cluster.pods_on[node]).items())
        ]
        return {"reservations": reservations} if reservations else {}

    @classmethod
    def devices_in(cls, described: Mapping[str, Any]) -> Iterable[devices.Device]:
        return drawing.reservations(described)


def _unmatched(cycle: Cycle) -> Mask:
    mask = cycle.real.nodes.everywhere()
    mask[cycle.state(Matches).nodes] = False
    return mask


def _filter_for_reservation(cluster: Cluster, reservation: Reservation) -> Filter:
    pinned = reservation.spec.template.spec.node_name
    elsewhere = ~cluster.nodes.named([pinned]) if pinned else cluster.nodes.nowhere()
    conflicts = cluster.nodes.nowhere()
    for pod, node in available_in(cluster).items():
        if bool(reservation_of(cluster, pod).spec.allocate_policy) != bool(reservation.spec.allocate_policy):
            conflicts[node] = True
    return FixedFilter((elsewhere, _OTHER_NODE), (conflicts, _POLICY_CONFLICT))
