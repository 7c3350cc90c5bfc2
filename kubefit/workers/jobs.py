"""Submits, stops and deletes jobs, and rebuilds their requests."""

import hashlib
import logging
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import msgspec
from django.conf import settings
from django.contrib.auth.models import User
from django.db import IntegrityError
from django.db.models import Q
from django.db.models.functions import Now

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.decoding import decode
from kubefit.scheduling.text import shown
from kubefit.simulator.emulators import PreparedQuestion, prepare
from kubefit.simulator.operators.registry import kinds_of
from kubefit.simulator.scrubbing import scrub_scheduler
from kubefit.simulator.simulation.request import read_scheduler
from kubefit.simulator.store import database, packing
from kubefit.simulator.store.models import UNFINISHED, Job, JobLabel, Snapshot, Status
from kubefit.streams import json_pieces
from kubefit.workers import broker, cache, callbacks, claims, clusters, logs, preloading

log = logging.getLogger(__name__)

_MOST_LABELS = 32
_LABEL_KEY = re.compile(r"[A-Za-z0-9._/-]{1,253}")


class QueueFull(Exception):
    """Raised when the user has too many jobs waiting."""


class KeyReused(InputError):
    """Raised when an idempotency key is reused with a different request."""


class Submission(NamedTuple):
    """A request with its manifests scrubbed, apart from the fields that only the service knows."""

    request: dict[str, Any]
    inline: packing.PackedList
    """The request's own snapshot."""
    cluster: str | None
    labels: dict[str, str]
    callback_url: str | None

    @classmethod
    def of(cls, request: dict[str, Any]) -> "Submission":
        """The request's snapshot may be scrubbed and packed already."""
        request = dict(request)
        inline = clusters.packed_snapshot(request.pop("snapshot", None), kinds_of(request))
        name, labels, url = (request.pop(field, None) for field in ("cluster", "labels", "callbackUrl"))
        if name is not None and not isinstance(name, str):
            raise InputError("must be the name of a stored cluster", field="cluster")
        url = None if url is None else callbacks.checked_url(url)
        return cls(with_scrubbed_manifests(request), inline, name, _checked_labels(labels), url)

    @property
    def fingerprint(self) -> str:
        """A digest of the question, which its labels and its callback are no part of."""
        return _digest([self.cluster, self.inline.digest, self.request])

    def checked_job(self, owner: User | None, *, with_added_nodes: bool = True) -> Job:
        """Return its job, unsaved. Raise InputError for whatever can be found wrong without scheduling."""
        request, inline = self.request, self.inline
        job = Job(kind=request.get("kind", "apps"), owner=owner, cluster=self.cluster, callback_url=self.callback_url)
        if self.cluster is not None:
            cluster = clusters.get(self.cluster)
            job.snapshot_id, job.snapshot_at = cluster.snapshot_id, cluster.snapshot_at
            job.added_id = cluster.added_id if with_added_nodes else None
            job.overlay_id = inline.digest if inline.size else None
            overlay = {"snapshot": [*packing.unpack_manifests(inline.data)]} if inline.size else {}
            prepare(request | overlay, preloading.get(job.snapshot_id, job.added_id))
        elif inline.size:
            snapshot = preloading.get(inline)
            job.snapshot_id, job.snapshot_at = inline.digest, clusters.taken_at(snapshot)
            prepare(request, snapshot)
        else:
            prepare(request)
        job.format, job.packed_request = packing.FORMAT, packing.pack(with_scrubbed_schedulers(request))
        return job


def submit(
    request: dict[str, Any],
    *,
    owner: User | None = None,
    idempotency_key: str | None = None,
    with_added_nodes: bool = True,
    context: dict[str, Any] | None = None,
) -> Job:
    """Check a request, which may name a `cluster`, and queue it. Once this returns, the job cannot be lost.

    `context` is kept as `job.context`.
    """
    submission, key, fingerprint = Submission.of(request), None, ""
    if idempotency_key:
        key, fingerprint = _digest([owner and owner.pk, idempotency_key]), submission.fingerprint
        if submission.labels or submission.callback_url:
            fingerprint = _digest([fingerprint, submission.labels, submission.callback_url])
        if earlier := _earlier(key, fingerprint):
            return earlier
    if Job.objects.filter(status=Status.QUEUING, owner=owner).count() >= settings.MAX_QUEUED_JOBS:
        raise QueueFull(f"You have {settings.MAX_QUEUED_JOBS} jobs queuing, the most allowed. Let some finish first.")

    job = submission.checked_job(owner, with_added_nodes=with_added_nodes)
    job.idempotency_key, job.fingerprint, job.sent_at = key, fingerprint, Now()
    job.packed_context = packing.pack(context or {})
    try:
        with database.atomic():
            if submission.inline.size:
                Snapshot.keep(submission.inline)
            job.save(force_insert=True)
            JobLabel.attach(job, submission.labels)
    except IntegrityError:
        if earlier := _earlier(key, fingerprint):
            return earlier
        raise
    with logs.about(job.pk):
        log.info("queued: kind=%s cluster=%s user=%s", job.kind, job.cluster, owner)
        broker.send(job.pk)
    return job


def stop(job: Job, by: User | None = None) -> Job:
    """End the job without an answer. A job that has already ended stays as it is."""
    claims.end(job, {"status__in": UNFINISHED}, Status.STOPPED, error=f"Stopped by {by or 'request'}.")
    return Job.objects.get(pk=job.pk)


def delete(job: Job) -> None:
    """Delete the job and its report. A worker that is running it notices at its next heartbeat."""
    with database.atomic():
        # Takes the rows first, so that no report can arrive between the deletions.
        Job.objects.filter(Q(pk=job.pk) | Q(parent=job)).update(claim=None)
        Job.objects.filter(pk=job.pk).delete()


def question(job: Job, **changes: Any) -> PreparedQuestion:
    """Prepare the job's question on the snapshot it was submitted with.

    `changes` overrides fields such as `explain`.
    """
    request = job.request | changes
    if job.overlay is not None:
        request["snapshot"] = [*job.overlay.manifests()]
    return prepare(request, cache.get(job.snapshot_id, job.added_id) if job.snapshot_id else None)


def request_json(job: Job) -> Iterator[bytes]:
    """Return a request that `simulate` turns into the job's report, in chunks, since its snapshot can be a gigabyte."""
    snapshots = [snapshot.manifests() for snapshot in (job.snapshot, job.added, job.overlay) if snapshot is not None]
    return json_pieces(job.request, "snapshot", chain(*snapshots))


def with_scrubbed_manifests(request: dict[str, Any]) -> dict[str, Any]:
    """Return the request with its manifests scrubbed for storage."""
    request, kinds = dict(request), kinds_of(request)
    for field in ("snapshot", "apps"):
        if request.get(field) is not None:
            request[field] = clusters.scrubbed(request[field], field, kinds)
    if isinstance(groups := request.get("nodeGroups"), list):
        request["nodeGroups"] = [
            clusters.scrubbed_group(group, f"nodeGroups[{index}].template") for index, group in enumerate(groups)
        ]
    return request


def with_scrubbed_schedulers(request: dict[str, Any]) -> dict[str, Any]:
    """Return the request with its scheduler configurations scrubbed for storage. Validate them first."""
    if request.get("scheduler") is not None:
        request = request | {"scheduler": scrub_scheduler(read_scheduler(request["scheduler"]))}
    if schedulers := request.get("schedulers"):
        scrubbed = {label: scrub_scheduler(read_scheduler(choice)) for label, choice in schedulers.items()}
        request = request | {"schedulers": scrubbed}
    return request


def _digest(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def _checked_labels(given: Any) -> dict[str, str]:
    labels = decode({} if given is None else given, dict[str, str], field="labels")
    if len(labels) > _MOST_LABELS:
        raise InputError(f"has more than {_MOST_LABELS} entries.", field="labels")
    for key, value in labels.items():
        if not _LABEL_KEY.fullmatch(key):
            problem = f'the key "{shown(key)}" must be up to 253 letters, digits, "-", "_", "." and "/".'
            raise InputError(problem, field="labels")
        if len(value) > 253 or not value.isprintable():
            raise InputError("must be up to 253 printable characters.", field=f"labels.{key}")
    return labels


def _earlier(key: str | None, fingerprint: str) -> Job | None:
    earlier = Job.objects.filter(idempotency_key=key).first() if key else None
    if earlier and earlier.fingerprint != fingerprint:
        raise KeyReused(f"was used for another request, job {earlier.pk}. Send a new key.", field="Idempotency-Key")
    return earlier
