"""Runs a worker: Celery's main process, which takes messages, and its children, which run jobs and the sweeper."""

import logging
import os
import signal
import socket
import threading
import time
import warnings
from contextlib import suppress
from typing import Any

import psutil
from billiard.process import current_process
from celery import signals
from django.conf import settings

from kubefit.simulator.store import setup

# A child that is spawned rather than forked, as on macOS, begins with this module.
setup.start()

from kubefit.scheduling import kernels  # noqa: E402
from kubefit.workers import broker, cache, delivering, heap, preloading, runner, sweeper  # noqa: E402

log = logging.getLogger(__name__)

# Ignored by default, so it is harmless to a child that is not listening yet.
_SHUT_DOWN = signal.SIGURG


def main(processes: int) -> int:
    # Celery warns root of the danger of pickled messages, and ours are JSON.
    warnings.filterwarnings("ignore", "You're running the worker with superuser privileges")
    kernels.warm()
    heap.tune_collector()
    worker = broker.app.Worker(
        hostname=f"kubefit-{os.getpid()}@{socket.gethostname()}",
        concurrency=processes,
        pool_cls="prefork",
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()
    return int(worker.exitcode or 0)


def _run(job_id: str, passes: int = 0) -> None:
    runner.run_next(passes)


def _preload(*arguments: Any, **options: Any) -> None:
    """Every task is defined here, since a spawned child imports the tasks' modules in any order, Django or not."""
    preloading.accept(*arguments, **options)


def _start_child(**_: Any) -> None:
    signal.signal(_SHUT_DOWN, lambda *_: runner.shut_down())
    threading.Thread(target=sweeper.run_forever, name="sweeper", daemon=True).start()
    # Only the first child reads the stored clusters. One that replaces it may be here because memory ran out.
    stored = {"with_stored": current_process().name.endswith("-1")}
    threading.Thread(target=preloading.run_forever, kwargs=stored, name="preloading", daemon=True).start()
    threading.Thread(target=cache.tidy_forever, name="cache", daemon=True).start()
    if settings.CALLBACK_HOSTS:
        threading.Thread(target=delivering.run_forever, name="callbacks", daemon=True).start()
    threading.Thread(target=_die_with, args=(os.getppid(),), name="parent", daemon=True).start()


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _warn_children(**_: Any) -> None:
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):
            child.send_signal(_SHUT_DOWN)


def _announce(**_: Any) -> None:
    log.info("the worker is ready")


def _keep_our_logging(**_: Any) -> None:
    """Do nothing. Celery leaves logging unconfigured if its `setup_logging` signal has any receiver."""


broker.app.task(name=broker.TASK)(_run)
broker.app.task(name=broker.PRELOAD_TASK)(_preload)
signals.worker_process_init.connect(_start_child)
signals.worker_shutting_down.connect(_warn_children)
signals.worker_ready.connect(_announce)
signals.setup_logging.connect(_keep_our_logging)
