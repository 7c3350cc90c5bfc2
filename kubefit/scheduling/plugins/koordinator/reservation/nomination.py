"""Chooses the reservation that a pod would be assigned to on each node."""

from kubefit.scheduling.framework import Cycle
from kubefit.scheduling.framework.scorers import MAX_SCORE
from kubefit.scheduling.plugins.koordinator.by_node import UntilChanged
from kubefit.scheduling.plugins.koordinator.deviceshare.cycle_state import DeviceShareState
from kubefit.scheduling.plugins.koordinator.numa.admission import Admissions
from kubefit.scheduling.plugins.koordinator.reservation.matching import Matches
from kubefit.scheduling.plugins.koordinator.reservation.reserve_pods import ActiveReservation
from kubefit.scheduling.plugins.koordinator.reservation.room import NodeRoom, fill


class Nominees:
    """The cycle state with the reservation that the pod would use on each node. Ask it only about feasible nodes."""

    def __init__(self, cycle: Cycle) -> None:
        self._cluster, self._requests = cycle.real, cycle.template.requests
        self._matches = cycle.state(Matches)
        self._devices_state, self._admissions = cycle.state(DeviceShareState), cycle.state(Admissions)
        self._nominee = UntilChanged(cycle.real, self._nominate)

    def on(self, node: int) -> ActiveReservation | None:
        return self._nominee(node) if self._matches.on(node) else None

    def _nominate(self, node: int) -> ActiveReservation | None:
        matching = self._matches.on(node)
        room = NodeRoom(self._cluster, node, matching)
        suitable = [match for match in matching if room.suits(match, self._requests)]
        device_scores: dict[str, int] = {}
        if (allocator := self._devices_state.on(node)) is not None:
            mask = self._admissions.mask_on(node)
            suitable = [match for match in suitable if allocator.through(match.name, mask) is not None]
            device_scores = {match.name: allocator.score(mask, match.name) for match in suitable}
        if ordered := [(match.order, match.name) for match in suitable if match.order]:
            return room.active[min(ordered)[1]]
        highest = max(device_scores.values(), default=0) or 1
        return max(
            (room.active[match.name] for match in suitable),
            key=lambda active: fill(active, self._requests) + MAX_SCORE * device_scores.get(active.name, 0) // highest,
            default=None,
        )
