"""Reads manifests and requests from files, folders, archives and standard input."""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

import click

from kubefit.api.cli import kustomize
from kubefit.api.cli.progress import ReadingProgress
from kubefit.scheduling.errors import InputError
from kubefit.simulator.instance_types.price_file import read_prices
from kubefit.simulator.manifests import Manifest, looks_like_manifests, read_documents, read_manifests, stream_file
from kubefit.simulator.manifests.archives import NO_MANIFESTS
from kubefit.simulator.manifests.blocks import joined
from kubefit.simulator.manifests.encoding import unpacked_blocks
from kubefit.simulator.manifests.folders import KUSTOMIZATION_FILES, is_kustomization, may_hold_manifests, read_folder
from kubefit.simulator.manifests.lists import naming, read_file
from kubefit.simulator.manifests.streaming import EMPTY

STDIN = "-"


def documents_in(path: str) -> list[Any]:
    """Return a file's documents. Refuse an empty file, which a failed `kubectl get` or `helm template` often leaves."""
    documents = _documents(path)
    if not documents:
        raise InputError(EMPTY, object=_name(path))
    return documents


def mapping_in(path: str, what: str) -> dict[str, Any]:
    document, *others = documents_in(path)
    if others or not isinstance(document, dict):
        raise InputError(f"must hold one {what}.", object=_name(path))
    return document


def prices_in(path: str) -> dict[str, Any]:
    """Return the request's fields for a file of prices."""
    return read_prices(bytes_in(path), _name(path))


def bytes_in(path: str) -> bytes:
    with naming(_name(path)):
        return joined(_blocks(path))


def manifests_in(paths: Iterable[str]) -> list[Manifest]:
    return [*each_manifest_in(paths)]


def each_manifest_in(paths: Iterable[str]) -> Iterator[Manifest]:
    """Yield the objects of files and folders of any size, and show how much of them has been read."""
    for path in paths:
        if _is_folder(path):
            yield from _folder(Path(path))
        elif is_kustomization(Path(path).as_posix(), _blocks):
            yield from _folder(Path(path).parent)
        else:
            size = os.path.getsize(path) if path != STDIN else 0
            with click.open_file(path, "rb") as file, ReadingProgress(_name(path), size) as progress:
                yield from stream_file(file, _name(path), progress.read_so_far)


def check_present(paths: Iterable[str]) -> None:
    """Raise OSError for a path that is not there, before any time is spent on the others."""
    for path in paths:
        if path != STDIN:
            os.stat(path)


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


def _blocks(path: str, progress: Callable[[int], None] | None = None) -> Iterator[bytes]:
    with click.open_file(path, "rb") as file:
        yield from unpacked_blocks(file, progress)


def _documents(path: str) -> list[Any]:
    if is_kustomization(Path(path).as_posix(), _blocks):
        return [[*_folder(Path(path).parent)]]
    with naming(_name(path)):
        return read_documents(joined(_blocks(path)), _name(path))


def _folder(folder: Path) -> Iterator[Manifest]:
    own_files = (folder / name for name in KUSTOMIZATION_FILES)
    if any(file.is_file() and is_kustomization(file.as_posix(), _blocks) for file in own_files):
        manifests: Iterable[Manifest] = read_manifests(kustomize.build(str(folder)), str(folder))
    else:
        manifests = _plain_folder(folder)
    is_empty = True
    for manifest in manifests:
        is_empty = False
        yield manifest
    if is_empty:
        raise InputError(NO_MANIFESTS, object=str(folder))


def _plain_folder(folder: Path) -> Iterator[Manifest]:
    sizes = {file.as_posix(): file.stat().st_size for file in _files(folder)}
    before = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))
    with ReadingProgress(str(folder), sum(sizes.values())) as progress:
        yield from read_folder(
            sizes, lambda path: _blocks(path, lambda size: progress.read_so_far(before[path] + size))
        )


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
