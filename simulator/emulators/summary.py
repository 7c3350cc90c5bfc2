"""The report in a few plain sentences."""

from collections.abc import Iterator, Sequence

from scheduling.framework.diagnosis import listed
from simulator.emulators.result import Result, Tally
from simulator.notes import Note, counted

_MOST_WORKLOADS = 3
_MOST_CAUSES = 3


def summarise(result: Result, left_out: Sequence[Note]) -> str:
    headline = result.headline or pod_count(result.tallies)
    return " ".join([headline, *_troubles(result), *_odds(result), *_omissions(left_out)])


def pod_count(tallies: Sequence[Tally]) -> str:
    desired = sum(tally.desired for tally in tallies)
    placed = desired - sum(tally.missing for tally in tallies)
    if not desired:
        return "There are no pods to place."
    if placed == desired:
        return "The pod fits." if desired == 1 else f"All {desired:,} pods fit."
    return f"{placed:,} of {counted(desired, 'pod')} fit."


def trouble(tally: Tally) -> str:
    causes = tally.failure.causes if tally.failure else ()
    telling = [cause for cause in causes if not cause.goes_without_saying] or causes
    briefs = [cause.brief for cause in telling[:_MOST_CAUSES]]
    why = listed(dict.fromkeys(briefs)) or "does not fit"
    return (
        f"The rollout of {tally.name} would get stuck: it {why}."
        if "rollout" in tally.extra
        else f"{tally.name} {why}."
    )


def _troubles(result: Result) -> Iterator[str]:
    short = [tally for tally in result.tallies if tally.missing]
    yield from map(trouble, short[:_MOST_WORKLOADS])
    if len(short) > _MOST_WORKLOADS:
        yield f"{len(short) - _MOST_WORKLOADS:,} more fall short too."
    if stranded := list(dict.fromkeys(each.victim.key for each in result.stranded)):
        yield f"Preemption leaves {counted(len(stranded), 'running pod')} without a node: {listed(stranded)}."
    elif victims := {each.victim.key for each in result.plane.server.history.preemptions if not each.while_settling}:
        yield f"Making room preempts {counted(len(victims), 'pod')}."


def _odds(result: Result) -> Iterator[str]:
    trials = result.sections.get("trials")
    if trials and trials["run"] > 1:
        worst = "" if trials["fit"] == trials["run"] else "; this is the worst"
        yield f"It fits in {trials['fit']} of {trials['run']} runs{worst}."


def _omissions(left_out: Sequence[Note]) -> Iterator[str]:
    if left_out:
        yield f"The answer is incomplete. Not modelled: {listed(dict.fromkeys(n.object for n in left_out))}."
