"""A prediction's answer in plain words."""

from collections.abc import Sequence

from scheduling.framework import Cause
from scheduling.framework.diagnosis import Failure, listed
from scheduling.objects.pod import Pod
from scheduling.objects.quantity import readable
from simulator import limits
from simulator.emulators.prediction.judge import Unmet, Verdict
from simulator.emulators.prediction.offer import Offer
from simulator.emulators.request import Request
from simulator.emulators.summary import pod_count
from simulator.notes import counted
from simulator.usage import usage_of

_MOST_GROUPS = 3


def plan_in_words(verdict: Verdict, offer: Offer, request: Request, lowest: float) -> str:
    counts, result = verdict.counts, verdict.result
    chosen = {name: count for name, count in offer.by_name(counts).items() if count}
    if not chosen:
        words = ["No nodes need to be added."]
    else:
        what = listed((f"{count:,} {name}" for name, count in chosen.items()), most=6)
        what = f" of the group {min(chosen)}" if len(chosen) == 1 else f": {what}"
        words = [f"Add {counted(sum(counts), 'node')}{what}.", _against_bound(offer.cost(counts), lowest, offer.priced)]
    if result.tallies:
        words.append(pod_count(result.tallies))
    if request.survive:
        words.append(f"Every pod still has a node after the loss of any one {request.survive}.")
    victims = {each.victim.key for each in result.plane.server.history.preemptions}
    if left := [each.pod.key for each in result.plane.waiting() if each.pod.key not in victims]:
        words.append(f"No node group could take {counted(len(left), 'pending pod')}: {listed(left)}.")
    return " ".join(words)


def _against_bound(cost: float, lowest: float, priced: bool) -> str:
    if not priced:
        return "No plan has fewer." if cost <= lowest else f"No packing needs fewer than {lowest:,.0f}."
    if cost <= lowest:
        return f"The cost is {_amount(cost)}, and no plan costs less."
    return f"The cost is {_amount(cost)}, and no packing costs less than {_amount(lowest)}."


def _amount(cost: float) -> str:
    return f"{cost:,.4f}".rstrip("0").rstrip(".") if cost >= 0.01 else f"{cost:g}"


class Obstacle:
    """Why there is no plan, from the run that came nearest. `proven` is whether the bound rules out all counts."""

    def __init__(self, verdict: Verdict, offer: Offer, request: Request, *, proven: bool) -> None:
        self._verdict, self._offer, self._request = verdict, offer, request
        self._no_plan = "No plan exists" if proven else "The search found no plan"
        self._no_number = "No number of nodes helps" if proven else "The search found no number of nodes that helps"
        self._when = f"after the loss of the {request.survive} {verdict.lost}, " if verdict.lost else ""

    def __str__(self) -> str:
        if not self._verdict.unmet:
            return self._overuse()
        unmet = next((each for each in self._verdict.unmet if not self._takers(each)), self._verdict.unmet[0])
        if takers := self._takers(unmet):
            return f"{self._lead(takers)}: {self._when}{unmet.name} {_brief(unmet.failure)}."
        if unmet.placeable:
            return self._refusal(unmet, unmet.placeable)
        where = f"on {unmet.pod.only_node}, " if unmet.pod and unmet.pod.only_node else ""
        details = _detail(unmet.failure.causes if unmet.failure else ())
        return f"{self._no_number}: {self._when}{where}{unmet.name} {_brief(unmet.failure)}. {details}".rstrip()

    def _takers(self, unmet: Unmet) -> list[int]:
        pod = unmet.placeable
        return [group for group in self._offer.groups if pod and self._verdict.spares.opening(pod, group)]

    def _lead(self, groups: list[int]) -> str:
        """Where more nodes of these groups would help."""
        offer = self._offer
        if groups and all(offer.most[group] < offer.room for group in groups):
            return (
                f"{self._no_plan} within the max of {listed(f'{offer.most[g]:,} for {offer.names[g]}' for g in groups)}"
            )
        if sum(self._verdict.counts) == offer.room:
            return f"{self._no_plan} within the limit of {limits.MAX_NODES:,} nodes"
        return self._no_number

    def _refusal(self, unmet: Unmet, pod: Pod) -> str:
        offer = self._offer
        by_detail: dict[str, list[str]] = {}
        briefs = []
        for group in offer.groups:
            causes = self._verdict.spares.refusal(pod, group) if offer.most[group] else ()
            briefs += [cause.brief for cause in causes]
            otherwise = "They would all be in that zone." if offer.most[group] else "Its max is 0."
            by_detail.setdefault(_detail(causes) or otherwise, []).append(offer.names[group])
        victim = "" if pod.key == unmet.name else f"{unmet.name} is preempted, and "
        words = [f"{self._no_number}: {self._when}{victim}{pod.key} {briefs[0] if briefs else _brief(unmet.failure)}."]
        words += [f"On new nodes of {listed(names)}: {detail}" for detail, names in by_detail.items()]
        return " ".join(words[: 1 + _MOST_GROUPS])

    def _overuse(self) -> str:
        verdict, offer = self._verdict, self._offer
        resource = next(iter(verdict.overused))
        use = usage_of(verdict.result.plane.server.cluster)[resource]
        requested, allocatable = (readable(resource, sum(each)) for each in (use.requested, use.allocatable))
        share = self._request.max_utilization[resource]
        full = [group for group in offer.groups if verdict.counts[group] == offer.most[group]]
        return (
            f"{self._lead(full)}: with {counted(sum(verdict.counts), 'node')} added, pods request {requested} of "
            f"{allocatable} {resource}, which is over the maxUtilization of {share:g}."
        )


def _brief(failure: Failure | None) -> str:
    """With no failure, the pod was a victim that nothing makes again."""
    return failure.causes[0].brief if failure and failure.causes else "is left without a node"


def _detail(causes: Sequence[Cause]) -> str:
    return " ".join(cause.detail for cause in causes)
