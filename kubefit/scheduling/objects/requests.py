"""Computes a pod's requests and limits. Sums are in thousandths, so that rounding happens once."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from kubefit.scheduling.objects.pod_spec import Container, PodSpec, PodStatus
from kubefit.scheduling.objects.quantity import (
    CPU,
    HUGEPAGES_PREFIX,
    MEMORY,
    Amounts,
    Quantity,
    ResourceList,
    amount,
    amounts,
)

Milli = dict[str, int]

NON_ZERO_DEFAULTS: ResourceList = {CPU: Quantity(100), MEMORY: Quantity(200 * 2**20 * 1000)}
"""The requests that the fit score assumes for a container that states none."""
WHOLE_POD = "<pod>"
"""What stands for a container's name in a resize of pod-level resources."""


class Resize(NamedTuple):
    """A container, or a whole pod, whose status and spec disagree."""

    held: ResourceList
    infeasible: bool
    """Whether the kubelet has refused the new spec, so that only `held` counts."""

    def counted(self, requests: ResourceList) -> ResourceList:
        return self.held if self.infeasible else _larger(requests, self.held)


def aggregate(spec: PodSpec, resources_of: Callable[[Container], ResourceList]) -> Milli:
    """Return a pod's peak: all containers that run together, or an init container with the sidecars before it."""
    total: Milli = {}
    for container in spec.containers:
        _add(total, resources_of(container))
    sidecars: Milli = {}
    peaks: list[Milli] = []
    for container in spec.init_containers:
        resources = resources_of(container)
        if container.is_sidecar:
            _add(total, resources)
            _add(sidecars, resources)
        else:
            peaks.append(_add(dict(sidecars), resources))
    for peak in peaks:
        for name, milli in peak.items():
            total[name] = max(total.get(name, 0), milli)
    return total


def pod_requests(
    spec: PodSpec,
    resizing: Mapping[str, Resize],
    *,
    defaults: ResourceList | None = None,
    pod_level: bool = True,
) -> Amounts:
    """Return the pod's effective requests. `defaults` fills in those that a container leaves out."""

    if len(spec.containers) == 1 and not (spec.init_containers or spec.overhead or spec.resources.requests or resizing):
        own = spec.containers[0].resources.requests  # Most pods are this plain.
        return amounts(defaults | own if defaults else own)

    def requests_of(container: Container) -> ResourceList:
        requests = container.resources.requests
        if resize := resizing.get(container.name):
            requests = resize.counted(requests)
        return defaults | requests if defaults else requests

    total = aggregate(spec, requests_of)
    if pod_level and spec.resources.requests:
        own = spec.resources.requests
        if resize := resizing.get(WHOLE_POD):
            own = {name: resize.counted(own).get(name, Quantity(0)) for name in own}
        total |= _pod_level(own)
    if spec.overhead:
        _add(total, spec.overhead)
    return {name: amount(name, milli) for name, milli in total.items()}


def pod_limits(spec: PodSpec) -> Amounts:
    total = aggregate(spec, lambda container: container.resources.limits) | _pod_level(spec.resources.limits)
    _add(total, {name: quantity for name, quantity in spec.overhead.items() if total.get(name)})
    return {name: amount(name, milli) for name, milli in total.items()}


def resizing_containers(spec: PodSpec, status: PodStatus) -> dict[str, Resize]:
    """Return the containers whose status changes their effective requests, by name, and likewise `WHOLE_POD`."""
    reported = {
        running.name: _larger(running.resources.requests, running.allocated_resources)
        for running in status.container_statuses + status.init_container_statuses
        if running.resources is not None
    }
    infeasible = any(
        condition.type == "PodResizePending" and condition.reason == "Infeasible" for condition in status.conditions
    )
    resizing = {
        container.name: Resize(reported[container.name], infeasible)
        for container in (*spec.containers, *(init for init in spec.init_containers if init.is_sidecar))
        if container.name in reported
        if infeasible or _larger(container.resources.requests, reported[container.name]) != container.resources.requests
    }
    if status.resources is not None and (own := spec.resources.requests):
        held = _larger(status.resources.requests, status.allocated_resources)
        if infeasible or any(name in held and held[name].milli > own[name].milli for name in own):
            resizing[WHOLE_POD] = Resize(held, infeasible)
    return resizing


def _larger(base: ResourceList, other: ResourceList) -> ResourceList:
    return base | {name: value for name, value in other.items() if name not in base or value.milli > base[name].milli}


def is_pod_level(resource: str) -> bool:
    return resource in (CPU, MEMORY) or resource.startswith(HUGEPAGES_PREFIX)


def _pod_level(resources: ResourceList) -> Milli:
    return {name: quantity.milli for name, quantity in resources.items() if is_pod_level(name)}


def _add(total: Milli, resources: ResourceList) -> Milli:
    for name, quantity in resources.items():
        total[name] = total.get(name, 0) + quantity.milli
    return total
