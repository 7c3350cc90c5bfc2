"""Finds the jobs that wait for room in one of Kueue's topologies, and for which no new nodes would make that room."""

import math
from collections.abc import Iterable

from kubefit.scheduling.objects.node import HOSTNAME
from kubefit.scheduling.objects.pod import Pod
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.emulators.prediction.evaluate.spares import Spares
from kubefit.simulator.emulators.prediction.options import NodeGroupOptions
from kubefit.simulator.kueue.flavors import levels_of, with_flavors, within_topology
from kubefit.simulator.kueue.jobs import JobKey, Reason
from kubefit.simulator.kueue.topology import room_for
from kubefit.simulator.node_groups import ACCESS_SWITCH


def too_large_for_a_domain(
    plane: ControlPlane, pods: Iterable[Pod], options: NodeGroupOptions, spares: Spares
) -> set[Pod]:
    """Return those of these pods whose jobs need a domain that no node group can make large enough."""
    if plane.kueue is None:
        return set()
    roster = plane.kueue.roster
    by_job: dict[JobKey, list[Pod]] = {}
    for pod in pods:
        if (member := roster.member(pod)) and member.key in roster.queues.waiting:
            by_job.setdefault(member.key, []).append(pod)
    hopeless: set[Pod] = set()
    for key, own in by_job.items():
        lacks_room = [reason for reason in roster.queues.wait_of(key).reasons if reason.pod_set]
        if lacks_room and all(_is_too_large(reason, plane, options, spares) for reason in lacks_room):
            hopeless.update(own)
    return hopeless


def _is_too_large(reason: Reason, plane: ControlPlane, options: NodeGroupOptions, spares: Spares) -> bool:
    pod_set, objects = reason.pod_set, plane.cluster.objects
    assert pod_set is not None
    levels, required = max(levels_of(flavor, objects) for flavor in reason.flavors), pod_set.topology.required
    path = levels[: levels.index(required) + 1] if required else ()
    template = within_topology(with_flavors(pod_set.template, reason.flavors), reason.flavors, objects)
    most = []
    for group in filter(options.most.__getitem__, spares.groups_for(Pod("", template))):
        cluster = spares.cluster_with(group)
        if room := int(room_for(template, cluster, cluster.requested)[len(plane.cluster.nodes) :].max(initial=0)):
            per_switch = options.sources[group].group.nodes_per_switch if ACCESS_SWITCH in path else None
            most.append(room * (1 if HOSTNAME in path else per_switch or math.inf))
    return max(most, default=0) < pod_set.size
