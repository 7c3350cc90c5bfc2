"""Times the questions on a dump of real size, in CPU seconds.

First `kubefit drain --each node` as a whole command, and then each question on the snapshot as a worker holds it.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.earlier import ROOT, check_out
from benchmarks.workloads import Object
from kubefit.scheduling import kernels
from kubefit.scheduling.objects.workloads import Deployment, Workload
from kubefit.simulator.emulators import prepare
from kubefit.simulator.gc_tuning import rare_collections
from kubefit.simulator.manifests import ManifestStream
from kubefit.simulator.manifests.files import stream_file
from kubefit.simulator.snapshot import Snapshot
from tests.builders import daemon_set, deployment, manifest


def requests_for(snapshot: Snapshot) -> dict[str, Object]:
    """Return requests that grow with the cluster, by name."""
    nodes, node = len(snapshot.nodes), next(iter(snapshot.nodes))
    every = [*snapshot.catalog.all(Deployment)]
    some = every[: nodes // 2]
    small, many = [deployment("new", 10, "1")], [deployment("new", 3 * nodes, "2")]
    urgent = [manifest("PriorityClass", "high", value=9), deployment("new", nodes // 5, "12", priorityClassName="high")]
    zones = sorted({own.zone for own in snapshot.nodes.values() if own.zone})
    grow = {"kind": "prediction", "nodeGroups": [{"name": "more", "like": node, "zones": zones}]}
    return {
        "apps": {"kind": "apps", "apps": [*small, daemon_set("agent", "100m")]},
        "apps-preempt": {"kind": "apps", "apps": urgent},
        "rollouts": {"kind": "apps", "apps": [snapshot.catalog.manifests[each.ref] for each in some], "restart": True},
        "horizontal": {"kind": "horizontal", "workloads": [_target(each) | {"replicas": 12} for each in some]},
        "vertical": {"kind": "vertical", "workloads": [*map(_resized, some)]},
        "capacity": {"kind": "capacity", "apps": [deployment("new", 1, "100m")]},
        "compare": {"kind": "compare", "apps": many, "schedulers": {"now": "default", "packed": "binpack"}},
        "prediction": grow | {"apps": [deployment("new", 6 * nodes, "2")]},
        "prediction-survive": grow | {"apps": many, "survive": "node"},
        "drain-one": {"kind": "drain", "nodes": [node]},
        "drain-nodes": {"kind": "drain", "each": "node"},
        "drain-zones": {"kind": "drain", "each": "zone"},
        "upgrade": {"kind": "upgrade"},
        "upgrade-batches": {"kind": "upgrade", "maxSurge": "10%", "maxUnavailable": "5%"},
        "upgrade-stalls": {"kind": "upgrade", "nodeGroups": [{"name": "small", "like": node, "reserved": {"cpu": 8}}]},
        "what-if-growth": {"kind": "apps", "whatIf": {"growth": 1.3}},
        "what-if-peak": grow | {"apps": [*map(_autoscaler, every)], "whatIf": {"autoscalers": "max"}},
        "what-if-sizes": {"kind": "apps", "apps": [*map(_recommendation, every)], "whatIf": {"recommendations": True}},
        "pending": {"kind": "pending"},
        "pending-many": {"kind": "pending", "apps": [deployment(f"new-{n}", 5, f"{14 + n / 100}") for n in range(40)]},
    }


def _target(workload: Workload) -> Object:
    return {"namespace": workload.namespace, "name": workload.name}


def _resized(workload: Workload) -> Object:
    name = workload.spec.template.spec.containers[0].name
    resources = {"requests": {"cpu": "700m"}, "limits": {"cpu": "4"}}
    return _target(workload) | {"containers": [{"name": name, "resources": resources}]}


def _autoscaler(workload: Workload) -> Object:
    spec = {"scaleTargetRef": {"kind": workload.kind, "name": workload.name}, "maxReplicas": 2 * workload.replicas + 1}
    return manifest("HorizontalPodAutoscaler", workload.name, namespace=workload.namespace, spec=spec)


def _recommendation(workload: Workload) -> Object:
    """Return a VPA that recommends less than most pods ask for, and more than some do."""
    target = {"containerName": workload.spec.template.spec.containers[0].name, "target": {"cpu": "150m"}}
    spec = {"targetRef": {"kind": workload.kind, "name": workload.name}, "updatePolicy": {"updateMode": "Off"}}
    status = {"recommendation": {"containerRecommendations": [target]}}
    return manifest("VerticalPodAutoscaler", workload.name, namespace=workload.namespace, spec=spec, status=status)


def time_drain(dump: Path, tree: Path) -> tuple[float, Object]:
    """Run the command with the code of this tree. Return its CPU time and its report."""
    command = [sys.executable, "-m", "api.cli", "drain", "--each", "node", "--snapshot", str(dump), "-o", "json"]
    # An installed kubefit has its bytecode, which the first run writes.
    settings = os.environ | {"PYTHONPATH": str(tree), "PYTHONDONTWRITEBYTECODE": ""}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, cwd=tree, env=settings, stdout=subprocess.PIPE)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, json.loads(done.stdout)


def compare_commands(dump: Path, trees: dict[str, Path], runs: int) -> None:
    results = [[time_drain(dump, tree) for tree in trees.values()] for _ in range(runs)]
    ours, scenarios = min(run[0][0] for run in results), results[0][0][1]["drain"]["scenarios"]
    for name, own in zip(trees, zip(*results, strict=True), strict=True):
        seconds, report = min(own, key=lambda result: result[0])
        notes = report["summary"]
        if name != "now":
            answers = "the same" if report["drain"]["scenarios"] == scenarios else "different"
            notes = f"Now it is {seconds / ours:.2f} times as fast, with {answers} scenarios."
        print(f"| kubefit drain --each node, {name} | {seconds:.2f} | {notes} |", flush=True)


def time_questions(dump: Path) -> None:
    kernels.warm()
    with dump.open("rb") as file, rare_collections():
        snapshot = Snapshot.read(ManifestStream(stream_file(file, dump.name)))
        requests = requests_for(snapshot)
        prepare(requests["apps"], snapshot).answer()
        for name, request in requests.items():
            started = time.process_time()
            summary = prepare(request, snapshot).answer()["summary"]
            print(f"| {name} | {time.process_time() - started:.2f} | {summary.split('. ')[0]} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.real_questions", description=__doc__)
    parser.add_argument("--nodes", type=int, default=500)
    parser.add_argument("--dump", type=Path, help="a file to load, in place of a generated one")
    parser.add_argument("--against", metavar="COMMIT", help="time this commit's command too")
    parser.add_argument("--runs", type=int, default=2, help="how many runs of the command to take the quickest of")
    options = parser.parse_args()
    print("| question | CPU seconds | answer |\n| --- | ---: | --- |")
    with tempfile.TemporaryDirectory() as folder:
        dump = options.dump.resolve() if options.dump else Path(folder, "dump.json")
        if not options.dump:
            with dump.open("wb") as file:
                command = [sys.executable, "-m", "benchmarks.real_dump", str(options.nodes)]
                subprocess.run(command, stdout=file, check=True)
        earlier = {options.against: check_out(options.against, Path(folder))} if options.against else {}
        compare_commands(dump, {"now": ROOT} | earlier, options.runs)
        time_questions(dump)


if __name__ == "__main__":
    main()
