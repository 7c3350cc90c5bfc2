"""Finds the pods that their gangs or queues hold back whatever is added, so that no nodes are bought for them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import attrgetter

from scheduling.objects.base import ObjectRef
from scheduling.objects.pod import Pod
from simulator.control_plane import ControlPlane
from simulator.gangs.gang import Gang, total_of
from simulator.gangs.membership import GangRef, gang_of
from simulator.gangs.volcano import VolcanoGang


def held_back(plane: ControlPlane, wanted: Iterable[Pod], pending: Iterable[Pod]) -> list[ObjectRef]:
    """Return workloads among the apps that cannot have all their pods, even if every pod is given a node."""
    held: list[ObjectRef] = []
    asked: dict[str | None, Counter[str]] = {}
    others = _by_gang(pending)
    for gang, pods in _gangs(plane, wanted):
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


def gangs_beyond_help(plane: ControlPlane, pending: Iterable[Pod], has_a_place: Callable[[Pod], bool]) -> set[Pod]:
    """Return the pending members of the gangs that would not reach their minimums on any number of new nodes."""
    hopeless: set[Pod] = set()
    for gang, pods in _gangs(plane, pending):
        gang.start_count(pods)
        for template, replicas in groupby(pods if gang.lacking else (), attrgetter("template")):
            same = list(replicas)
            # An affinity may be for another member, which has no node now.
            if template.spec.affinity.pod_affinity.required or plane.scheduler.fits(same[0]) or has_a_place(same[0]):
                for member in same:
                    gang.count(member)
        if gang.lacking:
            hopeless.update(pods)
            hopeless.update(pod for ref in gang.partners for pod in plane.gangs.waiting(plane, ref))
    return hopeless


def _gangs(plane: ControlPlane, pods: Iterable[Pod]) -> Iterator[tuple[Gang, list[Pod]]]:
    return ((gang, own) for own in _by_gang(pods).values() if (gang := plane.gangs.read(plane, own[0])))


def _by_gang(pods: Iterable[Pod]) -> dict[GangRef, list[Pod]]:
    gangs: dict[GangRef, list[Pod]] = {}
    for pod in pods:
        if ref := gang_of(pod):
            gangs.setdefault(ref, []).append(pod)
    return gangs
