"""Measures the service and `kubefit sync` on a cluster of real size. Needs Linux, and KUBE_BIN for `sync`."""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import msgspec
import psutil

from benchmarks import loading, workloads
from benchmarks.service import SMALL_JOB, Client, Rows, cpu_seconds, seconds, started
from kubefit.api import example
from kubefit.simulator.kinds import all_kinds
from kubefit.simulator.manifests import Manifest, stream_file
from tests.conformance.control_plane import ApiError, ControlPlane
from tests.support.service import Service, family

MIB = 2**20
APP = msgspec.json.encode(workloads.workload("Deployment", "new", workloads.pod_spec(100, 128), replicas=20))

_ETCD_FOLDERS = {"Node": "minions", "Service": "services/specs"}


@dataclass
class Use:
    """What a process and its children used while something ran."""

    process: psutil.Process
    cpu_seconds: float = 0
    before: int = 0
    peak: int = 0
    after: int = 0

    def sample(self) -> int:
        with suppress(psutil.NoSuchProcess):
            self.after = sum(process.memory_info().rss for process in family(self.process))
        self.peak = max(self.peak, self.after)
        return self.after

    def __str__(self) -> str:
        memory = f"{self.before / MIB:.0f} MiB before, {self.peak / MIB:.0f} at the peak, {self.after / MIB:.0f} after"
        return f"{self.cpu_seconds:.1f} s of CPU; {memory}"


@contextmanager
def repeating(action: Callable[[], object], pause: float) -> Iterator[None]:
    over = threading.Event()

    def repeat() -> None:
        while not over.wait(pause):
            action()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(repeat)
        try:
            yield
        finally:
            over.set()
        running.result()


def process_of(service: Service, role: str) -> psutil.Process:
    return next(child for child in psutil.Process(service.process.pid).children() if role in child.cmdline())


def use_by(service: Service, what: str, action: Callable[[], object]) -> Rows:
    uses = {role: Use(process_of(service, role)) for role in ("web", "worker")}
    for use in uses.values():
        use.before, use.cpu_seconds = use.sample(), -cpu_seconds(use.process)
    with repeating(lambda: [use.sample() for use in uses.values()], 0.2):
        yield what, f"{seconds(action):.1f} s"
    for role, use in uses.items():
        use.sample()
        use.cpu_seconds += cpu_seconds(use.process)
        yield f"    {role}", str(use)


def send(service: Service, method: str, route: str, dump: Path, before: bytes = b"", after: bytes = b"") -> None:
    with closing(Client(service)) as client, dump.open("rb") as file:
        client.call(method, route, chain([before], iter(lambda: file.read(MIB), b""), [after]))


def bare_decode(service: Service, dump: Path) -> Rows:
    if dump.stat().st_size <= loading.MOST_BARE_BYTES:
        yield "a bare msgspec.json.decode", f"{loading.measure('-c', loading.BARE_DECODE, dump)[0]:.1f} s of CPU"


def stored(service: Service, dump: Path) -> Rows:
    def timed(action: Callable[[], object]) -> str:
        before = cpu_seconds(service.process)
        return f"{seconds(action):.2f} s, {cpu_seconds(service.process) - before:.2f} s of CPU"

    def job() -> str:
        with closing(Client(service)) as client:
            return timed(lambda: client.answered("apps/?cluster=real", APP))

    def change(method: str, query: str) -> str:
        with closing(Client(service)) as client:
            return timed(lambda: client.call(method, f"clusters/real/nodes/?{query}"))

    yield from use_by(service, "PUT", lambda: send(service, "PUT", "clusters/real/", dump))
    yield "the first job of 20 pods", job()
    yield "the second", job()
    yield "adding a node by its resources", change("POST", "name=a&resources=cpu=16,memory=64Gi")
    yield "adding a copy of a node", change("POST", "name=b&like=worker-0.north-1.example.internal")
    yield "deleting one of them", change("DELETE", "group=a")
    yield "the first job after that", job()
    service.stop()
    service.start()
    yield "the first job after a restart", job()
    yield from use_by(
        service, "a small cluster in its place", lambda: send(service, "PUT", "clusters/real/", example.CLUSTER)
    )


def stalls(service: Service, dump: Path) -> Rows:
    body, times = example.APPS.read_bytes(), []
    with closing(Client(service)) as client:
        client.answered(SMALL_JOB, body)
        with repeating(lambda: times.append(seconds(lambda: client.answered(SMALL_JOB, body))), 0.2):
            for replacement in (dump, example.CLUSTER):  # The second frees the memory of the first.
                send(service, "PUT", "clusters/real/", replacement)
    yield f"the slowest of {len(times)} small jobs during PUTs", f"{max(times):.2f} s"


def inline(service: Service, dump: Path) -> Rows:
    before = b'{"apps":%s,"snapshot":' % APP
    yield from use_by(service, "POST with the dump inline", lambda: send(service, "POST", "apps/", dump, before, b"}"))


def placements(service: Service, dump: Path) -> Rows:
    with closing(Client(service)) as client:
        job = client.answered("apps/?", msgspec.json.encode(workloads.request("spread")))
        count = client.call("GET", f"jobs/{job['id']}/placements/?limit=1")["count"]
        route = f"jobs/{job['id']}/placements/?limit=100&offset={count - 100}"
        spent = min(seconds(lambda: client.call("GET", route)) for _ in range(5))
    yield f"the last 100 of {count:,} placements", f"{spent * 1000:.0f} ms"


def sync(service: Service, dump: Path) -> Rows:
    os.environ["KUBEFIT_DATA_DIR"] = service.env["KUBEFIT_DATA_DIR"] + "-of-sync"
    with ControlPlane() as plane:
        _fill_etcd(plane, dump)
        for what, options in (("into the store", []), ("to a service", ["--server", service.url])):
            command: list[str | Path] = [
                "-m",
                "kubefit.api.cli",
                "sync",
                "real",
                "--kubeconfig",
                plane.kubeconfig,
                *options,
            ]
            started_at = time.perf_counter()
            cpu, peak = loading.measure(*command)
            spent = time.perf_counter() - started_at
            yield f"kubefit sync, {what}", f"{spent:.1f} s, {cpu:.1f} s of CPU; {peak:.0f} MiB at the peak"


def _fill_etcd(plane: ControlPlane, dump: Path) -> None:
    """Write the objects where the API server keeps them. Creating them through it would take hours."""

    def put(item: Manifest) -> Manifest:
        kind, metadata = item["kind"], item["metadata"]
        parts = _ETCD_FOLDERS.get(kind, all_kinds()[kind].plural), metadata.get("namespace"), metadata["name"]
        key = "/".join(filter(None, ("/registry", *parts))).encode()
        return {"requestPut": {"key": b64encode(key).decode(), "value": b64encode(msgspec.json.encode(item)).decode()}}

    with dump.open("rb") as file:
        puts = map(put, stream_file(file, dump.name))
        while batch := [*islice(puts, 40)]:
            for tries_left in reversed(range(10)):
                try:
                    plane.call_etcd("txn", {"success": batch})
                    break
                except ApiError as error:  # On a busy machine, etcd times out now and then.
                    if error.status != 503 or not tries_left:
                        raise


MEASURES: dict[str, Callable[[Service, Path], Rows]] = {
    measure.__name__: measure for measure in (bare_decode, stored, stalls, inline, placements, sync)
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.large_cluster", description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--dump", type=Path, help="a file that benchmarks.real_dump has written, instead")
    parser.add_argument("--only", action="append", choices=MEASURES, help="this measure alone; may be repeated")
    parser.add_argument("--backend", choices=("embedded", "postgres"), default="embedded")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.only or MEASURES:
            nodes = arguments.nodes
            dump = arguments.dump or Path(folder, f"{nodes}.json")
            if not arguments.dump and not dump.exists() and name != "placements":
                with dump.open("wb") as file:
                    subprocess.run([sys.executable, "-m", "benchmarks.real_dump", str(nodes)], stdout=file, check=True)
            with started(arguments.backend) as service:
                for what, result in MEASURES[name](service, dump):
                    print(f"{dump.name:10} {what:45} {result}", flush=True)


if __name__ == "__main__":
    main()
