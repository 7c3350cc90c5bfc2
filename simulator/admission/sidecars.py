"""Infers the containers that a webhook injects from the pods that already have them."""

from collections.abc import Mapping

from msgspec.structs import replace

from scheduling.object_store import ObjectStore
from scheduling.objects.base import Namespace
from scheduling.objects.pod_spec import PodSpec

# A label or annotation, and the values that turn injection on (None: any). Any other value turns it off.
SWITCHES: dict[str, tuple[str, ...] | None] = {
    "istio-injection": ("enabled",),
    "istio.io/rev": None,
    "sidecar.istio.io/inject": ("true",),
    "linkerd.io/inject": ("enabled", "ingress"),
    "kuma.io/sidecar-injection": ("enabled", "true"),
    "appmesh.k8s.aws/sidecarInjectorWebhook": ("enabled",),
    "consul.hashicorp.com/connect-inject": ("true",),
    "openservicemesh.io/sidecar-injection": ("enabled",),
}


def with_injected(wanted: PodSpec, declared: PodSpec, running: PodSpec) -> tuple[PodSpec, list[str]]:
    """Return `wanted` plus the containers that `running` has and its template `declared` lacks, and their names."""
    own = {container.name for container in declared.all_containers}
    if own.isdisjoint(container.name for container in running.containers):
        return wanted, []  # The pod is of another revision, not this one with more.
    known = own | {container.name for container in wanted.all_containers}
    containers = tuple(container for container in running.containers if container.name not in known)
    init_containers = tuple(container for container in running.init_containers if container.name not in known)
    spec = replace(
        wanted, containers=wanted.containers + containers, init_containers=init_containers + wanted.init_containers
    )
    return spec, [container.name for container in containers + init_containers]


def injection_switch(objects: ObjectStore, namespace: str, pod_metadata: Mapping[str, str]) -> str | None:
    """Return the label or annotation that turns on a service mesh's sidecar injection for such a pod."""
    home = objects.get(Namespace, namespace)
    settings = {**(home.metadata.annotations | home.metadata.labels if home else {}), **pod_metadata}
    found = {key: on is None or settings[key] in on for key, on in SWITCHES.items() if key in settings}
    return next((f"{key}={settings[key]}" for key in found), None) if all(found.values()) else None
