"""Answers whether workloads' pods can be resized, in place or by moving."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from dataclasses import replace as replace_template

from msgspec.structs import replace

from kubefit.scheduling.errors import InputError, did_you_mean
from kubefit.scheduling.framework.profile import Profiles
from kubefit.scheduling.objects.autoscalers import VerticalPodAutoscaler
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.pod_sets import pod_set_of
from kubefit.scheduling.objects.pod_spec import PodSpec
from kubefit.scheduling.objects.workloads import (
    Workload,
)
from kubefit.scheduling.text import counted, listed
from kubefit.simulator import devices
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.control_plane import ControlPlane, Progress
from kubefit.simulator.control_plane.staying import goes_with_its_node
from kubefit.simulator.control_plane.successors import successor_of
from kubefit.simulator.controllers import controller_for
from kubefit.simulator.controllers.controller import BarePodController, Controller, ReconcileMode
from kubefit.simulator.controllers.daemon_set import node_of
from kubefit.simulator.emulators.vertical.in_place import why_replaced
from kubefit.simulator.emulators.vertical.resizer import Resize, Resizer
from kubefit.simulator.emulators.vertical.sizes import (
    FromAutoscaler,
    FromFigures,
    FromManifest,
    Step,
    other_changes,
    with_rules_of,
)
from kubefit.simulator.kinds import WORKLOAD_KINDS, traits_of
from kubefit.simulator.schema.questions import ResizedPod, ScalingRequest, VerticalSection
from kubefit.simulator.schema.report import ResizeCounts
from kubefit.simulator.schema.request import ContainerChange, NewResources, WorkloadChange
from kubefit.simulator.simulation.application import require_containers
from kubefit.simulator.simulation.change import Change
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.result import Result, WorkloadResult, resize_counts, with_others
from kubefit.simulator.simulation.targets import Targets, pod_sets_named
from kubefit.simulator.simulation.what_if import WhatIf


@dataclass
class _Plan:
    """The changes to make to one workload's pods, or to one bare pod."""

    subject: Workload | Pod
    written: PodSpec
    declared: PodSpec
    """The template as the cluster has it, or `written` if the cluster has none."""
    steps: list[Step] = field(default_factory=list)


class Vertical(Change[ScalingRequest]):
    """The question that changes the requests and limits of running pods."""

    def __init__(self, context: SimulationContext[ScalingRequest]) -> None:
        super().__init__(context)
        self._targets = Targets(context, WORKLOAD_KINDS)
        self._plans: dict[ObjectRef, _Plan] = {}
        self._read_manifests()
        self._read_autoscalers()
        self._read_recommendations()
        self._read_figures()
        if not self._plans and (context.apps.custom.uncounted or context.request.what_if):
            return
        if not self._plans:
            raise InputError(
                "has nothing to resize. Give workloads, or apps with containers or a VPA.", object="request"
            )
        subjects = [plan.subject for plan in self._plans.values()]
        pods, entries = [subject for subject in subjects if isinstance(subject, Pod)], context.snapshot.catalog.entries
        for pod in pods:
            if (owner := context.snapshot.owners.of_template(pod.template)) in self._plans:
                raise InputError(f"belongs to {owner}, which is resized too. Give one of them.", object=pod.title)
        if not any(("Pod", pod.namespace, pod.name) in entries for pod in pods):
            if len(pods) == len(subjects):
                raise InputError("is not in the cluster. Ask `apps` about a new pod.", object=pods[0].title)
            self._targets.require_in_cluster([subject for subject in subjects if isinstance(subject, Workload)])

    def run(self, seed: int, progress: Progress | None, profiles: Profiles | None = None) -> Result:
        result = super().run(seed, progress, profiles)
        pods = [pod for workload in result.workloads for pod in workload.resized or ()]
        totals = resize_counts(pods)
        result.section = VerticalSection(totals.in_place, totals.moved, totals.unplaced, pods)
        # Where all are new, they are counted as apps are.
        if pods or not any(workload.desired for workload in result.workloads):
            result.headline = _headline(totals)
        return result

    def apply(self, plane: ControlPlane, only: ObjectRef | None = None) -> list[WorkloadResult]:
        plans = {ref: plan for ref, plan in self._plans.items() if only in (None, ref)}
        server, what_if = plane.server, self.context.apps.what_if
        # Its own plans resize the pods, so that it can say of each whether it moves.
        scaled = what_if.scale(plane, {}, only)
        found = {ref: _pods(server, ref, plan.subject) for ref, plan in plans.items()}
        resizes = {ref: _resizes(server, ref, plans[ref], pods) for ref, pods in found.items() if pods is not None}
        Resizer(plane).run([resize for own in resizes.values() for resize in own])
        new = {ref: _newcomer(server, ref, plan, what_if) for ref, plan in plans.items() if ref not in resizes}
        plane.run(list(new.values()))  # Also for the pods that were preempted, or waited for room that is free now.
        for ref, own in resizes.items() if what_if.asked.recommendations else ():
            for resize in own if what_if.recommendations.for_workload(ref) else ():
                what_if.note_size(ref, resize.old.template.requests, resize.new.template.requests)
        results = [
            WorkloadResult.of(new[ref], plane) if ref in new else _workload_result(plane, ref, resizes[ref])
            for ref in plans
        ]
        return with_others(results, scaled, plane)

    def _plan(self, subject: Workload | Pod) -> _Plan:
        if isinstance(subject, Pod):
            spec = subject.template.spec
            return self._plans.setdefault(subject.ref, _Plan(subject, spec, spec))
        declared = self.context.snapshot.owners.workloads.get(subject.ref, subject).spec.template.spec
        return self._plans.setdefault(subject.ref, _Plan(subject, subject.spec.template.spec, declared))

    def _read_manifests(self) -> None:
        invalid = {submission.ref for submission in self.context.apps.submissions if submission.refusal}
        for subject in self.context.apps.wanted:
            if pod_set_of(subject.ref) and isinstance(subject, Workload) and not subject.spec.template.spec.containers:
                continue  # It stands for an object that has no pods.
            if isinstance(subject, Workload):
                require_containers(subject.spec.template.spec, subject.title, "spec.template.spec")
            elif not subject.placeholder:
                require_containers(subject.template.spec, subject.title, "spec")
            else:
                continue
            plan = self._plan(subject)
            if subject.ref not in invalid:
                plan.steps.append(FromManifest(plan.written, plan.declared))

    def _read_autoscalers(self) -> None:
        for given in self.context.apps.catalog.all(VerticalPodAutoscaler):
            custom = self._targets.custom(*given.target, given.title, "spec.targetRef")
            find = self._targets.of_autoscaler
            workloads = custom.workloads if custom else (find(given, given.spec.target_ref, "spec.targetRef"),)
            live = self.context.snapshot.objects.get(VerticalPodAutoscaler, given.name, given.namespace)
            if not given.status.recommendation.container_recommendations and live:
                given = replace(given, status=live.status)
            if given.status.recommendation.container_recommendations:
                for workload in self._recommended_for(given, workloads):
                    self._plan(workload).steps.append(FromAutoscaler(given))
            elif workloads[0].ref not in self._plans:
                problem = "has no target yet. Give the VPA as the cluster has it, with its status."
                raise InputError(problem, object=given.title, field="status.recommendation")

    def _read_recommendations(self) -> None:
        """Add a step for each VPA of `whatIf` that would change a pod."""
        recommendations = self.context.apps.what_if.recommendations
        for workload in recommendations.workloads:
            size = recommendations.for_workload(workload.ref)
            specs = [pod.template.spec for pod in self._targets.pods(workload)] or [workload.spec.template.spec]
            if size and (workload.ref in self._plans or any(size.of(spec) != spec for spec in specs)):
                self._plan(workload).steps.append(FromAutoscaler(size.autoscaler, size.limit_range))

    def _recommended_for(self, autoscaler: VerticalPodAutoscaler, workloads: Sequence[Workload]) -> list[Workload]:
        """Return those of its target's workloads that have a container of the recommendation."""
        recommended = {own.container_name for own in autoscaler.status.recommendation.container_recommendations}
        found = [workload for workload in workloads if not recommended.isdisjoint(self._containers(workload))]
        if not found:
            names = dict.fromkeys(name for workload in workloads for name in self._containers(workload))
            problem = f"names no container of {workloads[0].ref.title}, which has {listed(names, most=10)}."
            raise InputError(problem, object=autoscaler.title, field="status.recommendation")
        return found

    def _read_figures(self) -> None:
        for where, change in self._targets.listed():
            subjects = self._subjects(change, where)
            if change.replicas is not None:
                raise InputError("belongs to horizontal, not to vertical.", object="request", field=f"{where}.replicas")
            if not change.containers:
                raise InputError('needs the field "containers".', object="request", field=where)
            figures: dict[ObjectRef, dict[str, NewResources]] = {}
            for index, container in enumerate(change.containers):
                at = f"{where}.containers[{index}]"
                _check_figures(container.resources, f"{at}.resources")
                # Of a custom object's pod sets, those that have the container are meant.
                having = [own for own in subjects if len(subjects) > 1 and container.name in self._containers(own)]
                for subject in having or subjects:
                    name = self._container_name(container, self._plan(subject), at)
                    own = figures.setdefault(subject.ref, {})
                    if own.setdefault(name, container.resources) is not container.resources:
                        raise InputError(f"names the container {name} a second time.", object="request", field=at)
            for ref, own in figures.items():
                self._plans[ref].steps.append(FromFigures(own, self._plans[ref].written))

    def _subjects(self, change: WorkloadChange, where: str) -> Sequence[Workload | Pod]:
        if change.kind.lower() == "pod":
            return [self._targets.pod_of_entry(change, where)]
        if custom := self._targets.custom(change.kind, change.namespace or "", change.name, "request", where):
            return pod_sets_named(custom, change.pod_set, where)
        return [self._targets.of_entry(change, where)]

    def _containers(self, subject: Workload | Pod) -> list[str]:
        written = subject.spec.template.spec if isinstance(subject, Workload) else subject.template.spec
        return [*(container.name for container in written.all_containers), *self._running_containers(subject)]

    def _container_name(self, change: ContainerChange, plan: _Plan, where: str) -> str:
        spec, title = plan.written, plan.subject.title
        names = [container.name for container in spec.all_containers]
        if change.name is None and len(spec.containers) == 1:
            return spec.containers[0].name
        if change.name is None:
            problem = f"needs a name, since {title} has the containers {listed(names, most=10)}."
            raise InputError(problem, object="request", field=where)
        if change.name not in names:
            names += self._running_containers(plan.subject)
        if change.name not in names:
            has = listed(dict.fromkeys(names), most=10)
            problem = f'{title} has no container "{change.name[:63]}", only {has}.'
            raise InputError(problem + did_you_mean(change.name, names), object="request", field=f"{where}.name")
        return change.name

    def _running_containers(self, subject: Workload | Pod) -> list[str]:
        """Return the names of the pods' containers, including injected ones that are in no template."""
        pods = [subject] if isinstance(subject, Pod) else self._targets.pods(subject)
        return [container.name for pod in pods for container in pod.template.spec.all_containers]


def _check_figures(resources: NewResources, where: str) -> None:
    if not resources.requests and not resources.limits:
        raise InputError("needs requests or limits.", object="request", field=where)
    for name, request in resources.requests.items():
        if request.milli > resources.limits.get(name, request).milli:
            problem = f"{request} is more than its limit, {resources.limits[name]}."
            raise InputError(problem, object="request", field=f"{where}.requests.{name}")


def _pods(server: ApiServer, ref: ObjectRef, subject: Workload | Pod) -> list[Pod] | None:
    """Return the subject's pods, or None if it is not in the cluster or is a CronJob between runs."""
    snapshot = server.snapshot
    if isinstance(subject, Pod):
        known = snapshot.catalog.entries.get(ObjectRef("Pod", subject.namespace, subject.name))
        if not isinstance(known, Pod):
            return None
        pod = server.pods_of(snapshot.owners.of(known)).get(subject.name)
        return [pod] if pod else None
    if snapshot.replicas_of(subject) is None:
        return None
    server.adopt_orphans(subject)
    pods = [pod for pod in server.pods_of(ref).values() if not pod.terminating]
    return None if traits_of(subject.kind).runs_on_schedule and not pods else pods


def _newcomer(server: ApiServer, ref: ObjectRef, plan: _Plan, what_if: WhatIf) -> Controller:
    """Return a controller that creates the subject at its new size, for a subject with no pods to resize."""
    absent = "has no run now" if ref in server.snapshot.owners.workloads else "is not in the cluster"
    server.history.warn(ref, f"It {absent}, so it is placed as new, after the others are resized.")
    subject = plan.subject if isinstance(plan.subject, Pod) else what_if.scaled(plan.subject)
    if isinstance(subject, Pod):
        return BarePodController(server, subject, admitted=False)
    template = replace(subject.spec.template, spec=_sized(server, ref, plan, plan.written))
    return controller_for(server, replace(subject, spec=replace(subject.spec, template=template)), ReconcileMode.SCALE)


def _sized(server: ApiServer, ref: ObjectRef, plan: _Plan, spec: PodSpec) -> PodSpec:
    spec = with_rules_of(with_rules_of(spec, plan.declared), plan.written)
    for step in plan.steps:
        spec = step(spec, lambda message: server.history.warn(ref, message))
    return spec


def _resizes(server: ApiServer, ref: ObjectRef, plan: _Plan, pods: list[Pod]) -> list[Resize]:
    if isinstance(plan.subject, Workload) and plan.subject.spec.replicas not in (None, len(pods)):
        server.history.warn(
            ref, f"It is resized with the {counted(len(pods), 'pod')} that it has, whatever `replicas` says."
        )
    if any(isinstance(step, FromManifest) for step in plan.steps):
        _mention_other_changes(server, ref, plan, pods)
    has_new_rules = _required(with_rules_of(plan.declared, plan.written)) != _required(plan.declared)
    # Some devices are asked for by annotation.
    annotations = plan.subject.spec.template.metadata.annotations if isinstance(plan.subject, Workload) else {}
    templates: dict[PodTemplate, PodTemplate] = {}
    resizes = []
    for pod in pods:
        fresh = successor_of(server, pod) or devices.without_allocations(pod)
        if pod.template not in templates:
            spec = _sized(server, ref, plan, fresh.template.spec)
            templates[pod.template] = server.admit(replace_template(fresh.template, spec=spec), ref)
        only_node = node_of(pod) if goes_with_its_node(pod) else fresh.only_node
        new = replace(fresh, template=templates[pod.template], only_node=only_node)
        new = replace(new, annotations={**new.annotations, **annotations}) if annotations else new
        resizes.append(Resize(pod, new, has_new_rules, why_replaced(pod, new, server.cluster)))
    for reason, count in Counter(resize.why_replaced for resize in resizes if resize.why_replaced).items():
        server.history.warn(ref, f"{counted(count, 'pod')} must be replaced to be resized: {reason}.")
    return resizes


def _mention_other_changes(server: ApiServer, ref: ObjectRef, plan: _Plan, pods: list[Pod]) -> None:
    known = ref in server.snapshot.owners.workloads
    specs = [plan.declared] if known else [replace(pod.template.spec, node_name=pod.node) for pod in pods]
    if fields := dict.fromkeys(name for spec in specs for name in other_changes(plan.written, spec)):
        message = f"Its manifest also sets {listed(fields, most=5)}, and its pods are resized without that. Ask `apps`."
        server.history.leave_out(ref, message)


def _required(spec: PodSpec) -> tuple[object, ...]:
    return spec.node_selector, spec.affinity, spec.topology_spread_constraints


def _workload_result(plane: ControlPlane, ref: ObjectRef, resizes: list[Resize]) -> WorkloadResult:
    result = WorkloadResult(ref, len(resizes), Counter(), sample=resizes[0].new if resizes else None)
    rows = []
    for resize in resizes:
        now = plane.pods_of(resize.old.workload).get(resize.old.name)
        node = now.node if now and resize.done else ""
        if node:
            result.on_nodes[node] += 1
        elif resize.failure and result.failure is None:
            result.sample, result.first_unplaced, result.failure = resize.new, resize.new, resize.failure
        row = ResizedPod(
            resize.old.key, str(ref), "unplaced", resize.old.node or None, node or None, resize.why_replaced
        )
        if node:
            row.outcome = "inPlace" if node == resize.old.node and not resize.why_replaced else "moved"
        rows.append(row)
    if result.missing and result.failure is None:  # It was resized, and then preempted by a pod that grew later.
        result.failure = plane.failure_of(ref)
    result.requests_before = resizes[0].old.template.requests if resizes else {}
    result.resized = rows
    return result


def _headline(totals: ResizeCounts) -> str:
    in_place, moved, unplaced = totals.in_place, totals.moved, totals.unplaced
    pods = in_place + moved + unplaced
    if not pods:
        return "There are no pods to resize."
    how = listed(f"{count:,} {way}" for count, way in ((in_place, "in place"), (moved, "by moving")) if count)
    if unplaced and pods == 1:
        return "The pod cannot be resized."
    if unplaced:
        return f"{pods - unplaced:,} of {pods:,} pods can be resized{f': {how}' if how else ''}."
    whole = "The pod" if pods == 1 else f"All {pods:,} pods"
    return f"{whole} can be resized{f': {how}' if in_place and moved else ' in place' if in_place else ' by moving'}."
