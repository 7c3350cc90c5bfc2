"""Carries out a case's request on a real cluster, and writes down how it ends.

A case runs more than once from an empty cluster: first with prompt kubelets, then with late ones. If the runs end
differently, the case has no single right answer and is not recorded.
"""

import json
import secrets
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from tests.conformance.cases import Json
from tests.conformance.control_plane import ApiError, scheduler_version, version_fields
from tests.conformance.whole.cases import kind_and_name, reference_key
from tests.conformance.whole.cluster import WholeCluster
from tests.conformance.whole.settling import SETTLE_TIMEOUT, settle
from tests.conformance.whole.stand_ins import is_resized
from tests.conformance.whole.workloads import Workload, owner_key, read_workloads

RUNS = 2
LONGEST_NOTE = 700


class Unrecordable(Exception):
    """The case cannot be carried out as it is written, or does not always end in the same way."""


CASE_ERRORS = (Unrecordable, ApiError, TimeoutError, subprocess.SubprocessError)


class Run:
    """One run of a case's request, on a cluster that has been set up for it."""

    def __init__(self, cluster: WholeCluster, case: Json, late: bool) -> None:
        self.cluster, self.case, self.request, self.late = cluster, case, case["request"], late
        self.before = read_workloads(cluster)
        self.notes: list[str] = []

    def outcome(self) -> Json:
        """Carry out the request, and return the case's `expect`."""
        actions = {"apps": self._apply, "horizontal": self._scale, "vertical": self._resize, "drain": self._drain}
        return actions[self.request["kind"]]()

    def _apply(self) -> Json:
        apps = self.request["apps"]
        done = self.cluster.kubectl("apply", "--filename=-", "--output=name", objects=apps)
        names = (line.split("/") for line in done.stdout.split())  # such as deployment.apps/web
        stored = {(resource.partition(".")[0], name) for resource, name in names}
        refused = [kind_and_name(app) for app in apps if (app["kind"].lower(), app["metadata"]["name"]) not in stored]
        if bool(refused) != bool(done.returncode):
            raise Unrecordable(f"kubectl apply exited with {done.returncode}: {done.stdout}{done.stderr}")
        if refused:
            self.notes.append(_as_note(done.stderr))
        return self._workload_outcome([key for key in map(kind_and_name, apps) if key not in refused], refused)

    def _scale(self) -> Json:
        for change in self.request["workloads"]:
            _kubectl(self.cluster, "scale", reference_key(change), f"--replicas={change['replicas']}")
        return self._workload_outcome(list(map(reference_key, self.request["workloads"])), refused=[])

    def _workload_outcome(self, changed: list[str], refused: list[str]) -> Json:
        settle(self.cluster, self.late)
        after = read_workloads(self.cluster)
        outcomes = {key: after[key].outcome(self.before.get(key)) for key in changed if key in after}
        for key in self.case.get("byNode", []):
            outcomes[key]["nodes"] = after[key].placed_by_node()
        short = [key for key, outcome in outcomes.items() if outcome["placed"] < outcome["desired"]]
        self.notes += [reason for key in short for reason in after[key].reasons(self.cluster)]
        displaced = sum(self._pods_lost(key, after) for key in self.before if key not in changed)
        fits = not (refused or short or displaced)
        return {"fits": fits, "refused": refused, "displaced": displaced, "workloads": outcomes}

    def _pods_lost(self, key: str, after: dict[str, Workload]) -> int:
        """Return how many fewer of a workload's pods have a node than before the request."""
        return max(0, self.before[key].bound - (after[key].bound if key in after else 0))

    def _resize(self) -> Json:
        (change,) = self.request["workloads"]
        key, refused = reference_key(change), []
        patch = json.dumps({"spec": {"containers": change["containers"]}})
        for name in (pod["metadata"]["name"] for pod in self.before[key].pods):
            done = self.cluster.kubectl("patch", "pod", name, "--subresource=resize", "--patch", patch)
            if done.returncode:
                refused.append(name)
                self.notes = [_as_note(done.stderr)]
        settle(self.cluster, self.late)
        accepted = [pod for pod in read_workloads(self.cluster)[key].pods if pod["metadata"]["name"] not in refused]
        return {"inPlace": sum(map(is_resized, accepted)), "resizesRefused": len(refused)}

    def _drain(self) -> Json:
        nodes = self.request["nodes"]
        _kubectl(self.cluster, "cordon", *nodes)
        settle(self.cluster, self.late)
        options = ("--ignore-daemonsets", "--delete-emptydir-data", "--force")
        command = self.cluster.kubectl_command("drain", *nodes, *options)
        deadline = time.monotonic() + SETTLE_TIMEOUT
        # kubectl retries a refused eviction for ever, so its exit cannot be waited for.
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as drain:
            try:
                while self._drain_can_go_on():
                    if time.monotonic() > deadline:
                        raise TimeoutError("the drain neither ended nor was blocked")
            finally:
                drain.kill()
        if self._pods_to_evict():
            return {"ends": False}
        after = read_workloads(self.cluster)
        lost = {key: self._pods_lost(key, after) for key in self.before if not key.startswith(("DaemonSet/", "Pod/"))}
        self.notes += [reason for key in lost if lost[key] for reason in after[key].reasons(self.cluster)]
        return {"ends": True, "fits": not any(lost.values()), "unplaced": sum(lost.values())}

    def _pods_to_evict(self) -> list[Json]:
        pods = [pod for pod in self.cluster.objects("Pod") if pod["spec"].get("nodeName") in self.request["nodes"]]
        return [pod for pod in pods if not owner_key(pod).startswith("DaemonSet/")]

    def _drain_can_go_on(self) -> bool:
        """Settle, and return whether a pod changed meanwhile or the eviction API would let another one go."""
        earlier = self.cluster.objects("Pod")
        settle(self.cluster, self.late)
        self.notes = []
        for pod in self._pods_to_evict():
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod["metadata"]["name"]}}
            try:
                self.cluster.request("POST", f"{self.cluster.store.path(pod)}/eviction?dryRun=All", eviction)
                return True
            except ApiError as error:
                self.notes = [str(error)]
        return self.cluster.objects("Pod") != earlier


def record(cluster: WholeCluster, case: Json, runs: int = RUNS) -> Json:
    """Return the case with its `snapshot`, `expect` and `notes`."""
    with _set_up(cluster, case, namespace=case["name"]):
        snapshot = cluster.snapshot()
        run = Run(cluster, case, late=False)
        expect = run.outcome()
    recorded = case | {
        "source": f"recorded from Kubernetes {scheduler_version()}, with stand-ins for the kubelets",
        "request": case["request"] | {"namespace": case["name"]} | version_fields(),
        "snapshot": snapshot,
        "expect": expect,
        "notes": run.notes,
    }
    verify(cluster, recorded, 0 if case.get("certain") else runs - 1)
    return recorded


def verify(cluster: WholeCluster, case: Json, runs: int) -> None:
    """Run a recorded case again with late kubelets, and raise Unrecordable if any run ends differently."""
    for _ in range(runs):
        # Admission caches a namespace's quotas and LimitRanges for a while, so no two runs share a namespace.
        with _set_up(cluster, case, namespace=f"again-{secrets.token_hex(4)}"):
            outcome = Run(cluster, case, late=True).outcome()
        if outcome != case["expect"]:
            raise Unrecordable(f"it ended as {json.dumps(case['expect'])}, and then as {json.dumps(outcome)}")


def recorded_cases(cluster: WholeCluster, cases: Iterable[Json], runs: int = RUNS) -> Iterator[Json]:
    """Yield each case that can be recorded, and say on stderr why any other is left out."""
    for case in cases:
        try:
            yield record(cluster, case, runs)
        except CASE_ERRORS as error:
            print(f"{case['name']}: left out: {error}", file=sys.stderr, flush=True)


@contextmanager
def _set_up(cluster: WholeCluster, case: Json, namespace: str) -> Iterator[None]:
    """Take an empty cluster through the case's `setup`, and empty it again afterwards."""
    try:
        cluster.enter_namespace(namespace, case.get("namespaceLabels", {}))
        for stage in case["setup"]:
            for obj in stage.get("create", []):
                cluster.create(obj)
            if "apply" in stage:
                _kubectl(cluster, "apply", "--filename=-", objects=stage["apply"])
            for args in stage.get("kubectl", []):
                _kubectl(cluster, *args)
            settle(cluster)
        yield
    except CASE_ERRORS:  # and not `finally`: Ctrl-C has ended the servers too
        cluster.clear()
        raise
    cluster.clear()


def _kubectl(cluster: WholeCluster, *args: str, objects: Sequence[Json] = ()) -> None:
    done = cluster.kubectl(*args, objects=objects)
    if done.returncode:
        raise Unrecordable(f"kubectl {' '.join(args)}: {done.stderr.strip()}")


def _as_note(stderr: str) -> str:
    """Return kubectl's errors on one line. A long one quotes the whole patch in its middle, which is cut."""
    text = " ".join(line for line in stderr.splitlines() if not line.startswith("Warning:"))
    return text if len(text) <= LONGEST_NOTE else f"{text[: LONGEST_NOTE // 2]} ... {text[-LONGEST_NOTE // 2 :]}"
