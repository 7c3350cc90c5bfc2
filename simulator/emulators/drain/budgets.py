"""Finds the PodDisruptionBudgets that would block or delay a drain."""

from collections import Counter
from collections.abc import Collection, Sequence

from scheduling.label_index import SelectorIndex
from scheduling.objects.base import ObjectRef
from scheduling.objects.pod import Pod, PodTemplate
from scheduling.objects.policies import BudgetSpec, PodDisruptionBudget
from scheduling.objects.workloads import scaled
from scheduling.text import counted
from simulator.api_server import ApiServer
from simulator.schema.questions import BlockingBudget


class Budgets:
    """The cluster's PodDisruptionBudgets, with the number of disruptions that each allows."""

    def __init__(self, server: ApiServer, changed: Collection[ObjectRef]) -> None:
        """A budget's status no longer holds if it covers pods of the `changed` workloads."""
        budgets = server.cluster.objects.all(PodDisruptionBudget)
        self.refs = {str(budget.ref): budget.ref for budget in budgets}
        """Each budget's reference, by the name that reports give it."""
        # To the eviction API an empty selector selects the whole namespace, and a missing one nothing.
        self._index = SelectorIndex(
            (budget.namespace, budget.spec.selector.compiled(), str(budget.ref))
            for budget in budgets
            if budget.spec.selector
        )
        self._of_template: dict[PodTemplate, list[str]] = {}
        covered: dict[str, list[Pod]] = {str(budget.ref): [] for budget in budgets}
        for namespace in dict.fromkeys(budget.namespace for budget in budgets):
            for pod in server.pods_in(namespace):
                for ref in self._covering(pod):
                    covered[ref].append(pod)
        self._allowed = {str(budget.ref): _allowed(budget, covered[str(budget.ref)], changed) for budget in budgets}

    def blocking(self, evicted: Sequence[Pod], replaced: Collection[Pod]) -> list[BlockingBudget]:
        """Return the budgets that refuse an eviction. A `replaced` pod gives its disruption back once it runs."""
        asked = Counter(ref for pod in evicted for ref in self._covering(pod))
        kept = Counter(ref for pod in evicted if pod not in replaced for ref in self._covering(pod))
        blocks = {
            ref: _overdrawn(ref, count, self._allowed[ref], kept[ref])
            for ref, count in asked.items()
            if count > self._allowed[ref]
        }
        for pod in evicted:
            if len(refs := self._covering(pod)) > 1:
                message = f"{pod.key} is under more than one budget, and the eviction API refuses such a pod."
                blocks |= {ref: BlockingBudget(ref, message, lasting=True) for ref in refs}
        return [blocks[ref] for ref in sorted(blocks)]

    def _covering(self, pod: Pod) -> list[str]:
        template = pod.template
        if template not in self._of_template:
            self._of_template[template] = list(self._index.selecting(template.namespace, template.labels))
        return self._of_template[template]


def _allowed(budget: PodDisruptionBudget, pods: list[Pod], changed: Collection[ObjectRef]) -> int:
    stated = budget.status.disruptions_allowed
    if stated is not None and not any(pod.workload in changed for pod in pods):
        return max(0, stated)
    live = [pod for pod in pods if not pod.terminating]
    return max(0, sum(bool(pod.node) for pod in live) - _must_stay(budget.spec, len(live)))


def _must_stay(spec: BudgetSpec, expected: int) -> int:
    """Return desiredHealthy as the disruption controller does: percentages round up, and the default is all pods."""
    if spec.max_unavailable is not None:
        return max(0, expected - scaled(spec.max_unavailable, expected, round_up=True))
    return expected if spec.min_available is None else scaled(spec.min_available, expected, round_up=True)


def _overdrawn(ref: str, asked: int, allowed: int, never_replaced: int) -> BlockingBudget:
    figures = f"It allows {counted(allowed, 'disruption')}, and the drain needs {asked:,}"
    if not allowed:
        return BlockingBudget(ref, f"{figures}, so it would not end.", lasting=True)
    if never_replaced >= allowed:
        return BlockingBudget(ref, f"{figures}. Not all pods are replaced, so it may not end.", lasting=True)
    return BlockingBudget(ref, f"{figures}, so it would wait for replacements to start.", lasting=False)
