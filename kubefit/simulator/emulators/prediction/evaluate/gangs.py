"""Finds the gangs that no new nodes would let start, so that a plan need not place them."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from kubefit.scheduling.objects.pod import Pod
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.emulators.prediction.bound.gangs import gangs_among
from kubefit.simulator.emulators.prediction.evaluate.spares import Spares
from kubefit.simulator.gangs.gang import Gang, in_all_nodes


def gangs_beyond_help(plane: ControlPlane, pending: Iterable[Pod], spares: Spares) -> set[Pod]:
    """Return the pending members of the gangs that would not reach their minimums on any number of new nodes."""
    hopeless: set[Pod] = set()
    for gang, pods in gangs_among(plane, pending):
        gang.start_count(pods)
        if gang.lacking and any(not spares.have(name) for name in _lacking_in_all_nodes(plane, gang)):
            hopeless.update(pods)
        for template, replicas in groupby(pods if gang.lacking else (), attrgetter("template")):
            same = list(replicas)
            # An affinity may be for another member, which has no node now.
            may_follow = template.spec.affinity.pod_affinity.required
            if may_follow or plane.scheduler.fits(same[0]) or spares.any_takes(same[0]):
                for member in same:
                    gang.count(member)
        if gang.lacking:
            hopeless.update(pods)
            hopeless.update(pod for ref in gang.partners for pod in plane.gangs.waiting(plane, ref))
    return hopeless


def _lacking_in_all_nodes(plane: ControlPlane, gang: Gang) -> list[str]:
    """Return the resources of a gang's `minResources` that keep it from being tried."""
    cluster, wanted = plane.cluster, gang.min_resources if gang.shortage() else Counter()
    free = {name: in_all_nodes(cluster, cluster.allocatable_of(name) - cluster.requested_of(name)) for name in wanted}
    return list(wanted - Counter(free))
