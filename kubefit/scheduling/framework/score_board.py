"""Holds the scores of one cycle, and keeps them ranked as replicas are placed."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from kubefit.scheduling.arrays import Ints, Mask, Scores
from kubefit.scheduling.framework.plugin import Plugin
from kubefit.scheduling.framework.scorers import ClassScorer, FixedScorer, LocalScorer, Scorer
from kubefit.scheduling.framework.selection import ALL_NODES, NO_NODE, Ranking
from kubefit.scheduling.objects.pod import Pod

if TYPE_CHECKING:
    from kubefit.scheduling.framework.cycle import Cycle

_ONE_CLASS: Scores = np.zeros(1, dtype=np.int32)


class ScoreBoard:
    """The scores of a cycle, with a row for each plugin whose score varies by node."""

    def __init__(self, cycle: "Cycle") -> None:
        self._weights = weights = cycle.profile.weights
        self._constants: dict[str, int] = {}
        self._scorers: dict[str, Scorer] = {}
        self._by_class: ClassScorer | None = None
        self._class_weight = 0
        self._rows: dict[str, Scores] = {}
        names = []
        for plugin in cycle.at("score"):
            answer = plugin.score(cycle)
            if isinstance(answer, int | np.integer):
                self._constants[plugin.name] = int(answer)
            elif answer is not None:
                self._scorers[plugin.name] = answer
                if isinstance(answer, ClassScorer) and self._by_class is None:
                    self._by_class, self._class_weight = answer, weights[plugin.name]
                else:
                    names.append(plugin.name)
        self._feasible = feasible = cycle.feasible
        self._scores: Scores = np.zeros((len(names), len(feasible)), dtype=np.int32)
        self._row_weights: Scores = np.array([weights[name] for name in names], dtype=np.int32)
        self._to_refresh: list[tuple[Scorer, Scores]] = []
        for index, name in enumerate(names):
            scorer, row = self._scorers[name], self._scores[index]
            self._rows[name] = row
            if scorer.stays_current:
                scorer.score(feasible, row)
            else:
                self._to_refresh.append((scorer, row))
        self._sort_followers()
        self._is_local = all(scorer.is_local or not scorer.stays_current for scorer in self._followers)
        self.works_in_bulk = all(scorer.works_in_bulk for scorer in self._followers)
        self._changed = ALL_NODES
        """The one node whose total may have changed since the last choice, or none, or all."""
        if self._by_class:
            self._by_class.score_classes(feasible)
        self._rank()

    def best_node(self, feasible: Mask, draw: float) -> int:
        """Return the top node at the fraction `draw` of the ties."""
        changed, by_class = self._changed, self._by_class
        if feasible is not self._feasible:
            changed = ALL_NODES
            if by_class:
                by_class.score_classes(feasible)
        for scorer, row in self._to_refresh:
            if not scorer.is_current(feasible):
                scorer.score(feasible, row)
                changed = ALL_NODES
        if by_class and by_class.class_scores is not self._class_scores:
            self._rank()
            changed = ALL_NODES
        self._feasible, self._changed = feasible, NO_NODE
        return self._ranking.choose(feasible, changed, draw)

    def ties_with(self, node: int) -> Ints:
        return self._ranking.ties_with(node)

    def add_pod(self, pod: Pod, node: int) -> None:
        for score_range, row in self._local_rows:
            score_range(node, node + 1, row)
        for scorer in self._followers:
            scorer.add_pod(pod, node)
        self._changed = node if self._changed == NO_NODE and self._is_local else ALL_NODES

    def rule_out(self, node: int, before: Mask, after: Mask) -> None:
        """Note that the node of the last placement is no longer feasible, and that no other node has changed."""
        if self._feasible is before:
            self._feasible = after
        if self._by_class:
            self._by_class.rule_out(node, before, after)

    def refresh(self, plugins: list[Plugin]) -> bool:
        """Score all nodes again for these plugins. Return False if that takes new scorers."""
        for plugin in plugins:
            scorer = self._scorers.get(plugin.name)
            if type(scorer) is not LocalScorer:
                return False
            scorer.score(self._feasible, self._rows[plugin.name])
        self._changed = ALL_NODES
        return True

    def ask_again(self, cycle: "Cycle", plugins: list[Plugin]) -> bool:
        """Replace these plugins' scorers. Return False if one skips the old or the new pod, which changes the rows."""
        for plugin in plugins:
            if plugin in cycle.at("score"):
                scorer, row = plugin.score(cycle), self._rows.get(plugin.name)
                if not isinstance(scorer, Scorer) or row is None:
                    return False
                self._scorers[plugin.name] = scorer
                scorer.score(cycle.feasible, row)
        self._sort_followers()
        self._changed = ALL_NODES
        return True

    def weighted_scores(self, plugins: tuple[Plugin, ...]) -> dict[str, Ints]:
        nothing = np.zeros(len(self._feasible), dtype=np.int64)
        scores: dict[str, Scores | int] = {**self._constants, **self._rows}
        for name, scorer in self._scorers.items():
            if scorer is self._by_class:
                scores[name] = self._by_class.class_scores[self._by_class.classes]
        names = [plugin.name for plugin in plugins if plugin.name in scores]
        return {name: (nothing + scores[name]) * self._weights[name] for name in names}

    def _sort_followers(self) -> None:
        """List who is told of a placement. A LocalScorer's function is called directly, which is twice as quick."""
        self._local_rows: list[tuple[Callable[..., None], Scores]] = []
        self._followers: list[Scorer] = []
        for name, scorer in self._scorers.items():
            if type(scorer) is LocalScorer:
                self._local_rows.append((scorer.score_range, self._rows[name]))
            elif type(scorer) is not FixedScorer:
                self._followers.append(scorer)

    def _rank(self) -> None:
        if self._by_class:
            classes, self._class_scores = self._by_class.classes, self._by_class.class_scores
        else:
            classes, self._class_scores = np.zeros(len(self._feasible), dtype=np.int32), _ONE_CLASS
        self._ranking = Ranking(self._scores, self._row_weights, classes, self._class_scores, self._class_weight)
