"""Builds the page of a stored cluster's node: its pods, its devices, and which pods use them."""

from rest_framework.request import Request

from api.pages import gauges
from api.pages.page import Json, Page, listing
from scheduling.objects.devices import Device
from simulator.devices import devices_in


def node(request: Request, data: Json, name: str, node: str) -> Page:
    utilization = gauges.gauges(gauges.summary_of(data).utilization)
    context = {
        "name": name,
        "node": data,
        "devices": device_groups(data),
        "gauges": utilization,
        "pods": listing(request, "pods", data["pods"], 110, lambda pod: f"{pod['pod']} {pod['workload']}"),
    }
    return Page("node", context)


def device_groups(node: Json) -> dict[str, list[Device]]:
    """Return the devices of a stored cluster's node or of a report's, by the heading that they are drawn under."""
    groups: dict[str, list[Device]] = {}
    for device in devices_in(node):
        groups.setdefault(device.group, []).append(device)
    return dict(sorted(groups.items(), key=lambda group: group[0] != "GPUs"))
