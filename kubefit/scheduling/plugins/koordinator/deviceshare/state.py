"""Tracks a node's devices, and what its pods and reservations hold of them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.koordinator import names
from kubefit.scheduling.plugins.koordinator.amounts import Counts
from kubefit.scheduling.plugins.koordinator.by_node import TabulatedStates
from kubefit.scheduling.plugins.koordinator.deviceshare.holdings import Shares, TakenFunctions, holding_of, slots_in
from kubefit.scheduling.plugins.koordinator.deviceshare.objects import NO_DEVICES, Device, Inventory, inventory_of
from kubefit.scheduling.plugins.koordinator.reservation.reserve_pods import ActiveReservation, active_among


class Reserved(NamedTuple):
    """A reservation's devices."""

    name: str
    held: Shares
    taken: Shares
    """What its pods hold of those same devices."""
    freed: Shares
    """What its pods that are being preempted hold, of any device."""

    @property
    def left(self) -> Shares:
        return self.held - self.taken


class DeviceState(NamedTuple):
    """One node's devices and their use."""

    inventory: Inventory | None
    """The devices, or None for a node that DeviceShare does not know, and so lets every pod onto."""
    used: Shares
    """The shares in use. It counts both a reservation and the pods inside it."""
    functions: TakenFunctions
    reserved: tuple[Reserved, ...]
    """The reservations that hold devices, sorted by name."""

    @property
    def counted_once(self) -> Shares:
        return self.used - Counts.total(reserved.held - reserved.left for reserved in self.reserved)


class DeviceStates(TabulatedStates[DeviceState]):
    """The ledger of every node's `DeviceState`."""

    watches = (Device,)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        devices = (cluster.objects.get(Device, name) for name in cluster.nodes.names)
        self._inventories = [inventory_of(device) if device else None for device in devices]

    def concerns(self, pod: Pod) -> bool:
        return names.DEVICE_ALLOCATED in pod.annotations

    def state_of(self, cluster: Cluster, node: int, pods: Sequence[Pod]) -> DeviceState:
        """Return the state with the node's other pods preempted. A reservation keeps what its own victims free."""
        everyone = cluster.pods_on[node]
        active = [reservation for _, reservation in sorted(active_among(everyone).items())]
        evicted = {reservation.name: [pod for pod in reservation.assigned if pod not in pods] for reservation in active}
        holdings = [holding for pod in pods if (holding := holding_of(pod))]
        used = Counts.total(held.shares for held in holdings)
        for victims in evicted.values():
            used += _shares_of(victims)
        return DeviceState(
            self._inventories[node] or (NO_DEVICES if any(map(holding_of, everyone)) else None),
            used,
            frozenset().union(*(held.functions for held in holdings)),
            tuple(
                reserved
                for reservation in active
                if (reserved := _reserved(reservation, evicted[reservation.name])).held
            ),
        )


def _reserved(active: ActiveReservation, evicted: Sequence[Pod]) -> Reserved:
    held = _shares_of([active.pod])
    slots = slots_in(held)
    taken = Counts({key: count for key, count in _shares_of(active.assigned).items() if key[:2] in slots})
    return Reserved(active.name, held, taken, _shares_of(evicted))


def _shares_of(pods: Iterable[Pod]) -> Shares:
    return Counts.total(holding.shares for pod in pods if (holding := holding_of(pod)))
