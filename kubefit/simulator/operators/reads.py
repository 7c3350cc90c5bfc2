"""Works out which fields a description reads, and cuts an object down to them."""

import re
import zlib
from collections.abc import Generator, Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

from kubefit.scheduling.objects.base import Labels, Metadata
from kubefit.scheduling.objects.decoding import type_inside, without_nulls
from kubefit.scheduling.objects.pod_spec import Affinity, Container, PodAffinityRules, PodSpec, PodTemplateSpec
from kubefit.scheduling.objects.projection import Overrides, Projection, projection_of
from kubefit.scheduling.objects.selectors import LabelSelector
from kubefit.scheduling.objects.volumes import ClaimSpec, ClaimTemplate, Resources
from kubefit.simulator.admission.reading import with_validated_fields
from kubefit.simulator.catalog.digests import last_applied, template_digest
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.operators.description import (
    Conditional,
    Conditions,
    KindDescription,
    PodSetDescription,
    Shape,
    Value,
    one_or_more,
)
from kubefit.simulator.operators.templates import DIGEST
from kubefit.simulator.operators.values import EVERY, PLACEHOLDER, choice_in, is_path, keys_at, steps_of

KEPT = "kubefit.io/kept"
"""The field in which a scrubbed object has a checksum of each path that it was cut down to."""
_PRESENT = "present"
"""What is stored in place of a text of which a description only asks whether it is there."""
_PLAIN_FIELDS = """name runs_as count groups scales autoscales_from autoscales_to pod_names first_ordinal ordered
    update max_surge max_unavailable partition"""


class Presence:
    """The type of a field of which a description only asks whether it is there."""


class Uri:
    """The type of an address, which may hold a login. Only its scheme is read, and the claim in ``pvc://CLAIM/``."""


class Annotations:
    """The type of a field that becomes a pod's annotations, of which only some are stored."""


_SHAPES: dict[Shape, Any] = {
    "value": Any,
    "presence": Presence,
    "uri": Uri,
    "labels": Labels,
    "annotations": Annotations,
    "metadata": Metadata,
    "resources": Resources,
    "containers": tuple[Container, ...],
    "affinity": Affinity,
    "podAffinity": PodAffinityRules,
    "pod": PodSpec,
    "template": PodTemplateSpec,
    "claim": ClaimSpec,
    "selector": LabelSelector,
}


class Read(NamedTuple):
    """A field that a description reads, and the type that it is read as."""

    steps: tuple[str, ...]
    view: Any


@lru_cache(maxsize=4096)
def _mark(steps: tuple[str, ...]) -> str:
    return f"{zlib.crc32('.'.join(steps).encode()):x}"


def reads_of(kind: KindDescription) -> list[Read]:
    found = [Read(steps_of(path), _SHAPES[shape]) for paths, shape in kind.reads.items() for path in spelt_out(paths)]
    for conditions in (kind.unless, kind.suspend, kind.finished, kind.unmodelled_if, kind.unmodelled_on_update):
        found += _in_conditions(conditions, ())
    found += _in_value([kind.groups, kind.update, kind.labels, kind.other_labels], Any, ())
    for pod_set in kind.pod_sets:
        found += _in_pod_set(pod_set)
    return [read for read in dict.fromkeys(found) if read.steps and read.steps[0] != "derived"]


def spelt_out(paths: str) -> list[str]:
    """Return the paths that one such as ``spec.{driver,executor}.cores`` stands for."""
    if not (braces := re.search(r"\{([^{}]*)\}", paths)):
        return [paths]
    before, after = paths[: braces.start()], paths[braces.end() :]
    return [path for word in braces[1].split(",") for path in spelt_out(before + word + after)]


def scrubbed(manifest: Manifest, reads: list[Read], overrides: Overrides) -> Manifest:
    """Return what may be stored of an object, with a record of what that is."""
    return cut_down(manifest, reads, overrides) | {
        KEPT: " ".join(_mark(read.steps) for read in _present(manifest, reads))
    }


def is_whole(manifest: Manifest, reads: list[Read]) -> bool:
    """Return False if an object was scrubbed by a description that reads less, or by none, which leaves no spec."""
    return "spec" in manifest and len(_present(manifest, reads)) == len(reads)


def _present(manifest: Manifest, reads: list[Read]) -> list[Read]:
    if KEPT not in manifest:
        return reads
    marks = set(str(manifest[KEPT]).split())
    return [read for read in reads if _mark(read.steps) in marks]


def cut_down(manifest: Manifest, reads: list[Read], overrides: Overrides = ()) -> Manifest:
    """Return these fields of an object, with its names, its metadata and whether it has a status."""
    manifest = without_nulls(manifest)
    kept = {key: manifest[key] for key in ("apiVersion", "kind") if key in manifest}
    kept["metadata"] = projection_of(Metadata, overrides)(manifest.get("metadata", {}))
    for read in (Read(("spec",), Presence), Read(("status",), Presence), *reads):
        kept = _copied(kept, manifest, read.steps, _projection(read.view, overrides))
    # An operator's webhook may fill in a stored template, so the next apply is compared with the last one.
    last = last_applied(manifest)
    return _with_digests_of(kept, cut_down(last | {"metadata": {}}, reads, overrides)) if last else kept


def _with_digests_of(kept: Any, last: Any) -> Any:
    if isinstance(kept, dict) and isinstance(last, dict):
        return {
            key: last.get(key, own) if key == DIGEST else _with_digests_of(own, last.get(key))
            for key, own in kept.items()
        }
    if isinstance(kept, list) and isinstance(last, list) and len(kept) == len(last):
        return [_with_digests_of(*pair) for pair in zip(kept, last, strict=True)]
    return kept


def _copied(kept: Any, source: Any, steps: tuple[str, ...], project: Projection) -> Any:
    """Return `kept` with what `source` has at the end of these steps."""
    if not steps:
        return _joined(kept, project(source))
    step, rest = steps[0], steps[1:]
    if isinstance(source, list):
        pairs = zip(kept if isinstance(kept, list) and kept else [None] * len(source), source, strict=True)
        if step == EVERY:
            return [_copied(own, item, rest, project) for own, item in pairs]
        return [
            _joined({"type": step}, _copied(own, item, rest, project))
            if isinstance(item, dict) and item.get("type") == step
            else _joined(own, _presence(item))
            for own, item in pairs
        ]
    if not isinstance(source, dict):
        return _joined(kept, _presence(source))
    kept = kept if isinstance(kept, dict) else {}
    return kept | {key: _copied(kept.get(key), source[key], rest, project) for key in keys_at(step, source)}


def _joined(one: Any, other: Any) -> Any:
    """Return what either of two projections has kept of a value."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one | {key: _joined(one.get(key), value) for key, value in other.items()}
    if isinstance(one, list) and isinstance(other, list) and one and other:
        return [_joined(*pair) for pair in zip(one, other, strict=True)]
    return other if one in (None, _PRESENT, [], {}) else one


def _plain(value: Any) -> Any:
    """Return a number or a string as it is. A mapping or a list in its place is emptied, since it may hold anything."""
    return type(value)() if isinstance(value, dict | list) else value


def _presence(value: Any) -> Any:
    """Return as little of a value as tells whether a condition on it holds."""
    if isinstance(value, list):
        return [{} if isinstance(item, dict) else _PRESENT for item in value]
    return value and _PRESENT if isinstance(value, str) else _plain(value)


@cache
def _projection(view: Any, overrides: Overrides) -> Projection:
    if view is Presence:
        return _presence
    if view is Any:
        return _plain
    if view is Uri:
        return lambda uri: (
            re.sub(r"(?s)(pvc://[^/]*|[a-z0-9]+:)?.*", r"\1/", uri, count=1) if isinstance(uri, str) else _plain(uri)
        )
    if view is Annotations:
        return lambda entries: projection_of(Metadata, overrides)({"annotations": entries})["annotations"]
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
        (pod_set.claim_templates, tuple[ClaimTemplate, ...]),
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
            yield from (Read(_steps(path, item), Any) for path in (*condition, *condition.values()) if is_path(path))


def _in_value(value: Value, view: Any, item: tuple[str, ...]) -> Iterator[Read]:
    for alternative in value if isinstance(value, list) else [value]:
        yield from _in_literal(alternative, view, item)


def _in_literal(value: Value, view: Any, item: tuple[str, ...]) -> Iterator[Read]:
    if is_path(value):
        yield Read(_steps(value, item), view)
    elif isinstance(value, str):
        yield from (Read(_steps(path, item), Any) for path, _ in PLACEHOLDER.findall(value) if path)
    elif choice := choice_in(value):
        yield from _in_conditions((*one_or_more(choice.when), *one_or_more(choice.unless)), item)
        yield from _in_value(choice.then, view, item)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _in_literal(inner, Annotations if key == "annotations" else type_inside(view, key), item)
    elif isinstance(value, list):
        for inner in value:
            yield from _in_literal(inner, type_inside(view, ""), item)


def _steps(path: str, item: tuple[str, ...]) -> tuple[str, ...]:
    return (*item, *steps_of(path)) if path.startswith(".") else steps_of(path)
