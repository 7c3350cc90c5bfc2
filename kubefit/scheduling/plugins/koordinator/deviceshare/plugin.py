"""Picks the GPUs, RDMA NICs and FPGAs that a pod gets."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework import Binding, Cycle, Filter, FixedFilter, Plugin, Rejection, Scorer
from kubefit.scheduling.framework.devices import (
    ClusterLoading,
    Detection,
    InputChecks,
    PodLifecycle,
    Usage,
    VendorReport,
)
from kubefit.scheduling.framework.lazy_nodes import NOBODY, Evicted, LazyFilter, LazyScorer
from kubefit.scheduling.framework.scorers import by_highest
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects import devices
from kubefit.scheduling.objects.kinds import KindSpec
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.plugins.koordinator import drawing, names
from kubefit.scheduling.plugins.koordinator.deviceshare import summary
from kubefit.scheduling.plugins.koordinator.deviceshare.cycle_state import DeviceShareArgs, DeviceShareState
from kubefit.scheduling.plugins.koordinator.deviceshare.node_allocator import NodeDeviceAllocator
from kubefit.scheduling.plugins.koordinator.deviceshare.objects import Device
from kubefit.scheduling.plugins.koordinator.deviceshare.request import (
    TYPE_OF,
    DeviceRequest,
    check_hints,
    device_requests,
    request_of,
)
from kubefit.scheduling.plugins.koordinator.numa.admission import Admissions
from kubefit.scheduling.plugins.koordinator.reservation.matching import Matches
from kubefit.scheduling.plugins.koordinator.reservation.nomination import Nominees
from kubefit.scheduling.text import listed


class DeviceShare(Plugin, VendorReport, Detection, InputChecks, PodLifecycle, ClusterLoading):
    """Koordinator's plugin for GPUs, RDMA NICs and FPGAs."""

    name = names.DEVICE_SHARE
    Args = DeviceShareArgs
    kinds = (KindSpec(Device, names.API_VERSION, "devices", custom=True),)
    reads_annotations = (names.DEVICE_HINT, names.JOINT_ALLOCATE, names.DEVICE_ALLOCATED)
    reads_annotation_keys = (names.ANY_KEY,)
    writes = (names.DEVICE_ALLOCATED,)
    old_names = names.OLD_NAMES
    effort = 4

    def applies(self, cycle: Cycle) -> bool:
        return bool(device_requests(cycle.pod))

    def pre_filter(self, cycle: Cycle) -> Rejection | None:
        return cycle.state(DeviceShareState).refusal

    def filter(self, cycle: Cycle) -> Filter:
        cluster, devices_state, admissions = cycle.real, cycle.state(DeviceShareState), cycle.state(Admissions)
        if devices_state.refusal:
            return FixedFilter((cluster.nodes.everywhere(), devices_state.refusal))

        def verdict(node: int, evicted: Evicted) -> Rejection | None:
            return devices_state.allocator(node, evicted).rejection(admissions.mask_on(node, evicted))

        # The topology manager has tried the allocation wherever it chose a mask. It answers for the nodes that it
        # rejected too, unless this filter comes first and so has to find its own words.
        unchecked = admissions.masks == 0
        if admissions.precedes(self.name):
            unchecked &= ~admissions.rejected
        fails = devices_state.column("fails", _fails, admissions.masks, np.flatnonzero(unchecked))
        for node in cycle.state(Matches).nodes:
            fails[node] = verdict(node, NOBODY) is not None
        return LazyFilter(cluster, fails.astype(np.bool_), verdict)

    def score(self, cycle: Cycle) -> Scorer | None:
        devices_state, admissions, nominees = (
            cycle.state(DeviceShareState),
            cycle.state(Admissions),
            cycle.state(Nominees),
        )
        if devices_state.idle:
            return None

        def score_of(node: int) -> int:
            nominee = nominees.on(node)
            return devices_state.allocator(node).score(admissions.mask_on(node), nominee.name if nominee else None)

        known = cycle.feasible & admissions.unchanged()
        known[cycle.state(Matches).nodes] = False
        raw = devices_state.column("score", NodeDeviceAllocator.score, admissions.masks, np.flatnonzero(known))
        return LazyScorer(raw, ~known, score_of, by_highest)

    def reserve(self, cycle: Cycle, binding: Binding) -> Rejection | None:
        node, devices_state = binding.node, cycle.state(DeviceShareState)
        if devices_state.refusal:
            return devices_state.refusal
        allocator, mask, nominee = (
            devices_state.allocator(node),
            cycle.state(Admissions).mask_on(node),
            cycle.state(Nominees).on(node),
        )
        allocation = allocator.through(nominee.name if nominee else None, mask) or allocator.from_node(mask)
        if isinstance(allocation, Rejection):
            return allocation
        if allocation:
            binding.annotations[names.DEVICE_ALLOCATED] = allocator.annotation(allocation)
        return None

    def unreserve(self, cycle: Cycle, binding: Binding) -> None:
        binding.annotations.pop(names.DEVICE_ALLOCATED, None)

    @classmethod
    def demand(cls, pod: Pod) -> str | None:
        """A vendor's own resource, such as nvidia.com/gpu, needs no plugin unless the pod says which devices."""
        containers = pod.template.spec.all_containers
        asked = {name for c in containers for name in (*c.resources.requests, *c.resources.limits) if name in TYPE_OF}
        if not asked:
            return None
        if not pod.node:
            check_hints(pod)
        hinted = names.DEVICE_HINT in pod.annotations or names.JOINT_ALLOCATE in pod.annotations
        own = sorted(name for name in asked if hinted or name.startswith(names.DOMAIN))
        return f"particular devices ({listed(own)})" if own else None

    @classmethod
    def pod_notices(cls, pod: Pod, objects: ObjectStore, enabled: bool) -> Iterator[Notice]:
        request = request_of(pod) if enabled and names.DEVICE_HINT in pod.annotations else None
        if isinstance(request, DeviceRequest) and any(
            h.exclusive_policy == "PCIeLevel" for h in request.hints.values()
        ):
            message = "Its exclusivePolicy PCIeLevel has no effect in Koordinator: other pods may use the same switch."
            yield Notice(pod.workload, message)

    @classmethod
    def cluster_notices(cls, cluster: Cluster, enabled: bool) -> Iterable[Notice]:
        return summary.blind_spots(cluster) if enabled else ()

    @classmethod
    def node_group_warnings(cls, models: Cluster) -> Iterable[str]:
        return summary.blind_groups(models)

    @classmethod
    def usage(cls, cluster: Cluster) -> dict[str, Usage]:
        return summary.device_usage(cluster)

    @classmethod
    def describe(cls, cluster: Cluster, node: int) -> dict[str, Any]:
        found = summary.node_summary(cluster, node)
        return {"deviceSummary": found} if found else {}

    @classmethod
    def devices_in(cls, described: Mapping[str, Any]) -> Iterable[devices.Device]:
        return drawing.devices(described)


def _fails(allocator: NodeDeviceAllocator, mask: int) -> bool:
    return allocator.rejection(mask) is not None
