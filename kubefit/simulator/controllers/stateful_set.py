"""StatefulSets: pods with ordinals and claims of their own, made in order and replaced from the last."""

from dataclasses import replace as replace_template
from functools import cached_property
from itertools import count

from msgspec.structs import replace

from kubefit.scheduling.framework import Cause
from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.objects.pod import POD_INDEX_LABEL, POD_NAME_LABEL, Pod
from kubefit.scheduling.objects.pod_sets import pod_set_of
from kubefit.scheduling.objects.volumes import ClaimSource, PersistentVolumeClaim, Volume
from kubefit.scheduling.objects.workloads import Workload, scaled
from kubefit.simulator.admission.claims import claim_from
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.api_server.updates import Update
from kubefit.simulator.controllers.controller import ReconcileMode, WorkloadController
from kubefit.simulator.replica_template import ReplicaTemplate, revision_of, with_device_claims
from kubefit.simulator.snapshot.ownership import ordinal_in


class StatefulSetController(WorkloadController):
    """The controller that creates a StatefulSet's pods and claims by ordinal, and updates from the highest down."""

    waits_for_terminating = True

    def __init__(self, server: ApiServer, workload: Workload, mode: ReconcileMode, update: Update) -> None:
        super().__init__(server, workload, mode, update)
        spec = workload.spec
        self._wanted = range(spec.ordinals.start, spec.ordinals.start + self.desired)
        self._ordered = spec.pod_management_policy == "OrderedReady"
        self._names = self._existing_names()
        pods = server.pods_of(self.ref) if pod_set_of(self.ref) else {}
        self._predecessors = {ordinal: pods[name] for ordinal, name in self._names.items() if name in pods}
        """Operators name pods and claims in their own ways, so a pod set's pod comes back with those that it had."""
        self._had_pod = set(self._names)
        self._condemned = {self._names.pop(n) for n in list(self._names) if n not in self._wanted}
        """The pods whose ordinals are outside the wanted ones."""
        self._next = self._wanted.start
        """All lower ordinals have a pod, which is available if the pods are ordered."""
        self._to_update = self._wanted.stop - 1
        """All higher ordinals have an available pod of the new revision."""
        strategy = spec.update_strategy
        self._on_delete = strategy.type == "OnDelete"
        self._partition = self._wanted.start + (0 if self._on_delete else strategy.rolling_update.partition)
        self._max_unavailable = self._most_unavailable()
        self._replaced: list[str] = []
        """The pods that may be unavailable, while several are replaced at once."""
        self._last_replaced = self._wanted.stop
        """No higher ordinal lacks a pod."""
        kept = {name for n, name in self._names.items() if self._on_delete or n < self._partition}
        self.keep_old(kept & set(self.outdated), "Under OnDelete" if self._on_delete else "Under its partition")
        for ordinal, name in list(self._names.items()):
            if name in self.outdated and server.pods_of(self.ref)[name].terminating:
                self.delete(self._names.pop(ordinal))
        if self._ordered and any(not server.pods_of(self.ref)[name].node for name in self.outdated):
            server.history.warn(self.ref, "An old pod with no node holds up its rollout until it is deleted by hand.")

    def _most_unavailable(self) -> int:
        stated = self.workload.spec.update_strategy.rolling_update.max_unavailable
        most = max(1, scaled(stated or 1, self.desired, round_up=False))
        if self.server.cluster.kubernetes.has("MaxUnavailableStatefulSet"):
            return most
        if most > 1 and self.outdated:
            message = "Its maxUnavailable has no effect, since the gate MaxUnavailableStatefulSet is off."
            self.server.history.warn(self.ref, message)
        return 1

    def counted(self) -> list[Pod]:
        pods = self.server.pods_of(self.ref).values()
        return [pod for pod in pods if pod.name not in self.outdated and pod.name not in self._condemned]

    def reconcile(self) -> list[Pod]:
        if self.turns and self.turns.holds(self.ref):
            return []
        if self.workload.spec.update_strategy.type == "Recreate" or (self.turns and self.ref in self.turns.by_group):
            for ordinal in [ordinal for ordinal, name in self._names.items() if name in self.outdated]:
                self.delete(self._names.pop(ordinal))
        if not self._ordered:
            self._delete_condemned()
        created = self._grow()
        if self._next in self._wanted:
            if self._condemned and self.mode is not ReconcileMode.FILL:
                self.peak = self.peak or len(self.server.pods_of(self.ref))
            return created
        self._delete_condemned()
        return created + (self._replace_one() if self._max_unavailable == 1 else self._replace_several())

    def _grow(self) -> list[Pod]:
        created = []
        while self._next in self._wanted:
            if self._next not in self._names:
                if not (pod := self.create(self._next)):
                    break
                created.append(pod)
            if self._ordered and not self._has_started(self._names[self._next]):
                break
            self._next = self._next + 1 if self._next < self._last_replaced else self._wanted.stop
        self.record_peak()
        return created

    def _has_started(self, name: str) -> bool:
        if self.mode is not ReconcileMode.FILL:
            return self.is_available(name)
        # While the cluster settles, a pod that is not ready may only be starting, and those after it need their room.
        pod = self.server.pods_of(self.ref).get(name)
        return pod is not None and bool(pod.node)

    def _delete_condemned(self) -> None:
        while self._condemned and self.mode is not ReconcileMode.FILL:
            self.delete(self._condemned.pop())

    def _replace_one(self) -> list[Pod]:
        while self.outdated and self._to_update >= self._partition:
            name = self._names[self._to_update]
            if name in self.outdated:
                self.delete(self._names.pop(self._to_update))
                if pod := self.create(self._to_update):
                    return [pod]
                self._next = self._to_update
            if not self.is_available(name):
                break
            self._to_update -= 1
        return []

    def _replace_several(self) -> list[Pod]:
        """Delete old pods from the highest down until `maxUnavailable` are unavailable, and make them again."""
        if self._to_update == self._wanted.stop - 1:
            self._replaced = list(self._names.values())
        self._replaced = [name for name in self._replaced if not self.is_available(name)]
        allowed = self._max_unavailable - len(self._replaced)
        self._last_replaced = self._to_update
        while allowed > 0 and self.outdated and self._to_update >= self._partition:
            if (name := self._names[self._to_update]) in self.outdated:
                self.delete(self._names.pop(self._to_update))
                self._replaced += () if name in self._replaced else (self._name_of(self._to_update),)
                self._next, allowed = self._to_update, allowed - 1
            self._to_update -= 1
        return self._grow()

    @cached_property
    def _replica_below_partition(self) -> ReplicaTemplate:
        """Return the template of the revision that the rollout started from."""
        pods = self.server.pods_of(self.ref)
        lowest = pods.get(self._names[min(self._names)]) if self._names else None
        revision = self.workload.status.current_revision or (lowest and revision_of(lowest))
        is_current = self.mode is ReconcileMode.ROLL and not self.update.is_new_revision
        if is_current and revision == self.update.revision:
            return self.replica
        return self.old_replica(revision or None) or self.replica

    def create(self, ordinal: int) -> Pod | None:
        replica = (
            self._replica_below_partition
            if self._wanted.start <= ordinal < self._partition and self.mode is not ReconcileMode.FILL
            else self.replica
        )
        name = self._name_of(ordinal)
        namespace, objects = self.workload.namespace, self.server.cluster.objects
        if self.server.bare_pod(namespace, name):
            cause = Cause(f"finds the name {name} taken", f"A pod {name} exists, and is not one of its own.")
            self.server.refused[self.ref] = Failure.before_filters(f'pods "{name}" already exists', cause)
            return None
        claims = {source.metadata.name: f"{source.metadata.name}-{name}" for source in replica.claim_templates}
        if (predecessor := self._predecessors.get(ordinal)) and claims:
            claims = _claims_of(predecessor, replica) or claims
        sources = {source.metadata.name: source for source in replica.claim_templates if source.metadata.name in claims}
        wanted = (claim_from(source, namespace, claims[volume]) for volume, source in sources.items())
        new = [claim for claim in wanted if not objects.get(PersistentVolumeClaim, claim.name, namespace)]
        absorbed, replica = with_device_claims(replica, new, objects)
        for claim in new:
            if claim.name not in absorbed:
                refusal = self.server.create_claim(claim, self.ref)
            else:
                refusal = None if ordinal in self._had_pod else self.server.admit_claim(claim)
            if refusal:
                self.server.refuse(self.ref, f'persistentvolumeclaims "{claim.name}"', refusal)
                return None
        self._had_pod.add(ordinal)
        spec = replica.template.spec
        own = tuple(
            Volume(name=volume, persistent_volume_claim=ClaimSource(claim))
            for volume, claim in claims.items()
            if claim not in absorbed
        )
        volumes = own + tuple(volume for volume in spec.volumes if volume.name not in claims)
        identity = {POD_NAME_LABEL: name, POD_INDEX_LABEL: str(ordinal)}
        if (pod_set := pod_set_of(self.ref)) and pod_set.ordinal_label:
            identity[pod_set.ordinal_label] = str(ordinal)
        labels = replica.template.labels | identity
        template = replace_template(replica.template, labels=labels, spec=replace(spec, volumes=volumes))
        pod = replica._replace(template=template).pod(name, self.ref)
        if not self.server.create(pod):
            return None
        self.server.claim_name(pod.namespace, name)
        self._names[ordinal] = name
        return pod

    def _name_of(self, ordinal: int) -> str:
        predecessor = self._predecessors.get(ordinal)
        return predecessor.name if predecessor else f"{self.workload.stem}-{ordinal}"

    def _existing_names(self) -> dict[int, str]:
        """Return the pods' names by ordinal. A hand-written pod with another name takes the lowest free ordinal."""
        names: dict[int, str] = {}
        others = []
        # An operator that makes the pods itself may skip numbers.
        has_gaps = (pod_set := pod_set_of(self.ref)) and not pod_set.is_child
        for name in self.server.pods_of(self.ref):
            ordinal = ordinal_in(name, self.workload.stem)
            if ordinal is not None and ordinal not in names and (not has_gaps or ordinal in self._wanted):
                names[ordinal] = name
            else:
                others.append(name)
        if has_gaps:
            others.sort(key=lambda name: (len(name), name))
        free = (ordinal for ordinal in count(self._wanted.start) if ordinal not in names)
        return names | {next(free): name for name in others}


def _claims_of(pod: Pod, replica: ReplicaTemplate) -> dict[str, str]:
    """Return by volume the claims that a pod has beyond those that its template shares among all."""
    shared = {volume.name for volume in replica.template.spec.volumes}
    volumes = (volume for volume in pod.template.spec.volumes if volume.name not in shared)
    return {own.name: own.persistent_volume_claim.claim_name for own in volumes if own.persistent_volume_claim}
