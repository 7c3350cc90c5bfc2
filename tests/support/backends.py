"""Throwaway Postgres and Redis servers on free loopback ports, which tests may kill, freeze and restart."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import psycopg

from tests.support import disks


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def until(probe, what, seconds=60, errors=()):
    """The first truthy result of `probe`."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := probe():
                return result
        except errors:
            pass
        assert time.monotonic() < deadline, f"waited {seconds} s in vain for {what}"
        time.sleep(0.05)


def until_listening(port):
    until(lambda: socket.create_connection(("127.0.0.1", port)), f"port {port}", errors=OSError).close()


def unprivileged(folder):
    """Popen's options for a server that refuses to run as root. The folder becomes that server's own."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid}


def postgres_programs():
    """The folder that holds initdb and postgres, which Debian keeps off the PATH."""
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].resolve().parent if found else None


def redis_program():
    return shutil.which("redis-server") or shutil.which("valkey-server")


class Postgres:
    def __init__(self, fsync=False, small_disk_mb=0):
        """Only a benchmark needs fsync: a crash of the process alone loses nothing without it.

        With `small_disk_mb`, new databases are on a disk of that size, at `small_disk`, which a crash empties.
        """
        self.fsync, self.small_disk_mb = fsync, small_disk_mb

    def __enter__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="kubefit-postgres-"))
        self._options = {"cwd": self.folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._options |= unprivileged(self.folder)
        initdb = [postgres_programs() / "initdb", "-D", "data", "-U", "kubefit", "-A", "trust", "-E", "UTF8"]
        subprocess.run([*initdb, "--no-locale", "--no-sync"], check=True, **self._options)
        self.small_disk = self.folder / "small"
        self.small_disk.mkdir()
        self.start()
        if self.small_disk_mb:
            self._execute(f"CREATE TABLESPACE small LOCATION '{self.small_disk}'")
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        command = [postgres_programs() / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        wrapper = disks.small_disk(self.small_disk, self.small_disk_mb) if self.small_disk_mb else []
        self.process = subprocess.Popen([*wrapper, *command, "-c", f"fsync={self.fsync}"], **self._options)
        until(lambda: self._execute("SELECT 1"), "Postgres", errors=psycopg.OperationalError)

    def crash(self):
        """Stops at once, with no checkpoint."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def become_a_replica(self):
        """Restarts as a standby, which answers queries and refuses writes."""
        self.crash()
        (self.folder / "data/standby.signal").touch(0o666)
        self.start()

    def new_database(self, name=None):
        name = name or f"kubefit_{uuid.uuid4().hex}"
        self._execute(f'CREATE DATABASE "{name}"' + (" TABLESPACE small" if self.small_disk_mb else ""))
        return self._url(name)

    def _url(self, name):
        return f"postgres://kubefit@127.0.0.1:{self.port}/{name}"

    def _execute(self, statement):
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            return connection.execute(statement)


class Redis:
    def __init__(self, *options):
        self.options = options

    def __enter__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()

    def start(self):
        """It keeps nothing on disk, so it always starts empty."""
        command = [redis_program(), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen([*command, *self.options], stdout=subprocess.DEVNULL, cwd=tempfile.gettempdir())
        until_listening(self.port)

    def crash(self):
        self.process.kill()
        self.process.wait()
