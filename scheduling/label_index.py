"""Indexes that find pods by selector, and selectors by pod, without trying them all."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Generic, NamedTuple, Self, TypeVar

from scheduling.copy_on_write import CopyOnWrite
from scheduling.objects.pod import Identity
from scheduling.objects.selectors import Selector

T = TypeVar("T")
Label = tuple[str, str]
NodeCounts = dict[int, int]
_GroupKey = tuple[Identity, bool]

_NAMESPACE = ""
"""No label has an empty key, so a pod's namespace is indexed under it."""


def bump(counts: dict[T, int], key: T, change: int) -> None:
    """Change a count, and drop it at zero."""
    if total := counts.get(key, 0) + change:
        counts[key] = total
    else:
        counts.pop(key, None)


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

    def fork(self) -> Self:
        twin = type(self)()
        twin._counts, twin._by_label = self._counts.fork(), self._by_label.fork()
        return twin

    def counts_for(self, identity: Identity, terminating: bool) -> NodeCounts:
        """Return the counts by node of a pod's group. The caller may change them until the next fork."""
        key = identity, terminating
        if key not in self._counts.shared:
            namespace, labels = identity
            group = PodGroup(namespace, dict(labels), terminating, key)
            for label in (*labels, (_NAMESPACE, namespace)):
                self._by_label.edit(label).append(group)
        return self._counts.edit(key)

    def by_node(self, selector: Selector, namespace: str | None, where: Callable[[PodGroup], bool]) -> NodeCounts:
        total: NodeCounts = {}
        for group in self._candidates(selector, namespace):
            if namespace in (None, group.namespace) and selector.matches(group.labels) and where(group):
                counts = self._counts.shared[group.key]
                total |= {node: total.get(node, 0) + count for node, count in counts.items()} if total else counts
        return total

    def _candidates(self, selector: Selector, namespace: str | None) -> list[PodGroup]:
        index = self._by_label
        choices = [
            [index.read((requirement.key, value)) for value in set(requirement.values)]
            for requirement in selector.requirements
            if requirement.operator == "In"
        ]
        if namespace is not None:
            choices.append([index.read((_NAMESPACE, namespace))])
        if not choices:
            choices.append([groups for (key, _), groups in index.shared.items() if key == _NAMESPACE])
        shortest = min(choices, key=lambda lists: sum(map(len, lists)))
        return [group for groups in shortest for group in groups]


class SelectorIndex(Generic[T]):
    """An index of items that have a selector, keyed by a label that every pod they select must have."""

    def __init__(self, entries: Iterable[tuple[str, Selector, T]] = ()) -> None:
        self._filed: CopyOnWrite[tuple[str, Label | None], list[tuple[Selector, T]]] = CopyOnWrite(list)
        for entry in entries:
            self.add(*entry)

    def fork(self) -> Self:
        twin = type(self)()
        twin._filed = self._filed.fork()
        return twin

    def add(self, scope: str, selector: Selector, item: T) -> None:
        """Index an item under `scope`, which is usually its namespace. A look-up sees only one scope."""
        choices: list[list[Label | None]] = [
            [(requirement.key, value) for value in set(requirement.values)]
            for requirement in selector.requirements
            if requirement.operator == "In"
        ]
        emptiest = min(
            choices, key=lambda labels: sum(len(self._filed.read((scope, label))) for label in labels), default=[None]
        )
        for label in emptiest:
            self._filed.edit((scope, label)).append((selector, item))

    def selecting(self, scope: str, labels: Mapping[str, str]) -> Iterator[T]:
        if filed := self._filed.shared:
            for label in (*labels.items(), None):
                for selector, item in filed.get((scope, label), ()):
                    if selector.matches(labels):
                        yield item
