"""How large an input may be. ``KUBEFIT_MAX_NODES`` overrides ``MAX_NODES``, and so on for each."""

import os

from kubefit.scheduling.errors import LimitExceeded


def _limit(name: str, default: int) -> int:
    text = os.environ.get(f"KUBEFIT_{name}", "").strip()
    if not text:
        return default
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(f'KUBEFIT_{name} must be a whole number above zero, not "{text}".')
    return int(text)


MAX_BODY_BYTES = _limit("MAX_BODY_BYTES", 16 * 2**30)
"""A request or a file, once unpacked. kubectl prints about 5 GiB for 5,000 nodes, and 9 with `managedFields`."""

MAX_HELD_BYTES = _limit("MAX_HELD_BYTES", _limit("MAX_BODY_BYTES", 2**30))
"""Text that cannot be read an object at a time, and so is held in memory whole."""

MAX_ARCHIVE_BYTES = _limit("MAX_ARCHIVE_BYTES", 8 * MAX_BODY_BYTES)
"""All the files of an archive, once unpacked, with the logs that are skipped."""

MAX_ARCHIVE_FILES = _limit("MAX_ARCHIVE_FILES", 200_000)
"""Entries in one archive."""

MAX_DEPTH = _limit("MAX_DEPTH", 100)
"""Levels of lists and mappings in one document."""

MAX_ALIAS_RATIO = _limit("MAX_ALIAS_RATIO", 100)
"""How many times its own length a YAML text may grow by when its aliases are written out."""

MAX_NODES = _limit("MAX_NODES", 20_000)
"""Nodes in one question, added ones included."""

MAX_PODS = _limit("MAX_PODS", 1_000_000)
"""Pods in one question, and so also the replicas of one workload."""

MAX_TRIALS = _limit("MAX_TRIALS", 1_000)
"""Repeats of one question."""


def named(name: str, unit: str = "") -> str:
    """Return words such as "the limit of 100 levels (KUBEFIT_MAX_DEPTH)", which tell a user what to raise."""
    return f"the limit of {globals()[name]:,} {unit}".rstrip() + f" (KUBEFIT_{name})"


def check_size(size: int) -> None:
    """Refuse a request or a file of this many bytes if it is over the limit."""
    if size > MAX_BODY_BYTES:
        raise LimitExceeded(f"is larger than {named('MAX_BODY_BYTES', 'bytes')}.")


def check_held(size: int) -> None:
    """Refuse to hold this many bytes of one text in memory if that is over a limit."""
    check_size(size)
    if size > MAX_HELD_BYTES:
        raise LimitExceeded(
            f"cannot be read an object at a time, and is larger than {named('MAX_HELD_BYTES', 'bytes for such text')}."
        )


def too_deep(source: str | None = None) -> LimitExceeded:
    return LimitExceeded(f"is nested deeper than {named('MAX_DEPTH', 'levels')}.", object=source)
