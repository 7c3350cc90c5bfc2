"""Builds the placeholder pod of each reservation, and finds the pods that are assigned to it."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec.structs import replace

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.objects.base import DEFAULT_NAMESPACE, ObjectRef, View
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.pod_spec import Container, PodSpec
from kubefit.scheduling.objects.quantity import ResourceList, with_current_names
from kubefit.scheduling.objects.volumes import Resources
from kubefit.scheduling.plugins.koordinator import annotations, names
from kubefit.scheduling.plugins.koordinator.amounts import Counts
from kubefit.scheduling.plugins.koordinator.reservation.objects import Reservation, seconds_at


class Assignment(View, frozen=True, omit_defaults=False):
    """The annotation on a pod that was placed in a reservation."""

    name: str = ""
    uid: str = ""

    def covers(self, pod: Pod) -> bool:
        """Return whether the pod is assigned to this reservation: by uid, or by name if the reservation has none."""
        text = pod.annotations.get(names.RESERVATION_ALLOCATED)
        if not text or pod.placeholder:
            return False
        other = _assignment(text)
        return other.uid == self.uid if self.uid else other.name == self.name


@lru_cache(maxsize=4096)
def _assignment(text: str) -> Assignment:
    return annotations.read_or(text, Assignment, Assignment())


class ActiveReservation(NamedTuple):
    """An available reservation's placeholder, with the pods that are assigned to it."""

    pod: Pod
    assigned: tuple[Pod, ...]

    @property
    def name(self) -> str:
        return self.pod.name

    @property
    def allocatable(self) -> Counts[str]:
        return Counts(self.pod.template.requests)

    @property
    def allocated(self) -> Counts[str]:
        asked = Counts.total(pod.template.requests for pod in self.assigned)
        return Counts({name: asked[name] for name in self.pod.template.requests if name in asked})

    @property
    def remaining(self) -> Counts[str]:
        return self.allocatable - self.allocated


def is_reserve_pod(pod: Pod) -> bool:
    return pod.placeholder and pod.workload.kind == names.RESERVATION


def ref_of(pod: Pod) -> ObjectRef:
    """Return the object that a warning about the pod's annotations should name."""
    return pod.workload if pod.placeholder else pod.ref


def is_available(pod: Pod) -> bool:
    """Return whether this bound pod is the placeholder of a reservation that owners can use."""
    return pod.reserved_for is not None and is_reserve_pod(pod)


def active_among(pods: Sequence[Pod]) -> dict[str, ActiveReservation]:
    """Return the available reservations among one node's pods, by name."""
    return {
        pod.name: ActiveReservation(pod, tuple(filter(pod.reserved_for, pods)))
        for pod in pods
        if pod.reserved_for and is_reserve_pod(pod)
    }


def reservation_of(cluster: Cluster, reserve_pod: Pod) -> Reservation:
    reservation = cluster.objects.get(Reservation, reserve_pod.name)
    assert reservation is not None
    return reservation


def reserve_pods(cluster: Cluster) -> Iterator[Pod]:
    """Yield the placeholders of the reservations that hold something, or will once they are scheduled."""
    expired = {late.name for late in overdue(cluster)}
    for reservation in _unfinished(cluster):
        pod = _reserve_pod(reservation)
        node = cluster.nodes.position.get(pod.node)
        used = node is not None and pod.reserved_for is not None and any(map(pod.reserved_for, cluster.pods_on[node]))
        if reservation.name not in expired and not (used and reservation.spec.allocate_once):
            yield pod


def overdue(cluster: Cluster) -> list[Reservation]:
    """Return the reservations that had expired by the latest time in the input, though their phase does not say so."""
    reservations = _unfinished(cluster)
    if not reservations:
        return []
    times = {item.metadata.creation_timestamp for item in (*cluster.nodes.nodes, *cluster.objects.all(Reservation))}
    times.update(pod.start_time for pod, _ in cluster.bound_pods())
    now = max(filter(None, map(seconds_at, times)), default=None)
    return [reservation for reservation in reservations if now is not None and reservation.has_expired_by(now)]


def _unfinished(cluster: Cluster) -> list[Reservation]:
    return [reservation for reservation in cluster.objects.all(Reservation) if not reservation.is_finished]


def _reserve_pod(reservation: Reservation) -> Pod:
    metadata, template, status = reservation.metadata, reservation.spec.template, reservation.status
    node = status.node_name if status.phase in ("Available", "Waiting") else ""
    waiting = bool(node) and status.phase == "Waiting"
    # One that waits holds its CPUs and devices, but is not yet a pod to the other plugins.
    labels = {} if waiting else template.metadata.labels | metadata.labels
    spec = PodSpec() if waiting else _spec(template.spec, status.allocatable if node else {})
    return Pod(
        reservation.name,
        PodTemplate(template.metadata.namespace or DEFAULT_NAMESPACE, labels, spec),
        template.metadata.annotations | metadata.annotations,
        workload=reservation.ref,
        node=node,
        uid=metadata.uid,
        placeholder=True,
        reserved_for=None if waiting else Assignment(reservation.name, metadata.uid).covers,
    )


def _spec(written: PodSpec, allocatable: ResourceList) -> PodSpec:
    """Return a placeholder's spec, which requests `allocatable` if there is any. The filter handles nodeName."""

    def sized(container: Container) -> Container:
        own = {} if allocatable else container.resources.limits | container.resources.requests
        return replace(container, resources=Resources(with_current_names(own, names.OLD_NAMES)))

    spec = replace(
        written,
        containers=tuple(map(sized, written.containers)),
        init_containers=tuple(map(sized, written.init_containers)),
        node_name="",
        preemption_policy="Never",
    )
    if not allocatable:
        return spec
    whole = Container(resources=Resources(with_current_names(allocatable, names.OLD_NAMES)))
    return replace(spec, containers=(*spec.containers, whole), overhead={}, resources=Resources())
