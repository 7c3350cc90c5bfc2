"""StatefulSets: pods with ordinals and claims of their own, made in order and replaced from the last."""

from dataclasses import replace as replace_template
from itertools import count

from msgspec.structs import replace

from scheduling.framework import Cause
from scheduling.framework.diagnosis import Failure
from scheduling.objects.pod import POD_INDEX_LABEL, POD_NAME_LABEL, Pod
from scheduling.objects.volumes import ClaimSource, PersistentVolumeClaim, Volume
from scheduling.objects.workloads import Workload
from simulator.admission.claims import claim_from
from simulator.api_server import ApiServer
from simulator.controllers.controller import ReconcileMode, WorkloadController
from simulator.replica_template import with_device_claims


class StatefulSetController(WorkloadController):
    """The controller that creates a StatefulSet's pods and claims by ordinal, and updates from the highest down."""

    waits_for_terminating = True

    def __init__(self, server: ApiServer, workload: Workload, mode: ReconcileMode) -> None:
        super().__init__(server, workload, mode)
        spec = workload.spec
        self._wanted = range(spec.ordinals.start, spec.ordinals.start + self.desired)
        self._ordered = spec.pod_management_policy == "OrderedReady"
        self._names = self._existing_names()
        self._had_pod = set(self._names)
        self._next = self._wanted.start
        """All lower ordinals have a pod."""
        self._replaced: str | None = None
        strategy = spec.update_strategy
        kept = (
            self._wanted.stop if strategy.type == "OnDelete" else self._wanted.start + strategy.rolling_update.partition
        )
        self._to_replace = [n for n in sorted(self._names) if n >= kept and self._names[n] in self.outdated]
        self.mention_kept(
            sum(n < kept and n in self._wanted and name in self.outdated for n, name in self._names.items()),
            "OnDelete" if strategy.type == "OnDelete" else "its partition",
        )
        self.outdated = dict.fromkeys(self._names[ordinal] for ordinal in self._to_replace)
        if self._ordered and any(map(self.is_waiting, self.outdated)):
            message = "A pod with no node holds up its rollout until it is deleted by hand. The answer assumes that."
            server.history.warn(self.ref, message)

    def counted(self) -> list[Pod]:
        return [pod for pod in self.server.pods_of(self.ref).values() if pod.name not in self.outdated]

    def reconcile(self) -> list[Pod]:
        if self.mode is not ReconcileMode.FILL and self._next == self._wanted.start:
            for ordinal, name in list(self._names.items()):
                # An old pod with no node would hold up all that follow it, so it is replaced first.
                if ordinal not in self._wanted or (name in self.outdated and self.is_waiting(name)):
                    self.delete(self._names.pop(ordinal))
        created = self._grow()
        return created if created or self._next in self._wanted else self._replace_one()

    def _grow(self) -> list[Pod]:
        created = []
        while self._next in self._wanted:
            if self._ordered and self.is_waiting(self._names.get(self._next - 1, "")):
                break
            if self._next not in self._names:
                if not (pod := self.create(self._next)):
                    break
                created.append(pod)
            self._next += 1
        self.note_peak()
        return created

    def _replace_one(self) -> list[Pod]:
        while self._to_replace and self._names.get(self._to_replace[-1]) not in self.outdated:
            self._to_replace.pop()
        if not self._to_replace or self.is_waiting(self._replaced or self._names[self._wanted[-1]]):
            return []
        ordinal = self._to_replace.pop()
        self.delete(self._names.pop(ordinal))
        pod = self.create(ordinal)
        if pod is None:
            self._next = ordinal
            return []
        self._replaced = pod.name
        return [pod]

    def create(self, ordinal: int) -> Pod | None:
        replica, name = self.replica, f"{self.workload.name}-{ordinal}"
        namespace, objects = self.workload.namespace, self.server.cluster.objects
        if self.server.bare_pod(namespace, name):
            cause = Cause(f"finds the name {name} taken", f"A pod {name} exists, and is not one of its own.")
            self.server.refused[self.ref] = Failure.before_filters(f'pods "{name}" already exists', cause)
            return None
        claims = {source.metadata.name: f"{source.metadata.name}-{name}" for source in replica.claim_templates}
        wanted = (claim_from(source, namespace, claims[source.metadata.name]) for source in replica.claim_templates)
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
        labels = replica.template.labels | identity
        template = replace_template(replica.template, labels=labels, spec=replace(spec, volumes=volumes))
        pod = replica._replace(template=template).pod(name, self.ref)
        if not self.server.create(pod):
            return None
        self.server.claim_name(pod.namespace, name)
        self._names[ordinal] = name
        return pod

    def _existing_names(self) -> dict[int, str]:
        """Return the pods' names by ordinal. A hand-written pod with another name takes the lowest free ordinal."""
        names: dict[int, str] = {}
        others = []
        for name in self.server.pods_of(self.ref):
            stem, _, suffix = name.rpartition("-")
            if stem == self.workload.name and suffix.isdecimal() and int(suffix) not in names:
                names[int(suffix)] = name
            else:
                others.append(name)
        free = (ordinal for ordinal in count(self._wanted.start) if ordinal not in names)
        return names | {next(free): name for name in others}
