from collections.abc import Callable, Sequence
from typing import Any, get_args
from uuid import UUID

import django_filters
import msgspec
from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase, QueryDict, StreamingHttpResponse
from django_filters.rest_framework import DjangoFilterBackend
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework.generics import ListAPIView
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.response import Response

from kubefit.api import access, filters, paging, reading, renderers, schema
from kubefit.api.problems import Problem
from kubefit.api.serializers import JobListingSerializer, JobSerializer
from kubefit.api.views.base import View
from kubefit.scheduling.errors import InputError
from kubefit.simulator.schema.questions import QUESTIONS
from kubefit.simulator.schema.report import ReportNode, Verdict
from kubefit.simulator.store import packing, reports
from kubefit.simulator.store.models import Job, JobLabel, Status
from kubefit.workers import jobs, waiting


def get_job(job_id: UUID) -> Job:
    job = Job.objects.filter(pk=job_id).first()
    if job is None:
        raise Problem(404, f"There is no job {job_id}.", object=f"job {job_id}")
    return job


def answered_job(job_id: UUID) -> Job:
    job = get_job(job_id)
    if not job.answered:
        raise Problem(409, f"The job is {job.status}, and has no report.", object=f"job {job_id}")
    return job


class JobFilter(django_filters.FilterSet):  # type: ignore[misc]
    """The query parameters that filter the list of jobs."""

    status = django_filters.MultipleChoiceFilter(choices=Status.choices, distinct=False)
    verdict = django_filters.MultipleChoiceFilter(choices=[(word, word) for word in get_args(Verdict)], distinct=False)
    kind = django_filters.ChoiceFilter(choices=[(kind, kind) for kind in QUESTIONS])
    cluster = django_filters.CharFilter()
    check = django_filters.CharFilter("standing_check")
    label = django_filters.CharFilter(
        method="with_labels", help_text="KEY=VALUE, or KEY for any value. Repeat it for more."
    )

    def with_labels(self, queryset: QuerySet[Job], name: str, last: str) -> QuerySet[Job]:
        for text in self.data.getlist(name):
            key, has_value, value = packing.storable(text).partition("=")
            labels = JobLabel.objects.filter(key=key, **{"value": value} if has_value else {})
            queryset = queryset.filter(pk__in=labels.values("job"))
        return queryset


@extend_schema_view(get=extend_schema(operation_id="jobs_list"))
class Jobs(View, ListAPIView[Job]):
    """All jobs, newest first, without their reports."""

    queryset = Job.objects.filter(parent=None).select_related("owner").prefetch_related("label_rows")
    serializer_class = JobListingSerializer
    pagination_class = paging.NewestFirst
    filter_backends = [DjangoFilterBackend]
    filterset_class = JobFilter


class JobDetail(View):
    """A job and, once it has an answer, its report. `placements` and `nodes` have routes of their own."""

    name = "Job"
    permission_classes = [access.ManagesJob]

    @extend_schema(parameters=[schema.WAIT], responses=JobSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        job = waiting.wait(get_job(id), reading.read_wait(request), reading.hung_up(request), user_id=request.user.pk)
        return Response(JobSerializer(job, context={"request": request}).data)

    @extend_schema(description="Deletes the job and its report, stopping it if need be.", responses={204: None})
    def delete(self, request: Request, id: UUID) -> Response:
        job = get_job(id)
        self.check_object_permissions(request, job)
        jobs.delete(job)
        return Response(status=204)


class StopJob(View):
    """The route that ends a job without an answer. A job that has already ended stays as it is."""

    permission_classes = [access.ManagesJob]

    @extend_schema(request=None, responses=JobSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        job = get_job(id)
        self.check_object_permissions(request, job)
        return Response(JobSerializer(jobs.stop(job, access.user_of(request)), context={"request": request}).data)


class JobRequest(View):
    """The job's request with its snapshot inline, which `simulate` turns into the same report."""

    renderer_classes = [renderers.JSONRenderer]

    @extend_schema(responses={200: schema.ref("Request")})
    def get(self, request: Request, id: UUID) -> HttpResponseBase:
        return StreamingHttpResponse(jobs.request_json(get_job(id)), content_type="application/json")


def earlier_run(job: Job) -> Job | None:
    """Return the last answered run of the same check before this one."""
    runs = Job.objects.filter(
        standing_check=job.standing_check_id, created_at__lt=job.created_at, verdict__isnull=False
    )
    return runs.order_by("-created_at").first() if job.standing_check_id else None


def job_to_compare(job: Job, against: str) -> Job:
    """Return the job whose id is `against`, or without one the check's run before `job`."""
    try:
        earlier = answered_job(UUID(against.strip())) if against.strip() else earlier_run(job)
    except ValueError:
        earlier = None
    if earlier is None:
        raise InputError("must be the id of the job to compare with.", field="against")
    return earlier


class JobDiff(View):
    """What differs between this job's report and an earlier one's."""

    @extend_schema(
        parameters=[
            OpenApiParameter("against", UUID, description="The earlier job. For a check's run, the one before.")
        ],
        responses={200: schema.ref("Diff")},
    )
    def get(self, request: Request, id: UUID) -> Response:
        job = answered_job(id)
        earlier = job_to_compare(job, request.query_params.get("against", ""))
        return Response(msgspec.to_builtins(reports.diff_of(earlier, job)))


class ReportList(View):
    """A long list of a report, in pages or as one CSV file."""

    list_name: str
    as_csv: Callable[[Sequence[Any]], str]

    def rows(self, job: Job, query: QueryDict) -> Sequence[Any]:
        raise NotImplementedError

    def get_renderers(self) -> list[BaseRenderer]:
        return [*super().get_renderers(), renderers.CSVRenderer()]

    def get(self, request: Request, id: UUID) -> HttpResponseBase:
        job = answered_job(id)
        rows = self.rows(job, request.query_params)
        if request.accepted_renderer.format != "csv":
            return self.paged(rows, paging.Offsets())
        return HttpResponse(
            self.as_csv(rows),
            content_type="text/csv; charset=utf-8",
            headers={
                "Content-Disposition": f'attachment; filename="{id}-{self.list_name}.csv"',
                "Kubefit-Verdict": str(job.verdict),
            },
        )


def _rows_of(component: str) -> dict[tuple[int, str], schema.Schema]:
    return {(200, "application/json"): schema.page(schema.ref(component)), (200, "text/csv"): schema.TEXT}


@extend_schema_view(get=extend_schema(parameters=schema.PLACEMENT_LIST, responses=_rows_of("Placement")))
class Placements(ReportList):
    """The node that each pod was placed on, in the order placed. `?format=csv` gives the whole list."""

    list_name = "placements"
    as_csv = staticmethod(renderers.placements_csv)

    def rows(self, job: Job, query: QueryDict) -> Sequence[Any]:
        rows = filters.placements_of_workload(job, query)
        return filters.matching(rows, query.get("pods", ""), filters.placement_text)


@extend_schema_view(get=extend_schema(parameters=schema.NODE_LIST, responses=_rows_of("ReportNode")))
class JobNodes(ReportList):
    """Each node's use before and after. `?format=csv` gives the whole list."""

    list_name = "nodes"
    as_csv = staticmethod(renderers.nodes_csv)

    def rows(self, job: Job, query: QueryDict) -> Sequence[Any]:
        rows = filters.nodes_of_group(job, query, ReportNode)
        return filters.matching(rows, query.get("nodes", ""), filters.node_text)


class Explanations(View):
    """Every explanation that the request asked for. On a large cluster, the job's report has only the first ones."""

    @extend_schema(parameters=schema.PAGING, responses={200: schema.page(schema.ref("Explanation"))})
    def get(self, request: Request, id: UUID) -> Response:
        job = answered_job(id)
        return self.paged(reports.explanations(job), paging.Capped(len(reports.read(job).explanations) or 1))
