"""Builds the pages of a stored cluster and of its node list."""

from django.urls import reverse
from rest_framework.request import Request

from api.pages import gauges
from api.pages.home import recent_jobs
from api.pages.job_lists import node_table
from api.pages.page import Json, Page, listing
from api.views.clusters import get_cluster
from simulator import inventory
from workers import clusters


def cluster(request: Request, data: Json, name: str) -> Page:
    found = [*map(gauges.summary_of, inventory.list_nodes(clusters.snapshot_of(get_cluster(name))))]
    utilization = gauges.gauges(gauges.totals(found))
    return Page(
        "cluster",
        {
            "cluster": data,
            "objects": sorted(data["objects"].items()),
            "groups": list(data["nodeGroups"].items()),
            "gauges": utilization,
            "map": gauges.node_map(request, found, [gauge.resource for gauge in utilization], _node_url(name)),
            "jobs": recent_jobs(request, {"cluster": name}),
            "warnings": listing(request, "warnings", data["warnings"], 10),
        },
    )


def nodes(request: Request, data: Json, name: str) -> Page:
    found, stored = [*map(gauges.summary_of, data["results"])], {node["name"]: node for node in data["results"]}
    table = node_table(request, found, gauges.totals(found), _node_url(name), stored)
    return Page("cluster_nodes", {"name": name} | table)


def _node_url(name: str) -> str:
    return reverse("cluster-nodes", args=[name]) + "{}/"
