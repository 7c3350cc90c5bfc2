"""Looks for cheap plans by simulated annealing, on estimates alone.

The scheduler breaks ties at random, so whether a tight plan holds is partly chance. The annealing aims for the cost at
which about a third of the draws hold. Rarer luck is not sought: the cost that it gives would vary from one list of
groups to the next, and a real cluster would seldom repeat it.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random

from kubefit.simulator.emulators.prediction.plans import Mix, PlanSpace
from kubefit.simulator.emulators.prediction.search.moves import Moves
from kubefit.simulator.emulators.prediction.search.protocols import Estimator
from kubefit.simulator.emulators.prediction.search.shortlist import Shortlist

_SEED = 0
_COST_OF_A_GROUP = 0.001
"""The part of a plan's cost that each of its groups must save."""

_ROUNDS = ((4, 0.35), (2, 0.25), (1, 0.4))
"""How many chains go on in each round, and the part of the budget that they share."""
_HEAT = 0.002
"""The rise in cost, as a part of it, that a chain readily accepts at first."""
_COARSE_PODS, _MOST_HEAT = 40, 0.1
"""With few pods, neighbouring plans are far apart in cost, so the heat rises as their number nears this one."""
_MOST_PODS_TO_SWAP = 500
"""Up to this size, estimates are quick enough to try every swap of two nodes, which random moves can miss."""
_DESCENTS = 4
_SWAPS_IN_A_MOVE = 2
_ROUNDING = 1e-9
_FIRST_DRAWS, _LAST_DRAWS = 2, 5
_MOVES_IN_A_DRAW = 12
_MOVES_FOR_A_GROUP, _MOVES_FOR_A_POD = 4000, 800
"""With few groups or few pods there are few plans worth trying, and this many moves reach them all."""
_MOST_MOVES = 80_000
_STEPS_TO_FIRST_PACKING = 8

# Overload costs more than the nodes that would cure it, and spare room earns less, so the best plans have neither.
_OVER, _UNDER = 1.5, 0.5
_MOST_SPARE = 0.1
_RATES = 0.5, 50.0
_RATE_STEP = 1.005
_LUCK = 0.5
"""By how many standard deviations a plan's mean overload may be above zero."""
_NOISE_MEMORY = 100
_LARGEST_NOISE = 0.1

_CHECKS = 20
_CHANCE = 0.3
_PATIENCE = 5
"""After this many candidates, each must have a better chance than the last."""
_CHANCE_STEP = 0.08
_NEARLY = 0.01


@dataclass
class _Chain:
    plan: Mix
    rate: float = 1.0
    """What overload costs. It rises while the plan is overloaded, and falls while it is not."""


class Annealing:
    """A search for plans that the estimator expects to hold."""

    def __init__(
        self, space: PlanSpace, estimator: Estimator, shortlist: Shortlist, pods: int, tick: Callable[[], None]
    ) -> None:
        self._space, self._estimator, self._pods, self._tick = space, estimator, pods, tick
        self._random = Random(_SEED)
        self._moves = Moves(space, shortlist, self._random)
        self._draws: dict[Mix, list[float]] = {}
        """The overloads that were drawn for each plan."""
        self._costs: dict[Mix, float] = {}
        self._shortfalls: dict[Mix, float] = {}
        self._groups, self._spent = len(shortlist), 0
        self._least_work = 0
        """The least that a move counts for, which limits their number."""
        self._scale, self._heat = 0.0, _HEAT
        self._noise = 0.0
        """The standard deviation of a plan's draws, of late."""

    def run(self, start: Mix, floor: float) -> Mix:
        """Search from this plan, unless it packs at the cost of the floor already. Return where the search ends."""
        start = self._first_packing(start)
        self._scale, self._heat = self._cost(start), min(max(_HEAT, (_COARSE_PODS / self._pods) ** 3), _MOST_HEAT)
        if self._price(start) <= floor and max(self._sample(start, _CHECKS)) <= 0:
            return start
        budget, chains, done = self._estimator.budget, [_Chain(start) for _ in range(_ROUNDS[0][0])], 0.0
        moves = min(_MOVES_FOR_A_GROUP * self._groups, _MOVES_FOR_A_POD * self._pods, _MOST_MOVES)
        self._least_work = budget // moves
        for count, part in _ROUNDS:
            rate = max(chain.rate for chain in chains)
            chains = sorted(chains, key=lambda chain: self._value(chain.plan, rate, 2 * _LAST_DRAWS))[:count]
            for chain in chains:
                began, length = self._spent, budget * part / count
                while (progress := (self._spent - began) / length) < 1:
                    self._step(chain, done + part * progress)
            done += part
        if self._pods <= _MOST_PODS_TO_SWAP:
            self._descend(floor)
        return chains[0].plan

    def candidates(self, ceiling: float) -> Iterator[Mix]:
        """Yield the plans under this cost that have a fair chance, the cheapest first, for as long as each fails."""
        failed, stop = 0, self._spent + self._estimator.budget // 2
        for plan in sorted(self._near(), key=self._cost):
            chance = min(_CHANCE + _CHANCE_STEP * max(0, failed + 1 - _PATIENCE), 0.9)
            if self._spent < stop and self._price(plan) < ceiling and self._packs_in(plan, chance):
                yield plan
                failed += 1

    def long_shots(self) -> list[Mix]:
        """Return every plan that has packed in some draw or nearly, the cheapest first."""
        return sorted((plan for plan, draws in self._draws.items() if min(draws) <= _NEARLY), key=self._price)

    def _descend(self, floor: float) -> None:
        """Improve the best few plans by swaps, for as long as one gives a cheaper plan that packs."""
        stop, seen = self._spent + self._estimator.budget // 2, set[Mix]()
        plans = sorted(self._near(), key=self._cost)[:_DESCENTS][::-1]
        while plans and self._spent < stop:
            self._tick()
            plan = plans.pop()
            swaps = set(self._moves.cheaper_swaps(plan, self._price(plan) - floor + _ROUNDING)) - seen
            self._spent += len(swaps) * self._least_work // _SWAPS_IN_A_MOVE
            for other in sorted(swaps, key=lambda own: (self._cost(own), own)):
                seen.add(other)
                is_hopeful = self._spent < stop and self._shortfall(other) <= 0
                if is_hopeful and self._sample(other, 1)[0] <= 0 and self._packs_in(other, _CHANCE):
                    plans.append(other)
                    break

    def _near(self) -> Iterator[Mix]:
        for plan, draws in self._draws.items():
            if min(draws) <= 0 and sum(draws) / len(draws) <= 3 * _LUCK * self._noise:
                yield plan

    def _packs_in(self, plan: Mix, chance: float) -> bool:
        """Return whether this part of some new draws pack. The old ones would flatter a plan that they singled out."""
        packed = 0
        for drawn in range(1, _CHECKS + 1):
            packed += self._draw(plan) <= 0
            if packed >= chance * _CHECKS or packed < chance * drawn - 1.5:
                break
        return packed >= chance * _CHECKS

    def _first_packing(self, plan: Mix) -> Mix:
        """Add nodes in proportion until the pods are packed. If that does not do it, return the plan as it is."""
        space, larger = self._space, plan
        for _ in range(_STEPS_TO_FIRST_PACKING):
            overload = max(self._sample(larger, 1)[0], self._shortfall(larger))
            if overload <= 0:
                return larger
            counts = space.counts_of(larger)
            larger = space.mix_of(space.clipped(math.ceil(count * (1 + min(overload, 0.25))) for count in counts))
        return plan

    def _step(self, chain: _Chain, done: float) -> None:
        self._tick()
        self._spent += max(1, self._least_work, self._estimator.work(chain.plan) // _MOVES_IN_A_DRAW)
        if (other := self._moves.neighbour(chain.plan)) is None:
            return
        draws = round(_FIRST_DRAWS + (_LAST_DRAWS - _FIRST_DRAWS) * done * min(1.0, self._noise / 0.01))
        slack = -self._heat * (1 - done) * self._scale * math.log(1 - self._random.random())
        limit = self._value(chain.plan, chain.rate, draws) + slack
        if not self._might_beat(other, chain, limit):
            return
        # A plan is dropped as soon as its draws so far are too far off for the rest to make up for it.
        doubt = self._scale * chain.rate * self._noise
        if all(
            self._value(other, chain.rate, drawn) < limit + doubt * (drawn**-0.5 - draws**-0.5)
            for drawn in range(1, draws + 1)
        ):
            chain.plan = other
        elif self._random.random() < 0.1:  # It may have been accepted by luck.
            self._sample(chain.plan, min(len(self._draws[chain.plan]) + 1, 4 * draws))
        rate = chain.rate * _RATE_STEP if self._overload(chain.plan, 1) > 0 else chain.rate / _RATE_STEP
        chain.rate = min(max(rate, _RATES[0]), _RATES[1])

    def _might_beat(self, plan: Mix, chain: _Chain, limit: float) -> bool:
        if self._penalised(plan, chain.rate, -_MOST_SPARE) >= limit:
            return False
        shortfall = self._shortfall(plan)
        if shortfall > 0 and shortfall >= self._shortfall(chain.plan):
            return False
        return self._penalised(plan, chain.rate, shortfall) < limit

    def _value(self, plan: Mix, rate: float, draws: int) -> float:
        return self._penalised(plan, rate, self._overload(plan, draws))

    def _penalised(self, plan: Mix, rate: float, overload: float) -> float:
        weighted = _OVER * overload if overload > 0 else _UNDER * max(overload, -_MOST_SPARE)
        return self._cost(plan) + self._scale * rate * weighted

    def _overload(self, plan: Mix, draws: int) -> float:
        drawn = self._sample(plan, draws)
        return sum(drawn) / len(drawn) - _LUCK * self._noise

    def _sample(self, plan: Mix, count: int) -> list[float]:
        """Return the plan's draws, of which there are now at least `count`."""
        draws = self._draws.setdefault(plan, [])
        while len(draws) < count:
            draws.append(self._draw(plan))
            if len(draws) > 1 and abs(draws[-2]) < _LARGEST_NOISE:
                deviation = min(abs(draws[-1] - draws[-2]), _LARGEST_NOISE) * math.sqrt(math.pi) / 2
                self._noise += (deviation - self._noise) / _NOISE_MEMORY
        return draws

    def _draw(self, plan: Mix) -> float:
        self._spent += self._estimator.work(plan)
        return self._estimator.overload(plan, self._random.getrandbits(31))

    def _price(self, plan: Mix) -> float:
        return round(sum([self._space.prices[group] * count for group, count in plan]), 12)

    def _cost(self, plan: Mix) -> float:
        if (cost := self._costs.get(plan)) is None:
            self._costs[plan] = cost = self._price(plan) * (1 + _COST_OF_A_GROUP * len(plan))
        return cost

    def _shortfall(self, plan: Mix) -> float:
        if (shortfall := self._shortfalls.get(plan)) is None:
            self._shortfalls[plan] = shortfall = self._estimator.shortfall(plan)
        return shortfall
