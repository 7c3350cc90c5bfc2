"""Caches recently used snapshots in this process, since reading a large one takes seconds."""

import math
import threading
import time
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection

from kubefit.scheduling.errors import InputError
from kubefit.simulator.manifests import ManifestStream
from kubefit.simulator.schema.request import Request
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.snapshot import Snapshot
from kubefit.simulator.store import database, models
from kubefit.simulator.store.packing import PackedList
from kubefit.workers import heap

LARGE_BYTES = 4 << 20
_MOST_ENTRIES = 64
_UNUSED_SECONDS = 120
# An object may be stored as a few bytes of differences, and is this much larger as JSON.
_BYTES_AN_OBJECT = 1000


@dataclass
class _Entry:
    reading: threading.Lock = field(default_factory=threading.Lock)
    snapshot: Snapshot | None = None
    used_at: float = math.inf
    size: int = 0
    """Zero for a small snapshot."""
    with_added: tuple[str, Snapshot] | None = None
    """The digest of the simulated nodes that were last asked for, and the snapshot that has them too."""


_lock = threading.Lock()
_entries: OrderedDict[str, _Entry] = OrderedDict()


def get(snapshot: str | PackedList, added: str | PackedList | None = None) -> Snapshot:
    """Return a snapshot, with simulated nodes laid over it. Raise InputError if either is invalid.

    Each is the digest of a stored one, or a list that may not be stored yet.
    """
    with _lock:
        entry = _entries.setdefault(digest_of(snapshot), _Entry())
        _entries.move_to_end(digest_of(snapshot))
    if entry.snapshot is None:
        database.release_connection()
    # Requests that arrive together wait for one reading, and hold up nobody who wants another snapshot.
    with entry.reading:
        if entry.snapshot is None:
            try:
                entry.snapshot, entry.size = _read(snapshot)
            except BaseException:
                forget(digest_of(snapshot))
                raise
            _make_room(entry)
        entry.used_at = time.monotonic()
        if added is None:
            return entry.snapshot
        if entry.with_added is None or entry.with_added[0] != digest_of(added):
            entry.with_added = digest_of(added), entry.snapshot.with_nodes(_read(added)[0].catalog)
        return entry.with_added[1]


def holds(digest: str) -> bool:
    """Return True if this process has read the snapshot, or is reading it."""
    return digest in _entries


def forget(digest: str) -> None:
    """Free the memory of a snapshot that is unlikely to be asked for again."""
    with _lock:
        entry = _entries.pop(digest, None)
        was_last = not any(other.size for other in _entries.values())
    if entry and entry.size and entry.snapshot:
        objects = [*entry.snapshot.catalog.entries.values()]
        del entry
        heap.free(objects, collect=was_last)


def forget_unused(seconds: float = _UNUSED_SECONDS) -> None:
    """Forget the large snapshots that no cluster has, such as one that another process replaced, once they lie idle."""
    with _lock:
        idle = [key for key, entry in _entries.items() if entry.size and time.monotonic() - entry.used_at >= seconds]
    for digest in idle:
        if not models.Cluster.objects.filter(snapshot=digest).exists():
            forget(digest)


def tidy_forever() -> NoReturn:
    while True:
        time.sleep(_UNUSED_SECONDS / 4)
        with suppress(DatabaseError):  # Requests and the sweeper report an outage.
            forget_unused()
        connection.close()


def digest_of(snapshot: str | PackedList) -> str:
    return snapshot if isinstance(snapshot, str) else snapshot.digest


def counted_size(stored_bytes: int, objects: int) -> int:
    """Return what a large snapshot counts as against CACHE_MB."""
    return stored_bytes + _BYTES_AN_OBJECT * objects


def plain_question(snapshot: Snapshot) -> SimulationContext[Request]:
    """Return the context of a question that asks nothing. What it derives stays on the snapshot, for later ones."""
    return SimulationContext(Request("apps", snapshot=[], apps=[]), snapshot)


def _read(snapshot: str | PackedList) -> tuple[Snapshot, int]:
    row = models.Snapshot.objects.get(pk=snapshot) if isinstance(snapshot, str) else models.Snapshot.of(snapshot)
    database.release_connection()
    if row.size < LARGE_BYTES:
        return Snapshot.read(row.manifests(), scrubbed=True), 0
    with heap.building():
        opened = Snapshot.read(ManifestStream(row.manifests()), scrubbed=True)
        with suppress(InputError):  # The question that meets it will say so.
            plain_question(opened)
    return opened, counted_size(row.size, len(opened.catalog.entries))


def _make_room(newest: _Entry) -> None:
    """Evict the least recently used snapshots. The newest always stays, and a small one never evicts a large one."""
    with _lock:
        small = [key for key, entry in _entries.items() if entry.snapshot is not None and not entry.size]
        evicted = small[:-_MOST_ENTRIES]
        large = {key: entry.size for key, entry in _entries.items() if entry.size and entry is not newest}
    held = newest.size + sum(large.values())
    for key, size in large.items() if newest.size else ():
        if held > settings.CACHE_MB * 2**20:
            held -= size
            evicted.append(key)
    for key in evicted:
        forget(key)
