"""Computes the lower bound: the cheapest nodes that would hold the pods if pods could be split.

Every real packing is a solution of this program, so no plan costs less than its optimum, and counts that it rules
out need not be tried. Its optimum is also the search's first proposal.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from itertools import pairwise

import numpy as np

from kubefit.scheduling.arrays import Floats
from kubefit.scheduling.node_table import MISSING
from kubefit.simulator.emulators.prediction.bound.demand import Demand
from kubefit.simulator.emulators.prediction.bound.dominance import dominance
from kubefit.simulator.emulators.prediction.bound.pools import Batch, Pool, batches_of, pools_of
from kubefit.simulator.emulators.prediction.bound.totals import NodeLoss, Total, headroom_totals, losses_of, room_totals
from kubefit.simulator.emulators.prediction.options import NodeGroupOptions
from kubefit.simulator.emulators.prediction.plans import Counts, Floor
from kubefit.simulator.simulation.measure import Limit
from kubefit.simulator.simulation.program import Program, Relaxation, Solution, Terms

_MOST_PARTS = 4
_TOLERANCE = 1e-6
_LARGEST_WHOLE_PROGRAM = 6000
"""A catalogue's program with more coefficients than this is solved with fractions of nodes."""


class Bound:
    """The linear program that every plan must satisfy. It gives the lower bound and rules plans out.

    For a catalogue it is relaxed further: a group stands for those that it dominates, a group's nodes may be in any of
    its zones, and the new nodes that the same pods may use share their room.
    """

    def __init__(self, demand: Demand, options: NodeGroupOptions, tick: Callable[[], None]) -> None:
        self._demand, self._options = demand, options
        self._program = program = Program(tick)
        losses = [None, *losses_of(demand, () if options.is_catalogue else options.groups)]
        totals = [list(room_totals(demand, loss)) for loss in losses]
        totals[0] += headroom_totals(demand)
        self.totals = [total for own in totals for total in own]
        """What the added nodes of every plan supply."""
        self._members = (
            dominance(demand, options, self.totals) if options.is_catalogue else {g: [g] for g in options.groups}
        )
        """The groups that are in the program, each with those that it stands for."""
        self._stand_ins = {member: group for group, members in self._members.items() for member in members}
        self._counts = {
            group: program.variable(options.least[group], min(most, options.room), whole=True)
            for group, most in self._merged(options.most).items()
        }
        program.require(dict.fromkeys(self._counts.values(), 1), most=options.room)
        for usage, left in options.shared_limits:
            program.require({own: usage.get(group, 0) for group, own in self._counts.items()}, most=left)
        self._added: dict[int, int] = {}
        """By sample, the variable for how many nodes it stands for."""
        self._dealt: dict[int, list[int]] = {}
        for group, most in self._merged(options.most).items():
            self._deal(group, min(most, options.room))
        self._pools = pools_of(demand, list(self._added), merged=options.is_catalogue)
        self._batches = batches_of(demand, self._pools, len(losses))
        for loss, own in zip(losses, totals, strict=True):
            added = self._added if loss is None else self._left_after(loss)
            self._hold(loss, added)
            self._supply(own, added)

    @cached_property
    def cheapest(self) -> Floor:
        options = self._options
        is_large = options.is_catalogue and self._program.size > _LARGEST_WHOLE_PROGRAM
        floor = Floor(0.0, None) if is_large and self._relaxation else self._lowest(options.exact_prices)
        # The solver may also reach a limit before it has a solution, and the search needs counts to start from.
        if floor.counts is None and math.isfinite(floor.value) and (relaxation := self._relaxation):
            relaxed = self._floor(Solution(relaxation.value, relaxation.values), options.exact_prices)
            floor = relaxed._replace(value=max(relaxed.value, floor.value))
        return floor._replace(value=max(floor.value, options.cost(options.least)))

    @cached_property
    def fewest(self) -> int:
        """Return a lower bound on the number of nodes. Use it only if some counts are enough."""
        options = self._options
        if len(set(options.prices)) == 1 and options.prices[0]:
            return round(self.cheapest.value / options.prices[0])
        if options.is_catalogue:
            samples = list(self._added)
            nodes = (needed / supply[samples].max() for supply, needed in self.totals if needed > 0)
            return max(math.ceil(max(nodes, default=0) - _TOLERANCE), sum(options.least))
        return max(round(self._lowest([Decimal(1)] * len(options.prices)).value), sum(options.least))

    @cached_property
    def premiums(self) -> dict[int, float]:
        """By group that no other dominates, the least that each of its nodes adds to the cheapest fractional mix."""
        costs = self._relaxation.reduced_costs if self._relaxation else None
        premiums = {}
        for group, variable in self._counts.items():
            turns = [self._added[sample] for sample in self._demand.dry_run.sample_positions(group)]
            premiums[group] = max(0.0, costs[variable] + min(costs[turn] for turn in turns)) if costs else 0.0
        return premiums

    def admits(self, counts: Counts) -> bool:
        (supplies, needs), used = self._totals_by_group, self._options.used_in(counts)
        if (supplies[:, used] @ [counts[group] for group in used] < needs).any():  # This spares most calls the solver.
            return False
        values = {self._counts[group]: count for group, count in self._merged(counts).items()}
        for group, turns in self._dealt.items():
            values |= {variable: len(range(turn, counts[group], len(turns))) for turn, variable in enumerate(turns)}
        return self._program.might_hold_with(values)

    def completed(self, least: Counts, most: Counts) -> Counts | None:
        """Return roughly the cheapest counts from `least` to `most` that the bound admits."""
        lows, highs = self._merged(least), self._merged(most)
        ranges = {variable: (lows[group], highs[group]) for group, variable in self._counts.items()}
        solution = self._program.fractional(self._objective(self._options.exact_prices), ranges)
        return solution and self._rounded_up(solution.values, least, most)

    @cached_property
    def _totals_by_group(self) -> tuple[Floats, Floats]:
        """The most that a node of each group supplies of each total, and a little under what is needed of it."""
        supplies = [self._demand.dry_run.best_by_group(total.supply).clip(0) for total in self.totals]
        needs = np.array([total.needed * (1 - _TOLERANCE) for total in self.totals])
        return np.reshape(supplies, (len(needs), len(self._options.groups))), needs

    @cached_property
    def _relaxation(self) -> Relaxation | None:
        return self._program.fractional(self._objective(self._options.exact_prices), {})

    def _objective(self, prices: Sequence[Decimal]) -> Terms:
        return {variable: float(prices[group]) for group, variable in self._counts.items()}

    def _merged(self, counts: Counts) -> dict[int, int]:
        """Return the counts of the groups that are in the program, with those of the groups that they stand for."""
        merged = dict.fromkeys(self._members, 0)
        for group in filter(self._stand_ins.__contains__, self._options.used_in(counts)):
            merged[self._stand_ins[group]] += counts[group]
        return merged

    def _rounded_up(self, values: Sequence[float], least: Counts, most: Counts) -> Counts:
        """Return a solution's counts. What is over a group's `most` goes to the groups that it stands for."""
        counts, lows = list(least), self._merged(least)
        for group, members in self._members.items():
            left = math.ceil(values[self._counts[group]] - _TOLERANCE) - lows[group]
            for member in members:
                extra = max(0, min(left, most[member] - least[member]))
                counts[member], left = counts[member] + extra, left - extra
        return self._options.clipped(counts)

    def _lowest(self, prices: Sequence[Decimal]) -> Floor:
        solution = self._program.minimise(self._objective(prices), heuristics=not self._options.is_catalogue)
        return self._floor(solution._replace(values=solution.values and list(map(round, solution.values))), prices)

    def _floor(self, solution: Solution, prices: Sequence[Decimal]) -> Floor:
        options, values = self._options, solution.values
        counts = None if values is None else self._rounded_up(values, options.least, options.most)
        if values and solution.optimal:
            return Floor(float(sum(prices[group] * int(values[own]) for group, own in self._counts.items())), counts)
        if math.isinf(solution.floor):
            return Floor(math.inf, None)
        # Every cost is a whole number of the prices' last decimal place.
        unit = Decimal(10) ** min(int(price.normalize().as_tuple().exponent) for price in prices)
        return Floor(float(math.ceil(Decimal(solution.floor * (1 - _TOLERANCE)) / unit) * unit), counts)

    def _deal(self, group: int, most: int) -> None:
        """Require round-robin zones: each sample's count is at most the one before, and all differ by at most 1."""
        demand, program = self._demand, self._program
        samples, is_exact = demand.dry_run.sample_positions(group), not self._options.is_catalogue
        for sample in samples:
            self._added[sample] = program.variable(0, 0 if demand.closed[sample] else most, whole=is_exact)
        turns = [self._added[sample] for sample in samples]
        program.require({self._counts[group]: -1, **dict.fromkeys(turns, 1)}, 0, 0)
        if is_exact and len(turns) == self._options.cycle_of_zones(group):
            self._dealt[group] = turns
            for earlier, later in pairwise(turns):
                program.require({earlier: 1, later: -1}, least=0)
            program.require({turns[0]: 1, turns[-1]: -1}, most=1)

    def _hold(self, loss: NodeLoss | None, added: Mapping[int, int]) -> None:
        """Require that every pod is assigned to a pool that has room for it."""
        program, lost = self._program, [*loss.existing, *loss.samples] if loss else []
        pools = [replace(pool, nodes=np.setdiff1d(pool.nodes, lost)) for pool in self._pools]
        variables = [[added[sample] for sample in pool.nodes.tolist()] if pool.is_added else [] for pool in pools]
        flows: list[list[tuple[Batch, int]]] = [[] for _ in pools]
        for batch in self._batches:
            if loss and not batch.outlives_node:
                continue
            by_zone: dict[int, dict[int, float]] = {}
            for pool, counts, into in zip(pools, variables, flows, strict=True):
                if not (copies := batch.copies[pool.nodes]).any():
                    continue
                flow = program.variable(0, batch.count if pool.is_added else min(batch.count, copies.sum()))
                if pool.is_added:
                    program.require({flow: 1, **dict(zip(counts, (-copies).tolist(), strict=True))}, most=0)
                into.append((batch, flow))
                by_zone.setdefault(pool.zone, {})[flow] = 1
            program.require({flow: 1 for terms in by_zone.values() for flow in terms}, batch.count, batch.count)
            for zone, terms in by_zone.items() if batch.most_in_a_zone < batch.count and not loss else ():
                if zone != MISSING:
                    program.require(terms, most=batch.most_in_a_zone)
        for pool, counts, into in zip(pools, variables, flows, strict=True):
            self._keep_within_room(pool, counts, into)

    def _left_after(self, loss: NodeLoss) -> dict[int, int]:
        added = {sample: variable for sample, variable in self._added.items() if sample not in loss.samples}
        if loss.one_of is not None:
            program, before = self._program, added[loss.one_of]
            any_added, left = program.variable(0, 1, whole=True), program.variable(whole=True)
            program.require({before: 1, any_added: -max(1, self._options.room)}, most=0)
            program.require({left: 1, before: -1, any_added: 1}, 0, 0)
            added[loss.one_of] = left
        return added

    def _keep_within_room(self, pool: Pool, counts: list[int], flows: list[tuple[Batch, int]]) -> None:
        by_limit: dict[Limit, dict[int, int]] = {}
        for batch, flow in flows:
            for limit, amount in batch.size.items():
                by_limit.setdefault(limit, {})[flow] = amount
        for limit, sizes in by_limit.items():
            rooms = self._demand.free(limit)[pool.nodes]
            if not np.isfinite(rooms).all():
                continue
            takers = (rooms >= min(sizes.values())).astype(np.float64)
            rows: list[tuple[Terms, Floats]] = [(sizes, rooms)]
            rows += [(shares, takers) for shares in _shares(sizes, int(rooms.max()))]
            for terms, by_node in rows:
                if pool.is_added:
                    self._program.require({**terms, **dict(zip(counts, (-by_node).tolist(), strict=True))}, most=0)
                else:
                    self._program.require(terms, most=by_node.sum())

    def _supply(self, totals: Sequence[Total], added: Mapping[int, int]) -> None:
        for supply, needed in totals:
            self._program.require({variable: supply[sample] for sample, variable in added.items()}, least=needed)


def _shares(sizes: Mapping[int, int], room: int) -> Iterator[dict[int, float]]:
    """Yield other ways to weigh pods, under each of which a node of this room holds at most 1.

    A pod over half of the room weighs 1, since no two fit; one over a third weighs 1/2; and so on. These are the dual
    feasible functions of bin packing. One that makes no pod heavier than its size adds nothing.
    """
    for parts in range(1, _MOST_PARTS + 1) if room else ():
        shares = {
            flow: ((parts + 1) * size // room / parts if (parts + 1) * size % room else size / room)
            for flow, size in sizes.items()
        }
        if any(shares[flow] > size / room for flow, size in sizes.items()):
            yield shares
