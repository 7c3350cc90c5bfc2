"""A filter and a scorer for rules that are worked out one node at a time, and only when that node matters."""

from collections.abc import Callable

from kubefit.scheduling.arrays import Ints, Mask, Scores
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework.filters import Filter, Groups, PodListDryRun, PreemptionDryRun, Rejection, grouped
from kubefit.scheduling.framework.scorers import Normalize, Scorer
from kubefit.scheduling.objects.pod import Pod

Evicted = frozenset[Pod]
"""The pods that a dry run of preemption has taken off a node."""


NOBODY: Evicted = frozenset()


NodeCheck = Callable[[int, Evicted], Rejection | None]


class LazyFilter(Filter):
    """A filter that starts from `rejected`, and checks a node only when it changes or a message is needed."""

    is_local = True

    def __init__(self, cluster: Cluster, rejected: Mask, verdict: NodeCheck) -> None:
        self.rejected = rejected
        self._pods_on, self._verdict = cluster.pods_on, verdict

    def add_pod(self, pod: Pod, node: int) -> bool:
        self.rejected[node] = full = self._verdict(node, NOBODY) is not None
        return full

    def rejections(self, nodes: Ints) -> Groups:
        return grouped(nodes, lambda node: self._verdict(node, NOBODY))

    def trial(self, node: int) -> PreemptionDryRun:
        everyone = frozenset(self._pods_on[node])
        return PodListDryRun(self._pods_on[node], lambda pods: self._verdict(node, everyone.difference(pods)))


class LazyScorer(Scorer):
    """A scorer that starts from `raw`, and scores a node that is `unknown`, or that gets a pod, once it is feasible."""

    def __init__(
        self,
        raw: Ints,
        unknown: Mask,
        score_of: Callable[[int], int],
        normalize: Normalize | None = None,
        scores_of: Callable[[Mask], Ints] | None = None,
    ) -> None:
        """`scores_of` is an optional faster way to score many nodes at once."""
        self._raw, self._unknown, self._normalize = raw, unknown, normalize
        self._score_of, self._scores_of = score_of, scores_of

    def score(self, feasible: Mask, out: Scores) -> None:
        wanted = self._unknown & feasible
        nodes = wanted.nonzero()[0]
        if self._scores_of and len(nodes) > 1:
            self._raw[wanted] = self._scores_of(wanted)
        else:
            for node in nodes.tolist():
                self._raw[node] = self._score_of(node)
        self._unknown ^= wanted
        out[:] = self._normalize(self._raw, feasible) if self._normalize else self._raw

    def add_pod(self, pod: Pod, node: int) -> None:
        self._unknown[node] = True
