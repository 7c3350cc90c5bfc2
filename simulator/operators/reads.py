"""Works out which fields a description reads, and cuts an object down to them."""

from collections.abc import Generator, Iterator
from functools import cache
from typing import Any, NamedTuple

from scheduling.objects.base import Metadata
from scheduling.objects.decoding import type_inside, without_nulls
from scheduling.objects.pod_spec import Container, PodSpec, PodTemplateSpec
from scheduling.objects.projection import Overrides, Projection, each, projection_of
from scheduling.objects.selectors import LabelSelector
from scheduling.objects.volumes import ClaimTemplate, Resources
from simulator.admission.reading import with_validated_fields
from simulator.catalog.digests import template_digest
from simulator.manifests import Manifest
from simulator.operators.description import (
    Conditional,
    Conditions,
    KindDescription,
    PodSetDescription,
    Shape,
    Value,
    one_or_more,
)
from simulator.operators.templates import DIGEST
from simulator.operators.values import PLACEHOLDER, is_path, steps_of

EVERY = "*"
"""In a path, each item of a list or a map."""
_SHAPES: dict[Shape, Any] = {
    "value": Any,
    "values": list[Any],
    "resources": Resources,
    "container": Container,
    "containers": tuple[Container, ...],
    "pod": PodSpec,
    "template": PodTemplateSpec,
    "claims": tuple[ClaimTemplate, ...],
    "selector": LabelSelector,
}
_PLAIN_FIELDS = """name runs_as count groups autoscales_to pod_names first_ordinal ordered update max_surge
    max_unavailable partition"""


class Presence:
    """The type of a field of which a description only asks whether it is there."""


class Read(NamedTuple):
    """A field that a description reads, and the type that it is read as."""

    steps: tuple[str, ...]
    view: Any


def reads_of(kind: KindDescription) -> list[Read]:
    found = [Read(steps_of(path), _SHAPES[shape]) for path, shape in kind.reads.items()]
    for conditions in (kind.unless, kind.suspend, kind.unmodelled_if):
        found += _in_conditions(conditions, ())
    found += _in_value([kind.groups, kind.update, kind.labels, kind.other_labels], Any, ())
    for pod_set in kind.pod_sets:
        found += _in_pod_set(pod_set)
    return [read for read in dict.fromkeys(found) if read.steps and read.steps[0] != "derived"]


def cut_down(manifest: Manifest, reads: list[Read], overrides: Overrides = ()) -> Manifest:
    """Return these fields of an object, with its names, its metadata and whether it has a status."""
    manifest = without_nulls(manifest)
    kept = {key: manifest[key] for key in ("apiVersion", "kind") if key in manifest}
    kept["metadata"] = projection_of(Metadata, overrides)(manifest.get("metadata", {}))
    for read in (Read(("spec",), Presence), Read(("status",), Presence), *reads):
        kept = _copied(kept, manifest, read.steps, _projection(read.view, overrides))
    return kept


def _copied(kept: Any, source: Any, steps: tuple[str, ...], project: Projection) -> Any:
    """Return `kept` with what `source` has at the end of these steps."""
    if not steps:
        return _joined(kept, project(source))
    step, rest = steps[0], steps[1:]
    if step == EVERY and isinstance(source, list):
        earlier = kept if isinstance(kept, list) and kept else [None] * len(source)
        return [_copied(own, item, rest, project) for own, item in zip(earlier, source, strict=True)]
    if not isinstance(source, dict):
        return _joined(kept, _presence(source))
    kept = kept if isinstance(kept, dict) else {}
    keys = source if step == EVERY else [step] if step in source else []
    return kept | {key: _copied(kept.get(key), source[key], rest, project) for key in keys}


def _joined(one: Any, other: Any) -> Any:
    """Return what either of two projections has kept of a value."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one | {key: _joined(one.get(key), value) for key, value in other.items()}
    if isinstance(one, list) and isinstance(other, list) and one and other:
        return [_joined(*pair) for pair in zip(one, other, strict=True)]
    return other if one is None or one is True or one in ([], {}) else one


def _plain(value: Any) -> Any:
    """Return a number or a string as it is. A mapping or a list in its place is emptied, since it may hold anything."""
    return type(value)() if isinstance(value, dict | list) else value


def _presence(value: Any) -> Any:
    return value and True if isinstance(value, str) else _plain(value)


@cache
def _projection(view: Any, overrides: Overrides) -> Projection:
    if view is Presence:
        return _presence
    if view is Any:
        return _plain
    if view == list[Any]:
        return each(_plain)
    project = projection_of(view, overrides)
    if view is not PodTemplateSpec:
        return project

    def template(whole: Any) -> Any:
        if not isinstance(whole, dict):
            return _plain(whole)
        # Pod Security reads more of a pod than the scheduler does.
        kept = with_validated_fields(project(whole), whole | {"kind": "Pod", "metadata": {}})
        return kept | {DIGEST: whole.get(DIGEST) or template_digest(whole)}

    return template


def _in_pod_set(pod_set: PodSetDescription) -> Iterator[Read]:
    item = yield from _in_part(pod_set, ())
    plain = [getattr(pod_set, name) for name in _PLAIN_FIELDS.split()]
    yield from _in_value([*plain, pod_set.labels, pod_set.other_labels], Any, item)
    yield from _in_conditions(pod_set.unmodelled_if, item)
    for value, view in (
        *((template, PodTemplateSpec) for template in (pod_set.template, *pod_set.overlays)),
        *((value, type_inside(PodSpec, name)) for name, value in pod_set.pod.items()),
        (pod_set.claim_templates, _SHAPES["claims"]),
        (pod_set.selector, LabelSelector),
    ):
        yield from _in_value(value, view, item)
    for container in (*pod_set.containers, *pod_set.init_containers):
        own = yield from _in_part(container, item)
        yield from _in_value([container.name, container.image, container.default_requests], Any, own)
        yield from _in_value(container.resources, Resources, own)
    for claim in pod_set.claims:
        own = yield from _in_part(claim, item)
        yield from _in_value([claim.name, claim.size, claim.storage_class], Any, own)


def _in_part(part: Conditional, item: tuple[str, ...]) -> Generator[Read, None, tuple[str, ...]]:
    """Yield what `each`, `when` and `unless` read, and return the steps to the part's item."""
    if part.each:
        item = (*_steps(part.each, item), EVERY)
        yield Read(item, Presence)
    yield from _in_conditions(part.when, item)
    yield from _in_conditions(part.unless, item)
    return item


def _in_conditions(conditions: Conditions, item: tuple[str, ...]) -> Iterator[Read]:
    for condition in one_or_more(conditions):
        if isinstance(condition, str):
            yield Read(_steps(condition, item), Presence)
        else:
            yield from (Read(_steps(path, item), Any) for path in condition if is_path(path))


def _in_value(value: Value, view: Any, item: tuple[str, ...]) -> Iterator[Read]:
    for alternative in value if isinstance(value, list) else [value]:
        yield from _in_literal(alternative, view, item)


def _in_literal(value: Value, view: Any, item: tuple[str, ...]) -> Iterator[Read]:
    if is_path(value):
        yield Read(_steps(value, item), view)
    elif isinstance(value, str):
        yield from (Read(_steps(path, item), Any) for path, _ in PLACEHOLDER.findall(value) if path)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _in_literal(inner, type_inside(view, key), item)
    elif isinstance(value, list):
        for inner in value:
            yield from _in_literal(inner, type_inside(view, ""), item)


def _steps(path: str, item: tuple[str, ...]) -> tuple[str, ...]:
    return (*item, *steps_of(path)) if path.startswith(".") else steps_of(path)
