"""The short version of `make faults` for full disks, and for clients that take more than their share."""

import socket
from contextlib import ExitStack

import psutil
import pytest

from tests.builders import node
from tests.faults import clients, harness, scenarios
from tests.support import backends, disks
from tests.support.backends import until
from tests.support.needs import need
from tests.support.service import Service

both_set_ups = pytest.mark.parametrize("embedded", [True, False], ids=["embedded", "postgres and redis"])


@both_set_ups
def test_one_client_cannot_shut_out_the_others(tmp_path, embedded):
    need(embedded or (backends.postgres_programs() and backends.redis_program()), "Postgres and Redis")
    with harness.rig(tmp_path, embedded, 1, {"KUBEFIT_CLIENT_SECONDS": "6"}) as rig, harness.audited_traffic(rig):
        clients.stall_hundreds_of_connections(rig, outage=0)
        clients.hang_up_while_waiting(rig, outage=0)
        clients.queue_long_jobs_ahead_of_others(rig, outage=0)


@both_set_ups
def test_a_full_disk_loses_no_job(tmp_path, embedded):
    need(embedded or (backends.postgres_programs() and backends.redis_program()), "Postgres and Redis")
    need(disks.can_mount(), "mount namespaces (unshare)")
    settings = {"KUBEFIT_LEASE_SECONDS": "2"}
    with harness.rig(tmp_path, embedded, 1, settings, small_disks=True) as rig, harness.audited_traffic(rig):
        for fault in [scenarios.fill_the_disk] if embedded else scenarios.ON_SMALL_DISKS:
            fault(rig, outage=2)


def test_clients_that_never_read_hold_no_database_connection_and_are_cut_off(tmp_path, postgres_and_redis):
    postgres, redis = postgres_and_redis
    settings = {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis.url, "KUBEFIT_CLIENT_SECONDS": "8"}
    with Service(tmp_path, "--workers=0", env=settings) as service, ExitStack() as stack:
        snapshot = [node(f"n{index}", labels={"padding": "x" * 100_000}) for index in range(100)]
        job = service.post("drain/", json={"snapshot": snapshot, "each": "node"}).json()
        readers = [stack.enter_context(socket.create_connection(("127.0.0.1", service.port))) for _ in range(20)]
        for reader in readers:
            reader.sendall(f"GET /api/v1/jobs/{job['id']}/request/ HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        assert [reader.recv(12) for reader in readers] == [b"HTTP/1.1 200"] * 20
        assert service.get("jobs/").status_code == 200

        [web] = psutil.Process(service.process.pid).children()
        ports = {reader.getsockname()[1] for reader in readers}
        until(lambda: ports.isdisjoint(link.raddr.port for link in web.net_connections() if link.raddr), "the cut")
