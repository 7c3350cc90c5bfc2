"""One node of a stored cluster: its pods, and its devices with who holds what."""

from rest_framework.request import Request

from api.pages import gauges
from api.pages.devices import device_groups
from api.pages.page import Json, Page, listing


def node(request: Request, data: Json, name: str, node: str) -> Page:
    utilization = gauges.gauges(data["utilization"])
    context = {
        "name": name,
        "node": data,
        "devices": device_groups(data),
        "gauges": utilization,
        "pods": listing(request, "pods", data["pods"], 110, lambda pod: f"{pod['pod']} {pod['workload']}"),
    }
    return Page("node", context)
