"""Corrects a description's defaults by running pods, which show the operator's real version and settings."""

from msgspec.structs import replace

from kubefit.scheduling.objects.pod_sets import PodSet
from kubefit.scheduling.objects.pod_spec import Container, PodSpec, PodTemplateSpec
from kubefit.simulator.admission.mutations import with_injected


def as_it_runs(template: PodTemplateSpec, new: PodSet, live: PodSet) -> PodTemplateSpec:
    """Return the template of `new`, with what the operator gave the running pods of `live` in place of its defaults."""
    if (running := live.running) is None:
        return template
    present = {container.name: container for container in running.all_containers}
    # Where the live object states a size, its pods say nothing of the default.
    defaults, added = new.defaults & live.defaults, {name for name, _ in live.defaults}
    stated = {container.name for container in live.template.spec.containers} - added
    is_recognised = stated <= present.keys() and any(own.name in present for own in live.template.spec.containers)

    def corrected(containers: tuple[Container, ...]) -> tuple[Container, ...]:
        return tuple(
            _sized(own, present[own.name], {resource for name, resource in defaults if name == own.name})
            if own.name in present
            else own
            for own in containers
            if own.name in present or not is_recognised or (own.name, "") not in defaults
        )

    spec: PodSpec = template.spec
    spec = replace(spec, containers=corrected(spec.containers), init_containers=corrected(spec.init_containers))
    return replace(template, spec=with_injected(spec, live.template.spec, running)[0] if is_recognised else spec)


def _sized(container: Container, running: Container, resources: set[str]) -> Container:
    if "" in resources:
        return replace(container, resources=running.resources)
    requests = {name: amount for name, amount in container.resources.requests.items() if name not in resources}
    requests |= {name: amount for name, amount in running.resources.requests.items() if name in resources}
    return replace(container, resources=replace(container.resources, requests=requests))
