"""The devices that the cluster's drivers publish, by node."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from kubefit.scheduling.arrays import Ints
from kubefit.scheduling.cluster import Cluster, Ledger
from kubefit.scheduling.plugins.dynamic_resources.node_devices import NodeDevices, OutOfBudget, Verdicts
from kubefit.scheduling.plugins.dynamic_resources.objects import (
    DeviceClass,
    DeviceTaint,
    DeviceTaintRule,
    ResourceSlice,
    SliceDevice,
    expressions,
)
from kubefit.scheduling.plugins.dynamic_resources.pools import Pool, PoolId, pools_by_node
from kubefit.scheduling.plugins.dynamic_resources.rules import rules_of


class Reach(NamedTuple):
    """Some pools, and the nodes that have exactly these as their own or as their network-attached ones."""

    pools: tuple[Pool, ...]
    nodes: list[int]
    is_networked: bool


class Inventory(Ledger):
    """A ledger of each node's pools. It does not depend on the pods, so forks share it."""

    watches = (ResourceSlice, DeviceClass, DeviceTaintRule)

    def __init__(self, cluster: Cluster) -> None:
        self.rules = rules_of(cluster.kubernetes)
        slices = cluster.objects.all(ResourceSlice)
        self.pools_on = pools_by_node(slices, cluster.nodes, self.rules)
        self.networked: set[PoolId] = set()
        """The pools that more than one node can use."""
        seen: set[PoolId] = set()
        for pools in self.pools_on:
            for pool in pools:
                (self.networked if pool.id in seen else seen).add(pool.id)
        self.reaches = self._reaches()
        """By pool, the nodes whose state changes when one of its devices is taken."""
        self.has_given_up = False
        """Whether a search on these devices has ended without an answer."""
        self._verdicts = Verdicts()
        self._tainter = _Tainter(cluster, self._verdicts)
        self._devices: dict[tuple[Pool, ...], NodeDevices] = {}
        self._likeness: dict[frozenset[str] | None, Ints] = {}

    def devices_on(self, node: int) -> NodeDevices:
        pools = self.pools_on[node]
        if pools not in self._devices:
            self._devices[pools] = NodeDevices(pools, self._verdicts, self._tainter.taints_of)
        return self._devices[pools]

    def likeness(self, attributes: frozenset[str] | None) -> Ints:
        """Return a code for each node. It is equal where the devices differ only in names and in other attributes."""
        if attributes not in self._likeness:
            codes: dict[Hashable, int] = {}
            of_pool = {
                pool: codes.setdefault(
                    (pool.likeness(attributes), pool.id in self.networked, self._tainter.likeness(pool)), len(codes)
                )
                for pool in {pool: None for pools in self.pools_on for pool in pools}
            }
            of_node = [codes.setdefault(tuple([of_pool[p] for p in pools]), len(codes)) for pools in self.pools_on]
            self._likeness[attributes] = np.array(of_node, dtype=np.int64)
        return self._likeness[attributes]

    def _reaches(self) -> dict[PoolId, list[Reach]]:
        groups: dict[tuple[Pool, ...], Reach] = {}
        for node, pools in enumerate(self.pools_on):
            for is_networked in (False, True) if pools else ():
                if part := tuple([pool for pool in pools if (pool.id in self.networked) == is_networked]):
                    groups.setdefault(part, Reach(part, [], is_networked)).nodes.append(node)
        reaches: dict[PoolId, list[Reach]] = {}
        for reach in groups.values():
            for pool in reach.pools:
                reaches.setdefault(pool.id, []).append(reach)
        return reaches


class _Tainter:
    """Works out the taints that keep requests off a device: its own, and those of DeviceTaintRules."""

    def __init__(self, cluster: Cluster, verdicts: Verdicts) -> None:
        rules, objects = rules_of(cluster.kubernetes), cluster.objects
        self._is_on, self._verdicts = rules.taints, verdicts
        self._classes = {known.name: expressions(known.spec.selectors) for known in objects.all(DeviceClass)}
        self._rules = [
            (rule.spec.device_selector, rule.spec.taint)
            for rule in objects.all(DeviceTaintRule)
            if rules.taint_rules and rule.spec.device_selector and rule.spec.taint.is_hard
        ]

    def taints_of(self, pool: Pool, device: SliceDevice) -> tuple[DeviceTaint, ...]:
        if not self._is_on:
            return ()
        taints = [taint for taint in device.fields.taints if taint.is_hard]
        driver, pool_name = pool.id
        for chosen, taint in self._rules:
            if chosen.driver in (None, driver) and chosen.pool in (None, pool_name):
                of_class = () if chosen.device_class_name is None else self._classes.get(chosen.device_class_name)
                if chosen.device in (None, device.name) and of_class is not None:
                    taints += [taint] if self._selects(of_class + expressions(chosen.selectors), driver, device) else []
        return tuple(taints)

    def _selects(self, selectors: tuple[str, ...], driver: str, device: SliceDevice) -> bool:
        try:
            return self._verdicts.of(selectors, driver, device.fields) is True
        except OutOfBudget:
            return True

    def likeness(self, pool: Pool) -> Hashable:
        return tuple([self.taints_of(pool, device) for _, device in pool.devices()]) if self._rules else None
