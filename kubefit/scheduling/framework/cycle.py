"""Runs one scheduling cycle, and reuses it for the pod's replicas."""

from collections.abc import Callable, Iterator
from random import Random
from typing import Any, NamedTuple, TypeVar

import numpy as np

from kubefit.scheduling.arrays import Ints, Mask
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework.filters import Filter, FixedFilter, Rejection, RequestsFilter
from kubefit.scheduling.framework.plugin import Plugin
from kubefit.scheduling.framework.profile import Profile
from kubefit.scheduling.framework.score_board import ScoreBoard
from kubefit.scheduling.objects.pod import Pod, PodTemplate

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
        self.suits_size: Callable[[PodTemplate], bool] | None = None
        """A plugin sets this if only some pods of other sizes can share the cycle."""
        self.cluster = self.real = cluster
        """`cluster` is what plugins should see: `real`, or a fork that `transform` has changed."""
        for plugin in profile.transformers:
            if (view := plugin.transform(self.cluster, pod)) is not None:
                self.cluster = view
        self._version = cluster.version
        self._states: dict[Callable[[Cycle], Any], Any] = {}
        idle = tuple([plugin for plugin in profile.conditional if not plugin.applies(self)])
        self._at = profile.without(idle)
        self.has_binders = any(plugin.binds(self) for plugin in profile.binders if plugin not in idle)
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
        self._is_local = all(node_filter.is_local for node_filter in self._changing)
        self._can_fail = not self._is_local and any(node_filter.can_fail for node_filter in self._changing)
        self.error: Rejection | None = None
        """A filter's error, which leaves no node feasible."""
        self.feasible: Mask = self._allowed
        self.feasible_count = 0
        self._combine_filters()
        self._board: ScoreBoard | None = None
        self._placed: tuple[Pod, int] | None = None
        self._pods_seen: dict[Plugin, int] | None = None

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
        if resized and self.suits_size and not self.suits_size(pod.template):
            return False
        if not (
            self._version == self.real.version
            and self.reusable
            and (pod.annotations is self.pod.annotations or pod.annotations == self.pod.annotations)
        ):
            return False
        if self._placed:
            self._catch_up()
        if resized:
            self.pod, self.template = pod, pod.template
            self._ask_again()
        return True

    def set_aside(self) -> bool:
        """Prepare for pods of other templates to be placed. Return False if this cycle cannot be used after that."""
        readers = self.profile.pod_readers
        if readers is None or self._version != self.real.version or not self.reusable or self.cluster is not self.real:
            return False
        self._catch_up()
        earlier, self._pods_seen = self._pods_seen, {}
        for plugin in readers if earlier is None else earlier:
            if (seen := plugin.pods_seen(self)) is not None:
                self._pods_seen[plugin] = seen
        return True

    def take_up(self, pod: Pod) -> bool:
        """Reuse a cycle that was set aside, when only pods were added since. Return False if they bear on `pod`."""
        assert self._pods_seen is not None
        if self._placed or pod.template is not self.template or pod.annotations != self.pod.annotations:
            return False
        for plugin, seen in self._pods_seen.items():
            if plugin.pods_seen(self) != seen:
                return False
        self._version = self.real.version
        if not self._refresh():
            self._ask_again()
        return True

    def placed(self, pod: Pod, node: int, released: int) -> None:
        """Record a placement. Filters and scorers are told of it only if a replica follows."""
        self._version += 1 + released
        self._placed = pod, node
        if self.cluster is not self.real:
            self.real.prepare_like(self.cluster)

    def works_in_bulk(self) -> bool:
        """Return whether `best_nodes` can serve, as no plugin needs to see each replica bound."""
        if self.has_binders or not self.reusable or self.cluster is not self.real or self.feasible_count < 2:
            return False
        self._board = self._board or ScoreBoard(self)
        return self._board.works_in_bulk and all(node_filter.works_in_bulk for node_filter in self._changing)

    def best_nodes(self, count: int, charge: Callable[[int], bool]) -> list[int]:
        """Choose a node for one replica after another, and have `charge` add each to `cluster.requested`.

        It stops at `count`, or when no node is feasible. `charge` returns False if a sum overflows.
        """
        assert self._board is not None
        nodes: list[int] = []
        pod, choose, draw, follow = self.pod, self._board.best_node, self.random.random, self._follow
        for _ in range(count if self.feasible_count else 0):
            node = choose(self.feasible, draw()) if self.feasible_count > 1 else self.best_node()
            if not charge(node):
                raise self.cluster.overflow(pod, node)
            nodes.append(node)
            if follow(pod, node) and not self.feasible_count:
                break
        self._version += len(nodes)
        return nodes

    def best_node(self, tie_order: Ints | None = None) -> int:
        """Return the top-scoring node. Ties go to a random node or, with `tie_order`, to the one lowest in it."""
        if self.feasible_count == 1:
            return int(self.feasible.argmax())
        board = self._board = self._board or ScoreBoard(self)
        node = board.best_node(self.feasible, self.random.random())
        if tie_order is None:
            return node
        ties = board.ties_with(node)
        return int(ties[tie_order[ties].argmin()])

    def weighted_scores(self) -> dict[str, Ints]:
        """Return each plugin's scores in the last `best_node`. There are none if only one node was feasible."""
        return self._board.weighted_scores(self.at("score")) if self._board and self.feasible_count > 1 else {}

    def rejected(self) -> Iterator[Rejected]:
        left = self.cluster.present & ~self.feasible
        for plugin, node_filter in self.filters:
            nodes = np.flatnonzero(left & node_filter.rejected)
            if len(nodes):
                left[nodes] = False
                for rejection, members in node_filter.rejections(nodes):
                    yield Rejected(plugin, node_filter, rejection, members)

    def _catch_up(self) -> None:
        if self._placed is None:
            return
        (pod, node), self._placed = self._placed, None
        if self.cluster is not self.real:
            self.cluster.add_pod(pod, node)
        self._follow(pod, node)

    def _follow(self, pod: Pod, node: int) -> bool:
        """Tell the filters and scorers of a placement. Return whether the feasible nodes may have changed."""
        changed = False
        for node_filter in self._changing:
            changed |= node_filter.add_pod(pod, node)
        if self._board:
            self._board.add_pod(pod, node)
        if changed and self._is_local:
            self._rule_out(node)
        elif changed:
            self._combine_filters()
        return changed

    def _rule_out(self, node: int) -> None:
        before, self.feasible = self.feasible, self.feasible.copy()
        self.feasible[node] = False
        self.feasible_count -= 1
        if self._board:
            self._board.rule_out(node, before, self.feasible)

    def _refresh(self) -> bool:
        """Take in that nodes have filled up. Return False if that needs new filters or scorers."""
        sized, changed = self.profile.sized or [], False
        for plugin, node_filter in self.filters:
            if plugin in sized:
                if not isinstance(node_filter, RequestsFilter):
                    return False
                changed |= node_filter.refresh()
        if changed:
            self._combine_filters()
        return self._board is None or self._board.refresh(sized)

    def _ask_again(self) -> None:
        """Run the plugins that weigh resources again, for another size of pod or for nodes that have filled up."""
        sized = self.profile.sized or []
        for index, (plugin, old) in enumerate(self.filters):
            if plugin in sized and (new := plugin.filter(self)):
                self.filters[index] = plugin, new
                self._changing[self._changing.index(old)] = new
        self._combine_filters()
        if self._board and not self._board.ask_again(self, sized):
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
        if self._can_fail:
            self.error = self._first_error()
            feasible = self.cluster.nodes.nowhere() if self.error else feasible
        self.feasible = feasible
        self.feasible_count = int(np.count_nonzero(feasible))

    def _first_error(self) -> Rejection | None:
        reached = self.cluster.present
        for _, node_filter in self.filters:
            if error := node_filter.error(reached):
                return error
            reached = reached > node_filter.rejected
        return None
