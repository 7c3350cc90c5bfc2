"""Stands in for the resource claim controller, and names claims as cases do."""

import uuid

from tests.conformance.cases import Json, identity, pod_key
from tests.conformance.recording.store import Store

API = "resource.k8s.io/v1"
POD_CLAIM_NAME = "resource.kubernetes.io/pod-claim-name"


def pod_uid(pod: Json) -> str:
    """Cases name a pod by this, and not by the random UID that it had on the server."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, pod_key(pod)))


def owner_reference(pod: Json, uid: str) -> Json:
    return {"apiVersion": "v1", "kind": "Pod", "name": pod["metadata"]["name"], "uid": uid, "controller": True}


def consumer(pod: Json) -> Json:
    return {"resource": "pods", "name": pod["metadata"]["name"], "uid": pod_uid(pod)}


def beside(pod: Json, kind: str, name: str) -> Json:
    """The least that names a DRA object in the pod's namespace."""
    metadata = {"name": name, "namespace": pod["metadata"].get("namespace", "default")}
    return {"apiVersion": API, "kind": kind, "metadata": metadata}


def generate_claims(store: Store, pod: Json, uid: str) -> dict[str, Json]:
    """Make the pod's claims from its templates, and return them by their names in the pod."""
    generated = {}
    for entry in pod["spec"].get("resourceClaims", []):
        wanted = beside(pod, "ResourceClaimTemplate", entry.get("resourceClaimTemplateName", ""))
        if template := store.objects.get(identity(wanted)):
            claim = beside(pod, "ResourceClaim", f"{pod['metadata']['name']}-{entry['name']}-{pod_uid(pod)[:5]}")
            claim["metadata"]["annotations"] = {POD_CLAIM_NAME: entry["name"]}
            claim["metadata"]["ownerReferences"] = [owner_reference(pod, uid)]
            generated[entry["name"]] = claim | {"spec": template["spec"]["spec"]}
            store.create(generated[entry["name"]])
    if statuses := [{"name": name, "resourceClaimName": c["metadata"]["name"]} for name, c in generated.items()]:
        patch = {"status": {"resourceClaimStatuses": statuses}}
        store.plane.request("PATCH", f"{store.path(pod)}/status", patch)
    return generated


def extended_name(pod: Json) -> str:
    return f"{pod['metadata']['name']}-extended-resources-{pod_uid(pod)[:5]}"


def allocation(claim: Json) -> Json:
    found: Json = claim.get("status", {}).get("allocation", {})
    return found


def results(claim: Json) -> list[Json]:
    return list(allocation(claim).get("devices", {}).get("results", []))
