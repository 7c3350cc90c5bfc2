"""What the API server checks of ResourceClaims and their templates: quota, admin access and immutability."""

from collections import Counter

from msgspec.structs import replace

from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.base import ApiObject, Namespace
from kubefit.scheduling.plugins.dynamic_resources.objects import (
    ClaimSpec,
    ExactRequest,
    ResourceClaim,
    ResourceClaimTemplate,
)
from kubefit.scheduling.plugins.dynamic_resources.requests import MOST_DEVICES
from kubefit.scheduling.plugins.dynamic_resources.totals import resource_of
from kubefit.scheduling.versions import KubernetesVersion
from kubefit.simulator.admission.validation.problems import Problem, Problems, forbidden

ADMIN_ACCESS = "resource.kubernetes.io/admin-access"


def claim_usage(spec: ClaimSpec | None) -> Counter[str]:
    """Return what a claim uses of quotas. Of a request's choices, the largest of each class counts."""
    usage = Counter(["count/resourceclaims.resource.k8s.io"])
    for request in spec.devices.requests if spec else ():
        largest: Counter[str] = Counter()
        for _, choice in request.choices:
            count = MOST_DEVICES if choice.allocation_mode == "All" else choice.count or 1
            largest |= Counter({resource_of(choice.device_class_name): count})
        usage += largest
    return usage


def claim_problems(new: ApiObject, objects: ObjectStore, kubernetes: KubernetesVersion) -> Problems:
    """Yield what the API server finds in a claim or a template that is applied to these objects."""
    if not isinstance(new, ResourceClaim | ResourceClaimTemplate) or new.claim_spec is None:
        return
    old = objects.get(type(new), new.name, new.namespace)
    if isinstance(old, ResourceClaim | ResourceClaimTemplate):
        if old.claim_spec and _meaning(old.claim_spec) != _meaning(new.claim_spec):
            yield Problem("spec", "Invalid value: field is immutable")
        return
    home = objects.get(Namespace, new.namespace)
    # A namespace that the input lacks may have the label.
    if home and home.metadata.labels.get(ADMIN_ACCESS) != "true" and kubernetes.has("DRAAdminAccess"):
        asking = (index for index, request in enumerate(new.claim_spec.devices.requests) if request.is_for_admin)
        if (index := next(asking, None)) is not None:
            detail = f"admin access to devices requires the `{ADMIN_ACCESS}: true` label on the containing namespace"
            yield forbidden(f"spec.devices.requests[{index}].adminAccess", detail)


def _meaning(spec: ClaimSpec) -> object:
    """Return a value that is equal for specs that differ only in their API version and their defaults."""
    choices = [(name, *_defaulted(choice)) for request in spec.devices.requests for name, choice in request.choices]
    return choices, spec.devices.constraints


def _defaulted(choice: ExactRequest) -> tuple[object, ...]:
    return (
        choice.device_class_name,
        choice.selectors,
        choice.count or 1,
        choice.allocation_mode or "ExactCount",
        choice.admin_access,
        [replace(toleration, operator=toleration.operator or "Equal") for toleration in choice.tolerations],
        choice.capacity,
    )
