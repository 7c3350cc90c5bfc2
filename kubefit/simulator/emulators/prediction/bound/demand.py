"""Works out what any plan must hold, and the room for it. In doubt, it assumes less demand and more room."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kubefit.scheduling.arrays import Floats, Mask
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import PODS
from kubefit.simulator import devices
from kubefit.simulator.control_plane.may_lose import MayLose
from kubefit.simulator.control_plane.staying import goes_with_its_node, outlasts_an_outage
from kubefit.simulator.control_plane.successors import newer_template, replacement_of
from kubefit.simulator.controllers.daemon_set import node_of
from kubefit.simulator.devices import amounts_of
from kubefit.simulator.emulators.prediction.bound.dry_run import DemandDryRun, is_daemon, nodes_named
from kubefit.simulator.emulators.prediction.bound.feasible_nodes import FeasibleNodes, alike
from kubefit.simulator.emulators.prediction.bound.gangs import in_whole_gangs
from kubefit.simulator.emulators.prediction.options import NodeGroupOptions
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.schema.questions import FailureDomain, MayLoseEntries
from kubefit.simulator.schema.request import Request
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.headroom import Headroom
from kubefit.simulator.simulation.measure import Limit, Measure, Size

_LOWEST = -(2**63)


class Conditions(NamedTuple):
    """What a plan must do beyond giving the pods their nodes."""

    survive: FailureDomain | None = None
    max_utilization: Mapping[str, float] = {}
    may_lose: MayLoseEntries = ()


@dataclass
class PodClass:
    """A set of pods that have the same size and may use the same nodes."""

    size: Size
    feasible: Mask
    count: int
    most_in_a_zone: int
    outlives_node: bool
    """Whether such a pod needs another node when its own is lost."""


class Demand:
    """The pods that any plan must hold, and the free room. Arrays list existing nodes, then each group's samples."""

    def __init__(
        self,
        context: SimulationContext[Request],
        options: NodeGroupOptions,
        conditions: Conditions,
        tick: Callable[[], None],
    ) -> None:
        self._tick, self.conditions = tick, conditions
        self.may_lose = MayLose(conditions.may_lose, context.snapshot, (app.ref for app in context.apps.wanted))
        self.dry_run = dry_run = self._take_dry_run(context, options)
        self._survives = conditions.survive is not None
        self.cluster = cluster = dry_run.plane.cluster.fork()
        """The cluster with only the pods that stay on the same node in every plan."""
        self.measure = Measure(cluster, context.profiles, (*dry_run.wanted, *dry_run.pending))
        self._steady = [dry_run.sample_positions(g) for g in options.groups if options.most[g] and not self.named[g]]
        self._present = np.arange(len(cluster.nodes)) < dry_run.existing
        for group in options.groups:
            self._present[dry_run.sample_positions(group)[: options.least[group]]] = True
        self._while_settling = dry_run.highest_priority[False]
        bound = (pod for pod, _ in cluster.bound_pods() if not goes_with_its_node(pod)) if self._survives else ()
        displaceable = (self._replacement(pod) for pod in bound)
        self._at_any_time = max(*dry_run.highest_priority.values(), *{pod.template.priority for pod in displaceable})
        self._doubtful_priority = _LOWEST
        self.outsized: set[str] = set()
        """Pending pods that fit no new node beside its DaemonSets."""
        self.closed = cluster.nodes.nowhere()
        """Samples that no plan can have, since a DaemonSet among the apps would not fit there."""
        self.requested: Counter[str] = Counter()
        """By resource of `maxUtilization`, the requests of the pod classes that must go to nodes that it counts."""
        self.headroom = Headroom(dry_run.plane, conditions.max_utilization, dry_run.asked_about, dry_run.pending)
        self._uncounted = {name: ~self.headroom.counted(name, cluster.nodes) for name in conditions.max_utilization}
        self._pod_classes: dict[Hashable, PodClass] = {}
        self.arrivals: list[tuple[PodClass, Pod]] = []
        """The pods that have no node yet, workload by workload, each set with one of its pods."""
        self._masks: dict[bytes, Mask] = {}
        self._free: dict[Limit, Floats] = {}

        pending = self._sure_to_be_placed(dry_run.pending)
        movable = self._clear_away()
        self.with_movable = cluster.fork()
        """The same with the pods that preemption might move, where they are now."""
        for pod in movable:
            cluster.remove_pod(pod)
        self.feasible_nodes = FeasibleNodes(dry_run, cluster)
        self._replicas = Counter(pod.workload for pod in (*dry_run.wanted, *dry_run.pending))
        self._enrol_incoming([*dry_run.wanted, *(pod for pod in pending if not self._may_vanish(pod))])
        self._enrol_movable(movable)
        self.pod_classes = list(self._pod_classes.values())
        self.limits = list(dict.fromkeys(limit for pod_class in self.pod_classes for limit in pod_class.size))
        self.usage = self.headroom.usage(cluster)

    def free(self, limit: Limit) -> Floats:
        if limit not in self._free:
            # Pods that are on an overcommitted node may stay there, so it has at least the room that they take.
            overdraft = np.minimum(self.measure.free(limit, self.with_movable), 0)
            self._free[limit] = self.measure.free(limit, self.cluster) - overdraft
        return self._free[limit]

    def room_by_group(self, limit: Limit) -> Floats:
        """Return the free amount on a new node of each group."""
        return self.dry_run.best_by_group(self.free(limit))

    def displaced_from(self, nodes: Sequence[int]) -> Counter[Limit]:
        """Return what the pods on these nodes would need elsewhere if the nodes were lost."""
        pods = (pod for node in nodes for pod in self.cluster.pods_on[node] if self._needs_another_node(pod))
        total: Counter[Limit] = Counter()
        for same in alike(map(self._replacement, pods)):
            size = self.measure.size(devices.without_allocations(same[0]), resources_only=True)
            total.update({limit: amount * len(same) for limit, amount in size.items()})
        return total

    def _replacement(self, pod: Pod) -> Pod:
        server = self.dry_run.plane.server
        return (replacement_of(server, pod) if newer_template(server, pod) else None) or pod

    def _needs_another_node(self, pod: Pod) -> bool:
        """Return whether a plan must find the pod's replacement a node when its own is unreachable."""
        if pod.template.priority < 0 or pod.terminating or goes_with_its_node(pod):
            return False
        return not self.may_lose.might_cover(pod) and not outlasts_an_outage(pod)

    def _outlive_node(self, pods: list[Pod]) -> bool:
        """Return whether all these pods need another node, and are the same pods there, when their own is lost."""
        checked = pods if self._survives else pods[:1]
        return all(self._needs_another_node(pod) and self._replacement(pod) is pod for pod in checked)

    def _take_dry_run(self, context: SimulationContext[Request], options: NodeGroupOptions) -> DemandDryRun:
        """Do the dry run. One sample per zone stands for all of a group's nodes, unless rules name some of them."""
        rounds = tuple(options.nodes_for_every_zone(group) for group in options.groups)
        dry_run = DemandDryRun(context, options, rounds, lambda done, total: self._tick())
        self.named = tuple(map(min, nodes_named(dry_run, options), options.most))
        """By group, how many of its first nodes it takes to include all that rules name."""
        if not any(self.named):
            return dry_run
        samples = tuple(named + options.nodes_for_every_zone(group, named) for group, named in enumerate(self.named))
        return DemandDryRun(context, options, samples, lambda done, total: self._tick())

    def _sure_to_be_placed(self, pods: list[Pod]) -> list[Pod]:
        """Return those of these pods, which are not among the apps, that no plan may leave pending."""
        dry_run = self.dry_run
        feasible_nodes = FeasibleNodes(dry_run, dry_run.plane.cluster)
        sure: list[Pod] = []
        stalled = set()
        for same in alike(pods):
            self._tick()
            pod = devices.without_allocations(same[0])
            cycle = feasible_nodes.cycle(pod)
            gated = any(plugin.pre_enqueue(pod) for plugin in cycle.profile.at["preEnqueue"])
            tried = not gated and not pod.placeholder and dry_run.lacking_claims.isdisjoint(same)
            tried = tried and not any(map(dry_run.may_be_held_back, same))
            if tried and any(feasible_nodes.is_sure_of(cycle, samples) for samples in self._steady):
                sure += same
                continue
            if traits_of(pod.workload.kind).has_ordinals:
                stalled.add(pod.workload)  # Its later pods may never be created.
            if not feasible_nodes.nodes(cycle, with_room=True)[dry_run.existing :].all():
                self.outsized.update(member.key for member in same)
                self._doubtful_priority = max(self._doubtful_priority, pod.template.priority)
        return in_whole_gangs([pod for pod in sure if pod.workload not in stalled], dry_run.free_to_start)

    def _may_vanish(self, pod: Pod) -> bool:
        """Return whether the pod can be preempted without needing another node."""
        if pod.workload in self.dry_run.asked_about and not pod.terminating:
            return False
        exposed = self._survives or pod.template.priority < self._at_any_time
        return pod.placeholder or (exposed and (pod.template.priority < 0 or pod.terminating))

    def _clear_away(self) -> list[Pod]:
        """Remove the pods that preemption might delete, and return those that it might move."""
        dry_run = self.dry_run
        gone: list[Pod] = []
        movable: list[Pod] = []
        unsettled: list[Pod] = []
        for pod, node in self.cluster.bound_pods():
            priority, asked_about = pod.template.priority, pod.workload in dry_run.asked_about
            early = priority < self._while_settling and not asked_about
            if self._may_vanish(pod):
                gone.append(pod)
            elif priority < self._at_any_time and (self.may_lose.names(pod) or self._replacement(pod) is not pod):
                gone.append(pod)  # Once it is preempted, it may need less room or none.
            elif is_daemon(pod):
                gone += [pod] if early and node < dry_run.existing else []
            elif pod.workload.kind == "Pod":
                gone += [pod] if early else []
            elif priority < self._at_any_time or dry_run.may_be_crowded_out(pod):
                (unsettled if early else movable).append(pod)
        sure = self._sure_to_be_placed(unsettled)
        gone += set(unsettled).difference(sure)
        on_samples = (pod for pods in self.cluster.pods_on[dry_run.existing :] for pod in pods)
        crowded_out = (pod for pod in on_samples if pod.template.priority < self._doubtful_priority)
        gone += [pod for pod in crowded_out if pod.workload not in dry_run.asked_about]
        for pod in set(gone):
            self.cluster.remove_pod(pod)
        return movable + sure

    def _enrol_incoming(self, pods: list[Pod]) -> None:
        by_workload: dict[ObjectRef, list[tuple[PodClass, list[Pod]]]] = {}
        caps: dict[ObjectRef, int] = {}
        for same in alike(pods):
            self._tick()
            pod = same[0]
            if is_daemon(pod):
                self._enrol_daemon(pod)
            elif not pod.placeholder:
                cycle = self.feasible_nodes.cycle(pod)
                feasible = self._shared(self.feasible_nodes.nodes(cycle, with_room=False))
                pod_class = PodClass(self.measure.size(pod), feasible, len(same), len(same), self._outlive_node(same))
                by_workload.setdefault(pod.workload, []).append((pod_class, same))
                if pod.workload not in caps and pod.template.priority >= self._at_any_time:
                    caps[pod.workload] = self.feasible_nodes.most_in_a_zone(
                        cycle, self._replicas[pod.workload], self._present
                    )
        for workload, parts in by_workload.items():
            first, count = parts[0][0], self._replicas[workload]
            # A StatefulSet's pods each have a template of their own, made from one spec.
            uniform = len(parts) == 1 or (
                traits_of(workload.kind).has_ordinals and workload in self.dry_run.asked_about
            )
            uniform &= sum(pod_class.count for pod_class, _ in parts) == count
            if uniform and all(
                pod_class.size == first.size
                and pod_class.feasible is first.feasible
                and pod_class.outlives_node == first.outlives_node
                for pod_class, _ in parts
            ):
                whole = PodClass(first.size, first.feasible, count, caps.get(workload, count), first.outlives_node)
                parts[:] = [(whole, parts[0][1])]
            for pod_class, same in parts:
                self.arrivals.append((replace(pod_class), same[0]))
                self._enrol(pod_class, same[0])

    def _enrol_daemon(self, pod: Pod) -> None:
        """Account for a pod of one of the apps' DaemonSets that found no room at first."""
        node = self.cluster.nodes.position[node_of(pod)]
        if not self.feasible_nodes.nodes(self.feasible_nodes.cycle(pod), with_room=True)[node]:
            if node < self.dry_run.existing:
                self._enrol(PodClass({}, self._shared(self.cluster.nodes.nowhere()), 1, 1, False), pod)
            self.closed[node] = True

    def _enrol_movable(self, pods: list[Pod]) -> None:
        for same in alike(pods):
            self._tick()
            pod = devices.without_allocations(same[0])
            feasible = self.feasible_nodes.nodes(self.feasible_nodes.cycle(pod), with_room=False)
            feasible |= self.cluster.nodes.named(member.node for member in same)
            size = self.measure.size(pod, resources_only=True)
            self._enrol(PodClass(size, self._shared(feasible), len(same), len(same), self._outlive_node(same)), pod)

    def _enrol(self, pod_class: PodClass, pod: Pod) -> None:
        for name, uncounted in self._uncounted.items():
            elsewhere = pod_class.feasible & uncounted
            for limit, amount in pod_class.size.items() if elsewhere.any() else ():
                elsewhere &= self.free(limit) >= amount
            if not elsewhere.any():
                self.requested[name] += (amounts_of(pod) | {PODS: 1}).get(name, 0) * pod_class.count
        key = (
            tuple(pod_class.size.items()),
            id(pod_class.feasible),
            pod_class.most_in_a_zone < pod_class.count,
            pod_class.outlives_node,
        )
        if (known := self._pod_classes.setdefault(key, pod_class)) is not pod_class:
            known.count += pod_class.count
            known.most_in_a_zone += pod_class.most_in_a_zone

    def _shared(self, mask: Mask) -> Mask:
        """Return one shared object for all masks that equal this one."""
        return self._masks.setdefault(np.packbits(mask).tobytes(), mask)
