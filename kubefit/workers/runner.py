"""Runs one job, while a second thread renews its lease and enforces its time and memory limits."""

import logging
import math
import os
import threading
import time
from collections.abc import Callable
from uuid import UUID

import psutil
from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection

from kubefit.scheduling.errors import InputError
from kubefit.simulator.store.database import is_disk_full
from kubefit.simulator.store.models import Job, Status
from kubefit.simulator.store.packing import UnknownFormat
from kubefit.workers import broker, cache, claims, fairness, jobs, logs, preloading

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.05
_BEAT_SECONDS = 0.3
# How long a job that was told to stop may stay inside a call that reports no progress.
_PATIENCE_SECONDS = 3.0
_MOST_PASSES = 4
_PASS_SECONDS = 0.5

_hand_back_at = math.inf


class _Interrupted(BaseException):
    """Aborts a job whose claim this worker has lost. It is not an Exception, so `except Exception` cannot catch it."""


def shut_down() -> None:
    """Give the running job SHUTDOWN_SECONDS to finish, after which it is queued again."""
    global _hand_back_at
    _hand_back_at = min(_hand_back_at, time.monotonic() + settings.SHUTDOWN_SECONDS)


def run_next(passes: int = 0) -> None:
    """Run the job whose turn it is, which need not be the one that the message was sent for."""
    try:
        connection.close_if_unusable_or_obsolete()
        while (job_id := fairness.next_job()) and not run(job_id, passes):
            pass
    except DatabaseError as error:
        log.warning("the database is out of reach, so the job is left to the sweeper: %s", error)
        connection.close()


def run(job_id: UUID, passes: int = 0) -> bool:
    """Run the job, or pass the message on to another worker. Return False if another worker has claimed the job."""
    with logs.about(job_id):
        if (
            passes < _MOST_PASSES
            and _is_ready_elsewhere(job_id)
            and broker.send(job_id, urgent=True, passes=passes + 1)
        ):
            _wait_until_claimed(job_id)
            return True
        if job := claims.claim(job_id):
            log.info("started: attempt %d", job.attempts)
            _attempt(job)
        return job is not None


def _is_ready_elsewhere(job_id: UUID) -> bool:
    """Return True if an idle worker has cached this job's large snapshot, which this one would take seconds to read."""
    large = Job.objects.filter(pk=job_id, status=Status.QUEUING, snapshot__size__gte=cache.LARGE_BYTES)
    digest = large.values_list("snapshot", flat=True).first()
    if digest is None or cache.holds(digest):
        return False
    busy = Job.objects.filter(status=Status.PROCESSING).values("worker")
    return preloading.other_holders(digest).exclude(name__in=busy).exists()


def _wait_until_claimed(job_id: UUID) -> None:
    """Stay busy for a moment after passing a job on, or Celery may hand the message straight back to this worker."""
    deadline = time.monotonic() + _PASS_SECONDS
    while time.monotonic() < deadline and Job.objects.filter(pk=job_id, status=Status.QUEUING).exists():
        time.sleep(_LOOK_SECONDS)


def _attempt(job: Job) -> None:
    watchdog = _Watchdog(job)
    watchdog.start()
    try:
        report = jobs.question(job).answer(watchdog.progress)
        # A short job ends before it has reported any progress.
        total = watchdog.total or len(report["placements"]) or 1
        _persist(lambda: claims.finish(job, report, total))
    except _Interrupted:
        log.info("let go")
    except (InputError, UnknownFormat) as error:
        reason = str(error)
        _persist(lambda: claims.give_up(job, reason))
    except MemoryError:
        _persist(lambda: claims.give_up(job, "Its worker ran out of memory."))
    except DatabaseError:
        raise
    except Exception as error:
        # The same request always runs the same way, so another attempt would only repeat the fault.
        log.exception("crashed")
        reason = f"A fault in kubefit ({type(error).__name__}). The worker's log has the details, under this job's id."
        _persist(lambda: claims.give_up(job, reason))
    finally:
        watchdog.job_over.set()
        watchdog.join()


def _persist(write: Callable[[], bool]) -> None:
    """Retry `write` while the database restarts or the disk is full, so that the job's result is not lost."""
    deadline = time.monotonic() + 4 * settings.LEASE_SECONDS
    while True:
        try:
            if not write():
                log.info("its result is dropped: the job was stopped, deleted or given to another worker")
            return
        except DatabaseError as error:
            # Another attempt would meet the same full disk, and the third would end the job.
            if time.monotonic() > min(math.inf if is_disk_full(error) else deadline, _hand_back_at):
                raise
            connection.close()
            time.sleep(0.5)


class _Watchdog(threading.Thread):
    def __init__(self, job: Job) -> None:
        super().__init__(name="watchdog", daemon=True)
        self.job = job
        self.job_over = threading.Event()
        self.done = self.total = 0
        self._let_go = False

    def progress(self, done: int, total: int) -> None:
        if self._let_go:
            raise _Interrupted
        self.done, self.total = int(done), int(total)

    def run(self) -> None:
        with logs.about(self.job.pk):
            try:
                patience = self._watch()
            finally:
                connection.close()
            self._let_go = True
            if not self.job_over.wait(patience):
                log.warning("ending this process to be rid of the job")
                os._exit(1)

    def _watch(self) -> float:
        """Wait until the job ends or must be aborted. Return the seconds it gets to stop before the process exits."""
        started = beaten = time.monotonic()
        while not self.job_over.wait(_LOOK_SECONDS):
            now = time.monotonic()
            try:
                if psutil.Process().memory_info().rss > settings.JOB_MEMORY_MB * 2**20:
                    limit = f"{settings.JOB_MEMORY_MB} MiB (KUBEFIT_JOB_MEMORY_MB)"
                    claims.give_up(self.job, f"It ran past the memory limit of {limit}.")
                    return 0.2
                if now - started > settings.JOB_SECONDS:
                    limit = f"{settings.JOB_SECONDS:g} seconds (KUBEFIT_JOB_SECONDS)"
                    claims.give_up(self.job, f"It ran past the time limit of {limit}.")
                    break
                if now > _hand_back_at:
                    claims.hand_back(self.job)
                    break
                if now - beaten > _BEAT_SECONDS:
                    beaten = now
                    if not claims.renew(self.job, self.done, self.total):
                        break
            except DatabaseError as error:
                log.warning("cannot renew the lease: %s", error)
                connection.close()
                if now > _hand_back_at:
                    break
                self.job_over.wait(1)
        return _PATIENCE_SECONDS
