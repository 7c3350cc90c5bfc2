"""A real `kubefit serve` on a free loopback port."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import requests

from tests.support.backends import until

KUBEFIT = Path(sys.executable).with_name("kubefit")


class Service:
    """Use it in a `with`. `env` holds its settings; without DATABASE_URL and REDIS_URL it is the embedded default.

    `wrapper` begins the command lines of the processes that it starts.
    Routes are relative to /api/v1/, unless they begin with a slash or are whole URLs.
    """

    def __init__(self, folder, *options, env=None, program=KUBEFIT, wrapper=()):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log_file = self.folder / "log"
        self.log_file.touch()
        self.options, self.program, self.wrapper = options, program, wrapper
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("KUBEFIT_", "DATABASE_URL", "REDIS_URL", "DJANGO_SETTINGS_MODULE"))
        }
        self.env = inherited | {"KUBEFIT_DATA_DIR": str(self.folder / "data")} | (env or {})
        self.port = 0
        self.token = None
        self.process = None
        self.extra_workers = []

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    def start(self):
        """Starts it, or starts it again on the same data and port, and waits until it can run a job."""
        before = len(self.log)
        self.process = self._spawn("serve", "--port", str(self.port), *self.options)

        def logged(pattern):
            assert self.process.poll() is None, f"kubefit serve ended:\n{self.log}"
            return re.search(pattern, self.log[before:])

        self.port = int(until(lambda: logged(r"kubefit is at http://\S+?:(\d+)/"), "the port")[1])
        self.url = f"http://127.0.0.1:{self.port}"
        self.get("/healthz").raise_for_status()
        if not re.search("--workers[= ]0", " ".join(self.options)):
            until(lambda: logged("the worker is ready"), "the worker", seconds=180)
        return self

    def stop(self):
        """Sends SIGTERM, and gives the exit status."""
        self.process.terminate()
        return self.process.wait(60)

    def close(self):
        """Ends everything at once."""
        for process in filter(None, [self.process, *self.extra_workers]):
            if process.poll() is None:
                for member in family(process):
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
            process.wait()

    def add_worker(self):
        before = self.log.count("the worker is ready")
        self.extra_workers.append(self._spawn("worker"))
        until(lambda: self.log.count("the worker is ready") > before, "the worker", seconds=180)
        return self.extra_workers[-1]

    def run(self, *args, **options):
        """Runs `kubefit ARGS` with the service's settings."""
        command = [self.program, *args]
        return subprocess.run(command, env=self.env, cwd=self.folder, capture_output=True, text=True, **options)

    def make_token(self, user, *permissions):
        done = self.run("manage", "token", "create", user, *(f"--grant={name}" for name in permissions), check=True)
        return done.stdout.strip()

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def request(self, method, route, headers=None, timeout=150, **options):
        url = route if "://" in route else self.url + (route if route.startswith("/") else f"/api/v1/{route}")
        headers = ({"Authorization": f"Bearer {self.token}"} if self.token else {}) | (headers or {})
        with requests.Session() as session:
            session.trust_env = False  # No proxy.
            return session.request(method, url, headers=headers, timeout=timeout, **options)

    def get(self, route, **options):
        return self.request("GET", route, **options)

    def post(self, route, **options):
        return self.request("POST", route, **options)

    def put(self, route, **options):
        return self.request("PUT", route, **options)

    def delete(self, route, **options):
        return self.request("DELETE", route, **options)

    def ask(self, kind, **request):
        """The finished job."""
        response = self.post(f"{kind}/?wait=120", json=request)
        assert response.status_code == 200, response.text
        return response.json()

    def _spawn(self, *args):
        with self.log_file.open("a") as log:
            command = [*self.wrapper, self.program, *args]
            return subprocess.Popen(command, env=self.env, cwd=self.folder, stdout=log, stderr=log)


def family(process):
    """A process and all its descendants."""
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def running(process):
    """An orphan that has died stays a zombie where nothing reaps it, as in some containers."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
