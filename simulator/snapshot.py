"""A cluster as it is: read once, never changed, and shared by every question about it."""

from collections.abc import Collection, Iterable
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from scheduling.cluster import Cluster
from scheduling.copy_on_write import CopyOnWrite
from scheduling.object_store import ObjectStore
from scheduling.objects.base import ApiObject
from scheduling.objects.node import Node
from scheduling.objects.pod import Pod, PodTemplate
from scheduling.objects.volumes import PersistentVolumeClaim
from scheduling.objects.workloads import CronJob, DaemonSet, StatefulSet, Workload
from scheduling.plugins.devices import DevicePlugin
from scheduling.plugins.registry import device_plugins, device_plugins_for
from simulator.catalog import Catalog
from simulator.catalog.custom import CustomWorkload
from simulator.controllers.admission import Admission
from simulator.controllers.blueprint import sample_pod
from simulator.controllers.claims import with_default_class
from simulator.controllers.ownership import Owners, deployment_name
from simulator.gaps import gaps_in
from simulator.garbage import rare_collections
from simulator.manifests import Manifest
from simulator.notes import Note, as_json

Members = CopyOnWrite[str, dict[str, Pod]]
"""By workload, its pods by name, bound or not."""


class State(NamedTuple):
    cluster: Cluster
    members: Members
    pending: list[Pod]


class Snapshot:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._device_notes: dict[tuple[str, bool], list[Note]] = {}

    @classmethod
    @rare_collections()
    def read(cls, manifests: Iterable[Manifest]) -> "Snapshot":
        return cls(Catalog.read(manifests))

    def overlaid(self, manifests: list[Manifest]) -> "Snapshot":
        return Snapshot(self.catalog | Catalog.read(manifests)) if manifests else self

    @property
    def counts(self) -> dict[str, int]:
        return dict(sorted(self.catalog.counts().items()))

    @property
    def warnings(self) -> list[dict[str, str]]:
        return as_json(self.notes)

    @cached_property
    def notes(self) -> list[Note]:
        return self.catalog.warnings + gaps_in(self.catalog)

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
    def owners(self) -> Owners:
        return Owners(self.catalog.all(Workload))

    @cached_property
    @rare_collections()
    def state(self) -> State:
        """Fork its parts before changing them."""
        cluster = Cluster(list(self.nodes.values()))
        cluster.objects = self.objects.fork()
        state = State(cluster, Members(dict), [])
        admission = Admission(self.objects)
        known: dict[PodTemplate, tuple[PodTemplate, str]] = {}
        for pod in self.catalog.all(Pod):
            written = pod.template
            if written not in known:
                template = written if written in self.catalog.admitted else admission.admit(written)
                known[written] = template, self.owners.of(written)
            template, workload = known[written]
            _enrol(state, replace(pod, template=template, workload=workload or f"Pod/{pod.key}"))
        for plugin in device_plugins():
            for stand_in in list(plugin.stand_ins(cluster)):
                _enrol(state, stand_in)
            for record in list(plugin.take_stock(cluster)):
                cluster.put(record)
        return state

    @cached_property
    def may_lack_pods(self) -> list[Workload]:
        """The workloads that settling has to look at. For some kinds a count of pods does not tell."""
        members = self.state.members
        return [
            workload
            for ref, workload in self.owners.workloads.items()
            if not isinstance(workload, CronJob) and not workload.metadata.deletion_timestamp
            if isinstance(workload, DaemonSet | StatefulSet)
            or sum(not pod.terminating for pod in members.read(ref).values()) < workload.replicas
        ]

    @cached_property
    def replica_sets_by_stem(self) -> dict[tuple[str, str], list[str]]:
        """ReplicaSets whose Deployment is not here, by the namespace and name that it would have."""
        found: dict[tuple[str, str], list[str]] = {}
        for ref in dict.fromkeys((*self.state.members.shared, *self.owners.workloads)):
            if ref.startswith("ReplicaSet/"):
                _, namespace, name = ref.split("/", 2)
                found.setdefault((namespace, deployment_name(name)), []).append(ref)
        return found

    @cached_property
    def missing_daemon_sets(self) -> list[str]:
        """Those that only their pods tell of. A pod's node affinity is overwritten, so it cannot stand in for one."""
        members, known = self.state.members.shared, self.owners.workloads
        return [ref for ref in members if ref.startswith("DaemonSet/") and ref not in known]

    @cached_property
    def wanted_plugins(self) -> dict[str, Note]:
        """The device plugins that this cluster's pods or objects call for, each with the first thing that does."""
        cluster = self.state.cluster.fork()
        pods = [pod for pods in self.state.members.shared.values() for pod in _distinct(pods.values())]
        pods += [sample_pod(workload, self.objects) for workload in self.owners.workloads.values()]
        return plugins_wanted_by(pods, cluster)

    @cached_property
    def unmodelled(self) -> list[Note]:
        """Custom workloads that own nothing here. Those that do are counted through their pods."""
        custom = list(self.catalog.all(CustomWorkload))
        if not custom:
            return []
        owned = [(pod.namespace, pod.template.owners) for pod in self.catalog.all(Pod)]
        owned += [(each.namespace, each.metadata.owner_references) for each in self.catalog.all(Workload)]
        owners = {(owner.kind, namespace, owner.name) for namespace, references in owned for owner in references}
        return [each.note for each in custom if (each.kind, each.namespace, each.name) not in owners]

    @cached_property
    def replicas(self) -> int:
        return sum(workload.replicas for workload in self.owners.workloads.values())

    def device_notes(self, plugin: type[DevicePlugin], *, on: bool) -> list[Note]:
        """What is worth a warning with this plugin on, or with it off."""
        if (plugin.name, on) not in self._device_notes:
            warnings = plugin.warnings if on else plugin.warnings_when_off
            self._device_notes[plugin.name, on] = [Note(*each) for each in warnings(self.state.cluster.fork())]
        return self._device_notes[plugin.name, on]


def plugins_wanted_by(pods: Collection[Pod], cluster: Cluster) -> dict[str, Note]:
    wanted: dict[str, Note] = {}
    pods = [pod for pod in pods if device_plugins_for(pod)]
    for pod in pods:
        for plugin in device_plugins():
            if (demand := plugin.demand(pod)) and plugin.name not in wanted:
                wanted[plugin.name] = Note(pod.workload, f"Its pods ask for {demand}")
    for plugin in device_plugins():
        if plugin.name not in wanted and (plugin.expected_by(cluster) or any(map(plugin.signalled_by, pods))):
            wanted[plugin.name] = Note("snapshot", "The input has objects or annotations of this plugin")
    return wanted


def _enrol(state: State, pod: Pod) -> None:
    """A pod whose node the dump lacks still counts for its workload."""
    state.members.edit(pod.workload)[pod.name] = pod
    if not pod.node:
        state.pending.append(pod)
    elif (node := state.cluster.nodes.position.get(pod.node)) is not None:
        state.cluster.add_pod(pod, node)


def _distinct(pods: Iterable[Pod]) -> Iterable[Pod]:
    return {(pod.template, pod.name if pod.annotations else ""): pod for pod in pods}.values()
