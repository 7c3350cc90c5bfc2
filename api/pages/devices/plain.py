"""Shared GPUs, Orin boards and local disks, which come as a total, a use and a list of holders."""

from collections.abc import Iterator

from api.pages.devices.shapes import Device, Holder, Slot, meter, slots_of
from api.pages.page import Json


def cards(node: Json) -> Iterator[Device]:
    for card in node.get("cards", ()):
        label = "Thousandths" if card["unit"] == "thousandths" else "Memory"
        use = meter(label, card["used"], card["total"], "memory" if card["unit"] == "bytes" else "")
        yield Device(f"GPU {card['index']}", card["model"] or "", [use], [*map(Holder, card["holders"])])


def boards(node: Json) -> Iterator[Device]:
    for board in node.get("boards", ()):
        slots = [Slot(slot["index"], slot["holders"]) for slot in board["slots"]]
        holders = [Holder(name, slots_of(name, slots)) for name in board["holders"]]
        yield Device(f"Board {board['index']}", "", [meter("SoCs", board["used"], board["total"])], holders, slots)


def disks(node: Json) -> Iterator[Device]:
    found = [(each, "volume group") for each in node.get("volumeGroups", ())]
    found += [(each, f"whole {(each['mediaType'] or '').upper() or 'disk'}") for each in node.get("disks", ())]
    for each, about in found:
        space = meter("Space", each["used"], each["total"], "storage")
        yield Device(each["name"], about, [space], [*map(Holder, each["holders"])])
