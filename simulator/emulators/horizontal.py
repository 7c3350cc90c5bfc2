"""Answers whether workloads can run a given number of replicas."""

from scheduling.errors import InputError
from scheduling.notices import Notice
from scheduling.objects.autoscalers import Autoscaler, HorizontalPodAutoscaler, ScaledObject, Target
from scheduling.objects.base import ObjectRef
from scheduling.objects.pod import Pod
from scheduling.objects.pod_sets import PodSetRef, as_reported, pod_set_of
from scheduling.objects.workloads import Workload
from scheduling.text import listed
from simulator.api_server import ApiServer
from simulator.api_server.updates import unchanged
from simulator.control_plane import ControlPlane
from simulator.controllers import controller_for, with_replicas
from simulator.controllers.autoscalers import autoscalers_in, within_bounds
from simulator.controllers.controller import Controller, ReconcileMode
from simulator.kinds import WORKLOAD_KINDS, traits_of
from simulator.operators.expansion import Expansion, ref_of, with_template
from simulator.schema.questions import ScalingRequest
from simulator.simulation.application import check_pod_count, require_containers
from simulator.simulation.change import Change
from simulator.simulation.context import SimulationContext
from simulator.simulation.custom import default_scales
from simulator.simulation.result import WorkloadResult
from simulator.simulation.targets import Targets, completed, outgrown, pod_sets_named
from simulator.snapshot.custom import CustomId


class Horizontal(Change[ScalingRequest]):
    """The question that scales workloads to new replica counts."""

    def __init__(self, context: SimulationContext[ScalingRequest]) -> None:
        super().__init__(context)
        self._targets = targets = Targets(context, (kind for kind in WORKLOAD_KINDS if kind.scalable))
        self._scales: dict[CustomId, tuple[Expansion, dict[str, int]]] = {}
        """By custom object, the counts of its pod sets."""
        counts = self._counts()
        if not counts and not self._scales:
            targets.require_in_cluster(list(targets.written.values()))
        named = {ref: with_replicas(workload, replicas) for ref, (workload, replicas) in counts.items()}
        self.workloads = {ref: completed(given, context.snapshot) for ref, given in (targets.written | named).items()}
        self._doubts: list[Notice] = []
        for expansion, scales in self._scales.values():
            scaled = context.apps.custom.scaled(expansion, scales)
            self.workloads = {ref: own for ref, own in self.workloads.items() if not _is_of(ref, expansion)}
            self.workloads |= {workload.ref: self._as_it_runs(workload, scaled) for workload in scaled.workloads}
            self._doubts += [notice for notice in scaled.notices if notice.unmodelled]
        if not self.workloads and not context.apps.custom.uncounted:
            raise InputError("has nothing to scale. Give workloads, or apps with replicas or an HPA.", object="request")
        for workload in self.workloads.values():
            self._check(workload)
        check_pod_count(sum(scaled.replicas for scaled in self.workloads.values()), list(self.workloads.values()))

    def apply(self, plane: ControlPlane, only: ObjectRef | None = None) -> list[WorkloadResult]:
        server = plane.server
        autoscalers = autoscalers_in(server.cluster.objects)
        controllers: list[Controller] = []
        for notice in self._doubts:
            server.history.leave_out(notice.about, notice.message)
        for workload in self.workloads.values() if only is None else filter(None, [self.workloads.get(only)]):
            if workload.ref in server.history.refusals:
                workload = server.snapshot.owners.workloads.get(workload.ref, workload)
            server.adopt_orphans(workload)
            if workload.ref not in server.snapshot.owners.workloads and not _is_running(workload, server):
                server.history.warn(workload.ref, "It is not in the cluster, so all its pods are new.")
            if more := outgrown(server, workload, server.pods_of(workload.ref).values()):
                message = (
                    f"Its template asks for more {listed(more)} than the pods that it has, which stay as they are."
                )
                server.history.warn(workload.ref, f"{message} Ask `apps` about a rollout.")
            autoscaler, count = autoscalers.get(workload.ref), workload.replicas
            if not autoscaler and (pod_set := pod_set_of(workload.ref)) and pod_set.scale is not None:
                autoscaler, count = autoscalers.get(as_reported(workload.ref)), pod_set.scale
            if autoscaler and (bounded := within_bounds(count, autoscaler)) != count:
                message = f"Its {autoscaler.kind} {autoscaler.name} would set it back to {bounded}."
                server.history.warn(workload.ref, message)
            controllers.append(self._controller(server, workload))
        controllers += self.context.apps.bare_pod_controllers(server, only).values()
        existing = {controller: _present(controller) for controller in controllers}
        # Those that shrink go first, so that the quota they free is there for the others.
        plane.run(sorted(controllers, key=lambda controller: len(existing[controller]) <= controller.desired))
        workloads = [WorkloadResult.of(controller, plane) for controller in controllers]
        for result, pods in zip(workloads, existing.values(), strict=True):
            result.current = sum(bool(pod.node) for pod in pods)
        return workloads

    def _controller(self, server: ApiServer, workload: Workload) -> Controller:
        """Return the controller that scales a workload. A rollout that is under way goes on at the new count."""
        live = server.snapshot.owners.workloads.get(workload.ref)
        if live and live.spec.template is workload.spec.template:
            return controller_for(server, workload, ReconcileMode.ROLL, unchanged(server.snapshot, live))
        return controller_for(server, workload, ReconcileMode.SCALE)

    def _as_it_runs(self, pod_set: Workload, scaled: Expansion) -> Workload:
        """Return a scaled pod set with the template that it has in the cluster, unless the apps give one."""
        live = self.context.snapshot.owners.workloads.get(pod_set.ref)
        if live is None or scaled.owner.id in self.context.apps.custom.given:
            return pod_set
        return with_template(pod_set, live.spec.template)

    def _scale(self, expansion: Expansion, count: int, pod_set: str | None, about: str, field: str) -> None:
        """Record the count of a custom object's pod set, or with no name of what scaling the object sets."""
        title, shared = expansion.owner.ref.title, default_scales(expansion)
        names = [ref_of(own).pod_set.name for own in pod_sets_named(expansion, pod_set, field)]
        scalable = [own.name for own in expansion.owner.pod_sets if own.scale is not None and own.name in names]
        if not scalable:
            what = f"the pod set {names[0]} of {title}" if pod_set else title
            raise InputError(f"{what} has no count that can be scaled.", object=about, field=field)
        if pod_set is None and not shared:
            problem = f"{title} has several counts ({listed(dict.fromkeys(scalable), most=10)}). Name one in `podSet`."
            raise InputError(problem, object=about, field=field)
        _, scales = self._scales.setdefault(expansion.owner.id, (expansion, {}))
        scales.update(dict.fromkeys(shared if scalable[0] in shared else scalable, count))

    def _counts(self) -> dict[ObjectRef, tuple[Workload, int]]:
        """Return the counts that override a manifest's `replicas`. An entry of `workloads` wins over an HPA."""
        counts: dict[ObjectRef, tuple[Workload, int]] = {}
        peaks: dict[ObjectRef, int] = {}
        catalog = self.context.apps.catalog
        autoscalers: list[Autoscaler] = [*catalog.all(HorizontalPodAutoscaler), *catalog.all(ScaledObject)]
        for autoscaler in autoscalers:
            target = Target(autoscaler.target.kind, autoscaler.target.name)
            where = autoscaler.title, "spec.scaleTargetRef"
            custom = self._targets.custom(*autoscaler.target, *where)
            found = custom or self._targets.of_autoscaler(autoscaler, target, "spec.scaleTargetRef")
            if (most := autoscaler.bounds[1]) is None:
                raise InputError("is missing.", object=autoscaler.title, field="spec.maxReplicas")
            peaks[autoscaler.target] = most = max(most, peaks.get(autoscaler.target, 0))
            if isinstance(found, Expansion):
                self._scale(found, most, None, *where)
            else:
                counts[found.ref] = found, most
        for field, change in self._targets.listed():
            custom = self._targets.custom(change.kind, change.namespace or "", change.name, "request", field)
            found = custom or self._targets.of_entry(change, field)
            if change.containers:
                raise InputError(
                    "belongs to vertical, not to horizontal.", object="request", field=f"{field}.containers"
                )
            if change.replicas is None:
                raise InputError('needs the field "replicas".', object="request", field=field)
            if isinstance(found, Expansion):
                self._scale(found, change.replicas, change.pod_set, "request", field)
            else:
                counts[found.ref] = found, change.replicas
        return counts

    def _check(self, workload: Workload) -> None:
        if pod_set_of(workload.ref):
            return
        if workload.ref in self._targets.written:
            require_containers(workload.spec.template.spec, workload.title, "spec.template.spec")
        elif traits_of(workload.kind).has_ordinals and workload.ref not in self.context.snapshot.owners.workloads:
            pods: list[Pod] = self._targets.pods(workload)
            if any(pod.claim_names for pod in pods):
                problem = "is not in the snapshot, and its pods do not tell which claims a new one needs. Add it."
                raise InputError(problem, object=workload.title)


def _is_of(workload: ObjectRef, expansion: Expansion) -> bool:
    return isinstance(workload, PodSetRef) and workload.owner.id == expansion.owner.id


def _is_running(workload: Workload, server: ApiServer) -> bool:
    """Return True if a workload has pods, or is a new pod set of an object that the cluster has."""
    ref = workload.ref
    return bool(server.pods_of(ref)) or (isinstance(ref, PodSetRef) and ref.owner.id in server.snapshot.custom)


def _present(controller: Controller) -> list[Pod]:
    """Return the pods that a workload has. A StatefulSet's controller does not count those that it is to delete."""
    if traits_of(controller.ref.kind).has_ordinals:
        return [*controller.server.pods_of(controller.ref).values()]
    return controller.counted()
