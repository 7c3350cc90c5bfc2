"""Makes Python's cycle collector run less often.

By default it walks every live object again and again while a large cluster is built, which took a fifth of the time.
"""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_ALLOCATIONS_BETWEEN_COLLECTIONS = 1_000_000

_lock = threading.Lock()
_saved: list[tuple[int, int, int]] = []


@contextmanager
def rare_collections() -> Iterator[None]:
    """Raise the collector's threshold. It is process-wide, so the last thread to leave restores the original."""
    with _lock:
        _saved.append(_saved[0] if _saved else gc.get_threshold())
        gc.set_threshold(max(_ALLOCATIONS_BETWEEN_COLLECTIONS, _saved[0][0]) if _saved[0][0] else 0)
    try:
        yield
    finally:
        with _lock:
            original = _saved.pop()
            if not _saved:
                gc.set_threshold(*original)
