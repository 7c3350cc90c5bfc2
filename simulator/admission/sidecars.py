"""Finds the labels and annotations that turn on a service mesh's sidecar injection."""

from collections.abc import Mapping

from scheduling.object_store import ObjectStore
from scheduling.objects.base import Namespace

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


def injection_switch(objects: ObjectStore, namespace: str, pod_metadata: Mapping[str, str]) -> str | None:
    """Return the label or annotation that turns on a service mesh's sidecar injection for such a pod."""
    home = objects.get(Namespace, namespace)
    settings = {**(home.metadata.annotations | home.metadata.labels if home else {}), **pod_metadata}
    found = {key: on is None or settings[key] in on for key, on in SWITCHES.items() if key in settings}
    return next((f"{key}={settings[key]}" for key in found), None) if all(found.values()) else None
