"""Makes and frees millions of objects without holding up the other threads of a process."""

import ctypes
import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# A request gives up the GIL at each query and socket call, and then waits this long for a busy thread to yield it.
_SWITCH_SECONDS = 0.0002
_USUAL_SWITCH_SECONDS = sys.getswitchinterval()
_FREED_AT_ONCE = 500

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

    `collect` also looks for the cycles that were frozen with them. It takes seconds if as many objects remain.
    """
    with _busy():
        while objects:
            del objects[-_FREED_AT_ONCE:]
        if collect:
            gc.unfreeze()
            gc.collect()
            gc.freeze()
    # glibc keeps the freed pages that lie below one in use.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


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
