"""Chooses the nodes of an upgrade, in their order, and makes the node that replaces each."""

from collections.abc import Iterator
from itertools import chain, count
from typing import NamedTuple

from msgspec.structs import replace

from kubefit.scheduling.errors import InputError
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.node import BETA_ZONE, ZONE, Node
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.text import agreeing, counted, listed, shown
from kubefit.simulator.instance_types.labels import service_taints
from kubefit.simulator.instance_types.prices import POOL_LABELS
from kubefit.simulator.instance_types.providers import is_spot
from kubefit.simulator.node_groups import LONGEST_NAME, NodeObject, NodeSource, check_node_count
from kubefit.simulator.node_groups.instances import follows_from_the_type
from kubefit.simulator.node_groups.peers import CONTROL_PLANE, is_worker
from kubefit.simulator.node_groups.taints import is_transient
from kubefit.simulator.schema.questions import UpgradeRequest
from kubefit.simulator.schema.request import NodeGroup
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.node_choice import chosen_nodes

_KARPENTER_POOL, _DO_NOT_DISRUPT = "karpenter.sh/nodepool", "karpenter.sh/do-not-disrupt"


class Replacement(NamedTuple):
    """An old node, and the new one with the objects that describe it and the pods that come with it."""

    old: Node
    new: Node
    objects: list[NodeObject]

    @property
    def pods(self) -> list[Pod]:
        return [item for item in self.objects if isinstance(item, Pod)]


class Pool:
    """The nodes that a request replaces."""

    def __init__(self, context: SimulationContext[UpgradeRequest]) -> None:
        if len(context.groups) > 1:
            raise InputError("takes one group at most, as the new nodes' shape.", object="request", field="nodeGroups")
        self._context = context
        self._shape = next(iter(context.groups.values()), None)
        self.nodes = _in_order(context)
        check_node_count(len(context.snapshot.nodes) + len(self.nodes))

    def replacements(self) -> list[Replacement]:
        context, shape = self._context, self._shape
        taken, made = set(context.snapshot.nodes), []
        numbered = (f"{shape.group.name}-{number}" for number in count()) if shape else iter(())
        for number, old in enumerate(self.nodes):
            source = self._source_for(old)
            name = next(name for name in (numbered if shape else _names_after(old)) if name not in taken)
            taken.add(name)
            objects = source.objects_named(name, number, old.zone if self._may_be_in(old.zone) else None)
            made.append(Replacement(old, next(item for item in objects if isinstance(item, Node)), objects))
        return made

    def warnings(self) -> Iterator[Notice]:
        context, shape = self._context, self._shape
        yield from self._warnings_about_karpenter()
        if shape is None:
            return
        if shape.group.count not in (None, len(self.nodes)) or shape.group.max is not None:
            yield Notice("nodeGroups", "Each node is replaced by one, so the group's count and max are not used.")
        model = self._source_for(self.nodes[0]).node(0)
        labels = [
            f"{key}={value}"
            for key, value in (context.request.selector or {}).items()
            if key not in model.labels or (key in POOL_LABELS and model.labels[key] != value)
        ]
        taints = [
            f"the taint {taint.key}"
            for taint in self.nodes[0].spec.taints
            if not is_transient(taint) and taint not in model.spec.taints
            if all(taint in node.spec.taints for node in self.nodes)
        ]
        if lacking := [*(f"the label {shown(label)}" for label in labels), *taints]:
            yield Notice("nodeGroups", f"The new nodes lack {listed(lacking)}, which the old ones have.")
        if left := sorted({node.zone for node in self.nodes if node.zone and not self._may_be_in(node.zone)}):
            yield Notice("nodeGroups", f"The group is not in {listed(left)}, so the nodes there change their zone.")

    def _source_for(self, old: Node) -> NodeSource:
        """Return the source of a node's replacement. An instance type alone changes the machine, and keeps the pool."""
        shape, peers = self._shape, self._context.node_groups.peers
        if shape is None:
            return NodeSource(NodeGroup("new", like=old.name), peers)
        [given] = self._context.request.node_groups
        if shape.instance is None or given.instance_type is None or given.labels or given.taints:
            return shape
        provider, own = shape.instance.machine.provider, shape.node(0).labels
        labels = {
            key: value
            for key, value in old.labels.items()
            if key in POOL_LABELS
            or not (key in own or follows_from_the_type(key, provider) or value == old.name or is_spot({key: value}))
        }
        machine = self._context.prices.type_of(old)
        of_type = service_taints(machine, spot=is_spot(old.labels), has_other_pools=True) if machine else []
        taints = tuple(taint for taint in old.spec.taints if not is_transient(taint) and taint not in of_type)
        return NodeSource(replace(shape.group, labels=labels, taints=taints), peers, shape.instance)

    def _may_be_in(self, zone: str | None) -> bool:
        """Return False if the request itself puts the new nodes in other zones."""
        for group in self._context.request.node_groups:
            if stated := group.zones or [group.labels[key] for key in (ZONE, BETA_ZONE) if key in group.labels]:
                return zone in stated
        return True

    def _warnings_about_karpenter(self) -> Iterator[Notice]:
        nodes = {node.name: node for node in self.nodes if _KARPENTER_POOL in node.labels}
        pods = self._context.snapshot.catalog.all(Pod) if nodes else ()
        held = {name for name, node in nodes.items() if node.metadata.annotations.get(_DO_NOT_DISRUPT) == "true"}
        held |= {pod.node for pod in pods if pod.node in nodes and pod.annotations.get(_DO_NOT_DISRUPT) == "true"}
        if held:
            message = (
                f"{_DO_NOT_DISRUPT} keeps Karpenter from replacing {counted(len(held), 'node')} "
                f"({listed(sorted(held))}), unless a terminationGracePeriod overrides it. "
                f"{agreeing(len(held), 'It is', 'They are')} drained here."
            )
            yield Notice("snapshot", message)


def _in_order(context: SimulationContext[UpgradeRequest]) -> list[Node]:
    """Return the nodes as they are named, or else zone by zone."""
    request = context.request
    nodes = chosen_nodes(context.snapshot.nodes, request.nodes, request.selector)
    if request.nodes:
        if virtual := [node.name for node in nodes if node.is_virtual]:
            raise InputError(
                f"{virtual[0]} is a virtual node, so nothing replaces it.", object="request", field="nodes"
            )
        return nodes
    nodes = [node for node in nodes if not node.is_virtual and (request.selector or _is_worker(node))]
    if not nodes:
        raise InputError("the cluster has no worker node to replace.", object="request", field="nodes")
    return sorted(nodes, key=lambda node: (node.zone or "", len(node.name), node.name))


def _is_worker(node: Node) -> bool:
    return is_worker(node) and not any(taint.key in CONTROL_PLANE for taint in node.spec.taints)


def _names_after(old: Node) -> Iterator[str]:
    stem = f"{old.name[: LONGEST_NAME - len('-new')].rstrip('-.')}-new"
    return chain([stem], (f"{stem}-{number}" for number in count(2)))
