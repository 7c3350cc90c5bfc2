"""Finds the cheapest plan that meets the relaxation's conditions, which gives the lower bound and plans to try."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from kubefit.scheduling.arrays import Floats
from kubefit.simulator.emulators.consolidate.evaluate import Evaluation
from kubefit.simulator.emulators.consolidate.plans import Choices, Counts, Plan, Tariff
from kubefit.simulator.emulators.consolidate.relaxation import Relaxation
from kubefit.simulator.simulation.program import Program

_MOST_ROUNDS = 12
_ROWS_A_ROUND = 6
_MOST_WHOLE_GROUPS = 12
_SHORTLIST = 5
_SINGLES_TO_PRICE = 5
_RELUCTANCE = 0.001
"""A new node seems dearer by this share of the lowest price, so that none is added for nothing, even if it is free."""
_LOOSE = 0.5
"""Where a plan leaves this share of the room free, a lack of room is not why it failed."""


class Solver:
    """A minimiser of the cost of nodes under the relaxation. It takes up a condition once a solution breaks it."""

    def __init__(
        self, relaxation: Relaxation, choices: Choices, order: Sequence[int], tick: Callable[[], None]
    ) -> None:
        """`order` has the nodes that may be removed. Of those that are as good, the first go."""
        self.relaxation, self._choices, self._order, self._tick = relaxation, choices, order, tick
        self._active: list[int] = []

    def solve(
        self, prices: Floats, needed: Floats, most: Counts, kept: set[int], *, in_turn: bool
    ) -> tuple[float, Floats | None]:
        """Return a cost that no solution is under, and the best that was found.

        With `in_turn`, a group's nodes are whole and take its zones in turn, as they do in a plan.
        """
        relaxation, floor = self.relaxation, 0.0
        scale = np.abs(relaxation.matrix).max(axis=1, initial=0) + 1e-9
        for _ in range(_MOST_ROUNDS):
            floor, nodes = self._solve_active(prices, needed, most, kept, in_turn)
            if nodes is None:
                return floor, None
            shortfall = (needed - relaxation.matrix @ nodes - relaxation.tolerance) / scale
            shortfall[self._active] = 0
            worst = np.argsort(-shortfall, kind="stable")[:_ROWS_A_ROUND]
            if not (broken := worst[shortfall[worst] > 1e-7].tolist()):
                break
            self._active += broken
        return floor, nodes

    def prefer_the_first(self, nodes: Floats, prices: Floats, needed: Floats, kept: set[int]) -> None:
        """Among nodes of one size and price, remove the first instead, where the conditions are still met."""
        relaxation = self.relaxation
        alike: dict[tuple[float, bytes], list[int]] = {}
        for node in (node for node in self._order if node not in kept):
            size = relaxation.needs.cluster.nodes.allocatable[:, node]
            alike.setdefault((prices[node], np.log2(size + 1).round(1).tobytes()), []).append(node)
        for same in alike.values():
            other = nodes.copy()
            other[same] = np.sort(nodes[same])
            if (relaxation.matrix @ other + relaxation.tolerance >= needed).all():
                nodes[:] = other

    def _solve_active(
        self, prices: Floats, needed: Floats, most: Counts, kept: set[int], in_turn: bool
    ) -> tuple[float, Floats | None]:
        relaxation, program = self.relaxation, Program(self._tick)
        matrix = relaxation.matrix[self._active]
        nodes = relaxation.fixed.astype(np.float64)
        nodes[list(kept)] = 1
        alike: dict[tuple[float, bytes], list[int]] = {}
        for node in (node for node in self._order if node not in kept):
            alike.setdefault((prices[node], matrix[:, node].tobytes()), []).append(node)
        staying = {program.variable(0, len(same), whole=True): same for same in alike.values()}
        added: dict[int, int] = {}
        whole = in_turn or sum(map(bool, most)) <= _MOST_WHOLE_GROUPS
        for samples, least, limit in zip(relaxation.samples, self._choices.least, most, strict=True):
            if limit:
                own = [program.variable(0, limit, whole=whole) for _ in samples]
                added |= zip(own, samples, strict=True)
                program.require(dict.fromkeys(own, 1), least, limit)
                for earlier, later in pairwise(own) if in_turn else ():
                    program.require({earlier: 1, later: -1}, least=0)
                    program.require({own[0]: 1, later: -1}, most=1)
        for takes, left in self._choices.pool_limits:
            by_sample = {at: amount for group, amount in takes.items() for at in relaxation.samples[group]}
            program.require({variable: by_sample.get(at, 0) for variable, at in added.items()}, most=left)
        columns = {variable: same[0] for variable, same in staying.items()} | added
        columns_at = list(columns.values())
        constant = program.variable(1, 1, whole=True)  # It keeps the program from being empty.
        for row, rest in zip(matrix, needed[self._active] - matrix @ nodes, strict=True):
            program.require(dict(zip(columns, row[columns_at].tolist(), strict=True)), rest)
        solution = program.minimise({constant: 0.0} | dict(zip(columns, prices[columns_at].tolist(), strict=True)))
        floor = solution.floor + float(prices @ nodes)
        if solution.values is None:
            return floor, None
        for variable, same in staying.items():
            nodes[same[len(same) - round(solution.values[variable]) :]] = 1
        for variable, position in added.items():
            nodes[position] = round(solution.values[variable]) if whole else solution.values[variable]
        return floor, nodes


class Proposals:
    """The source of plans to try. It learns from each that fails, and the bound does not."""

    def __init__(self, solver: Solver, choices: Choices, tariff: Tariff) -> None:
        self._solver, self._choices, self._tariff = solver, choices, tariff
        self._relaxation = relaxation = solver.relaxation
        by_sample = [price for price, own in zip(tariff.of_groups, relaxation.samples, strict=True) for _ in own]
        self._prices = np.array([*tariff.of_nodes, *by_sample])
        self._index = {pod.key: index for index, pod in enumerate(relaxation.needs.pods)}
        self._undominated = self._without_dominated()
        self.start(choices.least)

    def bounds(self) -> tuple[float, float]:
        """Return the fewest nodes and the lowest cost that any plan which holds can have."""

        def lowest(prices: Floats) -> float:
            floor = self._solver.solve(prices, self._relaxation.needed, self._undominated, set(), in_turn=False)[0]
            return floor if math.isinf(floor) else round(floor, 9)

        fewest = lowest(np.ones(len(self._prices)))
        return fewest, lowest(self._prices) if self._tariff.priced else fewest

    def start(self, most: Counts) -> None:
        """Forget what failed plans have taught, and from now on add at most so many nodes of each group."""
        self._needed, self._failures = self._relaxation.needed.copy(), 0
        self._too_little, self._enough = self._needed, self._needed
        self._kept: set[int] = set()
        self.most = most

    def next(self) -> Plan | None:
        relaxation, prices = self._relaxation, self._prices.copy()
        prices[relaxation.needs.own_nodes :] += _RELUCTANCE * (prices[prices > 0].min() if prices.any() else 1)
        nodes = self._solver.solve(prices, self._needed, self.most, self._kept, in_turn=True)[1]
        if nodes is None:
            return None
        self._solver.prefer_the_first(nodes, prices, self._needed, self._kept)
        remove = frozenset(np.flatnonzero(nodes[: relaxation.needs.own_nodes] == 0).tolist())
        return Plan(remove, self._counts(nodes))

    def learn(self, failed: Evaluation) -> None:
        """Ask for more of the room that was scarcest or, where room was not the matter, keep the pods' nodes."""
        relaxation, needs, plan = self._relaxation, self._relaxation.needs, failed.plan
        self._failures += 1
        surplus, crowded = relaxation.surplus(plan), Counter[int]()
        blamed = set(failed.blocked)
        for pod, lacks_room in failed.without_a_node():
            index = self._index.get(pod.key)
            source = needs.cluster.nodes.position.get(pod.node, -1) if index is None else int(needs.node[index])
            if index is not None and (lacks_room or source not in plan.remove):
                crowded[int(needs.class_of[index])] += 1
            else:
                blamed.add(source)
        raised: dict[int, float] = {}
        share = surplus / np.maximum(relaxation.needed, 1)
        for number, count in crowded.items():
            rows = [
                row
                for row, own in enumerate(relaxation.conditions)
                if own.kind == "amount" and own.classes[number] and own.sizes[number] and own.failure == failed.failure
            ]
            row = min(rows, key=share.__getitem__, default=None)
            if row is None or (share[row] > _LOOSE and self.most == self._choices.least):
                blamed.update(needs.node[needs.class_of == number].tolist()[: count * self._failures])
            else:
                raised[row] = raised.get(row, 0) + count * relaxation.conditions[row].sizes[number]
        for row, own in enumerate(relaxation.conditions):
            if own.kind == "utilization" and own.resource in failed.overused:
                raised[row] = failed.overused[own.resource]
        self._too_little = self._needed.copy()
        for row, amount in raised.items():
            more = surplus[row] + amount * 2 ** (self._failures - 1)
            self._needed[row] = max(self._needed[row], relaxation.needed[row] + more)
        blamed &= plan.remove
        self._kept |= blamed if blamed or raised else set(sorted(plan.remove)[::2])

    def bisect(self, *, held: bool) -> Plan | None:
        """Return a plan with a margin between the last that held and the last that did not."""
        if held:
            self._enough = self._needed
        else:
            self._too_little = self._needed
        self._needed = (self._too_little + self._enough) / 2
        return self.next()

    def _counts(self, nodes: Floats) -> Counts:
        return tuple(math.ceil(nodes[own].sum() - 1e-6) for own in self._relaxation.samples)

    def _without_dominated(self) -> Counts:
        """Return the most nodes of each group, with none of a group that another can replace for no more."""
        relaxation, choices = self._relaxation, self._choices
        most, unlimited = list(choices.most), list[Floats]()
        for group in sorted(range(len(most)), key=self._tariff.of_groups.__getitem__):
            own = relaxation.matrix[:, relaxation.samples[group]]
            if not choices.least[group] and any(own.shape == its.shape and (its >= own).all() for its in unlimited):
                most[group] = 0
            elif choices.is_unlimited(group):
                unlimited.append(own)
        return tuple(most)

    def single_groups(self) -> list[Counts]:
        """Return limits that each allow more nodes of only one group, the most promising first.

        The cheapest mix may rely on one type's spare pod slots and another's spare cpu, which no pod can use together.
        """
        relaxation, least, prices = self._relaxation, self._choices.least, self._tariff.of_groups
        groups = [group for group, most in enumerate(self._undominated) if most > least[group]]
        pods = np.bincount(relaxation.needs.class_of, minlength=len(relaxation.needs.sizes))
        common = [
            row
            for row, own in enumerate(relaxation.conditions)
            if own.kind == "amount" and 2 * pods[own.classes & (own.sizes > 0)].sum() > pods.sum()
        ]
        shares = relaxation.matrix[common] / relaxation.needed[common, None]

        def price_of_all_room(group: int) -> float:
            """Return the cost of holding every pod, with one more node for the part that is left empty."""
            share = float(shares[:, relaxation.samples[group]].mean(axis=1).min(initial=1))
            return prices[group] / max(share, 1e-12) + prices[group]

        costs = {}
        for group in sorted(groups, key=price_of_all_room)[:_SINGLES_TO_PRICE] if len(groups) > 1 else ():
            self.start((*least[:group], self._undominated[group], *least[group + 1 :]))
            if (plan := self.next()) and plan.add != least:
                costs[self.most] = self._tariff.cost(plan), sum(plan.add)
        return sorted(costs, key=costs.__getitem__)

    def shortlist(self) -> Counts:
        """Return the most nodes of each group, for few enough groups that whole numbers can be found quickly."""
        most, least, relaxation = self._undominated, self._choices.least, self._relaxation
        if sum(map(bool, most)) <= _MOST_WHOLE_GROUPS:
            return most
        # Types that are best in fractions may be too large for this cluster, so each round allows only cheaper ones.
        chosen, prices, left = {group for group, count in enumerate(least) if count}, self._tariff.of_groups, most
        ceiling = self._tariff.before / 3
        for _ in range(_MOST_WHOLE_GROUPS):
            left = tuple(own if prices[g] <= ceiling or least[g] else 0 for g, own in enumerate(left))
            nodes = self._solver.solve(self._prices, relaxation.needed, left, set(), in_turn=False)[1]
            used = [] if nodes is None else [g for g, count in enumerate(self._counts(nodes)) if count > least[g]]
            chosen.update(used)
            if not used or len(chosen) >= _SHORTLIST:
                break
            ceiling = 0.75 * max(prices[group] for group in used)
        return tuple(own if group in chosen else 0 for group, own in enumerate(most))
