"""Starts Django, for every process that uses the store."""

import fcntl
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import connection, transaction

_MIGRATION_LOCK = 0x6B756265666974  # "kubefit"


def start() -> None:
    """Load the settings and the models, and create the data directory and the secret key if they are missing."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "kubefit.api.settings"
    try:
        settings.DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.environ.get("KUBEFIT_SECRET_KEY"):
            settings.SECRET_KEY = _kept_key(settings.SECRET_KEY_FILE)
    except OSError as error:
        # On Postgres and Redis the directory holds only the key, and a read-only container can do without.
        if connection.vendor == "sqlite" or not settings.REDIS:
            problem = f"must be a directory that can be written, and {settings.DATA_DIR} is not: {error.strerror}."
            raise ImproperlyConfigured(f"KUBEFIT_DATA_DIR {problem}") from None
    django.setup()


def find_temporary_directory() -> None:
    """Ensure a temporary directory for large uploads. On a read-only root filesystem, use the data directory."""
    try:
        tempfile.gettempdir()
    except FileNotFoundError:
        if not os.access(settings.DATA_DIR, os.W_OK):
            raise ImproperlyConfigured("KUBEFIT_DATA_DIR or TMPDIR must be a directory that can be written.") from None
        # The variable is for child processes, and for SQLite.
        tempfile.tempdir = os.environ["TMPDIR"] = str(settings.DATA_DIR)


def migrate() -> None:
    """Apply the database migrations. Processes that start together do so one at a time."""
    with _one_at_a_time():
        call_command("migrate", interactive=False, verbosity=0, skip_checks=True)


def _kept_key(path: Path) -> str:
    if not path.exists():
        # Linking a finished file into place means that racing processes all read the same, whole key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(secrets.token_urlsafe(50), file=draft, flush=True)
            os.link(draft.name, path)
    return path.read_text().strip()


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with open(settings.DATA_DIR / "migrate.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield
        return
    # A session's lock would stay behind on one of PgBouncer's connections. This one ends with the transaction.
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_MIGRATION_LOCK])
        yield
