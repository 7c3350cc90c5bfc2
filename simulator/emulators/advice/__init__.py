"""What would help a workload that falls short. Every figure comes from scheduling it again with that change."""

from collections.abc import Iterable

from simulator.controllers.control_plane import Progress
from simulator.emulators.advice.experiments import Laboratory, OutOfWork, Repeatable
from simulator.emulators.advice.requests import smaller_requests
from simulator.emulators.advice.rules import lifted_rules
from simulator.emulators.result import Result, Tally

_MOST_WORKLOADS = 3


def advise(question: Repeatable, result: Result, tallies: Iterable[Tally], progress: Progress | None) -> None:
    """Give the first few of these tallies that fall short their `advice`."""
    short = [tally for tally in tallies if tally.missing and tally.failure and tally.sample][:_MOST_WORKLOADS]
    for tally in short:
        laboratory = Laboratory(question, result, tally, len(short), progress)
        advice = tally.extra["advice"] = []
        try:
            for find in (lifted_rules, smaller_requests):
                for entry in find(laboratory):
                    advice.append(entry)  # What was found before the work ran out is kept.
        except OutOfWork:
            result.plane.server.history.warn(tally.ref, "It is too large to try every change that might help.")
        advice.sort(key=lambda entry: entry["change"] != "request")
