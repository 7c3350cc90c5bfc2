"""Finds the PodDisruptionBudgets that would block or delay a drain."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from kubefit.scheduling.label_index import SelectorIndex
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.policies import BudgetSpec, PodDisruptionBudget
from kubefit.scheduling.objects.workloads import scaled
from kubefit.scheduling.text import counted
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.kinds import traits_of
from kubefit.simulator.schema.questions import BlockingBudget
from kubefit.simulator.simulation.cautions import has_no_controller


class _Health(NamedTuple):
    """What the eviction API reads from a budget."""

    spare: int
    """The healthy pods beyond those that must stay. It is negative if there are too few."""
    desired: int
    always_lets_unready_go: bool

    @property
    def lets_unready_go(self) -> bool:
        return self.always_lets_unready_go or self.spare > 0 or (self.spare == 0 and self.desired > 0)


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
        self._health = {str(budget.ref): _health(budget, covered[str(budget.ref)], changed) for budget in budgets}
        self._covered = covered
        self._bare = {pod.key: pod for pods in covered.values() for pod in pods if pod.node and has_no_controller(pod)}

    def blocking(
        self, evicted: Sequence[Pod], replaced: Collection[Pod], now: ApiServer | None = None
    ) -> list[BlockingBudget]:
        """Return the budgets that refuse an eviction. A `replaced` pod gives its disruption back once it runs.

        `now` is the cluster at a later time, when pods have gone or been replaced.
        """
        asked: dict[str, list[Pod]] = {}
        blocks = {}
        for pod in evicted:
            refs = self.asked_about(pod)
            for ref in refs:
                asked.setdefault(ref, []).append(pod)
                if len(refs) > 1:
                    message = f"{pod.key} is under more than one budget, and the eviction API refuses such a pod."
                    blocks[ref] = BlockingBudget(ref, message, lasting=True)
        for ref, pods in asked.items():
            if ref not in blocks and (block := _block(ref, self._health_of(ref, now), pods, replaced)):
                blocks[ref] = block
        return [blocks[ref] for ref in sorted(blocks)]

    def evictable(self, pods: Sequence[Pod], now: ApiServer) -> list[Pod]:
        """Return those of the pods that the eviction API would let go before any of them is replaced."""
        health: dict[str, _Health] = {}
        refused = set()
        for pod in sorted(pods, key=lambda pod: not pod.unready):
            match self.asked_about(pod):
                case [ref]:
                    own = health[ref] = health.get(ref) or self._health_of(ref, now)
                    if not (own.lets_unready_go if pod.unready else own.spare > 0):
                        refused.add(pod)
                    elif not pod.unready:
                        health[ref] = own._replace(spare=own.spare - 1)
                case [_, _, *_]:
                    refused.add(pod)
        return [pod for pod in pods if pod not in refused]

    def asked_about(self, pod: Pod) -> list[str]:
        """Return the budgets that cover a pod, unless it is in the phase Pending or terminating."""
        return [] if pod.starting or pod.terminating or self._stands_in(pod) else self._covering(pod)

    def _stands_in(self, pod: Pod) -> bool:
        """Return whether the pod only holds room for an evicted one that nothing would re-create."""
        return has_no_controller(pod) and self._bare.get(pod.key, pod) is not pod

    def _health_of(self, ref: str, now: ApiServer | None) -> _Health:
        health, earlier = self._health[ref], self._covered[ref]
        if now is None:
            return health
        pods = (pod for workload in {pod.workload for pod in earlier} for pod in now.pods_of(workload).values())
        healthy = sum(_is_healthy(pod) and ref in self._covering(pod) and not self._stands_in(pod) for pod in pods)
        return health._replace(spare=health.spare + healthy - sum(map(_is_healthy, earlier)))

    def _covering(self, pod: Pod) -> list[str]:
        template = pod.template
        if template not in self._of_template:
            self._of_template[template] = list(self._index.selecting(template.namespace, template.labels))
        return self._of_template[template]


def _is_healthy(pod: Pod) -> bool:
    return bool(pod.node) and not pod.unready and not pod.terminating


def _health(budget: PodDisruptionBudget, pods: list[Pod], changed: Collection[ObjectRef]) -> _Health:
    spec, status = budget.spec, budget.status
    live = [pod for pod in pods if not pod.terminating]
    healthy, desired = sum(map(_is_healthy, live)), _must_stay(spec, live)
    spare = healthy - desired
    if status.disruptions_allowed is not None and not any(pod.workload in changed for pod in pods):
        healthy = healthy if status.current_healthy is None else status.current_healthy
        desired = desired if status.desired_healthy is None else status.desired_healthy
        spare = status.disruptions_allowed if status.disruptions_allowed > 0 else min(0, healthy - desired)
    return _Health(spare, desired, spec.unhealthy_pod_eviction_policy == "AlwaysAllow")


def _must_stay(spec: BudgetSpec, pods: list[Pod]) -> int:
    """Return desiredHealthy as the disruption controller does: percentages round up, and the default is all pods."""
    if isinstance(spec.min_available, int) and spec.max_unavailable is None:
        return spec.min_available
    # The other forms need the scale of each pod's controller. Where there is none, the budget allows nothing.
    kinds = [traits_of(pod.workload.kind) for pod in pods if pod.workload.kind != "Pod"]
    if not kinds or any(kind.one_per_node or kind.runs_to_completion for kind in kinds):
        return len(pods)
    if spec.max_unavailable is not None:
        return max(0, len(kinds) - scaled(spec.max_unavailable, len(kinds), round_up=True))
    return len(pods) if spec.min_available is None else scaled(spec.min_available, len(kinds), round_up=True)


def _block(ref: str, health: _Health, pods: list[Pod], replaced: Collection[Pod]) -> BlockingBudget | None:
    ready, unready = [pod for pod in pods if not pod.unready], [pod for pod in pods if pod.unready]
    if unready and not health.lets_unready_go:
        message = (
            f"It has too few healthy pods to let {unready[0].key} go, which is not ready, so the drain would not end. "
            "With unhealthyPodEvictionPolicy: AlwaysAllow, such a pod can be evicted."
        )
        return BlockingBudget(ref, message, lasting=True)
    if len(ready) <= max(0, health.spare):
        return None
    figures = f"It allows {counted(max(0, health.spare), 'disruption')}, and the drain needs {len(ready):,}"
    allowed = health.spare + sum(pod in replaced for pod in unready)
    if allowed <= 0:
        return BlockingBudget(ref, f"{figures}, so it would not end.", lasting=True)
    if len(ready) > allowed and sum(pod not in replaced for pod in ready) >= allowed:
        return BlockingBudget(ref, f"{figures}. Not all pods are replaced, so it may not end.", lasting=True)
    if health.spare <= 0:
        message = f"{figures}. It ends only if the replacements of the pods that are not ready become ready."
        return BlockingBudget(ref, message, lasting=False)
    return BlockingBudget(ref, f"{figures}, so it would wait for replacements to start.", lasting=False)
