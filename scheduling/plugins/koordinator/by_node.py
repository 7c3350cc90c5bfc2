"""Filters, scorers and columns for rules that are worked out one node at a time."""

from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

import numpy as np

from scheduling.arrays import Ints, Mask, Scores
from scheduling.cluster import Cluster
from scheduling.framework import Filter, Rejection, Scorer
from scheduling.framework.filters import Groups, PodListTrial, Trial, grouped
from scheduling.framework.node_states import Answers, NodeStates
from scheduling.framework.scorers import Normalize
from scheduling.objects.pod import Pod

S = TypeVar("S", bound=Hashable)
T = TypeVar("T")

Evicted = frozenset[Pod]
"""The pods that a dry run of preemption has taken off a node."""
NOBODY: Evicted = frozenset()
Verdict = Callable[[int, Evicted], Rejection | None]

_MOST_COLUMNS = 512


class TabulatedStates(NodeStates[S]):
    """Node states, with numbers about them kept as columns. Only nodes whose state changed are looked at again."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._tables: dict[Hashable, tuple[Ints, Ints, dict[int, Sequence[int]]]] = {}

    def table(
        self, cluster: Cluster, key: Hashable, row_of: Callable[[int], Sequence[int]], width: int, nodes: Ints
    ) -> Ints:
        """A row for each of `nodes`. `key` must hold all that `row_of(node)` depends on besides the node's state."""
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
    """An answer for each node, kept for as long as the node has the same pods."""

    def __init__(self, cluster: Cluster, answer: Callable[[int], T]) -> None:
        self._pods_on, self._answer = cluster.pods_on, answer
        self._known: dict[int, tuple[tuple[Pod, ...], T]] = {}

    def __call__(self, node: int) -> T:
        known = self._known.get(node)
        if known is None or known[0] is not self._pods_on[node]:
            known = self._known[node] = self._pods_on[node], self._answer(node)
        return known[1]


def answer_without(answers: Answers[S, T], node: int, evicted: Evicted) -> T:
    if not evicted:
        return answers.at(node)
    return answers.with_pods(node, [pod for pod in answers.cluster.pods_on[node] if pod not in evicted])


class VerdictFilter(Filter):
    """Starts from `rejected`, and asks for a node's verdict when it changes or someone needs the words."""

    def __init__(self, cluster: Cluster, rejected: Mask, verdict: Verdict) -> None:
        self.rejected = rejected
        self._pods_on, self._verdict = cluster.pods_on, verdict

    def add_pod(self, pod: Pod, node: int) -> bool:
        self.rejected[node] = full = self._verdict(node, NOBODY) is not None
        return full

    def rejections(self, nodes: Ints) -> Groups:
        return grouped(nodes, lambda node: self._verdict(node, NOBODY))

    def trial(self, node: int) -> Trial:
        everyone = frozenset(self._pods_on[node])
        return PodListTrial(self._pods_on[node], lambda pods: self._verdict(node, everyone.difference(pods)))


class NodeScorer(Scorer):
    """Starts from `raw`. A node that is `unknown`, or that gets a pod, is scored once it is feasible."""

    def __init__(
        self, raw: Ints, unknown: Mask, score_of: Callable[[int], int], normalize: Normalize | None = None
    ) -> None:
        self._raw, self._unknown, self._score_of, self._normalize = raw, unknown, score_of, normalize

    def score(self, feasible: Mask, out: Scores) -> None:
        for node in (self._unknown & feasible).nonzero()[0].tolist():
            self._raw[node], self._unknown[node] = self._score_of(node), False
        out[:] = self._normalize(self._raw, feasible) if self._normalize else self._raw

    def add_pod(self, pod: Pod, node: int) -> None:
        self._unknown[node] = True
