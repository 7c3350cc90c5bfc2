"""The tree of ClusterQueues and cohorts, and how much quota each queue can still get."""

import copy
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple, Self

from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.quantity import Quantity, amount
from kubefit.simulator.kinds.kueue import ClusterQueue, Cohort


class FlavorResource(NamedTuple):
    """A resource in a flavor, which is what quota is given for."""

    flavor: str
    resource: str


class Quota(NamedTuple):
    """One queue's or cohort's own quota for a resource in a flavor, in the scheduler's units."""

    nominal: int = 0
    borrowing_limit: int | None = None
    lending_limit: int | None = None


_NO_QUOTA = Quota()
_Key = tuple[ObjectRef, FlavorResource]


def queue_ref(name: str) -> ObjectRef:
    return ObjectRef("ClusterQueue", "", name)


class QuotaTree:
    """The quota and use of every queue and cohort, which are its members."""

    def __init__(self, members: Iterable[ClusterQueue | Cohort]) -> None:
        members = list(members)
        self._parent = {member.ref: ObjectRef("Cohort", "", member.parent) for member in members if member.parent}
        self._own: dict[_Key, Quota] = {
            (member.ref, FlavorResource(flavor.name, written.name)): Quota(
                amount(written.name, written.nominal_quota.milli),
                _limit(written.name, written.borrowing_limit),
                _limit(written.name, written.lending_limit),
            )
            for member in members
            for group in member.spec.resource_groups
            for flavor in group.flavors
            for written in flavor.resources
        }
        self._paths = {member.ref: self._path_from(member.ref) for member in members}
        self._height: Counter[ObjectRef] = Counter()
        self._total: Counter[_Key] = Counter()
        self._used: Counter[_Key] = Counter()
        for path in self._paths.values():
            for height, member in enumerate(path):
                self._height[member] = max(self._height[member], height)
        for (member, what), quota in self._own.items():
            added = quota.nominal
            for above in self._paths[member]:
                lent = self._lendable(above, what)
                self._total[above, what] += added
                added = self._lendable(above, what) - lent

    def fork(self) -> Self:
        twin = copy.copy(self)
        twin._used = self._used.copy()
        return twin

    def path(self, queue: str) -> list[ObjectRef]:
        """Return the queue, and then its cohorts up to the root. It is empty if those form a cycle."""
        return self._paths.get(queue_ref(queue), [])

    def quota(self, queue: str, what: FlavorResource) -> Quota:
        return self._own.get((queue_ref(queue), what), _NO_QUOTA)

    def used(self, queue: str, what: FlavorResource) -> int:
        return self._used[queue_ref(queue), what]

    def charge(self, queue: str, usage: Mapping[FlavorResource, int], sign: int = 1) -> None:
        """Add to a queue's use, or with a `sign` of -1 take from it. A cohort is charged what is used of its loans."""
        path = self.path(queue)
        for what, added in usage.items():
            added *= sign
            for member in path:
                before = self._overflow(member, what)
                self._used[member, what] += added
                added = self._overflow(member, what) - before

    def available(self, queue: str, what: FlavorResource, *, if_idle: bool = False) -> int:
        """Return how much more the queue can get now or, with `if_idle`, how much if nothing held any quota."""
        available = None
        for member in reversed(self.path(queue)):
            total, used = self._total[member, what], 0 if if_idle else self._used[member, what]
            if available is None:
                available = total - used
                continue
            kept = total - self._lendable(member, what)
            if (limit := self._own.get((member, what), _NO_QUOTA).borrowing_limit) is not None:
                available = min(available, total - kept - max(0, used - kept) + limit)
            available += max(0, kept - used)
        return max(0, available or 0)

    def borrowing(self, queue: str, what: FlavorResource, wanted: int) -> int:
        """Return 0 if the queue's own quota covers this much more, and else the height of the cohort that lends it."""
        path = self.path(queue)
        for member in path[:-1]:
            total, used = self._total[member, what], self._used[member, what]
            if used + wanted <= total:
                return self._height[member]
            wanted -= max(0, total - self._lendable(member, what) - used)
        return self._height[path[-1]]

    def _lendable(self, member: ObjectRef, what: FlavorResource) -> int:
        total, limit = self._total[member, what], self._own.get((member, what), _NO_QUOTA).lending_limit
        return total if limit is None else min(total, limit)

    def _overflow(self, member: ObjectRef, what: FlavorResource) -> int:
        """Return how much a member uses beyond the quota that it keeps to itself."""
        return max(0, self._used[member, what] - self._total[member, what] + self._lendable(member, what))

    def _path_from(self, member: ObjectRef) -> list[ObjectRef]:
        path = {member: None}
        while parent := self._parent.get(member):
            if parent in path:
                return []
            path[member := parent] = None
        return list(path)


def _limit(resource: str, written: Quantity | None) -> int | None:
    return None if written is None else amount(resource, written.milli)
