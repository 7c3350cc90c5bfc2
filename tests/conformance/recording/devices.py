"""Offers pods with resource claims to the real kube-scheduler, and reads which devices they got."""

import copy
import re

from tests.conformance.cases import Json, identity, pod_key
from tests.conformance.control_plane import wait_until
from tests.conformance.recording.claims import (
    allocation,
    beside,
    consumer,
    extended_name,
    generate_claims,
    owner_reference,
    pod_uid,
    results,
)
from tests.conformance.recording.cluster import BOUND, FAILED, NO_FIT, NOMINATED, Cluster, Unreliable

EXTENDED = "<extended-resources>"  # in `devices`, the claim that the scheduler makes itself
HELD = "Status after running PreEnqueue plugin"
DEALLOCATED = "deallocation of ResourceClaim completed"
ONE_DRIVER = re.compile(r"device\.driver == '[^']+'( && [^|?]*)?")


class ClaimCluster(Cluster):
    """A cluster in which claims are made from templates and let go by victims, as the claim controller would."""

    def offer(self, pod: Json) -> Json:
        key = pod_key(pod)
        self.log.entries.clear()
        stored = self.store.create(pod)
        generated = generate_claims(self.store, pod, stored["metadata"]["uid"])
        claims = self._claims(pod, generated)
        if claims is None:
            self.log.wait(HELD, pod=key)
            self._withdraw(pod, generated)
            return {"pod": pod, "expect": {"node": None}}

        first = self.log.wait(BOUND, NO_FIT, FAILED, pod=key)
        if first["msg"] == FAILED:
            self._withdraw(pod, generated)
            random_name = any(claim["metadata"]["name"] in first["err"] for claim in generated.values())
            return {"pod": pod, "expect": {"node": None} | ({} if random_name else {"message": first["err"]})}
        if "timed out" in first.get("err", ""):
            raise Unreliable("the allocator ran out of time")
        if first["msg"] == NO_FIT and not self.log.find(NOMINATED, pod=key) and DEALLOCATED not in first["err"]:
            self._await_condition(pod, first["err"])
            self._withdraw(pod, generated)
            return {"pod": pod, "expect": {"node": None, "feasible": [], "message": first["err"]}}

        expect = self._binding(stored, first)
        self.running[key] = stored
        status = self.store.get(pod)["status"]
        claims |= self._extended_claim(pod, status)
        updates = {name: self._reserved(claim, pod) for name, claim in claims.items()}
        released = self._release(expect.get("victims", []))
        if updates and not released and self._determined(claims, updates, expect["node"]):
            fields = ("request", "driver", "pool", "device")
            expect["devices"] = {name: [{f: r[f] for f in fields} for r in results(c)] for name, c in updates.items()}
        changed = {identity(obj): self._case_name(obj, pod) for obj in [*updates.values(), *released]}
        if updates:
            changed[identity(pod)] = self._bound_pod(pod, expect["node"], status)
        return {"pod": pod, "expect": expect} | ({"updates": list(changed.values())} if changed else {})

    def _claims(self, pod: Json, generated: dict[str, Json]) -> dict[str, Json] | None:
        """The pod's claims by their names in it, or None if it must wait for one."""
        claims = {}
        for entry in pod["spec"].get("resourceClaims", []):
            named = beside(pod, "ResourceClaim", entry.get("resourceClaimName", ""))
            claim = generated.get(entry["name"]) or self.store.objects.get(identity(named))
            if claim is None or "deletionTimestamp" in claim["metadata"]:
                return None
            claims[entry["name"]] = claim
        return claims

    def _await_condition(self, pod: Json, message: str) -> None:
        def written() -> bool:
            return any(c.get("message") == message for c in self.store.get(pod)["status"].get("conditions", []))

        wait_until(written, f"the condition of {pod_key(pod)}")

    def _withdraw(self, pod: Json, generated: dict[str, Json]) -> None:
        self.store.delete(pod)
        self.log.wait("Delete event for unscheduled pod", pod=pod_key(pod))
        for claim in generated.values():
            self.store.delete(claim)

    def _binding(self, pod: Json, first: dict[str, str]) -> Json:
        """Follow the pod to its node, through a preemption or a deallocation if its first attempt began one."""
        key, nominated = pod_key(pod), self.log.find(NOMINATED, pod=pod_key(pod))
        deallocated = DEALLOCATED in first.get("err", "")
        if deallocated and nominated:
            raise Unreliable("the pod both preempted and gave up an allocation")
        victims = self._finish_preemption(pod) if nominated else []
        bound = self.log.wait(BOUND, pod=key)
        self.log.wait("Add event for scheduled pod", pod=key)
        if nominated:
            if [entry["node"] for entry in self.log.find(NOMINATED, pod=key)] != [bound["node"]]:
                raise Unreliable("the pod preempted twice, or did not land where it preempted")
            return {"node": bound["node"], "best": [bound["node"]], "victims": victims}
        if deallocated:
            self.log.entries[:] = [entry for entry in self.log.entries if entry["msg"] != NO_FIT]
            return {"node": bound["node"], "best": self._placement(key, bound)["best"]}
        return self._placement(key, bound)

    def _extended_claim(self, pod: Json, status: Json) -> dict[str, Json]:
        if "extendedResourceClaimStatus" not in status:
            return {}
        claim = beside(pod, "ResourceClaim", status["extendedResourceClaimStatus"]["resourceClaimName"])
        stored = self.store.get(claim)
        claim["metadata"] |= {key: stored["metadata"][key] for key in ("annotations", "ownerReferences")}
        return {EXTENDED: claim | {"spec": stored["spec"]}}

    def _reserved(self, claim: Json, pod: Json) -> Json:
        """The claim as the scheduler left it, which is remembered."""
        holders = [*claim.get("status", {}).get("reservedFor", []), consumer(pod)]
        reserved = copy.deepcopy(claim)
        reserved["status"] = {"allocation": self.store.get(claim)["status"]["allocation"], "reservedFor": holders}
        if "ownerReferences" in claim["metadata"] and "status" not in claim:
            reserved["metadata"]["ownerReferences"] = [owner_reference(pod, pod_uid(pod))]
        self.store.objects[identity(claim)] = reserved
        return reserved

    def _release(self, victims: list[str]) -> list[Json]:
        """The claims that the victims held, without them. Only the case is changed: the cluster must be rebuilt."""
        released: list[Json] = []
        for claim in self.store.of_kind("ResourceClaim"):
            holders = claim.get("status", {}).get("reservedFor", [])
            left = [holder for holder in holders if pod_key(beside(claim, "Pod", holder["name"])) not in victims]
            if left != holders:
                released.append(claim | {"status": claim["status"] | {"reservedFor": left} if left else {}})
        return released

    def _determined(self, before: dict[str, Json], now: dict[str, Json], node_name: str) -> bool:
        """Slices are searched in a random order, so each driver that gave a device must have one slice on the node."""
        node = self.store.objects["Node", f"default/{node_name}"]
        slices = [s["spec"] for s in self.store.of_kind("ResourceSlice") if may_reach(s["spec"], node)]
        newest: dict[tuple[str, str], int] = {}
        for spec in sorted(slices, key=generation):
            newest[spec["driver"], spec["pool"]["name"]] = generation(spec)
        drivers = [s["driver"] for s in slices if generation(s) == newest[s["driver"], s["pool"]["name"]]]
        classes = [c["spec"].get("selectors", []) for c in self.store.of_kind("DeviceClass")]
        if not all(any(ONE_DRIVER.fullmatch(s["cel"]["expression"]) for s in selectors) for selectors in classes):
            return len(drivers) == 1
        fresh = [claim for name, claim in now.items() if claim["status"]["allocation"] != allocation(before[name])]
        return all(drivers.count(result["driver"]) == 1 for claim in fresh for result in results(claim))

    def _case_name(self, claim: Json, pod: Json) -> Json:
        """The server names the claim for extended resources at random."""
        if not claim["metadata"]["name"].startswith(f"{pod['metadata']['name']}-extended-resources-"):
            return claim
        return claim | {"metadata": claim["metadata"] | {"name": extended_name(pod)}}

    def _bound_pod(self, pod: Json, node: str, status: Json) -> Json:
        kept = {key: status[key] for key in ("resourceClaimStatuses", "extendedResourceClaimStatus") if key in status}
        if "extendedResourceClaimStatus" in kept:
            kept["extendedResourceClaimStatus"]["resourceClaimName"] = extended_name(pod)
        metadata, spec = pod["metadata"] | {"uid": pod_uid(pod)}, pod["spec"] | {"nodeName": node}
        return pod | {"metadata": metadata, "spec": spec} | ({"status": kept} if kept else {})


def generation(spec: Json) -> int:
    return int(spec["pool"].get("generation", 0))


def may_reach(spec: Json, node: Json) -> bool:
    """False only where a slice certainly offers nothing to this node."""
    if "nodeName" in spec:
        return bool(spec["nodeName"] == node["metadata"]["name"])
    terms, labels = spec.get("nodeSelector", {}).get("nodeSelectorTerms", []), node["metadata"].get("labels", {})
    rules = [rule for term in terms for rule in term.get("matchExpressions", []) if rule["operator"] == "In"]
    return all(labels.get(rule["key"]) in rule["values"] for rule in rules)
