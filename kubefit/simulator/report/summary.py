"""The report in a few plain sentences."""

from collections.abc import Iterator, Sequence

from kubefit.scheduling.notices import Notice
from kubefit.scheduling.text import agreeing, counted, listed, shown
from kubefit.simulator.schema.report import WhatIfReport
from kubefit.simulator.simulation.result import Result, WorkloadResult, most_telling, together

_MOST_WORKLOADS = 3
_MOST_CAUSES = 3
_LONGEST_REFUSAL = 300


def summarise(result: Result, gaps: Sequence[Notice], allowed: Sequence[Notice], what_if: WhatIfReport | None) -> str:
    """Return the summary. Where the pods that were counted all fit, whatever overrules that comes first."""
    headline = result.headline or pod_count(result.workloads)
    opening, preemption = [*_refusals(result)], [*_preemption(result)]
    closing = [f"The answer is incomplete. Not modelled: {_subjects(gaps)}."] if gaps else []
    fits = result.fits
    all_placed = fits or (result.decided_fit is not False and not any(one.missing for one in result.workloads))
    if fits and not result.headline_admits_gaps:
        opening, closing = closing, []
    elif not fits and all_placed and result.stranded:
        opening, preemption = opening + preemption, []
    if opening and all_placed:
        headline = apart_from_that(headline)
    if allowed:
        closing.append(f"Not modelled, but allowed: {_subjects(allowed)}.")
    closing = [result.scale_up.message, *closing] if result.scale_up else closing
    troubles = troubles_of(result.workloads) if result.troubles is None else result.troubles
    return " ".join([*opening, headline, *troubles, *preemption, *_odds(result), *_assumed(what_if), *closing])


def apart_from_that(sentence: str) -> str:
    return f"Apart from that, {sentence[0].lower()}{sentence[1:]}"


def pod_count(workloads: Sequence[WorkloadResult]) -> str:
    desired = sum(workload.desired for workload in workloads)
    placed = desired - sum(workload.missing for workload in workloads)
    if not desired:
        return "There are no pods to place."
    if placed == desired:
        return "The pod fits." if desired == 1 else f"All {desired:,} pods fit."
    return f"{placed:,} of {counted(desired, 'pod')} fit."


def trouble(workload: WorkloadResult) -> str:
    telling = workload.failure.telling_causes if workload.failure else []
    briefs = [cause.brief for cause in telling[:_MOST_CAUSES]]
    why = listed(dict.fromkeys(briefs)) or "does not fit"
    return (
        f"The rollout of {workload.name} would get stuck: it {why}." if workload.rollout else f"{workload.name} {why}."
    )


def troubles_of(workloads: Sequence[WorkloadResult]) -> Iterator[str]:
    short = [*map(most_telling, together(workload for workload in workloads if workload.missing))]
    yield from map(trouble, short[:_MOST_WORKLOADS])
    if others := len(short[_MOST_WORKLOADS:]):
        yield f"{others:,} more {agreeing(others, 'falls', 'fall')} short too."


def _preemption(result: Result) -> Iterator[str]:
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


def _assumed(what_if: WhatIfReport | None) -> Iterator[str]:
    if what_if:
        changed = len({change.ref for change in what_if.changed})
        effect = counted(changed, "workload") if changed else "nothing"
        yield f"This assumes {what_if.in_words}, which changes {effect}."


def _refusals(result: Result) -> Iterator[str]:
    refusals = result.plane.history.refusals
    if len(refusals) == 1:
        [(ref, message)] = refusals.items()
        yield f"The API server would refuse {ref}: {shown(message, _LONGEST_REFUSAL).rstrip('.')}."
    elif refusals:
        yield f"The API server would refuse {listed(refusals)}."


def _subjects(notices: Sequence[Notice]) -> str:
    return listed(dict.fromkeys(str(notice.about) for notice in notices))
