"""Explains a pod's placement by running its job again with `explain`. A request always gives the same result."""

import hashlib
from uuid import UUID, uuid5

from django.contrib.auth.models import User
from django.db import IntegrityError
from django.db.models.functions import Now

from kubefit.simulator.store import database, packing
from kubefit.simulator.store.models import UNFINISHED, Job, Status
from kubefit.workers import broker
from kubefit.workers.jobs import QueueFull

MOST_AT_ONCE = 3
"""The limit on one user's unfinished explanations. Each costs as much as its job did, and takes one click to ask."""


def find(job: Job, name: str) -> Job | None:
    """Return the job that explains this pod or workload, if one has been asked for."""
    return Job.objects.filter(pk=_child_id(job, name)).first()


def explain(job: Job, name: str, owner: User | None) -> Job:
    """Return the job that explains this pod or workload, and queue it if there is none or it was stopped."""
    child_id = _child_id(job, name)
    Job.objects.filter(pk=child_id, status=Status.STOPPED).delete()
    if earlier := find(job, name):
        return earlier
    if Job.objects.filter(parent__isnull=False, owner=owner, status__in=UNFINISHED).count() >= MOST_AT_ONCE:
        raise QueueFull(f"{MOST_AT_ONCE} of your explanations are being worked out already. Let one finish first.")
    child = Job(
        id=child_id,
        parent=job,
        owner=owner,
        kind=job.kind,
        cluster=job.cluster,
        snapshot_id=job.snapshot_id,
        added_id=job.added_id,
        overlay_id=job.overlay_id,
        snapshot_at=job.snapshot_at,
        sent_at=Now(),
        format=packing.FORMAT,
        packed_request=packing.pack(job.request | {"explain": [name]}),
        packed_context=packing.pack({}),
    )
    try:
        with database.atomic():
            child.save(force_insert=True)
    except IntegrityError:
        pass  # Another request for the same pod got in first.
    else:
        broker.send(child_id)
    return Job.objects.get(pk=child_id)


def _child_id(job: Job, name: str) -> UUID:
    return uuid5(job.pk, hashlib.sha256(name.encode()).hexdigest())
