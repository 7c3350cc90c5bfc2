"""The commands of the Compose file, and Django's own checks of a deployment."""

from pathlib import Path

import pytest
import yaml

from tests.support import load
from tests.support.backends import until
from tests.support.service import Service

ROOT = Path(__file__).parents[2]


def test_the_commands_of_the_compose_file(tmp_path, postgres_and_redis):
    postgres, redis = postgres_and_redis
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    serve, *options = services["web"]["command"]
    assert (serve, services["worker"]["command"]) == ("serve", ["worker"])
    # The test stays on loopback, where a public name asks for logins just as a public address does.
    options = [option.replace("0.0.0.0", "127.0.0.1") for option in options]
    settings = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis.url, "KUBEFIT_ALLOWED_HOSTS": "web"}
    service = Service(tmp_path, *options, env=settings)
    service.run(*services["migrate"]["command"], check=True)

    with service:
        _, _, *worker_check = services["worker"]["healthcheck"]["test"]
        assert service.run(*worker_check).returncode == 1
        assert service.post("apps/", json=load.small()).status_code == 401
        service.token = service.make_token("ada")
        url = service.post("apps/", json=load.small()).json()["url"]

        worker = service.add_worker()
        assert service.get(f"{url}?wait=60").json()["status"] == "succeed"
        until(lambda: service.get("/readyz").json()["workers"] == 1, "the worker to show")
        assert service.run(*worker_check).returncode == 0
        worker.terminate()
        assert worker.wait(30) == 0


@pytest.mark.parametrize(
    "settings",
    [{}, {"KUBEFIT_HOST": "0.0.0.0", "KUBEFIT_PUBLIC_URL": "https://kubefit.example"}],
    ids=["on loopback", "behind TLS"],
)
def test_djangos_deployment_checks_are_clean(tmp_path, settings):
    done = Service(tmp_path, env=settings).run("manage", "check", "--deploy", "--fail-level=WARNING")
    assert done.returncode == 0, done.stderr
    assert ("(0 silenced)" in done.stdout) is bool(settings)
