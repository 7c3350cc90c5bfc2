from typing import Any
from uuid import UUID

from django.conf import settings
from django.http import HttpResponse
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from kubefit.api import access, problems, reading
from kubefit.api.kubesim import bodies, nodes, reviews, submitting
from kubefit.api.problems import Problem
from kubefit.api.renderers import JSONRenderer
from kubefit.scheduling.errors import InputError
from kubefit.simulator.store.models import Job
from kubefit.workers import clusters

_KINDS = {"deployment": "Deployment", "statefulset": "StatefulSet"}


class KubesimView(APIView):
    """The base of kubesim's views. They render JSON, and are not in the OpenAPI schema, which describes /api/v1/."""

    schema = None
    renderer_classes = [JSONRenderer]

    def handle_exception(self, exc: Exception) -> Any:
        return problems.respond(self.request._request, exc)


class Version(KubesimView):
    """The route that returns kubefit's version as plain text."""

    def get(self, request: Request) -> HttpResponse:
        return HttpResponse(settings.VERSION, "text/plain; charset=utf-8")


class Ask(KubesimView):
    """The route that submits a question as a job, and returns the job's id."""

    question = "apps"

    def post(self, request: Request, kind: str) -> Response:
        if kind.lower() not in _KINDS:
            raise InputError(f'"{kind[:60]}" is neither deployment nor statefulset.', field="kind")
        body = bodies.read_apps(request._request.body)
        return Response(
            self.answer(submitting.submit(self.question, _KINDS[kind.lower()], body, access.user_of(request)))
        )

    def answer(self, job: Job) -> dict[str, Any]:
        return {"id": str(job.pk)}


class DeprecatedApps(Ask):
    """The deprecated route that submits apps and waits for their report."""

    def answer(self, job: Job) -> dict[str, Any]:
        return reviews.review_list(submitting.answered(job, reading.hung_up(self.request)))


class DeprecatedPrediction(Ask):
    """The deprecated route that waits for a job and reports how many of its apps fit."""

    def answer(self, job: Job) -> dict[str, Any]:
        return reviews.prediction(submitting.answered(job, reading.hung_up(self.request)))


class Report(KubesimView):
    """The route that returns a job's status and report."""

    def get(self, request: Request, id: str) -> Response:
        try:
            job = Job.objects.get(pk=UUID(id))
        except (ValueError, Job.DoesNotExist):
            raise Problem(404, f'There is no job "{id[:60]}".') from None
        return Response(reviews.job_report(job))


class Nodes(KubesimView):
    """The route that lists all nodes, sets the number of simulated nodes, or deletes them."""

    permission_classes = [access.ChangesClusters]

    def get(self, request: Request) -> Response:
        return Response(nodes.node_info_list(submitting.cluster()))

    def post(self, request: Request) -> Response:
        config = bodies.read_node_config(request._request.body)
        return Response(nodes.node_info_list(nodes.set_count(submitting.cluster(), config)))

    def delete(self, request: Request) -> Response:
        clusters.delete_nodes(submitting.cluster().name)
        return Response()


class NodeInfos(KubesimView):
    """The route that lists the simulated nodes with their CPU and memory use."""

    def get(self, request: Request) -> Response:
        return Response(nodes.node_infos(submitting.cluster()))
