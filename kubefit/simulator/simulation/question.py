"""The base of every question: one run for each seed, of which the worst is reported."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, TypeVar

from kubefit.simulator.control_plane import Progress
from kubefit.simulator.schema.report import Trials
from kubefit.simulator.schema.request import Request
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.result import Result

R = TypeVar("R", bound=Request)


class Question(ABC, Generic[R]):
    """One kind of question. Making one checks the request, and raises InputError if it is bad."""

    def __init__(self, context: SimulationContext[R]) -> None:
        self.context = context

    @abstractmethod
    def run(self, seed: int, progress: Progress | None) -> Result:
        """Answer the question once, under one seed."""

    @property
    def seeds(self) -> range:
        request = self.context.request
        return range(request.seed, request.seed + (request.trials or 1))

    def solve(self, progress: Progress | None) -> Result:
        return self.worst_trial(self.run, progress)

    def worst_trial(self, run: Callable[[int, Progress | None], Result], progress: Progress | None) -> Result:
        worst: Result | None = None
        fitting = 0
        for index, seed in enumerate(self.seeds):
            result = run(seed, part_of(progress, index, len(self.seeds)))
            fitting += result.fits
            if worst is None or self.badness(result) > self.badness(worst):
                worst = result
        assert worst is not None
        if self.context.request.trials is not None:
            worst.trials = Trials(len(self.seeds), fitting)
        return worst

    def badness(self, result: Result) -> tuple[int, ...]:
        return not result.fits, result.shortfall


def finishing(progress: Progress | None) -> Progress | None:
    """Return a progress callback for work after the last part. It can stop the work, and always reports completion."""
    return progress and (lambda done, total: progress(1, 1))


def part_of(progress: Progress | None, index: int, parts: int) -> Progress | None:
    """Return a progress callback that reports one of several equal parts as its share of the whole."""
    if progress is None or parts == 1:
        return progress
    progress(index * 1000, parts * 1000)
    return lambda done, total: progress(index * 1000 + done * 1000 // max(total, 1), parts * 1000)
