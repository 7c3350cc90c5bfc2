"""Answers whether all pods find a place without the given nodes."""

from collections import Counter
from dataclasses import replace

from scheduling import kernels
from scheduling.cluster import Cluster
from scheduling.errors import InputError, did_you_mean
from scheduling.objects.node import ZONE, Node
from scheduling.objects.pod import Pod
from scheduling.objects.selectors import Selector
from scheduling.text import counted, listed
from simulator.control_plane import ControlPlane, Progress
from simulator.control_plane.node_loss import Loss, failure_domains, goes_with_its_node, lose
from simulator.emulators.drain.budgets import Budgets
from simulator.emulators.drain.cautions import has_no_controller, local_volumes, warn_of_larger_templates
from simulator.emulators.drain.replay import Replay
from simulator.schema.questions import DrainRequest, DrainSection, LocalVolumes, Scenario
from simulator.simulation.advice import advise
from simulator.simulation.change import deploy
from simulator.simulation.context import SimulationContext
from simulator.simulation.question import Question, finishing, part_of
from simulator.simulation.result import Result, WorkloadResult


class Drain(Question[DrainRequest]):
    """The question that takes nodes away and schedules their pods again."""

    def __init__(self, context: SimulationContext[DrainRequest]) -> None:
        super().__init__(context)
        context.apps.check()
        self._scenarios = _scenarios(context)

    def run(self, seed: int, progress: Progress | None) -> Result:
        parts = len(self._scenarios) + 1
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
        scenarios = []
        evicted: list[Pod] = []
        for index, (name, nodes) in enumerate(positions.items(), 1):
            source = plane if len(positions) == 1 else unexplained
            source.progress = part_of(progress, index, parts)
            loss = lose(source, nodes)
            scenarios.append(_scenario(name, loss, cluster, budgets, short_already))
            evicted += [pod for pod in loss.evicted if pod.workload not in changed]
        scenarios.sort(key=_severity, reverse=True)
        if len(positions) > 1:
            plane.progress = finishing(progress)
            plane.history.keep_unmodelled_of(unexplained.history)
            loss = lose(plane, positions[scenarios[0].name])

        only_moves = not short_already and all(
            node or pod.workload not in changed for pod, node in loss.victims.items()
        )
        _warn(loss.plane, scenarios)
        warn_of_larger_templates(loss.plane.server, evicted)
        return Result(
            loss.plane,
            cluster,
            _workloads(loss, applied.workloads),
            decided_fit=all(scenario.fits for scenario in scenarios),
            headline=self._headline(scenarios, short_already, budgets),
            section=DrainSection(scenarios),
            stuck_before=_stuck(plane, applied.workloads),
            start=plane if only_moves else None,
        )

    def solve(self, progress: Progress | None) -> Result:
        """Add advice about the pods that must move, unless the apps fall short for another reason."""
        result = super().solve(progress)
        if result.start is not None:
            shown = self._scenarios[result.section.scenarios[0].name]
            advise(Replay(result.start, shown), result, result.workloads, finishing(progress))
        return result

    def badness(self, result: Result) -> tuple[int, ...]:
        scenarios: list[Scenario] = result.section.scenarios
        return sum(not scenario.fits for scenario in scenarios), scenarios[0].unplaced

    def _headline(self, scenarios: list[Scenario], short_already: int, budgets: Budgets) -> str:
        domain, worst = self.context.request.each, scenarios[0]
        failing = sum(not scenario.fits for scenario in scenarios)
        outcome = f"Without {worst.name}, {_outcome(worst)}."
        if short_already:
            sentences = ["The apps do not fit even before any node is lost.", outcome]
        elif domain is None or len(scenarios) == 1:
            sentences = [outcome]
        elif failing:
            sentences = [f"{failing:,} of {counted(len(scenarios), domain)} cannot be lost.", outcome]
        else:
            sentences = [f"Any one of the {counted(len(scenarios), domain)} can be lost."]
        blocking = (block.budget for scenario in scenarios for block in scenario.budgets if block.lasting)
        if names := dict.fromkeys(budgets.refs[name].key for name in blocking):
            sentences.append(f"Eviction would be blocked by the disruption budget of {listed(names)}.")
        if bare := [pod for scenario in scenarios for pod in scenario.no_controller]:
            sentences.append(f"Nothing would re-create {listed(bare)}.")
        return " ".join(sentences)


def _scenarios(context: SimulationContext[DrainRequest]) -> dict[str, list[str]]:
    """Return the nodes that each scenario takes away, by the scenario's name."""
    request = context.request
    if request.nodes and request.selector:
        raise InputError("takes nodes or a selector, not both.", object="request", field="selector")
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
    for name in request.nodes:
        if name not in nodes:
            problem = f'the cluster has no node "{name[:80]}".{did_you_mean(name, nodes)}'
            raise InputError(problem, object="request", field="nodes")
    if request.nodes:
        return [nodes[name] for name in dict.fromkeys(request.nodes)]
    selector = Selector.of(request.selector or {})
    chosen = [node for node in nodes.values() if selector.matches(node.labels)]
    if request.selector and not chosen:
        raise InputError(f"no node has the labels {str(selector)[:200]}.", object="request", field="selector")
    return chosen


def _scenario(name: str, loss: Loss, before: Cluster, budgets: Budgets, short_already: int) -> Scenario:
    replaced = {pod for pod, node in loss.homes.items() if node and not has_no_controller(pod)}
    blocks = budgets.blocking(loss.evicted, replaced)
    remaining = loss.plane.cluster.present
    return Scenario(
        name=name,
        fits=loss.fits and not short_already,
        moved=loss.moved,
        unplaced=loss.unplaced + short_already,
        blocked_by=[block.budget for block in blocks],
        budgets=blocks,
        unplaced_pods=[pod.key for pod in loss.homeless],
        no_controller=[pod.key for pod in loss.evicted if has_no_controller(pod)],
        local_volumes=[
            LocalVolumes(pod.key, volumes) for pod in loss.evicted if (volumes := local_volumes(pod, before, remaining))
        ],
    )


def _severity(scenario: Scenario) -> tuple[int, ...]:
    lasting = sum(block.lasting for block in scenario.budgets)
    return scenario.unplaced, lasting, len(scenario.no_controller), len(scenario.blocked_by), scenario.moved


def _outcome(scenario: Scenario) -> str:
    moved, unplaced = scenario.moved, scenario.unplaced
    moves = f"{counted(moved, 'pod')} {'moves' if moved == 1 else 'move'}"
    if not unplaced:
        return f"{moves} and none is left without a node" if moved else "no pod has to move"
    stay = f"{counted(unplaced, 'pod')} {'has' if unplaced == 1 else 'have'} no place"
    return f"{stay} and {moves}" if moved else stay


def _workloads(loss: Loss, of_apps: list[WorkloadResult]) -> list[WorkloadResult]:
    """Return the apps with all their pods, and then every other workload with the pods that had to move."""
    workloads = {workload.ref: replace(workload, on_nodes=workload.on_nodes.copy()) for workload in of_apps}
    applied = set(workloads)
    cluster = loss.plane.cluster
    attempts = {attempt.pod.key: attempt for attempt in loss.plane.waiting()}
    for workload in workloads.values():
        gone = {name: n for name, n in workload.on_nodes.items() if not cluster.present[cluster.nodes.position[name]]}
        workload.on_nodes -= Counter(gone)
        if workload.sample and goes_with_its_node(workload.sample):
            workload.desired -= sum(gone.values())
    victims = {pod: node for pod, node in loss.victims.items() if pod.workload in applied}
    for pod in victims:
        workloads[pod.workload].on_nodes -= Counter([pod.node])
    for pod, node in (loss.homes | victims).items():
        if node or pod.template.priority >= 0:
            workload = workloads.setdefault(pod.workload, WorkloadResult(pod.workload, 0, Counter(), sample=pod))
            workload.desired += pod.workload not in applied
            if node:
                workload.on_nodes[node] += 1
            elif pod.key in attempts:
                workload.blame(attempts[pod.key])
        elif pod.workload in applied:  # A placeholder is there to give way.
            workloads[pod.workload].desired -= 1
    return list(workloads.values())


def _stuck(plane: ControlPlane, of_apps: list[WorkloadResult]) -> frozenset[str]:
    applied = {workload.ref for workload in of_apps}
    return frozenset(attempt.pod.key for attempt in plane.waiting() if attempt.pod.workload not in applied)


def _warn(plane: ControlPlane, scenarios: list[Scenario]) -> None:
    """Warn about the scenario that is shown in full. The others name their pods in their own entries."""
    history, shown = plane.history, scenarios[0]
    for key in shown.no_controller:
        history.warn(f"Pod/{key}", "It has no controller, so nothing re-creates it. It is placed as if someone did.")
    for entry in shown.local_volumes:
        history.warn(f"Pod/{entry.pod}", f"The data of its local volumes stays behind: {listed(entry.volumes)}.")
    for block in shown.budgets:
        history.warn(block.budget, block.message)
