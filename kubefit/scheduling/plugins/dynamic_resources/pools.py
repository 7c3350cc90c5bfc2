"""Works out which pools of devices each node can use."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b

import msgspec
import numpy as np

from kubefit.scheduling.node_table import NodeTable
from kubefit.scheduling.objects.selectors import NodeSelector
from kubefit.scheduling.plugins.dynamic_resources.objects import NodeAccess, ResourceSlice, SliceDevice
from kubefit.scheduling.plugins.dynamic_resources.rules import Rules

PoolId = tuple[str, str]
"""A driver and the name of one of its pools."""

_MOST_DIGESTS = 16
_encode = msgspec.msgpack.Encoder(enc_hook=lambda quantity: str(quantity.milli)).encode


@dataclass(eq=False, slots=True)
class Pool:
    """A pool as some nodes see it."""

    id: PoolId
    slices: tuple[ResourceSlice, ...]
    names: tuple[str, ...]
    """The names of the devices of all those slices, in order."""
    out_of_reach: frozenset[int]
    """The positions of the devices that only other nodes can use. They still draw on the pool's counters."""
    is_complete: bool
    duplicate: str | None
    """A device name that occurs twice, which makes the pool invalid."""

    def devices(self) -> Iterator[tuple[ResourceSlice, SliceDevice]]:
        return ((source, device) for source in self.slices for device in source.spec.devices)

    def likeness(self, attributes: frozenset[str] | None) -> tuple[object, ...]:
        """Return a value that is equal for pools that differ only in names and in other attributes than these."""
        digests = tuple([_digest(source, attributes) for source in self.slices])
        return digests, self.out_of_reach, self.is_complete, self.duplicate is None


def pools_by_node(slices: Sequence[ResourceSlice], nodes: NodeTable, rules: Rules) -> list[tuple[Pool, ...]]:
    """Return each node's pools, in the order in which they are searched."""
    by_pool, reach, whole_pools = _by_pool(slices), _Reach(nodes), rules.whole_pools
    late = {key for key, own in by_pool.items() if rules.binding_conditions and any(one.binds_late for one in own)}
    found: list[tuple[Pool, ...]] = [()] * len(nodes)
    for pool_id in sorted(by_pool, key=lambda key: (key in late, key)):
        members = _newest(by_pool[pool_id]) if whole_pools else by_pool[pool_id]
        counting = [index for index, source in enumerate(members) if source.has_counters] if whole_pools else []
        seen: dict[int, list[int]] = {}
        for index, source in enumerate(members):
            for node in reach.of_slice(source):
                seen.setdefault(node, []).append(index)
        made: dict[object, Pool] = {}
        for node, indices in seen.items():
            sources = _newest([members[index] for index in sorted({*indices, *counting})])
            out_of_reach = reach.missed(sources, node)
            key = tuple(indices), out_of_reach
            if key not in made:
                made[key] = _pool(pool_id, sources, out_of_reach, len(members if whole_pools else sources))
            found[node] += (made[key],)
    return found


def newest_by_pool(slices: Sequence[ResourceSlice]) -> list[list[ResourceSlice]]:
    """Return the slices of each pool's latest generation."""
    return [_newest(members) for members in _by_pool(slices).values()]


def _by_pool(slices: Sequence[ResourceSlice]) -> dict[PoolId, list[ResourceSlice]]:
    by_pool: dict[PoolId, list[ResourceSlice]] = {}
    for source in sorted(slices, key=lambda source: source.name):
        by_pool.setdefault((source.spec.driver, source.spec.pool.name), []).append(source)
    return by_pool


def _newest(slices: list[ResourceSlice]) -> list[ResourceSlice]:
    generation = max(source.spec.pool.generation for source in slices)
    return [source for source in slices if source.spec.pool.generation == generation]


def _pool(pool_id: PoolId, slices: list[ResourceSlice], out_of_reach: frozenset[int], published: int) -> Pool:
    names = tuple([name for source in slices for name in source.device_names])
    duplicate = None
    if len(set(names)) < len(names):
        first = {name: index for index, name in reversed(list(enumerate(names)))}
        duplicate = next(name for index, name in enumerate(names) if first[name] != index)
    is_complete = published == slices[0].spec.pool.resource_slice_count
    return Pool(pool_id, tuple(slices), names, out_of_reach, is_complete, duplicate)


class _Reach:
    """The nodes that can use a slice or a device."""

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self._selected: dict[NodeSelector, frozenset[int]] = {}

    def of(self, access: NodeAccess) -> Sequence[int] | frozenset[int]:
        if access.node_name:
            return (self._nodes.position[access.node_name],) if access.node_name in self._nodes.position else ()
        if (selector := access.node_selector) is None:
            return range(len(self._nodes)) if access.all_nodes else ()
        if selector not in self._selected:
            self._selected[selector] = frozenset(np.flatnonzero(self._nodes.matching(selector)).tolist())
        return self._selected[selector]

    def of_slice(self, source: ResourceSlice) -> Sequence[int] | frozenset[int]:
        if not source.spec.per_device_node_selection:
            return self.of(source.spec)
        return frozenset().union(*(self.of(device.fields) for device in source.spec.devices))

    def missed(self, slices: list[ResourceSlice], node: int) -> frozenset[int]:
        """Return the positions, among the devices of these slices, of those that the node cannot use."""
        positions: list[int] = []
        start = 0
        for spec in (source.spec for source in slices):
            if spec.per_device_node_selection:
                positions += [
                    start + at for at, device in enumerate(spec.devices) if node not in self.of(device.fields)
                ]
            elif node not in self.of(spec):
                positions += range(start, start + len(spec.devices))
            start += len(spec.devices)
        return frozenset(positions)


def _digest(source: ResourceSlice, attributes: frozenset[str] | None) -> bytes:
    if attributes not in source.digests:
        if len(source.digests) >= _MOST_DIGESTS:
            source.digests.clear()
        devices = [
            (
                [item for item in own.attributes.items() if attributes is None or item[0].split("/")[-1] in attributes],
                own.capacity,
                own.consumes_counters,
                own.taints,
                own.allow_multiple_allocations,
            )
            for own in (device.fields for device in source.spec.devices)
        ]
        described = _encode((source.spec.driver, source.spec.shared_counters, devices))
        source.digests[attributes] = blake2b(described, digest_size=16).digest()
    return source.digests[attributes]
