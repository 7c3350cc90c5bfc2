"""Measures the service and `kubefit sync` on a cluster of real size. Needs Linux, and KUBE_BIN for `sync`."""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from copy import copy
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import msgspec
import psutil

from api import example
from benchmarks import workloads
from benchmarks.service import SMALL_JOB, Client, Rows, seconds, started
from simulator.manifests import Manifest, read_manifests
from tests.conformance.control_plane import ControlPlane
from tests.conformance.recording.store import ADMISSION_INPUTS, Store
from tests.support.service import KUBEFIT, Service, family

MIB = 2**20
APP = msgspec.json.encode(workloads.workload("Deployment", "new", workloads.pod_spec(100, 128), replicas=20))


@dataclass
class Use:
    """What the web server and its children used while something ran."""

    seconds: float = 0
    cpu_seconds: float = 0
    peak: int = 0
    before: int = 0
    after: int = 0

    def __str__(self) -> str:
        memory = f"{self.before / MIB:.0f} MiB before, {self.peak / MIB:.0f} at the peak, {self.after / MIB:.0f} after"
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} s of CPU; {memory}"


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


def web_use(service: Service, action: Callable[[], object]) -> Use:
    web = next(process for process in family(service.process) if "web" in process.cmdline())
    use = Use(before=web.memory_info().rss, cpu_seconds=-sum(web.cpu_times()[:4]))

    def sample() -> None:
        with suppress(psutil.NoSuchProcess):
            use.peak = max(use.peak, sum(process.memory_info().rss for process in family(web)))

    with repeating(sample, 0.05):
        use.seconds = seconds(action)
    use.cpu_seconds += sum(web.cpu_times()[:4])
    use.after = web.memory_info().rss
    return use


def send(service: Service, method: str, route: str, dump: Path, before: bytes = b"", after: bytes = b"") -> None:
    with closing(Client(service)) as client, dump.open("rb") as file:
        client.call(method, route, chain([before], iter(lambda: file.read(MIB), b""), [after]))


def bare_decode(service: Service, dump: Path) -> Rows:
    """The yardstick. It needs four times the dump's size in memory."""
    script = "import gc, sys, time, msgspec; gc.disable(); data = open(sys.argv[1], 'rb').read(); "
    script += "start = time.process_time(); kept = msgspec.json.decode(data); print(time.process_time() - start)"
    spent = float(subprocess.run([sys.executable, "-c", script, dump], capture_output=True, check=True).stdout)
    yield "a bare msgspec.json.decode", f"{spent:.1f} s of CPU"


def stored(service: Service, dump: Path) -> Rows:
    yield "PUT", str(web_use(service, lambda: send(service, "PUT", "clusters/real/", dump)))
    with closing(Client(service)) as client:

        def job() -> str:
            return f"{seconds(lambda: client.answered('apps/?cluster=real', APP)):.2f} s"

        def change(method: str, query: str) -> str:
            return f"{seconds(lambda: client.call(method, f'clusters/real/nodes/?{query}')):.2f} s"

        yield "the first job of 20 pods", job()
        yield "the second", job()
        yield "adding a node by its resources", change("POST", "name=a&resources=cpu=16,memory=64Gi")
        yield "adding a copy of a node", change("POST", "name=b&like=worker-0.north-1.example.internal")
        yield "deleting one of them", change("DELETE", "group=a")
        yield "the first job after that", job()
    service.stop()
    with closing(Client(service.start())) as client:
        yield "the first job after a restart", job()


def stalls(service: Service, dump: Path) -> Rows:
    body, times = example.APPS.read_bytes(), []
    with closing(Client(service)) as client:
        client.answered(SMALL_JOB, body)
        with repeating(lambda: times.append(seconds(lambda: client.answered(SMALL_JOB, body))), 0.1):
            for replacement in (dump, example.CLUSTER):  # The second frees the memory of the first.
                send(service, "PUT", "clusters/real/", replacement)
    yield f"the slowest of {len(times)} small jobs during PUTs", f"{max(times):.2f} s"


def inline(service: Service, dump: Path) -> Rows:
    before = b'{"apps":%s,"snapshot":' % APP
    yield "POST with the dump inline", str(web_use(service, lambda: send(service, "POST", "apps/", dump, before, b"}")))


def placements(service: Service, dump: Path) -> Rows:
    with closing(Client(service)) as client:
        job = client.answered("apps/?", msgspec.json.encode(workloads.request("spread")))
        count = client.call("GET", f"jobs/{job['id']}/placements/?limit=1")["count"]
        route = f"jobs/{job['id']}/placements/?limit=100&offset={count - 100}"
        spent = min(seconds(lambda: client.call("GET", route)) for _ in range(5))
    yield f"the last 100 of {count:,} placements", f"{spent * 1000:.0f} ms"


def sync(service: Service, dump: Path) -> Rows:
    with ControlPlane() as plane:
        _create(plane, read_manifests(dump.read_bytes(), dump.name))
        for what, options in (("into the store", ["real"]), ("to a service", ["real", "--server", service.url])):
            command = [KUBEFIT, "sync", "--kubeconfig", plane.kubeconfig, *options]
            yield f"kubefit sync, {what}", _command_use(command, service.env)


def _command_use(command: list[str | Path], env: dict[str, str]) -> str:
    started_at, cpu_before, peaks = time.perf_counter(), sum(os.times()[2:4]), [0]
    with psutil.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:

        def sample() -> None:
            with suppress(psutil.NoSuchProcess):
                peaks.append(process.memory_info().rss)

        with repeating(sample, 0.05):
            said = process.communicate()[1]
    if process.returncode:
        raise RuntimeError(said)
    spent, cpu = time.perf_counter() - started_at, sum(os.times()[2:4]) - cpu_before
    return f"{spent:.1f} s, {cpu:.1f} s of CPU; {max(peaks) / MIB:.0f} MiB at the peak. {said.split(' to ')[0]}"


def _create(plane: ControlPlane, objects: list[Manifest], writers: int = 4) -> None:
    def create(share: Iterable[Manifest]) -> None:
        own = copy(plane)
        own._connection = None
        store = Store(own)
        for item in share:
            if item["kind"] == "Service":
                item["spec"].pop("clusterIP", None)  # The API server gives out its own.
            if not item["metadata"]["name"].startswith("system-"):
                store.create(item)

    first = ("Namespace", *ADMISSION_INPUTS)
    create(item for item in objects if item["kind"] in first)
    others = [item for item in objects if item["kind"] not in first]
    with ThreadPoolExecutor(writers) as pool:
        list(pool.map(create, (others[index::writers] for index in range(writers))))


MEASURES: dict[str, Callable[[Service, Path], Rows]] = {
    measure.__name__: measure for measure in (bare_decode, stored, stalls, inline, placements, sync)
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.large_cluster", description=__doc__)
    parser.add_argument("--nodes", type=int, help="by default 1,000, and 100 for `sync`")
    parser.add_argument("--dump", type=Path, help="a file that benchmarks.real_dump has written, instead")
    parser.add_argument("--only", action="append", choices=MEASURES, help="this measure alone; may be repeated")
    parser.add_argument("--backend", choices=("embedded", "postgres"), default="embedded")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.only or MEASURES:
            nodes = arguments.nodes or (100 if name == "sync" else 1000)
            dump = arguments.dump or Path(folder, f"{nodes}.json")
            if not arguments.dump and not dump.exists() and name != "placements":
                with dump.open("wb") as file:
                    subprocess.run([sys.executable, "-m", "benchmarks.real_dump", str(nodes)], stdout=file, check=True)
            with started(arguments.backend, "--workers=1") as service:
                for what, result in MEASURES[name](service, dump):
                    print(f"{dump.name:10} {what:45} {result}", flush=True)


if __name__ == "__main__":
    main()
