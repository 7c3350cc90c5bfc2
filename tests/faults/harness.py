"""A service under a steady flow of jobs, and the audit that none was lost or answered twice."""

import threading
import uuid
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import requests
from prometheus_client.parser import text_string_to_metric_families

from tests.support import disks, load
from tests.support.backends import Postgres, Redis, until
from tests.support.service import Service


@dataclass
class Rig:
    service: Service
    postgres: Postgres | None
    redis: Redis | None
    slow: dict

    def process(self, role):
        """The supervisor's child that is `web` or `worker`."""
        children = psutil.Process(self.service.process.pid).children()
        [found] = (child for child in children if role in child.cmdline())
        return found

    def ended(self, job_id):
        def look():
            job = self.service.get(f"jobs/{job_id}/?wait=5").json()
            return job if job["status"] in ("succeed", "failed", "stopped") else None

        return until(look, f"the end of {job_id}", 120, errors=requests.RequestException)


@contextmanager
def rig(folder, embedded, job_seconds, settings, small_disks=False):
    """With `small_disks`, the service's files and Postgres' tables are on disks that a fault can fill."""
    with ExitStack() as stack:
        postgres = redis = None
        wrapper = ()
        if not embedded:
            postgres = stack.enter_context(Postgres(small_disk_mb=64 if small_disks else 0))
            redis = stack.enter_context(Redis())
            settings = settings | {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis.url}
        if small_disks:
            (data := Path(folder, "data")).mkdir(parents=True)
            wrapper, settings = disks.small_disk(data, 64), settings | {"TMPDIR": str(data)}
        service = stack.enter_context(Service(folder, env=settings, wrapper=wrapper))
        yield Rig(service, postgres, redis, load.lasting(service, job_seconds))


@contextmanager
def audited_traffic(rig):
    """Submits small jobs until the block ends, as a careful client would, and then checks every one of them."""
    service = rig.service
    expected = _without_timings(service.ask("apps", **load.small())["report"])
    accepted, statuses, done = [], [], threading.Event()

    def submit():
        key = uuid.uuid4().hex
        while not done.wait(0.1):
            try:
                response = service.post("apps/", json=load.small(), headers={"Idempotency-Key": key}, timeout=30)
            except requests.RequestException:
                continue
            statuses.append(response.status_code)
            if response.status_code == 202:
                accepted.append(response.json()["id"])
                key = uuid.uuid4().hex

    client = threading.Thread(target=submit)
    client.start()
    try:
        until(lambda: accepted, "the first job")
        yield accepted
        during = len(accepted)
        until(lambda: len(accepted) > during + 1, "jobs to be accepted again")
    finally:
        done.set()
        client.join()

    assert set(statuses) <= {202, 503, 507}
    assert len(set(accepted)) == len(accepted)
    for job_id in accepted:
        job = rig.ended(job_id)
        assert (job["status"], _without_timings(job["report"] or {})) == ("succeed", expected), job
    _check_at_full_strength(service)
    _check_each_ended_once(rig)


def _check_at_full_strength(service):
    """It can still run two jobs at once."""
    for job_id in [load.start(service, load.endless()) for _ in range(2)]:
        service.post(f"jobs/{job_id}/stop/").raise_for_status()


def _check_each_ended_once(rig):
    """The metrics count an ending in the transaction that stores it, so a second ending would show."""
    jobs, page = [], "jobs/?limit=1000"
    while page:
        body = rig.service.get(page).json()
        jobs, page = jobs + body["results"], body["next"]
    for job in jobs:
        if job["finishedAt"] is None:
            rig.ended(job["id"])
    families = {family.name: family for family in text_string_to_metric_families(rig.service.get("/metrics").text)}
    assert sum(sample.value for sample in families["kubefit_jobs_finished"].samples) == len(jobs)


def _without_timings(report):
    return {key: value for key, value in report.items() if key != "timings"}
