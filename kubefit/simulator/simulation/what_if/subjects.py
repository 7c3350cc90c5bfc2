"""Finds the workloads that a `whatIf` can change, and the autoscalers that say how."""

from collections.abc import Iterator, Sequence

from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.autoscalers import Autoscaler, VerticalPodAutoscaler
from kubefit.scheduling.objects.base import ApiObject, ObjectRef
from kubefit.scheduling.objects.pod_sets import pod_set_of
from kubefit.scheduling.objects.workloads import Workload
from kubefit.simulator.caching import cached_property
from kubefit.simulator.controllers.autoscalers import autoscalers_in
from kubefit.simulator.kinds import TEMPLATE_HASH, WORKLOAD_KINDS, traits_of
from kubefit.simulator.operators.expansion import Expansion
from kubefit.simulator.schema.request import WhatIfRequest
from kubefit.simulator.simulation.custom import CustomApps
from kubefit.simulator.simulation.inference import inferred_workload, lacks_claims

BUILT_IN = frozenset(kind.kind for kind in WORKLOAD_KINDS)


class Subjects:
    """The workloads of a snapshot and of the apps, with the objects that the apps leave the cluster with."""

    def __init__(
        self, asked: WhatIfRequest, custom: CustomApps, objects: Sequence[ApiObject], given: Sequence[Workload]
    ) -> None:
        self.asked, self.snapshot, self.custom, self.given = asked, custom.snapshot, custom, given
        self._applied = objects
        self.named: list[Workload] = []
        """The workloads whose counts the request gives by name."""

    @cached_property
    def store(self) -> ObjectStore:
        store = self.snapshot.objects.fork()
        for item in self._applied:
            if not isinstance(item, Workload):
                store.put(item)
        return store

    @cached_property
    def autoscalers(self) -> dict[ObjectRef, Autoscaler]:
        return autoscalers_in(self.store)

    @property
    def workloads(self) -> list[Workload]:
        """Return the workloads of built-in kinds, as the apps would leave them."""
        given = (workload for workload in self.given if not pod_set_of(workload.ref))
        return [*{workload.ref: workload for workload in (*self.in_cluster, *given)}.values()]

    @property
    def objects(self) -> list[Expansion]:
        """Return the objects of custom kinds, as the apps would leave them."""
        return [*(self.snapshot.custom | self.custom.given).values()]

    @property
    def in_cluster(self) -> list[Workload]:
        """Return the cluster's workloads of built-in kinds whose counts can be set."""
        return [*{workload.ref: workload for workload in (*self._scalable, *self.named)}.values()]

    def count_of(self, workload: Workload) -> int:
        if workload.spec.replicas is not None or not traits_of(workload.kind).scalable:
            return workload.replicas
        live = self.snapshot.replicas_of(workload)
        return 1 if live is None else live

    @cached_property
    def inferred(self) -> list[Workload]:
        """Return the workloads of which the snapshot has only the pods."""
        known = self.snapshot.owners.workloads
        refs = (ref for ref in dict.fromkeys(self._perhaps_missing()) if ref not in known)
        found, taken = [], set[ObjectRef]()
        for ref in refs:
            if ref not in taken and ref.kind in BUILT_IN and (own := inferred_workload(self.snapshot, ref)):
                found.append(own)
                taken.update(pod.workload for pod in self.snapshot.membership.pods_of(own))
        return found

    @cached_property
    def _scalable(self) -> list[Workload]:
        if not self.asked:
            return []
        pods_of = self.snapshot.membership.pods_of
        revisions = {pod.workload for workload in self.inferred for pod in pods_of(workload)}
        return [
            *(
                workload
                for ref, workload in self.snapshot.owners.workloads.items()
                if traits_of(ref.kind).scalable and not pod_set_of(ref) and ref not in revisions
                if not workload.metadata.deletion_timestamp
            ),
            *(
                workload
                for workload in self.inferred
                if traits_of(workload.kind).scalable and not lacks_claims(self.snapshot, workload)
            ),
        ]

    def _perhaps_missing(self) -> Iterator[ObjectRef]:
        """Yield the names of workloads that something points to. A Deployment comes before its ReplicaSets."""
        yield from self.autoscalers
        yield from (autoscaler.target for autoscaler in self.store.all(VerticalPodAutoscaler))
        members = self.snapshot.state.members.shared
        for ref, pods in members.items():
            is_revision = ref.kind == "ReplicaSet" and any(TEMPLATE_HASH in p.template.labels for p in pods.values())
            if is_revision and not pod_set_of(ref):
                yield ObjectRef("Deployment", ref.namespace, ref.name.rpartition("-")[0])
        yield from members
