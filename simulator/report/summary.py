"""The report in a few plain sentences."""

from collections.abc import Iterator, Sequence

from scheduling.notices import Notice
from scheduling.text import counted, listed
from simulator.simulation.result import Result, WorkloadResult

_MOST_WORKLOADS = 3
_MOST_CAUSES = 3


def summarise(result: Result, left_out: Sequence[Notice]) -> str:
    headline = result.headline or pod_count(result.workloads)
    return " ".join([headline, *_troubles(result), *_odds(result), *_omissions(left_out)])


def pod_count(workloads: Sequence[WorkloadResult]) -> str:
    desired = sum(workload.desired for workload in workloads)
    placed = desired - sum(workload.missing for workload in workloads)
    if not desired:
        return "There are no pods to place."
    if placed == desired:
        return "The pod fits." if desired == 1 else f"All {desired:,} pods fit."
    return f"{placed:,} of {counted(desired, 'pod')} fit."


def trouble(workload: WorkloadResult) -> str:
    causes = workload.failure.causes if workload.failure else ()
    telling = [cause for cause in causes if not cause.goes_without_saying] or causes
    briefs = [cause.brief for cause in telling[:_MOST_CAUSES]]
    why = listed(dict.fromkeys(briefs)) or "does not fit"
    return (
        f"The rollout of {workload.name} would get stuck: it {why}." if workload.rollout else f"{workload.name} {why}."
    )


def _troubles(result: Result) -> Iterator[str]:
    short = [workload for workload in result.workloads if workload.missing]
    yield from map(trouble, short[:_MOST_WORKLOADS])
    if len(short) > _MOST_WORKLOADS:
        yield f"{len(short) - _MOST_WORKLOADS:,} more fall short too."
    if stranded := list(dict.fromkeys(preemption.victim.key for preemption in result.stranded)):
        yield f"Preemption leaves {counted(len(stranded), 'running pod')} without a node: {listed(stranded)}."
    elif victims := {
        preemption.victim.key for preemption in result.plane.history.preemptions if not preemption.while_settling
    }:
        yield f"Making room preempts {counted(len(victims), 'pod')}."


def _odds(result: Result) -> Iterator[str]:
    trials = result.trials
    if trials and trials.run > 1:
        worst = "" if trials.fit == trials.run else "; this is the worst"
        yield f"It fits in {trials.fit} of {trials.run} runs{worst}."


def _omissions(left_out: Sequence[Notice]) -> Iterator[str]:
    if left_out:
        yield f"The answer is incomplete. Not modelled: {listed(dict.fromkeys(n.about for n in left_out))}."
