"""Finds the nodes whose cards have room for a pod's slices."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from kubefit.scheduling.arrays import Ints
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework import Cause, Filter, Rejection
from kubefit.scheduling.framework.filters import Groups, PodListDryRun, PreemptionDryRun
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.open_gpu_share.cards import NEVER, Cards, choose_cards, free_beside, slices_that_fit
from kubefit.scheduling.plugins.open_gpu_share.demand import COUNT, INDEX, WHOLE_CARD, GpuDemand
from kubefit.scheduling.text import counted, exact_amount, listed

_NO_ROOM = Rejection.curable("Node:{node}")


class CardFilter(Filter):
    """The filter of Open-Gpu-Share."""

    def __init__(self, cluster: Cluster, demand: GpuDemand, preset: tuple[int, ...]) -> None:
        self._pods_on, self._demand, self._preset = cluster.pods_on, demand, preset
        self._cards = cards = cluster.ledger(Cards)
        self._needs = needs = cards.layout.needs(demand)
        if preset:
            self.rejected = cluster.nodes.nowhere()
            for card, times in Counter(preset).items():
                self.rejected |= cards.free[:, card] // needs < times if card < cards.free.shape[1] else True
        elif demand.slices > 1:
            self.rejected = slices_that_fit(cards.free, needs, demand) < demand.slices
        else:
            self.rejected = cards.most_free < needs

    def add_pod(self, pod: Pod, node: int) -> bool:
        self.rejected[node] = full = self._verdict(node, self._cards.balances[node]) is not None
        return full

    def rejections(self, nodes: Ints) -> Groups:
        return [(_NO_ROOM, nodes)]

    def trial(self, node: int) -> PreemptionDryRun:
        node_gpus = self._cards.layout.of_node[node]
        return PodListDryRun(self._pods_on[node], lambda pods: self._verdict(node, free_beside(pods, node_gpus)))

    def causes(self, groups: Sequence[tuple[Rejection, Ints]]) -> list[Cause]:
        demand, layout = self._demand, self._cards.layout
        nodes = np.concatenate([members for _, members in groups])
        if demand.slices <= 0:
            return [Cause("asks for no GPU cards", f"Its annotation {COUNT} is {demand.slices}, which fits no node.")]
        if len(suitable := nodes[self._needs[nodes] != NEVER]):
            return [Cause("is short of GPU", f"Each pod asks for {demand}{self._shortfall(suitable)}.")]
        if any(layout.of_node[node].serves(demand) for node in nodes.tolist()):
            models = listed(dict.fromkeys(demand.models.split("|")))
            detail = f"It accepts only the GPU models {models}, which none of the remaining nodes has."
            return [Cause("finds no GPU of the model it wants", detail)]
        detail = f"Each pod asks for {demand}, and cards with {demand.resource} are lacking on"
        return [Cause("finds no shared GPU", f"{detail} {counted(len(nodes), 'node')} with room for it.")]

    def _verdict(self, node: int, free: Sequence[int]) -> Rejection | None:
        return None if choose_cards(free, int(self._needs[node]), self._demand, self._preset) else _NO_ROOM

    def _shortfall(self, nodes: Ints) -> str:
        cards, demand = self._cards, self._demand
        if self._preset:
            return f" on the cards that {INDEX} names ({'-'.join(map(str, self._preset))}), which have no room for it"
        if demand.slices > 1:
            most = slices_that_fit(cards.free[nodes], self._needs[nodes], demand).max()
            return f"; no node it may use has room for more than {most}"
        if demand.milli:
            share = int((cards.most_free[nodes] // cards.layout.sizes[nodes]).max()) / WHOLE_CARD
            return f"; the most free on any card it may use is {share:g}"
        memory = int(cards.most_free[nodes].max()) // WHOLE_CARD
        return f"; the most free on any card it may use is {exact_amount(demand.resource, memory)}"
