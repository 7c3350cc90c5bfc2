"""The pods that found no node, and which of them later events may have helped."""

from collections.abc import Iterator
from typing import NamedTuple

from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.simulator.api_server import ApiServer


class Attempt(NamedTuple):
    """A pod's last failed scheduling attempt, with the counts of placements and departures at that time."""

    pod: Pod
    failure: Failure
    arrivals: int
    departures: int


class Attempts:
    """The last failed attempt of each pod. One is stale once its pod has a node, or has been deleted."""

    def __init__(self, server: ApiServer) -> None:
        self._server = server
        self._by_workload: dict[ObjectRef, dict[str, Attempt]] = {}
        self._own: set[ObjectRef] = set()
        """The workloads whose attempts no fork shares."""
        self._hopeless_at: int | None = None
        """The count of departures, if it is known that no pod is worth retrying until that changes."""

    def __bool__(self) -> bool:
        return bool(self._by_workload)

    def fork(self, server: ApiServer) -> "Attempts":
        twin = Attempts(server)
        twin._by_workload = self._by_workload.copy()
        self._own = set()
        twin._hopeless_at = self._hopeless_at
        return twin

    def record(self, pod: Pod, failure: Failure) -> None:
        server = self._server
        waiting = server.pods_of(pod.workload)[pod.name]
        attempt = Attempt(waiting, failure, len(server.history.placements), server.departures)
        self._edit(pod.workload)[pod.name] = attempt
        if failure.waits_for_pods:
            self._hopeless_at = None

    def last(self, pod: Pod) -> Attempt | None:
        """Return the last failed attempt under this pod's name, stale or not."""
        return self._by_workload.get(pod.workload, {}).get(pod.name)

    def forget(self, pod: Pod) -> bool:
        """Drop the last attempt under this pod's name. Return False if there was none."""
        return self.last(pod) is not None and self._edit(pod.workload).pop(pod.name) is not None

    def still_stands(self, pod: Pod) -> bool:
        """Return True if this very pod has failed, and nothing has happened since that could help it."""
        last = self.last(pod)
        return last is not None and last.pod is pod and not self._may_have_been_helped(last)

    def is_current(self, attempt: Attempt) -> bool:
        return self._server.pods_of(attempt.pod.workload).get(attempt.pod.name) is attempt.pod

    def waiting(self, workload: ObjectRef | None = None) -> list[Attempt]:
        """Return the attempts that are not stale, of one workload or of all."""
        if workload is None:
            return [attempt for ref in list(self._by_workload) for attempt in self.waiting(ref)]
        if workload not in self._by_workload:
            return []
        pods = self._server.pods_of(workload)
        current = {name: last for name, last in self._by_workload[workload].items() if pods.get(name) is last.pod}
        if current:
            self._by_workload[workload] = current
        else:
            del self._by_workload[workload]
        return list(current.values())

    def worth_retrying(self, workload: ObjectRef | None = None) -> list[Pod]:
        """Return the pods that later events may have helped, of one workload or of all."""
        if self._hopeless_at == self._server.departures:
            return []
        waiting = self.waiting(workload)
        helped = [attempt.pod for attempt in waiting if self._may_have_been_helped(attempt)]
        if workload is None and not helped and not any(attempt.failure.waits_for_pods for attempt in waiting):
            self._hopeless_at = self._server.departures
        return helped

    def oldest_worth_retrying(self, workload: ObjectRef) -> Iterator[Pod]:
        """Yield a workload's oldest pending pod for as long as it is worth retrying. The caller retries each."""
        while attempts := self._by_workload.get(workload):
            name, attempt = next(iter(attempts.items()))
            if not self.is_current(attempt):
                del self._edit(workload)[name]
            elif self._may_have_been_helped(attempt):
                yield attempt.pod
            else:
                return

    def _edit(self, workload: ObjectRef) -> dict[str, Attempt]:
        if workload not in self._own or workload not in self._by_workload:
            self._by_workload[workload] = self._by_workload.get(workload, {}).copy()
            self._own.add(workload)
        return self._by_workload[workload]

    def _may_have_been_helped(self, attempt: Attempt) -> bool:
        arrived = attempt.arrivals != len(self._server.history.placements)
        return attempt.departures != self._server.departures or (arrived and attempt.failure.waits_for_pods)
