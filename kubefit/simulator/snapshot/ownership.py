"""The one rule for which workload a pod belongs to.

A pod belongs to the workload at the end of its chain of owners. Dumps often lack links of that chain, so where it
breaks, the selector decides, as it does when a controller adopts an orphan.
"""

from collections.abc import Container, Iterable, Mapping
from functools import cached_property

from kubefit.scheduling.label_index import SelectorIndex
from kubefit.scheduling.objects.base import ObjectRef, OwnerReference
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.pod_sets import pod_set_of
from kubefit.scheduling.objects.selectors import Selector
from kubefit.scheduling.objects.workloads import ReplicaSet, Workload
from kubefit.simulator.kinds import traits_of


class Owners:
    """An index from pods to their workloads. A Deployment and its ReplicaSets are one workload, under its name."""

    def __init__(self, workloads: Iterable[Workload], live: Container[PodTemplate] = ()) -> None:
        """`live` has the templates of the pods that came from an API server, whose owners can be believed."""
        everything = {workload.ref: workload for workload in workloads}
        self.live = live
        self.workloads = {ref: workload for ref, workload in everything.items() if not isinstance(workload, ReplicaSet)}
        self._by_selector: SelectorIndex[Workload] = SelectorIndex()
        for workload in self.workloads.values():
            self._index(workload)
        self.operated: dict[ObjectRef, ObjectRef] = {}
        """By pod, its pod set, where an operator made it."""
        self._parent: dict[ObjectRef, ObjectRef] = {}
        self.replica_sets: dict[ObjectRef, list[ReplicaSet]] = {}
        for ref, replica_set in everything.items():
            if isinstance(replica_set, ReplicaSet):
                self._parent[ref] = self._owner_of_replica_set(replica_set) or ref
                if self._parent[ref] == ref:
                    self._index(replica_set)
                else:
                    self.replica_sets.setdefault(self._parent[ref], []).append(replica_set)
        # Settling goes through them in the order given.
        self.workloads = {ref: workload for ref, workload in everything.items() if self._parent.get(ref, ref) == ref}

    def of(self, pod: Pod) -> ObjectRef:
        """Return the pod's workload, which may be missing from the dump. A pod with no controller is its own."""
        return self.operated.get(pod.ref) or self.of_template(pod.template) or pod.ref

    def hand_over(self, pod_set: Workload, pods: Iterable[Pod]) -> None:
        """Add a custom object's pod set, in place of any workload of its name, as the owner of these pods."""
        self.workloads.pop(pod_set.ref, None)
        self.workloads[pod_set.ref] = pod_set
        self.operated.update(dict.fromkeys((pod.ref for pod in pods), pod_set.ref))

    def of_template(self, template: PodTemplate) -> ObjectRef | None:
        """Return the workload of every pod that has this template, or None if they have no controller."""
        owner = first_owner(template.owners)
        named = ObjectRef(owner.kind, template.namespace, owner.name) if owner else None
        if named and (named in self._parent or named in self.workloads):
            return self._parent.get(named, named)
        selecting = self._by_selector.selecting(template.namespace, template.labels)
        if found := _likeliest((one for one in selecting if self.could_own(one, template)), owner):
            return found
        is_controlled = owner and owner.kind != "Node" and (owner.controller or owner.kind == "ReplicaSet")
        return named if is_controlled else None

    def could_own(self, workload: Workload, template: PodTemplate, *, running: bool = True) -> bool:
        """Return True if a workload that selects these pods could own them, though no chain of owners says so."""
        traits, owner = traits_of(workload.kind), first_owner(template.owners)
        if owner is not None:
            is_misnamed = owner.kind == workload.kind and template not in self.live
            return is_misnamed or (owner.kind == "ReplicaSet" and traits.owns_replica_sets)
        if not traits.owns_replica_sets or traits.revision_label in template.labels:
            return True
        # A Deployment adopts no bare pod, since its ReplicaSets select by hash too. But a pod that was written by
        # hand leaves out its owners, and is meant for the running Deployment that selects it.
        return running and template not in self.live

    def _index(self, workload: Workload) -> None:
        if workload.selector.requirements and not traits_of(workload.kind).runs_on_schedule:
            self._by_selector.add(workload.namespace, workload.selector, workload)

    def _owner_of_replica_set(self, replica_set: ReplicaSet) -> ObjectRef | None:
        owner = first_owner(replica_set.metadata.owner_references)
        if owner is not None:
            ref = ObjectRef(owner.kind, replica_set.namespace, owner.name)
            return ref if ref in self.workloads and traits_of(ref.kind).owns_replica_sets else None
        selecting = self._by_selector.selecting(replica_set.namespace, _labels(replica_set))
        candidates = (workload for workload in selecting if traits_of(workload.kind).owns_replica_sets)
        return _likeliest(candidates, OwnerReference(replica_set.kind, replica_set.name))


class Membership:
    """An index from workloads to their pods in a snapshot, whether or not the snapshot has the workload itself."""

    def __init__(self, owners: Owners, members: Mapping[ObjectRef, dict[str, Pod]]) -> None:
        self._owners, self._members = owners, members

    def pods_of(self, workload: Workload, *, running: bool = True) -> list[Pod]:
        """Return its own pods and those that it would adopt. Clear `running` for a workload that may be new."""
        return [*self._members.get(workload.ref, {}).values(), *self.orphans_of(workload, running=running)]

    def orphans_of(self, workload: Workload, *, running: bool = True) -> list[Pod]:
        """Return the pods that a workload which the snapshot lacks would adopt."""
        namespace = workload.namespace
        if (namespace,) not in self._bare_pods and (namespace, workload.name) not in self._replica_sets:
            return []
        traits, selector = traits_of(workload.kind), workload.selector
        if workload.ref in self._owners.workloads or traits.runs_on_schedule or pod_set_of(workload.ref):
            return []
        labels = [(rule.key, *rule.values) for rule in selector.requirements if rule.operator == "In"]
        candidates = (
            self._bare_pods.get((workload.namespace, *label), ()) for label in (*labels, ()) if len(label) < 3
        )
        bare = min(candidates, key=len) if selector.requirements else ()
        return [
            *(
                pod
                for pod in bare
                if selector.matches(pod.template.labels)
                and self._owners.could_own(workload, pod.template, running=running)
                if not traits.has_ordinals
                or ordinal_in(pod.name, workload.name) is not None
                or (running and pod.template not in self._owners.live)
            ),
            *self._in_replica_sets(workload.ref, selector),
        ]

    def replica_sets_adopted_by(self, workload: Workload) -> list[ObjectRef]:
        """Return the ownerless ReplicaSets that a workload which the snapshot lacks would adopt."""
        ref = workload.ref
        if ref in self._owners.workloads or not traits_of(ref.kind).owns_replica_sets or pod_set_of(ref):
            return []
        return [
            replica_set.ref
            for replica_set in self._standalone.get(workload.namespace, ())
            if workload.selector.requirements and workload.selector.matches(_labels(replica_set))
        ]

    def pods_named_after(self, ref: ObjectRef) -> list[Pod]:
        """Return the pods whose owners' names point to a workload of which nothing else is known."""
        plausible = (
            pod for pod in self._in_replica_sets(ref, Selector()) if not self._is_of_plain_replica_set(ref, pod)
        )
        return [*self._members.get(ref, {}).values(), *plausible]

    def _in_replica_sets(self, owner: ObjectRef, selector: Selector) -> list[Pod]:
        """Return the selected pods of the ReplicaSets that are named after this owner and have no known owner."""
        traits = traits_of(owner.kind)
        refs = self._replica_sets.get((owner.namespace, owner.name), ()) if traits.owns_replica_sets else ()
        pods = [pod for ref in refs for pod in self._members[ref].values() if selector.matches(pod.template.labels)]
        # The ReplicaSet web-cache is named like a revision of web. A true revision's pods have its hash as a label.
        return [pod for pod in pods if traits.revision_label in pod.template.labels] or pods

    def _is_of_plain_replica_set(self, owner: ObjectRef, pod: Pod) -> bool:
        """Return True if the pod's ReplicaSet stands alone. Only a hand-written pod can leave that in doubt."""
        labels = pod.template.labels
        if traits_of(owner.kind).revision_label in labels:
            return False
        return pod.template in self._owners.live or not {pod.workload.name, _hash(pod.workload.name)}.isdisjoint(
            labels.values()
        )

    @cached_property
    def _standalone(self) -> dict[str, list[ReplicaSet]]:
        """Return the ReplicaSets that name no owner, by namespace."""
        found: dict[str, list[ReplicaSet]] = {}
        for workload in self._owners.workloads.values():
            if isinstance(workload, ReplicaSet) and not workload.metadata.owner_references:
                found.setdefault(workload.namespace, []).append(workload)
        return found

    @cached_property
    def _bare_pods(self) -> dict[tuple[str, ...], list[Pod]]:
        """Return the pods that have no controller, by namespace alone and by namespace, label and value."""
        found: dict[tuple[str, ...], list[Pod]] = {}
        for ref, pods in self._members.items():
            for pod in pods.values() if ref.kind == "Pod" else ():
                for label in ((), *pod.template.labels.items()):
                    found.setdefault((ref.namespace, *label), []).append(pod)
        return found

    @cached_property
    def _replica_sets(self) -> dict[tuple[str, str], list[ObjectRef]]:
        """Return the ReplicaSets that have pods and no known owner, by the namespace and name an owner would have."""
        found: dict[tuple[str, str], list[ObjectRef]] = {}
        for ref in self._members:
            if ref.kind == "ReplicaSet":
                found.setdefault((ref.namespace, _without_hash(ref.name)), []).append(ref)
        return found


def first_owner(owners: tuple[OwnerReference, ...]) -> OwnerReference | None:
    """Return the controller, or else the first owner, since hand-written pods often leave that flag out."""
    return next((owner for owner in owners if owner.controller), owners[0] if owners else None)


def _labels(replica_set: ReplicaSet) -> Mapping[str, str]:
    return replica_set.metadata.labels or replica_set.spec.template.metadata.labels


def _without_hash(replica_set: str) -> str:
    return replica_set.rpartition("-")[0]


def _hash(replica_set: str) -> str:
    return replica_set.rpartition("-")[2]


def ordinal_in(pod_name: str, stateful_set: str) -> int | None:
    """Return the ordinal in a pod's name, or None if it is not named as this StatefulSet's pods are."""
    stem, _, suffix = pod_name.rpartition("-")
    return int(suffix) if stem == stateful_set and suffix.isdecimal() else None


def _likeliest(selecting: Iterable[Workload], owner: OwnerReference | None) -> ObjectRef | None:
    """Choose among workloads whose selectors overlap, as a canary's does: by the owner's name, then the narrowest."""
    name = _without_hash(owner.name) if owner and owner.kind == "ReplicaSet" else None
    best = max(
        selecting, key=lambda workload: (workload.name == name, len(workload.selector.requirements)), default=None
    )
    return best.ref if best else None
