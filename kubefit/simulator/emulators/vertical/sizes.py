"""Computes a pod's spec at its new size. Each way of giving a size is a step from one spec to the next."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from kubefit.scheduling.objects.autoscalers import VerticalPodAutoscaler
from kubefit.scheduling.objects.pod_spec import DEFAULT_SCHEDULER, Affinity, Container, PodSpec
from kubefit.scheduling.objects.policies import LimitRangeItem
from kubefit.scheduling.objects.quantity import is_extended
from kubefit.scheduling.objects.volumes import Resources
from kubefit.simulator.admission.autoscaling import with_recommendation, with_resources
from kubefit.simulator.admission.mutations import with_injected
from kubefit.simulator.schema.request import NewResources

Warn = Callable[[str], None]
Step = Callable[[PodSpec, Warn], PodSpec]


@dataclass(frozen=True)
class FromManifest:
    """A step that takes the manifest's containers, and keeps any that were injected into the pod."""

    written: PodSpec
    declared: PodSpec
    """The template that the pods were made from."""

    def __call__(self, spec: PodSpec, warn: Warn) -> PodSpec:
        wanted, _ = with_injected(self.written, self.declared, spec)
        return replace(
            spec, containers=wanted.containers, init_containers=wanted.init_containers, resources=wanted.resources
        )


@dataclass(frozen=True)
class FromFigures:
    """A step that overrides the requests and limits of the named containers."""

    by_container: Mapping[str, NewResources]
    declared: PodSpec

    def __call__(self, spec: PodSpec, warn: Warn) -> PodSpec:
        return with_resources(spec, lambda container: self._resources(container, warn))

    def _resources(self, container: Container, warn: Warn) -> Resources:
        new, old = self.by_container.get(container.name), container.resources
        if new is None:
            return old
        written = next(
            (declared for declared in self.declared.all_containers if declared.name == container.name), container
        )
        # A request that the template leaves out follows the limit. An extended resource's always equals it.
        following = {
            name: limit
            for name, limit in new.limits.items()
            if name not in written.resources.requests or is_extended(name)
        }
        requests = old.requests | following | new.requests
        limits = old.limits | {name: amount for name, amount in new.requests.items() if is_extended(name)} | new.limits
        for name in sorted(requests.keys() & limits.keys()):
            request, limit = requests[name], limits[name]
            if request.milli <= limit.milli:
                continue
            if name in new.limits:
                warn(f"The {name} request of {container.name} is lowered from {request} to its new limit, {limit}.")
                requests[name] = limit
            else:
                warn(f"The {name} limit of {container.name} is raised from {limit} to its new request, {request}.")
                limits[name] = request
        return Resources(requests, limits)


@dataclass(frozen=True)
class FromAutoscaler:
    """A step that applies a VPA's target."""

    autoscaler: VerticalPodAutoscaler
    limit_range: Sequence[LimitRangeItem] = ()

    def __call__(self, spec: PodSpec, warn: Warn) -> PodSpec:
        return with_recommendation(spec, self.autoscaler, self.limit_range)


def with_rules_of(spec: PodSpec, template: PodSpec) -> PodSpec:
    """Return the spec with the template's scheduling rules, as after a move. Additions, such as a webhook's, stay."""
    return replace(
        spec,
        node_selector=spec.node_selector | template.node_selector,
        affinity=spec.affinity if template.affinity == Affinity() else template.affinity,
        tolerations=tuple(dict.fromkeys(spec.tolerations + template.tolerations)),
        topology_spread_constraints=template.topology_spread_constraints or spec.topology_spread_constraints,
    )


def other_changes(written: PodSpec, current: PodSpec) -> list[str]:
    """Return the fields that a manifest changes, and that neither a size nor `with_rules_of` carries over."""

    def settings(spec: PodSpec) -> dict[str, object]:
        return {
            "hostNetwork": spec.host_network,
            "nodeName": spec.node_name,
            "priorityClassName": spec.priority_class_name,
            "resourceClaims": spec.resource_claims,
            "runtimeClassName": spec.runtime_class_name,
            "schedulerName": spec.scheduler_name != DEFAULT_SCHEDULER and spec.scheduler_name,
            "schedulingGates": spec.scheduling_gates,
            **{f"the volume {volume.name}": True for volume in spec.volumes if volume.bears_on_scheduling},
        }

    now = settings(current)
    return [name for name, value in settings(written).items() if value and value != now.get(name)]
