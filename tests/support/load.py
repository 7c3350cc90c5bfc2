"""Requests of a chosen weight, for tests of the service that care how long a job runs and not what it finds."""

import math
import re

from tests import builders
from tests.support.backends import until


def deployment(name="web", replicas=1, cpu="100m", **fields):
    return builders.deployment(name, replicas, cpu, namespace="shop", **fields)


def group(name="spare", count=1, cpu="4"):
    return {"name": name, "count": count, "resources": {"cpu": cpu, "memory": "16Gi"}}


def small():
    """Five pods that fit on three nodes."""
    return {"snapshot": [builders.node(f"n{index}") for index in range(3)], "apps": [deployment(replicas=5)]}


def padded_dump(megabytes):
    """One node, in a body of this size."""
    return [builders.node(annotations={"padding": "x" * (megabytes << 20)})]


def repeated(trials, pods=2000):
    return {"nodeGroups": [group(count=pods // 20)], "apps": [deployment(replicas=pods)], "trials": trials}


def endless():
    """Ten million placements: longer than any test waits."""
    return repeated(1000, pods=10_000)


def lasting(service, seconds):
    """A request that takes about this long on this machine."""
    timings = min(sum(service.ask("apps", **repeated(5))["report"]["timings"].values()) for _ in range(3))
    return repeated(min(1000, math.ceil(5 * seconds / timings)))


def start(service, request, **options):
    """Submits the request, and gives the job's id once a worker has it."""
    response = service.post("apps/", json=request, **options)
    assert response.status_code == 202, response.text
    job_id = response.json()["id"]
    runner_of(service, job_id)
    return job_id


def runner_of(service, job_id, attempt=1, seconds=60):
    """The process that makes this attempt at the job, once there is one."""
    pattern = rf"\[(\d+)\] job={job_id} started: attempt {attempt}\n"
    return int(until(lambda: re.search(pattern, service.log), f"attempt {attempt} at {job_id}", seconds)[1])
