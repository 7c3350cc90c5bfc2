from pathlib import Path

import pytest

from tests.support.needs import need
from tests.support.plugins import install_plugin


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
