"""The Celery app. The database is the truth: a message only wakes a worker, and may be lost or repeated."""

import logging
import os
import ssl
import threading
import time
import zlib
from typing import Any
from uuid import UUID

from celery import Celery
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from kombu.exceptions import ChannelError

log = logging.getLogger(__name__)

TASK = "kubefit.run"
PRELOAD_TASK = "kubefit.preload"

_database = settings.DATABASES["default"]["NAME"]
# Named after the database, so that two installations can share a Redis. SQLite's is a path.
QUEUE = f"kubefit.{_database if isinstance(_database, str) else zlib.crc32(bytes(_database))}"

# Celery would let these replace our broker, or add a result backend. They belong to some other program.
_FOREIGN_SETTINGS = "BROKER_URL BROKER_READ_URL BROKER_WRITE_URL RESULT_BACKEND CONFIG_MODULE LOADER"
for _name in _FOREIGN_SETTINGS.split():
    if os.environ.pop(f"CELERY_{_name}", None):
        log.warning("CELERY_%s is ignored. kubefit's broker is set by REDIS_URL alone.", _name)

_URGENT, _NORMAL = 0, 3
_PAUSE_AFTER_FAILURE = 2.0
_STATE_LASTS_SECONDS = 1.0
_STATE_PATIENCE_SECONDS = 0.25


def _transport() -> dict[str, Any]:
    if not settings.REDIS:
        return {
            "broker_url": "memory://embedded",  # Only the host is used, to name the broker in logs.
            "broker_transport": "kubefit.workers.embedded:Transport",
            "broker_transport_options": {"path": str(settings.DATA_DIR / "broker.sqlite3"), "max_retries": 0},
        }
    return {
        "broker_url": settings.REDIS.url,
        "broker_use_ssl": settings.REDIS.tls,
        "broker_transport_options": {
            "socket_timeout": 2,
            "socket_connect_timeout": 2,
            **settings.REDIS.timeouts,
            "max_retries": 0,
            # Acknowledging would take a call to Redis, and each that failed would cost the worker one of its
            # places for good. Redelivery is the sweeper's work anyway.
            "ack_emulation": False,
        },
    }


# The Django fixup would close the database connection after every job.
app = Celery("kubefit", fixups=[], include=["kubefit.workers.process"])
app.conf.update(
    **_transport(),
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    task_default_queue=QUEUE,
    task_acks_late=True,  # Or a short job is prefetched behind a long one while another worker is idle.
    task_ignore_result=True,
    task_publish_retry=False,
    task_reject_on_worker_lost=False,  # The sweeper does this, and counts the attempts.
    task_time_limit=settings.JOB_SECONDS + 30,  # For a child too stuck to run the job's own watchdog.
    worker_prefetch_multiplier=1,
    worker_enable_prefetch_count_reduction=False,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    worker_enable_remote_control=False,
    worker_proc_alive_timeout=60,
    # Cached snapshots count against the next job's memory, so a child that is nearly full starts afresh.
    worker_max_memory_per_child=settings.JOB_MEMORY_MB * 1024 * 3 // 4,
)
if settings.WORKER_START_METHOD != "default":
    app.conf.worker_pool_start_method = settings.WORKER_START_METHOD

_failed_at = -_PAUSE_AFTER_FAILURE


def send(job_id: UUID, *, urgent: bool = False, passes: int = 0) -> bool:
    """Wakes a worker because of this job, if the broker is there. If not, the sweeper will."""
    return _send(TASK, (str(job_id), passes), _URGENT if urgent else _NORMAL)


def send_preload(digest: str, replaces: str | None) -> None:
    """Ask a worker to read a snapshot. If the message is lost, the first job reads it."""
    _send(PRELOAD_TASK, (digest, replaces), _URGENT)


def _send(task: str, arguments: tuple[Any, ...], priority: int) -> bool:
    global _failed_at
    if time.monotonic() - _failed_at < _PAUSE_AFTER_FAILURE:
        return False  # Each try at a frozen broker would cost its client two seconds.
    try:
        app.send_task(task, arguments, priority=priority, ignore_result=True)
    except Exception as error:
        _failed_at = time.monotonic()
        log.warning("the broker is out of reach, so jobs wait in the database: %s", error)
        return False
    return True


def check() -> None:
    """Raises ImproperlyConfigured for a Redis that can never work. One that is merely down may come up later."""
    if not settings.REDIS:
        return
    import redis

    url, tls = settings.REDIS.url, settings.REDIS.tls
    url = url.replace("redis", "rediss", 1) if tls else url
    try:
        with redis.Redis.from_url(url, socket_timeout=2, socket_connect_timeout=2, **tls) as client:
            server: Any = client.info("server")
    except redis.AuthenticationError:
        raise ImproperlyConfigured("REDIS_URL must hold a user name and password that Redis accepts.") from None
    except redis.RedisError as error:
        if isinstance(error.__context__, ssl.SSLCertVerificationError):
            problem = f"must name a server whose certificate can be verified: {error.__context__.verify_message}."
            raise ImproperlyConfigured(f"REDIS_URL {problem} Name its CA with ?ssl_ca_certs=FILE.") from None
        if "cluster mode" in str(error):
            server = {"redis_mode": "cluster"}
        elif "DB index" in str(error):
            raise ImproperlyConfigured("REDIS_URL must end in the number of a database that Redis has.") from None
        else:
            log.warning("the Redis of REDIS_URL cannot be checked: %s", error)
            return
    if (mode := server.get("redis_mode") or server.get("server_mode")) in ("cluster", "sentinel"):
        raise ImproperlyConfigured(f"REDIS_URL must name a standalone Redis, and this one is in {mode} mode.")


def depth() -> int | None:
    """How many messages are waiting, or None if the broker is out of reach."""
    try:
        with app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
            return int(connection.default_channel.queue_declare(QUEUE, passive=True).message_count)
    except ChannelError:
        return 0  # On Redis an empty queue does not exist.
    except Exception as error:
        log.debug("the broker is out of reach: %s", error)
        return None


class _State:
    """Whether the broker answered when it was last asked. One thread asks it, however many want to know."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_up: bool | None = None
        self._answered = threading.Event()
        self._asked_at = self._expires_at = 0.0

    def is_up(self) -> bool:
        """Return whether the broker answers. If it is slow to, return what it did the time before."""
        with self._lock:
            if time.monotonic() >= self._expires_at:
                self._answered, self._asked_at, self._expires_at = threading.Event(), time.monotonic(), float("inf")
                threading.Thread(target=self._ask, args=(self._answered,), name="broker", daemon=True).start()
            answered, patience = self._answered, self._asked_at + _STATE_PATIENCE_SECONDS - time.monotonic()
        answered.wait(None if self._is_up is None else patience)
        return bool(self._is_up)

    def _ask(self, answered: threading.Event) -> None:
        is_up = depth() is not None
        with self._lock:
            self._is_up, self._expires_at = is_up, time.monotonic() + _STATE_LASTS_SECONDS
        answered.set()


is_up = _State().is_up
