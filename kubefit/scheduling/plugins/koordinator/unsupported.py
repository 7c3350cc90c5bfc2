"""Warns of Koordinator rules that are recognised but not applied. Each could keep a pod from fitting."""

from collections.abc import Iterable, Iterator
from typing import Any

from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.koordinator import annotations, names
from kubefit.scheduling.plugins.koordinator.reservation.objects import Reservation

_LATER = "is newer than the Koordinator that is modelled"
_WHY = {
    "koordinator.sh/gpu.shared": _LATER,
    "scheduling.koordinator.sh/gpu-partition-spec": _LATER,
    "scheduling.koordinator.sh/reservation-ignored": _LATER,
    "scheduling.koordinator.sh/reservation-restricted-options": _LATER,
    "scheduling.koordinator.sh/exact-match-reservation": _LATER,
    "scheduling.koordinator.sh/reservation-operating-mode": "makes a reservation of a pod, which is not modelled",
    "quota.scheduling.koordinator.sh/name": "is for ElasticQuota, which is not modelled",
}
_TOPOLOGY_SCOPE = "requiredTopologyScope"


def rules_for(pod: Pod, objects: ObjectStore) -> Iterator[str]:
    for what, why in (*_own(pod), *_through_reservations(pod, objects)):
        yield f"Its {what} {why}, so Koordinator's rules for it are not applied."


def _own(pod: Pod) -> Iterator[tuple[str, str]]:
    template = pod.template
    yield from _among({*pod.annotations, *template.labels, *template.requests})
    if _TOPOLOGY_SCOPE in (text := pod.annotations.get(names.DEVICE_HINT, "")):
        hints = annotations.read_or(text, dict[str, dict[str, Any]], {})
        if any(hint.get(_TOPOLOGY_SCOPE) for hint in hints.values()):
            yield f"device hint {_TOPOLOGY_SCOPE}", _LATER


def _through_reservations(pod: Pod, objects: ObjectStore) -> Iterator[tuple[str, str]]:
    for reservation in objects.all(Reservation):
        spec = reservation.spec
        found = [*_among(reservation.metadata.annotations)]
        found += [
            (field, _LATER) for field, on in (("taints", spec.taints), ("preAllocation", spec.pre_allocation)) if on
        ]
        if (
            found
            and not reservation.is_finished
            and not pod.placeholder
            and any(owner.matches(pod) for owner in spec.owners)
        ):
            yield from ((f"reservation {reservation.name} has {what}. That", why) for what, why in found)


def _among(keys: Iterable[str]) -> Iterator[tuple[str, str]]:
    return ((key, _WHY[key]) for key in sorted(_WHY.keys() & keys))
