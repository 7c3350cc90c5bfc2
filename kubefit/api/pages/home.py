"""Builds the home page, and the lists of jobs and clusters."""

from collections.abc import Iterable
from typing import Any, get_args

from django.db.models import Case, QuerySet, When
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_filters.utils import translate_validation
from rest_framework.serializers import Serializer

from kubefit.api.pages.forms.changes import StoreClusterForm
from kubefit.api.pages.listing import Json, Listing, listing
from kubefit.api.serializers import CheckListingSerializer, ClusterSerializer, JobListingSerializer
from kubefit.api.views.checks import Checks
from kubefit.api.views.jobs import JobFilter, Jobs
from kubefit.simulator.schema.questions import QUESTIONS, QuestionSpec
from kubefit.simulator.schema.report import Verdict
from kubefit.simulator.schema.verdict_words import verdict_words
from kubefit.simulator.store.models import Cluster, Job, Status

_ROWS = 100
_RECENT_JOBS = 10
_FIRST_CLUSTERS = 6
_FIRST_CHECKS = 10
_GOALS = {
    "Run more workloads": ("apps", "horizontal", "vertical", "capacity"),
    "Size the cluster": ("prediction", "consolidate"),
    "Maintain nodes": ("drain", "upgrade"),
    "Understand scheduling": ("pending", "compare"),
}


def home(request: HttpRequest) -> HttpResponse:
    stored = Cluster.objects.all()
    failing_first: Any = Checks.queryset.order_by(Case(When(verdict="yes", then=1), default=0), "name")
    context = {
        "goals": questions_by_goal(QUESTIONS.values()),
        "clusters": [
            ClusterSerializer(cluster, context={"request": request}).data for cluster in stored[:_FIRST_CLUSTERS]
        ],
        "cluster_count": stored.count(),
        "checks": CheckListingSerializer(failing_first[:_FIRST_CHECKS], many=True, context={"request": request}).data,
        "check_count": failing_first.count(),
        "jobs": recent_jobs(request, request.GET),
        "newcomer": not Job.objects.exists(),
    }
    return render(request, "pages/home.html", context | _filters(request))


def questions_by_goal(questions: Iterable[QuestionSpec]) -> dict[str, list[QuestionSpec]]:
    """Group the questions by what the user wants to do. Those that no goal names come last, in a group of their own."""
    left = {question.name: question for question in questions}
    groups = {goal: [left.pop(name) for name in names if name in left] for goal, names in _GOALS.items()}
    return {goal: own for goal, own in (groups | {"Other questions": [*left.values()]}).items() if own}


def jobs(request: HttpRequest) -> HttpResponse:
    filters = JobFilter(request.GET, Jobs.queryset.order_by("-created_at", "id"))
    if not filters.is_valid():
        raise translate_validation(filters.errors)
    page = serialized_page(request, "jobs", filters.qs, JobListingSerializer)
    return render(request, "pages/jobs.html", {"jobs": page.rows, "list": page} | _filters(request))


def clusters(request: HttpRequest) -> HttpResponse:
    page = serialized_page(request, "clusters", Cluster.objects.all(), ClusterSerializer)
    return render(request, "pages/clusters.html", {"clusters": page.rows, "list": page, "form": StoreClusterForm()})


def serialized_page(request: HttpRequest, name: str, rows: QuerySet[Any], serializer: type[Serializer[Any]]) -> Listing:
    """Return one page of stored objects, each as the API gives it."""
    return listing(request, name, rows, _ROWS, shown=serializer(context={"request": request}).to_representation)


def recent_jobs(request: HttpRequest, filters: Any) -> Any:
    newest = JobFilter(filters, Jobs.queryset.order_by("-created_at")).qs[:_RECENT_JOBS]
    return JobListingSerializer(newest, many=True, context={"request": request}).data


def _filters(request: HttpRequest) -> Json:
    query = request.GET
    return {
        "statuses": [(status, status in query.getlist("status")) for status in Status.values],
        "verdicts": [
            (verdict, _filter_words(verdict, query.get("kind")), verdict in query.getlist("verdict"))
            for verdict in get_args(Verdict)
        ],
        # A deleted cluster's jobs stay, and can still be what the list is filtered by.
        "cluster_names": sorted({*Cluster.objects.values_list("name", flat=True), query.get("cluster", "")} - {""}),
        "other_filters": [(name, value) for name in ("check", "label") for value in query.getlist(name) if value],
        "filtered": any(query.get(name) for name in JobFilter.base_filters),
    }


def _filter_words(verdict: str, kind: str | None) -> str:
    """Return a verdict's label in the filter. Across questions, it also finds those that are not about fitting."""
    words = verdict_words(verdict, kind)
    return words if kind or verdict == "unknown" else f"{verdict.capitalize()} / {words.lower()}"
