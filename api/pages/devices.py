"""A node's GPUs, NUMA cells, boards and disks, in the one shape that the page draws."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from api.cli.output import words
from api.pages.gauges import Gauge
from api.pages.page import Json


class Meter(NamedTuple):
    label: str
    gauge: Gauge
    words: str


class Slot(NamedTuple):
    """A board's SoC, or a CPU."""

    index: int
    holders: Sequence[str]
    reserved: bool = False


class Device(NamedTuple):
    name: str
    about: str
    meters: Sequence[Meter]
    holders: Sequence[str]
    slots: Sequence[Slot] = ()
    healthy: bool = True

    @property
    def state(self) -> str:
        if not self.healthy:
            return "unhealthy"
        fullest = max((meter.gauge.now for meter in self.meters), default=0)
        return "full" if fullest >= 100 else "in use" if fullest or self.holders else "free"

    @property
    def holdings(self) -> list[tuple[str, str]]:
        """Each holder, with its slots as Linux writes a set of CPUs."""
        return [(holder, _ranges([s.index for s in self.slots if holder in s.holders])) for holder in self.holders]


class Group(NamedTuple):
    title: str
    devices: list[Device]
    wide: bool = False


def device_groups(node: Json) -> list[Group]:
    groups = [
        Group("GPUs", [*map(_card, node.get("cards", ()))]),
        Group("Boards", [*map(_board, node.get("boards", ()))]),
        Group("Disks", [*_disks(node)]),
    ]
    return [group for group in groups if group.devices]


def _meter(label: str, resource: str, used: int, total: int) -> Meter:
    said = f"{words.amount(resource, used)} of {words.amount(resource, total)}"
    return Meter(label, Gauge(resource, total, used, used), said)


def _card(card: Json) -> Device:
    label, resource = {"bytes": ("Memory", "memory"), "thousandths": ("Thousandths", "")}.get(
        card["unit"], ("Memory", "")
    )
    meter = _meter(label, resource, card["used"], card["total"])
    return Device(f"GPU {card['index']}", card["model"] or "", [meter], card["holders"])


def _board(board: Json) -> Device:
    slots = [Slot(slot["index"], slot["holders"]) for slot in board["slots"]]
    return Device(
        f"Board {board['index']}", "", [_meter("SoCs", "", board["used"], board["total"])], board["holders"], slots
    )


def _disks(node: Json) -> Iterator[Device]:
    kinds = [(each, "volume group") for each in node.get("volumeGroups", ())]
    kinds += [(each, f"whole {each['mediaType'].upper() or 'disk'}") for each in node.get("disks", ())]
    for each, about in kinds:
        yield Device(each["name"], about, [_meter("Space", "storage", each["used"], each["total"])], each["holders"])


def _ranges(numbers: list[int]) -> str:
    runs: list[list[int]] = []
    for number in sorted(numbers):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
