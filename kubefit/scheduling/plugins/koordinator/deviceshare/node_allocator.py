"""Allocates one node's devices to one pod, from the node itself or through a reservation."""

from collections.abc import Mapping
from typing import NamedTuple

from kubefit.scheduling.framework import Cause, Rejection
from kubefit.scheduling.plugins.koordinator import names
from kubefit.scheduling.plugins.koordinator.amounts import Counts
from kubefit.scheduling.plugins.koordinator.deviceshare.holdings import Allocation, annotation_for, slots_in
from kubefit.scheduling.plugins.koordinator.deviceshare.objects import GPU, NO_DEVICES
from kubefit.scheduling.plugins.koordinator.deviceshare.picking import Picker
from kubefit.scheduling.plugins.koordinator.deviceshare.request import DeviceRequest
from kubefit.scheduling.plugins.koordinator.deviceshare.state import DeviceState, Reserved
from kubefit.scheduling.plugins.koordinator.deviceshare.view import View, in_zones, viewer_of
from kubefit.scheduling.plugins.koordinator.strategy import AllocationStrategy
from kubefit.scheduling.plugins.koordinator.topology_manager import Hint, Hints

_NO_RESERVATION = Rejection.curable(
    "node(s) no reservation(s) to meet the device requirements",
    Cause("finds its reservations' devices taken", "Each pod demands a reservation, and none has the devices free."),
)


class Entitlement(NamedTuple):
    """The reservations that the pod may use on the node."""

    matching: frozenset[str] = frozenset()
    restricted: frozenset[str] = frozenset()
    demanded: bool = False


class NodeDeviceAllocator:
    """The allocator for one request on any node in one state. A non-zero `mask` confines it to those NUMA nodes."""

    def __init__(
        self, state: DeviceState, request: DeviceRequest, strategy: AllocationStrategy, entitled: Entitlement
    ) -> None:
        self._state, self._request, self._entitled = state, request, entitled
        self.unchecked = state.inventory is None
        """As upstream, a node with no Device takes any pod, and gives it nothing."""
        inventory = state.inventory or NO_DEVICES
        self._viewer = viewer = viewer_of(inventory, request, strategy)
        self._refusal, self._wants = None if self.unchecked else viewer.refusal, viewer.wants
        self._picker = Picker(request, viewer.wants, inventory.switches)
        self._matching: Mapping[str, Reserved] = {
            held.name: held for held in state.reserved if held.name in entitled.matching
        }
        self._views: dict[str | None, View] = {}
        self._from_node: dict[int, Allocation | Rejection] = {}
        self._hints: Hints | None = None

    def rejection(self, mask: int, *, enforce_affinity: bool = True) -> Rejection | None:
        """Run the filter, and return the rejection if the pod's devices cannot be allocated."""
        if self._matching and not self._refusal:
            if any(self.through(name, mask) is not None for name in self._matching):
                return None
            if self._entitled.demanded and enforce_affinity:
                return _NO_RESERVATION
        found = self.from_node(mask)
        return found if isinstance(found, Rejection) else None

    def from_node(self, mask: int) -> Allocation | Rejection:
        if self._refusal or self.unchecked:
            return self._refusal or ()
        if mask not in self._from_node:
            self._from_node[mask] = self._picker.allocate(in_zones(self._view(None), mask))
        return self._from_node[mask]

    def through(self, name: str | None, mask: int) -> Allocation | None:
        """Allocate through a reservation. Return None if that fails, or if it is no matching holder of devices."""
        if self._refusal or name is None or name not in self._matching:
            return None
        restricted = name in self._entitled.restricted
        picker = self._picker._replace(reserved=slots_in(self._matching[name].held), restricted=restricted)
        found = picker.allocate(in_zones(self._view(name), mask))
        if restricted and not isinstance(found, Rejection):
            found = picker.allocate(in_zones(self._restricted_view(name), mask))
        return None if isinstance(found, Rejection) else found

    def score(self, mask: int, nominee: str | None = None) -> int:
        if nominee is None or nominee not in self._matching:
            view = self._view(None)
        else:
            view = self._restricted_view(nominee) if nominee in self._entitled.restricted else self._view(nominee)
        return self._viewer.node_score(in_zones(view, mask))

    def annotation(self, allocation: Allocation) -> str:
        """Return the allocation's annotation. A pod that asks for bytes of one card keeps its own kind of suffix."""
        own = names.GPU_MEMORY in self._request.amounts.get(GPU, ()) and self._wants[GPU].number == 1
        return annotation_for(allocation, binary_memory=self._request.binary_memory or not own)

    @property
    def hints(self) -> Hints:
        """The topology hints, which are empty where there is no preference."""
        if self._hints is None:
            large = self._viewer.large_enough
            hints = tuple(
                Hint(mask, preferred=mask.bit_count() == large[0].bit_count())
                for mask in large
                if not self.rejection(mask, enforce_affinity=False)
            )
            self._hints = {name: hints for want in self._wants.values() for name in want.share} if large else {}
        return self._hints

    def _view(self, through: str | None) -> View:
        """Return the free devices. A reservation and its pods both count as used, so one of the two is given back."""
        if through not in self._views:
            state, matching = self._state, self._matching
            back = [reserved.held - reserved.left for reserved in state.reserved if reserved.name not in matching]
            if through is None:
                back += [reserved.held for reserved in matching.values()]
            else:
                back += [
                    *(reserved.taken for reserved in matching.values()),
                    matching[through].left,
                    matching[through].freed,
                ]
            used = state.used - Counts.total(back) if back else state.used
            self._views[through] = self._viewer.view(used, state.functions)
        return self._views[through]

    def _restricted_view(self, name: str) -> View:
        """Limit the view to the reservation's rest. As upstream, a used-up type is unlimited while another remains."""
        reserved = self._matching[name]
        own = slots_in(reserved.held)
        left = Counts({key: n for key, n in (reserved.left + reserved.freed).items() if n and key[:2] in own})
        limited = {kind for kind, _ in slots_in(left) or own}
        return {
            kind: self._viewer.view_within(kind, left, self._state.functions) if kind in limited else seen
            for kind, seen in self._view(name).items()
        }
