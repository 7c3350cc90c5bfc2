"""`kubefit.Client` against a real service."""

import gzip
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path
from typing import get_type_hints

import pytest
import yaml

import kubefit
from kubefit import Client, JobStopped, KubefitError, NotFound, Refused, Unavailable, WaitTimeout, simulate
from tests.builders import deployment, node
from tests.support.service import Service

ROOT = Path(__file__).parents[2]
SHOP, CLUSTER = ROOT / "examples/shop.yaml", ROOT / "examples/cluster.yaml"


@pytest.fixture
def client(service):
    return Client(service.url)


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    """A service that runs no job, and wants a login."""
    settings = {"KUBEFIT_ANONYMOUS_ACCESS": "none"}
    with Service(tmp_path_factory.mktemp("idle"), "--example", "--workers=0", env=settings) as service:
        service.token = service.make_token("script")
        yield service


@pytest.mark.parametrize(
    "apps",
    [
        SHOP,
        [SHOP],
        SHOP.parent.glob(SHOP.name),
        SHOP.read_text(),
        SHOP.read_text().encode("utf-16"),
        gzip.compress(SHOP.read_bytes()),
        list(filter(None, yaml.safe_load_all(SHOP.read_text()))),
    ],
    ids=["a path", "paths", "a glob", "text", "UTF-16", "gzip", "objects"],
)
def test_asking(client, apps):
    job = client.ask("apps", cluster="example", apps=apps)
    assert (job["verdict"], job["report"]["summary"]) == ("yes", "All 14 pods fit.")


def test_the_whole_report_is_that_of_simulate(client, monkeypatch):
    monkeypatch.setattr("kubefit.client._PAGE_ROWS", 3)
    groups = [{"name": "more", "like": "large-a", "count": 1}]
    request = {"kind": "apps", "snapshot": CLUSTER.read_text(), "apps": SHOP.read_text(), "nodeGroups": groups}
    job = client.submit("apps", snapshot=CLUSTER, apps=SHOP, node_groups=groups, seed=None)
    assert client.report(job["id"]) | {"timings": None} == simulate(request) | {"timings": None}
    assert len(list(client.placements(job))) > 3


def test_a_no_is_an_answer(client):
    job = client.ask(
        "horizontal", {"namespace": "search"}, cluster="example", workloads=[{"name": "api", "replicas": 900}]
    )
    assert (job["status"], job["verdict"]) == ("failed", "no")


@pytest.mark.parametrize(
    "manifests",
    [
        CLUSTER,
        [CLUSTER],
        CLUSTER.read_text(),
        gzip.compress(CLUSTER.read_bytes()),
        filter(None, yaml.safe_load_all(CLUSTER.read_text())),
    ],
    ids=["a path", "paths", "text", "gzip", "an iterator"],
)
def test_clusters(client, manifests):
    assert client.put_cluster("from-python", manifests)["objects"] == client.cluster("example")["objects"]
    assert "from-python" in [cluster["name"] for cluster in client.clusters()]
    client.delete_cluster("from-python")
    with pytest.raises(NotFound, match="from-python"):
        client.cluster("from-python")


def test_the_types_name_the_fields_that_the_service_sends(client):
    job = client.ask("apps", cluster="example", apps=SHOP)
    assert job.keys() == get_type_hints(kubefit.Job).keys() == get_type_hints(kubefit.AnsweredJob).keys()
    check = client.put_check("typed", "apps", cluster="example", apps=SHOP, labels={"team": "shop"})
    assert check.keys() == get_type_hints(kubefit.Check).keys()
    assert client.check("typed")["labels"] == {"team": "shop"}
    assert "typed" in [listed["name"] for listed in client.checks()]
    assert client.diff(job, against=client.wait(check["job"]))["differences"] == []
    client.delete_check("typed")
    assert client.cluster("example").keys() == get_type_hints(kubefit.Cluster).keys()


def test_a_path_is_read_wherever_manifests_go(client, tmp_path):
    (template := tmp_path / "node.yaml").write_text(yaml.dump(node("big", cpu=64)))
    groups = [{"name": "more", "template": template}]
    job = client.ask("apps", snapshot=iter([CLUSTER]), apps=iter([deployment(cpu="60")]), node_groups=groups)
    assert job["verdict"] == "yes"


def test_a_misspelt_filter_does_not_list_every_job(client):
    with pytest.raises(TypeError, match='no filter "labels"'):
        client.jobs(labels="team=shop")


def test_a_refusal_names_the_field(client):
    with pytest.raises(Refused, match='Did you mean "example"') as caught:
        client.ask("apps", cluster="exampel", apps=SHOP)
    assert (caught.value.status, caught.value.field) == (400, "cluster")


@pytest.mark.parametrize("name", ["..", ""])
def test_a_name_cannot_lead_to_another_route(client, name):
    with pytest.raises(ValueError, match="is not a name"):
        client.delete_cluster(name)


def test_logins(idle, monkeypatch):
    monkeypatch.delenv("KUBEFIT_TOKEN", raising=False)
    with pytest.raises(Refused, match="Set KUBEFIT_TOKEN"):
        Client(idle.url).cluster("example")
    monkeypatch.setenv("KUBEFIT_TOKEN", idle.token)
    assert Client(idle.url).cluster("example")["nodes"]
    assert idle.token not in repr(Client(idle.url))


def test_a_job_outlasts_a_timeout_and_a_stopped_one_is_an_error(idle):
    client = Client(idle.url, token=idle.token)
    with pytest.raises(WaitTimeout, match="is still queuing") as caught:
        client.ask("apps", cluster="example", apps=SHOP, timeout=0.05)
    assert client.stop(caught.value.job)["status"] == "stopped"
    with pytest.raises(JobStopped, match="stopped without an answer"):
        client.wait(caught.value.job["id"])
    client.delete_job(caught.value.job)
    with pytest.raises(NotFound):
        client.job(caught.value.job)


def test_the_list_of_jobs_is_paged(idle):
    client = Client(idle.url, token=idle.token)
    made = [client.submit("drain", cluster="example", each="zone")["id"] for _ in range(3)]
    assert [job["id"] for job in client.jobs(kind="drain", status=["queuing", "failed"], limit="2")] == made[::-1]


@contextmanager
def losing_the_first_response(port):
    """A proxy on loopback that passes the first request on, and hangs up once the service has answered it."""

    def copy(source, target):
        while data := source.recv(65536):
            target.sendall(data)

    def serve():
        for is_first in (True, False):
            with listener.accept()[0] as near, socket.create_connection(("127.0.0.1", port)) as far:
                sender = threading.Thread(target=copy, args=(near, far), daemon=True)
                sender.start()
                far.recv(1) if is_first else copy(far, near)
                near.shutdown(socket.SHUT_RDWR)
                sender.join()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


def test_a_lost_response_makes_no_second_job(idle):
    with losing_the_first_response(idle.port) as url:
        job = Client(url, token=idle.token).submit("capacity", cluster="example", apps=SHOP)
    assert [listed["id"] for listed in Client(idle.url, token=idle.token).jobs(kind="capacity")] == [job["id"]]


def test_it_gives_up_on_a_service_that_stays_busy(scripted):
    scripted.answers = [(503, {"detail": "The database is out of reach."})] * 100
    with pytest.raises(Unavailable, match="database is out of reach"):
        Client(scripted.url, retry_seconds=0.05).cluster("prod")
    assert len(scripted.calls) > 1


def test_something_else_at_the_address(scripted):
    scripted.answers = [(200, "welcome")]
    with pytest.raises(KubefitError, match="does not answer as kubefit does"):
        Client(scripted.url).cluster("prod")


def test_importing_it_loads_nothing_heavy():
    program = "import sys; from kubefit import Client, simulate; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True, cwd=ROOT)
    assert {"numpy", "django", "yaml", "click"}.isdisjoint(loaded.stdout.split())
