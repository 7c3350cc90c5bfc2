"""Reads how each workload of a settled cluster fares, in counts that do not depend on how a tie was broken."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass

from tests.conformance.cases import Json
from tests.conformance.whole.cases import kind_and_name, reference_key
from tests.conformance.whole.cluster import WholeCluster, condition
from tests.conformance.whole.stand_ins import is_bound

KINDS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "Pod")
POD_INDEX = "apps.kubernetes.io/pod-index"
REVISION_HASH = "controller-revision-hash"


@dataclass(frozen=True)
class Workload:
    """An object that nothing owns, with the objects that it owns directly and all its pods."""

    obj: Json
    children: list[Json]
    pods: list[Json]

    @property
    def desired(self) -> int:
        spec = self.obj["spec"]
        if self.obj["kind"] == "DaemonSet":
            return self.obj["status"]["desiredNumberScheduled"]
        if self.obj["kind"] == "Job":
            return 0 if spec["suspend"] else min(spec["parallelism"], spec.get("completions", spec["parallelism"]))
        return spec.get("replicas", 1)

    @property
    def bound(self) -> int:
        return sum(map(is_bound, self.pods))

    def kept_pods(self) -> list[Json]:
        """Return the pods that the controller does not mean to replace or remove."""
        kind, spec, pods = self.obj["kind"], self.obj["spec"], self.pods
        strategy, start = spec.get("updateStrategy", {}), spec.get("ordinals", {}).get("start", 0)
        if kind == "StatefulSet":
            pods = [pod for pod in pods if start <= _ordinal(pod) < start + spec["replicas"]]
        if spec.get("paused") or strategy.get("type") == "OnDelete":
            return pods
        if kind == "Deployment":
            newest = [kind_and_name(child) for child in self.children if _template(child) == _template(self.obj)]
            return [pod for pod in pods if owner_key(pod) in newest]
        if kind == "StatefulSet":
            first_updated = start + strategy.get("rollingUpdate", {}).get("partition", 0)
            revision = self._newest_revision()["name"]
            return [pod for pod in pods if _revision(pod) == revision or _ordinal(pod) < first_updated]
        if kind == "DaemonSet":
            return [pod for pod in pods if _revision(pod) == self._newest_revision()["labels"][REVISION_HASH]]
        return pods

    def placed_by_node(self) -> dict[str, int]:
        return dict(Counter(sorted(pod["spec"]["nodeName"] for pod in self.kept_pods() if is_bound(pod))))

    def outcome(self, before: Workload | None) -> Json:
        """Return the workload's entry in `expect`."""
        kept = self.kept_pods()
        placed, old = sum(map(is_bound, kept)), len(self.pods) - len(kept)
        return {
            "desired": self.desired,
            "placed": placed,
            "old": old,
            "pending": len(self.pods) - self.bound,
            "deleted": len(_uids(before.pods) - _uids(self.pods)) if before else 0,
            "stuck": old > 0 and placed < self.desired,
        }

    def reasons(self, cluster: WholeCluster) -> list[str]:
        """Return why the scheduler left one of its pods pending, and why the API server last refused it a pod."""
        metadata = self.obj["metadata"]
        pending = [message for pod in self.pods if (message := condition(pod, "PodScheduled").get("message"))]
        names = {metadata["name"], *(child["metadata"]["name"] for child in self.children)}
        refused = [
            event["message"]
            for event in cluster.request("GET", f"/api/v1/namespaces/{metadata['namespace']}/events")["items"]
            if event["reason"] in ("FailedCreate", "ReplicaSetCreateError") and event["involvedObject"]["name"] in names
        ]
        return pending[:1] + refused[-1:]

    def _newest_revision(self) -> Json:
        return max(self.children, key=lambda child: child.get("revision", 0))["metadata"]


def read_workloads(cluster: WholeCluster) -> dict[str, Workload]:
    """Return the cluster's workloads and bare pods, by `Kind/name`."""
    owned: dict[str, list[Json]] = defaultdict(list)
    for kind in (*KINDS, "ControllerRevision"):
        for obj in cluster.objects(kind):
            owned[owner_key(obj)].append(obj)

    def pods_of(obj: Json) -> list[Json]:
        return [obj] if obj["kind"] == "Pod" else [pod for child in owned[kind_and_name(obj)] for pod in pods_of(child)]

    return {kind_and_name(obj): Workload(obj, owned[kind_and_name(obj)], pods_of(obj)) for obj in owned[""]}


def owner_key(obj: Json) -> str:
    """Return the `Kind/name` of the object's owner, or "" if it has none."""
    return next(map(reference_key, obj["metadata"].get("ownerReferences", [])), "")


def _uids(pods: list[Json]) -> set[str]:
    return {pod["metadata"]["uid"] for pod in pods}


def _ordinal(pod: Json) -> int:
    return int(pod["metadata"]["labels"][POD_INDEX])


def _revision(pod: Json) -> str:
    return pod["metadata"]["labels"][REVISION_HASH]


def _template(obj: Json) -> Json:
    """Return the pod template without the label that a Deployment adds to its ReplicaSet's copy."""
    template = obj["spec"]["template"]
    labels = {key: value for key, value in template["metadata"]["labels"].items() if key != "pod-template-hash"}
    return template | {"metadata": template["metadata"] | {"labels": labels}}
