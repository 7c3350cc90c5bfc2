"""What all gangs share: a minimum, the members that count towards it, and the words for falling short of it."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from kubefit.scheduling.arrays import Ints
from kubefit.scheduling.cluster import Cluster
from kubefit.scheduling.framework import Cause
from kubefit.scheduling.framework.diagnosis import Failure
from kubefit.scheduling.notices import how_to_fetch
from kubefit.scheduling.objects.base import ApiObject
from kubefit.scheduling.objects.gangs import CoschedulingGroup, KubernetesGroup, VolcanoGroup
from kubefit.scheduling.objects.pod import Pod
from kubefit.scheduling.text import counted, shown
from kubefit.simulator.admission.gang_keys import NOT_FOLLOWED
from kubefit.simulator.api_server import ApiServer
from kubefit.simulator.gangs.membership import GangRef, Running, charge_of
from kubefit.simulator.kinds import SnapshotInfo
from kubefit.simulator.schema.report import GangReport

UPLOAD_AGAIN = "If the cluster is a stored one, upload it again."


@dataclass(frozen=True)
class GangFailure(Failure):
    """The failure of a pod that is held back with its gang."""

    gang: GangReport | None = None


class Enqueued(NamedTuple):
    """A gang that has passed Volcano's enqueue step, and found no nodes."""

    queue: str
    minimum: Counter[str]
    member: Pod


@dataclass
class Memory:
    """What the gang schedulers remember from earlier in a run."""

    started: set[GangRef] = field(default_factory=set)
    """The gangs that have once reached their minimum."""
    enqueued: dict[GangRef, Enqueued] = field(default_factory=dict)
    promised: dict[str, Counter[str]] = field(default_factory=dict)
    """By queue, the sum of the minimums in `enqueued`. Forks share the sums, so replace them."""

    def fork(self) -> "Memory":
        return Memory(self.started.copy(), self.enqueued.copy(), self.promised.copy())

    def enqueue(self, ref: GangRef, entry: Enqueued) -> None:
        self.enqueued[ref] = entry
        self.promised[entry.queue] = self.promised.get(entry.queue, Counter()) + entry.minimum

    def dequeue(self, ref: GangRef) -> None:
        if entry := self.enqueued.pop(ref, None):
            self.promised[entry.queue] = self.promised[entry.queue] - entry.minimum


class Gang(ABC):
    """A gang as its scheduler sees it at one moment. Each system has a subclass, which reads it and has its rules."""

    system: ClassVar[str]
    preempts: ClassVar[bool] = True
    minimum = 0
    counts_running = True
    """Whether members that have a node count towards the minimum."""
    missing: Failure | None = None
    """Set where nothing defines the gang, so that none of its pods is ever bound."""
    queue: str | None = None
    partners: Sequence[GangRef] = ()
    """The other gangs that must reach their minimums with it."""

    def __init__(self, server: ApiServer, memory: Memory, ref: GangRef, member: Pod) -> None:
        self.server, self.memory, self.ref, self.member = server, memory, ref, member
        self.name = shown(ref.key, 253)
        self.min_resources: Counter[str] = Counter()
        self.unmodelled: list[str] = []
        """What could change the answer about its pods, and is not followed."""
        self.unknown: list[str] = []
        """What the input does not say of it. That cannot matter to pods that only move, and all find a node."""
        self.read()

    @abstractmethod
    def read(self) -> None:
        """Read the gang's definition from the cluster's objects and from `member`."""

    @property
    def running(self) -> Collection[Pod]:
        """The members that have a node."""
        return self.server.cluster.ledger(Running).members.read(self.ref)

    def start_count(self, waiting: Sequence[Pod]) -> list[Pod]:
        """Begin an attempt, and return the waiting members in the order in which they are tried."""
        self._counted = self.counts_already()
        return list(waiting)

    def counts_already(self) -> int:
        """Return how many members count towards the minimum before an attempt."""
        return len(self.running)

    def count(self, pod: Pod) -> None:
        """Count a member that the attempt has found a node for."""
        self._counted += 1

    @property
    def lacking(self) -> int:
        """How many more members the attempt has to place."""
        return max(0, self.minimum - self._counted)

    def has_started(self) -> bool:
        """Return whether further members go one by one."""
        return not self.missing and self.counts_already() >= self.minimum

    def obstacle(self, waiting: Sequence[Pod]) -> Failure | None:
        """Return what keeps the gang from starting, however many nodes there are. This follows `start_count`."""
        if self.missing or (ready := sum(not pod.template.spec.scheduling_gates for pod in waiting)) >= self.lacking:
            return self.missing
        have = self.minimum - self.lacking + ready
        detail = f"Its gang {self.name} needs {counted(self.minimum, 'pod')}, and none is tried while it has {have:,}."
        if ready < len(waiting):
            detail += " Pods with scheduling gates do not count."
        cause = Cause(f"is in a gang that has {have:,} of the {counted(self.minimum, 'pod')} it needs", detail)
        return Failure.before_filters(self.too_few(have), cause)

    def shortage(self) -> Failure | None:
        """Return the failure of a check on the cluster's total room, which comes before any member is tried."""
        return None

    def turned_away(self, pod: Pod) -> Failure | None:
        """Return why this member may not be placed now, even where a node has room for it."""
        return None

    def remember(self, *, started: bool, tried: bool) -> None:
        """Record the end of an attempt. `tried` is false where a check refused the gang beforehand."""
        if started:
            self.memory.started.add(self.ref)

    @abstractmethod
    def too_few(self, have: int) -> str:
        """Return the scheduler's message for a gang that has too few pods."""

    def rejected(self, waiting: Sequence[Pod], pod: Pod, message: str) -> str:
        """Return the scheduler's message for a gang that fell short, from that of the first member without a node."""
        return message

    def lacks(self, view: type[ApiObject], name: str, message: str) -> None:
        """Record that the object which defines the gang is not in the input, and the scheduler's message for that."""
        kind, _, group = view.qualified_kind.partition(".")
        what = f"{kind} {shown(name, 253)}"
        known = self.server.snapshot.catalog.entries.get(self.member.ref)
        has_run = self.running or (isinstance(known, Pod) and known.node)
        if has_run or may_be_left_out(self.server, view):
            fetch = how_to_fetch(f"{kind.lower()}s.{group} -A")
            self.unknown.append(f"Its {what} is not in the input, so its pods are placed one by one. {fetch}")
        else:
            detail = f"Its pods name the {what} of {group}, and none is bound until that exists."
            self.missing = Failure.before_filters(message, Cause(f"waits for the {what}, which does not exist", detail))


def may_be_left_out(server: ApiServer, view: type[ApiObject]) -> bool:
    """Return True if the snapshot is of a real cluster, and nothing shows that this kind was dumped."""
    snapshot = server.snapshot
    fetched = any(view.qualified_kind in info.fetched for info in snapshot.objects.all(SnapshotInfo))
    is_real = any(node.metadata.is_live for node in snapshot.nodes.values())
    return is_real and not fetched and not snapshot.objects.has(view)


def without_spec(group: CoschedulingGroup | VolcanoGroup | KubernetesGroup | None) -> Iterator[str]:
    """Yield a notice's message if only a real PodGroup's name is known. Release 97b39c3 stored no more."""
    if group and group.metadata.is_live and group.spec == type(group.spec)():
        yield f"Its PodGroup {group.name} has no spec here, so its pods are placed one by one. {UPLOAD_AGAIN}"


def total_of(pods: Iterable[Pod]) -> Counter[str]:
    total: Counter[str] = Counter()
    for pod in pods:
        total.update(charge_of(pod))
    return total


def stated(**fields: object) -> Iterator[str]:
    """Yield a notice's message for each of these fields that is set, and is not followed."""
    return (f"Its gang has {name}, which is not applied." for name, value in fields.items() if value)


def not_followed(named: Collection[str]) -> Iterator[str]:
    """Yield a notice's message for each of these labels or annotations that bears on a gang, and is not followed."""
    return (f"It has {key}, which is not applied." for key in NOT_FOLLOWED if key in named)


def whole_number(text: str | None) -> int | None:
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 10 else None


def in_all_nodes(cluster: Cluster, column: Ints) -> int:
    """Return the sum of an amount over the nodes that are there. As floats, it cannot overflow."""
    return int(column[cluster.present].sum(dtype=float))
