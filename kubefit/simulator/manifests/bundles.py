"""Finds the objects in the folders that `kubectl cluster-info dump`, must-gather and troubleshoot.sh write."""

import posixpath
import re
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any, NamedTuple

from kubefit.scheduling.errors import InputError, LimitExceeded
from kubefit.simulator.kinds import served_kinds
from kubefit.simulator.manifests import cluster_info
from kubefit.simulator.manifests.blocks import BLOCK_BYTES, ReadFile, joined, peek
from kubefit.simulator.manifests.gaps import COLLECTION_ERRORS, SOME_NAMESPACES, gap
from kubefit.simulator.manifests.lists import naming
from kubefit.simulator.manifests.names import Manifest
from kubefit.simulator.manifests.packed import packed, unpacked
from kubefit.simulator.manifests.streaming import stream_text

_END = r"\.(?:json|ya?ml)(?:\.gz)?"
# These hold no object that a question reads, and some are very large.
_SKIPPED = frozenset({"events", "secrets", "imagepullsecrets", "authcanilist", "customresourcedefinitions"})
_SHORT_NAMES = {"pvs": "persistentvolumes", "pvcs": "persistentvolumeclaims", "resourcequota": "resourcequotas"}
_ERRORS = re.compile(r"(?:^|/)cluster-resources/([^/]+)-errors\.json$")


class Layout(NamedTuple):
    """Where one tool puts its files. Each pattern matches the end of a path."""

    sign: str
    """A file that shows that this tool wrote the folder."""
    places: tuple[str, ...]
    """The files that hold objects. The group is the name of their resource, if the path has it."""

    def resource_of(self, path: str) -> str | None:
        """Return the plural of the kind in a file, "" if its path does not say, and None if it holds no objects."""
        for place in self.places:
            if found := re.search(f"(?:^|/){place}{_END}$", path):
                return _plural(found.groupdict().get("resource", ""))
        return None


_SUPPORT_BUNDLE = Layout(
    r"cluster-resources/(?:nodes|namespaces|pods/[^/]+)\.json",
    (r"cluster-resources/custom-resources/.+", r"cluster-resources/(?P<resource>[^/]+?)(?:/[^/]+)?(?<!-errors)"),
)
_MUST_GATHER = Layout(
    r"(?:cluster-scoped-resources/core/nodes(?:/[^/]+)?|namespaces/[^/]+/core/pods)\.yaml",
    (
        r"cluster-scoped-resources/[^/]+/(?P<resource>[^/]+?)(?:/[^/]+)?",
        r"namespaces/[^/]+/(?P<resource>pods)/(?P<pod>[^/]+)/(?P=pod)",
        r"(?P<resource>namespaces)/(?P<namespace>[^/]+)/(?P=namespace)",
        r"namespaces/[^/]+/(?!pods/)[^/]+/(?P<resource>[^/]+?)(?:/[^/]+)?",
    ),
)
_CLUSTER_INFO = Layout(f"nodes{_END}", (r"(?P<resource>[^/]+?)",))


def layout_of(paths: Collection[str]) -> Layout | None:
    """Return the layout of the tool that wrote these files, or None if they are plain manifests."""

    def has(pattern: str) -> bool:
        return any(map(re.compile(f"(?:^|/){pattern}$").search, paths))

    if has(_SUPPORT_BUNDLE.sign):
        return _SUPPORT_BUNDLE
    if has(_MUST_GATHER.sign):
        return _MUST_GATHER
    namespaces = _folders_with("events", paths) & _folders_with("(?:replication-controllers|pods)", paths)
    tops = {posixpath.dirname(path) for path in paths if re.search(f"(?:^|/){_CLUSTER_INFO.sign}$", path)}
    return _CLUSTER_INFO if any(posixpath.dirname(folder) in tops for folder in namespaces - tops) else None


def read_bundle(layout: Layout, paths: Collection[str], read: ReadFile) -> Iterator[Manifest]:
    """Yield a bundle's objects. Of one that is there twice, the newer copy counts. Errors name the path."""
    newest: dict[tuple[Any, ...], tuple[int, bytes]] = {}
    for path in paths:
        resource = layout.resource_of(path)
        if resource is None or resource in _SKIPPED:
            continue
        for key, version, data in _objects_in(read(path), path, _types().get(resource)):
            key = key if key[-1] else (*key, len(newest))
            if key not in newest or version >= newest[key][0]:
                newest[key] = version, data
    gaps = [*map(gap, _gaps(layout, paths, read))] if newest else []
    for key in list(newest):
        yield unpacked(newest.pop(key)[1])
    yield from gaps


def _objects_in(
    blocks: Iterator[bytes], path: str, item_type: Manifest | None
) -> list[tuple[tuple[Any, ...], int, bytes]]:
    """Return the identity, version and packed form of a file's objects.

    It may be something else altogether, unless its path names a kind that is read.
    """
    try:
        with naming(path):
            start, blocks = peek(blocks, BLOCK_BYTES)
        if item_type and not start.strip():
            raise InputError("is empty, so the dump was cut short. Make it again.", object=path)
        manifests = stream_text(blocks, path, typed=lambda document: _typed(document, item_type))
        return [(_identity(manifest), _version(manifest), packed(manifest)) for manifest in manifests]
    except InputError as error:
        if item_type or isinstance(error, LimitExceeded) or "cut short" in error.problem:
            raise
        return []


def _identity(manifest: Manifest) -> tuple[Any, ...]:
    metadata = manifest.get("metadata") or {}
    group = str(manifest.get("apiVersion") or "").rpartition("/")[0]
    return group, manifest["kind"], metadata.get("namespace"), metadata.get("name")


def _typed(document: Any, item_type: Manifest | None) -> Any:
    """Return a list or an object under the kind that its path names. Go's clients leave the kind out."""
    if isinstance(document, list) and item_type:
        document = {"metadata": {}, "items": document}
    if not item_type or not isinstance(document, dict) or document.get("kind") or "metadata" not in document:
        return document
    return document | item_type | ({"kind": f"{item_type['kind']}List"} if "items" in document else {})


def _version(manifest: Manifest) -> int:
    version = str((manifest.get("metadata") or {}).get("resourceVersion"))
    return int(version) if re.fullmatch(r"[0-9]{1,20}", version) else 0


def _gaps(layout: Layout, paths: Collection[str], read: ReadFile) -> Iterator[str]:
    if layout is _SUPPORT_BUNDLE:
        failed = (path for path in paths if (found := _ERRORS.search(path)) and _plural(found[1]) in _types())
        if any(joined(read(path)).strip() not in (b"", b"null", b"[]", b"{}") for path in failed):
            yield COLLECTION_ERRORS
    if layout is _CLUSTER_INFO:
        # kubectl writes a namespace's pods last.
        begun, ended = (_folders_with(name, paths) for name in ("replication-controllers", "pods"))
        if unfinished := sorted(begun - ended):
            raise InputError(f"has no pods, so it {cluster_info.CUT_SHORT}", object=unfinished[0])
    # Every cluster has this namespace, and hardly anyone asks for it by name.
    if not any(re.search(r"(?:^|/)kube-public[/.]", path) for path in paths):
        yield SOME_NAMESPACES


def _folders_with(name: str, paths: Collection[str]) -> set[str]:
    return {found[1] for path in paths if (found := re.fullmatch(f"(.*)/{name}{_END}", path))}


def _plural(name: str) -> str:
    plural = name.replace("-", "")
    return _SHORT_NAMES.get(plural, plural)


@cache
def _types() -> dict[str, Manifest]:
    specs = (spec for spec in served_kinds() if not spec.view.qualified_kind)  # A plural does not name the group.
    return {spec.plural: {"apiVersion": spec.api_version, "kind": spec.kind} for spec in specs}
