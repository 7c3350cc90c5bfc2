"""Finds the objects of described kinds in an input, and the second objects that they refer to."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from msgspec.structs import replace

from kubefit.scheduling.objects.base import Metadata, ObjectRef
from kubefit.scheduling.objects.decoding import decode
from kubefit.scheduling.objects.pod_sets import CustomWorkload
from kubefit.simulator.catalog import Catalog
from kubefit.simulator.catalog.objects import api_group
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.operators.description import KindDescription
from kubefit.simulator.operators.reads import cut_down, is_whole
from kubefit.simulator.operators.registry import Kinds


def custom_workloads(catalog: Catalog, kinds: Kinds) -> Iterator[tuple[KindDescription, CustomWorkload]]:
    """Yield the objects whose kinds have pod sets, not yet expanded."""
    for key, manifest in catalog.other_manifests.items() if catalog.custom or kinds.own else ():
        if (kind := kinds.of(manifest)) and kind.pod_sets:
            ref, kept = ObjectRef(kind.kind, key.namespace, key.name), cut_down(manifest, kinds.reads(kind))
            metadata = decode(kept["metadata"], Metadata, object=ref.title, field="metadata")
            kept = kept if is_whole(manifest, kinds.reads(kind)) else {}
            yield kind, CustomWorkload(ref, kind.group, replace(metadata, namespace=ref.namespace), kept, ())


class SecondObjects:
    """The objects of some inputs by kind and namespace, as functions look them up. A later input wins."""

    def __init__(self, kinds: Kinds, *catalogs: Catalog) -> None:
        self._kinds, self._catalogs = kinds, catalogs
        self._found: dict[tuple[str, str], dict[str, Manifest]] = {}

    def __call__(self, name: str, namespace: str) -> dict[str, Manifest]:
        if (name, namespace) not in self._found:
            kind = self._kinds.named(name)
            filed = (name.partition(".")[0], namespace if not kind or kind.namespaced else "")
            manifests = ((ref, source[ref]) for ref, source in self._filed.get(filed, ()))
            self._found[name, namespace] = {
                ref.name: cut_down(manifest, self._kinds.reads(kind)) if kind else manifest
                for ref, manifest in manifests
                if f"{manifest['kind']}.{api_group(manifest)}" == name
            }
        return self._found[name, namespace]

    @cached_property
    def _filed(self) -> dict[tuple[str, str], list[tuple[ObjectRef, Mapping[ObjectRef, Manifest]]]]:
        """Return where each object is, by kind and namespace, and by kind alone."""
        filed: dict[tuple[str, str], list[tuple[ObjectRef, Mapping[ObjectRef, Manifest]]]] = {}
        for source in (own for catalog in self._catalogs for own in (catalog.templates, catalog.other_manifests)):
            for ref in source:
                for namespace in {ref.namespace, ""}:
                    filed.setdefault((ref.kind.partition(".")[0], namespace), []).append((ref, source))
        return filed
