"""The descriptions that one request goes by: the built-in ones, and the user's over them."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from kubefit.scheduling.errors import InputError, LimitExceeded
from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.decoding import decode
from kubefit.scheduling.objects.kinds import KindSpec
from kubefit.scheduling.text import shown
from kubefit.simulator.catalog.objects import api_group
from kubefit.simulator.manifests import Manifest, read_documents
from kubefit.simulator.operators.checking import check_description
from kubefit.simulator.operators.description import KindDescription, PodSetDescription, one_or_more
from kubefit.simulator.operators.reads import Read, reads_of

SETTING = "KUBEFIT_WORKLOAD_KINDS"
_MOST_DESCRIPTIONS = 200


class Kinds:
    """A lookup of descriptions by API group and kind. The built-in ones are loaded when the first is asked for."""

    def __init__(self, own: Iterable[KindDescription] = ()) -> None:
        self.own = {kind.name: kind for kind in own}
        self._known: dict[str, tuple[KindDescription, list[Read]]] = {}

    def with_own(self, more: Iterable[KindDescription]) -> "Kinds":
        added = list(more)
        return Kinds([*self.own.values(), *added]) if added else self

    def with_requested(self, descriptions: Any) -> "Kinds":
        """Return these kinds with a request's `workloadKinds` over them."""
        return self.with_own(read_descriptions(descriptions, "workloadKinds", self))

    def to_fetch(self) -> list[KindSpec]:
        """Return where an API server has each kind, for a sync."""
        return [_spec_of(kind) for kind in self.all() if kind.pod_sets or kind.reads]

    def all(self) -> list[KindDescription]:
        return [*(built_in() | self.own).values()]

    def named(self, name: str) -> KindDescription | None:
        """Return the description of ``KIND.GROUP``, with each `like` written out."""
        if name not in self._known and (kind := self.own.get(name) or built_in().get(name)):
            kind = replace(
                kind, pod_sets=tuple(own for pod_set in kind.pod_sets for own in self._unfolded(kind, pod_set))
            )
            self._known[name] = kind, reads_of(kind)
        return self._known[name][0] if name in self._known else None

    def of(self, manifest: Manifest) -> KindDescription | None:
        group = api_group(manifest)
        return self.named(f"{manifest['kind']}.{group}") if "." in group else None

    def reads(self, kind: KindDescription) -> list[Read]:
        return self._known[kind.name][1]

    def model_of(self, kind: KindDescription, like: str) -> KindDescription | None:
        """Return the description that a `like` names. Without a group, it is in that of the kind itself."""
        name = like if "." in like else f"{like}.{kind.group}"
        return self.own.get(name) or built_in().get(name)

    def _unfolded(self, kind: KindDescription, pod_set: PodSetDescription) -> Iterator[PodSetDescription]:
        """Yield the pod set, or those of the kind that it is like. The first of those gets its containers."""
        if not pod_set.like or (model := self.model_of(kind, pod_set.like)) is None:
            yield pod_set
            return
        model = decode(_moved(msgspec.to_builtins(model), pod_set.at), KindDescription)
        for number, own in enumerate(model.pod_sets):
            yield replace(
                own,
                when=(*one_or_more(own.when), *one_or_more(pod_set.when)),
                unless=tuple(one for part in (own, pod_set, model) for one in one_or_more(part.unless)),
                groups=model.groups if own.groups is None else own.groups,
                scales=pod_set.scales or own.scales,
                containers=own.containers + (() if number else pod_set.containers),
                # The object in between may have a name that is made up, so labels with its name identify nothing.
                other_labels=model.labels | model.other_labels | own.other_labels,
                unmodelled_if=own.unmodelled_if + model.unmodelled_if,
            )


def read_descriptions(value: Any, source: str, known: Kinds | None = None) -> list[KindDescription]:
    """Read and check descriptions: one, a list, or text in YAML or JSON. They may be `like` those that are `known`."""
    documents = read_documents(value, source) if isinstance(value, str | bytes) else [] if value is None else [value]
    entries = [entry for own in documents for entry in (own if isinstance(own, list | tuple) else [own])]
    if len(entries) > _MOST_DESCRIPTIONS:
        raise LimitExceeded(f"has over {_MOST_DESCRIPTIONS} descriptions.", object=source)
    found: dict[str, KindDescription] = {}
    for index, entry in enumerate(entries):
        named = isinstance(entry, dict) and isinstance(entry.get("kind"), str)
        title = f"description of {shown(entry['kind'])}" if named else f"{source}[{index}]"
        if named and "apiVersion" in entry:
            raise InputError("is a manifest, where a description with group, kind and podSets belongs.", object=title)
        if named and "podSets" not in entry and entry.keys() <= {"group", "kind"}:
            raise InputError("needs podSets. For a kind that makes no pods, write `podSets: []`.", object=title)
        kind = decode(entry, KindDescription, object=title)
        if found.setdefault(kind.name, kind) is not kind:
            raise InputError("is given twice.", object=title)
    together = (known or Kinds()).with_own(found.values())
    for kind in found.values():
        check_description(kind, partial(together.model_of, kind))
    return [*found.values()]


@cache
def configured() -> Kinds:
    """Return the descriptions that this machine goes by: the built-in ones, and those in KUBEFIT_WORKLOAD_KINDS."""
    if not (path := os.environ.get(SETTING)):
        return Kinds()
    try:
        return Kinds(read_descriptions(Path(path).read_bytes(), path))
    except OSError as error:
        raise InputError(f'"{path}" cannot be read: {error.strerror}.', field=SETTING) from None
    except InputError as error:
        raise InputError(str(error), field=SETTING) from None


def kinds_of(request: Mapping[str, Any]) -> Kinds:
    """Return the descriptions by which a request's manifests are scrubbed."""
    return configured().with_requested(request.get("workloadKinds"))


@cache
def built_in() -> dict[str, KindDescription]:
    paths = sorted(files(__package__).joinpath("built_in").iterdir(), key=lambda path: path.name)
    entries = [entry for path in paths for entry in read_documents(path.read_bytes(), path.name)[0]]
    return {kind.name: kind for kind in decode(entries, list[KindDescription])}


def _spec_of(kind: KindDescription) -> KindSpec:
    view: Any = msgspec.defstruct(kind.kind, [], bases=(ApiObject,), namespace={"qualified_kind": kind.name})
    return KindSpec(view, f"{kind.group}/{kind.version}", kind.resource, custom=True)


def _moved(value: Any, at: str) -> Any:
    """Return a description, as plain data, for an object whose `spec` is at another path."""
    if isinstance(value, dict):
        return {key if key == "spec" else _moved(key, at): _moved(inner, at) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_moved(inner, at) for inner in value]
    return re.sub(r"(^|(?<=\$\{))spec(?=[.\[]|$)", lambda _: at, value) if isinstance(value, str) else value
