"""Defines a pool: the nodes that one NodePool or one of a cloud's node groups may add, and the limits on them."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.node import Node
from kubefit.scheduling.objects.quantity import Amounts, amounts
from kubefit.scheduling.text import counted, exact_amount
from kubefit.simulator.instance_types.catalogue import InstanceType
from kubefit.simulator.node_groups import LONGEST_NAME, NodeSource
from kubefit.simulator.node_groups.instances import Launch
from kubefit.simulator.schema.request import NodeGroup

NODES = "nodes"
"""The name under which a pool's count of nodes is limited, beside its resources."""


class Offer(NamedTuple):
    """One sort of node that a pool may add. Without a `machine`, its group copies one of the cluster's nodes."""

    group: NodeGroup
    """Its name is only what tells it from the pool's other offers."""
    machine: InstanceType | None = None
    launch: Launch | None = None


@dataclass(eq=False)
class Pool:
    """A set of possible nodes, with limits that hold over all of them together."""

    name: str
    about: ObjectRef | str
    """The object that describes it."""
    title: str
    nodes: list[Node]
    """Those that it has now."""
    limits: Amounts = field(default_factory=dict)
    weight: int | None = None
    """Karpenter tries heavier pools first. Other pools have none."""
    offers: list[Offer] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    sources: list[NodeSource] = field(default_factory=list)
    """What its offers have become, once it has been added to a request's node groups."""

    def note(self, message: str, *, unmodelled: bool = False) -> None:
        self.notices.append(Notice(self.about, message, unmodelled))

    @cached_property
    def used(self) -> Counter[str]:
        return usage_of(self.nodes)

    @property
    def left(self) -> Amounts:
        """Return what each limit still allows."""
        return {name: max(0, limit - self.used[name]) for name, limit in self.limits.items()}

    def limit_in_words(self, name: str) -> str:
        limit, used = amount_in_words(name, self.limits[name]), amount_in_words(name, self.used[name])
        return f"the limit of {limit} for {self.title}, which has {used} now"


def amount_in_words(name: str, amount: int) -> str:
    return counted(amount, "node") if name == NODES else f"{exact_amount(name, amount)} {name}"


def usage_of(nodes: Iterable[Node]) -> Counter[str]:
    """Return what nodes count against a pool's limits, which is their capacity."""
    total: Counter[str] = Counter()
    for node in nodes:
        total.update(amounts(node.allocatable | node.status.capacity) | {NODES: 1})
    return total


def group_name(*parts: str) -> str:
    """Return a valid name for a node group. If it is too long, the first part is cut."""
    pool, *rest = (re.sub(r"[^a-z0-9.]+", "-", part.lower()).strip("-.") for part in parts)
    ending = "".join(f"-{part}" for part in rest if part)[: LONGEST_NAME - 12]
    return ((pool[: LONGEST_NAME - len(ending)].rstrip("-.") or "pool") + ending).rstrip("-.")
