"""Repeats a drain scenario so that advice can be tested against it."""

from collections import Counter
from collections.abc import Sequence

from kubefit.scheduling.objects.base import ObjectRef
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.control_plane.group_restarts import delete_restarted, restarted_with
from kubefit.simulator.control_plane.node_loss import leaving, make_again, take_out
from kubefit.simulator.schema.questions import LossMode
from kubefit.simulator.simulation.result import WorkloadResult


class Replay:
    """One drain scenario, as a change that advice can apply and undo."""

    def __init__(self, start: ControlPlane, nodes: Sequence[str], mode: LossMode) -> None:
        cluster = start.cluster
        self._nodes = [cluster.nodes.position[name] for name in nodes]
        self._movable = leaving(start, self._nodes, mode)
        self._restarted = restarted_with(start.server, self._movable)
        self._mode = mode

    def apply(self, plane: ControlPlane, only: ObjectRef | None = None) -> list[WorkloadResult]:
        """Take the nodes out and re-create their pods. With `only`, the nodes are out already."""
        if only is None:
            delete_restarted(plane.server, take_out(plane, self._nodes, self._mode))
        # It is no advice to tolerate the cordon and go back.
        plane.cluster.taint_nodes(self._nodes, (), down=True)
        evicted = [pod for pod in self._movable if only in (None, pod.workload)]
        restarted = [pod for pod in self._restarted if only in (None, pod.workload)]
        loss = make_again(plane, evicted, restarted=restarted)
        workloads: dict[ObjectRef, WorkloadResult] = {}
        for pod, node in loss.homes.items():
            workload = workloads.setdefault(pod.workload, WorkloadResult(pod.workload, 0, Counter()))
            workload.desired += bool(node) or pod.template.priority >= 0
            workload.on_nodes.update([node] if node else [])
        return list(workloads.values())

    def undo(self, plane: ControlPlane, start: ControlPlane, workload: ObjectRef) -> None:
        server = plane.server
        for pod in (*self._movable, *self._restarted):
            if pod.workload == workload and (successor := server.pods_of(workload).get(pod.name)):
                server.delete(successor)
