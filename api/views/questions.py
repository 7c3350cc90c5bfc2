from django.urls import reverse
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from api import access, reading, schema
from api.serializers import JobSerializer
from api.views.base import View
from workers import jobs, waiting

QUESTIONS = {
    "apps": "Would `kubectl apply` of these manifests get every pod a node?",
    "horizontal": "Can these workloads run this many replicas?",
    "vertical": "Can their pods be this size, in place or by moving?",
    "prediction": "How many nodes must be added for these apps and the pending pods?",
    "capacity": "How many more copies of this pod, or of this set of apps, fit?",
    "drain": "Do all pods find a place without these nodes?",
    "compare": "How do the same apps fare under each of these schedulers?",
}


class Ask(View):
    kind = ""

    def get_view_name(self) -> str:
        return self.kind.capitalize()

    def get_view_description(self, html: bool = False) -> str:
        return QUESTIONS[self.kind]

    @extend_schema(
        tags=["questions"],
        description="The body is a request, or bare manifests taken as `apps`. Any field may be in the query instead.",
        request=schema.body({"anyOf": [schema.ref("Request"), schema.ref("Manifests")]}),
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
            reading.read_request(request._request, self.kind),
            owner=access.user_of(request),
            idempotency_key=request.META.get("HTTP_IDEMPOTENCY_KEY"),
        )
        job = waiting.wait(job, wait, reading.hung_up(request))
        return Response(
            JobSerializer(job, context={"request": request}).data,
            200 if wait and job.finished else 202,
            headers={"Location": request.build_absolute_uri(reverse("job", args=[job.pk]))},
        )
