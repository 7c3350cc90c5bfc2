"""The dry run of preemption: on one node, the fewest and least important pods that must go."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from scheduling.arrays import Ints
from scheduling.cluster import Cluster, Ledger
from scheduling.framework.cycle import Cycle
from scheduling.framework.filters import Rejection, Trial
from scheduling.objects.pod import Pod

_NO_POD = 2**31
NOT_STARTED = "~"
"""Sorts after every timestamp. Upstream takes a missing start time to be now."""


class LowestPriority(Ledger):
    """On each node, the lowest priority among the pods that could be evicted."""

    def __init__(self, cluster: Cluster) -> None:
        self._lowest: Ints = np.full(len(cluster.nodes), _NO_POD, dtype=np.int64)
        self._stale = set(range(len(cluster.nodes)))

    def add_pod(self, pod: Pod, node: int) -> None:
        self._stale.add(node)

    remove_pod = add_pod

    def fork(self) -> Self:
        twin = object.__new__(type(self))
        twin._lowest, twin._stale = self._lowest.copy(), self._stale.copy()
        return twin

    def by_node(self, cluster: Cluster) -> Ints:
        while self._stale:
            node = self._stale.pop()
            priorities = [pod.template.priority for pod in cluster.pods_on[node] if not pod.stand_in]
            self._lowest[node] = min(priorities, default=_NO_POD)
        return self._lowest


class Victims(NamedTuple):
    pods: list[Pod]
    violations: int
    """How many of them break a disruption budget."""


def importance(pod: Pod) -> tuple[int, str]:
    """Sorts the most important first."""
    return -pod.template.priority, pod.start_time or NOT_STARTED


def select_victims(cycle: Cycle, node: int, violating: Callable[[Sequence[Pod]], list[Pod]]) -> Victims | Rejection:
    """Take off every pod of lower priority, then put back as many as leave the filters passing.

    `violating` picks, from pods in order of importance, those whose eviction would break a budget. They go back first.
    """
    priority = cycle.template.priority
    lower = [pod for pod in cycle.cluster.pods_on[node] if pod.template.priority < priority and not pod.stand_in]
    trials: list[Trial] = []
    for _, each in cycle.filters:
        if trial := each.trial(node):
            trial.remove_pods(lower)
            trials.append(trial)
            if rejection := trial.rejection():
                return rejection
        elif each.rejected[node]:
            return next(iter(each.rejections(np.array([node], dtype=np.int64))))[0]
    lower.sort(key=importance)
    protected = violating(lower)
    if protected:
        lower = [pod for pod in lower if pod not in protected]
    violations = _put_back(protected, trials)
    return Victims(violations + _put_back(lower, trials), len(violations))


def _put_back(pods: Sequence[Pod], trials: Sequence[Trial]) -> list[Pod]:
    """Returns the pods that could not stay."""
    victims = []
    for pod in pods:
        for trial in trials:
            trial.add_pod(pod)
        for trial in trials:
            if trial.rejection():
                victims.append(pod)
                for each in trials:
                    each.remove_pods((pod,))
                break
    return victims
