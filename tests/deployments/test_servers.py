"""Postgres and Redis as operators really run them."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import trustme

from tests.support import backends, load, proxies
from tests.support.backends import free_port, until, until_listening
from tests.support.service import Service


def refusal(folder, settings, command=("serve", "--port=0")):
    done = Service(folder, env=settings).run(*command, timeout=60)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    return done.stderr


def answers(folder, settings):
    with Service(folder, "--workers=1", env=settings) as service:
        assert service.ask("apps", **load.small())["status"] == "succeed"
        # The sweeper would bring the job to a worker in the end, so the send itself must be seen to have worked.
        assert "out of reach" not in service.log
        return service.log


def test_behind_pgbouncer(tmp_path, postgres_and_redis):
    postgres, redis = postgres_and_redis
    direct = postgres.new_database()
    with proxies.pgbouncer(postgres, pool_size=2) as port:
        settings = {"DATABASE_URL": direct.replace(str(postgres.port), str(port), 1), "REDIS_URL": redis.url}
        service = Service(tmp_path, env=settings)
        with ThreadPoolExecutor() as pool:  # Each of these migrates the empty database.
            assert all(pool.map(service.make_token, ["ada", "bo", "cy"]))
        with service, ThreadPoolExecutor(8) as pool:
            service.put("clusters/prod/", json=load.small()["snapshot"]).raise_for_status()
            jobs = list(pool.map(lambda _: service.ask("apps", cluster="prod", apps=load.deployment()), range(40)))
            assert {job["status"] for job in jobs} == {"succeed"}
            assert service.get("/readyz").status_code == 200
            with psycopg.connect(settings["DATABASE_URL"]) as session:
                locks = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = ANY(%s)"
                ours = "SELECT array_agg(pid) FROM pg_stat_activity WHERE datname = current_database()"
                assert session.execute(locks, session.execute(ours).fetchone()).fetchone() == (0,)
                assert session.execute("SHOW idle_in_transaction_session_timeout").fetchone() == ("0",)


def test_two_hosts_and_settings_that_celery_would_misread(tmp_path, postgres_and_redis):
    postgres, redis = postgres_and_redis
    settings = {
        "DATABASE_URL": postgres.new_database().replace("@", f":p%40ss%2F@127.0.0.1:{free_port()},"),
        "REDIS_URL": f"{redis.url}?socket_timeout=5",
        "CELERY_BROKER_URL": f"redis://127.0.0.1:{free_port()}",
        "CELERY_RESULT_BACKEND": f"redis://127.0.0.1:{free_port()}",
    }
    assert "CELERY_BROKER_URL is ignored" in answers(tmp_path, settings)


def test_databases_whose_names_differ_after_a_dot_have_a_queue_each(tmp_path, postgres_and_redis):
    postgres, redis = postgres_and_redis
    prod, dev = (
        Service(
            tmp_path / name, "--workers=0", env={"DATABASE_URL": postgres.new_database(name), "REDIS_URL": redis.url}
        )
        for name in ("kubefit.prod", "kubefit.dev")
    )
    with prod:
        prod.post("apps/", json=load.small()).raise_for_status()
    depth = ("manage", "shell", "-v0", "-c", "from workers import broker; print(broker.depth())")
    assert [service.run(*depth).stdout for service in (prod, dev)] == ["1\n", "0\n"]


def test_a_replica_is_not_ready_and_says_why_it_takes_no_job(tmp_path, postgres_and_redis):
    with backends.Postgres() as postgres:
        settings = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": postgres_and_redis[1].url}
        with Service(tmp_path, "--workers=0", env=settings) as service:
            assert service.get("/readyz").status_code == 200
            postgres.become_a_replica()
            until(lambda: service.get("jobs/").status_code == 200, "the replica to answer")
            ready = service.get("/readyz")
            assert (ready.status_code, ready.json()["database"]) == (503, False)
            refused = service.post("apps/", json=load.small())
            assert (refused.status_code, "read-only" in refused.json()["detail"]) == (503, True)


@pytest.fixture(scope="module")
def tls_redis(tmp_path_factory, postgres_and_redis):
    """A Redis whose certificate is for localhost alone: its TLS port, and the file of its CA."""
    folder, authority, port = tmp_path_factory.mktemp("tls"), trustme.CA(), free_port()
    authority.cert_pem.write_to_path(ca := folder / "ca.pem")
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(own := folder / "redis.pem")
    options = ["--tls-port", str(port), "--tls-cert-file", own, "--tls-key-file", own, "--tls-auth-clients", "no"]
    with backends.Redis(*options, "--requirepass", "hunter2"):
        until_listening(port)
        yield port, ca


@pytest.mark.parametrize(
    ("url", "why"),
    [
        pytest.param("rediss://:hunter2@localhost:{port}", "certificate can be verified", id="an unknown CA"),
        pytest.param("rediss://:hunter2@127.0.0.1:{port}?ssl_ca_certs={ca}", "mismatch", id="another name"),
        pytest.param("rediss://:hunter3@localhost:{port}?ssl_ca_certs={ca}", "password", id="a wrong password"),
    ],
)
def test_a_redis_that_cannot_be_trusted_is_refused(tmp_path, tls_redis, url, why):
    message = refusal(tmp_path, {"REDIS_URL": url.format(port=tls_redis[0], ca=tls_redis[1])})
    assert message.startswith("Error: REDIS_URL must")
    assert why in message
    assert "hunter" not in message


def test_the_broker_itself_checks_the_certificate(tmp_path, tls_redis):
    """A Redis that comes up after the start has passed no check of ours."""
    service = Service(tmp_path, env={"REDIS_URL": f"rediss://:hunter2@localhost:{tls_redis[0]}"})
    send = "import uuid; from workers import broker; print(broker.send(uuid.uuid4()))"
    done = service.run("manage", "shell", "-v0", "-c", send)
    assert (done.stdout, "CERTIFICATE_VERIFY_FAILED" in done.stderr) == ("False\n", True)


@pytest.mark.parametrize("url", ["localhost:{port}/1?ssl_ca_certs={ca}", "127.0.0.1:{port}/2?ssl_cert_reqs=none"])
def test_a_ca_can_be_named_or_the_check_turned_off(tmp_path, tls_redis, url):
    answers(tmp_path, {"REDIS_URL": "rediss://:hunter2@" + url.format(port=tls_redis[0], ca=tls_redis[1])})


@pytest.mark.parametrize("command", [("serve", "--port=0"), ("worker",)])
def test_redis_in_cluster_mode_is_refused(tmp_path, postgres_and_redis, command):
    options = [
        "--cluster-enabled",
        "yes",
        "--cluster-config-file",
        tmp_path / "nodes",
        "--cluster-port",
        str(free_port()),
    ]
    with backends.Redis(*options) as redis:
        assert "REDIS_URL must name a standalone Redis" in refusal(tmp_path, {"REDIS_URL": redis.url}, command)


def test_an_unknown_option_of_the_database_is_named(tmp_path, postgres_and_redis):
    message = refusal(tmp_path, {"DATABASE_URL": postgres_and_redis[0].new_database() + "?pgbouncer=true"})
    assert "DATABASE_URL" in message
    assert "pgbouncer" in message
