"""Reads manifests and requests from files, folders and standard input."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click
import msgspec

from scheduling.errors import InputError
from simulator import limits
from simulator.manifests import Manifest, looks_like_manifests, read_documents, read_manifests

STDIN = "-"

_SUFFIXES = tuple(suffix + packed for suffix in (".yaml", ".yml", ".json") for packed in ("", ".gz"))
_STORAGE_ANNOTATION = "simon/node-local-storage"


def documents_in(path: str) -> list[Any]:
    """Return a file's documents. Refuse an empty file, which a failed `kubectl get` or `helm template` often leaves."""
    documents = _documents(path)
    if not documents:
        raise InputError("is empty. Did the command that was to produce it fail?", object=_name(path))
    return documents


def mapping_in(path: str, what: str) -> dict[str, Any]:
    document, *others = documents_in(path)
    if others or not isinstance(document, dict):
        raise InputError(f"must hold one {what}.", object=_name(path))
    return document


def manifests_in(paths: Iterable[str]) -> list[Manifest]:
    manifests: list[Manifest] = []
    for path in paths:
        manifests += _folder(Path(path)) if _is_folder(path) else _manifests(documents_in(path), path)
    return manifests


def request_in(paths: Iterable[str]) -> dict[str, Any]:
    """Return the request that `-f` gives. As in an HTTP body, a file is a request, or manifests taken as `apps`."""
    request: dict[str, Any] = {}
    apps: list[Manifest] = []
    for path in paths:
        if _is_folder(path):
            apps += _folder(Path(path))
        elif looks_like_manifests(documents := documents_in(path)) or not isinstance(documents[0], dict):
            apps += _manifests(documents, path)
        else:
            apps += read_manifests(documents[0].pop("apps", None), f"{_name(path)}: apps")
            request |= documents[0]
    return request | ({"apps": apps} if apps else {})


def _name(path: str) -> str:
    return "standard input" if path == STDIN else path


def _is_folder(path: str) -> bool:
    return path != STDIN and os.path.isdir(path)


def _documents(path: str) -> list[Any]:
    with click.open_file(path, "rb") as file:
        return read_documents(file.read(limits.MAX_BODY_BYTES + 1), _name(path))


def _manifests(documents: list[Any], path: str) -> list[Manifest]:
    try:
        if len(documents) == 1:
            return read_manifests(documents[0], _name(path))
        numbered = ((document, f"{_name(path)}: document {number}") for number, document in enumerate(documents, 1))
        return [manifest for document, source in numbered for manifest in read_manifests(document, source)]
    except InputError as error:
        if str(error).startswith(_name(path)):
            raise
        raise InputError(str(error), object=_name(path)) from None


def _folder(folder: Path) -> list[Manifest]:
    manifests: list[Manifest] = []
    storage: dict[str, Any] = {}
    for file in _files(folder):
        documents = _documents(str(file))
        if file.suffix == ".json" and _is_local_storage(documents):
            storage[file.stem] = documents[0]
        else:
            manifests += _manifests(documents, str(file))
    if not manifests:
        raise InputError("holds no manifests in .yaml, .yml or .json files.", object=str(folder))
    return [_with_storage(manifest, storage) for manifest in manifests] if storage else manifests


def _files(folder: Path) -> Iterator[Path]:
    """Yield the manifest files at any depth, sorted by name. Skip hidden entries such as .github."""
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            if not folder.resolve().is_relative_to(entry.resolve()):  # A link to a folder above would never end.
                yield from _files(entry)
        elif entry.name.lower().endswith(_SUFFIXES):
            yield entry


def _is_local_storage(documents: list[Any]) -> bool:
    """Return True for open-simulator's NODE.json, which lists a node's disks beside its manifest."""
    return len(documents) == 1 and isinstance(documents[0], dict) and {"vgs", "devices"} >= documents[0].keys() > set()


def _with_storage(manifest: Manifest, storage: dict[str, Any]) -> Manifest:
    if manifest["kind"] != "Node" or manifest["metadata"].get("name") not in storage:
        return manifest
    metadata = manifest["metadata"]
    annotation = {_STORAGE_ANNOTATION: msgspec.json.encode(storage[metadata["name"]]).decode()}
    return manifest | {"metadata": metadata | {"annotations": (metadata.get("annotations") or {}) | annotation}}
