"""Decides what may be stored: the fields that some question reads, and of any other object only what names it.

A field is kept because a view has it, so adding it to the view is all it takes. Annotations and storage parameters are
free-form, so they are kept by key: see `_ANNOTATIONS`, and a plugin's `reads_annotations` and `reads_parameters`.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from fnmatch import translate
from functools import cache, lru_cache
from typing import Any, BinaryIO

import msgspec
from msgspec.structs import replace

from kubefit.scheduling.framework import Plugin
from kubefit.scheduling.framework.configuration import without_login
from kubefit.scheduling.objects import node, volumes, workloads
from kubefit.scheduling.objects.base import ApiObject, Metadata
from kubefit.scheduling.objects.decoding import without_nulls
from kubefit.scheduling.objects.pod import DAEMON_ANNOTATION, DELETION_COST, MIRROR_ANNOTATION, VPA_ANNOTATION
from kubefit.scheduling.objects.pod_spec import PodManifest
from kubefit.scheduling.objects.projection import Overrides, Projection, each, only, projection_of
from kubefit.scheduling.plugins.registry import all_plugins, installed_plugins
from kubefit.simulator.admission.eviction_keys import EVICTION_KEYS
from kubefit.simulator.admission.foreign_rules import FOREIGN_KEYS
from kubefit.simulator.admission.gang_keys import GANG_ANNOTATIONS
from kubefit.simulator.admission.injectors import INJECTOR_KEYS
from kubefit.simulator.admission.pod_security import APP_ARMOR
from kubefit.simulator.admission.reading import with_validated_fields
from kubefit.simulator.catalog.custom import fields_read
from kubefit.simulator.catalog.digests import LAST_APPLIED, RECORD, applied_of, outline_of
from kubefit.simulator.catalog.objects import view_of
from kubefit.simulator.catalog.remembering import once_for_all_images
from kubefit.simulator.catalog.roles import ARGO_TRACKING_ID
from kubefit.simulator.kinds import kueue, node_pools
from kubefit.simulator.manifests import Manifest, stream_file
from kubefit.simulator.manifests.hooks import HOOK_ANNOTATIONS, hook_annotations
from kubefit.simulator.manifests.spelling import Path, is_from_server, misspelt_paths
from kubefit.simulator.operators.reads import scrubbed
from kubefit.simulator.operators.registry import Kinds, configured

_ANNOTATIONS = (
    *HOOK_ANNOTATIONS,
    ARGO_TRACKING_ID,
    MIRROR_ANNOTATION,
    DELETION_COST,
    DAEMON_ANNOTATION,
    VPA_ANNOTATION,
    node.NODE_GROUP,
    workloads.TEMPLATE_GENERATION,
    volumes.BETA_CLASS,
    volumes.BIND_COMPLETED,
    volumes.SELECTED_NODE,
    *volumes.DEFAULT_CLASS,
    f"{APP_ARMOR}*",
    *EVICTION_KEYS,
    *FOREIGN_KEYS,
    *GANG_ANNOTATIONS,
    *kueue.ANNOTATIONS,
    *INJECTOR_KEYS,
)
# Deployment tools keep a copy of the whole object in these, so they are dropped even where all others are kept.
_COPY_ANNOTATIONS = (
    LAST_APPLIED,
    "banzaicloud.com/last-applied",
    "kapp.k14s.io/original",
    "kapp.k14s.io/original-diff",
    "objectset.rio.cattle.io/applied",
)


@dataclass(frozen=True)
class Keys:
    """The patterns, such as `a.io/*`, of the free-form keys that plugins read. None stands for all keys."""

    annotations: tuple[str, ...] | None
    annotation_keys: tuple[str, ...]
    """The annotations of which only the presence is read."""
    parameters: tuple[str, ...] | None


@cache
def keys_read_here() -> Keys:
    """Return the keys that kubefit and the plugins on this machine read."""

    def read(declared_by: Callable[[type[Plugin]], tuple[str, ...] | None], *own: str) -> tuple[str, ...] | None:
        if any(declared_by(plugin) is None for plugin in installed_plugins()):
            return None
        return tuple(sorted({*own, *(key for plugin in all_plugins().values() for key in declared_by(plugin) or ())}))

    return Keys(
        read(lambda plugin: plugin.reads_annotations, *_ANNOTATIONS),
        read(lambda plugin: plugin.reads_annotation_keys) or (),
        read(lambda plugin: plugin.reads_parameters),
    )


def scrub(manifest: Manifest, kinds: Kinds | None = None) -> Manifest:
    """Return what may be stored of an object. Every question gives the same answer on it as on the whole.

    Results may share their parts, so change none.
    """
    return scrub_to(manifest, view_of(manifest), keys_read_here(), kinds)


def scrubbed_manifests(
    file: BinaryIO, source: str, progress: Callable[[int], None] | None = None, kinds: Kinds | None = None
) -> Iterator[Manifest]:
    """Yield what may be stored of each object in a file, which need not be seekable. Errors name `source`.

    `progress` is told how many of the file's bytes have been read. An error may come after the last object, as for a
    dump that was cut short, so keep nothing until the end. Objects may share their parts, so change none.
    """
    return (scrub(manifest, kinds) for manifest in stream_file(file, source, progress))


def scrub_to(manifest: Manifest, view: type[ApiObject] | None, keys: Keys, kinds: Kinds | None = None) -> Manifest:
    """Return what is read of an object by this view, or else by the description of its kind, or else its names."""
    kinds = kinds or configured()
    if view:
        kept = (_revision_fields if _is_revision(manifest, view) else _fields)(manifest, view, keys)
        if _can_be_updated(manifest, view):
            _record_apply(manifest, kept, _projection(view, keys))
    elif kind := kinds.of(manifest):
        kept = scrubbed(manifest, kinds.reads(kind), _overrides(keys))
    else:
        kept = _name_only(manifest) | fields_read(manifest)
        if hook := hook_annotations(manifest):
            kept["metadata"] = kept["metadata"] | {"annotations": hook}
    for path in misspelt_paths(manifest):
        _copy_path(manifest, kept, path)  # The warning needs the field's name, but not its value.
    return kept


def _fields(manifest: Manifest, view: type[ApiObject], keys: Keys) -> Manifest:
    names = {key: manifest[key] for key in ("apiVersion", "kind") if key in manifest}
    return with_validated_fields(names | _projection(view, keys)(manifest), manifest)


def _is_revision(manifest: Manifest, view: type[ApiObject]) -> bool:
    """Return True for a well-formed ReplicaSet from an API server. Half of a cluster's objects are these."""
    if view is not workloads.ReplicaSet or not is_from_server(manifest):
        return False
    spec = manifest.get("spec")
    return type(spec) is dict and type(template := spec.get("template")) is dict and "spec" in template


def _revision_fields(manifest: Manifest, view: type[ApiObject], keys: Keys) -> Manifest:
    """Return the same as `_fields`, but go through a pod spec once for all revisions that differ only in images."""
    spec, template = manifest["spec"], manifest["spec"]["template"]
    kept = _fields(manifest | {"spec": spec | {"template": template | {"spec": None}}}, view, keys)
    kept["spec"]["template"]["spec"] = _pod_spec_fields(template["spec"], keys)
    return kept


@once_for_all_images
def _pod_spec_fields(spec: Any, keys: Keys) -> Any:
    holder = {"kind": "ReplicaSet", "metadata": {}, "spec": {"template": {"spec": spec}}}
    return _fields(holder, workloads.ReplicaSet, keys)["spec"]["template"]["spec"]


def _can_be_updated(manifest: Manifest, view: type[ApiObject]) -> bool:
    """Return True for a workload, and for a pod that is being applied or that kubectl once applied."""
    metadata = manifest.get("metadata")
    if not isinstance(metadata, dict) or not isinstance(annotations := metadata.get("annotations") or {}, dict):
        return False
    if view is PodManifest:
        spec = manifest.get("spec")
        is_running = metadata.get("resourceVersion") or (isinstance(spec, dict) and "nodeName" in spec)
        return not is_running or LAST_APPLIED in annotations or RECORD in annotations
    return issubclass(view, workloads.Workload) and view is not workloads.CronJob


def _record_apply(manifest: Manifest, kept: Manifest, project: Projection) -> None:
    """Keep what a later apply is compared with: digests of the whole template, and an outline of the last apply."""
    applied = applied_of(manifest)
    if applied.last_spec is not None:
        applied = replace(applied, last_spec=outline_of(project({"spec": applied.last_spec})["spec"]))
    annotations = (kept["metadata"].get("annotations") or {}) | {RECORD: msgspec.json.encode(applied).decode()}
    kept["metadata"] = kept["metadata"] | {"annotations": annotations}


def scrub_scheduler(config: Any) -> Any:
    """Return what may be stored of a KubeSchedulerConfiguration that has been checked. A preset's name stays whole."""
    plugins = all_plugins()

    def plugin_config(entry: dict[str, Any]) -> dict[str, Any]:
        return entry | {"args": projection_of(plugins.get(entry["name"], Plugin).Args)(entry.get("args", {}))}

    profile = only(schedulerName=None, plugins=None, pluginConfig=each(plugin_config), percentageOfNodesToScore=None)
    extender = only(urlPrefix=without_login)
    return only(apiVersion=None, kind=None, profiles=each(profile), extenders=each(extender))(without_nulls(config))


def _plain(value: Any) -> Any:
    """Return a name or a timestamp as it is. No view will refuse a mapping or a list in its place, so that goes."""
    return bool(value) if isinstance(value, dict | list) else value


_NAMES = ("name", "generateName", "namespace", "resourceVersion", "creationTimestamp")
_name_only = only(apiVersion=_plain, kind=None, metadata=only(**dict.fromkeys(_NAMES, _plain)))


@cache
def _overrides(keys: Keys) -> Overrides:
    parameters = _entries(keys.parameters)
    return (
        (Metadata, "annotations", _entries(keys.annotations, keys.annotation_keys)),
        (node_pools.ClusterConfigMetadata, "annotations", _entries(())),
        (node_pools.NodeClassSpec, "userData", node_pools.kubelet_settings_in),
        (node_pools.EksctlNodeGroup, "overrideBootstrapCommand", node_pools.kubelet_settings_in),
        (node_pools.EksctlNodeGroup, "preBootstrapCommands", node_pools.kubelet_settings_in),
        (volumes.StorageClass, "parameters", parameters),
        (volumes.CSISource, "volumeAttributes", parameters),
    )


@cache
def _projection(view: type[ApiObject], keys: Keys) -> Projection:
    overrides = _overrides(keys)
    if view is workloads.CronJob:
        job = only(metadata=projection_of(Metadata, overrides), spec=projection_of(workloads.WorkloadSpec, overrides))
        spec = only(suspend=lambda value: value is True, jobTemplate=job)
        return only(metadata=projection_of(Metadata, overrides), spec=spec)
    project = projection_of(view, overrides)
    if view is workloads.ReplicationController:
        return lambda manifest: _with_own_selector(project(manifest), manifest)
    return project


def _with_own_selector(kept: Manifest, manifest: Manifest) -> Manifest:
    """A ReplicationController's selector is bare labels, which the view of a label selector would drop."""
    if isinstance(manifest.get("spec"), dict) and "selector" in manifest["spec"]:
        kept["spec"]["selector"] = manifest["spec"]["selector"]
    return kept


def _entries(read: Iterable[str] | None, noted: Iterable[str] = ()) -> Projection:
    """Return the projection that keeps the entries whose keys are `read`, and empties those that are `noted`."""
    is_read, is_noted = _matcher(read or ()), _matcher(noted)

    def project(entries: Any) -> Any:
        if not isinstance(entries, dict):
            return entries
        kept = {}
        for key, value in entries.items():
            # An entry that is not text stays, so that it is refused as Kubernetes would refuse it.
            is_text = isinstance(key, str) and isinstance(value, str | None)
            if not is_text or (key not in _COPY_ANNOTATIONS if read is None else is_read(key)):
                kept[key] = value
            elif is_noted(key):
                kept[key] = value and ""
        return kept

    return project


def _matcher(patterns: Iterable[str]) -> Callable[[str], object]:
    return lru_cache(4096)(re.compile("|".join(map(translate, patterns)) or "(?!)").match)


def _copy_path(source: Any, target: Any, path: Path) -> None:
    """Make `path` lead to None in `target`, through the same mappings and lists as in `source`."""
    *steps, last = path
    for step in steps:
        source = source[step]
        present = target.get(step) if isinstance(target, dict) else target[step]
        if present is source:
            target[step] = copy(source)  # It is shared with the caller's object, which must not change.
        elif not present:
            target[step] = [{} for _ in source] if isinstance(source, list) else {}
        target = target[step]
    target[last] = None
