"""The API server's part: creating and deleting pods and claims, under admission and quota."""

import copy
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace as replace_template
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from scheduling.framework.diagnosis import Failure, listed
from scheduling.object_store import ObjectStore
from scheduling.objects.base import ApiObject, Namespace
from scheduling.objects.pod import Pod, PodTemplate
from scheduling.objects.requests import pod_limits
from scheduling.objects.volumes import PersistentVolume, PersistentVolumeClaim, StorageClass
from scheduling.objects.workloads import Deployment, StatefulSet, Workload
from scheduling.plugins.registry import device_plugins
from simulator.controllers.admission import Admission, Refusal
from simulator.controllers.blueprint import Blueprint, blueprint_of, revision_of
from simulator.controllers.claims import bind_at_once, claim_from, with_default_class
from simulator.controllers.history import History
from simulator.controllers.pod_names import PodNames
from simulator.controllers.quota import RESOURCE_OF, PodsIn, Quotas
from simulator.controllers.sidecars import injection_switch, with_injected
from simulator.gaps import fetch

if TYPE_CHECKING:
    from simulator.snapshot import Snapshot

_STORAGE = (PersistentVolume, PersistentVolumeClaim, StorageClass)


class ApiServer:
    """One run's own copy of a snapshot."""

    def __init__(self, snapshot: "Snapshot") -> None:
        self.snapshot = snapshot
        self.cluster = snapshot.state.cluster.fork()
        self.members = snapshot.state.members.fork()
        self.history = History()
        self.admission = Admission(self.cluster.objects)
        self.quotas = Quotas(self.cluster.objects, self._pods_for_quotas())
        self.refused: dict[str, Failure] = {}
        """By workload, why its last pod was not created."""
        self.alterations: Mapping[str, Callable[[PodTemplate], PodTemplate]] = {}
        """By workload, a change to its new pods once they are admitted, as a webhook would make one."""
        self.used_up: dict[str, Pod] = {}
        """By workload, the stand-ins that have served their purpose. Forks share it, so replace it."""
        self.departures = 0
        """How many bound pods have been deleted."""
        self._names = PodNames(snapshot.catalog.entries)
        self._serial = 0
        self._barred: dict[str, Failure] = {}
        """The workloads that a quota on their kind kept out."""
        self._by_namespace: dict[str, list[str]] = {}
        self._indexed = 0
        """How many workloads `_by_namespace` has."""

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.cluster, twin.members, twin.history = self.cluster.fork(), self.members.fork(), self.history.fork()
        twin.admission = Admission(twin.cluster.objects)
        twin.quotas = self.quotas.fork(twin.cluster.objects, twin._pods_for_quotas())
        twin.refused, twin._names = self.refused.copy(), self._names.fork()
        twin._barred, twin._by_namespace, twin._indexed = self._barred.copy(), {}, 0
        return twin

    def pods_of(self, workload: str) -> dict[str, Pod]:
        """For reading only."""
        return self.members.read(workload)

    def bare_pod(self, namespace: str, name: str) -> Pod | None:
        """One of the snapshot's pods that belongs to no workload."""
        ref = f"Pod/{namespace}/{name}"
        return self.pods_of(ref).get(name) if ref in self.snapshot.state.members.shared else None

    def pods_in(self, namespace: str) -> Iterator[Pod]:
        members = self.members.shared  # Workloads join it at the end, and never leave.
        for workload in reversed(list(islice(reversed(members), len(members) - self._indexed))):
            self._by_namespace.setdefault(workload.split("/")[1], []).append(workload)
        self._indexed = len(members)
        workloads = self._by_namespace.get(namespace, ())
        return (pod for workload in workloads for pod in members[workload].values() if not pod.stand_in)

    def apply(self, objects: list[ApiObject]) -> None:
        """Store objects other than pods. A claim that exists keeps its volume."""
        claims = [each for each in objects if isinstance(each, PersistentVolumeClaim)]
        for each in objects:
            if not isinstance(each, PersistentVolumeClaim | Workload):
                self.cluster.put(_merged(each, self.cluster.objects))
        # Storage, and a plugin's own objects such as a node's devices, may help a pending pod as a departure does.
        self.departures += any(isinstance(each, _STORAGE) for each in objects)
        self.departures += any(isinstance(each, plugin.reads) for plugin in device_plugins() for each in objects)
        self.admission = Admission(self.cluster.objects)
        self.quotas = self.quotas.fork(self.cluster.objects, self._pods_for_quotas())
        for each in objects:
            if isinstance(each, Workload):
                self._store_workload(each)
        for claim in claims:
            if refusal := self.create_claim(claim, claim.ref):
                self.history.warn(claim.ref, refusal.cause.detail)

    def blueprint(self, workload: Workload, *, new_revision: bool) -> Blueprint:
        """How the workload's next pods look before admission, with any containers that its running pods were given."""
        running = [pod for pod in self._dumped_pods(workload) if pod.node]
        newest = max(running, key=lambda pod: pod.start_time or "", default=None)
        sibling = newest or next(iter(self.pods_of(workload.ref).values()), None)
        revision = revision_of(sibling) if sibling and not new_revision else self._fresh("revision")
        blueprint = blueprint_of(workload, self.cluster.objects, revision)
        if blueprint.replica_set:
            self.cluster.put(blueprint.replica_set)
        if newest is None:
            self._doubt_injection(workload.ref, blueprint)
            return blueprint
        declared = self.snapshot.owners.workloads.get(workload.ref, workload).spec.template.spec
        spec, injected = with_injected(blueprint.template.spec, declared, newest.template.spec)
        if injected:
            message = (
                f"Its running pods have containers that its template lacks ({listed(injected)}). New pods get them too."
            )
            self.history.warn(workload.ref, message)
        return blueprint._replace(template=replace_template(blueprint.template, spec=spec))

    def admit(self, template: PodTemplate, workload: str) -> PodTemplate:
        admitted = self.admission.admit(template)
        for doubt in self.admission.doubts(admitted):
            self.history.warn(workload, doubt)
        return self.altered(admitted, workload)

    def altered(self, template: PodTemplate, workload: str) -> PodTemplate:
        return self.alterations[workload](template) if workload in self.alterations else template

    def claim_name(self, namespace: str, name: str) -> bool:
        """Take a pod's name, if it is free."""
        return self._names.take(namespace, name)

    def create_replicas(self, workload: Workload, blueprint: Blueprint, count: int) -> list[Pod]:
        taken = self.cluster.objects.get(StatefulSet, workload.name, workload.namespace)
        stem = f"{workload.name}-{workload.kind.lower()}" if taken else workload.name
        return self.create_series(workload.ref, stem, blueprint, count)

    def create_series(self, ref: str, stem: str, blueprint: Blueprint, count: int) -> list[Pod]:
        """`create` for many pods of one admitted blueprint, up to the first that is refused."""
        if self._is_barred(ref):
            return []
        template, namespace = blueprint.template, blueprint.template.namespace
        refusal = self.admission.refusal(template)
        allowed, refusal = (0, refusal) if refusal else self.quotas.charge_pods(template, count)
        names = self._names.take_series(namespace, stem, allowed)
        pods = [Pod(name, template, blueprint.annotations, ref) for name in names]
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
        refusal = None if admitted_before else self.admission.refusal(template)
        refusal = refusal or self.quotas.charge_pod(template, enforce=not admitted_before)
        if refusal:
            self.refuse(pod.workload, f'pods "{pod.name}"', refusal)
            return False
        if template.spec.volumes:
            self.prepare_volumes(pod)
        self.members.edit(pod.workload)[pod.name] = pod
        return True

    def refuse(self, workload: str, what: str, refusal: Refusal) -> None:
        self.refused[workload] = _forbidden(what, refusal)

    def admit_claim(self, claim: PersistentVolumeClaim) -> Refusal | None:
        return self.admission.claim_refusal(claim) or self.quotas.charge_claim(claim)

    def create_claim(self, claim: PersistentVolumeClaim, workload: str, *, replacing: bool = False) -> Refusal | None:
        if not replacing and self.cluster.objects.get(PersistentVolumeClaim, claim.name, claim.namespace):
            return None
        claim = with_default_class(claim, self.cluster.objects)
        claim = replace(claim, metadata=replace(claim.metadata, uid=claim.metadata.uid or self._fresh("claim")))
        if not replacing and (refusal := self.admit_claim(claim)):
            return refusal
        objects, warning = bind_at_once(claim, self.cluster)
        for each in objects:
            self.cluster.put(each)
        if warning:
            self.history.warn(workload, warning)
        return None

    def delete(self, pod: Pod) -> None:
        if pod.node in self.cluster.nodes.position:
            self.cluster.remove_pod(pod)
        self.forget(pod)

    def forget(self, pod: Pod) -> None:
        """Delete a pod that is already off its node."""
        del self.members.edit(pod.workload)[pod.name]
        if not pod.stand_in:
            self.quotas.release_pod(pod.template)
        self.departures += bool(pod.node)

    def reassign(self, pod: Pod, workload: str) -> None:
        """Hand a pod to another workload, leaving it where it is."""
        moved = replace(pod, workload=workload)
        del self.members.edit(pod.workload)[pod.name]
        self.members.edit(workload)[pod.name] = moved
        if (node := self.cluster.nodes.position.get(pod.node)) is not None:
            self.cluster.remove_pod(pod)
            self.cluster.add_pod(moved, node)

    def rewrite(self, pod: Pod, template: PodTemplate) -> None:
        """Give a pod another template, leaving it where it is."""
        changed = replace(pod, template=template)
        self.swap(pod, changed)
        if (node := self.cluster.nodes.position.get(pod.node)) is not None:
            self.cluster.remove_pod(pod)
            self.cluster.add_pod(changed, node)

    def resize_refusal(self, old: Pod, new: Pod) -> Failure | None:
        """Why a pod may not be given a new size."""
        before, after = old.template, new.template
        if before.requests == after.requests and pod_limits(before.spec) == pod_limits(after.spec):
            return None
        refusal = self.admission.refusal(after) or self.quotas.growth_refusal(before, after)
        return refusal and _forbidden(f'pods "{new.name}"', refusal)

    def swap(self, old: Pod, new: Pod) -> None:
        """Store a pod in place of its namesake. The caller sees to the cluster."""
        self.quotas.add_up(old.namespace)
        self.quotas.release_pod(old.template)
        self.quotas.charge_pod(new.template, enforce=False)
        self.members.edit(old.workload)[old.name] = new
        self.departures += bool(old.node)

    def successor(self, pod: Pod) -> Pod | None:
        """The pod that its controller makes in its place. It keeps the name, so that a report can follow it."""
        kind = pod.workload.partition("/")[0]
        if kind == "Pod" or pod.stand_in or (pod.terminating and kind not in ("StatefulSet", "DaemonSet")):
            return None
        workload = self.snapshot.owners.workloads.get(pod.workload)
        fresh = without_allocations(pod)
        if workload and fresh.annotations:
            fresh = _unamended(fresh, workload.spec.template.metadata.annotations)
        if workload and (pinned := workload.spec.template.spec.node_name):
            fresh = replace(fresh, template=fresh.template.with_spec(node_name=pinned))
        tied = kind == "StatefulSet" and any(plugin.local_data(pod) for plugin in device_plugins())
        return replace(fresh, only_node=pod.node) if tied or kind == "DaemonSet" else fresh

    def _dumped_pods(self, workload: Workload) -> Iterable[Pod]:
        """As the snapshot has them, since a rollout may delete them all before it makes its first pod."""
        snapshot = self.snapshot
        members = snapshot.state.members
        if not isinstance(workload, Deployment) or workload.ref in snapshot.owners.workloads:
            return members.read(workload.ref).values()
        refs = snapshot.replica_sets_by_stem.get((workload.namespace, workload.name), ())
        pods = (pod for ref in (workload.ref, *refs) for pod in members.read(ref).values())
        return (pod for pod in pods if workload.selector.matches(pod.template.labels))

    def _store_workload(self, workload: Workload) -> None:
        kind, name, namespace = type(workload), workload.name, workload.namespace
        # Where the dump has only its pods, the quota's status has counted it.
        runs = self.pods_of(workload.ref) or (namespace, name) in self.snapshot.replica_sets_by_stem
        is_new = kind in RESOURCE_OF and not runs and not self.cluster.objects.get(kind, name, namespace)
        if is_new and (refusal := self.quotas.charge_workload(workload)):
            self._barred[workload.ref] = _forbidden(f'{RESOURCE_OF[kind]} "{name}"', refusal)
        else:
            self.cluster.put(workload)

    def _is_barred(self, workload: str) -> bool:
        if workload in self._barred:
            self.refused[workload] = self._barred[workload]
        return workload in self._barred

    def _pods_for_quotas(self) -> PodsIn:
        """Weakly, so that a fork is freed as soon as it is dropped, without waiting for the cycle collector."""
        return partial(ApiServer.pods_in, weakref.proxy(self))

    def _fresh(self, noun: str) -> str:
        self._serial += 1
        return f"{noun}{self._serial}"

    def _doubt_injection(self, workload: str, blueprint: Blueprint) -> None:
        template = blueprint.template
        if switch := injection_switch(
            self.cluster.objects, template.namespace, {**blueprint.annotations, **template.labels}
        ):
            message = (
                f"Sidecar injection is on in the namespace {template.namespace} ({switch}), and there is no "
                "running pod to learn the sidecar's size from. Its pods will be larger than counted here."
            )
            self.history.warn(workload, message)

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
                self.history.warn(pod.workload, f"{message} {fetch('pvc,pv,storageclasses,csinodes -A')}")


def _merged(item: ApiObject, objects: ObjectStore) -> ApiObject:
    """As `kubectl apply` does, keep what others wrote on the stored object."""
    stored = objects.get(type(item), item.name, item.namespace)
    if isinstance(item, PersistentVolume) and isinstance(stored, PersistentVolume) and stored.spec.claim_ref:
        return replace(item, spec=replace(item.spec, claim_ref=stored.spec.claim_ref), status=stored.status)
    if stored and isinstance(item, Namespace | StorageClass):
        old, new = stored.metadata, item.metadata
        metadata = replace(old, labels=old.labels | new.labels, annotations=old.annotations | new.annotations)
        return replace(item, metadata=metadata)
    return item


def _forbidden(what: str, refusal: Refusal) -> Failure:
    return Failure.before_filters(f"{what} is forbidden: {refusal.reason}", refusal.cause)


def _unamended(pod: Pod, written: Mapping[str, str]) -> Pod:
    amended = {key for plugin in device_plugins() for key in plugin.amends}
    if amended.isdisjoint(pod.annotations):
        return pod
    kept = {key: value for key, value in pod.annotations.items() if key not in amended}
    return replace(pod, annotations=kept | {key: value for key, value in written.items() if key in amended})


def without_allocations(pod: Pod) -> Pod:
    """The pod as it was before it was bound."""
    written = {key for plugin in device_plugins() for key in plugin.writes}
    template = pod.template
    if template.resizing or not written.isdisjoint(template.labels):
        labels = {key: value for key, value in template.labels.items() if key not in written}
        template = replace_template(template, labels=labels, resizing={})
    annotations = {key: value for key, value in pod.annotations.items() if key not in written}
    return Pod(pod.name, template, annotations, pod.workload)
