"""One scheduling cycle, which goes on to serve the pod's replicas."""

from collections.abc import Callable, Iterator
from random import Random
from typing import Any, NamedTuple, TypeVar

import numpy as np

from scheduling.arrays import Ints, Mask, Scores
from scheduling.cluster import Cluster
from scheduling.framework.filters import Filter, FixedFilter, Rejection
from scheduling.framework.plugin import Plugin
from scheduling.framework.profile import Profile
from scheduling.framework.scorers import FixedScorer, Scorer
from scheduling.framework.selection import select_node
from scheduling.objects.pod import Pod

T = TypeVar("T")


class Rejected(NamedTuple):
    """Nodes whose first rejection is the same."""

    plugin: Plugin
    filter: Filter
    rejection: Rejection
    nodes: Ints


class Cycle:
    """Filters and scorers are built once, and then told of each replica that is placed."""

    def __init__(self, cluster: Cluster, profile: Profile, pod: Pod, random: Random) -> None:
        self.pod = pod
        self.template = pod.template
        self.profile = profile
        self.random = random
        self.reusable = True
        """A plugin clears this if its answers depend on more of the pod than its template and annotations."""
        self.cluster = cluster
        for plugin in profile.transformers:
            if (view := plugin.transform(self.cluster, pod)) is not None:
                self.cluster, self.reusable = view, False
        self._version = cluster.version
        self._states: dict[Callable[[Cycle], Any], Any] = {}
        self._idle = {plugin for plugin in profile.choosy if not plugin.applies(self)}
        self.binders = [plugin for point in ("reserve", "preBind", "bind") for plugin in self.at(point)]
        self.filters: list[tuple[Plugin, Filter]] = []
        self.refusal: Rejection | None = self._pre_filter()
        """Why PreFilter ended the cycle, if it did."""
        if self.refusal is None:
            self.filters += [(plugin, made) for plugin in self.at("filter") if (made := plugin.filter(self))]
        self._changing = [each for _, each in self.filters if not isinstance(each, FixedFilter)]
        self._allowed = cluster.present.copy()
        for _, each in self.filters:
            if isinstance(each, FixedFilter):
                self._allowed &= ~each.rejected
        self.feasible: Mask = self._allowed
        self.feasible_count = 0
        self._combine_filters()
        self._board: _ScoreBoard | None = None

    def at(self, point: str) -> list[Plugin]:
        """The plugins that have a say at this point of this cycle."""
        return [plugin for plugin in self.profile.at[point] if plugin not in self._idle]

    def state(self, build: "Callable[[Cycle], T]") -> T:
        """What plugins work out once and need at several points. `build` is its own key, so the type is known."""
        if build not in self._states:
            self._states[build] = build(self)
        found: T = self._states[build]
        return found

    def has_state(self, build: "Callable[[Cycle], Any]") -> bool:
        return build in self._states

    def serves(self, pod: Pod) -> bool:
        """Whether a fresh cycle for `pod` would come out the same as this one stands."""
        return (
            pod.template is self.template
            and self._version == self.cluster.version
            and self.reusable
            and pod.annotations == self.pod.annotations
        )

    def add_pod(self, pod: Pod, node: int) -> None:
        self._version += 1
        changed = False
        for each in self._changing:
            changed |= each.add_pod(pod, node)
        if changed:
            self._combine_filters()
        if self._board:
            for scorer in self._board.changing:
                scorer.add_pod(pod, node)

    def best_node(self, tie_order: Ints | None = None) -> int:
        """Ties go to a random node or, with `tie_order`, to the one that is lowest there."""
        if self.feasible_count == 1:
            return int(self.feasible.argmax())
        board = self._board = self._board or _ScoreBoard(self)
        feasible = self.feasible
        for scorer, row in board.rows:
            scorer.score(feasible, row)
        node = select_node(board.scores, board.weights, feasible, board.totals, self.random.random())
        if tie_order is None:
            return node
        ties = np.flatnonzero(board.totals == board.totals[node])
        return int(ties[tie_order[ties].argmin()])

    def weighted_scores(self) -> dict[str, Ints]:
        """By plugin, the scores behind the last `best_node`. A lone feasible node was not scored."""
        if not self._board or self.feasible_count == 1:
            return {}
        nothing = np.zeros(len(self.feasible), dtype=np.int64)
        return {name: (nothing + scores) * self.profile.weights[name] for name, scores in self._board.by_plugin.items()}

    def rejected(self) -> Iterator[Rejected]:
        left = self.cluster.present & ~self.feasible
        for plugin, each in self.filters:
            nodes = np.flatnonzero(left & each.rejected)
            if len(nodes):
                left[nodes] = False
                for rejection, members in each.rejections(nodes):
                    yield Rejected(plugin, each, rejection, members)

    def _pre_filter(self) -> Rejection | None:
        for plugin in self.at("preFilter"):
            result = plugin.pre_filter(self)
            if isinstance(result, Rejection):
                self.filters = [(plugin, FixedFilter((self.cluster.nodes.everywhere(), result)))]
                return result
            if result is not None:
                self.filters.append((plugin, result))
        return None

    def _combine_filters(self) -> None:
        feasible = self._allowed
        for each in self._changing:
            feasible = feasible > each.rejected  # "and not", in one pass
        self.feasible = feasible
        self.feasible_count = int(np.count_nonzero(feasible))


class _ScoreBoard:
    """A row of scores for each plugin that tells nodes apart."""

    def __init__(self, cycle: Cycle) -> None:
        answers = {plugin.name: made for plugin in cycle.at("score") if (made := plugin.score(cycle)) is not None}
        scorers = {name: answer for name, answer in answers.items() if isinstance(answer, Scorer)}
        self.scores: Scores = np.zeros((len(scorers), len(cycle.feasible)), dtype=np.int32)
        self.totals: Scores = np.empty(len(cycle.feasible), dtype=np.int32)
        self.weights: Scores = np.array([cycle.profile.weights[name] for name in scorers], dtype=np.int32)
        rows = dict(zip(scorers, self.scores, strict=True))
        self.rows = [(scorer, rows[name]) for name, scorer in scorers.items()]
        self.changing = [scorer for scorer in scorers.values() if not isinstance(scorer, FixedScorer)]
        self.by_plugin: dict[str, Scores | int] = {
            name: rows[name] if isinstance(answer, Scorer) else answer for name, answer in answers.items()
        }
