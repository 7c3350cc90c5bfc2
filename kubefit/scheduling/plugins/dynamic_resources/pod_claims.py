"""Finds a pod's claims. For a template, that is the claim which the controller has made or would make."""

from typing import NamedTuple

from kubefit.scheduling.framework import Cause
from kubefit.scheduling.notices import how_to_fetch
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.pod import GENERATED_CLAIMS, Pod
from kubefit.scheduling.objects.pod_spec import PodResourceClaim
from kubefit.scheduling.plugins.dynamic_resources.objects import ClaimSpec, ResourceClaim, ResourceClaimTemplate

FETCH = how_to_fetch("deviceclasses,resourceslices,resourceclaims,resourceclaimtemplates -A")


class PodClaim(NamedTuple):
    """One of a pod's claims."""

    entry: str
    """Its name in the pod."""
    key: str
    """The ResourceClaim's namespace and name, or empty if it is made from a template in this run."""
    spec: ClaimSpec | None
    """None if it is unknown, because release 97b39c3 stored only names."""


class Awaited(NamedTuple):
    """Why a pod is not tried yet."""

    reason: str
    cause: Cause


def claims_of(pod: Pod, objects: ObjectStore) -> list[PodClaim] | Awaited:
    written = pod.annotations.get(GENERATED_CLAIMS, "")
    generated = dict(pair.partition("=")[::2] for pair in written.split())
    claims: list[PodClaim] = []
    for entry in pod.template.spec.resource_claims:
        found = _claim_of(pod, entry, generated.get(entry.name), objects)
        if isinstance(found, Awaited):
            return found
        if found and not (found.key and any(found.key == other.key for other in claims)):
            claims.append(found)
    return claims


def _claim_of(
    pod: Pod, entry: PodResourceClaim, generated: str | None, objects: ObjectStore
) -> PodClaim | Awaited | None:
    if generated == "":
        return None
    name = entry.resource_claim_name or generated
    if name and (claim := objects.get(ResourceClaim, name, pod.namespace)):
        if claim.metadata.deletion_timestamp:
            return _awaited(claim.ref.kind, name, "is being deleted")
        if not entry.resource_claim_name and not is_owned_by(claim, pod):
            return _awaited(claim.ref.kind, name, "was not created for the pod")
        return PodClaim(entry.name, claim.ref.key, claim.spec)
    if entry.resource_claim_name:
        return _missing(ResourceClaim.__name__, entry.resource_claim_name, pod)
    if not entry.resource_claim_template_name:
        return PodClaim(entry.name, "", None)
    if template := objects.get(ResourceClaimTemplate, entry.resource_claim_template_name, pod.namespace):
        return PodClaim(entry.name, "", template.claim_spec)
    return _missing(ResourceClaimTemplate.__name__, entry.resource_claim_template_name, pod)


def is_owned_by(claim: ResourceClaim, pod: Pod) -> bool:
    owners = claim.metadata.owner_references
    return any(owner.kind == "Pod" and names_pod(owner.name, owner.uid, pod) for owner in owners)


def names_pod(name: str, uid: str, pod: Pod) -> bool:
    """Return whether a reference is to this pod. One that is written by hand may have no UID."""
    return name == pod.name and (uid == pod.uid or not uid or not pod.uid)


def claims_by_owner(claims: list[ResourceClaim]) -> dict[str, list[ResourceClaim]]:
    """Index the claims that were generated for pods, by the pod's namespace and name."""
    owned: dict[str, list[ResourceClaim]] = {}
    for claim in claims:
        for owner in claim.metadata.owner_references:
            if owner.kind == "Pod":
                owned.setdefault(f"{claim.namespace}/{owner.name}", []).append(claim)
    return owned


def _awaited(kind: str, name: str, state: str) -> Awaited:
    cause = Cause(f"waits for the {kind} {name}", f"Its pods are not tried, because the {kind} {name} {state}.")
    return Awaited(f'{kind.lower()} "{name}" {state}', cause)


def _missing(kind: str, name: str, pod: Pod) -> Awaited:
    detail = f"Its pods are not tried until the namespace {pod.namespace} has the {kind} {name}."
    return Awaited(f'{kind.lower()} "{name}" not found', Cause(f"lacks the {kind} {name}", detail))
