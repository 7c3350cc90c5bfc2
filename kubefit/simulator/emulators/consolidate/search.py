"""Chooses the plans to try, and finds out why each node that the best one keeps must stay."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import combinations, islice

import numpy as np

from kubefit.scheduling.objects.pod import PodTemplate
from kubefit.simulator.control_plane.node_loss import leaving
from kubefit.simulator.emulators.consolidate.evaluate import Evaluation, Evaluator
from kubefit.simulator.emulators.consolidate.plans import Choices, Counts, Plan, Tariff
from kubefit.simulator.emulators.consolidate.proposals import Proposals
from kubefit.simulator.emulators.consolidate.relaxation import Relaxation
from kubefit.simulator.emulators.consolidate.wording import Wording, not_tried

_MOST_PROPOSALS = 12
_MOST_BISECTIONS = 2
_MOST_SINGLE_GROUPS = 2
_LEAST_WORK = 4000
_MOST_PLANS_TO_LIST = 20_000


class Search:
    """A search for the cheapest plan that holds. Its result has always been scheduled in full."""

    def __init__(
        self,
        evaluator: Evaluator,
        relaxation: Relaxation,
        proposals: Proposals,
        choices: Choices,
        tariff: Tariff,
        wording: Wording,
    ) -> None:
        self._evaluator, self._relaxation, self._proposals = evaluator, relaxation, proposals
        self._choices, self._tariff, self._wording = choices, tariff, wording
        pods = len(relaxation.needs.pods)
        self._is_small = pods * len(evaluator.order) <= _LEAST_WORK
        """Whether every node can be tried by a plan of its own."""
        self._failed: dict[Plan, str] = {}
        self._failed_in_a_row: dict[Plan, str] = {}
        """The same for the plans that failed as one more node left the best plan's cluster."""
        self.reasons: dict[int, str] = {}
        before = evaluator.work
        self.best = evaluator.evaluate(choices.unchanged)
        self._allowance = max(_LEAST_WORK, pods // 2) + 3 * (evaluator.work - before)
        evaluator.expected_work = self._allowance
        self._limit = 0

    def run(self, lowest: float) -> None:
        """`lowest` is a cost that no plan can beat."""
        started = self._evaluator.work
        for most in self._limits_on_groups():
            if self._to_beat <= lowest:
                break
            self._follow_proposals(most)
        # The proposals draw on the allowance too, but leave half of it.
        self._limit = max(started + self._allowance, self._evaluator.work + self._allowance // 2)
        while self._add_fewer() or self._remove_more():
            pass
        if self._to_beat > lowest and self._is_small:
            self._limit = self._evaluator.work + 2 * self._allowance
            if any(self._try(plan) for plan in self._cheaper_plans() if self._has_time):
                while self._remove_more():
                    pass

    @property
    def _to_beat(self) -> float:
        return self._tariff.cost(self.best.plan) if self.best.places_all else math.inf

    @property
    def _has_time(self) -> bool:
        return self._evaluator.work < self._limit

    def _try(self, plan: Plan) -> bool:
        return plan not in self._failed and self._evaluate(plan).holds

    def _evaluate(self, plan: Plan) -> Evaluation:
        evaluation = self._evaluator.evaluate(plan)
        if evaluation.holds:
            self.best = evaluation
        else:
            self._failed[plan] = self._wording.of_failure(evaluation)
        return evaluation

    def _limits_on_groups(self) -> Iterator[Counts]:
        """Yield the most nodes to add: none, then those of one group, then a mix. Of two plans the simpler is kept."""
        yield self._choices.least
        if self._choices.most != self._choices.least:
            yield from self._proposals.single_groups()[:_MOST_SINGLE_GROUPS]
            yield self._proposals.shortlist()

    def _follow_proposals(self, most: Counts) -> None:
        self._proposals.start(most)
        may_add = most != self._choices.least
        # Fewer nodes seldom mend what all of them do not.
        for attempt in range(_MOST_PROPOSALS if may_add or self.best.holds else 1):
            plan = self._proposals.next()
            if plan is None or self._tariff.cost(plan) >= self._to_beat:
                return
            if (evaluation := self._evaluate(plan)).holds:
                held = True
                for _ in range(min(attempt, _MOST_BISECTIONS)):
                    plan = self._proposals.bisect(held=held)
                    held = plan is None or self._tariff.cost(plan) >= self._to_beat or self._try(plan)
                return
            self._proposals.learn(evaluation)

    def _add_fewer(self) -> bool:
        plan, least = self.best.plan, self._choices.least
        groups = sorted(
            (g for g in range(len(least)) if plan.add[g] > least[g]), key=self._tariff.of_groups.__getitem__
        )
        fewer = (plan.adding(group, -1) for group in reversed(groups))
        return any(self._try(own) for own in fewer if self._has_time and self._might_hold(own))

    def _remove_more(self) -> bool:
        """Try each node that stays, the dearest first. Return whether any went, or else leave each one's reason."""
        before = self.best
        nodes = [node for node in self._evaluator.order if node not in before.plan.remove]
        nodes.sort(key=lambda node: -self._tariff.of_nodes[node])
        if before.holds and not self._is_small:
            return self._remove_in_a_row(nodes)
        for node in nodes if self._is_small else ():
            if not self._try(plan := self.best.plan.without(node)):
                self.reasons[node] = self._failed[plan]
        if not self.best.holds:
            self.reasons = dict.fromkeys(nodes, self._wording.of_today(before))
        return self.best is not before

    def _remove_in_a_row(self, nodes: list[int]) -> bool:
        """Remove one node after another from what the best plan leaves, and then schedule as many as hold at once."""
        before = state = self.best
        going: list[int] = []
        places, surplus = _Places(state), self._relaxation.surplus(state.plan)
        names = before.start.before.nodes.names
        tried = ((names[node], self._failed.get(before.plan.without(node))) for node in nodes)
        nearest = next(((name, reason) for name, reason in tried if reason), None)
        for node in nodes:
            left = surplus - self._relaxation.matrix[:, node]
            plan = state.plan.without(node)
            reason = self._failed.get(plan) or self._failed_in_a_row.get(plan) or self._wording.of_shortage(node, left)
            reason = reason or self._wording.of_fragments(*places.lacking(node))
            if not reason and not self._has_time:
                reason = not_tried(nearest)
            elif not reason and not (after := self._evaluator.one_more(state, node)).holds:
                reason = self._failed_in_a_row[plan] = self._wording.of_failure(after)
            if reason:
                self.reasons[node] = reason
            else:
                going.append(node)
                state, places, surplus = after, _Places(after), left
        holding, failing = 0, len(going) + 1
        count = len(going)
        while holding < count < failing:
            if self._try(before.plan.without(*going[:count])):
                holding = count
            else:
                failing = count
            count = (holding + failing) // 2
        return bool(going)

    def _might_hold(self, plan: Plan) -> bool:
        return bool((self._relaxation.surplus(plan) >= 0).all())

    def _cheaper_plans(self) -> Iterator[Plan]:
        """Yield the plans that beat the best and might hold, the cheapest first. Of many, it lists only some."""
        nodes, tariff, target = self._relaxation.removable, self._tariff, self._to_beat
        sets = (frozenset(own) for size in range(len(nodes) + 1) for own in combinations(nodes, size))
        if 2 ** len(nodes) > _MOST_PLANS_TO_LIST:  # Keep one that the best removes, and remove one or two others.
            gone = self.best.plan.remove
            more = [own for size in (1, 2) for own in combinations(sorted(set(nodes) - gone), size)]
            sets = ((gone - {back}).union(own) for back in sorted(gone) for own in more)
        plans = (
            Plan(remove, add)
            for remove in sets
            for add in self._additions(self._choices.least, 0, target - tariff.cost(Plan(remove, self._choices.least)))
        )
        hopeful = [plan for plan in islice(plans, _MOST_PLANS_TO_LIST) if self._might_hold(plan)]
        yield from sorted(hopeful, key=lambda plan: (tariff.cost(plan), sum(plan.add), len(plan.remove)))

    def _additions(self, add: Counts, first: int, money: float) -> Iterator[Counts]:
        """Yield these counts, and those that add nodes of the groups from `first` on for less than `money`."""
        if money <= 1e-9 or not self._choices.allows(add):
            return
        yield add
        most = self._choices.most if len(add) <= 4 else self._proposals.most
        for group in range(first, len(add)):
            if add[group] < most[group] and sum(add) < min(len(self._relaxation.needs.pods) + 1, 24):
                more = (*add[:group], add[group] + 1, *add[group + 1 :])
                yield from self._additions(more, group, money - self._tariff.of_groups[group])


class _Places:
    """A count of the pods of a size that fit in the room which a plan leaves. It spares scheduling a hopeless node."""

    def __init__(self, evaluation: Evaluation) -> None:
        self._plane = plane = evaluation.removal.plane
        self._rows = plane.cluster.nodes.rows
        self._free = np.maximum(plane.cluster.nodes.allocatable - plane.cluster.requested, 0) * plane.cluster.present
        self._places: dict[tuple[int, ...], np.ndarray] = {}

    def lacking(self, node: int) -> tuple[PodTemplate | None, int, int]:
        """Return a size for which the other nodes have too few places, with the pods that need one and the places."""
        pods = [
            pod for pod in leaving(self._plane, [node], "remove") if pod.template.priority >= 0 and not pod.terminating
        ]
        templates = Counter(pod.template for pod in pods)
        sizes = {own: (own.requests.get("cpu", 0), own.requests.get("memory", 0)) for own in templates}
        for size, template in sorted({size: own for own, size in sizes.items() if any(size)}.items(), reverse=True):
            if size not in self._places:
                by_resource = zip(("cpu", "memory"), size, strict=True)
                self._places[size] = np.min([self._free[self._rows[k]] // v for k, v in by_resource if v], axis=0)
            places = int(self._places[size].sum() - self._places[size][node])
            need = sum(templates[own] for own, its in sizes.items() if its[0] >= size[0] and its[1] >= size[1])
            if need > places:
                return template, need, places
        return None, 0, 0
