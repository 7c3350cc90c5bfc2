"""Helpers for sets of CPUs and of NUMA nodes, which are integers with bit n set for member n."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import combinations


def bits(members: Iterable[int]) -> int:
    mask = 0
    for member in members:
        mask |= 1 << member
    return mask


def members(mask: int) -> list[int]:
    """Return the members in ascending order."""
    found = []
    while mask:
        lowest = mask & -mask
        found.append(lowest.bit_length() - 1)
        mask ^= lowest
    return found


def lowest_member(mask: int) -> int:
    return (mask & -mask).bit_length() - 1


@lru_cache(maxsize=64)
def subsets(mask: int) -> tuple[int, ...]:
    """Return all non-empty subsets, by size and then in lexicographic order."""
    ids = members(mask)
    return tuple(bits(chosen) for size in range(1, len(ids) + 1) for chosen in combinations(ids, size))
