"""Builds the pages of standing checks, and of what differs between two jobs."""

from itertools import pairwise
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from api.pages.home import serialized_page
from api.pages.listing import Json, listing
from api.serializers import CheckListingSerializer, CheckSerializer
from api.views.checks import Checks, get_check
from api.views.jobs import answered_job, job_to_compare
from simulator.manifests.yaml_documents import write_yaml
from simulator.schema.diff import Diff, Difference
from simulator.store import reports
from workers.check_runs import runs_of


def checks(request: HttpRequest) -> HttpResponse:
    page = serialized_page(request, "checks", Checks.queryset, CheckListingSerializer)
    return render(request, "pages/checks.html", {"checks": page.rows, "list": page})


def check(request: HttpRequest, name: str) -> HttpResponse:
    found = get_check(name)
    data, runs = CheckSerializer(found, context={"request": request}).data, list(runs_of(found))
    pairs = list(pairwise(run for run in runs if run.answered))
    # The change of verdict is what a reader came for, though later runs may have followed it.
    changes = [(run, earlier) for run, earlier in pairs if run.verdict != earlier.verdict]
    context: Json = {"check": data, "jobs": data["history"], "question": write_yaml(data["request"]).decode()}
    if pairs:
        run, earlier = (changes or pairs)[0]
        context |= _compared(request, reports.diff_of(earlier, run)) | {"run": run, "earlier": earlier}
    return render(
        request, "pages/check.html", context | {"running": next((run for run in runs if not run.finished), None)}
    )


def diff(request: HttpRequest, id: UUID) -> HttpResponse:
    job = answered_job(id)
    found = reports.diff_of(job_to_compare(job, request.GET.get("against", "")), job)
    return render(request, "pages/diff.html", {"job": job} | _compared(request, found))


def _compared(request: HttpRequest, found: Diff) -> dict[str, Any]:
    return {"diff": found, "differences": listing(request, "differences", found.differences, 25, _searchable)}


def _searchable(difference: Difference) -> str:
    return f"{difference.about} {difference.field}"
