"""Finds misspelt and misplaced fields whose correct form would have changed the answer."""

from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import Any

from kubefit.scheduling.objects.kinds import FieldTree
from kubefit.scheduling.text import shown
from kubefit.simulator.kinds import all_kinds, spec_of
from kubefit.simulator.manifests.names import Manifest, is_built_in

Path = tuple[str | int, ...]

_SIMILARITY = 0.75
# Names that mean too many things for a stray one to suggest anything.
_COMMON_WORDS = frozenset({"name", "type", "key", "value", "values", "metadata", "protocol", "readOnly"})


def misspellings(manifest: Manifest) -> list[str]:
    """Return a warning for each misspelt or misplaced field, with its path and what was probably meant."""
    if manifest["kind"] not in _fields():
        return [] if is_from_server(manifest) else _misspelt_kind(manifest)
    if not (paths := misspelt_paths(manifest)):
        return []
    return [f"{written(path)} is not a Kubernetes field, and has no effect.{advice}" for path, advice in paths.items()]


def misspelt_paths(manifest: Manifest) -> dict[Path, str]:
    """Return the path of each unknown field that deserves a warning, with a sentence on what was probably meant."""
    kind = manifest["kind"]
    if is_from_server(manifest) or kind not in _fields():
        return {}
    unknown = _unknown_fields(manifest, _fields()[kind])
    if not unknown or not (is_built_in(manifest) or spec_of(kind, str(manifest.get("apiVersion")))):
        return {}
    advised = (
        (path, _advice(kind, tuple(shown(s) for s in path if isinstance(s, str)), shape)) for path, shape in unknown
    )
    return {path: advice for path, advice in advised if advice is not None}


def written(path: Path) -> str:
    """Format a path for a message, such as ``spec.containers[0].name``."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{shown(step)}" for step in path)[1:]


def is_from_server(manifest: Manifest) -> bool:
    """Return True if the object came from the API server, which has already dropped its unknown fields."""
    metadata = manifest.get("metadata")
    return type(metadata) is dict and bool(metadata.get("resourceVersion") or metadata.get("creationTimestamp"))


@cache
def _fields() -> dict[str, FieldTree]:
    return {spec.kind: spec.fields for spec in all_kinds().values() if spec.fields}


def _misspelt_kind(manifest: Manifest) -> list[str]:
    kind = shown(manifest["kind"])
    if kind in all_kinds() or not is_built_in(manifest):
        return []
    # Real kinds are as near to each other as PodTemplate is to Pod, so only a slip of a letter or two counts.
    meant = _nearest(kind, frozenset(_fields()), 0.85)
    return [f'kind "{kind}" is not a Kubernetes kind. Did you mean "{meant}"?'] if meant else []


def _unknown_fields(mapping: dict[str, Any], shape: FieldTree) -> list[tuple[Path, FieldTree]]:
    """Return each unknown field's path, and the FieldTree that lacks it. Paths are built only for unknown fields."""
    found: list[tuple[Path, FieldTree]] = []
    if not shape.known.issuperset(mapping):
        found = [((str(key),), shape) for key in mapping if key not in shape.known]
    children = shape.children
    for key in mapping if children else ():
        if key not in children:
            continue
        value = mapping[key]
        if type(value) is dict:
            for path, owner in _unknown_fields(value, children[key]):
                found.append(((key, *path), owner))
        elif type(value) is list:
            for index, item in enumerate(value):
                for path, owner in _unknown_fields(item, children[key]) if type(item) is dict else ():
                    found.append(((key, index, *path), owner))
    return found


@lru_cache(maxsize=1024)
def _advice(kind: str, path: tuple[str, ...], shape: FieldTree) -> str | None:
    """Return the hint to add to the warning about an unknown field, or None if it deserves no warning."""
    *parents, key = path
    places = _places(kind)
    near = _nearest(key, shape.known, _SIMILARITY)
    # A right name in the wrong place beats a resemblance: `nodeSelector` is no slip for a workload's `selector`.
    elsewhere = _nearest(key, frozenset(places), 0.9 if near else 0.85)
    if elsewhere and elsewhere not in shape.known and not (near and near.lower() == key.lower()):
        place = max(places[elsewhere], key=lambda place: _closeness(place, tuple(parents)))
        return f' Did you mean "{".".join(place)}"?'
    if near:
        return f' Did you mean "{near}"?' if near in shape.decisive else None
    if shape.wrapper:
        return f' Did you mean to put it under "{shape.wrapper}"?'
    return "" if shape.closed or key in ("replicas", "parallelism", "volumeClaimTemplates") else None


def _closeness(place: tuple[str, ...], parents: tuple[str, ...]) -> tuple[bool, int, int]:
    # Resources nearly always belong to a container, although a pod and a claim may have their own.
    shared = max(length for length in range(len(place)) if place[:length] == parents[:length])
    return place[-2:] == ("containers", "resources") and "volumeClaimTemplates" not in parents, shared, -len(place)


@cache
def _places(kind: str) -> dict[str, list[tuple[str, ...]]]:
    """Return the valid paths in a kind for each field that can change the answer."""
    places: dict[str, list[tuple[str, ...]]] = {}
    for path in _paths(_fields()[kind]):
        if path[-1] not in _COMMON_WORDS:
            places.setdefault(path[-1], []).append(path)
    return places


def _paths(shape: FieldTree) -> Iterator[tuple[str, ...]]:
    yield from ((field,) for field in shape.decisive)
    for field, child in shape.children.items():
        yield from ((field, *path) for path in _paths(child))


@lru_cache(maxsize=1024)
def _nearest(word: str, choices: frozenset[str], similarity: float) -> str | None:
    by_lowercase = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word.lower(), by_lowercase, n=1, cutoff=similarity)
    return by_lowercase[nearest[0]] if nearest else None
