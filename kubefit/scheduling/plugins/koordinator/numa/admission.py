"""Decides, for one cycle, which nodes NodeNUMAResource and the topology manager admit a pod to."""

from functools import partial
from operator import is_

import numpy as np

from kubefit.scheduling.arrays import Ints, Mask
from kubefit.scheduling.framework import Cycle, Rejection
from kubefit.scheduling.framework.filters import Groups, grouped
from kubefit.scheduling.framework.lazy_nodes import NOBODY, Evicted, LazyFilter
from kubefit.scheduling.plugins.koordinator import names
from kubefit.scheduling.plugins.koordinator.by_node import UntilChanged
from kubefit.scheduling.plugins.koordinator.deviceshare.cycle_state import DeviceShareState
from kubefit.scheduling.plugins.koordinator.numa.fitting import MISALIGNED, Fitting
from kubefit.scheduling.plugins.koordinator.numa.request import NumaRequest, request_of
from kubefit.scheduling.plugins.koordinator.numa.state import NumaStates
from kubefit.scheduling.plugins.koordinator.numa.vectorized_fit import VectorizedNumaFit
from kubefit.scheduling.plugins.koordinator.reservation.matching import Matches
from kubefit.scheduling.plugins.koordinator.topology_manager import ANY


class Admissions:
    """The cycle state with each node's NUMA mask or rejection. Without NodeNUMAResource, all admit with no mask.

    The arrays describe the nodes as they were when the cycle began, and the methods describe them as they are.
    """

    def __init__(self, cycle: Cycle) -> None:
        self._real, self._seen = real, seen = cycle.real, cycle.cluster
        self._version, self._pods_at_start = real.version, real.pods_on.copy()
        plugin = cycle.profile.plugins.get(names.NODE_NUMA_RESOURCE)
        found = request_of(cycle.pod, plugin.args) if plugin else None
        self.refusal = found if isinstance(found, Rejection) else None
        self.request = found if isinstance(found, NumaRequest) else None
        self._filters = [enabled.name for enabled in cycle.profile.at["filter"]]
        self.rejected: Mask = real.nodes.nowhere()
        self.masks: Ints = np.zeros(len(real.nodes), dtype=np.int64)
        if self.request is None:
            return
        self._devices_state = cycle.state(DeviceShareState)
        self._devices_first = names.DEVICE_SHARE in self._filters and not self.precedes(names.DEVICE_SHARE)
        self._fittings = real.ledger(NumaStates).ask(real, self.request, partial(Fitting, request=self.request))
        self._verdicts = UntilChanged(real, partial(self._verdict, evicted=NOBODY))
        self.vectorized_fit = vectorized_fit = VectorizedNumaFit(real, seen, self.request, self._devices_state)
        vectorized_fit.open[cycle.state(Matches).nodes] = True
        vectorized_fit.misaligned &= ~vectorized_fit.open
        self.rejected, self.masks = vectorized_fit.rejected, vectorized_fit.masks
        for node in np.flatnonzero(vectorized_fit.open).tolist():
            verdict = self.verdict(node)
            self.rejected[node], self.masks[node] = (True, ANY) if isinstance(verdict, Rejection) else (False, verdict)
        self.masks[self.rejected] = ANY

    def precedes(self, other: str) -> bool:
        """Return whether NodeNUMAResource filters before the plugin of this name does."""
        return names.NODE_NUMA_RESOURCE in self._filters[: self._filters.index(other)]

    def unchanged(self) -> Mask:
        """Return the nodes whose pods have not changed, so that the arrays still hold for them."""
        if self._real.version == self._version:
            return self._real.nodes.everywhere()
        return np.array(list(map(is_, self._pods_at_start, self._real.pods_on)), dtype=np.bool_)

    def fitting(self, node: int) -> Fitting:
        return self._fittings.at(node)

    def verdict(self, node: int, evicted: Evicted = NOBODY) -> int | Rejection:
        return self._verdict(node, evicted) if evicted else self._verdicts(node)

    def _verdict(self, node: int, evicted: Evicted) -> int | Rejection:
        """As upstream, preemption frees devices and the node's own cpu, but no pinned CPU and no zone's share."""
        room_of = partial(self.room, node, evicted)
        return self.fitting(node).admit(room_of, self._devices_state.on(node, evicted), self._devices_first)

    def rejection(self, node: int, evicted: Evicted) -> Rejection | None:
        verdict = self.verdict(node, evicted)
        return verdict if isinstance(verdict, Rejection) else None

    def mask_on(self, node: int, evicted: Evicted = NOBODY) -> int:
        if self.request is None or (not evicted and self._real.pods_on[node] is self._pods_at_start[node]):
            return int(self.masks[node])
        verdict = self.verdict(node, evicted)
        return ANY if isinstance(verdict, Rejection) else verdict

    def room(self, node: int, evicted: Evicted, resource: str) -> tuple[int, int]:
        freed = sum(pod.template.requests.get(resource, 0) for pod in evicted)
        return int(self._seen.allocatable_of(resource)[node]), int(self._seen.requested_of(resource)[node]) - freed


class AdmissionFilter(LazyFilter):
    """The filter of NodeNUMAResource."""

    def __init__(self, cycle: Cycle) -> None:
        self._admissions = admissions = cycle.state(Admissions)
        super().__init__(cycle.real, admissions.rejected.copy(), admissions.rejection)

    def rejections(self, nodes: Ints) -> Groups:
        """Group the nodes by reason. On a full cluster most are misaligned, which `vectorized_fit` already knows."""
        known = self._admissions.vectorized_fit.misaligned
        return grouped(nodes, lambda node: MISALIGNED if known[node] else self._admissions.rejection(node, NOBODY))
