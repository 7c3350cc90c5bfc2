"""Infers the kind of an object that has none, such as an item in a list from the API server."""

import re

from kubefit.simulator.kinds import all_kinds, served_kinds
from kubefit.simulator.manifests.names import Manifest

_SELF_LINK = re.compile(
    r"/(?:api|apis(?=/[^/]+/))/(?P<version>v1|[^/]+/[^/]+)(?:/namespaces/[^/]+)?/(?P<plural>[^/]+)(?:/[^/]*)?"
)
# Fields that no other built-in kind has together.
_TELLTALES = (
    ("Node", "status.allocatable"),
    ("Node", "status.nodeInfo"),
    ("Pod", "spec.containers"),
    ("CronJob", "spec.jobTemplate"),
    ("Deployment", "spec.template spec.strategy"),
    ("StatefulSet", "spec.template spec.serviceName"),
    ("StatefulSet", "spec.template spec.podManagementPolicy"),
    ("DaemonSet", "spec.template status.desiredNumberScheduled"),
    ("Job", "spec.template spec.backoffLimit"),
    ("PersistentVolume", "spec.accessModes spec.capacity"),
    ("PersistentVolumeClaim", "spec.accessModes spec.resources"),
)


def type_from_link(manifest: Manifest) -> Manifest | None:
    """Return the ``apiVersion`` and ``kind`` that an object's or a list's ``selfLink`` points at."""
    metadata = manifest.get("metadata")
    link = metadata.get("selfLink") if isinstance(metadata, dict) else None
    found = _SELF_LINK.fullmatch(link) if isinstance(link, str) else None
    kinds = (spec.kind for spec in served_kinds() if found and spec.plural == found["plural"])
    return {"apiVersion": found["version"], "kind": kind} if found and (kind := next(kinds, None)) else None


def type_from_shape(manifest: Manifest) -> Manifest | None:
    """Return the ``apiVersion`` and ``kind`` of an object whose fields match only one built-in kind."""
    for kind, paths in _TELLTALES:
        if all(_has(manifest, *path.split(".")) for path in paths.split()):
            return {"apiVersion": all_kinds()[kind].api_version, "kind": kind}
    return None


def _has(manifest: Manifest, section: str, field: str) -> bool:
    return isinstance(manifest.get(section), dict) and field in manifest[section]
