"""The objects of described kinds among the apps, and those of the cluster that the apps change."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace as changed
from functools import cached_property

from msgspec.structs import replace

from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.autoscalers import Autoscaler
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod_sets import CustomWorkload, PodSet, PodSetRef
from kubefit.scheduling.objects.workloads import Workload
from kubefit.scheduling.text import counted, listed, shown
from kubefit.simulator.api_server.updates import read_part
from kubefit.simulator.catalog import Catalog
from kubefit.simulator.controllers.autoscalers import within_bounds
from kubefit.simulator.gangs.operators import check_gang_fields
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.operators.expansion import (
    Expansion,
    Scales,
    expand,
    ref_of,
    relabelled,
    with_count,
    with_template,
)
from kubefit.simulator.operators.finding import SecondObjects, custom_workloads
from kubefit.simulator.operators.registry import Kinds
from kubefit.simulator.operators.running import as_it_runs
from kubefit.simulator.operators.templates import merged
from kubefit.simulator.snapshot import Snapshot
from kubefit.simulator.snapshot.custom import CustomId
from kubefit.simulator.snapshot.live_pod_sets import counted_in_pod_sets
from kubefit.simulator.snapshot.operator_parts import parts_in
from kubefit.simulator.snapshot.ownership import Owners


class CustomApps:
    """The custom objects of one apply. Each pod set that the cluster has already is known by the same name."""

    def __init__(self, catalog: Catalog, owners: Owners, snapshot: Snapshot, kinds: Kinds, *, patches: bool) -> None:
        """With `patches`, an object may give only the fields that change, such as its count."""
        self._find, self._catalog = SecondObjects(kinds, snapshot.catalog, catalog), catalog
        everything = [
            expand(kind, _with_labels_of(snapshot.custom.get(owner.id), owner), self._find, strict=True)
            for kind, owner in custom_workloads(catalog, kinds)
        ]
        if patches:
            everything = [self._patched(own, snapshot.custom.get(own.owner.id)) for own in everything]
        for expansion in everything:
            check_gang_fields(expansion.owner)
        found = parts_in(catalog, owners, everything)
        self.snapshot = snapshot.assuming(parts.expansion for parts in found)
        self.made = {ref for parts in found for ref in counted_in_pod_sets(parts)}
        """The workloads and pods among the apps that are an object's own, as in a dump, and so count as that."""
        self.given = {parts.expansion.owner.id: self._as_applied(parts.expansion) for parts in found}
        self.uncounted = [expansion for expansion in everything if not expansion.workloads]

    @property
    def pod_sets(self) -> list[Workload]:
        return [workload for expansion in self.given.values() for workload in expansion.workloads]

    @property
    def notices(self) -> list[Notice]:
        expansions = (*self.given.values(), *self.uncounted)
        return [notice for expansion in expansions for notice in expansion.notices]

    def position_of(self, ref: ObjectRef) -> float:
        """Return a sort key that puts pod sets and other workloads in the order given. Those not given come last."""
        if isinstance(ref, PodSetRef):
            return self._catalog.entries_before.get(ref.owner.id, math.inf) - 0.5
        return self._positions.get(ref, math.inf)

    @cached_property
    def _positions(self) -> dict[ObjectRef, int]:
        return {ref: position for position, ref in enumerate(self._catalog.entries)}

    def scaled(self, expansion: Expansion, scales: Scales) -> Expansion:
        """Return an object of the apps or of the snapshot, with these of its pod sets scaled."""
        return self._bound(expand(expansion.kind, expansion.owner, self._find, {**scales_of(expansion), **scales}))

    def as_they_run(self, scaled: Expansion) -> Iterator[Workload]:
        """Yield a scaled object's pod sets, each with the template that it has in the cluster."""
        for pod_set in scaled.workloads:
            live = self.snapshot.owners.workloads.get(pod_set.ref)
            yield with_template(pod_set, live.spec.template) if live else pod_set

    def to_roll_out(
        self, autoscalers: Mapping[ObjectRef, Autoscaler], given_autoscalers: Mapping[ObjectRef, Autoscaler]
    ) -> Iterator[tuple[Expansion, str | None]]:
        """Yield each object that the apply acts on, within its autoscaler's bounds, with a warning if those bind."""
        expansions = self.given | dict(self._changed_by_second_objects())
        if given_autoscalers:
            live = self.snapshot.custom.items()
            expansions = {key: own for key, own in live if self.autoscaler_of(own, given_autoscalers)} | expansions
        for expansion in expansions.values():
            autoscaler, scales = self.autoscaler_of(expansion, autoscalers), default_scales(expansion)
            bounded = {name: within_bounds(scale, autoscaler) for name, scale in scales.items()} if autoscaler else {}
            if autoscaler and bounded != scales:
                replicas = counted(max(bounded.values()), "replica")
                yield self.scaled(expansion, bounded), f"Its {autoscaler.kind} {autoscaler.name} sets it to {replicas}."
            else:
                yield expansion, None

    def autoscaler_of(self, expansion: Expansion, autoscalers: Mapping[ObjectRef, Autoscaler]) -> Autoscaler | None:
        ref = expansion.owner.ref
        is_built_in = ref in self._catalog.entries or ref in self.snapshot.catalog.entries
        return None if is_built_in else autoscalers.get(ref)

    def _patched(self, given: Expansion, live: Expansion | None) -> Expansion:
        if given.workloads or live is None or not given.owner.manifest:
            return given
        manifest = merged(live.owner.manifest, given.owner.manifest)
        return expand(given.kind, changed(live.owner, manifest=manifest), self._find)

    def _changed_by_second_objects(self) -> Iterator[tuple[CustomId, Expansion]]:
        """Yield the cluster's objects that take a new template from the apps, as a Rollout does by `workloadRef`."""
        applied = {ref.kind.partition(".")[0] for ref in (*self._catalog.entries, *self._catalog.other_manifests)}
        for key, live in self.snapshot.custom.items():
            if key not in self.given and live.second_kinds & applied and live.kind.update != "Immutable":
                new = self.scaled(live, {})
                if new.workloads and _templates(new) != _templates(live):
                    yield key, new

    def _as_applied(self, expansion: Expansion) -> Expansion:
        """Return an object with the counts that it keeps: those that it leaves out, or that its operator has raised."""
        live = self.snapshot.custom.get(expansion.owner.id)
        before = scales_of(live) if live else {}
        kept = {}
        for own in _pod_sets(expansion):
            if own.scale is not None and (scale := before.get(own.name, own.scale)) != own.scale:
                is_raised = scale > own.scale and own.update != "Recreate"
                if is_raised if expansion.kind.elastic else not own.states_scale:
                    kept[own.name] = scale
        return self.scaled(expansion, kept) if kept else self._bound(expansion)

    def _bound(self, expansion: Expansion) -> Expansion:
        """Return an object whose pod sets take the place of the cluster's. Those that it has dropped get no pods."""
        live = self.snapshot.custom.get(expansion.owner.id)
        if live is None or not expansion.workloads:
            return expansion
        left = {_key(workload): workload for workload in live.workloads}
        models = {own.name: own for own in _pod_sets(live) if own.running}
        workloads = []
        for workload in expansion.workloads:
            ref, before = ref_of(workload), left.pop(_key(workload), None)
            if model := ref_of(before).pod_set if before else models.get(ref.pod_set.name):
                workload = with_template(workload, as_it_runs(workload.spec.template, ref.pod_set, model))
            if before and model:
                renamed = replace(workload, metadata=replace(workload.metadata, name=before.name))
                workload = relabelled(renamed, ref, stem=model.stem, is_child=model.is_child)
            workloads.append(workload)
        workloads += [
            relabelled(with_count(workload, 0), ref_of(workload), count=0, scale=None, most=None, is_dropped=True)
            for workload in left.values()
            if workload.replicas and not traits_of(workload.kind).one_per_node
        ]
        notices = list(expansion.notices)
        if live.strays:
            message = (
                f"The snapshot has parts of it that match none of its pod sets ({listed(live.strays)}). They stay."
            )
            notices.append(Notice(live.owner.ref, message))
        return changed(expansion, workloads=tuple(workloads), notices=tuple(notices))


def _with_labels_of(live: Expansion | None, given: CustomWorkload) -> CustomWorkload:
    """Return an object with the labels that Helm or Argo CD gave it, since some operators copy those to its pods."""
    if live is None or not given.manifest:
        return given
    return changed(given, manifest=merged({"metadata": {"labels": live.owner.metadata.labels}}, given.manifest))


def scales_of(expansion: Expansion) -> dict[str, int]:
    """Return the counts of those of an object's pod sets that can be scaled."""
    return {own.name: own.scale for own in _pod_sets(expansion) if own.scale is not None}


def default_scales(expansion: Expansion) -> dict[str, int]:
    """Return the pod sets that scaling the object itself sets, with their counts. It is empty if that is not clear."""
    scalable = {own.name: own for own in _pod_sets(expansion) if own.scale is not None}
    shares_groups = expansion.kind.groups is not None and not any(own.scales for own in expansion.kind.pod_sets)
    is_clear = len(scalable) == 1 or shares_groups
    return {name: own.scale or 0 for name, own in scalable.items()} if is_clear else {}


def peak_warnings(expansion: Expansion) -> Iterator[Notice]:
    """Yield a warning for each pod set that the operator's own autoscaler may take above its count."""
    for own in {own.name: own for own in _pod_sets(expansion)}.values():
        if own.most and own.most > (own.scale or 0):
            message = f"Its operator may scale {shown(own.name)} from {own.scale or 0:,} to {own.most:,}."
            yield Notice(
                expansion.owner.ref, f"{message} That maximum is not counted. Ask `horizontal`, or with `whatIf`."
            )


def _pod_sets(expansion: Expansion) -> list[PodSet]:
    return [ref_of(workload).pod_set for workload in expansion.workloads]


def _key(workload: Workload) -> tuple[str, str, int]:
    pod_set = ref_of(workload).pod_set
    return workload.kind, pod_set.name, pod_set.group or 0


def _templates(expansion: Expansion) -> dict[str, object]:
    return {own.name: (own.digest, read_part(own.template)) for own in reversed(expansion.owner.pod_sets)}
