"""Turns manifests into typed objects. Raw dicts are kept only for the nodes that a node group may copy."""

from collections import ChainMap, Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from msgspec.structs import replace

from kubefit.scheduling.errors import InputError, LimitExceeded
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.base import DEFAULT_NAMESPACE, ApiObject, Metadata, ObjectRef
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.pod_spec import PodManifest
from kubefit.scheduling.objects.workloads import ReplicaSet, Workload
from kubefit.simulator import devices, limits
from kubefit.simulator.catalog.custom import CustomObject, custom_object
from kubefit.simulator.catalog.digests import RECORD
from kubefit.simulator.catalog.newer_values import NewerValue, with_known_values
from kubefit.simulator.catalog.objects import api_group, read_object, view_of
from kubefit.simulator.catalog.old_names import renamed
from kubefit.simulator.catalog.pods import PodReader
from kubefit.simulator.catalog.revisions import Revisions
from kubefit.simulator.catalog.roles import Role, role_of
from kubefit.simulator.kinds import all_kinds
from kubefit.simulator.manifests import Manifest, ManifestStream, describe, misspellings
from kubefit.simulator.manifests.gaps import warning_of_gap
from kubefit.simulator.manifests.packed import PackedManifests, without_managed_fields
from kubefit.simulator.manifests.revisions import revision_of

T = TypeVar("T")
Entry = ApiObject | Pod | None
"""None is a pod that has finished."""


@dataclass
class Catalog:
    """The typed objects of one input, by kind, namespace and name."""

    entries: dict[ObjectRef, Entry] = field(default_factory=dict)
    """The objects in the order given."""
    admitted: set[PodTemplate] = field(default_factory=set)
    """The templates of pods that have been through an API server."""
    node_manifests: dict[ObjectRef, Manifest] = field(default_factory=dict)
    """Nodes, and the objects that are named after them."""
    manifests: PackedManifests = field(default_factory=PackedManifests)
    """Workloads and pods without an owner, which an apply is compared with."""
    custom: dict[tuple[str, ObjectRef], CustomObject] = field(default_factory=dict)
    """The objects that have no view and may bear on pods, by API group and name."""
    other_manifests: dict[ObjectRef, Manifest] = field(default_factory=dict)
    """The objects that are not pods, workloads or nodes, with or without a view. Quotas count them."""
    warnings: list[Notice] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)
    without_digest: dict[ObjectRef, Manifest] = field(default_factory=dict)
    """Those that would be in `manifests`, but were scrubbed without a digest of what they lost."""
    repeated: list[ObjectRef] = field(default_factory=list)
    """The objects that one reading met more than once."""
    newer_values: dict[ObjectRef, list[NewerValue]] = field(default_factory=dict)
    """By object of a snapshot, its enum values that are unknown here."""
    is_snapshot: bool = False
    entries_before: dict[tuple[str, ObjectRef], int] = field(default_factory=dict)
    """For each object in `custom`, how many of `entries` came before it in one reading."""
    _by_type: dict[type, list[Any]] = field(default_factory=dict, init=False, repr=False, compare=False)
    """What `all` has found so far. A catalog does not change once it has been read."""
    _by_kind: Counter[str] | None = field(default=None, init=False, repr=False, compare=False)

    @classmethod
    def read(
        cls,
        manifests: Iterable[Manifest],
        namespace: str = DEFAULT_NAMESPACE,
        *,
        scrubbed: bool = False,
        is_snapshot: bool = False,
    ) -> "Catalog":
        """Read manifests, with `namespace` as the default. A later object replaces an earlier one of the same name."""
        catalog = cls(is_snapshot=is_snapshot)
        pods = PodReader(catalog.admitted)
        # Nobody else holds the objects of a stream, so packing them frees their memory.
        catalog.manifests.packs = isinstance(manifests, ManifestStream)
        revisions = Revisions()
        for manifest in map(without_managed_fields, manifests) if catalog.manifests.packs else manifests:
            try:
                catalog._add(manifest, namespace, pods, revisions, scrubbed)
            except UnicodeEncodeError:  # Text is checked as it is read, but the library may be handed objects.
                problem = "holds half of a surrogate pair, which is not text."
                raise InputError(problem, object=describe(manifest)) from None
        return catalog._within_limits()

    def __or__(self, other: "Catalog") -> "Catalog":
        both = Catalog(
            self.entries | other.entries,
            self.admitted | other.admitted,
            self.node_manifests | other.node_manifests,
            self.manifests | other.manifests,
            self.custom | other.custom,
            self.other_manifests | other.other_manifests,
            self.warnings + other.warnings,
            self.passed_over + other.passed_over,
            self.without_digest | other.without_digest,
            newer_values={ref: own for ref, own in self.newer_values.items() if ref not in other.entries}
            | other.newer_values,
        )
        if len(both.entries) == len(self.entries) + len(other.entries):
            both._by_type = {kind: [*found, *other.all(kind)] for kind, found in self._by_type.copy().items()}
            both._by_kind = self._entries_by_kind() + other._entries_by_kind()
        return both._within_limits()

    @property
    def templates(self) -> Mapping[ObjectRef, Manifest]:
        """Return the manifests of all workloads and pods without an owner, with a digest or not."""
        return ChainMap(self.manifests, self.without_digest)

    def all(self, kind: type[T]) -> Iterator[T]:
        """Return the entries of this type or of its subclasses."""
        if kind not in self._by_type:
            self._by_type[kind] = [entry for entry in self.entries.values() if isinstance(entry, kind)]
        return iter(self._by_type[kind])

    def counts(self) -> Counter[str]:
        return self._entries_by_kind() + self.passed_over

    def _entries_by_kind(self) -> Counter[str]:
        if self._by_kind is None:
            self._by_kind = Counter(kind for kind, _, _ in self.entries)
        return self._by_kind

    def _add(self, manifest: Manifest, namespace: str, pods: PodReader, revisions: Revisions, scrubbed: bool) -> None:
        view = view_of(manifest)
        if view is None:
            self._add_without_view(manifest, namespace)
            return
        revision = revision_of(manifest) if view is ReplicaSet and self.manifests.packs else None
        item: ApiObject | None = revisions.read(manifest, revision) if revision else None
        newer: list[NewerValue] = []
        if item is None:
            item, manifest, newer = self._read(manifest, view, namespace)
            revision = None if newer else revision
            item = revisions.sharing(item, revision) if revision else item
        home = (item.metadata.namespace or namespace) if view.namespaced else ""
        key = ObjectRef(item.kind, home, item.metadata.name or self._generated_name(item.kind, home, item.metadata))
        if key in self.entries:
            self.repeated.append(key)
            self.newer_values.pop(key, None)
        if newer:
            self.newer_values[key] = newer
        entry = self.entries[key] = pods.pod(item, key.name, home) if pods.reads(item) else _named(item, home, key.name)
        if entry is not None and _is_for_plugins(entry):
            self.warnings += [Notice(key, warning) for warning in devices.validate(entry)]
        # Without its record, a scrubbed object would pass for one that never had an env.
        is_comparable = not scrubbed or RECORD in item.metadata.annotations
        if view is PodManifest:
            if is_comparable and not item.metadata.owner_references:
                self.manifests[key] = manifest
        elif view is Node or view.per_node:
            self.node_manifests[key] = manifest
        elif revision and is_comparable:
            self.manifests.add_revision(key, manifest, revision)
        elif isinstance(item, Workload):
            (self.manifests if is_comparable else self.without_digest)[key] = manifest
        else:
            self.other_manifests[key] = manifest
        for message in misspellings(manifest):
            self.warnings.append(Notice(key, message))

    def _add_without_view(self, manifest: Manifest, namespace: str) -> None:
        if gap := warning_of_gap(manifest):
            self.warnings.append(Notice("snapshot", gap))
            return
        self.other_manifests[self._ref_without_view(manifest, namespace)] = manifest
        kind = manifest["kind"]
        if custom := custom_object(manifest, namespace):
            self.custom[custom.group, custom.ref] = custom
            self.entries_before.setdefault((custom.group, custom.ref), len(self.entries))
        # A kind that borrows a name, such as Knative's Service, is not counted with its namesake.
        is_qualified = kind in all_kinds() or (custom and custom.role is Role.WORKLOAD)
        self.passed_over[f"{kind}.{api_group(manifest)}" if is_qualified else kind] += 1
        self.warnings += [Notice(describe(manifest).replace(" ", "/", 1), typo) for typo in misspellings(manifest)]

    def _read(
        self, manifest: Manifest, view: type[ApiObject], namespace: str
    ) -> tuple[ApiObject, Manifest, list[NewerValue]]:
        """Return the object, the manifest that it was read from, and the newer values that were replaced in that."""
        try:
            return renamed(read_object(manifest, view, namespace)), manifest, []
        except InputError:
            if not self.is_snapshot:
                raise
        manifest, newer = with_known_values(manifest, view)
        return renamed(read_object(manifest, view, namespace)), manifest, newer

    def _ref_without_view(self, manifest: Manifest, namespace: str) -> ObjectRef:
        kind, metadata = manifest["kind"], manifest.get("metadata") or {}
        name = metadata.get("name") or f"{metadata.get('generateName') or ''}{len(self.other_manifests)}"
        group = api_group(manifest)
        qualified = f"{kind}.{group}" if kind in all_kinds() or role_of(group, kind) is Role.WORKLOAD else kind
        return ObjectRef(qualified, metadata.get("namespace") or namespace, name)

    def _generated_name(self, kind: str, namespace: str, metadata: Metadata) -> str:
        number = len(self.entries)
        while (kind, namespace, f"{metadata.generate_name}{number}") in self.entries:
            number += 1
        return f"{metadata.generate_name}{number}"

    def _within_limits(self) -> "Catalog":
        if len(self.entries) > min(limits.MAX_NODES, limits.MAX_PODS):
            counts = self.counts()
            for kind, limit in (("Node", "MAX_NODES"), ("Pod", "MAX_PODS")):
                if counts[kind] > getattr(limits, limit):
                    raise LimitExceeded(f"{counts[kind]:,} {kind}s are over {limits.named(limit)}.")
        return self


def _is_for_plugins(entry: ApiObject | Pod) -> bool:
    """Return False for the objects, most of a dump, in which no plugin could find anything that matters."""
    if isinstance(entry, Pod):
        return bool(entry.annotations)
    return not (type(entry) is ReplicaSet and entry.spec.replicas == 0 and entry.metadata.owner_references)


def _named(item: ApiObject, namespace: str, name: str) -> ApiObject:
    if item.metadata.name == name and item.metadata.namespace == namespace:
        return item
    return replace(item, metadata=replace(item.metadata, namespace=namespace, name=name))
