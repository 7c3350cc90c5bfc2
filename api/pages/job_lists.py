"""Builds the pages of a report's placements and nodes, and of one node after the job."""

from collections.abc import Mapping, Sequence
from urllib.parse import quote
from uuid import UUID

import msgspec
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from msgspec.structs import asdict

from api.pages import gauges
from api.pages.listing import Json, Listing, listing
from api.pages.node import device_groups
from api.problems import Problem
from api.views.jobs import answered_job
from simulator.schema.report import NodeSummary, Placement, ReportNode, Utilization
from simulator.store import reports
from simulator.store.models import Job
from workers import clusters

_ROWS = 100
_MOST_COLUMNS = 5


def placements(request: HttpRequest, id: UUID) -> HttpResponse:
    job, workload = answered_job(id), request.GET.get("workload")
    stored = reports.placements(job)
    rows = stored.where("workload", workload) if workload else stored
    return render(
        request,
        "pages/job_placements.html",
        {"job": job, "workload": workload, "pods": placement_table(request, rows, _ROWS)},
    )


def nodes(request: HttpRequest, id: UUID) -> HttpResponse:
    job = answered_job(id)
    if name := request.GET.get("node"):
        return _node(request, job, name)
    utilization = reports.read(job).utilization
    return render(
        request,
        "pages/job_nodes.html",
        {"job": job} | node_table(request, list(reports.nodes(job, NodeSummary)), utilization, node_url(job)),
    )


def node_url(job: Job) -> str:
    return reverse("job-nodes", args=[job.pk]) + "?node={}"


def placement_table(request: HttpRequest, rows: Sequence[Placement], size: int) -> Listing:
    return listing(request, "pods", rows, size, lambda row: f"{row.pod} {row.workload} {row.node}")


def node_table(
    request: HttpRequest,
    found: list[NodeSummary],
    utilization: dict[str, Utilization],
    url: str,
    stored: Mapping[str, Json] = {},
) -> Json:
    """Return a table of nodes, fullest first by `?by=` or by any resource. `stored` has a cluster's nodes by name."""
    by = request.GET.get("by", "")
    resources = [gauge.resource for gauge in sorted(gauges.gauges(utilization), key=lambda gauge: not gauge.after)]
    columns = resources[:_MOST_COLUMNS]

    def text(node: NodeSummary) -> str:
        labels = (f"{key}={value}" for key, value in stored.get(node.name, {}).get("labels", {}).items())
        return " ".join([node.name, node.zone or "", node.group or "", *labels])

    def shown(node: NodeSummary) -> Json:
        use = node.utilization
        cells = [gauges.Gauge.of(resource, use[resource]) if resource in use else None for resource in columns]
        return (
            asdict(node)
            | stored.get(node.name, {})
            | {"url": url.replace("{}", quote(node.name, safe="")), "cells": cells}
        )

    ordered = sorted(found, key=lambda node: -(gauges.fullness(node, by)[1] or 0))
    return {"columns": columns, "by": by, "nodes": listing(request, "nodes", ordered, _ROWS, text, shown)}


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
        "stored": _is_stored(job, name),
    }
    return render(request, "pages/job_node.html", context)


def _is_stored(job: Job, name: str) -> bool:
    cluster = clusters.find(job.cluster or "")
    return cluster is not None and name in clusters.snapshot_of(cluster).nodes
