"""Holds back the replacements of a StatefulSet's pods under OrderedReady, as its controller does."""

from collections import deque
from collections.abc import Iterable

from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.control_plane.successors import ordinal_of, stored_workload
from kubefit.simulator.kinds import traits_of


class OrderedSet:
    """The missing pods of one StatefulSet. Each is created only when all pods of lower ordinals are ready."""

    def __init__(self, server: ApiServer, missing: list[Pod]) -> None:
        self._server, self._workload = server, missing[0].workload
        self.missing = dict.fromkeys(missing)
        self.awaited = ""
        """The name of the pod that the `missing` ones wait for."""
        self._queue = deque(sorted(missing, key=_ordinal))
        self._in_doubt: list[str] = []
        """The names of the pods that may not be ready. No other stops being ready unless some pod is deleted."""
        self._departures: int | None = None

    def take_due(self) -> list[Pod]:
        """Return the pods that the controller would create now. They no longer count as missing."""
        members = self._server.pods_of(self._workload)
        if self._departures != self._server.departures:
            self._departures, self._in_doubt = self._server.departures, list(members)
        unready = [pod for pod in map(members.get, self._in_doubt) if pod and (not pod.node or pod.unready)]
        first = min((self._queue[0], *unready), key=_ordinal)
        due = []
        while self._queue and _ordinal(self._queue[0]) <= _ordinal(first):
            due.append(self._queue.popleft())
            del self.missing[due[-1]]
        self.awaited, self._in_doubt = first.name, [pod.name for pod in (*unready, *due)]
        return due


def ordered_sets(server: ApiServer, missing: Iterable[Pod]) -> list[OrderedSet]:
    """Return the OrderedReady StatefulSets that these pods belong to."""
    by_workload: dict[ObjectRef, list[Pod]] = {}
    for pod in missing:
        if traits_of(pod.workload.kind).has_ordinals:
            by_workload.setdefault(pod.workload, []).append(pod)
    return [
        OrderedSet(server, pods)
        for pods in by_workload.values()
        if (workload := stored_workload(server, pods[0])) and workload.spec.pod_management_policy == "OrderedReady"
    ]


def _ordinal(pod: Pod) -> int:
    return ordinal_of(pod) or 0
