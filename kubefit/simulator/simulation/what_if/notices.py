"""Finds what a `whatIf` asks for and cannot change."""

from collections.abc import Iterator

from kubefit.scheduling.notices import Notice, how_to_fetch
from kubefit.scheduling.objects.autoscalers import VerticalPodAutoscaler
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod_sets import as_reported, pod_set_of
from kubefit.scheduling.text import agreeing, counted, listed, shown
from kubefit.simulator.catalog.roles import Role
from kubefit.simulator.kinds import SnapshotInfo, traits_of
from kubefit.simulator.operators.expansion import ref_of
from kubefit.simulator.schema.request import WhatIfRequest
from kubefit.simulator.simulation.inference import lacks_claims
from kubefit.simulator.simulation.what_if.recommendations import with_statuses
from kubefit.simulator.simulation.what_if.replicas import ReplicaRule, has_a_maximum
from kubefit.simulator.simulation.what_if.subjects import BUILT_IN, Subjects


def notices_about(asked: WhatIfRequest, subjects: Subjects, rule: ReplicaRule) -> Iterator[Notice]:
    if asked.autoscalers:
        yield from _unlisted(subjects, "HorizontalPodAutoscaler", "ScaledObject")
        yield from _about_autoscalers(asked, subjects, rule)
    if asked.growth is not None:
        yield from _about_growth(subjects)
    if asked.recommendations:
        yield from _unlisted(subjects, "VerticalPodAutoscaler")
        yield from _about_recommendations(subjects)
    if asked.autoscalers != "max":
        yield from _beyond_their_autoscalers(subjects, rule)


def _unlisted(subjects: Subjects, *kinds: str) -> Iterator[Notice]:
    for info in subjects.snapshot.catalog.all(SnapshotInfo):
        for kind in (kind for kind in (*info.forbidden, *info.failed) if kind.partition(".")[0] in kinds):
            yield Notice("whatIf", f"The sync could not list {kind} objects, so none is applied.", unmodelled=True)


def _about_autoscalers(asked: WhatIfRequest, subjects: Subjects, rule: ReplicaRule) -> Iterator[Notice]:
    followed = {workload.ref for workload in subjects.workloads if traits_of(workload.kind).scalable}
    has_ranges = False
    for expansion in subjects.objects:
        for workload in {ref_of(own).pod_set.name: own for own in expansion.workloads}.values():
            pod_set = ref_of(workload).pod_set
            if pod_set.scale is not None and (autoscaler := rule.autoscaler_of(workload, expansion)):
                followed.add(autoscaler.target)
            elif pod_set.scale is not None and (pod_set.most is not None or pod_set.least is not None):
                has_ranges = True
                if not (has_a_maximum(pod_set) if asked.autoscalers == "max" else pod_set.least is not None):
                    message = f"Its autoscaler has no {asked.autoscalers}imum for {shown(pod_set.name)}, which is left"
                    yield Notice(expansion.owner.ref, f"{message} at {pod_set.scale:,}.", unmodelled=True)
    for target, autoscaler in subjects.autoscalers.items():
        if target not in followed:
            yield _not_followed(subjects, autoscaler.ref, target)
        elif asked.autoscalers == "max" and autoscaler.bounds[1] is None:
            yield Notice(autoscaler.ref, "It has no maxReplicas, so its target is left as it is.", unmodelled=True)
    for scaler in subjects.snapshot.catalog.custom.values():
        if scaler.role is Role.SCALER and scaler.notice:
            yield scaler.notice
    if not subjects.autoscalers and not has_ranges:
        yield Notice("whatIf", f"There is no autoscaler in the snapshot or the apps. {how_to_fetch('hpa -A')}")


def _not_followed(subjects: Subjects, autoscaler: ObjectRef, target: ObjectRef) -> Notice:
    """Return the notice about an autoscaler whose target stays as it is. One that targets nothing does nothing."""
    if target.kind in BUILT_IN and target not in subjects.snapshot.state.members.shared:
        return Notice(autoscaler, f"Its target, {target.title}, is neither in the snapshot nor among the apps.")
    return Notice(autoscaler, f"Its target, {target.title}, cannot be changed here, so it is left as it is.", True)


def _about_growth(subjects: Subjects) -> Iterator[Notice]:
    given = {workload.ref for workload in subjects.given}
    for workload in subjects.inferred:
        if lacks_claims(subjects.snapshot, workload) and workload.ref not in given:
            message = "It does not grow: it is not in the snapshot, and its pods do not tell a new one's claims."
            yield Notice(workload.ref, message, unmodelled=True)
    for ref, pods in subjects.snapshot.state.members.shared.items():
        is_known = ref.kind in BUILT_IN or ref.kind == "Pod" or pod_set_of(ref)
        if not is_known and not all(pod.placeholder for pod in pods.values()):
            yield Notice(ref, "It does not grow, since nothing tells how it makes its pods.", unmodelled=True)


def _about_recommendations(subjects: Subjects) -> Iterator[Notice]:
    snapshot = subjects.snapshot
    refs = [*snapshot.state.members.shared, *snapshot.owners.workloads]
    refs += [workload.ref for workload in (*subjects.inferred, *subjects.given)]
    known = {*refs, *map(as_reported, refs)}
    empty = []
    for autoscaler in with_statuses(subjects):
        if not autoscaler.status.recommendation.container_recommendations:
            empty.append(autoscaler.ref.key)
        elif autoscaler.target not in known:
            yield _not_followed(subjects, autoscaler.ref, autoscaler.target)
    if empty:
        yield Notice("whatIf", f"There is no recommendation yet from {counted(len(empty), 'VPA')}: {listed(empty)}.")
    if not subjects.store.has(VerticalPodAutoscaler):
        message = "There is no VerticalPodAutoscaler in the snapshot or the apps."
        yield Notice("whatIf", f"{message} {how_to_fetch('vpa -A')}")


def _beyond_their_autoscalers(subjects: Subjects, rule: ReplicaRule) -> Iterator[Notice]:
    beyond = []
    for workload in subjects.workloads:
        if (autoscaler := subjects.autoscalers.get(workload.ref)) and (most := autoscaler.bounds[1]) is not None:
            count = subjects.count_of(workload)
            if rule.of(workload.ref, count) > max(most, count):
                beyond.append(workload.ref.key)
    if beyond:
        their = agreeing(len(beyond), "its autoscaler", "their autoscalers")
        message = (
            f"{listed(beyond)} {agreeing(len(beyond), 'has', 'have')} more replicas here than {their} would allow."
        )
        yield Notice("whatIf" if subjects.asked else "workloads", message)
