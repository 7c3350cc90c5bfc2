"""The fields that every report has. Each question adds its own section in questions.py.

Reports are stored, so a field that is added later needs a default. A field whose default is None is left out while it
has no value.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

import msgspec
from msgspec import UNSET, UnsetType, field

from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.devices import Device
from kubefit.scheduling.objects.node import NodeState
from kubefit.scheduling.objects.quantity import Amounts
from kubefit.scheduling.text import listed, money

Verdict = Literal["yes", "no", "unknown"]
HOURS_A_MONTH = 730


def verdict_of(fits: bool, complete: bool) -> Verdict:
    return "no" if not fits else "yes" if complete else "unknown"


def with_verdicts(report: Mapping[str, Any]) -> dict[str, Any]:
    """Return a report's plain data with the verdicts that release 97b39c3 did not write."""

    def with_verdict(answer: Mapping[str, Any]) -> dict[str, Any]:
        return {"verdict": verdict_of(answer["fits"], answer["complete"]), **answer}

    data = with_verdict(report)
    if comparison := data.get("compare"):
        data["compare"] = comparison | {"schedulers": [*map(with_verdict, comparison["schedulers"])]}
    return data


class Part(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """A part of a report."""


class Remark(Part):
    """A warning, or something that is not modelled."""

    object: str
    message: str
    allowed: bool = False
    """Whether the request's `allow` waives it."""


def remarks(notices: Iterable[Notice], is_allowed: Callable[[Notice], bool] = lambda notice: False) -> list[Remark]:
    """Return notices as a report lists them, each once."""
    fields = ((str(notice.about), notice.message, is_allowed(notice)) for notice in notices)
    return [Remark(*remark) for remark in dict.fromkeys(fields)]


class Rollout(Part):
    """How a workload's rollout went. `peak` is the most pods that existed at once."""

    peak: int
    stuck: bool


class ResizeCounts(Part):
    """How many pods were resized where they are, how many by moving, and how many could not be."""

    in_place: int
    moved: int
    unplaced: int


class SmallerRequest(Part):
    """The largest request of one resource at which a workload would fit."""

    resource: str
    current: int = field(name="from")
    suggested: int = field(name="to")


class RequestAdvice(SmallerRequest, tag_field="change", tag="request", kw_only=True):
    """Advice to ask for less. `also` is a second resource that has to shrink with the first."""

    message: str
    containers: list[str]
    also: SmallerRequest | None = None


class RuleAdvice(Part, tag_field="change", tag="rule"):
    """Advice to lift one rule."""

    message: str
    rule: str
    detail: str


Advice = RequestAdvice | RuleAdvice


class PodSetReport(Part):
    """How far one pod set of a custom kind's object got. `requests` are those of one pod."""

    name: str
    desired: int
    placed: int
    requests: Amounts
    claims: list[str] = []


class GangReport(Part):
    """How far a gang got that did not reach its minimum, so that none of its waiting pods has a node."""

    name: str
    system: str
    minimum: int
    running: int
    fitted: int | None
    """How many more members found a node before they gave it back. It is null where none was tried."""
    next: str | None
    """The first member that found no node."""


class QueueReport(Part):
    """Where a workload's jobs stand in Kueue."""

    name: str | None
    """The ClusterQueue. It is null where the LocalQueue is missing."""
    local_queue: str
    admitted: bool
    """Whether all its jobs hold quota."""
    flavors: list[str]


class QueueUse(Part):
    """A ClusterQueue's quota for one resource in one flavor, and how much is held before and after the change."""

    queue: str
    flavor: str
    resource: str
    nominal: int
    most: int
    """The most that it can hold, with all that it may borrow."""
    before: int
    after: int


class WorkloadReport(Part):
    """How far one workload got, and why no further."""

    kind: str
    namespace: str
    name: str
    desired: int
    placed: int
    replicas_on_nodes: dict[str, int]
    message: str | None
    reasons: dict[str, int]
    cause: str | None
    first_unplaced: str | None
    requests: Amounts
    node_selector: dict[str, str]
    claims: list[str] = []
    """What each of a pod's resource claims asks for, in words."""
    rollout: Rollout | None = None
    current: int | None = None
    requests_before: Amounts | None = None
    vertical: ResizeCounts | None = None
    advice: list[Advice] | None = None
    no_advice: str | None = None
    """Where `advice` is empty, a sentence that says what was tried."""
    pod_sets: list[PodSetReport] | None = None
    gang: GangReport | None = None
    other_gangs: list[GangReport] | None = None
    """Where an object makes several gangs, those besides `gang` that are below their minimum."""
    queue: QueueReport | None = None

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef(self.kind, self.namespace, self.name)

    @property
    def missing(self) -> int:
        return max(0, self.desired - self.placed)


class AllocatedDevice(Part):
    """One device that a request of a ResourceClaim was given."""

    request: str
    driver: str
    pool: str
    device: str


class Placement(Part):
    """Where one pod went, and what plugins wrote on it."""

    pod: str
    workload: str
    node: str
    annotations: dict[str, str]
    devices: dict[str, list[AllocatedDevice]] | UnsetType = UNSET
    """By the name that the pod has for each of its claims. It is left out for a pod without claims."""


class PreemptedPod(Part):
    """A running pod that made room for another, and where its replacement went."""

    pod: str
    from_node: str = field(name="from")
    by: str
    to_node: str | None = field(name="to")


class PendingPod(Part):
    """A pod without a node that is not part of the question."""

    pod: str
    message: str


class Utilization(Part):
    """How much of one resource is allocatable, and how much is requested before and after the change."""

    allocatable: int
    before: int
    after: int
    allocatable_before: int | None = None
    """What was allocatable before nodes were added or removed, if that differs."""

    @classmethod
    def of(cls, allocatable: int, before: int, after: int, allocatable_before: int) -> "Utilization":
        return cls(allocatable, before, after, None if allocatable_before == allocatable else allocatable_before)

    @property
    def had(self) -> int:
        """The allocatable amount of which `before` is a share."""
        return self.allocatable if self.allocatable_before is None else self.allocatable_before


class NodeSummary(Part):
    """One node as the question left it."""

    name: str
    zone: str | None
    group: str | None
    utilization: dict[str, Utilization]
    state: NodeState | None = None
    """Why it is out of service, if it is."""


class ReportNode(NodeSummary):
    """One node with its devices. The fields after `devices` are in their vendors' own forms."""

    devices: list[Device] | None = None
    cards: list[dict[str, Any]] | None = None
    boards: list[dict[str, Any]] | None = None
    volume_groups: list[dict[str, Any]] | None = None
    disks: list[dict[str, Any]] | None = None
    device_summary: dict[str, Any] | None = None
    reservations: list[dict[str, Any]] | None = None
    numa: dict[str, Any] | None = None


class GpuFigures(Part):
    """The cluster's GPUs in cards. `stranded` is the idle part that pods like these cannot use."""

    total: int
    idle: float
    stranded: float


class Cost(Part):
    """What some nodes cost. `nodes` counts those that have a price."""

    nodes: int
    hourly: float
    monthly: float

    @classmethod
    def of(cls, nodes: int, hourly: float) -> "Cost":
        return cls(nodes, hourly, round(hourly * HOURS_A_MONTH, 2))


class GroupCost(Part):
    """The nodes that are added of one group. `allocatable` and `price` are those of one node."""

    name: str
    instance_type: str | None
    allocatable: Amounts
    count: int
    price: float | None
    cost: Cost | None


class ArmEstimate(Part):
    """The saving an hour if these Arm nodes replaced added ones that have no more room. It is not scheduled."""

    saving: float
    nodes: dict[str, int]


class Costs(Part):
    """What the cluster's nodes and the added ones cost, and which prices that goes by."""

    currency: str
    period: Literal["hour"]
    """Of every price and cost in the report that is not called monthly."""
    region: str | None
    """Of the list prices. It and `date` are null if only the request's own prices are used."""
    date: str | None
    has_own_prices: bool
    existing: Cost
    added: Cost
    groups: list[GroupCost]
    arm: ArmEstimate | None = None

    @property
    def basis(self) -> str:
        """The prices that were used, in words."""
        listed = f"the on-demand list prices of {self.region} on {self.date}"
        return (
            "your own prices" if not self.region else f"your own prices and {listed}" if self.has_own_prices else listed
        )

    def in_words(self, hourly: float) -> str:
        """Return a cost as in `0.4032 USD an hour (294.34 a month)`."""
        return f"{money(hourly)} {self.currency} an hour ({hourly * HOURS_A_MONTH:,.2f} a month)"

    @property
    def arm_in_words(self) -> str | None:
        if not self.arm:
            return None
        return (
            f"If the images run on arm64, Arm types with as much room would save about "
            f"{self.in_words(self.arm.saving)}, or {self.arm.saving / self.added.hourly:.0%}. "
            "To plan with them, add arm64 to the group's architectures."
        )


class Explanation(Part):
    """Every node's verdict and scores at one pod's first attempt."""

    pod: str
    node: str | None
    message: str | None
    feasible: list[str]
    reasons: dict[str, list[str]]
    scores: dict[str, dict[str, int]]


class WhatIfChange(Part):
    """What `whatIf` did to one workload, or to one of its pod sets. The requests are those of one pod."""

    kind: str
    namespace: str
    name: str
    pod_set: str | None = None
    replicas_before: int | None = None
    replicas: int | None = None
    requests_before: Amounts | None = None
    requests: Amounts | None = None

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef(self.kind, self.namespace, self.name)


class WhatIfReport(Part):
    """The request's `whatIf`, with what it changed."""

    changed: list[WhatIfChange]
    autoscalers: Literal["min", "max"] | None = None
    growth: float | None = None
    recommendations: bool = False

    @property
    def in_words(self) -> str:
        """Return what is assumed, such as "autoscalers at their maximum and 30% more replicas"."""
        parts = [f"autoscalers at their {self.autoscalers}imum"] if self.autoscalers else []
        if self.growth is not None:
            parts.append(f"{abs(self.growth - 1) * 100:,.6g}% {'fewer' if self.growth < 1 else 'more'} replicas")
        return listed(parts + ["the requests that VPAs recommend"] * self.recommendations)


class FollowUp(Part):
    """The fields to lay over the request, to ask how many nodes it would take."""

    kind: str
    workloads: list[dict[str, Any]] | None = None
    node_groups: list[dict[str, Any]] | None = None
    """Copies of the cluster's own nodes. It is left out where the request has node groups."""
    pods: list[str] | None = None
    """An empty list, where the request has `pods`, which a prediction does not take."""


class ScaleUp(Part):
    """What the cluster's own pools could add for the pods that have no node, or what stops them."""

    fits: bool
    """Whether every pod would have a node after that."""
    message: str
    pools: dict[str, int]
    """The nodes to add, by pool."""
    nodes: dict[str, int]
    """The same nodes, by the node group that a prediction would name."""
    cost: float | None
    """An hour, if the nodes have prices."""


class Trials(Part):
    """How many seeds were tried, and under how many it fits."""

    run: int
    fit: int


class Timings(Part):
    """The seconds spent on reading the input, and on answering."""

    load: float
    schedule: float


class Report(Part, kw_only=True):
    """A question's answer. A job's report leaves out `placements` and `nodes`, which have routes of their own."""

    verdict: Verdict
    fits: bool
    complete: bool
    summary: str
    kubernetes_version: str | UnsetType = UNSET
    """The version whose rules were used."""
    feature_gates: dict[str, bool] | UnsetType = UNSET
    """The modelled gates that the request set, if any."""
    what_if: WhatIfReport | None = None
    workloads: list[WorkloadReport]
    section: Any = UNSET
    """The question's own part, which is written under the question's name."""
    scale_up: ScaleUp | None = None
    follow_up: FollowUp | None = None
    trials: Trials | None = None
    placements: list[Placement] | UnsetType = UNSET
    preempted: list[PreemptedPod]
    pending: list[PendingPod]
    utilization: dict[str, Utilization]
    nodes: list[ReportNode] | UnsetType = UNSET
    gpu: GpuFigures | None = None
    queues: list[QueueUse] | None = None
    costs: Costs | None = None
    explanations: list[Explanation]
    more_explanations: int | None = None
    """In a job's report, how many more its `explanations` route has."""
    refused: list[Remark] | UnsetType = UNSET
    """What the API server would not store, in its words."""
    unmodelled: list[Remark]
    warnings: list[Remark]
    timings: Timings | None = None
