"""Computes whether one node admits one pod, the CPUs and zone shares that the pod gets, and the node's score."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kubefit.scheduling.framework import Cause, Rejection
from kubefit.scheduling.objects.quantity import CPU
from kubefit.scheduling.plugins.koordinator.amounts import Counts
from kubefit.scheduling.plugins.koordinator.bits import members
from kubefit.scheduling.plugins.koordinator.deviceshare.node_allocator import NodeDeviceAllocator
from kubefit.scheduling.plugins.koordinator.numa.cpus import FULL_PCPUS, keeps_policy
from kubefit.scheduling.plugins.koordinator.numa.hints import hints_for
from kubefit.scheduling.plugins.koordinator.numa.layout import amplified
from kubefit.scheduling.plugins.koordinator.numa.picking import CpuPreference, pick_cpus
from kubefit.scheduling.plugins.koordinator.numa.request import NumaRequest
from kubefit.scheduling.plugins.koordinator.numa.shares import Share, divide
from kubefit.scheduling.plugins.koordinator.numa.state import ByZone, NumaState
from kubefit.scheduling.plugins.koordinator.numa.terms import INVALID_TOPOLOGY, terms_for
from kubefit.scheduling.plugins.koordinator.strategy import MOST_ALLOCATED, fullness_score
from kubefit.scheduling.plugins.koordinator.topology_manager import ANY, Exclusivity, Hints, choose_mask

MISALIGNED = Rejection.curable(
    "node(s) NUMA Topology affinity error",
    Cause(
        "does not fit within the NUMA nodes that the topology policy allows",
        "The topology policy needs each pod's CPUs, memory and devices on the same NUMA nodes, and none have room for "
        "all of them together, whatever the node has free in total.",
    ),
)
_TOO_FEW_CPUS = Rejection.curable(
    "not enough cpus available to satisfy request",
    Cause("is short of CPUs to pin", "Too few CPUs that suit its bind policy are neither reserved nor pinned already."),
)
_AMPLIFIED_CPU = Rejection.curable(
    "Insufficient amplified cpu",
    Cause("is short of amplified cpu", "On a node whose cpu is amplified, each pinned CPU counts at that ratio."),
)


RoomOf = Callable[[str], tuple[int, int]]
"""A function that returns the node's allocatable and requested amounts of a resource."""


class NumaAllocation(NamedTuple):
    """The cpuset and the zone shares that a pod gets."""

    cpus: int
    shares: tuple[Share, ...]


class Fitting:
    """How one request fits any node in one state. `back` is always the CPUs that the pod's reservation gives back."""

    def __init__(self, state: NumaState, request: NumaRequest) -> None:
        self.state, self._request, self._layout = state, request, state.layout
        self.terms = terms = terms_for(request, state.layout.rules)
        self._narrowed_for = terms.policy if terms.hard else ""
        self._admitted: dict[tuple[NodeDeviceAllocator | None, bool], int | Rejection] = {}
        self._placements: dict[tuple[int, int], NumaAllocation | Rejection] = {}

    def admit(self, room_of: RoomOf, allocator: NodeDeviceAllocator | None, devices_first: bool) -> int | Rejection:
        """Run the filter, and return the pod's NUMA mask or the rejection."""
        terms = self.terms
        if refusal := terms.early_refusal or self._amplified_shortage(room_of) or terms.late_refusal:
            return refusal
        if not terms.numa_policy:
            # As upstream, a policy that is only preferred is not checked until Reserve, where it is too late.
            found = self.place(ANY) if terms.bind and terms.hard else None
            return found if isinstance(found, Rejection) else ANY
        if (allocator, devices_first) not in self._admitted:
            self._admitted[allocator, devices_first] = self._align(allocator, devices_first)
        return self._admitted[allocator, devices_first]

    def place(self, mask: int, back: int = 0) -> NumaAllocation | Rejection:
        if (mask, back) not in self._placements:
            self._placements[mask, back] = self._place(mask, back)
        return self._placements[mask, back]

    def score(self, room_of: RoomOf, mask: int, back: int) -> int:
        terms, rules = self.terms, self._layout.rules
        if rules.node_cpu_ratio is None:
            return 0
        room = {name: room_of(name) for name, _ in terms.scored}
        pinned_cpu = None
        if terms.numa_policy:
            placement = self.place(mask, back)
            if isinstance(placement, Rejection):
                return 0
            if zones := {share.zone for share in placement.shares}:
                total, by_zone = Counts.total(self._layout.totals[zone] for zone in zones), self.state.used(back)
                used = Counts.total(by_zone[zone] for zone in zones)
                room = {name: (total.get(name, 0), used.get(name, 0)) for name in room}
            if placement.cpus:
                # As upstream: all the node's pinned CPUs, and no other pod's cpu, against the chosen zones' capacity.
                pinned_cpu = amplified(1000 * self.state.held(back & ~placement.cpus).bit_count(), rules.cpu_ratio)
        elif self._request.cpu and rules.cpu_ratio > 1:
            if rules.reported and not rules.threads:
                return 0
            pinned = 1000 * self.state.held(back).bit_count()
            pinned_cpu = room_of(CPU)[1] + amplified(pinned, rules.cpu_ratio) - pinned
        if pinned_cpu is not None and CPU in room:
            room[CPU] = room[CPU][0], pinned_cpu
        parts = [(weight, room[name][0], room[name][1] + terms.charge.get(name, 0)) for name, weight in terms.scored]
        return fullness_score(parts, packs=self._request.args.scoring_strategy.packs)

    def _amplified_shortage(self, room_of: RoomOf) -> Rejection | None:
        ratio, asked = self._layout.rules.node_cpu_ratio or 1, self._request.cpu
        if not asked or ratio <= 1:
            return None
        allocatable, used = room_of(CPU)
        pinned = 1000 * self.state.once.bit_count()
        if used >= pinned:
            used += amplified(pinned, ratio) - pinned
        return _AMPLIFIED_CPU if (amplified(asked, ratio) if self.terms.bind else asked) > allocatable - used else None

    def _align(self, allocator: NodeDeviceAllocator | None, devices_first: bool) -> int | Rejection:
        """Do as the topology manager does: merge both plugins' hints, then have each allocate under the result."""
        order = -1 if devices_first else 1
        providers = [self._hints(), allocator.hints if allocator else {}][::order]
        exclusivity = self.state.exclusivity if self._request.keeps_apart else Exclusivity()
        mask = choose_mask(self.terms.numa_policy, self._layout.rules.zones, providers, exclusivity)
        if mask is None:
            return MISALIGNED
        results = [self.place(mask), allocator.rejection(mask) if allocator else None][::order]
        return next((result for result in results if isinstance(result, Rejection)), mask)

    def _hints(self) -> Hints:
        if self.terms.hard and not self._layout.rules.threads:
            return {}
        return hints_for(self._layout, self._free(0), self.terms, packs=self._request.args.numa_scoring_strategy.packs)

    def _free(self, back: int) -> ByZone:
        """Return what is free by zone. A required policy caps cpu at the CPUs it can use, unamplified as upstream."""
        free = self.state.free(back)
        if self.terms.hard:
            pool, cpus_in = self.state.pool(self._narrowed_for, back), self._layout.topology.zones
            for zone, amounts in free.items():
                if CPU in amounts:
                    amounts[CPU] = min(amounts[CPU], 1000 * (pool & cpus_in.get(zone, 0)).bit_count())
        return free

    def _place(self, mask: int, back: int) -> NumaAllocation | Rejection:
        terms, threads = self.terms, self._layout.rules.threads
        if not threads and (terms.bind or (terms.hard and mask)):
            return INVALID_TOPOLOGY
        step = 1000 * (threads if self._narrowed_for == FULL_PCPUS else 1) if terms.bind else 1
        shares = divide(self._request.amounts, members(mask), self._free(back), step) if mask else ()
        if isinstance(shares, Rejection):
            return shares
        cpus = self._cpuset(shares, back) if terms.bind else 0
        return cpus if isinstance(cpus, Rejection) else NumaAllocation(cpus, shares)

    def _cpuset(self, shares: Sequence[Share], back: int) -> int | Rejection:
        terms, topology = self.terms, self._layout.topology
        pool = self.state.pool(self._narrowed_for, back)
        parts = [(pool & topology.zones.get(s.zone, 0), s.amount // 1000) for s in shares if s.resource == CPU]
        cpus = sum(self._pick(part, need, back) for part, need in (parts if shares else [(pool, terms.need)]))
        if cpus.bit_count() != terms.need:
            return _TOO_FEW_CPUS
        if terms.hard and not keeps_policy(topology, cpus, terms.policy):
            reason = f"insufficient CPUs to satisfy required cpu bind policy {terms.policy}"
            return Rejection.curable(reason, _TOO_FEW_CPUS.cause)
        return cpus

    def _pick(self, pool: int, need: int, back: int) -> int:
        """Pick up to `need` CPUs, taking the reservation's first."""
        strategy, exclusive = self._layout.strategy, self._request.exclusive_policy
        packs = strategy == MOST_ALLOCATED if strategy else self._request.args.numa_scoring_strategy.packs
        preference = CpuPreference(self.terms.policy, packs, exclusive, self.state.rivals(exclusive, back))
        cpus = 0
        for part in (pool & back, pool & ~back):
            if count := min(need - cpus.bit_count(), part.bit_count()):
                cpus |= pick_cpus(self._layout.topology, part, count, preference)
        return cpus
