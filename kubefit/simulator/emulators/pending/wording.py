"""Words the summary of `pending`."""

from collections.abc import Iterator

from kubefit.scheduling.text import agreeing, counted, listed
from kubefit.simulator.report.summary import pod_count, trouble
from kubefit.simulator.schema.questions import PendingSection
from kubefit.simulator.simulation.result import Result

_MOST_CAUSES = 4


def headline(section: PendingSection, result: Result) -> str:
    stuck, placed = sum(cause.pods for cause in section.causes), len(section.placeable)
    if stuck:
        now = f" {placed:,} more would get one now." if placed else ""
        return f"{counted(stuck, 'pending pod')} cannot get a node.{now}"
    if placed:
        return f"{'The pending pod' if placed == 1 else f'All {placed:,} pending pods'} would get a node now."
    return "No pod is waiting for a node." + (f" {pod_count(result.workloads)}" if result.workloads else "")


def troubles(section: PendingSection, result: Result) -> list[str]:
    return [*_causes(section, result), *_others(section)]


def _causes(section: PendingSection, result: Result) -> Iterator[str]:
    for group in section.causes[:_MOST_CAUSES]:
        yield f"{group.workloads[0].pods[0]} {group.cause}." if group.pods == 1 else f"{group.title}."
    if rest := section.causes[_MOST_CAUSES:]:
        pods = sum(group.pods for group in rest)
        yield f"{pods:,} more {agreeing(pods, 'has another cause', 'have other causes')}."
    uncreated = [own for own in result.workloads if own.missing and not own.first_unplaced]
    yield from map(trouble, uncreated[:_MOST_CAUSES])
    if section.nodes:
        stuck = sum(group.pods for group in section.causes)
        yield f"Adding {section.nodes.in_words} would place {agreeing(stuck, 'it', f'{section.nodes.pods:,} of them')}."


def _others(section: PendingSection) -> Iterator[str]:
    if count := len(section.on_nodes):
        which = (
            f"{section.on_nodes[0].pod} is Pending on a node" if count == 1 else f"{count:,} pods are Pending on nodes"
        )
        yield f"{which}, which is not the scheduler's doing."
    if names := section.not_pending:
        yield f"{listed(names)} {agreeing(len(names), 'is', 'are')} not pending."
