"""Which workload a pod belongs to."""

from collections.abc import Iterable

from scheduling.label_index import SelectorIndex
from scheduling.objects.base import OwnerReference
from scheduling.objects.pod import PodTemplate
from scheduling.objects.workloads import CronJob, Deployment, ReplicaSet, Workload

TEMPLATE_HASH = "pod-template-hash"


def _first_owner(owners: tuple[OwnerReference, ...]) -> OwnerReference | None:
    """The controller or, as hand-written pods often leave that flag out, the first owner."""
    return next((owner for owner in owners if owner.controller), owners[0] if owners else None)


def deployment_name(replica_set: str) -> str:
    """A Deployment's ReplicaSets have its name and a hash."""
    return replica_set.rpartition("-")[0]


def _likeliest(selecting: Iterable[Workload], owner: OwnerReference | None) -> str | None:
    """Selectors overlap, as a canary's and its main Deployment's do. The owner's name decides, or the narrowest."""
    name = deployment_name(owner.name) if owner and owner.kind == "ReplicaSet" else None
    found = list(selecting)
    if len(found) > 1:
        return max(found, key=lambda each: (each.name == name, len(each.selector.requirements))).ref
    return found[0].ref if found else None


class Owners:
    """A Deployment and its ReplicaSets are one workload, which goes by the Deployment's name."""

    def __init__(self, workloads: Iterable[Workload]) -> None:
        everything = {workload.ref: workload for workload in workloads}
        self.workloads = {ref: each for ref, each in everything.items() if not isinstance(each, ReplicaSet)}
        self._by_selector: SelectorIndex[Workload] = SelectorIndex()
        for workload in self.workloads.values():
            self._index(workload)
        self._parent: dict[str, str] = {}
        for ref, replica_set in everything.items():
            if isinstance(replica_set, ReplicaSet):
                self._parent[ref] = self._deployment_of(replica_set) or ref
                if self._parent[ref] == ref:
                    self._index(replica_set)
        # Settling goes through them in the order given.
        self.workloads = {ref: each for ref, each in everything.items() if self._parent.get(ref, ref) == ref}

    def of(self, template: PodTemplate) -> str:
        """By the chain of owners or, where that is absent or broken, by selector. Empty for a pod on its own."""
        owner = _first_owner(template.owners)
        if owner is not None and (known := self.by_chain(template)):
            return known
        kinds = None if owner is None else (owner.kind, "Deployment" if owner.kind == "ReplicaSet" else "")
        selecting = self._by_selector.selecting(template.namespace, template.labels)
        if found := _likeliest((each for each in selecting if kinds is None or each.kind in kinds), owner):
            return found
        if owner is None or owner.kind == "Node" or not (owner.controller or owner.kind == "ReplicaSet"):
            return ""
        return f"{owner.kind}/{template.namespace}/{owner.name}"

    def by_chain(self, template: PodTemplate) -> str:
        owner = _first_owner(template.owners)
        ref = f"{owner.kind}/{template.namespace}/{owner.name}" if owner else ""
        return self._parent.get(ref) or (ref if ref in self.workloads else "")

    def _index(self, workload: Workload) -> None:
        if workload.selector.requirements and not isinstance(workload, CronJob):
            self._by_selector.add(workload.namespace, workload.selector, workload)

    def _deployment_of(self, replica_set: ReplicaSet) -> str | None:
        owner = _first_owner(replica_set.metadata.owner_references)
        if owner is not None:
            ref = f"{owner.kind}/{replica_set.namespace}/{owner.name}"
            return ref if isinstance(self.workloads.get(ref), Deployment) else None
        labels = replica_set.metadata.labels or replica_set.spec.template.metadata.labels
        selecting = self._by_selector.selecting(replica_set.namespace, labels)
        deployments = (workload for workload in selecting if isinstance(workload, Deployment))
        return _likeliest(deployments, OwnerReference(replica_set.kind, replica_set.name))
