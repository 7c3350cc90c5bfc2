"""Filters, which say which nodes reject a pod and the replicas that follow it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from kubefit.scheduling.arrays import Ints, Mask
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.objects.pod import Pod


class Cause(NamedTuple):
    """A rejection in plain words."""

    brief: str
    """The phrase that follows the workload's name in a summary, such as ``is short of cpu``."""
    detail: str
    """The explanation in whole sentences."""
    goes_without_saying: bool = False
    """Whether a summary leaves it out when there is any other cause."""
    is_in_doubt: bool = False
    """Whether the real scheduler may have placed the pod. The report then lists the detail as unmodelled."""


class Rejection(NamedTuple):
    """A plugin's reasons for rejecting a node or a pod."""

    reasons: tuple[str, ...]
    """The reasons in the real scheduler's words. ``{node}`` stands for the node's name."""
    resolvable: bool
    """Whether evicting pods could help. False is upstream's UnschedulableAndUnresolvable."""
    cause: Cause | None = None

    @classmethod
    def curable(cls, reason: str, cause: Cause | None = None) -> "Rejection":
        return cls((reason,), True, cause)

    @classmethod
    def final(cls, reason: str, cause: Cause | None = None) -> "Rejection":
        return cls((reason,), False, cause)


Groups = Iterable[tuple[Rejection, Ints]]


class PreemptionDryRun(ABC):
    """One filter's result on one node, while preemption removes pods from it and adds them back."""

    monotonic = False
    """Whether taking off more pods can never turn a pass into a rejection."""

    @abstractmethod
    def remove_pods(self, pods: Sequence[Pod]) -> None:
        """Remove the pods from the node, as the RemovePod extension point does."""

    @abstractmethod
    def add_pod(self, pod: Pod) -> None:
        """Add the pod to the node, as the AddPod extension point does."""

    @abstractmethod
    def rejection(self) -> Rejection | None: ...


class Filter(ABC):
    """A plugin's filter result for all nodes, kept current as replicas are placed."""

    rejected: Mask
    is_local = False
    """Whether a replica can rule out only its own node, and `add_pod` returns True only when it does."""
    works_in_bulk = False
    """Whether `add_pod` reads only the pod's template and `cluster.requested`, so that the rest can follow later."""
    can_fail = False
    """Whether to call `error`. Such a filter is not local, and rejects the nodes on which it fails."""

    @abstractmethod
    def add_pod(self, pod: Pod, node: int) -> bool:
        """Update `rejected` for a replica that the cluster already has. Return whether it may have changed."""

    @abstractmethod
    def rejections(self, nodes: Ints) -> Groups:
        """Group these rejected nodes by reason. This is called only when a message is needed."""

    def error(self, reached: Mask) -> Rejection | None:
        """Return an error on one of the nodes that passed the earlier filters. It fails the pod on all nodes."""
        return None

    def trial(self, node: int) -> PreemptionDryRun | None:
        """Return a dry run of preemption on the node, or None if evicting pods cannot change the result."""
        return None

    def causes(self, groups: Sequence[tuple[Rejection, Ints]]) -> list[Cause]:
        """Return plain words for the groups from `rejections`. If there are none, the reasons are quoted."""
        return [rejection.cause for rejection, _ in groups if rejection.cause]


class RequestsFilter(Filter):
    """A filter that reads nothing of the bound pods but `cluster.requested`."""

    is_local = works_in_bulk = True

    @abstractmethod
    def refresh(self) -> bool:
        """Update `rejected` after any pods were added to any nodes. Return whether it has changed."""


class FixedFilter(Filter):
    """A filter that depends on the nodes alone, not on their pods. A node gets the first rejection that covers it."""

    def __init__(self, *verdicts: tuple[Mask, Rejection], cause: Callable[[Ints], Cause] | None = None) -> None:
        self._verdicts = verdicts
        self._cause = cause
        self.rejected = verdicts[0][0]
        for mask, _ in verdicts[1:]:
            self.rejected = self.rejected | mask

    def add_pod(self, pod: Pod, node: int) -> bool:
        return False

    def rejections(self, nodes: Ints) -> Groups:
        return first_rejections(nodes, self._verdicts)

    def causes(self, groups: Sequence[tuple[Rejection, Ints]]) -> list[Cause]:
        causes = (rejection.cause or (self._cause(nodes) if self._cause else None) for rejection, nodes in groups)
        return [cause for cause in causes if cause]


def first_rejections(nodes: Ints, verdicts: Iterable[tuple[Mask, Rejection]]) -> Groups:
    for mask, rejection in verdicts:
        covered = mask[nodes]
        if covered.any():
            yield rejection, nodes[covered]
            nodes = nodes[~covered]


def grouped(nodes: Ints, rejection_of: Callable[[int], Rejection | None]) -> Groups:
    groups: dict[Rejection, list[int]] = {}
    for node in nodes.tolist():
        if rejection := rejection_of(node):
            groups.setdefault(rejection, []).append(node)
    return ((rejection, np.array(members, dtype=np.int64)) for rejection, members in groups.items())


NodeCheck = Callable[[int, Sequence[Pod]], Rejection | None]


class NodeFilter(Filter):
    """A filter that calls a function with one node and the pods on it.

    Pass `suspects` where an index can name the only nodes that might be rejected at the start.
    """

    is_local = True

    def __init__(self, cluster: Cluster, check: NodeCheck, suspects: Iterable[int] | None = None) -> None:
        self._pods_on = cluster.pods_on
        self._check = check
        self.rejected = cluster.nodes.nowhere()
        nodes = cluster.node_positions() if suspects is None else suspects
        self.rejected[[node for node in nodes if self._verdict(node)]] = True

    def add_pod(self, pod: Pod, node: int) -> bool:
        self.rejected[node] = full = self._verdict(node) is not None
        return full

    def rejections(self, nodes: Ints) -> Groups:
        return grouped(nodes, self._verdict)

    def trial(self, node: int) -> PreemptionDryRun:
        return PodListDryRun(self._pods_on[node], lambda pods: self._check(node, pods))

    def _verdict(self, node: int) -> Rejection | None:
        return self._check(node, self._pods_on[node])


class PodListDryRun(PreemptionDryRun):
    """A dry run that calls `check` with the pods that are left on the node."""

    def __init__(self, pods: Sequence[Pod], check: Callable[[Sequence[Pod]], Rejection | None]) -> None:
        self._pods = list(pods)
        self._check = check

    def remove_pods(self, pods: Sequence[Pod]) -> None:
        gone = set(pods)
        self._pods = [pod for pod in self._pods if pod not in gone]

    def add_pod(self, pod: Pod) -> None:
        self._pods.append(pod)

    def rejection(self) -> Rejection | None:
        return self._check(self._pods)
