"""Time one benchmark in this process, and print the figures as JSON. Each gets a process, so its memory is its own.

It imports the packages by their old names, which every commit has, since `--against` runs it on an earlier one.
"""

import json
import os
import resource
import sys
import time

from simulator.emulators import prepare
from simulator.manifests import read_manifests
from simulator.snapshot import Snapshot

from benchmarks.cases import CASES
from benchmarks.workloads import Object
from scheduling import kernels


def measure(name: str, scale: float) -> Object:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    kernels.warm()
    case = CASES[name]
    request, base = case.request(scale), None
    if case.repeated:
        base = Snapshot.read(read_manifests(request.pop("snapshot"), "snapshot"))
        prepare(request, base).answer()
    started, cpu_started = time.perf_counter(), time.process_time()
    report = prepare(request, base).answer()
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "seconds": seconds,
        "cpuSeconds": cpu_seconds,
        "peakMiB": peak / 2**20,
        "nodes": len(report["nodes"]),
        "pods": max(len(report["placements"]), sum(each["desired"] for each in report["workloads"])),
        "summary": report["summary"],
        "prediction": report.get("prediction"),
    }


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], float(sys.argv[2]))))
