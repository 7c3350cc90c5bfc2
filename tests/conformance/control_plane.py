"""A throwaway Kubernetes control plane on loopback: etcd, kube-apiserver and, if asked, kube-scheduler.

    python -m tests.conformance.control_plane [--scheduler [CONFIG.json]]  # prints a kubeconfig path, runs until Ctrl-C

    with ControlPlane() as plane:
        plane.request("POST", "/api/v1/nodes", node)
        plane.start_scheduler()

Binaries come from the directory in KUBE_BIN, or else from PATH. Ports come from KUBE_PORTS (default 21000-21999).
KUBE_FEATURE_GATES, such as StorageCapacityScoring=true, is given to each of Kubernetes' programs.
There is no kubelet and there are no controllers: objects stay exactly as they are written.
"""

from __future__ import annotations

import argparse
import http.client
import json
import os
import random
import secrets
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path

from kubefit.api import notation
from tests.conformance.cases import Json

HOST = "127.0.0.1"
BINARIES = ("etcd", "kube-apiserver", "kube-scheduler")
START_TIMEOUT = 120.0
WAIT_TIMEOUT = 30.0
# Each of these waits for a controller that is not running here.
DISABLED_ADMISSION = (
    "ServiceAccount",  # refuses pods until their account exists
    "TaintNodesByCondition",  # taints every new node not-ready
    "StorageObjectInUseProtection",  # adds finalizers that nothing would remove
)


class ApiError(Exception):
    """The API server answered with a failure."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


def find_binary(name: str) -> str:
    path = shutil.which(name, path=os.environ.get("KUBE_BIN") or None)
    if path is None:
        raise FileNotFoundError(f"{name} not found: set KUBE_BIN to the directory that holds it")
    return path


def has_binaries(names: Sequence[str] = BINARIES) -> bool:
    return all(shutil.which(name, path=os.environ.get("KUBE_BIN") or None) for name in names)


@cache
def scheduler_version() -> str:
    return subprocess.check_output([find_binary("kube-scheduler"), "--version"], text=True).split()[-1]


def feature_gates() -> dict[str, bool]:
    return notation.feature_gates([os.environ.get("KUBE_FEATURE_GATES", "")])


def version_fields() -> Json:
    """The request fields that make kubefit decide as these programs do."""
    return {"kubernetesVersion": scheduler_version()} | ({"featureGates": gates} if (gates := feature_gates()) else {})


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + WAIT_TIMEOUT
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.005)


def free_ports(count: int) -> list[int]:
    low, high = map(int, os.environ.get("KUBE_PORTS", "21000-21999").split("-"))
    found: list[int] = []
    for port in random.SystemRandom().sample(range(low, high + 1), high - low + 1):
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        found.append(port)
        if len(found) == count:
            return found
    raise OSError(f"fewer than {count} free ports in {low}-{high}")


class ControlPlane:
    """Entering starts etcd and the API server. Leaving ends every process and removes every file."""

    def __init__(self, apiserver_args: Sequence[str] = ()) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="control-plane-"))
        self.kubeconfig = self.directory / "kubeconfig"
        self.ca_file = self.directory / "apiserver.crt"
        self.token = secrets.token_hex(16)
        self.port = 0
        self._etcd_port = 0
        self._apiserver_args = list(apiserver_args)
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._connection: http.client.HTTPSConnection | None = None

    def __enter__(self) -> ControlPlane:
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def url(self) -> str:
        return f"https://{HOST}:{self.port}"

    def request(self, method: str, path: str, body: Json | None = None) -> Json:
        """Call the API as an administrator. PATCH is a JSON merge patch. Not thread-safe."""
        if self._connection is None:
            context = ssl.create_default_context(cafile=self.ca_file)
            self._connection = http.client.HTTPSConnection(HOST, self.port, context=context, timeout=60)
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json",
        }
        try:
            self._connection.request(method, path, None if body is None else json.dumps(body).encode(), headers)
            response = self._connection.getresponse()
            text = response.read().decode()
        except (OSError, http.client.HTTPException):
            self._disconnect()
            raise
        answer: Json = json.loads(text) if text.startswith("{") else {"message": text}
        if response.status >= 400:
            raise ApiError(response.status, answer.get("message", text))
        return answer

    def start_scheduler(self, config: Json | None = None, args: Sequence[str] = ()) -> Path:
        """Start kube-scheduler with a KubeSchedulerConfiguration, replacing any earlier one. Returns its log."""
        self.stop_scheduler()
        config_file = self.directory / "scheduler.json"
        config_file.write_text(
            json.dumps(
                {
                    "apiVersion": "kubescheduler.config.k8s.io/v1",
                    "kind": "KubeSchedulerConfiguration",
                    **(config or {}),
                    "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 1000, "burst": 1000},
                    "leaderElection": {"leaderElect": False},
                }
            )
        )
        return self._spawn(
            "kube-scheduler", f"--config={config_file}", f"--bind-address={HOST}", "--secure-port=0", *args
        )

    def stop_scheduler(self) -> None:
        self._stop("kube-scheduler")

    def compact(self) -> None:
        """Forget all history, as etcd does every five minutes, so that earlier pages and watches are 410 Gone."""
        revision = self.request("GET", "/api/v1/namespaces?limit=1")["metadata"]["resourceVersion"]
        self.call_etcd("compaction", {"revision": revision, "physical": True})

    def call_etcd(self, action: str, body: Json) -> None:
        with closing(http.client.HTTPConnection(HOST, self._etcd_port, timeout=60)) as etcd:
            etcd.request("POST", f"/v3/kv/{action}", json.dumps(body))
            response = etcd.getresponse()
            if response.status != 200:
                raise ApiError(response.status, response.read().decode())

    def check_alive(self) -> None:
        """Raise, with the end of its log, if any process has exited."""
        for name, process in self._processes.items():
            if process.poll() is not None:
                log = (self.directory / f"{name}.log").read_text(errors="replace")
                raise RuntimeError(f"{name} exited with {process.returncode}:\n{log[-2000:]}")

    def close(self) -> None:
        self._disconnect()
        for name in reversed(list(self._processes)):
            self._stop(name)
        shutil.rmtree(self.directory, ignore_errors=True)

    def _start(self) -> None:
        self._etcd_port, peer_port, self.port = free_ports(3)
        client_url, peer_url = f"http://{HOST}:{self._etcd_port}", f"http://{HOST}:{peer_port}"
        self._spawn(
            "etcd",
            f"--data-dir={self.directory / 'etcd'}",
            f"--listen-client-urls={client_url}",
            f"--advertise-client-urls={client_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            "--unsafe-no-fsync",
            f"--quota-backend-bytes={8 * 2**30}",
        )
        tokens = self.directory / "tokens.csv"
        tokens.write_text(f"{self.token},admin,admin,system:masters\n")
        key = self.directory / "apiserver.key"  # the server makes it for TLS; it signs account tokens too
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={client_url}",
            f"--bind-address={HOST}",
            f"--advertise-address={HOST}",
            f"--secure-port={self.port}",
            f"--cert-dir={self.directory}",
            f"--token-auth-file={tokens}",
            "--anonymous-auth=false",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={self.url}",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--endpoint-reconciler-type=none",
            f"--disable-admission-plugins={','.join(DISABLED_ADMISSION)}",
            "--allow-privileged",
            "--enable-priority-and-fairness=false",
            "--watch-cache=false",  # so that no list is ever stale
            "--profiling=false",
            *self._apiserver_args,
        )
        self._write_kubeconfig()
        self._wait_until_ready()

    def _write_kubeconfig(self) -> None:
        cluster = {"server": self.url, "certificate-authority": str(self.ca_file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": self.token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "admin"}}],
            "current-context": "local",
        }
        self.kubeconfig.write_text(json.dumps(config, indent=2))

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT
        while True:
            self.check_alive()
            try:
                self.request("GET", "/readyz")
                self.request("GET", "/api/v1/namespaces/default")
                return
            except (OSError, http.client.HTTPException, ApiError) as error:
                if time.monotonic() > deadline:
                    raise TimeoutError("kube-apiserver did not become ready") from error
                time.sleep(0.2)

    def _spawn(self, name: str, *args: str) -> Path:
        log = self.directory / f"{name}.log"
        if name.startswith("kube-"):
            args += tuple(f"--feature-gates={gate}={on}" for gate, on in feature_gates().items())
        with log.open("wb") as output:
            self._processes[name] = subprocess.Popen(
                [find_binary(name), *args], stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        return log

    def _stop(self, name: str) -> None:
        if process := self._processes.pop(name, None):
            process.kill()  # nothing here is worth a graceful shutdown
            process.wait()

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None


def main() -> None:
    parser = argparse.ArgumentParser(description="Run a throwaway control plane and print its kubeconfig's path.")
    parser.add_argument(
        "--scheduler", nargs="?", const="", metavar="CONFIG.json", help="also run kube-scheduler (config as JSON)"
    )
    options = parser.parse_args()
    config = json.loads(Path(options.scheduler).read_text()) if options.scheduler else None
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(0))
    with ControlPlane() as plane:
        if options.scheduler is not None:
            plane.start_scheduler(config)
        print(plane.kubeconfig, flush=True)
        while True:
            time.sleep(1)
            plane.check_alive()


if __name__ == "__main__":
    main()
