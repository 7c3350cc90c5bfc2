"""Reads the annotations that make an object a hook of Helm or Argo CD, which runs at its own time or not at all."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from kubefit.simulator.manifests.names import Manifest

_HELM = "helm.sh/hook"
_HELM_WEIGHT = "helm.sh/hook-weight"
_HELM_DELETION = "helm.sh/hook-delete-policy"
_ARGO = "argocd.argoproj.io/hook"
_ARGO_WAVE = "argocd.argoproj.io/sync-wave"
_ARGO_DELETION = "argocd.argoproj.io/hook-delete-policy"
HOOK_ANNOTATIONS = (_HELM, _HELM_WEIGHT, _HELM_DELETION, _ARGO, _ARGO_WAVE, _ARGO_DELETION)

_BEFORE = frozenset({"pre-install", "pre-upgrade", "presync"})
_AFTER = frozenset({"post-install", "post-upgrade", "postsync"})
_ARGO_EVENTS = frozenset({"presync", "sync", "postsync", "syncfail", "predelete", "postdelete", "skip"})
_ON_SUCCESS = frozenset({"hook-succeeded", "hooksucceeded"})


class Hook(NamedTuple):
    """When a hook runs in an install, an upgrade or a sync that succeeds."""

    events: str
    """The annotation's value."""
    before: bool
    after: bool
    weight: int
    runs_alone: bool
    """Helm waits for each hook in turn. Argo CD starts all those of one wave together."""
    deleted_on_success: bool


def hook_of(manifest: Manifest, first_wave: int = 0) -> Hook | None:
    """Return the object's hook, if it is one. `first_wave` is the earliest sync wave of the release's own pods."""
    annotations = _annotations(manifest)
    if _HELM not in annotations and _ARGO not in annotations:
        return None
    deleted = not _ON_SUCCESS.isdisjoint(_words(annotations, _HELM_DELETION) | _words(annotations, _ARGO_DELETION))
    # Argo CD passes over Helm's annotation where it finds its own.
    if events := _words(annotations, _ARGO) & _ARGO_EVENTS:
        wave = wave_of(manifest)
        before = "presync" in events or ("sync" in events and wave < first_wave)
        after = "postsync" in events or ("sync" in events and wave >= first_wave)
        return Hook(annotations[_ARGO], before, after, wave, False, deleted)
    if events := _words(annotations, _HELM):
        weight = _number(annotations.get(_HELM_WEIGHT))
        return Hook(annotations[_HELM], bool(events & _BEFORE), bool(events & _AFTER), weight, True, deleted)
    return None


def wave_of(manifest: Manifest) -> int:
    return _number(_annotations(manifest).get(_ARGO_WAVE))


def hook_annotations(manifest: Manifest) -> dict[str, str]:
    annotations = _annotations(manifest)
    return {key: annotations[key] for key in HOOK_ANNOTATIONS if isinstance(annotations.get(key), str)}


def _annotations(manifest: Manifest) -> Mapping[str, Any]:
    metadata = manifest.get("metadata")
    annotations = metadata.get("annotations") if isinstance(metadata, dict) else None
    return annotations if isinstance(annotations, dict) else {}


def _words(annotations: Mapping[str, Any], key: str) -> set[str]:
    value = annotations.get(key)
    return {word.strip().lower() for word in value.split(",")} - {""} if isinstance(value, str) else set()


def _number(value: Any) -> int:
    """Both tools take anything but a whole number as zero."""
    return int(value) if isinstance(value, str) and re.fullmatch(r"[-+]?[0-9]{1,18}", value) else 0
