"""Finds the least surge with which an upgrade gets through, with no node unavailable."""

from typing import NamedTuple

from kubefit.simulator.control_plane import Progress
from kubefit.simulator.emulators.upgrade.steps import Run, Start
from kubefit.simulator.schema.questions import BlockingBudget

# Work is counted and never timed, so that a report is the same on any machine. The unit is trying one pod.
_WORK_IN_TURN = 4000
_WORK_IN_ALL = 12_000
_WORK_OF_A_STEP = 5


class LeastSurge(NamedTuple):
    """The least surge that was seen to get through, if any, and how many smaller ones were not tried."""

    surge: int | None
    untried: int = 0


def blocking_at_any_surge(start: Start) -> list[BlockingBudget]:
    """Return the budgets that never let a pod go, even if all replacements find room."""
    pods, budgets = start.pods, start.budgets
    # A pending pod may get one of the new nodes, and so give its budget a disruption to spare.
    hopeful = {ref for attempt in start.plane.waiting() for ref in budgets.asked_about(attempt.pod)}
    return [block for block in budgets.blocking(pods, set(pods)) if block.lasting and block.budget not in hopeful]


class SurgeSearch:
    """A search over surges. A larger one also drains more nodes at once, so it may stall where others do not."""

    def __init__(self, start: Start, known: dict[int, bool], progress: Progress | None) -> None:
        """Take whether the upgrade gets through, by the surges that were tried already."""
        self._start, self._known, self._progress = start, known, progress
        self._work = 0

    def least(self) -> LeastSurge:
        """Try the surges in turn. Where that is too much work, go on by bisection."""
        most = len(self._start.replacements)
        for low in range(1, most + 1):
            if self._gets_through(low):
                return LeastSurge(low)
            if self._work > _WORK_IN_TURN:
                break
        high = min((surge for surge, is_through in self._known.items() if is_through), default=most)
        if not self._gets_through(high):
            return LeastSurge(None, most - len(self._known))
        while high - low > 1 and self._work < _WORK_IN_ALL:
            middle = min(2 * low, (low + high) // 2)
            low, high = (low, middle) if self._gets_through(middle) else (middle, high)
        return LeastSurge(high, high - sum(surge <= high for surge in self._known))

    def _gets_through(self, surge: int) -> bool:
        if surge not in self._known:
            start, run = self._start.plane, Run(self._start, surge, 0)
            for _ in run.take_steps():
                if self._progress:
                    self._progress(1, 1)
            self._work += run.plane.tried - start.tried + _WORK_OF_A_STEP * len(run.steps)
            self._known[surge] = not run.stalls
        return self._known[surge]
