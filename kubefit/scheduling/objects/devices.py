"""The one form in which plugins describe a node's devices, and in which the pages draw them."""

from collections.abc import Iterable

from kubefit.scheduling.objects.base import View


class Meter(View, frozen=True):
    """How much of one of a device's capacities is in use."""

    label: str
    used: int
    total: int
    resource: str = ""
    """The resource whose units the amounts are in, such as `memory` for bytes. Without one they are plain counts."""


class Holder(View, frozen=True):
    """A pod or claim that has all or part of a device."""

    name: str
    part: str = ""


class Slot(View, frozen=True):
    """A numbered part of a device, such as a CPU of a NUMA node or a SoC on a board."""

    number: int
    holders: tuple[str, ...] = ()
    reserved: bool = False


class Device(View, frozen=True):
    """One device of a node, with its usage and its holders."""

    group: str
    """The heading under which it is drawn, such as `GPUs`."""
    name: str
    about: str = ""
    meters: tuple[Meter, ...] = ()
    holders: tuple[Holder, ...] = ()
    slots: tuple[Slot, ...] = ()
    healthy: bool = True

    @property
    def state(self) -> str:
        if not self.healthy:
            return "unhealthy"
        if any(meter.used and meter.used >= meter.total for meter in self.meters):
            return "full"
        return "in use" if self.holders or any(meter.used for meter in self.meters) else "free"

    @property
    def reserved(self) -> str:
        return _ranges(slot.number for slot in self.slots if slot.reserved)


def slots_of(holder: str, slots: Iterable[Slot]) -> str:
    """Return the numbers of a holder's slots, as Linux writes a set of CPUs: `0-3,8`."""
    return _ranges(slot.number for slot in slots if holder in slot.holders)


def _ranges(numbers: Iterable[int]) -> str:
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
