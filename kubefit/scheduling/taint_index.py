"""An index of nodes' taints, which finds those that a toleration covers without trying them all."""

from collections.abc import Iterable
from itertools import compress, product

import numpy as np

from kubefit.scheduling.arrays import Ints, Mask
from kubefit.scheduling.objects.node import Taint, Toleration

_Pattern = tuple[str, str | None, str]
"""A toleration's key, value and effect. An empty key or effect stands for any, and so does a value of None."""


class TaintIndex:
    """The taints of some nodes, given as pairs of a node's position and a taint."""

    def __init__(self, pairs: Iterable[tuple[int, Taint]]) -> None:
        nodes_of: dict[Taint, list[int]] = {}
        for node, taint in pairs:
            nodes_of.setdefault(taint, []).append(node)
        self._taints = list(nodes_of)
        self._nodes_of = [np.array(nodes, dtype=np.int64) for nodes in nodes_of.values()]
        self._nodes: Ints = np.array([node for nodes in nodes_of.values() for node in nodes], dtype=np.int64)
        self._sizes: Ints = np.array([len(nodes) for nodes in self._nodes_of], dtype=np.int64)
        self._hard: Mask = np.array([taint.is_hard for taint in self._taints], dtype=np.bool_)
        covered: dict[_Pattern, list[int]] = {}
        for number, taint in enumerate(self._taints):
            for pattern in product((taint.key, ""), (taint.value, None), (taint.effect, "")):
                covered.setdefault(pattern, []).append(number)
        self._covered = covered

    def __bool__(self) -> bool:
        return bool(self._taints)

    def untolerated(self, tolerations: Iterable[Toleration], *, hard: bool) -> dict[Taint, Ints]:
        """Return the nodes that have each untolerated taint."""
        numbers = np.flatnonzero(self._left_by(tolerations, hard)).tolist()
        return {self._taints[number]: self._nodes_of[number] for number in numbers}

    def untolerated_nodes(self, tolerations: Iterable[Toleration], *, hard: bool) -> Ints:
        """Return each node once for every untolerated taint that it has."""
        return self._nodes[self._left_by(tolerations, hard).repeat(self._sizes)]

    def barring(self, tolerations: Iterable[Toleration], among: Mask) -> dict[Taint, int]:
        """Return how many of these nodes have each untolerated hard taint, if any does."""
        counts = np.add.reduceat(among[self._nodes], self._sizes.cumsum() - self._sizes, dtype=np.int64)
        found = self._left_by(tolerations, True) & (counts > 0)
        return dict(zip(compress(self._taints, found.tolist()), counts[found].tolist(), strict=True))

    def _left_by(self, tolerations: Iterable[Toleration], hard: bool) -> Mask:
        left: Mask = self._hard == hard
        for toleration in tolerations:
            value = toleration.value if toleration.operator in ("", "Equal") else None
            if covered := self._covered.get((toleration.key, value, toleration.effect)):
                if toleration.compares:
                    covered = [number for number in covered if toleration.tolerates(self._taints[number])]
                left[covered] = False
        return left
