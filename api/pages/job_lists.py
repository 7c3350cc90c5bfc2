"""Builds the pages of a report's placements and nodes, and of one node after the job."""

from collections.abc import Mapping, Sequence
from urllib.parse import quote
from uuid import UUID

import msgspec
from django.urls import reverse
from msgspec.structs import asdict
from rest_framework.request import Request

from api.pages import gauges
from api.pages.node import device_groups
from api.pages.page import Json, Listing, Page, listing
from api.problems import Problem
from api.views.jobs import get_job
from simulator.schema.report import NodeSummary, Placement, ReportNode, Utilization
from simulator.store import reports
from simulator.store.models import Job
from workers import clusters

_ROWS = 100
_MOST_COLUMNS = 5


def placements(request: Request, data: Json, id: UUID) -> Page:
    job, workload = get_job(id), request.query_params.get("workload")
    stored = reports.placements(job)
    rows = stored.where("workload", workload) if workload else stored
    return Page("job_placements", {"job": job, "workload": workload, "pods": placement_table(request, rows, _ROWS)})


def nodes(request: Request, data: Json, id: UUID) -> Page:
    job = get_job(id)
    if name := request.query_params.get("node"):
        return _node(request, job, name)
    utilization = reports.read(job).utilization
    return Page(
        "job_nodes",
        {"job": job} | node_table(request, list(reports.nodes(job, NodeSummary)), utilization, node_url(job)),
    )


def node_url(job: Job) -> str:
    return reverse("job-nodes", args=[job.pk]) + "?node={}"


def placement_table(request: Request, rows: Sequence[Placement], size: int) -> Listing:
    return listing(request, "pods", rows, size, lambda row: f"{row.pod} {row.workload} {row.node}")


def node_table(
    request: Request,
    found: list[NodeSummary],
    utilization: dict[str, Utilization],
    url: str,
    stored: Mapping[str, Json] = {},
) -> Json:
    """Return a table of nodes, fullest first by `?by=` or by any resource. `stored` has a cluster's nodes by name."""
    by = request.query_params.get("by", "")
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


def _node(request: Request, job: Job, name: str) -> Page:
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
    return Page("job_node", context)


def _is_stored(job: Job, name: str) -> bool:
    cluster = clusters.find(job.cluster or "")
    return cluster is not None and name in clusters.snapshot_of(cluster).nodes
