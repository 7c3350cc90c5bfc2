"""Answers whether workloads can run a given number of replicas."""

from scheduling.errors import InputError
from scheduling.objects.autoscalers import Autoscaler, HorizontalPodAutoscaler, ScaledObject, Target
from scheduling.objects.base import ObjectRef
from scheduling.objects.pod import Pod
from scheduling.objects.workloads import Workload
from scheduling.text import listed
from simulator.api_server import ApiServer
from simulator.api_server.updates import unchanged
from simulator.control_plane import ControlPlane
from simulator.controllers import controller_for, with_replicas
from simulator.controllers.autoscalers import autoscalers_in, within_bounds
from simulator.controllers.controller import Controller, ReconcileMode
from simulator.kinds import WORKLOAD_KINDS, traits_of
from simulator.schema.questions import ScalingRequest
from simulator.simulation.application import check_pod_count, require_containers
from simulator.simulation.change import Change
from simulator.simulation.context import SimulationContext
from simulator.simulation.result import WorkloadResult
from simulator.simulation.targets import Targets, completed, outgrown


class Horizontal(Change[ScalingRequest]):
    """The question that scales workloads to new replica counts."""

    def __init__(self, context: SimulationContext[ScalingRequest]) -> None:
        super().__init__(context)
        self._targets = targets = Targets(context, (kind for kind in WORKLOAD_KINDS if kind.scalable))
        counts = self._counts()
        if not counts:
            targets.require_in_cluster(list(targets.written.values()))
        named = {ref: with_replicas(workload, replicas) for ref, (workload, replicas) in counts.items()}
        self.workloads = {ref: completed(given, context.snapshot) for ref, given in (targets.written | named).items()}
        if not self.workloads:
            raise InputError("has nothing to scale. Give workloads, or apps with replicas or an HPA.", object="request")
        for workload in self.workloads.values():
            self._check(workload)
        check_pod_count(sum(scaled.replicas for scaled in self.workloads.values()), list(self.workloads.values()))

    def apply(self, plane: ControlPlane, only: ObjectRef | None = None) -> list[WorkloadResult]:
        server = plane.server
        autoscalers = autoscalers_in(server.cluster.objects)
        controllers: list[Controller] = []
        for workload in self.workloads.values() if only is None else filter(None, [self.workloads.get(only)]):
            if workload.ref in server.history.refusals:
                workload = server.snapshot.owners.workloads.get(workload.ref, workload)
            server.adopt_orphans(workload)
            if workload.ref not in server.snapshot.owners.workloads and not server.pods_of(workload.ref):
                server.history.warn(workload.ref, "It is not in the cluster, so all its pods are new.")
            if more := outgrown(server, workload, server.pods_of(workload.ref).values()):
                message = (
                    f"Its template asks for more {listed(more)} than the pods that it has, which stay as they are."
                )
                server.history.warn(workload.ref, f"{message} Ask `apps` about a rollout.")
            autoscaler = autoscalers.get(workload.ref)
            if autoscaler and (bounded := within_bounds(workload.replicas, autoscaler)) != workload.replicas:
                message = f"Its {autoscaler.kind} {autoscaler.name} would set it back to {bounded}."
                server.history.warn(workload.ref, message)
            controllers.append(self._controller(server, workload))
        controllers += self.context.apps.bare_pod_controllers(server, only).values()
        existing = {controller: controller.counted() for controller in controllers}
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

    def _counts(self) -> dict[ObjectRef, tuple[Workload, int]]:
        """Return the counts that override a manifest's `replicas`. An entry of `workloads` wins over an HPA."""
        counts: dict[ObjectRef, tuple[Workload, int]] = {}
        catalog = self.context.apps.catalog
        autoscalers: list[Autoscaler] = [*catalog.all(HorizontalPodAutoscaler), *catalog.all(ScaledObject)]
        for autoscaler in autoscalers:
            target = Target(autoscaler.target.kind, autoscaler.target.name)
            workload = self._targets.of_autoscaler(autoscaler, target, "spec.scaleTargetRef")
            if (most := autoscaler.bounds[1]) is None:
                raise InputError("is missing.", object=autoscaler.title, field="spec.maxReplicas")
            _, other = counts.get(workload.ref, (workload, 0))
            counts[workload.ref] = workload, max(other, most)
        for field, change in self._targets.listed():
            workload = self._targets.of_entry(change, field)
            if change.containers:
                raise InputError(
                    "belongs to vertical, not to horizontal.", object="request", field=f"{field}.containers"
                )
            if change.replicas is None:
                raise InputError('needs the field "replicas".', object="request", field=field)
            counts[workload.ref] = workload, change.replicas
        return counts

    def _check(self, workload: Workload) -> None:
        if workload.ref in self._targets.written:
            require_containers(workload.spec.template.spec, workload.title, "spec.template.spec")
        elif traits_of(workload.kind).has_ordinals and workload.ref not in self.context.snapshot.owners.workloads:
            pods: list[Pod] = self._targets.pods(workload)
            if any(pod.claim_names for pod in pods):
                problem = "is not in the snapshot, and its pods do not tell which claims a new one needs. Add it."
                raise InputError(problem, object=workload.title)
