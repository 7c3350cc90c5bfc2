"""Changes jobs' statuses. Each change is one conditional UPDATE, so only one of two racing processes succeeds.

Leases are measured by the database's clock, which is the only one that all workers share.
"""

import logging
import os
import socket
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from django.conf import settings
from django.db.models import Expression, F
from django.db.models.functions import Now
from django.utils import timezone

from kubefit.simulator.store import database, packing, reports
from kubefit.simulator.store.models import Job, JobReport, Status, Tally
from kubefit.workers import broker, callbacks, check_runs, logs

log = logging.getLogger(__name__)

MOST_ATTEMPTS = 3
LONGER = 2**62
DURATION_BUCKETS_MS = (10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000, 100_000, 300_000, 1_000_000, LONGER)


def from_now(seconds: float) -> Expression:
    return Now() + timedelta(seconds=seconds)


def worker_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def claim(job_id: UUID) -> Job | None:
    """Claim a queuing job for this process. Return None if it is already claimed, has ended or was deleted."""
    token = uuid4()
    taken = Job.objects.filter(pk=job_id, status=Status.QUEUING).update(
        status=Status.PROCESSING,
        claim=token,
        lease_until=from_now(settings.LEASE_SECONDS),
        attempts=F("attempts") + 1,
        worker=worker_name(),
        started_at=timezone.now(),
    )
    return Job.objects.defer(None).filter(pk=job_id, claim=token).first() if taken else None


def renew(job: Job, done: int, total: int) -> bool:
    """Extend the lease and record progress. Return False if this worker has lost its claim on the job."""
    held = Job.objects.filter(pk=job.pk, claim=job.claim)
    return bool(held.update(lease_until=from_now(settings.LEASE_SECONDS), done=done, total=total))


def finish(job: Job, report: dict[str, Any], total: int) -> bool:
    """Store the report and the final status together, unless this worker has lost its claim on the job."""
    status = Status.SUCCEED if report["fits"] else Status.FAILED
    row = reports.to_row(job.pk, report)
    summary = packing.storable(report["summary"])
    return end(
        job, {"claim": job.claim}, status, row, verdict=report["verdict"], summary=summary, done=total, total=total
    )


def give_up(job: Job, error: str) -> bool:
    return end(job, {"claim": job.claim}, Status.STOPPED, error=packing.storable(error))


def hand_back(job: Job) -> bool:
    """Queue the job again without counting the attempt, since the job did not cause the interruption."""
    return _requeue(job, {"claim": job.claim}, attempts=job.attempts - 1)


def take_back(job: Job) -> bool:
    """Requeue a job whose lease has expired, or stop it after its last attempt. Do nothing if the lease was renewed."""
    expired = {"claim": job.claim, "lease_until__lt": Now()}
    if job.attempts >= MOST_ATTEMPTS:
        error = f"Its worker died or stalled {MOST_ATTEMPTS} times while running it, perhaps for want of memory."
        return end(job, expired, Status.STOPPED, error=error)
    return _requeue(job, expired)


def end(job: Job, condition: dict[str, Any], status: Status, report: JobReport | None = None, **fields: Any) -> bool:
    """End the job if its row meets `condition`, and return whether it did. Every job ends through this function."""
    now = timezone.now()
    seconds = (now - job.started_at).total_seconds() if job.started_at else 0.0
    with database.atomic():
        check = check_runs.locked(job.standing_check_id) if job.standing_check_id else None
        row = Job.objects.filter(pk=job.pk, **condition)
        if not row.update(status=status, finished_at=now, claim=None, lease_until=None, **fields):
            return False
        if report is not None:
            report.save(force_insert=True)
        if check or job.callback_url:
            ended = Job.objects.get(pk=job.pk)
            callbacks.announce_job(ended)
            if check:
                check_runs.record(check, ended)
        _count(job.kind, status, seconds)
    with logs.about(job.pk):
        log.info("%s after %.3f s%s", status, seconds, f": {fields['error']!r}" if "error" in fields else "")
    if check:  # Its cluster may have changed while it ran.
        check_runs.ask_due(name=check.name)
    return True


def _requeue(job: Job, condition: dict[str, Any], **fields: Any) -> bool:
    requeued = Job.objects.filter(pk=job.pk, **condition).update(
        status=Status.QUEUING, claim=None, lease_until=None, started_at=None, done=0, sent_at=Now(), **fields
    )
    if requeued:
        with logs.about(job.pk):
            log.warning("queued again: attempt %d on %s did not finish", job.attempts, job.worker)
            broker.send(job.pk, urgent=True)
    return bool(requeued)


def _count(kind: str, status: Status, seconds: float) -> None:
    bucket = {
        "kind": kind,
        "status": status,
        "within_ms": min(ms for ms in DURATION_BUCKETS_MS if seconds * 1000 <= ms),
    }
    while not Tally.objects.filter(**bucket).update(jobs=F("jobs") + 1, seconds=F("seconds") + seconds):
        Tally.objects.bulk_create([Tally(**bucket)], ignore_conflicts=True)
