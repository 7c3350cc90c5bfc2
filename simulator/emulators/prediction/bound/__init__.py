"""Computes the lower bound: the cheapest nodes that would hold the pods if pods could be split.

Every real packing is a solution of this program, so no plan costs less than its optimum, and counts that it rules
out need not be tried. Its optimum is also the search's first proposal.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scheduling.node_table import MISSING
from simulator.emulators.prediction.bound.demand import Demand
from simulator.emulators.prediction.bound.measure import Limit
from simulator.emulators.prediction.bound.pools import Batch, Pool, batches_of, pools_of
from simulator.emulators.prediction.bound.program import Program, Terms
from simulator.emulators.prediction.options import Counts, NodeGroupOptions
from simulator.schema.questions import PredictionRequest

_MOST_PARTS = 4
_MOST_FAILURES = 8
_TOLERANCE = 1e-6


class Floor(NamedTuple):
    """A lower bound on the cost or the number of nodes, with the best counts that the solver found."""

    value: float
    """The bound, which is infinite if no counts are enough."""
    counts: Counts | None


class NodeLoss(NamedTuple):
    """A set of nodes whose loss a plan must survive."""

    existing: Sequence[int] = ()
    samples: Sequence[int] = ()
    """Sample nodes. All the added nodes that they stand for are lost."""
    one_of: int | None = None
    """A sample node. One of the added nodes that it stands for is lost."""


class Bound:
    """The linear program that every plan must satisfy. It gives the lower bound and rules plans out."""

    def __init__(
        self, demand: Demand, options: NodeGroupOptions, request: PredictionRequest, tick: Callable[[], None]
    ) -> None:
        self._demand, self._options = demand, options
        self._program = program = Program(tick)
        self._pools = pools_of(demand)
        self._totals = [program.variable(options.least[g], options.most[g], whole=True) for g in options.groups]
        program.require(dict.fromkeys(self._totals, 1), most=options.room)
        self._added: dict[int, int] = {}
        """By sample, the variable for how many nodes it stands for."""
        self._dealt: dict[int, list[int]] = {}
        for group in options.groups:
            self._deal(group)
        failures = list(self._failures(request.survive))[:_MOST_FAILURES]
        self._batches = batches_of(demand, self._pools, 1 + len(failures))
        self._hold(None)
        for failure in failures:
            self._hold(failure)
        for resource, share in request.max_utilization.items():
            self._limit_use(resource, share)

    @cached_property
    def cheapest(self) -> Floor:
        options = self._options
        floor = self._lowest(options.exact_prices)
        return floor._replace(value=max(floor.value, options.cost(options.least)))

    @cached_property
    def fewest(self) -> int:
        """Return a lower bound on the number of nodes. Use it only if some counts are enough."""
        options = self._options
        if len(set(options.prices)) == 1 and options.prices[0]:
            return round(self.cheapest.value / options.prices[0])
        return max(round(self._lowest([Decimal(1)] * len(options.prices)).value), sum(options.least))

    def admits(self, counts: Counts) -> bool:
        values = dict(zip(self._totals, counts, strict=True))
        for group, turns in self._dealt.items():
            values |= {variable: len(range(turn, counts[group], len(turns))) for turn, variable in enumerate(turns)}
        return self._program.might_hold_with(values)

    def completed(self, least: Counts, most: Counts) -> Counts | None:
        """Return roughly the cheapest counts from `least` to `most` that the bound admits."""
        ranges = dict(zip(self._totals, zip(least, most, strict=True), strict=True))
        values = self._program.fractional(dict(zip(self._totals, self._options.prices, strict=True)), ranges)
        return (
            None
            if values is None
            else self._options.clipped(math.ceil(values[total] - _TOLERANCE) for total in self._totals)
        )

    def _lowest(self, prices: Sequence[Decimal]) -> Floor:
        solution = self._program.minimise(dict(zip(self._totals, map(float, prices), strict=True)))
        counts = None if solution.values is None else tuple(round(solution.values[total]) for total in self._totals)
        if counts is not None and solution.optimal:
            return Floor(float(sum(price * count for price, count in zip(prices, counts, strict=True))), counts)
        if math.isinf(solution.floor):
            return Floor(math.inf, None)
        # Every cost is a whole number of the prices' last decimal place.
        unit = Decimal(10) ** min(int(price.normalize().as_tuple().exponent) for price in prices)
        return Floor(float(math.ceil(Decimal(solution.floor * (1 - _TOLERANCE)) / unit) * unit), counts)

    def _deal(self, group: int) -> None:
        """Require round-robin zones: each sample's count is at most the one before, and all differ by at most 1."""
        demand, program = self._demand, self._program
        samples = demand.dry_run.sample_positions(group)
        for sample in samples:
            self._added[sample] = program.variable(
                0, 0 if demand.closed[sample] else self._options.most[group], whole=True
            )
        turns = [self._added[sample] for sample in samples]
        program.require({self._totals[group]: -1, **dict.fromkeys(turns, 1)}, 0, 0)
        if len(turns) == self._options.cycle_of_zones(group):
            self._dealt[group] = turns
            for earlier, later in pairwise(turns):
                program.require({earlier: 1, later: -1}, least=0)
            program.require({turns[0]: 1, turns[-1]: -1}, most=1)

    def _failures(self, survive: str | None) -> Iterator[NodeLoss]:
        demand, existing = self._demand, self._demand.dry_run.existing
        if survive == "zone":
            zones = [node.zone for node in demand.cluster.nodes.nodes]
            for zone in filter(None, dict.fromkeys(zones)):
                members = [node for node, node_zone in enumerate(zones) if node_zone == zone]
                yield NodeLoss([node for node in members if node < existing], [n for n in members if n >= existing])
        elif survive == "node":
            # Any node would do for a bound. The largest make it tight.
            for row in demand.cluster.nodes.allocatable[:2] if existing else ():
                yield NodeLoss([int(row[:existing].argmax())])
            yield from (NodeLoss(one_of=demand.dry_run.sample_positions(group)[0]) for group in self._options.groups)

    def _hold(self, failure: NodeLoss | None) -> None:
        """Require that every pod is assigned to a pool that has room for it."""
        program, pools = self._program, self._pools
        added = self._added if failure is None else self._left_after(failure)
        lost = set(failure.existing if failure else ())
        pools = [
            Pool(np.array([n for n in pool.nodes if n not in lost], int), pool.zone, pool.sample) for pool in pools
        ]
        usable = [len(pool.nodes) > 0 and (pool.sample is None or pool.sample in added) for pool in pools]
        flows: list[list[tuple[Batch, int]]] = [[] for _ in pools]
        for batch in self._batches:
            if failure and not batch.outlives_node:
                continue
            by_zone: dict[int, dict[int, float]] = {}
            for index in np.flatnonzero((batch.copies > 0) & usable).tolist():
                sample, copies = pools[index].sample, float(batch.copies[index])
                flow = program.variable(0, copies if sample is None else batch.count)
                if sample is not None:
                    program.require({flow: 1, added[sample]: -copies}, most=0)
                flows[index].append((batch, flow))
                by_zone.setdefault(pools[index].zone, {})[flow] = 1
            program.require({flow: 1 for terms in by_zone.values() for flow in terms}, batch.count, batch.count)
            for zone, terms in by_zone.items() if batch.most_in_a_zone < batch.count and not failure else ():
                if zone != MISSING:
                    program.require(terms, most=batch.most_in_a_zone)
        for pool, into in zip(pools, flows, strict=True):
            self._keep_within_room(pool, into, added)
        self._cover_totals(failure, added)

    def _left_after(self, failure: NodeLoss) -> dict[int, int]:
        added = {sample: variable for sample, variable in self._added.items() if sample not in failure.samples}
        if failure.one_of is not None:
            program, before = self._program, added[failure.one_of]
            any_added, left = program.variable(0, 1, whole=True), program.variable(whole=True)
            program.require({before: 1, any_added: -max(1, self._options.room)}, most=0)
            program.require({left: 1, before: -1, any_added: 1}, 0, 0)
            added[failure.one_of] = left
        return added

    def _keep_within_room(self, pool: Pool, flows: list[tuple[Batch, int]], added: Mapping[int, int]) -> None:
        by_limit: dict[Limit, dict[int, int]] = {}
        for batch, flow in flows:
            for limit, amount in batch.size.items():
                by_limit.setdefault(limit, {})[flow] = amount
        for limit, sizes in by_limit.items():
            rooms = self._demand.free(limit)[pool.nodes]
            if not np.isfinite(rooms).all():
                continue
            largest = int(rooms.max())
            takers = int(np.count_nonzero(rooms >= min(sizes.values())))
            rows: list[tuple[Terms, float]] = [(sizes, float(rooms.sum()))]
            rows += [(shares, takers) for shares in _shares(sizes, largest)]
            for terms, room in rows:
                if pool.sample is None:
                    self._program.require(terms, most=room)
                else:
                    self._program.require({**terms, added[pool.sample]: -room}, most=0)

    def _cover_totals(self, failure: NodeLoss | None, added: Mapping[int, int]) -> None:
        """Require enough room in total, at exact pod sizes and with the pods that a failure displaces."""
        demand = self._demand
        totals = demand.displaced_from(failure.existing) if failure else Counter()
        for pod_class in demand.pod_classes:
            if pod_class.outlives_node or not failure:
                totals.update({limit: amount * pod_class.count for limit, amount in pod_class.size.items()})
        for limit, total in totals.items():
            free = demand.free(limit)
            if np.isfinite(free).all():
                there = free[: demand.dry_run.existing].sum() - free[list(failure.existing if failure else ())].sum()
                self._program.require(
                    {variable: free[sample] for sample, variable in added.items()}, least=total - there
                )

    def _limit_use(self, resource: str, share: float) -> None:
        if use := self._demand.usage.get(resource):
            spare = share * np.array(use.allocatable, dtype=np.float64) - np.array(use.requested, dtype=np.float64)
            short = self._demand.requested[resource] - spare[: self._demand.dry_run.existing].sum()
            self._program.require({variable: spare[sample] for sample, variable in self._added.items()}, least=short)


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
