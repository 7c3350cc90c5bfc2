"""The `apps` of a request: what `kubectl apply` would be given."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from msgspec.structs import replace

from scheduling.cluster import Cluster
from scheduling.errors import InputError, LimitExceeded
from scheduling.notices import Notice
from scheduling.object_store import ObjectStore
from scheduling.objects.autoscalers import Autoscaler
from scheduling.objects.base import ApiObject, ObjectRef
from scheduling.objects.node import Node
from scheduling.objects.pod import Pod
from scheduling.objects.pod_spec import PodSpec
from scheduling.objects.workloads import Job, Workload
from scheduling.text import counted
from simulator import devices, limits
from simulator.admission.validation import Submission, submissions_of
from simulator.api_server import ApiServer
from simulator.api_server.immutable import POD_IS_FIXED, invalid
from simulator.api_server.updates import Update, changes_pod, unchanged, update_of
from simulator.catalog import Catalog
from simulator.controllers import controller_for, with_replicas
from simulator.controllers.autoscalers import autoscalers_in, within_bounds
from simulator.controllers.controller import (
    BarePodController,
    Controller,
    KeptPodController,
    PlaceholderController,
    ReconcileMode,
)
from simulator.kinds import traits_of
from simulator.manifests import Manifest
from simulator.replica_template import sample_pod
from simulator.simulation.custom import expand_apps
from simulator.snapshot import Snapshot
from simulator.snapshot.ownership import Owners


class Application:
    """The objects in a request's `apps`, with the workloads and pods among them that need placing."""

    def __init__(
        self,
        manifests: list[Manifest],
        namespace: str,
        snapshot: Snapshot,
        *,
        patches: bool = False,
        real_cluster: bool = False,
    ) -> None:
        """`patches` and `real_cluster` say how strictly the apps are validated: see `submissions_of`."""
        self._patches, self._real_cluster, self._kubernetes = patches, real_cluster, snapshot.kubernetes
        self.catalog = catalog = Catalog.read(manifests, namespace)
        owners = Owners(catalog.all(Workload))
        self.objects = [item for item in catalog.all(ApiObject) if not isinstance(item, Node)]
        self.as_cluster = Cluster(objects=self.objects)
        placeholders = {pod.workload: pod for pod in devices.placeholders(self.as_cluster)}
        entries = (placeholders.get(e.ref, e) if isinstance(e, ApiObject) else e for e in catalog.entries.values())
        self.wanted: list[Workload | Pod] = [
            entry
            for entry in entries
            if (isinstance(entry, Pod) and not _is_owned(entry, owners))
            or (isinstance(entry, Workload) and entry.ref in owners.workloads and not _is_run_of(entry, owners))
        ]
        """The workloads and pods to place, in the order given. What they own is not listed again."""
        self.custom = expand_apps(catalog, snapshot)
        if pod_sets := [workload for expansion in self.custom for workload in expansion.workloads]:
            self.objects += pod_sets
            self.wanted += pod_sets
        self._updates: dict[tuple[ObjectRef, bool], Update] = {}
        described = {(expansion.kind.group, expansion.kind.kind) for expansion in self.custom}
        others = (custom for custom in catalog.custom.values() if (custom.group, custom.ref.kind) not in described)
        self.unmodelled = [notice for custom in others if (notice := custom.notice)]
        self.unmodelled += [notice for expansion in self.custom for notice in expansion.notices]
        ignored = "A Node among the apps is passed over. Put it in the snapshot, or in a node group."
        self.warnings = catalog.warnings + [Notice(node.ref, ignored) for node in catalog.all(Node)]
        twice = "It is given more than once. As with kubectl apply, the last one counts."
        self.warnings += [Notice(ref, twice) for ref in catalog.repeated]
        self.warnings += _idle(catalog, self.wanted)
        check_pod_count(sum(source.replicas for source in self.wanted if isinstance(source, Workload)), self.wanted)

    def require_something(self) -> None:
        if not self.wanted and not self.unmodelled and not autoscalers_in(self.as_cluster.objects):
            kinds = ", ".join(sorted(self.catalog.counts()))
            found = f"has only {kinds}, and so" if kinds else "has"
            raise InputError(f"{found} nothing to place. Give pods, or workloads that make them.", field="apps")

    @cached_property
    def submissions(self) -> list[Submission]:
        """The objects as the API server validates them."""
        return submissions_of(
            self.catalog, patches=self._patches, real_cluster=self._real_cluster, kubernetes=self._kubernetes
        )

    def sample_pods(self, objects: ObjectStore) -> list[Pod]:
        """Return one pod, before admission, for each workload or pod in `wanted`."""
        return [
            sample_pod(source, objects) if isinstance(source, Workload) else replace(source, workload=_ref(source))
            for source in self.wanted
        ]

    def controllers(
        self, server: ApiServer, only: ObjectRef | None = None, *, restart: bool = False
    ) -> list[Controller]:
        """Return the controllers that act on the apply, or only the one for the workload that `only` names."""
        # Pods of their own go first, to take their names before a workload can.
        lone = self.bare_pod_controllers(server, only, restart=restart)
        autoscalers = autoscalers_in(server.cluster.objects)
        wanted: list[Workload | Pod] = [*self._wanted(only), *self._scaled_only(server, autoscalers, only)]
        return [
            lone[source] if isinstance(source, Pod) else self._controller(server, source, autoscalers, restart)
            for source in wanted
        ]

    def bare_pod_controllers(
        self, server: ApiServer, only: ObjectRef | None = None, *, restart: bool = False
    ) -> dict[Pod, Controller]:
        return {pod: self._pod_controller(server, pod, restart) for pod in self._wanted(only) if isinstance(pod, Pod)}

    def _controller(
        self, server: ApiServer, given: Workload, autoscalers: Mapping[ObjectRef, Autoscaler], restart: bool
    ) -> Controller:
        ref, snapshot = given.ref, server.snapshot
        live = snapshot.owners.workloads.get(ref)
        if live and (given is live or ref in server.history.refusals):
            update = unchanged(snapshot, live)
        else:
            if (ref, restart) not in self._updates:
                self._updates[ref, restart] = update_of(
                    snapshot, given, self.catalog.manifests.get(ref), restart=restart
                )
            update = self._updates[ref, restart]
        if update.doubt:
            server.history.leave_out(ref, update.doubt)
        if update.refusal:
            server.history.refusals[ref] = update.refusal
        workload = update.workload
        if (autoscaler := autoscalers.get(ref)) and traits_of(ref.kind).scalable:
            stated = snapshot.replicas_of(workload) if workload.spec.replicas is None else workload.spec.replicas
            replicas = within_bounds(1 if stated is None else stated, autoscaler)
            if replicas != (1 if stated is None else stated):
                check_pod_count(replicas, [workload := with_replicas(workload, replicas)])
                server.history.warn(
                    ref, f"Its {autoscaler.kind} {autoscaler.name} sets it to {counted(replicas, 'replica')}."
                )
        return controller_for(server, workload, ReconcileMode.ROLL, update)

    def _scaled_only(
        self, server: ApiServer, autoscalers: Mapping[ObjectRef, Autoscaler], only: ObjectRef | None
    ) -> Iterator[Workload]:
        """Yield the cluster's workloads that are not among the apps, but that an autoscaler among them scales."""
        for ref in autoscalers_in(self.as_cluster.objects):
            live = server.snapshot.owners.workloads.get(ref)
            if live and ref not in self._by_ref and only in (None, ref) and traits_of(ref.kind).scalable:
                yield live

    def _pod_controller(self, server: ApiServer, pod: Pod, restart: bool) -> Controller:
        if pod.placeholder:
            return PlaceholderController(server, pod)
        is_copied, live = pod.template in self.catalog.admitted, server.bare_pod(pod.namespace, pod.name)
        if live and not (is_copied or restart or live.terminating):
            changes = changes_pod(server.snapshot, live, pod, self.catalog.manifests.get(pod.ref))
            if changes or pod.node not in ("", live.node):
                server.history.refusals[pod.ref] = invalid("Pod", pod.name, POD_IS_FIXED)
            return KeptPodController(server, live)
        return BarePodController(server, pod, admitted=is_copied)

    def _wanted(self, only: ObjectRef | None) -> list[Workload | Pod]:
        return self.wanted if only is None else [self._by_ref[only]] if only in self._by_ref else []

    @cached_property
    def _by_ref(self) -> dict[ObjectRef, Workload | Pod]:
        return {_ref(source) if isinstance(source, Pod) else source.ref: source for source in self.wanted}


def check_pod_count(total: int, workloads: "list[Workload | Pod] | list[Workload]") -> None:
    if total > limits.MAX_PODS:
        largest = max(
            (workload for workload in workloads if isinstance(workload, Workload)),
            key=lambda workload: workload.replicas,
        )
        problem = f"brings the pods to {total:,}, over the limit of {limits.MAX_PODS:,}."
        raise LimitExceeded(problem, object=largest.title, field="spec.replicas")


def _idle(catalog: Catalog, wanted: list[Workload | Pod]) -> list[Notice]:
    """Return notices for suspended or finished Jobs and finished pods, for which no pod is counted."""
    jobs = [job.ref for job in wanted if isinstance(job, Job) and not job.replicas]
    pods = [key for key, entry in catalog.entries.items() if entry is None]
    return [Notice(ref, "It is suspended or has finished, so no pod is counted for it.") for ref in (*jobs, *pods)]


def _ref(pod: Pod) -> ObjectRef:
    return pod.workload if pod.placeholder else pod.ref


def _is_owned(pod: Pod, owners: Owners) -> bool:
    """Return True if a workload in the apps owns the pod, even through a missing ReplicaSet. Labels alone do not."""
    return bool(pod.template.owners) and owners.of(pod) in owners.workloads


def _is_run_of(job: Workload, owners: Owners) -> bool:
    owner = job.metadata.controller
    is_scheduled = owner is not None and traits_of(owner.kind).runs_on_schedule
    return bool(owner and is_scheduled and (owner.kind, job.namespace, owner.name) in owners.workloads)


def require_containers(spec: PodSpec, title: str, field: str) -> None:
    if not spec.containers:
        raise InputError("is missing or empty.", object=title, field=f"{field}.containers")
