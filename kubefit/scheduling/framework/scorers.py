"""Scorers, which score all nodes for a pod and the replicas that follow it."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from kubefit.scheduling.arrays import Ints, Mask, Scores
from kubefit.scheduling.kernels import bound
from kubefit.scheduling.objects.pod import Pod

MAX_SCORE = 100

Normalize = Callable[[Ints, Mask], Ints]
"""The NormalizeScore extension point: raw scores and the feasible nodes, to scores from 0 to 100."""


class Scorer(ABC):
    """A plugin's scores for all nodes, kept current as replicas are placed."""

    stays_current = False
    """Whether one call of `score` is enough, as `add_pod` sees to the rest and the feasible set does not matter."""
    is_local = False
    """Whether `add_pod` writes no score but that node's."""
    works_in_bulk = False
    """As `Filter.works_in_bulk`."""

    def is_current(self, feasible: Mask) -> bool:
        """Return whether `score` would change nothing."""
        return False

    @abstractmethod
    def score(self, feasible: Mask, out: Scores) -> None:
        """Write the feasible nodes' normalised scores.

        `out` keeps its values between calls, and `feasible` is the same object until it changes, so a scorer need only
        redo what the last placement touched.
        """

    @abstractmethod
    def add_pod(self, pod: Pod, node: int) -> None:
        """Update the scores for a replica that the cluster already has."""


class ClassScorer(Scorer):
    """A scorer that puts the nodes in a few classes, and scores those. A placement moves only its own node."""

    is_local = True
    classes: Scores
    """Each node's class."""
    class_scores: Scores
    """Each class's score, or -1 if it has no feasible node. It is replaced when there are more classes."""

    @abstractmethod
    def score_classes(self, feasible: Mask) -> None:
        """Write `class_scores`. Until `feasible` changes, `add_pod` keeps them current."""

    @abstractmethod
    def rule_out(self, node: int, before: Mask, after: Mask) -> None:
        """Write `class_scores` again, where this node alone is feasible `before` and not `after`."""

    def score(self, feasible: Mask, out: Scores) -> None:
        self.score_classes(feasible)
        self.class_scores.take(self.classes, out=out)


class FixedScorer(Scorer):
    """A scorer whose raw scores depend on the nodes alone, never on their pods."""

    def __init__(self, raw: Ints, normalize: Normalize | None = None) -> None:
        self._raw = raw
        self._normalize = normalize
        self.stays_current = normalize is None
        self.is_local = self.works_in_bulk = type(self) is FixedScorer  # A subclass may follow placements.
        self._scored_for: Mask | None = None

    def is_current(self, feasible: Mask) -> bool:
        return self.is_local and feasible is self._scored_for

    def score(self, feasible: Mask, out: Scores) -> None:
        if feasible is not self._scored_for:
            out[:] = self._normalize(self._raw, feasible) if self._normalize else self._raw
            self._scored_for = feasible

    def add_pod(self, pod: Pod, node: int) -> None:
        pass


class LocalScorer(Scorer):
    """A scorer that needs no normalising, and for which a placement changes only that node's score.

    Of the bound pods, its function reads only `cluster.requested`.
    """

    stays_current = is_local = works_in_bulk = True

    def __init__(self, score_range: Callable[..., None], *arguments: object) -> None:
        """`score_range` is called with the arguments, then the first node, the one after the last, and the output."""
        self.score_range = bound(score_range, *arguments)
        self._out: Scores

    def score(self, feasible: Mask, out: Scores) -> None:
        self._out = out
        self.score_range(0, len(out), out)

    def add_pod(self, pod: Pod, node: int) -> None:
        self.score_range(node, node + 1, self._out)


def by_highest(raw: Ints, feasible: Mask) -> Ints:
    """Scale the scores so that the highest is 100, as upstream's DefaultNormalizeScore does."""
    highest = int((raw * feasible).max(initial=0))
    return MAX_SCORE * raw // highest if highest else np.zeros_like(raw)


def by_highest_reversed(raw: Ints, feasible: Mask) -> Ints:
    return MAX_SCORE - by_highest(raw, feasible)


def by_range(raw: Ints, feasible: Mask) -> Ints:
    """Scale the scores in integers so that the lowest is 0 and the highest 100. If they are equal, all get 0."""
    among = raw[feasible]
    lowest, highest = int(among.min()), int(among.max())
    return (raw - lowest) * MAX_SCORE // (highest - lowest) if highest > lowest else np.zeros_like(raw)
