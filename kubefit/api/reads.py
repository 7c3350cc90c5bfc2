"""What a service's plugins read, as it tells a client that scrubs manifests before it sends them."""

from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from kubefit.scheduling.objects.base import ApiObject, Metadata, View
from kubefit.scheduling.objects.kinds import KindSpec
from kubefit.scheduling.objects.volumes import CSISource
from kubefit.scheduling.plugins.registry import installed_plugins
from kubefit.simulator.kinds import all_kinds
from kubefit.simulator.operators.registry import configured
from kubefit.simulator.scrubbing import Keys, keys_read_here

Shape = Any
"""The fields of a view as JSON: `{field: shape}`, `[shape]`, `{"*": shape}`, a name in `_NAMED`, or null for all."""

# Scrubbing treats their free-form fields by key, so they must stay the same classes.
_NAMED: dict[str, type] = {"Metadata": Metadata, "CSISource": CSISource}


class Kind(View, frozen=True):
    """A kind that a plugin from another package reads."""

    kind: str
    api_version: str
    plural: str
    custom: bool
    fields: dict[str, Shape]

    def spec(self) -> KindSpec:
        """Return an entry for the kind that is good for fetching and scrubbing it without the plugin."""
        fields = {name: shape for name, shape in self.fields.items() if name != "metadata"}
        return KindSpec(_struct(self.kind, fields, ApiObject), self.api_version, self.plural, custom=self.custom)


class Reads(View, frozen=True, omit_defaults=False):
    """What the plugins of one installation read. The first three fields are those of `Keys`."""

    annotations: tuple[str, ...] | None
    annotation_keys: tuple[str, ...]
    parameters: tuple[str, ...] | None
    kinds: tuple[Kind, ...]
    workload_kinds: tuple[dict[str, Any], ...] = ()
    """The descriptions in its KUBEFIT_WORKLOAD_KINDS."""

    @property
    def keys(self) -> Keys:
        return Keys(self.annotations, self.annotation_keys, self.parameters)


@cache
def reads_here() -> Reads:
    """Return what the plugins on this machine read."""
    keys = keys_read_here()
    specs = {spec.kind: all_kinds()[spec.kind] for plugin in installed_plugins() for spec in plugin.kinds}
    kinds = (
        Kind(kind, spec.api_version, spec.plural, spec.custom, _shape(inspect.type_info(spec.view)))
        for kind, spec in sorted(specs.items())
    )
    described = msgspec.to_builtins([*configured().own.values()])
    return Reads(keys.annotations, keys.annotation_keys, keys.parameters, tuple(kinds), tuple(described))


def _shape(info: inspect.Type) -> Shape:
    match info:
        case inspect.StructType(cls=struct) if struct in _NAMED.values():
            return struct.__name__
        case inspect.StructType(fields=fields):
            return {field.encode_name: _shape(field.type) for field in fields}
        case inspect.UnionType(types=alternatives):
            return next((shape for shape in map(_shape, alternatives) if shape is not None), None)
        case inspect.CollectionType(item_type=inner):
            return [_shape(inner)]
        case inspect.DictType(value_type=inner):
            return {"*": _shape(inner)}
    return None


def _type(shape: Shape) -> Any:
    match shape:
        case None:
            return Any
        case str() if shape in _NAMED:
            return _NAMED[shape]
        case [inner]:
            return list[_type(inner)]  # type: ignore[misc]
        case {"*": inner}:
            return dict[str, _type(inner)]  # type: ignore[misc]
        case dict():
            return _struct("Part", shape, View)
    raise ValueError(f"{shape!r} does not describe a field")


def _struct(name: str, fields: dict[str, Shape], base: type) -> Any:
    # A field's name in JSON need not be one that Python allows.
    names = {f"field{number}": field for number, field in enumerate(fields)}
    typed = [(attribute, _type(fields[field]), None) for attribute, field in names.items()]
    return msgspec.defstruct(name, typed, bases=(base,), frozen=True, rename=names)
