"""Reads large snapshots ahead of their first job, so that it finds them ready in the web process and in a worker.

That is done when one is uploaded or first asked for, and for the stored clusters when a process starts.
"""

import logging
import queue
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import psutil
from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from kubefit.scheduling.errors import InputError
from kubefit.simulator.snapshot import Snapshot
from kubefit.simulator.store import models
from kubefit.simulator.store.packing import PackedList, UnknownFormat
from kubefit.workers import broker, cache, claims, heap, sweeper

log = logging.getLogger(__name__)

_MEMORY_A_STORED_BYTE = 6

_started_at = time.monotonic()
_asked: queue.SimpleQueue[tuple[str, str | None]] = queue.SimpleQueue()


def get(snapshot: str | PackedList, added: str | None = None, *, replaces: str | None = None) -> Snapshot:
    """Return the snapshot from this process's cache. If it is large and has to be read, ask a worker to read it too.

    It is stored before it is checked, for the worker's sake. The sweeper removes one that turns out to be invalid.
    """
    digest = cache.digest_of(snapshot)
    if not cache.holds(digest) and _is_large(snapshot) and sweeper.live_workers().exists():
        if isinstance(snapshot, PackedList):
            models.Snapshot.keep(snapshot)
        broker.send_preload(digest, replaces)
    return cache.get(snapshot, added)


def other_holders(digest: str) -> QuerySet[models.Worker]:
    """Return the other live workers that have preloaded this snapshot, or run a job on it."""
    jobs = models.Job.objects.filter(snapshot=digest, worker=OuterRef("name"))
    # After a restart, the workers that have just ended still count as live until their lease runs out.
    live = sweeper.live_workers().filter(seen_at__gte=claims.from_now(_started_at - time.monotonic()))
    return live.exclude(name=claims.worker_name()).filter(Q(preloaded=digest) | Exists(jobs))


def accept(digest: str, replaces: str | None = None) -> None:
    """Take on a snapshot, unless another worker has it. It is read in the background, so jobs go on meanwhile."""
    try:
        connection.close_if_unusable_or_obsolete()
        if not other_holders(digest).exists():
            _announce(digest)
            _asked.put((digest, replaces))
    except DatabaseError as error:
        log.warning("the database is out of reach, so a snapshot is left for its first job to read: %s", error)
        connection.close()


def open_stored() -> None:
    """Read the stored clusters as a web process needs them, which is only to check requests."""
    for digest, added in _stored():
        with _logging_failure(digest):
            cache.get(digest, added)
            log.info("snapshot %.12s is open", digest)
    connection.close()


def run_forever(*, with_stored: bool) -> NoReturn:
    if with_stored:
        load_stored()
    while True:
        connection.close()
        load_next()


def load_stored() -> None:
    """Read the stored clusters as a worker needs them."""
    for digest, added in _stored():
        with _logging_failure(digest):
            _announce(digest)
            _load(digest, added)


def load_next() -> None:
    """Wait for a snapshot to be accepted, and read it. A watched cluster may be sent faster, so only the last is."""
    digest, replaces = _asked.get()
    if replaces:
        cache.forget(replaces)
    if _asked.empty():
        with _logging_failure(digest):
            _load(digest)


def _stored() -> Iterator[tuple[str, str | None]]:
    """Yield the snapshot and the simulated nodes of the latest large clusters that fit in the cache together."""
    large = models.Cluster.objects.filter(snapshot__size__gte=cache.LARGE_BYTES).annotate(size=F("snapshot__size"))
    room = settings.CACHE_MB * 2**20
    try:
        for cluster in large.order_by("-updated_at"):
            size = cache.counted_size(cluster.size, sum(cluster.overview["objects"].values()))
            # One that has been replaced while the others were read is left alone.
            if size <= room and large.filter(snapshot=cluster.snapshot_id).exists():
                room -= size
                yield cluster.snapshot_id, cluster.added_id
    except (DatabaseError, UnknownFormat) as error:
        log.warning("the stored clusters are left for their first jobs to read: %s", error)


def _announce(digest: str) -> None:
    sweeper.report_alive()
    models.Worker.objects.filter(pk=claims.worker_name()).update(preloaded=digest)


def _load(digest: str, added: str | None = None) -> None:
    if not _has_room_for(digest):
        log.info("snapshot %.12s is too large to preload within KUBEFIT_JOB_MEMORY_MB", digest)
        return
    snapshot = cache.get(digest, added)
    with heap.building():
        cache.plain_question(snapshot).load()
    log.info("snapshot %.12s is preloaded", digest)


@contextmanager
def _logging_failure(digest: str) -> Iterator[None]:
    try:
        yield
    except (InputError, DatabaseError, models.Snapshot.DoesNotExist) as error:
        log.debug("snapshot %.12s is not preloaded: %s", digest, error)
    except Exception:
        log.exception("snapshot %.12s is not preloaded", digest)


def _has_room_for(digest: str) -> bool:
    """Return False if reading the snapshot could take this process past its limit, and so end somebody else's job."""
    size = models.Snapshot.objects.values_list("size", flat=True).get(pk=digest)
    needed = psutil.Process().memory_info().rss + _MEMORY_A_STORED_BYTE * size
    return bool(needed < broker.app.conf.worker_max_memory_per_child * 1024)


def _is_large(snapshot: str | PackedList) -> bool:
    if isinstance(snapshot, PackedList):
        return snapshot.size >= cache.LARGE_BYTES
    return models.Snapshot.objects.filter(pk=snapshot, size__gte=cache.LARGE_BYTES).exists()
