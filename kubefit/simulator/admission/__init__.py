"""Defaults and validates a pod as the API server does before storing it. Admitting it twice changes nothing more."""

from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from kubefit.scheduling.framework import Cause
from kubefit.scheduling.notices import how_to_fetch
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.base import Metadata, Namespace
from kubefit.scheduling.objects.node import Toleration
from kubefit.scheduling.objects.pod import PodTemplate
from kubefit.scheduling.objects.pod_spec import Container, PodSpec
from kubefit.scheduling.objects.policies import LimitRange, PriorityClass, RuntimeClass
from kubefit.scheduling.objects.quantity import CPU, MEMORY, Quantity
from kubefit.scheduling.objects.requests import aggregate, is_pod_level
from kubefit.scheduling.objects.volumes import PersistentVolumeClaim, Resources
from kubefit.scheduling.versions import DEFAULT_VERSION, Behavior, KubernetesVersion
from kubefit.simulator.admission.gated_fields import without_gated_fields
from kubefit.simulator.admission.limit_ranges import claim_violations, violations, with_limit_range_defaults

_BUILT_IN_PRIORITIES = (
    PriorityClass(Metadata("system-cluster-critical"), value=2_000_000_000),
    PriorityClass(Metadata("system-node-critical"), value=2_000_001_000),
)
_DEFAULT_TOLERATIONS = tuple(
    Toleration(f"node.kubernetes.io/{state}", "Exists", effect="NoExecute", toleration_seconds=300)
    for state in ("not-ready", "unreachable")
)
_limits_of = attrgetter("resources.limits")
_UNSCHEDULED = Toleration(operator="Exists", effect="NoSchedule")


class Refusal(NamedTuple):
    """The reason why the API server would not create a pod."""

    reason: str
    """The text that follows ``pods "NAME" is forbidden:``."""
    cause: Cause
    is_invalid: bool = False
    """Whether the text follows ``Pod "NAME" is invalid:`` instead."""


class Admission:
    """The admission plugins that default and validate pods and claims, apart from ResourceQuota."""

    def __init__(self, objects: ObjectStore, kubernetes: KubernetesVersion = DEFAULT_VERSION) -> None:
        self._objects, self.kubernetes = objects, kubernetes
        self._priorities, self._default_priority = objects.derived(PriorityClass, _priorities)
        self._limit_ranges = objects.by_namespace(LimitRange)

    def admit(self, template: PodTemplate) -> PodTemplate:
        template = without_gated_fields(template, self.kubernetes)
        spec = _with_container_defaults(template.spec)
        if not self.kubernetes.has(Behavior.POD_LEVEL_DEFAULTS_LAST):
            spec = _with_pod_level_defaults(spec)
        if ranges := self._limit_ranges.get(template.namespace):
            spec = replace(
                spec,
                containers=tuple(with_limit_range_defaults(container, ranges) for container in spec.containers),
                init_containers=tuple(
                    with_limit_range_defaults(container, ranges) for container in spec.init_containers
                ),
            )
        if self.kubernetes.has(Behavior.POD_LEVEL_DEFAULTS_LAST):
            spec = _with_pod_level_defaults(spec)
        spec = _with_default_tolerations(self._with_runtime_class(self._with_priority(spec)))
        if spec.node_name:
            # Such a pod skips the scheduler. Its kubelet minds no NoSchedule taint or cordon, and evicts nothing.
            spec = replace(spec, tolerations=(*spec.tolerations, _UNSCHEDULED), preemption_policy="Never")
        return PodTemplate(template.namespace, template.labels, spec, template.owners, template.resizing)

    def refusal(self, admitted: PodTemplate) -> Refusal | None:
        spec = admitted.spec
        if (home := self._objects.get(Namespace, admitted.namespace)) and home.metadata.deletion_timestamp:
            reason = f"unable to create new content in namespace {home.name} because it is being terminated"
            cause = Cause("is in a namespace that is being deleted", f"The namespace {home.name} is being deleted.")
            return Refusal(reason, cause)
        for limit_range in self._limit_ranges.get(admitted.namespace, ()):
            if problem := next(violations(spec, limit_range), None):
                return _out_of_range(limit_range, problem)
        if self._lacks_priority_class(spec) and self._objects.has(PriorityClass):
            name = spec.priority_class_name
            return Refusal(f"no PriorityClass with name {name} was found", _unknown_class("PriorityClass", name))
        if self._lacks_runtime_class(spec) and self._objects.has(RuntimeClass):
            name = spec.runtime_class_name
            return Refusal(f'pod rejected: RuntimeClass "{name}" not found', _unknown_class("RuntimeClass", name))
        runtime = self._objects.get(RuntimeClass, spec.runtime_class_name) if spec.runtime_class_name else None
        for key, value in runtime.scheduling.node_selector.items() if runtime else ():
            if (own := spec.node_selector.get(key, value)) != value:
                reason = f"conflict: runtimeClass.scheduling.nodeSelector[{key}] = {value}; "
                brief = f"selects {key}={own}, against its RuntimeClass {spec.runtime_class_name}"
                cause = Cause(brief, f"It {brief}, which selects {key}={value}. So no pod is created.")
                return Refusal(f"{reason}pod.spec.nodeSelector[{key}] = {own}", cause)
        return None

    def priority_of(self, class_name: str) -> int:
        """Return the priority that a pod gets from this class, or from the default one if it names none."""
        chosen = self._priorities.get(class_name) if class_name else self._default_priority
        return chosen.value if chosen else 0

    def claim_refusal(self, claim: PersistentVolumeClaim) -> Refusal | None:
        for limit_range in self._limit_ranges.get(claim.namespace, ()):
            if problem := next(claim_violations(claim, limit_range), None):
                return _out_of_range(limit_range, problem)
        return None

    def pod_warnings(self, admitted: PodTemplate) -> list[str]:
        """Return warnings about a pod. If the snapshot has no class of a kind, they were probably not fetched."""
        spec, warnings = admitted.spec, []
        if self._lacks_priority_class(spec) and not self._objects.has(PriorityClass):
            unknown = f"The PriorityClass {spec.priority_class_name} is not in the snapshot"
            warnings.append(f"{unknown}, so its priority is taken as 0. {how_to_fetch('priorityclasses')}")
        if self._lacks_runtime_class(spec) and not self._objects.has(RuntimeClass):
            unknown = f"The RuntimeClass {spec.runtime_class_name} is not in the snapshot"
            warnings.append(
                f"{unknown}, so its overhead and node selector are left out. {how_to_fetch('runtimeclasses')}"
            )
        if admitted.has_pod_affinity and not self._objects.has(Namespace) and _selects_namespaces_by_label(spec):
            unknown = "Its pod affinity selects namespaces by label, and the snapshot has none"
            warnings.append(f"{unknown}, so they count as unlabelled. {how_to_fetch('namespaces')}")
        return warnings

    def _lacks_priority_class(self, spec: PodSpec) -> bool:
        return spec.priority is None and bool(spec.priority_class_name)

    def _lacks_runtime_class(self, spec: PodSpec) -> bool:
        name = spec.runtime_class_name
        return bool(name) and not spec.overhead and self._objects.get(RuntimeClass, name) is None

    def _with_priority(self, spec: PodSpec) -> PodSpec:
        named = spec.priority_class_name
        chosen = self._priorities.get(named) if named else self._default_priority if spec.priority is None else None
        if chosen is None:
            return spec
        return replace(
            spec,
            priority=chosen.value if spec.priority is None else spec.priority,
            priority_class_name=chosen.name,
            preemption_policy=spec.preemption_policy or chosen.preemption_policy,
        )

    def _with_runtime_class(self, spec: PodSpec) -> PodSpec:
        runtime = self._objects.get(RuntimeClass, spec.runtime_class_name) if spec.runtime_class_name else None
        if runtime is None:
            return spec
        return replace(
            spec,
            overhead=spec.overhead or runtime.overhead.pod_fixed,
            node_selector=runtime.scheduling.node_selector | spec.node_selector,
            tolerations=tuple(dict.fromkeys(spec.tolerations + runtime.scheduling.tolerations)),
        )


def _selects_namespaces_by_label(spec: PodSpec) -> bool:
    """Return True if the pod's required affinity selects namespaces by a label other than their name."""
    terms = spec.affinity.pod_affinity.required + spec.affinity.pod_anti_affinity.required
    selectors = (term.namespace_selector.compiled() for term in terms if term.namespace_selector)
    return any(rule.key != "kubernetes.io/metadata.name" for selector in selectors for rule in selector.requirements)


def _out_of_range(limit_range: LimitRange, problem: str) -> Refusal:
    brief = f"is refused by the LimitRange {limit_range.name}"
    return Refusal(problem, Cause(brief, f"It {brief}: {problem}. More nodes would not help."))


def _unknown_class(kind: str, name: str) -> Cause:
    return Cause(f"names the {kind} {name}, which does not exist", f"There is no {kind} {name}, so no pod is created.")


def _with_container_defaults(spec: PodSpec) -> PodSpec:
    if not any(map(_limits_of, spec.all_containers)):
        return spec
    return replace(
        spec,
        containers=tuple(map(_with_limits_as_requests, spec.containers)),
        init_containers=tuple(map(_with_limits_as_requests, spec.init_containers)),
    )


def _with_pod_level_defaults(spec: PodSpec) -> PodSpec:
    own = spec.resources
    if not own.limits:
        return spec
    summed = aggregate(spec, lambda container: container.resources.requests)
    from_limits = {name: limit for name, limit in own.limits.items() if is_pod_level(name)}
    from_containers = {name: Quantity(summed[name], binary=name == MEMORY) for name in (CPU, MEMORY) if name in summed}
    return replace(spec, resources=Resources(from_limits | from_containers | own.requests, own.limits))


def _with_limits_as_requests(container: Container) -> Container:
    requests, limits = container.resources.requests, container.resources.limits
    return replace(container, resources=Resources(limits | requests, limits)) if limits else container


def _with_default_tolerations(spec: PodSpec) -> PodSpec:
    if not spec.tolerations:
        return replace(spec, tolerations=_DEFAULT_TOLERATIONS)
    missing = tuple(
        default
        for default in _DEFAULT_TOLERATIONS
        if not any(own.key in ("", default.key) and own.effect in ("", "NoExecute") for own in spec.tolerations)
    )
    return replace(spec, tolerations=spec.tolerations + missing)


def _priorities(stored: list[PriorityClass]) -> tuple[dict[str, PriorityClass], PriorityClass | None]:
    """Return the PriorityClasses by name, and the default one."""
    by_name = {priority.name: priority for priority in (*_BUILT_IN_PRIORITIES, *stored)}
    defaults = (priority for priority in by_name.values() if priority.global_default)
    return by_name, min(defaults, key=lambda priority: priority.value, default=None)
