"""Indexes that find pods by selector, and selectors by pod, without trying them all."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import chain
from typing import Generic, NamedTuple, Self, TypeVar

from kubefit.scheduling.copy_on_write import CopyOnWrite
from kubefit.scheduling.objects.pod import Identity
from kubefit.scheduling.objects.selectors import Requirement, Selector

T = TypeVar("T")
Label = tuple[str, str | None]
"""A label's key and value. As a key of an index, the value None stands for any."""
NodeCounts = dict[int, int]
_GroupKey = tuple[Identity, bool]
_Requirements = tuple[Requirement, ...]
_Choice = tuple[list[Label], _Requirements]
"""A way to look up a selector: labels of which every match has one, and the requirements that are left."""

_NAMESPACE = ""
"""No label has an empty key, so a pod's namespace is indexed under it."""


def bump(counts: dict[T, int], key: T, change: int) -> None:
    """Change a count, and drop it at zero."""
    if total := counts.get(key, 0) + change:
        counts[key] = total
    else:
        counts.pop(key, None)


def count_nodes(counts: NodeCounts, nodes: list[int]) -> None:
    """Add one to the count of each of these nodes, which may repeat."""
    if not counts and len(once := dict.fromkeys(nodes, 1)) == len(nodes):
        counts.update(once)
        return
    for node in nodes:
        counts[node] = counts.get(node, 0) + 1


class PodGroup(NamedTuple):
    """The bound pods that have the same namespace and labels, and are all terminating or all not."""

    namespace: str
    labels: Mapping[str, str]
    terminating: bool
    key: _GroupKey


class PodGroups:
    """An index of bound pods by group, so that a selector is matched once for all pods with the same labels."""

    def __init__(self) -> None:
        self._counts: CopyOnWrite[_GroupKey, NodeCounts] = CopyOnWrite(dict)
        self._by_label: CopyOnWrite[Label, list[PodGroup]] = CopyOnWrite(list)
        self.count = 0
        """How many groups there are. It never falls."""

    def fork(self) -> Self:
        twin = type(self)()
        twin._counts, twin._by_label, twin.count = self._counts.fork(), self._by_label.fork(), self.count
        return twin

    def counts_for(self, identity: Identity, terminating: bool) -> NodeCounts:
        """Return the counts by node of a pod's group. The caller may change them until the next fork."""
        key = identity, terminating
        if key not in self._counts:
            namespace, labels = identity
            self.count += 1
            group = PodGroup(namespace, dict(labels), terminating, key)
            for label in _with_keys((*labels, (_NAMESPACE, namespace))):
                self._by_label.edit(label).append(group)
        return self._counts.edit(key)

    def counts_of(self, group: PodGroup) -> NodeCounts:
        return self._counts.read(group.key)

    def by_node(self, selector: Selector, namespace: str | None, where: Callable[[PodGroup], bool]) -> NodeCounts:
        total: NodeCounts = {}
        for group in self.matching(selector, namespace):
            if where(group):
                counts = self.counts_of(group)
                total |= {node: total.get(node, 0) + count for node, count in counts.items()} if total else counts
        return total

    def matching(self, selector: Selector, namespace: str | None) -> list[PodGroup]:
        labels, rest = self.narrowest(selector, namespace)
        groups = chain.from_iterable(map(self._by_label.read, labels))
        return [group for group in groups if namespace in (None, group.namespace) and _all_hold(rest, group.labels)]

    def candidates(self, selector: Selector, namespace: str | None) -> int:
        """Count the groups that `matching` would look at."""
        return self.count_under(self.narrowest(selector, namespace)[0])

    def count_under(self, labels: list[Label]) -> int:
        """Count the groups that have one of these labels. The count never falls."""
        return sum(map(len, map(self._by_label.read, labels)))

    def narrowest(self, selector: Selector, namespace: str | None) -> _Choice:
        """Return the way to look up a selector that names the fewest groups."""
        best: _Choice = [(_NAMESPACE, namespace)], selector.requirements
        fewest = self.count_under(best[0])
        for choice in _choices(selector):
            if (count := self.count_under(choice[0])) <= fewest:
                best, fewest = choice, count
        return best


class SelectedCount:
    """The number of pods that a selector matches. It is matched again only when there is a new candidate."""

    def __init__(self, groups: PodGroups, selector: Selector, namespace: str) -> None:
        self._groups, self._selector, self._namespace = groups, selector, namespace
        self._labels, _ = groups.narrowest(selector, namespace)
        self._matching: list[PodGroup] = []
        self._candidates = self._group_count = 0

    def total(self) -> int:
        groups, total = self._groups, 0
        if self._group_count != groups.count:
            self._group_count = groups.count
            if self._candidates != (candidates := groups.count_under(self._labels)):
                self._matching, self._candidates = groups.matching(self._selector, self._namespace), candidates
        for group in self._matching:
            total += sum(groups.counts_of(group).values())
        return total


class SelectorIndex(Generic[T]):
    """An index of items that have a selector, keyed by a label that every pod they select must have."""

    def __init__(self, entries: Iterable[tuple[str, Selector, T]] = ()) -> None:
        self._filed: CopyOnWrite[tuple[str, Label | None], list[tuple[_Requirements, T]]] = CopyOnWrite(list)
        self._by_key = False
        """Whether any item is filed under a key with any value."""
        for entry in entries:
            self.add(*entry)

    def fork(self) -> Self:
        twin = type(self)()
        twin._filed, twin._by_key = self._filed.fork(), self._by_key
        return twin

    def add(self, scope: str, selector: Selector, item: T) -> None:
        """Index an item under `scope`, which is usually its namespace. A look-up sees only one scope."""
        filed, choices = self._filed, _choices(selector)
        if len(choices) > 1:
            choices.sort(key=lambda choice: sum([len(filed.read((scope, label))) for label in choice[0]]))
        labels, rest = choices[0] if choices else ([None], selector.requirements)
        for label in labels:
            filed.edit((scope, label)).append((rest, item))
            self._by_key |= label is not None and label[1] is None

    def selecting(self, scope: str, labels: Mapping[str, str]) -> Iterator[T]:
        if filed := self._filed.shared:
            for label in (*(_with_keys(labels.items()) if self._by_key else labels.items()), None):
                for rest, item in filed.get((scope, label), ()):
                    if _all_hold(rest, labels):
                        yield item


def _with_keys(labels: Collection[tuple[str, str]]) -> list[Label]:
    return [*labels, *[(key, None) for key, _ in labels]]


def _choices(selector: Selector) -> list[_Choice]:
    choices = []
    for at, requirement in enumerate(requirements := selector.requirements):
        if requirement.operator in ("In", "Exists"):
            labels: list[Label] = [(requirement.key, value) for value in dict.fromkeys(requirement.values or (None,))]
            choices.append((labels, requirements[:at] + requirements[at + 1 :]))
    return choices


def _all_hold(requirements: _Requirements, labels: Mapping[str, str]) -> bool:
    return not requirements or Selector(requirements).matches(labels)
