"""A cluster as it is: read once, never changed, and shared by every question about it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.copy_on_write import CopyOnWrite
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.base import ApiObject, ObjectRef
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.volumes import PersistentVolumeClaim
from kubefit.scheduling.objects.workloads import Workload
from kubefit.scheduling.versions import KubernetesVersion
from kubefit.simulator import devices
from kubefit.simulator.admission import Admission
from kubefit.simulator.admission.claims import with_default_class
from kubefit.simulator.admission.gated_fields import IGNORED_TOLERATIONS, ignores_tolerations, without_gated_fields
from kubefit.simulator.caching import cached_property
from kubefit.simulator.catalog import Catalog
from kubefit.simulator.catalog.objects import api_group
from kubefit.simulator.gc_tuning import rare_collections
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.kueue.managed import as_queued, has_queues
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.operators.expansion import Expansion
from kubefit.simulator.operators.registry import Kinds, configured
from kubefit.simulator.replica_template import sample_pod
from kubefit.simulator.snapshot.completeness import completeness_warnings
from kubefit.simulator.snapshot.custom import CustomId, Operated, operated_in
from kubefit.simulator.snapshot.extended_resources import tolerates_extended_resources
from kubefit.simulator.snapshot.operator_parts import parts_in
from kubefit.simulator.snapshot.ownership import Membership, Owners
from kubefit.simulator.snapshot.version import (
    StatedVersion,
    gates_in_use,
    held_nominations,
    newer_values_in,
    release_of,
    version_in,
)

Members = CopyOnWrite[ObjectRef, dict[str, Pod]]
"""By workload, its pods by name, bound or not."""


class State(NamedTuple):
    """A snapshot's cluster, with its pods by workload and its pending pods."""

    cluster: Cluster
    members: Members
    pending: list[Pod]
    with_ignored_tolerations: list[ObjectRef]
    """The workloads whose pods lost a `Gt` or `Lt` toleration."""


class Snapshot:
    """The objects of a cluster at one moment, with what is derived from them for every question to share."""

    def __init__(
        self,
        catalog: Catalog,
        kubernetes: KubernetesVersion | None = None,
        kinds: Kinds | None = None,
        assumed: Sequence[Expansion] = (),
    ) -> None:
        self.assumed = {expansion.owner.id: expansion for expansion in assumed}
        """The custom objects of which it has only pods or workloads, as a request's apps describe them."""
        self.catalog, self._chosen_version, self.kinds = catalog, kubernetes, kinds or configured()
        self.current_revisions: dict[ObjectRef, str | None] = {}
        """By workload, the revision that has its template, as far as updates have had to find that out."""
        self._other_version: Snapshot | None = None
        self._plugin_notices: dict[frozenset[str], list[Notice]] = {}

    @classmethod
    @rare_collections()
    def read(cls, manifests: Iterable[Manifest], *, scrubbed: bool = False) -> "Snapshot":
        return cls(Catalog.read(manifests, scrubbed=scrubbed, is_snapshot=True))

    def overlaid(self, manifests: list[Manifest]) -> "Snapshot":
        if not manifests:
            return self
        return Snapshot(self.catalog | Catalog.read(manifests, is_snapshot=True), kinds=self.kinds)

    def with_nodes(self, added: Catalog) -> "Snapshot":
        """Return this snapshot with simulated nodes. Where they cannot change who owns a pod, it shares that index."""
        both = Snapshot(self.catalog | added, kinds=self.kinds)
        pods = [*added.all(Pod)]
        if not (
            added.custom
            or added.admitted
            or any(added.all(Workload))
            or any(pod.ref in self.catalog.entries for pod in pods)
            or (self.catalog.custom and any(owner.kind != "Node" for pod in pods for owner in pod.template.owners))
        ):
            both._operated = self._operated
        return both

    def described_by(self, kinds: Kinds) -> "Snapshot":
        """Return the same objects under these descriptions. That is this snapshot, unless it has any of their kinds."""
        names = {name for name in kinds.own | self.kinds.own if kinds.named(name) != self.kinds.named(name)}
        groups = {name.partition(".")[2] for name in names}
        manifests = self.catalog.other_manifests.values() if names else ()
        if any(api_group(manifest) in groups for manifest in manifests):
            return Snapshot(self.catalog, self._chosen_version, kinds)
        return self

    def assuming(self, given: Iterable[Expansion]) -> "Snapshot":
        """Return a snapshot that also has those of these objects of which this one has only the parts."""
        absent = [expansion for expansion in given if expansion.owner.id not in self.custom]
        plain = Owners(self.catalog.all(Workload), self.catalog.admitted) if absent and self.custom else self.owners
        found = [parts.expansion for parts in parts_in(self.catalog, plain, absent) if parts.children or parts.pods]
        return Snapshot(self.catalog, self._chosen_version, self.kinds, found) if found else self

    @cached_property
    def stated_version(self) -> StatedVersion | None:
        return version_in(self.catalog)

    @cached_property
    def kubernetes(self) -> KubernetesVersion:
        """Return the version that the state is built for. Unless one was chosen, it is the snapshot's own."""
        return self._chosen_version or KubernetesVersion.of(release_of(self.stated_version))

    def under(self, kubernetes: KubernetesVersion) -> "Snapshot":
        """Return the same objects as this version sees them. Only the last such copy is kept, to bound memory."""
        if kubernetes == self.kubernetes:
            return self
        other = self._other_version
        if other is None or other.kubernetes != kubernetes:
            other = self._other_version = Snapshot(self.catalog, kubernetes, self.kinds)
        return other

    @property
    def counts(self) -> dict[str, int]:
        return dict(sorted(self.catalog.counts().items()))

    @cached_property
    def notices(self) -> list[Notice]:
        warnings = [notice for notice in self._operated.notices if not notice.unmodelled]
        return self.catalog.warnings + completeness_warnings(self.catalog) + warnings

    @cached_property
    def nodes(self) -> dict[str, Node]:
        return {node.name: node for node in self.catalog.all(Node)}

    @cached_property
    def objects(self) -> ObjectStore:
        objects = ObjectStore(item for item in self.catalog.all(ApiObject) if not isinstance(item, Node))
        for claim in objects.all(PersistentVolumeClaim):
            if not claim.metadata.is_live:
                objects.put(with_default_class(claim, objects))
        return objects

    @cached_property
    def admission(self) -> Admission:
        return Admission(self.objects, self.kubernetes)

    @cached_property
    def tolerates_extended_resources(self) -> bool | None:
        """Return whether the API server runs ExtendedResourceToleration, or None if nothing shows it."""
        pods = {pod.template for pod in self.catalog.all(Pod)}
        return tolerates_extended_resources(self.catalog, self.owners, pods)

    @cached_property
    def owners(self) -> Owners:
        return self._operated.owners

    @property
    def custom(self) -> dict[CustomId, Expansion]:
        """Return the objects of described kinds, with their pod sets as they run."""
        return self._operated.objects

    @cached_property
    @rare_collections()
    def state(self) -> State:
        """Return the cluster that is built from the snapshot. Fork its parts before changing them."""
        cluster = Cluster(list(self.nodes.values()), kubernetes=self.kubernetes)
        cluster.objects = self.objects.fork()
        state = State(cluster, Members(dict), [], [])
        admission, operated = self.admission, self.owners.operated
        known: dict[PodTemplate, tuple[PodTemplate, ObjectRef | None]] = {}
        for pod in self.catalog.all(Pod):
            written = pod.template
            if written not in known:
                is_stored = written in self.catalog.admitted
                template = without_gated_fields(written, self.kubernetes) if is_stored else admission.admit(written)
                known[written] = template, self.owners.of_template(written)
                if template is not written and ignores_tolerations(written, self.kubernetes):
                    state.with_ignored_tolerations.append(self.owners.of(pod))
            template, workload = known[written]
            if operated:
                workload = operated.get(pod.ref, workload)
            _enrol(state, replace(pod, template=template, workload=workload or pod.ref))
        for placeholder in devices.placeholders(cluster):
            _enrol(state, placeholder)
        for record in devices.take_stock(cluster):
            cluster.put(record)
        cluster.share_ledgers()
        return state

    @cached_property
    def membership(self) -> Membership:
        return Membership(self.owners, self.state.members.shared)

    def replicas_of(self, workload: Workload) -> int | None:
        """Return how many replicas the workload has now, or None if neither it nor any pod of it is here."""
        known = self.owners.workloads.get(workload.ref)
        if known and known.spec.replicas is not None:
            return known.spec.replicas
        return sum(not pod.terminating for pod in self.membership.pods_of(workload)) or (
            known.replicas if known else None
        )

    @cached_property
    def may_lack_pods(self) -> list[Workload]:
        """Return the workloads that settling has to check.

        For some kinds, a pod count cannot show that none is missing.
        """
        members, is_queued = self.state.members, has_queues(self.objects)
        return [
            workload
            for ref, workload in self.owners.workloads.items()
            if not traits_of(ref.kind).runs_on_schedule and not workload.metadata.deletion_timestamp
            if traits_of(ref.kind).one_per_node
            or traits_of(ref.kind).has_ordinals
            or sum(not pod.terminating for pod in members.read(ref).values()) < workload.replicas
            or (is_queued and as_queued(workload, self.objects) is not workload)
        ]

    @cached_property
    def missing_daemon_sets(self) -> list[ObjectRef]:
        """Return the DaemonSets known only from their pods.

        A pod's node affinity is overwritten, so it is no template.
        """
        members, known = self.state.members.shared, self.owners.workloads
        return [ref for ref in members if traits_of(ref.kind).one_per_node and ref not in known]

    @cached_property
    def wanted_plugins(self) -> dict[str, Notice]:
        """Return the device plugins that this cluster calls for, each with the first pod or object that does."""
        cluster = self.state.cluster.fork()
        pods = [pod for pods in self.state.members.shared.values() for pod in _distinct(pods.values())]
        pods += [sample_pod(workload, self.objects) for workload in self.owners.workloads.values()]
        return devices.plugins_wanted_by(pods, cluster)

    @cached_property
    def unmodelled(self) -> list[Notice]:
        return [
            *(notice for notice in self._operated.notices if notice.unmodelled),
            *newer_values_in(self.catalog),
            *gates_in_use(self.catalog, self.kubernetes),
            *held_nominations(self.state.pending, self.kubernetes),
        ]

    @cached_property
    def unread(self) -> dict[ObjectRef, list[str]]:
        """Return by workload what it or its pods have that is not followed, and matters once one is scheduled."""
        found: dict[ObjectRef, list[str]] = {}
        for ref, values in self.catalog.newer_values.items():
            entry = self.catalog.entries[ref]
            workload = self.owners.of(entry) if isinstance(entry, Pod) else ref
            found.setdefault(workload, []).extend(value.message for value in values)
        for expansion in self.custom.values():
            for pod_set in expansion.workloads if expansion.unread else ():
                found.setdefault(pod_set.ref, []).extend(expansion.unread)
        for workload in self.state.with_ignored_tolerations:
            found.setdefault(workload, []).append(IGNORED_TOLERATIONS)
        return {workload: list(dict.fromkeys(messages)) for workload, messages in found.items()}

    @cached_property
    def _operated(self) -> Operated:
        return operated_in(self.catalog, self.kinds, self.assumed.values())

    @cached_property
    def replicas(self) -> int:
        return sum(workload.replicas for workload in self.owners.workloads.values())

    def plugin_notices(self, enabled: frozenset[str]) -> list[Notice]:
        """Return what the plugins have to say about this cluster, under a scheduler that runs those named."""
        if enabled not in self._plugin_notices:
            self._plugin_notices[enabled] = devices.cluster_notices(self.state.cluster.fork(), enabled)
        return self._plugin_notices[enabled]


def _enrol(state: State, pod: Pod) -> None:
    """Add a pod to the state. A pod whose node the snapshot lacks still counts for its workload."""
    state.members.edit(pod.workload)[pod.name] = pod
    if not pod.node:
        state.pending.append(pod)
    elif (node := state.cluster.nodes.position.get(pod.node)) is not None:
        state.cluster.add_pod(pod, node)


def _distinct(pods: Iterable[Pod]) -> Iterable[Pod]:
    return {(pod.template, pod.name if pod.annotations else ""): pod for pod in pods}.values()
