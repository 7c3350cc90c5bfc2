"""What becomes of a cluster's pods when some of its nodes are gone."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from scheduling.cluster import Cluster
from scheduling.objects.pod import MIRROR_ANNOTATION, Pod
from simulator.controllers.api_server import ApiServer, without_allocations
from simulator.controllers.control_plane import ControlPlane
from simulator.emulators.result import stranded_among


@dataclass
class Loss:
    plane: ControlPlane
    """As it stands once every pod has been tried."""
    evicted: list[Pod]
    """As they were on the lost nodes. Pods that go with their node, or were already terminating, are not here."""
    homes: dict[Pod, str]
    """For each pod that needed a new node, the one it got, or "" for none."""
    homeless: list[Pod]
    """Those left without a node, and those that they preempted and left so. Placeholders do not count."""
    victims: dict[Pod, str]
    """As `homes`, for the pods of other nodes that were preempted."""

    @property
    def moved(self) -> int:
        return sum(map(bool, self.homes.values()))

    @property
    def unplaced(self) -> int:
        return len(self.homeless)

    @property
    def fits(self) -> bool:
        return not self.homeless


def failure_domains(cluster: Cluster, each: Literal["node", "zone"]) -> dict[str, list[int]]:
    """The positions of the nodes that fail together, by name. A node with no zone label is in no zone."""
    domains: dict[str, list[int]] = {}
    for position in cluster.node_positions():
        node = cluster.nodes[position]
        if name := node.name if each == "node" else node.zone:
            domains.setdefault(name, []).append(position)
    return domains


def lose(plane: ControlPlane, nodes: Iterable[int]) -> Loss:
    """Remove the nodes all at once from a fork of `plane`, make their pods again and schedule them."""
    plane.server.quotas.add_up()  # once, for all forks to share
    after = plane.fork()
    loss = make_again(after, remove_nodes(after.server, nodes))
    plane.server.cluster.prepare_like(after.server.cluster)
    # An answer rests on every loss that was tried, whichever of them its report shows.
    plane.server.history.unmodelled |= after.server.history.unmodelled
    return loss


def remove_nodes(server: ApiServer, nodes: Iterable[int]) -> list[Pod]:
    """Returns their pods that can live elsewhere."""
    removed = [pod for node in nodes for pod in server.cluster.remove_node(node)]
    for pod in removed:
        # Without its node it counts as no departure. No room was freed, so pods that wait for room need no new try.
        server.forget(replace(pod, node=""))
    return [pod for pod in removed if not goes_with_its_node(pod)]


def make_again(plane: ControlPlane, movable: list[Pod]) -> Loss:
    server = plane.server
    earlier_preemptions = len(server.history.preemptions)
    successors = {pod: made for pod in movable if (made := server.successor(pod) or _by_hand(pod))}
    for pod, made in successors.items():
        if pod.workload in server.alterations:
            successors[pod] = replace(made, template=server.altered(made.template, pod.workload))
        server.create(successors[pod], admitted_before=True)
    plane.run((), successors.values())

    homes = {pod: server.pods_of(pod.workload).get(pod.name, made).node for pod, made in successors.items()}
    preemptions = server.history.preemptions[earlier_preemptions:]
    stranded = [each.victim for each in stranded_among(preemptions, server)]
    left = [pod for pod, node in homes.items() if not node and pod.template.priority >= 0]
    homeless = list({pod.key: pod for pod in (*stranded, *left)}.values())
    seen = {pod.key for pod in homes}
    victims = {}
    for pod in (each.victim for each in preemptions):
        if pod.key not in seen and not pod.terminating:
            seen.add(pod.key)
            successor = server.pods_of(pod.workload).get(pod.name)
            victims[pod] = successor.node if successor else ""
    return Loss(plane, [pod for pod in movable if not pod.terminating], homes, homeless, victims)


def goes_with_its_node(pod: Pod) -> bool:
    """DaemonSet pods, static pods, and whatever only holds room there."""
    return (
        pod.stand_in
        or pod.workload.startswith("DaemonSet/")
        or MIRROR_ANNOTATION in pod.annotations
        or any(owner.kind in ("Node", "DaemonSet") for owner in pod.template.owners)
    )


def _by_hand(pod: Pod) -> Pod | None:
    """Nothing makes a pod with no controller again. Whoever wants it will, so it needs room like any other."""
    return None if pod.terminating else without_allocations(pod)
