"""What an object is called, and whether the API server would accept that."""

import re
from typing import Any, NamedTuple

from scheduling.errors import InputError

Manifest = dict[str, Any]

_SHOWN_CHARACTERS = 80
_PART = r"[a-z0-9][-a-z0-9]*+(?<!-)"
_KIND = re.compile(r"[A-Za-z][-A-Za-z0-9]*")


class _Rule(NamedTuple):
    pattern: re.Pattern[str]
    longest: int
    wording: str


_LABEL = _Rule(re.compile(_PART), 63, 'lower-case letters, digits and "-", beginning and ending with a letter or digit')
_SUBDOMAIN = _Rule(
    re.compile(rf"{_PART}(?:\.{_PART})*+"),
    253,
    'lower-case letters, digits, "-" and ".", beginning and ending with a letter or digit',
)
_PATH_SEGMENT = _Rule(re.compile(r"(?!\.\.?\Z)[^/%\x00]+"), 253, 'characters other than "/" and "%"')

_NAMESPACED = {
    "CronJob": _SUBDOMAIN._replace(longest=52),  # its Jobs' names add 11 characters, and must fit in a label
    "CSIStorageCapacity": _SUBDOMAIN,
    "DaemonSet": _SUBDOMAIN,
    "Deployment": _SUBDOMAIN,
    "HorizontalPodAutoscaler": _SUBDOMAIN,
    "Job": _SUBDOMAIN,
    "LimitRange": _SUBDOMAIN,
    "PersistentVolumeClaim": _SUBDOMAIN,
    "Pod": _SUBDOMAIN,
    "PodDisruptionBudget": _PATH_SEGMENT,
    "ReplicaSet": _SUBDOMAIN,
    "ReplicationController": _SUBDOMAIN,
    "ResourceQuota": _SUBDOMAIN,
    "Service": _LABEL,
    "StatefulSet": _LABEL,
    "VerticalPodAutoscaler": _SUBDOMAIN,
}
_RULES = _NAMESPACED | {
    "CSIDriver": _PATH_SEGMENT,
    "CSINode": _SUBDOMAIN,
    "Device": _SUBDOMAIN,
    "Namespace": _LABEL,
    "Node": _SUBDOMAIN,
    "NodeLocalStorage": _SUBDOMAIN,
    "NodeResourceTopology": _SUBDOMAIN,
    "PersistentVolume": _SUBDOMAIN,
    "PriorityClass": _SUBDOMAIN,
    "Reservation": _SUBDOMAIN,
    "RuntimeClass": _SUBDOMAIN,
    "StorageClass": _SUBDOMAIN,
    "VolumeAttachment": _SUBDOMAIN,
}
_KINDS_BY_LOWERCASE = {kind.lower(): kind for kind in _RULES}


def describe(manifest: Manifest) -> str:
    """``Deployment shop/web``, or as much of that as the object has."""
    metadata = manifest.get("metadata")
    if not isinstance(metadata, dict):
        metadata = {}
    parts = (metadata.get("namespace"), metadata.get("name") or metadata.get("generateName") or "(no name)")
    name = "/".join(shown(part, 253) for part in parts if part)
    return f"{shown(manifest.get('kind') or 'object')} {name}"


def shown(value: object, longest: int = _SHOWN_CHARACTERS) -> str:
    """A user's value, made short and printable enough for a message."""
    text = str(value)
    if len(text) > longest:
        text = text[:longest] + "…"
    return text if text.isprintable() else ascii(text)[1:-1]


def is_built_in(manifest: Manifest) -> bool:
    """False for a custom resource, even one that borrows a built-in kind's name, as Knative's Service does."""
    group, _, _ = str(manifest.get("apiVersion")).rpartition("/")
    return "." not in group or group.endswith(".k8s.io")


def check_names(manifest: Manifest, valid_namespaces: set[str]) -> None:
    """Raises InputError for a name or namespace that Kubernetes would refuse.

    `valid_namespaces` remembers those already checked, since a cluster has few of them and many objects.
    """
    rule, metadata = _RULES.get(manifest["kind"]), manifest.get("metadata")
    if rule is not None and type(metadata) is dict:
        name, namespace = metadata.get("name"), metadata.get("namespace")
        known = namespace is None or (type(namespace) is str and namespace in valid_namespaces)
        if known and type(name) is str and len(name) <= rule.longest and rule.pattern.fullmatch(name):
            return
    metadata = _string_metadata(manifest)
    if rule is None:
        _check_other_kind(manifest)
        return
    _check_name(manifest, metadata, rule if is_built_in(manifest) else _SUBDOMAIN)
    if manifest["kind"] in _NAMESPACED and (namespace := metadata.get("namespace")):
        _check(manifest, "namespace", namespace, _LABEL)
        valid_namespaces.add(namespace)


def _string_metadata(manifest: Manifest) -> dict[str, Any]:
    metadata = manifest.get("metadata")
    if metadata is None:
        return {}
    if not isinstance(metadata, dict):
        raise InputError("must be a mapping.", object=describe(manifest), field="metadata")
    for field in ("name", "generateName", "namespace"):
        value = metadata.get(field)
        if value is None or isinstance(value, str):
            continue
        problem = "must be a string."
        if isinstance(value, bool):
            problem = "must be a string, but YAML reads an unquoted y, n, yes, no, on or off as a boolean. Quote it."
        elif isinstance(value, int | float):
            problem = "must be a string, not a number. Quote it."
        raise InputError(problem, object=describe(manifest), field=f"metadata.{field}")
    return metadata


def _check_other_kind(manifest: Manifest) -> None:
    """An unknown kind is passed over, so one that is only mistyped must not count as unknown."""
    if not _KIND.fullmatch(manifest["kind"]):
        raise InputError("must be a word of ASCII letters and digits.", object=describe(manifest), field="kind")
    if (meant := _KINDS_BY_LOWERCASE.get(manifest["kind"].lower())) and is_built_in(manifest):
        raise InputError(f'is case-sensitive. Did you mean "{meant}"?', object=describe(manifest), field="kind")


def _check_name(manifest: Manifest, metadata: dict[str, Any], rule: _Rule) -> None:
    if name := metadata.get("name"):
        _check(manifest, "name", name, rule)
    elif prefix := metadata.get("generateName"):
        _check(manifest, "generateName", prefix, rule, suffix="x" if prefix.endswith("-") else "")
    else:
        raise InputError("is required.", object=describe(manifest), field="metadata.name")


def _check(manifest: Manifest, field: str, value: str, rule: _Rule, suffix: str = "") -> None:
    if len(value) > rule.longest or not rule.pattern.fullmatch(value + suffix):
        problem = f'Kubernetes would refuse "{shown(value)}". Use at most {rule.longest} {rule.wording}.'
        raise InputError(problem, object=describe(manifest), field=f"metadata.{field}")
