"""Chooses devices from a view: each type alone, or several types near one another."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from kubefit.scheduling.framework import Cause, Rejection
from kubefit.scheduling.plugins.koordinator.deviceshare.holdings import Allocation, Grant, Slot
from kubefit.scheduling.plugins.koordinator.deviceshare.objects import PcieSwitch
from kubefit.scheduling.plugins.koordinator.deviceshare.request import DeviceRequest
from kubefit.scheduling.plugins.koordinator.deviceshare.view import Candidate, View
from kubefit.scheduling.plugins.koordinator.deviceshare.wants import Wants

_APART = Cause(
    "finds no free devices that share PCIe switches",
    "Each pod needs its devices of different types on the same PCIe switches (requiredScope: SamePCIe).",
)
_RULES_NOT_MET = Rejection.curable("node(s) Joint-Allocate rules not met", _APART)
_RULES_VIOLATED = Rejection.curable("node(s) Device Joint-Allocate rules violation", _APART)


class Picker(NamedTuple):
    """The rules by which devices are chosen for one request."""

    request: DeviceRequest
    wants: Wants
    switches: Sequence[PcieSwitch]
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
        """Pick from `need` to `most` devices, or none. Those whose pcieID is in `near` go first."""
        usable = [seen.grant for seen in view[kind] if seen.grant]
        if self.reserved and (own := {minor for held, minor in self.reserved if held == kind}):
            usable = [grant for grant in usable if grant.card.minor in own or not self.restricted]
            usable.sort(key=lambda grant: grant.card.minor not in own)
        elif near:
            usable.sort(key=lambda grant: grant.card.pcie not in near)
        return tuple(usable[:most]) if len(usable) >= need else ()

    def _joint(self, view: View) -> Allocation | Rejection:
        """Allocate the joint types together. The result is empty if they may as well be allocated one by one."""
        primary, *others = self.request.joint
        for scope, near in self._scopes(view):
            if allocation := self._attempt(scope, near):
                # As upstream, the first success is final, even if a later scope would have kept the rule.
                apart = any(_pcies(allocation, kind) != _pcies(allocation, primary) for kind in others)
                return _RULES_VIOLATED if apart and self.request.same_pcie else allocation
        return _RULES_NOT_MET if self.request.same_pcie else ()

    def _scopes(self, view: View) -> Iterator[tuple[View, set[str]]]:
        """Yield each switch, each NUMA node, then the node. As upstream, only the last type decides which go first."""
        good = {seen.card.switch for seen in view[self.request.joint[-1]] if seen.has_share and seen.card.switch}
        for switch in sorted(self.switches, key=lambda switch: switch not in good):
            yield _cut(view, switch.__eq__), {switch.pcie}
        good_in = Counter(switch.zone for switch in good)
        for zone in sorted({switch.zone for switch in self.switches}, key=lambda zone: (-good_in[zone], zone)):
            inside = {switch for switch in self.switches if switch.zone == zone}
            yield _cut(view, inside.__contains__), {switch.pcie for switch in good & inside}
        yield view, {switch.pcie for switch in good}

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


def _cut(view: View, keeps: Callable[[PcieSwitch], bool]) -> dict[str, list[Candidate]]:
    return {kind: [e for e in seen if e.card.switch and keeps(e.card.switch)] for kind, seen in view.items()}


def _pcies(grants: Iterable[Grant], kind: str) -> set[str]:
    return {grant.card.switch.pcie for grant in grants if grant.card.type == kind and grant.card.switch}
