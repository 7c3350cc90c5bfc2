"""Shares GPU cards between pods, by memory or in thousandths of a card."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework import Binding, Cycle, Filter, Plugin, Rejection, Scorer
from kubefit.scheduling.framework.devices import Detection, InputChecks, Usage, VendorReport
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.devices import Device, Holder, Meter
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import Amounts
from kubefit.scheduling.plugins.allocator import Allocator, misplaced, occupancy, pod_annotations
from kubefit.scheduling.plugins.open_gpu_share.cards import Cards, GpuLayout, NodeGpus, choose_cards, held
from kubefit.scheduling.plugins.open_gpu_share.demand import (
    ALIYUN_COUNT,
    ALIYUN_INDEX,
    ALIYUN_MEMORY,
    COUNT,
    INDEX,
    MEMORY,
    MILLI,
    UNSHARED,
    WHOLE_CARD,
    GpuDemand,
    cards_named,
    shared_demand,
)
from kubefit.scheduling.plugins.open_gpu_share.filtering import CardFilter
from kubefit.scheduling.plugins.simon import SimonScorer
from kubefit.scheduling.text import listed

_ALIYUN_REQUEST = "ALIYUN_COM_GPU_MEM_POD"
_ALIYUN_SIZE = "ALIYUN_COM_GPU_MEM_DEV"
_ALIYUN_ASSIGNED = "ALIYUN_COM_GPU_MEM_ASSIGNED"
# Never written here, since the same request must give the same report.
_TIMESTAMPS = ("alibabacloud.com/assume-time", "ALIYUN_COM_GPU_MEM_ASSUME_TIME")
_UNITS = {MEMORY: "bytes", MILLI: "thousandths", ALIYUN_MEMORY: ALIYUN_MEMORY}


class CardPolicy(Plugin):
    """A score plugin that also chooses which card a pod gets."""

    def choose_card(self, cycle: Cycle, node: int, free: Sequence[int], need: int) -> int | None:
        """Choose the card for a pod of one slice, which some card has room for. None means the tightest fit."""
        return None


class OpenGpuShare(Allocator[tuple[int, ...]], VendorReport, Detection, InputChecks):
    """open-simulator's plugin for GPU sharing, which also stands for the Aliyun gpushare extender."""

    name = "Open-Gpu-Share"
    reads_annotations = ("alibabacloud.com/gpu-*", "ALIYUN_COM_GPU_MEM_*")
    writes = (INDEX, ALIYUN_INDEX, _ALIYUN_REQUEST, _ALIYUN_SIZE, _ALIYUN_ASSIGNED, *_TIMESTAMPS)

    def filter(self, cycle: Cycle) -> Filter | None:
        asked = cycle.state(_asked)
        return CardFilter(cycle.cluster, *asked) if asked else None

    def score(self, cycle: Cycle) -> Scorer | None:
        """Score every pod as Simon does. The Aliyun extender has no score, so its clusters get none."""
        offered = cycle.cluster.nodes.derived(GpuLayout).resources
        return None if ALIYUN_MEMORY in offered and MEMORY not in offered else SimonScorer(cycle)

    def allocate(self, cycle: Cycle, node: int) -> tuple[int, ...] | Rejection | None:
        asked = cycle.state(_asked)
        if asked is None:
            return None
        (demand, preset), cards = asked, cycle.cluster.ledger(Cards)
        free, need = cards.balances[node], int(cards.layout.needs(demand)[node])
        chosen = choose_cards(free, need, demand, preset)
        if not chosen:
            pod = cycle.pod
            return Rejection.curable(f"Cannot find a GPU to allocate pod {pod.name} at ns {pod.namespace}")
        policy = cycle.state(_policy) if demand.slices == 1 and not preset else None
        card = policy.choose_card(cycle, node, free, need) if policy else None
        return chosen if card is None else (card,)

    def write(self, cycle: Cycle, binding: Binding, allocation: tuple[int, ...]) -> None:
        asked = cycle.state(_asked)
        if asked and asked[0].resource == ALIYUN_MEMORY:
            binding.annotations |= {
                ALIYUN_INDEX: str(allocation[0]),
                _ALIYUN_REQUEST: str(asked[0].memory),
                _ALIYUN_SIZE: str(cycle.cluster.nodes.derived(GpuLayout).sizes[binding.node]),
                _ALIYUN_ASSIGNED: "false",
            }
        else:
            binding.annotations[INDEX] = "-".join(map(str, allocation))

    @classmethod
    def demand(cls, pod: Pod) -> str | None:
        return "a share of a GPU" if shared_demand(pod) else None

    @classmethod
    def validate(cls, item: ApiObject | Pod) -> str | None:
        if isinstance(item, Node):
            NodeGpus.of(item)
        elif isinstance(item, Pod):
            shared_demand(item)
        written = pod_annotations(item)
        if written.get(COUNT, "0") != "0" and MEMORY not in written and MILLI not in written:
            return f"It has the annotation {COUNT}, but neither gpu-mem nor gpu-milli, so it gets no GPU."
        return misplaced(item, (MEMORY, MILLI))

    @classmethod
    def cluster_notices(cls, cluster: Cluster, enabled: bool) -> Iterator[Notice]:
        for node, node_gpus in enumerate(cluster.nodes.derived(GpuLayout).of_node if enabled else ()):
            if node_gpus.is_shared:
                ref = cluster.nodes[node].ref
                if lost := [
                    pod.key for pod in cluster.pods_on[node] if shared_demand(pod) and not held(pod, node_gpus)
                ]:
                    yield Notice(ref, f"No annotation says which of its cards {listed(lost)} got, so none is charged.")
                if min(cluster.ledger(Cards).balances[node]) < 0:
                    yield Notice(ref, "Its pods' annotations claim more of a GPU card than the card has.")

    @classmethod
    def usage(cls, cluster: Cluster) -> dict[str, Usage]:
        """Return the GPU usage by resource. In a count of cards, a card is used unless it is wholly free."""
        layout = cluster.nodes.derived(GpuLayout)
        if layout.resources.issubset(UNSHARED):
            return {}
        ledger, sizes, kinds = cluster.ledger(Cards), layout.sizes, layout.kinds
        whole = sizes * WHOLE_CARD
        used = layout.cards * whole - ledger.total_free
        touched = layout.cards - (ledger.free == whole[:, None]).sum(axis=1)
        shared = layout.column(gpus.is_shared for gpus in kinds)
        aliyun = layout.column(gpus.resource == ALIYUN_MEMORY for gpus in kinds)
        in_bytes = layout.column(gpus.resource == MEMORY for gpus in kinds)
        usage = {
            COUNT: Usage(layout.cards * (shared - aliyun), touched * (shared - aliyun)),
            ALIYUN_COUNT: Usage(layout.cards * aliyun, touched * aliyun),
            MEMORY: Usage(layout.cards * sizes * in_bytes, used // WHOLE_CARD * in_bytes),
            MILLI: Usage(layout.cards * WHOLE_CARD * shared, used // sizes * shared),
        }
        # Containers may ask for these names too, and NodeResourcesFit counts that.
        return {
            name: Usage(np.maximum(total, cluster.allocatable_of(name)), np.maximum(taken, cluster.requested_of(name)))
            for name, (total, taken) in usage.items()
            if total.any()
        }

    @classmethod
    def amounts(cls, pod: Pod) -> Amounts:
        demand = shared_demand(pod)
        if demand is None or demand.resource == ALIYUN_MEMORY:
            return {}
        slices = len(cards_named(pod, demand)) or max(0, demand.slices)
        return {name: amount * slices for name, amount in ((MEMORY, demand.memory), (MILLI, demand.milli)) if amount}

    @classmethod
    def describe(cls, cluster: Cluster, node: int) -> dict[str, Any]:
        node_gpus = cluster.nodes.derived(GpuLayout).of_node[node]
        if not node_gpus.is_shared:
            return {}
        holders: list[list[str]] = [[] for _ in range(node_gpus.cards)]
        used = [0] * node_gpus.cards
        for pod in cluster.pods_on[node]:
            for card, units in held(pod, node_gpus):
                holders[card].append(pod.key)
                used[card] += units
        total, scale = (WHOLE_CARD, 1) if node_gpus.resource == MILLI else (node_gpus.size, WHOLE_CARD)
        about = {"model": node_gpus.model, "unit": _UNITS[node_gpus.resource]}
        return {
            "cards": [
                {"index": card, **about, **occupancy(total, used[card] // scale, holders[card])}
                for card in range(node_gpus.cards)
            ]
        }

    @classmethod
    def devices_in(cls, described: Mapping[str, Any]) -> Iterator[Device]:
        for card in described.get("cards", ()):
            label = "Thousandths" if card["unit"] == "thousandths" else "Memory"
            use = Meter(label, card["used"], card["total"], "memory" if card["unit"] == "bytes" else "")
            yield Device("GPUs", f"GPU {card['index']}", card["model"] or "", (use,), (*map(Holder, card["holders"]),))


def _asked(cycle: Cycle) -> tuple[GpuDemand, tuple[int, ...]] | None:
    """Return the demand, and the cards that the user chose for it. The Aliyun extender honours no such choice."""
    demand = shared_demand(cycle.pod)
    if demand is None:
        return None
    return demand, () if demand.resource == ALIYUN_MEMORY else cards_named(cycle.pod, demand)


def _policy(cycle: Cycle) -> CardPolicy | None:
    """Return the profile's card policy or, of several, the one with the greatest weight."""
    policies = [plugin for plugin in cycle.profile.at["score"] if isinstance(plugin, CardPolicy)]
    return max(policies, key=lambda plugin: cycle.profile.weights[plugin.name]) if policies else None
