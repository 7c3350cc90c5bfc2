"""Finds the pods that their gangs or queues hold back whatever is added, so that no nodes are bought for them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.gangs.gang import Gang, total_of
from kubefit.simulator.gangs.membership import GangRef, gang_of
from kubefit.simulator.gangs.volcano import VolcanoGang
from kubefit.simulator.kinds import traits_of


def held_back(plane: ControlPlane, wanted: Iterable[Pod], pending: Iterable[Pod]) -> list[ObjectRef]:
    """Return workloads among the apps that cannot have all their pods, even if every pod is given a node."""
    held: list[ObjectRef] = []
    asked: dict[str | None, Counter[str]] = {}
    others = _by_gang(pending)
    for gang, pods in gangs_among(plane, wanted):
        members = pods + others.get(gang.ref, [])
        # While old pods still ran, the gang may have had its minimum.
        is_new = not any(plane.snapshot.state.members.read(pod.workload) for pod in pods)
        gang.start_count(members)
        is_held = is_new and not gang.has_started() and gang.obstacle(members)
        if isinstance(gang, VolcanoGang):
            asked[gang.queue] = total = asked.get(gang.queue, Counter()) + total_of(pods)
            is_held = is_held or gang.limits.closed() or gang.limits.overflow(total)
        held += [pods[0].workload] if is_held else []
    return held


def free_to_start(plane: ControlPlane, wanted: Sequence[Pod], pending: Sequence[Pod]) -> dict[Pod, Sequence[Pod]]:
    """Return the pending members that only the lack of nodes can hold back, each with those that must fit with it."""
    gangs = list(gangs_among(plane, (*wanted, *pending)))
    asked: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
    for gang, pods in gangs:
        asked[gang.queue].update(total_of(pods) | gang.min_resources)
    free: dict[Pod, Sequence[Pod]] = {}
    is_pending = set(pending).__contains__
    for gang, pods in gangs:
        gang.start_count(pods)
        doubts: list[object] = [gang.obstacle(pods), gang.partners, gang.min_resources.keys() - total_of(pods).keys()]
        if isinstance(gang, VolcanoGang):
            doubts.append(gang.limits.overflow(asked[gang.queue]))
        if gang.minimum > 1:
            # Members that run may be preempted, and a StatefulSet may never make its later pods.
            is_ordered = any(traits_of(pod.workload.kind).has_ordinals for pod in pods)
            doubts += [gang.running, is_ordered, not gang.counts_running]
        if not any(doubts):
            own = list(filter(is_pending, pods))
            free |= dict.fromkeys(own, own if gang.minimum > 1 else ())
    return free


def in_whole_gangs(sure: list[Pod], free: Mapping[Pod, Sequence[Pod]]) -> list[Pod]:
    """Return the pods that are sure of a node, less those that wait for a member which is not."""
    gangs, are_sure = {own[0]: own for own in free.values() if own}, set(sure).issuperset
    held = {pod for own in gangs.values() if not are_sure(own) for pod in own}
    return [pod for pod in sure if pod not in held]


def gangs_among(plane: ControlPlane, pods: Iterable[Pod]) -> Iterator[tuple[Gang, list[Pod]]]:
    return ((gang, own) for own in _by_gang(pods).values() if (gang := plane.gangs.read(plane, own[0])))


def _by_gang(pods: Iterable[Pod]) -> dict[GangRef, list[Pod]]:
    gangs: dict[GangRef, list[Pod]] = {}
    for pod in pods:
        if ref := gang_of(pod):
            gangs.setdefault(ref, []).append(pod)
    return gangs
