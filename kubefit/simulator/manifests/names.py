"""Formats objects' names for messages, and validates names as the API server does."""

import re
from functools import cache
from typing import Any

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.kinds import LABEL, SUBDOMAIN, NameRule
from kubefit.scheduling.text import shown
from kubefit.simulator.kinds import all_kinds, served_kinds, spec_of

Manifest = dict[str, Any]

_KIND = re.compile(r"[A-Za-z][-A-Za-z0-9]*")


def describe(manifest: Manifest) -> str:
    """Return a name such as ``Deployment shop/web``, without the parts that the object lacks."""
    metadata = manifest.get("metadata")
    if not isinstance(metadata, dict):
        metadata = {}
    parts = (metadata.get("namespace"), metadata.get("name") or metadata.get("generateName") or "(no name)")
    name = "/".join(shown(part, 253) for part in parts if part)
    return f"{shown(manifest.get('kind') or 'object')} {name}"


def is_built_in(manifest: Manifest) -> bool:
    """Return False for a custom resource, even one with a built-in kind's name, such as Knative's Service."""
    group, _, _ = str(manifest.get("apiVersion")).rpartition("/")
    return "." not in group or group.endswith(".k8s.io")


def check_names(manifest: Manifest, valid_namespaces: set[str]) -> None:
    """Raise InputError for a name or namespace that Kubernetes would refuse.

    `valid_namespaces` remembers those already checked, since a cluster has few of them and many objects.
    """
    spec, metadata = all_kinds().get(manifest["kind"]), manifest.get("metadata")
    spec = spec or spec_of(manifest["kind"], str(manifest.get("apiVersion") or ""))
    rule = spec.name_rule if spec and spec.plural else None
    if rule is not None and type(metadata) is dict:
        name, namespace = metadata.get("name"), metadata.get("namespace")
        known = namespace is None or (type(namespace) is str and namespace in valid_namespaces)
        if known and type(name) is str and len(name) <= rule.longest and rule.pattern.fullmatch(name):
            return
    metadata = _string_metadata(manifest)
    if spec is None or rule is None:
        _check_other_kind(manifest)
        return
    _check_name(manifest, metadata, rule if is_built_in(manifest) else SUBDOMAIN)
    if spec.view.namespaced and (namespace := metadata.get("namespace")):
        _check(manifest, "namespace", namespace, LABEL)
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
    """Refuse a malformed or wrongly capitalised kind, which would otherwise be skipped as unknown."""
    if not _KIND.fullmatch(manifest["kind"]):
        raise InputError("must be a word of ASCII letters and digits.", object=describe(manifest), field="kind")
    if (meant := _kinds_by_lowercase().get(manifest["kind"].lower())) and is_built_in(manifest):
        raise InputError(f'is case-sensitive. Did you mean "{meant}"?', object=describe(manifest), field="kind")


@cache
def _kinds_by_lowercase() -> dict[str, str]:
    return {spec.kind.lower(): spec.kind for spec in served_kinds() if not spec.view.qualified_kind}


def _check_name(manifest: Manifest, metadata: dict[str, Any], rule: NameRule) -> None:
    if name := metadata.get("name"):
        _check(manifest, "name", name, rule)
    elif prefix := metadata.get("generateName"):
        _check(manifest, "generateName", prefix, rule, suffix="x" if prefix.endswith("-") else "")
    else:
        raise InputError("is required.", object=describe(manifest), field="metadata.name")


def _check(manifest: Manifest, field: str, value: str, rule: NameRule, suffix: str = "") -> None:
    if len(value) > rule.longest or not rule.pattern.fullmatch(value + suffix):
        problem = f'Kubernetes would refuse "{shown(value)}". Use at most {rule.longest} {rule.wording}.'
        raise InputError(problem, object=describe(manifest), field=f"metadata.{field}")
