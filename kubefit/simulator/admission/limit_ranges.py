"""The LimitRanger admission plugin: defaults for what a container leaves out, and bounds on what it states."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from kubefit.scheduling.objects.pod_spec import Container, PodSpec
from kubefit.scheduling.objects.policies import LimitRange, LimitRangeItem
from kubefit.scheduling.objects.quantity import Quantity, ResourceList
from kubefit.scheduling.objects.requests import aggregate
from kubefit.scheduling.objects.volumes import PersistentVolumeClaim, Resources


def with_limit_range_defaults(container: Container, ranges: Sequence[LimitRange]) -> Container:
    requests, limits = container.resources.requests, container.resources.limits
    for limit_range in ranges:
        for limit in limit_range.spec.limits:
            if limit.type == "Container":
                # The API server fills a LimitRange in too: `default` from `max`, `defaultRequest` from that or `min`.
                default = limit.max | limit.default
                requests, limits = limit.min | default | limit.default_request | requests, default | limits
    return replace(container, resources=Resources(requests, limits))


def violations(spec: PodSpec, limit_range: LimitRange) -> Iterator[str]:
    """Yield the ways in which a pod breaks a LimitRange, in the API server's words."""
    for limit in limit_range.spec.limits:
        if limit.type == "Container":
            for container in spec.all_containers:
                yield from _out_of_bounds(limit, container.resources)
                yield from _above_own_limit(container.resources)
        elif limit.type == "Pod":
            requests = aggregate(spec, lambda container: container.resources.requests)
            limits = aggregate(spec, lambda container: container.resources.limits)
            total = Resources(_listed(requests) | spec.resources.requests, _listed(limits) | spec.resources.limits)
            yield from _out_of_bounds(limit, total)


def claim_violations(claim: PersistentVolumeClaim, limit_range: LimitRange) -> Iterator[str]:
    requests = claim.spec.resources.requests
    for limit in limit_range.spec.limits:
        if limit.type == "PersistentVolumeClaim":
            # A claim has no limits, so its request stands for both.
            problems = _out_of_bounds(limit, Resources(requests, requests))
            yield from (problem.replace("but limit is", "but request is") for problem in problems)


def _listed(milli: dict[str, int]) -> ResourceList:
    return {name: Quantity(value, binary=name != "cpu") for name, value in milli.items()}


def _above_own_limit(resources: Resources) -> Iterator[str]:
    for name, request in resources.requests.items():
        if name in resources.limits and request.milli > resources.limits[name].milli:
            yield f'Invalid value: "{request}": must be less than or equal to {name} limit of {resources.limits[name]}'


def _out_of_bounds(limit: LimitRangeItem, resources: Resources) -> Iterator[str]:
    requests, limits = resources.requests, resources.limits
    for name, least in limit.min.items():
        rule = f"minimum {name} usage per {limit.type} is {least}"
        if name not in requests:
            yield f"{rule}.  No request is specified"
        elif requests[name].milli < least.milli:
            yield f"{rule}, but request is {requests[name]}"
    for name, most in limit.max.items():
        rule = f"maximum {name} usage per {limit.type} is {most}"
        if name not in limits:
            yield f"{rule}.  No limit is specified"
        elif limits[name].milli > most.milli:
            yield f"{rule}, but limit is {limits[name]}"
        elif name in requests and requests[name].milli > most.milli:
            yield f"{rule}, but request is {requests[name]}"
    for name, ratio in limit.max_limit_request_ratio.items():
        rule = f"{name} max limit to request ratio per {limit.type} is {ratio}"
        request, ceiling = (stated.get(name, Quantity(0)).milli for stated in (requests, limits))
        if not request or not ceiling:
            missing = "limit" if request else "request"
            yield f"{rule}, but no {missing} is specified or {missing} is 0"
        elif ceiling * 1000 > ratio.milli * request:
            yield f"{rule}, but provided ratio is {ceiling / request:f}"
