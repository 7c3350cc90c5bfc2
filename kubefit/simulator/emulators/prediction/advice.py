"""Finds what would help where there is no plan: a change to a workload, or a higher `max`."""

from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.text import counted, listed
from kubefit.simulator.control_plane import ControlPlane, Progress
from kubefit.simulator.emulators.prediction.bound.demand import Demand
from kubefit.simulator.emulators.prediction.evaluate.takers import roomiest_first
from kubefit.simulator.emulators.prediction.options import NodeGroupOptions
from kubefit.simulator.emulators.prediction.plans import Counts
from kubefit.simulator.schema.request import Request
from kubefit.simulator.simulation.advice import advise
from kubefit.simulator.simulation.change import delete_new_pods
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.result import Result, WorkloadResult

_MOST_WORKLOADS = 3
_MOST_SPARE_NODES = 500


class PlanAdviser:
    """A finder of advice for the workloads that the nearest run leaves short.

    That run has no nodes that only a changed pod could use. So changes are tried on its nodes and some more.
    """

    def __init__(self, context: SimulationContext[Request], options: NodeGroupOptions, demand: Demand) -> None:
        self._context, self._options, self._demand = context, options, demand

    def advise(self, nearest: Result, counts: Counts, progress: Progress | None) -> None:
        """Set `advice` on the first few workloads that fall short in the run of these counts."""
        short = {workload.ref: workload for workload in nearest.workloads if workload.missing}
        if not short:
            return
        context, named = self._context, self._options.by_name(self._with_spares(counts, nearest.workloads))
        plane = context.settled(nearest.plane.settings.seed, progress, counts=named)
        before = plane.cluster.fork()
        plane.apply(context.apps.objects, context.apps.submissions)
        start = plane.fork()
        result = Result(plane, before, self.apply(plane), start=start)
        advise(self, result, result.workloads, progress)
        for tried in result.workloads:
            if shown := short.get(tried.ref):
                shown.advice, shown.no_advice = tried.advice, tried.no_advice

    def apply(self, plane: ControlPlane, only: ObjectRef | None = None) -> list[WorkloadResult]:
        return self._context.apps.roll_out(plane, only)

    def undo(self, plane: ControlPlane, start: ControlPlane, workload: ObjectRef) -> None:
        delete_new_pods(plane, start, workload)

    def _with_spares(self, counts: Counts, workloads: list[WorkloadResult]) -> Counts:
        """Add nodes to the groups that might take a missing pod, as far as their limits allow.

        The other pods spread over those nodes too, so there is one for every pod.
        """
        options, pods = self._options, sum(workload.desired for workload in workloads)
        short = [workload.sample for workload in workloads if workload.missing and workload.sample]
        groups = {group for pod in short[:_MOST_WORKLOADS] for group in self._groups_for(pod)}
        wanted = list(counts)
        for group in groups:
            for_zones = options.nodes_for_every_zone(group)
            wanted[group] += max(for_zones, min(pods * for_zones, _MOST_SPARE_NODES // len(groups)))
        return options.clipped(wanted, counts)

    def _groups_for(self, pod: Pod) -> list[int]:
        """Return every group or, of a catalogue, the roomiest of those that the pod selects, tolerates, or neither."""
        options, demand = self._options, self._demand
        groups = roomiest_first(pod, demand, options)
        if not options.is_catalogue or not groups:
            return groups
        nodes = demand.cluster.nodes
        selected, tolerated = nodes.selected_by(pod.template), ~nodes.barred_by_taints(pod.template.spec.tolerations)
        masks = map(demand.dry_run.best_by_group, (selected & tolerated, selected, tolerated))
        return sorted({next(filter(mask.__getitem__, groups), groups[0]) for mask in masks})


def higher_max_in_words(options: NodeGroupOptions, plan: Counts) -> str:
    """Say how high each `max` must be for a plan that was found without them."""
    over = (group for group in options.groups if plan[group] > options.most[group])
    raised = listed(f"{plan[group]:,} for {options.names[group]}" for group in over)
    return f"With a max of {raised}, there is a plan of {counted(sum(plan), 'node')}."
