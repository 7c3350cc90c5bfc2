"""`make bench`: time whole `simulate` calls, report included, on one core, and the real scheduler beside them."""

import argparse
import json
import subprocess
import sys
import tempfile
from operator import itemgetter
from pathlib import Path

from benchmarks import kube_scheduler
from benchmarks.cases import CASES, PEER_CASES
from benchmarks.earlier import ROOT, check_out
from benchmarks.workloads import Object
from tests.conformance.control_plane import has_binaries

_COLUMNS = ("benchmark", "nodes", "pods", "seconds", "target", "pods/s", "peak MiB", "notes")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(CASES)}; all by default")
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--peer-pods", type=int, default=10_000, help="pods for the real scheduler; 0 leaves it out")
    parser.add_argument("--runs", type=int, default=1, help="how many runs to take the quickest of")
    parser.add_argument("--against", metavar="COMMIT", help="time this commit too, in turn with the present code")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in CASES]:
        parser.error(f"no benchmark is called {unknown[0]}")
    peer_pods = options.peer_pods if has_binaries() else 0
    if options.peer_pods and not peer_pods:
        print("kube-scheduler is not timed: set KUBE_BIN to the directory of its binaries.\n", file=sys.stderr)
    _print_row(*_COLUMNS)
    _print_row(*["---"] * len(_COLUMNS))
    with tempfile.TemporaryDirectory() as directory:
        trees = [ROOT, check_out(options.against, Path(directory))] if options.against else [ROOT]
        _run(options, trees, peer_pods)


def _measure(name: str, scale: float, tree: Path) -> Object:
    command = [sys.executable, "-m", "benchmarks.measure", name, str(scale)]
    figures: Object = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, cwd=tree).stdout)
    return figures


def _run(options: argparse.Namespace, trees: list[Path], peer_pods: int) -> None:
    for name in options.names or CASES:
        runs = [[_measure(name, options.scale, tree) for tree in trees] for _ in range(options.runs)]
        figures, *earlier = (min(own, key=itemgetter("seconds")) for own in zip(*runs, strict=True))
        rate = figures["pods"] / figures["seconds"]
        notes = _notes(figures)
        for other in earlier:
            ratio = other["seconds"] / figures["seconds"]
            notes.append(f"{ratio:.2f} times as fast as {options.against}'s {other['seconds']:.2f} s")
        if peer_pods and name in PEER_CASES:
            peer = kube_scheduler.measure(name, options.scale, peer_pods)["podsPerSecond"]["algorithm"]
            notes.append(f"{rate / peer:,.0f} times kube-scheduler's {peer} pods/s")
        target = CASES[name].seconds if options.scale == 1 else None
        timing = f"{figures['seconds']:.2f}", target or "", f"{rate:,.0f}", f"{figures['peakMiB']:.0f}"
        _print_row(name, f"{figures['nodes']:,}", f"{figures['pods']:,}", *timing, "; ".join(notes))


def _notes(figures: Object) -> list[str]:
    notes = []
    if figures["seconds"] > 1.2 * figures["cpuSeconds"] + 0.05:
        notes.append(f"the machine was busy: {figures['cpuSeconds']:.2f} s of cpu")
    if plan := figures["prediction"]:
        measure = "cost" if plan["cost"] else "total"
        above = plan[measure] / plan["lowerBound"][measure] - 1 if plan["lowerBound"][measure] else 0
        notes.append(f"{plan['total']:,} nodes added, {above:.1%} above the bound")
    return notes


def _print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
