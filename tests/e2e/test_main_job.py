"""Over HTTP, with a real worker."""

import re
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from kubefit.api import example
from tests.support import load
from tests.support.backends import until
from tests.support.needs import need
from tests.support.service import Service, family, running

SAMPLES = Path(__file__).parents[3] / "shared/data/manifests"


def test_the_main_job_and_a_restart(tmp_path, backend):
    with Service(tmp_path, env=backend | {"KUBEFIT_SHUTDOWN_SECONDS": "0.2"}) as service:
        # An iterator is sent in chunks, as `curl -T -` does.
        assert service.put("clusters/prod", data=iter([example.CLUSTER.read_bytes()])).json()["nodes"] == 7
        big = load.deployment(replicas=2, cpu="12")
        failed = service.ask("apps", cluster="prod", apps=big)
        assert failed["status"] == "failed"
        assert failed["report"]["workloads"][0]["message"].startswith("0/7 nodes are available: ")

        assert service.post("clusters/prod/nodes/", json=load.group(count=2, cpu="16")).status_code == 201
        fitted = service.ask("apps", cluster="prod", apps=big)
        assert fitted["status"] == "succeed"
        assert fitted["report"]["workloads"][0]["replicasOnNodes"] == {"spare-0": 1, "spare-1": 1}

        unfinished = load.start(service, load.endless())
        everyone = family(service.process)
        with ThreadPoolExecutor() as pool:
            waiter = pool.submit(service.get, f"jobs/{unfinished}/?wait=120")
            until(lambda: service.get(f"jobs/{unfinished}/").json()["progress"]["done"], "progress")
            assert service.stop() == 0
            assert waiter.result().json()["report"] is None
        assert not any(map(running, everyone))

        service.start()
        assert [service.get(job["url"]).json() for job in (failed, fitted)] == [failed, fitted]
        # It was handed back, not lost, so the new run is still its first attempt.
        until(lambda: service.log.count(f"job={unfinished} started: attempt 1") == 2, "the job to start again")
        assert service.post(f"jobs/{unfinished}/stop/").json()["status"] == "stopped"
        until(lambda: f"job={unfinished} let go" in service.log.split("stopped after")[-1], "the worker to let go")


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the sample manifests are not beside this checkout")
def test_the_online_boutique_on_openshift(service):
    service.put("clusters/openshift", data=(SAMPLES / "openshift-nodes.json").read_bytes()).raise_for_status()
    job = service.post("apps/?cluster=openshift&wait=60", data=(SAMPLES / "online-boutique.yaml").read_bytes()).json()
    placements = service.get(job["url"] + "placements/").json()["results"]
    nodes = service.get("clusters/openshift/nodes/").json()["results"]
    masters = {node["name"] for node in nodes if "node-role.kubernetes.io/master" in node["labels"]}
    assert (job["status"], len(placements), len(masters)) == ("succeed", 12, 3)
    assert masters.isdisjoint(placement["node"] for placement in placements)

    too_big = service.ask("apps", cluster="openshift", apps=load.deployment(cpu="200"))
    assert too_big["report"]["workloads"][0]["message"].startswith("0/6 nodes are available: ")


def test_the_printed_command_works(service):
    need(shutil.which("curl"), "curl")
    command = re.search(r"^  (curl .*)$", service.log, re.MULTILINE)[1]
    answer = subprocess.run(f"{command} --noproxy 127.0.0.1", shell=True, capture_output=True, text=True, check=True)
    assert '"status":"succeed"' in answer.stdout


@pytest.mark.parametrize(
    "framing",
    [
        pytest.param(b"Content-Length: 9999\r\n\r\n%b", id="short of its length"),
        pytest.param(b"Transfer-Encoding: chunked\r\n\r\n270f\r\n%b", id="in the middle of a chunk"),
        pytest.param(b"Transfer-Encoding: chunked\r\n\r\n20\r\n%b\r\n", id="with no last chunk"),
    ],
)
def test_an_upload_that_breaks_off_stores_nothing(service, framing):
    with socket.create_connection(("127.0.0.1", service.port)) as client:
        head = b"PUT /api/v1/clusters/broken/ HTTP/1.1\r\nHost: localhost\r\n"
        client.sendall(head + framing % b"kind: Node\nmetadata: {name: n1}\n")
        client.shutdown(socket.SHUT_WR)
        assert client.recv(100).startswith(b"HTTP/1.1 400")
    assert service.get("clusters/broken/").status_code == 404


@pytest.mark.parametrize("parameter", ["charset=utf-16", "charset=rot13", "name*=unknown''%ff"])
def test_the_content_types_parameters_do_not_matter(service, parameter):
    body = example.APPS.read_text().encode("utf-16")
    response = service.post("apps/?cluster=example", data=body, headers={"Content-Type": f"text/yaml; {parameter}"})
    assert (response.status_code, response.json()["cluster"]) == (202, "example")


def test_a_form_as_a_client_library_sends_it(service):
    files = {"snapshot": example.CLUSTER.read_bytes(), "apps": example.APPS.read_bytes()}
    assert service.post("apps/", files=files, params={"wait": 60}).json()["status"] == "succeed"


def test_a_port_in_use_is_a_plain_error(service):
    done = service.run("serve", f"--port={service.port}", timeout=60)
    assert done.returncode == 2
    assert done.stderr.startswith(f"Error: cannot listen on 127.0.0.1 port {service.port}")
