"""Packs pods onto nodes roughly as the scheduler would, several hundred times faster.

It knows sizes, which nodes a pod may use, a workload's own spread, and the default profile's three main scores. Its
answers only choose which plans are worth scheduling. It reads plain arrays, and nothing of a request.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kubefit.scheduling.arrays import Floats, Ints, Mask
from kubefit.scheduling.kernels import kernel


class Shapes(NamedTuple):
    """The nodes to choose from, a row each."""

    room: Floats
    """By limit. The first two are cpu and memory."""
    allocatable: Floats
    """Of cpu and memory, for the scores."""
    zone: Ints
    is_new: Mask
    """Whether a plan could have a larger node in its place."""


class Rules(NamedTuple):
    """Where the replicas of one workload may go. A skew of 0 stands for no constraint."""

    mask: int
    """The row of `Workloads.masks`."""
    most_on_a_node: int
    most_in_a_zone: int
    host_skew: int = 0
    zone_skew: int = 0
    prefers_spread: bool = False
    outlives_node: bool = True


class Workloads(NamedTuple):
    """The sets of replicas to place, a row each."""

    size: Floats
    rules: Ints
    """The fields of `Rules`."""
    masks: Mask
    """The shapes that pods may use."""


class Weights(NamedTuple):
    """The weights of the scores. That of `free_room` is negative for a scheduler that fills nodes."""

    free_room: float = 1.0
    balance: float = 1.0
    spread: float = 2.0


class Packing(NamedTuple):
    """How well some nodes hold the pods."""

    overload: float
    """By what part of their room the new nodes are too small. It is negative if there is room to spare."""
    stranded: int
    """The pods that no node would take even at twice its size."""


def pack(
    shapes: Shapes, workloads: Workloads, weights: Weights, nodes: Ints, arrivals: Ints, lost: range, seed: int
) -> Packing:
    """Place the pods on nodes of these shapes, which must be sorted by zone.

    Each row of `arrivals` is a workload and a number of its replicas. Once all are placed, those on the nodes at the
    positions `lost` are placed again. A pod that fits nowhere overloads a new node. `seed` breaks ties.
    """
    return Packing(*_pack(*shapes, *workloads, *weights, nodes, arrivals, lost.start, lost.stop, seed))


_MASK, _MOST_ON_A_NODE, _MOST_IN_A_ZONE, _HOST_SKEW, _ZONE_SKEW, _PREFERS_SPREAD, _OUTLIVES_NODE = range(7)
_CPU, _MEMORY = range(2)
# The rows of the state, which has a column for each node.
_PER_CPU, _PER_MEMORY, _OVERLOAD, _POINTS, _REPLICAS = range(5)

# A node's key is its points, and below those its position, scrambled to break ties. So the best node is a plain max.
_TIE_BITS = 20
_TIES = (1 << _TIE_BITS) - 1
_OVERFULL = -1e6
_BARRED = -1e9
_NO_NODE = int(_BARRED / 2) << _TIE_BITS
_CLOSED = -2.0
"""The overload that is allowed on a node that the pod may not use. No pod leaves a node under -1."""
_SKEWS = 6
"""What the default spread constraints add to every node's raw score."""
_SLOPE_STEPS = 8

_TABLE, _ROW, _WHOLE = "float64[:, ::1]", "float64[::1]", "int64[::1]"


@kernel(f"void({_TABLE}, {_TABLE}, {_TABLE}, {_ROW}, {_ROW}, float64, float64, uint64, uint64)", allocates=False)
def _rate(
    free: Floats,
    per_room: Floats,
    state: Floats,
    size: Floats,
    allowed: Floats,
    free_room: float,
    balance: float,
    start: int,
    stop: int,
) -> None:
    """Work out each node's overload with one more pod, and its points. Any node with room beats all that have none."""
    overload, points = state[_OVERLOAD], state[_POINTS]
    for node in range(start, stop):
        overload[node] = -1.0
    for limit in range(len(size)):
        asked = size[limit]
        if asked > 0:
            for node in range(start, stop):
                overload[node] = max(overload[node], (asked - free[limit, node]) * per_room[limit, node])
    asked_cpu, asked_memory = size[_CPU], size[_MEMORY]
    for node in range(start, stop):
        cpu = (free[_CPU, node] - asked_cpu) * state[_PER_CPU, node]
        memory = (free[_MEMORY, node] - asked_memory) * state[_PER_MEMORY, node]
        score = free_room * np.floor((np.floor(100 * cpu) + np.floor(100 * memory)) / 2)
        score += balance * np.floor(100 - 50 * abs(cpu - memory))
        score = _OVERFULL * (1 + overload[node]) if overload[node] > 0 else score
        points[node] = _BARRED if overload[node] > allowed[node] else score


@kernel(f"float64({_TABLE}, {_ROW}, {_ROW})", allocates=False)
def _fewest_copies(free: Floats, size: Floats, allowed: Floats) -> float:
    """Return how many such pods the fullest of the nodes that they may use has room for."""
    fewest = np.inf
    for limit in range(len(size)):
        for node in range(len(allowed) if size[limit] > 0 else 0):
            if allowed[node] > _CLOSED:
                fewest = min(fewest, np.floor(max(free[limit, node], 0.0) / size[limit]))
    return fewest


@kernel(f"float64({_TABLE}, uint64, uint64, float64)", allocates=False)
def _least_overload(state: Floats, start: int, stop: int, enough: float) -> float:
    """Return the least overload among these nodes, or the first that is no more than `enough`."""
    least = np.inf
    for node in range(start, stop):
        if state[_OVERLOAD, node] < least and state[_POINTS, node] > _BARRED:
            least = state[_OVERLOAD, node]
            if least <= enough:
                break
    return least


@kernel(
    f"Tuple((float64, int64))({_TABLE}, {_TABLE}, {_TABLE}, {_WHOLE}, uint64[::1], int64[:, ::1], {_ROW}, {_WHOLE},"
    f" {_ROW}, {_WHOLE}, float64, float64, float64, int64, int64, float64)",
    allocates=False,
)
def _place(  # noqa: C901 (A call between kernels for each replica would cost more than the work.)
    free: Floats,
    per_room: Floats,
    state: Floats,
    keys: Ints,
    starts: NDArray[np.uint64],
    by_zone: Ints,
    size: Floats,
    rule: Ints,
    allowed: Floats,
    reached: Ints,
    free_room: float,
    balance: float,
    spread: float,
    replicas: int,
    ties: int,
    peak: float,
) -> tuple[float, int]:
    """Place the replicas of one workload. Return the peak overload so far, and how many were stranded."""
    zones, on_node, points, in_zone, best = len(reached), state[_REPLICAS], state[_POINTS], by_zone[0], by_zone[1]
    per_host, per_zone = math.log(len(keys) + 2), math.log(zones + 2)
    most = float(rule[_MOST_ON_A_NODE])
    if rule[_HOST_SKEW]:
        most = min(most, _fewest_copies(free, size, allowed) + rule[_HOST_SKEW])
    on_node[:] = 0
    in_zone[:] = 0
    # After the first replica, only the node that took the last one is looked at again.
    start, stop, slope, most_on_node = starts[0], starts[zones], 0.0, 0.0
    for replica in range(replicas):
        _rate(free, per_room, state, size, allowed, free_room, balance, start, stop)
        if on_node[start] >= most:
            points[start] = _BARRED
        emptiest, fullest = replicas, 0
        for zone in range(zones):
            if reached[zone]:
                emptiest, fullest = min(emptiest, in_zone[zone]), max(fullest, in_zone[zone])
        scale = rule[_PREFERS_SPREAD] * spread * 100 / (_SKEWS + most_on_node * per_host + fullest * per_zone)
        if abs(scale * per_host - slope) * _SLOPE_STEPS > slope:
            start, stop, slope = starts[0], starts[zones], scale * per_host
        for node in range(start, stop):
            keys[node] = np.int64(np.int32(points[node] - slope * on_node[node])) << _TIE_BITS | np.int64(node) ^ ties
        top, top_zone, least = _NO_NODE, 0, np.inf
        for zone in range(zones):
            first, end = starts[zone], starts[zone + 1]
            if first < stop and start < end:
                highest = _NO_NODE
                for node in range(first, end):
                    highest = max(highest, keys[node])
                best[zone] = highest
            ahead = in_zone[zone] - emptiest
            if in_zone[zone] < rule[_MOST_IN_A_ZONE] and not 0 < rule[_ZONE_SKEW] <= ahead:
                key = best[zone] - (int(scale * per_zone * max(ahead, 0)) << _TIE_BITS)
                if key > top:
                    top, top_zone = key, zone
                if replica == replicas - 1 and peak < 0:
                    least = min(least, _least_overload(state, first, end, peak))
        if top == _NO_NODE:
            return peak, replicas - replica
        chosen = top & _TIES ^ ties
        if state[_OVERLOAD, chosen] > 0 or replica == replicas - 1:
            peak = max(peak, min(least, state[_OVERLOAD, chosen]))
        for limit in range(len(size)):
            free[limit, chosen] -= size[limit]
        on_node[chosen] += 1
        in_zone[top_zone] += 1
        most_on_node = max(most_on_node, on_node[chosen])
        start, stop = np.uint64(chosen), np.uint64(chosen + 1)
    return peak, 0


@kernel(
    f"Tuple((float64, int64))({_TABLE}, {_TABLE}, {_WHOLE}, boolean[::1], {_TABLE}, int64[:, ::1], boolean[:, ::1],"
    f" float64, float64, float64, {_WHOLE}, int64[:, ::1], int64, int64, int64)"
)
def _pack(
    room: Floats,
    allocatable: Floats,
    zone_of: Ints,
    is_new: Mask,
    sizes: Floats,
    rules: Ints,
    masks: Mask,
    free_room: float,
    balance: float,
    spread: float,
    nodes: Ints,
    arrivals: Ints,
    first_lost: int,
    past_lost: int,
    seed: int,
) -> tuple[float, int]:
    count, limits, zones = len(nodes), room.shape[1], 0
    free, per_room, state = np.empty((limits, count)), np.empty((limits, count)), np.empty((5, count))
    allowed, starts = np.empty((len(masks), count)), np.empty(count + 1, np.uint64)
    for node in range(count):
        shape = nodes[node]
        for limit in range(limits):
            free[limit, node], per_room[limit, node] = room[shape, limit], 1 / max(room[shape, limit], 1e-9)
        state[_PER_CPU, node] = 1 / max(allocatable[shape, _CPU], 1.0)
        state[_PER_MEMORY, node] = 1 / max(allocatable[shape, _MEMORY], 1.0)
        if node == 0 or zone_of[shape] != zone_of[nodes[node - 1]]:
            starts[zones], zones = node, zones + 1
    starts[zones] = count
    reached = np.empty((len(masks), zones), np.int64)
    for mask in range(len(masks)):
        for zone in range(zones):
            reached[mask, zone] = 0
            for node in range(starts[zone], starts[zone + 1]):
                allowed[mask, node] = 1.0 * is_new[nodes[node]] if masks[mask, nodes[node]] else _CLOSED
                reached[mask, zone] |= masks[mask, nodes[node]]
    keys, by_zone = np.empty(count, np.int64), np.empty((2, zones), np.int64)
    displaced, rule = np.empty(len(arrivals), np.int64), np.empty(rules.shape[1], np.int64)
    peak, stranded = -1.0, 0
    for again in range(2):
        for arrival in range(len(arrivals)):
            workload, replicas = arrivals[arrival, 0], displaced[arrival] if again else arrivals[arrival, 1]
            if not replicas:
                continue
            for field in range(len(rule)):
                rule[field] = 0 if again and field in (_HOST_SKEW, _ZONE_SKEW) else rules[workload, field]
            seed = (seed * 1103515245 + 12345) % 2**31
            size, mask, ties = sizes[workload], rule[_MASK], seed >> 8 & _TIES
            peak, left = _place(
                free, per_room, state, keys, starts, by_zone, size, rule, allowed[mask], reached[mask],
                free_room, balance, spread, replicas, ties, peak,
            )  # fmt: skip
            stranded, displaced[arrival] = stranded + left, 0
            for node in range(first_lost, past_lost):
                displaced[arrival] += rule[_OUTLIVES_NODE] * int(state[_REPLICAS, node])
        allowed[:, first_lost:past_lost] = _CLOSED
    return peak, stranded
