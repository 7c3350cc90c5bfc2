"""Validates the kinds that make no pods: Services, storage, budgets, autoscalers and policies."""

from itertools import combinations

from kubefit.scheduling.objects.autoscalers import HorizontalPodAutoscaler
from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.policies import LimitRange, PodDisruptionBudget, PriorityClass, ResourceQuota
from kubefit.scheduling.objects.volumes import PersistentVolume, PersistentVolumeClaim, StorageClass
from kubefit.simulator.admission.validation.pods import access_mode_problems, claim_problems
from kubefit.simulator.admission.validation.problems import (
    Problem,
    Problems,
    dns_label_problems,
    duplicate,
    forbidden,
    invalid_value,
    labels_problems,
    percentage_problems,
    port_problems,
    required,
    selector_problems,
    subdomain_problems,
    unsupported,
)
from kubefit.simulator.admission.written import WrittenObject, WrittenService, WrittenStorageClass
from kubefit.simulator.catalog.objects import api_group
from kubefit.simulator.manifests import Manifest

_HIGHEST_USER_PRIORITY = 1_000_000_000
_SERVICE_NAME_RULE = (
    "a DNS-1035 label must consist of lower case alphanumeric characters or '-', start with an alphabetic character, "
    "and end with an alphanumeric character (e.g. 'my-name',  or 'abc-123', regex used for validation is "
    "'[a-z]([-a-z0-9]*[a-z0-9])?')"
)
_QUOTA_COUNTS = """pods services services.nodeports services.loadbalancers replicationcontrollers resourcequotas
    secrets configmaps persistentvolumeclaims"""
_QUOTA_COMPUTE = {f"{prefix}{name}" for prefix in ("", "requests.", "limits.") for name in ("cpu", "memory")}
_QUOTA_RESOURCES = {
    *_QUOTA_COUNTS.split(),
    *_QUOTA_COMPUTE,
    *(f"{prefix}ephemeral-storage" for prefix in ("", "requests.", "limits.")),
    "requests.storage",
}


def object_problems(entry: ApiObject, written: WrittenObject) -> Problems:
    if isinstance(written, WrittenService):
        yield from _service_problems(written)
    match entry:
        case PersistentVolumeClaim():
            yield from claim_problems(entry.spec, "spec")
        case PersistentVolume():
            yield from access_mode_problems(entry.spec.access_modes, "spec.accessModes")
        case StorageClass() if isinstance(written, WrittenStorageClass):
            if not entry.provisioner:
                yield required("provisioner").excused()
            yield from unsupported("reclaimPolicy", written.reclaim_policy, "Delete", "Retain")
        case PodDisruptionBudget():
            yield from _budget_problems(entry)
        case HorizontalPodAutoscaler():
            yield from _autoscaler_problems(entry)
        case PriorityClass():
            yield from _priority_problems(entry)
        case LimitRange():
            yield from _limit_range_problems(entry)
        case ResourceQuota():
            yield from _quota_problems(entry)


def other_name_problems(manifest: Manifest) -> Problems:
    """Yield the problems of the name of an object without a view. Some kinds, such as roles, allow any name."""
    name = (manifest.get("metadata") or {}).get("name") or ""
    if manifest["kind"] in ("ConfigMap", "Secret", "ServiceAccount", "Ingress", "NetworkPolicy") and (
        api_group(manifest) in ("", "networking.k8s.io")
    ):
        yield from subdomain_problems("metadata.name", name)


def _service_problems(service: WrittenService) -> Problems:
    spec, kind = service.spec, service.spec.type or "ClusterIP"
    if service.metadata.name[:1].isdigit():
        yield invalid_value("metadata.name", service.metadata.name, _SERVICE_NAME_RULE)
    if not spec.ports and spec.cluster_ip != "None" and kind != "ExternalName":
        yield required("spec.ports").excused()
    if spec.cluster_ip == "None" and kind in ("LoadBalancer", "NodePort"):
        yield invalid_value("spec.clusterIPs[0]", "None", f"may not be set to 'None' for {kind} services")
    if kind == "ExternalName" and not spec.external_name:
        yield required("spec.externalName")
    seen: set[tuple[object, ...]] = set()
    for index, port in enumerate(spec.ports):
        path, protocol = f"spec.ports[{index}]", port.protocol or "TCP"
        if port.name:
            yield from dns_label_problems(f"{path}.name", port.name)
        elif len(spec.ports) > 1:
            yield required(f"{path}.name")
        yield from port_problems(f"{path}.port", port.port)
        yield from unsupported(f"{path}.protocol", protocol, "SCTP", "TCP", "UDP")
        yield from port_problems(f"{path}.targetPort", port.target_port) if port.target_port else ()
        if port.node_port and kind == "ClusterIP":
            yield forbidden(f"{path}.nodePort", "may not be used when `type` is 'ClusterIP'")
        elif port.node_port:
            yield from port_problems(f"{path}.nodePort", port.node_port)
        for field, value, scope in (("name", port.name, ""), ("port", port.port, protocol),
                                    ("nodePort", port.node_port, protocol)):  # fmt: skip
            if value and (field, value, scope) in seen:
                yield duplicate(f"{path}.{field}", value)
            seen.add((field, value, scope))
    yield from labels_problems(spec.selector, "spec.selector")
    yield from unsupported("spec.sessionAffinity", spec.session_affinity, "ClientIP", "None")
    yield from unsupported("spec.type", kind, "ClusterIP", "ExternalName", "LoadBalancer", "NodePort")


def _budget_problems(budget: PodDisruptionBudget) -> Problems:
    spec = budget.spec
    if spec.min_available is not None and spec.max_unavailable is not None:
        yield Problem("spec", "Invalid value: minAvailable and maxUnavailable cannot be both set")
    yield from percentage_problems("spec.minAvailable", spec.min_available)
    yield from percentage_problems("spec.maxUnavailable", spec.max_unavailable)
    yield from selector_problems(spec.selector, "spec.selector")


def _autoscaler_problems(autoscaler: HorizontalPodAutoscaler) -> Problems:
    spec = autoscaler.spec
    if spec.min_replicas < 1:
        yield invalid_value("spec.minReplicas", spec.min_replicas, "must be greater than or equal to 1")
    if not spec.max_replicas:
        problem = invalid_value("spec.maxReplicas", 0, "must be greater than 0")
        yield problem._replace(in_sketches=spec.max_replicas is None)
    elif spec.max_replicas < spec.min_replicas:
        yield invalid_value("spec.maxReplicas", spec.max_replicas, "must be greater than or equal to `minReplicas`")
    target = spec.scale_target_ref
    yield from (required(f"spec.scaleTargetRef.{part}") for part in ("kind", "name") if not getattr(target, part))


def _priority_problems(priority: PriorityClass) -> Problems:
    if priority.name in ("system-cluster-critical", "system-node-critical"):
        return
    if priority.name.startswith("system-"):
        detail = "priority class names with 'system-' prefix are reserved for system use only"
        yield forbidden("metadata.name", f"{detail}. error: {priority.name} is not a known system priority class")
    elif priority.value > _HIGHEST_USER_PRIORITY:
        yield forbidden("value", f"maximum allowed value of a user defined priority is {_HIGHEST_USER_PRIORITY}")


def _limit_range_problems(limit_range: LimitRange) -> Problems:
    types: set[str] = set()
    for index, limit in enumerate(limit_range.spec.limits):
        path = f"spec.limits[{index}]"
        if limit.type in types:
            yield duplicate(f"{path}.type", limit.type)
        types.add(limit.type)
        for field, defaults in (("default", limit.default), ("defaultRequest", limit.default_request)):
            if defaults and limit.type == "Pod":
                yield forbidden(f"{path}.{field}", "may not be specified when `type` is 'Pod'")
        ascending = {"min": limit.min, "default request": limit.default_request, "default": limit.default}
        for (low, lows), (high, highs) in combinations((ascending | {"max": limit.max}).items(), 2):
            for name in lows:
                if name in highs and lows[name].milli > highs[name].milli:
                    field, value = (high, highs[name]) if low == "min" and high != "max" else (low, lows[name])
                    value = highs[name] if (low, high) == ("default", "max") else value
                    above = "default limit" if (low, high) == ("default request", "default") else high
                    detail = f"{low} value {lows[name]} is greater than {above} value {highs[name]}"
                    yield invalid_value(f"{path}.{field.replace(' r', 'R')}[{name}]", str(value), detail)
        for name, ratio in limit.max_limit_request_ratio.items():
            if ratio.milli < 1000:
                yield invalid_value(f"{path}.maxLimitRequestRatio[{name}]", str(ratio), f"ratio {ratio} is less than 1")


def _quota_problems(quota: ResourceQuota) -> Problems:
    scopes = quota.spec.scopes
    for name in quota.spec.hard:
        if "/" not in name and name not in _QUOTA_RESOURCES and "hugepages-" not in name:
            yield invalid_value(f"spec.hard[{name}]", name, "must be a standard resource for quota")
        for scope in scopes if name in _QUOTA_RESOURCES and name != "pods" else ():
            if scope != "VolumeAttributesClass" and (scope == "BestEffort" or name not in _QUOTA_COMPUTE):
                yield invalid_value("spec.scopes", scopes, "unsupported scope applied to resource")
    if any(f"Not{scope}" in scopes for scope in scopes):
        yield invalid_value("spec.scopes", scopes, "conflicting scopes")
