"""Makes copies of the apps. Copies keep all labels but a group's own, so the pods' rules hold between them too."""

from collections.abc import Iterator, Set
from itertools import count

import numpy as np
from msgspec.structs import replace

from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.pod_sets import pod_set_of, stem_of
from kubefit.scheduling.objects.volumes import (
    BIND_COMPLETED,
    SELECTED_NODE,
    ClaimSource,
    PersistentVolumeClaim,
    Phase,
    Volume,
)
from kubefit.scheduling.objects.workloads import Workload
from kubefit.simulator import devices
from kubefit.simulator.admission.exclusive_topology import exclusive_key, for_copy
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.controllers import controller_for, live_replicas
from kubefit.simulator.controllers.controller import ReconcileMode
from kubefit.simulator.controllers.daemon_set import daemon_nodes
from kubefit.simulator.controllers.stateful_set import StatefulSetController
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.replica_template import ReplicaTemplate
from kubefit.simulator.simulation.application import Application


class Claims:
    """The PersistentVolumeClaims among the apps. Each copy gets its own, but shares those only the cluster has."""

    def __init__(self, server: ApiServer, apps: Application) -> None:
        self._server = server
        self._written = {(claim.namespace, claim.name): claim for claim in apps.catalog.all(PersistentVolumeClaim)}

    def used_by(self, replica: ReplicaTemplate) -> bool:
        return any(self._claim_of(volume, replica) for volume in replica.template.spec.volumes)

    def for_copy(self, replica: ReplicaTemplate, copy: int, workload: ObjectRef) -> ReplicaTemplate | None:
        """Create the copy's claims and return a template that uses them, or None if a quota refuses a claim."""
        volumes = []
        for volume in replica.template.spec.volumes:
            if written := self._claim_of(volume, replica):
                is_new = self._server.snapshot.objects.get(type(written), written.name, written.namespace) is None
                claim = written if copy == 0 and is_new else _unbound(written, f"{written.name}-copy-{copy}")
                if refusal := self._server.create_claim(claim, workload):
                    self._server.refuse(workload, f'persistentvolumeclaims "{claim.name}"', refusal)
                    return None
                volume = replace(volume, persistent_volume_claim=ClaimSource(claim.name))
            volumes.append(volume)
        return replica._replace(template=replica.template.with_spec(volumes=tuple(volumes)))

    def _claim_of(self, volume: Volume, replica: ReplicaTemplate) -> PersistentVolumeClaim | None:
        source = volume.persistent_volume_claim
        return self._written.get((replica.template.namespace, source.claim_name)) if source else None


class Original:
    """A workload or a bare pod among the apps, from which copies are made."""

    def __init__(
        self, server: ApiServer, claims: Claims, given: Workload | Pod, compared: Set[str], *, admitted: bool = False
    ) -> None:
        """`compared` has the labels by which the rules of the apps tell one group of pods from another."""
        self._server, self._claims = server, claims
        self._ordinals: StatefulSetController | None = None
        if isinstance(given, Pod):
            self.ref, self._nodes = given.ref, [""]
            fresh = devices.without_allocations(given)
            template = fresh.template.with_spec(node_name=given.node) if given.node and not admitted else fresh.template
            self.replica = ReplicaTemplate(server.admit(template, self.ref), fresh.annotations)
        else:
            controller = controller_for(server, given, ReconcileMode.FILL)
            self.ref, self.replica = given.ref, controller.replica
            self._ordinals = controller if isinstance(controller, StatefulSetController) else None
            self._nodes = self._nodes_of(given)
        self.size = len(self._nodes)
        """The number of its pods in one copy."""
        self._stem = stem_of(given.ref)
        # A pod set's first ordinal may mean something, as a LeaderWorkerSet's leader is worker 0.
        first = given.spec.ordinals.start if isinstance(given, Workload) and pod_set_of(given.ref) else 0
        self._names: Iterator[str] = (
            name for number in count(first) if server.claim_name(given.namespace, name := f"{self._stem}-{number}")
        )
        self._has_own_claims = claims.used_by(self.replica)
        pod_set, labels = pod_set_of(given.ref), self.replica.template.labels
        self._group = {key: labels[key] for key in pod_set.group_labels & compared & labels.keys()} if pod_set else {}
        """The labels that get a new value in each copy, whose groups are not those of another copy."""

    @property
    def pods_are_alike(self) -> bool:
        """Return whether the pods are interchangeable: not tied to a node or a group, and without volumes."""
        has_volumes = self.replica.template.spec.volumes or self.replica.claim_templates
        return not (any(self._nodes) or has_volumes or self._group or exclusive_key(self.ref))

    def create(self, copies: range) -> list[Pod]:
        """Create and return the pods of these copies, up to the first that is refused."""
        if self.pods_are_alike and not self._ordinals:
            return self._server.create_series(self.ref, self._stem, self.replica, len(copies) * self.size)
        pods: list[Pod] = []
        for copy in copies:
            replica = self._claims.for_copy(self.replica, copy, self.ref) if self._has_own_claims else self.replica
            replica = replica and replica._replace(template=self._in_own_group(replica.template, copy))
            for only_node in self._nodes:
                pod = self._create(replica, only_node) if replica else None
                if pod is None:
                    return pods
                pods.append(pod)
        return pods

    def _in_own_group(self, template: PodTemplate, copy: int) -> PodTemplate:
        template = for_copy(template, self.ref, copy)
        labels = {key: f"{value}-{copy}" for key, value in self._group.items()}
        return template.with_labels(labels) if labels else template

    def _create(self, replica: ReplicaTemplate, only_node: str) -> Pod | None:
        name = next(self._names)
        if self._ordinals:
            self._ordinals.replica = replica
            return self._ordinals.create(int(name.rpartition("-")[2]))
        pod = replica.pod(name, self.ref, only_node)
        return pod if self._server.create(pod) else None

    def _nodes_of(self, workload: Workload) -> list[str]:
        """Return, for each pod of a copy, the node that it must go to, or "" for any."""
        cluster = self._server.cluster
        if traits_of(workload.kind).one_per_node:
            suitable = daemon_nodes(self.replica.template, cluster.nodes) & cluster.present
            return [cluster.nodes.names[node] for node in np.flatnonzero(suitable).tolist()]
        stated = workload.spec.replicas is not None or not traits_of(workload.kind).scalable
        return [""] * (workload.replicas if stated else live_replicas(self._server, workload))


def _unbound(claim: PersistentVolumeClaim, name: str) -> PersistentVolumeClaim:
    written = claim.metadata
    annotations = {
        key: value for key, value in written.annotations.items() if key not in (BIND_COMPLETED, SELECTED_NODE)
    }
    metadata = replace(written, name=name, uid="", annotations=annotations)
    return PersistentVolumeClaim(metadata, replace(claim.spec, volume_name=""), Phase())
