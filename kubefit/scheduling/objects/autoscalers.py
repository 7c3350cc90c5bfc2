"""Views of the autoscalers, which change a workload's replica count or its pods' requests."""

from kubefit.scheduling.objects.base import ApiObject, Count, ObjectRef, View
from kubefit.scheduling.objects.quantity import ResourceList


class Target(View, frozen=True):
    """An autoscaler's reference to the workload that it scales."""

    kind: str = ""
    name: str = ""


class HorizontalSpec(View, frozen=True):
    """The spec of a HorizontalPodAutoscaler."""

    scale_target_ref: Target = Target()
    min_replicas: Count = 1
    max_replicas: Count | None = None


class HorizontalPodAutoscaler(ApiObject, frozen=True):
    """An autoscaling HorizontalPodAutoscaler."""

    spec: HorizontalSpec = HorizontalSpec()

    @property
    def target(self) -> ObjectRef:
        return ObjectRef(self.spec.scale_target_ref.kind, self.namespace, self.spec.scale_target_ref.name)

    @property
    def bounds(self) -> tuple[int, int | None]:
        return self.spec.min_replicas, self.spec.max_replicas


class ScaledObjectSpec(View, frozen=True):
    """The spec of a ScaledObject."""

    scale_target_ref: Target = Target()
    min_replica_count: Count = 0
    max_replica_count: Count = 100


class ScaledObject(ApiObject, frozen=True):
    """A KEDA ScaledObject, which autoscales a workload as an HPA does."""

    spec: ScaledObjectSpec = ScaledObjectSpec()

    @property
    def target(self) -> ObjectRef:
        target = self.spec.scale_target_ref
        return ObjectRef(target.kind or "Deployment", self.namespace, target.name)

    @property
    def bounds(self) -> tuple[int, int | None]:
        return self.spec.min_replica_count, self.spec.max_replica_count


Autoscaler = HorizontalPodAutoscaler | ScaledObject


class ContainerPolicy(View, frozen=True):
    """A VerticalPodAutoscaler's policy for one container."""

    container_name: str = ""
    mode: str | bool = "Auto"
    """YAML reads an unquoted Off as false."""
    controlled_resources: tuple[str, ...] | None = None
    controlled_values: str = "RequestsAndLimits"
    min_allowed: ResourceList = {}
    max_allowed: ResourceList = {}


class ResourcePolicy(View, frozen=True):
    """The `resourcePolicy` of a VerticalPodAutoscaler."""

    container_policies: tuple[ContainerPolicy, ...] = ()


class UpdatePolicy(View, frozen=True):
    """The `updatePolicy` of a VerticalPodAutoscaler."""

    update_mode: str | bool = "Recreate"
    """YAML reads an unquoted Off as false."""


class VerticalSpec(View, frozen=True):
    """The spec of a VerticalPodAutoscaler."""

    target_ref: Target = Target()
    update_policy: UpdatePolicy = UpdatePolicy()
    resource_policy: ResourcePolicy = ResourcePolicy()


class ContainerRecommendation(View, frozen=True):
    """The requests that a VerticalPodAutoscaler recommends for one container."""

    container_name: str = ""
    target: ResourceList = {}


class Recommendation(View, frozen=True):
    """The `recommendation` in a VerticalPodAutoscaler's status."""

    container_recommendations: tuple[ContainerRecommendation, ...] = ()


class VerticalStatus(View, frozen=True):
    """The status of a VerticalPodAutoscaler."""

    recommendation: Recommendation = Recommendation()


class VerticalPodAutoscaler(ApiObject, frozen=True):
    """An autoscaling.k8s.io VerticalPodAutoscaler."""

    spec: VerticalSpec = VerticalSpec()
    status: VerticalStatus = VerticalStatus()

    @property
    def target(self) -> ObjectRef:
        return ObjectRef(self.spec.target_ref.kind, self.namespace, self.spec.target_ref.name)

    @property
    def sizes_new_pods(self) -> bool:
        return self.spec.update_policy.update_mode not in ("Off", False)

    def policy_for(self, container: str) -> ContainerPolicy:
        policies = {policy.container_name: policy for policy in self.spec.resource_policy.container_policies}
        return policies.get(container) or policies.get("*") or ContainerPolicy()


def by_target(autoscalers: list[VerticalPodAutoscaler]) -> dict[ObjectRef, list[VerticalPodAutoscaler]]:
    grouped: dict[ObjectRef, list[VerticalPodAutoscaler]] = {}
    for autoscaler in autoscalers:
        grouped.setdefault(autoscaler.target, []).append(autoscaler)
    return grouped
