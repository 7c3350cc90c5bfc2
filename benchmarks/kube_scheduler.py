"""Time the real kube-scheduler on one of the benchmark workloads.

    python -m benchmarks.kube_scheduler spread [--pods 10000] [--percentage 100]

It gets the whole cluster but only the first pods, which flatters it: it slows down as a cluster fills.
`algorithm` counts filtering and scoring alone, from the scheduler's own metric, and is the figure to beat.
`wall` adds binding through an API server on the same cores. By default it scores a tenth of 5,000 nodes;
`--percentage 100` makes it score them all, as kubefit does.
"""

import argparse
import json
import re
import ssl
import time
import urllib.request
from collections.abc import Iterator
from itertools import islice

from benchmarks.cases import CASES, PEER_CASES
from benchmarks.workloads import Object
from tests.conformance.control_plane import HOST, ControlPlane, free_ports
from tests.conformance.recording.claims import generate_claims
from tests.conformance.recording.store import Store

TIMEOUT = 1800
_ALGORITHM = "scheduler_scheduling_algorithm_duration_seconds"


def measure(name: str, scale: float = 1.0, limit: int = 10_000, percentage: int = 0) -> Object:
    """Pods a second over the first `limit` pods. `percentage` is percentageOfNodesToScore, where 0 is adaptive."""
    work = CASES[name].request(scale)
    with ControlPlane() as plane:
        store = Store(plane)
        store.load(work["snapshot"])
        pods = list(islice(_pods(plane, work["apps"]), limit))
        for pod in pods:
            generate_claims(store, pod, store.create(pod)["metadata"]["uid"])
        metrics, wall = _schedule(plane, len(pods), percentage)
    algorithm = _metric(metrics, f"{_ALGORITHM}_count") / _metric(metrics, f"{_ALGORITHM}_sum")
    return {
        "workload": name,
        "nodes": sum(each["kind"] == "Node" for each in work["snapshot"]),
        "pods": len(pods),
        "percentage": percentage,
        "podsPerSecond": {"algorithm": round(algorithm), "wall": round(len(pods) / wall)},
    }


def _pods(plane: ControlPlane, apps: list[Object]) -> Iterator[Object]:
    """Plays the controllers: a Deployment becomes a ReplicaSet and the pods it owns."""
    for app in apps:
        if app["kind"] == "Pod":
            yield app
            continue
        made = plane.request("POST", "/apis/apps/v1/namespaces/default/replicasets", app | {"kind": "ReplicaSet"})
        name, uid, template = made["metadata"]["name"], made["metadata"]["uid"], app["spec"]["template"]
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": uid, "controller": True}
        for index in range(app["spec"]["replicas"]):
            metadata = template["metadata"] | {"name": f"{name}-{index}", "ownerReferences": [owner]}
            yield {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


def _schedule(plane: ControlPlane, pods: int, percentage: int) -> tuple[str, float]:
    """Runs the scheduler until it has tried every pod. Returns its metrics, and the seconds since its first try."""
    (port,) = free_ports(1)
    flags = [f"--secure-port={port}", f"--cert-dir={plane.directory}", "--authorization-always-allow-paths=/metrics"]
    plane.start_scheduler({"percentageOfNodesToScore": percentage}, flags)
    metrics, idle_until, deadline = "", time.monotonic(), time.monotonic() + TIMEOUT
    while (tried := _metric(metrics, "scheduler_schedule_attempts_total")) < pods:
        if time.monotonic() > deadline:
            raise TimeoutError(f"{tried:.0f} of {pods} pods after {TIMEOUT} s")
        if not _metric(metrics, f"{_ALGORITHM}_count"):
            idle_until = time.monotonic()
        time.sleep(0.25)
        plane.check_alive()
        metrics = _scrape(plane, port) or metrics
    return metrics, time.monotonic() - idle_until


def _scrape(plane: ControlPlane, port: int) -> str | None:
    """The scheduler's metrics, or None while it is still starting."""
    try:
        context = ssl.create_default_context(cafile=plane.directory / "kube-scheduler.crt")
        with urllib.request.urlopen(f"https://{HOST}:{port}/metrics", context=context, timeout=30) as response:
            return str(response.read(), "utf-8")
    except OSError:
        return None


def _metric(metrics: str, name: str) -> float:
    return sum(float(value) for value in re.findall(rf"^{name}(?:{{.*}})? (\S+)$", metrics, re.MULTILINE))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name", choices=PEER_CASES)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--pods", type=int, default=10_000)
    parser.add_argument("--percentage", type=int, default=0, help="percentageOfNodesToScore; 0 is the default")
    args = parser.parse_args()
    print(json.dumps(measure(args.name, args.scale, args.pods, args.percentage)))
