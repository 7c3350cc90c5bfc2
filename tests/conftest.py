import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.support.needs import need
from tests.support.plugins import install_plugin

# The tests go by the shipped prices, even on a machine whose owner has refreshed them.
os.environ["KUBEFIT_INSTANCE_TYPES"] = os.devnull


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One embedded `kubefit serve --example`, shared by many tests. Give your clusters names of their own."""
    from tests.support.service import Service

    with Service(tmp_path_factory.mktemp("service"), "--example") as running:
        yield running


@pytest.fixture(scope="session")
def postgres_and_redis():
    from tests.support import backends

    need(backends.postgres_programs(), "Postgres (initdb and postgres)")
    need(backends.redis_program(), "Redis (redis-server)")
    with backends.Postgres() as postgres, backends.Redis() as redis:
        yield postgres, redis


@pytest.fixture(params=["embedded", "postgres and redis"])
def backend(request):
    """The settings of an empty installation, once for each way to run."""
    if request.param == "embedded":
        return {}
    postgres, redis = request.getfixturevalue("postgres_and_redis")
    return {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis.url}


@pytest.fixture
def api(transactional_db):
    """A client of the service in this process, on an empty database. No worker runs unless the test does."""
    from tests.support.in_process import Api

    return Api()


@pytest.fixture(scope="session")
def racks_service(tmp_path_factory):
    """A service with a plugin that this process lacks."""
    from tests.support.service import Service

    folder = tmp_path_factory.mktemp("racks")
    path = install_plugin(Path(__file__).parent / "support/racks_plugin", folder)["PYTHONPATH"]
    with Service(folder, "--workers=1", env={"PYTHONPATH": f"{path}:{Path(__file__).parents[1]}"}) as running:
        yield running


@pytest.fixture
def scripted(monkeypatch):
    """A server that gives these answers in turn, for the mishaps that a real service cannot be made to have on cue."""
    monkeypatch.setattr("kubefit.client._POLL_SECONDS", 0)
    monkeypatch.setattr("kubefit.client.transport._FIRST_DELAY_SECONDS", 0.001)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.calls.append((self.command, self.path, self.headers))
            status, body = server.answers.pop(0)
            self.send_response(status)
            self.send_header("Location", "/login")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
