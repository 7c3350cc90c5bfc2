from collections.abc import Callable

from django.http import HttpResponseBase
from django.urls import reverse
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema, extend_schema_view
from rest_framework.request import Request
from rest_framework.response import Response

from kubefit.api import access, reading, schema
from kubefit.api.example import reference
from kubefit.api.serializers import JobSerializer
from kubefit.api.views.base import View
from kubefit.simulator.schema.questions import QuestionSpec
from kubefit.workers import jobs, waiting


class Ask(View):
    """The route of one question."""

    spec: QuestionSpec

    def get_view_name(self) -> str:
        return self.spec.name.capitalize()

    def get_view_description(self, html: bool = False) -> str:
        return self.spec.summary

    @extend_schema(
        tags=["questions"],
        description=(
            "The body is a request, or bare manifests taken as `apps`, in JSON or YAML. "
            "Any field may be in the query instead."
        ),
        parameters=[
            schema.WAIT,
            OpenApiParameter("cluster", description="The name of a stored cluster."),
            OpenApiParameter("namespace", description="For objects in `apps` that name none."),
            OpenApiParameter("Idempotency-Key", location="header", description="A repeat gets the first one's job."),
        ],
        responses={
            200: OpenApiResponse(JobSerializer, "The job ended within `wait`."),
            202: OpenApiResponse(JobSerializer, "The job is stored, at `Location`."),
        },
    )
    def post(self, request: Request) -> Response:
        wait = reading.read_wait(request)
        job = jobs.submit(
            reading.read_request(request._request, self.spec),
            owner=access.user_of(request),
            idempotency_key=request.META.get("HTTP_IDEMPOTENCY_KEY"),
        )
        job = waiting.wait(job, wait, reading.hung_up(request), user_id=request.user.pk)
        return Response(
            JobSerializer(job, context={"request": request}).data,
            200 if wait and job.finished else 202,
            headers={"Location": request.build_absolute_uri(reverse("job", args=[job.pk]))},
        )


def view_of(spec: QuestionSpec) -> Callable[..., HttpResponseBase]:
    """Return the view that asks this question, with its own request type in the OpenAPI schema."""
    body = schema.body(
        {"anyOf": [schema.ref(schema.request_name(spec)), schema.ref("Manifests")]}, reference.request(spec.name)
    )
    view = type(f"Ask{spec.name.title()}", (Ask,), {"spec": spec})
    return extend_schema_view(post=extend_schema(**body))(view).as_view()  # type: ignore[no-any-return,attr-defined]
