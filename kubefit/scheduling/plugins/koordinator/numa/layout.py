"""Reads a node's fixed NUMA layout from its Node and its NodeResourceTopology."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, NamedTuple

import msgspec

from kubefit.scheduling.errors import InputError, did_you_mean
from kubefit.scheduling.objects.base import View
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.objects.quantity import CPU, EPHEMERAL_STORAGE, MEMORY, amount
from kubefit.scheduling.plugins.koordinator import annotations, names
from kubefit.scheduling.plugins.koordinator.amounts import Counts
from kubefit.scheduling.plugins.koordinator.annotations import Unreadable
from kubefit.scheduling.plugins.koordinator.bits import bits
from kubefit.scheduling.plugins.koordinator.numa.cpus import (
    FULL_PCPUS,
    SPREAD_BY_PCPUS,
    CpuTopology,
    parse_cpus,
    problem_in_cpus,
    problem_in_topology,
    topology_from,
)
from kubefit.scheduling.plugins.koordinator.numa.objects import NodeResourceTopology
from kubefit.scheduling.plugins.koordinator.topology_manager import BEST_EFFORT, POLICIES, RESTRICTED, SINGLE_NUMA_NODE

REPORTED_POLICIES = {BEST_EFFORT: BEST_EFFORT, RESTRICTED: RESTRICTED, "SingleNUMANodePodLevel": SINGLE_NUMA_NODE}
"""As upstream, the other names that an agent reports, such as RestrictedPodLevel, mean no policy."""

_Ratios = dict[str, Annotated[float, msgspec.Meta(le=1000)]]
_NODE_LABELS = (names.CPU_BIND_POLICY, names.NUMA_POLICY, names.NUMA_STRATEGY)


class KubeletPolicy(View, frozen=True):
    """The kubelet's CPU manager policy, as Koordinator's agent reports it."""

    policy: str = ""
    options: dict[str, str] = {}
    reserved_cpus: str = msgspec.field(default="", name="reservedCPUs")


class _KubeletPod(View, frozen=True):
    uid: str = ""
    cpuset: str = ""
    managed_by_kubelet: bool = False


class _NodeReservation(View, frozen=True):
    reserved_cpus: str = msgspec.field(default="", name="reservedCPUs")


class _SystemQos(View, frozen=True):
    cpuset: str = ""
    cpuset_exclusive: bool = True


_SETTINGS = {
    names.KUBELET_POLICY: KubeletPolicy,
    names.POD_CPU_ALLOCS: tuple[_KubeletPod, ...],
    names.NODE_RESERVATION: _NodeReservation,
    names.SYSTEM_QOS: _SystemQos,
    names.AMPLIFICATION: _Ratios,
}
_ANNOTATIONS = (names.CPU_TOPOLOGY, *_SETTINGS)


class Rules(NamedTuple):
    """The settings that decide how a node treats a request, apart from its free room. A cluster has few sets."""

    bind_policy: str
    numa_policy: str
    reported: bool
    """Whether it has a NodeResourceTopology."""
    threads: int
    """The threads per core, or 0 where the topology is not valid."""
    cores_lie_in_zones: bool
    zones: int
    listed: tuple[str, ...]
    """The resources that some zone lists, sorted."""
    cpu_ratio: float
    node_cpu_ratio: float | None
    """The cpu amplification ratio on the Node itself, or None if it cannot be read."""


@dataclass(frozen=True, eq=False)
class Layout:
    """A node's rules, CPU topology and zone totals. Nodes that are alike share one instance."""

    rules: Rules
    topology: CpuTopology
    reserved: int
    strategy: str
    totals: Mapping[int, Counts[str]]
    """The amplified totals by zone, lowest zone first."""
    binary: frozenset[tuple[int, str]]
    """The totals that are written with Ki, Mi and so on."""
    ratios: Mapping[str, float]
    kubelet: KubeletPolicy


def amplified(value: int, ratio: float) -> int:
    """Multiply by the ratio in doubles and round up, as upstream does: 3000 at 1.1 is 3301."""
    return math.ceil(value * ratio) if ratio > 1 else value


def numa_policy_from(text: str, *, object: str, field: str) -> str:
    """Return the NUMA policy, or raise for unknown text, which would crash the real scheduler."""
    if text not in ("", "None", *POLICIES):
        problem = f'"{text[:40]}" is not one of {", ".join(POLICIES)}.{did_you_mean(text, POLICIES)}'
        raise InputError(problem, object=object, field=field)
    return "" if text == "None" else text


def layout_of(node: Node, report: NodeResourceTopology | None) -> Layout:
    settings = {key: node.labels[key] for key in _NODE_LABELS if key in node.labels}
    zones, policy = {}, ""
    if report:
        settings |= {key: text for key, text in report.metadata.annotations.items() if key in _ANNOTATIONS}
        policy = next(filter(None, map(REPORTED_POLICIES.get, report.topology_policies)), "")
        zones = {
            number: tuple((entry.name, entry.allocatable.milli, entry.allocatable.binary) for entry in zone.resources)
            for zone in report.zones
            if (number := zone.id) is not None
        }
    node_ratios = node.metadata.annotations.get(names.AMPLIFICATION)
    return _layout(frozenset(settings.items()), node_ratios, report is not None, policy, tuple(sorted(zones.items())))


@lru_cache(maxsize=8192)
def _layout(
    written: frozenset[tuple[str, str]],
    node_ratio_text: str | None,
    reported: bool,
    reported_policy: str,
    zones: tuple[tuple[int, tuple[tuple[str, int, bool], ...]], ...],
) -> Layout:
    settings = dict(written)
    topology = topology_from(settings.get(names.CPU_TOPOLOGY))
    kubelet = annotations.read_or(settings.get(names.KUBELET_POLICY), KubeletPolicy, KubeletPolicy())
    read = annotations.read(node_ratio_text, _Ratios, {})
    node_ratios = {} if isinstance(read, Unreadable) else read
    absent: _Ratios = {}
    own_ratios = annotations.read_or(settings.get(names.AMPLIFICATION), _Ratios, absent)
    # Where the report has ratios of its own, its totals are amplified already.
    ratios, to_apply = (node_ratios, node_ratios) if own_ratios is absent else (own_ratios, {})
    totals = {
        zone: Counts({name: amplified(amount(name, milli), to_apply.get(name, 1)) for name, milli, _ in resources})
        for zone, resources in zones
    }
    binary = frozenset(
        (zone, name)
        for zone, resources in zones
        for name, _, was_binary in resources
        if (name in (MEMORY, EPHEMERAL_STORAGE) if to_apply.get(name, 1) > 1 else was_binary)
    )
    label = settings.get(names.NUMA_POLICY)
    rules = Rules(
        bind_policy=_bind_policy(settings.get(names.CPU_BIND_POLICY), kubelet),
        numa_policy=(label if label in POLICIES else "") if label else reported_policy,
        reported=reported,
        threads=topology.threads,
        cores_lie_in_zones=topology.cores_lie_in_zones,
        zones=bits(totals),
        listed=tuple(sorted({name for total in totals.values() for name in total})),
        cpu_ratio=ratios.get(CPU, 1),
        node_cpu_ratio=None if isinstance(read, Unreadable) else read.get(CPU, 1),
    )
    strategy = settings.get(names.NUMA_STRATEGY, "")
    return Layout(rules, topology, _reserved(settings), strategy, totals, binary, ratios, kubelet)


def _bind_policy(label: str | None, kubelet: KubeletPolicy) -> str:
    if label == "FullPCPUsOnly" or (kubelet.policy == "static" and kubelet.options.get("full-pcpus-only") == "true"):
        return FULL_PCPUS
    return SPREAD_BY_PCPUS if label == SPREAD_BY_PCPUS else ""


def _reserved(settings: Mapping[str, str]) -> int:
    reserved = 0
    for texts in _reserved_lists(settings).values():
        for text in texts:
            reserved |= parse_cpus(text) or 0
    return reserved


def _reserved_lists(settings: Mapping[str, str]) -> dict[str, list[str]]:
    """Return the lists of reserved CPUs, by the annotation that they come from."""
    kubelet = annotations.read_or(settings.get(names.KUBELET_POLICY), KubeletPolicy, KubeletPolicy())
    node = annotations.read_or(settings.get(names.NODE_RESERVATION), _NodeReservation, _NodeReservation())
    system = annotations.read_or(settings.get(names.SYSTEM_QOS), _SystemQos, _SystemQos())
    pods = annotations.read_or(settings.get(names.POD_CPU_ALLOCS), tuple[_KubeletPod, ...], ())
    return {
        names.KUBELET_POLICY: [kubelet.reserved_cpus],
        names.NODE_RESERVATION: [node.reserved_cpus],
        names.SYSTEM_QOS: [system.cpuset] if system.cpuset_exclusive else [],
        names.POD_CPU_ALLOCS: [pod.cpuset for pod in pods if pod.managed_by_kubelet and pod.uid],
    }


def unreadable_in_report(report: NodeResourceTopology) -> str | None:
    written = report.metadata.annotations
    lists = _reserved_lists(written)
    problems = [(names.CPU_TOPOLOGY, problem_in_topology(written.get(names.CPU_TOPOLOGY)))] + [
        (key, annotations.problem_in(written[key], view) or problem_in_cpus(*lists.get(key, ())))
        for key, view in _SETTINGS.items()
        if key in written
    ]
    return annotations.warning(problems, "As in Koordinator, what cannot be read counts as absent.")


def unreadable_in_node(node: Node) -> str | None:
    problem = annotations.problem_in(node.metadata.annotations.get(names.AMPLIFICATION), _Ratios)
    return annotations.warning([(names.AMPLIFICATION, problem)], "Koordinator keeps pods off such a node.")
