"""The one shape in which the page draws every device."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from api.cli.output.words import amount
from api.pages.gauges import Gauge


class Meter(NamedTuple):
    label: str
    gauge: Gauge
    words: str


def meter(label: str, used: int, total: int, resource: str = "") -> Meter:
    """`resource` decides the unit."""
    return Meter(label, Gauge(resource, total, used, used), f"{amount(resource, used)} of {amount(resource, total)}")


class Slot(NamedTuple):
    """A board's SoC, or a CPU."""

    number: int
    holders: Sequence[str]
    reserved: bool = False


class Holder(NamedTuple):
    name: str
    part: str = ""


class Device(NamedTuple):
    name: str
    about: str
    meters: Sequence[Meter]
    holders: Sequence[Holder]
    slots: Sequence[Slot] = ()
    healthy: bool = True

    @property
    def state(self) -> str:
        if not self.healthy:
            return "unhealthy"
        fullest = max((each.gauge.now for each in self.meters), default=0)
        return "full" if fullest >= 100 else "in use" if fullest or self.holders else "free"

    @property
    def reserved(self) -> str:
        return ranges(slot.number for slot in self.slots if slot.reserved)


class Group(NamedTuple):
    title: str
    devices: list[Device]
    wide: bool = False
    remark: str = ""


def ranges(numbers: Iterable[int]) -> str:
    """As Linux writes a set of CPUs: `0-3,8`."""
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def slots_of(holder: str, slots: Iterable[Slot]) -> str:
    return ranges(slot.number for slot in slots if holder in slot.holders)
