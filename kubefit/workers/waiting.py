"""Waiting for a job to end. However many wait, one thread asks the database, and the others hold no connection."""

import logging
import threading
import time
from dataclasses import dataclass, field
from uuid import UUID

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection

from kubefit.simulator.store.models import UNFINISHED, Job

log = logging.getLogger(__name__)

_QUICKEST, _SLOWEST = 0.008, 0.1


@dataclass(eq=False)
class _Waiter:
    job_id: UUID
    user_id: int | None
    hung_up: threading.Event | None
    since: float = field(default_factory=time.monotonic)
    woken: threading.Event = field(default_factory=threading.Event)


_lock = threading.Lock()
_waiters: set[_Waiter] = set()
_arrived = threading.Event()
_watching = False
_closing = False


def wait(job: Job, seconds: float, hung_up: threading.Event | None = None, *, user_id: int | None) -> Job:
    """The job once it has ended, or as it is when the time is up. Raises Job.DoesNotExist if it is deleted.

    It returns at once if there is no place for this user, and gives up its place as soon as `hung_up` says that its
    client has gone.
    """
    global _watching
    if job.finished or seconds <= 0:
        return job
    waiter = _Waiter(job.pk, user_id, hung_up)
    with _lock:
        if _closing or not _has_place(user_id):
            return job
        _waiters.add(waiter)
        _arrived.set()
        if not _watching:
            threading.Thread(target=_watch, name="waiting", daemon=True).start()
            _watching = True
    try:
        connection.close()
        waiter.woken.wait(seconds)
    finally:
        with _lock:
            _waiters.discard(waiter)
    try:
        return Job.objects.get(pk=job.pk)
    except DatabaseError:
        return job  # It was accepted, and its client must still learn its id.


def release_all() -> None:
    """Ends every wait, now and from now on, because the server is shutting down."""
    global _closing
    _closing = True


def _has_place(user_id: int | None) -> bool:
    if len(_waiters) >= settings.MAX_WAITERS:
        return False
    if user_id is None and settings.ANONYMOUS_ACCESS in ("local", "all"):
        return True  # Nobody needs to log in here, so these clients are all the users that there are.
    return bool(sum(waiter.user_id == user_id for waiter in _waiters) < settings.MAX_WAITERS_PER_USER)


def _watch() -> None:
    global _watching
    pause = _QUICKEST
    while True:
        time.sleep(_QUICKEST)
        _arrived.wait(pause - _QUICKEST)  # A newcomer must not sit out the long pause of those who have waited long.
        with _lock:
            _arrived.clear()
            waiters = list(_waiters)
            if not waiters:
                _watching = False
                break
        pending = set() if _closing else _unfinished({waiter.job_id for waiter in waiters})
        for waiter in waiters:
            if waiter.job_id not in pending or (waiter.hung_up and waiter.hung_up.is_set()):
                waiter.woken.set()
        # A short job is noticed at once, and a long one costs few queries.
        youngest = time.monotonic() - max(waiter.since for waiter in waiters)
        pause = min(max(_QUICKEST, youngest / 10, len(pending) / 2000), _SLOWEST)
    connection.close()


def _unfinished(ids: set[UUID]) -> set[UUID]:
    try:
        return set(Job.objects.filter(pk__in=ids, status__in=UNFINISHED).values_list("pk", flat=True))
    except DatabaseError as error:
        log.debug("cannot look at the jobs: %s", error)
        connection.close()
        return ids
