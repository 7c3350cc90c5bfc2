"""Finds advice for pending pods, by scheduling them again with one thing changed."""

from collections import Counter
from functools import cache
from itertools import zip_longest

from msgspec.structs import replace

from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.simulator.control_plane import ControlPlane, Progress
from kubefit.simulator.emulators.pending.causes import main_cause
from kubefit.simulator.simulation.advice import advise
from kubefit.simulator.simulation.result import Result, WorkloadResult, most_telling, together

_MOST_WORKLOADS = 20
_MOST_PODS = 5000


class Retry:
    """Another attempt at some pending pods, as a change that advice can apply."""

    def __init__(self, pods: list[Pod]) -> None:
        self._pods = pods

    def apply(self, plane: ControlPlane, only: ObjectRef | None = None) -> list[WorkloadResult]:
        server, altered = plane.server, cache(plane.server.altered)
        retried = []
        for pod in self._pods:
            if only in (None, pod.workload):
                retried.append(new := replace(pod, template=altered(pod.template, pod.workload)))
                server.swap(plane.pods_of(pod.workload)[pod.name], new)
        plane.run([], retried)
        workloads: dict[ObjectRef, WorkloadResult] = {}
        for pod in retried:
            workload = workloads.setdefault(pod.workload, WorkloadResult(pod.workload, 0, Counter()))
            workload.desired += 1
            if (now := plane.pods_of(pod.workload).get(pod.name)) and now.node:
                workload.on_nodes[now.node] += 1
        return [*workloads.values()]

    def undo(self, plane: ControlPlane, start: ControlPlane, workload: ObjectRef) -> None:
        """Do nothing, since the pods have no node either before or after."""


def advise_on(result: Result, waiting: list[Pod], progress: Progress | None) -> None:
    """Set `advice` on the workloads of these pods. Where they are many, each cause has its turn."""
    pods: dict[ObjectRef, list[Pod]] = {}
    for pod in waiting:
        pods.setdefault(pod.workload, []).append(pod)
    # A workload among the apps may also lack pods that were never made, and those cannot be tried again.
    short = [own for own in result.workloads if own.failure and own.missing == len(pods.get(own.ref, ())) > 0]
    by_cause: dict[str, list[list[WorkloadResult]]] = {}
    for workloads in sorted(together(short), key=lambda own: -sum(workload.missing for workload in own)):
        failure = most_telling(workloads).failure
        by_cause.setdefault(main_cause(failure) if failure else "", []).append(workloads)
    in_turn = [workloads for turn in zip_longest(*by_cause.values()) for workloads in turn if workloads]
    start, tried = result.plane.fork(), 0
    start.give_up_on_waiting()
    for index, workloads in enumerate(in_turn):
        if index == _MOST_WORKLOADS or tried > _MOST_PODS:
            message = f"Advice was sought for {index} of {len(in_turn):,} workloads. Name the others in `pods`."
            result.plane.history.warn("pods", message)
            break
        own = [pod for workload in workloads for pod in pods[workload.ref]]
        advise(Retry(own), Result(result.plane, result.before, workloads, start=start), workloads, progress)
        tried += len(own)
