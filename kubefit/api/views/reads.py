import msgspec
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from kubefit.api import schema
from kubefit.api.reads import reads_here
from kubefit.api.views.base import View

_KEYS = schema.array(schema.TEXT)
_KIND = schema.record(
    kind=schema.TEXT, apiVersion=schema.TEXT, plural=schema.TEXT, custom={"type": "boolean"}, fields=schema.mapping({})
)
_READS = schema.record(
    annotations=schema.nullable(_KEYS),
    annotationKeys=_KEYS,
    parameters=schema.nullable(_KEYS),
    kinds=schema.array(_KIND),
    workloadKinds=schema.array(schema.mapping({})),
)


class Reads(View):
    """The annotations, storage parameters and further kinds that this service's plugins read. Null stands for all."""

    @extend_schema(operation_id="reads", responses={200: _READS})
    def get(self, request: Request) -> Response:
        return Response(msgspec.to_builtins(reads_here()))
