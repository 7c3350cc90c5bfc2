"""Asks the real kube-scheduler about a case.

Every case gets a new scheduler process, started after the snapshot is stored, so its caches begin complete. Every
step waits for the scheduler's log to show that it has seen the outcome before the next pod is offered.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tests.conformance.cases import Json, advance, pod_key, unordered
from tests.conformance.control_plane import scheduler_version, version_fields
from tests.conformance.recording.cluster import Cluster, Unreliable
from tests.conformance.recording.devices import ClaimCluster
from tests.conformance.recording.scheduler_log import SchedulerLog
from tests.conformance.recording.store import Store

MAX_NODES = 99  # from 100 on, the scheduler looks at only some of the nodes
LOG_LEVELS = "--vmodule=schedule_one=10,eventhandlers=4,preemption=2,binder=4,server=3,scheduling_queue=4"


def uses_dra(case: Json) -> bool:
    return any(obj["apiVersion"].startswith("resource.k8s.io/") for obj in case["snapshot"])


def server_flags(cases: list[Json]) -> list[str]:
    """One API server serves all the cases, so it has all their gates on. A scheduler has only those of its case."""
    gates = {gate: True for case in cases for gate, on in case.get("featureGates", {}).items() if on}
    return _gate_flags(gates) + ["--runtime-config=resource.k8s.io/v1alpha3=true"] * ("DRADeviceTaints" in gates)


def _gate_flags(gates: dict[str, bool]) -> list[str]:
    return [f"--feature-gates={gate}={on}" for gate, on in gates.items()]


@contextmanager
def running_cluster(store: Store, case: Json, snapshot: list[Json]) -> Iterator[Cluster]:
    if not 0 < sum(o["kind"] == "Node" for o in snapshot) <= MAX_NODES:
        raise ValueError(f"a case needs 1 to {MAX_NODES} nodes")
    if any(o["kind"] == "Pod" and not o["spec"].get("nodeName") for o in snapshot):
        raise ValueError("every pod of a snapshot needs a nodeName")
    try:
        pods = store.load(snapshot)
        flags = [LOG_LEVELS, *_gate_flags(case.get("featureGates", {}))]
        with store.plane.start_scheduler(case.get("scheduler"), flags).open() as file:
            log = SchedulerLog(file, store.plane)
            log.wait("Handlers synced")
            yield (ClaimCluster if uses_dra(case) else Cluster)(store, log, pods)
    finally:
        store.plane.stop_scheduler()
        store.clear()


def record(store: Store, case: Json) -> Json:
    """The case with the real answers filled in, up to the first step that has no single right one."""
    steps, snapshot = [], case["snapshot"]
    try:
        while len(steps) < len(case["steps"]):
            with running_cluster(store, case, snapshot) as cluster:
                for step in case["steps"][len(steps) :]:
                    steps.append(cluster.offer(step["pod"]))
                    snapshot = advance(snapshot, steps[-1])
                    if "victims" in steps[-1]["expect"] and uses_dra(case):
                        break  # The victims' claims were released only in the case, so the cluster is built again.
    except Unreliable as why:
        print(f"{case['name']}: ends before step {len(steps)}: {why}", file=sys.stderr)
    recorded = case | version_fields()
    if gates := case.get("featureGates"):
        recorded["featureGates"] = gates | recorded["featureGates"]
    return recorded | {"source": f"recorded from kube-scheduler {scheduler_version()}", "steps": steps}


def verify(store: Store, case: Json) -> list[str]:
    """Ask again. After a tie broken another way, a preemption or a claim's update, rebuild from the case alone."""
    differences, snapshot, steps = [], case["snapshot"], list(case["steps"])
    while steps:
        with running_cluster(store, case, snapshot) as cluster:
            while steps:
                step = steps.pop(0)
                old, new = step["expect"], cluster.offer(step["pod"])["expect"]
                is_same_node = old["node"] == new["node"]
                if _comparable(old, is_same_node) != _comparable(new, is_same_node):
                    differences.append(f"{case['name']} {pod_key(step['pod'])}:\n  was {old}\n  now {new}")
                snapshot = advance(snapshot, step)
                if old != new or "updates" in step or "victims" in old:
                    break
    return differences


def _comparable(expect: Json, with_devices: bool) -> Json:
    return expect | {"node": bool(expect["node"]), "devices": with_devices and unordered(expect.get("devices", {}))}
