"""Counts the work of a search. It is not timed, so that a request always gives the same report."""

from kubefit.simulator.control_plane import Progress

_A_RUN = 150
_A_NODE = 2
_STEPS = 1000


class Effort:
    """A counter of a search's work, whose unit is the work of scheduling one pod."""

    def __init__(self, progress: Progress | None) -> None:
        self._progress = progress
        self.spent = 0
        self.typical = 0
        """The usual effort for a search of this size. It is an estimate, so progress only approaches 100%."""
        self._done = 0

    def spend(self, pods: int, nodes: int) -> None:
        self.spent += _A_RUN + pods + _A_NODE * nodes
        self.tick()

    def tick(self) -> None:
        """Give whoever follows the progress a chance to stop the search."""
        self.report(0, 1)

    def report(self, done: int, total: int) -> None:
        """Report the progress of one run as progress of the search. This is the run's `Progress` callback."""
        if self._progress:
            spent = self.spent + done
            self._done = max(self._done, _STEPS * spent // (spent + self.typical // 3 + _A_RUN))
            self._progress(self._done, _STEPS)

    def finish(self) -> None:
        if self._progress:
            self._progress(_STEPS, _STEPS)
