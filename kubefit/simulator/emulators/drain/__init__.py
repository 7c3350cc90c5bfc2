"""Answers whether all pods find a place without the given nodes."""

from kubefit.scheduling import kernels
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.errors import InputError
from kubefit.scheduling.objects.node import ZONE, Node
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.selectors import Selector
from kubefit.scheduling.text import agreeing, counted, listed
from kubefit.simulator.control_plane import Progress
from kubefit.simulator.control_plane.may_lose import MayLose
from kubefit.simulator.control_plane.node_loss import Loss, failure_domains, lose, outage_assumptions, spread_in_words
from kubefit.simulator.control_plane.safe_loss import SafeLosses
from kubefit.simulator.report.summary import apart_from_that
from kubefit.simulator.schema.questions import DrainRequest, DrainSection, LocalVolumes, LossMode, Scenario
from kubefit.simulator.simulation.advice import advise
from kubefit.simulator.simulation.budgets import Budgets
from kubefit.simulator.simulation.cautions import has_no_controller, local_volumes, warn_of_other_templates
from kubefit.simulator.simulation.change import deploy
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.displaced import displaced_workloads, stuck_pods
from kubefit.simulator.simulation.node_choice import chosen_nodes
from kubefit.simulator.simulation.question import Question, finishing, part_of
from kubefit.simulator.simulation.replay import Replay
from kubefit.simulator.simulation.result import Result
from kubefit.simulator.simulation.zones import deal_over_zones

_WHY_IT_STAYS = {
    "cordon": "It tolerates the cordon or names its node, so its replacement comes back to a drained node.",
    "outage": "It tolerates an unreachable node for ever, so nothing replaces it. It is down until the node returns.",
}
_WHY_IT_WAITS = "The lost Nodes still count for its topology spread. See nodeTaintsPolicy in its constraints."


class Drain(Question[DrainRequest]):
    """The question that takes nodes away and schedules their pods again."""

    def __init__(self, context: SimulationContext[DrainRequest]) -> None:
        super().__init__(context)
        request = context.request
        self._may_lose = MayLose(request.may_lose, context.snapshot, (app.ref for app in context.apps.wanted))
        self._notices = [*self._may_lose.warnings, *(deal_over_zones(context) if request.each == "zone" else ())]
        self._scenarios = _scenarios(context)

    def run(self, seed: int, progress: Progress | None) -> Result:
        mode, parts = self.context.request.mode, len(self._scenarios) + 1
        applied = deploy(self.context.apps, self.context.settled(seed, part_of(progress, 0, parts)))
        plane, cluster = applied.plane, applied.plane.cluster
        positions = {name: [cluster.nodes.position[n] for n in nodes] for name, nodes in self._scenarios.items()}
        kernels.expect(sum(len(cluster.pods_on[n]) for nodes in positions.values() for n in nodes), len(cluster.nodes))
        changed = {workload.ref for workload in applied.workloads}
        budgets = Budgets(plane.server, changed)
        short_already = applied.shortfall

        # Only the worst scenario is shown in full, so only it is explained. A fork's ties fall the same way again.
        unexplained = plane.fork()
        unexplained.settings = plane.settings.unexplained()
        safe = SafeLosses(unexplained)
        scenarios = []
        evicted: list[Pod] = []
        for index, (name, nodes) in enumerate(positions.items(), 1):
            source = plane if len(positions) == 1 else unexplained
            source.progress = part_of(progress, index, parts)
            proven = safe.prove(nodes, mode) if len(positions) > 1 else None
            loss = proven or lose(source, nodes, mode, self._may_lose)
            scenarios.append(self._scenario(name, loss, cluster, budgets, short_already))
            evicted += [pod for pod in loss.evicted if pod.workload not in changed]
        scenarios.sort(key=_severity, reverse=True)
        if len(positions) > 1:
            plane.progress = finishing(progress)
            plane.history.keep_unmodelled_of(unexplained.history)
            loss = lose(plane, positions[scenarios[0].name], mode, self._may_lose)

        only_moves = not short_already and all(
            node or pod.workload not in changed for pod, node in loss.victims.items()
        )
        _warn(loss, scenarios[0], mode)
        for notice in (*self._notices, *(outage_assumptions(loss.evicted) if mode == "outage" else ())):
            loss.plane.history.warn(notice.about, notice.message)
        warn_of_other_templates(loss.plane.server, evicted)
        return Result(
            loss.plane,
            cluster,
            displaced_workloads(loss, cluster, applied.workloads),
            decided_fit=all(scenario.fits for scenario in scenarios),
            headline=self._headline(scenarios, loss, short_already, budgets),
            section=DrainSection(scenarios, mode, [*self._scenarios[scenarios[0].name]]),
            stuck_before=stuck_pods(plane, applied.workloads),
            lost=frozenset(scenarios[0].lost_pods),
            start=plane if only_moves else None,
        )

    def solve(self, progress: Progress | None) -> Result:
        """Add advice about the pods that must move, unless the apps fall short for another reason."""
        result = super().solve(progress)
        shown, cluster = self._scenarios[result.section.scenarios[0].name], result.plane.cluster
        if result.start is not None:
            advise(
                Replay(result.start, shown, self.context.request.mode), result, result.workloads, finishing(progress)
            )
        for name in shown:  # The report's nodes and utilization are those that are left to use.
            cluster.remove_node(cluster.nodes.position[name])
        return result

    def badness(self, result: Result) -> tuple[int, ...]:
        scenarios: list[Scenario] = result.section.scenarios
        return sum(not scenario.fits for scenario in scenarios), scenarios[0].unplaced

    def _scenario(self, name: str, loss: Loss, before: Cluster, budgets: Budgets, short_already: int) -> Scenario:
        request = self.context.request
        replaced = {pod for pod, node in loss.homes.items() if node and not has_no_controller(pod)}
        blocks = [] if request.mode == "outage" else budgets.blocking(loss.evicted, replaced)
        blocked = request.require_eviction and any(block.lasting for block in blocks)
        remaining = before.present.copy()
        remaining[list(loss.nodes)] = False
        volumes = (LocalVolumes(pod.key, local_volumes(pod, before, remaining)) for pod in loss.evicted)
        return Scenario(
            name=name,
            fits=loss.fits and not short_already and not blocked,
            moved=loss.moved,
            unplaced=loss.unplaced + short_already,
            blocked_by=[block.budget for block in blocks],
            budgets=blocks,
            unplaced_pods=[pod.key for pod in loss.homeless],
            no_controller=[pod.key for pod in loss.evicted if has_no_controller(pod)],
            local_volumes=[entry for entry in volumes if entry.volumes],
            lost_pods=[pod.key for pod in loss.excused],
            staying_pods=[pod.key for pod in loss.staying],
            waiting_for_removal=[pod.key for pod in loss.waiting_for_removal()],
        )

    def _headline(self, scenarios: list[Scenario], shown: Loss, short_already: int, budgets: Budgets) -> str:
        domain, what_if, worst = self.context.request.each, self.context.request.what_if, scenarios[0]
        failing = sum(not scenario.fits for scenario in scenarios)
        outcome = f"Without {worst.name}, {_outcome(worst)}."
        blocking = (block.budget for scenario in scenarios for block in scenario.budgets if block.lasting)
        names = dict.fromkeys(budgets.refs[name].key for name in blocking)
        budget = agreeing(len(names), "budget", "budgets")
        blocked = [f"Eviction would be blocked by the disruption {budget} of {listed(names)}."] if names else []
        if not worst.fits and not worst.unplaced:
            outcome, blocked = " ".join([*blocked, apart_from_that(outcome)]), []
        if short_already:
            sentences = [f"The {'workloads' if what_if else 'apps'} do not fit even before any node is lost.", outcome]
        elif domain is None or len(scenarios) == 1:
            sentences = [outcome]
        elif failing:
            sentences = [f"{failing:,} of {counted(len(scenarios), domain)} cannot be lost.", outcome]
        else:
            sentences = [f"Any one of the {counted(len(scenarios), domain)} can be lost."]
        if waiting := set(worst.waiting_for_removal):
            sentences.append(spread_in_words([pod for pod in shown.homeless if pod.key in waiting]))
        if lost := dict.fromkeys(pod for scenario in scenarios for pod in scenario.lost_pods):
            sentences.append(f"As mayLose allows, no node is left for {listed(lost)}.")
        if staying := [pod for scenario in scenarios for pod in scenario.staying_pods]:
            where = "an unreachable node" if self.context.request.mode == "outage" else "a drained node"
            sentences.append(f"Tolerations keep {listed(staying)} on {where}.")
        sentences += blocked
        if bare := [pod for scenario in scenarios for pod in scenario.no_controller]:
            sentences.append(f"Nothing would re-create {listed(bare)}.")
        return " ".join(sentences)


def _scenarios(context: SimulationContext[DrainRequest]) -> dict[str, list[str]]:
    """Return the nodes that each scenario takes away, by the scenario's name."""
    request = context.request
    if not (request.nodes or request.selector or request.each):
        raise InputError('a drain needs nodes, a selector, or each: "node" or "zone".', object="request")
    chosen = _chosen_nodes(context)
    if request.each is None:
        name = str(Selector.of(request.selector)) if request.selector else listed(node.name for node in chosen)
        return {name: [node.name for node in chosen]}
    domains = failure_domains(Cluster(chosen), request.each)
    if not domains:
        problem = f"no node has the label {ZONE}." if chosen else "the cluster has no nodes."
        raise InputError(problem, object="request", field="each")
    return {name: [chosen[position].name for position in positions] for name, positions in domains.items()}


def _chosen_nodes(context: SimulationContext[DrainRequest]) -> list[Node]:
    request = context.request
    added = (
        item
        for name, source in context.groups.items()
        for n in range(context.counts[name])
        for item in source.objects(n)
    )
    nodes = context.snapshot.nodes | {item.name: item for item in added if isinstance(item, Node)}
    # Added nodes often copy the labels of the ones that they replace.
    return chosen_nodes(context.snapshot.nodes if request.selector else nodes, request.nodes, request.selector)


def _severity(scenario: Scenario) -> tuple[int, ...]:
    lasting = sum(block.lasting for block in scenario.budgets)
    cautions = len(scenario.no_controller) + len(scenario.lost_pods) + len(scenario.staying_pods)
    return scenario.unplaced, lasting, cautions, len(scenario.blocked_by), scenario.moved


def _outcome(scenario: Scenario) -> str:
    moved, unplaced = scenario.moved, scenario.unplaced
    moves = f"{counted(moved, 'pod')} {agreeing(moved, 'moves', 'move')}"
    if not unplaced and (scenario.lost_pods or scenario.staying_pods):
        return moves if moved else "no pod moves"
    if not unplaced:
        return f"{moves} and none is left without a node" if moved else "no pod has to move"
    stay = f"{counted(unplaced, 'pod')} {agreeing(unplaced, 'has', 'have')} no place"
    return f"{stay} and {moves}" if moved else stay


def _warn(loss: Loss, shown: Scenario, mode: LossMode) -> None:
    """Warn about the scenario that is shown in full. The others name their pods in their own entries."""
    history, waiting = loss.plane.history, set(shown.waiting_for_removal)
    for pod in loss.staying:
        history.warn(pod.ref, _WHY_IT_STAYS[mode])
    for pod in (pod for pod in loss.homeless if pod.key in waiting):
        history.warn(pod.workload, _WHY_IT_WAITS)
    for key in shown.no_controller:
        history.warn(f"Pod/{key}", "It has no controller, so nothing re-creates it. It is placed as if someone did.")
    for entry in shown.local_volumes:
        history.warn(f"Pod/{entry.pod}", f"The data of its local volumes stays behind: {listed(entry.volumes)}.")
    for block in shown.budgets:
        history.warn(block.budget, block.message)
