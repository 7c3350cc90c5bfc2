"""Gives pods the sizes that their VerticalPodAutoscalers recommend, whatever the update mode."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from dataclasses import replace as replace_template

from msgspec.structs import replace

from kubefit.scheduling.objects.autoscalers import VerticalPodAutoscaler
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.pod_sets import as_reported
from kubefit.scheduling.objects.pod_spec import PodSpec
from kubefit.scheduling.objects.policies import LimitRange, LimitRangeItem
from kubefit.scheduling.objects.workloads import Workload
from kubefit.simulator import devices
from kubefit.simulator.admission.autoscaling import with_recommendation
from kubefit.simulator.caching import cached_property
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.control_plane.resizing import grows
from kubefit.simulator.control_plane.staying import goes_with_its_node
from kubefit.simulator.control_plane.successors import successor_of
from kubefit.simulator.controllers.daemon_set import node_of
from kubefit.simulator.simulation.what_if.subjects import Subjects

_PODS_BETWEEN_REPORTS = 256


@dataclass(frozen=True)
class Size:
    """A VPA's recommendation, with the rules of its namespace's LimitRanges, within which the VPA keeps it."""

    autoscaler: VerticalPodAutoscaler
    limit_range: Sequence[LimitRangeItem]

    def of(self, spec: PodSpec) -> PodSpec:
        return with_recommendation(spec, self.autoscaler, self.limit_range)

    def __call__(self, template: PodTemplate) -> PodTemplate:
        spec = self.of(template.spec)
        return template if spec == template.spec else replace_template(template, spec=spec, resizing={})


class Recommendations:
    """The recommendations of the VPAs in the cluster and among the apps."""

    def __init__(self, subjects: Subjects) -> None:
        self._subjects = subjects

    @cached_property
    def by_target(self) -> dict[ObjectRef, Size]:
        if not self._subjects.asked.recommendations:
            return {}
        rules: dict[str, list[LimitRangeItem]] = {}
        for limit_range in self._subjects.store.all(LimitRange):
            rules.setdefault(limit_range.namespace, []).extend(limit_range.spec.limits)
        # Of several for one workload, one that acts has the last word.
        autoscalers = sorted(with_statuses(self._subjects), key=lambda autoscaler: autoscaler.sizes_new_pods)
        return {
            autoscaler.target: Size(autoscaler, rules.get(autoscaler.namespace, ()))
            for autoscaler in autoscalers
            if autoscaler.status.recommendation.container_recommendations
        }

    def for_workload(self, ref: ObjectRef) -> Size | None:
        return self.by_target.get(ref) or self.by_target.get(as_reported(ref))

    @property
    def workloads(self) -> list[Workload]:
        """Return the workloads that have a recommendation, as the apps would leave them."""
        subjects = self._subjects
        known = (*subjects.snapshot.owners.workloads.values(), *subjects.inferred) if self.by_target else ()
        return [*{own.ref: own for own in (*known, *subjects.given) if self.for_workload(own.ref)}.values()]


def with_statuses(subjects: Subjects) -> Iterable[VerticalPodAutoscaler]:
    """Yield every VPA. One that is applied again keeps the recommendation that it has."""
    for autoscaler in subjects.store.all(VerticalPodAutoscaler):
        stored = subjects.snapshot.objects.get(VerticalPodAutoscaler, autoscaler.name, autoscaler.namespace)
        has_own = autoscaler.status.recommendation.container_recommendations
        yield replace(autoscaler, status=stored.status) if stored and not has_own else autoscaler


def resize_pods(
    plane: ControlPlane, workloads: Sequence[ObjectRef]
) -> dict[ObjectRef, tuple[PodTemplate, PodTemplate]]:
    """Resize these workloads' pods where they are, and make those anew that have no room there.

    Return, for each workload that changed, one pod's template before and after.
    """
    server = plane.server
    changed: dict[ObjectRef, tuple[PodTemplate, PodTemplate]] = {}
    templates: dict[PodTemplate, PodTemplate] = {}
    resizes: list[tuple[Pod, Pod]] = []
    for ref in workloads:
        for pod in (pod for pod in server.pods_of(ref).values() if not pod.terminating):
            fresh = successor_of(server, pod) or devices.without_allocations(pod)
            if fresh.template not in templates:
                templates[fresh.template] = server.altered(fresh.template, ref)
            if (template := templates[fresh.template]) is not fresh.template:
                only_node = node_of(pod) if goes_with_its_node(pod) else fresh.only_node
                resizes.append((pod, replace(fresh, template=template, only_node=only_node)))
                changed.setdefault(ref, (pod.template, template))
    # Pods that only shrink free room for the rest. Of those, the ones that cannot move have the first call on it.
    resizes.sort(key=lambda pair: (grows(*pair), not pair[1].only_node))
    evicted = []
    for index, (pod, new) in enumerate(resizes):
        if plane.progress and not index % _PODS_BETWEEN_REPORTS:
            plane.progress(index, len(resizes))
        if pod.node not in plane.cluster.nodes.position and pod.node and server.was_on_its_node(pod):
            server.rewrite(pod, new.template)  # The snapshot lacks its node.
        elif plane.resize_refusal(pod, new) or not plane.resize_in_place(pod, new, has_new_rules=False):
            server.delete(pod)
            evicted.append(new)
    plane.run([], [pod for pod in evicted if server.create(pod)])
    return changed
