import socket

import pytest

from kubefit.api.cli import remote

SHOP = "-f examples/shop.yaml"
QUEUED = {"id": "1", "status": "queuing", "progress": {"done": 0, "total": 0}, "report": None}


@pytest.mark.parametrize(
    "question",
    [
        f"apps {SHOP} --verbose --explain shop/database",
        "drain --each zone -o markdown",
        f"prediction {SHOP} --survive zone --node-group more,like=large-a,price=1.0 -o json",
        f"compare {SHOP} --scheduler binpack --scheduler default",
        "vertical deploy/api -n search --cpu 4",
    ],
)
def test_a_service_gives_the_same_output(kubefit, service, monkeypatch, question):
    monkeypatch.setattr("kubefit.client._PAGE_ROWS", 4)
    here = kubefit(f"{question} --snapshot examples/cluster.yaml")
    there = kubefit(f"{question} --server {service.url} --cluster example")
    assert here.exit_code == there.exit_code != 2
    assert here.stdout.partition('"timings"')[0] == there.stdout.partition('"timings"')[0]
    assert "The cluster is as it was at 2" in there.stderr


def test_the_services_complaint_is_passed_on(kubefit, service):
    result = kubefit(f"apps {SHOP} --server {service.url}/api/v1/ --cluster exampel")
    assert result.exit_code == 2
    assert 'Did you mean "example"?' in result.stderr


def test_a_service_that_is_not_there(kubefit, monkeypatch):
    monkeypatch.setattr("kubefit.client.transport._FIRST_CONTACT_SECONDS", 0)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        result = kubefit(f"apps {SHOP} --server http://127.0.0.1:{closed.getsockname()[1]} --cluster a")
    assert result.exit_code == 2
    assert "cannot be reached" in result.stderr


@pytest.mark.parametrize("url", ["kubefit:8000", "file:///examples", "http://", "http://[", "http://a:b@127.0.0.1"])
def test_a_server_must_be_a_plain_http_url(url):
    with pytest.raises(remote.Failure, match="must be a URL"):
        remote.Service(url)


def test_a_busy_service_is_asked_again_and_a_stopped_job_is_an_error(kubefit, scripted, monkeypatch):
    monkeypatch.setenv("KUBEFIT_TOKEN", "letmein")
    stopped = QUEUED | {"status": "stopped", "report": None, "error": "out of time"}
    scripted.answers = [(404, None), (429, {"detail": "full"}), (202, QUEUED), (502, None), (200, stopped)]
    result = kubefit(f"apps {SHOP} --server {scripted.url} --cluster a")
    assert (result.exit_code, result.stderr) == (2, "Error: job 1 stopped without an answer: out of time\n")
    assert {headers["Authorization"] for _, _, headers in scripted.calls} == {"Bearer letmein"}
    assert len({headers["Idempotency-Key"] for method, _, headers in scripted.calls if method == "POST"}) == 1


def test_the_token_does_not_follow_a_redirect(kubefit, scripted, monkeypatch):
    monkeypatch.setenv("KUBEFIT_TOKEN", "letmein")
    scripted.answers = [(302, None), (200, {})]
    assert "redirects to" in kubefit(f"apps {SHOP} --server {scripted.url} --cluster a").stderr
    assert [headers["Authorization"] for _, _, headers in scripted.calls] == ["Bearer letmein"]


def test_an_older_service_is_not_asked_about_a_plugin_that_is_not_here(kubefit, scripted):
    scripted.answers = [(404, None)]
    scheduler = "profiles: [{plugins: {multiPoint: {enabled: [{name: Racks}]}}}]"
    result = kubefit(f"apps {SHOP} --server {scripted.url} --cluster a --scheduler -", scheduler)
    assert result.exit_code == 2
    assert "too old to say what its plugin Racks reads" in result.stderr


def test_an_interrupt_stops_the_job(scripted):
    def interrupt(done, total):
        raise KeyboardInterrupt

    scripted.answers = [(202, QUEUED), (200, {})]
    with pytest.raises(KeyboardInterrupt):
        remote.Service(scripted.url).ask({"kind": "apps"}, interrupt)
    assert scripted.calls[-1][:2] == ("POST", "/api/v1/jobs/1/stop/")
