"""Defines a plan, and the set of plans that a search may choose from."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import compress
from operator import le
from typing import NamedTuple

Counts = tuple[int, ...]
"""A plan: the nodes to add of each group, in the request's order."""

Mix = tuple[tuple[int, int], ...]
"""A plan by the groups that it uses, in their order, each with its count."""

FEW_GROUPS = 12
"""With more groups than this to choose from, they are a catalogue, and not every one can be tried."""


class Floor(NamedTuple):
    """A lower bound on the cost or the number of nodes, with the best counts that the solver found."""

    value: float
    """The bound, which is infinite if no counts are enough."""
    counts: Counts | None


class PlanSpace:
    """The plans that may be chosen: each group's price, and its least and most counts."""

    def __init__(self, prices: Sequence[float], least: Counts, most: Counts, room: int) -> None:
        self.prices, self.least, self.most = prices, least, most
        self.room = room
        """The most nodes that may be added in all."""
        self.exact_prices = [Decimal(repr(price)) for price in prices]
        self.groups = range(len(prices))
        self.choices = [group for group in self.groups if least[group] < most[group]]
        self.is_catalogue = len(self.choices) > FEW_GROUPS

    def cost(self, counts: Sequence[int]) -> float:
        """Return the plan's cost. It is summed in decimals, so that three nodes at 0.77 cost 2.31."""
        return float(sum(self.exact_prices[group] * counts[group] for group in self.used_in(counts)))

    def used_in(self, counts: Sequence[int]) -> list[int]:
        return list(compress(self.groups, counts))

    def mix_of(self, counts: Counts) -> Mix:
        return tuple((group, counts[group]) for group in self.used_in(counts))

    def counts_of(self, mix: Mix) -> Counts:
        given = dict(mix)
        return tuple(given.get(group, 0) for group in self.groups)

    def rank(self, counts: Counts) -> tuple[float, int]:
        """Return a sort key that puts better plans first."""
        return self.cost(counts), sum(counts)

    def allows(self, counts: Counts) -> bool:
        return sum(counts) <= self.room and all(map(le, self.least, counts)) and all(map(le, counts, self.most))

    def clipped(self, counts: Iterable[int]) -> Counts:
        """Return the nearest counts that `allows` accepts."""
        spare, result = self.room - sum(self.least), []
        for count, least, most in zip(counts, self.least, self.most, strict=True):
            extra = max(0, min(count - least, most - least, spare))
            spare -= extra
            result.append(least + extra)
        return tuple(result)

    def limited_to(self, groups: Iterable[int]) -> Counts:
        """Return the most counts of a plan that chooses among these groups alone."""
        chosen = set(groups)
        return tuple(self.most[group] if group in chosen else self.least[group] for group in self.groups)


def changed(counts: Counts, group: int, by: int) -> Counts:
    return (*counts[:group], counts[group] + by, *counts[group + 1 :])
