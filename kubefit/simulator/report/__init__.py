"""Writes a question's result as its report."""

from msgspec import UNSET

from kubefit.scheduling.framework.scheduler import Outcome
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.pod_sets import as_reported
from kubefit.scheduling.versions import GATES
from kubefit.simulator.api_server.history import Preemption
from kubefit.simulator.control_plane import ControlPlane, names_of
from kubefit.simulator.report.gpus import gpu_figures
from kubefit.simulator.report.kueue import queue_of, queue_use
from kubefit.simulator.report.other_controllers import notices_of_other_controllers
from kubefit.simulator.report.pod_sets import by_object
from kubefit.simulator.report.resource_claims import claims_in_words, notices_about_devices
from kubefit.simulator.report.storage_capacity import overdrawn_storage
from kubefit.simulator.report.summary import summarise
from kubefit.simulator.report.utilization import utilization_of
from kubefit.simulator.schema.report import (
    Explanation,
    PendingPod,
    PreemptedPod,
    Report,
    WorkloadReport,
    remarks,
    verdict_of,
)
from kubefit.simulator.schema.request import Request
from kubefit.simulator.simulation.allowing import is_allowed
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.costs import Bill
from kubefit.simulator.simulation.result import Result, WorkloadResult, resize_counts, together


def write_report(context: SimulationContext[Request], result: Result) -> Report:
    """Return the report without its placements, which `placement_rows` gives."""
    plane = result.plane
    history, profiles = plane.history, plane.settings.profiles
    # A pod that was only placed while the cluster settled takes its room either way.
    met = [notice for notice, asked_about in history.unmodelled.items() if asked_about or result.includes_pending]
    left_out = context.unmodelled(profiles) + met + overdrawn_storage(plane.server)
    others = [*notices_of_other_controllers(context, result), *notices_about_devices(plane.cluster)]
    left_out += [notice for notice in others if notice.unmodelled]
    cautions = [notice for notice in others if not notice.unmodelled]
    bill = Bill(context, plane.cluster)
    cautions += bill.warnings()
    allow = frozenset(context.request.allow)
    allowed = [notice for notice in left_out if is_allowed(notice, allow)]
    gaps = [notice for notice in left_out if not is_allowed(notice, allow)]
    fits, (utilization, nodes) = result.fits, utilization_of(context, result)
    pods = (pod for members in plane.server.members.shared.values() for pod in members.values())
    workloads = by_object(result.workloads, lambda workload: _workload(plane, workload))
    for row, own in zip(workloads, together(result.workloads), strict=True) if plane.kueue else ():
        row.queue = queue_of(plane, own)
    what_if = context.apps.what_if.report()
    return context.spec.report(
        verdict=verdict_of(fits, not gaps),
        fits=fits,
        complete=not gaps,
        summary=summarise(result, gaps, allowed, what_if),
        kubernetes_version=context.kubernetes.name,
        feature_gates={gate: on for gate, on in context.request.feature_gates.items() if gate in GATES} or UNSET,
        what_if=what_if,
        workloads=workloads,
        section=result.section,
        scale_up=result.scale_up,
        follow_up=result.follow_up,
        trials=result.trials,
        placements=[],
        preempted=[_preempted(plane, preemption) for preemption in history.preemptions],
        pending=_pending(result),
        utilization=utilization,
        nodes=nodes,
        gpu=gpu_figures(plane.cluster, pods),
        queues=queue_use(plane, workloads, context.apps.objects),
        costs=bill.costs(),
        explanations=[*map(_explanation, history.explained.values())],
        refused=remarks(Notice(ref, message) for ref, message in history.refusals.items()),
        unmodelled=remarks([*left_out, *history.unmodelled], lambda notice: is_allowed(notice, allow)),
        warnings=remarks([*context.warnings(profiles), *history.warnings, *cautions, *_unexplained(plane)]),
    )


def _workload(plane: ControlPlane, workload: WorkloadResult) -> WorkloadReport:
    failure, template = workload.failure, workload.sample.template if workload.sample else None
    return WorkloadReport(
        *as_reported(workload.ref),
        desired=workload.desired,
        placed=workload.placed,
        replicas_on_nodes=dict(workload.on_nodes),
        message=failure.message if failure else None,
        reasons=dict(failure.reasons) if failure else {},
        cause=" ".join(cause.detail for cause in failure.causes) if failure else None,
        first_unplaced=workload.first_unplaced.key if workload.first_unplaced else None,
        requests=template.requests if template else {},
        node_selector=template.spec.node_selector if template else {},
        claims=[*claims_in_words(workload.sample, plane.cluster.objects)] if workload.sample else [],
        rollout=workload.rollout,
        current=workload.current,
        requests_before=workload.requests_before,
        vertical=None if workload.resized is None else resize_counts(workload.resized),
        advice=workload.advice,
        no_advice=workload.no_advice,
        gang=workload.gang,
    )


def _preempted(plane: ControlPlane, preemption: Preemption) -> PreemptedPod:
    victim = preemption.victim
    successor = plane.pods_of(victim.workload).get(victim.name) if preemption.made_again else None
    return PreemptedPod(victim.key, victim.node, preemption.by.key, (successor.node or None) if successor else None)


def _pending(result: Result) -> list[PendingPod]:
    """Return the pods without a node that the question is not about, and did not displace."""
    asked_about = {workload.ref for workload in result.workloads}
    displaced = {one.victim.key for one in result.plane.history.preemptions if not one.while_settling}
    return [
        PendingPod(attempt.pod.key, attempt.failure.message)
        for attempt in result.plane.waiting()
        if attempt.pod.workload not in asked_about or attempt.pod.key in result.stuck_before
        if attempt.pod.key not in displaced and attempt.pod.key not in result.lost
    ]


def _explanation(outcome: Outcome) -> Explanation:
    why, pod = outcome.explanation, outcome.pod
    assert why is not None
    message = outcome.failure.message if outcome.failure else None
    return Explanation(pod.key, pod.node or None, message, why.feasible, why.reasons, why.scores)


def _unexplained(plane: ControlPlane) -> list[Notice]:
    wanted = plane.settings.explain
    if isinstance(wanted, bool):
        return []
    pods = [outcome.pod for outcome in plane.history.explained.values()]
    found = {name for pod in pods for name in names_of(pod)}
    return [Notice("explain", f"No pod or workload called {name} was scheduled.") for name in sorted(wanted - found)]
