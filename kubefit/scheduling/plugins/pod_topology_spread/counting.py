"""Counts by node the pods that a spread constraint selects."""

import copy
from typing import Self

from kubefit.scheduling.cluster import Cluster, Ledger
from kubefit.scheduling.copy_on_write import CopyOnWrite
from kubefit.scheduling.label_index import NodeCounts, PodGroup, SelectorIndex, bump
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.selectors import Selector

_MOST_GROUPS = 32
"""A selector that may match more pod groups than this is counted once, and then follows each change."""


def count_staying(cluster: Cluster, selector: Selector, namespace: str) -> NodeCounts:
    """Count the selected pods that are not terminating."""
    if cluster.groups_for(selector).candidates(selector, namespace) <= _MOST_GROUPS:
        return cluster.count_pods(selector, namespace, _is_staying)
    return cluster.ledger(_BroadSelectors).count(cluster, selector, namespace)


def _is_staying(group: PodGroup) -> bool:
    return not group.terminating


class _BroadSelectors(Ledger):
    """The counts for selectors of pods that each have labels of their own, such as a LeaderWorkerSet's Service has."""

    def __init__(self, cluster: Cluster) -> None:
        self._counts: CopyOnWrite[tuple[str, Selector], NodeCounts] = CopyOnWrite(dict)
        self._index: SelectorIndex[Selector] = SelectorIndex()

    def count(self, cluster: Cluster, selector: Selector, namespace: str) -> NodeCounts:
        if (namespace, selector) not in self._counts:
            self._index.add(namespace, selector, selector)
            self._counts.edit((namespace, selector)).update(cluster.count_pods(selector, namespace, _is_staying))
        return self._counts.read((namespace, selector)).copy()

    def add_pod(self, pod: Pod, node: int, change: int = 1) -> None:
        for selector in () if pod.terminating else self._index.selecting(pod.namespace, pod.template.labels):
            bump(self._counts.edit((pod.namespace, selector)), node, change)

    def remove_pod(self, pod: Pod, node: int) -> None:
        self.add_pod(pod, node, -1)

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin._counts, twin._index = self._counts.fork(), self._index.fork()
        return twin
