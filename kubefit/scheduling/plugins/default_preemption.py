"""Makes room for a pod by evicting pods of lower priority."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated

import msgspec
import numpy as np

from kubefit.scheduling.cluster import Cluster, Ledger
from kubefit.scheduling.framework import Cycle, Plugin, Rejection
from kubefit.scheduling.framework.diagnosis import count_reasons, unavailable
from kubefit.scheduling.framework.plugin import Nomination, Sizing
from kubefit.scheduling.framework.preemption import Evictable, Victims, importance, select_victims
from kubefit.scheduling.label_index import SelectorIndex
from kubefit.scheduling.objects.base import Count, ObjectRef, Strict
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.policies import BudgetStatus, PodDisruptionBudget
from kubefit.scheduling.plugins import reasons

_Budget = tuple[ObjectRef, BudgetStatus]


class DefaultPreemptionArgs(Strict, frozen=True):
    """The args of DefaultPreemption."""

    min_candidate_nodes_percentage: Annotated[int, msgspec.Meta(ge=0, le=100)] = 10
    min_candidate_nodes_absolute: Count = 100

    def __post_init__(self) -> None:
        if not self.min_candidate_nodes_percentage and not self.min_candidate_nodes_absolute:
            raise ValueError("minCandidateNodesPercentage and minCandidateNodesAbsolute cannot both be 0.")


class DefaultPreemption(Plugin):
    """Kubernetes' PostFilter plugin for preemption."""

    name = "DefaultPreemption"
    sizing = Sizing.NOWHERE
    reads_bound_pods = False
    Args = DefaultPreemptionArgs
    args: DefaultPreemptionArgs

    def post_filter(self, cycle: Cycle) -> Nomination | Rejection:
        if cycle.template.spec.preemption_policy == "Never":
            return Rejection.curable(reasons.PREEMPTION.format(reasons.NEVER_PREEMPTS))
        cluster = cycle.cluster
        curable = cluster.nodes.nowhere()
        for group in cycle.rejected():
            curable[group.nodes] = group.rejection.resolvable
        curable_count = int(np.count_nonzero(curable))
        lowest = cluster.ledger(Evictable).lowest_priorities(cluster)
        hopeful: list[int] = np.flatnonzero(curable & (lowest < cycle.template.priority)).tolist()
        candidates, failures = self._dry_run(cycle, hopeful, curable_count)
        if candidates:
            node = _least_harmful(candidates)
            return Nomination(node, candidates[node].pods)
        groups = ((rejection, np.array(nodes, dtype=np.int64)) for rejection, nodes in failures.items())
        counts = count_reasons(groups, cluster.nodes.names) + Counter(
            {reasons.NOT_HELPFUL: cluster.node_count - curable_count, reasons.NO_VICTIMS: curable_count - len(hopeful)}
        )
        return Rejection.curable(reasons.PREEMPTION.format(unavailable(cluster.node_count, counts)))

    def _dry_run(
        self, cycle: Cycle, nodes: list[int], curable_count: int
    ) -> tuple[dict[int, Victims], dict[Rejection, list[int]]]:
        """Try nodes from a random one on, until there are enough candidates and one of them breaks no budget."""
        share = curable_count * self.args.min_candidate_nodes_percentage // 100
        enough = max(share, self.args.min_candidate_nodes_absolute)
        offset = cycle.random.randrange(len(nodes)) if nodes else 0
        budgets = cycle.cluster.ledger(BudgetIndex)
        candidates: dict[int, Victims] = {}
        failures: dict[Rejection, list[int]] = {}
        within_budgets = False
        for node in nodes[offset:] + nodes[:offset]:
            result = select_victims(cycle, node, budgets.violating)
            if isinstance(result, Rejection):
                failures.setdefault(result, []).append(node)
            elif result.pods:
                candidates[node] = result
                within_budgets |= not result.violations
                if within_budgets and len(candidates) >= enough:
                    break
        return candidates, failures


class BudgetIndex(Ledger):
    """A ledger that finds the PodDisruptionBudgets that select a pod."""

    watches = (PodDisruptionBudget,)

    def __init__(self, cluster: Cluster) -> None:
        selectors = ((budget, budget.spec.selector) for budget in cluster.objects.all(PodDisruptionBudget))
        # To the scheduler an empty selector selects nothing, unlike to the eviction API.
        entries = [
            (budget.namespace, selector, (budget.ref, budget.status))
            for budget, written in selectors
            if written and (selector := written.compiled()).requirements
        ]
        self._index = SelectorIndex(entries) if entries else None
        self._of_group: dict[object, list[_Budget]] = {}

    def violating(self, pods: Sequence[Pod]) -> list[Pod]:
        """Return the pods that would take a budget below zero, if all were evicted in this order."""
        if self._index is None:
            return []
        spent: dict[ObjectRef, int] = {}
        violating = []
        for pod in pods:
            overdrawn = False
            for ref, status in self._selecting(self._index, pod):
                if pod.name not in status.disrupted_pods:
                    spent[ref] = count = spent.get(ref, 0) + 1
                    overdrawn |= count > (status.disruptions_allowed or 0)
            if overdrawn:
                violating.append(pod)
        return violating

    def _selecting(self, index: SelectorIndex[_Budget], pod: Pod) -> list[_Budget]:
        template = pod.template
        if template.identity not in self._of_group:
            found = index.selecting(template.namespace, template.labels) if template.labels else ()
            self._of_group[template.identity] = list(found)
        return self._of_group[template.identity]


def _least_harmful(candidates: dict[int, Victims]) -> int:
    def harm(victims: Victims) -> tuple[int, int, int, int]:
        priorities = [pod.template.priority for pod in victims.pods]
        # The offset makes every victim count, so that two of negative priority never beat one.
        return victims.violations, max(priorities), sum(priorities) + 2**31 * len(priorities), len(priorities)

    harms = {node: harm(victims) for node, victims in candidates.items()}
    least = min(harms.values())
    tied = (node for node in candidates if harms[node] == least)
    return max(tied, key=lambda node: min(map(importance, candidates[node].pods))[1])
