"""Builds the pages of standing checks, and of what differs between two jobs."""

from itertools import pairwise
from typing import Any
from uuid import UUID

import msgspec
from rest_framework.request import Request

from api.pages.page import Json, Page, listing
from api.views.checks import get_check
from api.views.jobs import get_job
from simulator.manifests.yaml_documents import write_yaml
from simulator.schema.diff import Diff, Difference
from simulator.store import reports
from workers.check_runs import runs_of


def checks(request: Request, data: Json) -> Page:
    return Page("checks", {"checks": data["results"], "page": data})


def check(request: Request, data: Json, name: str) -> Page:
    runs = list(runs_of(get_check(name)))
    pairs = list(pairwise(run for run in runs if run.answered))
    # The change of verdict is what a reader came for, though later runs may have followed it.
    changes = [(run, earlier) for run, earlier in pairs if run.verdict != earlier.verdict]
    context: Json = {"check": data, "jobs": data["history"], "question": write_yaml(data["request"]).decode()}
    if pairs:
        run, earlier = (changes or pairs)[0]
        context |= _compared(request, reports.diff_of(earlier, run)) | {"run": run, "earlier": earlier}
    return Page("check", context | {"running": next((run for run in runs if not run.finished), None)})


def diff(request: Request, data: Json, id: UUID) -> Page:
    return Page("diff", {"job": get_job(id)} | _compared(request, msgspec.convert(data, Diff)))


def _compared(request: Request, found: Diff) -> dict[str, Any]:
    return {"diff": found, "differences": listing(request, "differences", found.differences, 25, _searchable)}


def _searchable(difference: Difference) -> str:
    return f"{difference.about} {difference.field}"
