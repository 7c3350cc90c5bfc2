"""The reservation that a pod would be assigned to on each node."""

from scheduling.framework import Cycle
from scheduling.framework.scorers import MAX_SCORE
from scheduling.plugins.koordinator.by_node import UntilChanged
from scheduling.plugins.koordinator.deviceshare.cycle_state import DeviceShareState
from scheduling.plugins.koordinator.numa.admission import Admissions
from scheduling.plugins.koordinator.reservation.matching import Matches
from scheduling.plugins.koordinator.reservation.reserve_pods import Standing
from scheduling.plugins.koordinator.reservation.room import Room, fill


class Nominees:
    """A cycle's state. Ask it about feasible nodes only."""

    def __init__(self, cycle: Cycle) -> None:
        self._cluster, self._requests = cycle.real, cycle.template.requests
        self._matches = cycle.state(Matches)
        self._offers, self._admissions = cycle.state(DeviceShareState), cycle.state(Admissions)
        self._nominee = UntilChanged(cycle.real, self._nominate)

    def on(self, node: int) -> Standing | None:
        return self._nominee(node) if self._matches.on(node) else None

    def _nominate(self, node: int) -> Standing | None:
        matching = self._matches.on(node)
        room = Room(self._cluster, node, matching)
        suitable = [each for each in matching if room.suits(each, self._requests)]
        device_scores: dict[str, int] = {}
        if (offer := self._offers.on(node)) is not None:
            mask = self._admissions.mask_on(node)
            suitable = [each for each in suitable if offer.through(each.name, mask) is not None]
            device_scores = {each.name: offer.score(mask, each.name) for each in suitable}
        if ordered := [(each.order, each.name) for each in suitable if each.order]:
            return room.standing[min(ordered)[1]]
        highest = max(device_scores.values(), default=0) or 1
        return max(
            (room.standing[each.name] for each in suitable),
            key=lambda each: fill(each, self._requests) + MAX_SCORE * device_scores.get(each.name, 0) // highest,
            default=None,
        )
