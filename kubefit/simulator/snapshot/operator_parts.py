"""Finds the workloads and pods that operators have made of custom objects, so that each is counted once.

A chain of owners decides where there is one. Dumps often lack its links, and then the operator's labels do.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from kubefit.scheduling.label_index import SelectorIndex
from kubefit.scheduling.objects.base import ObjectRef, OwnerReference
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.workloads import Workload
from kubefit.simulator.catalog import Catalog
from kubefit.simulator.kinds import TEMPLATE_HASH
from kubefit.simulator.operators.expansion import Expansion, ref_of
from kubefit.simulator.snapshot.ownership import Owners, first_owner

_LONGEST_CHAIN = 10
"""Ends a chain of owners that is a circle."""


@dataclass(eq=False)
class Parts:
    """What an input has of one custom object."""

    expansion: Expansion
    children: list[Workload] = field(default_factory=list)
    pods: dict[ObjectRef | None, list[Pod]] = field(default_factory=dict)
    """By child. Those that have none in the input are under None."""


class _Chain(NamedTuple):
    """Where a chain of owners ends."""

    top: Parts | None
    """The last custom object in it."""
    missing: OwnerReference | None
    """The owner at which it breaks off."""


def parts_in(catalog: Catalog, owners: Owners, expansions: Iterable[Expansion]) -> list[Parts]:
    """Return the parts of each object. One that another owns, as a RayJob does its RayCluster, is left out."""
    finder = _Finder(catalog, expansions)
    namespaces = {parts.expansion.owner.ref.namespace for parts in finder.tops}
    of_child: dict[ObjectRef, Parts] = {}
    for ref, workload in owners.workloads.items() if namespaces else ():
        if ref.namespace in namespaces:
            labels = workload.spec.template.metadata.labels
            if parts := finder.find(ref.namespace, workload.metadata.owner_references, labels, is_pod=False):
                parts.children.append(workload)
                of_child[ref] = parts
    homes: dict[PodTemplate, list[Pod] | None] = {}

    def home_of(template: PodTemplate) -> list[Pod] | None:
        workload = owners.of_template(template)
        if workload and workload in of_child:
            return of_child[workload].pods.setdefault(workload, [])
        # A Deployment that lends its template to a Rollout selects the Rollout's pods too, but they lack its hash.
        if workload in owners.workloads and (workload.kind != "Deployment" or TEMPLATE_HASH in template.labels):
            return None
        parts = finder.find(template.namespace, template.owners, template.labels, is_pod=True)
        return parts.pods.setdefault(None, []) if parts else None

    for pod in catalog.all(Pod) if namespaces else ():
        if pod.template not in homes:
            homes[pod.template] = home_of(pod.template) if pod.namespace in namespaces else None
        if (home := homes[pod.template]) is not None:
            home.append(pod)
    return finder.tops


class _Finder:
    """A lookup of the custom object behind a workload or a pod."""

    def __init__(self, catalog: Catalog, expansions: Iterable[Expansion]) -> None:
        self._entries = catalog.entries
        self._named: dict[ObjectRef, list[Parts]] = {}
        everything = [Parts(expansion) for expansion in expansions if expansion.workloads]
        for parts in everything:
            self._named.setdefault(parts.expansion.owner.ref, []).append(parts)
        self.tops = [
            parts
            for parts in everything
            if (own := parts.expansion.owner.metadata)
            if self._chain(own.namespace, own.owner_references).top in (None, parts)
        ]
        self._by_labels: SelectorIndex[tuple[Parts, bool]] = SelectorIndex(
            (ref.namespace, ref.pod_set.selector, (parts, ref.pod_set.selects_by_name))
            for parts in self.tops
            for ref in map(ref_of, parts.expansion.workloads)
        )

    def find(
        self, namespace: str, owners: tuple[OwnerReference, ...], labels: Mapping[str, str], *, is_pod: bool
    ) -> Parts | None:
        top, missing = self._chain(namespace, owners)
        if top:
            return top
        is_of_deployment = missing and missing.kind == "ReplicaSet" and TEMPLATE_HASH in labels
        maker = f"{missing.name}-" if missing and is_pod and not is_of_deployment else ""
        found = (
            parts
            for parts, by_name in self._by_labels.selecting(namespace, labels)
            if by_name or maker.startswith(f"{parts.expansion.owner.ref.name}-")
        )
        return max(found, key=lambda parts: len(parts.expansion.owner.ref.name), default=None)

    def _chain(self, namespace: str, owners: tuple[OwnerReference, ...]) -> _Chain:
        top = None
        for _ in range(_LONGEST_CHAIN):
            if (owner := first_owner(owners)) is None:
                break
            ref = ObjectRef(owner.kind, namespace, owner.name)
            entry, group = self._entries.get(ref), owner.api_version.rpartition("/")[0]
            # A reference that was written by hand may have no apiVersion, and then a built-in kind comes first.
            custom = [
                parts
                for parts in self._named.get(ref, ())
                if (parts.expansion.owner.api_group == group if owner.api_version else entry is None)
            ]
            if custom:
                top, owners = custom[0], custom[0].expansion.owner.metadata.owner_references
            elif isinstance(entry, Workload):
                owners = entry.metadata.owner_references
            elif isinstance(entry, Pod):
                owners = entry.template.owners
            else:
                return _Chain(top, owner)
        return _Chain(top, None)
