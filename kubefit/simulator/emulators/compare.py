"""Answers how the same apps fare under each of several schedulers."""

from functools import partial

from kubefit.scheduling.errors import InputError, LimitExceeded
from kubefit.scheduling.framework.profile import Profiles
from kubefit.scheduling.notices import Notice
from kubefit.scheduling.text import counted, listed
from kubefit.scheduling.versions import KubernetesVersion
from kubefit.simulator.control_plane import Progress
from kubefit.simulator.control_plane.staying import goes_with_its_node
from kubefit.simulator.emulators.apps import Apps
from kubefit.simulator.report import write_report
from kubefit.simulator.schema.questions import CompareRequest, CompareSection, SchedulerOutcome
from kubefit.simulator.schema.report import Report
from kubefit.simulator.schema.request import SchedulerChoice
from kubefit.simulator.simulation.advice import advise
from kubefit.simulator.simulation.context import SimulationContext, read_profiles
from kubefit.simulator.simulation.question import finishing, part_of
from kubefit.simulator.simulation.result import Result

_MOST_SCHEDULERS = 50
_LONGEST_LABEL = 100


class Compare(Apps[CompareRequest]):
    """The question that applies the same apps under several schedulers."""

    def __init__(self, context: SimulationContext[CompareRequest]) -> None:
        super().__init__(context)
        choices = context.request.schedulers
        if not choices:
            problem = (
                'is missing. Give a label and a scheduler for each, such as {"now": "default", "packed": "binpack"}.'
            )
            raise InputError(problem, object="request", field="schedulers")
        if len(choices) > _MOST_SCHEDULERS:
            raise LimitExceeded(f"are over the limit of {_MOST_SCHEDULERS}.", object="request", field="schedulers")
        self._schedulers = {label: _profiles(label, choice, context.kubernetes) for label, choice in choices.items()}

    def solve(self, progress: Progress | None) -> Result:
        """Rank the schedulers by their worst trials, and show the best one in full."""
        entries: list[SchedulerOutcome] = []
        best: tuple[SchedulerOutcome, Result] | None = None
        left_out_to_fit: list[Notice] = []
        for index, (label, profiles) in enumerate(self._schedulers.items()):
            result = self.worst_trial(
                partial(self.run, profiles=profiles), part_of(progress, index, len(self._schedulers))
            )
            report = write_report(self.context, result)
            entries.append(_entry(label, result, report))
            if result.fits:
                left_out_to_fit += [
                    Notice(left_out.object, f"Under {label}: {left_out.message}") for left_out in report.unmodelled
                ]
            if best is None or _merit(entries[-1]) > _merit(best[0]):
                best = entries[-1], result
        assert best is not None
        entry, result = best
        advise(self, result, result.workloads, finishing(progress))
        result.section = CompareSection(entry.name, entries)
        result.headline = _headline(entries, entry)
        if not any(outcome.fits for outcome in entries):
            result.decided_fit = False
        elif not result.fits:
            # Fitting under any is enough, but this answer is only as complete as the runs that fit.
            result.decided_fit = result.headline_admits_gaps = True
            for notice in left_out_to_fit:
                result.plane.history.leave_out(notice.about, notice.message)
        if self.context.request.scheduler is not None:
            result.plane.history.warn("request", "`scheduler` is passed over: compare runs `schedulers`.")
        return result


def _entry(label: str, result: Result, report: Report) -> SchedulerOutcome:
    return SchedulerOutcome(
        name=label,
        verdict=report.verdict,
        fits=report.fits,
        complete=report.complete,
        desired=sum(workload.desired for workload in report.workloads),
        placed=sum(workload.placed for workload in report.workloads),
        preempted=len(report.preempted),
        nodes_used=sum(not all(map(goes_with_its_node, pods)) for pods in result.plane.cluster.pods_on),
        utilization=report.utilization,
        gpu=report.gpu,
        summary=report.summary,
        trials=report.trials,
    )


def _profiles(label: str, choice: SchedulerChoice, kubernetes: KubernetesVersion) -> Profiles:
    if not label.strip() or len(label) > _LONGEST_LABEL:
        raise InputError(f"a label must have 1 to {_LONGEST_LABEL} characters.", object="request", field="schedulers")
    try:
        return read_profiles(choice, kubernetes)
    except InputError as error:
        inside = "" if error.field in (None, "scheduler") else f".{error.field}"
        raise InputError(error.problem, object="request", field=f"schedulers.{label}{inside}") from None


def _merit(entry: SchedulerOutcome) -> tuple[int, ...]:
    """Return a sort key. Completeness comes first, so that no scheduler wins by ignoring what pods ask for."""
    return entry.complete, entry.fits, entry.placed, -entry.preempted, -entry.nodes_used


def _headline(entries: list[SchedulerOutcome], best: SchedulerOutcome) -> str:
    fitting = [entry.name for entry in entries if entry.fits]
    under = "every scheduler" if len(fitting) == len(entries) > 1 else listed(fitting, most=5) or "no scheduler"
    if fitting and not best.fits:
        under += ", but only with something left out"
    figures = f"{best.placed:,} of {counted(best.desired, 'pod')} placed, {counted(best.nodes_used, 'node')} used"
    tied = len(entries) > 1 and all(_merit(entry) == _merit(best) for entry in entries)
    who = "They do equally well" if tied else f"The best is {best.name}"
    return f"The apps fit under {under}. {who}: {figures}."
