"""Schedules one pod after another on a cluster."""

from collections.abc import Iterable, Sequence
from random import Random

import msgspec
import numpy as np
from msgspec.structs import replace

from kubefit.scheduling.arrays import Ints
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework.cycle import Cycle
from kubefit.scheduling.framework.cycle_cache import CycleCache
from kubefit.scheduling.framework.diagnosis import Explanation, Failure, diagnose, explain, plain_cause
from kubefit.scheduling.framework.filters import Cause, Rejection
from kubefit.scheduling.framework.plugin import Binding, Nomination, Plugin, Retry
from kubefit.scheduling.framework.profile import Profiles
from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.pod import Pod, PodTemplate

_NO_NODES = Failure(
    "no nodes available to schedule pods", (Cause("has no node to go to", "The cluster has no nodes."),)
)


class Outcome(msgspec.Struct, gc=False):
    """The result of one attempt to schedule a pod."""

    pod: Pod
    """The pod, with its node set if it was bound."""
    failure: Failure | None = None
    annotations: dict[str, str] | None = None
    """The annotations that plugins wrote on the pod."""
    victims: Sequence[Pod] = ()
    explanation: Explanation | None = None
    released: Sequence[Pod] = ()
    """The placeholders that the pod used up. They have been removed from their node."""
    stored: Sequence[tuple[ApiObject, ApiObject | None]] = ()
    """The objects that its binding stored, each with the one that it replaced."""


class Scheduler:
    """A scheduler for one cluster. It changes that cluster, so give it a fork."""

    def __init__(self, cluster: Cluster, profiles: Profiles, seed: int = 0, *, fixed_ties: bool = False) -> None:
        self.cluster = cluster
        self.profiles = profiles
        self._random = Random(str(seed))  # As a string, since Random takes a negative seed for its opposite.
        self._tie_order: Ints | None = np.empty(0, dtype=np.int64) if fixed_ties else None
        self._cycles = CycleCache(cluster, profiles, self._random)
        self._failed: tuple[tuple[PodTemplate, Cycle, int, bool], Failure] | None = None

    def fork(self, cluster: Cluster) -> "Scheduler":
        """Return a scheduler for a fork of the cluster, which breaks ties as this one would."""
        twin = Scheduler(cluster, self.profiles)
        twin._random.setstate(self._random.getstate())
        twin._tie_order = self._tie_order
        return twin

    def in_queue_order(self, pods: Iterable[Pod]) -> list[Pod]:
        """Sort pods as the queue does. All profiles share one queue, which the default profile orders."""
        sorters = self.profiles.default.at["queueSort"]
        return sorted(pods, key=sorters[0].sort_key) if sorters else list(pods)

    def schedule(self, pod: Pod, *, preempt: bool = True, explained: bool = False) -> Outcome:
        """Bind the pod to the best node, evicting others if it may and must."""
        if pod.only_node:
            return self._schedule_pinned(pod, preempt, explained)
        if (cycle := self._cycles.reuse(pod)) is None:
            if failure := self._kept_out(pod):
                return Outcome(pod, failure, explanation=Explanation([], {}, {}) if explained else None)
            cycle = self._cycles.build(pod)
        if not cycle.feasible_count:
            return self._make_room(cycle, pod, preempt, explained)
        node = self._feasible_position(cycle, pod.nominated_node) if pod.nominated_node else None
        if node is None:
            node = cycle.best_node(None if self._tie_order is None else self._ranks())
        if not explained:
            return self._bind(cycle, pod, node)
        explanation = explain(cycle)
        outcome = self._bind(cycle, pod, node)
        outcome.explanation = explanation
        return outcome

    def schedule_replicas(self, pods: Sequence[Pod]) -> list[Pod]:
        """Bind pods that differ only in name, as `schedule` would one by one, and return them.

        It stops at the first that finds no node, and binds none if a plugin must see each binding.
        """
        first = pods[0]
        is_special = first.only_node or first.nominated_node or first.reserved_for or self._tie_order is not None
        if is_special or self._kept_out(first) or not (cycle := self._cycle_for(first)).works_in_bulk():
            return []
        return self.cluster.add_replicas(pods, cycle.best_nodes)

    def fits(self, pod: Pod) -> bool:
        """Return whether some node passes the filters. This builds no message, and `schedule` reuses its work."""
        return not self._kept_out(pod) and self._cycle_for(pod).feasible_count > 0

    def schedule_on(self, pod: Pod, node_name: str) -> Outcome | None:
        """Bind the pod to this node, unscored, if it passes the filters there."""
        if self._kept_out(pod):
            return None
        cycle = self._cycle_for(pod)
        node = self._feasible_position(cycle, node_name)
        outcome = None if node is None else self._bind(cycle, pod, node)
        return outcome if outcome and not outcome.failure else None

    def _cycle_for(self, pod: Pod) -> Cycle:
        return self._cycles.reuse(pod) or self._cycles.build(pod)

    def _kept_out(self, pod: Pod) -> Failure | None:
        for plugin in self.profiles.of(pod).at["preEnqueue"]:
            if rejection := plugin.pre_enqueue(pod):
                cause = rejection.cause or plain_cause(plugin.name, rejection, self.cluster.node_count)
                return Failure.before_filters(", ".join(rejection.reasons), cause)
        return None

    def _feasible_position(self, cycle: Cycle, name: str) -> int | None:
        node = self.cluster.nodes.position.get(name)
        return node if node is not None and cycle.feasible[node] else None

    def _ranks(self) -> Ints:
        assert self._tie_order is not None
        if len(self._tie_order) != len(self.cluster.nodes):
            count = len(self.cluster.nodes)
            self._tie_order = np.array(self._random.sample(range(count), count), dtype=np.int64)
        return self._tie_order

    def _schedule_pinned(self, pod: Pod, preempt: bool, explained: bool) -> Outcome:
        """Schedule a DaemonSet's pod. All of them share one cycle, until a message or preemption is needed.

        Spread constraints are the exception: they count only the nodes that the pod may go to.
        """
        shares_cycle = not explained and not pod.template.spec.topology_spread_constraints
        if shares_cycle and (bound := self.schedule_on(pod, pod.only_node)):
            return bound
        pinned = replace(pod, template=pod.template.pinned_to(pod.only_node), only_node="")
        shared = self._cycles.last
        outcome = self.schedule(pinned, preempt=preempt, explained=explained)
        self._cycles.last = shared  # If the pod failed, nothing has changed, and this still serves the next.
        return outcome

    def _make_room(self, cycle: Cycle, pod: Pod, preempt: bool, explained: bool) -> Outcome:
        explanation = explain(cycle) if explained else None
        if error := cycle.error:  # As upstream, there is no PostFilter after an error.
            causes = (error.cause,) if error.cause else ()
            failure = Failure(", ".join(error.reasons), causes, nodes_could_help=False)
            return Outcome(pod, failure, explanation=explanation)
        situation = pod.template, cycle, self.cluster.version, preempt
        if self._failed and self._failed[0] == situation:
            return Outcome(pod, self._failed[1], explanation=explanation)
        result = self._post_filter(cycle) if preempt else []
        if isinstance(result, list):
            failure = diagnose(cycle, result) if self.cluster.node_count else _NO_NODES
            self._failed = situation, failure
            return Outcome(pod, failure, explanation=explanation)
        if isinstance(result, Retry):
            for item in result.objects:
                self.cluster.put(item)
            return self.schedule(pod, explained=explained)
        for victim in result.victims:
            self.cluster.remove_pod(victim)
        outcome = self.schedule_on(pod, self.cluster.nodes.names[result.node]) or self.schedule(pod)
        outcome.victims = [*result.victims, *outcome.victims]
        outcome.explanation = explanation
        return outcome

    def _post_filter(self, cycle: Cycle) -> Nomination | Retry | list[str]:
        """Return the node to preempt on, or else the PostFilter plugins' reasons."""
        reasons: list[str] = []
        for plugin in cycle.at("postFilter"):
            result = plugin.post_filter(cycle)
            if isinstance(result, Nomination | Retry):
                return result
            if result and not result.resolvable:
                return list(result.reasons)
            reasons += result.reasons if result else ()
        return reasons

    def _bind(self, cycle: Cycle, pod: Pod, node: int) -> Outcome:
        name = self.cluster.nodes.names[node]
        if not cycle.has_binders:
            outcome = Outcome(replace(pod, node=name))
        else:
            binding = Binding(pod, node)
            if failure := _run_binders(cycle, binding):
                return Outcome(pod, failure)
            outcome = Outcome(binding.bound_pod(name), annotations=binding.annotations, released=binding.released)
            for item in binding.objects:
                replaced = self.cluster.objects.get(type(item), item.name, item.namespace)
                outcome.stored = (*outcome.stored, (item, replaced))
                self.cluster.put(item)
            for placeholder in binding.released:
                self.cluster.remove_pod(placeholder)
        self.cluster.add_pod(outcome.pod, node)
        cycle.placed(outcome.pod, node, len(outcome.released))
        return outcome


def _run_binders(cycle: Cycle, binding: Binding) -> Failure | None:
    """Run Reserve, PreBind and Bind. As upstream, a pod that fails here is not tried on another node."""
    steps = [("Reserve", plugin, plugin.reserve) for plugin in cycle.at("reserve")]
    steps += [("PreBind", plugin, plugin.pre_bind) for plugin in cycle.at("preBind")]
    for point, plugin, step in steps:
        if rejection := step(cycle, binding):
            for reserver in reversed(cycle.at("reserve")):
                reserver.unreserve(cycle, binding)
            return _fell_through(point, plugin, rejection)
    any(plugin.bind(cycle, binding) for plugin in cycle.at("bind"))
    return None


def _fell_through(point: str, plugin: Plugin, rejection: Rejection) -> Failure:
    return Failure(
        message=f'running {point} plugin "{plugin.name}": {", ".join(rejection.reasons)}',
        causes=(rejection.cause or plain_cause(plugin.name, rejection, 1),),
        reasons=dict.fromkeys(rejection.reasons, 1),
        plugins=frozenset({plugin.name}),
    )
