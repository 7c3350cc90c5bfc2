"""Puts a pod's resource claims in words, and finds what a run has left out about DRA devices."""

from collections.abc import Iterator

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.dynamic_resources.holdings import Held, Stock, claims_given_to
from kubefit.scheduling.plugins.dynamic_resources.inventory import Inventory
from kubefit.scheduling.plugins.dynamic_resources.objects import (
    DeviceTaint,
    DeviceTaintRule,
    DeviceToleration,
    ExactRequest,
    ResourceClaim,
    ResourceClaimTemplate,
    ResourceSlice,
)
from kubefit.scheduling.text import agreeing, counted, listed


def claims_in_words(pod: Pod, objects: ObjectStore) -> Iterator[str]:
    """Yield what each of a pod's claims asks for. One that the input lacks goes by its name."""
    for entry in pod.template.spec.resource_claims:
        shared = entry.resource_claim_name
        source = (
            objects.get(ResourceClaim, shared, pod.namespace)
            if shared
            else objects.get(ResourceClaimTemplate, entry.resource_claim_template_name or "", pod.namespace)
        )
        requests = source.claim_spec.devices.requests if source and source.claim_spec else ()
        devices = " and ".join(" or ".join(_devices(choice) for _, choice in own.choices) for own in requests)
        if shared:
            yield f"the shared claim {shared}" + (f" ({devices})" if devices else "")
        else:
            yield devices or f"the claim {entry.name}"


def _devices(request: ExactRequest) -> str:
    noun = f"{'matching ' if request.selectors else ''}{request.device_class_name} device"
    return f"all {noun}s" if request.allocation_mode == "All" else counted(request.count or 1, noun)


def notices_about_devices(cluster: Cluster) -> Iterator[Notice]:
    if not cluster.objects.has(ResourceSlice):
        return
    if cluster.ledger(Inventory).has_given_up:
        message = "The search for DRA devices gave up on some nodes, which the real scheduler may use."
        yield Notice("scheduler", message)
    if evicted := dict(_evicted(cluster)):
        message = (
            f"The device taint {listed(dict.fromkeys(evicted.values()))} would evict {counted(len(evicted), 'pod')} "
            f"({listed(evicted)}). {agreeing(len(evicted), 'It keeps its node', 'They keep their nodes')} "
            "and devices here."
        )
        yield Notice("DeviceTaint", message, unmodelled=True)


def _evicted(cluster: Cluster) -> Iterator[tuple[str, DeviceTaint]]:
    """Yield the running pods of the snapshot that hold a device whose NoExecute taint they do not tolerate."""
    inventory, objects = cluster.ledger(Inventory), cluster.objects
    is_tainted = objects.has(DeviceTaintRule) or objects.derived(ResourceSlice, _have_taints)
    stock = Stock.of(objects)
    for pod, node in cluster.bound_pods() if inventory.rules.taints and is_tainted else ():
        for held in stock.held_by(pod) if not (pod.terminating or claims_given_to(pod)) else ():
            taints = {(*own.pool.id, own.name): own.taints for own in inventory.devices_on(node).devices}
            for grant in held.allocated.grants:
                tolerations = _tolerations(pod, held, cluster).get(grant.request, ())
                for taint in taints.get(grant.device, ()):
                    if taint.effect == "NoExecute" and not any(each.tolerates(taint) for each in tolerations):
                        yield pod.key, taint


def _have_taints(slices: list[ResourceSlice]) -> bool:
    return any(device.fields.taints for source in slices for device in source.spec.devices)


def _tolerations(pod: Pod, held: Held, cluster: Cluster) -> dict[str, tuple[DeviceToleration, ...]]:
    claim = cluster.objects.get(ResourceClaim, held.claim.partition("/")[2], pod.namespace)
    requests = claim.spec.devices.requests if claim and claim.spec else ()
    return {name: choice.tolerations for request in requests for name, choice in request.choices}
