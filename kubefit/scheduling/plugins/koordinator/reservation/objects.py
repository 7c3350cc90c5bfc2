"""Views of the Reservation kind, and of the annotations that tie a pod to one."""

import re
from datetime import datetime
from typing import Literal

import msgspec

from kubefit.scheduling.objects.base import ApiObject, Labels, View
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.pod_spec import PodTemplateSpec
from kubefit.scheduling.objects.quantity import ResourceList
from kubefit.scheduling.objects.selectors import LabelSelector, NodeSelectorTerm, Selector
from kubefit.scheduling.plugins.koordinator import names

_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
_DURATION_TERM = r"([0-9]{1,18}(?:\.[0-9]{0,18})?)(h|ms|m|s|us|µs|ns)"


def seconds_at(timestamp: str | None) -> float | None:
    """Return a timestamp in seconds, or None unless it is a time with a UTC offset, without which it is ambiguous."""
    try:
        moment = datetime.fromisoformat(timestamp or "")
    except ValueError:
        return None
    return moment.timestamp() if moment.tzinfo else None


def _agree(*pairs: tuple[object, object]) -> bool:
    """Return whether, in each pair, the value that an owner asks for is unset or equals the pod's."""
    return all(wanted in ("", None) or wanted == actual for wanted, actual in pairs)


class ObjectOwner(View, frozen=True):
    """The `object` of a reservation's owner, which names a pod."""

    uid: str = ""
    name: str = ""
    namespace: str = ""
    api_version: str = ""

    def matches(self, pod: Pod) -> bool:
        return _agree(
            (self.uid, pod.uid), (self.name, pod.name), (self.namespace, pod.namespace), (self.api_version, "v1")
        )


class ControllerOwner(ObjectOwner, frozen=True):
    """The `controller` of a reservation's owner, which matches a pod's owner references."""

    kind: str = ""
    controller: bool | None = None

    def matches(self, pod: Pod) -> bool:
        return _agree((self.namespace, pod.namespace)) and any(
            _agree(
                (self.uid, owner.uid),
                (self.name, owner.name),
                (self.kind, owner.kind),
                (self.api_version, owner.api_version),
                (self.controller, owner.controller),
            )
            for owner in pod.template.owners
        )


class Owner(View, frozen=True):
    """An entry of a Reservation's `owners`."""

    object: ObjectOwner | None = None
    controller: ControllerOwner | None = None
    label_selector: LabelSelector | None = None

    def matches(self, pod: Pod) -> bool:
        selector, labels = self.label_selector, pod.template.labels
        return (
            (selector is None or selector.match_labels.items() <= labels.items())
            and (selector is None or Selector(selector.match_expressions).matches(labels))
            and (self.object is None or self.object.matches(pod))
            and (self.controller is None or self.controller.matches(pod))
        )


class ReservationSpec(View, frozen=True):
    """The spec of a Reservation."""

    template: PodTemplateSpec = PodTemplateSpec()
    owners: tuple[Owner, ...] = ()
    ttl: str | Literal[0] = "24h"
    expires: str | None = None
    allocate_once: bool = True
    allocate_policy: Literal["", "Aligned", "Restricted"] = ""
    unschedulable: bool = False
    taints: tuple[View, ...] = ()
    pre_allocation: bool = False
    """This and `taints` come from later versions, and are read only to say that they are not applied."""

    def __post_init__(self) -> None:
        if not re.fullmatch(f"0|(?:{_DURATION_TERM})+", str(self.ttl)):
            raise ValueError(f'ttl must be a duration such as "24h" or "0s", not "{str(self.ttl)[:40]}".')
        if self.expires is not None and seconds_at(self.expires) is None:
            raise ValueError(f'expires must be a time such as "2030-01-31T12:00:00Z", not "{self.expires[:40]}".')


class ReservationStatus(View, frozen=True):
    """The status of a Reservation."""

    phase: Literal["", "Pending", "Available", "Waiting", "Succeeded", "Failed"] = ""
    node_name: str = ""
    allocatable: ResourceList = {}


class Reservation(ApiObject, frozen=True):
    """A Koordinator Reservation."""

    namespaced = False

    spec: ReservationSpec = ReservationSpec()
    status: ReservationStatus = ReservationStatus()

    @property
    def is_finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def restricted(self) -> bool:
        return self.spec.allocate_policy == "Restricted"

    @property
    def order(self) -> int | None:
        """The value of its `reservation-order` label, if it has one. Lower goes first."""
        label = self.metadata.labels.get(names.RESERVATION_ORDER, "")
        return (int(label) or None) if re.fullmatch(r"[+-]?[0-9]{1,18}", label) else None

    def has_expired_by(self, now: float) -> bool:
        """Return whether it has expired by `now`. With a ttl of zero it never does, whatever `expires` says."""
        ttl = sum(float(count) * _SECONDS[unit] for count, unit in re.findall(_DURATION_TERM, str(self.spec.ttl)))
        created, end = seconds_at(self.metadata.creation_timestamp), seconds_at(self.spec.expires)
        if end is None and created is not None:
            end = created + ttl
        return bool(ttl) and end is not None and now > end


class SelectorTerms(View, frozen=True):
    """The required terms of a reservation affinity."""

    reservation_selector_terms: tuple[NodeSelectorTerm, ...] = ()


class ReservationAffinity(View, frozen=True):
    """A pod's `reservation-affinity` annotation."""

    reservation_selector: Labels = {}
    required: SelectorTerms | None = msgspec.field(default=None, name="requiredDuringSchedulingIgnoredDuringExecution")

    def matches(self, reservation: Reservation, node_labels: Labels) -> bool:
        labels = node_labels | reservation.metadata.labels
        return self.reservation_selector.items() <= labels.items() and (
            self.required is None
            or any(term.matches(reservation.name, labels) for term in self.required.reservation_selector_terms)
        )
