"""What every kind of question does: run, repeat for trials, and report."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from simulator.controllers.control_plane import Progress
from simulator.emulators.report import write_report
from simulator.emulators.result import Result
from simulator.emulators.study import Study
from simulator.garbage import rare_collections


class Question(ABC):
    """Making one checks the request, and raises InputError if it is bad."""

    def __init__(self, study: Study) -> None:
        self.study = study

    @abstractmethod
    def run(self, seed: int, progress: Progress | None) -> Result:
        """Work the question out once."""

    @property
    def seeds(self) -> range:
        request = self.study.request
        return range(request.seed, request.seed + (request.trials or 1))

    @rare_collections()
    def answer(self, progress: Progress | None = None) -> dict[str, Any]:
        started = time.perf_counter()
        self.study.load()
        loaded = time.perf_counter()
        report = write_report(self.study, self.solve(progress))
        load, schedule = self.study.seconds_reading + loaded - started, time.perf_counter() - loaded
        return report | {"timings": {"load": round(load, 4), "schedule": round(schedule, 4)}}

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
        if self.study.request.trials is not None:
            worst.sections["trials"] = {"run": len(self.seeds), "fit": fitting}
        return worst

    def badness(self, result: Result) -> tuple[int, ...]:
        return not result.fits, result.shortfall


def finishing(progress: Progress | None) -> Progress | None:
    """For work that follows the last part. It can be stopped, and moves the count no further."""
    return progress and (lambda done, total: progress(1, 1))


def part_of(progress: Progress | None, index: int, parts: int) -> Progress | None:
    """Reports one of several equal parts as its share of the whole."""
    if progress is None or parts == 1:
        return progress
    progress(index * 1000, parts * 1000)
    return lambda done, total: progress(index * 1000 + done * 1000 // max(total, 1), parts * 1000)
