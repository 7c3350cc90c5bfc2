"""Reads the files of a folder or an archive as one list of objects."""

import posixpath
import shlex
from collections.abc import Collection, Iterator
from typing import Any

import msgspec

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.text import listed
from kubefit.simulator.manifests.blocks import ReadFile, joined, peek
from kubefit.simulator.manifests.bundles import layout_of, read_bundle
from kubefit.simulator.manifests.lists import naming
from kubefit.simulator.manifests.names import Manifest
from kubefit.simulator.manifests.streaming import stream_text
from kubefit.simulator.manifests.text import LONGEST_DOCUMENT_BYTES, read_documents

KUSTOMIZATION_FILES = ("kustomization.yaml", "kustomization.yml", "Kustomization")

_SUFFIXES = tuple(suffix + packed for suffix in (".yaml", ".yml", ".json") for packed in ("", ".gz"))
_STORAGE_ANNOTATION = "simon/node-local-storage"


def may_hold_manifests(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) or name in KUSTOMIZATION_FILES


def is_kustomization(path: str, read: ReadFile) -> bool:
    """Return True for kustomize's own file. Flux's object of the same kind may be in a file of that name."""
    if posixpath.basename(path) not in KUSTOMIZATION_FILES:
        return False
    return not any(
        isinstance(document, dict) and "fluxcd.io/" in str(document.get("apiVersion"))
        for document in read_documents(joined(read(path)), path)
    )


def read_folder(paths: Collection[str], read: ReadFile) -> Iterator[Manifest]:
    """Yield the objects in the files at these paths. Errors name the path."""
    if layout := layout_of(paths):
        yield from read_bundle(layout, paths, read)
        return
    _refuse_sources(paths, read)
    disks = {path: found for path in paths if path.endswith(".json") and (found := _local_storage(path, read))}
    storage = {posixpath.basename(path).removesuffix(".json"): found for path, found in disks.items()}
    for path in paths:
        if path not in disks:
            manifests = stream_text(read(path), path)
            yield from (_with_storage(manifest, storage) for manifest in manifests) if storage else manifests


def _refuse_sources(paths: Collection[str], read: ReadFile) -> None:
    """Refuse kustomizations and charts. Their files are not what would be applied."""
    if folders := [posixpath.dirname(path) or "." for path in paths if is_kustomization(path, read)]:
        others = f" There are others in {listed(folders[:-1])}." if folders[1:] else ""
        problem = (
            "is a kustomization, so its files cannot be read one by one. "
            f"Give that folder itself, or the output of `kubectl kustomize {shlex.quote(folders[-1])}`.{others}"
        )
        raise InputError(problem, object=folders[-1])
    if charts := [posixpath.dirname(path) or "." for path in paths if posixpath.basename(path) == "Chart.yaml"]:
        chart = min(charts, key=len)
        raise InputError(f"is a Helm chart. Give the output of `helm template {shlex.quote(chart)}`.", object=chart)


def _local_storage(path: str, read: ReadFile) -> Any:
    """Return the content of open-simulator's NODE.json, which lists a node's disks beside its manifest, or None."""
    with naming(path):
        start, _ = peek(read(path), LONGEST_DOCUMENT_BYTES)
    if len(start) >= LONGEST_DOCUMENT_BYTES or b'"metadata"' in start:
        return None
    match read_documents(start, path):
        case [dict(document)] if {"vgs", "devices"} >= document.keys():
            return document
    return None


def _with_storage(manifest: Manifest, storage: dict[str, Any]) -> Manifest:
    if manifest["kind"] != "Node" or manifest["metadata"].get("name") not in storage:
        return manifest
    metadata = manifest["metadata"]
    annotation = {_STORAGE_ANNOTATION: msgspec.json.encode(storage[metadata["name"]]).decode()}
    return manifest | {"metadata": metadata | {"annotations": (metadata.get("annotations") or {}) | annotation}}
