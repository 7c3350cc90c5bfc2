"""What would help a workload that falls short. Every figure comes from scheduling it again with that change."""

from collections.abc import Iterable

from simulator.control_plane import Progress
from simulator.schema.report import Advice, RuleAdvice
from simulator.simulation.advice.requests import smaller_requests
from simulator.simulation.advice.rules import lifted_rules
from simulator.simulation.advice.runner import AdviceRunner, OutOfWork, Repeatable
from simulator.simulation.result import Result, WorkloadResult

_MOST_WORKLOADS = 3


def advise(
    question: Repeatable, result: Result, workloads: Iterable[WorkloadResult], progress: Progress | None
) -> None:
    """Give the first few of these workloads that fall short their `advice`."""
    short = [
        workload_result
        for workload_result in workloads
        if workload_result.missing and workload_result.failure and workload_result.sample
    ][:_MOST_WORKLOADS]
    for workload_result in short:
        runner = AdviceRunner(question, result, workload_result, len(short), progress)
        advice: list[Advice] = []
        workload_result.advice = advice
        try:
            for find in (lifted_rules, smaller_requests):
                for entry in find(runner):
                    advice.append(entry)  # What was found before the work ran out is kept.
        except OutOfWork:
            result.plane.history.warn(workload_result.ref, "It is too large to try every change that might help.")
        advice.sort(key=lambda entry: isinstance(entry, RuleAdvice))
