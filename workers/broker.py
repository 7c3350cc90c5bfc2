"""The Celery app. The database is the truth: the broker carries only job ids, and may lose or repeat them."""

import logging
import time
from pathlib import PurePath
from typing import Any
from uuid import UUID

from celery import Celery
from django.conf import settings
from kombu.exceptions import ChannelError

log = logging.getLogger(__name__)

TASK = "kubefit.run"
# Named after the database, so that two installations can share a Redis.
QUEUE = f"kubefit.{PurePath(settings.DATABASES['default']['NAME']).stem}"

_URGENT, _NORMAL = 0, 3
_PAUSE_AFTER_FAILURE = 2.0


def _transport() -> dict[str, Any]:
    if not settings.REDIS_URL:
        return {
            "broker_url": "memory://embedded",  # Only the host is used, to name the broker in logs.
            "broker_transport": "workers.embedded:Transport",
            "broker_transport_options": {"path": str(settings.DATA_DIR / "broker.sqlite3"), "max_retries": 0},
        }
    return {
        "broker_url": settings.REDIS_URL,
        "broker_transport_options": {
            "socket_timeout": 2,
            "socket_connect_timeout": 2,
            "max_retries": 0,
            # Acknowledging would take a call to Redis, and each that failed would cost the worker one of its
            # places for good. Redelivery is the sweeper's work anyway.
            "ack_emulation": False,
        },
    }


# The Django fixup would close the database connection after every job.
app = Celery("kubefit", fixups=[], include=["workers.process"])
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
    """Tells a worker about the job, if the broker is there. If not, the sweeper will."""
    global _failed_at
    if time.monotonic() - _failed_at < _PAUSE_AFTER_FAILURE:
        return False  # Each try at a frozen broker would cost its client two seconds.
    try:
        app.send_task(TASK, (str(job_id), passes), priority=_URGENT if urgent else _NORMAL, ignore_result=True)
    except Exception as error:
        _failed_at = time.monotonic()
        log.warning("the broker is out of reach, so the job waits in the database: %s", error)
        return False
    return True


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
