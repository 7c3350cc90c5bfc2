"""Validates a container: its resources, ports, variables, mounts, probes and security context."""

import re
from collections.abc import Collection

from kubefit.scheduling.objects.quantity import (
    CPU,
    EPHEMERAL_STORAGE,
    HUGEPAGES_PREFIX,
    MEMORY,
    Quantity,
    is_extended,
    parse_quantity,
)
from kubefit.scheduling.objects.volumes import Resources
from kubefit.simulator.admission.validation.problems import (
    Problem,
    Problems,
    dns_label_problems,
    duplicate,
    forbidden,
    invalid_value,
    key_problems,
    negatives,
    port_problems,
    quoted,
    required,
    subdomain_problems,
    unsupported,
)
from kubefit.simulator.admission.written import Handler, SecurityContext, Variable, WrittenContainer

_POD_FIELDS = re.compile(
    r"metadata\.(name|namespace|uid|(labels|annotations)\['.+'\])|spec\.(nodeName|host|serviceAccountName)"
    r"|status\.(host|pod)IPs?"
)
_ALWAYS_VALID = frozenset({CPU, MEMORY, EPHEMERAL_STORAGE})
_ONE_SOURCE = "may not have more than one field specified at a time"


def container_problems(container: WrittenContainer, path: str, volumes: Collection[str], *, is_init: bool) -> Problems:
    if container.name:
        yield from dns_label_problems(f"{path}.name", container.name)
    else:
        yield required(f"{path}.name").excused()
    if not container.image:
        yield required(f"{path}.image").excused()
    yield from _port_problems(container, path)
    for index, variable in enumerate(container.env):
        yield from _variable_problems(variable, f"{path}.env[{index}]")
    yield from _variables_source_problems(container, f"{path}.envFrom")
    yield from _mount_problems(container, path, volumes)
    yield from unsupported(f"{path}.imagePullPolicy", container.image_pull_policy, "Always", "IfNotPresent", "Never")
    yield from unsupported(
        f"{path}.terminationMessagePolicy", container.termination_message_policy, "File", "FallbackToLogsOnError"
    )
    yield from resources_problems(container.resources, f"{path}.resources")
    yield from security_problems(container.security, f"{path}.securityContext")
    for name, handler in container.handlers.items():
        if is_init and not container.is_sidecar:
            detail = "may not be set for init containers without restartPolicy=Always"
            yield forbidden(f"{path}.{name.partition('.')[0]}", detail)
        else:
            yield from _handler_problems(handler, f"{path}.{name}")


def resources_problems(resources: Resources, path: str) -> Problems:
    requests, limits = resources.requests, resources.limits
    for section, stated in (("limits", limits), ("requests", requests)):
        for name, quantity in stated.items():
            if name not in _ALWAYS_VALID:
                yield from _amount_problems(f"{path}.{section}[{name}]", name, quantity)
    for name, request in requests.items():
        limit, is_exact = limits.get(name), is_extended(name) or name.startswith(HUGEPAGES_PREFIX)
        if limit is None:
            if is_exact:
                yield required(f"{path}.limits", "Limit must be set for non overcommitable resources")
        elif request.milli > limit.milli or (is_exact and request != limit):
            relation = "equal to" if is_exact else "less than or equal to"
            yield invalid_value(f"{path}.requests", str(request), f"must be {relation} {name} limit of {limit}")
    names = {*requests, *limits}
    if names.isdisjoint((CPU, MEMORY)) and any(name.startswith(HUGEPAGES_PREFIX) for name in names):
        yield forbidden(path, "HugePages require cpu or memory")


def security_problems(context: SecurityContext, path: str) -> Problems:
    ids = {"runAsUser": context.run_as_user, "runAsGroup": context.run_as_group, "fsGroup": context.fs_group}
    for name, number in ids.items():
        if number is not None and not 0 <= number < 2**31:
            yield invalid_value(f"{path}.{name}", number, "must be between 0 and 2147483647, inclusive")
    for name, profile in (("seccompProfile", context.seccomp_profile), ("appArmorProfile", context.app_armor_profile)):
        if profile:
            yield from unsupported(f"{path}.{name}.type", profile.type, "Localhost", "RuntimeDefault", "Unconfined")
    if context.allow_privilege_escalation is False:
        conflict = "Invalid value: cannot set `allowPrivilegeEscalation` to false and"
        if context.privileged:
            yield Problem(path, f"{conflict} `privileged` to true")
        if "CAP_SYS_ADMIN" in context.capabilities.add:
            yield Problem(path, f"{conflict} `capabilities.Add` CAP_SYS_ADMIN")


def _amount_problems(field: str, name: str, quantity: Quantity) -> Problems:
    yield from key_problems(field, name)
    if name.startswith(HUGEPAGES_PREFIX):
        if not _is_whole_pages(name, quantity.value):
            yield invalid_value(field, str(quantity), f"{quantity} is not positive integer multiple of {name}")
    elif "/" not in name:
        yield invalid_value(field, name, "must be a standard resource for containers")
    elif is_extended(name) and name.startswith("requests."):
        yield invalid_value(field, name, "doesn't follow extended resource name standard")
    elif is_extended(name) and quantity.milli % 1000:
        yield invalid_value(field, str(quantity), "must be an integer")


def _is_whole_pages(resource: str, size: int) -> bool:
    try:
        page = parse_quantity(resource.removeprefix(HUGEPAGES_PREFIX)).value
    except ValueError:
        return False
    return page > 0 and size % page == 0


def _port_problems(container: WrittenContainer, path: str) -> Problems:
    names: set[str] = set()
    for index, port in enumerate(container.ports):
        field = f"{path}.ports[{index}]"
        if port.name:
            yield from port_problems(f"{field}.name", port.name)
            if port.name in names:
                yield duplicate(f"{field}.name", port.name)
            names.add(port.name)
        if not port.container_port:
            yield required(f"{field}.containerPort")._replace(in_sketches=bool(port.host_port))


def _variable_problems(variable: Variable, path: str) -> Problems:
    if not variable.name:
        yield required(f"{path}.name")
    elif not re.fullmatch("[ -<>-~]+", variable.name):
        rule = "a valid environment variable name must consist only of printable ASCII characters other than '='"
        yield invalid_value(f"{path}.name", variable.name, rule)
    if isinstance(variable.value, int | float | list | dict):
        yield Problem(f"{path}.value", "must be a string", in_sketches=True)
    source, path = variable.value_from, f"{path}.valueFrom"
    if source is None:
        return
    keys = {"configMapKeyRef": source.config_map_key_ref, "secretKeyRef": source.secret_key_ref}
    if source.field_ref and not _POD_FIELDS.fullmatch(name := source.field_ref.field_path):
        detail = f"error converting fieldPath: field label not supported: {name[:300]}"
        yield invalid_value(f"{path}.fieldRef.fieldPath", name, detail)
    for name, reference in keys.items():
        if reference:
            yield from subdomain_problems(f"{path}.{name}.name", reference.name)
            yield from (required(f"{path}.{name}.{part}") for part in ("name", "key") if not getattr(reference, part))
    given = sum(map(bool, (source.field_ref, source.resource_field_ref, source.file_key_ref, *keys.values())))
    if not given:
        yield invalid_value(
            path, "", "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`"
        )
    elif variable.value and isinstance(variable.value, str):
        yield invalid_value(path, "", "may not be specified when `value` is not empty")
    elif given > 1:
        yield invalid_value(path, "", _ONE_SOURCE)


def _variables_source_problems(container: WrittenContainer, path: str) -> Problems:
    for index, source in enumerate(container.env_from):
        for name, reference in (("configMapRef", source.config_map_ref), ("secretRef", source.secret_ref)):
            if reference and not reference.name:
                yield required(f"{path}[{index}].{name}.name")
            elif reference:
                yield from subdomain_problems(f"{path}[{index}].{name}.name", re.sub("-$", "a", reference.name))
        if source.config_map_ref and source.secret_ref:
            yield invalid_value(path, "", _ONE_SOURCE)
        elif not source.config_map_ref and not source.secret_ref:
            yield invalid_value(path, "", "must specify one of: `configMapRef` or `secretRef`")


def _mount_problems(container: WrittenContainer, path: str, volumes: Collection[str]) -> Problems:
    for section, mounts in (("volumeMounts", container.volume_mounts), ("volumeDevices", container.volume_devices)):
        for index, mount in enumerate(mounts):
            if mount.name not in volumes:
                yield Problem(f"{path}.{section}[{index}].name", f"Not found: {quoted(mount.name)}")
    taken: set[str] = set()
    for index, mount in enumerate(container.volume_mounts):
        field = f"{path}.volumeMounts[{index}]"
        if not mount.mount_path:
            yield required(f"{field}.mountPath")
        elif mount.mount_path in taken:
            yield invalid_value(f"{field}.mountPath", mount.mount_path, "must be unique")
        taken.add(mount.mount_path)
        if mount.sub_path and mount.sub_path_expr:
            detail = "subPathExpr and subPath are mutually exclusive"
            yield invalid_value(f"{field}.subPathExpr", mount.sub_path_expr, detail)
        for name, inner in (("subPath", mount.sub_path), ("subPathExpr", mount.sub_path_expr)):
            if inner.startswith("/"):
                yield invalid_value(f"{path}.volumeMounts.{name}", inner, "must be a relative path")
            if ".." in inner.split("/"):
                yield invalid_value(f"{path}.volumeMounts.{name}", inner, "must not contain '..'")
        field = f"{path}.volumeMounts.mountPropagation"
        yield from unsupported(field, mount.mount_propagation or "", "Bidirectional", "HostToContainer", "None")
        if mount.mount_propagation == "Bidirectional" and not container.security.privileged:
            yield forbidden(field, "Bidirectional mount propagation is available only to privileged containers")


def _handler_problems(handler: Handler, path: str) -> Problems:
    endpoints = {"httpGet": handler.http_get, "tcpSocket": handler.tcp_socket, "grpc": handler.grpc}
    given = [name for name, action in {"exec": handler.exec, **endpoints, "sleep": handler.sleep}.items() if action]
    if not given:
        yield required(path, "must specify a handler type")
    elif endpoint := endpoints.get(given[0]):
        yield from port_problems(f"{path}.{given[0]}.port", endpoint.port)
    for name in given[1:]:
        yield forbidden(f"{path}.{name}", "may not specify more than 1 handler type")
    yield from negatives(
        path,
        initialDelaySeconds=handler.initial_delay_seconds,
        timeoutSeconds=handler.timeout_seconds,
        periodSeconds=handler.period_seconds,
        successThreshold=handler.success_threshold,
        failureThreshold=handler.failure_threshold,
    )
    grace = handler.termination_grace_period_seconds
    if grace is not None and grace <= 0:
        yield invalid_value(f"{path}.terminationGracePeriodSeconds", grace, "must be greater than 0")
    if path.endswith("readinessProbe"):
        if grace is not None:
            yield invalid_value(f"{path}.terminationGracePeriodSeconds", grace, "must not be set for readinessProbes")
    elif handler.success_threshold > 1:
        yield invalid_value(f"{path}.successThreshold", handler.success_threshold, "must be 1")
