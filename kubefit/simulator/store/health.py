"""Checks whether the store can take a job. A database that answers may still be read-only or full."""

import shutil
import tempfile
import time
from contextlib import suppress

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import ProgrammingError, connection, transaction

from kubefit.simulator.store.models import Worker

_LEAST_FREE_BYTES = 4 << 20
_SECONDS_BETWEEN_WRITES = 1.0
_written_at = -_SECONDS_BETWEEN_WRITES


def database_is_writable() -> bool:
    try:
        if connection.vendor == "sqlite":
            Worker.objects.exists()  # A write would wait for the one lock, behind any large PUT.
        else:
            Worker.objects.filter(pk="").update(name="")  # It changes nothing, but a replica refuses it.
            _write_a_page()
    except DatabaseError:
        return False
    return True


def disks_have_room() -> bool:
    """Return True if this machine has disk space for uploads and, on SQLite, for the database files."""
    folders = [tempfile.gettempdir(), *([str(settings.DATA_DIR)] if connection.vendor == "sqlite" else [])]
    return all(shutil.disk_usage(folder).free >= _LEAST_FREE_BYTES for folder in folders)


def _write_a_page() -> None:
    """Create a temporary table, since Postgres does not report free space. Anyone may probe, so limit the rate."""
    global _written_at
    if time.monotonic() - _written_at >= _SECONDS_BETWEEN_WRITES:
        # A role may lack the TEMPORARY privilege, which says nothing about the disk.
        with suppress(ProgrammingError), transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("CREATE TEMPORARY TABLE readiness ON COMMIT DROP AS SELECT 1")
        _written_at = time.monotonic()
