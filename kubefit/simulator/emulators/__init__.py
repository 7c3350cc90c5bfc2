"""Holds a module or a package for each question. `simulate` is the library's one public function."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import msgspec

from kubefit.simulator.control_plane import Progress
from kubefit.simulator.emulators.scale_up import add_scale_up
from kubefit.simulator.gc_tuning import rare_collections
from kubefit.simulator.report import write_report
from kubefit.simulator.report.placements import placement_rows
from kubefit.simulator.schema.questions import QUESTIONS
from kubefit.simulator.schema.report import Timings
from kubefit.simulator.simulation.context import SimulationContext
from kubefit.simulator.simulation.question import Question
from kubefit.simulator.simulation.request import read_request
from kubefit.simulator.snapshot import Snapshot

__all__ = ["KINDS", "PreparedQuestion", "prepare", "simulate"]

KINDS = tuple(QUESTIONS)


def simulate(request: Mapping[str, Any]) -> dict[str, Any]:
    """Answer a request with a report. Both are plain data. Bad input raises ValueError."""
    return prepare(request).answer()


@dataclass
class PreparedQuestion:
    """A question whose request has been checked, and that is ready to be answered."""

    question: Question[Any]
    seconds_reading: float

    @rare_collections()
    def answer(self, progress: Progress | None = None) -> dict[str, Any]:
        """Run the simulation, and return its report as plain data."""
        context, started = self.question.context, time.perf_counter()
        context.load()
        loaded = time.perf_counter()
        result = self.question.solve(progress)
        add_scale_up(context, result, progress)
        report, placements = write_report(context, result), placement_rows(result.plane.history.placements)
        report.timings = Timings(
            round(self.seconds_reading + loaded - started, 4), round(time.perf_counter() - loaded, 4)
        )
        data: dict[str, Any] = msgspec.to_builtins(report)
        return data | {"placements": placements}


@rare_collections()
def prepare(request: Mapping[str, Any], base: Snapshot | None = None) -> PreparedQuestion:
    """Check all that can be checked without scheduling. The request's own snapshot is laid over `base`."""
    started = time.perf_counter()
    context = SimulationContext(read_request(request), base)
    return PreparedQuestion(resolve_name(context.spec.runner)(context), time.perf_counter() - started)
