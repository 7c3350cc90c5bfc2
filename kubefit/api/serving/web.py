"""A web process: uvicorn on the supervisor's socket. Connections cost no thread until a request's headers are in."""

import resource
import socket
import threading
import time
from contextlib import suppress
from importlib import import_module
from types import FrameType
from typing import Any

import uvicorn
from django.conf import settings
from django.db import connection

from kubefit.api.serving.bridge import Bridge
from kubefit.api.serving.connections import Connection
from kubefit.simulator.store import setup

_DATABASE_CONNECTIONS = 16
_OPEN_FILES = 65_536


class _Server(uvicorn.Server):
    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        from kubefit.workers import waiting

        waiting.release_all()
        super().handle_exit(sig, frame)


def main(socket_fd: int) -> int:
    with suppress(ValueError, OSError):  # Every client holds a socket.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    setup.start()
    setup.find_temporary_directory()  # Now, since Python would pass over one that has filled up meanwhile.
    _share_connections()

    from kubefit.api.wsgi import application
    from kubefit.workers import cache, heap, preloading

    import_module(settings.ROOT_URLCONF)  # Or the first request would pay for it.
    heap.tune_collector()
    threading.Thread(target=cache.tidy_forever, name="cache", daemon=True).start()
    threading.Thread(target=preloading.open_stored, name="preloading", daemon=True).start()
    config = uvicorn.Config(
        Bridge(application),
        interface="asgi3",
        http=Connection,
        ws="none",
        lifespan="off",
        loop="asyncio",
        proxy_headers=False,
        server_header=False,
        log_config=None,
        access_log=False,
        timeout_keep_alive=75,  # Longer than proxies keep theirs.
        timeout_graceful_shutdown=int(settings.SHUTDOWN_SECONDS) + 1,
        h11_max_incomplete_event_size=1 << 16,
    )
    _Server(config).run([socket.socket(fileno=socket_fd)])
    return 0


def _share_connections() -> None:
    """Every request has a thread of its own, so none may keep a database connection to itself."""
    database = settings.DATABASES["default"]
    database["CONN_MAX_AGE"] = 0
    if connection.vendor == "postgresql":
        pool = {"min_size": 2, "max_size": _DATABASE_CONNECTIONS, "timeout": 5, "reconnect_timeout": 2}
        database["OPTIONS"]["pool"] = pool
        threading.Thread(target=_check_pool, args=(connection.pool,), name="pool", daemon=True).start()  # type: ignore[attr-defined]
    else:
        database["ENGINE"] = "kubefit.simulator.store.pooled_sqlite"


def _check_pool(pool: Any) -> None:
    """After Postgres restarts, a request would meet the dead connections one by one, with a pause after each."""
    pool.open()
    while True:
        time.sleep(1)
        pool.check()
