"""Choosing devices from a view: each type alone, or several types near one another."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from scheduling.framework import Cause, Rejection
from scheduling.plugins.koordinator.deviceshare.holdings import Allocation, Grant, Slot
from scheduling.plugins.koordinator.deviceshare.objects import Switch
from scheduling.plugins.koordinator.deviceshare.request import DeviceRequest
from scheduling.plugins.koordinator.deviceshare.view import Seen, View
from scheduling.plugins.koordinator.deviceshare.wants import Wants

_APART = Cause(
    "finds no free devices that share PCIe switches",
    "Each pod needs its devices of different types on the same PCIe switches (requiredScope: SamePCIe).",
)
_RULES_NOT_MET = Rejection.curable("node(s) Joint-Allocate rules not met", _APART)
_RULES_VIOLATED = Rejection.curable("node(s) Device Joint-Allocate rules violation", _APART)


class Picker(NamedTuple):
    request: DeviceRequest
    wants: Wants
    switches: Sequence[Switch]
    reserved: frozenset[Slot] = frozenset()
    """The devices of the reservation that the pod allocates through. They go first."""
    restricted: bool = False
    """Whether, of the types in `reserved`, no other device may be used."""

    def allocate(self, view: View) -> Allocation | Rejection:
        allocation = self._joint(view) if self.request.joint else ()
        if isinstance(allocation, Rejection):
            return allocation
        served = self.request.joint if allocation else ()
        for kind, want in self.wants.items():
            if kind not in served:
                grants = self._pick(view, kind, want.number, want.number, ())
                if not grants:
                    return want.shortage
                allocation += grants
        return allocation

    def _pick(self, view: View, kind: str, need: int, most: int, near: Collection[str]) -> Allocation:
        """From `need` to `most` devices, or none. Those whose pcieID is in `near` go first."""
        usable = [each.grant for each in view[kind] if each.grant]
        if self.reserved and (own := {minor for held, minor in self.reserved if held == kind}):
            usable = [each for each in usable if each.card.minor in own or not self.restricted]
            usable.sort(key=lambda each: each.card.minor not in own)
        elif near:
            usable.sort(key=lambda each: each.card.pcie not in near)
        return tuple(usable[:most]) if len(usable) >= need else ()

    def _joint(self, view: View) -> Allocation | Rejection:
        """Nothing, where the types may as well be allocated one by one."""
        primary, *others = self.request.joint
        for scope, near in self._scopes(view):
            if allocation := self._attempt(scope, near):
                # As upstream, the first success is final, even if a later scope would have kept the rule.
                apart = any(_pcies(allocation, kind) != _pcies(allocation, primary) for kind in others)
                return _RULES_VIOLATED if apart and self.request.same_pcie else allocation
        return _RULES_NOT_MET if self.request.same_pcie else ()

    def _scopes(self, view: View) -> Iterator[tuple[View, set[str]]]:
        """Each switch, each NUMA node, then the whole node. As upstream, only the last type makes a switch good."""
        good = {each.card.switch for each in view[self.request.joint[-1]] if each.has_share and each.card.switch}
        for switch in sorted(self.switches, key=lambda each: each not in good):
            yield _cut(view, switch.__eq__), {switch.pcie}
        good_in = Counter(each.zone for each in good)
        for zone in sorted({each.zone for each in self.switches}, key=lambda zone: (-good_in[zone], zone)):
            inside = {each for each in self.switches if each.zone == zone}
            yield _cut(view, inside.__contains__), {each.pcie for each in good & inside}
        yield view, {each.pcie for each in good}

    def _attempt(self, view: View, near: set[str]) -> Allocation:
        primary, *others = self.request.joint
        allocation = self._pick(view, primary, self.wants[primary].number, self.wants[primary].number, near)
        if not allocation:
            return ()
        pcies = _pcies(allocation, primary)
        for kind in others:
            need = max(self.wants[kind].number, len(pcies) if self.request.same_pcie else 1)
            # As upstream, the pod gets a device for each switch if it can, though it asked for fewer.
            grants = self._pick(view, kind, need, max(need, len(pcies)), pcies)
            if not grants:
                return ()
            allocation += grants
        return allocation


def _cut(view: View, keeps: Callable[[Switch], bool]) -> dict[str, list[Seen]]:
    return {kind: [e for e in seen if e.card.switch and keeps(e.card.switch)] for kind, seen in view.items()}


def _pcies(grants: Iterable[Grant], kind: str) -> set[str]:
    return {grant.card.switch.pcie for grant in grants if grant.card.type == kind and grant.card.switch}
