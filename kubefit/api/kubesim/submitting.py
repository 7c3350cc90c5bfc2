"""Submits kubesim's requests as jobs."""

import threading
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User

from kubefit.api.kubesim.bodies import Apps, key_of
from kubefit.api.problems import Problem
from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.workloads import Workload
from kubefit.simulator.catalog import Catalog
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.store.models import Cluster, Job
from kubefit.workers import clusters, jobs, waiting

CONTEXT_KEY = "kubesim"


def cluster() -> Cluster:
    return clusters.get_or_create(settings.KUBESIM_CLUSTER)


def submit(question: str, kind: str, body: Apps, owner: User | None) -> Job:
    stored, manifests = cluster(), body.manifests(kind)
    request: dict[str, Any] = {"kind": question, "cluster": stored.name, "apps": manifests}
    if question == "prediction":
        request["nodeGroups"] = [body.node_type()]
    today = _today(stored, manifests, question) if question in ("horizontal", "vertical") else [0] * len(manifests)
    apps = [
        {"kind": kind, "namespace": namespace, "name": name, "notCounted": count if question == "horizontal" else 0}
        for (namespace, name), count in zip(map(key_of, manifests), today, strict=True)
    ]
    return jobs.submit(request, owner=owner, with_added_nodes=question != "prediction", context={CONTEXT_KEY: apps})


def answered(job: Job, hung_up: threading.Event | None) -> Job:
    """Wait for the job's answer or raise a 503. The deprecated routes need this, since their clients cannot poll."""
    job = waiting.wait(job, settings.JOB_SECONDS, hung_up, user_id=job.owner_id)
    if not job.finished:
        jobs.stop(job)
        raise Problem(503, "The service is too busy to wait for this job. Try again.", headers={"Retry-After": "5"})
    if not job.answered:
        raise Problem(503, f"The job {job.pk} has no answer. {job.error}")
    return job


def _today(stored: Cluster, manifests: list[Manifest], question: str) -> list[int]:
    """Return each app's current replica count. Raise InputError if an app is not in the cluster."""
    snapshot, counts = clusters.snapshot_of(stored), []
    for workload in Catalog.read(manifests).all(Workload):
        count = snapshot.replicas_of(workload)
        if count is None:
            raise InputError(f'is not in the cluster "{stored.name}".', object=workload.title)
        if question == "horizontal" and workload.replicas <= count:
            problem = f"{workload.replicas:,} is no increase on today's {count:,}."
            raise InputError(problem, object=workload.title, field="spec.replicas")
        counts.append(count)
    return counts
