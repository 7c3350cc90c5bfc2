"""The parts of the OpenAPI schema that no serializer describes: requests, reports and errors."""

from typing import Any

import msgspec
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.utils import OpenApiParameter

from api import problems
from api.reading import MOST_WAIT_SECONDS
from scheduling.objects.quantity import Quantity
from simulator.emulators.request import Request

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


def body(schema: Schema) -> dict[str, Schema]:
    return dict.fromkeys(("application/json", "application/yaml"), schema)


TEXT: Schema = {"type": "string"}
MAYBE_TEXT: Schema = {"type": ["string", "null"]}
INTEGER: Schema = {"type": "integer"}
NUMBER: Schema = {"type": "number"}
BOOLEAN: Schema = {"type": "boolean"}
COUNTS = mapping(INTEGER)
NOTES = array(record(object=MAYBE_TEXT, message=TEXT))

WAIT = OpenApiParameter(
    "wait", {"type": "number", "minimum": 0}, description=f"Seconds to wait for the job, up to {MOST_WAIT_SECONDS}."
)
PAGING = [
    OpenApiParameter("limit", {"type": "integer", "minimum": 1, "maximum": 10**9}, description="Rows a page."),
    OpenApiParameter("offset", {"type": "integer", "minimum": 0, "maximum": 10**9}, description="Rows to skip."),
]

_CUSTOM_TYPES: dict[type, Schema] = {Quantity: {"type": ["string", "number"], "examples": ["500m", "16Gi"]}}
_USE = mapping(record(allocatable=INTEGER, before=INTEGER, after=INTEGER))
_MANIFEST = record(apiVersion=TEXT, kind=TEXT, metadata=record(name=TEXT, namespace=TEXT))
_COMPONENTS: dict[str, Schema] = {
    "Manifests": {
        "description": "Kubernetes objects: one, a list, or any kind of List. YAML may hold several documents.",
        "anyOf": [_MANIFEST, array(_MANIFEST)],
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
    "Placement": record("pod", "node", pod=TEXT, workload=MAYBE_TEXT, node=TEXT, annotations=mapping(TEXT)),
    "ReportNode": record("name", name=TEXT, zone=MAYBE_TEXT, group=MAYBE_TEXT, utilization=_USE),
    "ClusterNode": record(
        "name",
        name=TEXT,
        zone=MAYBE_TEXT,
        group=MAYBE_TEXT,
        labels=mapping(TEXT),
        utilization=mapping(record(allocatable=INTEGER, requested=INTEGER)),
    ),
    "Explanation": record(
        pod=TEXT,
        node=MAYBE_TEXT,
        message=MAYBE_TEXT,
        feasible=array(TEXT),
        reasons=mapping(array(TEXT)),
        scores=mapping(COUNTS),
    ),
    "Report": record(
        "fits",
        "complete",
        "summary",
        fits=BOOLEAN,
        complete=BOOLEAN,
        summary=TEXT,
        workloads=array(
            record(
                kind=TEXT,
                namespace=TEXT,
                name=TEXT,
                desired=INTEGER,
                placed=INTEGER,
                replicasOnNodes=COUNTS,
                message=MAYBE_TEXT,
                reasons=COUNTS,
                cause=MAYBE_TEXT,
            )
        ),
        preempted=array(record(pod=TEXT, by=TEXT, to=MAYBE_TEXT, **{"from": TEXT})),
        pending=array(record(pod=TEXT, message=TEXT)),
        utilization=_USE,
        explanations=array(ref("Explanation")),
        moreExplanations=INTEGER,
        unmodelled=NOTES,
        warnings=NOTES,
        timings=mapping(NUMBER),
        prediction=nullable(record(nodes=COUNTS, total=INTEGER, cost=nullable(NUMBER), lowerBound=record())),
        capacity=record(copies=INTEGER, message=MAYBE_TEXT),
        vertical=record(inPlace=INTEGER, moved=INTEGER, unplaced=INTEGER),
        drain=record(
            scenarios=array(record(name=TEXT, fits=BOOLEAN, moved=INTEGER, unplaced=INTEGER, blockedBy=array(TEXT)))
        ),
        trials=record(run=INTEGER, fit=INTEGER),
    ),
}


class _TokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "api.access.Authentication"
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> Schema:
        return {"type": "http", "scheme": "bearer", "description": "From `kubefit manage token create USER`."}


def complete(result: Schema, **_: Any) -> Schema:
    """drf-spectacular's last step: adds the components above, and the errors that any route can give."""
    requests = msgspec.json.schema_components(
        [Request], schema_hook=_CUSTOM_TYPES.__getitem__, ref_template=ref("{name}")["$ref"]
    )[1]
    requests["Request"]["properties"]["cluster"] = MAYBE_TEXT | {"description": "The name of a stored cluster."}
    requests["Request"]["required"] = [name for name in requests["Request"].get("required", ()) if name != "kind"]
    result["components"].setdefault("schemas", {}).update(_COMPONENTS | requests)
    content = {problems.MEDIA_TYPE: {"schema": ref("Problem")}}
    for path in result["paths"].values():
        for operation in path.values():
            operation["responses"]["4XX"] = {"description": "Refused. Nothing has changed.", "content": content}
            operation["responses"]["503"] = {"description": "The database is out of reach.", "content": content}
    return result
