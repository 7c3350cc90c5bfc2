"""Topology-aware scheduling: chooses the domains, such as racks or hosts, that the pods of one set go to."""

from collections.abc import Mapping
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from kubefit.scheduling.arrays import Ints
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.node_table import NodeTable
from kubefit.scheduling.objects.base import Labels
from kubefit.scheduling.objects.node import HOSTNAME
from kubefit.scheduling.objects.pod import PodTemplate
from kubefit.scheduling.objects.quantity import PODS
from kubefit.scheduling.objects.selectors import Selector
from kubefit.simulator.kinds.kueue import TopologyRequest

_PLENTY = 2**31
"""More pods than any set has. Counts are capped at it, so that their sums cannot overflow."""


class Promise(NamedTuple):
    """Room that is kept for admitted pods which the scheduler has not been given yet."""

    template: PodTemplate
    domains: tuple[Labels, ...]


class _Tree(NamedTuple):
    """The domains of the nodes that have every level's label. Those of a level are numbered in the order of names."""

    nodes: Ints
    domain: list[Ints]
    """By level, the domain of each of `nodes`."""
    first_node: list[Ints]
    """By level, an index into `nodes` for each domain."""


def _tree(nodes: NodeTable, levels: tuple[str, ...]) -> _Tree:
    paths = sorted(
        (tuple(node.labels[level] for level in levels), position)
        for position, node in enumerate(nodes.nodes)
        if all(level in node.labels for level in levels)
    )
    tree = _Tree(np.array([position for _, position in paths], dtype=np.int64), [], [])
    for depth in range(1, len(levels) + 1):
        numbers: dict[tuple[str, ...], int] = {}
        domain = np.array([numbers.setdefault(path[:depth], len(numbers)) for path, _ in paths], dtype=np.int64)
        tree.domain.append(domain)
        tree.first_node.append(np.unique(domain, return_index=True)[1])
    return tree


def seat(promise: Promise, cluster: Cluster, requested: Ints) -> list[int]:
    """Add the promised pods to `requested`, each on the first node of its domain with room. Return those nodes."""
    seats: list[int] = []
    for domain, pods in groupby(promise.domains):
        room = _room(promise.template, cluster, requested) * cluster.nodes.with_labels(Selector.of(domain))
        nodes = (node for node in np.flatnonzero(room).tolist() for _ in range(room[node]))
        taken = list(islice(nodes, len(list(pods))))
        add_requests(promise.template, taken, cluster, requested)
        seats += taken
    return seats


def add_requests(template: PodTemplate, nodes: list[int], cluster: Cluster, requested: Ints) -> None:
    for resource, asked in (template.requests | {PODS: 1}).items() if nodes else ():
        np.add.at(requested[cluster.nodes.row(resource)], nodes, asked)


def room_for(template: PodTemplate, cluster: Cluster, requested: Ints) -> Ints:
    """Return how many such pods each node can still hold. Like Kueue, it ignores affinity between pods and volumes."""
    nodes = cluster.nodes
    usable = cluster.present & nodes.selected_by(template) & ~nodes.barred_by_taints(template.spec.tolerations)
    usable[list(nodes.down)] = False
    return _room(template, cluster, requested) * (usable if nodes.cordoned is None else usable & ~nodes.cordoned)


def _room(template: PodTemplate, cluster: Cluster, requested: Ints) -> Ints:
    room = np.full(len(cluster.nodes), _PLENTY, dtype=np.int64)
    for resource, asked in (template.requests | {PODS: 1}).items():
        if asked:
            row = cluster.nodes.row(resource)
            np.minimum(room, np.maximum(cluster.nodes.allocatable[row] - requested[row], 0) // asked, out=room)
    return room


def choose_domains(
    nodes: NodeTable, levels: tuple[str, ...], room: Ints, count: int, request: TopologyRequest
) -> tuple[Labels, ...] | int:
    """Return a node selector for each of `count` pods or, if they do not all fit, the most that would."""
    tree = nodes.derived(_tree, levels)
    holds = [np.bincount(domain, weights=room[tree.nodes]).astype(np.int64) for domain in tree.domain]
    fullest_first = not (request.required or request.preferred)
    level = len(levels) - 1 if fullest_first else levels.index(request.required or request.preferred)
    while request.preferred and not request.required and level and holds[level].max(initial=0) < count:
        level -= 1
    most = int(holds[level].max(initial=0) if request.required else holds[level].sum())
    if most < count:
        return most
    taken = _fill(holds[level], np.flatnonzero(holds[level]), count, fullest_first=fullest_first)
    for below in range(level + 1, len(levels)):
        inside = np.isin(tree.domain[below - 1][tree.first_node[below]], list(taken))
        taken = _fill(holds[below], np.flatnonzero(inside), count, fullest_first=False)
    keys = levels[-1:] if levels[-1] == HOSTNAME else levels
    selectors: list[Labels] = []
    for domain, pods in sorted(taken.items()):
        labels = nodes[int(tree.nodes[tree.first_node[-1][domain]])].labels
        selectors += [{key: labels[key] for key in keys}] * pods
    return tuple(selectors)


def _fill(holds: Ints, among: Ints, count: int, *, fullest_first: bool) -> Mapping[int, int]:
    """Return how many pods go to each domain. The last is the tightest that holds all that are left."""
    waiting = among[np.argsort(holds[among] if fullest_first else -holds[among], kind="stable")]
    taken: dict[int, int] = {}
    for index, domain in enumerate(waiting.tolist()):
        if holds[domain] >= count or (fullest_first and not index and holds[waiting[-1]] >= count):
            enough = waiting[index:][holds[waiting[index:]] >= count]
            return taken | {int(enough[holds[enough].argmin()]): count}
        taken[domain] = int(holds[domain])
        count -= taken[domain]
    return taken
