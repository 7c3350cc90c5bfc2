"""The sentences of an upgrade's summary, and its warnings."""

from collections.abc import Iterator

from kubefit.scheduling.notices import Notice
from kubefit.scheduling.text import agreeing, counted, listed
from kubefit.simulator.emulators.upgrade.least_surge import LeastSurge
from kubefit.simulator.emulators.upgrade.steps import Run
from kubefit.simulator.schema.questions import UpgradeSection
from kubefit.simulator.simulation.cautions import has_no_controller, local_volumes

_WAITS_FOR_REMOVAL = (
    "Some of its pods stay pending until their drained Node is deleted, since that still counts for topology spread "
    "or holds a daemon pod. See nodeTaintsPolicy in its constraints."
)


def outcome(section: UpgradeSection, run: Run) -> str:
    """Return how far the upgrade gets."""
    last, nodes = section.steps[-1], section.total_nodes
    if not last.stalls:
        moved = sum(bool(run.node_of(pod)) for pod in run.displaced.values())
        moves = f"{counted(moved, 'pod')} {agreeing(moved, 'moves', 'move')}" if moved else "no pod moves"
        subject = f"{last.drain[0]} is" if nodes == 1 else f"All {nodes:,} nodes are"
        return f"{subject} replaced in {counted(section.total_steps, 'step')}, and {moves}."
    reasons = []
    if last.unplaced:
        reasons.append(f"{counted(last.unplaced, 'pod')} {agreeing(last.unplaced, 'has', 'have')} no place")
    if last.blocked_by:
        budgets = listed(name.partition("/")[2] for name in last.blocked_by)
        reasons.append(
            f"eviction is blocked by the disruption {agreeing(len(last.blocked_by), 'budget', 'budgets')} of {budgets}"
        )
    where = f"step {section.stalls_at:,} of {section.total_steps:,}, which drains {listed(last.drain)}"
    return f"The upgrade would stall at {where}: {', and '.join(reasons)}."


def cautions(run: Run) -> Iterator[str]:
    if lost := [pod for step in run.steps for pod in step.lost_pods]:
        yield f"As mayLose allows, no node is left for {listed(dict.fromkeys(lost))}."
    if bare := [key for key, pod in run.displaced.items() if has_no_controller(pod)]:
        yield f"Nothing would re-create {listed(bare)}."


def about_surge(section: UpgradeSection, least: LeastSurge) -> Iterator[str]:
    """Yield what another surge would do, unless there is nothing to gain by one."""
    if least.surge is None and section.stalls_at:
        yield "No surge that was tried gets through." if least.untried else "No surge would help."
    elif least.surge and section.stalls_at:
        unavailable = " and none unavailable" if section.max_unavailable else ""
        yield f"It gets through with a surge of {least.surge:,}{unavailable}."
    elif least.surge and least.surge < section.max_surge:
        yield f"A surge of {least.surge:,} would be enough."


def warnings(run: Run) -> Iterator[Notice]:
    cluster = run.plane.cluster
    waited = {key for step in run.steps for key in step.waiting_for_removal}
    with_data = []
    for key, pod in run.displaced.items():
        if key in waited:
            yield Notice(pod.workload, _WAITS_FOR_REMOVAL)
        if has_no_controller(pod):
            yield Notice(pod.ref, "It has no controller, so nothing re-creates it. It is placed as if someone did.")
        if local_volumes(pod, cluster, cluster.present):
            with_data.append(pod.workload.key)
    if with_data:
        message = f"The data in the local volumes of {counted(len(with_data), 'pod')} goes with the old nodes"
        yield Notice("snapshot", f"{message}: those of {listed(dict.fromkeys(with_data))}.")
