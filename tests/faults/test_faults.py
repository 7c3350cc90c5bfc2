"""The short version of `make faults`: a brief lease and brief outages, one after another on the same service."""

import pytest

from tests.faults import harness, scenarios
from tests.support import backends
from tests.support.needs import need


@pytest.mark.parametrize(
    ("embedded", "faults"),
    [
        pytest.param(
            True,
            [
                scenarios.kill_the_idle_children,
                scenarios.a_job_kills_every_worker_it_gets,
                scenarios.kill_the_web_server,
                scenarios.kill_everything,
            ],
            id="embedded",
        ),
        pytest.param(
            False,
            [
                scenarios.kill_a_child,
                scenarios.kill_the_worker,
                scenarios.pause_a_worker_past_its_lease,
                scenarios.restart_redis_empty,
                scenarios.freeze_redis,
                scenarios.restart_postgres,
            ],
            id="postgres and redis",
        ),
    ],
)
def test_no_accepted_job_is_lost(tmp_path, embedded, faults):
    need(embedded or backends.postgres_programs(), "Postgres (initdb and postgres)")
    need(embedded or backends.redis_program(), "Redis (redis-server)")
    with harness.rig(tmp_path, embedded, 1, {"KUBEFIT_LEASE_SECONDS": "2"}) as rig, harness.audited_traffic(rig):
        for fault in faults:
            fault(rig, outage=0)
