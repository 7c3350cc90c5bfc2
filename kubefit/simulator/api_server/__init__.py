"""Simulates the API server, which creates and deletes pods and claims under admission and quota."""

import copy
import weakref
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Self

from msgspec.structs import replace

from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.framework.scheduler import Outcome
from kubefit.scheduling.notices import how_to_fetch
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.base import ApiObject, Metadata, Namespace, ObjectRef
from kubefit.scheduling.objects.gangs import GangObject
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.pod_sets import as_reported, pod_set_of
from kubefit.scheduling.objects.requests import pod_limits
from kubefit.scheduling.objects.volumes import PersistentVolume, PersistentVolumeClaim, StorageClass
from kubefit.scheduling.objects.workloads import ReplicaSet, StatefulSet, Workload
from kubefit.simulator import devices
from kubefit.simulator.admission import Admission, Refusal
from kubefit.simulator.admission.claims import bind_at_once, claim_from, with_default_class
from kubefit.simulator.admission.exclusive_topology import with_exclusive_topology
from kubefit.simulator.admission.gated_fields import notices_of_gated_fields
from kubefit.simulator.admission.pod_rules import PodRules
from kubefit.simulator.admission.quota import PodsIn, Quotas
from kubefit.simulator.api_server.extended_resources import with_resource_tolerations
from kubefit.simulator.api_server.generated_claims import GeneratedClaims
from kubefit.simulator.api_server.history import History
from kubefit.simulator.api_server.pod_names import PodNames
from kubefit.simulator.api_server.siblings import Siblings
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.replica_template import ReplicaTemplate, replica_template_of, revision_of
from kubefit.simulator.snapshot import Snapshot

_STORAGE = (PersistentVolume, PersistentVolumeClaim, StorageClass)


class ApiServer:
    """The simulated API server of one run. It works on its own copy of a snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.cluster = snapshot.state.cluster.fork()
        self.members = snapshot.state.members.fork()
        self.history = History()
        self.admission = Admission(self.cluster.objects, snapshot.kubernetes)
        self.quotas = Quotas(self.cluster.objects, self._pods_for_quotas(), snapshot.catalog.other_manifests)
        self.generated_claims = GeneratedClaims(snapshot.objects)
        self.pod_rules = PodRules(snapshot.catalog.templates, {})
        self.refused: dict[ObjectRef, Failure] = {}
        """By workload, why its last pod was not created."""
        self.alterations: Mapping[ObjectRef, Callable[[PodTemplate], PodTemplate]] = {}
        """By workload, a change to its new pods once they are admitted, as a webhook would make one."""
        self.recommended: Mapping[ObjectRef, Callable[[PodTemplate], PodTemplate]] = {}
        """By the target of a VPA, the size that `whatIf` gives its pods. It comes before `alterations`."""
        self.used_up: dict[ObjectRef, Pod] = {}
        """By workload, the placeholders that have served their purpose. Forks share it, so replace it."""
        self.departures = 0
        """How many bound pods have been deleted."""
        self.deleted: list[Pod] | None = None
        """The pods that were deleted since Kueue last looked, or None in a cluster without it."""
        self.suspended: set[str] = set()
        """The pods that only stand for those of a suspended job, so that no ResourceQuota counts them."""
        self._names = PodNames(snapshot.catalog.entries)
        self._serial = 0
        self._barred: dict[ObjectRef, Failure] = {}
        """The new workloads and pods that the API server did not store."""
        self._by_namespace: dict[str, list[ObjectRef]] = {}
        self._indexed = 0
        """How many workloads `_by_namespace` has."""

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.cluster, twin.members, twin.history = self.cluster.fork(), self.members.fork(), self.history.fork()
        twin.admission = Admission(twin.cluster.objects, twin.cluster.kubernetes)
        twin.quotas = self.quotas.fork(twin.cluster.objects, twin._pods_for_quotas())
        twin.generated_claims = self.generated_claims.fork()
        twin.refused, twin._names = self.refused.copy(), self._names.fork()
        twin.deleted, twin.suspended = copy.copy(self.deleted), self.suspended.copy()
        twin._barred, twin._by_namespace, twin._indexed = self._barred.copy(), {}, 0
        return twin

    def pods_of(self, workload: ObjectRef) -> dict[str, Pod]:
        """Return a workload's pods by name. The caller must not change the result."""
        return self.members.read(workload)

    def bare_pod(self, namespace: str, name: str) -> Pod | None:
        """Return the snapshot's pod of this name, if it belongs to no workload."""
        ref = ObjectRef("Pod", namespace, name)
        return self.pods_of(ref).get(name) if ref in self.snapshot.state.members.shared else None

    def pods_in(self, namespace: str) -> Iterator[Pod]:
        members = self.members.shared  # Workloads join it at the end, and never leave.
        for workload in reversed(list(islice(reversed(members), len(members) - self._indexed))):
            self._by_namespace.setdefault(workload.namespace, []).append(workload)
        self._indexed = len(members)
        workloads = self._by_namespace.get(namespace, ())
        pods = (pod for workload in workloads for pod in members[workload].values() if not pod.placeholder)
        return (pod for pod in pods if pod.key not in self.suspended) if self.suspended else pods

    def apply(self, objects: list[ApiObject]) -> None:
        """Store objects other than pods. A claim that exists keeps its volume."""
        claims = [applied for applied in objects if isinstance(applied, PersistentVolumeClaim)]
        for applied in objects:
            if not isinstance(applied, PersistentVolumeClaim | Workload):
                self.cluster.put(_merged(applied, self.cluster.objects))
        # Storage, gangs, and a plugin's own objects such as a node's devices, may help a pod as a departure does.
        self.departures += any(isinstance(applied, (*_STORAGE, GangObject)) for applied in objects)
        self.departures += any(map(devices.is_read_by_a_plugin, objects))
        self.admission = Admission(self.cluster.objects, self.cluster.kubernetes)
        self.quotas = self.quotas.fork(self.cluster.objects, self._pods_for_quotas())
        for applied in objects:
            if isinstance(applied, Workload):
                self._store_workload(applied)
        for claim in claims:
            if refusal := self.create_claim(claim, claim.ref):
                self.history.refusals[claim.ref] = _forbidden(f'persistentvolumeclaims "{claim.name}"', refusal).message

    def replica_template(
        self, workload: Workload, *, new_revision: bool, revision: str | None = None
    ) -> ReplicaTemplate:
        """Return the template of the workload's next pods before admission, with what webhooks would add."""
        # They are taken from the snapshot, since a rollout may delete them all before it makes its first pod.
        pods = self.snapshot.membership.pods_of(workload, running=not new_revision)
        newest = max((pod for pod in pods if pod.node), key=lambda pod: pod.start_time or "", default=None)
        sibling = newest or next(iter(self.pods_of(workload.ref).values()), None)
        revision = revision or (revision_of(sibling) if sibling and not new_revision else self._fresh("revision"))
        replica = replica_template_of(workload, self.cluster.objects, revision)
        if replica.replica_set:
            self.cluster.put(replica.replica_set)
        siblings = Siblings(self.snapshot, workload, pods)
        return siblings.applied_to(replica, self.cluster.objects, self.admission, self.history)

    def admit(self, template: PodTemplate, workload: ObjectRef) -> PodTemplate:
        admitted = with_exclusive_topology(self.admission.admit(template), workload)
        admitted = with_resource_tolerations(admitted, workload, self.snapshot, self.cluster, self.history)
        for notice in notices_of_gated_fields(template, workload, self.cluster.kubernetes):
            (self.history.leave_out if notice.unmodelled else self.history.warn)(notice.about, notice.message)
        for warning in self.admission.pod_warnings(admitted):
            self.history.warn(workload, warning)
        return self.altered(admitted, workload)

    def altered(self, template: PodTemplate, workload: ObjectRef) -> PodTemplate:
        if self.recommended and (size := self.size_for(workload)):
            template = size(template)
        return self.alterations[workload](template) if workload in self.alterations else template

    def size_for(self, workload: ObjectRef) -> Callable[[PodTemplate], PodTemplate] | None:
        return self.recommended.get(workload) or self.recommended.get(as_reported(workload))

    def claim_name(self, namespace: str, name: str) -> bool:
        """Reserve a pod name. Return False if it is taken."""
        return self._names.take(namespace, name)

    def create_replicas(self, workload: Workload, replica: ReplicaTemplate, count: int) -> list[Pod]:
        taken = self.cluster.objects.get(StatefulSet, workload.stem, workload.namespace)
        stem = f"{workload.stem}-{workload.kind.lower()}" if taken else workload.stem
        return self.create_series(workload.ref, stem, replica, count)

    def create_replica_set(self, owner: Workload) -> bool:
        """Count a Deployment's new ReplicaSet against the quotas. If they refuse it, `refused` says why."""
        replica_set = ReplicaSet(Metadata(f"{owner.stem}-new", namespace=owner.namespace))
        if refusal := self.quotas.charge_workload(replica_set):
            self.refuse(owner.ref, f'replicasets.apps "{replica_set.name}"', refusal)
        return refusal is None

    def was_on_its_node(self, pod: Pod) -> bool:
        """Return True if the snapshot has this pod on the node where it is now."""
        known = self.snapshot.catalog.entries.get(pod.ref)
        return isinstance(known, Pod) and known.node == pod.node

    def create_series(self, ref: ObjectRef, stem: str, replica: ReplicaTemplate, count: int) -> list[Pod]:
        """Create up to `count` pods from one admitted template, stopping at the first that is refused."""
        if self._is_barred(ref):
            return []
        template, namespace = replica.template, replica.template.namespace
        refusal = self._pod_refusal(template, ref)
        allowed, refusal = (0, refusal) if refusal else self.quotas.charge_pods(template, count)
        names = self._names.take_series(namespace, stem, allowed)
        pods = [Pod(name, template, replica.annotations, ref) for name in names]
        self.members.edit(ref).update(zip(names, pods, strict=True))
        for pod in pods if template.spec.volumes else ():
            self.prepare_volumes(pod)
        if refusal:
            self.refuse(ref, f'pods "{self._names.next_in_series(namespace, stem)}"', refusal)
        return pods

    def create(self, pod: Pod, *, admitted_before: bool = False) -> bool:
        """Store a pod whose template has been through `admit`. If it is refused, `refused` says why."""
        if self._is_barred(pod.workload):
            return False
        template = pod.template
        refusal = None if admitted_before else self._pod_refusal(template, pod.workload)
        refusal = refusal or self.quotas.charge_pod(template, enforce=not admitted_before)
        if refusal:
            self.refuse(pod.workload, f'pods "{pod.name}"', refusal)
            return False
        if template.spec.volumes:
            self.prepare_volumes(pod)
        self.members.edit(pod.workload)[pod.name] = pod
        return True

    def refuse(self, workload: ObjectRef, what: str, refusal: Refusal) -> None:
        self.refused[workload] = _forbidden(what, refusal)

    def bar(self, ref: ObjectRef, failure: Failure) -> None:
        """Record that a new object is not stored, so that no pod is created for it."""
        self._barred[ref] = failure
        self.history.refusals[ref] = failure.message

    def admit_claim(self, claim: PersistentVolumeClaim) -> Refusal | None:
        return self.admission.claim_refusal(claim) or self.quotas.charge_claim(claim)

    def create_claim(
        self, claim: PersistentVolumeClaim, workload: ObjectRef, *, replacing: bool = False
    ) -> Refusal | None:
        if not replacing and self.cluster.objects.get(PersistentVolumeClaim, claim.name, claim.namespace):
            return None
        claim = with_default_class(claim, self.cluster.objects)
        claim = replace(claim, metadata=replace(claim.metadata, uid=claim.metadata.uid or self._fresh("claim")))
        if not replacing and (refusal := self.admit_claim(claim)):
            return refusal
        objects, warning = bind_at_once(claim, self.cluster)
        for stored in objects:
            self.cluster.put(stored)
        if warning:
            self.history.warn(workload, warning)
        return None

    def delete(self, pod: Pod) -> None:
        if pod.node in self.cluster.nodes.position:
            self.cluster.remove_pod(pod)
        self.forget(pod)

    def unbind(self, outcome: Outcome) -> None:
        """Delete a pod that has just been placed, and give back the claims and reservations that it took."""
        self.take_back(outcome)
        self.forget(outcome.pod)

    def take_back(self, outcome: Outcome) -> None:
        """Undo a placement in the cluster. The caller replaces or deletes the stored pod."""
        node = self.cluster.nodes.position[outcome.pod.node]
        self.cluster.remove_pod(outcome.pod)
        for stored, replaced in reversed(outcome.stored):
            self.cluster.delete(stored)
            if replaced:
                self.cluster.put(replaced)
        for placeholder in outcome.released:
            self.cluster.add_pod(placeholder, node)
            self.members.edit(placeholder.workload)[placeholder.name] = placeholder
            self.used_up = {ref: pod for ref, pod in self.used_up.items() if pod is not placeholder}

    def forget(self, pod: Pod) -> None:
        """Delete a pod that is already off its node."""
        del self.members.edit(pod.workload)[pod.name]
        if self.suspended and pod.key in self.suspended:
            self.suspended.remove(pod.key)
        elif not pod.placeholder:
            self.quotas.release_pod(pod.template)
        if pod.template.spec.resource_claims:
            self.generated_claims.delete(pod, self.quotas)
        self.departures += bool(pod.node)
        if self.deleted is not None:
            self.deleted.append(pod)

    def suspend(self, pod: Pod) -> None:
        """Take a pending pod as not created yet, since its job is suspended."""
        if pod.key not in self.suspended:
            self.quotas.release_pod(pod.template)
            self.suspended.add(pod.key)
            self.refused.pop(pod.workload, None)
            self.departures += self.quotas.limit(pod.namespace)  # The pods that a quota refused are tried again.

    def resume(self, pod: Pod) -> bool:
        """Undo `suspend`. If a quota refuses the pod now, delete it and return False."""
        if pod.key in self.suspended and (refusal := self.quotas.charge_pod(pod.template)):
            self.refuse(pod.workload, f'pods "{pod.name}"', refusal)
            self.forget(pod)
            return False
        self.suspended.discard(pod.key)
        return True

    def adopt_orphans(self, workload: Workload, *, running: bool = True) -> None:
        """Let a workload that the snapshot lacks adopt its pods, which stay on their nodes."""
        membership = self.snapshot.membership
        owners = [pod.workload for pod in membership.orphans_of(workload, running=running)]
        for owner in dict.fromkeys([*owners, *membership.replica_sets_adopted_by(workload)]):
            # They are looked up anew, since settling may have placed them or made more.
            for pod in list(self.pods_of(owner).values()):
                if workload.selector.matches(pod.template.labels):
                    adopted = replace(pod, workload=workload.ref)
                    del self.members.edit(owner)[pod.name]
                    self.members.edit(workload.ref)[pod.name] = adopted
                    self._replace_on_node(pod, adopted)

    def rewrite(self, pod: Pod, template: PodTemplate) -> None:
        """Give a pod another template, leaving it where it is."""
        changed = replace(pod, template=template)
        self.swap(pod, changed)
        self._replace_on_node(pod, changed)

    def resize_refusal(self, old: Pod, new: Pod) -> Failure | None:
        """Return the failure if admission or a quota refuses the pod's new size."""
        before, after = old.template, new.template
        if before.requests == after.requests and pod_limits(before.spec) == pod_limits(after.spec):
            return None
        refusal = self.admission.refusal(after) or self.quotas.growth_refusal(before, after)
        return refusal and _forbidden(f'pods "{new.name}"', refusal)

    def swap(self, old: Pod, new: Pod) -> None:
        """Replace a stored pod with one of the same name. The caller updates the cluster."""
        if not self.suspended or old.key not in self.suspended:
            self.quotas.add_up(old.namespace)
            self.quotas.release_pod(old.template)
            self.quotas.charge_pod(new.template, enforce=False)
        self.members.edit(old.workload)[old.name] = new
        self.departures += bool(old.node)

    def _replace_on_node(self, old: Pod, new: Pod) -> None:
        if (node := self.cluster.nodes.position.get(old.node)) is not None:
            self.cluster.remove_pod(old)
            self.cluster.add_pod(new, node)

    def _store_workload(self, workload: Workload) -> None:
        traits = traits_of(workload.kind)
        # Where the dump has only its pods, the quota's status has counted it.
        is_new = traits.counted_by_quotas and not (
            pod_set_of(workload.ref)
            or self.cluster.objects.get(traits.view, workload.name, workload.namespace)
            or self.pods_of(workload.ref)
            or self.snapshot.membership.pods_named_after(workload.ref)
        )
        if is_new and (refusal := self.quotas.charge_workload(workload)):
            self.bar(workload.ref, _forbidden(f'{traits.resource} "{workload.name}"', refusal))
        else:
            self.cluster.put(workload)

    def _pod_refusal(self, template: PodTemplate, workload: ObjectRef) -> Refusal | None:
        refusal = self.admission.refusal(template)
        return refusal or self.pod_rules.refusal(workload, self.cluster, self.history.warn)

    def _is_barred(self, workload: ObjectRef) -> bool:
        if workload in self._barred:
            self.refused[workload] = self._barred[workload]
        return workload in self._barred

    def _pods_for_quotas(self) -> PodsIn:
        """Return `pods_in` bound weakly, so that a dropped fork is freed without waiting for the cycle collector."""
        return partial(ApiServer.pods_in, weakref.proxy(self))

    def _fresh(self, noun: str) -> str:
        self._serial += 1
        return f"{noun}{self._serial}"

    def prepare_volumes(self, pod: Pod) -> None:
        objects = self.cluster.objects
        for volume in pod.template.spec.volumes:
            if volume.ephemeral:
                claim = claim_from(volume.ephemeral.volume_claim_template, pod.namespace, f"{pod.name}-{volume.name}")
                replacing = objects.get(PersistentVolumeClaim, claim.name, claim.namespace) is not None
                if refusal := self.create_claim(claim, pod.workload, replacing=replacing):
                    self.history.warn(pod.workload, refusal.cause.detail)
            elif (source := volume.persistent_volume_claim) and not objects.has(PersistentVolumeClaim):
                message = f"It uses the PersistentVolumeClaim {source.claim_name}, and the snapshot has no claims."
                self.history.warn(pod.workload, f"{message} {how_to_fetch('pvc,pv,storageclasses,csinodes -A')}")


def _merged(item: ApiObject, objects: ObjectStore) -> ApiObject:
    """Return the object with the fields that others wrote on the stored one, as `kubectl apply` keeps them."""
    stored = objects.get(type(item), item.name, item.namespace)
    if isinstance(item, PersistentVolume) and isinstance(stored, PersistentVolume) and stored.spec.claim_ref:
        return replace(item, spec=replace(item.spec, claim_ref=stored.spec.claim_ref), status=stored.status)
    if stored and isinstance(item, Namespace | StorageClass):
        old, new = stored.metadata, item.metadata
        metadata = replace(old, labels=old.labels | new.labels, annotations=old.annotations | new.annotations)
        return replace(item, metadata=metadata)
    return item


def _forbidden(what: str, refusal: Refusal) -> Failure:
    lead = f"{what.replace('pods', 'Pod', 1)} is invalid" if refusal.is_invalid else f"{what} is forbidden"
    return Failure.before_filters(f"{lead}: {refusal.reason}", refusal.cause)
