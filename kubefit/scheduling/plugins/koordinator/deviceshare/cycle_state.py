"""Gives each node's device allocator for the pod of one cycle."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from kubefit.scheduling.arrays import Ints
from kubefit.scheduling.framework import Cycle, Rejection
from kubefit.scheduling.framework.lazy_nodes import NOBODY, Evicted
from kubefit.scheduling.framework.node_states import Answers
from kubefit.scheduling.objects.base import Strict
from kubefit.scheduling.plugins.koordinator import names
from kubefit.scheduling.plugins.koordinator.deviceshare.node_allocator import Entitlement, NodeDeviceAllocator
from kubefit.scheduling.plugins.koordinator.deviceshare.request import DeviceRequest, request_of
from kubefit.scheduling.plugins.koordinator.deviceshare.state import DeviceState, DeviceStates
from kubefit.scheduling.plugins.koordinator.reservation.matching import Matches
from kubefit.scheduling.plugins.koordinator.strategy import AllocationStrategy


class DeviceShareArgs(Strict, frozen=True):
    """The args of DeviceShare."""

    scoring_strategy: AllocationStrategy = AllocationStrategy.least_allocated(
        names.GPU_MEMORY_RATIO, names.RDMA, names.FPGA
    )
    allocator: str = ""
    """This is ignored, as it is upstream."""

    def __post_init__(self) -> None:
        self.scoring_strategy.check("scoring strategy")


class DeviceShareState:
    """The cycle state of DeviceShare. It is idle if the pod asks for no device or the profile lacks the plugin."""

    def __init__(self, cycle: Cycle) -> None:
        plugin = cycle.profile.plugins.get(names.DEVICE_SHARE)
        found = request_of(cycle.pod) if plugin else None
        self.refusal = found if isinstance(found, Rejection) else None
        self.idle = not isinstance(found, DeviceRequest)
        if plugin and isinstance(found, DeviceRequest):
            self._cluster, self._request, self._strategy = cycle.real, found, plugin.args.scoring_strategy
            self._states, self._matches = cycle.real.ledger(DeviceStates), cycle.state(Matches)
            self._plain = self._answers(Entitlement())

    def on(self, node: int, evicted: Evicted = NOBODY) -> NodeDeviceAllocator | None:
        return None if self.idle else self.allocator(node, evicted)

    def allocator(self, node: int, evicted: Evicted = NOBODY) -> NodeDeviceAllocator:
        answers = self._plain
        if matching := self._matches.on(node):
            restricted = frozenset(match.name for match in matching if match.restricted)
            entitled = Entitlement(frozenset(match.name for match in matching), restricted, self._matches.demanded)
            answers = self._answers(entitled)
        return answers.without(node, evicted)

    def table(
        self, key: Hashable, row_of: Callable[[NodeDeviceAllocator], Sequence[int]], width: int, nodes: Ints
    ) -> Ints:
        """Return a row for each of these nodes, as if the pod matched no reservation there."""
        question = key, self._request, self._strategy
        return self._states.table(self._cluster, question, lambda node: row_of(self._plain.at(node)), width, nodes)

    def column(self, key: Hashable, value: Callable[[NodeDeviceAllocator, int], int], masks: Ints, nodes: Ints) -> Ints:
        """Return `value` of each of these nodes' allocator under the node's mask, and 0 for other nodes."""
        column = np.zeros(len(masks), dtype=np.int64)
        while len(nodes):
            alike = masks[nodes] == masks[nodes[0]]
            column[nodes[alike]] = self._under(key, value, int(masks[nodes[0]]), nodes[alike])
            nodes = nodes[~alike]
        return column

    def _under(self, key: Hashable, value: Callable[[NodeDeviceAllocator, int], int], mask: int, nodes: Ints) -> Ints:
        return self.table((key, mask), lambda allocator: (value(allocator, mask),), 1, nodes)[:, 0]

    def _answers(self, entitled: Entitlement) -> Answers[DeviceState, NodeDeviceAllocator]:
        request, strategy = self._request, self._strategy
        question = request, strategy, entitled
        return self._states.ask(
            self._cluster, question, lambda state: NodeDeviceAllocator(state, request, strategy, entitled)
        )
