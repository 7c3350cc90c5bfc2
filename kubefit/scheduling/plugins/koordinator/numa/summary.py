"""Reports a node's CPUs and zones: upstream's NodeResponse, utilisation and warnings."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
import numpy as np

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework.devices import Usage
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import Amounts
from kubefit.scheduling.plugins.koordinator import names
from kubefit.scheduling.plugins.koordinator.amounts import as_quantities
from kubefit.scheduling.plugins.koordinator.bits import members
from kubefit.scheduling.plugins.koordinator.numa.cpus import Cpu, format_cpus
from kubefit.scheduling.plugins.koordinator.numa.objects import NodeResourceTopology
from kubefit.scheduling.plugins.koordinator.numa.state import Holding, NumaStates, holders_among
from kubefit.scheduling.text import counted, listed

PINNED_CPUS = "pinned-cpus"
MOST_NODES_IN_A_REPORT = 100
"""A node's description has an entry for each CPU, so those of a large cluster would take tens of megabytes."""

_Json = dict[str, Any]


def node_response(cluster: Cluster, node: int) -> _Json | None:
    states = cluster.ledger(NumaStates)
    state = states.state_of(cluster, node, cluster.pods_on[node])
    layout, topology = state.layout, state.layout.topology
    if not layout.rules.reported:
        return None
    if not topology.cpus:
        return {"message": "invalid topology, please check the NodeResourceTopology object"}
    if layout.rules.node_cpu_ratio is None and not layout.ratios:
        return {"message": f"failed to amplify NUMANode Resources, err: {names.AMPLIFICATION} is malformed"}
    holders = holders_among(cluster.pods_on[node])
    refs = Counter(cpu for _, held in holders for cpu in members(held.cpus & topology.everything))
    marks = {cpu: held.exclusive_policy for _, held in holders for cpu in members(held.cpus)}
    holders.sort(key=lambda holder: (holder[0].namespace, holder[0].name))
    return {
        "name": cluster.nodes.names[node],
        "cpuTopology": {
            "numCPUs": len(topology.cpus),
            "numCores": len(topology.cores),
            "numNodes": topology.zone_count,
            "numSockets": len(topology.sockets),
            "cpuDetails": {str(number): _cpu(number, cpu, 0, "") for number, cpu in sorted(topology.cpus.items())},
        },
        "reservedCPUs": format_cpus(layout.reserved),
        "availableCPUs": format_cpus(state.pool()),
        "maxRefCount": 1,
        "policy": msgspec.to_builtins(layout.kubelet),
        "numaTopologyPolicy": layout.rules.numa_policy,
        "numaNodeResources": _zones(layout.totals),
        **({"amplificationRatios": {k: round(v, 2) for k, v in layout.ratios.items()}} if layout.ratios else {}),
        "remainingNUMANodeResources": _zones(state.free()),
        "allocatedNUMANodeResources": _zones({zone: used for zone, used in state.used().items() if used}) or None,
        "allocatedCPUs": {str(cpu): _cpu(cpu, topology.cpus[cpu], refs[cpu], marks[cpu]) for cpu in sorted(refs)},
        "allocatedPods": [_pod(pod, held) for pod, held in holders] or None,
    }


def cpu_usage(cluster: Cluster) -> dict[str, Usage]:
    """Return how many CPUs each node has that are not reserved, and how many of those are in a cpuset."""
    if not cluster.objects.has(NodeResourceTopology):
        return {}
    states = cluster.ledger(NumaStates)

    def row_of(node: int) -> tuple[int, int]:
        state = states.at(cluster, node)
        usable = state.layout.topology.everything & ~state.layout.reserved
        return usable.bit_count(), (usable & state.once).bit_count()

    table = states.table(cluster, cpu_usage, row_of, 2, np.arange(len(cluster.nodes)))
    return {PINNED_CPUS: Usage(table[:, 0], table[:, 1])}


def unheeded_kubelets(cluster: Cluster, *, plugin_is_on: bool) -> Iterator[Notice]:
    """Warn of kubelets whose topology policy the scheduler ignores, since they refuse pods that they cannot align."""
    nodes: dict[str, list[str]] = {}
    for report in cluster.objects.all(NodeResourceTopology):
        strict = (name for name in report.topology_policies if name.startswith(("SingleNUMANode", "Restricted")))
        policy, node = next(strict, None), cluster.nodes.position.get(report.name)
        if policy is None or node is None:
            continue
        if not (plugin_is_on and cluster.ledger(NumaStates).layouts[node].rules.numa_policy):
            nodes.setdefault(policy, []).append(report.name)
    for policy, found in nodes.items():
        yield Notice(
            "snapshot",
            f"The kubelet's topology policy is {policy} on {counted(len(found), 'node')} ({listed(found)}). This "
            "scheduler takes no account of that, so a kubelet may refuse a Guaranteed pod that is placed there.",
        )


def _cpu(number: int, cpu: Cpu, refs: int, mark: str) -> _Json:
    place = {"cpuID": number, "coreID": cpu.core, "nodeID": cpu.zone, "socketID": cpu.socket}
    return place | {"refCount": refs, "exclusivePolicy": mark}


def _zones(by_zone: Mapping[int, Amounts]) -> list[_Json]:
    return [{"node": zone, "resources": as_quantities(amounts)} for zone, amounts in by_zone.items()]


def _pod(pod: Pod, held: Holding) -> _Json:
    fields = {
        "uid": pod.uid,
        "namespace": pod.namespace,
        "name": pod.name,
        "cpuset": format_cpus(held.cpus),
        "cpuExclusivePolicy": held.exclusive_policy,
        "numaNodeResources": msgspec.to_builtins(list(held.written), enc_hook=str),
    }
    return {key: value for key, value in fields.items() if value or key == "cpuset"}
