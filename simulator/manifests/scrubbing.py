"""Takes out of an object whatever may hold a secret. Everything else stays, since a later version may read it."""

from operator import is_not
from typing import Any

from simulator.manifests.names import Manifest, is_built_in

_DATA_KINDS = ("Secret", "ConfigMap")
_DATA_FIELDS = frozenset({"data", "stringData", "binaryData"})
_PROCESS_FIELDS = frozenset({"env", "command", "args", "httpHeaders", "managedFields"})
_PROCESS_PARENTS = frozenset({"containers", "initContainers", "ephemeralContainers", "container", "exec"})
# Deployment tools keep a copy of the whole object in these.
_COPY_ANNOTATIONS = frozenset(
    {
        "kubectl.kubernetes.io/last-applied-configuration",
        "banzaicloud.com/last-applied",
        "kapp.k14s.io/original",
        "kapp.k14s.io/original-diff",
        "objectset.rio.cattle.io/applied",
    }
)
# Their keys are the user's own, and "env" is a popular one.
_FREE_FORM = frozenset({"labels", "matchLabels", "nodeSelector", "openAPIV3Schema"})
# In a pod or node that the API server has validated, nothing to drop can be under these. They are most of a dump.
_VALIDATED = _FREE_FORM | {
    "status",
    "affinity",
    "ownerReferences",
    "resources",
    "tolerations",
    "volumeMounts",
    "volumes",
}


def scrub(manifest: Manifest) -> Manifest:
    """What may be stored of an object. The result shares the parts that did not change."""
    metadata = manifest.get("metadata")
    from_server = isinstance(metadata, dict) and "resourceVersion" in metadata
    validated = from_server and manifest.get("kind") in ("Pod", "Node") and is_built_in(manifest)
    return _scrub_mapping(manifest, "", _VALIDATED if validated else _FREE_FORM)


def _scrub_mapping(mapping: dict[str, Any], parent: str, skipped: frozenset[str]) -> dict[str, Any]:
    if dropped := _secret_keys(mapping, parent):
        mapping = {key: value for key, value in mapping.items() if key not in dropped}
    changed = {}
    for key, value in mapping.items():
        if type(value) is not str and key not in skipped:
            scrubbed = _scrub_value(value, key, skipped)
            if scrubbed is not value:
                changed[key] = scrubbed
    return mapping | changed if changed else mapping


def _scrub_value(value: Any, key: str, skipped: frozenset[str]) -> Any:
    if isinstance(value, dict):
        return _scrub_mapping(value, key, skipped)
    if isinstance(value, list):
        items = [_scrub_value(item, key, skipped) for item in value]
        return items if any(map(is_not, items, value)) else value
    return value


def _secret_keys(mapping: dict[str, Any], parent: str) -> frozenset[str]:
    if parent == "annotations":
        return _COPY_ANNOTATIONS.intersection(mapping)
    keys = _PROCESS_FIELDS.intersection(mapping)
    if keys and parent not in _PROCESS_PARENTS:
        # Custom kinds put containers under names of their own, so go by the value: a plain `env: prod` is no
        # environment, and a scheduler plugin's `args` are a mapping.
        keys = frozenset(key for key in keys if isinstance(mapping[key], list | dict if key == "env" else list))
    if mapping.get("kind") in _DATA_KINDS:
        keys |= _DATA_FIELDS.intersection(mapping)
    return keys
