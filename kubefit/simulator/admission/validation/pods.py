"""Validates a pod's spec: its volumes, its rules of placement, and what its containers must agree on."""

from collections.abc import Collection

from msgspec.structs import fields

from kubefit.scheduling.objects.pod_spec import Affinity, PodAffinityTerm
from kubefit.scheduling.objects.quantity import Quantity
from kubefit.scheduling.objects.requests import aggregate, is_pod_level
from kubefit.scheduling.objects.selectors import NodeSelectorTerm
from kubefit.scheduling.objects.volumes import ClaimSpec
from kubefit.scheduling.text import shown
from kubefit.simulator.admission.validation.containers import container_problems, resources_problems, security_problems
from kubefit.simulator.admission.validation.problems import (
    Problem,
    Problems,
    dns_label_problems,
    duplicate,
    forbidden,
    invalid_value,
    key_problems,
    labels_problems,
    required,
    selector_problems,
    subdomain_problems,
    unsupported,
    value_problems,
)
from kubefit.simulator.admission.written import WrittenContainer, WrittenPodSpec, WrittenToleration, WrittenVolume

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_SOURCES = {field.name: field.encode_name for field in fields(WrittenVolume) if field.name != "name"}


def sources_of(volume: WrittenVolume) -> list[str]:
    """Return the kinds of source that a volume states, such as ``hostPath``."""
    return [name for attribute, name in _SOURCES.items() if getattr(volume, attribute) is not None]


def pod_problems(spec: WrittenPodSpec, path: str, *, is_template: bool, claims: Collection[str] = ()) -> Problems:
    """Yield the problems of a pod's spec. `claims` are the volumes that a StatefulSet adds to it."""
    yield from _volume_problems(spec, path)
    if not spec.containers:
        yield required(f"{path}.containers")
    volumes, names = {*claims, *(volume.name for volume in spec.volumes)}, set()
    for section, containers in (("containers", spec.containers), ("initContainers", spec.init_containers)):
        for index, container in enumerate(containers):
            field = f"{path}.{section}[{index}]"
            yield from container_problems(container, field, volumes, is_init=section == "initContainers")
            if container.name and container.name in names:
                yield duplicate(f"{field}.name", container.name)
            names.add(container.name)
            yield from _claim_name_problems(container, spec, f"{field}.resources.claims")
    if spec.ephemeral_containers:
        detail = "cannot be set on create; use the ephemeralcontainers updates instead"
        in_template = "ephemeral containers not allowed in pod template"
        yield forbidden(f"{path}.ephemeralContainers", in_template if is_template else detail)
    yield from _host_port_problems(spec, path)
    yield from _own_resources_problems(spec, f"{path}.resources")
    yield from _setting_problems(spec, path)
    yield from security_problems(spec.security, f"{path}.securityContext")
    yield from labels_problems(spec.node_selector, f"{path}.nodeSelector")
    yield from _affinity_problems(spec.affinity, f"{path}.affinity")
    yield from _spread_problems(spec, f"{path}.topologySpreadConstraints")
    for index, toleration in enumerate(spec.tolerations):
        yield from _toleration_problems(toleration, f"{path}.tolerations[{index}]")
    if spec.node_name and spec.scheduling_gates and not is_template:
        yield forbidden(f"{path}.nodeName", "cannot be set until all schedulingGates have been cleared")


def is_valid_resize(valid: WrittenPodSpec, spec: WrittenPodSpec) -> bool:
    """Return True if the spec is a valid one with other resources for its containers, and these are valid too."""
    if not valid.differs_only_in_size(spec) or spec.resources.requests or spec.resources.limits:
        return False
    return not any(next(resources_problems(container.resources, ""), None) for container in spec.containers)


def claim_problems(spec: ClaimSpec, path: str) -> Problems:
    if not spec.access_modes:
        yield required(f"{path}.accessModes", "at least 1 access mode is required").excused()
    yield from selector_problems(spec.selector, f"{path}.selector")
    yield from access_mode_problems(spec.access_modes, f"{path}.accessModes")
    if (size := spec.resources.requests.get("storage")) is None:
        yield required(f"{path}.resources[storage]").excused()
    elif not size.milli:
        yield invalid_value(f"{path}.resources[storage]", "0", "must be greater than zero")
    yield from subdomain_problems(f"{path}.storageClassName", spec.storage_class_name or "")


def access_mode_problems(modes: tuple[str, ...], field: str) -> Problems:
    for mode in modes:
        yield from unsupported(field, mode, "ReadOnlyMany", "ReadWriteMany", "ReadWriteOnce", "ReadWriteOncePod")
    if "ReadWriteOncePod" in modes and len(set(modes)) > 1:
        yield forbidden(field, "may not use ReadWriteOncePod with other access modes")


def _claim_name_problems(container: WrittenContainer, spec: WrittenPodSpec, path: str) -> Problems:
    for index, claim in enumerate(container.resources.claims):
        if claim.name not in (names := sorted({entry.name for entry in spec.resource_claims})):
            detail = "must be one of the names in pod.spec.resourceClaims"
            detail += f": {', '.join(names)}" if names else " which is empty"
            yield Problem(f"{path}[{index}]", f'Not found: "{shown(claim.name)}": {detail}')


def _setting_problems(spec: WrittenPodSpec, path: str) -> Problems:
    yield from unsupported(f"{path}.restartPolicy", spec.restart_policy, "Always", "OnFailure", "Never")
    policies = "ClusterFirstWithHostNet", "ClusterFirst", "Default", "None"
    yield from unsupported(f"{path}.dnsPolicy", spec.dns_policy, *policies)
    if spec.dns_policy == "None" and not spec.dns_config:
        yield required(f"{path}.dnsConfig", "must provide `dnsConfig` when `dnsPolicy` is None")
    elif spec.dns_config and len(servers := spec.dns_config.nameservers) > 3:
        yield invalid_value(f"{path}.dnsConfig.nameservers", servers, "must not have more than 3 nameservers")
    yield from unsupported(f"{path}.os", spec.os.name, "linux", "windows")
    for field, name in (
        ("serviceAccountName", spec.service_account_name),
        ("nodeName", spec.node_name),
        ("priorityClassName", spec.priority_class_name),
        ("runtimeClassName", spec.runtime_class_name),
    ):
        yield from subdomain_problems(f"{path}.{field}", name)
    for field, name in (("hostname", spec.hostname), ("subdomain", spec.subdomain)):
        yield from dns_label_problems(f"{path}.{field}", name) if name else ()
    if (deadline := spec.active_deadline_seconds) is not None and not 0 < deadline < 2**31:
        yield invalid_value(f"{path}.activeDeadlineSeconds", deadline, "must be between 1 and 2147483647, inclusive")
    if spec.share_process_namespace and spec.host_pid:
        detail = "ShareProcessNamespace and HostPID cannot both be enabled"
        yield invalid_value(f"{path}.securityContext.shareProcessNamespace", True, detail)
    gates = [gate.name for gate in spec.scheduling_gates]
    for index, gate in enumerate(gates):
        yield from key_problems(f"{path}.schedulingGates[{index}]", gate)
        if gates.index(gate) < index:
            yield duplicate(f"{path}.schedulingGates[{index}]", gate)


def _volume_problems(spec: WrittenPodSpec, path: str) -> Problems:
    names: set[str] = set()
    for index, volume in enumerate(spec.volumes):
        field = f"{path}.volumes[{index}]"
        for source in sources_of(volume)[1:]:
            yield forbidden(f"{field}.{source}", "may not specify more than 1 volume type")
        if volume.name:
            yield from dns_label_problems(f"{field}.name", volume.name)
            if volume.name in names:
                yield duplicate(f"{field}.name", volume.name)
        else:
            yield required(f"{field}.name").excused()
        names.add(volume.name)
        if volume.config_map and not volume.config_map.name:
            yield required(f"{field}.configMap.name")
        if volume.secret and not volume.secret.secret_name:
            yield required(f"{field}.secret.secretName")
        for source, files in (("configMap", volume.config_map), ("secret", volume.secret)):
            if files and not 0 <= files.default_mode <= 0o777:
                detail = "must be a number between 0 and 0777 (octal), both inclusive"
                yield invalid_value(f"{field}.{source}.defaultMode", files.default_mode, detail)
        if volume.persistent_volume_claim and not volume.persistent_volume_claim.claim_name:
            yield required(f"{field}.persistentVolumeClaim.claimName")
        if volume.ephemeral:
            claim = volume.ephemeral.volume_claim_template.spec
            yield from claim_problems(claim, f"{field}.ephemeral.volumeClaimTemplate.spec")


def _host_port_problems(spec: WrittenPodSpec, path: str) -> Problems:
    taken: set[str] = set()
    for index, container in enumerate(spec.containers):
        for position, port in enumerate(container.ports):
            field = f"{path}.containers[{index}].ports[{position}].hostPort"
            if not port.host_port:
                continue
            if (key := f"{port.protocol or 'TCP'}/{port.host_ip}/{port.host_port}") in taken:
                yield duplicate(field, key)
            taken.add(key)
            if spec.host_network and port.container_port not in (0, port.host_port):
                yield invalid_value(field, port.host_port, "must match `containerPort` when `hostNetwork` is true")


def _own_resources_problems(spec: WrittenPodSpec, path: str) -> Problems:
    own = spec.resources
    if not own.requests and not own.limits:
        return
    for section, stated in (("limits", own.limits), ("requests", own.requests)):
        for name in stated:
            if not is_pod_level(name):
                yield from unsupported(f"{path}.{section}[{name}]", name, "cpu", "hugepages-", "memory")
    yield from (problem for problem in resources_problems(own, path) if problem.field == f"{path}.requests")
    summed = aggregate(spec, lambda container: container.resources.requests)
    for name, request in own.requests.items():
        if summed.get(name, 0) > request.milli:
            total = Quantity(summed[name], binary=request.binary)
            detail = f"must be greater than or equal to aggregate container requests of {total}"
            yield invalid_value(f"{path}.requests[{name}]", str(request), detail)
    for index, container in enumerate(spec.containers):
        for name, limit in container.resources.limits.items():
            if name in own.limits and limit.milli > own.limits[name].milli:
                detail = f"must be less than or equal to pod limits of {own.limits[name]}"
                yield invalid_value(f"{path}.containers[{index}][{name}].limits", str(limit), detail)


def _toleration_problems(toleration: WrittenToleration, path: str) -> Problems:
    if toleration.key:
        yield from key_problems(f"{path}.key", toleration.key)
    elif toleration.operator != "Exists":
        detail = 'operator must be Exists when `key` is empty, which means "match all values and all keys"'
        yield invalid_value(f"{path}.operator", toleration.operator, detail)
    if toleration.toleration_seconds is not None and toleration.effect != "NoExecute":
        detail = "effect must be 'NoExecute' when `tolerationSeconds` is set"
        yield invalid_value(f"{path}.effect", toleration.effect, detail)
    if toleration.operator in ("", "Equal"):
        yield from value_problems(f"{path}.operator", toleration.value)
    elif toleration.operator == "Exists" and toleration.value:
        yield invalid_value(f"{path}.operator", toleration.value, "value must be empty when `operator` is 'Exists'")


def _affinity_problems(affinity: Affinity, path: str) -> Problems:
    nodes, field = affinity.node_affinity, f"{path}.nodeAffinity"
    if nodes.required:
        terms = f"{field}.{_REQUIRED}.nodeSelectorTerms"
        if not nodes.required.node_selector_terms:
            yield required(terms, "must have at least one node selector term")
        for index, node_term in enumerate(nodes.required.node_selector_terms):
            yield from _node_term_problems(node_term, f"{terms}[{index}]", is_required=True)
    for index, preferred in enumerate(nodes.preferred):
        own = f"{field}.{_PREFERRED}[{index}]"
        if not 1 <= preferred.weight <= 100:
            yield invalid_value(f"{own}.weight", preferred.weight, "must be in the range 1-100")
        yield from _node_term_problems(preferred.preference, f"{own}.preference", is_required=False)
    for name, rules in (("podAffinity", affinity.pod_affinity), ("podAntiAffinity", affinity.pod_anti_affinity)):
        for index, term in enumerate(rules.required):
            yield from _pod_term_problems(term, f"{path}.{name}.{_REQUIRED}[{index}]")
        for index, weighted in enumerate(rules.preferred):
            own = f"{path}.{name}.{_PREFERRED}[{index}].podAffinityTerm"
            yield from _pod_term_problems(weighted.pod_affinity_term, own)


def _node_term_problems(term: NodeSelectorTerm, path: str, *, is_required: bool) -> Problems:
    for index, rule in enumerate(term.match_expressions):
        field = f"{path}.matchExpressions[{index}]"
        yield from key_problems(f"{field}.key", rule.key)
        for position, value in enumerate(rule.values if is_required else ()):
            yield from value_problems(f"{field}.values[{position}]", value)
    for index, rule in enumerate(term.match_fields):
        field = f"{path}.matchFields[{index}]"
        if rule.operator not in ("In", "NotIn"):
            yield invalid_value(f"{field}.operator", rule.operator, "not a valid selector operator")
        elif len(rule.values) > 1:
            detail = "must be only one value when `operator` is 'In' or 'NotIn' for node field selector"
            yield required(f"{field}.values", detail)
        if rule.key != "metadata.name":
            yield invalid_value(f"{field}.key", rule.key, "not a valid field selector key")


def _pod_term_problems(term: PodAffinityTerm, path: str) -> Problems:
    yield from selector_problems(term.label_selector, f"{path}.labelSelector")
    yield from selector_problems(term.namespace_selector, f"{path}.namespaceSelector")
    for namespace in term.namespaces:
        yield from dns_label_problems(f"{path}.namespace", namespace)
    for name, keys in (("matchLabelKeys", term.match_label_keys), ("mismatchLabelKeys", term.mismatch_label_keys)):
        if keys and term.label_selector is None:
            yield forbidden(f"{path}.{name}", "must not be specified when labelSelector is not set")
    for index, key in enumerate(term.match_label_keys):
        if key in term.mismatch_label_keys:
            detail = "exists in both matchLabelKeys and mismatchLabelKeys"
            yield invalid_value(f"{path}.matchLabelKeys[{index}]", key, detail)
    if not term.topology_key:
        yield required(f"{path}.topologyKey", "can not be empty")
    yield from key_problems(f"{path}.topologyKey", term.topology_key)


def _spread_problems(spec: WrittenPodSpec, path: str) -> Problems:
    constraints = spec.topology_spread_constraints
    pairs = [f"{{{constraint.topology_key}, {constraint.when_unsatisfiable}}}" for constraint in constraints]
    last = {pair: index for index, pair in enumerate(pairs)}
    for index, constraint in enumerate(constraints):
        field, action = f"{path}[{index}]", constraint.when_unsatisfiable
        if not constraint.topology_key:
            yield required(f"{field}.topologyKey", "can not be empty")
        if not action:
            text = 'Unsupported value: "": supported values: "DoNotSchedule", "ScheduleAnyway"'
            yield Problem(f"{field}.whenUnsatisfiable", text, in_sketches=True)
        if last[pairs[index]] > index:
            yield duplicate(f"{field}.{{topologyKey, whenUnsatisfiable}}", pairs[index])
        if constraint.min_domains and action == "ScheduleAnyway":
            detail = f"can only use minDomains if whenUnsatisfiable=DoNotSchedule, not {action}"
            yield invalid_value(f"{field}.minDomains", constraint.min_domains, detail)
        if constraint.match_label_keys and constraint.label_selector is None:
            yield forbidden(f"{field}.matchLabelKeys", "must not be specified when labelSelector is not set")
        yield from selector_problems(constraint.label_selector, f"{field}.labelSelector")
