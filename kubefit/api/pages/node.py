"""Builds the page of a stored cluster's node: its pods, its devices, and which pods use them."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from kubefit.api.pages import gauges
from kubefit.api.pages.listing import Json, listing
from kubefit.api.views.clusters import get_node
from kubefit.scheduling.objects.devices import Device
from kubefit.simulator.devices import devices_in


def node(request: HttpRequest, name: str, node: str) -> HttpResponse:
    data = get_node(name, node)
    utilization = gauges.gauges(gauges.summary_of(data).utilization)
    context = {
        "name": name,
        "node": data,
        "devices": device_groups(data),
        "gauges": utilization,
        "pods": listing(request, "pods", data["pods"], 110, lambda pod: f"{pod['pod']} {pod['workload']}"),
    }
    return render(request, "pages/node.html", context)


def device_groups(node: Json) -> dict[str, list[Device]]:
    """Return the devices of a stored cluster's node or of a report's, by the heading that they are drawn under."""
    groups: dict[str, list[Device]] = {}
    for device in devices_in(node):
        groups.setdefault(device.group, []).append(device)
    return dict(sorted(groups.items(), key=lambda group: group[0] != "GPUs"))
