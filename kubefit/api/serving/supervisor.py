"""Keeps the web server and the worker running, and sees that neither outlives us."""

import logging
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

from django.conf import settings

log = logging.getLogger(__name__)

_RESTART_PAUSE = 1.0
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class _Child:
    def __init__(self, role: str, argument: int, fds: tuple[int, ...] = ()) -> None:
        self.role = role
        # -P: the working directory may hold somebody else's package named `api`.
        self._command = [sys.executable, "-P", "-m", __package__, role, str(argument)]
        self._fds = fds
        self._start()

    def _start(self) -> None:
        # In a process group of its own, since a signal sent to ours would end the running jobs at once.
        self.process = subprocess.Popen(self._command, stdin=subprocess.PIPE, pass_fds=self._fds, process_group=0)
        self._started_at = time.monotonic()

    def revive(self) -> None:
        if self.process.poll() is not None and time.monotonic() - self._started_at > _RESTART_PAUSE:
            log.warning("the %s process ended with status %d, and starts again", self.role, self.process.returncode)
            self.kill()
            self._start()

    def kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()


def listen(host: str, port: int) -> socket.socket:
    """The socket is ours, so clients wait rather than fail while the web server starts or restarts."""
    family, *_, address = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)[0]
    listener = socket.create_server(address, family=family, backlog=2048)
    # Connections inherit this. Without it, a response's body waits 40 ms for the headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def supervise(listener: socket.socket, workers: int) -> None:
    """Runs until a signal says to stop. A second signal cuts the grace period short."""
    received: list[int] = []
    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Respects nohup.
            signal.signal(number, lambda number, _: received.append(number))

    children = []
    try:
        for _ in range(settings.WEB_PROCESSES):
            children.append(_Child("web", listener.fileno(), (listener.fileno(),)))
        if workers:
            children.append(_Child("worker", workers))
        while not received:
            for child in children:
                child.revive()
            time.sleep(0.1)

        log.info("stopping")
        listener.close()
        for child in children:
            child.process.terminate()
        deadline = time.monotonic() + settings.SHUTDOWN_SECONDS + 5
        while len(received) < 2 and time.monotonic() < deadline and any(c.process.poll() is None for c in children):
            time.sleep(0.05)
    finally:
        for child in children:
            child.kill()
