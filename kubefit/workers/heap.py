"""Makes and frees millions of objects without holding up the other threads of a process."""

import ctypes
import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

# A request gives up the GIL at each query and socket call, and then waits this long for a busy thread to yield it.
_SWITCH_SECONDS = 0.0002
_USUAL_SWITCH_SECONDS = sys.getswitchinterval()
_FREED_AT_ONCE = 500
_LARGE_CACHE_ENTRIES = 1000
_LruCache = type(lru_cache(len))

_lock = threading.Lock()
_busy_threads = 0


def tune_collector() -> None:
    """Make garbage collection rare, since jobs make many objects and few cycles. Call it once imports are done."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)


@contextmanager
def building() -> Iterator[None]:
    """Make objects that will live long. The collector would hold the GIL for seconds to walk them, so it never does."""
    with _busy():
        yield
        gc.freeze()


def free(objects: list[Any], *, collect: bool) -> None:
    """Empty the list a little at a time, and return what memory that frees to the operating system.

    `collect` also frees the cycles and cache entries that came with them. It takes seconds if as many objects remain.
    """
    with _busy():
        while objects:
            del objects[-_FREED_AT_ONCE:]
        if collect:
            gc.unfreeze()
            _clear_large_caches()
            gc.collect()
            gc.freeze()
    # glibc keeps the freed pages that lie below one in use.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _clear_large_caches() -> None:
    """Python frees memory a megabyte at a time, and the entries that a snapshot left in a cache lie all over it."""
    for item in gc.get_objects():
        if type(item) is _LruCache and (item.cache_info().maxsize or 0) >= _LARGE_CACHE_ENTRIES:
            item.cache_clear()


@contextmanager
def _busy() -> Iterator[None]:
    """Pause the collector and switch threads often. Both are process-wide, so the last thread to leave undoes them."""
    global _busy_threads
    with _lock:
        _busy_threads += 1
        gc.disable()
        sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        with _lock:
            _busy_threads -= 1
            if not _busy_threads:
                gc.enable()
                sys.setswitchinterval(_USUAL_SWITCH_SECONDS)
