"""Answers which nodes can go, or give way to cheaper ones.

`obstacles` finds the nodes that must stay. `relaxation` states what any plan must meet, from which `proposals` takes
the lower bound and the plans to try first. `search` chooses among plans, and `evaluate` schedules them.
"""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cache

from msgspec.structs import replace

from kubefit.scheduling import kernels
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.text import counted, listed
from kubefit.simulator.control_plane import Progress
from kubefit.simulator.control_plane.may_lose import MayLose
from kubefit.simulator.devices import usage_of
from kubefit.simulator.emulators.consolidate.evaluate import Evaluation, Evaluator
from kubefit.simulator.emulators.consolidate.needs import Assumptions, Needs
from kubefit.simulator.emulators.consolidate.obstacles import Obstacles
from kubefit.simulator.emulators.consolidate.orders import NodeOrders
from kubefit.simulator.emulators.consolidate.plans import Choices, Tariff
from kubefit.simulator.emulators.consolidate.proposals import Proposals, Solver
from kubefit.simulator.emulators.consolidate.relaxation import Relaxation
from kubefit.simulator.emulators.consolidate.search import Search
from kubefit.simulator.emulators.consolidate.wording import Wording, headline
from kubefit.simulator.instance_types.prices import total_of, type_label
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.schema.questions import ConsolidateRequest, ConsolidateSection, KeptNode, PlanTotals, RemovedNode
from kubefit.simulator.schema.report import Cost, Trials, Utilization
from kubefit.simulator.schema.request import WhatIfRequest
from kubefit.simulator.simulation.cautions import has_no_controller, warn_of_other_templates
from kubefit.simulator.simulation.change import deploy
from kubefit.simulator.simulation.conditions import check_conditions
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.displaced import displaced_workloads, stuck_pods
from kubefit.simulator.simulation.question import Question
from kubefit.simulator.simulation.result import Result
from kubefit.simulator.simulation.zones import deal_over_zones

_MOST_OBSTACLES = 3
_WAITS_FOR_DELETION = (
    "Cordoned Nodes still count for its topology spread, so its pods may stay pending until those are deleted. "
    "nodeTaintsPolicy: Honor in its constraints prevents that."
)


class Consolidate(Question[ConsolidateRequest]):
    """The question that finds the cheapest cluster which still holds the pods."""

    def __init__(self, context: SimulationContext[ConsolidateRequest]) -> None:
        super().__init__(context)
        request = context.request
        self._may_lose = MayLose(request.may_lose, context.snapshot, (app.ref for app in context.apps.wanted))
        self._notices = [*self._may_lose.warnings, *(deal_over_zones(context) if request.survive == "zone" else ())]
        self.choices = Choices(context)
        check_conditions(context, request.survive, request.max_utilization)

    def run(self, seed: int, progress: Progress | None) -> Result:
        return self._plan(range(seed, seed + 1), progress)

    def solve(self, progress: Progress | None) -> Result:
        """Find one plan that holds in all the trials, instead of a plan for each."""
        return self._plan(self.seeds, progress)

    def _plan(self, seeds: range, progress: Progress | None) -> Result:
        context, choices, request = self.context, self.choices, self.context.request
        evaluator = Evaluator(context, choices, self._may_lose, seeds, progress)
        plane = evaluator.now.plane
        finder = self._obstacles_today(evaluator, seeds[0]) if request.what_if else evaluator.obstacles
        obstacles = {plane.cluster.nodes.position[name]: finder.of(name) for name in choices.asked}
        free = [node for node, own in obstacles.items() if not own]
        kernels.expect(sum(len(plane.cluster.pods_on[node]) for node in free), len(plane.cluster.nodes))
        orders = NodeOrders(plane, free)
        evaluator.order = {node: turn for turn, node in enumerate(orders.hardest_first())}

        tariff, relaxation = Tariff(context, choices, free), self._relaxation(evaluator, free, seeds)
        solver = Solver(relaxation, choices, orders.easiest_first(relaxation.removable), evaluator.tick)
        proposals, wording = Proposals(solver, choices, tariff), Wording(request, relaxation)
        fewest, cheapest = proposals.bounds()
        search = Search(evaluator, relaxation, proposals, choices, tariff, wording)
        search.run(cheapest)

        best = search.best
        reasons = search.reasons | {node: _first_few(own) for node, own in obstacles.items() if own}
        names = plane.cluster.nodes.names
        kept = [KeptNode(names[node], reasons[node]) for node in obstacles if node not in best.plan.remove]
        section = self._section(best, tariff, fewest, cheapest, kept)
        result = self._result(best, section)
        is_proven = tariff.cost(best.plan) <= (cheapest if tariff.priced else section.lower_bound.total) + 1e-9
        if not best.places_all:
            result.headline = "The workloads do not fit even with every node, so none can go."
        elif best.holds:
            result.headline = headline(section, len(context.snapshot.nodes), is_proven=is_proven)
        else:
            result.headline = f"No node can go. {wording.of_today(best)}"
        cautions = (Notice("maxUtilization", text) for text in evaluator.headroom.warnings(result.plane.cluster))
        for notice in (*self._notices, *tariff.warnings(), *best.assumptions, *cautions, *_cautions(best)):
            result.plane.history.warn(notice.about, notice.message)
        if request.trials is not None:
            fitting = (best.holds or evaluator.trial(best.plan, seed).places_all for seed in seeds)
            result.trials = Trials(len(seeds), sum(fitting))
        if progress:
            progress(1000, 1000)
        return result

    def _obstacles_today(self, evaluator: Evaluator, seed: int) -> Obstacles:
        """Return the obstacles without `whatIf`. It only asks for room: the pods that get evicted are today's."""
        request = replace(self.context.request, snapshot=[], node_groups=[], what_if=WhatIfRequest())
        today = SimulationContext(request, self.context.given_snapshot)
        return Obstacles(deploy(today.apps, today.settled(seed, evaluator.tick)), evaluator.may_lose_now)

    def _relaxation(self, evaluator: Evaluator, free: list[int], seeds: range) -> Relaxation:
        """Return the relaxation of the cluster with a sample of each group in each of its zones."""
        request, own = self.context.request, len(self.context.snapshot.nodes)
        counts = tuple(len(source.group.zones) or 1 for source in self.choices.sources)
        samples, position = [], own
        for count in counts:
            samples.append(range(position, position := position + count))
        start = evaluator.start(counts, seeds[0])
        applied = {workload.ref for workload in start.workloads}
        needs = Needs(start.plane, own, Assumptions(applied, self._may_lose, bool(request.survive), bool(counts)))
        return Relaxation(needs, samples, free, request.survive, evaluator.headroom, request.max_utilization)

    def _section(
        self, best: Evaluation, tariff: Tariff, fewest: float, cheapest: float, kept: list[KeptNode]
    ) -> ConsolidateSection:
        loss, before, cost = best.removal, best.start.before, tariff.cost(best.plan)
        total, usage = loss.plane.cluster.node_count, usage_of(before)
        moved = Counter(pod.node for pod, node in loss.homes.items() if node)

        def removed(position: int) -> RemovedNode:
            node = before.nodes[position]
            held = {name: (use.allocatable[position], use.requested[position]) for name, use in usage.items()}
            return RemovedNode(
                name=node.name,
                zone=node.zone,
                group=None,
                state=node.state,
                utilization={name: Utilization.of(0, used, 0, had) for name, (had, used) in held.items() if had},
                instance_type=type_label(node) or None,
                price=tariff.of_nodes[position] if tariff.priced else None,
                moved=moved[node.name],
            )

        priced = tariff.priced
        dropped = (pod.key for pod, node in (loss.homes | loss.victims).items() if not node and not pod.terminating)
        return ConsolidateSection(
            remove=[before.nodes.names[node] for node in loss.nodes],
            add=self.choices.by_name(best.plan.add),
            cost_before=tariff.before if priced else None,
            cost_after=cost if priced else None,
            monthly_saving=Cost.of(0, total_of([(tariff.before, 1), (cost, -1)])).monthly if priced else None,
            currency=self.context.prices.currency if priced else None,
            # Where no plan meets the request's conditions, the cluster as it is remains.
            lower_bound=PlanTotals(math.ceil(min(fewest, total) - 1e-6), min(cheapest, cost) if priced else None),
            moved=loss.moved,
            kept=kept,
            removed=[*map(removed, loss.nodes)],
            lost_pods=[*dict.fromkeys([*dropped, *best.excused])],
        )

    def _result(self, best: Evaluation, section: ConsolidateSection) -> Result:
        start, loss = best.start, best.removal
        changed = {workload.ref for workload in start.workloads}
        warn_of_other_templates(loss.plane.server, (pod for pod in loss.evicted if pod.workload not in changed))
        return Result(
            loss.plane,
            start.before,
            displaced_workloads(loss, start.plane.cluster, start.workloads),
            decided_fit=best.places_all,
            section=section,
            stuck_before=stuck_pods(start.plane, start.workloads),
            lost=frozenset(section.lost_pods) - best.excused.keys(),
        )


def _first_few(reasons: list[str]) -> str:
    if len(reasons) > _MOST_OBSTACLES + 1:
        reasons = [*reasons[:_MOST_OBSTACLES], f"It has {len(reasons) - _MOST_OBSTACLES:,} more obstacles."]
    return " ".join(reasons)


def _cautions(best: Evaluation) -> Iterator[Notice]:
    """Yield what to know before the plan is carried out."""
    after: Cluster = best.removal.plane.cluster

    @cache
    def loses_a_domain(key: str) -> bool:
        column = after.nodes.label(key)
        return not set(column.codes[column.has_key & ~after.present].tolist()) <= set(
            column.codes[after.present].tolist()
        )

    if best.plan.remove and (waiting := sorted(stuck_pods(best.start.plane, best.start.workloads))):
        yield Notice(
            "snapshot", f"The plan keeps no room for {counted(len(waiting), 'pending pod')}: {listed(waiting)}."
        )
    for name in dict.fromkeys(filter(None, best.removal.homes.values())):
        if (node := after.nodes[after.nodes.position[name]]).is_virtual:
            yield Notice(node.ref, "Pods move to this virtual node. The saving leaves out what they cost there.")
    for pod in best.removal.evicted:
        spec = pod.template.spec
        if traits_of(pod.workload.kind).runs_to_completion:
            yield Notice(pod.workload, "An evicted pod loses its work, and by default counts against backoffLimit.")
        if has_no_controller(pod):
            yield Notice(pod.ref, "It has no controller, so nothing re-creates it. It is placed as if someone did.")
        if spec.node_volumes:
            yield Notice(pod.workload, f"The data of its local volumes stays behind: {listed(spec.node_volumes)}.")
        for rule in spec.topology_spread_constraints:
            if rule.is_hard and rule.node_taints_policy != "Honor" and loses_a_domain(rule.topology_key):
                yield Notice(pod.workload, _WAITS_FOR_DELETION)
