"""Chooses and renders the page for each route."""

from collections.abc import Callable
from typing import Any

import msgspec
from django.conf import settings
from django.template.loader import render_to_string
from rest_framework.request import Request
from rest_framework.response import Response

from api import access, problems
from api.pages import checks, clusters, explanation, home, job, job_lists, node
from api.pages.page import Json, Page, Redirect
from simulator.schema.questions import QUESTIONS

_MOST_JSON_BYTES = 1 << 18

_PAGES: dict[str | None, Callable[..., Page]] = {
    "home": home.home,
    "jobs": home.jobs,
    "job": job.job,
    "job-placements": job_lists.placements,
    "job-nodes": job_lists.nodes,
    "job-diff": checks.diff,
    "checks": checks.checks,
    "check": checks.check,
    "clusters": home.clusters,
    "cluster": clusters.cluster,
    "cluster-nodes": clusters.nodes,
    "cluster-node": node.node,
}


def draw(request: Request, response: Response, data: Any) -> str:
    try:
        page = _problem(data) if response.exception else _page(request, data)
    except Redirect as redirect:
        response.status_code, response["Location"] = 303, redirect.url
        return ""
    except Exception as error:
        if (problem := problems.explain(error)) is None:
            raise
        response.status_code, page = problem.status, _problem(problem.body)
    shared = {
        "kinds": QUESTIONS,
        "version": settings.VERSION,
        "may_change_clusters": not response.exception and access.may(request, access.CHANGE_CLUSTERS),
        "may_change_checks": not response.exception and access.may(request, access.CHANGE_CHECKS),
    }
    return render_to_string(f"pages/{page.template}.html", shared | page.context, request._request)


def _page(request: Request, data: Any) -> Page:
    route = request.resolver_match
    assert route is not None
    if route.url_name in QUESTIONS and "form" in data:
        return Page("ask", {"kind": QUESTIONS[route.url_name], "form": data["form"]})
    if route.url_name == "job-stop":
        raise Redirect(data["url"])
    if request.method in ("GET", "HEAD") and route.url_name in _PAGES:
        explains = route.url_name == "job" and request.query_params.get("pod")
        return (explanation.explanation if explains else _PAGES[route.url_name])(request, data, **route.kwargs)
    text = msgspec.json.format(msgspec.json.encode(data, enc_hook=str))
    shown = text[:_MOST_JSON_BYTES].decode(errors="ignore")
    return Page("data", {"text": shown, "cut": len(text) > _MOST_JSON_BYTES})


def _problem(body: Json) -> Page:
    return Page("problem", {"problem": body})
