"""Views of cluster policies: priority and runtime classes, limit ranges, quotas and disruption budgets."""

from typing import Literal

from kubefit.scheduling.objects.base import ApiObject, Count, Int32, Labels, View
from kubefit.scheduling.objects.node import Toleration
from kubefit.scheduling.objects.pod_spec import PreemptionPolicy
from kubefit.scheduling.objects.quantity import ResourceList
from kubefit.scheduling.objects.selectors import LabelSelector
from kubefit.scheduling.objects.workloads import check_counts_or_percentages


class PriorityClass(ApiObject, frozen=True):
    """A scheduling.k8s.io PriorityClass."""

    namespaced = False

    value: Int32 = 0
    global_default: bool = False
    preemption_policy: PreemptionPolicy | None = None


class Overhead(View, frozen=True):
    """The `overhead` of a RuntimeClass."""

    pod_fixed: ResourceList = {}


class RuntimeScheduling(View, frozen=True):
    """The `scheduling` of a RuntimeClass."""

    node_selector: Labels = {}
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(ApiObject, frozen=True):
    """A node.k8s.io RuntimeClass."""

    namespaced = False

    overhead: Overhead = Overhead()
    scheduling: RuntimeScheduling = RuntimeScheduling()


class LimitRangeItem(View, frozen=True):
    """An entry of a LimitRange's `limits`."""

    type: str = "Container"
    min: ResourceList = {}
    max: ResourceList = {}
    default: ResourceList = {}
    default_request: ResourceList = {}
    max_limit_request_ratio: ResourceList = {}


class LimitRangeSpec(View, frozen=True):
    """The spec of a LimitRange."""

    limits: tuple[LimitRangeItem, ...] = ()


class LimitRange(ApiObject, frozen=True):
    """A v1 LimitRange."""

    spec: LimitRangeSpec = LimitRangeSpec()


Scope = Literal[
    "Terminating",
    "NotTerminating",
    "BestEffort",
    "NotBestEffort",
    "PriorityClass",
    "CrossNamespacePodAffinity",
    "VolumeAttributesClass",
]


class ScopeRequirement(View, frozen=True):
    """An expression of a ResourceQuota's `scopeSelector`."""

    scope_name: Scope
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = "Exists"
    values: tuple[str, ...] = ()


class ScopeSelector(View, frozen=True):
    """The `scopeSelector` of a ResourceQuota."""

    match_expressions: tuple[ScopeRequirement, ...] = ()


class QuotaSpec(View, frozen=True):
    """The spec of a ResourceQuota."""

    hard: ResourceList = {}
    scopes: tuple[Scope, ...] = ()
    scope_selector: ScopeSelector = ScopeSelector()


class QuotaStatus(View, frozen=True):
    """The status of a ResourceQuota."""

    hard: ResourceList = {}
    used: ResourceList = {}


class ResourceQuota(ApiObject, frozen=True):
    """A v1 ResourceQuota."""

    spec: QuotaSpec = QuotaSpec()
    status: QuotaStatus = QuotaStatus()


class BudgetSpec(View, frozen=True):
    """The spec of a PodDisruptionBudget."""

    selector: LabelSelector | None = None
    min_available: Count | str | None = None
    max_unavailable: Count | str | None = None
    unhealthy_pod_eviction_policy: Literal["IfHealthyBudget", "AlwaysAllow"] = "IfHealthyBudget"

    def __post_init__(self) -> None:
        check_counts_or_percentages(minAvailable=self.min_available, maxUnavailable=self.max_unavailable)


class BudgetStatus(View, frozen=True):
    """The status of a PodDisruptionBudget."""

    disruptions_allowed: Int32 | None = None
    """This is None in a budget that no controller has seen. The scheduler reads that as 0."""
    current_healthy: Int32 | None = None
    desired_healthy: Int32 | None = None
    disrupted_pods: dict[str, str] = {}


class PodDisruptionBudget(ApiObject, frozen=True):
    """A policy PodDisruptionBudget."""

    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()
