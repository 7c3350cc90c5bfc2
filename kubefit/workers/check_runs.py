"""Queues the runs of standing checks, and records their verdicts.

A check has at most one unfinished run. While that waits, it is pointed at each newer snapshot. Whether a check is due
follows from its last run and its cluster alone, so the sweeper can make up for any process that died.
"""

import logging
from itertools import pairwise

from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from kubefit.simulator.store import database, packing
from kubefit.simulator.store.models import UNFINISHED, Check, Cluster, Job, JobLabel, Status
from kubefit.workers import broker, callbacks, logs

log = logging.getLogger(__name__)

KEPT_RUNS = KEPT_CHANGES = 10
"""Each run holds on to its snapshot, so only the last few are kept, and those on both sides of the last changes."""


def runs_of(check: Check) -> QuerySet[Job]:
    """Return the runs of a check's present question, newest first."""
    return Job.objects.filter(standing_check=check, fingerprint=check.fingerprint).order_by("-created_at")


def locked(name: str) -> Check | None:
    """Return the check, and lock it until the transaction ends. A check is always locked before its runs."""
    return Check.objects.select_for_update().filter(pk=name).first()


def ask_due(**filters: str) -> None:
    """Queue a run of each of these checks that has not been asked about its cluster as it now is."""
    for seen in Check.objects.filter(**filters).defer("packed_request"):
        if _is_due(seen):
            with database.atomic():
                job = _ask(check) if (check := locked(seen.name)) and _is_due(check) else None
            if job:
                with logs.about(job.pk):
                    log.info("queued: kind=%s cluster=%s check=%s", job.kind, job.cluster, seen.name)
                    broker.send(job.pk)


def record(check: Check, job: Job) -> None:
    """Give a locked check the verdict of its run that has ended."""
    if job.fingerprint == check.fingerprint and _cluster_of(check):
        _set_verdict(check, job.verdict, job.summary, job.error, job)
        _prune(check)


def _cluster_of(check: Check) -> Cluster | None:
    return Cluster.objects.defer("packed_overview").filter(pk=check.cluster).first()


def _no_cluster(check: Check) -> str:
    return f"There is no cluster named {check.cluster}."


def _is_due(check: Check) -> bool:
    last, cluster = runs_of(check).first(), _cluster_of(check)
    if last and last.status == Status.PROCESSING:
        return False
    if cluster is None or check.error == _no_cluster(check):
        return cluster is not None or check.error != _no_cluster(check)
    return last is None or (last.snapshot_id, last.added_id) != (cluster.snapshot_id, cluster.added_id)


def _ask(check: Check) -> Job | None:
    """Return the new run, unless one that waits has taken its place or there is nothing to ask about."""
    runs, cluster = runs_of(check), _cluster_of(check)
    if cluster is None:
        _set_verdict(check, None, None, _no_cluster(check), None)
        return None
    if check.error == _no_cluster(check):
        Check.objects.filter(pk=check.pk).update(error=None)
    state = {"snapshot_id": cluster.snapshot_id, "added_id": cluster.added_id, "snapshot_at": cluster.snapshot_at}
    if runs.filter(status=Status.QUEUING).update(**state) or runs.filter(status__in=UNFINISHED).exists():
        return None
    job = Job.objects.create(
        standing_check=check,
        kind=check.kind,
        owner_id=check.owner_id,
        cluster=check.cluster,
        overlay_id=check.overlay_id,
        fingerprint=check.fingerprint,
        sent_at=Now(),
        format=packing.FORMAT,
        packed_request=packing.pack(check.request),
        packed_context=packing.pack({}),
        **state,
    )
    JobLabel.attach(job, check.labels)
    return job


def _set_verdict(check: Check, verdict: str | None, summary: str | None, error: str | None, job: Job | None) -> None:
    previous, check.verdict, check.summary, check.error = check.verdict, verdict, summary, error
    if verdict != previous:
        check.changed_at = timezone.now()
        callbacks.announce_check(check, previous, job)
    check.save(update_fields=["verdict", "summary", "error", "changed_at"])


def _prune(check: Check) -> None:
    ended = list(runs_of(check).exclude(status__in=UNFINISHED).values_list("pk", "verdict"))
    changes = [pair for pair in pairwise(ended) if pair[0][1] != pair[1][1]][:KEPT_CHANGES]
    dropped = set(ended[KEPT_RUNS:]).difference(*changes)
    Job.objects.filter(pk__in=[job_id for job_id, _ in dropped]).delete()
