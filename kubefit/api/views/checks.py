import time
from typing import Any
from uuid import UUID

from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response

from kubefit.api import access, paging, reading, schema
from kubefit.api.example import reference
from kubefit.api.problems import Problem
from kubefit.api.serializers import CheckListingSerializer, CheckSerializer
from kubefit.api.views.base import View
from kubefit.api.views.jobs import get_job
from kubefit.scheduling.errors import InputError, did_you_mean
from kubefit.simulator.store.models import UNFINISHED, Check, Job
from kubefit.workers import check_runs, checks, waiting


def get_check(name: str) -> Check:
    check = checks.find(name)
    if check is None:
        hint = did_you_mean(name[:253], Check.objects.values_list("name", flat=True)[:1000])
        raise Problem(404, f'There is no check named "{name[:253]}".{hint}', field="name")
    return check


@extend_schema_view(get=extend_schema(operation_id="checks_list"))
class Checks(View, ListAPIView[Check]):
    """The standing checks: saved questions that are asked again whenever their cluster changes."""

    queryset = Check.objects.select_related("owner").defer("packed_request")
    serializer_class = CheckListingSerializer
    pagination_class = paging.Offsets


@extend_schema(parameters=[schema.path_name("name", reference.CHECK_NAME)])
class CheckDetail(View):
    """A standing check, with its verdict and its history."""

    name = "Check"
    permission_classes = [access.ChangesChecks]

    @extend_schema(parameters=[schema.WAIT], responses=CheckSerializer)
    def get(self, request: Request, name: str) -> Response:
        return _shown(request, name, reading.read_wait(request))

    @extend_schema(
        description="Saves a request that has a `kind` and a `cluster`, and asks it. Saving it again changes nothing.",
        parameters=[schema.WAIT, OpenApiParameter("job", UUID, description="Save this job's question, with no body.")],
        **schema.body(schema.ref("Request"), reference.CHECK),
        responses={200: CheckSerializer, 201: CheckSerializer},
    )
    def put(self, request: Request, name: str) -> Response:
        wait, job_id = reading.read_wait(request), request.query_params.get("job")
        asked = reading.read_check(request._request) if job_id is None else question_of(_job_named(job_id))
        created = checks.save(name, asked, access.user_of(request))
        return _shown(request, name, wait, 201 if created else 200)

    @extend_schema(description="Deletes the check. Its runs that have ended stay as jobs.", responses={204: None})
    def delete(self, request: Request, name: str) -> Response:
        checks.delete(get_check(name).name)
        return Response(status=204)


def _job_named(job_id: str) -> Job:
    try:
        return get_job(UUID(job_id))
    except ValueError:
        raise InputError("must be a job's id.", field="job") from None


def question_of(job: Job) -> dict[str, Any]:
    """Return the request that a check saves, to ask a job's question again."""
    overlay = [*job.overlay.manifests()] if job.overlay else None
    return job.request | {"cluster": job.cluster, "snapshot": overlay, "labels": job.labels}


def _shown(request: Request, name: str, wait: float, status: int = 200) -> Response:
    deadline = time.monotonic() + wait
    while run := check_runs.runs_of(get_check(name)).filter(status__in=UNFINISHED).first():
        left = deadline - time.monotonic()
        if not waiting.wait(run, left, reading.hung_up(request), user_id=request.user.pk).finished:
            break
    return Response(CheckSerializer(get_check(name), context={"request": request}).data, status)
