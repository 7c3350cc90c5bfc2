"""Proves that nodes can be lost, without scheduling their pods.

Trying each node of a cluster schedules every pod once, only to learn that nearly all find a place. Where a pod has more
spare nodes than the loss can use up, it finds one whichever nodes the scheduler prefers. The API server still creates
each successor, so admission and quota decide as always. All that is not proven is left to `lose`.
"""

from collections.abc import Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.node import CORDON
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.plugins.spare_nodes import is_predictable, spare_nodes
from kubefit.scheduling.plugins.taint_toleration import TaintToleration
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.control_plane.group_restarts import restarted_with
from kubefit.simulator.control_plane.node_loss import Loss, leaving, make_again
from kubefit.simulator.control_plane.staying import outlasts_an_outage
from kubefit.simulator.control_plane.unmodelled import notices_about
from kubefit.simulator.schema.questions import LossMode

_SOME_NODE = "(some node)"


class SafeLosses:
    """The losses of one control plane's nodes in which every pod is sure to find a node. The plane must not change."""

    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane
        self._spare: dict[tuple[PodTemplate, ObjectRef], tuple[Mapping[str, str], int]] = {}
        """By template and workload, the annotations of the last such pod, and its spare nodes."""
        keeps_off_lost_nodes = all(
            is_predictable(profile) and any(type(plugin) is TaintToleration for plugin in profile.at["filter"])
            for profile in plane.settings.profiles.by_name.values()
        )
        retries_a_pod = any(  # It might preempt, or take a spare node.
            attempt.failure.waits_for_pods or attempt.departures != plane.server.departures
            for attempt in plane.waiting()
        )
        self._is_provable = keeps_off_lost_nodes and not retries_a_pod

    def prove(self, nodes: Sequence[int], mode: LossMode) -> Loss | None:
        """Return what `lose` would, or None if that takes scheduling. Read neither its plane nor its nodes' names."""
        plane = self._plane
        if not self._is_provable:
            return None
        evicted = leaving(plane, nodes, "cordon")
        used_up = len(nodes) + len(evicted) - 1
        if used_up >= plane.cluster.node_count or (mode == "outage" and any(map(outlasts_an_outage, evicted))):
            return None
        if restarted_with(plane.server, evicted):
            return None
        plane.server.quotas.add_up()  # once, for all forks to share
        after = plane.fork()
        for pod in evicted:
            after.server.forget(replace(pod, node=""))
        if not after.leaves_to_the_scheduler(()):
            return None
        loss = make_again(after, evicted, partial(self._place, after, used_up))
        if not all(loss.homes.values()):
            return None
        plane.history.keep_unmodelled_of(after.history)
        loss.nodes = nodes
        return loss

    def _place(self, after: ControlPlane, used_up: int, pods: list[Pod]) -> None:
        """Mark these successors as placed, if all are sure to find a node."""
        server, before = after.server, self._plane.server
        is_unchanged = server.cluster.version == before.cluster.version and server.departures == before.departures
        if is_unchanged and after.leaves_to_the_scheduler(pods) and all(self._spare_for(pod) > used_up for pod in pods):
            for pod in pods:
                server.members.edit(pod.workload)[pod.name] = replace(pod, node=_SOME_NODE)

    def _spare_for(self, pod: Pod) -> int:
        if pod.only_node:
            return 0
        key = pod.template, pod.workload
        annotations, spare = self._spare.get(key, (None, 0))
        if annotations != pod.annotations:
            server, profiles = self._plane.server, self._plane.settings.profiles
            # A pod that tolerates the cordon may come back, and only scheduling records notices.
            needs_scheduling = pod.template.tolerates(CORDON) or any(notices_about(pod, profiles, server))
            spare = 0 if needs_scheduling else spare_nodes(server.cluster, profiles.of(pod), pod)
            self._spare[key] = pod.annotations, spare
        return spare
