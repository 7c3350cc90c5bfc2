"""Gives a pod all of its Orin SoCs on one board, as SuperEdge's extender does."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from kubefit.scheduling.arrays import Ints, Mask
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework import Binding, Cause, Cycle, Filter, FixedFilter, Rejection, Scorer
from kubefit.scheduling.framework.devices import Detection, InputChecks, Usage, VendorReport
from kubefit.scheduling.framework.node_states import Answers, NodeStates
from kubefit.scheduling.node_table import NodeTable
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.base import ApiObject, Strict
from kubefit.scheduling.objects.devices import Device, Holder, Meter, Slot, slots_of
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.objects.quantity import Amounts
from kubefit.scheduling.plugins.allocator import Allocator, occupancy
from kubefit.scheduling.text import listed

WANTS_BOARD = "superedge.io/device-board"
BOUND_BOARD = "superedge.io/pod-bind-board"
POLICY = "superedge.io/pod-bind-orin-policy"
SOCS = "superedge.io/device-orin"
"""The name under which reports count the slots of all boards together."""

_NUMBER = re.compile(r"[+-]?[0-9]{1,18}")
_BOARD = re.compile(rf"{re.escape(WANTS_BOARD)}-({_NUMBER.pattern})")
_SLOT = re.compile(rf"{re.escape(SOCS)}-({_NUMBER.pattern})")
_POLICIES = ("binpack", "spread")

Slots = frozenset[int]


class Board(NamedTuple):
    """An Orin board's number, and a set of its SoC slots."""

    number: int
    slots: Slots


Boards = tuple[Board, ...]
"""A node's boards, by rising number."""


class OrinBoardArgs(Strict, frozen=True):
    """The args of OrinBoard."""

    policy: Literal["binpack", "spread"] = "binpack"


class FreeSlots(NodeStates[Boards]):
    """The ledger of the free slots on every node's boards."""

    def concerns(self, pod: Pod) -> bool:
        return BOUND_BOARD in pod.annotations

    def state_of(self, cluster: Cluster, node: int, pods: Sequence[Pod]) -> Boards:
        boards = cluster.nodes.derived(_boards).get(node, ())
        held = list(_holdings(pods)) if boards else []
        return tuple(
            Board(number, slots.difference(*(taken.slots for _, taken in held if taken.number == number)))
            for number, slots in boards
        )


class OrinBoard(Allocator[int], VendorReport, Detection, InputChecks):
    """The plugin that stands for SuperEdge's Orin scheduler extender."""

    name = "OrinBoard"
    Args = OrinBoardArgs
    args: OrinBoardArgs
    reads_annotations = (BOUND_BOARD, POLICY)
    writes = (BOUND_BOARD,)

    def applies(self, cycle: Cycle) -> bool:
        return _wants_board(cycle.pod)

    def filter(self, cycle: Cycle) -> Filter:
        policy = self._policy(cycle)
        if policy in _POLICIES:
            return self._choices(cycle).as_filter()
        detail = f'Its annotation {POLICY} is "{policy[:60]}", and must be binpack or spread.'
        unknown = Rejection.final(f'unknown orin policy "{policy[:60]}"', Cause("names an unknown Orin policy", detail))
        return FixedFilter((cycle.cluster.nodes.everywhere(), unknown))

    def score(self, cycle: Cycle) -> Scorer:
        spread = self._policy(cycle) == "spread"
        raw = cycle.cluster.ledger(FreeSlots).ask(cycle.cluster, ("score", spread), partial(_raw_score, spread))
        return raw.as_scorer(_as_extender)

    def allocate(self, cycle: Cycle, node: int) -> int | Rejection:
        return self._choices(cycle).at(node)

    def write(self, cycle: Cycle, binding: Binding, allocation: int) -> None:
        binding.annotations[BOUND_BOARD] = binding.labels[BOUND_BOARD] = str(allocation)

    def _policy(self, cycle: Cycle) -> str:
        return cycle.pod.annotations.get(POLICY) or self.args.policy

    def _choices(self, cycle: Cycle) -> Answers[Boards, int | Rejection]:
        question = _slots_asked(cycle.pod), self._policy(cycle) == "spread"
        return cycle.cluster.ledger(FreeSlots).ask(cycle.cluster, question, partial(_choose, *question))

    @classmethod
    def demand(cls, pod: Pod) -> str | None:
        return "an Orin board" if _wants_board(pod) else None

    @classmethod
    def validate(cls, item: ApiObject | Pod) -> str | None:
        if isinstance(item, Node) and WANTS_BOARD in (item.status.capacity or item.allocatable):
            invalid = [f"{name} is {digits}" for name, _, digits in _decimal_maps(item) if digits.strip("01")]
            if invalid:
                return f"A board's slots are written in 0s and 1s, but {listed(invalid)}. Such a board is left out."
        return None

    @classmethod
    def cluster_notices(cls, cluster: Cluster, enabled: bool) -> Iterator[Notice]:
        for node in cluster.nodes.derived(_boards) if enabled else ():
            for pod in cluster.pods_on[node]:
                if _wants_board(pod) and not _NUMBER.fullmatch(pod.annotations.get(BOUND_BOARD, "")):
                    yield Notice(pod.ref, f"Its annotation {BOUND_BOARD} names no board, so it holds no slot.")

    @classmethod
    def usage(cls, cluster: Cluster) -> dict[str, Usage]:
        fitted = cluster.nodes.derived(_boards)
        if not fitted:
            return {}
        total, used, nothing = np.zeros((3, len(cluster.nodes)), dtype=np.int64)
        for node, boards in fitted.items():
            total[node] = _count(boards)
            used[node] = total[node] - _count(cluster.ledger(FreeSlots).at(cluster, node))
        # A decimal map is no amount, so it is kept out of the totals.
        maps = {name: Usage(nothing, nothing) for name in cluster.nodes.rows if _BOARD.fullmatch(name)}
        return maps | {SOCS: Usage(total, used)}

    @classmethod
    def amounts(cls, pod: Pod) -> Amounts:
        return {SOCS: len(_slots_asked(pod))} if _wants_board(pod) else {}

    @classmethod
    def describe(cls, cluster: Cluster, node: int) -> dict[str, Any]:
        boards = cluster.nodes.derived(_boards).get(node, ())
        held = list(_holdings(cluster.pods_on[node])) if boards else []
        described = []
        for number, slots in boards:
            here = {pod.key: taken.slots for pod, taken in held if taken.number == number}
            holders = {slot: sorted(key for key in here if slot in here[key]) for slot in sorted(slots)}
            described.append(
                {
                    "index": number,
                    **occupancy(len(slots), sum(map(bool, holders.values())), here),
                    "slots": [{"index": slot, "holders": keys} for slot, keys in holders.items()],
                }
            )
        return {"boards": described} if described else {}

    @classmethod
    def devices_in(cls, described: Mapping[str, Any]) -> Iterator[Device]:
        for board in described.get("boards", ()):
            slots = tuple(Slot(slot["index"], tuple(slot["holders"])) for slot in board["slots"])
            holders = tuple(Holder(name, slots_of(name, slots)) for name in board["holders"])
            use = Meter("SoCs", board["used"], board["total"])
            yield Device("Boards", f"Board {board['index']}", "", (use,), holders, slots)


def _decimal_maps(node: Node) -> Iterator[tuple[str, int, str]]:
    """Yield each board's resource name, number and digits."""
    for name, quantity in (node.status.capacity or node.allocatable).items():
        if WANTS_BOARD in name and (match := _BOARD.fullmatch(name)):
            yield name, int(match[1]), str(quantity.value)


def _boards(nodes: NodeTable) -> dict[int, Boards]:
    """Return the boards of the nodes that have any. From the right, a board's digits stand for the slots 1, 2, 3..."""
    fitted: dict[int, dict[int, Slots]] = {}
    for position, node in enumerate(nodes.nodes):
        for _, number, digits in _decimal_maps(node):
            if not digits.strip("01"):
                slots = frozenset(slot for slot, digit in enumerate(reversed(digits), 1) if digit == "1")
                fitted.setdefault(position, {})[number] = slots
    return {node: tuple(Board(number, slots[number]) for number in sorted(slots)) for node, slots in fitted.items()}


def _wants_board(pod: Pod) -> bool:
    for container in pod.template.spec.all_containers:
        if WANTS_BOARD in container.resources.limits or WANTS_BOARD in container.resources.requests:
            return True
    return False


def _slots_asked(pod: Pod) -> Slots:
    names = (name for container in pod.template.spec.containers for name in container.resources.limits)
    return frozenset(int(match[1]) for match in map(_SLOT.fullmatch, names) if match)


def _holdings(pods: Sequence[Pod]) -> Iterator[tuple[Pod, Board]]:
    """Yield the slots that each pod holds. Upstream frees them as soon as the pod is being deleted."""
    for pod in pods:
        number = pod.annotations.get(BOUND_BOARD)
        if number and _NUMBER.fullmatch(number) and not pod.terminating and _wants_board(pod):
            yield pod, Board(int(number), _slots_asked(pod))


def _count(boards: Boards) -> int:
    return sum(len(board.slots) for board in boards)


def _choose(asked: Slots, spread: bool, free: Boards) -> int | Rejection:
    fitting = [board for board in free if asked <= board.slots]
    if fitting:
        return (max if spread else min)(fitting, key=lambda board: len(board.slots)).number
    slots = f"the slot{'s' * (len(asked) > 1)} {listed(sorted(asked), 19)}"
    detail = f"Each pod asks for {slots} on one Orin board, and no board it may use has that free."
    cause = Cause("finds no Orin board with its slots free", detail if asked else "No node it may use has a board.")
    return Rejection.curable("{node} has not enough resource", cause)


def _raw_score(spread: bool, free: Boards) -> int:
    return _count(free) if spread else max(0, 100 - _count(free))


def _as_extender(raw: Ints, feasible: Mask) -> Ints:
    """Normalise as for an extender, which scores from 0 to 10. kube-scheduler multiplies that by 10."""
    top = int(raw[feasible].max())
    return 10 * raw // top * 10 if top else raw
