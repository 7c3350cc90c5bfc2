"""Builds the pages of a stored cluster and of its node list."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from kubefit.api import filters
from kubefit.api.pages import gauges
from kubefit.api.pages.forms.changes import AddNodesForm
from kubefit.api.pages.home import recent_jobs
from kubefit.api.pages.job_lists import node_table
from kubefit.api.pages.listing import listing
from kubefit.api.serializers import ClusterSerializer
from kubefit.api.views.clusters import get_cluster
from kubefit.simulator import inventory
from kubefit.workers import cache, clusters


def cluster(request: HttpRequest, name: str) -> HttpResponse:
    stored = get_cluster(name)
    data = ClusterSerializer(stored, context={"request": request}).data
    found = [*map(gauges.summary_of, inventory.list_nodes(clusters.snapshot_of(stored)))]
    utilization = gauges.gauges(gauges.totals(found))
    return render(
        request,
        "pages/cluster.html",
        {
            "cluster": data,
            "form": AddNodesForm(),
            "seen": stored.added_id or "",
            "objects": list(cache.get(stored.snapshot_id).counts.items()),
            "groups": list(data["nodeGroups"].items()),
            "gauges": utilization,
            "map": gauges.node_map(request, found, [gauge.resource for gauge in utilization], _node_url(name)),
            "jobs": recent_jobs(request, {"cluster": name}),
            "warnings": listing(request, "warnings", data["warnings"], 10),
        },
    )


def nodes(request: HttpRequest, name: str) -> HttpResponse:
    every = inventory.list_nodes(clusters.snapshot_of(get_cluster(name)))
    stored = {node["name"]: node for node in filters.stored_nodes_of_group(every, request.GET)}
    found = [*map(gauges.summary_of, stored.values())]
    table = node_table(
        request, found, gauges.totals(found), _node_url(name), lambda node: filters.stored_node_text(stored[node.name])
    )
    return render(request, "pages/cluster_nodes.html", {"name": name} | table)


def _node_url(name: str) -> str:
    return reverse("cluster-nodes", args=[name]) + "{}/"
