"""One scenario, in the form in which advice tries it again."""

from collections import Counter
from collections.abc import Sequence

from simulator.controllers.control_plane import ControlPlane
from simulator.emulators.drain.scenarios import goes_with_its_node, make_again, remove_nodes
from simulator.emulators.result import Tally


class Replay:
    def __init__(self, start: ControlPlane, nodes: Sequence[str]) -> None:
        cluster = start.server.cluster
        self._nodes = [cluster.nodes.position[name] for name in nodes]
        self._movable = [pod for node in self._nodes for pod in cluster.pods_on[node] if not goes_with_its_node(pod)]

    def make(self, plane: ControlPlane, only: str | None = None) -> list[Tally]:
        """For one workload, the nodes are gone already."""
        if only is None:
            remove_nodes(plane.server, self._nodes)
        loss = make_again(plane, [pod for pod in self._movable if only in (None, pod.workload)])
        tallies: dict[str, Tally] = {}
        for pod, node in loss.homes.items():
            tally = tallies.setdefault(pod.workload, Tally(pod.workload, 0, Counter()))
            tally.desired += bool(node) or pod.template.priority >= 0
            tally.on_nodes.update([node] if node else [])
        return list(tallies.values())

    def take_back(self, plane: ControlPlane, start: ControlPlane, workload: str) -> None:
        server = plane.server
        for pod in self._movable:
            if pod.workload == workload and (successor := server.pods_of(workload).get(pod.name)):
                server.delete(successor)
