"""The OpenAPI schema is true, and nothing that it suggests makes the service fail."""

import json

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from jsonschema import Draft202012Validator
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from kubefit.api.wsgi import application
from kubefit.simulator.schema.questions import QUESTIONS
from tests.builders import ask, node, running
from tests.builders import deployment as web
from tests.support.load import deployment

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture
def schema(api, settings):
    settings.MAX_WAITERS = 0  # No worker runs, so a wait would last its full time.
    settings.ANONYMOUS_ACCESS = "all"  # This client has no address.
    return schemathesis.openapi.from_wsgi("/api/v1/schema/", application)


def test_the_schema_is_valid_openapi(schema):
    schema.validate()
    paths = {result.ok().path for result in schema.get_all_operations()}
    assert paths >= {f"/api/v1/{route}/" for route in (*QUESTIONS, "jobs", "clusters", "checks")}


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode), ids=lambda mode: mode.value)
def test_generated_requests(api, schema, mode):
    for result in schema.get_all_operations():
        api.put("clusters/prod/", node("n1"))
        existing = {"id": api.ask("apps/?cluster=prod", deployment())["id"], "name": "prod", "node": "n1"}
        _fuzz(result.ok(), mode, existing)


def _fuzz(operation, mode, existing):
    # Requests that break the schema are slow to make, and all the questions share one.
    another_question = operation.path.split("/")[-2] in set(QUESTIONS) - {"apps"}
    if mode.is_negative and (another_question or not (operation.body or operation.query)):
        return

    @settings(
        derandomize=True,
        max_examples=6,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(generation_mode=mode))
    def fuzz(case):
        case.path_parameters = {name: existing[name] for name in case.path_parameters or ()}
        case.call_and_validate(checks=CHECKS)

    fuzz()


def closed(shape):
    """The schema, where no object may have a field that it does not list."""
    if isinstance(shape, list):
        return [closed(part) for part in shape]
    if not isinstance(shape, dict):
        return shape
    ending = {"additionalProperties": False} if shape.get("type") == "object" and "properties" in shape else {}
    return {key: closed(part) for key, part in shape.items()} | ending


@pytest.mark.parametrize("kind", QUESTIONS)
def test_every_field_of_a_report_is_in_the_schema(schema, kind):
    size = {"resources": {"requests": {"cpu": "9"}}}
    own = {
        "horizontal": {"workloads": [{"name": "web", "replicas": 9}], "apps": None},
        "vertical": {"workloads": [{"name": "web", "containers": [size]}], "apps": None},
        "prediction": {"nodeGroups": [{"name": "more", "like": "n1", "nodesPerSwitch": 2}]},
        "drain": {"nodes": ["n1"]},
        "compare": {"schedulers": {"now": "default", "packed": "binpack"}},
    }
    cluster = [node("n1", more={"nvidia.com/gpu": "1"}), *running(web(replicas=1, cpu=1), "n1")]
    fields = {"apps": web(replicas=3, cpu=3), "explain": True, "trials": 2} | own.get(kind, {})
    report = json.loads(json.dumps(ask(kind, cluster, **fields)))
    components = closed(schema.raw_schema["components"])
    validator = Draft202012Validator({"$ref": "#/components/schemas/Report", "components": components})
    validator.validate(report)
    assert not validator.is_valid(report | {"undeclared": 1})
