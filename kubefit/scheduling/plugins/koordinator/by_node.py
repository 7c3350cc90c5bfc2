"""Caches for what Koordinator's plugins work out node by node."""

from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

import numpy as np

from kubefit.scheduling.arrays import Ints
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework.node_states import NodeStates
from kubefit.scheduling.objects.pod import Pod

S = TypeVar("S", bound=Hashable)
T = TypeVar("T")


_MOST_COLUMNS = 512


class TabulatedStates(NodeStates[S]):
    """Node states with cached tables of numbers about them. A row is recomputed only when its node's state changes."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._tables: dict[Hashable, tuple[Ints, Ints, dict[int, Sequence[int]]]] = {}

    def table(
        self, cluster: Cluster, key: Hashable, row_of: Callable[[int], Sequence[int]], width: int, nodes: Ints
    ) -> Ints:
        """Return a row for each of `nodes`. `key` must hold all that `row_of` depends on besides the node's state."""
        codes = self.codes(cluster)
        if key not in self._tables:
            if len(self._tables) >= _MOST_COLUMNS:
                self._tables.clear()
            self._tables[key] = np.full(len(codes), -1), np.zeros((len(codes), width), dtype=np.int64), {}
        seen, table, rows = self._tables[key]
        changed = nodes[seen[nodes] != codes[nodes]]
        if len(changed):
            seen[changed] = new = codes[changed]
            for code, node in dict(zip(new.tolist(), changed.tolist(), strict=True)).items():
                if code not in rows:
                    rows[code] = row_of(node)
            table[changed] = [rows[code] for code in new.tolist()]
        return table[nodes]


class UntilChanged(Generic[T]):
    """A cache of one result per node, which is kept for as long as the node has the same pods."""

    def __init__(self, cluster: Cluster, answer: Callable[[int], T]) -> None:
        self._pods_on, self._answer = cluster.pods_on, answer
        self._known: dict[int, tuple[Sequence[Pod], T]] = {}

    def __call__(self, node: int) -> T:
        known = self._known.get(node)
        if known is None or known[0] is not self._pods_on[node]:
            known = self._known[node] = self._pods_on[node], self._answer(node)
        return known[1]
