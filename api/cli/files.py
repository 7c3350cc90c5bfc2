"""Reads manifests and requests from files, folders, archives and standard input."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from api.cli import kustomize
from scheduling.errors import InputError
from simulator import limits
from simulator.manifests import Manifest, looks_like_manifests, read_documents, read_manifests
from simulator.manifests.folders import KUSTOMIZATION_FILES, is_kustomization, may_hold_manifests, read_folder
from simulator.manifests.lists import read_file

STDIN = "-"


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
        manifests += _folder(Path(path)) if _is_folder(path) else read_file(documents_in(path), _name(path))
    return manifests


def request_in(paths: Iterable[str]) -> dict[str, Any]:
    """Return the request that `-f` gives. As in an HTTP body, a file is a request, or manifests taken as `apps`."""
    request: dict[str, Any] = {}
    apps: list[Manifest] = []
    for path in paths:
        if _is_folder(path):
            apps += _folder(Path(path))
        elif looks_like_manifests(documents := documents_in(path)) or not isinstance(documents[0], dict):
            apps += read_file(documents, _name(path))
        else:
            apps += read_manifests(documents[0].pop("apps", None), f"{_name(path)}: apps")
            request |= documents[0]
    return request | ({"apps": apps} if apps else {})


def _name(path: str) -> str:
    return "standard input" if path == STDIN else path


def _is_folder(path: str) -> bool:
    return path != STDIN and os.path.isdir(path)


def _bytes(path: str) -> bytes:
    with click.open_file(path, "rb") as file:
        data: bytes = file.read(limits.MAX_BODY_BYTES + 1)
    return data


def _documents(path: str) -> list[Any]:
    if is_kustomization(Path(path).as_posix(), _bytes):
        return [_folder(Path(path).parent)]
    return read_documents(_bytes(path), _name(path))


def _folder(folder: Path) -> list[Manifest]:
    own_files = (folder / name for name in KUSTOMIZATION_FILES)
    if any(file.is_file() and is_kustomization(file.as_posix(), _bytes) for file in own_files):
        manifests = read_manifests(kustomize.build(str(folder)), str(folder))
    else:
        manifests = read_folder([file.as_posix() for file in _files(folder)], _bytes)
    if not manifests:
        raise InputError("holds no manifests in .yaml, .yml or .json files.", object=str(folder))
    return manifests


def _files(folder: Path) -> Iterator[Path]:
    """Yield the manifest files at any depth, sorted by name. Skip hidden entries such as .github."""
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            if not folder.resolve().is_relative_to(entry.resolve()):  # A link to a folder above would never end.
                yield from _files(entry)
        elif may_hold_manifests(entry.name):
            yield entry
