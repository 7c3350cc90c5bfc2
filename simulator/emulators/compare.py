"""How do the same apps fare under each of these schedulers?"""

from functools import partial
from typing import Any

from scheduling.errors import InputError, LimitExceeded
from scheduling.framework.diagnosis import listed
from scheduling.framework.profile import Profiles
from simulator.controllers.control_plane import Progress
from simulator.emulators.advice import advise
from simulator.emulators.apps import Apps
from simulator.emulators.drain.scenarios import goes_with_its_node
from simulator.emulators.question import finishing, part_of
from simulator.emulators.report import write_report
from simulator.emulators.request import SchedulerChoice
from simulator.emulators.result import Result
from simulator.emulators.study import Study, read_profiles
from simulator.notes import Note, counted

Entry = dict[str, Any]

_MOST_SCHEDULERS = 50
_LONGEST_LABEL = 100


class Compare(Apps):
    def __init__(self, study: Study) -> None:
        super().__init__(study)
        choices = study.request.schedulers
        if not choices:
            problem = (
                'is missing. Give a label and a scheduler for each, such as {"now": "default", "packed": "binpack"}.'
            )
            raise InputError(problem, object="request", field="schedulers")
        if len(choices) > _MOST_SCHEDULERS:
            raise LimitExceeded(f"are over the limit of {_MOST_SCHEDULERS}.", object="request", field="schedulers")
        self._rivals = {label: _profiles(label, choice) for label, choice in choices.items()}

    def solve(self, progress: Progress | None) -> Result:
        """Each scheduler is judged by its worst trial. The best of them is shown in full."""
        entries: list[Entry] = []
        best: tuple[Entry, Result] | None = None
        left_out_to_fit: list[Note] = []
        for index, (label, profiles) in enumerate(self._rivals.items()):
            result = self.worst_trial(partial(self.run, profiles=profiles), part_of(progress, index, len(self._rivals)))
            report = write_report(self.study, result)
            entries.append(_entry(label, result, report))
            if result.fits:
                left_out_to_fit += [
                    Note(each["object"], f"Under {label}: {each['message']}") for each in report["unmodelled"]
                ]
            if best is None or _merit(entries[-1]) > _merit(best[0]):
                best = entries[-1], result
        assert best is not None
        entry, result = best
        advise(self, result, result.tallies, finishing(progress))
        result.sections["compare"] = {"best": entry["name"], "schedulers": entries}
        result.headline = _headline(entries, entry)
        if not result.fits and any(each["fits"] for each in entries):
            # Fitting under any is enough, but this answer is only as complete as the runs that fit.
            result.verdict = True
            result.plane.server.history.unmodelled |= dict.fromkeys(left_out_to_fit, True)
        if self.study.request.scheduler is not None:
            result.plane.server.history.warn("request", "`scheduler` is passed over: compare runs `schedulers`.")
        return result


def _entry(label: str, result: Result, report: dict[str, Any]) -> Entry:
    pods_on = result.plane.server.cluster.pods_on
    return {
        "name": label,
        "fits": report["fits"],
        "complete": report["complete"],
        "desired": sum(tally.desired for tally in result.tallies),
        "placed": sum(tally.placed for tally in result.tallies),
        "preempted": len(report["preempted"]),
        "nodesUsed": sum(not all(map(goes_with_its_node, pods)) for pods in pods_on),
        "utilization": report["utilization"],
        "gpu": report.get("gpu"),
        "summary": report["summary"],
    } | ({"trials": report["trials"]} if "trials" in report else {})


def _profiles(label: str, choice: SchedulerChoice) -> Profiles:
    if not label.strip() or len(label) > _LONGEST_LABEL:
        raise InputError(f"a label must have 1 to {_LONGEST_LABEL} characters.", object="request", field="schedulers")
    try:
        return read_profiles(choice)
    except InputError as error:
        inside = "" if error.field in (None, "scheduler") else f".{error.field}"
        raise InputError(error.problem, object="request", field=f"schedulers.{label}{inside}") from None


def _merit(entry: Entry) -> tuple[int, ...]:
    """A scheduler that leaves out what the pods ask for does not win by it."""
    return entry["complete"], entry["fits"], entry["placed"], -entry["preempted"], -entry["nodesUsed"]


def _headline(entries: list[Entry], best: Entry) -> str:
    fitting = [entry["name"] for entry in entries if entry["fits"]]
    under = "every scheduler" if len(fitting) == len(entries) > 1 else listed(fitting, most=5) or "no scheduler"
    if fitting and not best["fits"]:
        under += ", but only with something left out"
    figures = (
        f"{best['placed']:,} of {counted(best['desired'], 'pod')} placed, {counted(best['nodesUsed'], 'node')} used"
    )
    tied = len(entries) > 1 and all(_merit(entry) == _merit(best) for entry in entries)
    who = "They do equally well" if tied else f"The best is {best['name']}"
    return f"The apps fit under {under}. {who}: {figures}."


QUESTION = Compare
