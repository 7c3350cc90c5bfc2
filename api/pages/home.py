"""Builds the home page, and the lists of jobs and clusters."""

from typing import Any, get_args

from django.db.models import Case, When
from rest_framework.request import Request

from api.pages.page import Json, Page
from api.serializers import CheckListingSerializer, ClusterSerializer, JobListingSerializer
from api.views.checks import Checks
from api.views.jobs import JobFilter, Jobs
from simulator.schema.report import Verdict
from simulator.store.models import Cluster, Job, Status

_RECENT_JOBS = 10
_FIRST_CLUSTERS = 6
_FIRST_CHECKS = 10


def home(request: Request, data: Json) -> Page:
    stored = Cluster.objects.all()
    failing_first: Any = Checks.queryset.order_by(Case(When(verdict="yes", then=1), default=0), "name")
    context = {
        "clusters": [
            ClusterSerializer(cluster, context={"request": request}).data for cluster in stored[:_FIRST_CLUSTERS]
        ],
        "cluster_count": stored.count(),
        "checks": CheckListingSerializer(failing_first[:_FIRST_CHECKS], many=True, context={"request": request}).data,
        "check_count": failing_first.count(),
        "jobs": recent_jobs(request, request.query_params),
        "newcomer": not Job.objects.exists(),
    }
    return Page("home", context | _filters(request))


def jobs(request: Request, data: Json) -> Page:
    return Page("jobs", {"jobs": data["results"], "page": data} | _filters(request))


def clusters(request: Request, data: Json) -> Page:
    return Page("clusters", {"clusters": data["results"], "page": data})


def recent_jobs(request: Request, filters: Any) -> Any:
    newest = JobFilter(filters, Jobs.queryset.order_by("-created_at")).qs[:_RECENT_JOBS]
    return JobListingSerializer(newest, many=True, context={"request": request}).data


def _filters(request: Request) -> Json:
    query = request.query_params
    return {
        "statuses": [(status, status in query.getlist("status")) for status in Status.values],
        "verdicts": [(verdict, verdict in query.getlist("verdict")) for verdict in get_args(Verdict)],
        "cluster_names": Cluster.objects.values_list("name", flat=True),
        "filtered": any(query.get(name) for name in JobFilter.base_filters),
    }
