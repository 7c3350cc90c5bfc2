"""Filters nodes by hard spread constraints: no domain may get more than maxSkew ahead of the emptiest."""

from collections.abc import Sequence

import numpy as np

from scheduling.arrays import Ints, Mask
from scheduling.framework import Cause, Filter, Rejection
from scheduling.framework.filters import Groups, PreemptionDryRun, first_rejections
from scheduling.objects.pod import Pod
from scheduling.plugins import reasons
from scheduling.plugins.pod_topology_spread.constraints import Constraint
from scheduling.text import listed

_FEW_DOMAINS = 8
_SKEWED = Rejection.curable(reasons.SPREAD)
_UNLABELLED = Rejection.final(reasons.SPREAD_LABEL)


class _Domains:
    """One constraint's pod counts by domain."""

    def __init__(self, constraint: Constraint) -> None:
        self.constraint = constraint
        column = constraint.column
        self.counts = constraint.by_domain()
        self.counted: Ints = np.flatnonzero(np.bincount(column.codes[constraint.counted], minlength=column.size))
        self.too_few = len(self.counted) < constraint.rule.min_domains
        self.headroom = constraint.rule.max_skew - constraint.selects_itself
        self.unlabelled: Mask = ~column.has_key
        self._masks: dict[bytes, Mask] = {}
        self.skewed = self._skewed()

    def lowest(self) -> int:
        counts = self.counts.take(self.counted)
        return 0 if self.too_few else int(counts[counts.argmin()])

    def add_pod(self, pod: Pod, node: int) -> bool:
        if not (self.constraint.counted[node] and self.constraint.counts(pod.template)):
            return False
        self.counts[self.constraint.column.code_list[node]] += 1
        self.skewed = self._skewed()
        return True

    def _skewed(self) -> Mask:
        """Return the nodes that would break maxSkew. Masks are cached, since the same sets of full zones recur."""
        full = self.counts > self.lowest() + self.headroom
        if len(full) > _FEW_DOMAINS:
            return full.take(self.constraint.column.codes)
        if (pattern := full.tobytes()) not in self._masks:
            self._masks[pattern] = full.take(self.constraint.column.codes)
        return self._masks[pattern]

    def unlabelled_cause(self) -> Cause:
        key = self.constraint.rule.topology_key
        return Cause(f"needs nodes with the label {key}", f"It spreads over {key}, so nodes without it are ruled out.")

    def skew_cause(self) -> Cause:
        rule = self.constraint.rule
        if self.too_few:
            why = f"minDomains is {rule.min_domains} and there are {len(self.counted)}, so none may hold more than that"
        else:
            values = list(self.constraint.column.code_of)
            emptiest = self.counted[self.counts[self.counted] == self.lowest()]
            why = f"the next pod belongs in {listed(values[code] for code in emptiest)}, which cannot take it"
        detail = f"Its spread over {rule.topology_key} allows a skew of {rule.max_skew}; {why}."
        return Cause(f"would break its spread over {rule.topology_key}", detail)


class SpreadFilter(Filter):
    """The filter of PodTopologySpread."""

    def __init__(self, constraints: list[Constraint]) -> None:
        self._domains = [_Domains(constraint) for constraint in constraints]
        self._unlabelled = np.logical_or.reduce([domains.unlabelled for domains in self._domains])
        self._combine()

    def add_pod(self, pod: Pod, node: int) -> bool:
        changed = [domains.add_pod(pod, node) for domains in self._domains]
        self._combine()
        return any(changed)

    def rejections(self, nodes: Ints) -> Groups:
        verdicts = (
            verdict
            for domains in self._domains
            for verdict in (
                (domains.unlabelled, _UNLABELLED._replace(cause=domains.unlabelled_cause())),
                (domains.skewed, _SKEWED._replace(cause=domains.skew_cause())),
            )
        )
        return first_rejections(nodes, verdicts)

    def trial(self, node: int) -> PreemptionDryRun:
        return _SpreadDryRun(self._domains, node)

    def _combine(self) -> None:
        self.rejected = self._unlabelled
        for domains in self._domains:
            self.rejected = self.rejected | domains.skewed


class _SpreadDryRun(PreemptionDryRun):
    """A dry run on the node's own domains. One that sinks below the lowest has a skew of 0, which passes either way."""

    monotonic = True

    def __init__(self, domains: list[_Domains], node: int) -> None:
        self._domains, self._node = domains, node
        self._excess = [
            int(spread.counts[spread.constraint.column.code_list[node]]) - spread.lowest() - spread.headroom
            for spread in domains
        ]

    def remove_pods(self, pods: Sequence[Pod]) -> None:
        self._count(pods, -1)

    def add_pod(self, pod: Pod) -> None:
        self._count((pod,), 1)

    def rejection(self) -> Rejection | None:
        for domains, excess in zip(self._domains, self._excess, strict=True):
            if domains.unlabelled[self._node]:
                return _UNLABELLED
            if excess > 0:
                return _SKEWED
        return None

    def _count(self, pods: Sequence[Pod], change: int) -> None:
        # Upstream asks only the selector here, so it also takes off terminating pods, which it never counted.
        for index, domains in enumerate(self._domains):
            if domains.constraint.counted[self._node]:
                self._excess[index] += change * sum(domains.constraint.selects(pod.template) for pod in pods)
