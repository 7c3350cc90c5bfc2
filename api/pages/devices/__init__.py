"""A node's GPUs, NUMA cells, boards and disks, with who holds what."""

from api.pages.devices import koordinator, plain
from api.pages.devices.shapes import Group
from api.pages.page import Json


def device_groups(node: Json) -> list[Group]:
    """From a stored cluster's node, or a report's."""
    groups = [
        Group("GPUs", [*plain.cards(node), *koordinator.gpus(node)]),
        Group("NUMA cells", [*koordinator.cells(node)], wide=True, remark=node.get("numa", {}).get("message", "")),
        Group("Other devices", [*koordinator.other_devices(node)]),
        Group("Reservations", [*koordinator.reservations(node)]),
        Group("Boards", [*plain.boards(node)]),
        Group("Disks", [*plain.disks(node)]),
    ]
    return [group for group in groups if group.devices or group.remark]
