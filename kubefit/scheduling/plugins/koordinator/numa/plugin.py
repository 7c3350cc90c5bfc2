"""Pins pods to CPUs, and charges their requests to NUMA nodes."""

from collections.abc import Iterable, Mapping
from functools import partial
from itertools import chain
from typing import Any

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
from kubefit.scheduling.framework.lazy_nodes import NOBODY, LazyScorer
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects import devices
from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.kinds import KindSpec
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import CPU, Quantity, ResourceList
from kubefit.scheduling.plugins.koordinator import annotations, drawing, names
from kubefit.scheduling.plugins.koordinator.amounts import asks_in_binary
from kubefit.scheduling.plugins.koordinator.numa import summary
from kubefit.scheduling.plugins.koordinator.numa.admission import AdmissionFilter, Admissions
from kubefit.scheduling.plugins.koordinator.numa.cpus import format_cpus
from kubefit.scheduling.plugins.koordinator.numa.fitting import NumaAllocation
from kubefit.scheduling.plugins.koordinator.numa.layout import (
    Layout,
    numa_policy_from,
    unreadable_in_node,
    unreadable_in_report,
)
from kubefit.scheduling.plugins.koordinator.numa.objects import NodeResourceTopology
from kubefit.scheduling.plugins.koordinator.numa.request import NodeNUMAResourceArgs, may_have_cpuset, numa_policy_of
from kubefit.scheduling.plugins.koordinator.numa.state import ResourceStatus, ZoneShare, holding_of, unreadable_holding
from kubefit.scheduling.plugins.koordinator.reservation.nomination import Nominees
from kubefit.scheduling.plugins.koordinator.reservation.reserve_pods import ref_of


class NodeNUMAResource(Plugin, VendorReport, Detection, InputChecks, PodLifecycle, ClusterLoading):
    """Koordinator's plugin for cpusets and NUMA alignment."""

    name = names.NODE_NUMA_RESOURCE
    Args = NodeNUMAResourceArgs
    kinds = (KindSpec(NodeResourceTopology, "topology.node.k8s.io/v1alpha1", "noderesourcetopologies", custom=True),)
    reads_annotations = (
        names.RESOURCE_SPEC,
        names.NUMA_SPEC,
        names.RESOURCE_STATUS,
        names.AMPLIFICATION,
        names.CPU_TOPOLOGY,
        names.POD_CPU_ALLOCS,
        names.NODE_RESERVATION,
        names.SYSTEM_QOS,
        names.KUBELET_POLICY,
    )
    reads_annotation_keys = (names.ANY_KEY,)
    writes = (names.RESOURCE_STATUS,)
    amends = (names.RESOURCE_SPEC,)
    allocates_cpu_and_memory = True
    effort = 10

    def pre_filter(self, cycle: Cycle) -> Rejection | None:
        return cycle.state(Admissions).refusal

    def filter(self, cycle: Cycle) -> Filter | None:
        admissions = cycle.state(Admissions)
        if admissions.refusal:
            return FixedFilter((cycle.real.nodes.everywhere(), admissions.refusal))
        return AdmissionFilter(cycle) if admissions.request else None

    def score(self, cycle: Cycle) -> Scorer | int:
        admissions = cycle.state(Admissions)
        if admissions.request is None:
            return 0

        def score_of(node: int) -> int:
            room_of = partial(admissions.room, node, NOBODY)
            return admissions.fitting(node).score(room_of, admissions.mask_on(node), _given_back(cycle, node))

        vectorized_fit = admissions.vectorized_fit
        return LazyScorer(vectorized_fit.scores, vectorized_fit.open | ~admissions.unchanged(), score_of)

    def reserve(self, cycle: Cycle, binding: Binding) -> Rejection | None:
        admissions, node = cycle.state(Admissions), binding.node
        if admissions.request is None:
            return admissions.refusal
        fitting = admissions.fitting(node)
        terms, written = fitting.terms, admissions.request.written
        if not terms.bind and not terms.numa_policy:
            return None
        placement = fitting.place(admissions.mask_on(node), _given_back(cycle, node))
        if isinstance(placement, Rejection):
            return placement
        status = _status(placement, binding.pod, fitting.state.layout)
        binding.annotations[names.RESOURCE_STATUS] = annotations.written(status)
        if terms.bind and (spec := written.settled(terms.policy, hard=terms.hard)) != written:
            binding.annotations[names.RESOURCE_SPEC] = annotations.written(spec)
        return None

    def unreserve(self, cycle: Cycle, binding: Binding) -> None:
        binding.annotations.pop(names.RESOURCE_STATUS, None)
        binding.annotations.pop(names.RESOURCE_SPEC, None)

    @classmethod
    def demand(cls, pod: Pod) -> str | None:
        if names.NUMA_SPEC in pod.annotations and not pod.node and numa_policy_of(pod):
            return "NUMA alignment"
        return "pinned CPUs" if may_have_cpuset(pod.template) else None

    @classmethod
    def validate(cls, item: ApiObject | Pod) -> str | None:
        if isinstance(item, NodeResourceTopology):
            return unreadable_in_report(item)
        if not isinstance(item, Node):
            return None
        if policy := item.labels.get(names.NUMA_POLICY):
            numa_policy_from(policy, object=item.title, field=f"metadata.labels[{names.NUMA_POLICY}]")
        return unreadable_in_node(item)

    @classmethod
    def moves_devices(cls, old: Pod, new: Pod) -> bool:
        before, after = ({zone for zone, _ in held.charges} if held else set() for held in map(holding_of, (old, new)))
        return bool(after) and after != before

    @classmethod
    def emptied(cls, annotations: Mapping[str, str]) -> Mapping[str, str]:
        return {key: text for key, text in annotations.items() if key != names.POD_CPU_ALLOCS}

    @classmethod
    def cluster_notices(cls, cluster: Cluster, enabled: bool) -> Iterable[Notice]:
        yield from summary.unheeded_kubelets(cluster, plugin_is_on=enabled)
        for pod, _ in cluster.bound_pods() if enabled else ():
            if message := unreadable_holding(pod):
                yield Notice(ref_of(pod), message)

    @classmethod
    def node_group_warnings(cls, models: Cluster) -> Iterable[str]:
        return (notice.message for notice in cls.cluster_notices(models, enabled=True))

    @classmethod
    def usage(cls, cluster: Cluster) -> dict[str, Usage]:
        return summary.cpu_usage(cluster)

    @classmethod
    def nodes_to_report(cls, cluster: Cluster, with_new_pods: Iterable[int]) -> Iterable[int]:
        with_cpus = set(super().nodes_to_report(cluster, ()))
        if not with_cpus:
            return ()
        ordered = dict.fromkeys(chain(with_new_pods, cluster.node_positions()))
        return [node for node in ordered if node in with_cpus][: summary.MOST_NODES_IN_A_REPORT]

    @classmethod
    def describe(cls, cluster: Cluster, node: int) -> dict[str, Any]:
        found = summary.node_response(cluster, node)
        return {"numa": found} if found else {}

    @classmethod
    def devices_in(cls, described: Mapping[str, Any]) -> Iterable[devices.Device]:
        return drawing.cells(described)


def _given_back(cycle: Cycle, node: int) -> int:
    """Return the unused CPUs of the pod's reservation. As upstream, the filter runs too early to see them."""
    request = cycle.state(Admissions).request
    nominee = cycle.state(Nominees).on(node) if request and request.eligible else None
    if nominee is None or (reserved := holding_of(nominee.pod)) is None:
        return 0
    cpus = reserved.cpus
    for held in filter(None, map(holding_of, nominee.assigned)):
        cpus &= ~held.cpus
    return cpus


def _status(placement: NumaAllocation, pod: Pod, layout: Layout) -> ResourceStatus:
    zones: dict[int, ResourceList] = {}
    for zone, name, amount, is_all_that_was_free in placement.shares:
        if name == CPU:
            quantity = Quantity(amount)
        else:
            binary = (zone, name) in layout.binary if is_all_that_was_free else asks_in_binary(pod.template.spec, name)
            quantity = Quantity(amount * 1000, binary=binary)
        zones.setdefault(zone, {})[name] = quantity
    return ResourceStatus(format_cpus(placement.cpus), tuple(ZoneShare(*entry) for entry in zones.items()))
