"""Reads a manifest into the view that validation uses, and keeps that view's fields when it is scrubbed."""

import hashlib
import json
from functools import cache
from typing import Any

from msgspec import inspect

from kubefit.scheduling.objects.base import View
from kubefit.scheduling.objects.decoding import decode, without_nulls
from kubefit.scheduling.objects.projection import (
    Projection,
    each,
    mapping_outline,
    only,
    outline_through,
    sped_up,
    whole,
)
from kubefit.simulator.admission import written
from kubefit.simulator.kinds import WORKLOAD_KINDS
from kubefit.simulator.manifests import Manifest

_VIEWS: dict[str, type[written.WrittenObject]] = {
    **{kind.kind: written.WrittenWorkload for kind in WORKLOAD_KINDS},
    "CronJob": written.WrittenCronJob,
    "Pod": written.WrittenPod,
    "Service": written.WrittenService,
    "HorizontalPodAutoscaler": written.WrittenAutoscaler,
    "StorageClass": written.WrittenStorageClass,
    "RuntimeClass": written.WrittenRuntimeClass,
    "PersistentVolumeClaim": written.WrittenClaim,
}
_DIGEST = "parametersDigest"


def read_written(manifest: Manifest) -> written.WrittenObject:
    """Read a manifest of a kind that has a view. Raise InputError if a field has the wrong type."""
    return decode(manifest | _parameters_digest(manifest), _VIEWS.get(manifest["kind"], written.WrittenObject))


def pod_of(view: written.WrittenObject | None) -> written.WrittenPod | None:
    """Return the pod itself, or the template of a workload's pods."""
    if isinstance(view, written.WrittenCronJob):
        view = view.spec.job_template
    if isinstance(view, written.WrittenWorkload):
        view = view.spec.template
    return view if isinstance(view, written.WrittenPod) else None


def with_validated_fields(kept: Manifest, manifest: Manifest) -> Manifest:
    """Return a scrubbed manifest with the fields of the whole one that validation reads."""
    view, metadata = _VIEWS.get(manifest["kind"]), manifest.get("metadata")
    if view is None or not isinstance(metadata, dict):
        return kept
    if view is written.WrittenPod and any(map(metadata.get, ("ownerReferences", "resourceVersion"))):
        return kept  # Such pods are not validated, and a snapshot has very many.
    merged: Manifest = _merged(kept, _projection(view)(manifest))
    return merged | _parameters_digest(manifest)


def _parameters_digest(manifest: Manifest) -> dict[str, str]:
    if manifest["kind"] != "StorageClass" or _DIGEST in manifest:
        return {}
    parameters = without_nulls(manifest.get("parameters") or {})
    entries = sorted(map(str, parameters.items())) if isinstance(parameters, dict) else []
    return {_DIGEST: hashlib.sha256(json.dumps(entries).encode()).hexdigest()}


def _merged(kept: Any, more: Any) -> Any:
    if isinstance(kept, dict) and isinstance(more, dict):
        return kept | {key: _merged(kept[key], value) if key in kept else value for key, value in more.items()}
    if isinstance(kept, list) and isinstance(more, list) and more:
        return [_merged(*pair) for pair in zip(kept, more, strict=True)]
    return kept


@cache
def _projection(view: type[View]) -> Projection:
    return sped_up(*_compile(inspect.type_info(view)))


def _compile(shape: inspect.Type) -> tuple[Projection, Any]:
    """Return the projection onto a type, with its outline.

    It empties a value of another type, such as an `env` that is a mapping.
    """
    match shape:
        case inspect.StructType(cls=struct, fields=fields):
            own = {f.encode_name: _compile(f.type) for f in fields if _is_validated_only(struct, f.name)}
            project = only(**{name: inner for name, (inner, _) in own.items()})
            return _if_typed((dict,), project), mapping_outline({name: outline for name, (_, outline) in own.items()})
        case inspect.UnionType(types=(inspect.StructType() as struct_type, *_)):
            return _compile(struct_type)
        case inspect.CollectionType(item_type=item):
            project, outline = _compile(item)
            return _if_typed((list, tuple), each(project)), list[outline] | None  # type: ignore[valid-type]
        case inspect.DictType():
            return _if_typed((dict,), whole), dict | None
        case inspect.AnyType():
            return _hidden, outline_through(_hidden)
        case inspect.BoolType() | inspect.IntType():
            return _if_typed((bool, int), whole), bool | int | None
    return _if_typed((str, int), whole), str | bool | int | None


def _hidden(value: Any) -> Any:
    return value and "(hidden)" if isinstance(value, str) else _emptied(value)


def _is_validated_only(struct: type, name: str) -> bool:
    """Return False for a field that the engine's view has, since scrubbing keeps that by its own rules."""
    owner = next(base for base in struct.__mro__ if name in vars(base).get("__annotations__", ()))
    return owner.__module__ == written.__name__ or owner.__name__ == "Named"


def _if_typed(types: tuple[type, ...], project: Projection) -> Projection:
    return lambda value: project(value) if isinstance(value, types) else _emptied(value)


def _emptied(value: Any) -> Any:
    return type(value)() if isinstance(value, dict | list | str | int | float | None) else ""
