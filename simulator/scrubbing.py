"""Decides what may be stored: the fields that some question reads, and of any other object only what names it.

A field is kept because a view has it, so adding it to the view is all it takes. Annotations and storage parameters are
free-form, so they are kept by key: see `_ANNOTATIONS`, and a plugin's `reads_annotations` and `reads_parameters`.
"""

import re
from collections.abc import Iterable
from copy import copy
from fnmatch import translate
from functools import cache, lru_cache
from typing import Any

from scheduling.framework import Plugin
from scheduling.framework.configuration import without_login
from scheduling.objects import node, volumes, workloads
from scheduling.objects.base import ApiObject, Metadata
from scheduling.objects.decoding import without_nulls
from scheduling.objects.pod import MIRROR_ANNOTATION
from scheduling.objects.projection import Projection, each, only, projection_of
from scheduling.plugins.registry import all_plugins, installed_plugins
from simulator.admission import NAMESPACE_SELECTORS
from simulator.admission.sidecars import SWITCHES
from simulator.catalog.custom import sign_of_pods
from simulator.catalog.objects import view_of
from simulator.manifests import Manifest
from simulator.manifests.spelling import Path, misspelt_paths

_ANNOTATIONS = (
    MIRROR_ANNOTATION,
    node.NODE_GROUP,
    volumes.BETA_CLASS,
    volumes.BIND_COMPLETED,
    volumes.SELECTED_NODE,
    *volumes.DEFAULT_CLASS,
    *NAMESPACE_SELECTORS,
    *SWITCHES,
)
# Deployment tools keep a copy of the whole object in these, so they are dropped even where all others are kept.
_COPY_ANNOTATIONS = (
    "kubectl.kubernetes.io/last-applied-configuration",
    "banzaicloud.com/last-applied",
    "kapp.k14s.io/original",
    "kapp.k14s.io/original-diff",
    "objectset.rio.cattle.io/applied",
)

_name_only = only(
    apiVersion=None,
    kind=None,
    metadata=only(**dict.fromkeys(("name", "generateName", "namespace", "resourceVersion", "creationTimestamp"))),
)


def scrub(manifest: Manifest, *, for_remote_service: bool = False) -> Manifest:
    """Return what may be stored of an object. Every question gives the same answer on it as on the whole.

    A remote service may have plugins that this machine lacks, so it is sent all annotations, and scrubs them itself.
    """
    if view := view_of(manifest):
        names = {key: manifest[key] for key in ("apiVersion", "kind") if key in manifest}
        kept: Manifest = names | _projection(view, for_remote_service)(manifest)
    else:
        kept = _name_only(manifest)
        if sign := sign_of_pods(manifest):
            _copy_path(manifest, kept, sign, 1)
    for path in misspelt_paths(manifest):
        _copy_path(manifest, kept, path, None)  # The warning needs the field's name, but not its value.
    return kept


def scrub_scheduler(config: Any) -> Any:
    """Return what may be stored of a KubeSchedulerConfiguration that has been checked. A preset's name stays whole."""
    plugins = all_plugins()

    def plugin_config(entry: dict[str, Any]) -> dict[str, Any]:
        return entry | {"args": projection_of(plugins.get(entry["name"], Plugin).Args)(entry.get("args", {}))}

    profile = only(schedulerName=None, plugins=None, pluginConfig=each(plugin_config), percentageOfNodesToScore=None)
    extender = only(urlPrefix=without_login)
    return only(apiVersion=None, kind=None, profiles=each(profile), extenders=each(extender))(without_nulls(config))


@cache
def _projection(view: type[ApiObject], for_remote_service: bool) -> Projection:
    plugins = all_plugins().values()
    if for_remote_service or any(plugin.reads_annotations is None for plugin in installed_plugins()):
        annotations = _entries(_COPY_ANNOTATIONS, keep=False)
    else:
        annotations = _entries([*_ANNOTATIONS, *(key for one in plugins for key in one.reads_annotations or ())])
    parameters = _entries([key for plugin in plugins for key in plugin.reads_parameters])
    overrides = (("annotations", annotations), ("parameters", parameters), ("volumeAttributes", parameters))
    if view is workloads.CronJob:
        job = only(spec=projection_of(workloads.WorkloadSpec, overrides))
        return only(metadata=projection_of(Metadata, overrides), spec=only(suspend=None, jobTemplate=job))
    project = projection_of(view, overrides)
    if view is workloads.ReplicationController:
        return lambda manifest: _with_own_selector(project(manifest), manifest)
    return project


def _with_own_selector(kept: Manifest, manifest: Manifest) -> Manifest:
    """A ReplicationController's selector is bare labels, which the view of a label selector would drop."""
    if isinstance(manifest.get("spec"), dict) and "selector" in manifest["spec"]:
        kept["spec"]["selector"] = manifest["spec"]["selector"]
    return kept


def _entries(patterns: Iterable[str], keep: bool = True) -> Projection:
    """The projection that keeps, or drops, the entries of a mapping whose keys match a pattern such as `a.io/*`."""
    matches = lru_cache(4096)(re.compile("|".join(map(translate, patterns)) or "(?!)").match)

    def project(entries: Any) -> Any:
        if not isinstance(entries, dict):
            return entries
        # An entry that is not text stays, so that it is refused as Kubernetes would refuse it.
        return {
            key: value
            for key, value in entries.items()
            if not (isinstance(key, str) and isinstance(value, str | None)) or bool(matches(key)) == keep
        }

    return project


def _copy_path(source: Any, target: Any, path: Path, leaf: Any) -> None:
    """Make `path` lead to `leaf` in `target`, through the same mappings and lists as in `source`."""
    *steps, last = path
    for step in steps:
        source = source[step]
        present = target.get(step) if isinstance(target, dict) else target[step]
        if present is source:
            target[step] = copy(source)  # It is shared with the caller's object, which must not change.
        elif not present:
            target[step] = [{} for _ in source] if isinstance(source, list) else {}
        target = target[step]
    target[last] = leaf
