"""The order in which pods reach the scheduler's queue."""

from collections.abc import Callable
from itertools import filterfalse
from operator import attrgetter
from random import Random

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.simulator.devices import amounts_of, device_usage
from kubefit.simulator.schema.request import Order

_is_pinned = attrgetter("only_node")


def in_arrival_order(pods: list[Pod], order: Order, cluster: Cluster, random: Random) -> list[Pod]:
    """Return the pods in the order in which they reach the queue.

    DaemonSet pods come first: they have no choice of node, and on a new node they start before it is ready.
    """
    if order == "shuffled":
        pods = random.sample(pods, len(pods))
    elif order == "largest-first":
        pods = sorted(pods, key=_size_in(cluster), reverse=True)
    return daemons_first(pods)


def daemons_first(pods: list[Pod]) -> list[Pod]:
    return [*filter(_is_pinned, pods), *filterfalse(_is_pinned, pods)] if any(map(_is_pinned, pods)) else pods


def _size_in(cluster: Cluster) -> Callable[[Pod], tuple[float, float]]:
    """Return a sort key: a pod's greatest share of any resource of the largest node, then the sum of its shares."""
    largest = {name: int(cluster.allocatable_of(name).max(initial=0)) for name in cluster.nodes.rows}
    largest |= {name: int(usage.capacity.max(initial=0)) for name, usage in device_usage(cluster).items()}
    known: dict[tuple[PodTemplate, int], tuple[float, float]] = {}

    def size(pod: Pod) -> tuple[float, float]:
        key = pod.template, id(pod.annotations)
        if key not in known:
            shares = [asked / largest[name] for name, asked in amounts_of(pod).items() if largest.get(name)]
            known[key] = max(shares, default=0.0), sum(shares)
        return known[key]

    return size
