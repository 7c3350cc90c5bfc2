"""Offers one pod after another to the real kube-scheduler, and reads its answers from its log."""

from tests.conformance.cases import Json, pod_key
from tests.conformance.control_plane import scheduler_version
from tests.conformance.recording.scheduler_log import SchedulerLog
from tests.conformance.recording.store import Store
from tests.conformance.recording.volumes import VolumeController

ASYNC_PREEMPTION_SINCE = "v1.33"

BOUND = "Successfully bound pod to node"
NO_FIT = "Unable to schedule pod; no fit; waiting"
FAILED = "Error scheduling pod; retrying"
NOMINATED = "the target node for the preemption is determined"
SEEN_UPDATE = "Update event for unscheduled pod"


class Unreliable(Exception):
    """This step has no single right answer, so the case ends before it."""


class Cluster:
    """One case's cluster, with its scheduler running."""

    def __init__(self, store: Store, log: SchedulerLog, pods: list[Json]) -> None:
        self.store, self.log, self.volumes = store, log, VolumeController(store)
        self.running = {pod_key(p): p for p in pods if p["status"]["phase"] not in ("Succeeded", "Failed")}

    def offer(self, pod: Json) -> Json:
        """Create one pod and return its finished step."""
        key = pod_key(pod)
        self.log.entries.clear()
        stored = self.store.create(pod)
        outcome = self.log.wait(BOUND, NO_FIT, FAILED, "BindPodVolumes", pod=key)
        if outcome["msg"] == FAILED:
            raise Unreliable(f"scheduler error: {outcome.get('err')}")
        if outcome["msg"] == NO_FIT and not self.log.find(NOMINATED, pod=key):
            return {"pod": pod, "expect": self._refusal(pod, outcome["err"])}

        victims = self._finish_preemption(stored) if outcome["msg"] == NO_FIT else []
        updates = []
        if self.volumes.unbound_claims(pod):
            updates = self.volumes.bind(pod, self.log.wait("BindPodVolumes", pod=key)["node"])
        bound = self.log.wait(BOUND, pod=key)
        self.log.wait("Add event for scheduled pod", pod=key)
        self.running[key] = stored
        if not victims:
            expect = self._placement(key, bound)
        elif [entry["node"] for entry in self.log.find(NOMINATED, pod=key)] == [bound["node"]]:
            expect = {"node": bound["node"], "best": [bound["node"]], "victims": victims}
        else:
            raise Unreliable("the pod preempted twice, or did not land where it preempted")
        return {"pod": pod, "expect": expect} | ({"updates": updates} if updates else {})

    def _refusal(self, pod: Json, message: str) -> Json:
        self.log.wait(SEEN_UPDATE, pod=pod_key(pod))
        conditions = self.store.delete(pod)["status"]["conditions"]
        self.log.wait("Delete event for unscheduled pod", pod=pod_key(pod))
        if [c["message"] for c in conditions if c["type"] == "PodScheduled"] != [message]:
            raise Unreliable("the pod's condition differs from the log")
        return {"node": None, "feasible": [], "message": message}

    def _placement(self, key: str, bound: dict[str, str]) -> Json:
        node = bound["node"]
        if self.log.find(NO_FIT, FAILED, pod=key):
            raise Unreliable("the pod needed a second attempt")
        if bound["feasibleNodes"] == "1":  # a lone feasible node is not scored
            return {"node": node, "best": [node], "feasible": [node]}
        totals = {e["node"]: int(e["score"]) for e in self.log.find("Calculated node's final score for pod", pod=key)}
        scores: dict[str, dict[str, int]] = {name: {} for name in sorted(totals)}
        for entry in self.log.find("Plugin scored node for pod", pod=key):
            scores[entry["node"]][entry["plugin"]] = int(entry["score"])
        best = [name for name in scores if totals[name] == max(totals.values())]
        if len(totals) != int(bound["feasibleNodes"]) or node not in best:
            raise Unreliable("the logged scores do not explain the binding")
        return {"node": node, "best": best, "feasible": list(scores), "scores": scores}

    def _finish_preemption(self, pod: Json) -> list[str]:
        """Remove the victims, as their kubelet would."""
        key = pod_key(pod)
        lower = [p for p in self.running.values() if p["spec"]["priority"] < pod["spec"]["priority"]]
        if len({(p["spec"]["priority"], p["status"].get("startTime")) for p in lower}) < len(lower):
            raise Unreliable("possible victims tie on priority and start time")
        if any("deletionTimestamp" in self.store.objects["Pod", pod_key(p)]["metadata"] for p in lower):
            raise Unreliable("a possible victim is already terminating")
        if scheduler_version() >= ASYNC_PREEMPTION_SINCE:
            self.log.wait("Async Preemption finished completely", preemptor=key)
        self.log.wait(SEEN_UPDATE, BOUND, pod=key)
        victims = sorted({e["victim"] for e in self.log.find("Preemptor Pod preempted victim Pod", preemptor=key)})
        for victim in victims:
            self.store.delete(self.store.objects["Pod", victim])
            del self.running[victim]
        for victim in victims:
            self.log.wait("Delete event for scheduled pod", pod=victim)
        return victims
