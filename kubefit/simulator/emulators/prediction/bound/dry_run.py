"""Finds the pods that a plan must hold, by running the controllers against a scheduler that accepts every pod."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from kubefit.scheduling.framework.scheduler import Outcome, Scheduler
from kubefit.scheduling.label_index import PodGroups, bump
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.volumes import PersistentVolume, PersistentVolumeClaim
from kubefit.simulator.control_plane import ControlPlane, Progress, Settings
from kubefit.simulator.control_plane.resizing import grows
from kubefit.simulator.controllers.daemon_set import node_of
from kubefit.simulator.emulators.prediction.bound.gangs import free_to_start, held_back
from kubefit.simulator.emulators.prediction.options import NodeGroupOptions
from kubefit.simulator.emulators.prediction.plans import Counts
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.node_groups import objects_of
from kubefit.simulator.schema.request import Request
from kubefit.simulator.simulation.context import SimulationContext

_SOMEWHERE = "(somewhere)"
_MOST_DIGITS = 5


def is_daemon(pod: Pod) -> bool:
    return traits_of(pod.workload.kind).one_per_node


class _PromisingScheduler(Scheduler):
    """A scheduler that tells every pod that it has a node. Only DaemonSet pods really get theirs."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.settled = False
        self.promised: set[Pod] = set()
        self.lacking_claims: set[Pod] = set()
        self.arrivals = PodGroups()
        self.highest_priority = {False: -(2**63), True: -(2**63)}
        self._sources: dict[tuple[ObjectRef, bool], int] = {}

    def schedule_replicas(self, pods: Sequence[Pod]) -> list[Pod]:
        return []

    def schedule(self, pod: Pod, *, preempt: bool = True, explained: bool = False) -> Outcome:
        source = self._sources.setdefault((pod.workload, self.settled), len(self._sources))
        bump(self.arrivals.counts_for(pod.template.identity, pod.terminating), source, 1)
        real = super().schedule(pod, preempt=False) if is_daemon(pod) else None
        if real is None or real.failure or self.settled:
            self.highest_priority[self.settled] = max(self.highest_priority[self.settled], pod.template.priority)
        if real and not (real.failure and self.settled):
            return real
        promised = replace(pod, node=node_of(pod) if real else _SOMEWHERE)
        self.promised.add(promised)
        claims = pod.claim_names if pod.template.spec.volumes else ()
        if not all(self.cluster.objects.get(PersistentVolumeClaim, name, pod.namespace) for name in claims):
            self.lacking_claims.add(promised)
        return Outcome(promised)


class DemandDryRun:
    """A dry run of the controllers on the cluster, with a few sample nodes of each group added.

    Admission, quotas and rollouts take their usual course, but the pods take no room.
    """

    def __init__(
        self,
        context: SimulationContext[Request],
        options: NodeGroupOptions,
        samples: Counts,
        progress: Progress | None,
    ) -> None:
        settings = Settings(context.profiles)
        self.plane = plane = ControlPlane(context.snapshot, settings, progress, _PromisingScheduler, assumes_room=True)
        plane.gangs.are_heeded = False  # Pods that take no room would not count towards a minimum.
        scheduler = plane.scheduler
        assert isinstance(scheduler, _PromisingScheduler)
        self.existing = len(plane.cluster.nodes)
        """How many nodes the cluster has. The sample nodes follow from this position on."""
        self.samples = samples
        self._starts = list(accumulate(samples, initial=self.existing))
        self.lacking_claims = scheduler.lacking_claims
        """The pods that were created before their claims."""
        self.arrivals = scheduler.arrivals
        """Every pod that was scheduled. In place of a node, each has a number for its workload."""
        self.highest_priority = scheduler.highest_priority
        """The highest priority among the pods that might preempt, by whether the cluster had settled."""

        plane.register(objects_of(dict(zip(options.sources, samples, strict=True))))
        plane.settle()
        scheduler.settled = True
        plane.apply(context.apps.objects, context.apps.submissions)
        self._settling_takes_room = bool(scheduler.promised)
        controllers = context.apps.begin(plane)
        plane.run(controllers)

        counted = {controller.ref: controller.counted() for controller in controllers}
        self.asked_about = set(counted)
        self.refused = [
            controller.ref for controller in controllers if len(counted[controller.ref]) < controller.desired
        ]
        """The apps that lack pods even though the scheduler accepts all."""
        self.refused += [ref for ref in plane.history.refusals if ref not in self.refused]
        self.wanted = [pod for pods in counted.values() for pod in pods if pod in scheduler.promised]
        """The apps' pods that need a node."""
        others = (pods for ref, pods in plane.server.members.shared.items() if ref not in counted)
        self.pending = [pod for pods in others for pod in pods.values() if pod in scheduler.promised]
        self.free_to_start = free_to_start(plane, self.wanted, self.pending)
        self.refused += [ref for ref in held_back(plane, self.wanted, self.pending) if ref not in self.refused]
        if plane.kueue:
            self.refused += [ref for ref in plane.kueue.never_admitted(counted) if ref not in self.refused]

    def may_be_held_back(self, pod: Pod) -> bool:
        """Return whether the pod's gang or queue may keep it from a node that has room."""
        kueue = self.plane.kueue
        if kueue and kueue.depends_on_nodes and kueue.roster.member(pod):
            return True
        return pod not in self.free_to_start and self.plane.gangs.read(self.plane, pod) is not None

    def may_be_crowded_out(self, pod: Pod) -> bool:
        """Return whether the pod grew where it is, in room that a pending pod may take first in a real run."""
        if not (self._settling_takes_room and self.plane.server.size_for(pod.workload)):
            return False
        before = self.plane.snapshot.catalog.entries.get(pod.ref)
        return isinstance(before, Pod) and grows(before, pod)

    def sample_positions(self, group: int) -> range:
        return range(self._starts[group], self._starts[group + 1])

    def best_by_group(self, by_node: NDArray[Any]) -> NDArray[Any]:
        """Return, for each group, the highest of these values among its samples."""
        return np.maximum.reduceat(by_node, self._starts[:-1])


def nodes_named(dry_run: DemandDryRun, options: NodeGroupOptions) -> Counts:
    """Return, by group, how many nodes it takes to include the last that a rule names, directly or by its switch."""
    counts = dict.fromkeys(options.names, 0)
    per_switch = {source.group.name: source.group.nodes_per_switch or 0 for source in options.sources}
    for value in set(_values_in_node_rules(dry_run)):
        stem, _, number = value.rpartition("-")
        if not number.isdecimal() or len(number) > _MOST_DIGITS:
            continue
        if stem in counts and value not in dry_run.plane.snapshot.nodes:
            counts[stem] = max(counts[stem], int(number) + 1)
        if (group := stem.removesuffix("-switch")) != stem and group in counts:
            counts[group] = max(counts[group], (int(number) + 1) * per_switch[group])
    return tuple(counts.values())


def _values_in_node_rules(dry_run: DemandDryRun) -> Iterator[str]:
    selectors = [volume.spec.node_affinity.required for volume in dry_run.plane.cluster.objects.all(PersistentVolume)]
    for template in {pod.template for pod in (*dry_run.wanted, *dry_run.pending) if not is_daemon(pod)}:
        spec = template.spec
        yield from (spec.node_name, *spec.node_selector.values())
        selectors.append(spec.affinity.node_affinity.required)
    for term in (term for selector in selectors if selector for term in selector.node_selector_terms):
        for rule in (*term.match_expressions, *term.match_fields):
            yield from rule.values
