"""Autoscalers, which say how many pods a workload may come to want, and how large."""

from scheduling.objects.base import ApiObject, Count, View
from scheduling.objects.quantity import ResourceList


class Target(View, frozen=True):
    kind: str = ""
    name: str = ""


class HorizontalSpec(View, frozen=True):
    scale_target_ref: Target = Target()
    min_replicas: Count = 1
    max_replicas: Count | None = None


class HorizontalPodAutoscaler(ApiObject, frozen=True):
    spec: HorizontalSpec = HorizontalSpec()


class ContainerPolicy(View, frozen=True):
    container_name: str = ""
    mode: str | bool = "Auto"
    """YAML reads an unquoted Off as false."""
    controlled_resources: tuple[str, ...] | None = None
    controlled_values: str = "RequestsAndLimits"


class ResourcePolicy(View, frozen=True):
    container_policies: tuple[ContainerPolicy, ...] = ()


class VerticalSpec(View, frozen=True):
    target_ref: Target = Target()
    resource_policy: ResourcePolicy = ResourcePolicy()


class ContainerRecommendation(View, frozen=True):
    container_name: str = ""
    target: ResourceList = {}


class Recommendation(View, frozen=True):
    container_recommendations: tuple[ContainerRecommendation, ...] = ()


class VerticalStatus(View, frozen=True):
    recommendation: Recommendation = Recommendation()


class VerticalPodAutoscaler(ApiObject, frozen=True):
    spec: VerticalSpec = VerticalSpec()
    status: VerticalStatus = VerticalStatus()

    def policy_for(self, container: str) -> ContainerPolicy:
        policies = {each.container_name: each for each in self.spec.resource_policy.container_policies}
        return policies.get(container) or policies.get("*") or ContainerPolicy()
