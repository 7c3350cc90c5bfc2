"""Computes the common cases of `Fitting` for all nodes at once: no NUMA policy, or a pod that one zone can hold.

Pods of varied sizes leave every node in a state of its own, and then no verdict can be remembered for another. What
these cases leave open goes to `Fitting`, which is the rule itself. A test holds the two to the same answers.
"""

from typing import NamedTuple

import numpy as np

from kubefit.scheduling.arrays import Ints, Mask
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.objects.quantity import CPU
from kubefit.scheduling.plugins.koordinator.bits import bits, members
from kubefit.scheduling.plugins.koordinator.deviceshare.cycle_state import DeviceShareState
from kubefit.scheduling.plugins.koordinator.deviceshare.node_allocator import NodeDeviceAllocator
from kubefit.scheduling.plugins.koordinator.numa.hints import is_memory
from kubefit.scheduling.plugins.koordinator.numa.layout import Rules, amplified
from kubefit.scheduling.plugins.koordinator.numa.request import NumaRequest
from kubefit.scheduling.plugins.koordinator.numa.state import NumaState, NumaStates
from kubefit.scheduling.plugins.koordinator.numa.terms import Terms, terms_for
from kubefit.scheduling.plugins.koordinator.strategy import fullness_scores
from kubefit.scheduling.plugins.koordinator.topology_manager import BEST_EFFORT, RESTRICTED

_LARGEST = 2**55
"""Amounts up to this can be added, and scaled by 100, in 64 bits."""


class _Facts(NamedTuple):
    """Arrays over the nodes that have the same rules. The per-zone arrays have a row for each zone."""

    odd: Ints
    """Non-zero for a node whose state these cases do not cover."""
    pinned: Ints
    shared_zones: Ints
    pool: Ints
    pool_by_zone: Ints
    total: dict[str, Ints]
    used: dict[str, Ints]

    @staticmethod
    def row(state: NumaState, narrowed_for: str) -> list[int]:
        layout, pool, used = state.layout, state.pool(narrowed_for), state.used()
        listed = layout.rules.listed
        amounts = [
            zone.get(name, 0) for name in listed for by_zone in (layout.totals, used) for zone in by_zone.values()
        ]
        if max(amounts, default=0) > _LARGEST or any(name not in listed for _, name in state.charges):
            return [1] + [0] * (3 + len(used) + len(amounts))
        by_zone = [(pool & layout.topology.zones.get(zone, 0)).bit_count() for zone in used]
        return [0, 1000 * state.once.bit_count(), state.exclusivity.shared, pool.bit_count(), *by_zone, *amounts]

    @classmethod
    def of(cls, cluster: Cluster, rules: Rules, narrowed_for: str, nodes: Ints) -> "_Facts":
        states, zones, blocks = cluster.ledger(NumaStates), rules.zones.bit_count(), 1 + 2 * len(rules.listed)

        def row_of(node: int) -> list[int]:
            return cls.row(states.at(cluster, node), narrowed_for)

        table = states.table(cluster, (rules, narrowed_for), row_of, 4 + zones * blocks, nodes).T.copy()
        by_zone = table[4:].reshape(blocks, zones, len(nodes))
        total, used = (dict(zip(rules.listed, by_zone[first::2], strict=True)) for first in (1, 2))
        return cls(table[0], table[1], table[2], table[3], by_zone[0], total, used)


def _hint_summary(allocator: NodeDeviceAllocator) -> tuple[int, bool, bool, bool]:
    """Return the single zones that fit, and whether there is a preferred wider hint, any hint, and a hint list."""
    if allocator.unchecked:
        return -1, True, True, True
    hints = next(iter(allocator.hints.values()), ())
    singles = bits(hint.mask.bit_length() - 1 for hint in hints if hint.mask.bit_count() == 1)
    wider = any(hint.preferred and hint.mask.bit_count() > 1 for hint in hints)
    return singles, wider, bool(hints), bool(allocator.hints)


class VectorizedNumaFit:
    """The NUMA rejections, masks and scores of one request on all nodes that the common cases cover."""

    def __init__(self, real: Cluster, seen: Cluster, request: NumaRequest, devices_state: DeviceShareState) -> None:
        """`seen` lacks the reserve pods that the pod matches, so the results do not hold for their nodes."""
        self._real, self._seen, self._request, self._devices_state = real, seen, request, devices_state
        self.open: Mask = real.nodes.nowhere()
        """The nodes that the common cases leave undecided."""
        self.rejected: Mask = real.nodes.nowhere()
        self.misaligned: Mask = real.nodes.nowhere()
        """Rejected nodes that the topology manager is known to have refused."""
        self.masks: Ints = np.zeros(len(real.nodes), dtype=np.int64)
        self.scores: Ints = np.zeros(len(real.nodes), dtype=np.int64)
        for rules, nodes in real.ledger(NumaStates).by_rules.items():
            terms = terms_for(request, rules)
            if terms.early_refusal or terms.late_refusal:
                self.rejected[nodes] = True
            elif _is_common(terms, rules):
                self._fit_nodes(rules, terms, nodes)
            else:
                self.open[nodes] = True

    def _fit_nodes(self, rules: Rules, terms: Terms, nodes: Ints) -> None:
        facts = _Facts.of(self._real, rules, terms.policy if terms.hard else "", nodes)
        if terms.numa_policy:
            self._in_one_zone(rules, terms, facts, nodes)
        else:
            self._anywhere(rules, terms, facts, nodes)
        ratio, asked = rules.node_cpu_ratio or 1, self._request.cpu
        if asked and ratio > 1:
            used = self._seen.requested_of(CPU)[nodes]
            used = used + (used >= facts.pinned) * (_amplified(facts.pinned, ratio) - facts.pinned)
            room = self._seen.allocatable_of(CPU)[nodes] - used
            short = nodes[(amplified(asked, ratio) if terms.bind else asked) > room]
            self.rejected[short], self.misaligned[short], self.open[short] = True, False, False
        self.open[nodes[facts.odd != 0]] = True

    def _anywhere(self, rules: Rules, terms: Terms, facts: _Facts, nodes: Ints) -> None:
        if terms.bind and terms.hard:
            self.rejected[nodes] = facts.pool < terms.need
        parts = []
        for name, weight in terms.scored:
            used = self._seen.requested_of(name)[nodes] + terms.charge.get(name, 0)
            if name == CPU and self._request.cpu and rules.cpu_ratio > 1:
                used += _amplified(facts.pinned, rules.cpu_ratio) - facts.pinned
            parts.append((weight, self._seen.allocatable_of(name)[nodes], used))
        self.scores[nodes] = fullness_scores(parts, len(nodes), packs=self._request.args.scoring_strategy.packs)

    def _in_one_zone(self, rules: Rules, terms: Terms, facts: _Facts, nodes: Ints) -> None:
        """Choose one zone per node. A zone that every plugin can use beats all wider masks, and the first best wins."""
        zone_bits = np.array([[1 << zone] for zone in members(rules.zones)], dtype=np.int64)
        free = {name: np.maximum(0, total - facts.used[name]) for name, total in facts.total.items()}
        if terms.hard and CPU in free:
            free[CPU] = np.minimum(free[CPU], 1000 * facts.pool_by_zone)
        singles, wider, hinted, listing = self._hint_summaries(nodes)
        usable = singles & zone_bits != 0
        for name in free.keys() & terms.charge.keys():
            usable &= free[name] >= max(1, terms.charge[name])
        if self._request.keeps_apart:
            usable &= facts.shared_zones & zone_bits == 0
        scored = [(name, weight, terms.charge.get(name, 0)) for name, weight in terms.scored if name in free]
        parts = [(weight, facts.total[name], facts.total[name] - free[name] + asked) for name, weight, asked in scored]
        hint_scores = fullness_scores(parts, usable.shape, packs=self._request.args.numa_scoring_strategy.packs)
        chosen = np.where(usable, hint_scores, -1).argmax(axis=0), np.arange(len(nodes))
        found = usable[chosen]

        policy = terms.numa_policy
        if policy in (BEST_EFFORT, RESTRICTED):  # Several zones may serve where one does not.
            self.open[nodes] = ~found & ((hinted if policy == BEST_EFFORT else wider) != 0)
        self.rejected[nodes] = ~found | (facts.pool_by_zone[chosen] < terms.need * terms.bind)
        self.misaligned[nodes] = ~found & (listing != 0) & (policy != BEST_EFFORT)
        self.masks[nodes] = zone_bits[chosen[0], 0]

        used = {name: facts.used[name][chosen] for name, _, _ in scored}
        if terms.bind:
            used[CPU] = _amplified(facts.pinned, rules.cpu_ratio)
        parts = [(weight, facts.total[name][chosen], used[name] + asked) for name, weight, asked in scored]
        self.scores[nodes] = fullness_scores(parts, len(nodes), packs=self._request.args.scoring_strategy.packs)

    def _hint_summaries(self, nodes: Ints) -> Ints:
        if self._devices_state.idle:
            return np.full((4, len(nodes)), -1, dtype=np.int64)
        return self._devices_state.table(_hint_summary, _hint_summary, 4, nodes).T


def _is_common(terms: Terms, rules: Rules) -> bool:
    charge, listed = terms.charge, rules.listed
    if max(charge.values()) > _LARGEST or rules.node_cpu_ratio is None or not rules.cores_lie_in_zones:
        return False
    if not terms.numa_policy:
        return bool(rules.threads or not rules.reported or rules.cpu_ratio <= 1)
    return (
        rules.zones.bit_count() > 1
        and bool(rules.threads or not terms.hard)
        and any(charge.get(name) for name in listed)
        and all(name in listed for name in charge if is_memory(name) or (name == CPU and terms.bind))
    )


def _amplified(values: Ints, ratio: float) -> Ints:
    return np.ceil(values * ratio).astype(np.int64) if ratio > 1 else values
