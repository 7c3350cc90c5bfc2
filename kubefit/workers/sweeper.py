"""Recovers jobs after crashes, and deletes old data. Every worker runs these steps, and each is safe to repeat."""

import logging
import time
from datetime import timedelta
from typing import NoReturn

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from kubefit.simulator.store import database
from kubefit.simulator.store.models import SNAPSHOT_FIELDS, UNFINISHED, FailedLogin, Job, Snapshot, Status, Worker
from kubefit.workers import broker, check_runs, claims, logs

log = logging.getLogger(__name__)

_BATCH = 500
# A message this young may simply be on its way.
_IN_FLIGHT_SECONDS = 2
_SNAPSHOT_GRACE = timedelta(minutes=10)


def run_forever() -> NoReturn:
    tidy_every = min(60.0, settings.RETENTION_DAYS * 86400 or 60.0)
    tidy_at = checks_at = 0.0
    while True:
        try:
            report_alive()
            take_back_expired()
            resend_lost()
            if time.monotonic() > checks_at:
                checks_at = time.monotonic() + settings.LEASE_SECONDS
                check_runs.ask_due()
            if time.monotonic() > tidy_at:
                tidy_at = time.monotonic() + tidy_every
                remove_old()
        except DatabaseError as error:
            log.warning("cannot sweep: %s", error)
            connection.close()
        except Exception:
            log.exception("the sweep failed")
        time.sleep(min(2.0, settings.LEASE_SECONDS / 4))


def report_alive() -> None:
    if not Worker.objects.filter(pk=claims.worker_name()).update(seen_at=Now()):
        # The thread that preloads may be doing the same.
        Worker.objects.bulk_create([Worker(name=claims.worker_name(), seen_at=Now())], ignore_conflicts=True)


def live_workers() -> QuerySet[Worker]:
    return Worker.objects.filter(seen_at__gt=claims.from_now(-settings.LEASE_SECONDS))


def take_back_expired() -> None:
    for job in Job.objects.filter(status=Status.PROCESSING, lease_until__lt=Now()):
        claims.take_back(job)


def resend_lost() -> None:
    """Resend as many queuing jobs as the broker lacks messages for.

    Any message lets a worker take the next job, so only their number matters. A slow backlog is never sent twice.
    """
    queuing = Job.objects.filter(status=Status.QUEUING)
    overdue = queuing.filter(sent_at__lt=claims.from_now(-_IN_FLIGHT_SECONDS))
    if not overdue.exists() or (depth := broker.depth()) is None:
        return
    missing = min(max(queuing.count() - depth, 0), _BATCH)
    for job_id in list(overdue.order_by("sent_at").values_list("pk", flat=True)[:missing]):
        if overdue.filter(pk=job_id).update(sent_at=Now()):
            with logs.about(job_id):
                log.info("sent again: the broker does not have it")
                if not broker.send(job_id, urgent=True):
                    return


def remove_old() -> None:
    now = timezone.now()
    grace = _SNAPSHOT_GRACE
    if settings.RETENTION_DAYS:
        retention = timedelta(days=min(settings.RETENTION_DAYS, 365_000))
        grace = min(grace, retention)
        old = Job.objects.filter(created_at__lt=now - retention, finished_at__lt=now - retention)
        old = old.filter(standing_check=None)  # A check drops its own runs, and needs its last however old.
        while batch := list(old.exclude(status__in=UNFINISHED).values_list("pk", flat=True)[:_BATCH]):
            with database.atomic():
                Job.objects.filter(pk__in=batch).delete()
            log.info("removed %d old jobs", len(batch))

    unused = Snapshot.objects.filter(used_at__lt=now - grace)
    for model, field in SNAPSHOT_FIELDS:
        unused = unused.exclude(Exists(model._default_manager.filter(**{field: OuterRef("pk")})))
    with database.atomic():
        unused.only("pk").delete()

    Worker.objects.filter(seen_at__lt=now - timedelta(days=1)).delete()
    FailedLogin.objects.filter(at__lt=now - timedelta(days=1)).delete()
    Session.objects.filter(expire_date__lt=now).delete()
