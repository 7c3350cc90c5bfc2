"""Builds the pages of standing checks, and of what differs between two jobs."""

from collections.abc import Iterator
from itertools import chain, pairwise
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from kubefit.api.pages.home import serialized_page
from kubefit.api.pages.listing import Json, listing
from kubefit.api.serializers import CheckListingSerializer, CheckSerializer
from kubefit.api.views.checks import Checks, get_check
from kubefit.api.views.jobs import answered_job, earlier_run, job_to_compare
from kubefit.scheduling.text import listed
from kubefit.simulator.manifests.yaml_documents import write_yaml
from kubefit.simulator.schema.diff import Difference
from kubefit.simulator.schema.questions import QUESTIONS
from kubefit.simulator.store import reports
from kubefit.simulator.store.models import Job
from kubefit.workers.check_runs import runs_of

_MOST_CHOICES = 20
_MOST_NAMES = 8
_MOVED = {"desired": "pods that need a new node", "placed": "pods that get one"}
"""Where a question moves pods, a workload's counts are of those pods, and not of its replicas."""
_AMOUNTS = {
    "after": "requested",
    "before": "requested, without the question's change",
    "allocatableBefore": "allocatable, without the question's change",
}


def checks(request: HttpRequest) -> HttpResponse:
    page = serialized_page(request, "checks", Checks.queryset, CheckListingSerializer)
    return render(request, "pages/checks.html", {"checks": page.rows, "list": page})


def check(request: HttpRequest, name: str) -> HttpResponse:
    runs = list(runs_of(get_check(name)))
    # Read again, since the verdict of a run that has just ended would be missing, and the page would not reload.
    data = CheckSerializer(get_check(name), context={"request": request}).data
    run_before = dict(pairwise(run for run in runs if run.answered))
    context: Json = {
        "check": data,
        "question": write_yaml(data["request"]).decode(),
        "runs": [(run, run_before.get(run)) for run in runs],
        "running": next((run for run in runs if not run.finished), None),
    }
    if run_before:
        # The change of verdict is what a reader came for, though later runs may have followed it.
        changes = (run for run, earlier in run_before.items() if run.verdict != earlier.verdict)
        run = next(chain(changes, run_before))
        context |= _compared(request, run_before[run], run)
    return render(request, "pages/check.html", context)


def diff(request: HttpRequest, id: UUID) -> HttpResponse:
    job, against = answered_job(id), request.GET.get("against", "").strip()
    choices = list(earlier_jobs(job)[:_MOST_CHOICES])
    earlier = job_to_compare(job, against) if against else earlier_run(job) or next(iter(choices), None)
    context = {"job": job, "choices": choices if earlier is None or earlier in choices else [earlier, *choices]}
    return render(request, "pages/diff.html", context | (_compared(request, earlier, job) if earlier else {}))


def earlier_jobs(job: Job) -> QuerySet[Job]:
    """Return the jobs that answered the same kind of question about the same cluster before it, newest first."""
    alike = Job.objects.filter(kind=job.kind, cluster=job.cluster, parent=None, verdict__isnull=False)
    return alike.filter(created_at__lt=job.created_at).order_by("-created_at")


def _compared(request: HttpRequest, before: Job, after: Job) -> Json:
    words = _MOVED if QUESTIONS[after.kind].moves_pods else {}
    rows = [row for difference in reports.diff_of(before, after).differences for row in _rows(difference, words)]
    return {"before": before, "after": after, "differences": listing(request, "differences", rows, 25, " ".join)}


def _rows(difference: Difference, words: dict[str, str]) -> Iterator[tuple[str, ...]]:
    """Yield what a difference is about, its field and its two values, in the words of the other pages."""
    about, field = difference.about, difference.field
    if about == "nodes":
        if difference.before:
            yield "Nodes", "gone", listed(difference.before, _MOST_NAMES), ""
        if difference.after:
            yield "Nodes", "new", "", listed(difference.after, _MOST_NAMES)
    elif about == "utilization":
        resource, _, amount = field.rpartition(".")
        yield resource, _AMOUNTS.get(amount, amount), *difference.in_words
    elif about != "verdict":  # Both verdicts stand above the table.
        yield about, words.get(field, field), *difference.in_words
