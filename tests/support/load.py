"""Requests of a chosen weight, for tests of the service that care how long a job runs and not what it finds."""

import math
import re

from tests.support.backends import until


def deployment(name="web", replicas=1, cpu="100m", **container):
    spec = {"containers": [{"name": "main", "image": "app:1", "resources": {"requests": {"cpu": cpu}}, **container}]}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "shop"},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": spec},
        },
    }


def node(name, cpu="4"):
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name},
        "status": {"allocatable": {"cpu": cpu, "memory": "16Gi", "pods": "110"}},
    }


def group(name="spare", count=1, cpu="4"):
    return {"name": name, "count": count, "resources": {"cpu": cpu, "memory": "16Gi"}}


def small():
    """Five pods that fit on three nodes."""
    return {"snapshot": [node(f"n{index}") for index in range(3)], "apps": [deployment(replicas=5)]}


def repeated(trials, pods=2000):
    return {"nodeGroups": [group(count=pods // 20)], "apps": [deployment(replicas=pods)], "trials": trials}


def endless():
    """Runs for minutes."""
    return repeated(1000, pods=40_000)


def lasting(service, seconds):
    """A request that takes about this long on this machine."""
    timings = min(sum(service.ask("apps", **repeated(5))["report"]["timings"].values()) for _ in range(3))
    return repeated(min(1000, math.ceil(5 * seconds / timings)))


def start(service, request):
    """Submits the request, and gives the job's id once a worker has it."""
    response = service.post("apps/", json=request)
    assert response.status_code == 202, response.text
    job_id = response.json()["id"]
    runner_of(service, job_id)
    return job_id


def runner_of(service, job_id, attempt=1, seconds=60):
    """The process that makes this attempt at the job, once there is one."""
    pattern = rf"\[(\d+)\] job={job_id} started: attempt {attempt}\n"
    return int(until(lambda: re.search(pattern, service.log), f"attempt {attempt} at {job_id}", seconds)[1])
