"""An index from what pods hold, such as ports and claims, to the nodes where they hold it."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from typing import Self

from kubefit.scheduling.cluster import Cluster, Ledger
from kubefit.scheduling.copy_on_write import CopyOnWrite
from kubefit.scheduling.label_index import NodeCounts, bump
from kubefit.scheduling.objects.pod import Pod


class Holders(Ledger, ABC):
    """A ledger of the nodes on which pods hold each thing that `held_by` names."""

    reads_only_pods = True

    def __init__(self, cluster: Cluster) -> None:
        self.counts: CopyOnWrite[Hashable, NodeCounts] = CopyOnWrite(dict)
        for pod, node in cluster.bound_pods():
            self.add_pod(pod, node)

    @abstractmethod
    def held_by(self, pod: Pod) -> Iterable[Hashable]: ...

    def add_pod(self, pod: Pod, node: int) -> None:
        for thing in self.held_by(pod):
            bump(self.counts.edit(thing), node, 1)

    def remove_pod(self, pod: Pod, node: int) -> None:
        for thing in self.held_by(pod):
            bump(self.counts.edit(thing), node, -1)

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.counts = self.counts.fork()
        return twin

    def nodes_with(self, things: Iterable[Hashable]) -> set[int]:
        return {node for thing in things for node in self.counts.read(thing)}
