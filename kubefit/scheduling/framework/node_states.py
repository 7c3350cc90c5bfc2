"""Caches the results of plugins whose rule is plain Python over one node's state.

A cluster has few distinct states, so an answer is remembered by the state and the request, and worked out once.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, Generic, Self, TypeVar

import numpy as np

from kubefit.scheduling.arrays import Ints, Mask
from kubefit.scheduling.cluster import Cluster, Ledger
from kubefit.scheduling.framework.filters import Rejection
from kubefit.scheduling.framework.lazy_nodes import Evicted, LazyFilter, LazyScorer
from kubefit.scheduling.framework.scorers import Normalize
from kubefit.scheduling.objects.pod import Pod

S = TypeVar("S", bound=Hashable)
T = TypeVar("T")

_MOST_QUESTIONS = 4096


class NodeStates(Ledger, ABC, Generic[S]):
    """A ledger that gives each distinct node state a code. Forks share the codes."""

    def __init__(self, cluster: Cluster) -> None:
        self.states: list[S] = []
        self._code_of: dict[S, int] = {}
        self._answers: dict[Hashable, dict[int, Any]] = {}
        self._codes: Ints = np.zeros(len(cluster.nodes), dtype=np.int64)
        self._stale = set(range(len(cluster.nodes)))

    @abstractmethod
    def state_of(self, cluster: Cluster, node: int, pods: Sequence[Pod]) -> S:
        """Return the node's state with these pods on it. Leave its name out, or no two nodes will be equal."""

    def concerns(self, pod: Pod) -> bool:
        """Return whether this pod can affect a node's state."""
        return True

    def add_pod(self, pod: Pod, node: int) -> None:
        if self.concerns(pod):
            self._stale.add(node)

    def remove_pod(self, pod: Pod, node: int) -> None:
        self.add_pod(pod, node)

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin._codes, twin._stale = self._codes.copy(), self._stale.copy()
        return twin

    def code(self, state: S) -> int:
        code = self._code_of.setdefault(state, len(self.states))
        if code == len(self.states):
            self.states.append(state)
        return code

    def codes(self, cluster: Cluster) -> Ints:
        while self._stale:
            node = self._stale.pop()
            self._codes[node] = self.code(self.state_of(cluster, node, cluster.pods_on[node]))
        return self._codes

    def at(self, cluster: Cluster, node: int) -> S:
        return self.states[int(self.codes(cluster)[node])]

    def ask(self, cluster: Cluster, question: Hashable, answer: Callable[[S], T]) -> "Answers[S, T]":
        """Return `answer`, cached under `question`, which must hold the rule, request and args that it depends on."""
        if len(self._answers) >= _MOST_QUESTIONS:
            self._answers.clear()
        return Answers(self, cluster, answer, self._answers.setdefault(question, {}))


class Answers(Generic[S, T]):
    """The results of one function of node state, computed on demand for any node of a cluster."""

    def __init__(self, states: NodeStates[S], cluster: Cluster, answer: Callable[[S], T], known: dict[int, T]) -> None:
        self.states, self.cluster = states, cluster
        self._answer, self._known = answer, known

    def at(self, node: int) -> T:
        return self._of(int(self.states.codes(self.cluster)[node]))

    def without(self, node: int, evicted: Evicted) -> T:
        """Return the answer on a node that these pods have left."""
        if not evicted:
            return self.at(node)
        pods = [pod for pod in self.cluster.pods_on[node] if pod not in evicted]
        return self._of(self.states.code(self.states.state_of(self.cluster, node, pods)))

    def as_filter(self) -> LazyFilter:
        """Return the filter that rejects the nodes whose answer is a Rejection. Any other answer passes."""
        rejected = self.column(lambda answer: isinstance(answer, Rejection)).astype(np.bool_)
        return LazyFilter(self.cluster, rejected, lambda node, evicted: _rejection(self.without(node, evicted)))

    def as_scorer(self: "Answers[S, int]", normalize: Normalize | None = None) -> LazyScorer:
        """Return the scorer that takes each feasible node's answer as its raw score."""
        raw, unknown = np.zeros(len(self.cluster.nodes), dtype=np.int64), self.cluster.nodes.everywhere()
        return LazyScorer(raw, unknown, self.at, normalize, partial(self.column, int))

    def column(self, value: Callable[[T], int], nodes: Mask | None = None) -> Ints:
        """Return `value` of the answer for each of `nodes`, or for all nodes."""
        codes = self.states.codes(self.cluster)
        distinct, positions = np.unique(codes if nodes is None else codes[nodes], return_inverse=True)
        return np.array([value(self._of(code)) for code in distinct.tolist()], dtype=np.int64)[positions]

    def _of(self, code: int) -> T:
        if code not in self._known:
            self._known[code] = self._answer(self.states.states[code])
        return self._known[code]


def _rejection(answer: object) -> Rejection | None:
    return answer if isinstance(answer, Rejection) else None
