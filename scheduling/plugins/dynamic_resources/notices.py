"""Says what the answer for a pod with claims assumes, and what it leaves out."""

from collections.abc import Iterator

from scheduling.notices import Notice
from scheduling.object_store import ObjectStore
from scheduling.objects.pod import Pod
from scheduling.plugins.dynamic_resources import extended
from scheduling.plugins.dynamic_resources.cel import compiled
from scheduling.plugins.dynamic_resources.holdings import PLUGIN, Stock
from scheduling.plugins.dynamic_resources.objects import (
    ClaimSpec,
    DeviceClass,
    DeviceRequest,
    DeviceTaintRule,
    ResourceSlice,
    expressions,
)
from scheduling.plugins.dynamic_resources.pod_claims import FETCH, Awaited, claims_of
from scheduling.plugins.dynamic_resources.rules import rules_of
from scheduling.text import counted, listed, shown
from scheduling.versions import KubernetesVersion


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
            gap = _gate_is_off("It is placed without its resource claims", "DynamicResourceAllocation", kubernetes)
        yield Notice(pod.workload, gap, unmodelled=True)
        return
    yield from _about_allocation(pod, [*classes.values()], objects, kubernetes)


def _about_allocation(
    pod: Pod, classes: list[DeviceClass], objects: ObjectStore, kubernetes: KubernetesVersion
) -> Iterator[Notice]:
    """`classes` are those that provide the pod's extended resources."""
    claims, stock = claims_of(pod, objects), Stock.of(objects)
    if not objects.has(ResourceSlice) and pod.template.spec.resource_claims:
        yield Notice(pod.workload, f"It has resource claims, and the snapshot has no ResourceSlices. {FETCH}")
    if stock.assumed:
        lead = f"The snapshot lacks the allocations of {counted(len(stock.assumed), 'pod')} ({listed(stock.assumed)})"
        yield Notice("snapshot", f"{lead}, which were given the first devices that their claims allow. {FETCH}")
    if isinstance(claims, Awaited):
        return
    gaps = []
    if objects.derived(ResourceSlice, _have_only_names):
        gaps.append("The snapshot was stored without the devices of its ResourceSlices. Store the cluster again.")
    if stock.unknown:
        gaps.append(f"The devices of {listed(stock.unknown)} are unknown, and count as free. {FETCH}")
    if unknown := [claim.entry for claim in claims if claim.spec is None]:
        gaps.append(f"The input does not say what its claim {listed(unknown)} asks for, so it is placed without that.")
    requests = [request for claim in claims if claim.spec for request in claim.spec.devices.requests]
    gaps += _selectors_left_out(requests, classes, objects)
    gaps += _gates_left_off([claim.spec for claim in claims if claim.spec], objects, kubernetes)
    yield from (Notice(pod.workload, gap, unmodelled=True) for gap in gaps)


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
