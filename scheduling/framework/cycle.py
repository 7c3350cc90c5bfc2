"""One scheduling cycle, which goes on to serve the pod's replicas."""

from collections.abc import Callable, Iterable, Iterator
from random import Random
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from scheduling.arrays import Ints, Mask, Scores
from scheduling.cluster import Cluster
from scheduling.framework.filters import Filter, FixedFilter, Rejection
from scheduling.framework.plugin import Plugin
from scheduling.framework.profile import Profile
from scheduling.framework.scorers import Scorer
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
        self.cluster = self.real = cluster
        """`cluster` is what plugins should see: `real`, or a fork that `transform` has changed."""
        for plugin in profile.transformers:
            if (view := plugin.transform(self.cluster, pod)) is not None:
                self.cluster = view
        self._version = cluster.version
        self._states: dict[Callable[[Cycle], Any], Any] = {}
        self._at = profile.without(tuple([plugin for plugin in profile.choosy if not plugin.applies(self)]))
        self.has_binders = bool(self._at["reserve"] or self._at["preBind"] or self._at["bind"])
        self.filters: list[tuple[Plugin, Filter]] = []
        self.refusal: Rejection | None = self._pre_filter()
        """Why PreFilter ended the cycle, if it did."""
        if self.refusal is None:
            self.filters += [(plugin, made) for plugin in self._at["filter"] if (made := plugin.filter(self))]
        self._changing: list[Filter] = []
        self._allowed = cluster.present
        for _, each in self.filters:
            if type(each) is FixedFilter:
                self._allowed = self._allowed > each.rejected
            else:
                self._changing.append(each)
        self.feasible: Mask = self._allowed
        self.feasible_count = 0
        self._combine_filters()
        self._board: _ScoreBoard | None = None
        self._placed: tuple[Pod, int] | None = None

    def at(self, point: str) -> tuple[Plugin, ...]:
        """The plugins that have a say at this point of this cycle."""
        return self._at[point]

    def state(self, build: "Callable[[Cycle], T]") -> T:
        """What plugins work out once and need at several points. `build` is its own key, so the type is known."""
        if build not in self._states:
            self._states[build] = build(self)
        found: T = self._states[build]
        return found

    def has_state(self, build: "Callable[[Cycle], Any]") -> bool:
        return build in self._states

    def resume(self, pod: Pod) -> bool:
        """Reuse this cycle for `pod`. Return False if the caller must build a new one."""
        resized = pod.template is not self.template
        if resized and (self.profile.sized is None or not self.template.differs_only_in_size(pod.template)):
            return False
        if not (
            self._version == self.real.version
            and self.reusable
            and (pod.annotations is self.pod.annotations or pod.annotations == self.pod.annotations)
        ):
            return False
        if resized:
            self._resize(pod, self.profile.sized or [])
        elif self._catch_up(self._changing, self._board.scorers if self._board else ()):
            self._combine_filters()
        return True

    def placed(self, pod: Pod, node: int, released: int) -> None:
        """Filters and scorers hear of it only if a replica follows."""
        self._version += 1 + released
        self._placed = pod, node
        if self.cluster is not self.real:
            self.real.prepare_like(self.cluster)

    def best_node(self, tie_order: Ints | None = None) -> int:
        """Ties go to a random node or, with `tie_order`, to the one that is lowest there."""
        if self.feasible_count == 1:
            return int(self.feasible.argmax())
        board = self._board = self._board or _ScoreBoard(self)
        feasible = self.feasible
        for scorer, row in board.to_refresh:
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

    def _catch_up(self, filters: Iterable[Filter], scorers: Iterable[Scorer]) -> bool:
        """Tell these of the last placement. Returns whether a filter's verdict may have changed."""
        if self._placed is None:
            return False
        (pod, node), self._placed = self._placed, None
        if self.cluster is not self.real:
            self.cluster.add_pod(pod, node)
        changed = False
        for each in filters:
            changed |= each.add_pod(pod, node)
        for scorer in scorers:
            scorer.add_pod(pod, node)
        return changed

    def _resize(self, pod: Pod, sized: list[Plugin]) -> None:
        """Ask the plugins that read a pod's size afresh. The others need only catch up."""
        self.pod, self.template = pod, pod.template
        kept = []
        for index, (plugin, old) in enumerate(self.filters):
            if plugin in sized and (new := plugin.filter(self)):
                self.filters[index] = plugin, new
                self._changing[self._changing.index(old)] = new
            else:
                kept.append(old)
        self._catch_up(kept, self._board.unsized if self._board else ())
        self._combine_filters()
        if self._board and not self._board.resize(self, sized):
            self._board = None

    def _pre_filter(self) -> Rejection | None:
        for plugin in self._at["preFilter"]:
            if (result := plugin.pre_filter(self)) is None:
                continue
            if isinstance(result, Rejection):
                self.filters = [(plugin, FixedFilter((self.cluster.nodes.everywhere(), result)))]
                return result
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
        self.by_plugin: dict[str, Scores | int] = {}
        scorers: dict[str, Scorer] = {}
        for plugin in cycle.at("score"):
            answer = plugin.score(cycle)
            if isinstance(answer, int | np.integer):
                self.by_plugin[plugin.name] = int(answer)
            elif answer is not None:
                scorers[plugin.name] = answer
        self.scores: Scores = np.zeros((len(scorers), len(cycle.feasible)), dtype=np.int32)
        self.totals: Scores = np.empty(len(cycle.feasible), dtype=np.int32)
        self.weights: Scores = np.array([cycle.profile.weights[name] for name in scorers], dtype=np.int32)
        self.scorers = list(scorers.values())
        sized = {plugin.name for plugin in cycle.profile.sized or ()}
        self.unsized = [scorer for name, scorer in scorers.items() if name not in sized]
        self._row_of = {name: index for index, name in enumerate(scorers)}
        self.to_refresh: list[tuple[Scorer, Scores]] = []
        for index, (name, scorer) in enumerate(scorers.items()):
            row = self.by_plugin[name] = self.scores[index]
            if scorer.stays_current:
                scorer.score(cycle.feasible, row)
            else:
                self.to_refresh.append((scorer, row))

    def resize(self, cycle: Cycle, sized: list[Plugin]) -> bool:
        """False if a plugin skips either pod, so that the rows may not suit."""
        for plugin in cycle.at("score"):
            if plugin in sized:
                scorer, index = cast("Scorer | None", plugin.score(cycle)), self._row_of.get(plugin.name)
                if scorer is None or index is None:
                    return False
                self.scorers[index] = scorer
                scorer.score(cycle.feasible, self.scores[index])
        return True
