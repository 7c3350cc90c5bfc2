"""Finds changes that would make a workload fit. Every figure comes from scheduling it again with the change."""

from collections.abc import Iterable

from kubefit.simulator.control_plane import Progress
from kubefit.simulator.schema.report import Advice, RuleAdvice
from kubefit.simulator.simulation.advice.queues import more_quota
from kubefit.simulator.simulation.advice.requests import smaller_requests
from kubefit.simulator.simulation.advice.rules import lifted_rules
from kubefit.simulator.simulation.advice.runner import AdviceRunner, OutOfWork, Repeatable
from kubefit.simulator.simulation.result import Result, WorkloadResult, most_telling, together

_MOST_WORKLOADS = 3
_NONE_FOUND = "No advice was found: neither smaller requests nor lifting one rule would make it fit."
_NONE_FOUND_YET = "No advice was found among the changes that there was time to try."


def advise(
    question: Repeatable, result: Result, workloads: Iterable[WorkloadResult], progress: Progress | None
) -> None:
    """Set `advice` on the first few of these workloads that do not fit. One pod set has it for a whole object."""
    objects = map(most_telling, together(workload for workload in workloads if workload.missing))
    short = [workload for workload in objects if workload.failure and workload.sample][:_MOST_WORKLOADS]
    for workload in short:
        runner = AdviceRunner(question, result, workload, len(short), progress)
        advice: list[Advice] = []
        workload.advice = advice
        try:
            for find in (more_quota, lifted_rules, smaller_requests):
                for entry in runner.search(find):
                    advice.append(entry)  # What was found before the work ran out is kept.
            workload.no_advice = None if advice else _NONE_FOUND
        except OutOfWork:
            workload.no_advice = None if advice else _NONE_FOUND_YET
            result.plane.history.warn(workload.ref, "It is too large to try every change that might help.")
        advice.sort(key=lambda entry: isinstance(entry, RuleAdvice))
