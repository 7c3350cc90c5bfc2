"""A node's devices, and what its pods and reservations hold of them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from scheduling.cluster import Cluster
from scheduling.objects.pod import Pod
from scheduling.plugins.koordinator import names
from scheduling.plugins.koordinator.amounts import Counts
from scheduling.plugins.koordinator.by_node import TabulatedStates
from scheduling.plugins.koordinator.deviceshare.holdings import Shares, TakenFunctions, holding_of, slots_in
from scheduling.plugins.koordinator.deviceshare.objects import NO_DEVICES, Device, Inventory, inventory_of
from scheduling.plugins.koordinator.reservation.reserve_pods import Standing, standing_among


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
    inventory: Inventory | None
    """None for a node that DeviceShare has never heard of, and lets every pod onto."""
    used: Shares
    """A reservation and its pods are both in it."""
    functions: TakenFunctions
    reserved: tuple[Reserved, ...]
    """By name."""

    @property
    def counted_once(self) -> Shares:
        return self.used - Counts.total(each.held - each.left for each in self.reserved)


class DeviceStates(TabulatedStates[DeviceState]):
    watches = (Device,)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        devices = (cluster.objects.get(Device, name) for name in cluster.nodes.names)
        self._inventories = [inventory_of(device) if device else None for device in devices]

    def concerns(self, pod: Pod) -> bool:
        return names.DEVICE_ALLOCATED in pod.annotations

    def state_of(self, cluster: Cluster, node: int, pods: Sequence[Pod]) -> DeviceState:
        """Pods of the node that are not among `pods` are being preempted. A reservation keeps what its own free."""
        everyone = cluster.pods_on[node]
        standing = [each for _, each in sorted(standing_among(everyone).items())]
        evicted = {each.name: [pod for pod in each.assigned if pod not in pods] for each in standing}
        holdings = [holding for pod in pods if (holding := holding_of(pod))]
        used = Counts.total(each.shares for each in holdings)
        for victims in evicted.values():
            used += _shares_of(victims)
        return DeviceState(
            self._inventories[node] or (NO_DEVICES if any(map(holding_of, everyone)) else None),
            used,
            frozenset().union(*(each.functions for each in holdings)),
            tuple(reserved for each in standing if (reserved := _reserved(each, evicted[each.name])).held),
        )


def _reserved(standing: Standing, evicted: Sequence[Pod]) -> Reserved:
    held = _shares_of([standing.pod])
    slots = slots_in(held)
    taken = Counts({key: count for key, count in _shares_of(standing.assigned).items() if key[:2] in slots})
    return Reserved(standing.name, held, taken, _shares_of(evicted))


def _shares_of(pods: Iterable[Pod]) -> Shares:
    return Counts.total(holding.shares for pod in pods if (holding := holding_of(pod)))
