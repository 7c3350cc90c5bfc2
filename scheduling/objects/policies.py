"""The objects by which a cluster's owners rule on pods: classes, limits, quotas and disruption budgets."""

from typing import Literal

from scheduling.objects.base import ApiObject, Count, Int32, Labels, View
from scheduling.objects.node import Toleration
from scheduling.objects.pod_spec import PreemptionPolicy
from scheduling.objects.quantity import ResourceList
from scheduling.objects.selectors import LabelSelector
from scheduling.objects.workloads import check_counts_or_percentages


class PriorityClass(ApiObject, frozen=True):
    namespaced = False

    value: Int32 = 0
    global_default: bool = False
    preemption_policy: PreemptionPolicy | None = None


class Overhead(View, frozen=True):
    pod_fixed: ResourceList = {}


class RuntimeScheduling(View, frozen=True):
    node_selector: Labels = {}
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(ApiObject, frozen=True):
    namespaced = False

    overhead: Overhead = Overhead()
    scheduling: RuntimeScheduling = RuntimeScheduling()


class Limit(View, frozen=True):
    type: str = "Container"
    min: ResourceList = {}
    max: ResourceList = {}
    default: ResourceList = {}
    default_request: ResourceList = {}
    max_limit_request_ratio: ResourceList = {}


class LimitRangeSpec(View, frozen=True):
    limits: tuple[Limit, ...] = ()


class LimitRange(ApiObject, frozen=True):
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
    scope_name: Scope
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = "Exists"
    values: tuple[str, ...] = ()


class ScopeSelector(View, frozen=True):
    match_expressions: tuple[ScopeRequirement, ...] = ()


class QuotaSpec(View, frozen=True):
    hard: ResourceList = {}
    scopes: tuple[Scope, ...] = ()
    scope_selector: ScopeSelector = ScopeSelector()


class QuotaStatus(View, frozen=True):
    hard: ResourceList = {}
    used: ResourceList = {}


class ResourceQuota(ApiObject, frozen=True):
    spec: QuotaSpec = QuotaSpec()
    status: QuotaStatus = QuotaStatus()


class BudgetSpec(View, frozen=True):
    selector: LabelSelector | None = None
    min_available: Count | str | None = None
    max_unavailable: Count | str | None = None

    def __post_init__(self) -> None:
        check_counts_or_percentages(minAvailable=self.min_available, maxUnavailable=self.max_unavailable)


class BudgetStatus(View, frozen=True):
    disruptions_allowed: Int32 | None = None
    """None in a budget that no controller has seen. The scheduler reads that as 0."""
    disrupted_pods: dict[str, str] = {}


class PodDisruptionBudget(ApiObject, frozen=True):
    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()
