"""Ranks nodes by how hard their pods are to move."""

from collections import Counter

from kubefit.scheduling.objects.quantity import CPU, MEMORY
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.control_plane.node_loss import leaving


class NodeOrders:
    """The orders in which nodes are best chosen for removal, and best drained."""

    def __init__(self, plane: ControlPlane, nodes: list[int]) -> None:
        self._nodes = plane.cluster.nodes
        largest = {name: max(1, int(plane.cluster.allocatable_of(name).max())) for name in (CPU, MEMORY)}
        self._shares: dict[int, list[float]] = {}
        """By node, its pods' sizes as shares of the largest node, in falling order."""
        for node in nodes:
            requests = (pod.template.requests for pod in leaving(plane, [node], "remove"))
            shares = (max(own.get(name, 0) / amount for name, amount in largest.items()) for own in requests)
            self._shares[node] = sorted(shares, reverse=True)

    def hardest_first(self) -> list[int]:
        """Return the order of the drains. Large pods move first, before small ones have split up the free room."""
        return sorted(self._shares, key=self._shares.__getitem__, reverse=True)

    def easiest_first(self, nodes: list[int]) -> list[int]:
        """Return those with few and small pods first, from each zone in turn so that the zones shrink alike."""
        sizes, taken = Counter(self._nodes[node].zone for node in nodes), Counter[str | None]()
        turns = {}
        for node in sorted(nodes, key=lambda node: sum(1e-9 + share**2 for share in self._shares[node])):
            zone = self._nodes[node].zone
            taken[zone] += 1
            turns[node] = (taken[zone] - 0.5) / sizes[zone]
        return sorted(turns, key=turns.__getitem__)
