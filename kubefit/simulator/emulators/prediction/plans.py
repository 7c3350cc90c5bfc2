"""Defines a plan, and the set of plans that a search may choose from."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import compress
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


class SharedLimit(NamedTuple):
    """A limit on several groups together, such as a NodePool's on cpu."""

    usage: Mapping[int, int]
    """By group, what one of its nodes counts against the limit. It is above zero."""
    left: int

    def left_after(self, plan: Iterable[tuple[int, int]]) -> int:
        return self.left - sum(self.usage.get(group, 0) * count for group, count in plan)


class PlanSpace:
    """The plans that may be chosen: each group's price, and its least and most counts."""

    def __init__(
        self, prices: Sequence[float], least: Counts, most: Counts, room: int, shared_limits: Sequence[SharedLimit] = ()
    ) -> None:
        self.prices, self.least, self.most, self.shared_limits = prices, least, most, shared_limits
        self.room = room
        """The most nodes that may be added in all."""
        self.exact_prices = [Decimal(repr(price)) for price in prices]
        self.groups = range(len(prices))
        self.choices = [group for group in self.groups if least[group] < most[group]]
        self._required = self.used_in(least)
        self.is_catalogue = len(self.choices) > FEW_GROUPS

    def cost(self, counts: Sequence[int]) -> float:
        """Return the plan's cost. It is summed in decimals, so that three nodes at 0.77 cost 2.31."""
        return float(sum(self.exact_prices[group] * counts[group] for group in self.used_in(counts)))

    def used_in(self, counts: Sequence[int]) -> list[int]:
        return list(compress(self.groups, counts))

    def mix_of(self, counts: Counts) -> Mix:
        return tuple((group, counts[group]) for group in self.used_in(counts))

    def counts_of(self, mix: Mix) -> Counts:
        counts = [0] * len(self.groups)
        for group, count in mix:
            counts[group] = count
        return tuple(counts)

    def rank(self, counts: Counts) -> tuple[float, int]:
        """Return a sort key that puts better plans first."""
        return self.cost(counts), sum(counts)

    def allows(self, counts: Counts) -> bool:
        plan = self.mix_of(counts)
        return (
            all(self.least[group] <= count <= self.most[group] for group, count in plan)
            and all(counts[group] for group in self._required)
            and sum(count for _, count in plan) <= self.room
            and self.keeps_shared_limits(plan)
        )

    def keeps_shared_limits(self, plan: Mix) -> bool:
        return all(limit.left_after(plan) >= 0 for limit in self.shared_limits)

    def clipped(self, counts: Iterable[int], start: Counts | None = None) -> Counts:
        """Return the nearest counts that `allows` accepts. They keep all the nodes of `start`, which it must accept."""
        start = start or self.least
        spare, result = self.room - sum(start), list(start)
        for group, (count, least, most) in enumerate(zip(counts, start, self.most, strict=True)):
            if (extra := min(count - least, most - least, spare)) > 0:
                limits = (limit for limit in self.shared_limits if group in limit.usage)
                extra = min([extra, *(own.left_after(enumerate(result)) // own.usage[group] for own in limits)])
                spare -= extra
                result[group] += extra
        return tuple(result)

    def stopped_at(self, counts: Counts) -> set[int]:
        """Return the groups of which a shared limit allows no more nodes."""
        left = ((limit, limit.left_after(self.mix_of(counts))) for limit in self.shared_limits)
        return {group for limit, rest in left for group, amount in limit.usage.items() if amount > rest}

    def limited_to(self, groups: Iterable[int]) -> Counts:
        """Return the most counts of a plan that chooses among these groups alone."""
        chosen = set(groups)
        return tuple(self.most[group] if group in chosen else self.least[group] for group in self.groups)


def changed(counts: Counts, group: int, by: int) -> Counts:
    return (*counts[:group], counts[group] + by, *counts[group + 1 :])
