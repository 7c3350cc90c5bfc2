"""Times `consolidate` on dumps of real size, and compares it with exhaustive search on small random clusters."""

import argparse
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import NamedTemporaryFile

from kubefit.scheduling import kernels
from kubefit.simulator.emulators import prepare, simulate
from kubefit.simulator.gc_tuning import rare_collections
from kubefit.simulator.manifests import ManifestStream, stream_file
from kubefit.simulator.snapshot import Snapshot
from tests import consolidation_cases as cases

_ROUNDING = 1e-9
_VARIANTS: dict[str, dict[str, object]] = {
    "plain": {},
    "headroom": {"maxUtilization": {"cpu": 0.8, "memory": 0.8}},
    "survive": {"survive": "node"},
    "types": {"prices": {"general-16": 0.8}, "nodeGroups": [{"instanceType": "aws:m7i.*"}]},
}


def generated(sizes: list[int]) -> Iterator[Path]:
    for size in sizes:
        with NamedTemporaryFile(suffix=".json") as file:
            subprocess.run([sys.executable, "-m", "benchmarks.real_dump", str(size)], stdout=file, check=True)
            yield Path(file.name)


def time_dumps(dumps: Iterable[Path], variants: list[str]) -> None:
    """Print the CPU time of the question alone, as a worker that holds the snapshot would spend it."""
    kernels.warm()
    print("| nodes | request | CPU seconds | removed | added | remain | bound |\n| ---: | --- |" + " ---: |" * 5)
    for dump in dumps:
        with dump.open("rb") as file, rare_collections():
            snapshot = Snapshot.read(ManifestStream(stream_file(file, dump.name)))
            for name in variants:
                prepared = prepare({"kind": "consolidate", **_VARIANTS[name]}, snapshot)
                prepared.question.context.load()
                started = time.process_time()
                plan = prepared.answer()["consolidate"]
                seconds, size = time.process_time() - started, len(snapshot.nodes)
                removed, added, bound = len(plan["remove"]), sum(plan["add"].values()), plan["lowerBound"]["total"]
                counts = f"{removed} | {added} | {size - removed + added} | {bound}"
                print(f"| {size:,} | {name} | {seconds:.1f} | {counts} |", flush=True)


def compare_with_exhaustive_search(clusters: int, most_nodes: int) -> None:
    counts = Counter[str]()
    for seed in range(clusters):
        request = cases.random_request(seed, most_nodes)
        if (best := cases.best(request)) is None:
            continue
        report = simulate(request)
        plan, (cost, bound) = report["consolidate"], cases.cost_and_bound(report)
        if not (plan["remove"] or plan["add"]) and cost < best[0] - _ROUNDING:
            counts["left as they are, since meeting their condition would cost more"] += 1
            continue
        counts["that have a plan"] += 1
        counts["whose plan fails a drain"] += not cases.holds(request, plan["remove"], plan["add"].get("new", 0))
        counts["whose plan is the best"] += cost <= best[0] + _ROUNDING
        counts["whose bound equals the best"] += abs(bound - best[0]) <= _ROUNDING
        counts["whose bound is above the best"] += bound > best[0] + _ROUNDING or plan["lowerBound"]["total"] > best[1]
    print("\n| clusters | count |\n| --- | ---: |")
    for name, count in counts.items():
        print(f"| {name} | {count} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.consolidation", description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="*", default=[100, 1000], help="the sizes of the dumps")
    parser.add_argument("--dump", type=Path, nargs="+", help="files to load, in place of generated ones")
    parser.add_argument("--requests", nargs="+", choices=_VARIANTS, default=["plain"], help="what to ask of each dump")
    parser.add_argument("--clusters", type=int, default=150, help="how many small clusters")
    parser.add_argument("--most-nodes", type=int, default=5, help="the most that a small cluster has")
    options = parser.parse_args()
    time_dumps(options.dump or generated(options.nodes), options.requests)
    compare_with_exhaustive_search(options.clusters, options.most_nodes)


if __name__ == "__main__":
    main()
