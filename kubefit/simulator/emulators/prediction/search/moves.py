"""Makes small changes to a plan."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, combinations, combinations_with_replacement
from operator import itemgetter
from random import Random

from kubefit.simulator.emulators.prediction.plans import Mix, PlanSpace
from kubefit.simulator.emulators.prediction.search.shortlist import Shortlist

_MOST_GROUPS = 6
"""No move brings a plan more groups than this."""
# How often a move takes nodes from so many groups, and gives nodes to so many.
_KINDS = {(1, 1): 38, (1, 2): 17, (2, 1): 17, (2, 2): 8, (1, 0): 10, (0, 1): 10}
_KNOWN_GROUP = 0.45
"""The chance that nodes go to a group which the plan has already."""
_LARGEST_GROWTH = 0.05


class Moves:
    """A source of plans near a given one. Most moves take out some nodes, and spend their cost on others."""

    def __init__(self, space: PlanSpace, shortlist: Shortlist, random: Random) -> None:
        self._space, self._random = space, random
        self._groups, self._odds = list(shortlist), list(accumulate(shortlist.values()))
        self._kinds = [kind for kind, odds in _KINDS.items() for _ in range(odds)]

    def neighbour(self, plan: Mix) -> Mix | None:
        """Return another plan, or None if the move that was drawn is not allowed or changes nothing."""
        space, random = self._space, self._random
        counts, money = dict(plan), 0.0
        givers, takers = random.choice(self._kinds)
        for group, count in random.sample(plan, min(givers, len(plan))):
            spare = count - space.least[group]
            taken = min(spare, self._up_to(1.5 * spare + 0.5))
            counts[group] -= taken
            money += taken * space.prices[group]
        for part in (random.random(), 1.0)[2 - takers :]:
            group = self._taker(plan)
            if givers and (price := space.prices[group]):
                added = int(max(money, 0) * part / price + random.random())
            else:
                added = self._up_to(2 + sum(counts.values()) * _LARGEST_GROWTH)
            added = min(added, space.most[group] - counts.get(group, 0))
            counts[group] = counts.get(group, 0) + added
            money -= added * space.prices[group]
        return self._if_allowed(plan, counts)

    def cheaper_swaps(self, plan: Mix, most_saved: float) -> Iterator[Mix]:
        """Yield the plans that save up to this much by swapping up to two nodes for up to two others."""
        space, purchases = self._space, self._purchases
        spare = [group for group, count in plan for _ in range(min(2, count - space.least[group]))]
        for sold in dict.fromkeys([*combinations(spare, 1), *combinations(spare, 2)]):
            money, kept = sum(space.prices[group] for group in sold), Counter(dict(plan)) - Counter(sold)
            first, last = (bisect_left(purchases, end, key=itemgetter(0)) for end in (money - most_saved, money))
            for _, bought in purchases[first:last]:
                counts = {**kept, **{group: kept[group] + bought.count(group) for group in bought}}
                if all(counts[own] <= space.most[own] for own in bought) and (other := self._if_allowed(plan, counts)):
                    yield other

    @cached_property
    def _purchases(self) -> list[tuple[float, tuple[int, ...]]]:
        """Every choice of up to two nodes, with its price, the cheapest first."""
        choices = (own for size in range(3) for own in combinations_with_replacement(self._groups, size))
        return sorted((sum(self._space.prices[group] for group in own), own) for own in choices)

    def _if_allowed(self, plan: Mix, counts: dict[int, int]) -> Mix | None:
        space, other = self._space, tuple(sorted(entry for entry in counts.items() if entry[1]))
        is_allowed = len(other) <= max(len(plan), _MOST_GROUPS) and sum(counts.values()) <= space.room
        return other if is_allowed and other != plan and space.keeps_shared_limits(other) else None

    def _up_to(self, limit: float) -> int:
        """Draw a number under the limit, from 1 up, with each order of magnitude as likely as the next."""
        return int(limit ** self._random.random())

    def _taker(self, plan: Mix) -> int:
        if plan and self._random.random() < _KNOWN_GROUP:
            return self._random.choice(plan)[0]
        return self._random.choices(self._groups, cum_weights=self._odds)[0]
