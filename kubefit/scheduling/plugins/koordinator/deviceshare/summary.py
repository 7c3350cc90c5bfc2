"""Reports what the devices hold: upstream's NodeDeviceSummary, utilisation and warnings."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework.devices import Usage
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.objects.quantity import MAX_AMOUNT
from kubefit.scheduling.plugins.koordinator import names
from kubefit.scheduling.plugins.koordinator.amounts import Counts, as_quantities, spelled
from kubefit.scheduling.plugins.koordinator.deviceshare.holdings import Shares, holding_of, unreadable_holding
from kubefit.scheduling.plugins.koordinator.deviceshare.objects import Device, Inventory
from kubefit.scheduling.plugins.koordinator.deviceshare.request import TYPE_OF, device_requests
from kubefit.scheduling.plugins.koordinator.deviceshare.state import DeviceStates
from kubefit.scheduling.plugins.koordinator.reservation.reserve_pods import ref_of
from kubefit.scheduling.text import counted, listed

_REPORTED = (names.GPU_CORE, names.GPU_MEMORY, names.GPU_MEMORY_RATIO, names.RDMA, names.FPGA)

_Detail = dict[str, dict[str, dict[str, str]]]


def node_summary(cluster: Cluster, node: int) -> dict[str, Any] | None:
    state = cluster.ledger(DeviceStates).at(cluster, node)
    if state.inventory is None:
        return None
    total = _total(state.inventory)
    free = (total + dict.fromkeys(state.used, 0)) - state.used
    holders: dict[str, _Detail] = {}
    for pod in sorted(cluster.pods_on[node], key=lambda pod: pod.key):
        if holding := holding_of(pod):
            holder = f"{pod.namespace}/{pod.uid}" if pod.placeholder and pod.uid else pod.key
            for kind, minors in _detail(holding.shares).items():
                holders.setdefault(kind, {})[holder] = minors
    return {
        "deviceTotal": as_quantities(_by_resource(total)),
        "deviceFree": as_quantities(_by_resource(free)),
        "deviceUsed": as_quantities(_by_resource(state.used)),
        "deviceTotalDetail": _detail(total, state.inventory),
        "deviceFreeDetail": _detail(free, state.inventory),
        "deviceUsedDetail": _detail(state.used),
        "allocateSet": holders,
    }


def device_usage(cluster: Cluster) -> dict[str, Usage]:
    """Return usage of the devices' own resources, whichever name pods asked by. Kubernetes counts each name alone."""
    if not cluster.objects.has(Device):
        return {}
    states = cluster.ledger(DeviceStates)

    def row_of(node: int) -> list[int]:
        state = states.at(cluster, node)
        total = _total(state.inventory) if state.inventory else Counts()
        sums = _by_resource(total), _by_resource(total - (total - state.counted_once))
        return [min(amounts.get(name, 0), MAX_AMOUNT) for name in _REPORTED for amounts in sums]

    table = states.table(cluster, device_usage, row_of, 2 * len(_REPORTED), np.arange(len(cluster.nodes)))
    usage = {}
    for name, total, held in zip(_REPORTED, table.T[::2], table.T[1::2], strict=True):
        if total.any():
            offered, requested = cluster.allocatable_of(name), cluster.requested_of(name) * (name in cluster.nodes.rows)
            usage[name] = Usage(np.where(total > 0, total, offered), np.maximum(held, requested))
    return usage


def blind_spots(cluster: Cluster) -> Iterator[Notice]:
    """Warn where Koordinator would allocate devices that it does not know are taken, or would not check them at all."""
    unrecorded: dict[ObjectRef, list[str]] = {}
    for pod, _ in cluster.bound_pods():
        if not TYPE_OF.keys().isdisjoint(pod.template.requests) and device_requests(pod) and not holding_of(pod):
            unrecorded.setdefault(pod.workload, []).append(pod.key)
        elif names.DEVICE_ALLOCATED in pod.annotations and (message := unreadable_holding(pod)):
            yield Notice(ref_of(pod), message)
    for workload, pods in unrecorded.items():
        yield Notice(
            workload,
            f"Running pods ({listed(pods)}) ask for GPUs or other devices and have no readable allocation annotation "
            f"({names.DEVICE_ALLOCATED}), so Koordinator would hand their cards out again.",
        )
    if unlisted := [node.name for node in _without_device(cluster)]:
        yield Notice(
            "snapshot",
            f"There is no Device for {counted(len(unlisted), 'node')} with GPUs or other devices ({listed(unlisted)}), "
            "so only their totals are checked, and no card is assigned there. Add `kubectl get devices -o json`.",
        )


def blind_groups(models: Cluster) -> Iterator[str]:
    if groups := [node.group or node.name for node in _without_device(models)]:
        yield (
            f"The nodes of {listed(groups)} have GPUs or other devices and no Device, so only their totals are "
            "checked, and real ones may hold fewer pods. Use `like`, or a `template` with a Device."
        )


def _without_device(cluster: Cluster) -> list[Node]:
    offering = np.flatnonzero(sum(cluster.allocatable_of(name) for name in TYPE_OF)).tolist()
    return [cluster.nodes[node] for node in offering if not cluster.objects.get(Device, cluster.nodes.names[node])]


@lru_cache(maxsize=256)
def _total(inventory: Inventory) -> Shares:
    cards = (card for cards in inventory.cards.values() for card in cards)
    return Counts({(card.type, card.minor, name): count for card in cards for name, count in card.total.items()})


def _by_resource(shares: Shares) -> Mapping[str, int]:
    sums: dict[str, int] = {}
    for (_, _, name), count in shares.items():
        sums[name] = sums.get(name, 0) + count
    return sums


def _detail(shares: Shares, inventory: Inventory | None = None) -> _Detail:
    """Return the shares by type and minor. With an inventory, every device is listed, even one with nothing."""
    detail: _Detail = {}
    if inventory:
        detail = {kind: {str(card.minor): {} for card in cards} for kind, cards in inventory.cards.items()}
    for (kind, minor, name), count in sorted(shares.items()):
        detail.setdefault(kind, {}).setdefault(str(minor), {})[name] = spelled(name, count)
    return detail
