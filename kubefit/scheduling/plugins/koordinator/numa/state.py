"""Tracks what a node's pods hold of its CPUs and zones."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec
import numpy as np

from kubefit.scheduling.arrays import Ints
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.objects.base import Count, View
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import CPU, ResourceList, amounts
from kubefit.scheduling.plugins.koordinator import annotations, names
from kubefit.scheduling.plugins.koordinator.amounts import Counts
from kubefit.scheduling.plugins.koordinator.annotations import Unreadable
from kubefit.scheduling.plugins.koordinator.bits import bits
from kubefit.scheduling.plugins.koordinator.by_node import TabulatedStates
from kubefit.scheduling.plugins.koordinator.numa.cpus import narrowed, parse_cpus, problem_in_cpus
from kubefit.scheduling.plugins.koordinator.numa.layout import Layout, Rules, amplified, layout_of
from kubefit.scheduling.plugins.koordinator.numa.objects import NodeResourceTopology
from kubefit.scheduling.plugins.koordinator.numa.picking import NUMA_NODE_LEVEL, PCPU_LEVEL
from kubefit.scheduling.plugins.koordinator.numa.request import ResourceSpec
from kubefit.scheduling.plugins.koordinator.topology_manager import Exclusivity

ByZone = dict[int, Counts[str]]


class ZoneShare(View, frozen=True, omit_defaults=False):
    """An entry of `numaNodeResources` in the `resource-status` annotation."""

    node: Count = 0
    resources: ResourceList = {}


class ResourceStatus(View, frozen=True):
    """A pod's `resource-status` annotation, with the cpuset and zone shares that it was given."""

    cpuset: str = ""
    zones: tuple[ZoneShare, ...] = msgspec.field(default=(), name="numaNodeResources")


class Holding(NamedTuple):
    """The CPUs and zone shares that one bound pod holds."""

    cpus: int
    exclusive_policy: str
    written: tuple[ZoneShare, ...]
    charges: Counts[tuple[int, str]]
    """The amounts by zone and resource. Every zone with an entry has cpu, if only 0."""


def holding_of(pod: Pod) -> Holding | None:
    """Return what the pod's annotation says it holds, whatever its class, or None if any part is unreadable."""
    text = pod.annotations.get(names.RESOURCE_STATUS)
    return _holding(text, pod.annotations.get(names.RESOURCE_SPEC)) if text else None


@lru_cache(maxsize=16384)
def _holding(status_text: str, spec_text: str | None) -> Holding | None:
    status = annotations.read_or(status_text, ResourceStatus, ResourceStatus())
    spec = annotations.read(spec_text, ResourceSpec, ResourceSpec())
    cpus = parse_cpus(status.cpuset)
    if cpus is None or isinstance(spec, Unreadable) or not (cpus or status.zones):
        return None
    charges = Counts.total(
        {(share.node, name): count for name, count in ({CPU: 0} | amounts(share.resources)).items()}
        for share in status.zones
    )
    return Holding(cpus, spec.exclusive, status.zones, charges)


def unreadable_holding(pod: Pod) -> str | None:
    text = pod.annotations.get(names.RESOURCE_STATUS)
    if not text or holding_of(pod):
        return None
    status = annotations.read(text, ResourceStatus, ResourceStatus())
    problems = [
        (names.RESOURCE_STATUS, status.problem if isinstance(status, Unreadable) else problem_in_cpus(status.cpuset)),
        (names.RESOURCE_SPEC, annotations.problem_in(pod.annotations.get(names.RESOURCE_SPEC), ResourceSpec)),
    ]
    return annotations.warning(problems, "Koordinator would hand its CPUs out again.")


def holders_among(pods: Sequence[Pod]) -> list[tuple[Pod, Holding]]:
    """Return the pods with holdings, reservations first, since the last holder of a CPU sets its exclusive policy."""
    return [(pod, held) for pod in sorted(pods, key=lambda pod: not pod.placeholder) if (held := holding_of(pod))]


class NumaState(NamedTuple):
    """What is held on one node. `back` is always the CPUs that a reservation gives back, which each lose one holder."""

    layout: Layout
    once: int = 0
    """The CPUs that have a holder."""
    twice: int = 0
    """The CPUs that have more than one holder, as a reservation's do when its pods use them."""
    core_rivals: int = 0
    """The CPUs that are held with the exclusive policy PCPULevel."""
    zone_rivals: int = 0
    """The CPUs that are held with the exclusive policy NUMANodeLevel."""
    exclusivity: Exclusivity = Exclusivity()
    charges: Counts[tuple[int, str]] = Counts()

    def held(self, back: int = 0) -> int:
        return self.once & ~back | self.twice & back

    def pool(self, narrowed_for: str = "", back: int = 0) -> int:
        topology = self.layout.topology
        free = topology.everything & ~self.layout.reserved & ~self.held(back)
        return narrowed(topology, free, narrowed_for) if narrowed_for else free

    def rivals(self, exclusive_policy: str, back: int) -> int:
        marked = {PCPU_LEVEL: self.core_rivals, NUMA_NODE_LEVEL: self.zone_rivals}.get(exclusive_policy, 0)
        return marked & self.held(back)

    def used(self, back: int = 0) -> ByZone:
        """Return what is used in each zone. Pinned CPUs are charged at the amplified rate."""
        ratio, cpus_in = self.layout.rules.cpu_ratio, self.layout.topology.zones
        used: ByZone = {zone: Counts() for zone in self.layout.totals}
        for (zone, name), count in self.charges.items():
            if name == CPU and (ratio > 1 or back):
                pinned, returned = (1000 * (cpus & cpus_in.get(zone, 0)).bit_count() for cpus in (self.once, back))
                count = max(0, count + amplified(pinned, ratio) - pinned - amplified(returned, ratio))
            if zone in used:
                used[zone][name] = count
        return used

    def free(self, back: int = 0) -> ByZone:
        """Return what is free in each zone, of every resource that the zone or a pod's share of it names."""
        totals = self.layout.totals
        return {
            zone: Counts({name: max(0, totals[zone].get(name, 0) - used.get(name, 0)) for name in totals[zone] | used})
            for zone, used in self.used(back).items()
        }


class NumaStates(TabulatedStates[NumaState]):
    """The ledger of every node's `NumaState`."""

    watches = (NodeResourceTopology,)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.layouts = [layout_of(n, cluster.objects.get(NodeResourceTopology, n.name)) for n in cluster.nodes.nodes]
        nodes: dict[Rules, list[int]] = {}
        for node, layout in enumerate(self.layouts):
            nodes.setdefault(layout.rules, []).append(node)
        self.by_rules: dict[Rules, Ints] = {rules: np.array(alike, dtype=np.int64) for rules, alike in nodes.items()}

    def concerns(self, pod: Pod) -> bool:
        return names.RESOURCE_STATUS in pod.annotations

    def state_of(self, cluster: Cluster, node: int, pods: Sequence[Pod]) -> NumaState:
        layout = self.layouts[node]
        holdings = [held for _, held in holders_among(pods)] if layout.rules.threads else []
        once = twice = core_rivals = zone_rivals = single = shared = 0
        for cpus, policy, _, _ in holdings:
            once, twice = once | cpus, twice | once & cpus
            core_rivals = core_rivals | cpus if policy == PCPU_LEVEL else core_rivals & ~cpus
            zone_rivals = zone_rivals | cpus if policy == NUMA_NODE_LEVEL else zone_rivals & ~cpus
            zones = bits([zone for zone, own in layout.topology.zones.items() if own & cpus])
            single, shared = (single, shared | zones) if zones.bit_count() > 1 else (single | zones, shared)
        charges = Counts.total([held.charges for held in holdings])
        return NumaState(layout, once, twice, core_rivals, zone_rivals, Exclusivity(single & ~shared, shared), charges)
