"""The Device kind, and the inventory that is read from one."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, NamedTuple

import msgspec

from scheduling.objects.base import ApiObject, Count, Int32, Labels, View
from scheduling.objects.decoding import decode
from scheduling.objects.quantity import Amounts, ResourceList, amounts, with_current_names
from scheduling.plugins.koordinator import names
from scheduling.plugins.koordinator.bits import bits
from scheduling.plugins.koordinator.topology_manager import HIGHEST_ZONE, MOST_ZONES

GPU = "gpu"
TYPES = (GPU, "rdma", "fpga")
"""In the order in which they are allocated, and so reported."""


class Switch(View, frozen=True, order=True):
    """A PCIe switch, which is all of a device's topology that is used."""

    socket: Int32 = msgspec.field(default=0, name="socketID")
    zone: Annotated[int, msgspec.Meta(ge=-1, le=HIGHEST_ZONE)] = msgspec.field(default=0, name="nodeID")
    """Linux says -1 where a device belongs to no NUMA node."""
    pcie: str = msgspec.field(default="", name="pcieID")


class VirtualFunction(View, frozen=True):
    minor: Int32 = 0
    bus: str = msgspec.field(default="", name="busID")


class VirtualFunctionGroup(View, frozen=True):
    labels: Labels = {}
    vfs: tuple[VirtualFunction, ...] = ()


class DeviceInfo(View, frozen=True):
    type: str
    minor: Count
    health: bool = False
    labels: Labels = {}
    resources: ResourceList = {}
    topology: Switch | None = None
    vf_groups: tuple[VirtualFunctionGroup, ...] = ()

    def __post_init__(self) -> None:
        if self.type == GPU and self.health and not self.total.get(names.GPU_MEMORY):
            raise ValueError(f"a healthy GPU needs {names.GPU_MEMORY} among its resources.")

    @property
    def total(self) -> Amounts:
        return amounts(with_current_names(self.resources, names.OLD_NAMES)) if self.health else {}


class DeviceSpec(View, frozen=True):
    devices: tuple[DeviceInfo, ...] = ()

    def __post_init__(self) -> None:
        if len({each.topology.zone for each in self.devices if each.topology}) > MOST_ZONES:
            raise ValueError(f"its devices are on more NUMA nodes than the limit of {MOST_ZONES}.")


class Device(ApiObject, frozen=True):
    namespaced = False
    per_node = True

    spec: DeviceSpec = DeviceSpec()


class Card(NamedTuple):
    """One device of any type."""

    type: str
    minor: int
    total: Amounts
    """Empty if it is unhealthy."""
    labels: Labels
    switch: Switch | None
    zone_bit: int
    """Its NUMA node as a mask, or 0 if it has none."""
    vf_groups: tuple[VirtualFunctionGroup, ...]

    @property
    def pcie(self) -> str | None:
        return self.switch.pcie if self.switch else None


@dataclass(frozen=True, eq=False)
class Inventory:
    """A node's devices. Nodes that are alike share one."""

    cards: Mapping[str, tuple[Card, ...]]
    """By type, lowest minor first."""
    switches: tuple[Switch, ...] = ()
    zones: int = 0


NO_DEVICES = Inventory({})


def inventory_of(device: Device) -> Inventory:
    return _inventory(msgspec.json.encode(device.spec, enc_hook=lambda quantity: quantity.value))


@lru_cache(maxsize=8192)
def _inventory(spec: bytes) -> Inventory:
    entries = {(each.type, each.minor): each for each in decode(msgspec.json.decode(spec), DeviceSpec).devices}
    cards: dict[str, tuple[Card, ...]] = {}
    for (kind, minor), each in sorted(entries.items()):
        zone_bit = 1 << each.topology.zone if each.topology and each.topology.zone >= 0 else 0
        card = Card(kind, minor, each.total, each.labels, each.topology, zone_bit, each.vf_groups)
        cards[kind] = (*cards.get(kind, ()), card)
    switches = sorted({each.topology for each in entries.values() if each.topology})
    return Inventory(cards, tuple(switches), bits(each.zone for each in switches if each.zone >= 0))
