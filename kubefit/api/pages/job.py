"""Builds a job's page, which shows its progress and then its report."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from msgspec.structs import asdict

from kubefit.api import access
from kubefit.api.pages import gauges, job_lists
from kubefit.api.pages.checks import earlier_jobs
from kubefit.api.pages.commands import curl_commands
from kubefit.api.pages.explanation import explanation, explanation_url
from kubefit.api.pages.forms.changes import SaveCheckForm
from kubefit.api.pages.listing import Json, listing
from kubefit.api.pages.routes import see_other
from kubefit.api.pages.sections import own_section
from kubefit.api.serializers import JobSerializer
from kubefit.api.views.jobs import get_job
from kubefit.simulator.schema.questions import QUESTIONS, PendingSection
from kubefit.simulator.schema.report import NodeSummary, Remark, Report, WorkloadReport
from kubefit.simulator.store import reports
from kubefit.simulator.store.models import Job

_MOST_REASONS = 8


def job(request: HttpRequest, id: UUID) -> HttpResponse:
    if request.GET.get("pod"):
        return explanation(request, id)
    found = get_job(id)
    if found.parent_id:
        return see_other(explanation_url(found.parent_id, found.request["explain"][0]))
    data = JobSerializer(found, context={"request": request}).data
    context = {
        "job": found,
        "data": data,
        "may_manage": access.may_manage(request, found),
        "check_form": SaveCheckForm(),
        "commands": curl_commands(request, found),
    }
    report = data["report"] and QUESTIONS[found.kind].read_report(data["report"])
    return render(request, "pages/job.html", context | (_report(request, found, report) if report else {}))


def _report(request: HttpRequest, job: Job, report: Report) -> Json:
    workloads = sorted(report.workloads, key=lambda workload: not workload.missing)
    troubled = [workload for workload in workloads if workload.message or workload.cause or workload.advice]
    if isinstance(report.section, PendingSection):
        explained = report.section.explained
        troubled = [workload for workload in troubled if _reference(workload) not in explained]
    utilization = gauges.gauges(report.utilization)
    nodes = list(reports.nodes(job, NodeSummary))
    preempted = sorted(report.preempted, key=lambda row: row.to_node is not None)
    changes = report.what_if.changed if report.what_if else []
    return {
        "report": report,
        "nodes_could_help": _nodes_could_help(job, report),
        "has_earlier": earlier_jobs(job).exists(),
        "workloads": listing(request, "workloads", workloads, 10, _reference, _workload),
        "troubled": listing(request, "why", troubled, 5, _reference, _workload),
        "assumed": listing(request, "assumed", changes, 10, lambda change: str(change.ref)),
        "queues": listing(request, "queues", report.queues or [], 10, lambda row: f"{row.queue} {row.flavor}"),
        "gauges": utilization,
        "map": gauges.node_map(request, nodes, [gauge.resource for gauge in utilization], job_lists.node_url(job)),
        "pods": job_lists.placement_table(request, reports.placements(job), 10),
        "preempted": listing(request, "preempted", preempted, 10, lambda row: f"{row.pod} {row.by}"),
        "pending": listing(request, "pending", report.pending, 10, lambda row: row.pod),
        "refused": listing(request, "refused", report.refused or [], 10, _remark),
        "unmodelled": listing(request, "unmodelled", report.unmodelled, 10, _remark),
        "warnings": listing(request, "warnings", report.warnings, 10, _remark),
    } | own_section(request, job, report)


def _nodes_could_help(job: Job, report: Report) -> bool:
    """Return whether to offer a prediction. `followUp` only copies the cluster's nodes, and the form takes any type."""
    if report.follow_up:
        return True
    # A prediction restarts nothing, so it would answer another question.
    if job.kind != "apps" or job.request.get("restart") or report.refused:
        return False
    short = (workload for workload in report.workloads if workload.missing and workload.kind != "DaemonSet")
    return any(map(_lacks_a_node, short))


def _lacks_a_node(workload: WorkloadReport) -> bool:
    """Return whether the scheduler turned the nodes down, which it then counts by reason, or had none to try."""
    message = workload.message or ""
    is_counted = any(f"{nodes} {reason}" in message for reason, nodes in workload.reasons.items())
    return is_counted or message.startswith("no nodes available")


def _reference(workload: WorkloadReport) -> str:
    return str(workload.ref)


def _remark(remark: Remark) -> str:
    return f"{remark.object} {remark.message}"


def _workload(workload: WorkloadReport) -> Json:
    reasons = sorted(workload.reasons.items(), key=lambda reason: -reason[1])
    return asdict(workload) | {
        "reference": _reference(workload),
        "missing": workload.missing,
        "share": min(gauges.percent(workload.placed, workload.desired), 100) if workload.desired else 100,
        "reasons": [(text, nodes, gauges.percent(nodes, reasons[0][1])) for text, nodes in reasons[:_MOST_REASONS]],
        "other_reasons": len(reasons[_MOST_REASONS:]),
    }
