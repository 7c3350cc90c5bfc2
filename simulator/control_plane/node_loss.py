"""Removes nodes from a cluster and reschedules their pods."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from scheduling.cluster import Cluster
from scheduling.objects.pod import MIRROR_ANNOTATION, Pod
from simulator import devices
from simulator.api_server import ApiServer
from simulator.api_server.history import Preemption
from simulator.control_plane import ControlPlane
from simulator.control_plane.successors import successor_of
from simulator.kinds import traits_of


@dataclass
class Loss:
    """The result of removing some nodes and rescheduling their pods."""

    plane: ControlPlane
    """The control plane once every pod has been tried."""
    evicted: list[Pod]
    """The pods as they were on the lost nodes, except those that cannot move or were already terminating."""
    homes: dict[Pod, str]
    """For each pod that needed a new node, the one it got, or "" for none."""
    homeless: list[Pod]
    """The evicted and preempted pods that are left without a node. Placeholders do not count."""
    victims: dict[Pod, str]
    """The same as `homes`, for the pods of other nodes that were preempted."""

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
    """Return the positions of the nodes that fail together, by node or zone name. Nodes need a label to have a zone."""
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
    loss = make_again(after, movable(after.remove_nodes(nodes)))
    plane.cluster.prepare_like(after.server.cluster)
    plane.history.keep_unmodelled_of(after.history)
    return loss


def movable(pods: Iterable[Pod]) -> list[Pod]:
    """Return the pods that can live on another node."""
    return [pod for pod in pods if not goes_with_its_node(pod)]


def make_again(plane: ControlPlane, evicted: list[Pod]) -> Loss:
    server = plane.server
    earlier_preemptions = len(server.history.preemptions)
    successors = {pod: made for pod in evicted if (made := successor_of(server, pod) or _by_hand(pod))}
    for pod, made in successors.items():
        if pod.workload in server.alterations:
            successors[pod] = replace(made, template=server.altered(made.template, pod.workload))
        server.create(successors[pod], admitted_before=True)
    plane.run((), successors.values())

    homes = {pod: server.pods_of(pod.workload).get(pod.name, made).node for pod, made in successors.items()}
    preemptions = server.history.preemptions[earlier_preemptions:]
    stranded = [preemption.victim for preemption in stranded_among(preemptions, server)]
    left = [pod for pod, node in homes.items() if not node and pod.template.priority >= 0]
    homeless = list({pod.key: pod for pod in (*stranded, *left)}.values())
    seen = {pod.key for pod in homes}
    victims = {}
    for pod in (preemption.victim for preemption in preemptions):
        if pod.key not in seen and not pod.terminating:
            seen.add(pod.key)
            successor = server.pods_of(pod.workload).get(pod.name)
            victims[pod] = successor.node if successor else ""
    return Loss(plane, [pod for pod in evicted if not pod.terminating], homes, homeless, victims)


def goes_with_its_node(pod: Pod) -> bool:
    """Return True for DaemonSet pods, static pods and placeholders, which cannot move to another node."""
    return (
        pod.placeholder
        or traits_of(pod.workload.kind).one_per_node
        or MIRROR_ANNOTATION in pod.annotations
        or any(owner.kind == "Node" or traits_of(owner.kind).one_per_node for owner in pod.template.owners)
    )


def _by_hand(pod: Pod) -> Pod | None:
    """Return a bare pod as its user would recreate it. No controller does that, but it still needs room."""
    return None if pod.terminating else devices.without_allocations(pod)


def stranded_among(preemptions: Iterable[Preemption], server: ApiServer) -> list[Preemption]:
    """Return the preemptions whose victim has no node now. Victims of negative priority do not count."""
    return [
        preemption
        for preemption in preemptions
        if not preemption.while_settling
        and preemption.victim.template.priority >= 0
        and not preemption.victim.terminating
        if not preemption.made_again
        or (
            (successor := server.pods_of(preemption.victim.workload).get(preemption.victim.name)) and not successor.node
        )
    ]
