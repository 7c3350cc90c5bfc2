"""Merges the plugins' hints into one set of NUMA nodes for a pod."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from kubefit.scheduling.errors import LimitExceeded

BEST_EFFORT = "BestEffort"
RESTRICTED = "Restricted"
SINGLE_NUMA_NODE = "SingleNUMANode"
POLICIES = (BEST_EFFORT, RESTRICTED, SINGLE_NUMA_NODE)

ANY = 0
"""The mask that allows any NUMA node."""
HIGHEST_ZONE = 62
"""The highest NUMA node number, chosen so that a mask fits a signed 64-bit integer."""
MOST_ZONES = 16
"""The limit on a node's zones, since every subset of them is tried."""
_MOST_HINTS_TO_CROSS = 1023


class Hint(NamedTuple):
    """A topology hint: a set of NUMA nodes that could serve a pod."""

    mask: int
    preferred: bool
    score: int = 0


Hints = Mapping[str, tuple[Hint, ...]]
"""One provider's hints by resource. A resource with no hints can be served by no mask."""
_Lists = tuple[tuple[Hint, ...], ...]


class Exclusivity(NamedTuple):
    """The zone use that keeps single-zone pods apart from pods that span zones. The default keeps nothing apart."""

    single: int = 0
    """Zones that hold a whole cpuset, and no part of a wider one."""
    shared: int = 0
    """Zones that hold part of a wider cpuset."""

    def allows(self, mask: int) -> bool:
        return not mask & (self.single if mask.bit_count() > 1 else self.shared)


def choose_mask(policy: str, zones: int, providers: Sequence[Hints], exclusivity: Exclusivity) -> int | None:
    """Return the zones that the pod is confined to, or None if the policy does not admit it."""
    lists = tuple(options for hints in providers for options in _lists_of(hints))
    best = None
    for hint in _preferred(lists, zones, one_zone=policy == SINGLE_NUMA_NODE):
        if exclusivity.allows(hint.mask) and (best is None or _beats(hint, best)):
            best = hint
    if best is None:
        return _least_bad(lists, zones) if policy == BEST_EFFORT else None
    return ANY if policy == SINGLE_NUMA_NODE and best.mask == zones else best.mask


def _lists_of(hints: Hints) -> list[tuple[Hint, ...]]:
    """Return a provider's hint lists. One with no preference changes no combination, so it adds none."""
    return [hints[resource] or (Hint(ANY, preferred=False),) for resource in sorted(hints)]


def _preferred(lists: _Lists, zones: int, *, one_zone: bool) -> Iterator[Hint]:
    """Yield the merged combinations in which every list prefers the same mask."""
    if not lists:
        yield Hint(zones, True)
        return
    scores = [{hint.mask: hint.score for hint in hints if hint.preferred} for hints in lists]
    for mask in scores[0]:
        if mask & zones and (not one_zone or mask.bit_count() == 1) and all(mask in by_mask for by_mask in scores):
            yield Hint(mask & zones, True, 0 if mask & ~zones else max(by_mask[mask] for by_mask in scores))


def _beats(hint: Hint, best: Hint) -> bool:
    """Return whether `hint` replaces `best`. At equal width a lower mask or a higher score wins, so order matters."""
    width, best_width = hint.mask.bit_count(), best.mask.bit_count()
    return width < best_width or (width == best_width and (hint.mask < best.mask or hint.score > best.score))


@lru_cache(maxsize=4096)
def _least_bad(lists: _Lists, zones: int) -> int:
    """Return the narrowest intersection of one hint from each list, which is often too small for the pod.

    Upstream walks the whole product, last list fastest. What the rest of a walk does depends only on the intersection
    so far and the best so far, so each such stretch is walked once.
    """
    if max(map(len, lists), default=0) > _MOST_HINTS_TO_CROSS:
        raise LimitExceeded(f"{BEST_EFFORT} cannot be worked out for this pod on {zones.bit_count()} NUMA nodes.")

    @cache
    def walk(depth: int, merged: Hint, best: Hint) -> Hint:
        if depth == len(lists):
            return merged if _beats(merged, best) else best
        for candidate in narrowed(depth, merged):
            best = walk(depth + 1, candidate, best)
        return best

    narrowed: Callable[[int, Hint], list[Hint]] = cache(lambda depth, merged: _intersections(merged, lists[depth]))
    return walk(0, Hint(zones, False), Hint(zones, False)).mask


def _intersections(merged: Hint, hints: Sequence[Hint]) -> list[Hint]:
    """Intersect `merged` with each hint. A result takes the highest score of the inputs whose mask it equals."""
    return [
        Hint(mask, False, max(merged.score if mask == merged.mask else 0, hint.score if mask == hint.mask else 0))
        for hint in hints
        if (mask := merged.mask & (hint.mask or merged.mask))
    ]
