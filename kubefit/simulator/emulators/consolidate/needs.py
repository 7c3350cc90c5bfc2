"""Works out what each pod needs if it moves, and the room for it. In doubt, it assumes less need and more room."""

from collections.abc import Collection, Hashable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from kubefit.scheduling.arrays import Floats, Mask
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.node import CORDON
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.volumes import PersistentVolume, PersistentVolumeClaim
from kubefit.scheduling.plugins.volumes.matching import reach
from kubefit.simulator import devices
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.control_plane.group_restarts import group_of
from kubefit.simulator.control_plane.may_lose import MayLose
from kubefit.simulator.control_plane.node_loss import leaving, make_again
from kubefit.simulator.control_plane.staying import goes_with_its_node, outlasts_an_outage
from kubefit.simulator.simulation.measure import Limit, Measure, Size


class Assumptions(NamedTuple):
    """What a request says about the pods that must have a node."""

    applied: Collection[ObjectRef]
    """The workloads of the apps and of `whatIf`."""
    may_lose: MayLose
    survives: bool
    adds_nodes: bool


class Needs:
    """The pods that must have a node in every plan. Arrays over nodes list the cluster's, then samples of the groups.

    A pod is `unsettled` if it might leave a node that stays: it could be preempted or restarted with its group, or
    this run placed it, and with other nodes added would place it elsewhere. Its room counts as free, and it counts as a
    need.
    """

    def __init__(self, plane: ControlPlane, own_nodes: int, assumed: Assumptions) -> None:
        self._plane, self.own_nodes = plane, own_nodes
        cluster, may_lose = plane.cluster, assumed.may_lose
        # With other nodes added, the volumes that this run bound could be in other zones.
        self._storage = (plane.snapshot.state.cluster if assumed.adds_nodes else cluster).objects
        movable = leaving(plane, cluster.node_positions(), "remove")
        successors = _successors(plane, movable)
        waiting = [attempt.pod for attempt in plane.waiting()]
        placed = {outcome.pod.key for outcome in plane.history.placements} if assumed.adds_nodes else set()
        highest = max((pod.template.priority for pod in (*successors.values(), *waiting)), default=0)
        self.cluster = cluster.fork()
        """The cluster without the unsettled pods."""
        unsettled = set()
        for pod, _ in cluster.bound_pods():
            priority = pod.template.priority
            if pod in successors or not goes_with_its_node(pod):
                is_unsettled = priority < highest or pod.key in placed or group_of(pod) is not None
            else:  # A plan fails if it preempts such a pod for good, unless the pod does not count.
                is_unsettled = pod.placeholder or (priority < highest and (priority < 0 or may_lose.names(pod)))
            if is_unsettled:
                unsettled.add(pod)
                self.cluster.remove_pod(pod)

        def is_needed(pod: Pod) -> bool:
            if (
                pod.template.priority < 0
                or pod.terminating
                or (pod.key in placed and pod.workload not in assumed.applied)
            ):
                return False
            return assumed.survives or not may_lose.might_cover(pod)

        needed = {pod: made for pod, made in successors.items() if is_needed(pod) and made.template.priority >= 0}
        needed |= {pod: pod for pod in waiting if pod.workload in assumed.applied and not goes_with_its_node(pod)}
        self.pods = list(needed)
        self.node = np.array([cluster.nodes.position.get(pod.node, -1) for pod in needed], dtype=np.int64)
        self.homeless = (self.node < 0) | (self.node >= own_nodes)
        """The pods that are on none of the cluster's own nodes."""
        self.unsettled = np.array([pod in unsettled for pod in needed], dtype=np.bool_)
        self.outlives = np.array([not (may_lose.might_cover(p) or outlasts_an_outage(p)) for p in needed], np.bool_)
        """The pods that need another node when theirs fails."""

        self._measure = Measure(cluster, plane.settings.profiles, ())
        self._rooms: dict[Limit, Floats] = {}
        self._cordoned = cluster.nodes.named(node.name for node in cluster.nodes.nodes if node.spec.unschedulable)
        self._classify(needed, unsettled)
        self.immovable = {
            int(self.node[at]): self.pods[at] for at in self._immovable() if self.pods[at].key not in placed
        }
        """By node, a pod that no other node could take."""

    def room(self, limit: Limit) -> Floats:
        """Return what each node has free, with its unsettled pods gone."""
        if limit not in self._rooms:
            self._rooms[limit] = np.maximum(self._measure.free(limit, self.cluster), 0)
        return self._rooms[limit]

    def _classify(self, needed: dict[Pod, Pod], unsettled: set[Pod]) -> None:
        """Sort the pods into classes, each with one size and one set of nodes."""
        self.masks: list[Mask] = []
        self.wide_masks: dict[bytes, Mask] = {}
        """The sets of nodes that pods may use, whatever their size."""
        self.exclusive: dict[Limit, list[int]] = {}
        """By host port or anti-affinity term, the pods of which a node takes only one."""
        sizes: list[Size] = []
        classes: dict[Hashable, int] = {}
        known: dict[Hashable, tuple[int, list[Limit]]] = {}
        class_of = []
        for index, (pod, made) in enumerate(needed.items()):
            own = pod.name if made.template.spec.volumes else ""
            is_queued = bool(self._plane.kueue and self._plane.kueue.roster.member(pod))
            traits = tuple(made.annotations.items()), made.only_node, own, pod in unsettled, is_queued
            key = pod.template, made.template, traits
            if key not in known:
                size = self._measure.size(made)
                if made.template is not pod.template:  # It may stay as it is.
                    old = self._measure.size(devices.without_allocations(pod))
                    size = {limit: min(amount, old[limit]) for limit, amount in size.items() if limit in old}
                shared = {limit: amount for limit, amount in size.items() if not limit.is_exclusive}
                # Kueue chooses again the selector and tolerations that it gave a pod.
                mask = self._reached(made) if is_queued else self._reached(made) & self._allowed(made)
                packed = np.packbits(mask).tobytes()
                self.wide_masks.setdefault(packed, mask)
                number = classes.setdefault((packed, *shared.items()), len(classes))
                if number == len(sizes):
                    sizes.append(shared)
                    self.masks.append(np.logical_and.reduce([mask, *(self.room(k) >= v for k, v in shared.items())]))
                known[key] = number, [limit for limit in size if limit.is_exclusive]
            class_of.append(known[key][0])
            for limit in known[key][1]:
                self.exclusive.setdefault(limit, []).append(index)
        self.class_of = np.array(class_of, dtype=np.int64)
        self.limits = list(dict.fromkeys(limit for size in sizes for limit in size))
        rows = [[size.get(limit, 0) for limit in self.limits] for size in sizes]
        self.sizes = np.array(rows, dtype=np.float64).reshape(len(sizes), len(self.limits))
        """By class and limit."""

    def _allowed(self, pod: Pod) -> Mask:
        """Return the nodes that the pod's selector and tolerations allow."""
        nodes, spec, filters = self._plane.cluster.nodes, pod.template.spec, self._filters(pod)
        if spec.node_name:
            return nodes.named([spec.node_name])
        mask = nodes.everywhere()
        if "NodeAffinity" in filters:
            mask &= nodes.selected_by(pod.template) & (nodes.named([pod.only_node]) if pod.only_node else True)
        if "TaintToleration" in filters:
            mask &= ~nodes.barred_by_taints(spec.tolerations)
        if "NodeUnschedulable" in filters and not pod.template.tolerates(CORDON):
            mask &= ~self._cordoned
        return mask

    def _reached(self, pod: Pod) -> Mask:
        """Return the nodes that reach the pod's persistent volumes."""
        nodes = self._plane.cluster.nodes
        mask = nodes.everywhere()
        for source in (own.persistent_volume_claim for own in pod.template.spec.volumes):
            claim = source and self._storage.get(PersistentVolumeClaim, source.claim_name, pod.namespace)
            volume = self._storage.get(PersistentVolume, claim.spec.volume_name) if claim else None
            if volume and volume.spec.node_affinity.required and "VolumeBinding" in self._filters(pod):
                mask &= reach(volume, nodes)
        return mask

    def _filters(self, pod: Pod) -> set[str]:
        return {plugin.name for plugin in self._plane.settings.profiles.of(pod).at["filter"]}

    def _immovable(self) -> list[int]:
        few = [number for number, mask in enumerate(self.masks) if np.count_nonzero(mask) <= 1]
        suspects = np.flatnonzero(np.isin(self.class_of, few) & ~self.homeless).tolist()
        return [at for at in suspects if set(np.flatnonzero(self.masks[self.class_of[at]])) <= {self.node[at]}]


def _successors(plane: ControlPlane, pods: list[Pod]) -> dict[Pod, Pod]:
    """Return the pods that the API server would store in place of these, which admission may give another size."""
    trial, made = plane.fork(), {}
    for pod in pods:
        trial.server.forget(replace(pod, node=""))

    def place(created: list[Pod]) -> None:
        for pod in created:
            made[pod.key] = pod
            trial.server.members.edit(pod.workload)[pod.name] = replace(pod, node="(some node)")

    make_again(trial, pods, place)
    return {pod: made[pod.key] for pod in pods if pod.key in made}
