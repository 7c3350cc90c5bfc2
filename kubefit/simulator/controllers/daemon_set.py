"""DaemonSets: one pod on each node that admits it."""

from collections import deque
from collections.abc import Iterable

import numpy as np

from kubefit.scheduling.arrays import Mask
from kubefit.scheduling.node_table import NodeTable
from kubefit.scheduling.objects.node import Toleration
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.workloads import Workload, scaled
from kubefit.scheduling.plugins.node_affinity import named_nodes
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.api_server.updates import Update
from kubefit.simulator.controllers.controller import ReconcileMode, WorkloadController
from kubefit.simulator.replica_template import ReplicaTemplate, sample_pod

_TOLERATIONS = (
    *(Toleration(f"node.kubernetes.io/{key}", "Exists", effect="NoExecute") for key in ("not-ready", "unreachable")),
    *(
        Toleration(f"node.kubernetes.io/{key}", "Exists", effect="NoSchedule")
        for key in ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
    ),
)
_HOST_NETWORK = Toleration("node.kubernetes.io/network-unavailable", "Exists", effect="NoSchedule")


def with_daemon_tolerations(template: PodTemplate) -> PodTemplate:
    added = (*_TOLERATIONS, _HOST_NETWORK) if template.spec.host_network else _TOLERATIONS
    return template.with_spec(tolerations=template.spec.tolerations + added)


def daemon_nodes(template: PodTemplate, nodes: NodeTable) -> Mask:
    """Return the nodes on which a DaemonSet wants a pod, whether or not they have room."""
    spec = with_daemon_tolerations(template).spec
    mask = nodes.selected_by(template) & ~nodes.barred_by_taints(spec.tolerations)
    return mask & nodes.named([spec.node_name]) if spec.node_name else mask


def node_of(pod: Pod) -> str:
    """Return the node that a DaemonSet's pod is on, or is meant for."""
    if pod.node or pod.only_node:
        return pod.node or pod.only_node
    return min(named_nodes(pod.template.spec.affinity.node_affinity.required) or ("",))


class DaemonSetController(WorkloadController):
    """The controller that keeps one pod of a DaemonSet on every eligible node, and rolls out updates."""

    waits_for_terminating = True

    def __init__(self, server: ApiServer, workload: Workload, mode: ReconcileMode, update: Update) -> None:
        super().__init__(server, workload, mode, update)
        cluster = server.cluster
        self._suitable = daemon_nodes(sample_pod(workload, cluster.objects).template, cluster.nodes)
        suitable = self._suitable & cluster.present
        self._nodes = dict.fromkeys(cluster.nodes.names[node] for node in np.flatnonzero(suitable).tolist())
        self.desired = len(self._nodes)
        if mode is ReconcileMode.ROLL and not self._nodes:
            server.history.warn(self.ref, "No node's labels and taints admit it, so it has no pods.")
        self._existing: dict[str, str] = {}
        """By node, its pod. Where a surge has left two, this is the old one."""
        self._under_way: dict[str, str] = {}
        """By node, the new pod that is not available yet, and so counts against maxSurge or maxUnavailable."""
        self._misplaced: list[str] = []
        """The pods on nodes where it would make none, or where it has one already."""
        for pod in sorted(
            server.pods_of(self.ref).values(), key=lambda pod: (pod.name not in self.outdated, not pod.node)
        ):
            node = node_of(pod)
            if node in self._nodes and node not in self._existing:
                self._existing[node] = pod.name
            elif (
                self._existing.get(node) in self.outdated
                and pod.name not in self.outdated
                and node not in self._under_way
            ):
                self._under_way[node] = pod.name
            else:
                self._misplaced.append(pod.name)
        self._bare = deque(node for node in self._nodes if node not in self._existing)
        strategy = workload.spec.update_strategy
        if strategy.type == "OnDelete":
            self.keep_old(self.outdated, "Under OnDelete")
        rolling = strategy.rolling_update
        self._surge = scaled(rolling.max_surge or 0, self.desired, round_up=True)
        unavailable = scaled(
            1 if rolling.max_unavailable is None else rolling.max_unavailable, self.desired, round_up=True
        )
        self._at_once = self._surge or unavailable or 1
        old = [
            node for node in self._nodes if self._existing.get(node) in self.outdated and node not in self._under_way
        ]
        self._broken = deque(node for node in old if not self.is_available(self._existing[node]))
        """The nodes whose old pod is not available, and so is replaced at once."""
        self._to_replace = deque(node for node in old if self.is_available(self._existing[node]))
        if self.outdated and not self._surge:
            self._under_way |= {node: name for node, name in self._existing.items() if name not in self.outdated}

    def draft(self) -> ReplicaTemplate:
        draft = super().draft()
        return draft._replace(template=with_daemon_tolerations(draft.template))

    def counted(self) -> list[Pod]:
        pods = self.server.pods_of(self.ref).values()
        return [pod for pod in pods if pod.name not in self.outdated and node_of(pod) in self._nodes]

    def reconcile(self) -> list[Pod]:
        if self._misplaced and self.mode is ReconcileMode.ROLL:
            self._delete_misplaced()
        created = []
        while self._bare and (pod := self._create(self._bare[0])):
            node = self._bare.popleft()
            self._existing[node] = pod.name
            if self.outdated and not self._surge:
                self._under_way[node] = pod.name
            created.append(pod)
        return created + self._replace_some()

    def create_on(self, joined: Iterable[int]) -> list[Pod]:
        """Create its pods for nodes that were absent when the controller was made."""
        names = (self.server.cluster.nodes.names[node] for node in joined if self._suitable[node])
        return [*filter(None, map(self._create, names))]

    def _delete_misplaced(self) -> None:
        """Delete the pods that it would not make. A NoSchedule taint alone removes only an outdated pod."""
        cluster, pods = self.server.cluster, self.server.pods_of(self.ref)
        template = sample_pod(self.workload, cluster.objects).template
        tolerations = (*template.spec.tolerations, Toleration("", "Exists", effect="NoSchedule"))
        may_stay = daemon_nodes(template.with_spec(tolerations=tolerations), cluster.nodes) & cluster.present
        for pod in [pods[name] for name in self._misplaced if name in pods]:
            node = cluster.nodes.position.get(node_of(pod))
            if pod.name in self.outdated or node is None or node_of(pod) in self._nodes or not may_stay[node]:
                self.delete(pod.name)
        self._misplaced = []

    def _replace_some(self) -> list[Pod]:
        for node, name in list(self._under_way.items()):
            if self.is_available(name):
                if self._existing[node] != name:
                    self.delete(self._existing[node])
                self._existing[node] = self._under_way.pop(node)
        created = []
        without_pod = 0 if self._surge else len(self._bare)
        while self._broken or (self._to_replace and len(self._under_way) + without_pod < self._at_once):
            queue = self._broken or self._to_replace
            node = queue[0]
            if not self._surge or queue is self._broken:
                self.delete(self._existing[node])
            if not (pod := self._create(node)):
                break
            self._under_way[queue.popleft()] = pod.name
            created.append(pod)
        self.record_peak()
        return created

    def _create(self, node: str) -> Pod | None:
        name = f"{self.workload.stem}-{node}"
        while not self.server.claim_name(self.workload.namespace, name):
            name += "-next"
        pod = self.replica.pod(name, self.ref, only_node=node)
        return pod if self.server.create(pod) else None
