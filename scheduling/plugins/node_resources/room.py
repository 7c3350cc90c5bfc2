"""NodeResourcesFit's filter."""

from collections.abc import Sequence
from operator import lt

import numpy as np

from scheduling.arrays import Ints, Mask
from scheduling.cluster import Cluster
from scheduling.framework import Cause, Filter, Rejection
from scheduling.framework.diagnosis import listed, nodes_phrase
from scheduling.framework.filters import Groups, Trial
from scheduling.kernels import kernel
from scheduling.objects.pod import Pod
from scheduling.objects.quantity import PODS, Amounts, readable
from scheduling.plugins import reasons


def _reason(resource: str) -> str:
    return reasons.TOO_MANY_PODS if resource == PODS else reasons.INSUFFICIENT.format(resource)


class RoomFilter(Filter):
    def __init__(self, cluster: Cluster, asked: Amounts) -> None:
        """`asked` starts with the one pod slot."""
        self._asked = asked
        self._allocatable, self._requested = cluster.nodes.allocatable, cluster.requested
        self._rows = [cluster.nodes.row(resource) for resource in asked]
        self._table = np.array([self._rows, list(asked.values())], dtype=np.int64)
        self.rejected = cluster.nodes.nowhere()
        _reject(self._allocatable, self._requested, self._table, 0, len(self.rejected), self.rejected)

    def add_pod(self, pod: Pod, node: int) -> bool:
        return _reject(self._allocatable, self._requested, self._table, node, node + 1, self.rejected)

    def rejections(self, nodes: Ints) -> Groups:
        """Split the nodes by one resource after another, so that each group is short of the same ones."""
        too_small = np.zeros(len(self.rejected), dtype=np.bool_)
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

    def trial(self, node: int) -> Trial:
        allocatable, requested = self._allocatable[:, node].tolist(), self._requested[:, node].tolist()
        return _RoomTrial(self._asked, [allocatable[row] - requested[row] for row in self._rows])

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
            return f"The pod limit is reached on {nodes_phrase(short)}."
        asks = f"Each pod asks for {readable(resource, self._asked[resource])} {resource}"
        if short < len(nodes):
            return f"{asks}, which is more than is free on {nodes_phrase(short)}."
        where = "any node" if len(nodes) == len(self.rejected) else "any node it may use"
        return (
            f"{asks}; the most free on {where} is {readable(resource, max(0, int(self._free(resource)[nodes].max())))}."
        )


class _RoomTrial(Trial):
    def __init__(self, asked: Amounts, free: list[int]) -> None:
        self._asked, self._free = asked, free
        self._resources = list(enumerate(asked))[1:]

    def remove_pods(self, pods: Sequence[Pod]) -> None:
        self._free[0] += len(pods)
        for index, resource in self._resources:
            self._free[index] += sum([pod.template.requests.get(resource, 0) for pod in pods])

    def add_pod(self, pod: Pod) -> None:
        free, requests = self._free, pod.template.requests
        free[0] -= 1
        for index, resource in self._resources:
            free[index] -= requests.get(resource, 0)

    def rejection(self) -> Rejection | None:
        if not any(map(lt, self._free, self._asked.values())):
            return None
        short = (name for (name, asked), free in zip(self._asked.items(), self._free, strict=True) if free < asked)
        return Rejection(tuple(map(_reason, short)), resolvable=True)


@kernel("boolean(int64[:, ::1], int64[:, ::1], int64[:, ::1], int64, int64, boolean[::1])")
def _reject(allocatable: Ints, requested: Ints, table: Ints, start: int, stop: int, rejected: Mask) -> bool:
    """`table` is the rows, over the amounts asked. Returns whether the node at `start` is rejected."""
    out = rejected[start:stop]
    for term in range(table.shape[1]):
        row, asked = table[0, term], table[1, term]
        capacity, used = allocatable[row, start:stop], requested[row, start:stop]
        for node in range(len(out)):
            out[node] |= capacity[node] - used[node] < asked
    return bool(len(out) > 0 and out[0])
