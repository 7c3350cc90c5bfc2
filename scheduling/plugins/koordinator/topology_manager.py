"""Merges the plugins' hints into one set of NUMA nodes for a pod."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from scheduling.errors import LimitExceeded

BEST_EFFORT = "BestEffort"
RESTRICTED = "Restricted"
SINGLE_NUMA_NODE = "SingleNUMANode"
POLICIES = (BEST_EFFORT, RESTRICTED, SINGLE_NUMA_NODE)

ANY = 0
"""The mask that confines nothing."""
HIGHEST_ZONE = 62
"""So that a mask fits a signed 64-bit column."""
MOST_ZONES = 16
"""Every subset of a node's zones is tried."""
_MOST_HINTS_TO_CROSS = 1023


class Hint(NamedTuple):
    mask: int
    preferred: bool
    score: int = 0


Hints = Mapping[str, tuple[Hint, ...]]
"""One provider's, by resource. No hints for a resource means that no mask serves it."""
_Lists = tuple[tuple[Hint, ...], ...]


class Exclusivity(NamedTuple):
    """Keeps pods that live in one zone apart from pods that span several. The default keeps nothing apart."""

    single: int = 0
    """Zones that hold a whole cpuset, and no part of a wider one."""
    shared: int = 0
    """Zones that hold part of a wider cpuset."""

    def allows(self, mask: int) -> bool:
        return not mask & (self.single if mask.bit_count() > 1 else self.shared)


def choose_mask(policy: str, zones: int, providers: Sequence[Hints], exclusivity: Exclusivity) -> int | None:
    """The zones that the pod is confined to, or None if the policy does not admit it."""
    lists = tuple(each for hints in providers for each in _lists_of(hints))
    best = None
    for hint in _preferred(lists, zones, one_zone=policy == SINGLE_NUMA_NODE):
        if exclusivity.allows(hint.mask) and (best is None or _beats(hint, best)):
            best = hint
    if best is None:
        return _least_bad(lists, zones) if policy == BEST_EFFORT else None
    return ANY if policy == SINGLE_NUMA_NODE and best.mask == zones else best.mask


def _lists_of(hints: Hints) -> list[tuple[Hint, ...]]:
    """A provider with no preference changes no combination, so it adds no list."""
    return [hints[resource] or (Hint(ANY, preferred=False),) for resource in sorted(hints)]


def _preferred(lists: _Lists, zones: int, *, one_zone: bool) -> Iterator[Hint]:
    """The preferred combinations, merged: those in which every list prefers the same mask."""
    if not lists:
        yield Hint(zones, True)
        return
    scores = [{hint.mask: hint.score for hint in each if hint.preferred} for each in lists]
    for mask in scores[0]:
        if mask & zones and (not one_zone or mask.bit_count() == 1) and all(mask in each for each in scores):
            yield Hint(mask & zones, True, 0 if mask & ~zones else max(each[mask] for each in scores))


def _beats(hint: Hint, best: Hint) -> bool:
    """Of two that are as wide, the lower mask wins whatever the scores, and so does a higher score: order matters."""
    width, best_width = hint.mask.bit_count(), best.mask.bit_count()
    return width < best_width or (width == best_width and (hint.mask < best.mask or hint.score > best.score))


@lru_cache(maxsize=4096)
def _least_bad(lists: _Lists, zones: int) -> int:
    """The narrowest intersection of one hint from each list, which is often too small for the pod.

    Upstream walks the whole product, last list fastest. What the rest of a walk does depends only on the intersection
    so far and the best so far, so each such stretch is walked once.
    """
    if max(map(len, lists), default=0) > _MOST_HINTS_TO_CROSS:
        raise LimitExceeded(f"{BEST_EFFORT} cannot be worked out for this pod on {zones.bit_count()} NUMA nodes.")

    @cache
    def walk(depth: int, merged: Hint, best: Hint) -> Hint:
        if depth == len(lists):
            return merged if _beats(merged, best) else best
        for each in narrowed(depth, merged):
            best = walk(depth + 1, each, best)
        return best

    narrowed: Callable[[int, Hint], list[Hint]] = cache(lambda depth, merged: _intersections(merged, lists[depth]))
    return walk(0, Hint(zones, False), Hint(zones, False)).mask


def _intersections(merged: Hint, hints: Sequence[Hint]) -> list[Hint]:
    """Each has the highest score among the hints that it was made from and is equal to."""
    return [
        Hint(mask, False, max(merged.score if mask == merged.mask else 0, hint.score if mask == hint.mask else 0))
        for hint in hints
        if (mask := merged.mask & (hint.mask or merged.mask))
    ]
