"""States linear conditions that every plan which holds must meet. The lower bound rests on them.

Each takes a set of nodes and the pods that can go nowhere else. Those of the pods that must move need no more than is
free on the nodes of the set that stay or are added.
"""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import numpy as np

from kubefit.scheduling.arrays import Floats, Mask
from kubefit.simulator.emulators.consolidate.needs import Needs
from kubefit.simulator.emulators.consolidate.plans import Plan
from kubefit.simulator.schema.questions import FailureDomain
from kubefit.simulator.simulation.headroom import Headroom

_MOST_OF_A_KIND = 64
"""Leaving conditions out can only lower the bound."""
_ROUNDING = 1e-9


class Condition(NamedTuple):
    """What one row of the relaxation is about."""

    kind: Literal["amount", "places", "apart", "utilization"]
    resource: str
    classes: Mask
    """The classes of the pods that it counts."""
    sizes: Floats
    """By class, what a pod takes."""
    failure: str | None = None
    """The zone that has failed, or "" for any one node."""


class Relaxation:
    """The conditions ``matrix @ nodes >= needed``, where `nodes` has a 1 for each node that stays and then, for each
    sample, the number of added nodes that are like it."""

    def __init__(
        self,
        needs: Needs,
        samples: list[range],
        removable: list[int],
        survive: FailureDomain | None,
        headroom: Headroom,
        shares: Mapping[str, float],
    ) -> None:
        self.needs, self.samples = needs, samples
        self._width = len(needs.cluster.nodes)
        self.removable = [node for node in removable if node not in needs.immovable]
        self.fixed = np.arange(self._width) < needs.own_nodes
        self.fixed[self.removable] = False
        self._masks = np.array(needs.masks, dtype=np.float32).reshape(len(needs.masks), self._width)
        self.conditions: list[Condition] = []
        self._rows: list[tuple[Floats, float]] = []
        failures: dict[str | None, Mask] = {None: np.zeros(self._width, dtype=np.bool_)}
        if survive == "node":
            failures[""] = failures[None]
        elif survive == "zone":
            zones = np.array([node.zone or "" for node in needs.cluster.nodes.nodes])
            failures |= {zone: zones == zone for zone in sorted(set(zones.tolist()) - {""})}
        for condition, nodes, room, weights in self._about_room():
            for failure, lost in failures.items():
                self._add(condition._replace(failure=failure), nodes & ~lost, room, weights, lost)
        for resource, use in headroom.usage(needs.cluster).items():
            self._limit_utilization(resource, headroom.counted(resource, needs.cluster.nodes), use, shares[resource])
        self.matrix = np.array([row for row, _ in self._rows]).reshape(len(self._rows), self._width)
        self.needed = np.array([needed for _, needed in self._rows])
        self.tolerance = _ROUNDING * np.abs(self.matrix).sum(axis=1)
        del self._rows

    def vector(self, plan: Plan) -> Floats:
        nodes = np.ones(self._width)
        nodes[list(plan.remove)] = 0
        for samples, count in zip(self.samples, plan.add, strict=True):
            for turn, position in enumerate(samples):
                nodes[position] = len(range(turn, count, len(samples)))
        return nodes

    def surplus(self, plan: Plan) -> Floats:
        """Return by how much the plan meets each condition. A plan with a negative one cannot hold."""
        surplus: Floats = self.matrix @ self.vector(plan) - self.needed + self.tolerance
        return surplus

    def _about_room(self) -> Iterator[tuple[Condition, Mask, Floats, Floats]]:
        """Yield each condition with its nodes, their room, and what each pod takes of it."""
        needs = self.needs
        if not needs.pods:
            return
        rooms = np.array([needs.room(limit) for limit in needs.limits]).reshape(len(needs.limits), self._width)
        largest = np.maximum(np.where(np.isfinite(rooms), rooms, 0).max(axis=1), 1)
        by_size = np.argsort(-(needs.sizes / largest).max(axis=1, initial=0), kind="stable")[:_MOST_OF_A_KIND]
        wide = sorted(needs.wide_masks.values(), key=np.count_nonzero, reverse=True)[:_MOST_OF_A_KIND]
        masks = (np.logical_or.reduce(needs.masks), *wide, *(needs.masks[number] for number in by_size))
        for nodes in {mask.tobytes(): mask for mask in masks}.values():
            inside = self._classes_within(nodes)
            for limit, room, sizes in zip(needs.limits, rooms, needs.sizes.T, strict=True):
                resource = limit.what if isinstance(limit.what, str) else "devices"
                yield Condition("amount", resource, inside, sizes), nodes, room, (sizes * inside)[needs.class_of]
        ones = np.ones(len(needs.sizes))
        for number in by_size:
            size, nodes = needs.sizes[number], needs.masks[number]
            if size.any():
                inside = self._classes_within(nodes) & (needs.sizes >= size).all(axis=1)
                places = np.floor(rooms[size > 0] / size[size > 0, None]).min(axis=0)
                yield Condition("places", "", inside, ones), nodes, places, (ones * inside)[needs.class_of]
        for limit, pods in sorted(needs.exclusive.items(), key=lambda item: -len(item[1]))[:_MOST_OF_A_KIND]:
            weights = np.zeros(len(needs.pods))
            weights[pods] = 1
            inside = np.isin(np.arange(len(ones)), needs.class_of[pods])
            room = np.maximum(needs.room(limit) - self._by_node(weights * ~needs.unsettled), 0)
            yield (
                Condition("apart", needs.pods[pods[0]].workload.key, inside, ones),
                np.asarray(self._masks[inside].any(axis=0)),
                room,
                weights,
            )

    def _add(self, condition: Condition, nodes: Mask, room: Floats, weights: Floats, lost: Mask) -> None:
        needs = self.needs
        if condition.failure is not None:
            weights = weights * needs.outlives
        if not (total := float(weights.sum())):
            return
        room = np.where(np.isfinite(room), room, 4 * total)
        free = np.maximum(room - self._by_node(weights * needs.unsettled), 0) * nodes
        row = (free + self._by_node(weights)) * ~lost
        if condition.failure == "" and nodes.any():
            # One of these nodes exists in any plan, and what it holds or has free is lost with it.
            total += max(row[nodes].min(), row[nodes & self.fixed].max(initial=0))
        self.conditions.append(condition)
        self._rows.append((row, total))

    def _limit_utilization(self, resource: str, counted: Mask, use: tuple[list[int], list[int]], share: float) -> None:
        needs = self.needs
        inside = self._classes_within(counted)
        sizes = needs.sizes[:, [limit.what == resource for limit in needs.limits]].max(axis=1, initial=0)
        weights = (sizes * inside)[needs.class_of]
        allocatable, requested = np.array(use, dtype=np.float64)
        free = share * allocatable - requested - self._by_node(weights * needs.unsettled) * counted
        self.conditions.append(Condition("utilization", resource, inside, sizes))
        self._rows.append((free + self._by_node(weights), float(weights.sum())))

    def _classes_within(self, nodes: Mask) -> Mask:
        inside: Mask = self._masks @ (~nodes).astype(np.float32) == 0
        return inside

    def _by_node(self, weights: Floats) -> Floats:
        """Return the sum of these amounts of pods on each of the cluster's own nodes."""
        housed = ~self.needs.homeless
        return np.bincount(self.needs.node[housed], weights[housed], self._width).astype(np.float64)
