"""Detects custom resources that would create pods. Their pod count is unknown, so they are only reported."""

from typing import Any, NamedTuple

from scheduling.notices import Notice
from scheduling.objects.base import ObjectRef
from scheduling.text import shown
from simulator.catalog.objects import api_group
from simulator.manifests import Manifest
from simulator.manifests.spelling import Path, written

_DEEPEST = 8
_COUNTS = ("replicas", "replicaCount", "instances", "minReplicas")
_POD_PARTS = ("containers", "container", "podTemplate", "podSpec")


class CustomWorkload(NamedTuple):
    """A custom resource that appears to create pods."""

    kind: str
    group: str
    namespace: str
    name: str
    sign: str
    """The field which shows that it creates pods."""

    @property
    def notice(self) -> Notice:
        message = f"{self.kind} is a custom kind that makes pods (it has {self.sign}). They are not counted."
        return Notice(ObjectRef(self.kind, self.namespace, self.name), message)


def sign_of_pods(manifest: Manifest) -> Path | None:
    """Return the path of the field which shows that a custom object creates pods."""
    if manifest["kind"] == "CustomResourceDefinition":  # Its schema holds the same words, and it makes no pods.
        return None
    return _sign_of_pods(manifest.get("spec"), ("spec",), _DEEPEST)


def custom_workload(manifest: Manifest, namespace: str) -> CustomWorkload | None:
    if (path := sign_of_pods(manifest)) is None:
        return None
    sign = written(path)
    metadata = manifest.get("metadata") or {}
    name = metadata.get("name") or metadata.get("generateName") or "(no name)"
    home = metadata.get("namespace") or namespace
    return CustomWorkload(shown(manifest["kind"]), api_group(manifest), shown(home), shown(name, 253), shown(sign, 200))


def _count(value: Any) -> int | None:
    """Return a replica count, which some kinds write as a string."""
    if isinstance(value, str) and value.isdecimal() and len(value) < 10:
        return int(value)
    return value if type(value) is int else None


def _sign_of_pods(value: Any, path: Path, depth: int) -> Path | None:
    if not depth or not isinstance(value, dict | list):
        return None
    if isinstance(value, list):
        children = [((*path, index), item) for index, item in enumerate(value)]
    else:
        if own := next((key for key in _COUNTS if _count(value.get(key))), None):
            return (*path, own)
        # Scaled to zero, its own template makes no pods. Another part, such as a group of workers, still may.
        idle = ("template", *_POD_PARTS) if _count(value.get("replicas")) == 0 else ()
        if own := next((key for key in _POD_PARTS if value.get(key) and key not in idle), None):
            return (*path, own)
        children = [((*path, key), item) for key, item in value.items() if key not in idle]
    return next(filter(None, (_sign_of_pods(item, where, depth - 1) for where, item in children)), None)
