"""Sizes a pod as the admission controller of the VerticalPodAutoscaler does."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from kubefit.scheduling.objects.autoscalers import VerticalPodAutoscaler
from kubefit.scheduling.objects.pod_spec import Container, PodSpec
from kubefit.scheduling.objects.policies import LimitRangeItem
from kubefit.scheduling.objects.quantity import Quantity, ResourceList
from kubefit.scheduling.objects.requests import aggregate
from kubefit.scheduling.objects.volumes import Resources


def with_recommendation(
    spec: PodSpec, autoscaler: VerticalPodAutoscaler, rules: Sequence[LimitRangeItem] = ()
) -> PodSpec:
    """Return the spec at the VPA's target. Limits keep their ratio to requests unless its policy says not to.

    The VPA keeps each container within these `rules` of LimitRanges.
    """
    return with_resources(spec, lambda container: _recommended(autoscaler, container, rules))


def _recommended(autoscaler: VerticalPodAutoscaler, container: Container, rules: Sequence[LimitRangeItem]) -> Resources:
    recommended = autoscaler.status.recommendation.container_recommendations
    target = next((entry.target for entry in recommended if entry.container_name == container.name), {})
    policy, old = autoscaler.policy_for(container.name), container.resources
    if policy.mode in ("Off", False):
        return old
    requests, limits = dict(old.requests), dict(old.limits)
    for name, amount in target.items():
        if policy.controlled_resources is not None and name not in policy.controlled_resources:
            continue
        wanted = max(amount, policy.min_allowed.get(name, amount), key=_milli)
        wanted = min(wanted, policy.max_allowed.get(name, wanted), key=_milli)
        for rule in (rule for rule in rules if rule.type == "Container"):
            wanted = max(wanted, rule.min.get(name, wanted), key=_milli)
            if name in rule.max:
                wanted = min(wanted, _request_at(rule.max[name], old, name), key=_milli)
        requests[name] = wanted
        if name in limits and policy.controlled_values == "RequestsOnly":
            requests[name] = min(wanted, limits[name], key=_milli)
        elif name in limits:
            limits[name] = _in_proportion(limits[name], old.requests.get(name, limits[name]), wanted)
    return Resources(requests, limits)


def _milli(quantity: Quantity) -> int:
    return quantity.milli


def _request_at(limit: Quantity, old: Resources, name: str) -> Quantity:
    """Return the request that goes with this limit, at the container's ratio of the two."""
    if name not in old.limits or name not in old.requests or not (old.limits[name].milli and old.requests[name].milli):
        return limit
    return Quantity(limit.milli * old.requests[name].milli // old.limits[name].milli, binary=limit.binary)


def _in_proportion(limit: Quantity, request: Quantity, wanted: Quantity) -> Quantity:
    return Quantity(-(-limit.milli * wanted.milli // request.milli), binary=limit.binary) if request.milli else wanted


def with_resources(spec: PodSpec, resources_of: Callable[[Container], Resources]) -> PodSpec:
    spec = replace(
        spec,
        containers=tuple(replace(container, resources=resources_of(container)) for container in spec.containers),
        init_containers=tuple(
            replace(container, resources=resources_of(container)) for container in spec.init_containers
        ),
    )
    # Figures for the pod as a whole may not be less than its containers' sum.
    summed = aggregate(spec, lambda container: container.resources.requests)

    def covering(own: ResourceList) -> ResourceList:
        return {
            name: Quantity(max(quantity.milli, summed.get(name, 0)), binary=quantity.binary)
            for name, quantity in own.items()
        }

    return replace(spec, resources=Resources(covering(spec.resources.requests), covering(spec.resources.limits)))
