"""A client that is generated from the OpenAPI schema works, and so do the schema's examples."""

import importlib
import subprocess
import sys
from pathlib import Path

import pytest

from kubefit.simulator.schema.questions import QUESTIONS

GENERATOR = Path(sys.executable).with_name("openapi-python-client")


@pytest.fixture(scope="module")
def paths(service):
    return service.get("schema/").json()["paths"]


def example_in(described):
    [example] = described["examples"].values()
    return example["value"]


def body_of(operation):
    return example_in(operation["requestBody"]["content"]["application/json"]) if "requestBody" in operation else None


def test_every_question_runs_through_a_generated_client(service, paths, tmp_path, monkeypatch):
    (tmp_path / "schema.json").write_bytes(service.get("schema/").content)
    (tmp_path / "config.yaml").write_text("post_hooks: []")  # They only format the code.
    options = (
        "--path=schema.json",
        "--config=config.yaml",
        "--meta=none",
        "--output-path=generated",
        "--fail-on-warning",
    )
    done = subprocess.run([GENERATOR, "generate", *options], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    monkeypatch.syspath_prepend(tmp_path)
    for module in (tmp_path / "generated/api").glob("*/*.py"):
        importlib.import_module(".".join(module.relative_to(tmp_path).with_suffix("").parts))
    generated, models = importlib.import_module("generated"), importlib.import_module("generated.models")

    with generated.Client(service.url, raise_on_unexpected_status=True, httpx_args={"trust_env": False}) as client:
        for kind in QUESTIONS:
            request = getattr(models, f"{kind.title()}Request").from_dict(body_of(paths[f"/api/v1/{kind}/"]["post"]))
            job = sys.modules[f"generated.api.questions.{kind}_create"].sync(client=client, body=request, wait=60)
            assert isinstance(job.report, models.Report), kind
            assert (job.report.fits, job.report.summary) == (True, job.summary), kind
        page = sys.modules["generated.api.jobs.jobs_nodes_retrieve"].sync(job.id, client=client)
    assert [node.name for node in page.results] == ["node-a", "node-b"]


def test_the_examples_of_the_interactive_reference_work_as_they_stand(service, paths):
    in_order = ["put", "post", "get", "delete"]
    calls = [(method, path, operation) for path, methods in paths.items() for method, operation in methods.items()]
    calls = sorted((call for call in calls if "{id}" not in call[1]), key=lambda c: (in_order.index(c[0]), -len(c[1])))
    for method, path, operation in calls:
        names = {given["name"]: example_in(given) for given in operation.get("parameters", ()) if given["in"] == "path"}
        response = service.request(method, path.format(**names), json=body_of(operation))
        assert response.ok, (method, path, response.text)
    assert len(calls) > 2 * len(QUESTIONS)
