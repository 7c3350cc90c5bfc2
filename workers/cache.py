"""Caches recently used snapshots in this process, since reading a large one takes seconds."""

import gc
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import msgspec
from django.conf import settings

from simulator.manifests import Manifest
from simulator.snapshot import Snapshot
from simulator.store import database, models

Digests = tuple[str, ...]

LARGE_BYTES = 4 << 20
_MOST_ENTRIES = 64


@dataclass
class _Entry:
    reading: threading.Lock = field(default_factory=threading.Lock)
    snapshot: Snapshot | None = None
    size: int = 0


_lock = threading.Lock()
_entries: OrderedDict[Digests, _Entry] = OrderedDict()


def tune_collector() -> None:
    """Make garbage collection rare, since jobs make many objects and few cycles. Call it once imports are done."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)


def stored(digests: Digests) -> Snapshot:
    """Return the merge of these stored snapshots, in which later ones override earlier ones."""

    def fetch() -> tuple[Iterable[Manifest], int]:
        rows = [models.Snapshot.objects.get(pk=digest) for digest in digests]
        # One at a time: held all at once as dicts, they would take several times the memory of the result.
        return (msgspec.json.decode(line) for row in rows for line in row.lines()), sum(row.size for row in rows)

    return _get(digests, fetch)


def given(digests: Digests, manifests: list[Manifest], size: int) -> Snapshot:
    """Return the snapshot for manifests that are in memory and may not be stored yet. Raise InputError if invalid."""
    return _get(digests, lambda: (manifests, size))


def holds(digests: Digests) -> bool:
    return digests in _entries


def _get(digests: Digests, fetch: Callable[[], tuple[Iterable[Manifest], int]]) -> Snapshot:
    with _lock:
        entry = _entries.setdefault(digests, _Entry())
        _entries.move_to_end(digests)
    if entry.snapshot is None:
        database.release_connection()
    # Requests that arrive together wait for one reading, and hold up nobody who wants another snapshot.
    with entry.reading:
        if entry.snapshot is None:
            try:
                entry.snapshot, entry.size = _read(fetch)
            except BaseException:
                with _lock:
                    _entries.pop(digests, None)
                raise
            _make_room(entry)
        return entry.snapshot


def _read(fetch: Callable[[], tuple[Iterable[Manifest], int]]) -> tuple[Snapshot, int]:
    # Millions of new objects, none of them garbage: the collector would only walk them again and again.
    gc.disable()
    try:
        manifests, size = fetch()
        database.release_connection()
        snapshot = Snapshot.read(manifests, scrubbed=True)
        if size >= LARGE_BYTES:
            gc.freeze()
        return snapshot, size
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
        gc.unfreeze()
        gc.collect()
        gc.freeze()
