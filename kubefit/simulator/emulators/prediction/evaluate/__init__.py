"""Decides whether a plan holds, by the same simulation that an `apps` request with its counts would run."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from kubefit.scheduling.objects.pod import Pod
from kubefit.simulator import devices
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.control_plane.node_loss import failure_domains, lose, outage_assumptions
from kubefit.simulator.control_plane.safe_loss import SafeLosses
from kubefit.simulator.controllers.daemon_set import node_of
from kubefit.simulator.emulators.prediction.bound.demand import Demand
from kubefit.simulator.emulators.prediction.bound.dry_run import is_daemon
from kubefit.simulator.emulators.prediction.bound.feasible_nodes import alike
from kubefit.simulator.emulators.prediction.effort import Effort
from kubefit.simulator.emulators.prediction.evaluate.evaluation import PlanEvaluation, Unmet
from kubefit.simulator.emulators.prediction.evaluate.gangs import gangs_beyond_help
from kubefit.simulator.emulators.prediction.evaluate.growth import Growth
from kubefit.simulator.emulators.prediction.evaluate.spares import Spares
from kubefit.simulator.emulators.prediction.evaluate.topologies import too_large_for_a_domain
from kubefit.simulator.emulators.prediction.options import NodeGroupOptions
from kubefit.simulator.emulators.prediction.plans import Counts
from kubefit.simulator.schema.request import Request
from kubefit.simulator.simulation.change import deploy
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.result import Result


class PlanEvaluator:
    """A simulator of plans, which checks that pods fit and that `maxUtilization` and `survive` are met."""

    def __init__(
        self,
        context: SimulationContext[Request],
        options: NodeGroupOptions,
        demand: Demand,
        seeds: Sequence[int],
        effort: Effort,
    ) -> None:
        self._context, self._options, self._demand, self._effort = context, options, demand, effort
        growth = Growth(options, demand)
        self.distance, self.step, self.nodes_for_every_zone = growth.distance, growth.step, options.nodes_for_every_zone
        self._first_seed = seeds[0]
        self._seeds = list(seeds)
        self._fatal_loss: str | None = None
        dry_run = demand.dry_run
        nodes = dry_run.plane.cluster.nodes
        misfits = [
            (attempt.pod.workload, nodes.position.get(attempt.pod.only_node, -1)) for attempt in dry_run.plane.waiting()
        ]
        self._misfits = {
            (ref, nodes[node].group, nodes[node].zone) for ref, node in misfits if node >= dry_run.existing
        }
        """DaemonSets of the cluster whose pod has no place even on an empty node of a group and zone."""

    def evaluate(self, counts: Counts) -> PlanEvaluation:
        """Return the evaluation of the first trial to fail or, if all hold, of the request's own seed."""
        shown = None
        for seed in self._seeds.copy():
            evaluation = self.trial(counts, seed)
            if not evaluation.holds:
                # What broke one plan is likely to break the next, so it goes first from now on.
                self._seeds.sort(key=lambda other_seed: other_seed != seed)
                return evaluation
            shown = evaluation if seed == self._first_seed else shown
        assert shown is not None
        return shown

    def trial(self, counts: Counts, seed: int) -> PlanEvaluation:
        context = self._context
        result = deploy(context.apps, context.settled(seed, self._effort.report, counts=self._options.by_name(counts)))
        plane = result.plane
        self._effort.spend(len(plane.history.placements) + result.shortfall, len(plane.cluster.nodes))
        evaluation = PlanEvaluation(counts, result, self._spares(counts, plane, None))
        evaluation.unmet = [*_short_apps(result), *_stranded(result), *self._blocking(result, evaluation.spares)]
        if evaluation.unmet:
            self._rule_out_small_domains(evaluation)
            return evaluation
        evaluation.overused = self._overused(plane)
        if self._demand.conditions.survive and not evaluation.overused:
            self._try_losses(evaluation)
        return evaluation

    def _rule_out_small_domains(self, evaluation: PlanEvaluation) -> None:
        """Mark the pods that a new node would take, but for whose whole job no domain can be large enough."""
        pods = filter(None, (unmet.placeable for unmet in evaluation.unmet))
        too_large = too_large_for_a_domain(evaluation.result.plane, pods, self._options, evaluation.spares)
        for unmet in evaluation.unmet:
            if unmet.failure and unmet.pod and unmet.pod in too_large and evaluation.spares.any_takes(unmet.pod):
                unmet.failure = replace(unmet.failure, nodes_could_help=False)

    def _spares(self, counts: Counts, plane: ControlPlane, lost_zone: str | None) -> Spares:
        return Spares(self._context, self._options, self._demand, counts, plane, lost_zone)

    def _blocking(self, result: Result, spares: Spares) -> list[Unmet]:
        """Return the pending pods that some node group could take."""
        plane = result.plane
        asked_about = {workload.ref for workload in result.workloads}
        preemptions = plane.history.preemptions
        # Of the victims, `fits` covers the apps' own, and placeholders are meant to be preempted.
        excused = {
            preemption.victim.key
            for preemption in preemptions
            if not preemption.while_settling or preemption.victim.template.priority < 0
        }
        failures = {
            attempt.pod: attempt.failure
            for attempt in plane.waiting()
            if attempt.pod.workload not in asked_about
            and attempt.pod.key not in excused
            and attempt.failure.nodes_could_help
        }
        unmet = []
        hopeless = gangs_beyond_help(plane, failures, spares)
        hopeless |= too_large_for_a_domain(plane, failures, self._options, spares)
        for same in alike(pod for pod in failures if pod not in hopeless):
            pod = same[0]
            if self._is_crowded_out(pod, plane) if is_daemon(pod) else spares.any_takes(pod):
                unmet.append(Unmet(pod.key, len(same), failures[pod], pod))
        return unmet

    def _is_crowded_out(self, daemon: Pod, plane: ControlPlane) -> bool:
        """Return whether an added node lacks this DaemonSet pod only because of pods that could go elsewhere."""
        cluster = plane.cluster
        position = cluster.nodes.position.get(node_of(daemon), -1)
        if position < self._demand.dry_run.existing:
            return False
        node = cluster.nodes[position]
        outsized = any(pod.key in self._demand.outsized for pod in cluster.pods_on[position])
        return not outsized and (daemon.workload, node.group, node.zone) not in self._misfits

    def _overused(self, plane: ControlPlane) -> dict[str, Fraction]:
        shares = self._demand.conditions.max_utilization
        usage = self._demand.headroom.usage(plane.cluster)
        excess = {
            name: sum(usage[name].requested) - Fraction(repr(share)) * sum(usage[name].allocatable)
            for name, share in shares.items()
            if name in usage
        }
        return {name: amount for name, amount in excess.items() if amount > 0}

    def _try_losses(self, evaluation: PlanEvaluation) -> None:
        plane, survive = evaluation.result.plane, self._demand.conditions.survive
        assert survive is not None
        cluster = plane.cluster
        domains = failure_domains(cluster, survive)
        load = {name: int(cluster.requested[0, nodes].sum()) for name, nodes in domains.items()}
        safe = SafeLosses(plane)
        for name in sorted(domains, key=lambda name: -math.inf if name == self._fatal_loss else -load[name]):
            self._effort.tick()
            loss = safe.prove(domains[name], "outage") or lose(plane, domains[name], "outage", self._demand.may_lose)
            evaluation.excused |= dict.fromkeys(pod.key for pod in loss.excused)
            evaluation.staying += [pod.key for pod in loss.staying]
            evaluation.assumptions |= dict.fromkeys(outage_assumptions(loss.evicted))
            self._effort.spend(len(loss.homes), 0)
            if not loss.fits:
                evaluation.loss, failures = loss, loss.failures()
                evaluation.unmet = [
                    Unmet(same[0].key, len(same), failures.get(same[0].key), loss.successor(same[0]))
                    for same in alike(loss.homeless)
                ]
                evaluation.spares = self._spares(evaluation.counts, loss.plane, name if survive == "zone" else None)
                evaluation.lost = self._fatal_loss = name
                return


def _short_apps(result: Result) -> list[Unmet]:
    return [
        Unmet(
            pod.key if (pod := workload.first_unplaced) else workload.name,
            workload.missing,
            workload.failure,
            pod,
        )
        for workload in result.workloads
        if workload.missing
    ]


def _stranded(result: Result) -> list[Unmet]:
    """Return the pods that preemption leaves needing a node: a victim's replacement or else its preemptor."""
    stranded = result.stranded
    failures = {attempt.pod.key: attempt.failure for attempt in result.plane.waiting()} if stranded else {}
    victims = {
        preemption.victim if preemption.made_again and not is_daemon(preemption.victim) else preemption.by: preemption
        for preemption in stranded
    }
    unmet = []
    for same in alike(victims):
        victim = victims[same[0]].victim
        pod = None if is_daemon(same[0]) else devices.without_allocations(same[0])
        unmet.append(Unmet(victim.key, len(same), failures.get(victim.key), pod))
    return unmet
