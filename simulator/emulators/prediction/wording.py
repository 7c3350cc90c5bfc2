"""A prediction's answer in plain words."""

from scheduling.framework.diagnosis import Failure, listed
from scheduling.objects.quantity import readable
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
        return "No plan has fewer." if cost <= lowest else f"Even a perfect packing needs {lowest:,.0f}."
    if cost <= lowest:
        return f"The cost is {_amount(cost)}, and no plan costs less."
    return f"The cost is {_amount(cost)}; even a perfect packing costs {_amount(lowest)}."


def _amount(cost: float) -> str:
    return f"{cost:,.4f}".rstrip("0").rstrip(".") if cost >= 0.01 else f"{cost:g}"


def obstacle_in_words(verdict: Verdict, offer: Offer, request: Request, proven: bool) -> str:
    """Why there is no plan, from the run that came nearest. `proven` is whether the bound rules out all counts."""
    lead = "No number of nodes helps" if proven else "No number of nodes was found that helps"
    if not verdict.unmet:
        return _overuse(verdict, offer, request, lead)
    loss = f"after the loss of the {request.survive} {verdict.lost}, " if verdict.lost else ""
    takers = {index: _takers(verdict, offer, each) for index, each in enumerate(verdict.unmet)}
    index = min(takers, key=lambda each: bool(takers[each]))
    unmet = verdict.unmet[index]
    if takers[index]:
        return f"{_too_few(offer, takers[index])}: {loss}{unmet.name} {_brief(unmet.failure)}."
    if unmet.pod is None or unmet.pod.only_node or (unmet.failure and not unmet.failure.nodes_could_help):
        where = f"on {unmet.pod.only_node}, " if unmet.pod and unmet.pod.only_node else ""
        return f"{lead}: {loss}{where}{unmet.name} {_brief(unmet.failure)}. {_detail(unmet.failure)}".rstrip()
    refusals = {offer.names[g]: verdict.spares.refusal(unmet.pod, g) for g in offer.groups if offer.most[g]}
    nearest = next(iter(refusals.values()), unmet.failure)
    victim = "" if unmet.pod.key == unmet.name else f"{unmet.name} is preempted, and "
    words = [f"{lead}: {loss}{victim}{unmet.pod.key} {_brief(nearest)}."]
    by_detail: dict[str, list[str]] = {}
    for name, each in refusals.items():
        by_detail.setdefault(_detail(each), []).append(name)
    words += [f"On new nodes of {listed(names)}: {detail}" for detail, names in list(by_detail.items())[:_MOST_GROUPS]]
    return " ".join(words if refusals else [*words, "Every node group has a max of 0."])


def _takers(verdict: Verdict, offer: Offer, unmet: Unmet) -> list[int]:
    if unmet.pod is None or (unmet.failure and not unmet.failure.nodes_could_help):
        return []
    return [group for group in offer.groups if verdict.spares.opening(unmet.pod, group)]


def _too_few(offer: Offer, groups: list[int]) -> str:
    capped = [f"{offer.most[g]:,} for {offer.names[g]}" for g in groups if offer.most[g] < offer.room]
    if len(capped) == len(groups):
        return f"No plan was found within the max of {listed(capped)}"
    return "No plan was found within the limit on nodes" if not capped else "No plan was found within the groups' max"


def _overuse(verdict: Verdict, offer: Offer, request: Request, lead: str) -> str:
    resource = next(iter(verdict.overused))
    use = usage_of(verdict.result.plane.server.cluster)[resource]
    requested, allocatable = sum(use.requested), sum(use.allocatable)
    full = [group for group in offer.groups if verdict.counts[group] == offer.most[group]]
    return (
        f"{_too_few(offer, full) if full else lead}: with {counted(sum(verdict.counts), 'node')} added, pods request "
        f"{readable(resource, requested)} of {readable(resource, allocatable)} {resource}, which is over the "
        f"maxUtilization of {request.max_utilization[resource]:g}."
    )


def _brief(failure: Failure | None) -> str:
    """With no failure, the pod was a victim that nothing makes again."""
    return failure.causes[0].brief if failure and failure.causes else "is left without a node"


def _detail(failure: Failure | None) -> str:
    return " ".join(cause.detail for cause in failure.causes) if failure else ""
