"""Builds the page that explains one pod's placement, with each node's filter result and scores."""

from collections import Counter
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import urlencode

from kubefit.api import access
from kubefit.api.pages.gauges import percent
from kubefit.api.pages.listing import Json, listing
from kubefit.api.pages.routes import see_other
from kubefit.api.problems import Problem
from kubefit.api.views.jobs import answered_job
from kubefit.simulator.schema.report import Explanation
from kubefit.simulator.store import reports
from kubefit.simulator.store.models import Job
from kubefit.workers import explaining, waiting

_ROWS = 50
_MOST_REASONS = 12
_MOST_NAME_LENGTH = 600
_PATIENCE_SECONDS = 2


def explain(request: HttpRequest, id: UUID) -> HttpResponse:
    """Have a pod's explanation worked out, unless the report has it, and go to its page."""
    job, name = answered_job(id), _pod_name(request)
    if _in_report(job, name) is None:
        rerun = explaining.explain(job, name, access.user_of(request))
        waiting.wait(rerun, _PATIENCE_SECONDS, user_id=request.user.pk)
    return see_other(explanation_url(id, name))


def explanation(request: HttpRequest, id: UUID) -> HttpResponse:
    """Show a pod's explanation, or its progress, or the button that asks for it."""
    job, name = answered_job(id), _pod_name(request)
    context: Json = {"job": job, "name": name}
    why = _in_report(job, name)
    if why is None:
        rerun = explaining.find(job, name)
        if rerun is None:
            return render(request, "pages/explanation.html", context | {"unasked": True})
        if not rerun.answered:
            context |= {"rerun": rerun, "may_manage": access.may_manage(request, rerun)}
            return render(request, "pages/explanation.html", context)
        # A search may have been cut short by the clock, or the job may date from an earlier release.
        context["differs"] = rerun.summary if rerun.summary != job.summary else None
        # A workload's name gives all its pods, and the first without a node is the one to see.
        explanations = reports.explanations(rerun)
        why = min(explanations, key=lambda candidate: (candidate.pod != name, bool(candidate.node)), default=None)
    return render(request, "pages/explanation.html", context | (_verdicts(request, why) if why else {}))


def explanation_url(job_id: UUID, pod: str) -> str:
    return f"{reverse('job', args=[job_id])}?{urlencode({'pod': pod})}"


def _pod_name(request: HttpRequest) -> str:
    name = request.GET.get("pod", "")
    if not name or len(name) > _MOST_NAME_LENGTH:
        raise Problem(400, "No pod has so long a name." if name else "Name the pod to explain.", field="pod")
    return name


def _in_report(job: Job, name: str) -> Explanation | None:
    return next((known for known in reports.read(job).explanations if known.pod == name), None)


def _verdicts(request: HttpRequest, why: Explanation) -> Json:
    scores = why.scores
    totals = {node: sum(scores.get(node, {}).values()) for node in why.feasible}
    best = max(totals.values(), default=0)
    plugins = list(next(iter(scores.values()), ()))
    deciding = [plugin for plugin in plugins if len({by_plugin[plugin] for by_plugin in scores.values()}) > 1]

    def scored(node: str) -> Json:
        return {
            "node": node,
            "total": totals[node],
            "behind": best - totals[node],
            "scores": [scores.get(node, {}).get(plugin) for plugin in columns],
        }

    # The plugins that tell nodes apart come first.
    columns = deciding + [plugin for plugin in plugins if plugin not in deciding]
    ranked = sorted(totals, key=lambda node: (node != why.node, -totals[node]))
    rejected = list(why.reasons.items())
    reasons = Counter(reason for _, reasons in rejected for reason in reasons).most_common(_MOST_REASONS)
    return {
        "why": why,
        "name": why.pod,
        "plugins": columns,
        "deciding": len(deciding),
        "tied": sum(total == best for total in totals.values()) - 1,
        "node_count": len(totals) + len(rejected),
        "feasible": listing(request, "feasible", ranked, _ROWS, str, scored),
        "rejected": listing(request, "rejected", rejected, _ROWS, lambda row: " ".join([row[0], *row[1]])),
        "reasons": [(text, nodes, percent(nodes, len(rejected))) for text, nodes in reasons],
    }
