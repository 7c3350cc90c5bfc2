"""Chooses the nodes that `maxUtilization` counts. Room that the pods cannot use is no headroom for them."""

from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property

from kubefit.scheduling.arrays import Mask
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.node_table import NodeTable
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod, PodTemplate
from kubefit.scheduling.objects.pod_spec import PodSpec
from kubefit.scheduling.objects.quantity import PODS
from kubefit.scheduling.text import listed
from kubefit.simulator.control_plane import ControlPlane
from kubefit.simulator.control_plane.staying import goes_with_its_node
from kubefit.simulator.devices import ResourceUse, amounts_of, usage_of


class Headroom:
    """The use of resources on the nodes that the question's pods could run on.

    The pods are taken from one run, so a node counts in every plan or in none. The lower bounds rely on that.
    """

    def __init__(
        self,
        plane: ControlPlane,
        resources: Iterable[str],
        asked_about: Iterable[ObjectRef] = (),
        pending: Iterable[Pod] = (),
    ) -> None:
        self._plane, self._asked_about, self._pending = plane, list(asked_about), list(pending)
        self._users = {resource: self._users_of(resource) for resource in resources}

    def counted(self, resource: str, nodes: NodeTable) -> Mask:
        """Return the nodes whose amount of the resource counts."""
        left = _open_nodes(nodes).copy()
        for pod in self._users[resource]:
            if not left.any():
                break
            left &= ~_could_run(pod, nodes)
        return _open_nodes(nodes) & ~left

    def usage(self, cluster: Cluster) -> dict[str, ResourceUse]:
        """Return the use of each limited resource, with zeros for the nodes that do not count."""
        usage = usage_of(cluster) if self._users else {}
        return {
            resource: ResourceUse(*((self.counted(resource, cluster.nodes) * row).tolist() for row in usage[resource]))
            for resource in self._users
            if resource in usage
        }

    def warnings(self, cluster: Cluster) -> Iterator[str]:
        """Yield which nodes are left out, since the report's `utilization` has them all."""
        usage = usage_of(cluster) if self._users else {}
        left_out: dict[tuple[str, ...], list[str]] = {}
        for resource in (name for name in self._users if name in usage):
            nodes = zip(
                cluster.nodes.names, self.counted(resource, cluster.nodes), usage[resource].allocatable, strict=True
            )
            if names := tuple(name for name, counts, amount in nodes if amount and not counts):
                left_out.setdefault(names, []).append(resource)
        for names, resources in left_out.items():
            yield f"It leaves out the {listed(resources)} of {listed(names)}, which the pods cannot count on."

    def _users_of(self, resource: str) -> list[Pod]:
        """Return the pods that the headroom is for: those of the question that use the resource, or else any."""
        for needs_resource in (True, False):
            for pods in self._candidates():
                users = [pod for pod in pods if not needs_resource or resource == PODS or amounts_of(pod).get(resource)]
                nodes = self._plane.cluster.nodes
                if any((_could_run(pod, nodes) & _open_nodes(nodes)).any() for pod in users):
                    return users
        return [Pod("", PodTemplate("", {}, PodSpec()))]

    def _candidates(self) -> Iterator[list[Pod]]:
        if apps := _distinct(pod for ref in self._asked_about for pod in self._plane.pods_of(ref).values()):
            yield apps + _distinct(self._pending)
        yield self._all_pods

    @cached_property
    def _all_pods(self) -> list[Pod]:
        return _distinct(pod for pods in self._plane.server.members.shared.values() for pod in pods.values())


def _is_large_enough(pod: Pod, nodes: NodeTable) -> Mask:
    """Return the nodes that would have room for the pod if they were empty."""
    mask, requests = nodes.everywhere(), pod.template.requests
    if amounts_of(pod) == requests:  # Otherwise a device plugin decides what the requests mean.
        for resource in requests.keys() & nodes.rows.keys():
            mask &= nodes.allocatable[nodes.rows[resource]] >= requests[resource]
    return mask


def _could_run(pod: Pod, nodes: NodeTable) -> Mask:
    spec = pod.template.spec
    mask = nodes.selected_by(pod.template) & ~nodes.barred_by_taints(spec.tolerations) & _is_large_enough(pod, nodes)
    return mask & nodes.named([spec.node_name]) if spec.node_name else mask


def _open_nodes(nodes: NodeTable) -> Mask:
    return nodes.derived(_neither_cordoned_nor_virtual)


def _neither_cordoned_nor_virtual(nodes: NodeTable) -> Mask:
    return ~nodes.named(node.name for node in nodes.nodes if node.spec.unschedulable or node.is_virtual)


def _distinct(pods: Iterable[Pod]) -> list[Pod]:
    """Return one pod for each size and set of rules, leaving out those that come with their node."""
    kinds: dict[Hashable, Pod] = {}
    for pod in {pod.template: pod for pod in pods}.values():
        if not goes_with_its_node(pod):
            spec = pod.template.spec
            rules = spec.node_name, tuple(spec.node_selector.items()), spec.affinity.node_affinity.required
            kinds.setdefault((rules, spec.tolerations, tuple(amounts_of(pod).items())), pod)
    return list(kinds.values())
