"""What happened while a question was worked out. The report is written from it."""

from dataclasses import dataclass, field, fields
from typing import NamedTuple

from scheduling.framework.scheduler import Outcome
from scheduling.objects.pod import Pod
from simulator.notes import Note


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
    warnings: dict[Note, None] = field(default_factory=dict)
    unmodelled: dict[Note, bool] = field(default_factory=dict)
    """With whether it came up after the cluster had settled."""

    def fork(self) -> "History":
        return History(**{each.name: getattr(self, each.name).copy() for each in fields(self)})

    def warn(self, about: str, message: str) -> None:
        self.warnings[Note(about, message)] = None
