"""Says what the answer for a pod with claims assumes, and what it leaves out."""

from collections.abc import Iterator

from kubefit.scheduling.notices import Notice
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.dynamic_resources import extended
from kubefit.scheduling.plugins.dynamic_resources.cel import compiled
from kubefit.scheduling.plugins.dynamic_resources.holdings import PLUGIN, Stock
from kubefit.scheduling.plugins.dynamic_resources.objects import (
    Attribute,
    ClaimSpec,
    DeviceClass,
    DeviceRequest,
    DeviceTaintRule,
    ResourceClaim,
    ResourceClaimTemplate,
    ResourceSlice,
    expressions,
)
from kubefit.scheduling.plugins.dynamic_resources.pod_claims import FETCH, Awaited, PodClaim, claims_of
from kubefit.scheduling.plugins.dynamic_resources.requests import Wanted, attributes_read, wanted_by
from kubefit.scheduling.plugins.dynamic_resources.rules import rules_of
from kubefit.scheduling.text import agreeing, counted, listed, shown
from kubefit.scheduling.versions import KubernetesVersion

_NO_VALUE = Attribute()


def notices_of_claims(pod: Pod, objects: ObjectStore, kubernetes: KubernetesVersion, enabled: bool) -> Iterator[Notice]:
    """Yield the remarks on a pod that is about to be scheduled. `enabled` is whether its profile runs the plugin."""
    template, entries = pod.template, pod.template.spec.resource_claims
    classes = extended.provided_to(template, objects, kubernetes)
    for resource in extended.asked_by(template, objects, kubernetes):
        if resource not in classes:
            yield Notice(pod.workload, f"Kubernetes {kubernetes.name} places it without any device for {resource}.")
    for resource in _ungated_resources(pod, objects) if not rules_of(kubernetes).extended_resources else ():
        yield Notice(pod.workload, _gate_is_off(f"A DeviceClass offers {resource}", "DRAExtendedResource", kubernetes))
    if not entries and not classes:
        return
    if not enabled:
        if kubernetes.has("DynamicResourceAllocation"):
            gap = f"It asks for devices by DRA, and is placed without them: the scheduler has no {PLUGIN} plugin."
        else:
            gap = _gate_is_off("It has resource claims", "DynamicResourceAllocation", kubernetes)
            gap += " Until then, it is placed without devices."
        yield Notice(pod.workload, gap, unmodelled=True)
        return
    yield from _about_allocation(pod, [*classes.values()], objects, kubernetes)


def _about_allocation(
    pod: Pod, classes: list[DeviceClass], objects: ObjectStore, kubernetes: KubernetesVersion
) -> Iterator[Notice]:
    """`classes` are those that provide the pod's extended resources."""
    claims, stock = claims_of(pod, objects), Stock.of(objects)
    if lacking := [name for name, view in _kinds_needed(pod, claims) if not objects.has(view)]:
        yield Notice(pod.workload, f"It asks for devices by DRA, and the input lacks all {listed(lacking)}. {FETCH}")
    if stock.assumed:
        lead = f"The snapshot lacks the allocations of {counted(len(stock.assumed), 'pod')} ({listed(stock.assumed)})"
        were, their = agreeing(len(stock.assumed), "was", "were"), agreeing(len(stock.assumed), "its", "their")
        yield Notice("snapshot", f"{lead}, which {were} given the first devices that {their} claims allow. {FETCH}")
    if isinstance(claims, Awaited):
        return
    gaps = []
    if objects.derived(ResourceSlice, _have_only_names):
        gaps.append("The snapshot was stored without the devices of its ResourceSlices. Store the cluster again.")
    if stock.unknown:
        gaps.append(f"The devices of {listed(stock.unknown)} are unknown, and count as free. {FETCH}")
    if unknown := [claim.entry for claim in claims if claim.spec is None]:
        gaps.append(f"The input does not say what its claim {listed(unknown)} asks for, so it is placed without that.")
    if pod.template.spec.node_name and not all(_is_allocated(claim, objects) for claim in claims):
        gaps.append(
            "Its nodeName bypasses the scheduler, which alone allocates claims, so it may never start. "
            "It is given devices here. Select the node by its label instead."
        )
    specs = [claim.spec for claim in claims if claim.spec]
    gaps += _selectors_left_out([request for spec in specs for request in spec.devices.requests], classes, objects)
    gaps += _attributes_left_out(specs, objects, kubernetes)
    gaps += _gates_left_off(specs, objects, kubernetes)
    yield from (Notice(pod.workload, gap, unmodelled=True) for gap in gaps)


def _kinds_needed(pod: Pod, claims: list[PodClaim] | Awaited) -> Iterator[tuple[str, type[ApiObject]]]:
    entries = pod.template.spec.resource_claims
    yield from (("DeviceClasses", DeviceClass), ("ResourceSlices", ResourceSlice))
    if isinstance(claims, Awaited) and any(entry.resource_claim_name for entry in entries):
        yield "ResourceClaims", ResourceClaim
    if isinstance(claims, Awaited) and any(entry.resource_claim_template_name for entry in entries):
        yield "ResourceClaimTemplates", ResourceClaimTemplate


def _is_allocated(claim: PodClaim, objects: ObjectStore) -> bool:
    namespace, _, name = claim.key.partition("/")
    stored = objects.get(ResourceClaim, name, namespace)
    return bool(stored and stored.status.allocation)


def _attributes_left_out(claims: list[ClaimSpec], objects: ObjectStore, kubernetes: KubernetesVersion) -> Iterator[str]:
    if unreadable := objects.derived(ResourceSlice, _unreadable_attributes):
        wanted = (wanted_by(claim, objects, rules_of(kubernetes)) for claim in claims)
        read = attributes_read(claim for claim in wanted if isinstance(claim, Wanted))
        for name in sorted(unreadable if read is None else unreadable & read):
            yield f"The device attribute {shown(name)} is not a string, int, bool or version, so its value is unknown."


def _unreadable_attributes(slices: list[ResourceSlice]) -> frozenset[str]:
    devices = (device.fields for source in slices for device in source.spec.devices)
    attributes = (item for device in devices for item in device.attributes.items())
    return frozenset(name.rpartition("/")[2] for name, value in attributes if value == _NO_VALUE)


def _ungated_resources(pod: Pod, objects: ObjectStore) -> list[str]:
    names = (known.spec.extended_resource_name for known in objects.all(DeviceClass))
    return [name for name in names if pod.template.requests.get(name)]


def _selectors_left_out(
    requests: list[DeviceRequest], classes: list[DeviceClass], objects: ObjectStore
) -> Iterator[str]:
    choices = [choice for request in requests for _, choice in request.choices]
    classes += filter(None, (objects.get(DeviceClass, choice.device_class_name) for choice in choices))
    lists = (*(choice.selectors for choice in choices), *(known.spec.selectors for known in classes))
    for expression in dict.fromkeys(text for selectors in lists for text in expressions(selectors)):
        selector = compiled(expression)
        quoted = shown(" ".join(expression.split())) if selector.unsupported or selector.invalid else ""
        if selector.unsupported:
            yield f"The selector `{quoted}` {selector.unsupported}, so it is taken to match every device."
        elif selector.invalid:
            yield f"The cluster accepted the selector `{quoted}`, but it does not compile here."


def _gates_left_off(claims: list[ClaimSpec], objects: ObjectStore, kubernetes: KubernetesVersion) -> Iterator[str]:
    """An API server drops the fields of a gate that is off, so a cluster that has them probably runs with it on."""
    requests = [request for claim in claims for request in claim.devices.requests]
    choices = [choice for request in requests for _, choice in request.choices]
    used = objects.derived(ResourceSlice, _gated_fields) | {
        gate: field
        for gate, field, is_used in (
            ("DRAPrioritizedList", "firstAvailable", any(request.first_available for request in requests)),
            ("DRAAdminAccess", "adminAccess", any(choice.admin_access for choice in choices)),
            ("DRAConsumableCapacity", "capacity.requests", any(choice.capacity.requests for choice in choices)),
            ("DRADeviceTaints", "DeviceTaintRules", objects.has(DeviceTaintRule)),
        )
        if is_used
    }
    if kubernetes.has("DRADeviceTaints") and objects.has(DeviceTaintRule) and not rules_of(kubernetes).taint_rules:
        used["DRADeviceTaintRules"] = "DeviceTaintRules"
    for gate, field in used.items():
        if not kubernetes.has(gate):
            yield _gate_is_off(f"The input has {field}", gate, kubernetes)


def _have_only_names(slices: list[ResourceSlice]) -> bool:
    return any(not source.spec.driver for source in slices)


def _gated_fields(slices: list[ResourceSlice]) -> dict[str, str]:
    used = {}
    for source in slices:
        if source.has_counters or source.spec.per_device_node_selection:
            used["DRAPartitionableDevices"] = "partitionable devices"
        if source.binds_late:
            used["DRADeviceBindingConditions"] = "devices with bindingConditions"
        for device in source.spec.devices:
            if device.fields.allow_multiple_allocations:
                used["DRAConsumableCapacity"] = "devices with allowMultipleAllocations"
            if device.fields.taints:
                used["DRADeviceTaints"] = "device taints"
    return used


def _gate_is_off(finding: str, gate: str, kubernetes: KubernetesVersion) -> str:
    return (
        f"{finding}, but the feature gate {gate} is off in this run of Kubernetes {kubernetes.name}. "
        "If it is on in the cluster, set it in featureGates."
    )
