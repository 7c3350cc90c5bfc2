"""A job: its progress, and then its report."""

from uuid import UUID

from rest_framework.request import Request

from api import access
from api.pages import gauges, job_lists
from api.pages.commands import curl_commands
from api.pages.explanation import explanation_url
from api.pages.page import Json, Page, Redirect, listing
from api.pages.sections import own_sections
from api.views.jobs import get_job
from simulator.store import reports
from simulator.store.models import Job

_MOST_REASONS = 8


def job(request: Request, data: Json, id: UUID) -> Page:
    found = get_job(id)
    if found.parent_id:
        raise Redirect(explanation_url(found.parent_id, found.request["explain"][0]))
    # The view's data decides what is drawn, since the job may have ended after it was read.
    context = {
        "job": found,
        "data": data,
        "may_manage": access.may_manage(request, found),
        "commands": curl_commands(request, found),
    }
    return Page("job", context | (_report(request, found, data["report"]) if data["report"] else {}))


def _report(request: Request, job: Job, report: Json) -> Json:
    workloads = sorted(report["workloads"], key=lambda workload: workload["placed"] >= workload["desired"])
    troubled = [each for each in workloads if each["message"] or each["cause"] or each.get("advice")]
    utilization = gauges.gauges(report["utilization"])
    nodes = job_lists.brief_nodes(job)
    preempted = sorted(report["preempted"], key=lambda each: each["to"] is not None)
    return {
        "report": report,
        "workloads": listing(request, "workloads", workloads, 10, _reference, _workload),
        "troubled": listing(request, "why", troubled, 5, _reference, _workload),
        "gauges": utilization,
        "map": gauges.node_map(request, nodes, [each.resource for each in utilization], job_lists.node_url(job)),
        "pods": job_lists.placement_table(request, reports.rows(job, "placements"), 10),
        "preempted": listing(request, "preempted", preempted, 10, lambda each: f"{each['pod']} {each['by']}"),
        "pending": listing(request, "pending", report["pending"], 10, lambda each: each["pod"]),
        "unmodelled": listing(request, "unmodelled", report["unmodelled"], 10, _remark),
        "warnings": listing(request, "warnings", report["warnings"], 10, _remark),
    } | own_sections(request, job, report)


def _reference(workload: Json) -> str:
    return f"{workload['kind']}/{workload['namespace']}/{workload['name']}"


def _remark(remark: Json) -> str:
    return f"{remark['object']} {remark['message']}"


def _workload(workload: Json) -> Json:
    desired, placed = workload["desired"], workload["placed"]
    reasons = sorted(workload["reasons"].items(), key=lambda reason: -reason[1])
    return workload | {
        "reference": _reference(workload),
        "missing": max(0, desired - placed),
        "share": min(gauges.percent(placed, desired), 100) if desired else 100,
        "reasons": [(text, nodes, gauges.percent(nodes, reasons[0][1])) for text, nodes in reasons[:_MOST_REASONS]],
        "other_reasons": len(reasons[_MOST_REASONS:]),
    }
