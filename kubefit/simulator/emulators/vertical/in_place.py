"""Says why a pod cannot be resized in place, by the rules that its version of Kubernetes has for `pods/resize`."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.objects.node import OS
from kubefit.scheduling.objects.pod import MIRROR_ANNOTATION, Pod, PodTemplate
from kubefit.scheduling.objects.pod_spec import Container, PodSpec, ResizePolicy
from kubefit.scheduling.objects.quantity import CPU, MEMORY, ResourceList
from kubefit.scheduling.versions import Behavior, KubernetesVersion

_RESIZABLE = (CPU, MEMORY)


def why_replaced(old: Pod, new: Pod, cluster: Cluster) -> str | None:
    """Return why the running pod must be replaced to get its new size, or None if it need not be."""
    node = cluster.nodes.position.get(old.node)
    if node is None:
        return None
    node_os = cluster.nodes[node].metadata.labels.get(OS, "")
    return _first_refusal(
        old.template, new.template, MIRROR_ANNOTATION in old.annotations, old.fixed_size, node_os, cluster.kubernetes
    )


@lru_cache(maxsize=16)  # A workload's pods come one after another, and share their templates.
def _first_refusal(
    old: PodTemplate, new: PodTemplate, is_static: bool, is_fixed: bool, node_os: str, kubernetes: KubernetesVersion
) -> str | None:
    if _sizes(old.spec) == _sizes(new.spec):
        return None
    if not kubernetes.has("InPlacePodVerticalScaling"):
        return f"InPlacePodVerticalScaling is off in Kubernetes {kubernetes.name}"
    return next(_refusals(old.spec, new.spec, is_static, is_fixed, node_os, kubernetes), None)


def _refusals(
    before: PodSpec, after: PodSpec, is_static: bool, is_fixed: bool, node_os: str, kubernetes: KubernetesVersion
) -> Iterator[str]:
    if is_static:
        yield "static pods cannot be resized"
    if "windows" in (before.os.name, node_os):
        yield "Windows pods cannot be resized"
    if any(spec.resources.requests or spec.resources.limits for spec in (before, after)):
        yield from _pod_level_refusals(before, after, kubernetes)
    if (was := _qos_class(before)) != (would_be := _qos_class(after)):
        yield f"its QoS class may not change, and would go from {was} to {would_be}"
    if is_fixed:
        yield "its node has no support for resizing"
    if _names(before) != _names(after):
        yield "containers may not be added, removed, renamed or reordered"
    else:
        yield from _container_refusals(before, after)
        yield from () if kubernetes.has(Behavior.MEMORY_LIMITS_MAY_SHRINK) else _memory_limit_refusals(before, after)


def _pod_level_refusals(before: PodSpec, after: PodSpec, kubernetes: KubernetesVersion) -> Iterator[str]:
    if not kubernetes.has("InPlacePodLevelResourcesVerticalScaling"):
        yield "pods with pod-level resources cannot be resized"
    yield from _change_refusals("the pod", before, after)


def _memory_limit_refusals(before: PodSpec, after: PodSpec) -> Iterator[str]:
    for current, wanted in zip(before.all_containers, after.all_containers, strict=True):
        had, gets = current.resources.limits.get(MEMORY), wanted.resources.limits.get(MEMORY)
        restarts = ResizePolicy(MEMORY, "RestartContainer") in current.resize_policy
        if gets is not None and (had is None or gets.milli < had.milli) and not restarts:
            change = "added" if had is None else "decreased"
            yield f"the memory limit of {current.name} cannot be {change} unless its resizePolicy is RestartContainer"


def _container_refusals(before: PodSpec, after: PodSpec) -> Iterator[str]:
    for current, wanted in zip(before.all_containers, after.all_containers, strict=True):
        if current in before.init_containers and not current.is_sidecar and _size(current) != _size(wanted):
            yield f"the resources of {current.name}, an init container that is no sidecar, are immutable"
        yield from _change_refusals(current.name, current, wanted)


def _change_refusals(owner: str, current: Container | PodSpec, wanted: Container | PodSpec) -> Iterator[str]:
    for section, had, gets in zip(("request", "limit"), _size(current), _size(wanted), strict=True):
        for name in sorted(had.keys() | gets.keys()):
            if name not in _RESIZABLE and had.get(name) != gets.get(name):
                yield f"only cpu and memory are mutable, and {name} would change"
            elif name not in gets:
                yield f"the {name} {section} of {owner} cannot be removed"


def _qos_class(spec: PodSpec) -> str:
    deciding: Sequence[Container | PodSpec] = [spec] if any(_size(spec)) else spec.all_containers
    amounts = [
        (requests.get(name, 0), limits.get(name, 0)) for requests, limits in map(_size, deciding) for name in _RESIZABLE
    ]
    if not any(request or limit for request, limit in amounts):
        return "BestEffort"
    return "Guaranteed" if all(limit and request == limit for request, limit in amounts) else "Burstable"


def _names(spec: PodSpec) -> tuple[list[str], ...]:
    return tuple([container.name for container in group] for group in (spec.init_containers, spec.containers))


def _size(container: Container | PodSpec) -> tuple[dict[str, int], dict[str, int]]:
    """Return the requests and the limits. A request that is left out equals its limit."""
    limits = _millis(container.resources.limits)
    return limits | _millis(container.resources.requests), limits


def _sizes(spec: PodSpec) -> tuple[object, ...]:
    return _millis(spec.resources.requests), _millis(spec.resources.limits), [*map(_size, spec.all_containers)]


def _millis(resources: ResourceList) -> dict[str, int]:
    return {name: quantity.milli for name, quantity in resources.items()}
