"""Remembers results by the content of an argument, since a workload's revisions repeat nearly all of its template."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any

from msgspec.msgpack import encode

_MOST_RESULTS = 256
_LONGEST_VALUE_BYTES = 2**15


def remembering(function: Callable[..., Any]) -> Callable[..., Any]:
    """Cache a pure function whose first argument is plain data. Callers share its results, so they must change none."""
    results: dict[Hashable, Any] = {}

    @wraps(function)
    def remembered(value: Any, *others: Hashable) -> Any:
        try:
            # Unlike ==, the bytes tell true from 1.
            key = encode(value), others
        except (TypeError, OverflowError, UnicodeEncodeError):
            return function(value, *others)
        if (result := results.get(key)) is None:
            result = function(value, *others)
            if len(results) >= _MOST_RESULTS:
                results.clear()
            if len(key[0]) <= _LONGEST_VALUE_BYTES:
                results[key] = result
        return result

    return remembered
