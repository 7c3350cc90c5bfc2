"""Records the events of a run, from which the report is written."""

from dataclasses import dataclass, field, fields
from typing import NamedTuple

from kubefit.scheduling.framework.scheduler import Outcome
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.objects.base import ObjectRef
from kubefit.scheduling.objects.pod import Pod


class Preemption(NamedTuple):
    """The eviction of one pod to make room for another."""

    victim: Pod
    by: Pod
    made_again: bool
    while_settling: bool


@dataclass
class History:
    """The placements, preemptions, explanations and notices of one run."""

    placements: list[Outcome] = field(default_factory=list)
    preemptions: list[Preemption] = field(default_factory=list)
    explained: dict[str, Outcome] = field(default_factory=dict)
    """The first scheduling attempt of each explained pod, or the first since it was evicted."""
    warnings: dict[Notice, None] = field(default_factory=dict)
    refusals: dict[ObjectRef, str] = field(default_factory=dict)
    """The objects among the apps that the API server would not store, with its message."""
    unmodelled: dict[Notice, bool] = field(default_factory=dict)
    """Each value says whether the notice came up after the cluster had settled."""

    def fork(self) -> "History":
        return History(**{member.name: getattr(self, member.name).copy() for member in fields(self)})

    def warn(self, about: ObjectRef | str, message: str) -> None:
        self.warnings[Notice(about, message)] = None

    def leave_out(self, about: ObjectRef | str, message: str, *, asked_about: bool = True) -> None:
        """Record something that is not modelled. It makes the answer incomplete if the question is about it."""
        self.unmodelled[Notice(about, message)] = asked_about

    def keep_unmodelled_of(self, fork: "History") -> None:
        """Copy a fork's unmodelled notices. An answer depends on every fork tried, not only the one reported."""
        self.unmodelled |= fork.unmodelled
