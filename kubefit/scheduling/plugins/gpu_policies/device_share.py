"""Converts Koordinator's GPUs to the terms of the fragmentation measure, so that reports can count them too."""

import numpy as np

from kubefit.scheduling.arrays import Ints
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.gpu_policies.fragmentation import Gpus
from kubefit.scheduling.plugins.koordinator import names
from kubefit.scheduling.plugins.koordinator.deviceshare.holdings import holding_of
from kubefit.scheduling.plugins.koordinator.deviceshare.objects import GPU, Device
from kubefit.scheduling.plugins.koordinator.deviceshare.request import WHOLE, DeviceRequest, request_of
from kubefit.scheduling.plugins.koordinator.deviceshare.state import DeviceStates
from kubefit.scheduling.plugins.open_gpu_share.cards import NEVER, choose_cards
from kubefit.scheduling.plugins.open_gpu_share.demand import MOST_SLICES, WHOLE_CARD, GpuDemand

_PERCENTAGES = (names.GPU_CORE, names.GPU_MEMORY_RATIO)
_PER_PERCENT = WHOLE_CARD // WHOLE


def device_share_demand(pod: Pod) -> GpuDemand | None:
    """Return the pod's DeviceShare GPUs as a demand. A share is the greater of its cores and its memory."""
    request = request_of(pod)
    asked = request.amounts.get(GPU) if isinstance(request, DeviceRequest) else None
    if not asked:
        return None
    percent = max(asked.get(name, 0) for name in _PERCENTAGES)
    slices = min(max(1, percent // WHOLE), MOST_SLICES)
    return GpuDemand(names.GPU, slices, min(percent, WHOLE) * _PER_PERCENT, asked.get(names.GPU_MEMORY, 0) // slices)


def device_share_gpus(cluster: Cluster) -> Gpus | None:
    """Return the healthy cards of the nodes that have a Device, in thousandths."""
    if not cluster.objects.has(Device):
        return None
    rows = [_cards_of(cluster, node) for node in range(len(cluster.nodes))]
    free = np.zeros((len(rows), max((len(row) for row, _ in rows), default=0) or 1), dtype=np.int64)
    for node, (row, _) in enumerate(rows):
        free[node, : len(row)] = row
    memories, memory_of_node = np.unique([memory for _, memory in rows], return_inverse=True)

    def needs(demand: GpuDemand) -> Ints:
        return np.array([_need(demand, memory) for memory in memories.tolist()], dtype=np.int64).take(memory_of_node)

    cards = np.array([len(row) for row, _ in rows], dtype=np.int64)
    return Gpus(cards, np.ones_like(cards), free, needs)


def _need(demand: GpuDemand, card_memory: int) -> int:
    if demand.resource not in (names.GPU, names.NVIDIA_GPU) or not card_memory:
        return NEVER
    return min(max(demand.milli, -(-demand.memory * WHOLE_CARD // card_memory), 1), NEVER)


def _cards_of(cluster: Cluster, node: int) -> tuple[list[int], int]:
    """Return what is free on each of the node's cards, and the memory of the largest."""
    state = cluster.ledger(DeviceStates).at(cluster, node)
    cards = [card for card in state.inventory.cards.get(GPU, ()) if card.total] if state.inventory else []
    if not cards:
        return [], 0
    used, memory = state.counted_once, max(card.total[names.GPU_MEMORY] for card in cards)
    taken = (max(used.get((GPU, card.minor, name), 0) for name in _PERCENTAGES) for card in cards)
    free = [max(0, WHOLE - percent) * _PER_PERCENT for percent in taken]
    # A pod that was bound without DeviceShare has cards too, though nothing says which.
    for pod in cluster.pods_on[node]:
        if not holding_of(pod) and (demand := device_share_demand(pod)):
            need = _need(demand, memory)
            for card in choose_cards(free, need, demand):
                free[card] -= need
    return free, memory
