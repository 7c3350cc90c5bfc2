"""Runs one scheduling cycle, and reuses it for the pod's replicas."""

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
    """The nodes that one filter was the first to reject, all for the same reason."""

    plugin: Plugin
    filter: Filter
    rejection: Rejection
    nodes: Ints


class Cycle:
    """The filters and scorers for one pod. They are built once, and then told of each replica that is placed."""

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
        self._at = profile.without(tuple([plugin for plugin in profile.conditional if not plugin.applies(self)]))
        self.has_binders = bool(self._at["reserve"] or self._at["preBind"] or self._at["bind"])
        self.filters: list[tuple[Plugin, Filter]] = []
        self.refusal: Rejection | None = self._pre_filter()
        """Why PreFilter ended the cycle, if it did."""
        if self.refusal is None:
            self.filters += [(plugin, made) for plugin in self._at["filter"] if (made := plugin.filter(self))]
        self._changing: list[Filter] = []
        self._allowed = cluster.present
        for _, node_filter in self.filters:
            if type(node_filter) is FixedFilter:
                self._allowed = self._allowed > node_filter.rejected
            else:
                self._changing.append(node_filter)
        self.feasible: Mask = self._allowed
        self.feasible_count = 0
        self._combine_filters()
        self._board: _ScoreBoard | None = None
        self._placed: tuple[Pod, int] | None = None

    def at(self, point: str) -> tuple[Plugin, ...]:
        """Return the plugins that run at this extension point in this cycle."""
        return self._at[point]

    def state(self, build: "Callable[[Cycle], T]") -> T:
        """Return `build(self)`, computed once per cycle. Plugins share state this way, keyed by the typed function."""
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
        """Record a placement. Filters and scorers are told of it only if a replica follows."""
        self._version += 1 + released
        self._placed = pod, node
        if self.cluster is not self.real:
            self.real.prepare_like(self.cluster)

    def best_node(self, tie_order: Ints | None = None) -> int:
        """Return the top-scoring node. Ties go to a random node or, with `tie_order`, to the one lowest in it."""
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
        """Return each plugin's scores in the last `best_node`. There are none if only one node was feasible."""
        if not self._board or self.feasible_count == 1:
            return {}
        nothing = np.zeros(len(self.feasible), dtype=np.int64)
        return {name: (nothing + scores) * self.profile.weights[name] for name, scores in self._board.by_plugin.items()}

    def rejected(self) -> Iterator[Rejected]:
        left = self.cluster.present & ~self.feasible
        for plugin, node_filter in self.filters:
            nodes = np.flatnonzero(left & node_filter.rejected)
            if len(nodes):
                left[nodes] = False
                for rejection, members in node_filter.rejections(nodes):
                    yield Rejected(plugin, node_filter, rejection, members)

    def _catch_up(self, filters: Iterable[Filter], scorers: Iterable[Scorer]) -> bool:
        """Tell the filters and scorers of the last placement. Return whether a filter's result may have changed."""
        if self._placed is None:
            return False
        (pod, node), self._placed = self._placed, None
        if self.cluster is not self.real:
            self.cluster.add_pod(pod, node)
        changed = False
        for node_filter in filters:
            changed |= node_filter.add_pod(pod, node)
        for scorer in scorers:
            scorer.add_pod(pod, node)
        return changed

    def _resize(self, pod: Pod, sized: list[Plugin]) -> None:
        """Switch to a pod of another size. Only the plugins in `sized` are run again, and the others catch up."""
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
        for node_filter in self._changing:
            feasible = feasible > node_filter.rejected  # "and not", in one pass
        self.feasible = feasible
        self.feasible_count = int(np.count_nonzero(feasible))


class _ScoreBoard:
    """The scores of a cycle, with a row for each plugin whose score varies by node."""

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
        """Score the `sized` plugins again. Return False if one skips the old or the new pod, which changes the rows."""
        for plugin in cycle.at("score"):
            if plugin in sized:
                scorer, index = cast("Scorer | None", plugin.score(cycle)), self._row_of.get(plugin.name)
                if scorer is None or index is None:
                    return False
                self.scorers[index] = scorer
                scorer.score(cycle.feasible, self.scores[index])
        return True
