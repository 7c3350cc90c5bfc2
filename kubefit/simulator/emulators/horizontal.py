"""Answers whether workloads can run a given number of replicas."""

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.pod_sets import PodSetRef, as_reported, pod_set_of
from kubefit.scheduling.objects.workloads import Workload
from kubefit.scheduling.text import listed
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.control_plane import ControlPlane, Progress
from kubefit.simulator.controllers import scaling_controller, with_replicas
from kubefit.simulator.controllers.autoscalers import autoscalers_in, within_bounds
from kubefit.simulator.controllers.controller import Controller
from kubefit.simulator.kinds import WORKLOAD_KINDS, traits_of
from kubefit.simulator.operators.expansion import Expansion
from kubefit.simulator.schema.questions import ScalingRequest
from kubefit.simulator.simulation.application import check_pod_count, completed
from kubefit.simulator.simulation.change import Change
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.counts import check_scalable, named_counts, peak_counts
from kubefit.simulator.simulation.follow_up import follow_up
from kubefit.simulator.simulation.result import Result, WorkloadResult
from kubefit.simulator.simulation.targets import Targets, outgrown


class Horizontal(Change[ScalingRequest]):
    """The question that scales workloads to new replica counts."""

    def __init__(self, context: SimulationContext[ScalingRequest]) -> None:
        super().__init__(context)
        targets = Targets(context, (kind for kind in WORKLOAD_KINDS if kind.scalable))
        custom, what_if = context.apps.custom, context.apps.what_if
        peaks, named = peak_counts(targets, context.apps.catalog), named_counts(targets, "horizontal")
        counts = peaks | named
        if not counts:
            targets.require_in_cluster(list(targets.written.values()))
        if what_if:
            what_if.set_counts(named)
        given = targets.written | {ref: with_replicas(*count) for ref, count in counts.workloads.items()}
        self.workloads = {ref: what_if.scaled(completed(own, context.snapshot)) for ref, own in given.items()}
        self._doubts: list[Notice] = []
        for key, expansion in (custom.given | {key: own for key, (own, _) in counts.pod_sets.items()}).items():
            scales = counts.scales_of(expansion)
            scaled = what_if.scaled_object(custom.scaled(expansion, scales) if scales else expansion)
            if scaled is not expansion:
                pod_sets = scaled.workloads if key in custom.given else custom.as_they_run(scaled)
                self.workloads = {ref: own for ref, own in self.workloads.items() if not _is_of(ref, expansion)}
                self.workloads |= {workload.ref: workload for workload in pod_sets}
                self._doubts += [notice for notice in scaled.notices if notice.unmodelled]
        if not self.workloads and not custom.uncounted and not what_if:
            raise InputError("has nothing to scale. Give workloads, or apps with replicas or an HPA.", object="request")
        for workload in self.workloads.values():
            check_scalable(workload, targets, context.snapshot)
        check_pod_count(sum(scaled.replicas for scaled in self.workloads.values()), list(self.workloads.values()))

    def solve(self, progress: Progress | None) -> Result:
        result = super().solve(progress)
        result.follow_up = follow_up(self.context.request, result, self.workloads.values())
        return result

    def apply(self, plane: ControlPlane, only: ObjectRef | None = None) -> list[WorkloadResult]:
        server, what_if = plane.server, self.context.apps.what_if
        resized = what_if.resize(plane, only)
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
            controllers.append(scaling_controller(server, workload))
        controllers += self.context.apps.bare_pod_controllers(server, only).values()
        controllers += what_if.controllers(server, resized, only, but=controllers)
        existing = {controller: _present(controller) for controller in controllers}
        # Those that shrink go first, so that the quota they free is there for the others.
        plane.run(sorted(controllers, key=lambda controller: len(existing[controller]) <= controller.desired))
        workloads = [WorkloadResult.of(controller, plane) for controller in controllers]
        for result, pods in zip(workloads, existing.values(), strict=True):
            result.current = sum(bool(pod.node) for pod in pods)
        return workloads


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
