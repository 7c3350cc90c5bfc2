"""The table of the webhooks that add containers to pods, with the labels and annotations that turn each on."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

_OFF = ("false", "disabled", "off", "no", "0", "f")


class Injector(NamedTuple):
    """A webhook that adds containers to the pods that ask for it."""

    name: str
    containers: tuple[str, ...]
    """How the names of the containers that it adds begin."""
    pod_switches: tuple[str, ...]
    """The keys of the labels and annotations that turn it on or off for a pod. These and the next two are patterns."""
    namespace_switches: tuple[str, ...] = ()
    sizes: tuple[str, ...] = ()
    """The annotations that set the resources of its containers."""
    skips_host_network: bool = False

    def switch(self, pod: Mapping[str, str], namespace: Mapping[str, str]) -> str | None:
        """Return the key that turns it on, given a pod's and its namespace's labels and annotations."""
        if self.name == "Istio" and namespace.get("istio-injection") == "disabled":
            return None  # Its webhook is not called at all there, whatever the pod says.
        found = _matching(pod, self.pod_switches) or _matching(namespace, self.namespace_switches)
        turned_on = [key for key, value in found.items() if value and value.lower() not in _OFF]
        # One that a pattern stands for is a choice among several, such as a language, and overrules no other.
        is_overruled = any(key not in turned_on for key in found if key in self.pod_switches + self.namespace_switches)
        return turned_on[0] if turned_on and not is_overruled else None

    def size_settings(self, settings: Mapping[str, str]) -> dict[str, str]:
        return _matching(settings, self.sizes)


def _matching(settings: Mapping[str, str], patterns: tuple[str, ...]) -> dict[str, str]:
    return {key: value for key, value in settings.items() if any(fnmatchcase(key, pattern) for pattern in patterns)}


def _either(name: str, containers: tuple[str, ...], *switches: str, sizes: tuple[str, ...] = ()) -> Injector:
    """Return an injector whose switches work on a pod and on a namespace alike."""
    return Injector(name, containers, switches, switches, sizes)


INJECTORS = (
    Injector(
        "Istio", ("istio-proxy",), ("sidecar.istio.io/inject", "istio.io/rev"), ("istio-injection", "istio.io/rev"),
        ("sidecar.istio.io/proxyCPU*", "sidecar.istio.io/proxyMemory*"), skips_host_network=True,
    ),
    _either(
        "Linkerd", ("linkerd-proxy",), "linkerd.io/inject",
        sizes=("config.linkerd.io/proxy-cpu-*", "config.linkerd.io/proxy-memory-*"),
    )._replace(skips_host_network=True),
    _either("Kuma", ("kuma-sidecar",), "kuma.io/sidecar-injection"),
    _either(
        "App Mesh", ("envoy",), "appmesh.k8s.aws/sidecarInjectorWebhook",
        sizes=("appmesh.k8s.aws/cpu*", "appmesh.k8s.aws/memory*"),
    ),
    _either(
        "Consul", ("consul-dataplane", "envoy-sidecar"), "consul.hashicorp.com/connect-inject",
        sizes=("consul.hashicorp.com/sidecar-proxy-cpu-*", "consul.hashicorp.com/sidecar-proxy-memory-*"),
    ),
    _either("Open Service Mesh", ("envoy",), "openservicemesh.io/sidecar-injection"),
    _either("NGINX Service Mesh", ("nginx-mesh-sidecar",), "injector.nsm.nginx.com/auto-inject"),
    Injector(
        "Vault", ("vault-agent",), ("vault.hashicorp.com/agent-inject",),
        sizes=("vault.hashicorp.com/agent-requests-*", "vault.hashicorp.com/agent-limits-*"),
    ),
    Injector("OpenBao", ("openbao-agent", "vault-agent"), ("openbao.org/agent-inject",)),
    Injector("Bank-Vaults", ("vault-agent",), ("vault.security.banzaicloud.io/vault-agent",)),
    Injector("Infisical", ("infisical-agent",), ("org.infisical.com/inject",)),
    Injector(
        "Dapr", ("daprd",), ("dapr.io/enabled",), sizes=("dapr.io/sidecar-cpu-*", "dapr.io/sidecar-memory-*")
    ),
    _either("OpenTelemetry's collector", ("otc-container",), "sidecar.opentelemetry.io/inject"),
    _either(
        "OpenTelemetry's instrumentation", ("opentelemetry-auto-instrumentation",),
        "instrumentation.opentelemetry.io/inject-*",
    ),
    _either("Jaeger", ("jaeger-agent",), "sidecar.jaegertracing.io/inject"),
    Injector(
        "Datadog", ("datadog-",),
        ("admission.datadoghq.com/enabled", "admission.datadoghq.com/*-lib.version", "agent.datadoghq.com/sidecar"),
    ),
    Injector("Dynatrace", ("dynatrace-", "install-oneagent"), ("oneagent.dynatrace.com/inject",)),
    Injector("Telegraf", ("telegraf",), ("telegraf.influxdata.com/class", "telegraf.influxdata.com/port*")),
    Injector("Telepresence", ("traffic-agent",), ("telepresence*.io/inject-traffic-agent",)),
    Injector(
        "Cloud Storage FUSE", ("gke-gcsfuse-sidecar",), ("gke-gcsfuse/volumes",),
        sizes=("gke-gcsfuse/*-request", "gke-gcsfuse/*-limit"),
    ),
    Injector("Azure Workload Identity", ("azwi-proxy",), ("azure.workload.identity/inject-proxy-sidecar",)),
    Injector("Fluid", ("fluid-fuse",), ("serverless.fluid.io/inject",)),
)  # fmt: skip

INJECTOR_KEYS = tuple(
    key for injector in INJECTORS for key in (*injector.pod_switches, *injector.namespace_switches, *injector.sizes)
)


@lru_cache(4096)
def is_read_by_an_injector(key: str) -> bool:
    return any(fnmatchcase(key, pattern) for pattern in INJECTOR_KEYS)
