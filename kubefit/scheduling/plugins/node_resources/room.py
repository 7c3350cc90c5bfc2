"""Rejects the nodes that have too little of a requested resource free."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import compress

import numpy as np

from kubefit.scheduling.arrays import Ints, Mask
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework import Cause, Rejection
from kubefit.scheduling.framework.filters import Groups, PreemptionDryRun, RequestsFilter
from kubefit.scheduling.kernels import bound, kernel
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import PODS, Amounts
from kubefit.scheduling.plugins import reasons
from kubefit.scheduling.text import counted, exact_amount, listed
from kubefit.scheduling.versions import Behavior

_IS_NEGATIVE = (0).__gt__


def _reason(resource: str) -> str:
    return reasons.TOO_MANY_PODS if resource == PODS else reasons.INSUFFICIENT.format(resource)


class RoomFilter(RequestsFilter):
    """The filter of NodeResourcesFit."""

    def __init__(self, cluster: Cluster, asked: Amounts, allocatable: Ints | None = None) -> None:
        """The first entry of `asked` must be the one pod slot. `allocatable` stands in for that of the nodes."""
        self._asked, self._kubernetes = asked, cluster.kubernetes
        self._allocatable = cluster.nodes.allocatable if allocatable is None else allocatable
        self._requested = cluster.requested
        self._rows = list(map(cluster.nodes.row, asked))
        self.rejected = np.zeros(self._requested.shape[1], dtype=np.bool_)
        table = np.array(self._rows + list(asked.values()), dtype=np.int64)
        self._reject = bound(_reject, self._allocatable, self._requested, table, self.rejected)
        self._reject(0, len(self.rejected))
        self._spare: Ints | None = None

    def add_pod(self, pod: Pod, node: int) -> bool:
        self._spare = None
        return self._reject(node, node + 1)

    def refresh(self) -> bool:
        self._spare = None
        return self._reject(0, len(self.rejected))

    def rejections(self, nodes: Ints) -> Groups:
        """Split the nodes by one resource after another, so that each group is short of the same ones."""
        too_small = np.zeros(len(self.rejected), dtype=np.bool_)
        if self._kubernetes.has(Behavior.OVERSIZED_IS_UNRESOLVABLE):
            for row, asked in list(zip(self._rows, self._asked.values(), strict=True))[1:]:
                too_small |= self._allocatable[row] < asked
        hopeless = too_small[nodes]
        groups = [(Rejection((), True), nodes[~hopeless]), (Rejection((), False), nodes[hopeless])]
        for resource, asked in self._asked.items():
            short = self._free(resource) < asked
            groups = [
                part
                for rejection, members in groups
                for part in (
                    (rejection._replace(reasons=(*rejection.reasons, _reason(resource))), members[short[members]]),
                    (rejection, members[~short[members]]),
                )
                if len(part[1])
            ]
        return groups

    def trial(self, node: int) -> PreemptionDryRun:
        if self._spare is None:
            self._spare = np.stack([self._free(name) - asked for name, asked in self._asked.items()], axis=1)
        return _RoomDryRun(tuple(self._asked), self._spare[node].tolist())

    def causes(self, groups: Sequence[tuple[Rejection, Ints]]) -> list[Cause]:
        nodes = np.concatenate([members for _, members in groups])
        short = {name: int((self._free(name)[nodes] < asked).sum()) for name, asked in self._asked.items()}
        everywhere = [name for name, count in short.items() if count == len(nodes)]
        names = everywhere or [name for name, count in short.items() if count]
        details = [self._shortfall(name, nodes, short[name]) for name in names]
        return [
            Cause(f"is short of {listed('pod slots' if name == PODS else name for name in names)}", " ".join(details))
        ]

    def _free(self, resource: str) -> Ints:
        row = self._rows[list(self._asked).index(resource)]
        free: Ints = self._allocatable[row] - self._requested[row]
        return free

    def _shortfall(self, resource: str, nodes: Ints, short: int) -> str:
        if resource == PODS:
            return f"The pod limit is reached on {counted(short, 'node')}."
        asks = f"Each pod asks for {exact_amount(resource, self._asked[resource])} {resource}"
        if short < len(nodes):
            return f"{asks}, which is more than is free on {counted(short, 'node')}."
        where = "any node" if len(nodes) == len(self.rejected) else "any node it may use"
        most = max(0, int(self._free(resource)[nodes].max()))
        return f"{asks}; the most free on {where} is {exact_amount(resource, most)}."


class _RoomDryRun(PreemptionDryRun):
    monotonic = True

    def __init__(self, resources: tuple[str, ...], spare: list[int]) -> None:
        """`spare` is what would be left of each resource, the pod slots first, with the incoming pod on the node."""
        self._resources, self._spare = resources, spare

    def remove_pods(self, pods: Sequence[Pod]) -> None:
        for pod in pods:
            self.add_pod(pod, -1)

    def add_pod(self, pod: Pod, times: int = 1) -> None:
        spare, requests, resources = self._spare, pod.template.requests, self._resources
        spare[0] -= times
        for index in range(1, len(spare)):
            spare[index] -= times * requests.get(resources[index], 0)

    def rejection(self) -> Rejection | None:
        return _short_of(self._resources, *map(_IS_NEGATIVE, self._spare)) if min(self._spare) < 0 else None


@lru_cache(maxsize=1024)
def _short_of(resources: tuple[str, ...], *short: bool) -> Rejection:
    return Rejection(tuple(map(_reason, compress(resources, short))), resolvable=True)


@kernel("boolean(int64[:, ::1], int64[:, ::1], int64[::1], boolean[::1], int64, int64)", allocates=False)
def _reject(allocatable: Ints, requested: Ints, table: Ints, rejected: Mask, start: int, stop: int) -> bool:
    """Mark the nodes that lack room, and return whether any is new. `table` is the rows, then the amounts asked."""
    out, terms, is_new = rejected[start:stop], len(table) // 2, False
    for term in range(terms):
        row, asked = table[term], table[terms + term]
        capacity, used = allocatable[row, start:stop], requested[row, start:stop]
        for node in range(len(out)):
            lacks = capacity[node] - used[node] < asked
            is_new |= lacks > out[node]
            out[node] |= lacks
    return bool(is_new)
