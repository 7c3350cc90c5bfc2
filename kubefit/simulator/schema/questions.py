"""The table of questions, with each one's own request fields and its own section of the report.

A question's route, command, flags, form, page and OpenAPI schema all follow from its entry here.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType, field

from kubefit.scheduling.objects.base import Count, Labels
from kubefit.scheduling.objects.pod_spec import Positive
from kubefit.scheduling.text import counted, listed
from kubefit.simulator.schema.report import (
    Cost,
    GpuFigures,
    NodeSummary,
    Part,
    Report,
    ResizeCounts,
    Trials,
    Utilization,
    Verdict,
    with_verdicts,
)
from kubefit.simulator.schema.request import Request, SchedulerChoice, WorkloadChange

FailureDomain = Literal["node", "zone"]
LossMode = Literal["cordon", "outage", "remove"]
MayLoseEntries = Annotated[
    str | tuple[str, ...],
    Meta(
        description="Pods that may be left without a node, as KIND/NAMESPACE/NAME. "
        "The word 'volumes' stands for all pods that a volume ties to a lost node."
    ),
]


@dataclass(frozen=True)
class QuestionSpec:
    """One kind of question."""

    name: str
    """The request's `kind`, and the name of the route, of the command and of the report's section."""
    title: str
    summary: str
    runner: str
    """The subclass of Question that answers it. It is named and not imported, so that `--help` stays quick."""
    request: type[Request] = Request
    section: Any = None
    """The type of the report's section, if it has one."""
    section_alias: str | None = None
    """The section's name, where every report has a field with the question's."""
    subjects: tuple[str, ...] = ("apps",)
    """The fields that say what is asked about. A POST with no body needs one of them in its query, if there are any."""
    chooses_node_counts: bool = False
    """Whether a node group without a `count` is the question's to size. Otherwise it has one node."""
    installs_apps: bool = True
    """Whether the apps are installed, with their hooks. Otherwise they only describe workloads to scale or copy."""
    moves_pods: bool = False
    """Whether the pods of the cluster's own workloads are in the result only because they have to move."""

    @property
    def section_name(self) -> str:
        return self.section_alias or self.name

    @cached_property
    def own_fields(self) -> dict[str, msgspec.structs.FieldInfo]:
        """Return the request's fields that other questions lack, by the names that users write."""
        fields = msgspec.structs.fields(self.request)
        return {own.encode_name: own for own in fields if own.name not in Request.__struct_fields__}

    @cached_property
    def report(self) -> type[Report]:
        """Return the type of this question's reports, in which `section` is written under the question's name."""
        section = "section", (self.section or Any) | UnsetType, field(default=UNSET, name=self.section_name)
        made = msgspec.defstruct(f"{self.name.title()}Report", [section], bases=(Report,), kw_only=True)
        assert issubclass(made, Report)
        return made

    def read_report(self, data: Mapping[str, Any]) -> Report:
        """Return a report's plain data as its type, without the long lists."""
        body = {key: data[key] for key in data if key not in ("placements", "nodes")}
        return msgspec.convert(with_verdicts(body), self.report)


class AppsRequest(Request, frozen=True):
    """A request to apply manifests."""

    restart: Annotated[
        bool, Meta(description="Also roll out unchanged workloads, as kubectl rollout restart would.")
    ] = False


class ScalingRequest(Request, frozen=True):
    """A request to scale workloads out or up."""

    workloads: tuple[WorkloadChange, ...] = ()


class ResizedPod(Part):
    """What became of one pod that was to be resized."""

    pod: str
    workload: str
    outcome: Literal["inPlace", "moved", "unplaced"]
    from_node: str | None = field(name="from")
    to_node: str | None = field(name="to")
    reason: str | None = None
    """Why it cannot be resized in place, however much room its node has."""


class VerticalSection(ResizeCounts):
    """The outcome of a resize, in all and pod by pod."""

    pods: list[ResizedPod]


class PredictionRequest(ScalingRequest, frozen=True):
    """A request for the nodes to add."""

    max_utilization: dict[str, Annotated[float, Meta(gt=0, le=1)]] = {}
    survive: Annotated[
        FailureDomain | None, Meta(description="The pods must still fit after losing any one node, or any one zone.")
    ] = None
    may_lose: MayLoseEntries = ()


class PlanTotals(Part):
    """A number of nodes, and their cost if the groups have prices."""

    total: int
    cost: float | None

    @property
    def measure(self) -> float:
        """Return what plans are compared by: the cost, or else the number of nodes."""
        return self.total if self.cost is None else self.cost


class AccessSwitch(Part):
    """The added nodes that are on one access switch."""

    name: str
    node_number: int
    node_name_list: list[str]


class PredictionSection(PlanTotals):
    """The nodes to add of each group, and the totals that no plan can beat."""

    nodes: dict[str, int]
    lower_bound: PlanTotals
    access: list[AccessSwitch]
    lost_pods: list[str] = []
    """The pods that some loss under `survive` leaves without a node, as `mayLose` allows."""

    @property
    def has_bound(self) -> bool:
        """Return False if the bound is zero and the plan is not. Such a bound says nothing about the plan."""
        return bool(self.lower_bound.measure or not self.measure)


class CapacityRequest(Request, frozen=True):
    """A request to count how many more copies fit."""

    limit: Annotated[
        Positive | None,
        Meta(title="Copies wanted", description="Stop counting at this many copies, and fail if fewer fit."),
    ] = None


class CapacitySection(Part):
    """How many copies fit, and which workload of the next copy did not."""

    copies: int
    message: str | None
    limited_by: str | None
    workload: str | None


class DrainRequest(Request, frozen=True):
    """A request to take nodes away."""

    nodes: tuple[str, ...] = ()
    selector: Labels | None = None
    each: Annotated[FailureDomain | None, Meta(description="Try losing each node, or each zone, one at a time.")] = None
    mode: Annotated[
        LossMode,
        Meta(
            description="What happens to the nodes: 'cordon' (the default) drains them as kubectl drain does, "
            "'outage' makes them unreachable, and 'remove' drains and deletes them."
        ),
    ] = "cordon"
    may_lose: MayLoseEntries = ()
    require_eviction: Annotated[
        bool, Meta(description="Fail if a PodDisruptionBudget would block the drain forever.")
    ] = False


class BlockingBudget(Part):
    """A disruption budget that refuses an eviction. It is not `lasting` if the drain only has to wait."""

    budget: str
    message: str
    lasting: bool


class LocalVolumes(Part):
    """A pod's volumes whose data stays on its node."""

    pod: str
    volumes: list[str]


class Scenario(Part):
    """The loss of one set of nodes."""

    name: str
    fits: bool
    moved: int
    unplaced: int
    blocked_by: list[str]
    budgets: list[BlockingBudget]
    unplaced_pods: list[str]
    no_controller: list[str]
    local_volumes: list[LocalVolumes]
    lost_pods: list[str] = []
    """The pods without a node that `mayLose` allows."""
    staying_pods: list[str] = []
    """The pods that tolerate the cordon and come back, or that tolerate the outage and are never replaced."""
    waiting_for_removal: list[str] = []
    """The unplaced pods that get a node once the Nodes are deleted."""


class DrainSection(Part):
    """Every scenario that was tried, worst first."""

    scenarios: list[Scenario]
    mode: LossMode | None = None
    lost_nodes: list[str] = []
    """The nodes of the worst scenario, which the report's `nodes` leave out."""


class UpgradeRequest(Request, frozen=True):
    """A request to replace nodes in batches."""

    nodes: tuple[str, ...] = ()
    selector: Labels | None = None
    max_surge: Annotated[
        Count | str,
        Meta(description="New nodes added before each batch is drained, as a number or a percentage. By default 1."),
    ] = 1
    max_unavailable: Annotated[
        Count | str,
        Meta(description="Nodes drained before their replacements join, as a number or a percentage. By default 0."),
    ] = 0
    may_lose: MayLoseEntries = ()


class UpgradeStep(Part):
    """One batch: `add` nodes join, those of `drain` are drained and deleted, and `add_after` more join."""

    add: int
    drain: list[str]
    moved: int
    unplaced: int
    blocked_by: list[str]
    """The budgets that would never let the drain end."""
    add_after: int
    new_nodes: list[str]
    zones: list[str]
    rounds: int
    """How many times pods are evicted. Each round waits for the replacements of the last."""
    waits_for: list[str] = []
    """The budgets that only make the drain wait."""
    budgets: list[BlockingBudget] = []
    unplaced_pods: list[str] = []
    lost_pods: list[str] = []
    waiting_for_removal: list[str] = []
    """The pods that get a node only once the drained Nodes are deleted."""

    @property
    def stalls(self) -> bool:
        return bool(self.unplaced or self.blocked_by)


class UpgradeSection(Part):
    """The steps up to the last, or up to the one that stalls. The two counts are in nodes."""

    steps: list[UpgradeStep]
    least_surge: int | None
    """With none unavailable. It is None where no surge helps."""
    stalls_at: int | None
    """The step's number, from 1."""
    total_steps: int
    total_nodes: int
    replaced: int
    max_surge: int
    max_unavailable: int


class ConsolidateRequest(Request, frozen=True):
    """A request for the nodes that can go."""

    nodes: Annotated[tuple[str, ...], Meta(description="The nodes that may be removed. By default any may be.")] = ()
    selector: Labels | None = None
    max_utilization: dict[str, Annotated[float, Meta(gt=0, le=1)]] = {}
    survive: Annotated[
        FailureDomain | None, Meta(description="The pods must still fit after losing any one node, or any one zone.")
    ] = None
    may_lose: MayLoseEntries = ()


class KeptNode(Part):
    """A node that stays, and why."""

    node: str
    message: str


class RemovedNode(NodeSummary, kw_only=True):
    """A node that goes, with its price an hour and the number of pods that move from it."""

    instance_type: str | None
    price: float | None
    moved: int

    @property
    def monthly(self) -> float:
        return Cost.of(1, self.price or 0).monthly


class ConsolidateSection(Part):
    """The nodes to add, and then those to drain in this order. Costs are of the whole cluster, for an hour."""

    remove: list[str]
    add: dict[str, int]
    cost_before: float | None
    cost_after: float | None
    monthly_saving: float | None
    currency: str | None
    lower_bound: PlanTotals
    moved: int
    kept: list[KeptNode]
    removed: list[RemovedNode]
    lost_pods: list[str]
    """The pods that may be left without a node: those that `mayLose` allows, and those of a priority below -10."""

    HOW_TO: ClassVar = "Add any new nodes, cordon all of these, and then drain and delete them in this order."


class CompareRequest(Request, frozen=True):
    """A request to try the same apps under several schedulers."""

    schedulers: dict[str, SchedulerChoice] = {}


class SchedulerOutcome(Part):
    """How the apps fared under one scheduler."""

    name: str
    verdict: Verdict
    fits: bool
    complete: bool
    desired: int
    placed: int
    preempted: int
    nodes_used: int
    utilization: dict[str, Utilization]
    gpu: GpuFigures | None
    summary: str
    trials: Trials | None = None


class CompareSection(Part):
    """Each scheduler's outcome. The rest of the report is that of the `best`."""

    best: str
    schedulers: list[SchedulerOutcome]


class PendingRequest(Request, frozen=True):
    """A request to explain pending pods."""

    pods: Annotated[
        tuple[str, ...], Meta(description="NAMESPACE/NAME of pods or workloads, or NAMESPACE/*. By default all.")
    ] = ()


class PendingWorkload(Part):
    """The pods of one workload that have no node for one cause. `detail` and `message` are about the first."""

    workload: str
    pods: list[str]
    detail: str
    message: str
    advice: list[str]
    on_new_nodes: int
    """How many of them the section's `nodes` would place."""

    @property
    def help(self) -> list[str]:
        """Return the sentences that say what would help."""
        placed = "it" if len(self.pods) == 1 else "them" if self.on_new_nodes == len(self.pods) else "some of them"
        return self.advice + [f"New nodes would place {placed}."] * bool(self.on_new_nodes)


class PendingCause(Part):
    """The pods that one thing holds back. `cause` follows a pod's name, as "is short of cpu" does."""

    cause: str
    pods: int
    workloads: list[PendingWorkload]

    @property
    def title(self) -> str:
        return f"{'1 pod' if self.pods == 1 else f'Each of {self.pods:,} pods'} {self.cause}"


class NeededGroup(Part):
    """The nodes to add of one group, and the node of the cluster that they copy, if any."""

    name: str
    count: int
    like: str | None


class NeededNodes(Part):
    """The nodes that would place every pending pod that new nodes can, and how many of the question's that is."""

    total: int
    pods: int
    groups: list[NeededGroup]

    @property
    def in_words(self) -> str:
        return listed(
            f"{counted(own.count, 'node')} {f'like {own.like}' if own.like else f'of the group {own.name}'}"
            for own in self.groups
        )


class PodOnNode(Part):
    """A pod and its node."""

    pod: str
    node: str


class PlaceablePod(PodOnNode):
    """A pending pod that would get this node now."""

    note: str | None = None


class PendingSection(Part):
    """The pending pods, by what holds them back."""

    causes: list[PendingCause]
    nodes: NeededNodes | None
    placeable: list[PlaceablePod]
    on_nodes: list[PodOnNode]
    """The pods that have a node and are still in the phase Pending."""
    not_pending: list[str]
    """Those of the named pods that are not pending."""

    IF_IT_STAYS: ClassVar = "If one stays pending, check that its scheduler runs and that its volumes are provisioned."
    NOT_THE_SCHEDULERS: ClassVar = (
        "The scheduler has done its part. They wait for the kubelet: for an image, a volume, the network or an init "
        "container. Their events say which."
    )

    @property
    def explained(self) -> set[str]:
        return {own.workload for cause in self.causes for own in cause.workloads}


_SPECS = (
    QuestionSpec(
        "apps",
        "Deploy",
        "Would applying these manifests get every pod a node?",
        runner="kubefit.simulator.emulators.apps:Apps",
        request=AppsRequest,
    ),
    QuestionSpec(
        "horizontal",
        "Scale out",
        "Can these workloads run this many replicas?",
        runner="kubefit.simulator.emulators.horizontal:Horizontal",
        installs_apps=False,
        request=ScalingRequest,
        subjects=("workloads", "apps"),
    ),
    QuestionSpec(
        "vertical",
        "Scale up",
        "Can these pods be this size, in place or by moving?",
        runner="kubefit.simulator.emulators.vertical:Vertical",
        installs_apps=False,
        request=ScalingRequest,
        section=VerticalSection,
        subjects=("workloads", "apps"),
    ),
    QuestionSpec(
        "prediction",
        "Plan nodes",
        "How many nodes must be added, and of which types?",
        runner="kubefit.simulator.emulators.prediction:Prediction",
        request=PredictionRequest,
        section=PredictionSection | None,
        subjects=("workloads", "apps"),
        chooses_node_counts=True,
    ),
    QuestionSpec(
        "capacity",
        "Count copies",
        "How many more copies of this pod, or of these apps, fit?",
        runner="kubefit.simulator.emulators.capacity:Capacity",
        installs_apps=False,
        request=CapacityRequest,
        section=CapacitySection,
    ),
    QuestionSpec(
        "drain",
        "Drain",
        "Do all pods find a place without these nodes?",
        runner="kubefit.simulator.emulators.drain:Drain",
        request=DrainRequest,
        section=DrainSection,
        moves_pods=True,
        subjects=("nodes", "selector", "each", "apps"),
    ),
    QuestionSpec(
        "upgrade",
        "Upgrade nodes",
        "Can these nodes be replaced in batches, as a pool upgrade does?",
        runner="kubefit.simulator.emulators.upgrade:Upgrade",
        request=UpgradeRequest,
        section=UpgradeSection,
        moves_pods=True,
        subjects=(),
    ),
    QuestionSpec(
        "consolidate",
        "Consolidate",
        "Which nodes can go, or give way to cheaper ones, and what would that save?",
        runner="kubefit.simulator.emulators.consolidate:Consolidate",
        request=ConsolidateRequest,
        section=ConsolidateSection,
        subjects=(),
        chooses_node_counts=True,
        moves_pods=True,
    ),
    QuestionSpec(
        "compare",
        "Compare schedulers",
        "How do the same apps fare under each scheduler?",
        runner="kubefit.simulator.emulators.compare:Compare",
        request=CompareRequest,
        section=CompareSection,
    ),
    QuestionSpec(
        "pending",
        "Pending pods",
        "Why are these pods pending, and what would help?",
        runner="kubefit.simulator.emulators.pending:Pending",
        request=PendingRequest,
        section=PendingSection,
        section_alias="whyPending",
        subjects=(),
    ),
)
QUESTIONS = {spec.name: spec for spec in _SPECS}
