"""Adjusts validation to a version of Kubernetes: the checks that it lacks, and those of its gated fields."""

import re

from kubefit.scheduling.objects.node import is_decimal_integer
from kubefit.scheduling.objects.workloads import StatefulSet
from kubefit.scheduling.plugins.dynamic_resources.objects import ResourceClaim, ResourceClaimTemplate
from kubefit.scheduling.text import shown
from kubefit.scheduling.versions import Behavior, KubernetesVersion
from kubefit.simulator.admission.gated_fields import COMPARISONS
from kubefit.simulator.admission.reading import pod_of
from kubefit.simulator.admission.validation.problems import (
    Problem,
    Problems,
    forbidden,
    invalid_value,
    percentage_problems,
    unsupported,
)
from kubefit.simulator.admission.written import (
    WrittenAutoscaler,
    WrittenCronJob,
    WrittenObject,
    WrittenPod,
    WrittenPodSpec,
)

_FOUND_ONLY_WITH = {
    "DynamicResourceAllocation": r"\S*\.resources\.claims\[",
    "PodLevelResources": r"(spec|.*template\.spec)\.resources(\.requests|\.limits|\.containers)",
    Behavior.VALIDATES_AFFINITY_VALUES: r"\S*\.nodeSelectorTerms\S*\.values\[",
    Behavior.VALIDATES_SERVICE_NAME: r"spec\.serviceName:",
}
_NOT_FOUND_WITH = {
    "HPAScaleToZero": r"spec\.minReplicas: Invalid value: 0:",
    "RelaxedServiceNameValidation": r"metadata\.name: .*a DNS-1035 label",
}
_OF_ITS_PODS = re.compile(r"spec\.(template\.spec\.(?!restartPolicy|activeDeadlineSeconds)|volumeClaimTemplates)")


def problems_under(
    kubernetes: KubernetesVersion, problems: list[Problem], entry: object, written: WrittenObject
) -> list[Problem]:
    """Return those of an object's problems that this version finds, and those that only it finds."""
    found = [problem for problem in problems if _is_found(problem, kubernetes)]
    if pod := pod_of(written):
        job = "spec.jobTemplate." if isinstance(written, WrittenCronJob) else ""
        path = "spec" if isinstance(written, WrittenPod) else f"{job}spec.template.spec"
        found += _toleration_problems(pod.spec, path, kubernetes)
        found += () if kubernetes.has(Behavior.CONTAINER_RESTART_POLICIES) else _restart_problems(pod.spec, path)
    if isinstance(written, WrittenAutoscaler):
        found += _scale_to_zero_problems(written)
    if isinstance(entry, StatefulSet) and kubernetes.has("MaxUnavailableStatefulSet"):
        found += _unavailable_problems(entry.spec.update_strategy.rolling_update.max_unavailable)
    return found


def found_only_in_pods(kubernetes: KubernetesVersion, problems: list[Problem], entry: object) -> list[Problem]:
    """Return the problems with which this version stores a StatefulSet, and then refuses its pods or claims."""
    if not isinstance(entry, StatefulSet) or kubernetes.has(Behavior.VALIDATES_STATEFUL_SET_TEMPLATES):
        return []
    return [problem for problem in problems if _OF_ITS_PODS.match(problem.field)]


def _is_found(problem: Problem, kubernetes: KubernetesVersion) -> bool:
    lacking = [pattern for feature, pattern in _FOUND_ONLY_WITH.items() if not kubernetes.has(feature)]
    lacking += [pattern for feature, pattern in _NOT_FOUND_WITH.items() if kubernetes.has(feature)]
    return not any(re.match(pattern, f"{problem.field}: {problem.text}") for pattern in lacking)


def _toleration_problems(spec: WrittenPodSpec, path: str, kubernetes: KubernetesVersion) -> Problems:
    for index, toleration in enumerate(spec.tolerations):
        field = f"{path}.tolerations[{index}]"
        if toleration.compares and not kubernetes.has(COMPARISONS):
            yield from unsupported(f"{field}.operator", toleration.operator, "Equal", "Exists")
        elif toleration.compares and not is_decimal_integer(toleration.value):
            yield invalid_value(f"{field}.value", toleration.value, "must be a valid decimal integer in canonical form")


def _restart_problems(spec: WrittenPodSpec, path: str) -> Problems:
    for index, container in enumerate(spec.containers):
        if container.restart_policy:
            yield forbidden(f"{path}.containers[{index}].restartPolicy", "may not be set for non-init containers")
    for index, container in enumerate(spec.init_containers):
        yield from unsupported(f"{path}.initContainers[{index}].restartPolicy", container.restart_policy, "Always")


def _scale_to_zero_problems(autoscaler: WrittenAutoscaler) -> Problems:
    spec = autoscaler.spec
    if spec.min_replicas == 0 and not any(metric.type in ("Object", "External") for metric in spec.metrics):
        detail = "must specify at least one Object or External metric to support scaling to zero replicas"
        yield forbidden("spec.metrics", detail)


def _unavailable_problems(most: int | str | None) -> Problems:
    field = "spec.updateStrategy.rollingUpdate.maxUnavailable"
    if most is not None and not int(str(most).rstrip("%")):
        yield invalid_value(field, most, "cannot be 0")
    yield from percentage_problems(field, most)


def request_shape_warnings(entry: object, api_version: object) -> tuple[str, ...]:
    """Return a warning for a DRA claim or template whose requests are written for another version of its API."""
    if not isinstance(entry, ResourceClaim | ResourceClaimTemplate) or entry.claim_spec is None:
        return ()
    requests, version = entry.claim_spec.devices.requests, str(api_version).rpartition("/")[2]
    if version == "v1beta1" and any(request.exactly for request in requests):
        problem = "a request has no `exactly` in v1beta1"
    elif version in ("v1", "v1beta2") and any(request.device_class_name for request in requests):
        problem = f"a request has its fields under `exactly` in {version}"
    elif version.startswith("v1alpha"):
        problem = f"it is not served in {shown(version)}"
    else:
        return ()
    return (f"The API server would refuse it as it is written ({problem}). It is taken as a sketch.",)
