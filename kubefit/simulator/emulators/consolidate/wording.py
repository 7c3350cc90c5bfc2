"""Says why nodes stay, and what a plan comes to."""

import math

import numpy as np

from kubefit.scheduling.arrays import Floats, Mask
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.pod_sets import as_reported
from kubefit.scheduling.text import counted, listed, money, rounded_amount
from kubefit.simulator.emulators.consolidate.evaluate import Evaluation
from kubefit.simulator.emulators.consolidate.relaxation import Relaxation
from kubefit.simulator.schema.questions import ConsolidateRequest, ConsolidateSection
from kubefit.simulator.simulation.cautions import claims_left_behind


class Wording:
    """A writer of the sentences that say why a node stays."""

    def __init__(self, request: ConsolidateRequest, relaxation: Relaxation) -> None:
        self._request, self._relaxation = request, relaxation

    def of_failure(self, failed: Evaluation) -> str:
        if failed.start.shortfall:
            return self.of_today(failed)
        return f"Without it, {self.trouble(failed)}."

    def of_today(self, unchanged: Evaluation) -> str:
        if unchanged.start.shortfall:
            return "The workloads do not fit even with every node."
        return f"Even with every node, {self.trouble(unchanged)}."

    def trouble(self, failed: Evaluation) -> str:
        """Return the clause that says why a plan does not hold."""
        if failed.blocked:
            return next(iter(failed.blocked.values()))
        if failed.overused:
            return f"requests would be over {self._limits(*failed.overused)}"
        loss = failed.outage or failed.removal
        cluster = loss.plane.cluster
        if cluster.node_count == (len(loss.nodes) if failed.outage else 0):
            return f"losing {failed.lost_domain} would leave no node" if failed.outage else "no node would be left"
        failures = loss.failures()
        pod = next((pod for pod in failed.unplaced if pod.key not in loss.uncreated), failed.unplaced[0])
        telling = failures[pod.key].telling_causes if pod.key in failures else []
        why = listed(dict.fromkeys(cause.brief for cause in telling[:3]))
        if by := loss.preemptor_of(pod):
            why = f"is preempted by {by.key}"
        why = _left_behind(pod, cluster, cluster.present) or why
        who = pod.key if len(failed.unplaced) == 1 else f"{pod.key} and {len(failed.unplaced) - 1:,} more"
        outcome = f"losing {failed.lost_domain} would leave {who} with" if failed.outage else f"{who} would have"
        subject = "it" if len(failed.unplaced) == 1 else "the first"
        clause = f"{outcome} no node: {subject} {why}" if why else f"{outcome} no node"
        # The report lists only what the chosen plan leaves unmodelled, and this one is dropped.
        subjects = (pod.ref, pod.workload, as_reported(pod.workload))
        doubt = next((notice.message for notice in loss.plane.history.unmodelled if notice.about in subjects), None)
        return f"{clause}. That is not certain. {doubt.removesuffix('.')}" if doubt else clause

    def of_shortage(self, node: int, surplus: Floats) -> str | None:
        """Return why the plan that leaves this surplus cannot hold, if the relaxation shows that."""
        relaxation = self._relaxation
        if pod := relaxation.needs.immovable.get(node):
            return self._of_immovable(pod, node)
        if not len(broken := np.flatnonzero(surplus < 0)):
            return None
        row = min(broken, key=lambda row: relaxation.conditions[row].failure is not None)
        condition, lacking = relaxation.conditions[row], math.ceil(-surplus[row])
        when = {None: "", "": "after losing one more node, "}.get(
            condition.failure, f"after losing {condition.failure}, "
        )
        if condition.kind == "utilization":
            return f"Without it, requests would be over {self._limits(condition.resource)}."
        if condition.kind == "apart":
            return f"Without it, {when}the pods of {condition.resource} could not each have a node of their own."
        example = relaxation.needs.pods[int(np.argmax(condition.classes[relaxation.needs.class_of]))].key
        pods = "the pods" if condition.classes.all() else f"pods such as {example}"
        if condition.kind == "places":
            return f"Without it, {when}the other nodes would lack room for {lacking:,} of {pods}."
        amount = f"{rounded_amount(condition.resource, lacking)} {condition.resource}"
        return f"Without it, {when}the nodes that {pods} can use would be short by {amount}."

    def of_fragments(self, size: PodTemplate | None, pods: int, places: int) -> str | None:
        if size is None:
            return None
        asked = (
            f"{rounded_amount(name, size.requests[name])} {name}"
            for name in ("cpu", "memory")
            if size.requests.get(name)
        )
        room = f"room for only {places:,}" if places else "no room for one"
        return (
            f"It would hold {counted(pods, 'pod')} of at least {listed(asked)}, and the other nodes would have {room}."
        )

    def _of_immovable(self, pod: Pod, node: int) -> str:
        cluster = self._relaxation.needs.cluster
        if why := _left_behind(pod, cluster, np.arange(len(cluster.nodes)) != node):
            return f"{pod.key} {why}."
        return f"No other node both suits {pod.key} and has room for it."

    def _limits(self, *resources: str) -> str:
        shares = self._request.max_utilization
        return f"the maxUtilization of {listed(f'{100 * shares[name]:g}% for {name}' for name in resources)}"


def _left_behind(pod: Pod, cluster: Cluster, remaining: Mask) -> str | None:
    claims = [*claims_left_behind(pod, cluster, remaining)]
    return f"has the local or zonal volume {listed(claims)}, which no other node can reach" if claims else None


def not_tried(nearest: tuple[str, str] | None) -> str:
    """Return the reason for a node that the search did not get to. `nearest` is another node, with its reason."""
    sentence = "The search ended before it was tried."
    if nearest is None:
        return f"{sentence} Name it in `nodes` to ask about it."
    return f"{sentence} Removing one more node failed for {nearest[0]}: {nearest[1][0].lower()}{nearest[1][1:]}"


def headline(plan: ConsolidateSection, nodes: int, *, is_proven: bool) -> str:
    """Return the first sentences of the summary, for a cluster that has so many `nodes`."""
    bound = plan.lower_bound
    if not plan.remove and not plan.add:
        sentences = ["No node can go." if is_proven else "No node was found that can go."]
    else:
        moves = f"{counted(plan.moved, 'pod')} {'moves' if plan.moved == 1 else 'move'}."
        sentences = [f"{_change(plan, nodes)}{_saving(plan)}.", moves if plan.moved else "No pod moves."]
        sentences += [f"No plan {'leaves fewer nodes' if bound.cost is None else 'costs less'}."] * is_proven
    if not is_proven and bound.cost is None and bound.total:
        sentences.append(f"No plan can leave fewer than {counted(bound.total, 'node')}.")
    elif not is_proven and bound.cost is not None:
        cost = f"{money(plan.cost_after or 0)} {plan.currency} an hour"
        least = f", and no plan can cost less than {money(bound.cost)}" if bound.cost else ""
        sentences.append(f"The cluster would cost {cost}{least}.")
    if plan.lost_pods:
        sentences.append(f"These pods may be left without a node: {listed(plan.lost_pods)}.")
    return " ".join(sentences)


def _change(plan: ConsolidateSection, nodes: int) -> str:
    new = listed((f"{count:,} {name}" for name, count in plan.add.items()), most=5)
    going = f"{len(plan.remove):,} of {counted(nodes, 'node')}"
    if not plan.remove:
        return f"No node can go, and it takes {new} as well"
    return f"{going} can give way to {new}" if plan.add else f"{going} can go"


def _saving(plan: ConsolidateSection) -> str:
    if plan.monthly_saving is None or not plan.cost_before:
        return ""
    amount, share = abs(plan.monthly_saving), abs(1 - (plan.cost_after or 0) / plan.cost_before)
    effect = "saves" if plan.monthly_saving >= 0 else "adds"
    return f", which {effect} {amount:,.2f} {plan.currency} a month ({share:.0%})"
