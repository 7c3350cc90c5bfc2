"""Chooses a number of CPUs from a pool: compactly as whole cores, or spread over cores."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from kubefit.scheduling.plugins.koordinator.bits import bits, members
from kubefit.scheduling.plugins.koordinator.numa.cpus import FULL_PCPUS, CpuTopology

PCPU_LEVEL = "PCPULevel"
NUMA_NODE_LEVEL = "NUMANodeLevel"


class CpuPreference(NamedTuple):
    """The policies by which a pod's CPUs are chosen."""

    policy: str
    packs: bool
    """Whether the fullest zone or socket goes first, or the emptiest."""
    exclusive_policy: str = ""
    rivals: int = 0
    """The held CPUs that are marked with the same exclusive policy."""


@lru_cache(maxsize=65536)
def pick_cpus(topology: CpuTopology, pool: int, need: int, preference: CpuPreference) -> int:
    """Return `need` CPUs from the pool, which must have that many."""
    picker = _Picker(topology, pool, need, preference)
    if preference.policy == FULL_PCPUS or topology.threads == 1:
        picker.whole_cores_of_one_zone()
        picker.whole_cores_of_one_socket()
        picker.whole_cores_of_several_sockets()
    if preference.policy != FULL_PCPUS:
        picker.spread_over_one_zone()
        picker.spread_over_one_socket()
    picker.whatever_is_left()
    return picker.result


class _Picker:
    """The steps of choosing CPUs. Each stops once the need is met, and avoids `rivals` only in its first pass."""

    def __init__(self, topology: CpuTopology, pool: int, need: int, preference: CpuPreference) -> None:
        self._topology, self._pool, self._need, self._preference = topology, pool, need, preference
        self.result = 0

    def whole_cores_of_one_zone(self) -> None:
        for pool in (self._pool & ~self._rival_zones(), self._pool):
            if 0 < self._need <= self._topology.per_zone:
                lists = self._whole_core_lists(pool, "zone")
                order = sorted(lists, key=lambda z: (self._rank(len(lists[z])), self._socket_rank(lists[z], pool), z))
                self._take_from_first(lists[zone] for zone in order)

    def whole_cores_of_one_socket(self) -> None:
        if 0 < self._need <= self._topology.per_socket:
            self._take_from_first(self._socket_lists())

    def whole_cores_of_several_sockets(self) -> None:
        set_aside = []
        for cpus in sorted(self._socket_lists(), key=len, reverse=True) if self._need else ():
            if len(cpus) <= self._need:
                self._take(cpus)
            else:
                set_aside.append(cpus)
        for cpus in sorted(set_aside, key=len):
            self._take(cpus[: self._need - self._need % self._topology.threads])

    def spread_over_one_zone(self) -> None:
        for pool, strict in ((self._pool & ~self._rival_cores() & ~self._rival_zones(), True), (self._pool, False)):
            if 0 < self._need <= self._topology.per_zone:
                lists = _lists(self._topology.zones, pool)
                order = sorted(lists, key=lambda z: (self._rank(len(lists[z])), self._socket_rank(lists[z], pool), z))
                self._take_from_first(self._spread(lists[zone], one_a_core=strict) for zone in order)

    def spread_over_one_socket(self) -> None:
        for pool, strict in ((self._pool & ~self._rival_cores(), True), (self._pool, False)):
            if 0 < self._need <= self._topology.per_socket:
                lists = [
                    self._spread(cpus, one_a_core=strict) for cpus in _lists(self._topology.sockets, pool).values()
                ]
                self._take_from_first(sorted(lists, key=lambda cpus: self._rank(len(cpus))))

    def whatever_is_left(self) -> None:
        for strict in (True, False):
            if self._need:
                pool = self._pool & ~self._rival_cores() & ~self._rival_zones() if strict else self._pool
                self._take(self._spread(self._by_nearness(pool)))

    def _by_nearness(self, pool: int) -> list[int]:
        """Order the pool core by core, starting with the sockets that the result is already on."""
        topology = self._topology

        def rank(cpus: list[int]) -> tuple[int, ...]:
            cpu = topology.cpus[cpus[0]]
            chosen, in_zone = self.result & topology.sockets[cpu.socket], pool & topology.zones[cpu.zone]
            return -chosen.bit_count(), self._socket_rank(cpus, pool), self._rank(in_zone.bit_count()), len(cpus)

        return [cpu for cpus in sorted(_lists(topology.cores, pool).values(), key=rank) for cpu in cpus]

    def _whole_core_lists(self, pool: int, level: str) -> dict[int, list[int]]:
        lists: dict[int, list[int]] = {}
        for core in self._topology.whole_cores(pool):
            lists.setdefault(getattr(self._topology.first_of(core), level), []).extend(members(core))
        return lists

    def _socket_lists(self) -> list[list[int]]:
        return sorted(self._whole_core_lists(self._pool, "socket").values(), key=lambda cpus: self._rank(len(cpus)))

    def _spread(self, cpus: list[int], *, one_a_core: bool = False) -> list[int]:
        """Order the CPUs as the first of each core, then the second of each, and so on."""
        seen: Counter[int] = Counter()
        turn = {}
        for cpu in cpus:
            core = self._topology.cpus[cpu].core
            turn[cpu] = seen[core]
            seen[core] += 1
        if one_a_core:
            return [cpu for cpu in cpus if not turn[cpu]]
        return cpus if len(cpus) <= self._topology.threads else sorted(cpus, key=turn.__getitem__)

    def _rank(self, count: int) -> int:
        return count if self._preference.packs else -count

    def _socket_rank(self, cpus: Sequence[int], pool: int) -> int:
        socket = self._topology.sockets[self._topology.cpus[cpus[0]].socket]
        return self._rank((pool & socket).bit_count())

    def _rival_cores(self) -> int:
        avoids = self._preference.exclusive_policy == PCPU_LEVEL
        return self._topology.cores_touching(self._preference.rivals | self.result) if avoids else 0

    def _rival_zones(self) -> int:
        avoids = self._preference.exclusive_policy == NUMA_NODE_LEVEL
        return self._topology.zones_touching(self._preference.rivals | self.result) if avoids else 0

    def _take_from_first(self, lists: Iterable[list[int]]) -> None:
        self._take(next((cpus for cpus in lists if len(cpus) >= self._need), []))

    def _take(self, cpus: Sequence[int]) -> None:
        taken = bits(cpus[: self._need])
        self.result |= taken
        self._pool &= ~taken
        self._need -= taken.bit_count()


def _lists(sets: Mapping[int, int], pool: int) -> dict[int, list[int]]:
    return {key: members(cpus & pool) for key, cpus in sets.items() if cpus & pool}
