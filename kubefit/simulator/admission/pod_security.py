"""The PodSecurity admission plugin: the baseline and restricted standards, as a namespace's labels ask for them."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from kubefit.scheduling.versions import KubernetesVersion
from kubefit.simulator.admission.validation.pods import sources_of
from kubefit.simulator.admission.written import SecurityContext, Typed, WrittenContainer, WrittenPod, WrittenPodSpec

APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/"
_PREFIX = "pod-security.kubernetes.io/"
_CAPABILITIES = """AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP
    SETUID SYS_CHROOT"""
_VOLUMES = ("configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "image", "persistentVolumeClaim", "projected",
            "secret")  # fmt: skip
_PROFILES = ("RuntimeDefault", "Localhost")
# Each of these is allowed from the minor version given.
_SELINUX_TYPES = {"": 0, "container_t": 0, "container_init_t": 0, "container_kvm_t": 0, "container_engine_t": 31}
_SYSCTLS = {
    "kernel.shm_rmid_forced": 0,
    "net.ipv4.ip_local_port_range": 0,
    "net.ipv4.tcp_syncookies": 0,
    "net.ipv4.ping_group_range": 0,
    "net.ipv4.ip_unprivileged_port_start": 0,
    "net.ipv4.ip_local_reserved_ports": 27,
    "net.ipv4.tcp_keepalive_time": 29,
    "net.ipv4.tcp_fin_timeout": 29,
    "net.ipv4.tcp_keepalive_intvl": 29,
    "net.ipv4.tcp_keepalive_probes": 29,
    "net.ipv4.tcp_rmem": 32,
    "net.ipv4.tcp_wmem": 32,
    "net.ipv4.tcp_slow_start_after_idle": 37,
    "net.ipv4.tcp_notsent_lowat": 37,
}


class Standard(NamedTuple):
    """A level of the Pod Security Standards at a minor version of Kubernetes. None is the latest."""

    level: str
    version: int | None
    latest: int
    """The API server's own minor version. It has no rules of a later one."""

    def __str__(self) -> str:
        return f"{self.level}:{'latest' if self.version is None else f'v1.{self.version}'}"


def standard_of(namespace_labels: Mapping[str, str], mode: str, kubernetes: KubernetesVersion) -> Standard | None:
    """Return the standard of the mode `enforce` or `warn`, or None if it allows everything."""
    level = namespace_labels.get(f"{_PREFIX}{mode}", "privileged")
    if level == "privileged":
        return None
    version = re.fullmatch(r"v1\.([0-9]{1,4})", namespace_labels.get(f"{_PREFIX}{mode}-version", ""))
    pinned = int(version[1]) if version else None
    return Standard("baseline" if level == "baseline" else "restricted", pinned, kubernetes.minor)


def violations(pod: WrittenPod, standard: Standard) -> str:
    """Return all that a pod does against a standard, in the API server's words. It is empty if the pod meets it."""
    version = standard.latest if standard.version is None else min(standard.version, standard.latest)
    is_restricted = standard.level == "restricted"
    found = [*_baseline(pod, version, is_restricted), *_baseline_contexts(pod.spec, version, is_restricted)]
    return ", ".join([*found, *(_restricted(pod.spec, version) if is_restricted else ())])


def _quoted(values: Iterable[str]) -> str:
    return ", ".join(f'"{value}"' for value in values)


def _named(noun: str, names: list[str]) -> str:
    return f"{noun}{'s' * (len(names) > 1)} {_quoted(names)}" if names else ""


def _uses(names: list[str]) -> str:
    return "use" if len(names) > 1 else "uses"


def _containers(spec: WrittenPodSpec, test: Callable[[WrittenContainer], object]) -> list[str]:
    return [container.name for container in spec.all_containers if test(container)]


def _setters(spec: WrittenPodSpec, test: Callable[[SecurityContext], object]) -> str:
    """Return who has a security context that meets the test, such as ``pod and container "a"``."""
    containers = _named("container", _containers(spec, lambda container: test(container.security)))
    return " and ".join(filter(None, ("pod" if test(spec.security) else "", containers)))


def _contexts(spec: WrittenPodSpec) -> list[SecurityContext]:
    return [spec.security, *(container.security for container in spec.all_containers)]


def _baseline(pod: WrittenPod, version: int, is_restricted: bool) -> Iterator[str]:
    """Yield the baseline's violations, less those that a stricter check of `restricted` replaces."""
    spec = pod.spec
    yield from _app_armor(pod)
    if not (is_restricted and version >= 22):
        who, added = _added_capabilities(spec, _CAPABILITIES.split())
        if who:
            yield f"non-default capabilities ({who} must not include {added} in securityContext.capabilities.add)"
    shared = {"hostNetwork": spec.host_network, "hostPID": spec.host_pid, "hostIPC": spec.host_ipc}
    if any(shared.values()):
        yield f"host namespaces ({', '.join(f'{name}=true' for name, is_on in shared.items() if is_on)})"
    if not is_restricted and (paths := [volume.name for volume in spec.volumes if volume.host_path]):
        yield f"hostPath volumes ({_named('volume', paths)})"

    def host_ports(container: WrittenContainer) -> set[str]:
        numbers = (port.host_port or (port.container_port if spec.host_network else 0) for port in container.ports)
        return {str(number) for number in numbers if number}

    if names := _containers(spec, host_ports):
        ports = sorted(set().union(*map(host_ports, spec.all_containers)))
        noun = "hostPorts" if len(ports) > 1 else "hostPort"
        yield f"hostPort ({_named('container', names)} {_uses(names)} {noun} {', '.join(ports)})"
    if version >= 34 and (names := sorted(_containers(spec, _probed_hosts))):
        hosts = _named("probe or lifecycle host", sorted(set().union(*map(_probed_hosts, spec.all_containers))))
        yield f"probe or lifecycle host ({_named('container', names)} {_uses(names)} {hosts})"


def _baseline_contexts(spec: WrittenPodSpec, version: int, is_restricted: bool) -> Iterator[str]:
    if who := _setters(spec, lambda context: context.privileged):
        yield f"privileged ({who} must not set securityContext.privileged=true)"
    if version < 35 or not (is_restricted or spec.host_users is False):
        yield from _proc_mount(spec)
    yield from _se_linux(spec, version)
    if version >= 19 and not is_restricted and (wrong := _wrong_seccomp(spec)):
        yield wrong
    if sysctls := [sysctl.name for sysctl in spec.security.sysctls if _SYSCTLS.get(sysctl.name, 10**4) > version]:
        yield f"forbidden sysctls ({', '.join(sysctls)})"
    if who := _setters(spec, lambda context: context.windows_options.host_process):
        yield f"hostProcess ({who} must not set securityContext.windowsOptions.hostProcess=true)"


def _proc_mount(spec: WrittenPodSpec) -> Iterator[str]:
    if who := _setters(spec, lambda context: context.proc_mount != "Default"):
        yield f'procMount ({who} must not set securityContext.procMount to "Unmasked")'


def _probed_hosts(container: WrittenContainer) -> set[str]:
    endpoints = (end for handler in container.handlers.values() for end in (handler.http_get, handler.tcp_socket))
    return {endpoint.host for endpoint in endpoints if endpoint and endpoint.host}


def _added_capabilities(spec: WrittenPodSpec, allowed: list[str]) -> tuple[str, str]:
    """Return the containers that add other capabilities than these, and the capabilities."""
    added = {name for context in _contexts(spec) for name in context.capabilities.add}.difference(allowed)
    return _setters(spec, lambda context: added.intersection(context.capabilities.add)), _quoted(sorted(added))


def _app_armor(pod: WrittenPod) -> Iterator[str]:
    def wrong_type(context: SecurityContext) -> str:
        profile = context.app_armor_profile
        return profile.type if profile and profile.type not in _PROFILES else ""

    def with_annotated_profile(container: WrittenContainer) -> WrittenContainer:
        """The API server copies the annotation of a new pod into the field."""
        if pod.metadata.annotations.get(f"{APP_ARMOR}{container.name}") != "unconfined":
            return container
        return replace(container, security_context=SecurityContext(app_armor_profile=Typed("Unconfined")))

    containers = tuple(map(with_annotated_profile, pod.spec.all_containers))
    spec = replace(pod.spec, init_containers=(), containers=containers)
    annotations = sorted(
        f'{key}="{value}"'
        for key, value in pod.metadata.annotations.items()
        if key.startswith(APP_ARMOR) and value not in ("", "runtime/default") and not value.startswith("localhost/")
    )
    setters = [_setters(spec, wrong_type), "annotation" + "s" * (len(annotations) > 1) if annotations else ""]
    if values := sorted(set(filter(None, map(wrong_type, _contexts(spec))))) + annotations:
        who, plural = " and ".join(filter(None, setters)), "s" * (len(values) > 1)
        yield f"forbidden AppArmor profile{plural} ({who} must not set AppArmor profile type to {_quoted(values)})"


def _se_linux(spec: WrittenPodSpec, version: int) -> Iterator[str]:
    options = [context.se_linux_options for context in _contexts(spec)]
    types = sorted({option.type for option in options if _SELINUX_TYPES.get(option.type, 10**4) > version})
    who = _setters(spec, lambda context: (own := context.se_linux_options).type in types or own.user or own.role)
    if who:
        parts = [_named("type", types)] if types else []
        parts += [f"{part} may not be set" for part in ("user", "role") if any(getattr(o, part) for o in options)]
        yield f"seLinuxOptions ({who} set forbidden securityContext.seLinuxOptions: {'; '.join(parts)})"


def _wrong_seccomp(spec: WrittenPodSpec) -> str:
    who = _setters(spec, lambda context: context.seccomp_profile and context.seccomp_profile.type not in _PROFILES)
    return who and f'seccompProfile ({who} must not set securityContext.seccompProfile.type to "Unconfined")'


def _lacking(spec: WrittenPodSpec, test: Callable[[SecurityContext], object]) -> str:
    return _named("container", _containers(spec, lambda container: not test(container.security)))


def _restricted(spec: WrittenPodSpec, version: int) -> Iterator[str]:
    is_linux = version < 25 or spec.os.name != "windows"
    if (
        is_linux
        and version >= 8
        and (who := _lacking(spec, lambda context: context.allow_privilege_escalation is False))
    ):
        yield f"allowPrivilegeEscalation != false ({who} must set securityContext.allowPrivilegeEscalation=false)"
    if is_linux and version >= 22:
        keeping = _lacking(spec, lambda context: "ALL" in context.capabilities.drop)
        adding, added = _added_capabilities(spec, ["NET_BIND_SERVICE"])
        parts = (
            keeping and f'{keeping} must set securityContext.capabilities.drop=["ALL"]',
            adding and f"{adding} must not include {added} in securityContext.capabilities.add",
        )
        if any(parts):
            yield f"unrestricted capabilities ({'; '.join(filter(None, parts))})"
    if version >= 35:
        yield from _proc_mount(spec)
    sources = {volume.name: kind for volume in spec.volumes for kind in sources_of(volume) if kind not in _VOLUMES}
    if names := list(sources):
        types = _named("restricted volume type", sorted(set(sources.values())))
        yield f"restricted volume types ({_named('volume', names)} {_uses(names)} {types})"
    if version < 35 or spec.host_users is not False:  # Root in a user namespace is not root on the node.
        yield from _as_root(spec, version)
    if is_linux and version >= 19:
        if wrong := _wrong_seccomp(spec):
            yield wrong
        elif not spec.security.seccomp_profile and (who := _lacking(spec, lambda context: context.seccomp_profile)):
            rule = 'must set securityContext.seccompProfile.type to "RuntimeDefault" or "Localhost"'
            yield f"seccompProfile (pod or {who} {rule})"


def _as_root(spec: WrittenPodSpec, version: int) -> Iterator[str]:
    if who := _setters(spec, lambda context: context.run_as_non_root is False):
        yield f"runAsNonRoot != true ({who} must not set securityContext.runAsNonRoot=false)"
    elif not spec.security.run_as_non_root and (who := _lacking(spec, lambda context: context.run_as_non_root)):
        yield f"runAsNonRoot != true (pod or {who} must set securityContext.runAsNonRoot=true)"
    if version >= 23 and (who := _setters(spec, lambda context: context.run_as_user == 0)):
        yield f"runAsUser=0 ({who} must not set runAsUser=0)"
