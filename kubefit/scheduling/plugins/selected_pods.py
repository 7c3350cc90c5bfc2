"""Counts by node the pods that a spread constraint or an affinity term selects."""

import copy
from typing import NamedTuple, Self

from kubefit.scheduling.cluster import Cluster, Ledger
from kubefit.scheduling.copy_on_write import CopyOnWrite
from kubefit.scheduling.label_index import NodeCounts, SelectorIndex, bump
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.selectors import Selector

ANY_NAMESPACE = "*"
_MOST_GROUPS = 32
"""A selector that may match more pod groups than this is counted once, and then follows each change."""


class _Query(NamedTuple):
    selector: Selector
    namespace: str | None
    with_terminating: bool

    def by_node(self, cluster: Cluster) -> NodeCounts:
        everyone = self.with_terminating
        return cluster.count_pods(self.selector, self.namespace, lambda group: everyone or not group.terminating)


def count_selected(
    cluster: Cluster, selector: Selector, namespace: str | None, *, with_terminating: bool = False
) -> NodeCounts:
    """Count the selected pods in `namespace` or, if it is None, in all. The caller may change the result."""
    query = _Query(selector, namespace, with_terminating)
    if cluster.groups_for(selector).candidates(selector, namespace) <= _MOST_GROUPS:
        return query.by_node(cluster)
    return cluster.ledger(_BroadSelectors).count(cluster, query)


class _BroadSelectors(Ledger):
    """The counts for selectors of pods that each have labels of their own, such as a LeaderWorkerSet's Service has."""

    def __init__(self, cluster: Cluster) -> None:
        self._counts: CopyOnWrite[_Query, NodeCounts] = CopyOnWrite(dict)
        self._index: SelectorIndex[_Query] = SelectorIndex()

    def count(self, cluster: Cluster, query: _Query) -> NodeCounts:
        if query not in self._counts:
            self._index.add(query.namespace or ANY_NAMESPACE, query.selector, query)
            self._counts.edit(query).update(query.by_node(cluster))
        return self._counts.read(query).copy()

    def add_pod(self, pod: Pod, node: int, change: int = 1) -> None:
        for scope in (pod.namespace, ANY_NAMESPACE):
            for query in self._index.selecting(scope, pod.template.labels):
                if query.with_terminating or not pod.terminating:
                    bump(self._counts.edit(query), node, change)

    def remove_pod(self, pod: Pod, node: int) -> None:
        self.add_pod(pod, node, -1)

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin._counts, twin._index = self._counts.fork(), self._index.fork()
        return twin
