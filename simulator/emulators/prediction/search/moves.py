"""Makes small random changes to a plan."""

from itertools import accumulate
from random import Random

from simulator.emulators.prediction.plans import Mix, PlanSpace
from simulator.emulators.prediction.search.shortlist import Shortlist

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
        other = tuple(sorted(entry for entry in counts.items() if entry[1]))
        is_allowed = len(other) <= max(len(plan), _MOST_GROUPS) and sum(counts.values()) <= space.room
        return other if is_allowed and other != plan and space.keeps_shared_limits(other) else None

    def _up_to(self, limit: float) -> int:
        """Draw a number under the limit, from 1 up, with each order of magnitude as likely as the next."""
        return int(limit ** self._random.random())

    def _taker(self, plan: Mix) -> int:
        if plan and self._random.random() < _KNOWN_GROUP:
            return self._random.choice(plan)[0]
        return self._random.choices(self._groups, cum_weights=self._odds)[0]
