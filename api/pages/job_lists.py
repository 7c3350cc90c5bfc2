"""A report's two long lists, and one node as the job left it."""

from collections.abc import Sequence
from urllib.parse import quote
from uuid import UUID

from django.urls import reverse
from rest_framework.request import Request

from api.pages import gauges
from api.pages.devices import device_groups
from api.pages.page import Json, Listing, Page, listing
from api.problems import Problem
from api.views.jobs import get_job
from simulator.store import reports
from simulator.store.models import Job
from workers import clusters

_ROWS = 100
_MOST_COLUMNS = 5


def placements(request: Request, data: Json, id: UUID) -> Page:
    job, workload = get_job(id), request.query_params.get("workload")
    rows: Sequence[Json] = reports.rows(job, "placements")
    if workload:
        rows = [row for row in rows if row["workload"] == workload]
    return Page("job_placements", {"job": job, "workload": workload, "pods": placement_table(request, rows, _ROWS)})


def nodes(request: Request, data: Json, id: UUID) -> Page:
    job = get_job(id)
    if name := request.query_params.get("node"):
        return _node(request, job, name)
    utilization = (reports.body(job) or {})["utilization"]
    return Page("job_nodes", {"job": job} | node_table(request, brief_nodes(job), utilization, node_url(job)))


def brief_nodes(job: Job) -> list[Json]:
    """Without their devices, which on a large GPU cluster are millions of objects."""
    return [{key: node[key] for key in ("name", "zone", "group", "utilization")} for node in reports.rows(job, "nodes")]


def node_url(job: Job) -> str:
    return reverse("job-nodes", args=[job.pk]) + "?node={}"


def placement_table(request: Request, rows: Sequence[Json], size: int) -> Listing:
    return listing(request, "pods", rows, size, lambda row: f"{row['pod']} {row['workload']} {row['node']}")


def node_table(request: Request, found: list[Json], utilization: Json, url: str) -> Json:
    """Fullest first, by the resource in `?by=` or by each node's fullest."""
    by = request.query_params.get("by", "")
    resources = [each.resource for each in sorted(gauges.gauges(utilization), key=lambda each: not each.after)]
    columns = resources[:_MOST_COLUMNS]

    def text(node: Json) -> str:
        labels = (f"{key}={value}" for key, value in node.get("labels", {}).items())
        return " ".join([node["name"], node["zone"] or "", node["group"] or "", *labels])

    def shown(node: Json) -> Json:
        use = node["utilization"]
        cells = [gauges.Gauge.of(resource, use[resource]) if resource in use else None for resource in columns]
        return node | {"url": url.replace("{}", quote(node["name"], safe="")), "cells": cells}

    ordered = sorted(found, key=lambda node: -(gauges.fullness(node, by)[1] or 0))
    return {"columns": columns, "by": by, "nodes": listing(request, "nodes", ordered, _ROWS, text, shown)}


def _node(request: Request, job: Job, name: str) -> Page:
    node = next((node for node in reports.rows(job, "nodes") if node["name"] == name), None)
    if node is None:
        raise Problem(404, f'The job\'s report has no node named "{name}".')
    placed = [row for row in reports.rows(job, "placements") if row["node"] == name]
    context = {
        "job": job,
        "node": node,
        "devices": device_groups(node),
        "gauges": gauges.gauges(node["utilization"]),
        "pods": placement_table(request, placed, _ROWS),
        "stored": _is_stored(job, name),
    }
    return Page("job_node", context)


def _is_stored(job: Job, name: str) -> bool:
    cluster = clusters.find(job.cluster or "")
    return cluster is not None and name in clusters.snapshot_of(cluster).nodes
