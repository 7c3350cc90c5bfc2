"""Computes topology hints: the sets of zones that have room for a pod."""

from collections.abc import Iterable, Mapping

from kubefit.scheduling.objects.quantity import HUGEPAGES_PREFIX, MEMORY
from kubefit.scheduling.plugins.koordinator.amounts import Counts
from kubefit.scheduling.plugins.koordinator.bits import members, subsets
from kubefit.scheduling.plugins.koordinator.numa.layout import Layout
from kubefit.scheduling.plugins.koordinator.numa.terms import Terms
from kubefit.scheduling.plugins.koordinator.strategy import fullness_score
from kubefit.scheduling.plugins.koordinator.topology_manager import RESTRICTED, SINGLE_NUMA_NODE, Hint, Hints


def is_memory(resource: str) -> bool:
    return resource == MEMORY or resource.startswith(HUGEPAGES_PREFIX)


def hints_for(layout: Layout, free: Mapping[int, Counts[str]], terms: Terms, *, packs: bool) -> Hints:
    listed, charge = layout.rules.listed, terms.charge
    # Memory and hugepages come from the same zones, so a mask serves all of them or none.
    groups = [[name] for name in charge if not is_memory(name)] + [[name for name in charge if is_memory(name)]]
    fitting: list[list[tuple[int, int]]] = [[] for _ in groups]
    for mask in subsets(layout.rules.zones):
        zones = members(mask)
        if len(zones) > 1 and terms.numa_policy == SINGLE_NUMA_NODE:
            break  # The policy would throw the rest away.
        frees = [free[zone] for zone in zones]
        score = _score(_summed([layout.totals[zone] for zone in zones]), _summed(frees), terms, packs)
        for group, found in zip(groups, fitting, strict=True):
            if all(_has_room([room.get(name, 0) for room in frees], charge[name], name in listed) for name in group):
                found.append((mask, score))
    hints: dict[str, tuple[Hint, ...]] = {}
    for group, found in zip(groups, fitting, strict=True):
        narrowest = found[0][0].bit_count() if found else 0
        own = tuple([Hint(m, terms.numa_policy == RESTRICTED or m.bit_count() == narrowest, s) for m, s in found])
        hints |= {name: own for name in group if own or name in listed}
    return hints


def _has_room(frees: Iterable[int], asked: int, listed: bool) -> bool:
    """Return whether the zones have enough together. If any has none of a listed resource left, they do not."""
    return sum(frees) >= asked and (all(frees) or not listed)


def _summed(parts: list[Counts[str]]) -> Counts[str]:
    return parts[0] if len(parts) == 1 else Counts.total(parts)


def _score(total: Counts[str], free: Counts[str], terms: Terms, packs: bool) -> int:
    parts = [
        (weight, capacity, capacity - free[name] + terms.charge.get(name, 0))
        for name, weight in terms.scored
        if (capacity := total.get(name))
    ]
    return fullness_score(parts, packs=packs)
