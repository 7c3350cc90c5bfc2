"""The faults. Each strikes while a slow job runs and small ones keep arriving."""

import os
import signal
import sqlite3
import time
import uuid
from contextlib import closing, contextmanager

import psutil

from tests import builders
from tests.faults import clients
from tests.support import disks, load
from tests.support.backends import until
from tests.support.service import family, running

RUNS_AGAIN_WITHIN = 30


def _runs_again(rig, job_id, struck=None):
    struck = struck or time.monotonic()
    load.runner_of(rig.service, job_id, attempt=2, seconds=struck + RUNS_AGAIN_WITHIN - time.monotonic())
    return f"ran again after {time.monotonic() - struck:.1f} s"


def _succeeds(rig, job_id):
    job = rig.ended(job_id)
    assert job["status"] == "succeed", job
    assert job["report"]["trials"] == {"run": rig.slow["trials"], "fit": rig.slow["trials"]}


def _ready(rig, status):
    until(lambda: rig.service.get("/readyz").status_code == status, f"/readyz to be {status}")


def _ready_without_a_broker(rig):
    until(lambda: not rig.service.get("/readyz").json()["broker"], "/readyz to miss the broker")
    assert rig.service.get("/readyz").status_code == 200


def kill_a_child(rig, outage):
    job_id = load.start(rig.service, rig.slow)
    os.kill(load.runner_of(rig.service, job_id), signal.SIGKILL)
    note = _runs_again(rig, job_id)
    _succeeds(rig, job_id)
    return note


def kill_the_idle_children(rig, outage):
    children = rig.process("worker").children()
    for child in children:
        child.kill()
    until(lambda: not any(map(running, children)), "the children to die")
    assert rig.ended(load.start(rig.service, load.small()))["status"] == "succeed"


def kill_the_worker(rig, outage):
    job_id = load.start(rig.service, rig.slow)
    rig.process("worker").kill()
    note = _runs_again(rig, job_id)
    _succeeds(rig, job_id)
    return note


def kill_the_web_server(rig, outage):
    job_id = load.start(rig.service, rig.slow)
    for process in family(rig.process("web")):
        process.kill()
    _succeeds(rig, job_id)


def kill_everything(rig, outage):
    job_id = load.start(rig.service, rig.slow)
    everyone = family(rig.service.process)
    rig.service.process.kill()
    rig.service.process.wait()
    struck = time.monotonic()
    until(lambda: not any(map(running, everyone)), "the supervisor's children to follow it", seconds=10)
    rig.service.start()
    note = _runs_again(rig, job_id, struck)
    _succeeds(rig, job_id)
    return note


def pause_a_worker_past_its_lease(rig, outage):
    job_id = load.start(rig.service, rig.slow)
    child = psutil.Process(load.runner_of(rig.service, job_id))
    with _between_writes(rig):
        child.suspend()
        until(lambda: child.status() == psutil.STATUS_STOPPED, "the pause")
    try:
        note = _runs_again(rig, job_id)
    finally:
        child.resume()
    _succeeds(rig, job_id)
    assert rig.service.log.count(f"job={job_id} succeed") == 1
    assert f"[{child.pid}] job={job_id} succeed" not in rig.service.log
    return note


@contextmanager
def _between_writes(rig):
    """SQLite has one write lock, and a process that is paused while it holds it pauses all the others too."""
    if rig.postgres:
        yield
        return
    with closing(sqlite3.connect(rig.service.folder / "data/kubefit.sqlite3", timeout=30)) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


def a_job_kills_every_worker_it_gets(rig, outage):
    job_id = load.start(rig.service, load.endless())
    for attempt in (1, 2, 3):
        os.kill(load.runner_of(rig.service, job_id, attempt, RUNS_AGAIN_WITHIN), signal.SIGKILL)
    job = rig.ended(job_id)
    assert (job["status"], job["report"]) == ("stopped", None)
    assert "3 times" in job["error"]
    assert f"job={job_id} started: attempt 4" not in rig.service.log


def restart_redis_empty(rig, outage):
    # With both workers taken, the small jobs pile up in Redis, to be lost with it.
    job_ids = [load.start(rig.service, rig.slow) for _ in range(2)]
    time.sleep(0.3)
    rig.redis.crash()
    _ready_without_a_broker(rig)
    assert rig.service.post("apps/", json=load.small()).status_code == 202
    for job_id in job_ids:
        _succeeds(rig, job_id)
    time.sleep(outage)
    rig.redis.start()


def freeze_redis(rig, outage):
    job_id = load.start(rig.service, rig.slow)
    rig.redis.process.send_signal(signal.SIGSTOP)
    try:
        assert rig.service.post("apps/", json=load.small(), timeout=15).status_code == 202
        _ready_without_a_broker(rig)
        _succeeds(rig, job_id)
        time.sleep(outage)
    finally:
        rig.redis.process.send_signal(signal.SIGCONT)


def restart_postgres(rig, outage):
    job_id = load.start(rig.service, rig.slow)
    rig.postgres.crash()
    refused = rig.service.get(f"jobs/{job_id}/")
    assert (refused.status_code, refused.headers["Content-Type"]) == (503, "application/problem+json")
    assert rig.service.get("/healthz").status_code == 200
    time.sleep(outage)
    rig.postgres.start()
    _ready(rig, 200)
    _succeeds(rig, job_id)


def fill_the_disk(rig, outage):
    service = rig.service
    job_id = load.start(service, rig.slow)
    ballast = disks.fill(service.process, service.folder / "data")
    try:
        _ready(rig, 503)
        refused = service.put("clusters/large/", json=load.padded_dump(26))
        assert (refused.status_code, refused.headers["Content-Type"]) == (507, "application/problem+json")
        assert service.get("/healthz").status_code == 200
        time.sleep(outage)
    finally:
        ballast.unlink()
    _ready(rig, 200)
    assert service.get("clusters/large/").status_code == 404
    _succeeds(rig, job_id)


def fill_the_disk_of_postgres(rig, outage):
    service = rig.service
    job_id = load.start(service, rig.slow)
    ballast = disks.fill(rig.postgres.process, rig.postgres.small_disk)
    try:
        _ready(rig, 503)
        nodes = [builders.node(uuid.uuid4().hex) for _ in range(3000)]
        assert service.put("clusters/large/", json=nodes).status_code == 507
        time.sleep(outage)
    finally:
        ballast.unlink()
    _ready(rig, 200)
    assert service.get("clusters/large/").status_code == 404
    _succeeds(rig, job_id)


ON_SMALL_DISKS = [fill_the_disk, fill_the_disk_of_postgres]
ANYWHERE = [
    kill_a_child,
    kill_the_idle_children,
    kill_the_worker,
    kill_the_web_server,
    kill_everything,
    pause_a_worker_past_its_lease,
    a_job_kills_every_worker_it_gets,
    fill_the_disk,
    clients.stall_hundreds_of_connections,
    clients.hang_up_while_waiting,
    clients.queue_long_jobs_ahead_of_others,
]
ON_SERVERS = [restart_redis_empty, freeze_redis, restart_postgres, fill_the_disk_of_postgres]
