"""Caches recently used snapshots in this process, since reading a large one takes seconds."""

import gc
import threading
from collections import OrderedDict
from dataclasses import dataclass, field

from django.conf import settings

from simulator.snapshot import Snapshot
from simulator.store import database, models
from simulator.store.packing import PackedList

LARGE_BYTES = 4 << 20
_MOST_ENTRIES = 64


@dataclass
class _Entry:
    reading: threading.Lock = field(default_factory=threading.Lock)
    snapshot: Snapshot | None = None
    size: int = 0
    with_added: tuple[str, Snapshot] | None = None
    """The digest of the simulated nodes that were last asked for, and the snapshot that has them too."""


_lock = threading.Lock()
_entries: OrderedDict[str, _Entry] = OrderedDict()


def tune_collector() -> None:
    """Make garbage collection rare, since jobs make many objects and few cycles. Call it once imports are done."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)


def get(snapshot: str | PackedList, added: str | PackedList | None = None) -> Snapshot:
    """Return a snapshot, with simulated nodes laid over it. Raise InputError if either is invalid.

    Each is the digest of a stored one, or a list that may not be stored yet.
    """
    with _lock:
        entry = _entries.setdefault(_digest(snapshot), _Entry())
        _entries.move_to_end(_digest(snapshot))
    if entry.snapshot is None:
        database.release_connection()
    # Requests that arrive together wait for one reading, and hold up nobody who wants another snapshot.
    with entry.reading:
        if entry.snapshot is None:
            try:
                entry.snapshot, entry.size = _read(snapshot)
            except BaseException:
                forget(_digest(snapshot))
                raise
            _make_room(entry)
        if added is None:
            return entry.snapshot
        if entry.with_added is None or entry.with_added[0] != _digest(added):
            entry.with_added = _digest(added), Snapshot(entry.snapshot.catalog | _read(added)[0].catalog)
        return entry.with_added[1]


def holds(digest: str) -> bool:
    return digest in _entries


def forget(digest: str) -> None:
    """Free the memory of a snapshot that is unlikely to be asked for again."""
    with _lock:
        entry = _entries.pop(digest, None)
    if entry and entry.size >= LARGE_BYTES:
        del entry
        _collect()


def _digest(snapshot: str | PackedList) -> str:
    return snapshot if isinstance(snapshot, str) else snapshot.digest


def _read(snapshot: str | PackedList) -> tuple[Snapshot, int]:
    row = models.Snapshot.objects.get(pk=snapshot) if isinstance(snapshot, str) else models.Snapshot.of(snapshot)
    database.release_connection()
    # Millions of new objects, none of them garbage: the collector would only walk them again and again.
    gc.disable()
    try:
        opened = Snapshot.read(row.manifests(), scrubbed=True)
        if row.size >= LARGE_BYTES:
            gc.freeze()
        return opened, row.size
    finally:
        gc.enable()


def _make_room(newest: _Entry) -> None:
    """Evict the least recently used snapshots. The newest always stays, and a small one never evicts a large one."""
    with _lock:
        small = [key for key, entry in _entries.items() if entry.snapshot is not None and entry.size < LARGE_BYTES]
        for key in small[:-_MOST_ENTRIES]:
            del _entries[key]
        if newest.size < LARGE_BYTES:
            return
        large = [key for key, entry in _entries.items() if entry.size >= LARGE_BYTES and entry is not newest]
        held = newest.size + sum(_entries[key].size for key in large)
        dropped = False
        while large and held > settings.CACHE_MB * 2**20:
            held -= _entries.pop(large.pop(0)).size
            dropped = True
    if dropped:
        _collect()


def _collect() -> None:
    gc.unfreeze()
    gc.collect()
    gc.freeze()
