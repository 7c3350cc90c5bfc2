"""What happened while a question was worked out. The report is written from it."""

from dataclasses import dataclass, field, fields
from typing import NamedTuple

from scheduling.framework.scheduler import Outcome
from scheduling.notices import Notice
from scheduling.objects.base import ObjectRef
from scheduling.objects.pod import Pod


class Preemption(NamedTuple):
    victim: Pod
    by: Pod
    made_again: bool
    while_settling: bool


@dataclass
class History:
    placements: list[Outcome] = field(default_factory=list)
    preemptions: list[Preemption] = field(default_factory=list)
    explained: dict[str, Outcome] = field(default_factory=dict)
    """By pod, its first attempt."""
    warnings: dict[Notice, None] = field(default_factory=dict)
    unmodelled: dict[Notice, bool] = field(default_factory=dict)
    """With whether it came up after the cluster had settled."""

    def fork(self) -> "History":
        return History(**{each.name: getattr(self, each.name).copy() for each in fields(self)})

    def warn(self, about: ObjectRef | str, message: str) -> None:
        self.warnings[Notice(about, message)] = None

    def leave_out(self, about: ObjectRef | str, message: str, *, asked_about: bool = True) -> None:
        """Record something that is not modelled. It makes the answer incomplete if the question is about it."""
        self.unmodelled[Notice(about, message)] = asked_about

    def keep_unmodelled_of(self, fork: "History") -> None:
        """An answer rests on every fork that was tried, whichever of them its report shows."""
        self.unmodelled |= fork.unmodelled
