"""The web server: gunicorn with threads, on the supervisor's socket."""

import resource
import signal
import threading
import time
from contextlib import suppress
from importlib import import_module
from typing import Any

from django.conf import settings
from django.db import connection
from gunicorn.app.base import BaseApplication

from simulator.store import setup

# Threads that are left for other requests when as many clients are waiting as may.
_SPARE_THREADS = 32
_DATABASE_CONNECTIONS = 16


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, socket_fd: int) -> None:
        self.socket_fd = socket_fd
        super().__init__()

    def load_config(self) -> None:
        threads = settings.MAX_WAITERS + _SPARE_THREADS
        options = {
            "bind": f"fd://{self.socket_fd}",
            "workers": settings.WEB_PROCESSES,
            "worker_class": "gthread",
            "threads": threads,
            "worker_connections": threads + 1000,
            "preload_app": True,
            "timeout": 300,  # Decoding a gigabyte holds the GIL, and gunicorn would take that for a hang.
            "keepalive": 75,  # Longer than proxies keep theirs.
            "graceful_timeout": int(settings.SHUTDOWN_SECONDS) + 1,
            "limit_request_line": 8190,
            "control_socket_disable": True,
            "loglevel": "warning",
            "post_worker_init": _after_fork,
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        from api.wsgi import application
        from workers import cache

        import_module(settings.ROOT_URLCONF)  # Or the first request would pay for it.
        cache.tune_collector()
        return application


def main(socket_fd: int) -> int:
    with suppress(ValueError, OSError):  # Every waiting client holds a socket.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 8192 if hard < 0 else min(hard, 8192)), hard))
    setup.start()
    # There are hundreds of threads, so none may keep a connection to itself.
    database = settings.DATABASES["default"]
    database["CONN_MAX_AGE"] = 0
    if connection.vendor == "postgresql":
        pool = {"min_size": 2, "max_size": _DATABASE_CONNECTIONS, "timeout": 5, "reconnect_timeout": 2}
        database["OPTIONS"]["pool"] = pool
    _Server(socket_fd).run()
    return 0


def _after_fork(worker: Any) -> None:
    from workers import waiting

    def shut_down(number: int, frame: Any) -> None:
        waiting.release_all()
        worker.handle_exit(number, frame)

    signal.signal(signal.SIGTERM, shut_down)
    if connection.vendor == "postgresql":
        threading.Thread(target=_weed_pool, name="pool", daemon=True).start()


def _weed_pool() -> None:
    """After Postgres restarts, a request would meet the dead connections one by one, with a pause after each."""
    pool = connection.pool  # type: ignore[attr-defined]
    pool.open()
    while True:
        time.sleep(1)
        pool.check()
