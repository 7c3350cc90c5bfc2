"""Answers how many nodes must be added, and of which groups.

`bound` proves what no plan can beat, and proposes a first plan. `search` chooses plans, and `evaluate` schedules
them.
"""

import math
from functools import partial

from kubefit.scheduling.errors import InputError
from kubefit.simulator.control_plane import Progress
from kubefit.simulator.control_plane.may_lose import MayLose
from kubefit.simulator.emulators.prediction.advice import PlanAdviser, higher_max_in_words
from kubefit.simulator.emulators.prediction.bound import Bound
from kubefit.simulator.emulators.prediction.bound.demand import Conditions, Demand
from kubefit.simulator.emulators.prediction.effort import Effort
from kubefit.simulator.emulators.prediction.evaluate import PlanEvaluator
from kubefit.simulator.emulators.prediction.evaluate.estimate import Estimator
from kubefit.simulator.emulators.prediction.evaluate.evaluation import PlanEvaluation
from kubefit.simulator.emulators.prediction.missing_zones import missing_zone_notices
from kubefit.simulator.emulators.prediction.options import NodeGroupOptions
from kubefit.simulator.emulators.prediction.pools import limits_in_words, require_groups
from kubefit.simulator.emulators.prediction.search import Search, find_plan
from kubefit.simulator.emulators.prediction.weights import Weights
from kubefit.simulator.emulators.prediction.wording import Obstacle, plan_in_words
from kubefit.simulator.kinds import WORKLOAD_KINDS
from kubefit.simulator.node_groups import ACCESS_SWITCH
from kubefit.simulator.schema.questions import AccessSwitch, PlanTotals, PredictionRequest, PredictionSection
from kubefit.simulator.schema.report import Trials
from kubefit.simulator.simulation.application import completed
from kubefit.simulator.simulation.conditions import check_conditions
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.costs import Bill
from kubefit.simulator.simulation.counts import check_scalable, named_counts
from kubefit.simulator.simulation.question import Question, finishing
from kubefit.simulator.simulation.result import Result
from kubefit.simulator.simulation.targets import Targets
from kubefit.simulator.simulation.zones import deal_over_zones


class Prediction(Question[PredictionRequest]):
    """The question that finds the cheapest nodes to add so that the pods fit."""

    def __init__(self, context: SimulationContext[PredictionRequest]) -> None:
        super().__init__(context)
        request = context.request
        require_groups(context)
        if request.workloads:
            _scale_out(context)
        may_lose = MayLose(request.may_lose, context.snapshot, (app.ref for app in context.apps.wanted))
        self._notices = [*may_lose.warnings, *(deal_over_zones(context) if request.survive == "zone" else ())]
        self.options = NodeGroupOptions(context)
        self.conditions = Conditions(request.survive, request.max_utilization, request.may_lose)
        _check_conditions(context)

    def run(self, seed: int, progress: Progress | None) -> Result:
        return self._plan(self.options, range(seed, seed + 1), progress)

    def solve(self, progress: Progress | None) -> Result:
        """Find one plan that holds in all the trials, instead of a plan for each."""
        return self._plan(self.options, self.seeds, progress, with_advice=True)

    def solve_without_advice(self, progress: Progress | None) -> Result:
        return self._plan(self.options, self.seeds, progress)

    def _plan(
        self, options: NodeGroupOptions, seeds: range, progress: Progress | None, *, with_advice: bool = False
    ) -> Result:
        context, request = self.context, self.context.request
        effort = Effort(progress)
        demand = Demand(context, options, self.conditions, effort.tick)
        weights = Weights(options, demand)
        weighted = weights.applied()
        bound = Bound(demand, weighted, effort.tick)
        evaluator = PlanEvaluator(context, weighted, demand, seeds, effort)
        search = Search(weighted, bound, evaluator)
        pods = sum(pod_class.count for pod_class, _ in demand.arrivals)
        effort.typical = pods * (8 if len(options.choices) <= 1 else 20)
        if demand.dry_run.refused or math.isinf(bound.cheapest.value):
            search.show_obstacle(options.least if options.is_catalogue else options.clipped(demand.dry_run.samples))
            search.confirm()
        else:
            find_plan(search, partial(Estimator, demand, bound.totals, request.order), pods, effort)
        section: PredictionSection | None
        if evaluation := search.best:
            section = _section(
                evaluation, options, bound if weighted is options else Bound(demand, options, effort.tick)
            )
            lowest = section.lower_bound.measure
            costs = Bill(context, evaluation.result.plane.cluster).costs()
            headline, fitting = plan_in_words(evaluation, options, request, lowest, costs), len(seeds)
        else:
            evaluation, section = search.nearest, None
            assert evaluation is not None
            proven = bool(demand.dry_run.refused) or math.isinf(bound.cheapest.value)
            headline = str(Obstacle(evaluation, options, request, demand.headroom, proven=proven))
            if options.pool_limits and not demand.dry_run.refused:
                unlimited = self._plan(options.without_pool_limits(), seeds, finishing(progress))
                plan = unlimited.section and tuple(unlimited.section.nodes.values())
                if plan and options.allows(plan):
                    return unlimited
                headline = unlimited.headline or headline
                headline = limits_in_words(options, evaluation.counts, plan, proven) if plan else headline
            if with_advice:
                headline += self._higher_max(evaluation, seeds, finishing(progress))
                PlanAdviser(context, options, demand).advise(evaluation.result, evaluation.counts, finishing(progress))
            fitting = (
                0
                if proven or len(seeds) == 1
                else sum(evaluator.trial(evaluation.counts, seed).holds for seed in seeds)
            )
        result = evaluation.result
        for notice in (*self._notices, *weights.notices(), *evaluation.assumptions):
            result.plane.history.warn(notice.about, notice.message)
        if section and section.total > section.lower_bound.total:
            for notice in missing_zone_notices(result, options):
                result.plane.history.warn(notice.about, notice.message)
        for message in demand.headroom.warnings(result.plane.cluster):
            result.plane.history.warn("maxUtilization", message)
        result.decided_fit, result.headline = section is not None, headline
        result.section, result.includes_pending = section, True
        if request.trials is not None:
            result.trials = Trials(len(seeds), fitting)
        effort.finish()
        return result

    def _higher_max(self, nearest: PlanEvaluation, seeds: range, progress: Progress | None) -> str:
        """Return a sentence for the summary if there is a plan with no `max`, and a group has reached its own."""
        options = self.options
        if not any(nearest.counts[group] == options.most[group] < options.room for group in options.choices):
            return ""
        section = self._plan(options.without_max(set(options.choices)), seeds, progress).section
        plan = section and tuple(section.nodes.values())
        return f" {higher_max_in_words(options, plan)}" if plan and not options.allows(plan) else ""


def _section(evaluation: PlanEvaluation, options: NodeGroupOptions, bound: Bound) -> PredictionSection:
    counts = evaluation.counts
    nodes = evaluation.result.plane.cluster.nodes.nodes
    switches: dict[str, list[str]] = {}
    for node in nodes[len(nodes) - sum(counts) :]:
        if switch := node.labels.get(ACCESS_SWITCH):
            switches.setdefault(switch, []).append(node.name)
    cheapest, fewest = options.cost(options.least), sum(options.least)
    # A plugin from another package may let pods go where the bound assumes that they cannot. Then it proves nothing.
    if bound.cheapest.value <= options.cost(counts) and bound.admits(counts):
        cheapest, fewest = bound.cheapest.value, bound.fewest
    return PredictionSection(
        nodes=options.by_name(counts),
        total=sum(counts),
        cost=options.cost(counts) if options.priced else None,
        lower_bound=PlanTotals(fewest, cheapest if options.priced else None),
        access=[AccessSwitch(name, len(names), names) for name, names in switches.items()],
        lost_pods=list(evaluation.excused),
    )


def _scale_out(context: SimulationContext[PredictionRequest]) -> None:
    """Make the counts in the request's `workloads` part of what the plan must hold."""
    targets = Targets(context, (kind for kind in WORKLOAD_KINDS if kind.scalable))
    counts = named_counts(targets, "prediction")
    for workload in (*targets.written.values(), *(workload for workload, _ in counts.workloads.values())):
        check_scalable(completed(workload, context.snapshot), targets, context.snapshot)
    context.apps.what_if.set_counts(counts)


def _check_conditions(context: SimulationContext[PredictionRequest]) -> None:
    request = context.request
    if request.may_lose and not request.survive:
        raise InputError("needs `survive`, which says what is lost.", object="request", field="mayLose")
    check_conditions(context, request.survive, request.max_utilization)
