"""The `apps` of a request: what `kubectl apply` would be given."""

from collections.abc import Iterator, Mapping
from dataclasses import replace as changed
from functools import cached_property

from msgspec.structs import replace

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.errors import InputError, LimitExceeded
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.autoscalers import Autoscaler
from kubefit.scheduling.objects.base import ApiObject, ObjectRef
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.pod_sets import PodSetRef, as_reported, pod_set_of
from kubefit.scheduling.objects.pod_spec import PodSpec
from kubefit.scheduling.objects.workloads import Job, Workload
from kubefit.scheduling.text import counted
from kubefit.simulator import devices, limits
from kubefit.simulator.admission.validation import Submission, submissions_of
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.api_server.immutable import POD_IS_FIXED, invalid
from kubefit.simulator.api_server.pod_set_updates import updates_of
from kubefit.simulator.api_server.updates import Update, changes_pod, unchanged, update_of
from kubefit.simulator.catalog import Catalog
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.controllers import controller_for, with_replicas
from kubefit.simulator.controllers.autoscalers import autoscalers_in, within_bounds
from kubefit.simulator.controllers.controller import (
    BarePodController,
    Controller,
    KeptPodController,
    PlaceholderController,
    ReconcileMode,
    WorkloadController,
)
from kubefit.simulator.controllers.pod_set_turns import Turns
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.kinds.kueue import LocalQueue
from kubefit.simulator.kueue.managed import as_queued
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.operators.registry import Kinds
from kubefit.simulator.replica_template import sample_pod
from kubefit.simulator.schema.request import WhatIfRequest
from kubefit.simulator.simulation.custom import CustomApps, peak_warnings
from kubefit.simulator.simulation.what_if import WhatIf
from kubefit.simulator.snapshot import Snapshot
from kubefit.simulator.snapshot.ownership import Owners


class Application:
    """The objects in a request's `apps`, with the workloads and pods among them that need placing."""

    def __init__(
        self,
        manifests: list[Manifest],
        namespace: str,
        snapshot: Snapshot,
        kinds: Kinds,
        *,
        patches: bool = False,
        real_cluster: bool = False,
        what_if: WhatIfRequest | None = None,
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
        self.custom = custom = CustomApps(catalog, owners, snapshot, kinds, patches=patches)
        if custom.given:
            self.objects = [item for item in self.objects if item.ref not in custom.made] + [*custom.pod_sets]
            self.wanted = [source for source in self.wanted if source.ref not in custom.made] + [*custom.pod_sets]
            self.wanted.sort(key=lambda source: custom.position_of(source.ref))
        self.wanted = _as_queued(self.wanted, snapshot, catalog)
        workloads = [source for source in self.wanted if isinstance(source, Workload)]
        self.what_if = WhatIf(what_if or WhatIfRequest(), custom, self.objects, workloads)
        self._updates: dict[tuple[ObjectRef, bool], Update] = {}
        others = (own for own in catalog.custom.values() if not kinds.named(f"{own.ref.kind}.{own.group}"))
        self.unmodelled = [notice for own in others if (notice := own.notice)]
        self.unmodelled += [notice for notice in custom.notices if notice.unmodelled]
        ignored = "A Node among the apps is passed over. Put it in the snapshot, or in a node group."
        self.warnings = catalog.warnings + [Notice(node.ref, ignored) for node in catalog.all(Node)]
        twice = "It is given more than once. As with kubectl apply, the last one counts."
        self.warnings += [Notice(ref, twice) for ref in catalog.repeated]
        self.warnings += _idle(catalog, self.wanted) + [notice for notice in custom.notices if not notice.unmodelled]
        if not patches and not self.what_if.asked.autoscalers:
            self.warnings += [notice for expansion in custom.given.values() for notice in peak_warnings(expansion)]
        check_pod_count(sum(workload.replicas for workload in workloads), workloads)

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

    @cached_property
    def assumed(self) -> list[Workload | Pod]:
        """What is `wanted`, at the counts of `whatIf`."""
        if not self.what_if:
            return self.wanted
        plain = (app for app in self.wanted if app.ref not in self._pod_set_refs)
        apps = [self.what_if.scaled(app) if isinstance(app, Workload) else app for app in plain]
        apps += [own for given in self.custom.given.values() for own in self.what_if.scaled_object(given).workloads]
        apps.sort(key=lambda app: self.custom.position_of(app.ref))
        return _as_queued(apps, self.custom.snapshot, self.catalog)

    def sample_pods(self, objects: ObjectStore) -> list[Pod]:
        """Return one pod, before admission, for each workload or pod in `wanted`."""
        return [
            sample_pod(source, objects) if isinstance(source, Workload) else replace(source, workload=_ref(source))
            for source in self.wanted
        ]

    def begin(self, plane: ControlPlane, only: ObjectRef | None = None, *, restart: bool = False) -> list[Controller]:
        """Resize the pods that `whatIf` resizes. Return the controllers that it sets going, and then the apps' own."""
        resized = self.what_if.resize(plane, only)
        own = self.controllers(plane.server, only, restart=restart)
        return self.what_if.controllers(plane.server, resized, only, but=own) + own

    def controllers(
        self, server: ApiServer, only: ObjectRef | None = None, *, restart: bool = False
    ) -> list[Controller]:
        """Return the controllers that act on the apply, or only the one for the workload that `only` names."""
        # Pods of their own go first, to take their names before a workload can.
        lone = self.bare_pod_controllers(server, only, restart=restart)
        autoscalers = autoscalers_in(server.cluster.objects)
        wanted: list[Workload | Pod] = [*self._wanted(only), *self._scaled_only(server, autoscalers, only)]
        controllers = [
            lone[source] if isinstance(source, Pod) else self._controller(server, source, autoscalers, restart)
            for source in wanted
            if source.ref not in self._pod_set_refs
        ]
        controllers += self._pod_set_controllers(server, autoscalers, only, restart)
        if self.custom.given:
            controllers.sort(key=lambda controller: self.custom.position_of(controller.ref))
        return controllers

    def bare_pod_controllers(
        self, server: ApiServer, only: ObjectRef | None = None, *, restart: bool = False
    ) -> dict[Pod, Controller]:
        return {pod: self._pod_controller(server, pod, restart) for pod in self._wanted(only) if isinstance(pod, Pod)}

    def _pod_set_controllers(
        self, server: ApiServer, autoscalers: Mapping[ObjectRef, Autoscaler], only: ObjectRef | None, restart: bool
    ) -> Iterator[Controller]:
        for bounded, warning in self.custom.to_roll_out(autoscalers, autoscalers_in(self.as_cluster.objects)):
            expansion = self.what_if.scaled_object(bounded)
            owner, is_given = expansion.owner, expansion.owner.id in self.custom.given
            if only and all(workload.ref != only for workload in expansion.workloads):
                continue
            if warning and expansion is bounded:
                check_pod_count(sum(workload.replicas for workload in expansion.workloads), [*expansion.workloads])
                server.history.warn(owner.ref, warning)
            pod_sets = [as_queued(workload, server.cluster.objects) for workload in expansion.workloads]
            updates = updates_of(server.snapshot, pod_sets, restart=restart and is_given)
            is_rolled = any(update.restarts for update in updates.values())
            for notice in (*expansion.update_notices, *expansion.notices) if is_rolled else ():
                if notice.unmodelled:
                    server.history.leave_out(notice.about, notice.message)
            turns = Turns(server, updates.values())
            for ref, update in updates.items():
                if only in (None, ref):
                    controller = self._controller_of(server, update, autoscalers if expansion is bounded else {})
                    controller.turns = turns
                    yield controller

    def _controller(
        self, server: ApiServer, given: Workload, autoscalers: Mapping[ObjectRef, Autoscaler], restart: bool
    ) -> Controller:
        ref, snapshot = given.ref, server.snapshot
        live = snapshot.owners.workloads.get(ref)
        if live and (given is live or ref in server.history.refusals):
            update = unchanged(snapshot, live)
        elif live and self._patches and not given.spec.template.spec.containers:
            update = changed(unchanged(snapshot, live), workload=completed(given, snapshot))
        else:
            if (ref, restart) not in self._updates:
                self._updates[ref, restart] = update_of(
                    snapshot, given, self.catalog.manifests.get(ref), restart=restart
                )
            update = self._updates[ref, restart]
        return self._controller_of(server, update, autoscalers)

    def _controller_of(
        self, server: ApiServer, update: Update, autoscalers: Mapping[ObjectRef, Autoscaler]
    ) -> WorkloadController:
        ref, snapshot = update.workload.ref, server.snapshot
        if update.warning:
            server.history.warn(ref, update.warning)
        if update.doubt:
            server.history.leave_out(ref, update.doubt)
        if update.refusal:
            server.history.refusals[as_reported(ref)] = update.refusal
        workload, warning = update.workload, None
        if (autoscaler := autoscalers.get(ref)) and traits_of(ref.kind).scalable:
            stated = snapshot.replicas_of(workload) if workload.spec.replicas is None else workload.spec.replicas
            replicas = within_bounds(1 if stated is None else stated, autoscaler)
            if replicas != (1 if stated is None else stated):
                check_pod_count(replicas, [workload := with_replicas(workload, replicas)])
                warning = f"Its {autoscaler.kind} {autoscaler.name} sets it to {counted(replicas, 'replica')}."
        assumed = self.what_if.scaled(workload)
        if warning and assumed is workload:
            server.history.warn(ref, warning)
        return controller_for(server, assumed, ReconcileMode.ROLL, update)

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
    def _pod_set_refs(self) -> set[ObjectRef]:
        return {workload.ref for workload in self.custom.pod_sets}

    @cached_property
    def _by_ref(self) -> dict[ObjectRef, Workload | Pod]:
        return {_ref(source) if isinstance(source, Pod) else source.ref: source for source in self.wanted}


def check_pod_count(total: int, workloads: "list[Workload | Pod] | list[Workload]") -> None:
    if total > limits.MAX_PODS:
        largest = max(
            (workload for workload in workloads if isinstance(workload, Workload)),
            key=lambda workload: workload.replicas,
        )
        problem = f"brings the pods to {total:,}, over {limits.named('MAX_PODS')}."
        raise LimitExceeded(problem, object=largest.title, field="spec.replicas")


def _as_queued(wanted: list[Workload | Pod], snapshot: Snapshot, catalog: Catalog) -> list[Workload | Pod]:
    """Return the apps with the pods that the suspended ones want, where Kueue is what will resume them."""
    if not any(isinstance(app, Workload) and app.spec.suspend for app in wanted):
        return wanted
    objects = snapshot.objects.fork()
    for queue in catalog.all(LocalQueue):
        objects.put(queue)
    return [as_queued(app, objects) if isinstance(app, Workload) else app for app in wanted]


def _idle(catalog: Catalog, wanted: list[Workload | Pod]) -> list[Notice]:
    """Return notices for suspended or finished Jobs and finished pods, for which no pod is counted."""
    idle = (job.ref for job in wanted if isinstance(job, Job) and not job.replicas)
    jobs = [as_reported(ref) for ref in idle if not isinstance(ref, PodSetRef) or ref.owner.suspended]
    pods = [key for key, entry in catalog.entries.items() if entry is None]
    return [
        Notice(ref, "It is suspended or has finished, so no pod is counted for it.")
        for ref in (*dict.fromkeys(jobs), *pods)
    ]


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


def completed(workload: Workload, snapshot: Snapshot) -> Workload:
    """Return the full workload. A manifest with no containers is a patch, which only sets `replicas`."""
    known = snapshot.owners.workloads.get(workload.ref)
    if known is None or workload.spec.template.spec.containers or pod_set_of(workload.ref):
        return workload
    return replace(known, spec=replace(known.spec, replicas=workload.spec.replicas))
