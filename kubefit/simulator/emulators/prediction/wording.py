"""Puts a prediction's answer in plain words."""

from collections.abc import Sequence

from kubefit.scheduling.framework import Cause
from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.text import counted, exact_amount, listed, money
from kubefit.simulator import limits
from kubefit.simulator.control_plane.node_loss import spread_in_words
from kubefit.simulator.emulators.prediction.doubts import doubts_about
from kubefit.simulator.emulators.prediction.evaluate.evaluation import PlanEvaluation, Unmet
from kubefit.simulator.emulators.prediction.options import NodeGroupOptions
from kubefit.simulator.report.summary import pod_count
from kubefit.simulator.schema.questions import PredictionRequest
from kubefit.simulator.schema.report import Costs
from kubefit.simulator.simulation.headroom import Headroom

_MOST_GROUPS = 3
_NO_BOUND = "No lower bound is known."


def plan_in_words(
    evaluation: PlanEvaluation,
    options: NodeGroupOptions,
    request: PredictionRequest,
    lowest: float,
    costs: Costs | None,
) -> str:
    counts, result = evaluation.counts, evaluation.result
    chosen = {name: count for name, count in options.by_name(counts).items() if count}
    if not chosen:
        words = ["No nodes need to be added."]
    else:
        what = listed((f"{count:,} {name}" for name, count in chosen.items()), most=6)
        what = f" of the group {min(chosen)}" if len(chosen) == 1 else f": {what}"
        words = [
            f"Add {counted(sum(counts), 'node')}{what}.",
            _against_bound(options.cost(counts), lowest, options.priced, costs),
        ]
    if result.workloads:
        words.append(pod_count(result.workloads))
    if costs and costs.arm_in_words:
        words.append(costs.arm_in_words)
    if evaluation.staying:
        words.append(f"Tolerations would keep {listed(evaluation.staying)} on an unreachable node.")
    if request.survive:
        pods = "Every other pod" if evaluation.staying else "Every pod"
        but = f" but {listed(evaluation.excused)}, as mayLose allows," if evaluation.excused else ""
        words.append(f"{pods}{but} still has a node after the loss of any one {request.survive}.")
    victims = {preemption.victim.key for preemption in result.plane.history.preemptions}
    if left := [attempt.pod.key for attempt in result.plane.waiting() if attempt.pod.key not in victims]:
        words.append(f"No node group could take {counted(len(left), 'pending pod')}: {listed(left)}.")
    return " ".join(words)


def _against_bound(cost: float, lowest: float, priced: bool, costs: Costs | None) -> str:
    if not priced:
        if cost <= lowest:
            return "No plan has fewer."
        return f"No packing needs fewer than {lowest:,.0f}." if lowest else _NO_BOUND
    own = f"{costs.in_words(cost)} at {costs.basis}" if costs else money(cost)
    if cost > lowest == 0:
        return f"The cost is {own}. {_NO_BOUND}"
    least = "no plan costs less" if cost <= lowest else f"no packing costs less than {money(lowest)}"
    return f"The cost is {own}, and {least}."


class Obstacle:
    """The explanation of why there is no plan, from the nearest run. If `proven`, the bound rules out all plans."""

    def __init__(
        self,
        evaluation: PlanEvaluation,
        options: NodeGroupOptions,
        request: PredictionRequest,
        headroom: Headroom,
        *,
        proven: bool,
    ) -> None:
        self._evaluation, self._options, self._request = evaluation, options, request
        self._headroom = headroom
        self._no_plan = "No plan exists" if proven else "The search found no plan"
        self._no_number = "No number of nodes helps" if proven else "The search found no number of nodes that helps"
        self._when = f"after the loss of the {request.survive} {evaluation.lost}, " if evaluation.lost else ""

    def __str__(self) -> str:
        if self._evaluation.result.plane.history.refusals:
            return "No number of nodes helps while an object is refused."
        waiting = self._evaluation.loss.waiting_for_removal() if self._evaluation.loss else []
        return f"{self._reason()} {spread_in_words(waiting)}" if waiting else self._reason()

    def _reason(self) -> str:
        if not self._evaluation.unmet:
            return self._overuse()
        unmet = next((pods for pods in self._evaluation.unmet if not self._takers(pods)), self._evaluation.unmet[0])
        if takers := self._takers(unmet):
            return f"{self._lead(takers)}: {self._when}{unmet.name} {_brief(unmet.failure)}."
        if unmet.placeable:
            return self._refusal(unmet, unmet.placeable)
        where = f"on {unmet.pod.only_node}, " if unmet.pod and unmet.pod.only_node else ""
        details = _detail(unmet.failure.causes if unmet.failure else ())
        return f"{self._no_number}: {self._when}{where}{unmet.name} {_brief(unmet.failure)}. {details}".rstrip()

    def _takers(self, unmet: Unmet) -> list[int]:
        pod, spares = unmet.placeable, self._evaluation.spares
        return sorted(group for group in spares.groups_for(pod) if spares.opening(pod, group)) if pod else []

    def _lead(self, groups: list[int]) -> str:
        """Return the start of the message for the case that more nodes of these groups would help."""
        options = self._options
        if groups and all(options.most[group] < options.room for group in groups):
            most = listed(f"{options.most[g]:,} for {options.names[g]}" for g in groups)
            return f"{self._no_plan} within the max of {most}"
        if sum(self._evaluation.counts) == options.room:
            return f"{self._no_plan} within the limit of {limits.MAX_NODES:,} nodes"
        return self._no_number

    def _refusal(self, unmet: Unmet, pod: Pod) -> str:
        options = self._options
        by_detail: dict[str, list[str]] = {}
        briefs = []
        # Of a catalogue, the groups with the most room for the pod speak for the rest.
        groups = self._evaluation.spares.roomiest(pod)[:_MOST_GROUPS] if options.is_catalogue else options.groups
        for group in groups:
            causes = self._evaluation.spares.refusal(pod, group) if options.most[group] else ()
            briefs += [cause.brief for cause in causes]
            otherwise = "They would all be in that zone." if options.most[group] else "Its max is 0."
            by_detail.setdefault(_detail(causes) or otherwise, []).append(options.names[group])
        victim = "" if pod.key == unmet.name else f"{unmet.name} is preempted, and "
        plane = self._evaluation.result.plane
        doubts = dict.fromkeys(doubt for group in groups for doubt in doubts_about(pod, options.sources[group], plane))
        lead = f"{self._no_plan} for the node groups as they are given" if doubts else self._no_number
        words = [f"{lead}: {self._when}{victim}{pod.key} {briefs[0] if briefs else _brief(unmet.failure)}."]
        which = f", among the roomiest of {len(options.groups):,} groups" if options.is_catalogue else ""
        words += [f"On new nodes of {listed(names)}{which}: {detail}" for detail, names in by_detail.items()]
        return " ".join([*words[: 1 + _MOST_GROUPS], *list(doubts)[:_MOST_GROUPS]])

    def _overuse(self) -> str:
        evaluation, options = self._evaluation, self._options
        resource = next(iter(evaluation.overused))
        use = self._headroom.usage(evaluation.result.plane.cluster)[resource]
        requested, allocatable = (exact_amount(resource, sum(amounts)) for amounts in (use.requested, use.allocatable))
        share = self._request.max_utilization[resource]
        full = [group for group in options.groups if evaluation.counts[group] == options.most[group]]
        return (
            f"{self._lead(full)}: with {counted(sum(evaluation.counts), 'node')} added, pods request {requested} of "
            f"{allocatable} {resource}, which is over the maxUtilization of {share:g}."
        )


def _brief(failure: Failure | None) -> str:
    """Return the short reason why a pod has no node. With no failure, it was preempted and nothing re-creates it."""
    return failure.causes[0].brief if failure and failure.causes else "is left without a node"


def _detail(causes: Sequence[Cause]) -> str:
    return " ".join(cause.detail for cause in causes)
