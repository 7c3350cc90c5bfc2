"""Times a real `kubefit serve` over HTTP. The clients run on the same machine, and take their share of it."""

import argparse
import http.client
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from kubefit.api import example
from tests.support import backends, load
from tests.support.service import Service, family

Rows = Iterator[tuple[str, str]]

SMALL_JOB = "apps/?cluster=example"


class Client:
    """One kept-alive connection. It costs far less CPU than `requests`, which would be measuring itself."""

    def __init__(self, service: Service) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", service.port, timeout=3600)

    def call(self, method: str, route: str, body: bytes | Iterable[bytes] | None = None) -> Any:
        self._connection.request(method, f"/api/v1/{route}", body)
        response = self._connection.getresponse()
        answer = msgspec.json.decode(response.read() or b"null")
        if response.status >= 400:
            raise RuntimeError(answer)
        return answer

    def answered(self, route: str, body: bytes) -> Any:
        job = self.call("POST", f"{route}&wait=120", body)
        if job["status"] != "succeed":
            raise RuntimeError(job)
        return job

    def close(self) -> None:
        self._connection.close()


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def cpu_seconds(process: Any) -> float:
    """Return the CPU time of a process and of all its descendants, living or not."""
    return sum(sum(member.cpu_times()[:4]) for member in family(process))


def spread_of(times: list[float]) -> str:
    return f"median {statistics.median(times) * 1000:.0f} ms, p95 {statistics.quantiles(times, n=20)[-1] * 1000:.0f} ms"


def latency(service: Service) -> Rows:
    body = example.APPS.read_bytes()
    with closing(Client(service)) as client:
        for _ in range(10):
            client.answered(SMALL_JOB, body)
        before = cpu_seconds(service.process)
        times = [seconds(lambda: client.answered(SMALL_JOB, body)) for _ in range(200)]
        each = (cpu_seconds(service.process) - before) / len(times)
    yield "a small job, POST to report", f"{spread_of(times)}, {each * 1000:.0f} ms of CPU"


def against(service: Service, other: Service, rounds: int = 20, jobs: int = 20) -> Rows:
    """The two take turns, so that whatever else the machine does slows both."""
    body = example.APPS.read_bytes()
    times: dict[Service, list[float]] = {service: [], other: []}

    def run(one: Service) -> list[float]:
        with closing(Client(one)) as client:
            return [seconds(lambda: client.answered(SMALL_JOB, body)) for _ in range(jobs)]

    for one in times:
        run(one)
    before = {one: cpu_seconds(one.process) for one in times}
    for one in [*times] * rounds:
        times[one] += run(one)
    for one, what in ((service, "a small job here"), (other, "in the other checkout")):
        each = (cpu_seconds(one.process) - before[one]) / len(times[one])
        yield what, f"{spread_of(times[one])}, {each * 1000:.0f} ms of CPU"


def throughput(service: Service, jobs: int = 2000, clients: int = 32) -> Rows:
    body = example.APPS.read_bytes()

    def submit_then_collect(index: int) -> list[str]:
        with closing(Client(service)) as client:
            ids = [client.call("POST", SMALL_JOB, body)["id"] for _ in range(index, jobs, clients)]
            return [client.call("GET", f"jobs/{job_id}/?wait=120")["status"] for job_id in ids]

    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        outcomes = Counter(status for batch in pool.map(submit_then_collect, range(clients)) for status in batch)
    rate = jobs / (time.perf_counter() - started)
    yield f"{jobs:,} small jobs from {clients} clients", f"{rate:.0f} a second, {jobs - outcomes['succeed']} lost"


def waiters(service: Service, count: int = 200) -> Rows:
    job_id = load.start(service, load.endless())
    body = example.APPS.read_bytes()
    with ThreadPoolExecutor(count) as pool, closing(Client(service)) as client:
        waits = [pool.submit(service.get, f"jobs/{job_id}/?wait=120") for _ in range(count)]
        time.sleep(3)
        times = [seconds(lambda: client.answered(SMALL_JOB, body)) for _ in range(50)]
        held = sum(not wait.done() for wait in waits)
        client.call("POST", f"jobs/{job_id}/stop/")
    yield f"a small job, while {held} clients wait for a long one", spread_of(times)


def scaling(service: Service, jobs: int = 8) -> Rows:
    """For a service that starts with no worker."""
    service.add_worker()
    request = load.lasting(service, 3)

    def batch() -> None:
        with ThreadPoolExecutor(jobs) as pool:
            list(pool.map(lambda _: service.ask("apps", **request), range(jobs)))

    one = seconds(batch)
    service.add_worker()
    two = seconds(batch)
    yield f"{jobs} long jobs on one worker, then on two", f"{one:.1f} s, {two:.1f} s: {one / two:.2f} times as fast"


MEASURES: dict[str, Callable[[Service], Rows]] = {
    measure.__name__: measure for measure in (latency, throughput, waiters, scaling)
}


@contextmanager
def started(backend: str, *options: str, checkout: Path | None = None) -> Iterator[Service]:
    with ExitStack() as stack:
        settings = {"PYTHONPATH": str(checkout.resolve())} if checkout else {}
        if backend == "postgres":
            postgres, redis = stack.enter_context(backends.Postgres(fsync=True)), stack.enter_context(backends.Redis())
            settings |= {"DATABASE_URL": postgres.new_database(), "REDIS_URL": redis.url}
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        program = Path(folder, "kubefit")  # The installed command would run the present code, whatever the checkout.
        program.write_text(f"#!{sys.executable}\nfrom api.cli import main\nmain()\n")
        program.chmod(0o755)
        yield stack.enter_context(Service(folder, "--example", *options, env=settings, program=program))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.service", description=__doc__)
    parser.add_argument("--only", action="append", choices=MEASURES, help="this measure alone; may be repeated")
    parser.add_argument("--backend", action="append", choices=("embedded", "postgres"), help="both by default")
    parser.add_argument("--against", type=Path, help="compare small jobs with this checkout's, and do nothing else")
    arguments = parser.parse_args()
    for backend in arguments.backend or ("embedded", "postgres"):
        for what, result in _rows(backend, arguments.only or MEASURES, arguments.against):
            print(f"{backend:9} {what:55} {result}", flush=True)


def _rows(backend: str, names: Iterable[str], checkout: Path | None) -> Rows:
    if checkout:
        with started(backend) as service, started(backend, checkout=checkout) as other:
            yield from against(service, other)
        return
    for name in names:
        with started(backend, f"--workers={0 if name == 'scaling' else 2}") as service:
            yield from MEASURES[name](service)


if __name__ == "__main__":
    main()
