from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from kubefit.api import schema
from kubefit.api.views.base import View
from kubefit.simulator.schema.questions import QUESTIONS


class Home(View):
    """kubefit tells you what your Kubernetes cluster will do before you try it."""

    @extend_schema(operation_id="home", responses={200: schema.mapping(schema.TEXT)})
    def get(self, request: Request) -> Response:
        names = ("clusters", "jobs", "checks", *QUESTIONS, "schema", "docs")
        return Response({name: request.build_absolute_uri(reverse(name)) for name in names})
