"""Descriptions reach the service in a request or by its setting, and what they read is stored."""

import pytest

from kubefit.api.cli.failures import Failure
from kubefit.api.cli.remote_scrubbing import RemoteScrubber
from kubefit.api.reads import reads_here
from kubefit.scheduling.errors import InputError
from kubefit.simulator.operators.registry import configured
from kubefit.workers import uploads
from tests.builders import manifest, node
from tests.operator_builders import MODEL_SERVER, cpu_in_use, custom, model_server, pod_sets, template

SECRET = "hunter2"


@pytest.fixture
def setting(tmp_path, monkeypatch):
    def describe(text):
        (tmp_path / "kinds.yaml").write_text(text)
        monkeypatch.setenv("KUBEFIT_WORKLOAD_KINDS", str(tmp_path / "kinds.yaml"))
        configured.cache_clear()
        reads_here.cache_clear()

    yield describe
    configured.cache_clear()
    reads_here.cache_clear()


@pytest.mark.parametrize("large", [False, True])
def test_a_request_describes_its_own_snapshot_and_apps(api, monkeypatch, large):
    if large:
        monkeypatch.setattr(uploads, "LARGE_BYTES", 1)
    running = model_server(1, token=SECRET) | {"metadata": {"name": "old"}}
    job = api.ask("apps/", {"snapshot": [node(cpu=8), running], "apps": model_server(), "workloadKinds": MODEL_SERVER})
    assert (job["verdict"], cpu_in_use(job["report"])) == ("yes", 4400)
    assert SECRET not in str(api.request_of(job))


def test_a_mistake_is_refused_at_once(api):
    answer = api.post("apps/", {"snapshot": node(), "apps": model_server(), "workloadKinds": [{"kind": "Thing"}]})
    assert (answer.status_code, "description of Thing" in answer.json()["detail"]) == (400, True)


def test_the_setting_describes_stored_clusters(api, setting):
    setting(MODEL_SERVER)
    api.put("clusters/prod/", [node(), model_server()])
    job = api.ask(
        "horizontal/", {"cluster": "prod", "workloads": [{"kind": "ModelServer", "name": "chat", "replicas": 4}]}
    )
    assert pod_sets(job["report"]) == {"servers": (4, 3)}


def test_a_stored_cluster_keeps_a_kind_beside_its_built_in_namesake(api):
    api.put(
        "clusters/prod/",
        [node(), custom("serving.knative.dev/v1", "Service", "a", template=template("1")), manifest("Service", "a")],
    )
    job = api.ask("horizontal/", {"cluster": "prod", "workloads": [{"kind": "ksvc", "name": "a", "replicas": 2}]})
    assert cpu_in_use(job["report"]) == 2050


def test_a_client_fetches_and_sends_what_the_setting_reads(api, setting):
    setting(MODEL_SERVER)
    scrubber = RemoteScrubber(api.get("reads/").json())
    assert scrubber.scrub(model_server(token=SECRET))["spec"] == model_server()["spec"]
    assert "modelservers" in [spec.plural for spec in scrubber.kinds()]


def test_a_client_sends_no_environment_on_the_services_word(api, setting):
    setting(MODEL_SERVER + "  reads: {spec.env.*.value: value}\n")
    with pytest.raises(Failure, match="reads its env"):
        RemoteScrubber(api.get("reads/").json()).scrub(model_server(env=[{"value": SECRET}]))


def test_a_mistake_in_the_setting_names_it(setting):
    setting(MODEL_SERVER.replace("count", "cuont"))
    with pytest.raises(InputError, match="KUBEFIT_WORKLOAD_KINDS: description of ModelServer"):
        configured()
