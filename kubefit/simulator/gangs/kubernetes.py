"""Kubernetes' own gangs."""

from collections.abc import Iterable

from kubefit.scheduling.framework import Cause
from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.gangs import KubernetesGroup, KubernetesWorkload, SchedulingPolicy
from kubefit.scheduling.text import shown
from kubefit.scheduling.versions import Behavior, KubernetesVersion
from kubefit.simulator.catalog.objects import view_of
from kubefit.simulator.gangs.gang import Gang, stated, without_spec
from kubefit.simulator.manifests import Manifest
from kubefit.simulator.snapshot import Snapshot

GANG_GATES = ("GenericWorkload", "GangScheduling")
_VIEWS: tuple[type[ApiObject], ...] = (KubernetesGroup, KubernetesWorkload)


def schedules_gangs(kubernetes: KubernetesVersion) -> bool:
    api, plugin = map(kubernetes.has, GANG_GATES)
    return api and (plugin or kubernetes.has(Behavior.ONE_GATE_FOR_GANGS))


def shows_gang_gates(snapshot: Snapshot, apps: Iterable[Manifest]) -> bool:
    """Return True if the input has objects that an API server only serves with the gates on."""
    return any(map(snapshot.objects.has, _VIEWS)) or any(view_of(manifest) in _VIEWS for manifest in apps)


class KubernetesGang(Gang):
    """The pods that name one PodGroup or, in 1.35, one group of a Workload."""

    system = "Kubernetes"

    def read(self) -> None:
        policy = self._policy_of_group() if self.ref.source == "podGroup" else self._policy_in_workload()
        self.minimum = policy.gang.min_count if policy and policy.gang else 0

    def too_few(self, have: int) -> str:
        return "waiting for minCount pods from a gang to appear in scheduling queue"

    def _policy_of_group(self) -> SchedulingPolicy | None:
        _, namespace, name = self.ref
        group = self.server.cluster.objects.get(KubernetesGroup, name, namespace)
        if group is None:
            self.lacks(KubernetesGroup, name, f'waiting for pods\'s pod group "{name}" to appear in scheduling queue')
            return None
        self.unknown += without_spec(group)
        self.unmodelled += stated(
            schedulingConstraints=group.spec.scheduling_constraints.topology,
            parentCompositePodGroupName=group.spec.parent_composite_pod_group_name,
        )
        return group.spec.scheduling_policy

    def _policy_in_workload(self) -> SchedulingPolicy | None:
        ref = self.member.template.spec.workload_ref
        assert ref is not None
        workload = self.server.cluster.objects.get(KubernetesWorkload, ref.name, self.ref.namespace)
        if workload is None:
            message = f'waiting for pods\'s workload "{ref.name}" to appear in scheduling queue'
            self.lacks(KubernetesWorkload, ref.name, message)
            return None
        policy = next((group.policy for group in workload.spec.pod_groups if group.name == ref.pod_group), None)
        if policy is None:
            detail = f"The Workload {workload.ref.key} has no pod group {shown(ref.pod_group)}, so no pod is bound."
            self.missing = Failure.before_filters(
                f'pod group "{ref.pod_group}" doesn\'t exist for a workload "{ref.name}"',
                Cause(f"names the pod group {shown(ref.pod_group)}, which does not exist", detail),
            )
        return policy
