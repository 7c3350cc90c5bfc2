"""Decides whether a plan holds, by the same simulation that a `drain` of its nodes with `mode: remove` would run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.node_resources.fit import NodeResourcesFit
from kubefit.simulator.control_plane import ControlPlane, Progress
from kubefit.simulator.control_plane.may_lose import MayLose
from kubefit.simulator.control_plane.node_loss import Loss, failure_domains, lose, outage_assumptions
from kubefit.simulator.control_plane.safe_loss import SafeLosses
from kubefit.simulator.emulators.consolidate.obstacles import EXPENDABLE_BELOW, Obstacles
from kubefit.simulator.emulators.consolidate.plans import Choices, Counts, Plan
from kubefit.simulator.schema.questions import ConsolidateRequest
from kubefit.simulator.simulation.cautions import has_no_controller
from kubefit.simulator.simulation.change import deploy
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.headroom import Headroom
from kubefit.simulator.simulation.result import Result

_A_RUN = 15
"""The work of a run itself, in pods scheduled."""
_A_FAILURE = 3
_MOST_STARTS = 8


@dataclass
class Evaluation:
    """What became of the pods under one plan."""

    plan: Plan
    start: Result
    """The cluster with the apps and the added nodes, before any node is removed."""
    removal: Loss
    unplaced: list[Pod]
    """The pods that the removal, or else the `outage`, leaves without a node."""
    blocked: dict[int, str] = field(default_factory=dict)
    """By the node to blame, a clause about an obstacle that only shows as the pods move."""
    overused: dict[str, float] = field(default_factory=dict)
    """By resource, the requests beyond `maxUtilization`."""
    outage: Loss | None = None
    """The loss of a node or zone that the cluster would not survive."""
    lost_domain: str = ""
    failure: str | None = None
    """The `outage` as the relaxation's conditions name it."""
    excused: dict[str, None] = field(default_factory=dict)
    """The pods that `mayLose` allows some outage to leave without a node."""
    assumptions: dict[Notice, None] = field(default_factory=dict)

    @property
    def places_all(self) -> bool:
        return not self.start.shortfall and (self.outage is not None or not self.unplaced)

    @property
    def holds(self) -> bool:
        return not (self.start.shortfall or self.unplaced or self.blocked or self.overused)

    def without_a_node(self) -> Iterator[tuple[Pod, bool]]:
        """Yield the pods that fail the plan, each with whether some node lacked room for it."""
        failures = (self.outage or self.removal).failures()
        short = {workload.ref for workload in self.start.workloads if workload.missing}
        waiting = (attempt.pod for attempt in self.start.plane.waiting() if attempt.pod.workload in short)
        for pod in (*self.unplaced, *waiting):
            failure = failures.get(pod.key)
            if failure is None or failure.plugins or pod.key not in (self.outage or self.removal).uncreated:
                yield pod, failure is None or NodeResourcesFit.name in failure.plugins


class Evaluator:
    """A simulator of plans, which checks that pods fit and that `maxUtilization` and `survive` are met."""

    def __init__(
        self,
        context: SimulationContext[ConsolidateRequest],
        choices: Choices,
        may_lose: MayLose,
        seeds: Sequence[int],
        progress: Progress | None,
    ) -> None:
        self._context, self._choices, self._may_lose, self._seeds = context, choices, may_lose, seeds
        self._progress = progress
        self._starts: dict[tuple[Counts, int], Result] = {}
        self._fatal = ""
        self.work = self.expected_work = 0
        """In pods scheduled. It is not timed, so that a request always gives the same report."""
        self.now = self.start(choices.least, seeds[0])
        self.may_lose_now = None if context.request.survive else may_lose
        """With `survive`, `mayLose` is about the outages, and the removal itself may lose nothing."""
        self.obstacles = Obstacles(self.now, self.may_lose_now)
        self.headroom = Headroom(self.now.plane, context.request.max_utilization)
        self.order: dict[int, int] = {}
        """By node, its turn to be drained."""

    def tick(self, *_: int) -> None:
        """Report progress, which gives whoever follows it a chance to stop the search."""
        if self._progress:
            self._progress(1000 * self.work // (self.work + self.expected_work // 2 + 1), 1000)

    def start(self, add: Counts, seed: int) -> Result:
        if (add, seed) not in self._starts:
            if len(self._starts) >= _MOST_STARTS:
                del self._starts[next(iter(self._starts))]
            plane = self._context.settled(seed, self.tick, counts=self._choices.by_name(add))
            self._starts[add, seed] = deploy(self._context.apps, plane)
            self.work += _A_RUN + len(plane.history.placements) + len(plane.cluster.nodes)
        return self._starts[add, seed]

    def evaluate(self, plan: Plan) -> Evaluation:
        """Return the evaluation of the first trial to fail or, if all hold, of the request's own seed."""
        first = self.trial(plan, self._seeds[0])
        others = (self.trial(plan, seed) for seed in self._seeds[1:] if first.holds)
        return next((other for other in others if not other.holds), first)

    def trial(self, plan: Plan, seed: int) -> Evaluation:
        start = self.start(plan.add, seed)
        evaluation = self._remove(plan, start, start.plane, sorted(plan.remove, key=self.order.__getitem__))
        if evaluation.holds and self._context.request.survive:
            self._try_outages(evaluation)
        return evaluation

    def one_more(self, earlier: Evaluation, node: int) -> Evaluation:
        """Remove a node from the cluster that a plan leaves. This is quick, and only suggests that a plan holds."""
        return self._remove(earlier.plan.without(node), earlier.start, earlier.removal.plane, [node])

    def _remove(self, plan: Plan, start: Result, plane: ControlPlane, nodes: list[int]) -> Evaluation:
        plane = plane.fork()  # What a plan that is dropped leaves unmodelled must not reach the report.
        loss = self._count(lose(plane, nodes, "remove", self.may_lose_now))
        # A drain lets any pod of negative priority go. Those that an autoscaler keeps a node for are there as headroom.
        spare = (pod for pod, node in (loss.homes | loss.victims).items() if not node and not pod.terminating)
        spare = (pod for pod in spare if EXPENDABLE_BELOW <= pod.template.priority < 0)
        unplaced = loss.homeless + [pod for pod in spare if not (self.may_lose_now and self.may_lose_now.names(pod))]
        evaluation = Evaluation(plan, start, loss, unplaced)
        if not unplaced:
            blocked = (*self._used_up_budgets(loss), *self._protected_victims(loss))
            evaluation.blocked = {plane.cluster.nodes.position[pod.node]: clause for pod, clause in blocked}
            for name, use in self.headroom.usage(loss.plane.cluster).items():
                share = Fraction(repr(self._context.request.max_utilization[name]))
                if (excess := sum(use.requested) - share * sum(use.allocatable)) > 0:
                    evaluation.overused[name] = float(excess)
        return evaluation

    def _used_up_budgets(self, loss: Loss) -> Iterator[tuple[Pod, str]]:
        """Yield the evicted pods that are not replaced, where their budget would then let no other go."""
        budgets = self.obstacles.budgets
        replaced = {pod for pod, node in loss.homes.items() if node and not has_no_controller(pod)}
        gone = [pod for pod in loss.evicted if pod not in replaced]
        for block in budgets.blocking(loss.evicted, replaced) if gone else ():
            clause = f"the disruption budget {budgets.refs[block.budget].key} would block for good"
            yield from ((pod, clause) for pod in gone if block.lasting and block.budget in budgets.asked_about(pod))

    def _protected_victims(self, loss: Loss) -> Iterator[tuple[Pod, str]]:
        """Yield the evicted pods that preempt, on a node that stays, a pod which must not be disturbed."""
        nodes = loss.plane.cluster.nodes
        for victim in loss.victims:
            if why := self.obstacles.against_preempting(victim, nodes[nodes.position[victim.node]]):
                by = loss.preemptor_of(victim) or victim
                blamed = next((pod for pod in loss.evicted if pod.key == by.key), victim)
                yield blamed, f"{by.key} would preempt {victim.key}. {why.removesuffix('.')}"

    def _try_outages(self, evaluation: Evaluation) -> None:
        plane, survive = evaluation.removal.plane, self._context.request.survive
        assert survive is not None
        domains, safe = failure_domains(plane.cluster, survive), SafeLosses(plane)
        load = {name: int(plane.cluster.requested[0, nodes].sum()) for name, nodes in domains.items()}
        for name in sorted(domains, key=lambda name: (name != self._fatal, -load[name])):
            loss = safe.prove(domains[name], "outage") or self._count(
                lose(plane, domains[name], "outage", self._may_lose)
            )
            evaluation.excused |= dict.fromkeys(pod.key for pod in loss.excused)
            evaluation.assumptions |= dict.fromkeys(outage_assumptions(loss.evicted))
            if not loss.fits:
                evaluation.outage, evaluation.unplaced = loss, loss.homeless
                evaluation.lost_domain = self._fatal = name
                evaluation.failure = name if survive == "zone" else ""
                return

    def _count(self, loss: Loss) -> Loss:
        self.work += _A_RUN + len(loss.homes) + _A_FAILURE * loss.unplaced
        self.tick()
        return loss
