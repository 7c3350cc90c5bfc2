"""Selects preemption victims on one node: the fewest and least important pods that must go."""

import copy
from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from kubefit.scheduling.arrays import Ints
from kubefit.scheduling.cluster import Cluster, Ledger
from kubefit.scheduling.framework.cycle import Cycle
from kubefit.scheduling.framework.filters import Filter, PodListDryRun, PreemptionDryRun, Rejection
from kubefit.scheduling.objects.pod import Pod

_NO_POD = 2**31
NOT_STARTED = "~"
"""The start time of a pod that has none. It sorts last, since upstream takes a missing start time to be now."""


class Evictable(Ledger):
    """A ledger of each node's pods in order of importance, with the lowest priority among them."""

    def __init__(self, cluster: Cluster) -> None:
        self._pods: list[list[Pod]] = [[]] * len(cluster.nodes)
        self._lowest: Ints = np.full(len(cluster.nodes), _NO_POD, dtype=np.int64)
        self._unsorted = set(range(len(cluster.nodes)))
        self._stale = set(range(len(cluster.nodes)))
        """The nodes whose lowest priority may be too low, since pods have gone."""
        self.lowest_priorities(cluster)  # now, or each fork would go through all pods

    def add_pod(self, pod: Pod, node: int) -> None:
        self._unsorted.add(node)
        if not pod.placeholder and pod.template.priority < self._lowest[node]:
            self._lowest[node] = pod.template.priority

    def remove_pod(self, pod: Pod, node: int) -> None:
        self._unsorted.add(node)
        self._stale.add(node)

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin._pods, twin._lowest = self._pods.copy(), self._lowest.copy()
        twin._unsorted, twin._stale = self._unsorted.copy(), self._stale.copy()
        return twin

    def lowest_priorities(self, cluster: Cluster) -> Ints:
        while self._stale:
            node = self._stale.pop()
            priorities = [pod.template.priority for pod in cluster.pods_on[node] if not pod.placeholder]
            self._lowest[node] = min(priorities, default=_NO_POD)
        return self._lowest

    def below(self, priority: int, cluster: Cluster, node: int) -> list[Pod]:
        """Return the node's pods of lower priority than `priority`, the most important first."""
        if node in self._unsorted:
            self._pods[node] = sorted((pod for pod in cluster.pods_on[node] if not pod.placeholder), key=importance)
            self._unsorted.discard(node)
        pods = self._pods[node]
        return pods[bisect_right(pods, -priority, key=_falling_priority) :]


class Victims(NamedTuple):
    """The pods that preemption would evict from one node."""

    pods: list[Pod]
    violations: int
    """How many of them break a disruption budget."""


def importance(pod: Pod) -> tuple[int, str]:
    """Return a sort key that puts the most important pod first."""
    return -pod.template.priority, pod.start_time or NOT_STARTED


def _falling_priority(pod: Pod) -> int:
    return -pod.template.priority


def select_victims(cycle: Cycle, node: int, violating: Callable[[Sequence[Pod]], list[Pod]]) -> Victims | Rejection:
    """Take off every pod of lower priority, then put back as many as leave the filters passing.

    `violating` picks, from pods in order of importance, those whose eviction would break a budget. They go back first.
    """
    lower = cycle.cluster.ledger(Evictable).below(cycle.template.priority, cycle.cluster, node)
    if protected := dict.fromkeys(violating(lower)):
        lower = [*protected, *(pod for pod in lower if pod not in protected)]
    dry_runs = [run for _, made in cycle.filters if (run := made.trial(node) or _standing_verdict(made, node))]
    # Where fewer pods never turn a pass into a rejection, those that would all go back need not come off at all.
    step = 2 if all(run.monotonic for run in dry_runs) else len(lower)
    staying = len(lower)
    while True:
        leaving = lower[max(0, staying - step) : staying]
        staying, step = staying - len(leaving), step * 2
        for run in dry_runs:
            run.remove_pods(leaving)
        if not (rejection := _first_rejection(dry_runs)):
            break
        if not staying:
            return rejection
    victims = [pod for pod in lower[staying:] if not _put_back(pod, dry_runs)]
    return Victims(victims, sum(pod in protected for pod in victims) if protected else 0)


def _standing_verdict(node_filter: Filter, node: int) -> PreemptionDryRun | None:
    if not node_filter.rejected[node]:
        return None
    rejection, _ = next(iter(node_filter.rejections(np.array([node], dtype=np.int64))))
    return PodListDryRun((), lambda _: rejection)


def _first_rejection(dry_runs: Sequence[PreemptionDryRun]) -> Rejection | None:
    for run in dry_runs:
        if rejection := run.rejection():
            return rejection
    return None


def _put_back(pod: Pod, dry_runs: Sequence[PreemptionDryRun]) -> bool:
    for run in dry_runs:
        run.add_pod(pod)
    if _first_rejection(dry_runs) is None:
        return True
    for run in dry_runs:
        run.remove_pods((pod,))
    return False
