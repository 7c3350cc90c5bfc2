"""Parses CPU lists, and describes how a node's logical CPUs sit in cores, zones and sockets."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated, NamedTuple

import msgspec

from kubefit.scheduling.objects.base import Count, View
from kubefit.scheduling.plugins.koordinator import annotations
from kubefit.scheduling.plugins.koordinator.bits import lowest_member, members
from kubefit.scheduling.plugins.koordinator.topology_manager import HIGHEST_ZONE

FULL_PCPUS = "FullPCPUs"
SPREAD_BY_PCPUS = "SpreadByPCPUs"

_HIGHEST_CPU = 4096
_RANGE = re.compile(r"([0-9]{1,4})(?:-([0-9]{1,4}))?")


def parse_cpus(text: str) -> int | None:
    """Return the bit set for a list such as ``0-3,8``, or None if the text is not one."""
    cpus = 0
    for part in text.split(",") if text else ():
        match = _RANGE.fullmatch(part)
        if not match or int(match[2] or 0) > _HIGHEST_CPU:
            return None
        first, last = int(match[1]), int(match[2] or match[1])
        cpus |= max(0, (2 << last) - (1 << first))
    return cpus


def problem_in_cpus(*texts: str) -> str | None:
    return next((f'"{text[:40]}" is not a CPU list such as 0-3,8' for text in texts if parse_cpus(text) is None), None)


def format_cpus(cpus: int) -> str:
    firsts, lasts = members(cpus & ~(cpus << 1)), members(cpus & ~(cpus >> 1))
    return ",".join(str(a) if a == b else f"{a}-{b}" for a, b in zip(firsts, lasts, strict=True))


class _Detail(View, frozen=True):
    id: Annotated[int, msgspec.Meta(ge=0, le=_HIGHEST_CPU)] = 0
    core: Count = 0
    socket: Count = 0
    node: Annotated[int, msgspec.Meta(ge=0, le=HIGHEST_ZONE)] = 0


class _Reported(View, frozen=True):
    detail: tuple[_Detail, ...] = ()


class Cpu(NamedTuple):
    """The core, zone and socket of one logical CPU."""

    core: int
    """A core number that is unique across the node's sockets."""
    zone: int
    socket: int


class CpuTopology:
    """A node's logical CPUs, grouped by core, zone and socket. It is valid if it has at least one."""

    def __init__(self, cpus: dict[int, Cpu]) -> None:
        self.cpus = cpus
        self.cores = _sets((cpu.core, number) for number, cpu in cpus.items())
        self.zones = _sets((cpu.zone, number) for number, cpu in cpus.items())
        self.sockets = _sets((cpu.socket, number) for number, cpu in cpus.items())
        self.everything = sum(self.sockets.values())
        self.zone_count = len({(cpu.socket, cpu.zone) for cpu in cpus.values()})
        self.threads = len(cpus) // max(1, len(self.cores))
        self.per_zone = len(cpus) // max(1, self.zone_count)
        self.per_socket = len(cpus) // max(1, len(self.sockets))
        self.cores_lie_in_zones = len({(cpu.core, cpu.zone) for cpu in cpus.values()}) == len(self.cores)

    def first_of(self, cpus: int) -> Cpu:
        return self.cpus[lowest_member(cpus)]

    def whole_cores(self, pool: int) -> list[int]:
        """Return the cores that have all their threads in the pool, in core order."""
        return [part for core in self.cores.values() if (part := core & pool) and part.bit_count() == self.threads]

    def cores_touching(self, cpus: int) -> int:
        return sum(core for core in self.cores.values() if core & cpus) if cpus else 0

    def zones_touching(self, cpus: int) -> int:
        return sum(zone for zone in self.zones.values() if zone & cpus)


@lru_cache(maxsize=256)
def topology_from(text: str | None) -> CpuTopology:
    detail = annotations.read_or(text, _Reported, _Reported()).detail
    return CpuTopology({cpu.id: Cpu(cpu.socket << 16 | cpu.core, cpu.node, cpu.socket) for cpu in detail})


@lru_cache(maxsize=256)
def problem_in_topology(text: str | None) -> str | None:
    return annotations.problem_in(text, _Reported)


@lru_cache(maxsize=65536)
def narrowed(topology: CpuTopology, pool: int, policy: str) -> int:
    """Return the CPUs that a required policy can use: whole cores, or one CPU per core even if its sibling is held."""
    if policy == FULL_PCPUS:
        return sum(topology.whole_cores(pool))
    return sum(part & -part for core in topology.cores.values() if (part := core & pool))


def keeps_policy(topology: CpuTopology, cpus: int, policy: str) -> bool:
    cores = len({topology.cpus[cpu].core for cpu in members(cpus)})
    return cpus.bit_count() == cores * (topology.threads if policy == FULL_PCPUS else 1)


def _sets(pairs: Iterable[tuple[int, int]]) -> dict[int, int]:
    """Group (key, CPU) pairs into bit sets, lowest key first."""
    sets: dict[int, int] = {}
    for key, cpu in sorted(pairs):
        sets[key] = sets.get(key, 0) | 1 << cpu
    return sets
