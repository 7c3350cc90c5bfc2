"""Builds the pages of a report's placements and nodes, and of one node after the job."""

from collections.abc import Callable, Iterable, Sequence
from urllib.parse import quote
from uuid import UUID

import msgspec
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from msgspec.structs import asdict

from kubefit.api import filters
from kubefit.api.pages import gauges
from kubefit.api.pages.listing import Json, Listing, listing
from kubefit.api.pages.node import device_groups
from kubefit.api.problems import Problem
from kubefit.api.views.jobs import answered_job
from kubefit.scheduling.plugins.koordinator.numa.summary import MOST_NODES_IN_A_REPORT, PINNED_CPUS
from kubefit.simulator.schema.report import NodeSummary, Placement, ReportNode, Utilization
from kubefit.simulator.store import reports
from kubefit.simulator.store.models import Job
from kubefit.workers import clusters

_ROWS = 100


def placements(request: HttpRequest, id: UUID) -> HttpResponse:
    job = answered_job(id)
    pods = placement_table(request, filters.placements_of_workload(job, request.GET), _ROWS)
    context = {"job": job, "workload": request.GET.get("workload"), "pods": pods}
    return render(request, "pages/job_placements.html", context)


def nodes(request: HttpRequest, id: UUID) -> HttpResponse:
    job = answered_job(id)
    if name := request.GET.get("node"):
        return _node(request, job, name)
    found = filters.nodes_of_group(job, request.GET, NodeSummary)
    table = node_table(request, found, reports.read(job).utilization, node_url(job), filters.node_text)
    return render(request, "pages/job_nodes.html", {"job": job} | table)


def node_url(job: Job) -> str:
    return reverse("job-nodes", args=[job.pk]) + "?node={}"


def placement_table(request: HttpRequest, rows: Sequence[Placement], size: int) -> Listing:
    return listing(request, "pods", rows, size, filters.placement_text)


def node_table(
    request: HttpRequest,
    found: Iterable[NodeSummary],
    utilization: dict[str, Utilization],
    url: str,
    text: Callable[[NodeSummary], str],
) -> Json:
    """Return a table of nodes, fullest first by `?by=` or by any resource. `text` is what a search reads."""
    by = request.GET.get("by", "")
    resources = [gauge.resource for gauge in sorted(gauges.gauges(utilization), key=lambda gauge: not gauge.after)]

    def shown(node: NodeSummary) -> Json:
        use = node.utilization
        cells = [gauges.Gauge.of(resource, use[resource]) if resource in use else None for resource in resources]
        return asdict(node) | {"url": url.replace("{}", quote(node.name, safe="")), "cells": cells}

    ordered = sorted(found, key=lambda node: -(gauges.fullness(node, by)[1] or 0))
    page = listing(request, "nodes", ordered, _ROWS, text, shown)
    columns = [(resource, page.first_page_with(by=resource)) for resource in resources]
    return {"columns": columns, "by": by, "group": request.GET.get("group"), "nodes": page}


def _node(request: HttpRequest, job: Job, name: str) -> HttpResponse:
    node = next(iter(reports.nodes(job, ReportNode).where("name", name)), None)
    if node is None:
        raise Problem(404, f'The job\'s report has no node named "{name}".')
    placed = reports.placements(job).where("node", name)
    context = {
        "job": job,
        "node": node,
        "devices": device_groups(msgspec.to_builtins(node)),
        "gauges": gauges.gauges(node.utilization),
        "pods": placement_table(request, placed, _ROWS),
        "nodes_with_cells": MOST_NODES_IN_A_REPORT if PINNED_CPUS in node.utilization and not node.numa else None,
        "stored": _is_stored(job, name),
    }
    return render(request, "pages/job_node.html", context)


def _is_stored(job: Job, name: str) -> bool:
    cluster = clusters.find(job.cluster or "")
    return cluster is not None and name in clusters.snapshot_of(cluster).nodes
