"""Finds the pools that nodes' labels show, each of which can grow by copies of its own nodes."""

from collections.abc import Iterable, Iterator

from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.objects.quantity import MEMORY, amounts
from kubefit.simulator.instance_types.prices import POOL_LABELS, type_label
from kubefit.simulator.node_groups.peers import is_worker
from kubefit.simulator.node_groups.pools.pool import Offer
from kubefit.simulator.node_groups.taints import is_transient
from kubefit.simulator.schema.request import NodeGroup


def by_pool(nodes: Iterable[Node]) -> dict[tuple[str, str], list[Node]]:
    """Return the workers that are in a pool, by the key and the value of the label that says so."""
    pools: dict[tuple[str, str], list[Node]] = {}
    for node in filter(is_worker, nodes):
        if key := next((key for key in POOL_LABELS if node.labels.get(key)), None):
            pools.setdefault((key, node.labels[key]), []).append(node)
    return pools


def copies_of(nodes: list[Node]) -> Iterator[Offer]:
    """Yield an offer for each instance type among a pool's nodes. It copies the healthy one with the least memory."""
    zones = tuple(sorted({node.zone for node in nodes if node.zone}))
    by_type: dict[str, list[Node]] = {}
    for node in nodes:
        by_type.setdefault(type_label(node), []).append(node)
    for name, own in sorted(by_type.items()):
        model = min(own, key=lambda node: (_is_ailing(node), amounts(node.allocatable).get(MEMORY, 0), node.name))
        yield Offer(NodeGroup(name=name, like=model.name, zones=zones))


def _is_ailing(node: Node) -> bool:
    return any(map(is_transient, node.spec.taints))
