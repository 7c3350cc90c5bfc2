"""Finds what keeps a node however much room the others have, by the rules of Karpenter and the Cluster Autoscaler."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain

from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.text import listed
from kubefit.simulator import devices
from kubefit.simulator.admission.eviction_keys import DO_NOT_DISRUPT, SAFE_TO_EVICT, SAFE_VOLUMES, SCALE_DOWN_DISABLED
from kubefit.simulator.control_plane.may_lose import MayLose
from kubefit.simulator.control_plane.node_loss import leaving
from kubefit.simulator.kinds.node_pools import NodePool
from kubefit.simulator.simulation.budgets import Budgets
from kubefit.simulator.simulation.cautions import has_no_controller
from kubefit.simulator.simulation.result import Result

EXPENDABLE_BELOW = -10
"""The Cluster Autoscaler keeps no node for a pod of a lower priority."""

_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
_NODE_POOL = "karpenter.sh/nodepool"
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = r"(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h)"


class Obstacles:
    """A finder of the reasons why nodes must not be removed."""

    def __init__(self, applied: Result, may_lose: MayLose | None) -> None:
        """`applied` is the cluster with the apps."""
        self._plane, self._may_lose = applied.plane, may_lose
        self.budgets = Budgets(applied.plane.server, {workload.ref for workload in applied.workloads})

    def of(self, name: str) -> list[str]:
        """Return a sentence for each thing that keeps the node."""
        cluster = self._plane.cluster
        node = cluster.nodes[position := cluster.nodes.position[name]]
        if reasons := [*_of_node(node)]:
            return reasons
        for pod in cluster.pods_on[position]:  # Karpenter heeds the annotation on a DaemonSet's pods too.
            reasons += self._protection(pod)
        evicted = [pod for pod in leaving(self._plane, [position], "remove") if not pod.terminating]
        for pod in evicted:
            reasons += self._of_pod(pod, node)
        reasons += self._of_pool(node, "Underutilized" if evicted else "Empty")
        blocks = self._blocks(evicted)
        return reasons + [f"The disruption budget {budget} blocks its drain. {why}" for budget, why in blocks]

    def against_preempting(self, pod: Pod, node: Node) -> str | None:
        """Return why a pod must not be preempted. The scheduler would not ask, so a plan has to."""
        blocks = (f"The disruption budget {budget} would refuse its eviction." for budget, _ in self._blocks([pod]))
        return next(chain(self._protection(pod), self._of_pod(pod, node), blocks), None)

    def _blocks(self, evicted: list[Pod]) -> Iterator[tuple[str, str]]:
        """Yield each budget that would refuse these evictions for good, and why."""
        for block in self.budgets.blocking(evicted, {pod for pod in evicted if not has_no_controller(pod)}):
            if block.lasting:
                yield self.budgets.refs[block.budget].key, block.message

    def _of_pool(self, node: Node, reason: str) -> Iterator[str]:
        pool = self._plane.cluster.objects.get(NodePool, node.labels.get(_NODE_POOL, ""))
        if pool is None:
            return
        disruption = pool.spec.disruption
        if pool.spec.replicas is not None:
            yield f"Its NodePool {pool.name} has a fixed number of replicas."
        elif disruption.consolidate_after == "Never":
            yield f"Its NodePool {pool.name} has consolidateAfter: Never."
        elif disruption.consolidation_policy == "WhenEmpty" and reason != "Empty":
            yield f"It is not empty, and its NodePool {pool.name} has consolidationPolicy: WhenEmpty."
        elif disruption.forbids(reason):
            yield f"A budget of its NodePool {pool.name} never allows a node to go for the reason {reason}."

    def _of_pod(self, pod: Pod, node: Node) -> Iterator[str]:
        if pod.template.priority < EXPENDABLE_BELOW:
            return
        spec, may_lose = pod.template.spec, self._may_lose
        safe_to_evict = pod.annotations.get(SAFE_TO_EVICT)
        if safe_to_evict == "false":
            yield f"{pod.key} has the annotation {SAFE_TO_EVICT}=false."
        if may_lose and may_lose.names(pod):
            return
        if has_no_controller(pod) and safe_to_evict != "true":
            yield f"{pod.key} has no controller, so nothing would re-create it."
        # Scheduling tells about persistent volumes, since a node that is added may reach one too.
        if (tied := devices.local_data(pod)) and not (may_lose and may_lose.might_cover(pod)):
            yield f"{pod.key} has data that cannot leave the node: {listed(tied)}."
        if safe_to_evict != "true" and _NODE_POOL not in node.labels:
            harmless = {*spec.memory_volumes, *pod.annotations.get(SAFE_VOLUMES, "").split(",")}
            if on_disk := [name for name in spec.node_volumes if name not in harmless]:
                yield (
                    f"{pod.key} has local storage in {listed(on_disk)}. "
                    f"If that may be lost, annotate the pod with {SAFE_TO_EVICT}=true."
                )

    def _protection(self, pod: Pod) -> Iterator[str]:
        if pod.terminating or not (value := pod.annotations.get(DO_NOT_DISRUPT)):
            return
        if value == "true":
            yield f"{pod.key} has the annotation {DO_NOT_DISRUPT}=true."
        elif len(value) < 64 and re.fullmatch(f"(?:{_DURATION_PART})+", value):
            seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_DURATION_PART, value))
            started = _timestamp(pod.start_time)
            if seconds and (started is None or started + seconds > self._latest_start):
                yield f"{pod.key} has the annotation {DO_NOT_DISRUPT}={value}, and that time may not have passed."

    @cached_property
    def _latest_start(self) -> float:
        """A snapshot has no clock, but it was taken after every pod's start."""
        starts = {pod.start_time for pod, _ in self._plane.cluster.bound_pods()}
        return max(filter(None, map(_timestamp, starts)), default=0.0)


def _of_node(node: Node) -> Iterator[str]:
    if any(role in node.labels or any(taint.key == role for taint in node.spec.taints) for role in _CONTROL_PLANE):
        yield "It is a control-plane node."
    if node.is_virtual:
        yield "It is a virtual node, which is no machine to pay for."
    for key in (DO_NOT_DISRUPT, SCALE_DOWN_DISABLED):
        if node.metadata.annotations.get(key) == "true":
            yield f"It has the annotation {key}=true."


def _timestamp(text: str | None) -> float | None:
    try:
        moment = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
