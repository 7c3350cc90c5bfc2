"""The parts of the OpenAPI schema that no serializer describes: requests, reports and errors."""

from typing import Annotated, Any

import msgspec
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.utils import OpenApiExample, OpenApiParameter
from msgspec import UNSET, UnsetType

from kubefit.api import problems
from kubefit.api.reading import MOST_WAIT_SECONDS
from kubefit.scheduling.objects.quantity import Quantity
from kubefit.simulator.schema.diff import Diff
from kubefit.simulator.schema.questions import QUESTIONS, QuestionSpec
from kubefit.simulator.schema.report import Report
from kubefit.simulator.schema.request import Request

Schema = dict[str, Any]


def ref(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def nullable(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}


def array(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def record(*required: str, **properties: Schema) -> Schema:
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def mapping(values: Schema) -> Schema:
    return {"type": "object", "additionalProperties": values}


def page(items: Schema) -> Schema:
    return record("results", "next", count=INTEGER, next=MAYBE_TEXT, previous=MAYBE_TEXT, results=array(items))


def body(schema: Schema, example: Any) -> dict[str, Any]:
    """Return the arguments of `extend_schema` for a body. YAML is read too, but client generators cannot write it."""
    return {
        "request": {"application/json": schema},
        "examples": [OpenApiExample("Example", example, request_only=True)],
    }


def path_name(name: str, example: str) -> OpenApiParameter:
    return OpenApiParameter(name, location="path", examples=[OpenApiExample("Example", example)])


TEXT: Schema = {"type": "string"}
MAYBE_TEXT: Schema = {"type": ["string", "null"]}
INTEGER: Schema = {"type": "integer"}
COUNTS = mapping(INTEGER)
REMARKS = array(ref("Remark"))

WAIT = OpenApiParameter(
    "wait", {"type": "number", "minimum": 0}, description=f"Seconds to wait for the job, up to {MOST_WAIT_SECONDS}."
)
PAGING = [
    OpenApiParameter("limit", {"type": "integer", "minimum": 1, "maximum": 10**9}, description="Rows a page."),
    OpenApiParameter("offset", {"type": "integer", "minimum": 0, "maximum": 10**9}, description="Rows to skip."),
]
PLACEMENT_LIST = [
    *PAGING,
    OpenApiParameter("workload", description="Only this workload's pods, as KIND/NAMESPACE/NAME."),
    OpenApiParameter("pods", description="Only the rows whose pod, workload or node contains this text."),
]
NODE_LIST = [
    *PAGING,
    OpenApiParameter("group", description="Only this node group's nodes."),
    OpenApiParameter("nodes", description="Only the nodes whose name, zone, group or state contains this text."),
]

_SERVICE_FIELDS: list[Any] = [
    ("cluster", Annotated[str | None, msgspec.Meta(description="The name of a stored cluster.")], None),
    ("labels", Annotated[dict[str, str], msgspec.Meta(description="For finding the job again.")], {}),
    ("callbackUrl", Annotated[str | None, msgspec.Meta(description="Gets a signed POST with the outcome.")], None),
]
_CUSTOM_TYPES: dict[type, Schema] = {Quantity: {"type": ["string", "number"], "examples": ["500m", "16Gi"]}}
_COMPONENTS: dict[str, Schema] = {
    "Manifest": record(apiVersion=TEXT, kind=TEXT, metadata=record(name=TEXT, namespace=TEXT)),
    "Manifests": {
        "description": "Kubernetes objects: one, a list, or any kind of List. YAML may hold several documents.",
        "anyOf": [ref("Manifest"), array(ref("Manifest"))],
    },
    "Problem": record(
        "title",
        "status",
        "detail",
        type=TEXT,
        title=TEXT,
        status=INTEGER,
        detail=TEXT,
        object=MAYBE_TEXT,
        field=MAYBE_TEXT,
    ),
    "ClusterNode": record(
        "name",
        name=TEXT,
        zone=MAYBE_TEXT,
        group=MAYBE_TEXT,
        state=MAYBE_TEXT,
        labels=mapping(TEXT),
        utilization=mapping(record(allocatable=INTEGER, requested=INTEGER)),
    ),
}


class _TokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "kubefit.api.access.Authentication"
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> Schema:
        return {"type": "http", "scheme": "bearer", "description": "From `kubefit manage token create USER`."}


def request_name(spec: QuestionSpec) -> str:
    """Return the name of the component that describes one question's request."""
    return f"{spec.name.title()}Request"


def _generated() -> dict[str, Schema]:
    """Return the components for simulator.schema's types. `Request` and `Report` have every question's fields."""
    specs = QUESTIONS.values()
    own = {
        field.name: (field.name, field.type, _default(field)) for spec in specs for field in spec.own_fields.values()
    }
    sections = [(spec.section_name, spec.section | UnsetType, UNSET) for spec in specs if spec.section]
    types = [
        msgspec.defstruct("Request", [*_SERVICE_FIELDS, *own.values()], bases=(Request,)),
        *(msgspec.defstruct(request_name(spec), _SERVICE_FIELDS, bases=(spec.request,)) for spec in specs),
        msgspec.defstruct("Report", sections, bases=(Report,), kw_only=True),
        Diff,
    ]
    hook, template = _CUSTOM_TYPES.__getitem__, ref("{name}")["$ref"]
    components = msgspec.json.schema_components(types, schema_hook=hook, ref_template=template)[1]
    del components["Report"]["properties"]["section"]
    return components


def _default(field: msgspec.structs.FieldInfo) -> Any:
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()


def complete(result: Schema, **_: Any) -> Schema:
    """Add the components above, and the errors that any route can give. drf-spectacular calls this last."""
    result["components"].setdefault("schemas", {}).update(_COMPONENTS | _generated())
    content = {problems.MEDIA_TYPE: {"schema": ref("Problem")}}
    for path in result["paths"].values():
        for operation in path.values():
            operation["responses"]["4XX"] = {"description": "Refused. Nothing has changed.", "content": content}
            operation["responses"]["503"] = {"description": "The database is out of reach.", "content": content}
    return result
