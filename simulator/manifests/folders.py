"""Reads the files of a folder or an archive as one list of objects."""

import posixpath
import shlex
from collections.abc import Callable, Collection
from typing import Any

import msgspec

from scheduling.errors import InputError
from scheduling.text import listed
from simulator.manifests.bundles import layout_of, read_bundle
from simulator.manifests.lists import read_file
from simulator.manifests.names import Manifest
from simulator.manifests.text import read_documents

KUSTOMIZATION_FILES = ("kustomization.yaml", "kustomization.yml", "Kustomization")

_SUFFIXES = tuple(suffix + packed for suffix in (".yaml", ".yml", ".json") for packed in ("", ".gz"))
_STORAGE_ANNOTATION = "simon/node-local-storage"


def may_hold_manifests(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES) or name in KUSTOMIZATION_FILES


def is_kustomization(path: str, read: Callable[[str], bytes]) -> bool:
    """Return True for kustomize's own file. Flux's object of the same kind may be in a file of that name."""
    if posixpath.basename(path) not in KUSTOMIZATION_FILES:
        return False
    return not any(
        isinstance(document, dict) and "fluxcd.io/" in str(document.get("apiVersion"))
        for document in read_documents(read(path), path)
    )


def read_folder(paths: Collection[str], read: Callable[[str], bytes]) -> list[Manifest]:
    """Return the objects in the files at these paths, which `read` opens. Errors name the path."""
    if layout := layout_of(paths):
        return read_bundle(layout, paths, read)
    _refuse_sources(paths, read)
    manifests: list[Manifest] = []
    storage: dict[str, Any] = {}
    for path in paths:
        documents = read_documents(read(path), path)
        if path.endswith(".json") and _is_local_storage(documents):
            storage[posixpath.basename(path).removesuffix(".json")] = documents[0]
        else:
            manifests += read_file(documents, path)
    return [_with_storage(manifest, storage) for manifest in manifests] if storage else manifests


def _refuse_sources(paths: Collection[str], read: Callable[[str], bytes]) -> None:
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


def _is_local_storage(documents: list[Any]) -> bool:
    """Return True for open-simulator's NODE.json, which lists a node's disks beside its manifest."""
    return len(documents) == 1 and isinstance(documents[0], dict) and {"vgs", "devices"} >= documents[0].keys() > set()


def _with_storage(manifest: Manifest, storage: dict[str, Any]) -> Manifest:
    if manifest["kind"] != "Node" or manifest["metadata"].get("name") not in storage:
        return manifest
    metadata = manifest["metadata"]
    annotation = {_STORAGE_ANNOTATION: msgspec.json.encode(storage[metadata["name"]]).decode()}
    return manifest | {"metadata": metadata | {"annotations": (metadata.get("annotations") or {}) | annotation}}
