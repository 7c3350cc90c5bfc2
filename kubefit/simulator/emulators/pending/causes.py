"""Groups the pods that have no node by what holds them back."""

from collections.abc import Collection

from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.pod_sets import as_reported
from kubefit.scheduling.text import listed, shown
from kubefit.simulator.admission.gang_keys import VOLCANO
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.schema.questions import PendingCause, PendingWorkload, PlaceablePod
from kubefit.simulator.simulation.result import Result


def main_cause(failure: Failure) -> str:
    """Return in brief what stops a pod on the nodes that came nearest to taking it."""
    return failure.telling_causes[0].brief if failure.causes else "does not fit"


def by_cause(result: Result, waiting: list[Pod], helped: Collection[str]) -> list[PendingCause]:
    """Return the causes, those of the most pods first. `helped` has the pods that new nodes would take."""
    groups: dict[str, dict[ObjectRef, PendingWorkload]] = {}
    advised = {as_reported(own.ref): own for own in result.workloads if own.advice is not None and own.failure}
    for pod in waiting:
        attempt, ref = result.plane.attempts.last(pod), as_reported(pod.workload)
        assert attempt is not None
        failure, cause = attempt.failure, main_cause(attempt.failure)
        workloads = groups.setdefault(cause, {})
        if ref not in workloads:
            detail = " ".join(own.detail for own in failure.causes)
            if pod.key not in helped and (beyond := _beyond_any_node(result.plane, pod, failure)):
                detail += f" Even an empty node has too little {listed(beyond)}, so it needs another type of node."
            workloads[ref] = PendingWorkload(str(ref), [], detail, failure.message, [], 0)
            if (own := advised.get(ref)) and own.failure and main_cause(own.failure) == cause:
                workloads[ref].advice = [entry.message for entry in own.advice or ()]
        workloads[ref].pods.append(pod.key)
        workloads[ref].on_new_nodes += pod.key in helped
    causes = [
        PendingCause(cause, sum(len(own.pods) for own in workloads.values()), [*workloads.values()])
        for cause, workloads in groups.items()
    ]
    for group in causes:
        group.workloads.sort(key=lambda own: -len(own.pods))
    return sorted(causes, key=lambda group: -group.pods)


def _beyond_any_node(plane: ControlPlane, pod: Pod, failure: Failure) -> list[str]:
    """Return the resources that a pod is short of, and of which it asks for more than any node has in all."""
    return [
        resource
        for resource, amount in pod.template.requests.items()
        if f"Insufficient {resource}" in failure.message and amount > plane.cluster.allocatable_of(resource).max()
    ]


def placeable(plane: ControlPlane, pods: list[Pod]) -> list[PlaceablePod]:
    """Return the pending pods that got a node, each with anything that explains why it has none yet."""
    victims: dict[str, list[str]] = {}
    for preemption in plane.history.preemptions:
        victims.setdefault(preemption.by.key, []).append(preemption.victim.key)

    def note(pod: Pod) -> str | None:
        scheduler = pod.template.spec.scheduler_name
        if scheduler != VOLCANO and not plane.settings.profiles.knows(scheduler):
            return f"It waits for the scheduler {shown(scheduler)}. Check that this runs, and has that name."
        return f"It preempts {listed(victims[pod.key])}." if pod.key in victims else None

    return sorted((PlaceablePod(pod.key, pod.node, note(pod)) for pod in pods), key=lambda row: row.note is None)
