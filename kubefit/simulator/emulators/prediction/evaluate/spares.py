"""Finds whether more nodes would help an unplaced pod, by adding some and running the filters."""

from collections.abc import Iterable
from random import Random
from typing import NamedTuple

import numpy as np

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework import Cause, Cycle
from kubefit.scheduling.framework.diagnosis import causes_among
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import amounts
from kubefit.scheduling.objects.workloads import Workload
from kubefit.simulator.admission.exclusive_topology import in_terms_of_domains
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.control_plane.node_loss import take_out
from kubefit.simulator.controllers import controller_for
from kubefit.simulator.controllers.controller import ReconcileMode
from kubefit.simulator.emulators.prediction.bound.demand import Demand
from kubefit.simulator.emulators.prediction.evaluate.takers import roomiest_first, worth_trying
from kubefit.simulator.emulators.prediction.options import NodeGroupOptions, node_of
from kubefit.simulator.emulators.prediction.plans import Counts
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.schema.request import Request
from kubefit.simulator.simulation.context import SimulationContext

_LARGEST_SWITCH = 256


class Opening(NamedTuple):
    """A description of which of a group's next nodes would take a pod."""

    after: int
    """How many nodes must be added to include the first that takes the pod."""
    share: float
    """The fraction of the group's next nodes that take the pod."""


class Spares:
    """The next nodes of each group, with their DaemonSet pods. Each group uses its own fork of a run's cluster."""

    def __init__(
        self,
        context: SimulationContext[Request],
        options: NodeGroupOptions,
        demand: Demand,
        counts: Counts,
        plane: ControlPlane,
        lost_zone: str | None,
    ) -> None:
        self._context, self._options, self._demand, self._counts = context, options, demand, counts
        self._plane, self._lost_zone = plane, lost_zone
        self._first = len(plane.cluster.nodes)
        self._forks: dict[int, ControlPlane] = {}

    def opening(self, pod: Pod, group: int) -> Opening | None:
        if not self._options.most[group]:
            return None
        takers = np.flatnonzero(feasible := self._cycle(pod, group).feasible[self._first :])
        return Opening(int(takers[0]) + 1, len(takers) / len(feasible)) if len(takers) else None

    def groups_for(self, pod: Pod, among: Iterable[int] | None = None) -> Iterable[int]:
        """Return the groups to try for a pod, in the order of `among`. Of a catalogue, they are only a few."""
        options, demand = self._options, self._demand
        if not options.is_catalogue:
            return options.groups if among is None else among
        return worth_trying(pod, self.roomiest(pod) if among is None else among, demand, options)

    def roomiest(self, pod: Pod) -> list[int]:
        """Return the groups that may add nodes, those with room for the most such pods first."""
        return roomiest_first(pod, self._demand, self._options)

    def any_takes(self, pod: Pod) -> bool:
        return any(self.opening(pod, group) for group in self.groups_for(pod))

    def have(self, resource: str) -> bool:
        """Return whether any group's nodes have some of this resource."""
        sources = (source for source, most in zip(self._options.sources, self._options.most, strict=True) if most)
        return any(amounts(node_of(source, 0).allocatable).get(resource) for source in sources)

    def refusal(self, pod: Pod, group: int) -> tuple[Cause, ...]:
        """Return why the group's next nodes do not take the pod."""
        cycle = self._cycle(pod, group)
        spares = np.arange(len(cycle.feasible)) >= self._first
        spares[list(cycle.cluster.nodes.down)] = False
        return in_terms_of_domains(causes_among(cycle, spares), pod, cycle.cluster)

    def cluster_with(self, group: int) -> Cluster:
        """Return the run's cluster, with the group's next nodes after its own."""
        if group not in self._forks:
            self._forks[group] = self._with_spares(group)
        return self._forks[group].cluster

    def _cycle(self, pod: Pod, group: int) -> Cycle:
        if self._plane.progress:
            self._plane.progress(0, 1)
        return Cycle(self.cluster_with(group), self._context.profiles.of(pod), pod, Random(0))

    def _with_spares(self, group: int) -> ControlPlane:
        plane, source, start = self._plane.fork(), self._options.sources[group], self._counts[group]
        plane.may_preempt = False
        cluster = plane.cluster
        objects = [item for index in range(start, self._last_spare(group)) for item in source.objects(index)]
        plane.register(objects)
        if self._lost_zone:
            lost = [n for n in range(self._first, len(cluster.nodes)) if cluster.nodes[n].zone == self._lost_zone]
            take_out(plane, lost, "outage")
        workloads = (*self._context.snapshot.may_lack_pods, *self._context.apps.wanted)
        for ref, workload in {
            candidate.ref: candidate
            for candidate in workloads
            if isinstance(candidate, Workload) and traits_of(candidate.kind).one_per_node
        }.items():
            pods = controller_for(plane.server, workload, ReconcileMode.FILL).reconcile()
            plane.schedule(ref, [pod for pod in pods if cluster.nodes.position[pod.only_node] >= self._first])
        return plane

    def _last_spare(self, group: int) -> int:
        """Return the node count that includes every zone, the next switch, and any node that a rule names."""
        start = self._counts[group]
        per_switch = self._options.sources[group].group.nodes_per_switch or 0
        next_switch = start + -start % per_switch if 0 < per_switch <= _LARGEST_SWITCH else start
        if start > 1 and per_switch <= _LARGEST_SWITCH:  # Past the first two, no node is on a new switch until then.
            next_switch = max(next_switch, self._options.sources[group].group.nodes_on_shared_switches)
        end = max(next_switch, self._demand.named[group])
        return end + self._options.nodes_for_every_zone(group, end)
