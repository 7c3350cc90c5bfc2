"""Provides transactions and connections that are safe on SQLite, Postgres, and PgBouncer in any pool mode."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction

_SQLITE_FULL = ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE")


@contextmanager
def atomic() -> Iterator[None]:
    """Open a transaction that Postgres ends if this process freezes, so that it cannot keep a job's row locked."""
    with transaction.atomic():
        if connection.vendor == "postgresql":
            # PgBouncer refuses this as a startup option, and would pass a session's setting on to other clients.
            with connection.cursor() as cursor:
                cursor.execute("SET LOCAL idle_in_transaction_session_timeout = '20s'")
        yield


def release_connection() -> None:
    """Give this thread's connection back to the web server's pool, before waiting for a client or doing long work."""
    if "pool" in connection.settings_dict["OPTIONS"] and not connection.in_atomic_block:
        connection.close()


def is_disk_full(error: BaseException) -> bool:
    """Return True if the error means that a file or the database could not be written because a disk is full."""
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    cause = error.__cause__
    return getattr(cause, "sqlstate", None) == "53100" or getattr(cause, "sqlite_errorname", None) in _SQLITE_FULL
