"""The view of Koordinator's Device kind, and the inventory that is read from one."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, NamedTuple

import msgspec

from kubefit.scheduling.objects.base import ApiObject, Count, Int32, Labels, View
from kubefit.scheduling.objects.decoding import decode
from kubefit.scheduling.objects.quantity import Amounts, ResourceList, amounts, with_current_names
from kubefit.scheduling.plugins.koordinator import names
from kubefit.scheduling.plugins.koordinator.bits import bits
from kubefit.scheduling.plugins.koordinator.topology_manager import HIGHEST_ZONE, MOST_ZONES

GPU = "gpu"
TYPES = (GPU, "rdma", "fpga")
"""In the order in which they are allocated, and so reported."""


class PcieSwitch(View, frozen=True, order=True):
    """A PCIe switch, which is all of a device's topology that is used."""

    socket: Int32 = msgspec.field(default=0, name="socketID")
    zone: Annotated[int, msgspec.Meta(ge=-1, le=HIGHEST_ZONE)] = msgspec.field(default=0, name="nodeID")
    """Linux says -1 where a device belongs to no NUMA node."""
    pcie: str = msgspec.field(default="", name="pcieID")


class VirtualFunction(View, frozen=True):
    """An SR-IOV virtual function of a device."""

    minor: Int32 = 0
    bus: str = msgspec.field(default="", name="busID")


class VirtualFunctionGroup(View, frozen=True):
    """An entry of a device's `vfGroups`."""

    labels: Labels = {}
    vfs: tuple[VirtualFunction, ...] = ()


class DeviceInfo(View, frozen=True):
    """An entry of a Device's `devices`."""

    type: str
    minor: Count
    health: bool = False
    labels: Labels = {}
    resources: ResourceList = {}
    topology: PcieSwitch | None = None
    vf_groups: tuple[VirtualFunctionGroup, ...] = ()

    def __post_init__(self) -> None:
        if self.type == GPU and self.health and not self.total.get(names.GPU_MEMORY):
            raise ValueError(f"a healthy GPU needs {names.GPU_MEMORY} among its resources.")

    @property
    def total(self) -> Amounts:
        return amounts(with_current_names(self.resources, names.OLD_NAMES)) if self.health else {}


class DeviceSpec(View, frozen=True):
    """The spec of a Device."""

    devices: tuple[DeviceInfo, ...] = ()

    def __post_init__(self) -> None:
        if len({device.topology.zone for device in self.devices if device.topology}) > MOST_ZONES:
            raise ValueError(f"its devices are on more NUMA nodes than the limit of {MOST_ZONES}.")


class Device(ApiObject, frozen=True):
    """A Koordinator Device, which lists the devices of the node that it is named after."""

    namespaced = False
    per_node = True

    spec: DeviceSpec = DeviceSpec()


class Card(NamedTuple):
    """One device of any type."""

    type: str
    minor: int
    total: Amounts
    """Its resources, which are empty if it is unhealthy."""
    labels: Labels
    switch: PcieSwitch | None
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
    """The devices by type, lowest minor first."""
    switches: tuple[PcieSwitch, ...] = ()
    zones: int = 0


NO_DEVICES = Inventory({})


def inventory_of(device: Device) -> Inventory:
    return _inventory(msgspec.json.encode(device.spec, enc_hook=lambda quantity: quantity.value))


@lru_cache(maxsize=8192)
def _inventory(spec: bytes) -> Inventory:
    entries = {(info.type, info.minor): info for info in decode(msgspec.json.decode(spec), DeviceSpec).devices}
    cards: dict[str, tuple[Card, ...]] = {}
    for (kind, minor), info in sorted(entries.items()):
        zone_bit = 1 << info.topology.zone if info.topology and info.topology.zone >= 0 else 0
        card = Card(kind, minor, info.total, info.labels, info.topology, zone_bit, info.vf_groups)
        cards[kind] = (*cards.get(kind, ()), card)
    switches = sorted({info.topology for info in entries.values() if info.topology})
    return Inventory(cards, tuple(switches), bits(switch.zone for switch in switches if switch.zone >= 0))
