"""The cluster state that scheduling reads and changes, stored as arrays over nodes."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import filterfalse, zip_longest
from typing import Any, ClassVar, Self, TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace

from kubefit.scheduling.arrays import Ints, Mask
from kubefit.scheduling.errors import InputError
from kubefit.scheduling.kernels import bound, kernel
from kubefit.scheduling.label_index import NodeCounts, PodGroup, PodGroups, SelectedCount, bump, count_nodes
from kubefit.scheduling.many_pods import with_pods, without_pod
from kubefit.scheduling.node_table import NON_ZERO_CPU_ROW, NON_ZERO_MEMORY_ROW, PODS_ROW, NodeTable
from kubefit.scheduling.object_store import ObjectStore
from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.node import Node, Taint
from kubefit.scheduling.objects.pod import ORDINAL_LABELS, Pod, PodTemplate
from kubefit.scheduling.objects.quantity import PODS
from kubefit.scheduling.objects.selectors import Selector
from kubefit.scheduling.reservation_overlap import Overlap, overlap_among
from kubefit.scheduling.versions import DEFAULT_VERSION, KubernetesVersion

L = TypeVar("L", bound="Ledger")

_MOST_FOOTPRINTS = 4096


class _Footprint(msgspec.Struct, gc=False):
    """What binding a pod of one template changes."""

    terminating: bool
    cells: memoryview
    """The cells of `requested`, row after row."""
    charges: list[tuple[int, int]]
    """The offset of each row there, with the amount."""
    group: NodeCounts


class Ledger:
    """A plugin's index over a cluster: built on first use, then told of every change.

    It holds nothing that the cluster's pods and objects do not, so it may be dropped and built again at any time.
    That is why evicting a pod frees its devices with no further code.
    """

    watches: ClassVar[tuple[type[ApiObject], ...]] = ()
    """The kinds of object whose change makes the cluster drop this ledger."""
    reads_only_pods: ClassVar[bool] = False
    """Whether it reads no object and nothing of the nodes, so that it can be built once for all jobs on a snapshot."""

    def __init__(self, cluster: "Cluster") -> None:
        pass

    def add_pod(self, pod: Pod, node: int) -> None:
        pass

    def add_replicas(self, pods: list[Pod], nodes: list[int]) -> None:
        """Add pods of one template. Override it where that is quicker than adding each."""
        for pod, node in zip(pods, nodes, strict=True):
            self.add_pod(pod, node)

    def remove_pod(self, pod: Pod, node: int) -> None:
        pass

    def put(self, item: ApiObject) -> None:
        pass

    def fork(self) -> Self:
        """Return an independent copy. The default suits a ledger that never changes."""
        return self


class Cluster:
    """The nodes, bound pods and other objects of a simulated cluster."""

    def __init__(
        self,
        nodes: Sequence[Node] = (),
        objects: Iterable[ApiObject] = (),
        kubernetes: KubernetesVersion = DEFAULT_VERSION,
    ) -> None:
        self.kubernetes = kubernetes
        """The version that it runs. It never changes, so a ledger may depend on it."""
        self.nodes = NodeTable(nodes)
        self.objects = ObjectStore(objects)
        self.present: Mask = self.nodes.everywhere()
        """False for a node that was removed. It keeps its position, and nothing may count it."""
        self.requested: Ints = np.zeros_like(self.nodes.allocatable)
        """The sum of the bound pods' requests, with the rows of `nodes.allocatable`."""
        self._pods_on: list[Sequence[Pod]] = [()] * len(self.nodes)
        self._unlisted: list[tuple[list[Pod], list[int]]] = []
        """Runs of replicas, with their nodes, that `_pods_on` lacks. Most are never looked up by node."""
        self._groups = PodGroups()
        self.version = 0
        """A counter that grows by one with every change."""
        self._pods_added = 0
        self._ledgers: dict[type[Ledger], Any] = {}
        self._origin: Cluster | None = None
        self._following: list[Ledger] = []
        self._overlaps: dict[int, Overlap] = {}
        self._footprints: dict[PodTemplate, _Footprint] = {}

    def fork(self) -> Self:
        twin = copy.copy(self)
        self._footprints, twin._footprints = {}, {}
        twin.objects, twin._groups = self.objects.fork(), self._groups.fork()
        twin.present, twin.requested = self.present.copy(), self.requested.copy()
        twin._pods_on, twin._unlisted = self.pods_on.copy(), []
        twin._overlaps = self._overlaps.copy()
        twin._keep_ledgers({kind: ledger.fork() for kind, ledger in self._ledgers.items()})
        return twin

    def ledger(self, kind: type[L]) -> L:
        if kind not in self._ledgers:
            built = self._inherited(kind, self._origin) if self._origin and kind.reads_only_pods else kind(self)
            self._keep_ledgers(self._ledgers | {kind: built})
        found: L = self._ledgers[kind]
        return found

    def share_ledgers(self) -> None:
        """Have all later forks start their ledgers of pods from those of the cluster as it is now."""
        self._origin = self.fork()

    def prepare_like(self, fork: "Cluster") -> None:
        """Build the ledgers that `fork` had to build, so that later forks inherit them."""
        for kind in fork._ledgers.keys() - self._ledgers.keys():
            self.ledger(kind)

    @property
    def pods_on(self) -> list[Sequence[Pod]]:
        """Each node's pods, in the order in which they came. A node's entry is replaced when its pods change."""
        if self._unlisted:
            added: dict[int, list[Pod]] = defaultdict(list)
            for pods, nodes in self._unlisted:
                for pod, node in zip(pods, nodes, strict=True):
                    added[node].append(pod)
            for node, pods in added.items():
                self._pods_on[node] = with_pods(self._pods_on[node], pods)
            self._unlisted = []
        return self._pods_on

    @property
    def other_changes(self) -> int:
        """A counter that grows with every change but the adding of a pod."""
        return self.version - self._pods_added

    @property
    def node_count(self) -> int:
        return int(np.count_nonzero(self.present))

    def node_positions(self) -> list[int]:
        positions: list[int] = np.flatnonzero(self.present).tolist()
        return positions

    def bound_pods(self) -> Iterator[tuple[Pod, int]]:
        return ((pod, node) for node, pods in enumerate(self.pods_on) for pod in pods)

    def groups_for(self, selector: Selector) -> PodGroups:
        """Return the index of bound pods in which this selector can be looked up."""
        by_ordinal = not ORDINAL_LABELS.isdisjoint([requirement.key for requirement in selector.requirements])
        return self.ledger(_GroupsByOrdinal).groups if by_ordinal else self._groups

    def count_pods(self, selector: Selector, namespace: str | None, where: Callable[[PodGroup], bool]) -> NodeCounts:
        """Count the matching bound pods on each node, in `namespace` or, if it is None, in all."""
        return self.groups_for(selector).by_node(selector, namespace, where)

    def pod_counter(self, selector: Selector, namespace: str) -> SelectedCount:
        """Return a count of the matching bound pods that is quick to take again, as long as pods are only added."""
        return SelectedCount(self.groups_for(selector), selector, namespace)

    def allocatable_of(self, resource: str) -> Ints:
        column: Ints = self.nodes.allocatable[self.nodes.row(resource)]
        return column

    def requested_of(self, resource: str) -> Ints:
        column: Ints = self.requested[self.nodes.row(resource)]
        return column

    def add_pod(self, pod: Pod, node: int) -> None:
        pods_on = self.pods_on
        pods_on[node] = with_pods(pods_on[node], (pod,))
        self._count(pod, node, 1)
        self._pods_added += 1
        if pod.reserved_for or node in self._overlaps:
            self._recount_overlap(node)
        for ledger in self._following:
            ledger.add_pod(pod, node)

    def add_replicas(self, pods: Sequence[Pod], choose: Callable[[int, Callable[[int], bool]], list[int]]) -> list[Pod]:
        """Bind pods that differ only in name to the nodes that `choose` returns, as `Cycle.best_nodes` does.

        `requested` follows each pod before the next node is chosen, and all else follows at the end. That would
        miscount the room of a reservation, so a cluster that has one binds none. Return the pods that were bound.
        """
        if self._overlaps:
            return []
        footprint = self._footprint(pods[0])
        chosen = choose(len(pods), bound(_charge, self.requested.ravel(), np.array(footprint.charges, dtype=np.int64)))
        names = self.nodes.names
        placed = [replace(pod, node=names[node]) for pod, node in zip(pods, chosen, strict=False)]
        self._unlisted.append((placed, chosen))
        count_nodes(footprint.group, chosen)
        for ledger in self._following:
            ledger.add_replicas(placed, chosen)
        self.version += len(placed)
        self._pods_added += len(placed)
        return placed

    def remove_pod(self, pod: Pod) -> None:
        node = self.nodes.position[pod.node]
        pods_on = self.pods_on
        pods_on[node] = without_pod(pods_on[node], pod)
        self._count(pod, node, -1)
        if node in self._overlaps:
            self._recount_overlap(node)
        for ledger in self._following:
            ledger.remove_pod(pod, node)

    def put(self, item: ApiObject) -> None:
        """Add an object, or replace the one of its kind, namespace and name."""
        self.objects.put(item)
        self.version += 1
        self._keep_ledgers({kind: ledger for kind, ledger in self._ledgers.items() if type(item) not in kind.watches})
        for ledger in self._ledgers.values():
            ledger.put(item)

    def delete(self, item: ApiObject) -> None:
        """Delete an object. Any ledger may have indexed it, so all are built again when they are next used."""
        self.objects.delete(item)
        self.version += 1
        self._keep_ledgers({})

    def add_nodes(self, nodes: Sequence[Node]) -> None:
        known_rows = len(self.requested)
        self.nodes = NodeTable(nodes, self.nodes)
        self.present = np.append(self.present, np.ones(len(nodes), dtype=np.bool_))
        self.requested = np.pad(self.requested, ((0, len(self.nodes.allocatable) - known_rows), (0, len(nodes))))
        self._pods_on += [()] * len(nodes)
        for resource, row in self.nodes.rows.items():
            if row >= known_rows:  # No node offered it so far, so what pods asked of it was not counted.
                self.requested[row] = [sum(pod.template.requests.get(resource, 0) for pod in on) for on in self.pods_on]
        for node in list(self._overlaps):
            self._recount_overlap(node)
        self.version += 1
        self._footprints = {}
        self._keep_ledgers({})

    def taint_nodes(self, nodes: Sequence[int], taints: Sequence[Taint], *, down: bool = False) -> None:
        """Add taints to nodes, which keep their pods. With `down`, no pod can start on them."""
        self.nodes = self.nodes.tainted(nodes, taints, down=down)
        self.version += 1

    def remove_node(self, node: int) -> tuple[Pod, ...]:
        """Remove a node, and return the pods that were on it."""
        pods = tuple(self.pods_on[node])
        for pod in pods:
            self.remove_pod(pod)
        self.present[node] = False
        self.version += 1
        return pods

    def restore_node(self, node: int) -> None:
        """Put a removed node back, with no pods. Unlike `add_nodes`, it keeps the ledgers."""
        self.present[node] = True
        self.version += 1

    def _inherited(self, kind: type[L], origin: "Cluster") -> L:
        ledger = origin.ledger(kind).fork()
        for node, (before, now) in enumerate(zip_longest(origin.pods_on, self.pods_on, fillvalue=())):
            if before is not now:
                staying = set(before).intersection(now)
                for pod in filterfalse(staying.__contains__, before):
                    ledger.remove_pod(pod, node)
                for pod in filterfalse(staying.__contains__, now):
                    ledger.add_pod(pod, node)
        return ledger

    def _keep_ledgers(self, ledgers: dict[type[Ledger], Any]) -> None:
        self._ledgers = ledgers
        self._following = [ledger for kind, ledger in ledgers.items() if kind.add_pod is not Ledger.add_pod]

    def _recount_overlap(self, node: int) -> None:
        for row, shared in self._overlaps.pop(node, {}).items():
            self.requested[row, node] += shared
        if (overlap := overlap_among(self.pods_on[node], self.nodes)) is not None:
            self._overlaps[node] = overlap
            for row, shared in overlap.items():
                self.requested[row, node] -= shared

    def _count(self, pod: Pod, node: int, sign: int) -> None:
        footprint = self._footprints.get(pod.template)
        if footprint is None or footprint.terminating is not pod.terminating:
            if len(self._footprints) == _MOST_FOOTPRINTS:
                self._footprints.clear()
            footprint = self._footprints[pod.template] = self._footprint(pod)
        cells = footprint.cells
        for offset, amount in footprint.charges:
            try:
                cells[offset + node] += sign * amount
            except ValueError:
                raise self.overflow(pod, node) from None
        bump(footprint.group, node, sign)
        self.version += 1

    def overflow(self, pod: Pod, node: int) -> InputError:
        return InputError(f"the requests on {self.nodes.names[node]} overflow 64 bits.", object=pod.title)

    def _footprint(self, pod: Pod) -> _Footprint:
        template, nodes = pod.template, self.nodes
        width, (cpu, memory) = len(nodes.names), template.non_zero_requests
        charges = [(PODS_ROW * width, 1), (NON_ZERO_CPU_ROW * width, cpu), (NON_ZERO_MEMORY_ROW * width, memory)]
        for resource, asked in template.requests.items():
            if resource in nodes.rows and resource != PODS:
                charges.append((nodes.rows[resource] * width, asked))
        group = self._groups.counts_for(template.shared_identity, pod.terminating)
        return _Footprint(pod.terminating, self.requested.ravel().data, charges, group)


@kernel("boolean(int64[::1], int64[:, ::1], int64)", allocates=False)
def _charge(cells: Ints, charges: Ints, node: int) -> bool:
    """Add a pod's requests to a node. Return False if a sum overflows."""
    lowest = 0
    for index in range(len(charges)):
        cell = charges[index, 0] + node
        cells[cell] += charges[index, 1]
        lowest = min(lowest, cells[cell])
    return lowest == 0


class _GroupsByOrdinal(Ledger):
    """Pod groups for the rare selector that tells a StatefulSet's pods apart. Other selectors see them as one group."""

    reads_only_pods = True

    def __init__(self, cluster: Cluster) -> None:
        self.groups = PodGroups()
        for pod, node in cluster.bound_pods():
            self.add_pod(pod, node)

    def add_pod(self, pod: Pod, node: int) -> None:
        bump(self.groups.counts_for(pod.template.identity, pod.terminating), node, 1)

    def remove_pod(self, pod: Pod, node: int) -> None:
        bump(self.groups.counts_for(pod.template.identity, pod.terminating), node, -1)

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin.groups = self.groups.fork()
        return twin
