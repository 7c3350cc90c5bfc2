"""Filters nodes by hard spread constraints: no domain may get more than maxSkew ahead of the emptiest."""

from collections.abc import Sequence

import numpy as np

from kubefit.scheduling.arrays import Ints, Mask
from kubefit.scheduling.framework import Cause, Filter, Rejection
from kubefit.scheduling.framework.filters import Groups, PreemptionDryRun, first_rejections
from kubefit.scheduling.kernels import bound, kernel
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins import reasons
from kubefit.scheduling.plugins.pod_topology_spread.constraints import Constraint
from kubefit.scheduling.text import listed

_FEW_DOMAINS = 8
_NO_DOMAIN = -1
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
        self._full: Mask = np.zeros(column.size, dtype=np.bool_)
        self._count = bound(_count, self.counts, self.counted, self.too_few, self.headroom, self._full)
        self._count(_NO_DOMAIN)
        self._masks: dict[bytes, Mask] = {}
        self._look_up_nodes()

    def lowest(self) -> int:
        counts = self.counts.take(self.counted)
        return 0 if self.too_few else int(counts[counts.argmin()])

    def add_pod(self, pod: Pod, node: int) -> bool:
        constraint = self.constraint
        is_counted = constraint.counted[node] and constraint.counts(pod.template)
        if not (is_counted and self._count(constraint.column.code_list[node])):
            return False
        self._look_up_nodes()
        return True

    def _look_up_nodes(self) -> None:
        """Find the nodes that are rejected. Masks are cached, since the same sets of full zones recur."""
        pattern = self._full.tobytes()
        rejected = self._masks.get(pattern)
        if rejected is None:
            rejected = self._full.take(self.constraint.column.codes) | self.unlabelled
            if len(pattern) <= _FEW_DOMAINS:
                self._masks[pattern] = rejected
        self.rejected: Mask = rejected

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

    works_in_bulk = True

    def __init__(self, constraints: list[Constraint]) -> None:
        self._domains = [_Domains(constraint) for constraint in constraints]
        self._combine()

    def add_pod(self, pod: Pod, node: int) -> bool:
        changed = False
        for domains in self._domains:
            changed |= domains.add_pod(pod, node)
        if changed:
            self._combine()
        return changed

    def rejections(self, nodes: Ints) -> Groups:
        verdicts = (
            verdict
            for domains in self._domains
            for verdict in (
                (domains.unlabelled, _UNLABELLED._replace(cause=domains.unlabelled_cause())),
                (domains.rejected, _SKEWED._replace(cause=domains.skew_cause())),
            )
        )
        return first_rejections(nodes, verdicts)

    def trial(self, node: int) -> PreemptionDryRun:
        return _SpreadDryRun(self._domains, node)

    def _combine(self) -> None:
        self.rejected = self._domains[0].rejected
        for domains in self._domains[1:]:
            self.rejected = self.rejected | domains.rejected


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


@kernel("boolean(int64[::1], int64[::1], boolean, int64, boolean[::1], int64)", allocates=False)
def _count(counts: Ints, counted: Ints, too_few: bool, headroom: int, full: Mask, domain: int) -> bool:
    """Count a pod in `domain`, and mark the domains where another would break maxSkew. Return whether they differ."""
    if domain != _NO_DOMAIN:
        counts[domain] += 1
    lowest = 0 if too_few else 2**62
    for index in range(len(counted)):
        lowest = min(lowest, counts[np.uint64(counted[index])])
    differs = False
    for index in range(len(counts)):
        is_full = counts[index] > lowest + headroom
        differs |= is_full != full[index]
        full[index] = is_full
    return bool(differs)
