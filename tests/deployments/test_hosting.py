"""Behind an ingress under a path, and on a read-only root."""

import json
import re
import subprocess

import pytest

from tests.support import disks, load, proxies
from tests.support.backends import free_port
from tests.support.browsing import log_in
from tests.support.needs import need
from tests.support.service import Service

PASSWORD = "correct horse battery"


def test_under_a_path_every_link_keeps_it(tmp_path):
    port = free_port()
    public = f"http://localhost:{port}/tools/kubefit"
    with Service(tmp_path, "--example", env={"KUBEFIT_PUBLIC_URL": f"{public}/"}) as service:
        service.run("manage", "user", "set", "ada", "--password", input=PASSWORD, check=True)
        token = service.make_token("ada")
        for upstream in (service.url, f"{service.url}/"):  # The path is passed on, and then stripped.
            with proxies.nginx(port, "/tools/kubefit/", upstream):
                assert service.get(f"{public}/", headers={"Accept": "text/html"}).url.startswith(
                    f"{public}/auth/login/"
                )
                browser, home = log_in(public, "ada", PASSWORD)
                assert home.url == f"{public}/api/v1/"

                job = service.post(f"{public}/api/v1/apps?wait=60", json=load.small(), headers=bearer(token))
                assert job.headers["Location"] == job.json()["url"] == f"{public}/api/v1/jobs/{job.json()['id']}/"

                pages = [
                    job.json()["url"],
                    *(f"{public}/api/v1/{r}" for r in ("", "apps/", "clusters/example/", "docs/")),
                ]
                browser.headers["Accept"] = "text/html"
                html = "".join(browser.get(page).text for page in pages)
                links = set(re.findall(r'(?:href|src|action)="(/[^"#]*)', html)) - {"/tools/kubefit/auth/logout/"}
                assert any("/static/" in link for link in links)
                for link in links:
                    assert browser.get(f"http://localhost:{port}{link.replace('&amp;', '&')}").ok, link

                (tmp_path / "request.json").write_text(json.dumps(load.small()))
                service.env["KUBEFIT_TOKEN"] = token
                assert service.run("apps", "--server", public, "-f", "request.json").returncode == 0


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.mark.parametrize(
    ("host", "route", "status"),
    [
        pytest.param("10.1.2.3:8000", "/metrics", 200, id="a scrape by the pod's address"),
        pytest.param("kubefit", "jobs/", 200, id="the Service's short name"),
        pytest.param("kubefit.tools.svc:8000", "jobs/", 200, id="its name under svc"),
        pytest.param("kubefit.tools.svc.cluster.local", "jobs/", 200, id="its full name"),
        pytest.param("kubefit.tools", "jobs/", 200, id="a name that is listed"),
        pytest.param("kubefit.example", "jobs/", 301, id="the public name without TLS"),
        pytest.param("rebound.example", "jobs/", 400, id="any other name"),
    ],
)
def test_with_a_public_url_the_cluster_can_still_call(behind_tls, host, route, status):
    response = behind_tls.get(route, headers={"Host": host}, allow_redirects=False)
    assert response.status_code == status
    assert response.headers.get("Location") == ("https://kubefit.example/api/v1/jobs/" if status == 301 else None)


@pytest.fixture(scope="module")
def behind_tls(tmp_path_factory):
    settings = {"KUBEFIT_PUBLIC_URL": "https://kubefit.example", "KUBEFIT_ALLOWED_HOSTS": "kubefit.tools"}
    with Service(tmp_path_factory.mktemp("tls"), "--workers=0", env=settings) as service:
        service.token = service.make_token("prometheus")
        yield service


def test_on_a_read_only_root_the_data_directory_is_enough(tmp_path, backend):
    need(disks.can_mount(), "mount namespaces (unshare)")
    (data := tmp_path / "data").mkdir()
    wrapper = disks.read_only_root(data)
    assert subprocess.run([*wrapper, "touch", tmp_path / "probe"], capture_output=True).returncode != 0
    with Service(tmp_path, "--workers=1", env=backend | {"TMPDIR": ""}, wrapper=wrapper) as service:
        assert service.put("clusters/prod/", json=load.padded_dump(20)).status_code == 201
        assert service.ask("apps", cluster="prod", apps=load.deployment())["status"] == "succeed"
        assert service.get("/readyz").status_code == 200


def test_with_nowhere_to_write_the_start_names_the_setting(tmp_path, backend):
    need(disks.can_mount(), "mount namespaces (unshare)")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    service = Service(tmp_path, env=backend | {"TMPDIR": ""})
    command = [*disks.read_only_root(elsewhere), service.program, "serve", "--port=0"]
    done = subprocess.run(command, env=service.env, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr[:23]) == (2, "Error: KUBEFIT_DATA_DIR")
